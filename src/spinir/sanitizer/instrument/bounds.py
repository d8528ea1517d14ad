"""Finds where an access falls, and checks it against every array on the way there."""

from __future__ import annotations

from typing import Final, NamedTuple

from spinir.backends.addressing import is_descriptor_array
from spinir.nir import modes, op, opcode, types
from spinir.nir.builder import Builder
from spinir.nir.ir import Instr, Variable
from spinir.passes import synthetic
from spinir.runtime.program import Place
from spinir.sanitizer.checks import BoundsCheck
from spinir.sanitizer.instrument.frame import Frame
from spinir.sanitizer.instrument.survey import Access, Survey

# A binding's table has a row for each of its buffers: the address, the size, and the first cell.
_ROW: Final = types.numeric(types.UINT, 64, 3)
COORDINATE: Final = "coordinate"
COMPONENT: Final = "component"
DESCRIPTOR: Final = "descriptor"


class _Limit(NamedTuple):
    array: Instr | str
    position: Instr
    length: Instr
    is_runtime: bool = False  # the buffer's end sets it
    is_robust: bool = False  # robust access makes up for what lies past the buffer's end


class Located(NamedTuple):
    inside: Instr | None  # None if it surely is
    first_cell: Instr  # of its buffer
    offset: Instr | None  # in bytes, if a device address had to be looked up for it
    descriptor: Instr


def offset_in_cells(b: Builder, access: Access, cell: int) -> Instr:
    """Right for an access that is in bounds, and in a form that shows its stride between lanes."""
    address = access.address
    whole = all(part % cell == 0 for part in [address.offset, *[s.stride for s in address.steps]])
    unit = cell if whole else 1
    total = b.imm_int(address.offset // unit)
    for step in address.steps:
        index = b.resize(op.i2i if step.signed else op.u2u, step.index, 32)
        total = b.iadd(total, b.imul(index, b.imm_int(step.stride // unit)))
    return total if whole else b.udiv(total, b.imm_int(cell))


class Bounds:
    def __init__(self, frame: Frame, survey: Survey, robust: bool) -> None:
        self.frame = frame
        self.b = frame.b
        self.survey = survey
        self.robust = robust
        self.tables: dict[Place, Variable] = {}  # by the binding that each describes
        self._image_elements: set[Instr] = set()

    def check(self, access: Access) -> Located:
        b, frame, address = self.b, self.frame, access.address
        path = _path(access.instr.a)
        limits = [limit for deref in path for limit in self._limits(access, deref)]
        descriptor = b.resize(op.u2u, address.descriptor or frame.zero, 32)
        offset, first_cell = None, frame.zero
        if address.pointer is not None:
            offset, size, first_cell, descriptor = self._look_up(access, address.pointer)
        elif access.memory.places:
            _, size, first_cell = self._row(access.place, descriptor)
        else:
            size = b.imm_int(access.memory.size, 64)
        within = [self._is_within(limit) for limit in limits]
        strays = any(deref.op in (op.deref_cast, op.deref_ptr_as_array) for deref in path)
        fits = [self._fits(access, offset or self._offset(access), size)] if strays else []
        inside = synthetic.all_of(b, within + fits) if within or fits else None
        is_sampled = access.is_texel and access.instr.word not in self.survey.authored.texel_words
        if inside is not None and not is_sampled:
            with frame.only_if(b.inot(inside)):
                if access.memory.places or strays:
                    self._explain(access, limits, offset or self._offset(access), size)
                else:
                    self._report(access.instr, access, limits, [frame.zero] * 3)
        return Located(inside, first_cell, offset, descriptor)

    def check_component(self, instr: Instr) -> None:
        """For vector_extract and vector_insert."""
        b, index = self.b, instr.src(instr.arity - 1)
        self._check_one(instr, None, _Limit(COMPONENT, index, b.imm_int(instr.a.shape.components)))

    def check_image_element(self, access: Access) -> None:
        """For a load from an image's table, whose rows are the elements of a descriptor array."""
        row = access.instr.a.a
        if row.b not in self._image_elements and not (row.b.is_const and row.b.imm == 0):
            self._image_elements.add(row.b)
            limit = _Limit(DESCRIPTOR, row.b, self._length(row.a))
            self._check_one(access.instr, access, limit)

    def _check_one(self, instr: Instr, access: Access | None, limit: _Limit) -> None:
        with self.frame.only_if(self.b.inot(self._is_within(limit))):
            self._report(instr, access, [limit], [self.frame.zero] * 3)

    def _limits(self, access: Access, deref: Instr) -> list[_Limit]:
        if deref.op is not op.deref_array:
            return []
        b, array, index = self.b, deref.a, deref.b
        if is_descriptor_array(array):
            count = self._length(b.deref_struct(b.deref_var(self._table(access.place)), 0))
            return [] if access.is_texel else [_Limit(DESCRIPTOR, index, count)]
        in_binding = array.mode is modes.SSBO or array.mode is modes.UBO
        if access.is_texel and index.op is op.bcsel:  # as `synthetic.nowhere_unless` left it
            tests = _conjuncts(index.a)
            if all(test.op is op.ult for test in tests):
                return [_Limit(COORDINATE, test.a, test.b, True, True) for test in tests]
        if array.type.is_runtime_array:
            return [_Limit(array, index, self._length(array), True, True)] if in_binding else []
        if index.is_const and index.imm < array.type.length:
            return []
        return [_Limit(array, index, b.imm_int(array.type.length), False, in_binding)]

    def _length(self, array: Instr) -> Instr:
        return self.b.emit(op.deref_buffer_array_length, [array], types.SHAPE_32)

    def _is_within(self, limit: _Limit) -> Instr:
        b, bits = self.b, max(limit.position.shape.bits, 32)
        return b.ult(b.resize(op.u2u, limit.position, bits), b.resize(op.u2u, limit.length, bits))

    def _explain(self, access: Access, limits: list[_Limit], offset: Instr, size: Instr) -> None:
        """Report an access that has failed the quick test, unless it does no harm."""
        b = self.b
        fits = self._fits(access, offset, size)
        is_caught = self.robust and access.variable is not None and bool(access.memory.places)
        is_bad = b.imm_bool(False) if is_caught else b.inot(fits)
        # The last element of a runtime array may lack its padding, so there only the bytes count.
        for limit in [each for each in limits if not each.is_runtime]:
            is_broken = b.inot(self._is_within(limit))
            is_harmful = b.iand(is_broken, fits) if is_caught and limit.is_robust else is_broken
            is_bad = b.ior(is_bad, is_harmful)
        with self.frame.only_if(is_bad):
            in_bytes = [b.imm_int(len(limits)), b.u2u32(offset), b.u2u32(size)]
            self._report(access.instr, access, limits, in_bytes)

    def _report(
        self, instr: Instr, access: Access | None, limits: list[_Limit], values: list[Instr]
    ) -> None:
        """Log the outermost limit that is broken, or if none is, these values."""
        b = self.b
        for number, limit in reversed(list(enumerate(limits))):
            is_within = self._is_within(limit)
            own = [b.imm_int(number), b.resize(op.u2u, limit.position, 32), limit.length]
            values = [b.bcsel(is_within, old, new) for old, new in zip(values, own, strict=True)]
        self.frame.report(BoundsCheck(instr, access, [each.array for each in limits]), *values)

    def _offset(self, access: Access) -> Instr:
        b = self.b
        total = b.imm_int(access.address.offset, 64)
        for step in access.address.steps:
            index = b.resize(op.i2i if step.signed else op.u2u, step.index, 64)
            total = b.iadd(total, b.imul(index, b.imm_int(step.stride, 64)))
        return total

    def _fits(self, access: Access, offset: Instr, size: Instr) -> Instr:
        b = self.b
        end = b.iadd(offset, b.imm_int(access.address.extent, 64))
        return b.iand(b.ult(offset, size), b.uge(size, end))

    def _table(self, place: Place) -> Variable:
        if place not in self.tables:
            own = self.frame.new_place()
            self.tables[place] = synthetic.add_buffer(
                self.b.shader, "buffers", _ROW, own, modes.UBO
            )
        return self.tables[place]

    def _row(self, place: Place, index: Instr) -> tuple[Instr, Instr, Instr]:
        b = self.b
        address, size, cell = b.channels(b.load_deref(self.frame.item(self._table(place), index)))
        return address, size, b.u2u32(cell)

    def _look_up(self, access: Access, pointer: Instr) -> tuple[Instr, Instr, Instr, Instr]:
        """Find the array that a pointer is in: the offset there, its size, first cell and number.

        It goes by the pointer and not the whole address, so that an index which leaves one array is
        caught even if it lands in the next.
        """
        b, frame, place = self.b, self.frame, access.place
        found = frame.local("array", frame.zero)
        rows = b.deref_struct(b.deref_var(self._table(place)), 0)
        with frame.counting_to(self._length(rows)) as row:
            is_past = b.uge(pointer, self._row(place, row)[0])
            b.store_var(found, b.bcsel(is_past, row, b.load_var(found)))
        number = b.load_var(found)
        start, size, first_cell = self._row(place, number)
        return b.iadd(b.isub(pointer, start), self._offset(access)), size, first_cell, number


def _path(deref: Instr) -> list[Instr]:
    """The steps from the variable or the address down to this deref, through any casts."""
    steps = [deref]
    while steps[-1].arity and steps[-1].a.op.kind == opcode.DEREF:
        steps.append(steps[-1].a)
    return steps[::-1]


def _conjuncts(test: Instr) -> list[Instr]:
    return _conjuncts(test.a) + _conjuncts(test.b) if test.op is op.iand else [test]
