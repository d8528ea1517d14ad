"""The edges and the dominator tree that follow from a function's tree of nodes."""

from __future__ import annotations

from typing import final

from spinir.nir import op
from spinir.nir.ir import Block, Function, If, Instr, Node


def blocks(nodes: list[Node]) -> list[Block]:
    """Every block under these nodes, in program order."""
    found: list[Block] = []
    _collect(nodes, found)
    return found


def _collect(nodes: list[Node], found: list[Block]) -> None:
    for node in nodes:
        if isinstance(node, Block):
            found.append(node)
        elif isinstance(node, If):
            _collect(node.then_list, found)
            _collect(node.else_list, found)
        else:
            _collect(node.body, found)
            _collect(node.continue_list, found)


def instructions(function: Function) -> list[Instr]:
    found: list[Instr] = []
    for block in blocks(function.body):
        found.extend(block.instrs)
    return found


@final
class Graph:
    """A function's control-flow graph. Building one numbers the blocks, in `Block.index`.

    The lists are indexed by that number. A jump outside a loop simply has no edge.
    """

    def __init__(self, function: Function) -> None:
        self.blocks: list[Block] = []
        self.predecessors: list[list[Block]] = []
        self.branches: list[If | None] = []  # the `if` that follows each block
        self._dominators: list[int] = []  # the immediate one; -1 if the block is never run
        self._first: list[int] = []
        self._sizes: list[int] = []
        if function.body:
            self._link(function.body, [], [], [])

    def _link(
        self, nodes: list[Node], entering: list[Block], breaks: list[Block], continues: list[Block]
    ) -> list[Block]:
        """Return the blocks that fall out of the end of the list."""
        for node in nodes:
            if isinstance(node, Block):
                node.index = len(self.blocks)
                self.blocks.append(node)
                self.predecessors.append(entering)
                self.branches.append(None)
                jump = node.jump
                entering = [node] if jump is None else []
                if jump is not None and jump.op is op.break_:
                    breaks.append(node)
                elif jump is not None and jump.op is op.continue_:
                    continues.append(node)
            elif isinstance(node, If):
                self.branches[-1] = node
                taken = self._link(node.then_list, entering.copy(), breaks, continues)
                entering = taken + self._link(node.else_list, entering, breaks, continues)
            else:
                header = entering
                leaving: list[Block] = []
                again: list[Block] = []
                again += self._link(node.body, header, leaving, again)
                header += self._link(node.continue_list, again, leaving, [])
                entering = leaving
        return entering

    def successors(self) -> list[list[Block]]:
        found: list[list[Block]] = [[] for _ in self.blocks]
        for block in self.blocks:
            for predecessor in self.predecessors[block.index]:
                found[predecessor.index].append(block)
        return found

    def is_reachable(self, block: int) -> bool:
        self._find_dominators()
        return self._dominators[block] >= 0

    def dominates(self, above: int, below: int) -> bool:
        """Whether every way to `below` passes `above`, which holds too if there is no way."""
        if not self.is_reachable(below):
            return True
        return 0 <= self._first[below] - self._first[above] < self._sizes[above]

    def _find_dominators(self) -> None:
        if self._dominators:
            return
        # One sweep does it: program order is topological but for back edges, which change nothing.
        dominators = self._dominators = [0]
        count = len(self.blocks)
        for index in range(1, count):
            common = -1
            for predecessor in reversed(self.predecessors[index]):
                other = predecessor.index
                if other >= index or dominators[other] < 0:
                    continue
                while common >= 0 and common != other:
                    if common > other:
                        common = dominators[common]
                    else:
                        other = dominators[other]
                common = other
            dominators.append(common)
        # Give each subtree a range of numbers, so that a query is two comparisons.
        sizes = self._sizes = [int(dominator >= 0) for dominator in dominators]
        for index in range(count - 1, 0, -1):
            if dominators[index] >= 0:
                sizes[dominators[index]] += sizes[index]
        first = self._first = [0] * count
        free = [1] * count
        for index in range(1, count):
            parent = dominators[index]
            if parent >= 0:
                first[index] = free[parent]
                free[parent] += sizes[index]
                free[index] = first[index] + 1
