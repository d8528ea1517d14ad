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
        place, count = self.places.of(group.members[0].a, writes), len(group.members)
        place.is_safe = place.is_safe and place.slack >= (count - 1) * place.extent
        place.count *= count
        place.extent *= count
        return place

    def load(self, instr: Instr) -> list[Value]:
        code, values, group = self.code, self.values, self.groups[instr]
        if instr is not group.members[0]:
            return self._loaded.pop(instr)
        place, each = self._whole(group, False), instr.shape.components
        is_float = values.analysis.facts[instr.index].is_float and place.size > 1
        model = poison(8 * place.size, values.lanes, is_float)
        results = [values.temporary(model) for _ in range(place.count)]
        table = values.table(poison(model.bits, model.lanes * place.count), -_SINGLY)

        def at_once() -> None:
            for index, part in enumerate(self.memory.load_lanes(place, model)):
                code.store(results[index], code.as_kind(part, is_float))

        def singly(member: Place, number: Value) -> None:
            for index, part in enumerate(self.memory.gather(member, model)):
                code.store(
                    self._cell(table, model, code.plus(code.times(number, each), i64(index))), part
                )

        def collect() -> None:
            for index, result in enumerate(results):
                code.store(result, code.load(self._cell(table, model, i64(index)), model))

        self._either(group, place, at_once, lambda: None, singly, collect)
        parts = [code.load(result, model) for result in results]
        for number, member in enumerate(group.members):
            self._loaded[member] = parts[number * each : (number + 1) * each]
        return self._loaded.pop(instr)

    def store(self, instr: Instr) -> list[Value]:
        code, values, group = self.code, self.values, self.groups[instr]
        if instr is not group.members[-1]:
            return []
        place, each = self._whole(group, True), instr.b.shape.components
        parts = [
            values.vector(values.get(member.b, i)) for member in group.members for i in range(each)
        ]
        model = parts[0]
        parts = [code.as_kind(part, model.is_float) for part in parts]
        table = values.table(poison(model.bits, model.lanes * place.count), -_SINGLY)

        def spread() -> None:
            for index, part in enumerate(parts):
                code.store(self._cell(table, model, i64(index)), part)

        def singly(member: Place, number: Value) -> None:
            cells = [code.plus(code.times(number, each), i64(index)) for index in range(each)]
            self.memory.scatter(
                member, [code.load(self._cell(table, model, cell), model) for cell in cells]
            )

        self._either(
            group,
            place,
            lambda: self.memory.store_lanes(place, parts),
            spread,
            singly,
            lambda: None,
        )
        return []

    def _cell(self, table: Value, model: Value, index: Value) -> Value:
        return self.code.offset(table, index, model.bits * model.lanes // 8)

    def _either(
        self,
        group: Group,
        place: Place,
        at_once: Callable[[], None],
        before: Callable[[], None],
        singly: Callable[[Place, Value], None],
        after: Callable[[], None],
    ) -> None:
        code, values = self.code, self.values
        if place.is_safe:
            at_once()
            return
        assert place.region is not None
        outside = code.negation(self.memory.in_range(place, place.region))
        slow, top, end = code.label(), code.label(), code.label()
        code.proceed_if(
            code.negation(code.any(code.both(values.active, outside))), slow, likely=True
        )
        outer = values.enter()
        at_once()
        values.leave(outer)
        code.jump(end)

        code.place(slow)
        outer, counter = values.enter(), values.temporary(i64(0))
        before()
        code.store(counter, i64(0))
        code.fall_to(top)
        number = code.load(counter, i64(0))
        singly(self._member(group, number), number)
        following = code.plus(number, i64(1))
        code.store(counter, following)
        code.proceed_if(code.compare("eq", following, i64(len(group.members))), top)
        after()
        values.leave(outer)
        code.fall_to(end)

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
