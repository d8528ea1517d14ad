"""Atomics and barriers."""

from typing import Final

from spinir.frontend import memory
from spinir.frontend.entities import TexelPointer
from spinir.frontend.reader import Reader
from spinir.nir import modes, op, ordering, types
from spinir.nir.ir import Attrs, Instr
from spinir.nir.types import NO_VALUE, Type
from spinir.spirv import binary, opcodes

OPERATIONS: Final = {
    opcodes.OpAtomicExchange: "xchg",
    opcodes.OpAtomicIIncrement: "iadd",
    opcodes.OpAtomicIDecrement: "iadd",
    opcodes.OpAtomicISub: "iadd",
    opcodes.OpAtomicIAdd: "iadd",
    opcodes.OpAtomicSMin: "imin",
    opcodes.OpAtomicUMin: "umin",
    opcodes.OpAtomicSMax: "imax",
    opcodes.OpAtomicUMax: "umax",
    opcodes.OpAtomicAnd: "iand",
    opcodes.OpAtomicOr: "ior",
    opcodes.OpAtomicXor: "ixor",
    opcodes.OpAtomicFAddEXT: "fadd",
    opcodes.OpAtomicFMinEXT: "fmin",
    opcodes.OpAtomicFMaxEXT: "fmax",
}
_GLSLANG: Final = 8  # in the upper half of the header's generator word
_WORKGROUP_FENCE: Final = 0x108  # AcquireRelease | WorkgroupMemory
_STRONGEST: Final = 0xB10  # SequentiallyConsistent, on all the memory that kernels have


def read_ordering(r: Reader, position: int) -> Attrs:
    """The const indices for a scope, and the semantics that follow it."""
    return ordering.indices(r.scope(position), r.settable(position + 1, _STRONGEST))


def barrier(r: Reader) -> None:
    is_control = r.opcode == opcodes.OpControlBarrier
    first = 2 if is_control else 1
    r.end_at(first + 2)
    execution, scope = r.scope(1) if is_control else "NONE", r.scope(first)
    semantics = r.settable(first + 1, _STRONGEST)
    generator = binary.word_at(r.data, 2)
    is_early_glslang = generator >> 16 == _GLSLANG and generator & 0xFFFF < 3
    if is_control and is_early_glslang and semantics == 0 and r.shader.stage is modes.COMPUTE:
        # It left out the fence that GLSL's barrier() promises, and drivers put it back.
        execution, scope, semantics = "WORKGROUP", "WORKGROUP", _WORKGROUP_FENCE
    attrs: Attrs = {"execution_scope": execution, **ordering.indices(scope, semantics)}
    r.b.emit(op.barrier, [], NO_VALUE, attrs)


def _target(r: Reader, position: int, writes: bool) -> tuple[list[Instr], Type]:
    """The sources that say where an atomic works, and the type that is there."""
    entity = r.entity(position)
    stated = r.type_of(4) if r.opcode == opcodes.OpAtomicStore else r.type()
    if isinstance(entity, TexelPointer):
        r.require_open(entity.sources)
        sources, type = entity.sources, r.type_of(position).element
        type = stated if type.kind == types.VOID else type
    else:
        if writes:
            memory.writable(r, position)
        deref = memory.viewed(r, position, stated)
        sources, type = [deref], deref.type
    if type.kind > types.VECTOR or type.base == types.BOOL:
        r.wrong_type(position, "a pointer to a number")
    return sources, type


def _data(r: Reader, position: int, type: Type) -> Instr:
    r.expect(position, type)
    return r.value(position)


def modify(r: Reader) -> None:
    b, name = r.b, OPERATIONS[r.opcode]
    sources, type = _target(r, 3, writes=True)
    r.expect_result(type)
    if name != "xchg" and not type.base & (types.FLOAT if name[0] == "f" else types.ANY_INT):
        r.wrong_result("a float" if name[0] == "f" else "an integer")
    if r.opcode == opcodes.OpAtomicIIncrement or r.opcode == opcodes.OpAtomicIDecrement:
        data = b.imm_int(1 if r.opcode == opcodes.OpAtomicIIncrement else -1, type.shape.bits)
    else:
        data = _data(r, 6, type)
    if r.opcode == opcodes.OpAtomicISub:
        data = b.ineg(data)
    kind = op.deref_atomic if len(sources) == 1 else op.image_deref_atomic
    attrs: Attrs = {"atomic_op": name, **read_ordering(r, 4)}
    r.define(b.emit(kind, [*sources, data], type.shape, attrs), type)


def compare_exchange(r: Reader) -> None:
    sources, type = _target(r, 3, writes=True)
    r.expect_result(type)
    kind = op.deref_atomic_swap if len(sources) == 1 else op.image_deref_atomic_swap
    attrs: Attrs = {"atomic_op": "cmpxchg", **read_ordering(r, 4)}
    unequal = r.settable(6, _STRONGEST)
    if unequal:
        attrs["unequal_semantics"] = unequal
    r.define(
        r.b.emit(kind, [*sources, _data(r, 8, type), _data(r, 7, type)], type.shape, attrs), type
    )


def load(r: Reader) -> None:
    sources, type = _target(r, 3, writes=False)
    r.expect_result(type)
    kind = op.deref_atomic_load if len(sources) == 1 else op.image_deref_atomic_load
    r.define(r.b.emit(kind, sources, type.shape, read_ordering(r, 4)), type)


def store(r: Reader) -> None:
    sources, type = _target(r, 1, writes=True)
    kind = op.deref_atomic_store if len(sources) == 1 else op.image_deref_atomic_store
    r.b.emit(kind, [*sources, _data(r, 4, type)], NO_VALUE, read_ordering(r, 2))
