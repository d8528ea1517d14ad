"""Which instructions may run where the program would not have run them, and at what cost."""

from typing import Final

from spinir.nir import ir, op, opcode
from spinir.nir.evaluate import gathers
from spinir.nir.ir import Instr

_SLOW_NAMES: Final = (
    "udiv umod idiv irem imod fdiv fmod frem fsqrt frsq fexp fexp2 flog flog2 fpow fsin fcos ftan "
    "fasin facos fatan fatan2 fsinh fcosh ftanh fasinh facosh fatanh"
)
_SLOW: Final = {op.OPS[name] for name in _SLOW_NAMES.split()}


def can_speculate(instr: Instr) -> bool:
    """Whether this is arithmetic that is defined whatever its variable sources are."""
    kind = instr.op
    if kind.kind != opcode.ALU or kind is op.vector_extract or kind is op.vector_insert:
        return False
    if instr.flags & (ir.NO_SIGNED_WRAP | ir.NO_UNSIGNED_WRAP):
        return False
    undefined = kind.undefined
    if undefined is None:
        return True
    width = instr.a.shape.bits
    for position in range(1, instr.arity):
        if not instr.src(position).is_const:
            return False
    for index in range(instr.shape.components):
        others = [each.component(index % each.shape.components) for each in instr.srcs[1:]]
        # Only the lowest integer makes a difference to whether a division is defined.
        if not others or undefined(width, 1 << width - 1, *others):
            return False
    return True


def cost(instr: Instr) -> int:
    """Roughly, in units of an addition."""
    kind = instr.op
    if kind.has_evaluator:
        return 8 if kind in _SLOW else 1
    only_moves = kind is op.mov or kind is op.matrix_column or gathers(kind)
    return 0 if only_moves or kind.traits & opcode.REPACK else 4 * instr.a.shape.columns
