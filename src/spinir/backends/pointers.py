"""Turns pointers that are used as values into 64-bit integers, so that derefs are only followed.

A physical pointer becomes its address. A variable pointer holds a number for its variable, a
descriptor index and a byte offset, and an access through one tries each variable in turn.
"""

from __future__ import annotations

from typing import Final, final

from spinir.backends.addressing import Address, Addressing, is_descriptor_array
from spinir.errors import Unsupported
from spinir.nir import cfg, derefs, modes, op, opcode, types
from spinir.nir.arithmetic import mask
from spinir.nir.builder import Builder
from spinir.nir.ir import Instr, Variable, block_at
from spinir.nir.modes import Mode
from spinir.nir.opcode import OPS
from spinir.nir.retype import retype
from spinir.nir.rewrite import REMOVED, remove_dead_derefs, rewrite
from spinir.nir.types import NO_VALUE, SHAPE_64, Type
from spinir.runtime.program import Program

_OFFSET_BITS: Final = 40  # signed, since a pointer may stray and come back
_DESCRIPTOR_BITS: Final = 16
_VARIABLE_SHIFT: Final = _OFFSET_BITS + _DESCRIPTOR_BITS
_MAX_VARIABLES: Final = mask(64 - _VARIABLE_SHIFT)  # number 0 is the null pointer
_READS: Final = (op.load_deref, op.deref_atomic_load, op.deref_buffer_array_length)
_ON_POINTERS: Final = [
    kind
    for kind in OPS.values()
    if kind.kind == opcode.INTRINSIC and kind.sources and kind.sources[0].is_pointer
]


def lower_pointers(program: Program) -> None:
    instrs = cfg.instructions(program.shader.main)
    escaping = {instr.src(at) for instr in instrs for at in derefs.escaping_sources(instr)}
    for instr in instrs:
        if instr.op is op.deref_ptr_diff:
            escaping.update(instr.srcs)
    if escaping or any(
        instr.op is op.deref_cast and _is_variable_pointer(instr) for instr in instrs
    ):
        _Pointers(program, instrs, escaping).run()


def _is_logical(type: Type) -> bool:
    return type.kind == types.POINTER and type.mode is not modes.GLOBAL


def _origin(deref: Instr) -> Instr:
    """The deref_var, or the cast of a plain value, that a deref comes from."""
    while deref.arity and deref.a.op.kind == opcode.DEREF:
        deref = deref.a
    return deref


def _is_variable_pointer(deref: Instr) -> bool:
    return deref.mode is not modes.GLOBAL and _origin(deref).op is op.deref_cast


def _space(mode: Mode) -> Mode:
    """Private variables have become local ones, but the types of pointers to them do not say so."""
    return modes.FUNCTION_TEMP if mode is modes.SHADER_TEMP or mode is modes.CONSTANT else mode


@final
class _Pointers:
    def __init__(self, program: Program, instrs: list[Instr], escaping: set[Instr]) -> None:
        self.program = program
        self.instrs = instrs
        self.escaping = escaping
        self.addressing = Addressing()
        self.integers: dict[Instr, Instr] = {}  # for each deref that escapes
        found = [derefs.variable_of(instr) for instr in instrs if instr in escaping]
        self.targets = list(dict.fromkeys([variable for variable in found if variable is not None]))
        if len(self.targets) > _MAX_VARIABLES:
            raise Unsupported(f"variable pointers point into over {_MAX_VARIABLES} variables")

    def run(self) -> None:
        shader = self.program.shader
        self.widen_values()
        retype(shader, lambda type: types.numeric(types.UINT, 64) if _is_logical(type) else type)
        steps = [kind for kind in OPS.values() if kind.kind == opcode.DEREF]
        rewrite(shader, steps, self.add_integer)
        for instr in self.instrs:
            for position in derefs.escaping_sources(instr):
                instr.set_src(position, self.integers[instr.src(position)])
        rewrite(shader, _ON_POINTERS, self.lower_access)
        remove_dead_derefs(shader.main)

    def widen_values(self) -> None:
        """Make 64 bits of each value that holds a variable pointer."""
        instrs = self.instrs
        wide = {deref for deref in self.escaping if deref.mode is not modes.GLOBAL}
        wide |= {i for i in instrs if i.op is op.load_deref and _is_logical(i.a.type)}
        choices = [i for i in instrs if i.op is op.phi or i.op is op.bcsel or i.op is op.mov]
        while more := [i for i in choices if i not in wide and not wide.isdisjoint(i.srcs)]:
            wide.update(more)
        null = Instr(op.load_const, SHAPE_64)
        block_at(self.program.shader.main.body, 0).instrs.insert(0, null)
        for instr in instrs:
            if instr in wide and instr.op.kind != opcode.DEREF:
                instr.shape = SHAPE_64
            # Whatever else stands for a pointer is null or undefined.
            for position in _pointer_sources(instr, wide):
                if instr.src(position) not in wide:
                    instr.set_src(position, null)

    def add_integer(self, b: Builder, deref: Instr) -> Instr | None:
        if deref not in self.escaping:
            return None
        address = self.addressing.of(deref)
        offset = b.imm_int(address.offset, 64)
        for step in address.steps:
            index = b.resize(op.i2i if step.signed else op.u2u, step.index, 64)
            offset = b.iadd(offset, b.imul(index, b.imm_int(step.stride, 64)))
        if address.pointer is not None:
            offset = b.iadd(address.pointer, offset)
        if deref.mode is not modes.GLOBAL:
            low = b.iand(offset, b.imm_int(mask(_OFFSET_BITS), 64))
            offset = b.ior(self.high_bits(b, address), low)
        self.integers[deref] = offset
        return deref

    def high_bits(self, b: Builder, address: Address) -> Instr:
        if address.variable is None:
            assert address.pointer is not None
            return b.iand(address.pointer, b.imm_int(~mask(_OFFSET_BITS), 64))
        bits = b.imm_int(self.targets.index(address.variable) + 1 << _VARIABLE_SHIFT, 64)
        if address.descriptor is None:
            return bits
        index = b.resize(op.u2u, address.descriptor, 64)
        index = b.umin(index, b.imm_int(mask(_DESCRIPTOR_BITS), 64))
        return b.ior(bits, b.ishl(index, b.imm_int(_OFFSET_BITS)))

    def lower_access(self, b: Builder, instr: Instr) -> Instr | None:
        if instr.op is op.deref_ptr_diff:
            distance = b.isub(self.integers[instr.a], self.integers[instr.b])
            stride = b.imm_int(self.addressing.pointer_stride(instr.a), 64)
            return b.resize(op.i2i, b.idiv(distance, stride), instr.shape.bits)
        if not _is_variable_pointer(instr.a):
            return None
        pointer = _origin(instr.a).a
        number = b.ushr(pointer, b.imm_int(_VARIABLE_SHIFT))
        result = REMOVED if instr.shape is NO_VALUE else b.const(instr.shape, 0)
        for index, variable in enumerate(self.targets):
            if _space(variable.mode) is not _space(instr.a.mode):
                continue
            if instr.op not in _READS and not self.is_writable(variable):
                continue
            branch = b.push_if(b.ieq(number, b.imm_int(index + 1, 64)))
            access = instr.copy()
            access.a = self.rebuilt(b, instr.a, variable)
            b.add(access)
            b.pop_if(branch)
            if result is not REMOVED:
                result = b.phi([access, result])
        return result

    def is_writable(self, variable: Variable) -> bool:
        if variable.mode is modes.SSBO:
            return self.program.slots[self.program.slot_index(variable)].written
        return not variable.mode.read_only

    def rebuilt(self, b: Builder, deref: Instr, variable: Variable) -> Instr:
        """The same steps, from the place in this variable that the pointer names."""
        if deref.a.op.kind == opcode.DEREF:
            step = deref.copy()
            step.a = self.rebuilt(b, deref.a, variable)
            step.mode = variable.mode
            return b.add(step)
        pointer, start = deref.a, b.deref_var(variable)
        if is_descriptor_array(start):
            index = b.ushr(pointer, b.imm_int(_OFFSET_BITS))
            start = b.deref_array(start, b.iand(index, b.imm_int(mask(_DESCRIPTOR_BITS), 64)))
        unused = b.imm_int(64 - _OFFSET_BITS)
        offset = b.ishr(b.ishl(pointer, unused), unused)
        byte = b.deref_cast(start, types.numeric(types.UINT, 8), variable.mode, 1)
        return b.deref_cast(
            b.deref_ptr_as_array(byte, offset), deref.type, variable.mode, deref.imm
        )


def _pointer_sources(instr: Instr, wide: set[Instr]) -> list[int]:
    """The positions at which an instruction takes a variable pointer as a value."""
    kind = instr.op
    if kind is op.deref_cast:
        return [0] if instr.mode is not modes.GLOBAL and instr.a.op.kind != opcode.DEREF else []
    if kind is op.store_deref:
        return [1] if _is_logical(instr.a.type) else []
    if kind is op.phi or kind is op.bcsel:
        return list(range(int(kind is op.bcsel), instr.arity)) if instr in wide else []
    return [0, 1] if (kind is op.ieq or kind is op.ine) and not wide.isdisjoint(instr.srcs) else []
