"""Restores dominance after control flow has gained edges that never lead to a use."""

from __future__ import annotations

from typing import final

from spinir.nir import op, opcode
from spinir.nir.cfg import Graph
from spinir.nir.emitter import Emitter
from spinir.nir.ir import Block, Function, Instr, Shader, Variable
from spinir.nir.types import type_holding


def repair_ssa(shader: Shader, function: Function) -> None:
    """Pass each value that no longer dominates a use through a local, which vars_to_ssa removes."""
    _Repair(shader, function).run()


@final
class _Repair:
    def __init__(self, shader: Shader, function: Function) -> None:
        self.graph = Graph(function)
        self.emitter = Emitter(shader, function)
        self.spills: dict[Instr, Variable] = {}

    def run(self) -> None:
        graph = self.graph
        for block in graph.blocks:
            for instr in block.instrs:
                instr.index = block.index
        feeds: list[list[tuple[Instr, int]]] = [[] for _ in graph.blocks]
        for block in graph.blocks:
            for phi in block.phis:
                for position, predecessor in enumerate(graph.predecessors[block.index]):
                    feeds[predecessor.index].append((phi, position))
        for block in graph.blocks:
            self.repair_uses(block, feeds[block.index])
        if self.spills:
            for block in graph.blocks:
                self.store_spills(block)

    def repair_uses(self, block: Block, feeds: list[tuple[Instr, int]]) -> None:
        """`feeds` are the phi sources that are read at the end of this block."""
        b, old, jump = self.emitter, block.instrs, block.jump
        b.instrs = block.instrs = []
        for instr in old:
            if instr.op.kind != opcode.PHI:
                b.take_source(instr)
                self.repair_sources(instr, block.index)
            if instr is not jump:
                b.instrs.append(instr)
        branch = self.graph.branches[block.index]
        if branch is not None:
            branch.condition = self.available(branch.condition, block.index)
        for phi, position in feeds:
            phi.set_src(position, self.available(phi.src(position), block.index))
        if jump is not None:
            b.instrs.append(jump)

    def repair_sources(self, instr: Instr, block: int) -> None:
        for position in range(instr.arity):
            instr.set_src(position, self.available(instr.src(position), block))

    def available(self, value: Instr, block: int) -> Instr:
        """The value itself if it reaches this block, or else the same value made anew."""
        if self.graph.dominates(value.index, block):
            return value
        b = self.emitter
        is_step = value.op.kind == opcode.DEREF
        if is_step or value.op is op.load_const or value.op is op.undefined:
            again = value.copy()
            self.repair_sources(again, block)
            b.instrs.append(again)
        else:
            if value not in self.spills:
                self.spills[value] = b.local("spill", type_holding(value.shape))
            again = b.load_var(self.spills[value])
        again.index = block
        return again

    def store_spills(self, block: Block) -> None:
        b, old, phis = self.emitter, block.instrs, block.phis
        b.instrs = block.instrs = phis.copy()
        for position, instr in enumerate(old):
            if position >= len(phis):
                b.instrs.append(instr)
            if instr in self.spills:
                b.take_source(instr)
                b.store_var(self.spills[instr], instr)
