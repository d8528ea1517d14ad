"""Runs one subgroup through the tree of ifs and loops, with maximal reconvergence.

Lanes that part at an `if` meet again behind it. Those that `continue` meet in the continue list,
and those that `break` wait behind the loop until all have left it.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final, final

from spinir.backends.prepare import ACCESSES
from spinir.backends.reference.alu import decode_alu
from spinir.backends.reference.machine import Lanes, Step, Subgroup
from spinir.backends.reference.memory import decode_access
from spinir.backends.reference.subgroup import decode_subgroup_op
from spinir.backends.storage import Storage
from spinir.nir import op, opcode
from spinir.nir.cfg import Graph
from spinir.nir.ir import Block, If, Instr, Loop, Node
from spinir.runtime.program import Program

# Why a subgroup gives way to the others.
AT_BARRIER: Final = 0
TURN_OVER: Final = 1

_TURN: Final = 64  # loop iterations; a subgroup that spins must let the others run


@final
class _Phis(Step):
    """All the phis of a block, which take their values at once."""

    def __init__(self, phis: list[Instr]) -> None:
        # For each component of each phi: its register, and that of each source.
        self.results = [phi.index + i for phi in phis for i in range(phi.shape.components)]
        self.sources = [
            [source.index + index for source in phi.srcs]
            for phi in phis
            for index in range(phi.shape.components)
        ]

    def run(self, subgroup: Subgroup, lanes: Lanes) -> None:
        registers = subgroup.registers
        for lane in lanes:
            edge = subgroup.edges[lane]
            values = [registers[sources[edge]][lane] for sources in self.sources]
            for index, register in enumerate(self.results):
                registers[register][lane] = values[index]


@final
class _DecodedBlock:
    def __init__(self, block: Block, program: Program, storage: Storage) -> None:
        self.steps: list[Step | None] = []  # None is a workgroup barrier
        self.edge = -1  # its place among the predecessors of its successor, if that has phis
        jump = block.jump
        self.jump = None if jump is None else jump.op
        if block.phis:
            self.steps.append(_Phis(block.phis))
        for instr in block.instrs:
            if instr.op.kind == opcode.ALU:
                self.steps.append(decode_alu(instr))
            elif instr.op in ACCESSES:
                self.steps.append(decode_access(instr, program, storage))
            elif instr.op is op.barrier:
                # Memory is coherent and lanes run in step, so no other barrier has work to do.
                if instr.str_attr("execution_scope") == "WORKGROUP":
                    self.steps.append(None)
            elif instr.op.kind == opcode.INTRINSIC:
                self.steps.append(decode_subgroup_op(instr, program.subgroup_size))


def decode(program: Program, storage: Storage) -> list[_DecodedBlock]:
    """The blocks of a program, by `Block.index`. Its values must have their registers."""
    graph = Graph(program.shader.main)
    decoded = [_DecodedBlock(block, program, storage) for block in graph.blocks]
    for block in graph.blocks:
        if block.phis:
            for edge, predecessor in enumerate(graph.predecessors[block.index]):
                decoded[predecessor.index].edge = edge
    return decoded


@final
class Walker:
    """One subgroup on its way through one workgroup's run."""

    def __init__(self, blocks: list[_DecodedBlock], subgroup: Subgroup, lanes: Lanes) -> None:
        self.blocks = blocks
        self.subgroup = subgroup
        self.lanes = lanes
        self.broken: Lanes = []  # those that have left the innermost loop
        self.continued: Lanes = []
        self.iterations = 0

    def run(self, nodes: list[Node]) -> Iterator[int]:
        """Leaves in `lanes` those that fall out of the end of the list."""
        subgroup = self.subgroup
        for node in nodes:
            if not self.lanes:
                return
            if isinstance(node, Block):
                block = self.blocks[node.index]
                for step in block.steps:
                    if step is None:
                        yield AT_BARRIER
                    else:
                        step.run(subgroup, self.lanes)
                self._leave(block)
            elif isinstance(node, If):
                taken, others = self._split(node.condition)
                self.lanes = taken
                if taken:
                    yield from self.run(node.then_list)
                taken, self.lanes = self.lanes, others
                if others:
                    yield from self.run(node.else_list)
                self.lanes = _joined(taken, self.lanes)
            else:
                yield from self._run_loop(node)

    def _run_loop(self, loop: Loop) -> Iterator[int]:
        outer_broken, outer_continued = self.broken, self.continued
        self.broken = []
        while self.lanes:
            self.continued = []
            yield from self.run(loop.body)
            self.lanes = _joined(self.lanes, self.continued)
            yield from self.run(loop.continue_list)
            self.iterations += 1
            if self.iterations % _TURN == 0:
                yield TURN_OVER
        self.lanes = self.broken
        self.broken, self.continued = outer_broken, outer_continued

    def _split(self, condition: Instr) -> tuple[Lanes, Lanes]:
        tests = self.subgroup.registers[condition.index]
        taken = [lane for lane in self.lanes if tests[lane]]
        if len(taken) == len(self.lanes):
            return taken, []
        return taken, [lane for lane in self.lanes if not tests[lane]]

    def _leave(self, block: _DecodedBlock) -> None:
        subgroup, lanes = self.subgroup, self.lanes
        subgroup.executed += len(block.steps) * len(lanes)
        if block.edge >= 0:
            for lane in lanes:
                subgroup.edges[lane] = block.edge
        if block.jump is op.break_:
            self.broken = _joined(self.broken, lanes)
        elif block.jump is op.continue_:
            self.continued = _joined(self.continued, lanes)
        if block.jump is not None:
            self.lanes = []


def _joined(some: Lanes, others: Lanes) -> Lanes:
    return sorted(some + others) if some and others else some or others
