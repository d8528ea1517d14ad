"""A compiled shader, and the checks that stand between a call and a device."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import cached_property
from numbers import Real
from operator import index
from typing import TYPE_CHECKING, Any, Final, final

from spinir.errors import BindingError, Unsupported
from spinir.limits import MAX_WORKGROUPS, Compiling
from spinir.nir import modes
from spinir.nir.clone import clone_shader
from spinir.nir.ir import Shader
from spinir.passes.lower_cooperative_matrix import fix_lengths
from spinir.runtime.bindings import Binder, Bindings, describe
from spinir.runtime.buffers import addressable
from spinir.runtime.device import HOST, Buffer, Device, Executable, Launch, Triple
from spinir.runtime.emulation import Emulation
from spinir.runtime.flatten import flatten
from spinir.runtime.program import Place, Program, Slot
from spinir.runtime.push import PushBlock

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from spinir.runtime.graphics import GraphicsStage, Inputs, Outputs
    from spinir.runtime.image_binding import ImageBinder
    from spinir.runtime.printf import Printer

Groups = int | Sequence[int]

_ORIGIN: Final = (0, 0, 0)
_WORD: Final = 1 << 32
_METHODS: Final = {modes.COMPUTE: "dispatch", modes.VERTEX: "vertices", modes.FRAGMENT: "fragments"}


@final
class Kernel:
    """What `spinir.compile` returns. Several threads may dispatch one kernel at once."""

    def __init__(
        self,
        shader: Shader,
        device: Device,
        subgroup_size: int | None = None,
        spirv: bytes = b"",
        spec: dict[int, bytes] | None = None,
    ) -> None:
        """The shader becomes the kernel's own. The last two are as in `Program`."""
        if shader.stage not in _METHODS:
            what = "a library" if shader.entrypoint is None else f"a {shader.stage.name} shader"
            raise Unsupported(f"only compute, vertex and fragment shaders run, and this is {what}")
        wanted = None if subgroup_size is None else _word(subgroup_size, "subgroup_size")
        self.subgroup_size = device.subgroup_size(wanted)
        self._device = device
        with Compiling():
            fix_lengths(shader, self.subgroup_size)
            flatten(shader)
            self.program = program = Program(shader, self.subgroup_size)
        if program.needs_driver is not None and not device.takes_spirv:
            names = program.needs_driver.spirv or [program.needs_driver.name]
            raise Unsupported(f"{names[0]} cannot be run on this device")
        for slot in program.slots + program.handles:
            _check_bindable(slot)
        program.spirv, program.spec = spirv, spec or {}
        self.workgroup_size = tuple(program.workgroup_size)
        self._binder = Binder(shader, program.slots, program.handles, device.takes_gpu_memory)
        self._push = _push_block(program)
        self._variants: dict[Hashable, tuple[Program, Executable]] = {}
        self._emulates = not device.takes_spirv and (bool(program.handles) or program.prints)
        # What is emulated can only be compiled once it is known what is bound.
        self.executable: Executable | None = None
        if shader.stage is modes.COMPUTE and not self._emulates:
            with Compiling():
                self.executable = device.compile(program)

    def dispatch(
        self,
        groups: Groups,
        bindings: Bindings | None = None,
        push: object = None,
        *,
        base: Groups = _ORIGIN,
        device_index: int = 0,
        timeout: float | None = None,
        wait: bool = True,
    ) -> None:
        """Run workgroups of a compute shader, and return once the results are in the arrays.

        `bindings` maps a binding number, a `(set, binding)` pair or a name to an array, or to a
        list of them. `push` is bytes, a dict by member name, or a sequence in member order.
        Without `wait`, a dispatch on GPU tensors may return once it is in their stream.
        """
        self._require(modes.COMPUTE)
        bindings = {} if bindings is None else bindings
        self.launch(groups, bindings, push, base, device_index, timeout, None, wait)

    def vertices(
        self,
        inputs: Inputs,
        bindings: Bindings | None = None,
        push: object = None,
        *,
        view_index: int = 0,
        device_index: int = 0,
        timeout: float | None = None,
    ) -> Outputs:
        """Run a vertex shader on each row of `inputs`, which are keyed by location or name.

        Each output is there under its location and under its name.
        """
        self._require(modes.VERTEX)
        draw = self._stage.vertices(inputs, _word(view_index, "view_index"))
        self.launch(draw.groups, bindings or {}, push, _ORIGIN, device_index, timeout, draw)
        return draw.outputs

    def fragments(
        self,
        inputs: Inputs,
        barycentrics: ArrayLike,
        bindings: Bindings | None = None,
        push: object = None,
        *,
        view_index: int = 0,
        device_index: int = 0,
        viewport: tuple[float, float] | None = None,
        timeout: float | None = None,
    ) -> Outputs:
        """Run a fragment shader at points of a triangle, for which each input has three rows.

        A row of `barycentrics` is a point's three weights on the screen, and each four rows are a
        quad. `viewport` is the width and height that turn gl_Position into gl_FragCoord.
        """
        self._require(modes.FRAGMENT)
        draw = self._stage.fragments(
            inputs, barycentrics, _word(view_index, "view_index"), viewport
        )
        self.launch(draw.groups, bindings or {}, push, _ORIGIN, device_index, timeout, draw)
        return draw.outputs

    def _require(self, wanted: modes.Stage) -> None:
        stage = self.program.shader.stage
        if stage is not wanted:
            raise Unsupported(
                f"a {stage.name} shader is run by {_METHODS[stage]}(), not {_METHODS[wanted]}()"
            )

    def launch(
        self,
        groups: Groups,
        bindings: Bindings,
        push: object = None,
        base: Groups = _ORIGIN,
        device_index: int = 0,
        timeout: float | None = None,
        stage: Emulation | None = None,
        wait: bool = True,
    ) -> None:
        """As `dispatch`, for a shader that `stage` may first have to make a compute shader of."""
        launch = self.checked(groups, bindings, push, base, device_index, timeout)
        launch.waits = wait
        if self.executable is None:
            emulations = self._emulations(bindings)
            self._run_emulated(launch, emulations if stage is None else [*emulations, stage])
        elif 0 not in launch.groups:
            self.executable.run(launch)

    def checked(
        self,
        groups: Groups,
        bindings: Bindings,
        push: object = None,
        base: Groups = _ORIGIN,
        device_index: int = 0,
        timeout: float | None = None,
    ) -> Launch:
        """The arguments of `dispatch`, as a device takes them."""
        program = self.program
        counts = _group_counts(groups)
        launch = Launch(
            counts,
            _ORIGIN if base is _ORIGIN else _base(base, counts),
            _word(device_index, "device_index") if device_index else 0,
            None if timeout is None else _seconds(timeout),
            self._push.pack(push) if self._push else _no_push(push),
            self._binder.buffers(bindings),
        )
        if program.uses_addresses:
            gpu = self._device.takes_gpu_memory
            launch.addressable = [buffer for buffer in addressable() if gpu or buffer.gpu == HOST]
        if program.handles and not self._emulates:
            launch.handles = self._binder.handles(bindings)
        return launch

    def _emulations(self, bindings: Bindings) -> list[Emulation]:
        emulations: list[Emulation] = []
        if self._emulates and self.program.handles:
            emulations.append(self._images.emulate(self._binder.handles(bindings)))
        if self._emulates and self.program.prints:
            emulations.append(self._printer.emulate())
        return emulations

    # What these need is imported late, since most kernels have only buffers.

    @cached_property
    def _images(self) -> ImageBinder:
        from spinir.runtime.image_binding import ImageBinder

        return ImageBinder(self.program)

    @cached_property
    def _printer(self) -> Printer:
        from spinir.runtime.printf import Printer

        return Printer(self.program.shader)

    @cached_property
    def _stage(self) -> GraphicsStage:
        from spinir.runtime.graphics import GraphicsStage

        return GraphicsStage(self.program.shader)

    def _run_emulated(self, launch: Launch, emulations: list[Emulation]) -> None:
        program, executable = self._variant(emulations)
        places = [slot.place for slot in self.program.slots]
        bound: dict[Place, list[Buffer]] = dict(zip(places, launch.buffers, strict=True))
        for emulation in emulations:
            bound |= emulation.buffers
        launch.buffers = [bound[slot.place] for slot in program.slots]
        try:
            if 0 not in launch.groups:
                executable.run(launch)
        finally:
            for emulation in emulations:
                emulation.finish()

    def _variant(self, emulations: list[Emulation]) -> tuple[Program, Executable]:
        key = tuple([emulation.key for emulation in emulations])
        if key not in self._variants:
            if self._device.takes_spirv:
                raise Unsupported("this device runs compute shaders only")
            with Compiling():
                shader = clone_shader(self.program.shader)
                for emulation in emulations:
                    emulation.lower(shader)
                program = Program(shader, self.subgroup_size)
                program.before_emulation = self.program
                self._variants[key] = program, self._device.compile(program)
        return self._variants[key]

    def __repr__(self) -> str:
        shader = self.program.shader
        return f"<Kernel {shader.stage.name} {shader.name}, subgroups of {self.subgroup_size}>"


def _check_bindable(slot: Slot) -> None:
    declared = [variable.type.without_arrays() for variable in slot.variables]
    for variable, type in zip(slot.variables, declared, strict=True):
        if variable.mode is modes.UNIFORM and not type.is_handle:
            raise Unsupported(f"{describe(slot)} is of type {type!r}, which cannot be bound")
    if len({type.is_handle for type in declared}) > 1:
        raise Unsupported(
            f"{describe(slot)} is both a buffer and an image or sampler; give each its own binding"
        )


def _push_block(program: Program) -> PushBlock | None:
    if program.push is not None:
        return PushBlock(program.push.type, used=True)
    declared = [v for v in program.shader.variables if v.mode is modes.PUSH_CONST]
    return PushBlock(declared[0].type, used=False) if declared else None


def _no_push(push: object) -> bytes:
    if push is not None and isinstance(push, (dict, list, tuple)) and push:
        raise BindingError("push constants were given, but the shader has none")
    return b""


def _word(value: Any, what: str) -> int:
    try:
        number = index(value)
    except TypeError:
        raise BindingError(f"{what} needs whole numbers, not {value!r}") from None
    if not 0 <= number < _WORD:
        raise BindingError(f"{what} needs numbers from 0 to {_WORD - 1}, not {number}")
    return number


def _triple(value: Any, missing: int, what: str) -> Triple:
    if type(value) is tuple and len(value) == 3:
        x, y, z = value
        if type(x) is type(y) is type(z) is int and 0 <= x | y | z < _WORD:
            return value
    try:
        given = list(value)
    except TypeError:
        given = [value]
    if not 1 <= len(given) <= 3:
        raise BindingError(f"{what} needs one to three numbers, but was given {len(given)}")
    x, y, z = [_word(number, what) for number in given] + [missing] * (3 - len(given))
    return x, y, z


def _group_counts(groups: Any) -> Triple:
    if type(groups) is int and 0 <= groups <= MAX_WORKGROUPS:
        return groups, 1, 1
    x, y, z = counts = _triple(groups, 1, "groups")
    if x * y * z > MAX_WORKGROUPS:
        raise Unsupported(f"{x} x {y} x {z} workgroups are over the limit of {MAX_WORKGROUPS:,}")
    return counts


def _base(base: Groups, counts: Triple) -> Triple:
    first = _triple(base, 0, "base")
    if any(start + count > _WORD for start, count in zip(first, counts, strict=True)):
        raise BindingError(f"base {first} and groups {counts} give workgroup ids past 32 bits")
    return first


def _seconds(timeout: object) -> float:
    if not isinstance(timeout, Real) or not float(timeout) > 0:
        raise BindingError(f"timeout needs a positive number of seconds, not {timeout!r}")
    return float(timeout)
