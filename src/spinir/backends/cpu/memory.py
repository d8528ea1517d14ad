"""Loads and stores, by the cheapest way that the forms of their indices allow.

In order: one scalar access for the whole pack; a masked vector if the lanes are side by side; a
window of memory and a shuffle if they follow some other pattern; and else a gather or a scatter.
Private memory is interleaved by lane, so that a uniform index there is a plain vector access.
"""

from __future__ import annotations

from typing import final

from spinir.backends.cpu import job, rows
from spinir.backends.cpu.analysis import is_volatile
from spinir.backends.cpu.places import Place, Places, Region
from spinir.backends.cpu.target import Target
from spinir.backends.cpu.windows import Window, window_of
from spinir.backends.llvm.code import Value, constant, constants, i64, like, poison
from spinir.nir.arithmetic import mask
from spinir.nir.ir import Instr


@final
class Memory:
    def __init__(self, places: Places, target: Target) -> None:
        self.places = places
        self.target = target
        self.values = places.values
        self.code = places.code
        self.lanes = places.values.lanes

    def array_length(self, instr: Instr) -> Value:
        code, places = self.code, self.places
        place, addressing = places.of(instr.a, False), places.storage.addressing
        if place.region is not None:
            sizes = place.region.size
        else:
            assert place.descriptor is not None
            indices = [self.values.lane(place.descriptor, lane) for lane in range(self.lanes)]
            sizes = code.join([places.element(place.address, index).size for index in indices])
        stride = max(addressing.layout.stride(instr.a.type, place.address.member), 1)
        room = code.intrinsic("usub.sat", [sizes, code.splat(place.offset, sizes.lanes)])
        length = code.binary("udiv", room, like(stride, room))
        length = code.intrinsic("umin", [length, like(mask(instr.shape.bits), room)])
        return code.resize(length, instr.shape.bits)

    def _pointers(self, place: Place, region: Region, elsewhere: int) -> list[Value]:
        """For an access that is the same in every lane: where each component is to be found."""
        code = self.code
        scale = self.lanes if place.is_private else 1
        fits = self.places.fits(place, region, place.offset)
        first = code.offset(region.base, code.times(place.offset, scale))
        if fits.known == 1:
            return [code.offset(first, i64(i * place.step * scale)) for i in range(place.count)]
        nowhere = self.places.schedule.at(elsewhere)
        if place.extent * scale <= job.LARGEST_ACCESS:
            first = code.select(fits, first, nowhere)
            return [code.offset(first, i64(i * place.step * scale)) for i in range(place.count)]
        steps = [i64(index * place.step * scale) for index in range(place.count)]
        return [code.select(fits, code.offset(first, step), nowhere) for step in steps]

    def _side_by_side(self, place: Place, region: Region) -> tuple[Value, Value | None] | None:
        """If lanes access consecutive scalars: the first one's address, and who is in range."""
        code, places = self.code, self.places
        if len(place.terms) != 1 or place.count != 1 or not places.is_narrow(place):
            return None
        term = place.terms[0]
        form = term.index.form
        if not (place.is_safe or self.target.has_masks):
            return None  # a branch is cheaper than the mask would be
        if not form.exact or form.run != self.lanes or form.bits != 32:
            return None
        if any(
            offset * term.stride != lane * place.size for lane, offset in enumerate(form.offsets)
        ):
            return None
        # Signed, since the first lanes may be just below zero and later ones in range.
        first = code.resize(term.index.parts[0], 64, is_signed=True)
        pointer = code.offset(code.offset(region.base, place.offset), first, term.stride)
        self.places.prefetch(region, pointer, self.lanes * place.size)
        return pointer, None if place.is_safe else self._index_in_range(place, region)

    def _index_in_range(self, place: Place, region: Region) -> Value:
        """For a narrow place with one term, this needs no offsets."""
        code, term = self.code, place.terms[0]
        if place.offset.known is not None:
            count = self.places.count(region, place.offset.known + place.extent, term.stride)
        else:
            room = code.intrinsic(
                "usub.sat", [self.places.room(region, place.extent), place.offset]
            )
            count = self.places.steps_in(room, term.stride)
        index = code.as_int(self.values.vector(term.index))
        return code.compare("ult", index, code.splat(code.resize(count, 32), self.lanes))

    def in_range(self, place: Place, region: Region) -> Value:
        if self._has_one_index(place):
            return self._index_in_range(place, region)
        return self.places.fits(place, region, self.places.offsets(place))

    def _has_one_index(self, place: Place) -> bool:
        if len(place.terms) != 1 or not self.places.is_narrow(place) or place.is_private:
            return False
        return place.terms[0].index.form.bits == 32 and place.terms[0].stride <= job.LARGEST_BUFFER

    def _scattered(self, place: Place, region: Region) -> tuple[Value, Value, int, Value]:
        """A pointer, a vector of steps from it, their size, and the active lanes in range."""
        code, places, active = self.code, self.places, self.values.active
        if self._has_one_index(place):
            term = place.terms[0]
            valid = self.values.all_lanes()
            if not place.is_safe:
                valid = code.both(active, self._index_in_range(place, region))
            size = min(term.stride & -term.stride, 8)
            steps = code.times(code.as_int(self.values.vector(term.index)), term.stride // size)
            return code.offset(region.base, place.offset), steps, size, valid
        offsets = places.offsets(place)
        valid = code.both(active, places.fits(place, region, offsets))
        if place.is_private:
            own = constants([lane * place.size for lane in range(self.lanes)], offsets.bits)
            offsets = code.plus(code.times(offsets, self.lanes), own)
        return region.base, offsets, 1, valid

    # Loads

    def load(self, instr: Instr) -> list[Value]:
        code, place = self.code, self.places.of(instr.a, False)
        is_float = self.values.analysis.facts[instr.index].is_float and place.size > 1
        model = poison(8 * place.size, self.lanes, is_float and instr.shape.bits > 1)
        region = place.region
        if region is not None and not place.terms:
            scalar = model if place.is_private else poison(model.bits, 1, model.is_float)
            volatile = is_volatile(instr)
            pointers = self._pointers(place, region, job.ZEROS)
            parts = [code.load(pointer, scalar, 1, volatile) for pointer in pointers]
        else:
            parts = self.load_lanes(place, model)
        if instr.shape.bits == 1:
            return [code.compare("ne", part, like(0, part)) for part in parts]
        return parts

    def load_lanes(self, place: Place, model: Value) -> list[Value]:
        code, region = self.code, place.region
        if region is not None and not place.is_private:
            row = self._side_by_side(place, region)
            if row is not None:
                pointer, valid = row
                if valid is None:
                    return [code.load(pointer, model)]
                name = f"llvm.masked.load.{model.suffix}.p0"
                return [code.call(name, model, [pointer, valid, like(0, model)])]
        window = window_of(self.places, place, self.target, writes=False)
        if window is None:
            return self.gather(place, model)
        if window.fits.known == 1:
            return window.load(model)
        results = [self.values.temporary(model) for _ in range(place.count)]
        slow, end = code.label(), code.label()
        code.proceed_if(window.fits, slow, likely=True)
        for index, part in enumerate(window.load(model)):
            code.store(results[index], part)
        code.jump(end)
        code.place(slow)
        outer = self.values.enter()
        for index, part in enumerate(self.gather(place, model)):
            code.store(results[index], code.as_kind(part, model.is_float))
        self.values.leave(outer)
        code.fall_to(end)
        return [code.load(result, model) for result in results]

    def gather(self, place: Place, model: Value) -> list[Value]:
        code, region = self.code, place.region
        if region is None:
            return self._load_one_by_one(place, model)
        start, steps, size, valid = self._scattered(place, region)
        step = place.step * (self.lanes if place.is_private else 1)
        if rows.suits(place) and (place.extent > 8 or not self.target.has_masks):
            # The lanes that must not read do so at the start, or among the zeros if all are such.
            start = code.select(code.any(valid), start, self.places.schedule.at(job.ZEROS))
            offsets = code.select(valid, code.times(steps, size), like(0, steps))
            found = rows.load(self.values, place, start, offsets, model)
            return [code.select(valid, part, like(0, part)) for part in found]
        if self.target.has_masks and place.size < 4 and self.places.is_narrow(place):
            return self._gather_small(place, region, start, code.times(steps, size), valid, step)
        parts: list[Value] = []
        for index in range(place.count):
            pointers = code.offset(code.offset(start, i64(index * step)), steps, size)
            if self.target.has_masks and place.size >= 4:
                parts.append(self._gather_words(pointers, valid, model))
            else:
                # With no mask, LLVM needs no branches to do this lane by lane.
                zeros = code.splat(self.places.schedule.at(job.ZEROS), self.lanes)
                pointers = code.select(valid, pointers, zeros)
                parts.append(self._gather_words(pointers, constant(1, 1, self.lanes), model))
        return parts

    def _gather_words(self, pointers: Value, valid: Value, model: Value) -> Value:
        name = f"llvm.masked.gather.{model.suffix}.{pointers.suffix}"
        return self.code.call(name, model, [pointers, valid, like(0, model)])

    def _gather_small(
        self, place: Place, region: Region, start: Value, offsets: Value, valid: Value, step: int
    ) -> list[Value]:
        """Hardware gathers whole words only, so take the components out of those."""
        code, model = self.code, poison(32, self.lanes)
        parts: list[Value] = []
        word, word_at = model, -4
        for index in range(place.count):
            at = index * step
            if at + place.size > word_at + 4:
                word_at = at
                first = code.offset(start, i64(at))
                if region.is_padded or at + 4 <= place.extent:
                    word = self._gather_words(code.offset(first, offsets), valid, model)
                else:
                    word = self._gather_last_word(region, first, offsets, valid)
            shifted = code.binary("lshr", word, like(8 * (at - word_at), word))
            parts.append(code.resize(shifted, 8 * place.size))
        return parts

    def _gather_last_word(
        self, region: Region, first: Value, offsets: Value, valid: Value
    ) -> Value:
        """A word that might stick out of the buffer is read from further back, and shifted."""
        code = self.code
        end = code.cast("ptrtoint", code.offset(region.base, region.size), 64)
        last = code.plus(code.binary("sub", end, code.cast("ptrtoint", first, 64)), i64(-4))
        inside = code.intrinsic("smin", [offsets, code.splat(code.resize(last, 32), self.lanes)])
        word = self._gather_words(code.offset(first, inside), valid, poison(32, self.lanes))
        moved = code.binary("and", code.binary("sub", offsets, inside), like(3, word))
        return code.binary("lshr", word, code.times(moved, 8))

    def _load_one_by_one(self, place: Place, model: Value) -> list[Value]:
        code, scalar = self.code, poison(model.bits, 1, model.is_float)
        results = [self.values.table(model, -1 - index) for index in range(place.count)]
        for result in results:
            code.store(result, like(0, model))

        def load_lane(pointer: Value, lane: Value, scalars: list[Value]) -> None:
            for index, result in enumerate(results):
                part = code.load(code.offset(pointer, i64(index * place.step)), scalar)
                code.store(code.offset(result, lane, place.size), part)

        self.places.for_each_lane(place, False, [], load_lane)
        return [code.load(result, model) for result in results]

    # Stores

    def store(self, instr: Instr) -> list[Value]:
        code, values, place = self.code, self.values, self.places.of(instr.a, True)
        held = [values.get(instr.b, index) for index in range(place.count)]
        region, bits = place.region, 8 * place.size
        if region is not None and not place.terms and (self.lanes == 1 or not place.is_private):
            # The last active lane wins, as if they had stored in order.
            last = i64(0) if all(each.form.is_uniform for each in held) else self._last_lane()
            volatile = is_volatile(instr)
            for index, pointer in enumerate(self._pointers(place, region, job.TRASH)):
                each = held[index]
                part = (
                    each.parts[0]
                    if each.form.is_uniform
                    else code.extract(values.vector(each), last)
                )
                code.store(
                    pointer, part if part.bits == bits else code.resize(part, bits), 1, volatile
                )
            return []
        parts = [values.vector(each) for each in held]
        parts = [
            code.as_kind(p, parts[0].is_float) if p.bits == bits else code.resize(p, bits)
            for p in parts
        ]
        if region is not None and not place.terms:
            for index, pointer in enumerate(self._pointers(place, region, job.TRASH)):
                self._store_row(pointer, parts[index], values.active, may_rewrite=True)
        else:
            self.store_lanes(place, parts)
        return []

    def _last_lane(self) -> Value:
        code, active = self.code, self.values.active
        if active is None:
            return i64(self.lanes - 1)
        bits = code.resize(code.bits_of(active), max(self.lanes, 32))
        above = code.intrinsic("ctlz", [bits, constant(1, 1)])
        return code.resize(code.binary("sub", like(bits.bits - 1, bits), above), 64)

    def _store_row(
        self, pointer: Value, data: Value, valid: Value | None, may_rewrite: bool
    ) -> None:
        """`may_rewrite` if no other thread has the memory, so that old values can be put back."""
        code = self.code
        if valid is None:
            code.store(pointer, data)
        elif may_rewrite and not self.target.has_masks:
            code.store(pointer, code.select(valid, data, code.load(pointer, data)))
        else:
            code.call(f"llvm.masked.store.{data.suffix}.p0", None, [data, pointer, valid])

    def store_lanes(self, place: Place, parts: list[Value]) -> None:
        code, region, active = self.code, place.region, self.values.active
        if region is not None and not place.is_private:
            row = self._side_by_side(place, region)
            if row is not None:
                valid = active if row[1] is None else code.both(active, row[1])
                self._store_row(row[0], parts[0], valid, region.is_padded)
                return
        window: Window | None = window_of(self.places, place, self.target, writes=True)
        if window is None:
            self.scatter(place, parts)
        elif window.fits.known == 1:
            window.store(parts)
        else:
            slow, end = code.label(), code.label()
            code.proceed_if(window.fits, slow, likely=True)
            window.store(parts)
            code.jump(end)
            code.place(slow)
            outer = self.values.enter()
            self.scatter(place, parts)
            self.values.leave(outer)
            code.fall_to(end)

    def scatter(self, place: Place, parts: list[Value]) -> None:
        code, region = self.code, place.region
        step = place.step * (self.lanes if place.is_private else 1)
        is_native = self.target.has_masks and place.size >= 4
        if region is not None and rows.suits(place) and (place.extent > 8 or not is_native):
            start, steps, size, valid = self._scattered(place, region)
            rows.store(self.values, place, start, code.times(steps, size), valid, parts)
            return
        if region is not None and is_native:
            start, steps, size, valid = self._scattered(place, region)
            for index, part in enumerate(parts):
                pointers = code.offset(code.offset(start, i64(index * step)), steps, size)
                name = f"llvm.masked.scatter.{part.suffix}.{pointers.suffix}"
                code.call(name, None, [part, pointers, valid])
            return

        def store_lane(pointer: Value, lane: Value, scalars: list[Value]) -> None:
            for index in range(place.count):
                code.store(code.offset(pointer, i64(index * step)), scalars[index])

        self.places.for_each_lane(place, True, parts, store_lane)
