"""Show the result of `nir.divergence` in the printed shader."""

from spinir.nir import cfg, ir
from spinir.nir.divergence import Divergence
from spinir.nir.ir import Shader


def divergence_analysis(shader: Shader) -> bool:
    """Mark the values that may differ within a subgroup as `divergent`, for a reader."""
    progress = False
    for function in shader.functions:
        divergent = Divergence(function).values
        for instr in cfg.instructions(function):
            if (instr in divergent) != bool(instr.flags & ir.DIVERGENT):
                instr.flags ^= ir.DIVERGENT
                progress = True
    return progress
