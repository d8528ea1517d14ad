"""Express derivatives as differences within a quad, whose lanes are a 2x2 square in row order."""

from typing import Final

from spinir.nir import op
from spinir.nir.builder import Builder
from spinir.nir.ir import Instr
from spinir.nir.rewrite import instr_pass

_X: Final = 1  # the bit of a lane's number that says where it lies along an axis
_Y: Final = 2

# The axes of each op, and whether it is fine.
DERIVATIVES: Final = {
    op.ddx: ([_X], True),
    op.ddy: ([_Y], True),
    op.fwidth: ([_X, _Y], True),
    op.ddx_fine: ([_X], True),
    op.ddy_fine: ([_Y], True),
    op.fwidth_fine: ([_X, _Y], True),
    op.ddx_coarse: ([_X], False),
    op.ddy_coarse: ([_Y], False),
    op.fwidth_coarse: ([_X, _Y], False),
}


def _difference(b: Builder, value: Instr, axis: int, fine: bool) -> Instr:
    if not fine:
        first = b.quad_broadcast(value, b.imm_int(0))
        return b.fsub(b.quad_broadcast(value, b.imm_int(axis)), first)
    other = b.quad_swap_horizontal(value) if axis == _X else b.quad_swap_vertical(value)
    is_first = b.ieq(b.iand(b.load_subgroup_invocation(), b.imm_int(axis)), b.imm_int(0))
    return b.bcsel(is_first, b.fsub(other, value), b.fsub(value, other))


@instr_pass(on=list(DERIVATIVES))
def lower_derivatives(b: Builder, instr: Instr) -> Instr | None:
    axes, fine = DERIVATIVES[instr.op]
    changes = [_difference(b, instr.a, axis, fine) for axis in axes]
    return changes[0] if len(changes) == 1 else b.fadd(b.fabs(changes[0]), b.fabs(changes[1]))
