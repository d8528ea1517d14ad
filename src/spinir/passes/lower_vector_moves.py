"""Turn dynamic component indices and bitcasts between shapes into work on single components."""

from typing import Final

from spinir.nir import op, opcode
from spinir.nir.builder import Builder
from spinir.nir.ir import Instr, Shader
from spinir.nir.rewrite import rewrite

_REPACKS: Final = [kind for kind in op.OPS.values() if kind.traits & opcode.REPACK]


def lower_vector_moves(shader: Shader) -> bool:
    """Leave mov and vec as the only ALU ops that cross components."""
    return rewrite(shader, [op.vector_extract, op.vector_insert, *_REPACKS], _lower)


def _lower(b: Builder, instr: Instr) -> Instr:
    parts = b.channels(instr.a)
    if instr.op is op.vector_insert:
        index = instr.c
        return b.vec(
            [
                b.bcsel(b.ieq(index, b.int_like(i, index)), instr.b, old)
                for i, old in enumerate(parts)
            ]
        )
    if instr.op is op.vector_extract:
        found = b.const(instr.shape, 0)
        for position, part in enumerate(parts):
            found = b.bcsel(b.ieq(instr.b, b.int_like(position, instr.b)), part, found)
        return found
    old, new = instr.a.shape.bits, instr.shape.bits
    if new <= old:
        shifts = [b.imm_int(shift) for shift in range(0, old, new)]
        return b.vec(
            [b.resize(op.u2u, b.ushr(part, shift), new) for part in parts for shift in shifts]
        )
    joined: list[Instr] = []
    for position, part in enumerate(parts):
        shift = position * old % new
        wide = b.ishl(b.resize(op.u2u, part, new), b.imm_int(shift))
        joined.append(b.ior(joined.pop(), wide) if shift else wide)
    return b.vec(joined)
