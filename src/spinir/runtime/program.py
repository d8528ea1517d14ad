"""What a device is given to compile: a shader, and the descriptors that it uses."""

from __future__ import annotations

import math
from typing import Final, final

from spinir.errors import Unsupported
from spinir.nir import cfg, derefs, modes, op, opcode, types
from spinir.nir.ir import Instr, Shader, Variable
from spinir.nir.opcode import Op

Place = tuple[int, int]  # a descriptor set and a binding number

_BUFFER_MODES: Final = (modes.SSBO, modes.UBO)
_DESCRIPTOR_MODES: Final = (modes.SSBO, modes.UBO, modes.UNIFORM, modes.IMAGE)
_UNBINDABLE: Final = {
    modes.HEAP: "a descriptor heap",
    modes.TILE_IMAGE: "a tile image",
    modes.NODE_PAYLOAD: "node payloads",
    modes.ATOMIC_COUNTER: "OpenGL's atomic counters",
}
_WRITES: Final = frozenset([
    op.store_deref, op.deref_atomic, op.deref_atomic_swap, op.deref_atomic_store, op.cmat_store,
    op.cmat_store_tensor,
])  # fmt: skip


def place_of(variable: Variable) -> Place:
    return variable.descriptor_set, variable.binding


@final
class Slot:
    """One binding, with the variables through which the shader uses it. They alias each other."""

    def __init__(self, place: Place) -> None:
        self.place = place
        self.variables: list[Variable] = []
        self.written = False  # of a buffer: whether the shader has a store or an atomic on it

    @property
    def is_array(self) -> bool:
        """Whether this is a descriptor array."""
        return any(variable.type.kind == types.ARRAY for variable in self.variables)


@final
class Program:
    """A flat compute shader (see `runtime.flatten`), which the device that is given it may change.

    A device of ours turns it into executable NIR with `backends.prepare`. It never sees
    `handles`, images or printf, since emulations have rewritten them by then.
    """

    def __init__(self, shader: Shader, subgroup_size: int) -> None:
        self.shader = shader
        self.subgroup_size = subgroup_size
        self.workgroup_size = [size.bits for size in shader.workgroup_size]
        self.invocations = math.prod(self.workgroup_size)  # in one workgroup
        self.slots: list[Slot] = []  # the buffers that it uses, in the order of `Launch.buffers`
        self.handles: list[Slot] = []  # the images, samplers and texel buffers that it uses
        self.push: Variable | None = None  # the push constants, if it uses them
        self.uses_addresses = False  # whether it reaches memory through device addresses
        self.prints = False
        self.needs_driver: Op | None = None  # an op that no device of ours has
        self.before_emulation: Program | None = None  # if images or a stage have been rewritten
        # Only for a device that `takes_spirv`: the user's module, and its constants by SpecId.
        self.spirv = b""
        self.spec: dict[int, bytes] = {}
        self._survey(cfg.instructions(shader.main))

    def slot_index(self, variable: Variable) -> int:
        """Where the buffers of this ssbo or ubo variable are in `Launch.buffers`."""
        return [slot.place for slot in self.slots].index(place_of(variable))

    def _survey(self, instrs: list[Instr]) -> None:
        used: set[Variable] = set()
        for instr in instrs:
            if instr.op is op.deref_var:
                used.add(instr.var)
            elif instr.op.kind == opcode.DEREF:
                self.uses_addresses |= instr.mode is modes.GLOBAL
            elif instr.op is op.printf:
                self.prints = True
            elif instr.op in op.VENDOR_INTRINSICS:
                self.needs_driver = self.needs_driver or instr.op
        written = _written_buffers(instrs)
        found: dict[Place, Slot] = {}
        for variable in self.shader.variables:
            if variable in used and variable.mode in _UNBINDABLE:
                raise Unsupported(f"a shader with {_UNBINDABLE[variable.mode]} cannot be run")
            if variable in used and variable.mode is modes.PUSH_CONST:
                self.push = variable
            elif variable in used and variable.mode in _DESCRIPTOR_MODES:
                slot = found.setdefault(place_of(variable), Slot(place_of(variable)))
                slot.variables.append(variable)
                slot.written |= variable in written
        for place in sorted(found):
            slot = found[place]
            (self.slots if slot.variables[0].mode in _BUFFER_MODES else self.handles).append(slot)


def _written_buffers(instrs: list[Instr]) -> set[Variable | None]:
    written: set[Variable | None] = set()
    for instr in instrs:
        if instr.op in _WRITES and instr.a.mode is modes.SSBO:
            written.add(derefs.variable_of(instr.a))
    if None in written:  # through a variable pointer, which may come from any deref that escapes
        for instr in instrs:
            for position in derefs.escaping_sources(instr):
                if not derefs.is_decorated(instr.src(position), "NonWritable"):
                    written.add(derefs.variable_of(instr.src(position)))
    return written
