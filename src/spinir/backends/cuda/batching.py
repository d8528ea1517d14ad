"""Runs several trips of a short loop at a time, with all their loads first.

A warp stops at the first use of a load, so a plain loop has one load in flight. The batched loop
goes in front of the plain one, which then runs the trips that are left.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, final

from spinir.backends.cuda import warp
from spinir.backends.cuda.instructions import Instructions
from spinir.backends.cuda.values import Slot
from spinir.backends.llvm.code import Value, constant
from spinir.nir import cfg, modes, op, opcode
from spinir.nir.ir import If, Instr, Loop, block_at
from spinir.nir.jumps import exit_arm

_MOST_TRIPS: Final = 8
_MOST_INSTRUCTIONS: Final = 24  # in a trip
_MOST_WORDS: Final = 32  # that a batch loads ahead

_State = dict[Instr, list[Value]]  # the values of some phis or loads


@final
class Batching:
    """For a loop that is one test at the top, and then code without branches."""

    def __init__(self, instructions: Instructions, loop: Loop) -> None:
        self._instructions = instructions
        self._values = instructions.values
        self.trips = 1
        is_sparse = instructions.places.variant.sparse  # or else other warps hide the wait
        if not is_sparse or len(loop.body) != 3 or len(loop.continue_list) != 1:
            return
        test, header = loop.body[1], block_at(loop.body, 0)
        self._leaves_on = exit_arm(test)
        if not isinstance(test, If) or self._leaves_on is None:
            return
        leaving = test.then_list if self._leaves_on else test.else_list
        staying = test.else_list if self._leaves_on else test.then_list
        if len(leaving) > 1 or len(staying) > 1:
            return
        rest = cfg.blocks([*staying, loop.body[2], *loop.continue_list])
        self._condition, self._phis = test.condition, header.phis
        self._instrs = header.instrs[len(self._phis) :] + [
            x for block in rest for x in block.instrs
        ]
        self._inside = {*self._phis, *self._instrs}
        if all(map(_can_repeat, self._instrs)):
            self._plan()

    def _plan(self) -> None:
        foreseen, is_constant = (
            self._foreseen([self._condition]),
            self._instructions.places.is_constant,
        )
        if foreseen is None:
            return
        self._for_test, self._ahead = foreseen, set(foreseen)
        self._loads: list[Instr] = []
        for instr in self._instrs:
            if instr.op is op.load_deref and is_constant(instr):
                if (needed := self._foreseen(instr.srcs)) is not None:
                    self._loads.append(instr)
                    self._ahead |= {*needed, instr}
        if self._loads:
            size = sum([x.op.has_evaluator or x.op.kind == opcode.INTRINSIC for x in self._instrs])
            words = sum([-(-x.shape.bits * x.shape.components // 32) for x in self._loads])
            if size <= _MOST_INSTRUCTIONS:
                self.trips = 1 << max(min(_MOST_TRIPS, _MOST_WORDS // words).bit_length() - 1, 0)

    def _foreseen(self, wanted: list[Instr]) -> set[Instr] | None:
        """What in the loop these values hang on, if that is only counting."""
        found: set[Instr] = set()
        while wanted:
            instr = wanted.pop()
            if instr in self._inside and instr not in found:
                if not _is_timeless(instr):
                    return None
                found.add(instr)
                wanted += [instr.b] if instr.op is op.phi else instr.srcs
        return found

    def emit(self, slots: dict[Instr, list[Slot]], at_top: Callable[[], None]) -> None:
        """The loop takes the phis from their slots, and leaves them there."""
        code, values = self._values.code, self._values
        top, end = code.label(), code.label()
        code.fall_to(top)
        at_top()
        first = {phi: [slot.load() for slot in slots[phi]] for phi in self._phis}
        state, goes_on = first, constant(1, 1)
        for _ in range(self.trips):
            state = self._trip(state, self._for_test, {})
            test = values.get(self._condition)
            goes_on = code.both(goes_on, code.negation(test) if self._leaves_on else test)
        code.proceed_if(goes_on, end)
        state, loaded = first, []
        for _ in range(self.trips):
            state = self._trip(state, self._ahead, {})
            loaded.append({load: values.all_of(load) for load in self._loads})
        state = first
        for known in loaded:
            state = self._trip(state, self._inside, known)
        for phi, parts in state.items():
            for slot, part in zip(slots[phi], parts, strict=True):
                slot.store(part)
        code.jump(top)
        code.place(end)

    def _trip(self, state: _State, wanted: set[Instr], known: _State) -> _State:
        for instr, parts in (state | known).items():
            self._values.define(instr, parts)
        self._instructions.emit([x for x in self._instrs if x in wanted and x not in known])
        return {phi: self._values.all_of(phi.b) for phi in self._phis if phi in wanted}


def _is_timeless(instr: Instr) -> bool:
    """Whether it has no effect, and gives the same for the same sources wherever it runs."""
    if instr.op is op.load_deref:
        return instr.a.mode is modes.PUSH_CONST
    return instr.op.kind != opcode.INTRINSIC or instr.op.traits == opcode.PURE


def _can_repeat(instr: Instr) -> bool:
    """Lanes may differ in how many batches they run, so nothing here may need them together."""
    is_joint = instr.op in warp.OPERATIONS or instr.op is op.barrier
    return not is_joint and instr.op.kind not in (opcode.PHI, opcode.JUMP)
