"""The Vulkan device, as the runtime sees it."""

from collections.abc import Hashable

from spinir.backends.vulkan.driver import Driver
from spinir.backends.vulkan.pipeline import Pipeline
from spinir.backends.vulkan.resident import Resident
from spinir.errors import Unsupported
from spinir.interface.check import Checker
from spinir.interface.reflect import EntryPoint
from spinir.interface.survey import Survey
from spinir.runtime.bindings import Bindings
from spinir.runtime.device import Launch
from spinir.runtime.kernel import Groups, Kernel
from spinir.runtime.program import Program


class VulkanDevice:
    """The arguments are those of `Driver`."""

    takes_spirv = True
    takes_gpu_memory = False

    def __init__(self, choice: str | None = None, *, robust: bool = True) -> None:
        self.driver = Driver(choice, robust=robust)

    def subgroup_size(self, wanted: int | None) -> int:
        driver = self.driver
        if wanted is None:
            return driver.limits["subgroupSize"]
        if wanted not in driver.subgroup_sizes:
            sizes = " or ".join(map(str, driver.subgroup_sizes))
            raise Unsupported(f"{driver.name} has subgroups of {sizes}, not of {wanted}")
        return wanted

    def compile(self, program: Program) -> "VulkanExecutable":
        # A driver need not refuse what it lacks. It may crash, or give wrong results.
        survey = Survey(program.spirv)
        for entry in survey.module.entries():
            if (entry.name, entry.model) == (program.shader.name, "GLCompute"):
                survey.add_entry(entry, EntryPoint(program.shader))
        if findings := Checker(survey, "").findings(self.driver.profile):
            raise Unsupported("\n".join([finding.message for finding in findings]))
        return VulkanExecutable(self.driver, program)


class VulkanExecutable:
    def __init__(self, driver: Driver, program: Program) -> None:
        self._driver = driver
        self._program = program
        self._pipelines: dict[Hashable, Pipeline] = {}
        slots = program.slots + program.handles
        if not any(slot.is_array for slot in slots):  # else it depends on what is bound
            self._pipeline([1] * len(slots), has_base=False)

    def _pipeline(self, counts: list[int], has_base: bool) -> Pipeline:
        key = (*counts, has_base)
        if key not in self._pipelines:
            places = [slot.place for slot in self._program.slots + self._program.handles]
            by_place = dict(zip(places, counts, strict=True))
            self._pipelines[key] = Pipeline(self._driver, self._program, by_place, has_base)
        return self._pipelines[key]

    def resident(self, launch: Launch) -> Resident:
        driver = self._driver
        if launch.device_index:
            raise Unsupported("the vulkan device is no device group, so device_index must be 0")
        for axis in range(3):
            most = driver.limits[f"maxComputeWorkGroupCount[{axis}]"]
            if launch.base[axis] + launch.groups[axis] > most:
                raise Unsupported(f"{driver.name} runs at most {most} workgroups in {'xyz'[axis]}")
        counts = [*map(len, launch.buffers), *map(len, (launch.handles or {}).values())]
        return Resident(driver, self._program, self._pipeline(counts, any(launch.base)), launch)

    def run(self, launch: Launch) -> None:
        with self.resident(launch) as resident:
            resident.dispatch()
            resident.download()


def open_device() -> VulkanDevice:
    return VulkanDevice()


def resident(
    kernel: Kernel,
    groups: Groups,
    bindings: Bindings,
    push: object = None,
    *,
    timeout: float | None = None,
) -> Resident:
    """Set up `kernel.dispatch(groups, bindings, push)` on the device, to be run many times."""
    if not isinstance(kernel.executable, VulkanExecutable):
        raise Unsupported("only a compute shader compiled for the vulkan device can be resident")
    return kernel.executable.resident(kernel.checked(groups, bindings, push, timeout=timeout))
