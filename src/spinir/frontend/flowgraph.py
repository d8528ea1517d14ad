"""The dominators and the loops of any control-flow graph, in near-linear time without recursion."""

from __future__ import annotations

from bisect import bisect_right
from typing import Final, final

from spinir.nir.decorations import Decoration
from spinir.nir.ir import Instr, Node

# Deeper loops become further entries of the loop around them, which bounds every walk up the nest.
_MAX_LOOP_DEPTH: Final = 64


@final
class Vertex:
    """A basic block. With two successors and no `cases`, `test` chooses the first if it is true."""

    test: Instr  # or the selector of a switch, whose default is the first successor
    unit: Unit

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.successors: list[Vertex] = []  # each once
        self.cases: list[tuple[int, Vertex]] = []
        self.branch_control: list[Decoration] | None = None
        self.loop_control: list[Decoration] | None = None
        # From the depth-first search
        self.number = -1
        self.last_descendant = -1
        self.parent = 0

    def is_above(self, other: Vertex) -> bool:
        """Whether an edge from `other` to this block goes back, and so closes a loop."""
        return self.number <= other.number <= self.last_descendant


@final
class Unit:
    """A block, or a loop with all that is in it. The units of one loop form a graph without cycles.

    Blocks have codes, and those of a unit are the `size` that start at `code`, the header's first.
    """

    loop: Unit  # the one around it. The function is the outermost, and has none.

    def __init__(self, block: Vertex | None) -> None:
        self.block = block
        self.depth = 0
        self.code = 0
        self.size = int(block is not None)
        self.entries: list[Unit] = []  # of a loop: those at which a trip can start
        self.is_entry = False
        self.edges_in = 0  # from the loop's other units, and one more if it is an entry

    def holds(self, vertex: Vertex) -> bool:
        return 0 <= vertex.unit.code - self.code < self.size

    def make_entry(self) -> None:
        if not self.is_entry:
            self.is_entry = True
            self.edges_in += 1
            self.loop.entries.append(self)


@final
class FlowGraph:
    """The blocks that the entry reaches, in `vertices`, numbered in depth-first order."""

    def __init__(self, entry: Vertex) -> None:
        self.vertices: list[Vertex] = []
        self._predecessors: list[list[int]] = []
        self._latches: list[list[int]] = []  # the sources of the edges that go back to a block
        self._spanned: list[list[tuple[int, int]]] = []  # other edges, by their common ancestor
        self._search(entry)

    def _reach(self, vertex: Vertex, parent: int) -> None:
        vertex.number, vertex.parent = len(self.vertices), parent
        self.vertices.append(vertex)
        self._predecessors.append([])
        self._latches.append([])
        self._spanned.append([])

    def _search(self, entry: Vertex) -> None:
        self._reach(entry, 0)
        path, taken = [0], [0]
        while path:
            source = path[-1]
            vertex = self.vertices[source]
            if taken[-1] == len(vertex.successors):
                vertex.last_descendant = len(self.vertices) - 1
                path.pop()
                taken.pop()
                continue
            target = vertex.successors[taken[-1]]
            taken[-1] += 1
            if target.number < 0:
                self._reach(target, source)
                self._spanned[source].append((source, target.number))
                path.append(target.number)
                taken.append(0)
            elif target.last_descendant < 0:
                self._latches[target.number].append(source)
            else:
                ancestor = path[bisect_right(path, target.number) - 1]
                self._spanned[ancestor].append((source, target.number))
            self._predecessors[target.number].append(source)

    def dominators(self) -> list[int]:
        """The immediate dominator of each block, by Lengauer and Tarjan's simpler algorithm."""
        count = len(self.vertices)
        forest, found = _Forest(count), [0] * count
        semi = forest.semidominators
        buckets: list[list[int]] = [[] for _ in range(count)]
        for block in range(count - 1, 0, -1):
            for predecessor in self._predecessors[block]:
                semi[block] = min(semi[block], semi[forest.lowest_above(predecessor)])
            buckets[semi[block]].append(block)
            parent = forest.ancestors[block] = self.vertices[block].parent
            while buckets[parent]:
                waiting = buckets[parent].pop()
                lowest = forest.lowest_above(waiting)
                found[waiting] = lowest if semi[lowest] < semi[waiting] else parent
        for block in range(1, count):
            if found[block] != semi[block]:
                found[block] = found[found[block]]
        return found

    def _headers(self) -> list[int]:
        """For each block, the header of the innermost loop around it but for its own, or -1.

        These are Havlak's loops. An edge is held back until the search's subtree holds both of its
        ends, as Ramalingam showed, so that a side entrance is not looked at once for each level.
        """
        count = len(self.vertices)
        headers, merged = [-1] * count, list(range(count))
        entering: list[list[int]] = [[] for _ in range(count)]
        for header in range(count - 1, -1, -1):
            for source, target in self._spanned[header]:
                entering[_representative(merged, target)].append(source)
            inside = self._latches[header].copy()
            while inside:
                member = _representative(merged, inside.pop())
                if member != header:
                    headers[member] = merged[member] = header
                    inside += entering[member]
        return headers

    def nest(self) -> Unit:
        """Give each block its `unit`, and return the one that stands for the function."""
        whole = Unit(None)
        units: list[Unit] = []
        for vertex, header in zip(self.vertices, self._headers(), strict=True):
            loop = whole if header < 0 else self.vertices[header].unit.loop
            if self._latches[vertex.number] and loop.depth < _MAX_LOOP_DEPTH:
                loop = _add_unit(units, None, loop)
            vertex.unit = _add_unit(units, vertex, loop)
        for unit in reversed(units):
            unit.loop.size += unit.size
        free = {whole: 0}
        for unit in units:
            unit.code = free[unit] = free[unit.loop]
            free[unit.loop] += unit.size
        for source in self.vertices:
            for target in source.successors:
                _count_edge(source, target)
        return whole


def _add_unit(units: list[Unit], block: Vertex | None, loop: Unit) -> Unit:
    unit = Unit(block)
    unit.loop, unit.depth = loop, loop.depth + 1
    units.append(unit)
    return unit


def _count_edge(source: Vertex, target: Vertex) -> None:
    unit = target.unit
    if target.is_above(source):
        unit.make_entry()
        return
    while not unit.loop.holds(source):
        unit.make_entry()
        unit = unit.loop
    unit.edges_in += 1


def _representative(merged: list[int], block: int) -> int:
    while merged[block] != block:
        merged[block] = merged[merged[block]]
        block = merged[block]
    return block


@final
class _Forest:
    """The part of the search's tree that has been linked, with its paths kept short."""

    def __init__(self, count: int) -> None:
        self.ancestors = [-1] * count
        self.semidominators = list(range(count))
        self._lowest = list(range(count))

    def lowest_above(self, block: int) -> int:
        """The block with the lowest semidominator from here up to, but for, the root."""
        ancestors, lowest, semi = self.ancestors, self._lowest, self.semidominators
        path: list[int] = []
        step = block
        while ancestors[step] >= 0 and ancestors[ancestors[step]] >= 0:
            path.append(step)
            step = ancestors[step]
        for step in reversed(path):
            above = ancestors[step]
            if semi[lowest[above]] < semi[lowest[step]]:
                lowest[step] = lowest[above]
            ancestors[step] = ancestors[above]
        return lowest[block]
