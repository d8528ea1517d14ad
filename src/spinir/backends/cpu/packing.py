"""Chooses how many invocations run together as the lanes of one pack."""

from __future__ import annotations

from spinir.backends.cpu import forms
from spinir.backends.cpu.analysis import CROSS_LANE, Analysis, Packing
from spinir.backends.cpu.target import Target
from spinir.backends.storage import Storage
from spinir.nir import cfg, op
from spinir.nir.ir import Instr
from spinir.runtime.program import Program


def choose(program: Program, storage: Storage, target: Target, wanted: int) -> Analysis:
    """The analysis of the program at the width that is chosen, or at the nearest to `wanted`."""
    function, size = program.shader.main, program.subgroup_size
    lanes = wanted or max(target.vector_bytes // 4, 8)
    lanes = min(lanes, 1 << (program.invocations - 1).bit_length())
    if any(_crosses_lanes(instr) for instr in cfg.instructions(function)):
        lanes = min(max(lanes, size), size * forms.MAX_RUNS)
    analysis = Analysis(function, Packing(lanes, size, program.invocations), storage.addressing)
    if analysis.waits and lanes > size:  # a subgroup must not hold up the one that it waits for
        return Analysis(function, Packing(size, size, program.invocations), storage.addressing)
    return analysis


def _crosses_lanes(instr: Instr) -> bool:
    is_barrier = instr.op is op.barrier and instr.str_attr("execution_scope") == "SUBGROUP"
    return is_barrier or instr.op in CROSS_LANE
