"""Chooses how many invocations run together as the lanes of one pack.

Several vectors at once hide the latency of loops and share the scalar work, but need more
registers, take longer to compile, and waste more when lanes diverge.
"""

from __future__ import annotations

from typing import Final

from spinir.backends.cpu import forms, job
from spinir.backends.cpu.analysis import CROSS_LANE, Analysis, Packing
from spinir.backends.cpu.target import Target
from spinir.backends.storage import Storage
from spinir.nir import cfg, modes, op, opcode
from spinir.nir.ir import Instr, block_at
from spinir.runtime.program import Program

_MOST_LANES: Final = job.LARGEST_ACCESS // 8
_LONG_SHADER: Final = 1500  # instructions
_LONG_LOOP: Final = 50
_FEW_LIVE: Final = 14  # varying values, of which four vectors each still mostly fit in registers
_SOME_LIVE: Final = 40


def choose(program: Program, storage: Storage, target: Target, wanted: int) -> Analysis:
    """The analysis of the program at the width that is chosen, or at the nearest to `wanted`."""
    function, size = program.shader.main, program.subgroup_size
    instrs = cfg.instructions(function)
    crosses_lanes = any(_crosses_lanes(instr) for instr in instrs)

    def nearest(lanes: int) -> int:
        lanes = min(
            1 << lanes.bit_length() - 1, _MOST_LANES, 1 << (program.invocations - 1).bit_length()
        )
        return min(max(lanes, size), size * forms.MAX_RUNS) if crosses_lanes else lanes

    def analyse(lanes: int) -> Analysis:
        return Analysis(function, Packing(lanes, size, program.invocations), storage.addressing)

    native = target.vector_bytes // 4
    analysis = analyse(nearest(wanted or 2 * native))
    if analysis.waits:  # a subgroup must not hold up the one that it waits for
        lanes = min(analysis.lanes, size)
    elif not wanted and not crosses_lanes and _walks_alone(analysis, len(instrs)):
        lanes = 1
    else:
        lanes = nearest(wanted or native * _vectors(program, analysis, instrs, crosses_lanes))
    return analysis if lanes == analysis.lanes else analyse(lanes)


def _crosses_lanes(instr: Instr) -> bool:
    is_barrier = instr.op is op.barrier and instr.str_attr("execution_scope") == "SUBGROUP"
    return is_barrier or instr.op in CROSS_LANE


def _vectors(program: Program, analysis: Analysis, instrs: list[Instr], crosses: bool) -> int:
    if any(_is_contended(analysis, instr) for instr in instrs):
        return 8  # each pack makes one atomic of them, and threads fight over its cache line
    if len(instrs) > _LONG_SHADER:
        return 1
    live, loops = _most_live(analysis, instrs), list(analysis.loops.values())
    guesses = any(_guesses(analysis, instr) for instr in instrs)
    if not (crosses or guesses) and live <= 2 * _SOME_LIVE:
        if any(loop.parts_at_exit and loop.size > _LONG_LOOP for loop in loops):
            return 4  # long chains of dependent steps, which spills slow less than waiting does
    if live > _SOME_LIVE:
        return 1
    row = program.workgroup_size[0]
    has_short_rows = row < program.invocations and row * forms.MAX_RUNS <= analysis.lanes
    return 4 if loops and live <= _FEW_LIVE and not (crosses or guesses or has_short_rows) else 2


def _guesses(analysis: Analysis, instr: Instr) -> bool:
    """Whether a load in a loop rests on a guess, which more lanes would more often spoil."""
    if instr.op is not op.load_deref or analysis.facts[instr.index].loop is None:
        return False
    indices = [analysis.facts[step.index.index] for step in analysis.addressing.of(instr.a).steps]
    return any(each.forms[0].offsets and not each.forms[0].exact for each in indices)


def _walks_alone(analysis: Analysis, size: int) -> bool:
    """Whether the work is mostly that each lane reads on through memory, for a time of its own."""
    for node, loop in analysis.loops.items():
        if not loop.parts_at_exit or 4 * loop.size < size:
            continue
        inside = [
            each for block in cfg.blocks(node.body + node.continue_list) for each in block.instrs
        ]
        loads = [instr for instr in inside if instr.op is op.load_deref]
        if sum([1 for instr in inside if instr.op.has_evaluator]) > 3 * len(loads):
            continue
        counters = [phi for phi in block_at(node.body, 0).phis if _counts_up(analysis, phi)]
        for load in loads:
            if any(step.index in counters for step in analysis.addressing.of(load.a).steps):
                return True
    return False


def _counts_up(analysis: Analysis, phi: Instr) -> bool:
    """From a start that is unlike that of the other lanes."""
    step = phi.src(phi.arity - 1)
    is_counter = step.op is op.iadd and step.a is phi and step.b.is_const and step.b.imm == 1
    return is_counter and not analysis.facts[phi.index].forms[0].offsets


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
