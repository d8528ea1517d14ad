"""Keeps the LLVM values of a pack, and brings each to wherever it is used.

Most uses simply name the value. One that lies past a barrier, or outside the arm or the loop that
made it, reads it from a slot, and the store to that slot is put in after the fact. LLVM turns the
slots that no barrier crosses back into registers.
"""

from __future__ import annotations

from typing import Final, final

from spinir.backends.cpu import forms
from spinir.backends.cpu.analysis import IN_PLACE, Analysis, LoopFacts, left_behind
from spinir.backends.cpu.forms import Form
from spinir.backends.llvm.code import POINTER, Code, Value, constant, constants, i64, like, poison
from spinir.nir.ir import Instr
from spinir.nir.layout import align_up

ALIGNMENT: Final = 64
_EVERYWHERE: Final = -1  # the epoch of what is computed before any pack runs


@final
class Scope:
    """A stretch of code that its start dominates."""

    def __init__(self) -> None:
        self.is_open = True


@final
class Spot:
    """A point in the code that has been written."""

    def __init__(self, code: Code) -> None:
        self.lines = code.out
        self.index = len(code.out) - 1

    def insert(self, lines: list[str]) -> None:
        self.lines[self.index] = "\n".join([self.lines[self.index], *lines])


@final
class Held:
    """One component of a value: the first lane of each run if `form` is exact, or else a vector."""

    def __init__(self, form: Form, parts: list[Value], scope: Scope, epoch: int) -> None:
        self.form = form
        self.parts = parts
        self.scope = scope
        self.epoch = epoch
        self.era = 0  # of a copy: see `Values.forget_copies`
        self.spot: Spot | None = None
        self.mask: Value | None = None  # the lanes that were active when it was made
        self.slots: dict[tuple[LoopFacts | None, bool], Slot] = {}
        self.fetched: Held | None = None  # its last copy from a slot
        self.vector: Held | None = None  # of an exact value: its last copy as a vector


@final
class Slot:
    """Memory for a value of one form."""

    def __init__(self, form: Form, model: Value, pointers: list[Value], durable: bool) -> None:
        self.form = form
        self.model = model
        self.pointers = pointers
        self.durable = durable  # it lies in the pack's frame, and so outlives a barrier
        self.align = _alignment(model)


def _alignment(model: Value) -> int:
    size = max(model.bits * model.lanes // 8, 1)
    return min(1 << (size - 1).bit_length(), ALIGNMENT)


@final
class Values:
    """An epoch is a stretch of code with no barrier in it, which its start dominates."""

    def __init__(self, code: Code, analysis: Analysis, entry: list[str]) -> None:
        self.code = code
        self.analysis = analysis
        self.lanes = analysis.lanes
        self.entry = entry
        self.frame = poison(POINTER)
        self.frame_start: list[str] = []
        self.frame_size = 0
        self.scope = Scope()
        self.epoch = 0
        self.epoch_start: list[str] = []
        self.loop_starts: dict[LoopFacts, Spot] = {}
        self.mask: Held | None = None  # None while every lane is active
        self._held: list[list[Held]] = [[] for _ in analysis.facts]
        self._era = 0
        self._tables: dict[tuple[str, int], Value] = {}
        self._mask_form = forms.varying(1)

    def begin_epoch(self) -> None:
        self.epoch += 1
        self.epoch_start = self.code.reserve()

    @property
    def active(self) -> Value | None:
        return None if self.mask is None else self.near(self.mask).parts[0]

    def all_lanes(self) -> Value:
        """`active`, as a vector in any case."""
        return self.active or constant(1, 1, self.lanes)

    def enter(self) -> Scope:
        """Begin code that does not dominate what follows it. Return the scope to come back to."""
        outer, self.scope = self.scope, Scope()
        return outer

    def leave(self, outer: Scope) -> None:
        self.scope.is_open = False
        self.scope = outer

    def forget_copies(self) -> None:
        """For a place that the values of this scope dominate, but not all of its code."""
        self._era += 1

    # Making values

    def hold(self, form: Form, parts: list[Value]) -> Held:
        held = Held(form, parts, self.scope, self.epoch)
        if all(part.known is not None for part in parts):
            held.epoch = _EVERYWHERE
        held.spot = Spot(self.code)
        return held

    def hold_mask(self, mask: Value) -> Held:
        return self.hold(self._mask_form, [mask])

    def define(self, instr: Instr, components: list[list[Value]]) -> None:
        facts = self.analysis.facts[instr.index]
        held = [self.hold(facts.forms[index], parts) for index, parts in enumerate(components)]
        for each in held:
            if facts.level != IN_PLACE:
                each.epoch = _EVERYWHERE
            elif facts.loop is not None:
                each.mask = self.active
        self._held[instr.index] = held

    # Reading them

    def get(self, instr: Instr, component: int = 0) -> Held:
        """A value as it can be named here, with the form that the analysis gives it here."""
        components = self._held[instr.index]
        held = components[component if len(components) > 1 else 0]
        loop = left_behind(self.analysis.facts[instr.index].loop)
        return self.near(held) if loop is None else self._fetch(held, loop)

    def near(self, held: Held) -> Held:
        return held if self._is_here(held) else self._fetch(held, None)

    def _is_here(self, held: Held) -> bool:
        return held.epoch == _EVERYWHERE or (held.epoch == self.epoch and held.scope.is_open)

    def _copy(self, form: Form, parts: list[Value]) -> Held:
        made = Held(form, parts, self.scope, self.epoch)
        made.era = self._era
        return made

    def _is_fresh(self, copy: Held | None) -> bool:
        return copy is not None and copy.era == self._era and self._is_here(copy)

    def _fetch(self, held: Held, loop: LoopFacts | None) -> Held:
        code, here = self.code, self.code.out
        durable = held.epoch != self.epoch and held.epoch != _EVERYWHERE
        if loop is not None and held.epoch == _EVERYWHERE:
            return self.hold(held.form.guessed(), [self._widen(held)])
        slot = held.slots.get((loop, durable))
        if slot is None:
            slot = held.slots[loop, durable] = self._keep(held, loop, durable)
        elif held.fetched is not None and self._is_fresh(held.fetched) and len(held.slots) == 1:
            return held.fetched
        if durable:
            code.out = self.epoch_start
        fetched = held.fetched = self._copy(slot.form, self.load(slot))
        if durable:
            fetched.scope = Scope()
        code.out = here
        return fetched

    def _keep(self, held: Held, loop: LoopFacts | None, durable: bool) -> Slot:
        """Go back and store a value where it was made. Past `loop`, each lane wants its last."""
        code, here = self.code, self.code.out
        form = held.form if loop is None else held.form.guessed()
        slot = self.slot(form, held.parts[0].is_float, durable)
        code.out = []
        if loop is None:
            self._write(slot, held.parts)
        else:
            self.clear(slot)
            self.loop_starts[loop].insert(code.out)
            code.out = []
            self.blend(slot, self._widen(held), held.mask)
        assert held.spot is not None
        held.spot.insert(code.out)
        code.out = here
        return slot

    def vector(self, held: Held) -> Value:
        if not held.form.exact or self.lanes == 1:
            return held.parts[0]
        if not self._is_fresh(held.vector):
            held.vector = self._copy(held.form, [self._widen(held)])
        assert held.vector is not None
        return held.vector.parts[0]

    def _widen(self, held: Held) -> Value:
        code, form, lanes = self.code, held.form, self.lanes
        if not form.exact:
            return held.parts[0]
        if form.is_known and not form.is_flat:
            return constants([form.residue + offset for offset in form.offsets], form.bits)
        if len(held.parts) == 1:
            firsts = code.splat(held.parts[0], lanes)
        else:
            firsts = code.shuffle(
                code.join(held.parts), None, [i // form.run for i in range(lanes)]
            )
        if form.is_flat:
            return firsts
        return code.plus(code.as_int(firsts), constants(form.offsets, form.bits))

    def lane(self, held: Held, lane: int) -> Value:
        """One lane of a value, as a scalar."""
        code, form = self.code, held.form
        if not form.exact:
            return code.extract(held.parts[0], i64(lane))
        first, offset = held.parts[lane // form.run], form.offsets[lane]
        return first if offset == 0 else code.plus(code.as_int(first), constant(offset, form.bits))

    def parts_as(self, held: Held, form: Form) -> list[Value]:
        """The parts of a value, for a form that knows no more than its own."""
        if not form.exact:
            return [self.vector(held)]
        return [self.lane(held, lane) for lane in range(0, self.lanes, form.run)]

    # Slots

    def slot(self, form: Form, is_float: bool, durable: bool) -> Slot:
        code, here = self.code, self.code.out
        model = poison(form.bits, 1 if form.exact else self.lanes, is_float and form.bits >= 16)
        pointers: list[Value] = []
        code.out = self.frame_start
        for _ in range(form.runs if form.exact else 1):
            if durable:
                start = align_up(self.frame_size, _alignment(model))
                self.frame_size = start + max(model.bits * model.lanes // 8, 1)
                pointers.append(code.offset(self.frame, i64(start)))
            else:
                pointers.append(self.temporary(model))
        code.out = here
        return Slot(form, model, pointers, durable)

    def mask_slot(self, durable: bool) -> Slot:
        return self.slot(self._mask_form, False, durable)

    def temporary(self, model: Value) -> Value:
        code, here = self.code, self.code.out
        code.out = self.entry
        pointer = code.value(f"alloca {model.type}, align {_alignment(model)}", poison(POINTER))
        code.out = here
        return pointer

    def table(self, model: Value, number: int) -> Value:
        """Room for a vector that is to be indexed. It is reused, so the stack stays small."""
        key = model.type, number
        if key not in self._tables:
            self._tables[key] = self.temporary(model)
        return self._tables[key]

    def load(self, slot: Slot) -> list[Value]:
        return [self.code.load(pointer, slot.model, slot.align) for pointer in slot.pointers]

    def _write(self, slot: Slot, parts: list[Value]) -> None:
        for index, pointer in enumerate(slot.pointers):
            self.code.store(
                pointer, self.code.as_kind(parts[index], slot.model.is_float), slot.align
            )

    def store(self, slot: Slot, held: Held) -> None:
        self._write(slot, self.parts_as(held, slot.form))

    def set(self, slot: Slot, value: Value) -> None:
        self._write(slot, [value])

    def clear(self, slot: Slot) -> None:
        """Forget what a slot held, so that LLVM need not carry it here."""
        if not slot.durable:
            model = slot.model
            nothing = Value("undef", model.bits, model.lanes, model.is_float)
            self._write(slot, [nothing] * len(slot.pointers))

    def blend(self, slot: Slot, vector: Value, mask: Value | None) -> None:
        if mask is not None:
            vector = self.code.as_kind(vector, slot.model.is_float)
            vector = self.code.select(mask, vector, self.load(slot)[0])
        self._write(slot, [vector])

    def add_lanes(self, slot: Slot) -> None:
        """Add the active lanes to a mask."""
        self.set(slot, self.code.binary("or", self.load(slot)[0], self.all_lanes()))

    def no_lanes(self, slot: Slot) -> None:
        self.set(slot, like(0, slot.model))
