"""Where an access goes, and whether it stays inside its buffer or variable."""

from __future__ import annotations

import math
from typing import Final, final

from spinir.backends.addressing import Address, Step, component_size
from spinir.backends.cuda import parameters
from spinir.backends.cuda.parameters import LARGEST_BUFFER, WIDEST_ACCESS, Bound, Variant
from spinir.backends.cuda.values import Slot, Values
from spinir.backends.llvm.code import POINTER, Value, constant, i64, like, poison
from spinir.backends.llvm.offsets import FAR, scaled
from spinir.backends.storage import Storage
from spinir.nir import derefs, modes, op
from spinir.nir.aliasing import is_observable
from spinir.nir.arithmetic import signed
from spinir.nir.ir import Instr, Variable
from spinir.nir.layout import align_up
from spinir.runtime.program import Program

PARAMETER: Final = Value("%parameter", POINTER)
SHARED: Final = Value("addrspacecast (ptr addrspace(3) @shared to ptr)", POINTER)
CONSTANTS: Final = Value("addrspacecast (ptr addrspace(1) @constants to ptr)", POINTER)

_BUFFERS: Final = (modes.SSBO, modes.UBO)
_FALSE: Final = constant(0, 1)
_TRUE: Final = constant(1, 1)
_MOST_ZEROED_BY_WORDS: Final = 8192
_NEAR: Final = 1 << 22  # a stride, or a constant part of an offset, that cannot upset 32 bits


@final
class Place:
    """`shift` bytes past `base`, which is a pointer or else a number that is a global address."""

    def __init__(self, base: Value, shift: int, fits: Value) -> None:
        self.base = base
        self.shift = shift
        self.fits = fits
        self.alignment = 1


@final
class Places:
    def __init__(
        self, program: Program, storage: Storage, values: Values, variant: Variant
    ) -> None:
        self.program = program
        self.storage = storage
        self.values = values
        self.code = values.code
        self.variant = variant
        self.bounds: dict[Bound, int] = {}  # with the place of each one's count
        self.tables_at = parameters.HEADER.size + parameters.push_size(program)
        self._slots_at = self.tables_at + parameters.TABLES.size
        self.parameter_size = self._slots_at + parameters.SLOT_BYTES * len(program.slots)
        self._least_sizes = parameters.least_sizes(program)
        self._locals: dict[Variable, Value] = {}

    def parameter(self, at: int, bits: int = 64) -> Value:
        return self.code.load(self.code.offset(PARAMETER, i64(at)), poison(bits), bits // 8)

    def pointer(self, base: Value, shift: int = 0) -> Value:
        """A base, as LLVM's own accesses take it."""
        code = self.code
        if base.bits != POINTER:
            made = code.value(f"inttoptr {base.typed} to ptr addrspace(1)", poison(POINTER))
            base = code.value(f"addrspacecast ptr addrspace(1) {made.name} to ptr", made)
        return code.offset(base, i64(shift))

    def of(self, deref: Instr, writes: bool) -> Place:
        address = self.storage.addressing.of(deref)
        variable, alignment = address.variable, WIDEST_ACCESS
        if variable is None:
            place = self._at_address(address, writes)
            # Nothing says more of a pointer, and the hardware faults on a misaligned one.
            self.require_alignment(place, component_size(deref.type))
            place.alignment = math.gcd(place.alignment, address.component_stride)
            return place
        if variable.mode in _BUFFERS:
            place, alignment = self._in_buffer(address), self.variant.alignment
        else:
            place = self._in_variable(address, variable)
        place.alignment = math.gcd(alignment, address.offset, *[x.stride for x in address.steps])
        return place

    def require_alignment(self, place: Place, alignment: int) -> None:
        """Count the access as out of bounds if it is not so aligned."""
        code = self.code
        if place.alignment < alignment:
            start = code.cast("ptrtoint", self.pointer(place.base, place.shift), 64)
            rest = code.binary("and", start, i64(alignment - 1))
            place.fits = code.both(place.fits, code.compare("eq", rest, i64(0)))
            place.alignment = alignment

    # Variables

    def _in_variable(self, address: Address, variable: Variable) -> Place:
        code, size = self.code, self.storage.addressing.layout.size(variable.type)
        if variable.mode is modes.FUNCTION_TEMP:
            start = self._local(variable, size)
        elif variable.mode is modes.PUSH_CONST:
            start = code.offset(PARAMETER, i64(parameters.HEADER.size))
        else:
            block = SHARED if variable.mode is modes.SHARED else CONSTANTS
            start = code.offset(block, i64(self.storage.offsets[variable]))
        if not _is_narrow(address):
            offset = self.wide_offset(address)
            return Place(code.offset(start, offset), 0, self._fits(address, offset, i64(size)))
        count, stride = self._index(address)
        limit = max((size - address.offset - address.extent) // stride + 1, 0)
        fits = self._below(count, constant(limit, 32))
        base, shift = self._split(address, count, stride)
        return Place(code.offset(start, base), shift, fits)

    def _local(self, variable: Variable, size: int) -> Value:
        """Each has memory of its own, so that LLVM can put some in registers."""
        if variable not in self._locals:
            code, here, size = self.code, self.code.out, align_up(size, 8)
            start = self._locals[variable] = self.values.allocate(f"[{size} x i8]", WIDEST_ACCESS)
            code.out = self.values.entry
            if size > _MOST_ZEROED_BY_WORDS:
                code.call("llvm.memset.p0.i64", None, [start, constant(0, 8), i64(size), _FALSE])
            else:  # LLVM's memset goes byte by byte
                for at in range(0, size, 8):
                    code.store(code.offset(start, i64(at)), i64(0), math.gcd(at, WIDEST_ACCESS))
            code.out = here
        return self._locals[variable]

    # Buffers

    def is_constant(self, load: Instr) -> bool:
        """Whether it is from a buffer that nothing writes during the dispatch."""
        variable = derefs.variable_of(load.a)
        if variable is None or load.a.mode not in _BUFFERS or is_observable(load):
            return False
        slot = self.program.slots[self.program.slot_index(variable)]
        return not (slot.written or self.variant.overlaps)

    def counted_slot(self, address: Address) -> int | None:
        """The slot that an address is in, if one index of 32 bits can be held against a count."""
        variable = address.variable
        if variable is None or variable.mode not in _BUFFERS or self.variant.wide:
            return None
        slot = self.program.slot_index(variable)
        return slot if _is_narrow(address) and not self.program.slots[slot].is_array else None

    def _in_buffer(self, address: Address) -> Place:
        code, slot = self.code, self.counted_slot(address)
        start, size = self.buffer(address)
        if slot is None:
            offset = self.wide_offset(address)
            return Place(code.plus(start, offset), 0, self._fits(address, offset, size))
        index, stride = self._index(address)
        base, shift = self._split(address, index, stride)
        end = address.offset + address.extent
        if not address.steps and end <= self._least_sizes[slot]:
            return Place(start, shift, _TRUE)
        fits = self._below(index, self._count(Bound(slot, end, stride), size))
        return Place(code.plus(start, base), shift, fits)

    def buffer(self, address: Address) -> tuple[Value, Value]:
        """The start and the size of the buffer that an address is in."""
        assert address.variable is not None
        code, slot = self.code, self.program.slot_index(address.variable)
        at = self._slots_at + parameters.SLOT_BYTES * slot
        start, size = self.parameter(at), self.parameter(at + 8)
        if not self.program.slots[slot].is_array:
            return start, size
        index = i64(0) if address.descriptor is None else self.values.get(address.descriptor)
        index = code.intrinsic("umin", [code.resize(index, 64), size])
        row = code.plus(start, code.times(index, parameters.SLOT_BYTES))
        return self._table_word(row, 0), self._table_word(row, 1)

    def _count(self, bound: Bound, size: Value) -> Value:
        """The host computes these, for as long as the parameter has room."""
        code = self.code
        if bound not in self.bounds and len(self.bounds) < parameters.MAX_BOUNDS:
            self.bounds[bound] = self.parameter_size
            self.parameter_size += 4
        if bound in self.bounds:
            return self.parameter(self.bounds[bound], 32)
        padded = code.plus(code.resize(size, 32), constant(bound.stride, 32))
        room = code.intrinsic("usub.sat", [padded, constant(bound.end, 32)])
        return code.binary("udiv", room, constant(bound.stride, 32))

    def _at_address(self, address: Address, writes: bool) -> Place:
        """Search for the last array that starts at or before it. The table's first is empty."""
        assert address.pointer is not None
        code, at = self.code, self.tables_at + parameters.ADDRESSABLE
        wanted = code.plus(code.as_int(self.values.get(address.pointer)), self.wide_offset(address))
        first, length = Slot(self.values, wanted), Slot(self.values, wanted)
        first.store(self.parameter(at))
        length.store(self.parameter(at + 8))
        top, end = code.label(), code.label()
        code.fall_to(top)
        row, count = first.load(), length.load()
        code.proceed_if(code.compare("ugt", count, i64(1)), end)
        half = code.binary("lshr", count, i64(1))
        middle = code.plus(row, code.times(half, 32))
        is_after = code.compare("uge", wanted, self._table_word(middle, 0))
        first.store(code.select(is_after, middle, row))
        length.store(code.binary("sub", count, half))
        code.jump(top)
        code.place(end)
        offset = code.binary("sub", wanted, self._table_word(row, 0))
        fits = self._fits(address, offset, self._table_word(row, 2 if writes else 1))
        return Place(code.plus(self._table_word(row, 3), offset), 0, fits)

    def _table_word(self, row: Value, index: int) -> Value:
        pointer = self.pointer(row, 8 * index)
        return self.code.value(f"load i64, {pointer.typed}, align 8, !invariant.load !{{}}", row)

    # Offsets of 32 bits

    def _index(self, address: Address) -> tuple[Value, int]:
        """The steps as one index and its stride. If they are out of range, then so is that."""
        code, steps = self.code, address.steps
        indices = [  # in a group, the sum may not have been written yet
            code.plus(code.resize(self.values.get(rest), 32), constant(addend, 32))
            for rest, addend in map(without_constant, steps)
        ]
        if len(steps) <= 1:
            return (indices[0], steps[0].stride) if steps else (constant(0, 32), 1)
        stride = math.gcd(*[step.stride for step in steps])
        total, far = constant(0, 32), -(-LARGEST_BUFFER // stride)
        for number, step in enumerate(steps):
            factor = step.stride // stride
            index = code.intrinsic("umin", [indices[number], constant(-(-far // factor), 32)])
            if number > 1:
                total = code.intrinsic("umin", [total, constant(far, 32)])
            total = code.plus(total, code.times(index, factor))
        return total, stride

    def _split(self, address: Address, index: Value, stride: int) -> tuple[Value, int]:
        """An offset that is in range, as a part that neighbours share and a constant.

        Read as signed, `x` and `c` have the true sum `x + c` whenever that index is in range.
        """
        code, shift = self.code, address.offset
        if len(address.steps) == 1:
            rest, addend = without_constant(address.steps[0])
            index, shift = code.resize(self.values.get(rest), 32), shift + addend * stride
        return code.times(code.resize(index, 64, is_signed=True), stride), shift

    def _below(self, index: Value, limit: Value) -> Value:
        if index.known is not None and limit.known is not None:
            return constant(index.known < limit.known, 1)
        return self.code.compare("ult", index, limit)

    # Offsets of 64 bits

    def wide_offset(self, address: Address) -> Value:
        code, total = self.code, i64(max(min(address.offset, FAR), -FAR))
        for step in address.steps:
            index = self.values.get(step.index)
            total = code.plus(total, scaled(code, index, step.stride, step.signed))
        return total

    def _fits(self, address: Address, offset: Value, size: Value) -> Value:
        room = self.code.intrinsic("usub.sat", [size, like(address.extent - 1, size)])
        return self.code.compare("ult", offset, room)


def _is_narrow(address: Address) -> bool:
    return 0 <= address.offset < _NEAR and all(
        not step.signed and step.index.shape.bits <= 32 and 0 < step.stride < _NEAR
        for step in address.steps
    )


def without_constant(step: Step) -> tuple[Instr, int]:
    """An index as a value and a small number that is added to it."""
    index = step.index
    if index.op is op.iadd and index.shape.bits == 32:
        for addend, rest in ((index.b, index.a), (index.a, index.b)):
            if addend.is_const and abs(signed(32, addend.imm) * step.stride) < _NEAR:
                return rest, signed(32, addend.imm)
    return index, 0
