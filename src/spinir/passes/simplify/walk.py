"""Rebuilds a function in dominance order, simplifying each instruction and branch on the way."""

from __future__ import annotations

from typing import Final, final

from spinir.limits import MAX_INSTRUCTIONS
from spinir.nir import decorations, modes, op, opcode
from spinir.nir.ir import Block, Function, If, Instr, Loop, Node, block_at
from spinir.nir.jumps import can_repeat, falls_through, join, number_jumps, reaches_continue_list
from spinir.nir.rewrite import redirect_uses, resolve
from spinir.nir.speculation import can_speculate, cost
from spinir.nir.types import NO_VALUE, SHAPE_1
from spinir.passes.simplify.alu import Simplifier
from spinir.passes.simplify.memory import Memory
from spinir.passes.simplify.nesting import can_nest, nest
from spinir.passes.simplify.settings import (
    COPY_PROP,
    CSE,
    PRUNE,
    RESHAPE,
    SELECT,
    UNROLL,
    Settings,
)
from spinir.passes.simplify.unrolling import plan_unrolling, unroll
from spinir.passes.simplify.values import Values

# The edges into a rebuilt block, each given by the position that it had among the old ones.
Edges = list[int]
_FIRST: Final[Edges] = [0]
_MAX_GROWTH: Final = MAX_INSTRUCTIONS // 8
_MAX_FLATTENED_COST: Final = 64  # of an if that is marked Flatten


@final
class _Exits:
    """The jumps of the innermost loop that are still there."""

    def __init__(self) -> None:
        self.breaks: Edges = []
        self.continues: Edges = []
        self.shared_height = 0  # how much of the stack of values dominates every continue


@final
class Walk:
    def __init__(self, function: Function, settings: Settings) -> None:
        entry = Block()
        self.function = function
        self.settings = settings
        self.parts = settings.parts
        self.nodes: list[Node] = [entry]
        self.values = Values(entry.instrs)
        self.alu = Simplifier(self.values, settings)
        self.memory = Memory(self.values, settings)
        self.exits = _Exits()
        self.copies = 1  # that unrolling has made of the code at the cursor
        self.growth = 0  # instructions that it has added
        self.may_fix_derefs = False  # an index became constant, a pointer known, or code dead
        self.learnt_late = False  # something that code already passed could have gained from

    def run(self) -> bool:
        body = self.nodes
        self.visit(self.function.body, _FIRST)
        self.values.cut(0)
        self.function.body = body
        if self.learnt_late:
            redirect_uses(body)
        return self.values.progress

    # The cursor

    def begin(self, nodes: list[Node]) -> None:
        block = Block()
        nodes.append(block)
        self.nodes = nodes
        self.values.instrs = block.instrs
        self.values.block_start = self.values.height

    @property
    def has_jumped(self) -> bool:
        instrs = self.values.instrs
        return len(instrs) > 0 and instrs[-1].op.kind == opcode.JUMP

    def cut(self, height: int) -> None:
        self.values.cut(height)
        self.exits.shared_height = min(self.exits.shared_height, height)

    # Lists and blocks

    def visit(self, nodes: list[Node], edges: Edges) -> None:
        """Add these nodes at the cursor."""
        self.visit_block(block_at(nodes, 0), edges)
        for position in range(2, len(nodes), 2):
            if self.has_jumped and self.parts & PRUNE:
                self.values.progress = True
                return
            node, after = nodes[position - 1], block_at(nodes, position)
            if isinstance(node, If):
                edges = self.visit_if(node, after)
            else:
                assert isinstance(node, Loop)
                edges = self.visit_loop(node, after)
            if not edges and self.parts & PRUNE:
                self.end_unreached(after, is_last=position == len(nodes) - 1)
                return
            self.visit_block(after, edges)

    def end_unreached(self, block: Block, is_last: bool) -> None:
        was_so = is_last and len(block.instrs) == 1 and block.instrs[0].op is op.unreachable
        self.values.progress |= not was_so
        if not self.has_jumped:
            self.values.instrs.append(Instr(op.unreachable, NO_VALUE))

    def visit_block(self, block: Block, edges: Edges) -> None:
        values = self.values
        for instr in block.instrs:
            if instr.op.kind == opcode.PHI:
                if instr.forward is None:
                    self.visit_phi(instr, edges)
                continue
            arity = instr.arity
            if arity > 0 and instr.a.forward is not None:
                instr.a = values.resolve(instr.a)
            if arity > 1 and instr.b.forward is not None:
                if instr.op is op.deref_array and instr.mode is modes.FUNCTION_TEMP:
                    self.may_fix_derefs |= not instr.b.is_const and resolve(instr.b).is_const
                instr.b = values.resolve(instr.b)
            for position in range(2, arity):
                instr.set_src(position, values.resolve(instr.src(position)))
            value = self.alu.add(instr) if instr.op.kind == opcode.ALU else self.add(instr)
            if value is not instr:
                instr.forward = value
                values.progress = True

    def add(self, instr: Instr) -> Instr:
        """Add any instruction but a phi or an ALU op, unless its value is at hand."""
        kind, values = instr.op, self.values
        if kind is op.load_deref:
            return self.memory.load(instr)
        if kind is op.deref_cast and instr.a.op.kind == opcode.DEREF:
            self.may_fix_derefs = True
        if kind.traits & opcode.REORDERABLE:
            if self.parts & CSE == 0:
                return values.add(instr)
            if instr.arity == 0 and (kind.kind != opcode.INTRINSIC or kind is op.load_spec_const):
                return values.pooled(instr)
            return values.add_unless_known(instr)
        if kind is op.store_deref:
            self.memory.store(instr)
        elif kind is op.copy_deref:
            self.memory.copy(instr)
        elif kind.kind == opcode.JUMP:
            self.add_jump(instr)
        else:
            self.memory.reads += 1
            if kind.traits & opcode.REMOVABLE == 0:
                self.memory.forget()
            values.add(instr)
        return instr

    def add_jump(self, jump: Instr) -> None:
        exits = self.exits
        if jump.op is op.break_:
            exits.breaks.append(jump.index)
        elif jump.op is op.continue_:
            if not exits.continues:
                exits.shared_height = self.values.height
            exits.continues.append(jump.index)
        self.values.instrs.append(jump)

    def visit_phi(self, phi: Instr, edges: Edges) -> None:
        sources = [self.values.resolve(phi.src(edge)) for edge in edges]
        is_trivial = len(sources) > 0 and self.parts & (COPY_PROP | PRUNE) != 0
        for source in sources:
            is_trivial = is_trivial and source is sources[0]
        if is_trivial:
            phi.forward = sources[0]
            self.values.progress = True
        else:
            phi.set_srcs(sources)
            self.values.add(phi)

    # Ifs

    def visit_if(self, node: If, after: Block) -> Edges:
        values, outer = self.values, self.nodes
        condition = node.condition = values.resolve(node.condition)
        taken, other = node.then_list, node.else_list
        taken_edge, other_edge = 0, int(falls_through(taken))
        if condition.op is op.inot and self.parts & RESHAPE:
            condition = node.condition = values.resolve(condition.a)
            taken, other, taken_edge, other_edge = other, taken, other_edge, taken_edge
            values.progress = True
        if condition.is_const and self.parts & PRUNE:
            values.progress = self.may_fix_derefs = True
            if condition.imm:
                return self.visit_in_line(taken, taken_edge)
            return self.visit_in_line(other, other_edge)
        # Once one arm has jumped, the other can simply follow the if.
        if self.parts & RESHAPE and falls_through(taken) and not falls_through(other):
            node.then_list, node.else_list = [Block()], self.visit_arm(other, condition, False)
            return self.go_on_after(node, outer, taken, taken_edge, True)
        node.then_list = self.visit_arm(taken, condition, True)
        if self.parts & RESHAPE and self.has_jumped:
            node.else_list = [Block()]
            return self.go_on_after(node, outer, other, other_edge, False)
        edges = [] if self.has_jumped else [taken_edge]
        node.else_list = self.visit_arm(other, condition, False)
        if not self.has_jumped:
            edges.append(other_edge)
        if self.parts & SELECT and self.can_flatten(node, after):
            self.flatten(node, outer, after, edges)
        else:
            outer.append(node)
            self.begin(outer)
        return edges

    def visit_arm(self, nodes: list[Node], condition: Instr, truth: bool) -> list[Node]:
        rebuilt: list[Node] = []
        height = self.values.height
        self.begin(rebuilt)
        if self.parts & RESHAPE:
            self.values.assume(condition, truth)
        self.visit(nodes, _FIRST)
        self.cut(height)
        return rebuilt

    def visit_in_line(self, nodes: list[Node], edge: int) -> Edges:
        self.visit(nodes, _FIRST)
        return [] if self.has_jumped else [edge]

    def go_on_after(
        self, node: If, outer: list[Node], arm: list[Node], edge: int, truth: bool
    ) -> Edges:
        self.values.progress |= len(arm) > 1 or len(block_at(arm, 0).instrs) > 0
        outer.append(node)
        self.begin(outer)
        self.values.assume(node.condition, truth)
        return self.visit_in_line(arm, edge)

    def can_flatten(self, node: If, after: Block) -> bool:
        if len(node.then_list) > 1 or len(node.else_list) > 1:
            return False
        budget = self.settings.select_limit
        if node.control is not None and decorations.has(node.control, "Flatten"):
            budget = _MAX_FLATTENED_COST
        elif node.control is not None and decorations.has(node.control, "DontFlatten"):
            return False
        for arm in (node.then_list, node.else_list):
            for instr in block_at(arm, 0).instrs:
                if not can_speculate(instr):
                    return False
                budget -= cost(instr)
        for phi in after.phis:
            if phi.shape.columns > 1 or not self.settings.may_compute(phi):
                return False
            if resolve(phi.a).op.kind == opcode.DEREF or resolve(phi.b).op.kind == opcode.DEREF:
                return False
        return budget >= 0

    def flatten(self, node: If, outer: list[Node], after: Block, edges: Edges) -> None:
        """Run both arms, and choose between their results."""
        values, alu = self.values, self.alu
        values.progress = True
        self.resume(outer)
        self.visit_block(block_at(node.then_list, 0), _FIRST)
        self.visit_block(block_at(node.else_list, 0), _FIRST)
        for phi in after.phis:
            first, second = values.resolve(phi.src(edges[0])), values.resolve(phi.src(edges[1]))
            test = node.condition
            if first is not second and phi.shape.components > 1:
                test = alu.swizzle(test, 0, phi.shape.components, phi)
            phi.forward = (
                first if first is second else alu.make(op.bcsel, [test, first, second], phi)
            )

    def resume(self, nodes: list[Node]) -> None:
        self.nodes = nodes
        self.values.instrs = block_at(nodes, -1).instrs

    # Loops

    def visit_loop(self, loop: Loop, after: Block) -> Edges:
        repeats = can_repeat(loop)
        may_unroll = repeats and self.parts & UNROLL and self.growth < _MAX_GROWTH
        plan = plan_unrolling(loop, self.settings, self.copies) if may_unroll else None
        if plan is not None:
            copies = self.copies
            self.copies *= max(plan.trips, 1)
            self.growth += plan.size
            self.values.progress = True
            edges = self.rebuild_loop(unroll(loop, plan, after), repeats=False)
            self.copies = copies
            return edges
        if self.parts & RESHAPE and not reaches_continue_list(loop) and self.is_worth_nesting(loop):
            self.values.progress = True
            nest(loop.body, op.break_, after)
            return self.visit_in_line(loop.body, 0)
        if self.parts & PRUNE == 0:  # then an edge counts even if it is never taken
            repeats = falls_through(loop.continue_list)
        return self.rebuild_loop(loop, repeats)

    def is_worth_nesting(self, loop: Loop) -> bool:
        breaks = number_jumps(loop.body, op.break_)
        return len(breaks) <= self.settings.nested_breaks and can_nest(loop.body, op.break_)

    def rebuild_loop(self, loop: Loop, repeats: bool) -> Edges:
        values, outer, outer_exits = self.values, self.nodes, self.exits
        old_body, old_continue_list = loop.body, loop.continue_list
        number_jumps(old_body + old_continue_list, op.break_)
        falling_edge = len(number_jumps(old_body, op.continue_))
        exits = self.exits = _Exits()
        height = values.height
        loop.body, loop.continue_list = [], []
        self.begin(loop.body)
        phis = self.enter_header(block_at(old_body, 0)) if repeats else []
        self.visit(old_body, _FIRST)
        if exits.continues:
            values.cut(exits.shared_height)
        is_straight = not exits.continues
        edges = exits.continues if self.has_jumped else exits.continues + [falling_edge]
        self.begin(loop.continue_list)
        goes_back = len(edges) > 0 or self.parts & PRUNE == 0
        if goes_back:
            self.visit(old_continue_list, edges)
            goes_back = not self.has_jumped
        if goes_back:
            for phi in phis:
                phi.b = values.resolve(phi.b)
        elif edges and self.parts & PRUNE:
            self.drop_back_edge(loop, is_straight)
        self.exits = outer_exits
        last = block_at(loop.body, -1).jump
        is_needless = self.parts & PRUNE and not goes_back and is_straight
        ends_only = len(exits.breaks) == int(last is not None and last.op is op.break_)
        if phis or not (is_needless and ends_only):
            values.cut(height)
        self.settle(loop, phis, goes_back)
        if is_needless and ends_only:
            return self.unwrap(loop, outer, exits.breaks)
        if is_needless and self.parts & RESHAPE and self.is_worth_nesting(loop):
            self.learnt_late = True
        outer.append(loop)
        self.begin(outer)
        return exits.breaks

    def enter_header(self, header: Block) -> list[Instr]:
        """Add the phis of a loop that repeats, whose second sources are yet to come."""
        self.memory.forget()
        kept: list[Instr] = []
        phis = header.phis
        del header.instrs[: len(phis)]
        for phi in phis:
            phi.a = self.values.resolve(phi.a)
            if self.parts & COPY_PROP and _never_changes(phi):
                phi.forward = phi.a
                self.values.progress = True
            else:
                kept.append(self.values.add(phi))
        return kept

    def settle(self, loop: Loop, phis: list[Instr], goes_back: bool) -> None:
        """Remove the header's phis that have turned out to keep their first value."""
        header, kept = block_at(loop.body, 0), []
        for phi in phis:
            if goes_back and not (self.parts & COPY_PROP and _never_changes(phi)):
                kept.append(phi)
            else:
                phi.forward = phi.a
                self.learnt_late = self.values.progress = True
        header.instrs[: len(phis)] = kept

    def drop_back_edge(self, loop: Loop, is_straight: bool) -> None:
        """The continue list now ends in a jump, which it may not."""
        if is_straight:
            join(loop.body, loop.continue_list)
            loop.continue_list = [Block()]
        else:
            always = If(self.values.constant(SHAPE_1, 1))
            always.then_list, always.else_list = [Block()], [Block()]
            block_at(always.then_list, 0).instrs.append(self.values.instrs.pop())
            loop.continue_list += [always, Block()]

    def unwrap(self, loop: Loop, outer: list[Node], breaks: Edges) -> Edges:
        """Put the body of a loop in its place, since it is only ever left at its end."""
        self.values.progress = True
        if breaks:
            block_at(loop.body, -1).instrs.pop()
        join(outer, loop.body)
        self.resume(outer)
        return breaks


def _never_changes(phi: Instr) -> bool:
    again = resolve(phi.b)
    return again is phi or again is phi.a
