"""Control flow as plain branches, with a mask of the lanes that maximal reconvergence has together.

The hardware may run the lanes of a warp in any grouping, but a subgroup operation waits for all
that its mask names. So the mask is worked out with ballots, wherever lanes can part and such an
operation follows. After a construct it is that of before, less the lanes that have jumped away.
"""

from __future__ import annotations

from typing import Final, final

from spinir.backends.cuda import warp
from spinir.backends.cuda.batching import Batching
from spinir.backends.cuda.instructions import Instructions
from spinir.backends.cuda.values import Slot
from spinir.backends.cuda.warp import Members
from spinir.backends.llvm.code import Value, constant, poison
from spinir.nir import ir, op, opcode
from spinir.nir.cfg import Graph
from spinir.nir.divergence import Divergence
from spinir.nir.ir import Block, Function, If, Instr, Loop, Node
from spinir.nir.jumps import falls_through

# What a list of nodes holds. A jump only counts if it leaves the list.
_BREAKS: Final = 1
_CONTINUES: Final = 2
_HALTS: Final = 4
_NEEDS_MASK: Final = 8
_STRUCTURAL: Final = (opcode.PHI, opcode.JUMP)
_JUMPS: Final = {op.break_: _BREAKS, op.continue_: _CONTINUES}


@final
class _Muster:
    """Where all the lanes that entered a construct meet, to learn which of them have jumped."""

    def __init__(self, label: str, members: Members, through_slots: bool) -> None:
        self.label = label
        self.members = members
        self.through_slots = through_slots
        self.jumps: set[int] = set()  # the kinds that come here, with 0 for falling through


@final
class _OpenLoop:
    def __init__(self, labels: dict[int, str], jump: Slot | None) -> None:
        self.labels = labels  # of where each kind of jump goes
        self.reached: set[int] = set()
        self.jump = jump  # the kind that a lane is taking, if the loop's mask can change
        self.musters: list[_Muster] = []


@final
class Flow:
    def __init__(self, function: Function, instructions: Instructions) -> None:
        self.instructions = instructions
        self.values = instructions.values
        self.code = instructions.code
        self.warp = instructions.warp
        self.divergence = Divergence(function)
        self.halt = self.code.label()
        self.loops: list[_OpenLoop] = []
        self._holds: dict[Node, int] = {}
        self._phis: dict[Instr, list[Slot]] = {}
        self._feeds: dict[Block, list[tuple[Instr, Instr]]] = {}  # phis, with their sources
        graph = Graph(function)
        for block in graph.blocks:
            for phi in block.phis:
                model = poison(phi.shape.bits, 1, any(map(_is_float, phi.srcs)))
                self._phis[phi] = [Slot(self.values, model) for _ in range(phi.shape.components)]
                for edge, before in enumerate(graph.predecessors[block.index]):
                    self._feeds.setdefault(before, []).append((phi, phi.src(edge)))

    def run(self, body: list[Node]) -> None:
        self._check_stop()
        if self._nodes(body):
            self.code.jump(self.halt)
        self.code.place(self.halt)
        self.code.add("ret void")

    def _check_stop(self) -> None:
        if self.instructions.places.variant.stoppable:
            self.instructions.halt_if_stopped(self.halt)

    def holds(self, nodes: list[Node]) -> int:
        found = 0
        for node in nodes:
            if node not in self._holds:
                self._holds[node] = self._survey(node)
            found |= self._holds[node]
        return found

    def _survey(self, node: Node) -> int:
        if not isinstance(node, Block):
            first, second = ir.lists_of(node)
            found = self.holds(first) | self.holds(second)
            return found & ~(_BREAKS | _CONTINUES) if isinstance(node, Loop) else found
        found = _NEEDS_MASK if any(map(_needs_mask, node.instrs)) else 0
        return found if node.jump is None else found | _JUMPS.get(node.jump.op, _HALTS)

    def _nodes(self, nodes: list[Node]) -> bool:
        """Return whether control comes out at the end. If not, the LLVM block has been ended."""
        for node in nodes:
            if isinstance(node, Block):
                goes_on = self._block(node)
            else:
                goes_on = self._if(node) if isinstance(node, If) else self._loop(node)
            if not goes_on:
                return False
        return True

    def _block(self, block: Block) -> bool:
        for phi in block.phis:
            self.values.define(phi, [slot.load() for slot in self._phis[phi]])
        self.instructions.emit([x for x in block.instrs if x.op.kind not in _STRUCTURAL])
        for phi, source in self._feeds.get(block, []):
            for slot, part in zip(self._phis[phi], self.values.all_of(source), strict=True):
                slot.store(part)
        if block.jump is None:
            return True
        if block.jump.op in _JUMPS:
            self._take(_JUMPS[block.jump.op])
        else:
            self.code.jump(self.halt)
        return False

    def _take(self, kind: int) -> None:
        loop = self.loops[-1]
        if loop.jump is not None and loop.musters:
            loop.jump.store(constant(kind, 32))
            loop.musters[-1].jumps.add(kind)
            self.code.jump(loop.musters[-1].label)
        else:
            loop.reached.add(kind)
            self.code.jump(loop.labels[kind])

    def _if(self, node: If) -> bool:
        code, before, holds = self.code, self.warp.members, self.holds([node])
        test, arms, inside = self.values.get(node.condition), ir.lists_of(node), [before, before]
        thins = bool(holds & (_BREAKS | _CONTINUES)) and self.loops[-1].jump is not None
        musters = thins and all(map(falls_through, arms))
        diverges = node in self.divergence.branches
        if diverges:
            inside = [Members(before.mask)] * 2
            if holds & _NEEDS_MASK or thins:
                taken = self.warp.ballot(test)
                inside = [Members(taken), Members(code.binary("xor", before.mask, taken))]
        if musters:
            self._open_muster()
        labels, end = [code.label(), code.label()], code.label()
        code.branch(test, labels[0], labels[1])
        arriving: list[Members] = []
        for label, arm, members in zip(labels, arms, inside, strict=True):
            code.place(label)
            self.warp.members = members
            if self._nodes(arm):
                arriving.append(self.warp.members)
                code.jump(end)
        if arriving:
            code.place(end)
        if musters:
            return self._close_muster(bool(arriving), [0])
        if thins and arriving:
            self.warp.members = arriving[0]
        elif holds & _HALTS:
            self.warp.members = Members(before.mask, all(each.is_whole for each in arriving))
        else:
            self.warp.members = before
        return bool(arriving)

    def _loop(self, node: Loop) -> bool:
        code, before, holds = self.code, self.warp.members, self.holds([node])
        batching = Batching(self.instructions, node)
        if batching.trips > 1:
            batching.emit(self._phis, self._check_stop)
        parts = node in self.divergence.left_apart or node in self.divergence.continued_apart
        thins = parts and bool(holds & _NEEDS_MASK)
        labels = {_BREAKS: code.label(), _CONTINUES: code.label()}
        loop = _OpenLoop(labels, Slot(self.values, poison(32)) if thins else None)
        after = Members(before.mask, before.is_whole and not holds & _HALTS)
        mask, top = Slot(self.values, before.mask), code.label()
        mask.store(before.mask)
        code.fall_to(top)
        self.warp.members = Members(mask.load() if thins else before.mask) if parts else after
        self._check_stop()
        self.loops.append(loop)
        if self._body(node, loop) and self._nodes(node.continue_list):
            if thins:
                mask.store(self.warp.members.mask)
            code.jump(top)
        self.loops.pop()
        self.warp.members = after
        if _BREAKS in loop.reached:
            code.place(labels[_BREAKS])
        return _BREAKS in loop.reached

    def _body(self, node: Loop, loop: _OpenLoop) -> bool:
        """Return whether the continue list is reached."""
        holds, before = self.holds(node.body), self.warp.members
        if not holds & _CONTINUES:
            return self._nodes(node.body)
        if holds & _BREAKS and loop.jump is not None:
            self._open_muster()
            return self._close_muster(self._nodes(node.body), [0, _CONTINUES])
        if self._nodes(node.body):
            self._take(_CONTINUES)
        self.warp.members = before
        if _CONTINUES in loop.reached:
            self.code.place(loop.labels[_CONTINUES])
        return _CONTINUES in loop.reached

    def _open_muster(self) -> None:
        muster = _Muster(self.code.label(), self.warp.members, self.values.through_slots)
        self.loops[-1].musters.append(muster)
        self.values.through_slots = True

    def _close_muster(self, is_reached: bool, staying: list[int]) -> bool:
        """The lanes that came in a `staying` way go on from here, and the others jump again."""
        code, loop = self.code, self.loops[-1]
        assert loop.jump is not None
        if is_reached:
            self._take(0)
        muster = loop.musters.pop()
        self.values.through_slots, self.warp.members = muster.through_slots, muster.members
        if not muster.jumps:
            return False
        code.place(muster.label)
        kind, stays = loop.jump.load(), constant(1, 1)
        tests: dict[int, Value] = {}
        for each in sorted(muster.jumps.difference(staying)):
            tests[each] = code.compare("ne", kind, constant(each, 32))
            stays = code.both(stays, tests[each])
        self.warp.members = Members(self.warp.ballot(stays))
        for each, is_other in tests.items():
            jumping, onward = code.label(), code.label()
            code.branch(is_other, onward, jumping)
            code.place(jumping)
            self._take(each)
            code.place(onward)
        if muster.jumps.isdisjoint(staying):
            code.add("unreachable")
        return not muster.jumps.isdisjoint(staying)


def _needs_mask(instr: Instr) -> bool:
    is_barrier = instr.op is op.barrier and instr.str_attr("execution_scope") == "SUBGROUP"
    return is_barrier or instr.op in warp.OPERATIONS


def _is_float(value: Instr) -> bool:
    return value.op.result is not None and value.op.result.letter == "f"
