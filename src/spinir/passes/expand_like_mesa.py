"""Expand what Mesa's front end never leaves whole, so that `spirv2nir` reads like Mesa's."""

from typing import Final

from spinir.nir import op
from spinir.nir.builder import Builder
from spinir.nir.ir import Instr, Shader
from spinir.nir.rewrite import rewrite
from spinir.passes.lower_alu import RULES, expand
from spinir.passes.lower_matrices import lower_matrices
from spinir.passes.lower_vendor_ops import ALU_RULES

# The compound ops that Mesa has too, under these names or others.
_KEPT: Final = {
    kind
    for kind in RULES
    if kind in (op.flrp, op.bany, op.ball)
    or kind in ALU_RULES
    or any(part in kind.name for part in ("dot", "pack", "cube"))
}


def expand_like_mesa(shader: Shader) -> bool:
    progress = lower_matrices(shader)
    expanded = [kind for kind in RULES if kind not in _KEPT]
    return rewrite(shader, [*expanded, op.vector_extract, op.vector_insert], _expand) or progress


def _expand(b: Builder, instr: Instr) -> Instr:
    if instr.op is op.vector_extract:
        return b.select(b.channels(instr.a), instr.b)
    if instr.op is op.vector_insert:
        places = b.imm_ints(list(range(instr.shape.components)), instr.c.shape.bits)
        return b.bcsel(b.ieq(instr.c, places), instr.b, instr.a)
    return expand(b, instr, _KEPT)
