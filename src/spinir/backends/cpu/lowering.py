"""The NIR passes between executable NIR and the few ops that the code generator knows."""

from __future__ import annotations

from typing import Final

from spinir.backends.cpu.target import Target
from spinir.backends.llvm.lowering import derive_from_index, optimize_to_scalars
from spinir.nir import op
from spinir.passes.lower_float_formats import lower_float_formats
from spinir.passes.lower_subgroups import lower_to_primitives
from spinir.passes.lower_transcendentals import lower_transcendentals
from spinir.passes.lower_vector_moves import lower_vector_moves
from spinir.runtime.program import Program

# The form of an invocation's index then tells us theirs.
_IDS: Final = [op.load_local_invocation_id, op.load_subgroup_invocation, op.load_subgroup_id]


def lower(program: Program, target: Target, unrolls: bool) -> None:
    lower_to_primitives(program.shader, program.subgroup_size)
    derive_from_index(program, _IDS)
    lower_vector_moves(program.shader)
    lower_transcendentals(program.shader, fused=target.has_fma)
    lower_float_formats(program.shader, native_halves=target.converts_halves)
    optimize_to_scalars(program.shader, max_trips=32 if unrolls else 0, max_size=256)
