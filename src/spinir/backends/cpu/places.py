"""Where an access goes: the memory that it must stay in, and each lane's offset into that."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, final

from spinir.backends.addressing import Address, component_size
from spinir.backends.cpu import job
from spinir.backends.cpu.schedule import Schedule
from spinir.backends.cpu.values import Held, Values
from spinir.backends.llvm.code import POINTER, Code, Value, constant, i64, like, poison
from spinir.backends.llvm.offsets import FAR, scaled
from spinir.backends.storage import Storage
from spinir.nir import modes
from spinir.nir.ir import Instr
from spinir.runtime.program import Program

CONSTANTS: Final = Value("@constants", POINTER)
_LINE: Final = 64
_PREFETCH_DISTANCE: Final = 8192
_NARROW_FAR: Final = job.LARGEST_BUFFER + 1


@final
class Term:
    """An index that differs between lanes, with its stride."""

    def __init__(self, index: Held, stride: int, signed: bool) -> None:
        self.index = index
        self.stride = stride
        self.signed = signed


@final
class Region:
    """`size` bytes at `base`. `is_padded` if it does no harm to read some way past the end."""

    def __init__(self, base: Value, size: Value, is_padded: bool) -> None:
        self.base = base
        self.size = size
        self.is_padded = is_padded
        self.slot = -1  # if it is the same buffer throughout the dispatch
        self.start = i64(0)  # the address at which it lies, if offsets into it are addresses


@final
class Place:
    """The offset of a lane is `offset` plus its `terms`. `region` is None if lanes differ in it."""

    def __init__(self, deref: Instr, address: Address) -> None:
        self.address = address
        self.region: Region | None = None
        self.descriptor: Held | None = None
        self.offset = i64(0)
        self.terms: list[Term] = []
        self.extent = address.extent
        self.count = deref.type.shape.components
        self.size = component_size(deref.type) if address.extent else 0  # of a component
        self.step = address.component_stride
        self.is_safe = False  # no lane, active or not, can be out of range
        self.slack = -1  # if so, by how many bytes
        self.is_private = deref.mode is modes.FUNCTION_TEMP
        self.is_global = deref.mode is modes.GLOBAL


@final
class Places:
    def __init__(self, program: Program, storage: Storage, schedule: Schedule, wide: bool) -> None:
        self.program = program
        self.storage = storage
        self.schedule = schedule
        self.values = schedule.values
        self.code = schedule.code
        self.wide = wide
        self._counts: dict[tuple[int, int, int], Value] = {}

    def of(self, deref: Instr, writes: bool) -> Place:
        code, values = self.code, self.values
        address = self.storage.addressing.of(deref)
        place = Place(deref, address)
        place.offset = i64(max(min(address.offset, FAR), -FAR))
        furthest = address.offset if address.offset >= 0 else FAR
        for step in address.steps:
            index = values.get(step.index)
            furthest += FAR if step.signed else index.form.high * step.stride
            term = Term(index, step.stride, step.signed)
            if index.form.is_uniform:
                place.offset = code.plus(place.offset, self.scaled(term, index.parts[0]))
            elif step.stride:
                place.terms.append(term)
        if address.pointer is not None:
            pointer = values.get(address.pointer)
            if pointer.form.is_uniform:
                place.offset = code.plus(place.offset, code.as_int(pointer.parts[0]))
            else:
                place.terms.append(Term(pointer, 1, False))
            if not place.terms:
                place.region = self.addressable(place.offset, writes)
                place.offset = code.binary("sub", place.offset, place.region.start)
            return place
        if address.descriptor is not None:
            place.descriptor = values.get(address.descriptor)
            if place.descriptor.form.is_uniform:
                place.region = self.element(address, place.descriptor.parts[0])
            return place
        place.region = self._variable(address)
        size = place.region.size.known
        place.slack = -1 if size is None else size - furthest - place.extent
        place.is_safe = place.slack >= 0
        return place

    def _variable(self, address: Address) -> Region:
        variable, schedule = address.variable, self.schedule
        assert variable is not None
        if variable.mode is modes.SSBO or variable.mode is modes.UBO:
            index = self.program.slot_index(variable)
            if self.program.slots[index].is_array:
                return self.element(address, i64(0))
            word = job.SLOTS + 2 * index
            region = Region(schedule.word(word, POINTER), schedule.word(word + 1), False)
            region.slot = index
            return region
        size = i64(self.storage.addressing.layout.size(variable.type))
        if variable.mode is modes.PUSH_CONST:
            return Region(schedule.word(job.PUSH, POINTER), size, False)
        offset = self.storage.offsets[variable]
        if variable.mode is modes.SHARED:
            return Region(schedule.at(job.MEMORY + offset), size, True)
        if variable.mode is modes.CONSTANT:
            return Region(self.code.offset(CONSTANTS, i64(offset)), size, True)
        return Region(
            self.code.offset(schedule.private, i64(offset * self.values.lanes)), size, True
        )

    def element(self, address: Address, index: Value) -> Region:
        """A buffer of a descriptor array, whose table ends with an empty one."""
        assert address.variable is not None
        code, word = self.code, job.SLOTS + 2 * self.program.slot_index(address.variable)
        index = code.intrinsic("umin", [code.resize(index, 64), self.schedule.word(word + 1)])
        row = code.offset(self.schedule.word(word, POINTER), index, 16)
        size = code.load(code.offset(row, i64(8)), poison(64), 8)
        return Region(code.load(row, poison(POINTER), 8), size, False)

    def addressable(self, address: Value, writes: bool) -> Region:
        """The last array that starts at or before an address. The table's first is empty."""
        code, values = self.code, self.values
        row_at, count_at = values.temporary(poison(POINTER)), values.temporary(poison(64))
        code.store(row_at, self.schedule.word(job.ADDRESSABLE, POINTER))
        code.store(count_at, self.schedule.word(job.ADDRESSABLE + 1))
        top, end = code.label(), code.label()
        code.fall_to(top)
        row, count = code.load(row_at, poison(POINTER)), code.load(count_at, poison(64))
        code.proceed_if(code.compare("ugt", count, i64(1)), end)
        half = code.binary("lshr", count, i64(1))
        middle = code.offset(row, half, 24)
        is_after = code.compare("uge", address, code.load(middle, poison(64), 8))
        code.store(row_at, code.select(is_after, middle, row))
        code.store(count_at, code.binary("sub", count, half))
        code.jump(top)
        code.place(end)
        size = code.load(code.offset(row, i64(16 if writes else 8)), poison(64), 8)
        region = Region(code.load(row, poison(POINTER), 8), size, False)
        region.start = code.load(row, poison(64), 8)
        return region

    def prefetch(self, region: Region, pointer: Value, size: int) -> None:
        """Ask for what later workgroups will want. Hardware alone reaches a third of the speed."""
        if not region.is_padded and size >= _LINE // 4:
            hints = [constant(hint, 32) for hint in (0, 2, 1)]  # to read, into level 2, data
            for line in range(0, size, _LINE):
                ahead = self.code.offset(pointer, i64(_PREFETCH_DISTANCE + line))
                self.code.call("llvm.prefetch.p0", None, [ahead, *hints])

    # Offsets

    def scaled(self, term: Term, index: Value) -> Value:
        return scaled(self.code, index, term.stride, term.signed)

    def room(self, region: Region, extent: int) -> Value:
        """How many offsets there are at which this many bytes fit."""
        return self.count(region, extent, 1)

    def count(self, region: Region, extent: int, stride: int) -> Value:
        """How many multiples of `stride` there are at which this many bytes fit."""
        code, here, key = self.code, self.code.out, (region.slot, extent, stride)
        if region.size.known is not None:
            return i64(max((region.size.known - extent) // stride + 1, 0))
        if key in self._counts:
            return self._counts[key]
        if region.slot >= 0:
            code.out = self.schedule.per_dispatch
        count = self.steps_in(code.intrinsic("usub.sat", [region.size, i64(extent - 1)]), stride)
        if region.slot >= 0:
            self._counts[key] = count
            code.out = here
        return count

    def steps_in(self, room: Value, stride: int) -> Value:
        if stride == 1:
            return room
        return self.code.binary("udiv", self.code.plus(room, i64(stride - 1)), i64(stride))

    def fits(self, place: Place, region: Region, offset: Value) -> Value:
        if place.is_safe:
            return constant(1, 1, offset.lanes)
        room = self.code.splat(
            self.code.resize(self.room(region, place.extent), offset.bits), offset.lanes
        )
        return self.code.compare("ult", offset, room)

    def is_narrow(self, place: Place) -> bool:
        """Whether 32 bits will do for the offsets."""
        if place.region is None or (self.wide and not place.region.is_padded):
            return False
        address = place.address
        return address.offset >= 0 and not any(step.signed for step in address.steps)

    def offsets(self, place: Place) -> Value:
        """The offset of each lane. One that is out of range stays so, but may be brought nearer."""
        code, values, lanes = self.code, self.values, self.values.lanes
        if not self.is_narrow(place):
            total = code.splat(place.offset, lanes)
            for term in place.terms:
                total = code.plus(total, self.scaled(term, values.vector(term.index)))
            return total
        total = code.splat(code.resize(self._nearer(place, place.offset, _NARROW_FAR), 32), lanes)
        for count, term in enumerate(place.terms):
            index, limit = code.as_int(values.vector(term.index)), -(-_NARROW_FAR // term.stride)
            if term.index.form.high > limit:
                index = self._nearer(place, index, limit)
            if count:
                total = self._nearer(place, total, _NARROW_FAR)
            total = code.plus(
                total, code.times(code.resize(index, 32), min(term.stride, _NARROW_FAR))
            )
        return total

    def _nearer(self, place: Place, value: Value, limit: int) -> Value:
        if value.known is not None:
            return like(min(value.known, limit), value)
        return value if place.is_safe else self.code.intrinsic("umin", [value, like(limit, value)])

    def for_each_lane(
        self, place: Place, writes: bool, vectors: list[Value], body: LaneBody
    ) -> None:
        """Call `body` to write the code for one lane that is active and in range."""
        code, region = self.code, place.region
        offsets, active = self.offsets(place), self.values.all_lanes()
        if region is not None:
            active = code.both(active, self.fits(place, region, offsets))
        elif place.descriptor is not None:
            vectors = [*vectors, self.values.vector(place.descriptor)]
        loop = LaneLoop(self.values, active, [offsets, *vectors])
        offset = code.resize(loop.scalars[0], 64)
        if region is None:
            if place.is_global:
                region = self.addressable(offset, writes)
                offset = code.binary("sub", offset, region.start)
            else:
                region = self.element(place.address, loop.scalars[-1])
            code.proceed_if(self.fits(place, region, offset), loop.top)
        if place.is_private:
            offset = code.plus(
                code.times(offset, self.values.lanes), code.times(loop.lane, place.size)
            )
        body(code.offset(region.base, offset), loop.lane, loop.scalars[1:])
        loop.close()


LaneBody = Callable[[Value, Value, list[Value]], None]  # a pointer, the lane, and its scalars


@final
class LaneLoop:
    """A loop over the lanes of a mask, in order, with each lane's share of some vectors."""

    def __init__(self, values: Values, lanes: Value, vectors: list[Value]) -> None:
        code: Code = values.code
        self.code = code
        self.top, self.end = code.label(), code.label()
        tables = [values.table(vector, index) for index, vector in enumerate(vectors)]
        for index, vector in enumerate(vectors):
            code.store(tables[index], vector)
        bits = code.bits_of(lanes)
        bits = code.resize(bits, max(bits.bits, 32))
        remaining = values.temporary(bits)
        code.store(remaining, bits)
        code.fall_to(self.top)
        bits = code.load(remaining, bits)
        code.proceed_if(code.compare("ne", bits, like(0, bits)), self.end)
        self.lane = code.resize(code.intrinsic("cttz", [bits, constant(1, 1)]), 64)
        code.store(remaining, code.binary("and", bits, code.plus(bits, like(-1, bits))))
        self.scalars = [
            code.load(
                code.offset(tables[i], self.lane, each.bits // 8),
                poison(each.bits, 1, each.is_float),
            )
            for i, each in enumerate(vectors)
        ]

    def close(self) -> None:
        self.code.jump(self.top)
        self.code.place(self.end)
