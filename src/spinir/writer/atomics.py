"""Atomics and barriers."""

from typing import Final

from spinir.nir import ir, op, types
from spinir.nir.constants import Constant
from spinir.nir.ir import Instr
from spinir.spirv import opcodes as spv
from spinir.writer import images, numbers, tabled
from spinir.writer.output import Declared
from spinir.writer.writer import Writer

_OPERATIONS: Final = {
    "xchg": spv.OpAtomicExchange,
    "iadd": spv.OpAtomicIAdd,
    "isub": spv.OpAtomicISub,
    "imin": spv.OpAtomicSMin,
    "umin": spv.OpAtomicUMin,
    "imax": spv.OpAtomicSMax,
    "umax": spv.OpAtomicUMax,
    "iand": spv.OpAtomicAnd,
    "ior": spv.OpAtomicOr,
    "ixor": spv.OpAtomicXor,
    "fadd": spv.OpAtomicFAddEXT,
    "fmin": spv.OpAtomicFMinEXT,
    "fmax": spv.OpAtomicFMaxEXT,
}
_BITS: Final = {word: bit for bit, word in (ir.SEMANTICS | ir.SEMANTICS_MODES).items()}
_ACQUIRE_AND_RELEASE: Final = _BITS["ACQ"] | _BITS["REL"]


def ordering(w: Writer, instr: Instr) -> list[int]:
    """The scope and the semantics."""
    semantics = 0
    for index in ("mem_semantics", "mem_modes"):
        for word in instr.str_attr(index).split("|"):
            if word and word not in _BITS:
                w.refuse(f"{word!r} in {index}")
            semantics |= _BITS.get(word, 0)
    if semantics & _ACQUIRE_AND_RELEASE == _ACQUIRE_AND_RELEASE:
        semantics ^= _ACQUIRE_AND_RELEASE | _BITS["ACQ|REL"]
    scope = instr.attr("memory_scope") or "DEVICE"
    if scope == "NONE":
        scope = instr.attrs["execution_scope"]
    settable = instr.attr("mem_semantics")
    if isinstance(settable, Constant):
        return [tabled.scope(w, scope), numbers.scalar(w.out, settable)]
    return [tabled.scope(w, scope), numbers.uint(w.out, semantics)]


def barrier(w: Writer, instr: Instr) -> None:
    execution = instr.attrs["execution_scope"]
    if execution != "NONE":
        w.code.put_all(spv.OpControlBarrier, [tabled.scope(w, execution)] + ordering(w, instr))
    elif instr.str_attr("memory_scope") != "NONE":
        w.code.put_all(spv.OpMemoryBarrier, ordering(w, instr))


def _target(w: Writer, instr: Instr) -> tuple[list[int], Declared]:
    """The operands that every atomic starts with, and the type that it works on."""
    if instr.a.type.kind == types.IMAGE:
        pointer, type = images.texel_pointer(w, instr)
    else:
        pointer, type = w.value(instr.a).id, w.value(instr.a).type.element
    return [pointer] + ordering(w, instr), type


def modify(w: Writer, instr: Instr) -> None:
    operands, type = _target(w, instr)
    name, data = instr.str_attr("atomic_op"), instr.src(instr.arity - 1)
    if name == "iadd" and data.op is op.ineg:
        name, data = "isub", data.a
    if name not in _OPERATIONS:
        w.refuse(f"the atomic {name}")
    w.define(instr, type, w.add_all(_OPERATIONS[name], type, operands + [w.operand(data, type)]))


def compare_exchange(w: Writer, instr: Instr) -> None:
    operands, type = _target(w, instr)
    if not type.base & types.ANY_INT:
        w.refuse("an atomic compare-and-swap of floats")
    operands.append(tabled.constant_index(w, instr, "unequal_semantics"))
    operands += [w.operand(instr.src(instr.arity - back), type) for back in (1, 2)]
    w.define(instr, type, w.add_all(spv.OpAtomicCompareExchange, type, operands))


def load(w: Writer, instr: Instr) -> None:
    operands, type = _target(w, instr)
    w.define(instr, type, w.add_all(spv.OpAtomicLoad, type, operands))


def store(w: Writer, instr: Instr) -> None:
    operands, type = _target(w, instr)
    w.code.put_all(spv.OpAtomicStore, operands + [w.operand(instr.src(instr.arity - 1), type)])
