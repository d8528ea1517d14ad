"""Control flow for a pack: branches where its lanes agree, and masks where they may not.

At least one lane is active in any code that has an effect. When the last one jumps away, control
goes to `skip`: the nearest place where other lanes may be waiting.
"""

from __future__ import annotations

from typing import Final, final

from spinir.backends.cpu.analysis import EFFECTS, HALTS, JUMPS, SUSPENDS, LoopFacts
from spinir.backends.cpu.instructions import Instructions
from spinir.backends.cpu.schedule import Schedule
from spinir.backends.cpu.values import Held, Slot, Spot, Values
from spinir.backends.llvm.code import Value
from spinir.nir import op, opcode
from spinir.nir.ir import Block, If, Instr, Loop, Node, block_at

_CHEAP: Final = 10  # an arm of no more instructions runs without a test for active lanes
_LOAD_COST: Final = 4


@final
class _Join:
    """The phis of a block, as slots that each edge writes."""

    def __init__(self, values: Values, block: Block, durable: bool, blends: bool) -> None:
        self.values = values
        self.phis = block.phis
        self.blends = blends
        self.is_reached = False
        self.slots: list[list[Slot]] = []
        for phi in self.phis:
            facts = values.analysis.facts[phi.index]
            self.slots.append([values.slot(form, facts.is_float, durable) for form in facts.forms])

    def clear(self) -> None:
        if self.blends:
            for slots in self.slots:
                for slot in slots:
                    self.values.clear(slot)

    def arrive(self, edge: int, blends: bool = True) -> None:
        values = self.values
        self.is_reached = True
        for index, phi in enumerate(self.phis):
            for component, slot in enumerate(self.slots[index]):
                held = values.get(phi.src(edge), component)
                if self.blends and blends:
                    values.blend(slot, values.vector(held), values.active)
                else:
                    values.store(slot, held)

    def define(self) -> None:
        for index, phi in enumerate(self.phis):
            self.values.define(phi, [self.values.load(slot) for slot in self.slots[index]])


@final
class _OpenLoop:
    def __init__(self, values: Values, facts: LoopFacts) -> None:
        durable = facts.holds & SUSPENDS != 0
        self.facts = facts
        self.end_label = values.code.label()
        self.again_label = values.code.label()
        self.end = _Join(values, facts.after, durable, facts.parts_at_exit)
        again = block_at(facts.node.continue_list, 0)
        self.again = _Join(values, again, durable, facts.parts_at_continue)
        # The lanes that have left, if some may have halted instead, and those that have continued.
        self.left = values.mask_slot(durable) if facts.is_masked and facts.holds & HALTS else None
        self.parked = values.mask_slot(durable) if facts.is_masked and facts.continues else None
        self.skip = _Skip(self.end_label)


@final
class _Skip:
    def __init__(self, label: str) -> None:
        self.label = label


@final
class Flow:
    def __init__(self, values: Values, instructions: Instructions, schedule: Schedule) -> None:
        self.values = values
        self.code = values.code
        self.analysis = values.analysis
        self.instructions = instructions
        self.schedule = schedule
        self.skip = _Skip(schedule.finished)
        self.loops: list[_OpenLoop] = []

    def run(self, body: list[Node]) -> None:
        if self._nodes(body):
            self.code.jump(self.skip.label)

    def _nodes(self, nodes: list[Node]) -> bool:
        """Return whether control comes out at the end. If not, the LLVM block has been ended."""
        for position, node in enumerate(nodes):
            if isinstance(node, Block):
                jump = self._block(node)
                if jump is not None:
                    self.code.jump(self._take(jump))
                    return False
            elif isinstance(node, If):
                after = block_at(nodes, position + 1)
                parts = self.analysis.ifs[node].parts_lanes
                if not (self._masked_if(node, after) if parts else self._plain_if(node, after)):
                    return False
            elif not self._loop(node):
                return False
        return True

    def _block(self, block: Block) -> Instr | None:
        """Write all but the jump, which is returned."""
        for instr in block.instrs:
            if instr.op.kind == opcode.JUMP:
                return instr
            if instr.op is op.barrier and self.analysis.suspends(instr):
                self.schedule.suspend(self.values, at_barrier=True)
            elif instr.op.kind != opcode.PHI:
                self.instructions.emit(instr)
        return None

    def _take(self, jump: Instr) -> str:
        """Note that the active lanes take a jump, and return where control goes."""
        if jump.op is not op.break_ and jump.op is not op.continue_:
            return self.skip.label
        loop = self.loops[-1]
        is_break = jump.op is op.break_
        (loop.end if is_break else loop.again).arrive(jump.imm)
        if not loop.facts.is_masked:
            return loop.end_label if is_break else loop.again_label
        waiting = loop.left if is_break else loop.parked
        if waiting is not None:
            self.values.add_lanes(waiting)
        if not is_break:
            loop.skip.label = loop.again_label
        return self.skip.label

    def _meet(self, label: str, holds: int) -> None:
        self.code.place(label)
        if holds & SUSPENDS:
            self.values.begin_epoch()

    def _go_on_with(self, mask: Value) -> None:
        self.code.proceed_if(self.code.any(mask), self.skip.label)
        self.values.mask = self.values.hold_mask(mask)

    # Ifs

    def _plain_if(self, node: If, after: Block) -> bool:
        code, values, arms = self.code, self.values, self.analysis.ifs[node].arms
        labels, end = [code.label(), code.label()], code.label()
        code.branch(values.get(node.condition).parts[0], labels[0], labels[1])
        join, mask = _Join(values, after, False, False), values.mask
        thinned = values.mask_slot(False) if (arms[0] | arms[1]) & JUMPS else None
        is_thinned, edge = False, 0
        for side, arm in enumerate((node.then_list, node.else_list)):
            self._meet(labels[side], arms[0] * side)
            outer, values.mask = values.enter(), mask
            if self._nodes(arm):
                join.arrive(edge)
                is_thinned |= values.mask is not mask
                if thinned is not None:
                    values.set(thinned, values.all_lanes())
                code.jump(end)
            edge += int(block_at(arm, -1).jump is None)
            values.leave(outer)
        if not join.is_reached:
            return False
        self._meet(end, arms[0] | arms[1])
        values.mask = mask
        if thinned is not None and is_thinned:
            values.mask = values.hold_mask(values.load(thinned)[0])
        join.define()
        return True

    def _masked_if(self, node: If, after: Block) -> bool:
        code, values, arms = self.code, self.values, self.analysis.ifs[node].arms
        holds, mask = arms[0] | arms[1], values.mask
        test = values.vector(values.get(node.condition))
        masks = [
            values.hold_mask(code.both(values.active, side)) for side in (test, code.negation(test))
        ]
        lists = [node.then_list, node.else_list]
        falls = [block_at(arm, -1).jump is None for arm in lists]
        join = _Join(values, after, holds & SUSPENDS != 0, all(falls))
        join.clear()
        # An arm that has no jump gives back the lanes that it was given. Others must say.
        survivors: Slot | None = None
        if any(falls[side] and arms[side] & JUMPS for side in range(2)):
            survivors = values.mask_slot(holds & SUSPENDS != 0)
            values.no_lanes(survivors)
        for side, arm in enumerate(lists):
            values.mask = masks[side]
            report = survivors if arms[side] & JUMPS else None
            self._masked_arm(arm, arms[side], join, int(side == 1 and falls[0]), report)
        values.mask = mask
        if not join.is_reached:
            code.jump(self.skip.label)
            return False
        if holds & JUMPS:
            kept = [values.near(masks[s]).parts[0] for s in range(2) if not arms[s] & JUMPS]
            kept += [] if survivors is None else values.load(survivors)
            self._go_on_with(kept[0] if len(kept) == 1 else code.binary("or", kept[0], kept[1]))
        join.define()
        return True

    def _masked_arm(
        self, arm: list[Node], holds: int, join: _Join, edge: int, survivors: Slot | None
    ) -> None:
        code, values = self.code, self.values
        if not holds & EFFECTS and len(arm) == 1 and _cost(block_at(arm, 0)) <= _CHEAP:
            jump = self._block(block_at(arm, 0))
            if jump is None:
                join.arrive(edge, blends=edge > 0)
            else:
                self._take(jump)
            return
        skip, outer = self.skip, values.enter()
        self.skip = _Skip(code.label())
        code.proceed_if(code.any(values.all_lanes()), self.skip.label)
        if self._nodes(arm):
            join.arrive(edge, blends=edge > 0)
            if survivors is not None:
                values.add_lanes(survivors)
            code.jump(self.skip.label)
        values.leave(outer)
        self._meet(self.skip.label, holds)
        self.skip = skip

    # Loops

    def _loop(self, node: Loop) -> bool:
        code, values, facts = self.code, self.values, self.analysis.loops[node]
        durable, skip, mask = facts.holds & SUSPENDS != 0, self.skip, values.mask
        loop = _OpenLoop(values, facts)
        header, top = _Join(values, block_at(node.body, 0), facts.yields, False), code.label()
        running = values.mask_slot(facts.yields) if facts.is_masked else None
        header.arrive(0)
        loop.end.clear()
        if running is not None:
            values.set(running, values.all_lanes())
            self.skip = loop.skip
        if loop.left is not None:
            values.no_lanes(loop.left)
        values.loop_starts[facts] = Spot(code)
        code.jump(top)

        self._meet(top, facts.holds)
        self.loops.append(loop)
        facts.is_open = True
        outer = values.enter()
        if running is not None:
            values.mask = values.hold_mask(values.load(running)[0])
        header.define()
        if self._body(loop) and self._nodes(node.continue_list):
            header.arrive(1)
            if running is not None:
                values.set(running, values.all_lanes())
            self.schedule.repeat(values, top, facts)
        values.leave(outer)
        facts.is_open = False
        self.loops.pop()

        self._meet(loop.end_label, SUSPENDS * durable)
        self.skip, values.mask = skip, mask
        if not loop.end.is_reached:
            code.jump(skip.label)
            return False
        if loop.left is not None:
            self._go_on_with(values.load(loop.left)[0])
        loop.end.define()
        return True

    def _body(self, loop: _OpenLoop) -> bool:
        """Write a loop's body, up to the start of its continue list."""
        code, values, facts = self.code, self.values, loop.facts
        mask: Held | None = values.mask
        loop.again.clear()
        if loop.parked is not None:
            values.no_lanes(loop.parked)
        falls = self._nodes(facts.node.body)
        if falls:
            loop.again.arrive(facts.continues)
            if loop.parked is not None:
                values.add_lanes(loop.parked)
        if facts.continues:
            if falls:
                code.jump(loop.again_label)
            if not loop.again.is_reached:
                return False
            self._meet(loop.again_label, facts.holds)
            loop.skip.label = loop.end_label
            values.mask = mask
            if loop.parked is not None:
                self._go_on_with(values.load(loop.parked)[0])
            values.forget_copies()
        if loop.again.is_reached:
            loop.again.define()
        return loop.again.is_reached


def _cost(block: Block) -> int:
    return sum(
        [
            _LOAD_COST if instr.op is op.load_deref else int(instr.op.has_evaluator)
            for instr in block.instrs
        ]
    )
