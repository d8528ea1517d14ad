"""Puts the blocks of any graph, irreducible ones too, into ifs and loops. None is copied.

A block is placed as soon as every edge to it has been: inside an arm if they all start there, and
otherwise behind it. An edge that cannot be a `break` or a `continue` just falls onward. Where
edges to several blocks fall past one point, each stores its target's code in the local `next`, and
what follows is guarded by `if next == code`. An irreducible loop starts with such guards.

Each block costs at most one guard, and each edge one store. Loops hold only their own blocks, so
invocations meet again behind one before they go on.
"""

from __future__ import annotations

from typing import Final, final

from spinir.frontend.flowgraph import FlowGraph, Unit, Vertex
from spinir.nir import op, types
from spinir.nir.builder import Builder
from spinir.nir.ir import Instr, Variable, block_at

_MAX_DEPTH: Final = 100  # past which blocks are guarded in a row, and no longer nested


def structurize(b: Builder, graph: FlowGraph) -> None:
    """Add the graph at the cursor. A value may be left not dominating its uses: see repair_ssa."""
    whole = graph.nest()
    falling = _Falling(whole)
    layout = _Layout(b, whole)
    layout.place(graph.vertices[0].unit, falling)
    layout.place_ready(falling)


@final
class _Falling:
    """The edges that fall past the cursor. One that goes back counts as leading to its loop."""

    def __init__(self, loop: Unit | None) -> None:
        self.loop = loop  # whose units may be placed here
        self.counts: dict[Unit, int] = {}
        self.ready: list[Unit] = []  # those to which every edge is here
        # The blocks that end in an edge that has not yet had to store its code, and the code.
        self.unstored: list[tuple[list[Instr], int]] = []

    def add(self, unit: Unit, count: int) -> None:
        total = self.counts[unit] = self.counts.get(unit, 0) + count
        if total == unit.edges_in and unit.loop is self.loop:
            self.ready.append(unit)

    def absorb(self, other: _Falling) -> None:
        for unit, count in other.counts.items():
            self.add(unit, count)
        self.unstored += other.unstored


@final
class _Layout:
    def __init__(self, b: Builder, whole: Unit) -> None:
        self.b = b
        self.loop = whole
        self.breaks = _Falling(None)
        self.next: Variable | None = None

    def place_ready(self, falling: _Falling) -> None:
        b = self.b
        while falling.ready:
            unit = falling.ready.pop()
            del falling.counts[unit]
            if falling.counts or len(unit.entries) > 1:
                self.store_codes(falling)
            falling.unstored = []
            if not falling.counts:
                self.place(unit, falling)
                continue
            guard, inner = b.push_if(self.leads_into(unit)), _Falling(self.loop)
            self.place(unit, inner)
            self.finish_arm(inner)
            b.pop_if(guard)
            falling.absorb(inner)

    def finish_arm(self, falling: _Falling) -> None:
        if self.b.depth < _MAX_DEPTH:
            self.place_ready(falling)

    def place(self, unit: Unit, falling: _Falling) -> None:
        vertex = unit.block
        if vertex is None:
            self.place_loop(unit, falling)
            return
        b = self.b
        b.instrs += block_at(vertex.nodes, 0).instrs
        if len(vertex.nodes) > 1:
            b.nodes += vertex.nodes[1:]
            b.instrs = block_at(vertex.nodes, -1).instrs
        if vertex.cases:
            self.switch(vertex, falling)
        elif len(vertex.successors) == 2:
            self.branch(vertex, falling)
        elif vertex.successors:
            self.edge(vertex, vertex.successors[0], falling)

    def place_loop(self, loop: Unit, falling: _Falling) -> None:
        b, outer, outer_breaks = self.b, self.loop, self.breaks
        node, body, breaks = b.push_loop(), _Falling(loop), _Falling(None)
        self.loop, self.breaks = loop, breaks
        for entry in loop.entries:
            body.add(entry, 1)
            if entry.block is not None:
                node.control = node.control or entry.block.loop_control
        self.place_ready(body)
        if body.counts.pop(loop, 0):
            if body.counts or len(loop.entries) > 1:
                self.store_codes(body)
            body.unstored = []
            if body.counts:
                b.jump_if(b.inot(self.leads_into(loop)), op.break_)
        elif body.counts:
            b.jump(op.break_)
        b.pop_loop(node)
        self.loop, self.breaks = outer, outer_breaks
        falling.absorb(body)
        falling.absorb(breaks)
        if not falling.counts:
            b.jump(op.unreachable)

    def branch(self, source: Vertex, falling: _Falling) -> None:
        b, first, second = self.b, source.successors[0], source.successors[1]
        node = b.push_if(source.test)
        node.control = source.branch_control
        if self.jumps(source, second) and not self.jumps(source, first):
            first, second = second, first
            b.push_else(node)
        taken = self.arm(source, first)
        if not taken.counts:  # so the other arm can follow the if
            b.pop_if(node)
            self.edge(source, second, falling)
            return
        b.push_else(node)
        other = self.arm(source, second)
        b.pop_if(node)
        falling.absorb(taken)
        falling.absorb(other)

    def arm(self, source: Vertex, target: Vertex) -> _Falling:
        falling = _Falling(self.loop)
        self.edge(source, target, falling)
        self.finish_arm(falling)
        return falling

    def jumps(self, source: Vertex, target: Vertex) -> bool:
        """Whether an arm for this edge is sure to end in a jump."""
        if target.is_above(source) or not self.loop.holds(target):
            return True
        return not target.successors and target.unit.edges_in == 1 and self.b.depth < _MAX_DEPTH

    def edge(self, source: Vertex, target: Vertex, falling: _Falling) -> None:
        b, unit = self.b, _destination(source, target)
        if unit is self.loop:
            if len(unit.entries) > 1:
                b.store_var(self.variable(), b.imm_int(target.unit.code))
            b.jump(op.continue_)
            return
        leaves = not self.loop.holds(target)
        edges = self.breaks if leaves else falling
        edges.add(unit, 1)
        edges.unstored.append((b.instrs, target.unit.code))
        if leaves:
            b.jump(op.break_)

    def switch(self, source: Vertex, falling: _Falling) -> None:
        b, selector = self.b, source.test
        code = b.imm_int(source.successors[0].unit.code)
        for literal, target in source.cases:
            is_case = b.ieq(selector, b.const(selector.shape, literal))
            code = b.bcsel(is_case, b.imm_int(target.unit.code), code)
        b.store_var(self.variable(), code)
        for target in reversed(source.successors):
            falling.add(_destination(source, target), 1)

    # The local `next`

    def variable(self) -> Variable:
        if self.next is None:
            self.next = self.b.local("next", types.UINT_TYPE)
        return self.next

    def store_codes(self, falling: _Falling) -> None:
        b, cursor = self.b, self.b.instrs
        for instrs, code in falling.unstored:
            b.instrs = instrs
            jump = [instrs.pop()] if b.has_jumped else []
            b.store_var(self.variable(), b.imm_int(code))
            instrs += jump
        b.instrs = cursor

    def leads_into(self, unit: Unit) -> Instr:
        b, code = self.b, self.b.load_var(self.variable())
        if len(unit.entries) <= 1:
            return b.ieq(code, b.imm_int(unit.code))
        return b.ult(b.isub(code, b.imm_int(unit.code)), b.imm_int(unit.size))


def _destination(source: Vertex, target: Vertex) -> Unit:
    """The outermost unit that an edge enters, or the loop that it repeats."""
    unit = target.unit
    if target.is_above(source):
        return unit.loop
    while not unit.loop.holds(source):
        unit = unit.loop
    return unit
