"""Where the bytes of a type lie: as its decorations say, or else by a rule.

A matrix's layout is not in its type but on the struct member that holds it, perhaps through
arrays. So the functions here take that member's decorations along with a type.
"""

from typing import final

from spinir.nir import decorations as deco
from spinir.nir import types
from spinir.nir.decorations import Decoration
from spinir.nir.types import Type


def align_up(offset: int, alignment: int) -> int:
    return (offset + alignment - 1) // alignment * alignment


def scalar_size(type: Type) -> int:
    """The bytes in one component of a scalar, vector or matrix. A boolean takes four."""
    return 4 if type.base == types.BOOL else type.shape.bits // 8


def is_row_major(member: list[Decoration]) -> bool:
    return deco.has(member, "RowMajor")


@final
class Layout:
    """Sizes, offsets and strides in bytes. Offset, ArrayStride and MatrixStride always win.

    Whatever has none is packed as in std430, or, if `scalar`, aligned only to its components.
    A runtime array has size 0, and so has an opaque type. Keep one to lay out many types.
    """

    def __init__(self, scalar: bool = False) -> None:
        self._scalar = scalar
        # Remembered, since a struct may double in size at each level of nesting.
        self._offsets: dict[Type, list[int]] = {}
        self._alignments: dict[Type, int] = {}

    def alignment(self, type: Type) -> int:
        type = type.without_arrays()
        if type.kind <= types.MATRIX:
            components = 1 if self._scalar else type.shape.components
            return scalar_size(type) * (4 if components == 3 else components)
        if type.kind == types.STRUCT:
            if type not in self._alignments:
                alignments = [self.alignment(member.type) for member in type.members]
                self._alignments[type] = max(alignments, default=1)
            return self._alignments[type]
        return type.shape.bits // 8 if type.kind == types.POINTER else 1

    def size(self, type: Type, member: list[Decoration] | None = None) -> int:
        """Up to the end of the last member of a struct, and of the last stride of an array."""
        if type.kind <= types.VECTOR:
            return scalar_size(type) * type.shape.components
        if type.kind == types.MATRIX:
            vectors = type.shape.components if is_row_major(member or []) else type.length
            return vectors * self._matrix_stride(type, member or [])
        if type.kind == types.ARRAY:
            return type.length * self.stride(type, member)
        if type.kind == types.STRUCT:
            return self._offsets_and_size(type)[-1]
        return type.shape.bits // 8 if type.kind == types.POINTER else 0

    def offset(self, struct: Type, index: int) -> int:
        return self._offsets_and_size(struct)[index]

    def stride(self, type: Type, member: list[Decoration] | None = None) -> int:
        """From one element, column or component to the next.

        The components of a column lie `component_stride` apart, which this cannot know.
        """
        if type.kind == types.ARRAY:
            element = type.element
            return type.stride or align_up(self.size(element, member), self.alignment(element))
        if type.kind == types.MATRIX and not is_row_major(member or []):
            return self._matrix_stride(type, member or [])
        return scalar_size(type)

    def component_stride(self, matrix: Type, member: list[Decoration]) -> int:
        """From one component of a matrix's column to the next."""
        return self._matrix_stride(matrix, member) if is_row_major(member) else scalar_size(matrix)

    def _matrix_stride(self, matrix: Type, member: list[Decoration]) -> int:
        count = matrix.length if is_row_major(member) else matrix.shape.components
        natural = scalar_size(matrix) * (4 if count == 3 and not self._scalar else count)
        return deco.number(member, "MatrixStride", natural)

    def _offsets_and_size(self, struct: Type) -> list[int]:
        if struct not in self._offsets:
            offsets: list[int] = []
            free = end = 0
            for member in struct.members:
                alignment = self.alignment(member.type)
                offset = deco.number(member.decorations, "Offset", align_up(free, alignment))
                offsets.append(offset)
                free = offset + self.size(member.type, member.decorations)
                end = max(end, free)
                if member.type.kind == types.STRUCT:
                    free = align_up(free, alignment)
            self._offsets[struct] = offsets + [end]
        return self._offsets[struct]
