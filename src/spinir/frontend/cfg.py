"""Structured control flow, from the declared merges to NIR's tree.

Each method translates one construct and returns the edge that leaves it, or None if every path
has jumped. NIR can only jump out of loops, so a switch, and any construct that is left from the
middle, is wrapped in a loop that runs once.
"""

from __future__ import annotations

from typing import final

from spinir.frontend import body, calls, cases, decorate, scan
from spinir.frontend.cases import Case
from spinir.frontend.edges import Edge, Edges
from spinir.frontend.entities import Label, Routine
from spinir.frontend.reader import Reader
from spinir.limits import MAX_NESTING
from spinir.nir import op, types
from spinir.nir.cfg import instructions
from spinir.nir.decorations import Decoration
from spinir.nir.ir import Instr, Loop, block_at
from spinir.nir.repair import repair_ssa
from spinir.spirv import opcodes as spv


def translate_function(r: Reader, routine: Routine) -> None:
    function, b = calls.function_of(r, routine), r.b
    r.routine = routine
    b.function = r.prologue.function = function
    b.location = None
    calls.declare_signature(r, routine, function)
    if not routine.labels:
        return
    b.begin(function.body)
    r.prologue.instrs = []
    flow = _Flow(r, routine.labels[0])
    calls.load_parameters(r, routine, function)
    flow.run(routine)
    first = block_at(function.body, 0)
    first.instrs = r.prologue.instrs + first.instrs
    if flow.has_escapes:
        repair_ssa(r.shader, function)
        for instr in instructions(function):  # its scratch numbers could pass for open blocks
            instr.index = r.entry_serial


@final
class _Scope:
    """An open NIR loop. `breaks` also has the edges that pass through its end to go further."""

    def __init__(self, node: Loop, end: Label, again: Label | None) -> None:
        self.node = node
        self.end = end
        self.again = again
        self.runs_once = again is None
        self.breaks: list[Edge] = []
        self.continues: list[Edge] = []


@final
class _Flow:
    def __init__(self, r: Reader, entry: Label) -> None:
        self.r = r
        self.b = r.b
        self.entry = entry
        self.edges = Edges(r, entry)
        self.scopes: list[_Scope] = []
        self.has_escapes = False
        self.forward_predecessors: dict[Label, int] = {}

    def run(self, routine: Routine) -> None:
        entry = self.entry
        if entry.predecessors or entry.phis_end or entry.is_loop_header:
            self.r.seek(entry.end)
            self.r.fail("the first block of a function cannot be branched to, or have phis")
        if self.r.is_structured:
            self.arrive(self.follow(self.block(entry, None), None), None)
        else:
            from spinir.frontend import unstructured

            unstructured.translate(self.r, routine, self.edges)
            self.has_escapes = True
        self.edges.close_all()

    def follow(self, edge: Edge | None, stop: Label | None) -> Edge | None:
        """Translate up to `stop`, or to a block that another path leads to as well."""
        if self.b.depth > MAX_NESTING:
            self.r.lack("control flow nests deeper than SPIR-V's limit of 1,023 constructs")
        while edge is not None:
            target = edge.target
            if target is stop:
                break
            if target.is_exit:
                self.jump(edge)
                return None
            if not edge.is_joined and self.is_join(target):
                break
            if target.is_loop_header:
                edge = self.loop(edge)
            else:
                self.edges.enter(edge)
                edge = self.block(target, stop)
        return edge

    def is_join(self, label: Label) -> bool:
        if label.predecessors <= 1 + int(label.is_loop_header):
            return False
        if not self.forward_predecessors:
            self.forward_predecessors = scan.forward_predecessors(self.r, self.entry)
        return self.forward_predecessors.get(label, 0) > 1

    def arrive(self, edge: Edge | None, wanted: Label | None) -> Edge | None:
        if edge is not None:
            if edge.target is not wanted:
                self.r.seek(edge.source.end)
                self.r.fail(f"paths meet at block {edge.target.id}, which no construct merges at")
            edge.is_joined = True
        return edge

    def block(self, label: Label, stop: Label | None) -> Edge | None:
        r, b = self.r, self.b
        body.translate(r, max(label.start, label.phis_end), label.merge_at or label.end)
        r.seek(label.end)
        b.word = label.end
        opcode = r.opcode
        if opcode == spv.OpBranch:
            return self.edges.make(label, r.label(1))
        if opcode == spv.OpBranchConditional:
            test, yes, no = r.numbers(1, types.BOOL, 1), r.label(2), r.label(3)
            if label.merge_at and not label.is_loop_header:
                return self.selection(label, test, yes, no)
            return self.conditional(label, test, yes, no, stop)
        if opcode == spv.OpSwitch:
            return self.switch(label)
        body.leave(r)
        return None

    def conditional(
        self, label: Label, test: Instr, yes: Label, no: Label, stop: Label | None
    ) -> Edge | None:
        """A conditional branch with no merge of its own, where one side breaks or continues."""
        if yes is no:
            return self.edges.make(label, yes)
        if not yes.is_exit and not no.is_exit:
            return self.arms(label, test, yes, no, stop, None)
        leaves_on_true = yes.is_exit and not (yes is stop and no.is_exit)
        node = self.b.push_if(test)
        if not leaves_on_true:
            self.b.push_else(node)
        self.jump(self.edges.make(label, yes if leaves_on_true else no))
        self.b.pop_if(node)
        return self.edges.make(label, no if leaves_on_true else yes)

    def selection(self, label: Label, test: Instr, yes: Label, no: Label) -> Edge | None:
        r = self.r
        r.seek(label.merge_at)
        merge, control = r.label(1), decorate.read_controls(r, "SelectionControl", 2)
        is_wrapped = merge.is_reached_early and not merge.is_exit
        stop = None if is_wrapped else merge
        if is_wrapped:
            self.open(merge, None)
        if yes is no:
            edge: Edge | None = self.edges.make(label, yes)
        else:
            edge = self.arms(label, test, yes, no, stop, control)
        # The arms may have met before the merge block, which leaves a tail to translate.
        edge = self.arrive(self.follow(edge, stop), stop)
        return self.close() if is_wrapped else edge

    def arms(
        self,
        label: Label,
        test: Instr,
        yes: Label,
        no: Label,
        stop: Label | None,
        control: list[Decoration] | None,
    ) -> Edge | None:
        b = self.b
        node = b.push_if(test)
        node.control = control
        first = self.follow(self.edges.make(label, yes), stop)
        b.push_else(node)
        second = self.follow(self.edges.make(label, no), stop)
        b.pop_if(node)
        return self.meet(first, second)

    def meet(self, first: Edge | None, second: Edge | None) -> Edge | None:
        """Join the edges that fall out of the two arms of an if."""
        if first is not None and second is not None:
            self.arrive(second, first.target)
            return self.edges.join([first, second], first.target)
        edge = first if first is not None else second
        if edge is None:
            self.b.jump(op.unreachable)
        else:
            edge.is_joined = True
        return edge

    def loop(self, edge: Edge) -> Edge | None:
        r, b, header = self.r, self.b, edge.target
        r.seek(header.merge_at)
        merge, again = r.label(1), r.label(2)
        if merge is again or merge is header or again.is_exit:
            r.fail("a loop needs a merge block and a continue target of its own")
        scope = self.open(merge, again)
        scope.node.control = decorate.read_controls(r, "LoopControl", 3)
        phis = edge.values = [b.phi([value]) for value in edge.values]
        self.edges.enter(edge)
        again.is_exit = True
        falling = self.arrive(self.follow(self.block(header, again), again), again)
        again.is_exit = False
        scope.again = None
        if falling is not None:
            scope.continues.append(falling)
        b.push_continue(scope.node)
        back: Edge | None = None
        if scope.continues:
            back = self.arrive(self.follow(self.edges.join(scope.continues, again), header), header)
        if b.has_jumped and b.instrs.pop().op is not op.unreachable:
            r.seek(header.merge_at)
            r.fail("the loop's continue construct does not lead back to its header")
        for index, phi in enumerate(phis):
            phi.add_src(r.undefined(phi.shape) if back is None else back.values[index])
        return self.close()

    def switch(self, label: Label) -> Edge | None:
        r = self.r
        selector = r.numbers(1, types.ANY_INT, 1)
        if not label.merge_at:
            r.fail("OpSwitch needs an OpSelectionMerge")
        r.seek(label.merge_at)
        self.open(r.label(1), None)
        for chain in cases.chains_of(r, label, selector.shape.bits):
            self.chain(label, selector, chain)
        return self.close()

    def chain(self, header: Label, selector: Instr, chain: list[Case]) -> None:
        b, edges = self.b, self.edges
        b.word = header.end
        entering: Edge | None = None
        for index, test in enumerate(cases.tests_for(b, selector, chain)):
            following = chain[index + 1].target if index + 1 < len(chain) else None
            node = None if test is None else b.push_if(test)
            entering = entering or edges.make(header, chain[index].target)
            entering.is_joined = True
            is_wrapped = following is not None and following.is_reached_early
            if following is not None and is_wrapped:
                self.open(following, None)
            stop = None if is_wrapped else following
            falling = self.arrive(self.follow(entering, stop), stop)
            if is_wrapped:
                falling = self.close()
            if node is not None:
                b.push_else(node)
                skipping = None if following is None else edges.make(header, following)
                b.pop_if(node)
                entering = None if skipping is None else self.meet(falling, skipping)

    def open(self, end: Label, again: Label | None) -> _Scope:
        if end.is_exit:
            self.r.fail(f"two constructs cannot both merge at block {end.id}")
        end.is_exit = True
        self.scopes.append(_Scope(self.b.push_loop(), end, again))
        return self.scopes[-1]

    def jump(self, edge: Edge) -> None:
        scope = self.scopes[-1]
        if edge.target is scope.again:
            scope.continues.append(edge)
            self.b.jump(op.continue_)
            return
        if edge.target is not scope.end and not scope.runs_once:
            self.r.seek(edge.source.end)
            self.r.fail("a branch can only leave a loop through its merge block")
        scope.breaks.append(edge)
        self.b.jump(op.break_)

    def close(self) -> Edge | None:
        """End the innermost loop, and send on the jumps that were only passing through."""
        b, scope = self.b, self.scopes.pop()
        scope.end.is_exit = False
        b.pop_loop(scope.node)
        if not scope.breaks:
            b.jump(op.unreachable)
            return None
        if all(edge.target is scope.end for edge in scope.breaks):
            return self.edges.join(scope.breaks, scope.end)
        targets = list(dict.fromkeys([edge.target for edge in scope.breaks]))
        targets.sort(key=lambda target: target is scope.end)
        joined = [self.edges.join(scope.breaks, target) for target in targets]
        if len(targets) > 1:
            self.has_escapes = True
            codes = {target: self.r.integer(code) for code, target in enumerate(targets)}
            taken = b.phi([codes[edge.target] for edge in scope.breaks])
            for edge in joined[:-1]:
                node = b.push_if(b.ieq(taken, codes[edge.target]))
                self.jump(edge)
                b.pop_if(node)
        if targets[-1] is scope.end:
            return joined[-1]
        self.jump(joined[-1])
        return None
