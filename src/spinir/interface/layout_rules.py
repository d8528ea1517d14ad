"""Which of Vulkan's sets of layout rules the offsets and strides of each block call for."""

from collections.abc import Iterator
from typing import Final, final

from spinir.errors import printable
from spinir.interface.demand import Demand
from spinir.interface.descriptors import BLOCK
from spinir.interface.module import Module, number_of
from spinir.limits import MAX_TYPE_DEPTH
from spinir.spirv import opcodes as spv

_OFFSET: Final = number_of("Decoration", "Offset")
_ARRAY_STRIDE: Final = number_of("Decoration", "ArrayStride")
_MATRIX_STRIDE: Final = number_of("Decoration", "MatrixStride")
_ROW_MAJOR: Final = number_of("Decoration", "RowMajor")
_LAID_OUT: Final = [
    "Uniform",
    "StorageBuffer",
    "PushConstant",
    "ShaderRecordBufferKHR",
    "Workgroup",
]
_SCALAR: Final = "scalarBlockLayout"
_ROW: Final = 16  # bytes, which a vector may not straddle


def demands(module: Module) -> Iterator[Demand]:
    std430 = _Rules(module, extended=False, relaxed=False)
    relaxed = _Rules(module, extended=False, relaxed=True)
    std140 = _Rules(module, extended=True, relaxed=True)
    for word in module.where_any([spv.OpVariable, spv.OpTypePointer]):
        pointer = module.type_of(word) or word
        storage_class = module.storage_class(pointer)
        type = module.pointee(pointer)
        if word != pointer and storage_class in _LAID_OUT:
            type = module.without_arrays(type)
        elif word != pointer or storage_class != "PhysicalStorageBuffer":
            continue
        is_block = module.decoration(type, BLOCK) != 0
        if storage_class == "Workgroup" and not is_block:
            continue
        if fault := std430.fault(type):
            if relaxed.fault(type):
                is_shared = storage_class == "Workgroup"
                feature = "workgroupMemoryExplicitLayoutScalarBlockLayout" if is_shared else _SCALAR
                yield Demand(relaxed.fault(type), [feature], word)
                continue
            yield Demand(fault, ["VK_VERSION_1_1", "VK_KHR_relaxed_block_layout", _SCALAR], word)
        if storage_class == "Uniform" and is_block and (fault := std140.fault(type)):
            yield Demand(fault, ["uniformBufferStandardLayout", _SCALAR], word)


@final
class _Shape:
    """A type as a member has it. `step` is an array's or a matrix's stride."""

    def __init__(self, alignment: int, size: int, step: int = 0) -> None:
        self.alignment = alignment
        self.size = size
        self.step = step


@final
class _Rules:
    """Base alignment, or the `extended` one of uniform buffers. `relaxed` lets vectors pack."""

    def __init__(self, module: Module, extended: bool, relaxed: bool) -> None:
        self._module = module
        self._least = _ROW if extended else 1  # alignment of a struct, an array or a matrix
        self._relaxed = relaxed
        self._shapes: dict[int, _Shape] = {}
        self._faults: dict[tuple[int, int], str] = {}
        self._depth = 0

    def fault(self, type: int) -> str:
        """The first offset or stride in a type that breaks the rules, in words, or ""."""
        if self._module.opcode(type) == spv.OpTypeStruct:
            return self._struct_fault(type, 0)
        return self._inner_fault(type, 0, 0, 0)

    def _member(self, struct: int, index: int) -> int:
        type = self._module.follow(struct, 2 + index)
        is_pointer = self._module.opcode(type) == spv.OpTypePointer  # may be declared ahead
        return type if type < struct or is_pointer else 0

    def _shape(self, type: int, struct: int, index: int) -> _Shape:
        module = self._module
        opcode = module.opcode(type)
        scalar = module.width(type) // 8 or 8  # a pointer has no width
        if self._depth > MAX_TYPE_DEPTH:
            return _Shape(1, 0)
        if opcode == spv.OpTypeVector:
            return _vector(scalar, module.operand(type, 3))
        if opcode == spv.OpTypeMatrix:
            count, length = module.operand(type, 3), module.operand(module.element(type), 3)
            if module.decoration(struct, _ROW_MAJOR, index):
                count, length = length, count
            step = module.member_number(struct, _MATRIX_STRIDE, index)
            return self._row(_vector(scalar, length), count, step)
        if not module.is_array(type) and opcode != spv.OpTypeStruct:
            return _Shape(scalar, scalar)
        self._depth += 1
        shape = self._array(type, struct, index) if module.is_array(type) else self._struct(type)
        self._depth -= 1
        return shape

    def _array(self, type: int, struct: int, index: int) -> _Shape:
        module = self._module
        element = self._shape(module.element(type), struct, index)
        step = module.operand(module.decoration(type, _ARRAY_STRIDE), 3)
        length = max(module.constant(module.follow(type, 3)), 1)
        return self._row(element, length, step)

    def _row(self, element: _Shape, length: int, step: int) -> _Shape:
        return _Shape(max(element.alignment, self._least), (length - 1) * step + element.size, step)

    def _struct(self, struct: int) -> _Shape:
        if struct not in self._shapes:
            whole = _Shape(self._least, 0)
            for offset, index in self._members(struct):
                shape = self._shape(self._member(struct, index), struct, index)
                whole.alignment = max(whole.alignment, shape.alignment)
                whole.size = max(whole.size, offset + shape.size)
            self._shapes[struct] = whole
        return self._shapes[struct]

    def _members(self, struct: int) -> list[tuple[int, int]]:
        module = self._module
        indices = [
            i for i in range(module.count(struct) - 2) if module.decoration(struct, _OFFSET, i)
        ]
        return sorted([(module.member_number(struct, _OFFSET, i), i) for i in indices])

    def _struct_fault(self, struct: int, start: int) -> str:
        key = (struct, start % _ROW)
        if key not in self._faults and self._depth <= MAX_TYPE_DEPTH:
            self._depth += 1
            self._faults[key] = self._first_member_fault(struct, start)
            self._depth -= 1
        return self._faults.get(key, "")

    def _first_member_fault(self, struct: int, start: int) -> str:
        module = self._module
        free = 0
        for offset, index in self._members(struct):
            type = self._member(struct, index)
            shape = self._shape(type, struct, index)
            is_vector = module.opcode(type) == spv.OpTypeVector
            fits = offset % shape.alignment == 0
            if is_vector and self._relaxed:
                within = (start + offset) % _ROW
                fits = within == 0 or within + shape.size <= _ROW
            if not fits or offset < free:
                return f"{self._describe(struct, index)} at offset {offset}"
            if fault := self._inner_fault(type, start + offset, struct, index):
                return fault
            free = offset + shape.size
            if shape.step or module.opcode(type) == spv.OpTypeStruct:
                free += -free % shape.alignment
        return ""

    def _inner_fault(self, type: int, start: int, struct: int, index: int) -> str:
        module = self._module
        starts = {start % _ROW}
        for _ in range(MAX_TYPE_DEPTH):
            shape = self._shape(type, struct, index)
            if shape.step % shape.alignment:
                return f"{self._describe(struct, index)} with a stride of {shape.step}"
            if not module.is_array(type):
                break
            length = module.constant(module.follow(type, 3))
            steps = range(length if 0 < length < _ROW else _ROW)
            starts = {(one + i * shape.step) % _ROW for one in starts for i in steps}
            type = module.element(type)
        if module.opcode(type) == spv.OpTypeStruct:
            for one in sorted(starts):
                if fault := self._struct_fault(type, one):
                    return fault
        return ""

    def _describe(self, struct: int, index: int) -> str:
        module = self._module
        if not struct:
            return "an array"
        id, member = module.result(struct), str(index)
        for word in module.where(spv.OpMemberName):
            if module.operand(word, 1) == id and module.operand(word, 2) == index:
                member = module.string(word, 3) or member
        return printable(f"member {member} of {module.name(struct) or f'%{id}'}")


def _vector(scalar: int, length: int) -> _Shape:
    return _Shape(scalar * (2 if length == 2 else 4), scalar * length)
