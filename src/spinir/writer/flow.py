"""Control flow, from NIR's tree to blocks with declared merges.

A loop that runs once becomes a switch, which `break` can leave just as well. Every construct merges
where its node ends, so invocations reconverge exactly where they did.
"""

from __future__ import annotations

from typing import final

from spinir.nir import op, opcode, types
from spinir.nir.arithmetic import signed
from spinir.nir.ir import Block, If, Instr, Loop, Node, block_at
from spinir.spirv import opcodes as spv
from spinir.writer import body, calls, decorate, numbers, spellings, tabled, vendor
from spinir.writer.idioms import NO_PHIS, Switch, phis_at
from spinir.writer.survey import LoopPlan
from spinir.writer.writer import Writer


@final
class _Target:
    """A block that others branch to, with the values that each of them brings for its phis."""

    def __init__(self, label: int, phis: list[Instr]) -> None:
        self.label = label
        self.phis = phis
        self.sources: list[int] = []
        self.ids: list[int] = []  # for each source in turn, one for each phi


@final
class Flow:
    """Each method that writes nodes returns whether the block at hand is still open."""

    def __init__(self, w: Writer, label: int) -> None:
        self.w = w
        self.code = w.code
        self.label = label
        self.is_merge = False  # whether the block at hand ends a construct or begins a loop
        self.leaving = self.again = _Target(0, NO_PHIS)
        self.loop_merge: list[int] = []  # the operands of one that the block at hand still lacks
        self.loop_merges: dict[int, int] = {}  # where each was put, by its merge block

    def run(self) -> None:
        nodes = self.w.function.body
        if self.nodes(nodes, 0, len(nodes)):
            self.leave_function(block_at(nodes, -1))

    # Blocks and edges

    def target(self, nodes: list[Node], position: int) -> _Target:
        return _Target(self.w.out.new_id(), phis_at(nodes, position))

    def begin(self, label: int, is_merge: bool = False) -> None:
        self.code.put(spv.OpLabel, label)
        self.label = label
        self.is_merge = is_merge
        self.w.location = None

    def edge(self, target: _Target, position: int) -> int:
        """Note that the block at hand goes to `target`, as its predecessor at this position."""
        w = self.w
        for phi in target.phis:
            target.ids.append(w.operand(phi.src(position), w.moving_type(phi)))
        target.sources.append(self.label)
        return target.label

    def branch(self, opcode: int, a: int, b: int = -1, c: int = -1) -> None:
        if self.loop_merge:
            self.loop_merges[self.loop_merge[0]] = self.code.size
            self.code.put_all(spv.OpLoopMerge, self.loop_merge)
            self.loop_merge = []
        self.code.put(opcode, a, b, c)

    def leave_header(self) -> None:
        """A loop's header can only end in a branch that has no merge of its own."""
        if self.loop_merge:
            label = self.w.out.new_id()
            self.branch(spv.OpBranch, label)
            self.begin(label)

    def arrive(self, target: _Target) -> bool:
        self.begin(target.label, True)
        if not target.sources:
            self.code.put(spv.OpUnreachable)
            return False
        self.define_phis(target)
        return True

    def define_phis(self, target: _Target) -> None:
        w, count = self.w, len(target.phis)
        for index, phi in enumerate(target.phis):
            type = w.moving_type(phi)
            if len(target.sources) == 1:
                w.alias(phi, type, target.ids[index])
                continue
            operands: list[int] = []
            for position, source in enumerate(target.sources):
                operands.append(target.ids[position * count + index])
                operands.append(source)
            w.define(phi, type, w.add_all(spv.OpPhi, type, operands))

    def pass_through(self, phis: list[Instr], position: int) -> None:
        """Go on in the same block, where NIR begins one that only this edge reaches."""
        if phis:
            target = _Target(0, phis)
            self.edge(target, position)
            self.define_phis(target)

    def nodes(self, nodes: list[Node], start: int, end: int) -> bool:
        for position in range(start, end):
            node = nodes[position]
            if isinstance(node, Block):
                is_open = self.block(node)
            elif isinstance(node, If):
                is_open = self.selection(node, phis_at(nodes, position + 1))
            else:
                is_open = self.loop(node, self.target(nodes, position + 1))
            if not is_open:
                return False
        return True

    def arm(self, nodes: list[Node], start: int, after: _Target) -> None:
        scope = self.w.open_scope()
        if self.nodes(nodes, start, len(nodes)):
            self.branch(spv.OpBranch, self.edge(after, block_at(nodes, -1).index))
        self.w.close_scope(scope)

    def block(self, block: Block) -> bool:
        w, jump, count = self.w, block.jump, len(block.instrs)
        if jump is not None and jump.op is op.halt:
            self.halt(block)
            return False
        body.write_block(w, block, count)
        if jump is None:
            return True
        target = self.jump_target(jump)
        if target is not None:
            self.branch(spv.OpBranch, self.edge(target, block.index))
        elif jump.op is op.return_:
            self.leave_function(block)
        else:
            self.leave_header()
            self.code.put(spv.OpUnreachable)
        return False

    def jump_target(self, jump: Instr | None) -> _Target | None:
        if jump is None:
            return None
        return (
            self.leaving
            if jump.op is op.break_
            else self.again
            if jump.op is op.continue_
            else None
        )

    def leave_function(self, block: Block) -> None:
        self.leave_header()
        result = calls.return_operand(self.w, block)
        if result:
            self.code.put(spv.OpReturnValue, result)
        else:
            self.code.put(spv.OpReturn)

    def halt(self, block: Block) -> None:
        """The instructions that end an invocation, such as OpKill, end their block too."""
        w, end = self.w, 0
        while end < len(block.instrs) and not spellings.of_op(block.instrs[end].op).halts:
            end += 1
        body.write_block(w, block, end)
        self.leave_header()
        if end < len(block.instrs):
            if block.instrs[end].location is not w.location:
                w.line(block.instrs[end].location)
            write = vendor.abort if block.instrs[end].op is op.abort else tabled.terminator
            write(w, block.instrs[end])
        elif w.function is w.globals.shader.entrypoint:
            self.code.put(spv.OpReturn)
        else:
            w.refuse("a halt outside the entry point's own function")

    # Ifs

    def is_silent(self, nodes: list[Node], start: int = 0) -> bool:
        """Whether there is nothing to write from here on, but for a jump."""
        if len(nodes) != start + 1:
            return False
        for instr in block_at(nodes, start).instrs:
            if instr.op.kind == opcode.PHI or body.is_written(self.w, instr):
                return False
        return True

    def is_empty(self, nodes: list[Node], start: int = 0) -> bool:
        return self.is_silent(nodes, start) and block_at(nodes, start).jump is None

    def exit_of(self, nodes: list[Node], start: int = 0) -> _Target | None:
        """Where these nodes go, if all that they do is to break or to continue."""
        return (
            self.jump_target(block_at(nodes, start).jump) if self.is_silent(nodes, start) else None
        )

    def test(self, node: If) -> int:
        test = node.condition
        return self.w.any_of(test.a if test.op is op.inot else test, types.BOOL)

    def fork(self, node: If, test: int, arm: list[Node], its_label: int, other: int) -> None:
        if (arm is node.then_list) != (node.condition.op is op.inot):
            self.branch(spv.OpBranchConditional, test, its_label, other)
        else:
            self.branch(spv.OpBranchConditional, test, other, its_label)

    def selection(self, node: If, phis: list[Instr]) -> bool:
        first, second = node.then_list, node.else_list
        target = self.exit_of(first)
        if target is not None:
            return self.conditional_exit(node, first, target, second, phis)
        target = self.exit_of(second)
        if target is not None:
            return self.conditional_exit(node, second, target, first, phis)
        out, test = self.w.out, self.test(node)
        self.leave_header()
        after = _Target(out.new_id(), phis)
        if self.is_empty(first):
            first, second = second, first
        is_one_sided = self.is_empty(second)
        label = out.new_id()
        other = self.edge(after, block_at(second, 0).index) if is_one_sided else out.new_id()
        control = decorate.controls(out, "SelectionControl", node.control)[0] if node.control else 0
        self.code.put(spv.OpSelectionMerge, after.label, control)
        self.fork(node, test, first, label, other)
        self.begin(label)
        self.arm(first, 0, after)
        if not is_one_sided:
            self.begin(other)
            self.arm(second, 0, after)
        return self.arrive(after)

    def conditional_exit(
        self, node: If, arm: list[Node], target: _Target, rest: list[Node], phis: list[Instr]
    ) -> bool:
        """With one arm gone at once there is nothing to merge, and the other simply follows."""
        test, label = self.test(node), self.edge(target, block_at(arm, 0).index)
        other = self.exit_of(rest)
        if other is not None and other is not target:
            self.fork(node, test, arm, label, self.edge(other, block_at(rest, 0).index))
            return False
        following = self.w.out.new_id()
        self.fork(node, test, arm, label, following)
        self.begin(following)
        if not self.nodes(rest, 0, len(rest)):
            return False
        self.pass_through(phis, block_at(rest, -1).index)
        return True

    # Loops

    def loop(self, loop: Loop, after: _Target) -> bool:
        plan, leaving, again = self.w.survey.loops[loop], self.leaving, self.again
        scope = self.w.open_scope()
        self.leaving = after
        if not plan.runs_once:
            self.repeat(loop, plan, after)
        else:
            self.pass_through(phis_at(loop.body, 0), 0)
            if plan.switch is not None:
                self.switch(loop.body, plan.switch, after)
            else:
                self.once(loop.body, after)
        self.w.close_scope(scope)
        self.leaving, self.again = leaving, again
        return self.arrive(after)

    def once(self, nodes: list[Node], after: _Target) -> None:
        self.leave_header()
        label = self.w.out.new_id()
        self.code.put(spv.OpSelectionMerge, after.label, 0)
        self.code.put(spv.OpSwitch, numbers.uint(self.w.out, 0), label)
        self.begin(label)
        self.arm(nodes, 0, after)

    def switch(self, nodes: list[Node], switch: Switch, after: _Target) -> None:
        w, rest = self.w, 2 * len(switch.cases)
        self.block(block_at(nodes, 0))
        self.leave_header()
        type = w.type_of(switch.selector, types.ANY_INT)
        selector, bits = w.operand(switch.selector, type), type.shape.bits
        has_default = self.exit_of(nodes, rest) is not after
        default = w.out.new_id() if has_default else self.edge(after, block_at(nodes, rest).index)
        labels = [w.out.new_id() for _ in switch.cases]
        operands = [selector, default]
        for index, literals in enumerate(switch.literals):
            for literal in literals:
                word = (signed(bits, literal) if type.base == types.INT else literal) & 0xFFFFFFFF
                operands += [word, literal >> 32] if bits == 64 else [word]
                operands.append(labels[index])
        self.code.put(spv.OpSelectionMerge, after.label, 0)
        self.code.put_all(spv.OpSwitch, operands)
        for index, case in enumerate(switch.cases):
            self.begin(labels[index])
            self.arm(case.then_list, 0, after)
        if has_default:
            self.begin(default)
            self.pass_through(phis_at(nodes, rest), 0)
            self.arm(nodes, rest, after)

    def repeat(self, loop: Loop, plan: LoopPlan, after: _Target) -> None:
        w, tail = self.w, loop.continue_list
        header = self.target(loop.body, 0)
        self.branch(spv.OpBranch, self.edge(header, 0))
        self.begin(header.label, True)
        back_edges: list[int] = []  # where each phi has room for what comes round
        for index, phi in enumerate(header.phis):
            type = w.moving_type(phi)
            operands = [header.ids[index], header.sources[0], 0, 0]
            w.define(phi, type, w.add_all(spv.OpPhi, type, operands))
            back_edges.append(self.code.size - 2)
        self.again = again = self.target(tail, 0)
        last_test = self.final_test(tail) if plan.continue_exits == 1 else None
        is_regular = plan.continue_exits == 0 or last_test is not None
        latch = again if is_regular else _Target(w.out.new_id(), NO_PHIS)
        self.loop_merge = [after.label, latch.label]
        self.loop_merge += decorate.controls(w.out, "LoopControl", loop.control)
        if is_regular:
            self.regular_body(loop, plan, after)
            self.nodes(tail, 0, len(tail) - (0 if last_test is None else 2))
            goes_round = True
        else:
            goes_round = self.irregular_body(loop, plan, latch)
        for index, phi in enumerate(header.phis):
            type = w.moving_type(phi)
            self.code.patch(
                back_edges[index], w.operand(phi.b, type) if goes_round else w.undefined(type)
            )
            self.code.patch(back_edges[index] + 1, self.label)
        if last_test is None:
            self.branch(spv.OpBranch, header.label)
        else:
            breaks_if_true = self.exit_of(last_test.then_list) is after
            arm = last_test.then_list if breaks_if_true else last_test.else_list
            test = self.test(last_test)
            self.fork(last_test, test, arm, self.edge(after, block_at(arm, 0).index), header.label)

    def final_test(self, tail: list[Node]) -> If | None:
        """The `if (...) break` with which a continue list ends: its one legal way out."""
        node = tail[-2] if len(tail) > 1 else None
        if not isinstance(node, If) or not self.is_empty(tail, len(tail) - 1):
            return None
        if self.exit_of(node.then_list) is self.leaving and self.is_empty(node.else_list):
            return node
        if self.exit_of(node.else_list) is self.leaving and self.is_empty(node.then_list):
            return node
        return None

    def regular_body(self, loop: Loop, plan: LoopPlan, after: _Target) -> None:
        again, last = self.again, block_at(loop.body, -1)
        if plan.has_continues:
            self.arm(loop.body, 0, again)
            self.arrive(again)
            return
        self.nodes(loop.body, 0, len(loop.body))
        if self.is_merge:
            self.branch(spv.OpBranch, self.edge(again, last.index))
            self.arrive(again)
        else:  # the last block of the body can begin the continue construct
            self.code.patch(self.loop_merges[after.label] + 2, self.label)
            self.pass_through(again.phis, last.index)

    def irregular_body(self, loop: Loop, plan: LoopPlan, latch: _Target) -> bool:
        """Write the continue list as the end of the body, where it may leave as it likes."""
        again, tail = self.again, loop.continue_list
        if plan.has_continues:
            self.once(loop.body, again)
            self.arrive(again)
        else:
            self.nodes(loop.body, 0, len(loop.body))
            self.pass_through(again.phis, block_at(loop.body, -1).index)
        goes_round = self.nodes(tail, 0, len(tail))
        if goes_round:
            self.branch(spv.OpBranch, latch.label)
        self.begin(latch.label)
        return goes_round
