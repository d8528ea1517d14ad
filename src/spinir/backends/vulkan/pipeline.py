"""The driver's compiled form of a program."""

import weakref
from collections.abc import Mapping
from itertools import accumulate
from time import perf_counter

from spinir.backends.vulkan.api import Handle, Objects, driver_errors, vk
from spinir.backends.vulkan.driver import Driver
from spinir.errors import Unsupported
from spinir.interface import reflect
from spinir.nir import modes, types
from spinir.nir.ir import Variable
from spinir.nir.layout import Layout, align_up
from spinir.runtime.program import Place, Program, place_of

COMPUTE = vk.VK_SHADER_STAGE_COMPUTE_BIT

_UNBINDABLE = {"", reflect.INPUT_ATTACHMENT, reflect.ACCELERATION_STRUCTURE}


def descriptor_kind(variables: list[Variable]) -> str:
    """The type of a binding. An image and a sampler may share one that is combined."""
    kinds = {reflect.descriptor_type(variable) for variable in variables}
    if len(kinds) > 1 and kinds <= {
        reflect.SAMPLER,
        reflect.SAMPLED_IMAGE,
        reflect.COMBINED_IMAGE_SAMPLER,
    }:
        return reflect.COMBINED_IMAGE_SAMPLER
    if len(kinds) > 1 or kinds & _UNBINDABLE:
        names = " and ".join(sorted([kind or "this type" for kind in kinds]))
        raise Unsupported(f"binding {place_of(variables[0])} cannot be given as {names}")
    return kinds.pop()


def descriptor_type(kind: str) -> int:
    return int(getattr(vk, f"VK_DESCRIPTOR_TYPE_{kind.upper()}"))


def _declared(program: Program) -> dict[Place, Variable]:
    return {
        place_of(variable): variable
        for variable in program.shader.variables
        if variable.binding >= 0 and reflect.descriptor_type(variable) not in _UNBINDABLE
    }


class Pipeline:
    """`counts` has the number of descriptors at each place that the program uses."""

    def __init__(
        self, driver: Driver, program: Program, counts: Mapping[Place, int], has_base: bool
    ) -> None:
        self._driver = driver
        self._objects = Objects(driver.device)
        weakref.finalize(self, self._objects.destroy).atexit = False
        self.bindings = {
            slot.place: (descriptor_kind(slot.variables), counts[slot.place])
            for slot in program.slots + program.handles
        }
        # Vulkan counts a mere mention in the code as a use, so the layout has all that is declared.
        for place, variable in _declared(program).items():
            if place not in self.bindings and place[0] < driver.limits["maxBoundDescriptorSets"]:
                count = variable.type.length if variable.type.kind == types.ARRAY else 1
                self.bindings[place] = descriptor_kind([variable]), max(count, 1)
        blocks = [v.type for v in program.shader.variables if v.mode is modes.PUSH_CONST]
        size = align_up(max(map(Layout().size, blocks), default=0), 4)
        self.push_size = min(size, driver.limits["maxPushConstantsSize"])
        with driver_errors("compile the shader"):
            self._create_layout()
            start = perf_counter()
            self.handle = self._compile(program, has_base)
            self.compile_seconds = perf_counter() - start

    def _create_layout(self) -> None:
        sets: list[list[Handle]] = []
        for (number, binding), (kind, count) in self.bindings.items():
            sets += [[] for _ in range(len(sets), number + 1)]
            sets[number].append(
                vk.VkDescriptorSetLayoutBinding(binding, descriptor_type(kind), count, COMPUTE)
            )
        self.set_layouts = [self._set_layout(bindings) for bindings in sets]
        ranges = [vk.VkPushConstantRange(COMPUTE, 0, self.push_size)] if self.push_size else []
        self.layout = self._objects.create(
            "PipelineLayout", pSetLayouts=self.set_layouts, pPushConstantRanges=ranges
        )

    def _set_layout(self, bindings: list[Handle]) -> Handle:
        may_be_unbound = "descriptorBindingPartiallyBound" in self._driver.offers
        flags = [vk.lib.VK_DESCRIPTOR_BINDING_PARTIALLY_BOUND_BIT * may_be_unbound] * len(bindings)
        info = vk.VkDescriptorSetLayoutBindingFlagsCreateInfo(pBindingFlags=flags)
        return self._objects.create("DescriptorSetLayout", pNext=info, pBindings=bindings)

    def _compile(self, program: Program, has_base: bool) -> Handle:
        driver, size = self._driver, program.subgroup_size
        module = self._objects.create(
            "ShaderModule", codeSize=len(program.spirv), pCode=program.spirv
        )
        offsets = accumulate([len(value) for value in program.spec.values()], initial=0)
        entries = [
            vk.VkSpecializationMapEntry(id, offset, len(value))
            for (id, value), offset in zip(program.spec.items(), offsets, strict=False)
        ]
        data = vk.ffi.from_buffer(b"".join(program.spec.values()))
        constants = vk.VkSpecializationInfo(pMapEntries=entries, pData=data) if entries else None
        required = vk.VkPipelineShaderStageRequiredSubgroupSizeCreateInfo(requiredSubgroupSize=size)
        # Our other devices fill their subgroups, so ask for that wherever Vulkan allows it.
        is_full = "computeFullSubgroups" in driver.offers and program.workgroup_size[0] % size == 0
        stage = vk.VkPipelineShaderStageCreateInfo(
            pNext=required if len(driver.subgroup_sizes) > 1 else None,
            flags=vk.lib.VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT * is_full,
            stage=COMPUTE,
            module=module,
            pName=program.shader.name,
            pSpecializationInfo=constants,
        )
        info = vk.VkComputePipelineCreateInfo(
            flags=vk.lib.VK_PIPELINE_CREATE_DISPATCH_BASE_BIT * has_base,
            stage=stage,
            layout=self.layout,
        )
        made = vk.vkCreateComputePipelines(driver.device, vk.VK_NULL_HANDLE, 1, [info], None)
        return self._objects.own(vk.vkDestroyPipeline, made[0])
