"""The loops around a pack's code: over workgroups, and over the packs of each.

If there are barriers, each pack has a frame and a state that says where it goes on. A round runs
every pack up to its next barrier, so a barrier that some never reach cannot hang. Packs that have
yielded in a loop get further rounds first.
"""

from __future__ import annotations

from typing import Final, final

from spinir.backends.cpu import job
from spinir.backends.cpu.analysis import SUSPENDS, Analysis, LoopFacts
from spinir.backends.cpu.values import ALIGNMENT, Values
from spinir.backends.llvm.code import POINTER, Code, Value, constant, constants, i64, like, poison
from spinir.backends.storage import Storage
from spinir.nir.layout import align_up

JOB: Final = Value("%job", POINTER)
SCRATCH: Final = Value("%scratch", POINTER)
SIGNATURE: Final = "i1 @kernel(ptr noalias %job, ptr %scratch, i64 %first, i64 %count)"
_FRAME_SIZE: Final = "FRAME_SIZE"  # stands in the text until the size is known
_FINISHED: Final = 0
_STARTING: Final = 1
_YIELDED: Final = 1 << 20  # states from here on are not barriers
_TRIPS_IN_A_TURN: Final = 16


@final
class Schedule:
    """Constructing one writes the head of the kernel, and `finish` its tail."""

    def __init__(self, code: Code, analysis: Analysis, storage: Storage) -> None:
        self.code = code
        self.packing = analysis.packing
        self.suspends = analysis.holds & SUSPENDS != 0
        self.shared_size = align_up(storage.shared_size, ALIGNMENT)
        self.private_size = align_up(storage.private_size * analysis.lanes, ALIGNMENT)
        self.finished, self._next_pack, self._stopped = code.label(), code.label(), code.label()
        self._group_top, self._round_top, self._pack_top = code.label(), code.label(), code.label()
        self._resumes: list[tuple[int, str]] = []
        self._work = len(analysis.facts)
        code.place(code.label())
        self.values = Values(code, analysis, code.reserve())
        self._words: dict[int, Value] = {}
        self._fuel = self._variable(code.load(self.at(job.FUEL), poison(64), 8))
        self.per_dispatch = code.reserve()
        self._begin_workgroup()
        self._begin_pack()

    def at(self, offset: int) -> Value:
        return self.code.offset(SCRATCH, i64(offset))

    def word(self, index: int, bits: int = 64) -> Value:
        """A word of the job, read once. With POINTER for `bits`, it is an address."""
        code, here, key = self.code, self.code.out, index << 8 | bits
        if key not in self._words:
            code.out = self.per_dispatch
            word = code.load(code.offset(JOB, i64(8 * index)), poison(bits and 64), 8)
            self._words[key] = word if bits == POINTER else code.resize(word, bits)
            code.out = here
        return self._words[key]

    def _variable(self, start: Value) -> Value:
        pointer = self.values.temporary(start)
        self.code.store(pointer, start)
        return pointer

    def _begin_workgroup(self) -> None:
        code = self.code
        rest, self._ids = Value("%first", 64), []
        for axis in range(3):
            count = self.word(job.GROUPS + axis)
            place = rest if axis == 2 else code.binary("urem", rest, count)
            rest = rest if axis == 2 else code.binary("udiv", rest, count)
            self._ids.append(self._variable(code.resize(place, 32)))
        self._remaining = self._variable(Value("%count", 64))
        code.fall_to(self._group_top)
        self.workgroup_id = [
            code.plus(code.load(self._ids[axis], poison(32)), self.word(job.BASE + axis, 32))
            for axis in range(3)
        ]
        self._zero(self.at(job.MEMORY), self.shared_size)
        self.per_workgroup = code.reserve()

    def _zero(self, pointer: Value, size: int) -> None:
        if size:
            arguments = [pointer, constant(0, 8), i64(size), constant(0, 1)]
            self.code.call("llvm.memset.p0.i64", None, arguments)

    def _begin_pack(self) -> None:
        code, values, packing = self.code, self.values, self.packing
        own = job.MEMORY + self.shared_size
        if self.suspends:
            self._threshold = self._variable(constant(_STARTING, 32))
            self._is_first_round = self._variable(constant(1, 1))
            code.fall_to(self._round_top)
            self._highest = self._variable(constant(_FINISHED, 32))
        self._pack = self._variable(i64(0))
        code.fall_to(self._pack_top)
        pack = code.load(self._pack, poison(64)) if packing.packs > 1 else i64(0)
        self.first_index = code.resize(code.times(pack, packing.lanes), 32)
        self.private = self.at(own)
        start = code.label()
        if self.suspends:
            step = code.binary("mul", pack, Value(_FRAME_SIZE, 64))
            self.private = code.offset(self.private, step)
            values.frame = self._state = code.offset(self.private, i64(self.private_size))
            values.frame_size = 4
            values.frame_start = code.reserve()
            resume = code.label()
            code.branch(code.load(self._is_first_round, poison(1)), start, resume)
            code.place(resume)
            self._saved_state = code.load(self._state, poison(32), 4)
            is_due = code.compare("uge", self._saved_state, code.load(self._threshold, poison(32)))
            code.proceed_if(is_due, self._next_pack)
            self._switch = code.reserve()
        else:
            code.jump(start)
        code.place(start)
        values.begin_epoch()
        self._zero(self.private, self.private_size)
        if packing.invocations % packing.lanes:
            firsts = code.splat(self.first_index, packing.lanes)
            indices = code.plus(firsts, constants(list(range(packing.lanes)), 32))
            exists = code.compare("ult", indices, like(packing.invocations, indices))
            values.mask = values.hold_mask(exists)

    def suspend(self, values: Values, at_barrier: bool) -> None:
        """Go on to the next pack, and come back here in a later round."""
        label = self.code.label()
        state = len(self._resumes) + (_STARTING + 1 if at_barrier else _YIELDED)
        self._resumes.append((state, label))
        self._set_state(state)
        self.code.jump(self._next_pack)
        self.code.place(label)
        values.begin_epoch()

    def _set_state(self, state: int) -> None:
        code, new = self.code, constant(state, 32)
        code.store(self._state, new, 4)
        if state != _FINISHED:
            highest = code.load(self._highest, new)
            code.store(self._highest, code.intrinsic("umax", [highest, new]))

    def repeat(self, values: Values, top: str, loop: LoopFacts) -> None:
        """A loop's back edge."""
        code = self.code
        self._spend(loop.size + 1)
        if loop.yields:
            # The fuel stands in for a count of trips.
            trips = code.binary("udiv", code.load(self._fuel, poison(64)), i64(loop.size + 1))
            turn = code.binary("and", trips, i64(_TRIPS_IN_A_TURN - 1))
            code.proceed_if(code.compare("eq", turn, i64(0)), top)
            self.suspend(values, at_barrier=False)
        code.jump(top)

    def _spend(self, work: int) -> None:
        code, onward, poll = self.code, self.code.label(), self.code.label()
        fuel = code.binary("sub", code.load(self._fuel, poison(64)), i64(work))
        code.store(self._fuel, fuel)
        code.branch(code.compare("sge", fuel, i64(0)), onward, poll, likely=True)
        code.place(poll)
        function = code.load(self.at(job.POLL), poison(POINTER), 8)
        fuel = code.value(f"call i64 {function.name}({SCRATCH.typed})", fuel)
        code.store(self._fuel, fuel)
        code.branch(code.compare("ne", fuel, i64(0)), onward, self._stopped)
        code.place(onward)

    def finish(self, header: str) -> tuple[str, int]:
        """The text of the kernel, and how many bytes of scratch it needs."""
        code, packs = self.code, self.packing.packs
        code.place(self.finished)
        if self.suspends:
            self._set_state(_FINISHED)
        code.fall_to(self._next_pack)
        if packs > 1:
            pack = code.plus(code.load(self._pack, poison(64)), i64(1))
            code.store(self._pack, pack)
            code.proceed_if(code.compare("eq", pack, i64(packs)), self._pack_top)
        if self.suspends:
            self._end_round()
        self._end_workgroup()
        frame_size = align_up(self.private_size + self.values.frame_size, ALIGNMENT)
        own = frame_size * (packs if self.suspends else 1)
        text = code.text(header).replace(_FRAME_SIZE, str(frame_size))
        return text, job.MEMORY + self.shared_size + own + job.MARGIN

    def _end_round(self) -> None:
        code = self.code
        cases = " ".join([f"i32 {state}, label %{label}" for state, label in self._resumes[1:]])
        first = self._resumes[0][1] if self._resumes else self._next_pack
        self._switch.append(f"switch {self._saved_state.typed}, label %{first} [{cases}]")
        highest = code.load(self._highest, poison(32))
        was_partial = code.compare(
            "ne", code.load(self._threshold, highest), like(_STARTING, highest)
        )
        has_yielded = code.compare("uge", highest, like(_YIELDED, highest))
        threshold = code.select(has_yielded, like(_YIELDED, highest), like(_STARTING, highest))
        code.store(self._threshold, threshold)
        code.store(self._is_first_round, constant(0, 1))
        # A round for those that yielded has not seen the packs that wait at a barrier.
        is_over = code.both(
            code.compare("eq", highest, like(_FINISHED, highest)), code.negation(was_partial)
        )
        code.proceed_if(is_over, self._round_top)

    def _end_workgroup(self) -> None:
        code = self.code
        self._spend(self._work * self.packing.packs + self.shared_size // ALIGNMENT + 1)
        carry = constant(1, 32)
        for axis in range(3):
            place = code.plus(code.load(self._ids[axis], carry), carry)
            if axis < 2:
                wraps = code.compare("eq", place, self.word(job.GROUPS + axis, 32))
                place, carry = code.select(wraps, like(0, place), place), code.resize(wraps, 32)
            code.store(self._ids[axis], place)
        remaining = code.plus(code.load(self._remaining, poison(64)), i64(-1))
        code.store(self._remaining, remaining)
        code.proceed_if(code.compare("eq", remaining, i64(0)), self._group_top)
        code.store(self.at(job.FUEL), code.load(self._fuel, poison(64)), 8)
        code.add("ret i1 true")
        code.place(self._stopped)
        code.add("ret i1 false")
