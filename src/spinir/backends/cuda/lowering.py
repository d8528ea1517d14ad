"""The NIR passes between a program and the few ops that the GPU's code generator knows."""

from __future__ import annotations

import math
from typing import Final

from spinir.backends.cuda.flattening import flatten_ifs
from spinir.backends.llvm.lowering import derive_from_index, optimize_to_scalars
from spinir.backends.prepare import prepare
from spinir.nir import ir, op, types
from spinir.nir.builder import Builder
from spinir.nir.ir import Instr, Shader
from spinir.nir.rewrite import rewrite
from spinir.passes import lower_alu, lower_transcendentals
from spinir.passes.lower_float_formats import lower_float_formats
from spinir.passes.lower_subgroups import lower_to_primitives
from spinir.passes.lower_vector_moves import lower_vector_moves
from spinir.runtime.program import Program

_SATURATING_DOTS: Final = {
    op.sdot_iadd_sat: (op.sdot, op.iadd_sat),
    op.udot_uadd_sat: (op.udot, op.uadd_sat),
    op.sudot_iadd_sat: (op.sudot, op.iadd_sat),
}
_DOTS: Final = [op.sdot, op.udot, op.sudot, *_SATURATING_DOTS]
_IN_HARDWARE: Final = [op.fexp2, op.flog2, op.fsin, op.fcos, op.frsq, op.fsqrt, op.fdiv]
_THROUGH_HARDWARE: Final = [op.fexp, op.flog, op.fpow, op.fmod]


def lower(program: Program) -> None:
    shader = program.shader
    prepare(program, keep=_DOTS)
    rewrite(shader, _DOTS, _lower_dot)
    lower_to_primitives(shader, program.subgroup_size)
    derive_from_index(program, [op.load_local_invocation_id, op.load_subgroup_invocation])
    lower_vector_moves(shader)
    _lower_functions(shader)
    lower_float_formats(shader, half_fma=True)
    optimize_to_scalars(shader, max_trips=64, max_size=2048)
    flatten_ifs(shader)


def _lower_dot(b: Builder, instr: Instr) -> Instr:
    """Leave only the dot products of four bytes in a word."""
    if instr.shape.bits != 32 or (instr.a.shape.bits, instr.a.shape.components) not in (
        (32, 1),
        (8, 4),
    ):
        return lower_alu.expand(b, instr)
    dot, add = _SATURATING_DOTS.get(instr.op, (instr.op, None))
    words = [b.bitcast(source, types.SHAPE_32) for source in (instr.a, instr.b)]
    product = b.emit(dot, words, instr.shape)
    return product if add is None else b.emit(add, [product, instr.c])


def _lower_functions(shader: Shader) -> None:
    """Afterwards, a 32-bit function that is not EXACT is one that the hardware approximates.

    It takes subnormals for zero, so a shader that asks to keep those gets the CPU's formulas.
    """
    keeps_subnormals = any(
        mode.name == "DenormPreserve" and 32 in mode.operands for mode in shader.execution_modes
    )

    def lower_function(b: Builder, instr: Instr) -> Instr | None:
        kind, bits = instr.op, instr.shape.bits
        is_exact = bool(instr.flags & ir.EXACT) or bits == 64 or (keeps_subnormals and bits == 32)
        if not is_exact and (kind in _IN_HARDWARE or kind in _THROUGH_HARDWARE):
            sources = [b.resize(op.f2f, source, 32) for source in instr.srcs]
            return b.resize(op.f2f, _approximation(b, instr, sources), bits)
        if kind in lower_transcendentals.TRANSCENDENTALS:
            return lower_transcendentals.expand(b, instr, fused=True)
        instr.flags |= ir.EXACT
        return None

    rewrite(
        shader, [*_IN_HARDWARE, op.fmod, *lower_transcendentals.TRANSCENDENTALS], lower_function
    )


def _approximation(b: Builder, instr: Instr, sources: list[Instr]) -> Instr:
    x = sources[0]
    if instr.op is op.fexp:
        return b.fexp2(b.fmul(x, b.float_like(1 / math.log(2), x)))
    if instr.op is op.flog:
        return b.fmul(b.flog2(x), b.float_like(math.log(2), x))
    if instr.op is op.fmod:
        b.exact = True  # an approximate quotient could fall short of a whole number
        return b.ffma(b.fneg(sources[1]), b.ffloor(b.fdiv(x, sources[1])), x)
    if instr.op is op.fpow:
        one, y = b.float_like(1.0, x), sources[1]
        return b.bcsel(b.feq(y, b.float_like(0.0, y)), one, b.fexp2(b.fmul(y, b.flog2(x))))
    return b.emit(instr.op, sources)
