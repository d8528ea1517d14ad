"""The functions of kernels, whose branches may go anywhere. Their merges are only hints."""

from __future__ import annotations

from typing import final

from spinir.frontend import body, cases, decorate, scan
from spinir.frontend.edges import Edge, Edges
from spinir.frontend.entities import Label, Routine
from spinir.frontend.flowgraph import FlowGraph, Vertex
from spinir.frontend.reader import Reader
from spinir.frontend.structurize import structurize
from spinir.nir import types
from spinir.nir.ir import Variable
from spinir.spirv import opcodes as spv


def translate(r: Reader, routine: Routine, edges: Edges) -> None:
    """Translate each block on its own, with a local for each phi, and then put them together."""
    b, nodes, instrs = r.b, r.b.nodes, r.b.instrs
    vertices = {label: Vertex() for label in routine.labels}
    for label, vertex in vertices.items():
        vertex.successors = [vertices[successor] for successor in scan.successors(r, label)]
    graph = FlowGraph(vertices[routine.labels[0]])
    _Blocks(r, edges, vertices).translate(graph)
    b.nodes, b.instrs, b.word, b.location = nodes, instrs, 0, None
    structurize(b, graph)


@final
class _Blocks:
    def __init__(self, r: Reader, edges: Edges, vertices: dict[Label, Vertex]) -> None:
        self.r = r
        self.edges = edges
        self.vertices = vertices
        self.phis: dict[Label, list[Variable]] = {}

    def translate(self, graph: FlowGraph) -> None:
        """Down the dominator tree, so that each use is checked against its definition."""
        b, dominators = self.r.b, graph.dominators()
        labels = {vertex.number: label for label, vertex in self.vertices.items()}
        children: list[list[int]] = [[] for _ in dominators]
        for number in range(len(dominators) - 1, 0, -1):
            children[dominators[number]].append(number)
        pending = [0]
        while pending:
            number = pending.pop()
            label, vertex = labels[number], graph.vertices[number]
            b.begin(vertex.nodes)
            if number:
                values = [b.load_var(local) for local in self.phis.get(label, [])]
                self.edges.enter(Edge(labels[dominators[number]], label, values))
            self.block(label, vertex)
            pending += children[number]

    def block(self, label: Label, vertex: Vertex) -> None:
        r, b = self.r, self.r.b
        body.translate(r, max(label.start, label.phis_end), label.merge_at or label.end)
        if label.merge_at:
            r.seek(label.merge_at)
            if label.is_loop_header:
                vertex.loop_control = decorate.read_controls(r, "LoopControl", 3)
            else:
                vertex.branch_control = decorate.read_controls(r, "SelectionControl", 2)
        successors = scan.successors(r, label)
        b.word = label.end
        if not successors:
            body.leave(r)
        elif r.opcode == spv.OpBranchConditional:
            vertex.test = r.numbers(1, types.BOOL, 1)
        elif r.opcode == spv.OpSwitch:
            vertex.test = r.numbers(1, types.ANY_INT, 1)
            for literal, target in cases.literals_of(r, label, vertex.test.shape.bits):
                vertex.cases.append((literal, self.vertices[target]))
        # Every successor's phis are stored, since each block reads its own before all else.
        for successor in successors:
            values = self.edges.make(label, successor).values
            if values and successor not in self.phis:
                kinds = [types.type_holding(value.shape) for value in values]
                self.phis[successor] = [b.local("phi", kind) for kind in kinds]
            for index, value in enumerate(values):
                b.store_var(self.phis[successor][index], value)
