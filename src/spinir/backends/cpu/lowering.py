"""The NIR passes between executable NIR and the few ops that the code generator knows."""

from __future__ import annotations

from typing import Final

from spinir.backends.cpu.target import Target
from spinir.backends.llvm.lowering import derive_from_index, optimize_to_scalars
from spinir.nir import op
from spinir.nir.ir import If, Loop, Node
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
    _drop_hints(program.shader.main.body)
    optimize_to_scalars(program.shader, max_trips=32 if unrolls else 0, max_size=256)


def _drop_hints(nodes: list[Node]) -> None:
    """They are meant for GPUs. Here a loop costs little, and unrolling it takes long."""
    for node in nodes:
        if isinstance(node, Loop):
            node.control = None
            _drop_hints(node.body + node.continue_list)
        elif isinstance(node, If):
            _drop_hints(node.then_list + node.else_list)
