"""The NIR passes between executable NIR and the few ops that the code generator knows."""

from __future__ import annotations

from spinir.backends.cpu.target import Target
from spinir.nir import op, types
from spinir.nir.builder import Builder
from spinir.nir.ir import Instr, Shader
from spinir.nir.rewrite import instr_pass
from spinir.passes.lower_float_formats import lower_float_formats
from spinir.passes.lower_matrices import lower_matrices
from spinir.passes.lower_subgroups import lower_to_primitives
from spinir.passes.lower_transcendentals import lower_transcendentals
from spinir.passes.lower_vector_moves import lower_vector_moves
from spinir.passes.optimize import optimize
from spinir.runtime.program import Program


def lower(program: Program, target: Target, unrolls: bool) -> None:
    lower_to_primitives(program.shader, program.subgroup_size)
    _derive_from_index(program)
    lower_vector_moves(program.shader)
    lower_transcendentals(program.shader, fused=target.has_fma)
    lower_float_formats(program.shader, native_halves=target.converts_halves)
    _optimize(program.shader, unrolls)
    while lower_matrices(program.shader):  # a local matrix has become a value
        _optimize(program.shader, unrolls)


def _optimize(shader: Shader, unrolls: bool) -> None:
    optimize(
        shader,
        executable=True,
        scalarize=True,
        licm=True,
        reassociate=True,
        reduce_strength=True,
        max_trips=32 if unrolls else 0,
        max_size=256,
    )


def _derive_from_index(program: Program) -> None:
    """Compute every id of an invocation from its index, whose form then tells us theirs."""
    width, height, depth = program.workgroup_size
    size = program.subgroup_size

    @instr_pass(
        [
            op.load_local_invocation_id,
            op.load_subgroup_invocation,
            op.load_subgroup_id,
            op.shader_clock,
        ]
    )
    def derive(b: Builder, instr: Instr) -> Instr | None:
        if instr.op is op.shader_clock:
            if instr.shape is types.SHAPE_64:
                return None
            return b.bitcast(b.emit(instr.op, [], types.SHAPE_64, instr.attrs), instr.shape)
        index = b.load_local_invocation_index()
        if instr.op is op.load_subgroup_invocation:
            return b.umod(index, b.imm_int(size))
        if instr.op is op.load_subgroup_id:
            return b.udiv(index, b.imm_int(size))
        row, zero = b.udiv(index, b.imm_int(width)), b.imm_int(0)
        x = b.umod(index, b.imm_int(width)) if height * depth > 1 else index
        y = b.umod(row, b.imm_int(height)) if depth > 1 else row if height > 1 else zero
        return b.vec([x, y, b.udiv(row, b.imm_int(height)) if depth > 1 else zero])

    derive(program.shader)
