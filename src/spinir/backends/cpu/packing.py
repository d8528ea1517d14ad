"""Chooses how many invocations run together as the lanes of one pack.

Several vectors at once hide the latency of loops and share the scalar work, but need more
registers, take longer to compile, and waste more when lanes diverge.
"""

from __future__ import annotations

from typing import Final

from spinir.backends.cpu import forms
from spinir.backends.cpu.analysis import CROSS_LANE, Analysis, Packing
from spinir.backends.cpu.target import Target
from spinir.backends.storage import Storage
from spinir.nir import cfg, modes, op, opcode
from spinir.nir.ir import Instr
from spinir.runtime.program import Program

_LONG_SHADER: Final = 1500  # instructions
_FEW_LIVE: Final = 14  # varying values, of which four vectors each still mostly fit in registers
_SOME_LIVE: Final = 40


def choose(program: Program, storage: Storage, target: Target, wanted: int) -> Analysis:
    """The analysis of the program at the width that is chosen, or at the nearest to `wanted`."""
    function, size = program.shader.main, program.subgroup_size
    instrs = cfg.instructions(function)
    crosses_lanes = any(_crosses_lanes(instr) for instr in instrs)

    def nearest(lanes: int) -> int:
        lanes = min(lanes, 1 << (program.invocations - 1).bit_length())
        return min(max(lanes, size), size * forms.MAX_RUNS) if crosses_lanes else lanes

    def analyse(lanes: int) -> Analysis:
        return Analysis(function, Packing(lanes, size, program.invocations), storage.addressing)

    native = target.vector_bytes // 4
    analysis = analyse(nearest(wanted or 2 * native))
    if analysis.waits:  # a subgroup must not hold up the one that it waits for
        lanes = min(analysis.lanes, size)
    else:
        lanes = nearest(wanted or native * _vectors(program, analysis, instrs, crosses_lanes))
    return analysis if lanes == analysis.lanes else analyse(lanes)


def _crosses_lanes(instr: Instr) -> bool:
    is_barrier = instr.op is op.barrier and instr.str_attr("execution_scope") == "SUBGROUP"
    return is_barrier or instr.op in CROSS_LANE


def _vectors(program: Program, analysis: Analysis, instrs: list[Instr], crosses: bool) -> int:
    if any(_is_contended(analysis, instr) for instr in instrs):
        return 8  # each pack makes one atomic of them, and threads fight over its cache line
    live = _most_live(analysis, instrs)
    if len(instrs) > _LONG_SHADER or live > _SOME_LIVE:
        return 1
    row = program.workgroup_size[0]
    has_rows = row < program.invocations and row * forms.MAX_RUNS <= analysis.lanes
    has_loops = bool(analysis.loops)
    return 4 if has_loops and live <= _FEW_LIVE and not crosses and not has_rows else 2


def _is_contended(analysis: Analysis, instr: Instr) -> bool:
    if instr.op is not op.deref_atomic or instr.a.mode is modes.SHARED:
        return False
    inputs = analysis.inputs(analysis.addressing.of(instr.a))
    return all(analysis.form(value).is_uniform for value in inputs)


def _most_live(analysis: Analysis, instrs: list[Instr]) -> int:
    """Roughly how many vectors are wanted at once, going through the instructions in order."""
    last_uses = list(range(len(instrs)))
    for instr in instrs:
        for source in instr.srcs:
            last_uses[source.index] = max(last_uses[source.index], instr.index)
    changes = [0] * (len(instrs) + 1)
    for index, facts in enumerate(analysis.facts):
        if instrs[index].op.has_evaluator or instrs[index].op.kind != opcode.ALU:
            count = sum([1 for form in facts.forms if not form.exact and form.bits > 1])
            changes[index] += count
            changes[last_uses[index]] -= count
    live = most = 0
    for change in changes:
        live += change
        most = max(most, live)
    return most
