"""Narrow integer operations on 32-bit values, whose upper bits may hold anything."""

from __future__ import annotations

from typing import Final

from spinir.nir import op
from spinir.nir.arithmetic import mask
from spinir.nir.builder import Builder
from spinir.nir.ir import Instr
from spinir.nir.types import shape_of

# The low bits of their results hang only on the low bits of their sources.
MODULAR: Final = (op.iadd, op.isub, op.imul, op.ineg, op.iand, op.ior, op.ixor, op.inot, op.ishl)
# Given sources with no upper bits, they set none.
BOUNDED: Final = (op.udiv, op.umod, op.umin, op.umax, op.ushr, op.ubitfield_extract)
_SHIFTS: Final = (op.ishl, op.ishr, op.ushr)
_RESIZES: Final = {kind: family for family in (op.u2u, op.i2i) for kind in family.values()}
_TO_32_BITS: Final = {
    kind: family[32] for family in (op.f2i, op.f2u, op.b2i) for kind in family.values()
}


def extend(b: Builder, value: Instr, bits: int, is_signed: bool) -> Instr:
    if not is_signed:
        return b.iand(value, b.imm_int(mask(bits)))
    rest = b.imm_int(32 - bits)
    return b.ishr(b.ishl(value, rest), rest)


def compute(b: Builder, instr: Instr, sources: list[Instr], result_bits: int) -> Instr:
    """An ALU op, on sources that are extended as it reads them."""
    kind, bits = instr.op, instr.a.shape.bits
    if kind in _RESIZES:
        return b.resize(_RESIZES[kind], sources[0], result_bits)
    if result_bits == instr.shape.bits:  # only a source is narrow
        return b.emit(kind, sources, instr.shape)
    if kind in _SHIFTS:
        count = b.resize(op.u2u, sources[1], 32)
        return b.emit(kind, [sources[0], b.iand(count, b.int_like(bits - 1, count))])
    if kind is op.imul_high or kind is op.umul_high or kind is op.uadd_carry:
        whole = b.emit(op.iadd if kind is op.uadd_carry else op.imul, sources)
        return b.ushr(whole, b.imm_int(bits))
    if kind is op.uadd_sat:
        return b.umin(b.emit(op.iadd, sources), b.imm_int(mask(bits)))
    if kind is op.iadd_sat:
        most = mask(bits - 1)
        return b.imax(b.imin(b.emit(op.iadd, sources), b.imm_int(most)), b.imm_int(~most))
    if kind is op.bitfield_reverse:
        return b.ushr(b.emit(kind, sources), b.imm_int(32 - bits))
    return b.emit(_TO_32_BITS.get(kind, kind), sources, shape_of(32, instr.shape.components))


def regroup(b: Builder, parts: list[Instr], old: int, new: int) -> list[Instr]:
    """Turn 32-bit scalars that hold `old` bits each, and no more, into ones that hold `new`."""
    if old >= new:
        offsets = range(0, old, new)
        return [b.ushr(part, b.imm_int(at)) if at else part for part in parts for at in offsets]
    count = new // old
    placed = [
        b.ishl(part, b.imm_int(index % count * old)) if index % count else part
        for index, part in enumerate(parts)
    ]
    return [b.fold(op.ior, placed[at : at + count]) for at in range(0, len(parts), count)]
