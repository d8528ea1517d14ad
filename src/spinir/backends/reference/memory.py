"""Loads, stores and atomics. One that is out of bounds reads zero or is dropped."""

from __future__ import annotations

from bisect import bisect_right
from struct import Struct
from typing import Final, final

from spinir.backends.addressing import Addressing, component_size
from spinir.backends.reference.machine import ZERO, Lanes, Step, Subgroup, registers_of
from spinir.backends.storage import Storage
from spinir.nir import modes, op
from spinir.nir.arithmetic import mask, signed
from spinir.nir.ir import Instr
from spinir.runtime.program import Program

_SCALARS: Final = {1: Struct("<B"), 2: Struct("<H"), 4: Struct("<I"), 8: Struct("<Q")}
_NOWHERE: Final = memoryview(b"")
_OUTSIDE: Final = -1


@final
class Pointer:
    """A deref, decoded."""

    def __init__(self, deref: Instr, program: Program, storage: Storage) -> None:
        address = storage.addressing.of(deref)
        variable = address.variable
        self.mode = modes.GLOBAL if variable is None else variable.mode
        self.offset = address.offset
        self.steps = address.steps
        self.extent = address.extent
        self.component_stride = address.component_stride
        self.base = ZERO if address.pointer is None else address.pointer.index
        self.descriptor = ZERO if address.descriptor is None else address.descriptor.index
        self.slot = self.start = self.size = 0
        self.lane_stride = storage.private_size
        if variable is not None and variable in storage.offsets:
            self.start = storage.offsets[variable]
            self.size = storage.addressing.layout.size(variable.type)
        elif variable is not None and variable.mode is not modes.PUSH_CONST:
            self.slot = program.slot_index(variable)

    def relative(self, subgroup: Subgroup, lane: int) -> int:
        """The offset into the variable or buffer."""
        offset = self.offset
        for step in self.steps:
            index = subgroup.registers[step.index.index][lane]
            offset += (signed(step.index.shape.bits, index) if step.signed else index) * step.stride
        return offset

    def buffer(self, subgroup: Subgroup, lane: int) -> memoryview:
        elements = subgroup.workgroup.buffers[self.slot]
        index = subgroup.registers[self.descriptor][lane]
        return elements[index] if index < len(elements) else _NOWHERE

    def locate(self, subgroup: Subgroup, lane: int) -> tuple[memoryview, int]:
        """The memory that one lane reaches, and the offset into it or _OUTSIDE."""
        workgroup, mode = subgroup.workgroup, self.mode
        offset, start, size = self.relative(subgroup, lane), self.start, self.size
        if mode is modes.FUNCTION_TEMP:
            memory = subgroup.private
            start += lane * self.lane_stride
        elif mode is modes.SHARED:
            memory = workgroup.shared
        elif mode is modes.CONSTANT:
            memory = workgroup.constants
        else:
            if mode is modes.PUSH_CONST:
                memory = workgroup.push
            elif mode is modes.GLOBAL:
                offset += subgroup.registers[self.base][lane]
                piece = bisect_right(workgroup.addresses, offset) - 1
                if piece < 0:
                    return _NOWHERE, _OUTSIDE
                memory = workgroup.addressable[piece]
                offset -= workgroup.addresses[piece]
            else:
                memory = self.buffer(subgroup, lane)
            size = len(memory)
        return memory, start + offset if 0 <= offset <= size - self.extent else _OUTSIDE

    def locate_writable(self, subgroup: Subgroup, lane: int) -> tuple[memoryview, int]:
        memory, offset = self.locate(subgroup, lane)
        return memory, _OUTSIDE if self.mode is modes.GLOBAL and memory.readonly else offset


def decode_access(instr: Instr, program: Program, storage: Storage) -> Step:
    kind, pointer = instr.op, Pointer(instr.a, program, storage)
    if kind is op.deref_buffer_array_length:
        return _ArrayLength(instr, pointer, storage.addressing)
    scalar = _SCALARS[component_size(instr.a.type)]
    if kind is op.load_deref or kind is op.deref_atomic_load:
        return _Load(instr, pointer, scalar)
    if kind is op.store_deref or kind is op.deref_atomic_store:
        return _Store(instr, pointer, scalar)
    return _Atomic(instr, pointer, scalar)


@final
class _Load(Step):
    def __init__(self, instr: Instr, pointer: Pointer, scalar: Struct) -> None:
        self.pointer = pointer
        self.unpack = scalar.unpack_from
        self.results = registers_of(instr)
        self.is_boolean = instr.shape.bits == 1

    def run(self, subgroup: Subgroup, lanes: Lanes) -> None:
        pointer, unpack = self.pointer, self.unpack
        for lane in lanes:
            memory, offset = pointer.locate(subgroup, lane)
            for index, register in enumerate(self.results):
                bits = 0
                if offset != _OUTSIDE:
                    bits = unpack(memory, offset + index * pointer.component_stride)[0]
                subgroup.registers[register][lane] = min(bits, 1) if self.is_boolean else bits


@final
class _Store(Step):
    def __init__(self, instr: Instr, pointer: Pointer, scalar: Struct) -> None:
        self.pointer = pointer
        self.pack = scalar.pack_into
        self.sources = registers_of(instr.b)

    def run(self, subgroup: Subgroup, lanes: Lanes) -> None:
        pointer, pack = self.pointer, self.pack
        for lane in lanes:
            memory, offset = pointer.locate_writable(subgroup, lane)
            if offset != _OUTSIDE:
                for register in self.sources:
                    pack(memory, offset, subgroup.registers[register][lane])
                    offset += pointer.component_stride


@final
class _Atomic(Step):
    def __init__(self, instr: Instr, pointer: Pointer, scalar: Struct) -> None:
        self.instr = instr
        self.pointer = pointer
        self.scalar = scalar
        self.name = instr.str_attr("atomic_op")

    def run(self, subgroup: Subgroup, lanes: Lanes) -> None:
        instr, registers = self.instr, subgroup.registers
        for lane in lanes:
            memory, start = self.pointer.locate_writable(subgroup, lane)
            for index in range(instr.shape.components):
                old = 0
                if start != _OUTSIDE:
                    offset = start + index * self.pointer.component_stride
                    old = self.scalar.unpack_from(memory, offset)[0]
                    data = registers[instr.src(instr.arity - 1).index + index][lane]
                    if instr.op is op.deref_atomic or old == registers[instr.b.index + index][lane]:
                        self.scalar.pack_into(memory, offset, self.combine(old, data))
                registers[instr.index + index][lane] = old

    def combine(self, old: int, data: int) -> int:
        if self.name.endswith("xchg"):
            return data
        width = self.instr.shape.bits
        return op.OPS[self.name].evaluate(width, old, data) & mask(width)


@final
class _ArrayLength(Step):
    def __init__(self, instr: Instr, pointer: Pointer, addressing: Addressing) -> None:
        self.instr = instr
        self.pointer = pointer
        self.stride = max(addressing.layout.stride(instr.a.type, addressing.of(instr.a).member), 1)

    def run(self, subgroup: Subgroup, lanes: Lanes) -> None:
        pointer, largest = self.pointer, mask(self.instr.shape.bits)
        for lane in lanes:
            room = len(pointer.buffer(subgroup, lane)) - pointer.relative(subgroup, lane)
            subgroup.write(self.instr, lane, [min(max(room, 0) // self.stride, largest)])
