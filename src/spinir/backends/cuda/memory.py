"""Loads, stores, atomics and fences. What is out of bounds reads zero or is dropped."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Final, final

from spinir.backends.addressing import component_size
from spinir.backends.cuda import ptx
from spinir.backends.cuda.flattening import predicate_of
from spinir.backends.cuda.grouping import Group
from spinir.backends.cuda.places import Place, Places
from spinir.backends.cuda.values import Slot
from spinir.backends.llvm.atomics import INTEGER_UPDATES, exchange
from spinir.backends.llvm.code import POINTER, Value, constant, i64, like, poison
from spinir.nir import derefs, modes, op
from spinir.nir.aliasing import is_observable
from spinir.nir.arithmetic import mask
from spinir.nir.ir import Instr

_UPDATES: Final = INTEGER_UPDATES | {"fadd": "fadd", "fmin": "fmin", "fmax": "fmax"}
_IN_WORKGROUP: Final = ("WORKGROUP", "SUBGROUP", "INVOCATION")


@final
class Memory:
    def __init__(self, places: Places) -> None:
        self.places = places
        self.values = places.values
        self.code = places.code
        self.atomics: set[tuple[int, int]] = set()  # each slot with the size of an atomic on it
        self.writes_addresses = False

    def load(self, instr: Instr) -> list[Value]:
        return self._load(instr, self._place(instr))

    def store(self, instr: Instr) -> None:
        self._store(instr, self._place(instr))

    def group(self, group: Group) -> None:
        """Where all is well, the members are plain accesses, which LLVM merges into wide ones."""
        code, values, members = self.code, self.values, group.members
        apart = [self._place(member) for member in members]
        start = code.plus(apart[0].base, i64(apart[0].shift - group.offsets[0]))
        is_well = code.compare("eq", code.binary("and", start, i64(group.alignment - 1)), i64(0))
        for place in apart:
            is_well = code.both(is_well, place.fits)
        results = [
            [Slot(values, poison(member.shape.bits)) for _ in range(member.shape.components)]
            for member in members
        ]
        wide, narrow, end = code.label(), code.label(), code.label()
        code.branch(is_well, wide, narrow, likely=True)
        code.place(wide)
        whole = Place(self.places.pointer(start), 0, constant(1, 1))
        whole.alignment = group.alignment
        self._members(members, [_further(whole, offset) for offset in group.offsets], results)
        code.jump(end)
        code.place(narrow)
        self._members(members, apart, results)
        code.fall_to(end)
        for member, slots in zip(members, results, strict=True):
            values.define(member, [slot.load() for slot in slots])

    def _members(
        self, members: list[Instr], places: list[Place], results: list[list[Slot]]
    ) -> None:
        for member, place, slots in zip(members, places, results, strict=True):
            if member.op is op.store_deref:
                self._store(member, place)
            else:
                for slot, part in zip(slots, self._load(member, place), strict=True):
                    slot.store(part)

    def _place(self, access: Instr) -> Place:
        is_load, predicate = access.op is op.load_deref, predicate_of(access)
        place = self.places.of(access.a, writes=False) if is_load else self._written(access.a)
        if predicate is not None and not (is_load and access.a.mode is modes.FUNCTION_TEMP):
            place.fits = self.code.both(place.fits, self.values.get(predicate))
        return place

    def _load(self, instr: Instr, place: Place) -> list[Value]:
        code = self.code
        parts: list[Value] = []
        for run, model in self._runs(instr.a, place):
            if run.base.bits == POINTER or run.fits.known:
                whole = self._plain_load(instr, run, model)
            else:
                whole = self._predicated_load(instr, run, model)
            parts += [code.extract(whole, i64(index)) for index in range(model.lanes)]
        if instr.shape.bits == 1:
            return [code.compare("ne", part, like(0, part)) for part in parts]
        return parts

    def _store(self, instr: Instr, place: Place) -> None:
        code, parts = self.code, self.values.all_of(instr.b)
        if instr.b.shape.bits == 1:
            parts = [code.resize(part, 32) for part in parts]
        for run, model in self._runs(instr.a, place):
            whole, parts = code.join(parts[: model.lanes]), parts[model.lanes :]
            if run.base.bits == POINTER:
                self._plain_store(instr, run, whole)
            else:
                self._predicated_store(instr, run, whole)

    def array_length(self, instr: Instr) -> Value:
        code, addressing = self.code, self.places.storage.addressing
        address = addressing.of(instr.a)
        stride = max(addressing.layout.stride(instr.a.type, address.member), 1)
        size, start = self.places.buffer(address)[1], self.places.wide_offset(address)
        count = code.binary("udiv", code.intrinsic("usub.sat", [size, start]), i64(stride))
        bits = instr.shape.bits
        return code.resize(code.intrinsic("umin", [count, i64(mask(bits))]), bits)

    def _written(self, deref: Instr) -> Place:
        self.writes_addresses |= deref.mode is modes.GLOBAL
        return self.places.of(deref, writes=True)

    def _runs(self, deref: Instr, place: Place) -> list[tuple[Place, Value]]:
        """The contiguous parts of an access, with their types."""
        size, count = component_size(deref.type), deref.type.shape.components
        step = self.places.storage.addressing.of(deref).component_stride
        if step == size:
            return [(place, poison(8 * size, count))]
        return [(_further(place, index * step), poison(8 * size)) for index in range(count)]

    def _guarded(self, fits: Value, model: Value, access: Callable[[], Value]) -> Value:
        if fits.known == 1:
            return access()
        code, result, end = self.code, Slot(self.values, model), self.code.label()
        result.store(like(0, model))
        code.proceed_if(fits, end)
        result.store(access())
        code.fall_to(end)
        return result.load()

    # Through LLVM, which can prove indices into variables in range, and then merge accesses.

    def _plain_load(self, instr: Instr, place: Place, model: Value) -> Value:
        code, pointer = self.code, self.places.pointer(place.base, place.shift)
        how = "load volatile" if _is_volatile(instr) else "load"
        text = f"{how} {model.type}, {pointer.typed}, align {place.alignment}"
        if self.places.is_constant(instr):
            text += ", !invariant.load !{}"
        return self._guarded(place.fits, model, lambda: code.value(text, model))

    def _plain_store(self, instr: Instr, place: Place, value: Value) -> None:
        code, end = self.code, self.code.label()
        pointer = self.places.pointer(place.base, place.shift)
        code.proceed_if(place.fits, end)
        code.store(pointer, value, place.alignment, _is_volatile(instr))
        code.fall_to(end)

    # Under a predicate, which leaves the block whole, so that its loads can be in flight together.

    def _predicated_load(self, instr: Instr, place: Place, model: Value) -> Value:
        code, is_constant = self.code, self.places.is_constant(instr)
        how = "global.nc" if is_constant else "volatile.global" if _is_volatile(instr) else "global"
        word, transfers = _transfers(place, model)
        words: list[Value] = []
        for shift, count in transfers:
            text = "".join([f"mov.b{max(word.bits, 32)} ${i}, 0; " for i in range(count)])
            type, registers = _operands(word, count)
            text += f"@${count} ld.{how}{type} {registers}, [${count + 1}+{shift}];"
            results = [poison(max(word.bits, 32))] * count
            effects = ptx.PURE if is_constant else ptx.READS
            words += ptx.instruction(code, text, results, [place.fits, place.base], effects)
        if word.bits < 32:  # so that LLVM does not clear the upper bits again
            for each in words:
                code.call(
                    "llvm.assume", None, [code.compare("ule", each, like(mask(word.bits), each))]
                )
        return code.bitcast(code.join([code.resize(each, word.bits) for each in words]), model)

    def _predicated_store(self, instr: Instr, place: Place, value: Value) -> None:
        code, how = self.code, "volatile.global" if _is_volatile(instr) else "global"
        word, transfers = _transfers(place, value)
        whole = code.bitcast(value, word)
        words = [code.extract(whole, i64(index)) for index in range(word.lanes)]
        for shift, count in transfers:
            sources, words = words[:count], words[count:]
            sources = [code.resize(each, max(word.bits, 16)) for each in sources]
            type, registers = _operands(word, count)
            text = f"@${count} st.{how}{type} [${count + 1}+{shift}], {registers};"
            ptx.instruction(code, text, [], [*sources, place.fits, place.base], ptx.WRITES)

    # Atomics

    def atomic(self, instr: Instr) -> list[Value]:
        places, size = self.places, component_size(instr.a.type)
        is_load = instr.op is op.deref_atomic_load
        place = places.of(instr.a, writes=False) if is_load else self._written(instr.a)
        variable = derefs.variable_of(instr.a)
        if variable is not None and variable.mode is modes.SSBO:
            self.atomics.add((places.program.slot_index(variable), size))
        places.require_alignment(place, size)
        step = places.storage.addressing.of(instr.a).component_stride
        if _orders(instr, "REL"):
            self.fence(instr)
        results = [
            self._one_atomic(instr, _further(place, index * step), index)
            for index in range(instr.a.type.shape.components)
        ]
        if _orders(instr, "ACQ"):
            self.fence(instr)
        return results

    def _one_atomic(self, instr: Instr, place: Place, component: int) -> Value:
        code, name = self.code, instr.str_attr("atomic_op")
        model = poison(instr.a.type.shape.bits, 1, name.startswith("f"))
        pointer, size = self.places.pointer(place.base, place.shift), model.bits // 8
        data = [code.as_kind(self.values.get(x, component), model.is_float) for x in instr.srcs[1:]]
        scope = "block" if instr.a.mode is modes.SHARED else "device"
        relaxed = f'syncscope("{scope}") monotonic'

        def access() -> Value:
            if instr.op is op.deref_atomic_load:
                return code.load(pointer, model, size, volatile=True)
            if instr.op is op.deref_atomic_store:
                code.store(pointer, data[0], size, volatile=True)
                return data[0]
            if instr.op is op.deref_atomic_swap:
                return exchange(code, pointer, data[0], data[1], f"{relaxed} monotonic")
            text = f"atomicrmw {_UPDATES[name]} {pointer.typed}, {data[0].typed}"
            return code.value(f"{text} {relaxed}", model)

        return self._guarded(place.fits, model, access)

    def fence(self, instr: Instr) -> None:
        scope = "gpu" if reaches_other_workgroups(instr) else "cta"
        ptx.instruction(self.code, f"fence.acq_rel.{scope};", [], [], ptx.WRITES)


def reaches_other_workgroups(instr: Instr) -> bool:
    """Of the ordering that a barrier or an atomic asks for."""
    is_wide = instr.str_attr("memory_scope") not in _IN_WORKGROUP
    return is_wide and instr.str_attr("mem_modes") not in ("", "shared")


def _orders(atomic: Instr, direction: str) -> bool:
    semantics = atomic.str_attr("mem_semantics")
    return direction in semantics or "SEQ_CST" in semantics


def _is_volatile(access: Instr) -> bool:
    return access.a.mode in (modes.SSBO, modes.GLOBAL, modes.SHARED) and is_observable(access)


def _further(place: Place, distance: int) -> Place:
    moved = Place(place.base, place.shift + distance, place.fits)
    moved.alignment = math.gcd(place.alignment, distance)
    return moved


def _transfers(place: Place, model: Value) -> tuple[Value, list[tuple[int, int]]]:
    """A value as a vector of words, and the shift and number of words of each instruction."""
    total = model.bits // 8 * model.lanes
    size = math.gcd(total, place.alignment, 8 if model.bits == 64 else 4)
    transfers: list[tuple[int, int]] = []
    done = 0
    while done < total:
        width = min(place.alignment, 1 << (total - done).bit_length() - 1) if size >= 4 else size
        transfers.append((place.shift + done, width // size))
        done += width
    return poison(8 * size, total // size), transfers


def _operands(word: Value, count: int) -> tuple[str, str]:
    if count == 1:
        return f".u{word.bits}", "$0"
    return f".v{count}.u{word.bits}", "{" + ", ".join([f"${i}" for i in range(count)]) + "}"
