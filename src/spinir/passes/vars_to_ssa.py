"""Keep local variables in SSA values, with phis where control flow joins.

The tree says where phis go, so there are no dominance frontiers to find: each if and loop merges
the parts that are stored inside it and live outside it.
"""

from __future__ import annotations

from typing import final

from spinir.nir import ir, op, opcode, types
from spinir.nir.emitter import Emitter
from spinir.nir.ir import Block, Function, If, Instr, Loop, Node, Shader, block_at
from spinir.nir.jumps import can_repeat, falls_through
from spinir.nir.rewrite import redirect_uses, resolve, resolve_sources
from spinir.nir.types import Shape
from spinir.passes.local_parts import LocalParts, Part, survey_and_split_copies

# What some parts hold at one point, in the order of a list of them.
State = list[Instr]


def vars_to_ssa(shader: Shader) -> bool:
    """Promote the parts of local variables that are reached only by constant indices."""
    progress = False
    for function in shader.functions:
        progress |= promote_locals(shader, function)
    return progress


def promote_locals(shader: Shader, function: Function) -> bool:
    if not function.locals:
        return False
    survey, progress = survey_and_split_copies(shader, function)
    if not any(part.home is not None and not part.in_memory for part in survey.parts):
        return progress
    _Renaming(shader, function, survey).run()
    return True


@final
class _Jumps:
    """The parts that go round a loop and those that leave it, and what they hold at each jump."""

    def __init__(self, staying: list[Part], leaving: list[Part]) -> None:
        self.staying = staying
        self.leaving = leaving
        self.breaks: list[State] = []
        self.continues: list[State] = []


@final
class _Renaming:
    def __init__(self, shader: Shader, function: Function, survey: LocalParts) -> None:
        self.b = Emitter(shader, function)
        self.survey = survey
        self.undefined: dict[Shape, Instr] = {}
        self.jumps = _Jumps([], [])
        self.repeats_from = len(survey.stores)  # where the outermost loop around the cursor starts
        self.stamp = 0
        self.has_stale_uses = False

    def run(self) -> None:
        function = self.b.function
        self.visit(function.body, [], 0)
        block_at(function.body, 0).instrs[:0] = self.undefined.values()
        if self.has_stale_uses:
            redirect_uses(function.body)

    def value(self, part: Part) -> Instr:
        if part.value is not None:
            return resolve(part.value)
        shape = part.type.shape
        if shape not in self.undefined:
            self.undefined[shape] = Instr(op.undefined, shape)
        return self.undefined[shape]

    def state(self, parts: list[Part]) -> State:
        return [self.value(part) for part in parts]

    # Control flow

    def visit(self, nodes: list[Node], phis: list[Instr], depth: int) -> None:
        """`phis` are the new ones of the first block."""
        for position, node in enumerate(nodes):
            if isinstance(node, Block):
                self.visit_block(node, phis)
                continue
            end = block_at(nodes, position + 1).index
            if isinstance(node, If):
                parts = self.stored_between(block_at(node.then_list, 0).index, end, depth)
                phis = self.visit_if(node, parts, end, depth + 1)
            else:
                parts = self.stored_between(block_at(node.body, 0).index, end, depth)
                phis = self.visit_loop(node, parts, end, depth + 1)

    def read_from(self, position: int, parts: list[Part]) -> list[Part]:
        """Those that may be read once control has come to this place among the stores."""
        earliest = min(position, self.repeats_from)
        return [part for part in parts if part.last_read >= earliest]

    def stored_between(self, start: int, end: int, depth: int) -> list[Part]:
        self.stamp += 1
        parts: list[Part] = []
        for position in range(start, end):
            part = self.survey.stores[position]
            if part.stamp != self.stamp and not part.in_memory:
                part.stamp = self.stamp
                if part.home is not None and part.home.depth <= depth:
                    parts.append(part)
        return parts

    def visit_if(self, node: If, stored: list[Part], end: int, depth: int) -> list[Instr]:
        node.condition = resolve(node.condition)
        before, parts = self.state(stored), self.read_from(end, stored)
        states: list[State] = []
        for arm in (node.then_list, node.else_list):
            self.merge(stored, [before])
            self.visit(arm, [], depth)
            if falls_through(arm):
                states.append(self.state(parts))
        return self.merge(parts, states)

    def visit_loop(self, loop: Loop, stored: list[Part], end: int, depth: int) -> list[Instr]:
        outer, outer_start, start = self.jumps, self.repeats_from, block_at(loop.body, 0).index
        parts = self.read_from(start, stored)
        jumps = self.jumps = _Jumps(parts, self.read_from(end, stored))
        carried: list[Part] = []
        if can_repeat(loop):
            carried, self.repeats_from = parts, min(start, outer_start)
        phis = [_phi([self.value(part)] * 2) for part in carried]
        self.merge(carried, [phis])
        self.visit(loop.body, [], depth)
        if falls_through(loop.body):
            jumps.continues.append(self.state(parts))
        self.visit(loop.continue_list, self.merge(parts, jumps.continues), depth)
        header = block_at(loop.body, 0)
        for phi in header.phis:
            resolve_sources(phi)
        for phi, again in zip(phis, self.state(carried), strict=True):
            phi.b = again
            if again is phi or again is phi.a:
                phi.forward = phi.a
                self.has_stale_uses = True
        header.instrs[:0] = [phi for phi in phis if phi.forward is None]
        self.jumps, self.repeats_from = outer, outer_start
        return self.merge(jumps.leaving, jumps.breaks)

    def merge(self, parts: list[Part], states: list[State]) -> list[Instr]:
        """Let the parts hold what reaches them from these states, and return the phis it takes."""
        phis: list[Instr] = []
        for position, part in enumerate(parts if states else []):
            part.value = first = resolve(states[0][position])
            for state in states:
                if resolve(state[position]) is not first:
                    part.value = phi = _phi([resolve(each[position]) for each in states])
                    phis.append(phi)
                    break
        return phis

    # Instructions

    def visit_block(self, block: Block, phis: list[Instr]) -> None:
        old = block.instrs
        kept = block.instrs = self.b.instrs = phis
        for instr in old:
            resolve_sources(instr)
            kind = instr.op
            if kind is op.load_deref or kind is op.store_deref:
                part = self.survey.of(instr.a)
                if part is not None and not part.in_memory:
                    self.promote(instr, part)
                    continue
            elif kind.kind == opcode.DEREF:
                part = self.survey.of(instr)
                if part is not None and not part.in_memory and not part.type.is_aggregate:
                    continue
            elif kind is op.break_:
                self.jumps.breaks.append(self.state(self.jumps.leaving))
            elif kind is op.continue_:
                self.jumps.continues.append(self.state(self.jumps.staying))
            kept.append(instr)

    def promote(self, access: Instr, part: Part) -> None:
        b = self.b
        b.word, b.location = access.word, access.location
        if access.op is op.store_deref:
            part.value = self.written(access.a, part, access.b)
            return
        value = self.read(access.a, part)
        if access.flags & ir.NON_UNIFORM and part.type.kind <= types.VECTOR:
            value = b.swizzle(value, list(range(value.shape.components)))
            value.flags = ir.NON_UNIFORM
        access.forward = value

    def read(self, deref: Instr, part: Part) -> Instr:
        """The value of a part, or of the column or component of it that a deref names."""
        if deref.type is part.type:
            return self.value(part)
        b, whole, index = self.b, self.read(deref.a, part), deref.b
        if deref.a.type.kind == types.OPAQUE:
            return b.emit(op.cmat_extract, [whole, index], deref.type.shape)
        if deref.a.type.kind == types.MATRIX:
            return b.column(whole, index.imm)
        if index.is_const:
            return b.channel(whole, index.imm)
        return b.emit(op.vector_extract, [whole, index])

    def written(self, deref: Instr, part: Part, value: Instr) -> Instr:
        """The value of a part once `value` is stored through a deref into it."""
        if deref.type is part.type:
            return value
        b, whole, index = self.b, self.read(deref.a, part), deref.b
        if deref.a.type.kind == types.OPAQUE:
            whole = b.emit(op.cmat_insert, [whole, value, index], whole.shape)
        elif not index.is_const:
            whole = b.emit(op.vector_insert, [whole, value, index])
        elif deref.a.type.kind == types.MATRIX:
            count = whole.shape.columns
            whole = b.mat([value if i == index.imm else b.column(whole, i) for i in range(count)])
        else:
            count = whole.shape.components
            whole = b.vec([value if i == index.imm else b.channel(whole, i) for i in range(count)])
        return self.written(deref.a, part, whole)


def _phi(sources: list[Instr]) -> Instr:
    phi = Instr(op.phi, sources[0].shape)
    phi.set_srcs(sources)
    return phi
