"""The types of a script's data, and where their values lie in memory."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spinir.amber.words import Line, Number
from spinir.nir.formats import Format, find_format

Bytes = NDArray[np.uint8]

MOST_BYTES = 1 << 31  # of a buffer
_MOST_FIELDS = 1 << 16  # of a type

_SCALARS = {
    **{f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
    "float16": "float16",
    "float": "float32",
    "double": "float64",
}
_GLSL_SCALARS = {"int": "int32", "uint": "uint32", "float": "float32", "double": "float64"}
_GLSL_PREFIXES = {"": "float32", "d": "float64", "i": "int32", "u": "uint32", "f16": "float16"}
_GLSL_PREFIXES |= {
    f"{name[0]}{name.partition('int')[2]}": name for name in _SCALARS if "int" in name
}
_NUMERIC_FORMATS = {"i": "SINT SNORM SSCALED", "u": "UINT UNORM USCALED SRGB", "f": "SFLOAT UFLOAT"}


@dataclass(frozen=True)
class Field:
    offset: int
    dtype: np.dtype[Any]
    component: int = 0  # its place in its vector or column


@dataclass(frozen=True)
class Layout:
    """One element of a buffer. `size` counts the padding after `end`, where the values stop."""

    fields: tuple[Field, ...]
    size: int
    alignment: int
    end: int

    def repeated(self, count: int, stride: int, alignment: int) -> "Layout":
        fields = [
            replace(f, offset=f.offset + i * stride) for i in range(count) for f in self.fields
        ]
        return Layout(tuple(fields), count * stride, alignment, count * stride)

    def size_of(self, values: int) -> int:
        """The bytes of the whole elements that hold this many values."""
        return -(-values // len(self.fields)) * self.size

    def place(self, index: int) -> Field:
        """Where a value lies, counting through one element after another."""
        element, position = divmod(index, len(self.fields))
        field = self.fields[position]
        return replace(field, offset=field.offset + element * self.size)

    def columns(self, data: Bytes, values: int) -> list[NDArray[Any]]:
        """Views of the first `values` values in `data`: one for each field."""
        counts = [len(range(i, values, len(self.fields))) for i in range(len(self.fields))]
        return [
            np.ndarray(count, field.dtype, data, field.offset, self.size)
            for field, count in zip(self.fields[:values], counts, strict=False)
        ]

    def write(self, data: Bytes, values: Sequence[Number]) -> None:
        for i, column in enumerate(self.columns(data, len(values))):
            column[:] = stored(values[i :: len(self.fields)], column.dtype)

    def check(self, line: Line, values: Sequence[Number]) -> None:
        for i, field in enumerate(self.fields):
            for value in values[i :: len(self.fields)] if field.dtype.kind != "f" else ():
                if isinstance(value, float) and not value.is_integer():
                    raise line.error(f"{value} is not a value of type {field.dtype}")


def stored(values: Sequence[Number], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Numbers as Amber stores them: integers wrap, and a float16 is rounded toward zero."""
    if dtype.kind != "f":
        return np.array([int(value) % (1 << 64) for value in values], np.uint64).astype(dtype)
    with np.errstate(over="ignore"):
        if dtype.itemsize > 2:
            return np.array(values, np.float64).astype(dtype)
        single = np.array(values, np.float32)
        half = single.astype(dtype)
    return np.where(abs(half) > abs(single), np.nextafter(half, np.float16(0)), half)


def _round_up(size: int, alignment: int) -> int:
    return -(-size // alignment) * alignment


@dataclass(frozen=True)
class Numeric:
    """A scalar, a vector or a matrix."""

    dtype: str
    rows: int = 1
    columns: int = 1

    def layout(self, std140: bool, matrix_stride: int = 0) -> Layout:
        dtype = np.dtype(self.dtype)
        fields = tuple(Field(i * dtype.itemsize, dtype, i) for i in range(self.rows))
        size = dtype.itemsize * (4 if self.rows == 3 else self.rows)
        column = Layout(fields, size, size, dtype.itemsize * self.rows)
        if self.columns == 1:
            return column
        alignment = _round_up(size, 16 if std140 else 1)
        return column.repeated(self.columns, matrix_stride or alignment, alignment)


@dataclass(frozen=True)
class Texel:
    """A Vulkan format. Its values are the stored integers, and a packed texel is one value."""

    name: str
    channels: str
    dtypes: tuple[str, ...]

    def layout(self, std140: bool, matrix_stride: int = 0) -> Layout:
        if self.channels == "RGB" and len(self.dtypes) == 3:
            return Numeric(self.dtypes[0], 3).layout(std140)
        fields, size = [], 0
        for i, dtype in enumerate(self.dtypes):
            fields.append(Field(size, np.dtype(dtype), i))
            size += fields[-1].dtype.itemsize
        return Layout(tuple(fields), size, size, size)


@dataclass(frozen=True)
class Array:
    element: "DataType"
    length: int
    stride: int = 0

    def layout(self, std140: bool, matrix_stride: int = 0) -> Layout:
        element = self.element.layout(std140, matrix_stride)
        alignment = _round_up(element.alignment, 16 if std140 else 1)
        stride = self.stride or _round_up(element.size, alignment)
        return element.repeated(self.length, stride, alignment)


@dataclass(frozen=True)
class Member:
    type: "DataType"
    offset: int | None
    matrix_stride: int


@dataclass(frozen=True)
class Struct:
    members: tuple[Member, ...]
    stride: int

    def layout(self, std140: bool, matrix_stride: int = 0) -> Layout:
        fields: list[Field] = []
        end, alignment = 0, 16 if std140 else 1
        for member in self.members:
            inner = member.type.layout(std140, member.matrix_stride)
            offset = _round_up(end, inner.alignment) if member.offset is None else member.offset
            fields += [replace(field, offset=offset + field.offset) for field in inner.fields]
            end, alignment = max(end, offset + inner.end), math.lcm(alignment, inner.alignment)
        size = self.stride or _round_up(end, alignment)
        return Layout(tuple(fields), size, alignment, size)


DataType = Numeric | Texel | Array | Struct


def _field_count(type: DataType) -> int:
    if isinstance(type, Array):
        return type.length * _field_count(type.element)
    if isinstance(type, Struct):
        return sum([_field_count(member.type) for member in type.members])
    return len(type.layout(False).fields)


def check_type(line: Line, type: DataType) -> None:
    if not 0 < _field_count(type) <= _MOST_FIELDS:
        raise line.error(f"a type must hold from 1 to {_MOST_FIELDS} values")
    layout = type.layout(False)
    if max([field.offset + field.dtype.itemsize for field in layout.fields]) > layout.size:
        raise line.error("a stride is too small for what it steps over")


def texel_named(name: str) -> Texel | None:
    found = re.fullmatch(r"((?:[RGBADSXE]\d+_?)+)_([A-Z]+)(?:_PACK(8|16|32))?", name)
    kinds = [
        kind for kind, names in _NUMERIC_FORMATS.items() if found and found[2] in names.split()
    ]
    if not found or not kinds:
        return None
    channels, widths = zip(*re.findall(r"(\D)(\d+)", found[1]), strict=True)
    if found[3]:
        return Texel(name, "".join(channels), (f"uint{found[3]}",))
    if not set(widths) <= {"16", "32", "64", "16" if kinds == ["f"] else "8"}:
        return None
    return Texel(name, "".join(channels), tuple(f"{kinds[0]}{int(w) // 8}" for w in widths))


def amber_type(line: Line, structs: dict[str, Struct]) -> DataType:
    """Such as uint32, vec3<float>, mat2x4<double>[], R8G8B8A8_UNORM or the name of a struct."""
    word = line.word("a type")
    name, length = split_length(word)
    found = re.fullmatch(r"(?:vec|mat([234])x)([234])<(\w+)>", name)
    type: DataType | None
    if found and found[3] in _SCALARS:
        type = Numeric(_SCALARS[found[3]], int(found[2]), int(found[1] or 1))
    elif name in _SCALARS:
        type = Numeric(_SCALARS[name])
    else:
        type = structs.get(name) or texel_named(name)
    if type is None:
        raise line.error(f"'{word}' is not a data type")
    type = type if length is None else Array(type, length)
    check_type(line, type)
    return type


def split_length(word: str) -> tuple[str, int | None]:
    """Take [N] off the end. With [] a buffer is the array, so its element is an array of one."""
    found = re.fullmatch(r"(.+)\[(\d{0,9})\]", word)
    return (found[1], int(found[2] or 1)) if found else (word, None)


def glsl_type(line: Line) -> Numeric:
    """Such as uint, int16_t, dvec3 or mat2x4."""
    word = line.word("a type")
    if word in _GLSL_SCALARS or (word.endswith("_t") and word[:-2] in _SCALARS):
        return Numeric(_GLSL_SCALARS.get(word) or _SCALARS[word[:-2]])
    found = re.fullmatch(r"(\w*?)(?:vec([234])|mat([234])(?:x([234]))?)", word)
    if not found or found[1] not in _GLSL_PREFIXES:
        raise line.error(f"'{word}' is not a data type")
    rows = int(found[2] or found[4] or found[3])
    return Numeric(_GLSL_PREFIXES[found[1]], rows, int(found[3] or 1))


def texel_format(type: DataType) -> Format | None:
    """The format of an image that holds this type."""
    if isinstance(type, Texel):
        return find_format(type.name)
    if not isinstance(type, Numeric) or type.columns > 1:
        return None
    dtype = np.dtype(type.dtype)
    channels = "".join([f"{channel}{8 * dtype.itemsize}" for channel in "RGBA"[: type.rows]])
    return find_format(f"{channels}_{_NUMERIC_FORMATS[dtype.kind].split()[0]}")
