"""The NIR passes that both the CPU and the GPU run before their code is written."""

from __future__ import annotations

from spinir.nir import op, types
from spinir.nir.builder import Builder
from spinir.nir.ir import Instr, Shader
from spinir.nir.opcode import Op
from spinir.nir.rewrite import instr_pass
from spinir.passes.lower_matrices import lower_matrices
from spinir.passes.optimize import optimize
from spinir.runtime.program import Program


def optimize_to_scalars(shader: Shader, max_trips: int, max_size: int) -> None:
    """The limits are those of the loops that are unrolled."""
    while True:
        optimize(
            shader,
            executable=True,
            scalarize=True,
            licm=True,
            reassociate=True,
            reduce_strength=True,
            max_trips=max_trips,
            max_size=max_size,
        )
        if not lower_matrices(shader):  # a local matrix may have become a value
            return


def derive_from_index(program: Program, ids: list[Op]) -> None:
    """Compute these ids of an invocation from its index, and read the clock as one number."""
    width, height, depth = program.workgroup_size
    size = program.subgroup_size

    @instr_pass([*ids, op.shader_clock])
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
