"""Writes a group of accesses as one. If some lane has only part of it in range, they go singly."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, final

from spinir.backends.cpu import forms
from spinir.backends.cpu.groups import Group
from spinir.backends.cpu.memory import Memory
from spinir.backends.cpu.places import Place, Term
from spinir.backends.llvm.code import Value, i64, poison
from spinir.backends.llvm.offsets import FAR
from spinir.nir.ir import Instr

_SINGLY: Final = 100  # the number of our table, apart from those that a single access uses


@final
class Grouped:
    def __init__(self, memory: Memory, groups: dict[Instr, Group]) -> None:
        self.memory = memory
        self.places = memory.places
        self.values = memory.values
        self.code = memory.code
        self.groups = groups
        self._loaded: dict[Instr, list[Value]] = {}

    def _whole(self, group: Group, writes: bool) -> Place:
        place = self.places.of(group.members[0].a, writes)
        extent = group.components * place.size
        place.is_safe = place.slack >= extent - place.extent
        place.count, place.extent = group.components, extent
        return place

    def load(self, instr: Instr) -> list[Value]:
        code, values, group = self.code, self.values, self.groups[instr]
        if instr is not group.members[0]:
            return self._loaded.pop(instr)
        place = self._whole(group, False)
        is_float = values.analysis.facts[instr.index].is_float and place.size > 1
        model = poison(8 * place.size, values.lanes, is_float)
        results = [values.temporary(model) for _ in range(place.count)]
        table = values.table(poison(model.bits, model.lanes * place.count), -_SINGLY)

        def at_once() -> None:
            for index, part in enumerate(self.memory.load_lanes(place, model)):
                code.store(results[index], code.as_kind(part, is_float))

        def one(member: Place, first: Value) -> None:
            for index, part in enumerate(self.memory.gather(member, model)):
                code.store(self._cell(table, model, code.plus(first, i64(index))), part)

        def singly() -> None:
            self._each_member(group, one)
            for index, result in enumerate(results):
                code.store(result, code.load(self._cell(table, model, i64(index)), model))

        self._either(place, at_once, singly)
        parts = [code.load(result, model) for result in results]
        for member, start in zip(group.members, group.starts, strict=True):
            self._loaded[member] = parts[start : start + member.shape.components]
        return self._loaded.pop(instr)

    def store(self, instr: Instr) -> list[Value]:
        code, values, group = self.code, self.values, self.groups[instr]
        if instr is not group.members[-1]:
            return []
        place, parts = self._whole(group, True), []
        for member in group.members:
            for index in range(member.b.shape.components):
                parts.append(values.vector(values.get(member.b, index)))
        model = parts[0]
        parts = [code.as_kind(part, model.is_float) for part in parts]
        table = values.table(poison(model.bits, model.lanes * place.count), -_SINGLY)

        def one(member: Place, first: Value) -> None:
            cells = [
                self._cell(table, model, code.plus(first, i64(i))) for i in range(member.count)
            ]
            self.memory.scatter(member, [code.load(cell, model) for cell in cells])

        def singly() -> None:
            for index, part in enumerate(parts):
                code.store(self._cell(table, model, i64(index)), part)
            self._each_member(group, one)

        self._either(place, lambda: self.memory.store_lanes(place, parts), singly)
        return []

    def _cell(self, table: Value, model: Value, index: Value) -> Value:
        return self.code.offset(table, index, model.bits * model.lanes // 8)

    def _either(
        self, place: Place, at_once: Callable[[], None], singly: Callable[[], None]
    ) -> None:
        code, values = self.code, self.values
        if place.is_safe:
            at_once()
            return
        assert place.region is not None
        outside = code.both(values.active, code.negation(self.memory.in_range(place, place.region)))
        labels, end = [code.label(), code.label()], code.label()
        code.branch(code.negation(code.any(outside)), labels[0], labels[1], likely=True)
        for side, write in enumerate([at_once, singly]):
            code.place(labels[side])
            outer = values.enter()
            write()
            values.leave(outer)
            code.jump(end)
        code.place(end)

    def _each_member(self, group: Group, write: Callable[[Place, Value], None]) -> None:
        """Call `write` with a member's place and the number of its first component."""
        code = self.code
        if not group.is_even:
            for member, first in zip(group.members, group.starts, strict=True):
                place = self.places.of(group.members[0].a, False)
                place.offset = code.plus(place.offset, i64(first * place.size))
                place.count = member.a.type.shape.components
                place.extent, place.is_safe = place.count * place.size, False
                write(place, i64(first))
            return
        counter, top = self.values.temporary(i64(0)), code.label()
        code.store(counter, i64(0))
        code.fall_to(top)
        number = code.load(counter, i64(0))
        place = self._member(group, number)
        write(place, code.times(number, place.count))
        following = code.plus(number, i64(1))
        code.store(counter, following)
        code.proceed_if(code.compare("eq", following, i64(len(group.members))), top)

    def _member(self, group: Group, number: Value) -> Place:
        """The place of the member that a loop has come to."""
        code, values, first = self.code, self.values, group.members[0]
        address = self.places.storage.addressing.of(first.a)
        terms = [Term(values.get(step.index), step.stride, False) for step in address.steps]
        place = self.places.of(first.a, False)
        place.is_safe, place.terms, place.offset = False, terms, i64(min(address.offset, FAR))
        if group.moving_step < 0:
            place.offset = code.plus(place.offset, code.times(number, place.extent))
        else:
            term = terms[group.moving_step]
            added = code.splat(code.resize(number, 32), values.lanes)
            index = code.plus(code.as_int(values.vector(term.index)), added)
            term.index = values.hold(forms.varying(32), [index])
        return place
