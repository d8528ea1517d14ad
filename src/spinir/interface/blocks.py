"""The layout of a buffer or of the push constants, for the host: as fields, or as a NumPy dtype."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final, final

from spinir.errors import Unsupported, printable
from spinir.nir import decorations as deco
from spinir.nir import types
from spinir.nir.decorations import Decoration
from spinir.nir.layout import Layout, is_row_major, scalar_size
from spinir.nir.types import Type

if TYPE_CHECKING:
    import numpy as np

_MAX_FIELDS: Final = 1 << 18  # nested structs can spell out more than memory holds
_MAX_DTYPE_BYTES: Final = (1 << 31) - 1  # NumPy's own limit


def type_name(type: Type) -> str:
    """A type as GLSL writes it."""
    lengths = ""
    while type.kind == types.ARRAY:
        lengths += "[]" if type.is_runtime_array else f"[{type.length}]"
        type = type.element
    if type.kind == types.STRUCT:
        return (type.name or "struct") + lengths
    if type.kind == types.POINTER:
        return "pointer" + lengths
    return (type.name or repr(type)) + lengths


@final
class Field:
    """A member of a struct. `offset` counts from the start of that struct.

    `members` are those of a struct, or of the structs in an array. Strides are 0 where they do
    not apply. A member with no name is called `f0`, `f1` and so on.
    """

    def __init__(self, name: str, struct: Type, index: int, layout: Layout) -> None:
        member = struct.members[index]
        self.name = name
        self.type = member.type
        self.decorations = member.decorations
        self.offset = layout.offset(struct, index)
        self.size = layout.size(member.type, member.decorations)
        is_array = member.type.kind == types.ARRAY
        self.array_stride = layout.stride(member.type, member.decorations) if is_array else 0
        self.matrix_stride = deco.number(member.decorations, "MatrixStride", 0)
        self.row_major = is_row_major(member.decorations)
        self._layout = layout

    @property
    def members(self) -> list[Field]:
        return _fields(self.type.without_arrays(), self._layout)

    def to_json(self) -> dict[str, object]:
        described: dict[str, object] = {
            "name": self.name,
            "type": type_name(self.type),
            "offset": self.offset,
            "size": self.size,
        }
        if self.array_stride:
            described["array_stride"] = self.array_stride
        if self.matrix_stride:
            described |= {"matrix_stride": self.matrix_stride, "row_major": self.row_major}
        if members := self.members:
            described["members"] = [member.to_json() for member in members]
        return described

    def __repr__(self) -> str:
        return f"<Field {type_name(self.type)} {self.name} at {self.offset}>"


def _fields(struct: Type, layout: Layout) -> list[Field]:
    fields: dict[str, Field] = {}
    for index in range(struct.length if struct.kind == types.STRUCT else 0):
        name = struct.members[index].name or f"f{index}"
        while name in fields:
            name += f"_{index}"
        fields[name] = Field(name, struct, index, layout)
    return list(fields.values())


def _field_count(type: Type, counts: dict[Type, int]) -> int:
    struct = type.without_arrays()
    if struct.kind == types.STRUCT and struct not in counts:
        counts[struct] = sum([1 + _field_count(one.type, counts) for one in struct.members])
    return counts.get(struct, 0)


@final
class Block:
    """A struct that the host fills. `size` leaves out a runtime array at its end."""

    def __init__(self, type: Type, layout: Layout) -> None:
        self.name = type.name
        self.type = type
        self.size = layout.size(type)
        self._layout = layout

    @property
    def members(self) -> list[Field]:
        if _field_count(self.type, {}) > _MAX_FIELDS:
            raise Unsupported(f"block {printable(self.name)} has over {_MAX_FIELDS} fields in all")
        return _fields(self.type, self._layout)

    @property
    def runtime_stride(self) -> int:
        """The bytes for each element of the runtime array, or 0 if there is none."""
        if not self.type.members or not self.type.members[-1].type.is_runtime_array:
            return 0
        last = self.type.members[-1]
        return self._layout.stride(last.type, last.decorations)

    def size_with(self, length: int) -> int:
        """The bytes that the block takes with `length` elements in its runtime array."""
        return self.size + length * self.runtime_stride

    @property
    def dtype(self) -> np.dtype[np.void]:
        """A structured dtype for the whole block, with its runtime array empty."""
        return self.dtype_with(0)

    def dtype_with(self, length: int) -> np.dtype[np.void]:
        """The same, with `length` elements in the runtime array.

        A matrix is an array of its columns, or of its rows if it is row-major. Where a stride is
        wider than the numbers in it, the element is a padded struct with the one field `value`.
        """
        import numpy as np

        size = self.size_with(length)
        if size > _MAX_DTYPE_BYTES:
            raise Unsupported(
                f"block {printable(self.name)} is too large for a dtype: {size} bytes"
            )
        spec = _DtypeSpec(self._layout, length).struct(self.members, size)
        dtype: np.dtype[np.void] = np.dtype(spec)  # type: ignore[call-overload]
        return dtype

    def to_json(self) -> dict[str, object]:
        members = [member.to_json() for member in self.members]
        return {"name": self.name, "size": self.size, "members": members}

    def __repr__(self) -> str:
        return f"<Block {self.name} of {self.size} bytes>"


@final
class _DtypeSpec:
    """Builds the nested dicts and tuples from which NumPy makes a dtype."""

    def __init__(self, layout: Layout, runtime_length: int) -> None:
        self._layout = layout
        self._runtime_length = runtime_length

    def struct(self, fields: list[Field], size: int) -> dict[str, object]:
        return {
            "names": [field.name for field in fields],
            "formats": [self._value(field.type, field.decorations) for field in fields],
            "offsets": [field.offset for field in fields],
            "itemsize": size,
        }

    def _value(self, type: Type, member: list[Decoration]) -> object:
        layout = self._layout
        if type.kind == types.STRUCT:
            return self.struct(_fields(type, layout), layout.size(type))
        if type.kind == types.ARRAY:
            length = self._runtime_length if type.is_runtime_array else type.length
            element, stride = type.element, layout.stride(type, member)
            if element.kind == types.STRUCT:
                return self.struct(_fields(element, layout), stride), (length,)
            return _row(self._value(element, member), layout.size(element, member), stride, length)
        if type.kind > types.MATRIX:
            return f"<u{layout.size(type) or 8}"
        letter = {types.INT: "i", types.FLOAT: "f"}.get(type.base, "u")  # NumPy has no bfloat16
        scalar = f"<{letter}{scalar_size(type)}"
        if type.kind == types.MATRIX:
            rows, columns = type.shape.components, type.length
            count, width = (rows, columns) if is_row_major(member) else (columns, rows)
            stride = layout.size(type, member) // count
            return _row((scalar, (width,)), width * scalar_size(type), stride, count)
        return scalar if type.kind == types.SCALAR else (scalar, (type.length,))


def _row(element: object, size: int, stride: int, length: int) -> object:
    if stride > size:
        element = {"names": ["value"], "formats": [element], "itemsize": stride}
    return element, (length,)
