"""Checks each access against the earlier ones to the same cell, and then records it.

For each kind of access that a memory has, a cell keeps a time and the identity of an invocation
and an instruction. Many may read a cell at once, so for all but plain writes it keeps a second
identity, as far from the first as any was: whoever writes next then differs from one of the two.
Each of these is an array of its own, so that neighbouring lanes touch neighbouring words.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Final

from spinir.nir import op, types
from spinir.nir.ir import Instr, Variable
from spinir.passes import synthetic
from spinir.sanitizer.checks import RaceCheck
from spinir.sanitizer.instrument.bounds import Located, offset_in_cells
from spinir.sanitizer.instrument.clocks import DEVICE, WORKGROUP, Channel, Clocks, reach_of
from spinir.sanitizer.instrument.frame import Frame
from spinir.sanitizer.instrument.survey import Access, Kind, Memory, Survey

_SHORT_BITS: Final = 16


@dataclass
class _Record:
    """The arrays that hold one kind of access to one memory."""

    kind: Kind
    accesses: list[Access]
    time: Variable
    identities: list[Variable]


def _conflicts(access: Access, earlier: Kind) -> bool:
    """Whether the two race unless something orders them."""
    if not (access.kind.writes or earlier.writes):
        return False
    if access.kind.is_atomic and earlier.is_atomic:
        return reach_of(access.instr) < (WORKGROUP if access.storage == "shared" else DEVICE)
    return True


def _recorded_kinds(memory: Memory) -> list[Kind]:
    kinds = dict.fromkeys([access.kind for access in memory.accesses])
    return [kind for kind in kinds if any(_conflicts(each, kind) for each in memory.accesses)]


class Races:
    """Constructing one adds code at the cursor, which must be at the start of the shader."""

    def __init__(self, frame: Frame, survey: Survey) -> None:
        self.frame = frame
        self.b = frame.b
        self.shadows: dict[Variable, Memory] = {}  # the buffers that need an item for each cell
        self._invocation_bits = (survey.program.invocations - 1).bit_length()
        self._records: dict[Memory, list[_Record]] = {}
        self._latest: dict[Memory, Variable] = {}
        visible = [
            memory
            for memory in survey.memories
            if memory.accesses[0].storage and memory.accesses[0].is_users
        ]
        storages = {a.storage for m in visible if _recorded_kinds(m) for a in m.accesses}
        self.clocks = Clocks(frame, survey, sorted(storages))
        for memory in visible:
            self._records[memory] = [self._record(memory, kind) for kind in _recorded_kinds(memory)]
            if self.clocks.handoffs and any(each.kind.is_atomic for each in memory.accesses):
                self._latest[memory] = self._shadow(memory, "latest", 32)

    def _record(self, memory: Memory, kind: Kind) -> _Record:
        accesses = [access for access in memory.accesses if access.kind is kind]
        is_short = self._invocation_bits + len(accesses).bit_length() <= _SHORT_BITS
        bits = _SHORT_BITS if is_short and kind is not Kind.WRITE else 32
        identities = [
            self._shadow(memory, "who", bits) for _ in range(1 + (kind is not Kind.WRITE))
        ]
        return _Record(kind, accesses, self._shadow(memory, "when", 32), identities)

    def _shadow(self, memory: Memory, name: str, bits: int) -> Variable:
        if not memory.places:
            return self.frame.shared_words(name, memory.cells)
        item = types.numeric(types.UINT, bits)
        buffer = synthetic.add_buffer(self.b.shader, name, item, self.frame.new_place())
        self.shadows[buffer] = memory
        return buffer

    def access(self, access: Access, located: Located) -> None:
        """Add the access itself too."""
        b, frame, memory = self.b, self.frame, access.memory
        records = self._records.get(memory, [])
        if not records and memory not in self._latest:
            b.instrs.append(access.instr)
            return
        if located.offset is None:
            offset = offset_in_cells(b, access, memory.cell)
        else:
            offset = b.u2u32(b.udiv(located.offset, b.imm_int(memory.cell, 64)))
        visit = _Visit(self, access, located, self._invocation_bits)
        with frame.only_if(located.inside):
            frame.fence()
            if access.kind.is_atomic and memory in self._latest:
                first = b.iadd(located.first_cell, offset)
                self.clocks.atomic(access, frame.item(self._latest[memory], first))
            count = access.instr.a.type.shape.components * access.component_size // memory.cell
            with frame.counting_to(b.imm_int(count)) as number:
                visit.cell(records, b.iadd(offset, self._distance(access, number)))
        b.instrs.append(access.instr)
        visit.finish(records)

    def _distance(self, access: Access, number: Instr) -> Instr:
        """From an access's first cell to another. A row-major column has gaps."""
        b, cell, stride = self.b, access.memory.cell, access.address.component_stride
        if stride == access.component_size:
            return number
        each = b.imm_int(access.component_size // cell)
        return b.iadd(b.imul(b.udiv(number, each), b.imm_int(stride // cell)), b.umod(number, each))


class _Visit:
    """The code for one access."""

    def __init__(self, races: Races, access: Access, located: Located, bits: int) -> None:
        self.frame = frame = races.frame
        self.b = races.b
        self.clocks = races.clocks
        self.access = access
        self.located = located
        self.invocation_bits = bits
        self.index = frame.zero
        if access.kind is Kind.WRITE:
            # A rival write is reported after the store, once it is known whether the values differ.
            self.rival = frame.local("rival", self.b.imm_ints([0, 0, 0]))
            self.differs = frame.local("differs", self.b.imm_bool(False))

    def cell(self, records: list[_Record], offset: Instr) -> None:
        self.index = self.b.iadd(self.located.first_cell, offset)
        for record in records:
            if _conflicts(self.access, record.kind):
                self._check(record, offset)
        for record in records:
            if record.kind is self.access.kind is Kind.WRITE:
                self._record_write(record, offset)
            elif record.kind is self.access.kind:
                self._record_sharer(record)

    def finish(self, records: list[_Record]) -> None:
        b, frame = self.b, self.frame
        for record in records:
            if record.kind is self.access.kind is Kind.WRITE:
                offset, time, identity = b.channels(b.load_var(self.rival))
                with frame.only_if(b.ine(identity, frame.zero)):
                    frame.fence()
                    differs = b.ior(b.load_var(self.differs), self._changes_memory())
                    for same_value in (False, True):
                        with frame.only_if(b.inot(differs) if same_value else differs):
                            self._report(record, offset, time, identity, same_value)

    # The shadow of the cell

    def _load(self, shadow: Variable) -> Instr:
        return self.b.resize(op.u2u, self.b.load_deref(self.frame.item(shadow, self.index)), 32)

    def _store(self, shadow: Variable, value: Instr) -> None:
        item = self.frame.item(shadow, self.index)
        self.b.store_deref(item, self.b.resize(op.u2u, value, item.type.shape.bits))

    def _identity(self, record: _Record) -> Instr:
        number = record.accesses.index(self.access) + 1
        return self.b.iadd(self.frame.invocation, self.b.imm_int(number << self.invocation_bits))

    def _invocation(self, identity: Instr) -> Instr:
        return self.b.iand(identity, self.b.imm_int((1 << self.invocation_bits) - 1))

    # Checking

    def _is_coherent(self, record: _Record) -> bool:
        if not self.clocks.needs_coherent:
            return True
        return self.access.is_coherent and any(each.is_coherent for each in record.accesses)

    def _rival(self, record: _Record, time: Instr) -> Instr:
        """An identity in a recent record that is not ordered before this access, or zero."""
        b, clocks, access = self.b, self.clocks, self.access
        rival = self.frame.zero
        for shadow in record.identities:
            identity = self._load(shadow)
            who = self._invocation(identity)
            coherent = self._is_coherent(record)
            is_safe = clocks.is_ordered(access.storage, record.kind, time, who, coherent)
            if access.kind.is_atomic and record.kind.is_atomic and _conflicts(access, record.kind):
                is_safe = b.ior(is_safe, clocks.is_near(time, who, reach_of(access.instr)))
            rival = b.bcsel(b.ior(is_safe, b.ieq(identity, self.frame.zero)), rival, identity)
        return rival

    def _check(self, record: _Record, offset: Instr) -> None:
        b, frame, time = self.b, self.frame, self._load(record.time)
        with frame.only_if(self.clocks.is_recent(self.access.storage, record.kind, time)):
            rival = self._rival(record, time)
            with frame.only_if(b.ine(rival, frame.zero)):
                if record.kind is self.access.kind is Kind.WRITE:
                    b.store_var(self.rival, b.vec([offset, time, rival]))
                    b.store_var(self.differs, self._changes_memory())
                else:
                    self._report(record, offset, time, rival)

    def _changes_memory(self) -> Instr:
        b, store = self.b, self.access.instr
        return self.frame.any_of([b.ine(b.load_deref(store.a), store.b)])

    def _report(
        self, record: _Record, offset: Instr, time: Instr, rival: Instr, same_value: bool = False
    ) -> None:
        b, clocks, storage = self.b, self.clocks, self.access.storage
        lacks = Channel(storage, DEVICE) in clocks.handoffs and not self._is_coherent(record)
        check = RaceCheck(
            self.access, record.kind, record.accesses, self.invocation_bits, same_value, lacks
        )
        is_past_barrier = b.b2i32(b.ult(time, clocks.horizon(storage, Kind.READ, WORKGROUP)))
        self.frame.report(check, offset, self.located.descriptor, time, rival, is_past_barrier)

    # Recording. Of lanes that store to one place together, one wins, and the rest see that it has.

    def _record_write(self, record: _Record, offset: Instr) -> None:
        b, own, now = self.b, self._identity(record), self.clocks.now
        self._store(record.time, now)
        self._store(record.identities[0], own)
        self.frame.fence()
        winner = self._load(record.identities[0])
        with self.frame.only_if(b.ine(winner, own)):
            b.store_var(self.rival, b.vec([offset, now, winner]))

    def _record_sharer(self, record: _Record) -> None:
        b, frame, clocks = self.b, self.frame, self.clocks
        own, (first, second) = self._identity(record), record.identities
        time = self._load(record.time)
        is_stale = b.inot(clocks.is_recent(self.access.storage, record.kind, time))
        if clocks.may_differ:
            is_behind = b.ieq(self._rival(record, time), frame.zero)
            is_stale = b.ior(is_stale, b.iand(is_behind, b.ult(time, clocks.now)))
        with frame.only_if(is_stale):
            self._store(record.time, clocks.now)
            self._store(first, own)
            self._store(second, frame.zero)
        # An access from an earlier workgroup is already as far from later ones as can be.
        is_ours = b.ior(is_stale, b.uge(time, clocks.start))
        is_ours = b.imm_bool(True) if self.access.storage == "shared" else is_ours
        distances = [1, frame.program.subgroup_size] if clocks.has_subgroup_barriers else [1]
        for distance in map(b.imm_int, distances):
            frame.fence()
            other = self._load(second)
            is_wanted = b.ieq(other, frame.zero)
            if distance.imm > 1:
                gap = self._invocation(b.ixor(other, self._load(first)))
                is_wanted = b.ior(is_wanted, b.ult(gap, distance))
            with frame.only_if(b.iand(is_ours, is_wanted)):
                gap = self._invocation(b.ixor(own, self._load(first)))
                with frame.only_if(b.uge(gap, distance)):
                    self._store(second, own)
