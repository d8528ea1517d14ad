"""Packs push constants, given as bytes, by member name or in member order."""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any, Final, final

import numpy as np

from spinir.errors import BindingError, printable
from spinir.interface.blocks import Block, Field, type_name
from spinir.nir import floats, types
from spinir.nir.decorations import Decoration
from spinir.nir.layout import Layout
from spinir.nir.types import Type

_STRUCT_CODES: Final = {
    "int8_t": "b", "int16_t": "h", "int": "i", "int64_t": "q",
    "uint8_t": "B", "uint16_t": "H", "uint": "I", "uint64_t": "Q",
    "float16_t": "e", "float": "f", "double": "d", "pointer": "Q",
}  # fmt: skip


@final
class PushBlock:
    """The push constants of one shader. `used` says whether they must be given."""

    def __init__(self, type: Type, used: bool) -> None:
        self._layout = Layout()
        self._type = type
        self._used = used
        block = Block(type, self._layout)
        self._size = block.size
        self._names = [field.name for field in block.members]
        self._scalars = _struct_of_scalars(block.members)

    def pack(self, push: Any) -> bytes:
        kind = type(push)
        if kind is bytes and len(push) >= self._size:
            return push  # type: ignore[no-any-return]
        if self._scalars is not None:
            try:
                if kind is dict and len(push) == len(self._names):
                    return self._scalars.pack(*[push[name] for name in self._names])
                if kind is tuple or kind is list:
                    return self._scalars.pack(*push)
            except (struct.error, KeyError, OverflowError, TypeError):
                pass  # the long way says what is wrong
        return self._pack_checking(push)

    def _pack_checking(self, push: Any) -> bytes:
        if push is None:
            if self._used:
                raise BindingError(f"the shader needs push constants: {_listed(self._names)}")
            return b""
        if _is_bytes(push):
            data = push.tobytes() if isinstance(push, np.ndarray) else bytes(memoryview(push))
            if len(data) < self._size and self._used:
                raise BindingError(
                    f"the push constants have {len(data)} bytes, but their block needs {self._size}"
                )
            return data
        packed = bytearray(self._size)
        self._write_struct(packed, 0, self._type, push, "")
        return bytes(packed)

    def _write_struct(self, out: bytearray, at: int, type: Type, value: Any, path: str) -> None:
        fields = Block(type, self._layout).members
        names = [field.name for field in fields]
        prefix = f"{path}." if path else ""
        if isinstance(value, Mapping):
            for name in value:
                if name not in names:
                    raise BindingError(
                        f"there is no push constant {prefix}{printable(str(name))}: "
                        f"the members are {_listed(names)}"
                    )
            missing = [prefix + name for name in names if name not in value]
            if missing:
                raise BindingError(f"no value is given for push constant {_listed(missing)}")
            values = [value[name] for name in names]
        else:
            what = f"push constant {printable(path)}" if path else "the push constant block"
            values = _parts(value, len(fields), f"{what} ({_listed(names)})")
        for field, part in zip(fields, values, strict=True):
            name = prefix + field.name
            self._write(out, at + field.offset, field.type, field.decorations, part, name)

    def _write(
        self, out: bytearray, at: int, type: Type, member: list[Decoration], value: Any, path: str
    ) -> None:
        layout = self._layout
        what = f"push constant {printable(path)} ({printable(type_name(type))})"
        if type.kind == types.STRUCT:
            self._write_struct(out, at, type, value, path)
        elif type.kind == types.MATRIX:
            rows, columns = type.shape.components, type.length
            if not _is_sequence(value) or len(value) != rows * columns:
                by_column = _parts(value, columns, what)
                value = [x for one in by_column for x in _parts(one, rows, f"a column of {what}")]
            across, down = layout.stride(type, member), layout.component_stride(type, member)
            for index, number in enumerate(value):
                column, row = divmod(index, rows)
                where, name = at + column * across + row * down, f"{path}[{column}][{row}]"
                self._write(out, where, type.element.element, member, number, name)
        elif type.kind == types.VECTOR or type.kind == types.ARRAY:
            stride = layout.stride(type, member)
            for index, part in enumerate(_parts(value, type.length, what)):
                self._write(
                    out, at + index * stride, type.element, member, part, f"{path}[{index}]"
                )
        else:
            size = layout.size(type)
            out[at : at + size] = _bits(type, value, what).to_bytes(size, "little")


def _struct_of_scalars(fields: list[Field]) -> struct.Struct | None:
    """Packs a block of plain scalars in one call, as most blocks are."""
    codes = "<"
    for field in fields:
        code = _STRUCT_CODES.get(type_name(field.type))
        gap = field.offset - struct.calcsize(codes)
        if code is None or gap < 0 or field.type.kind == types.STRUCT:
            return None
        codes += f"{gap}x{code}"
    return struct.Struct(codes)


def _listed(names: list[str]) -> str:
    return printable(", ".join(names))


def _is_sequence(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, Sequence) and not isinstance(value, (str, bytes))


def _is_bytes(value: Any) -> bool:
    """An array of NumPy's default dtypes holds values, as a list does. Any other is bytes."""
    if isinstance(value, (np.ndarray, np.generic)):
        return value.dtype not in (np.float64, np.int64, np.object_)
    try:
        memoryview(value)
    except TypeError:
        return False
    return True


def _parts(value: Any, count: int, what: str) -> list[object]:
    if count == 1 and isinstance(value, Real):
        return [value]
    if not _is_sequence(value):
        raise BindingError(f"{what} needs a sequence of {count}, not {type(value).__name__}")
    if len(value) != count:
        raise BindingError(f"{what} needs a sequence of {count}, but was given {len(value)}")
    return list(value)


def _bits(type: Type, value: object, what: str) -> int:
    width = type.shape.bits
    if isinstance(value, (np.ndarray, np.generic)) and value.ndim == 0:
        value = value.item()
    if type.base & types.ANY_FLOAT:
        if not isinstance(value, Real):
            raise BindingError(f"{what} needs a number, not {value!r}")
        format = floats.format_of(type.base, width)
        bits = format.round(value, 0) if isinstance(value, int) else format.encode(float(value))
        if not format.is_finite(bits) and value - value == 0:
            raise BindingError(f"{what} cannot hold {value}")
        return bits
    if isinstance(value, float) and value.is_integer():  # as in np.array([1000, 2.5])
        value = int(value)
    if not isinstance(value, Integral):
        raise BindingError(f"{what} needs an integer, not {value!r}")
    lowest = -(1 << width - 1) if type.base == types.INT else 0
    if not lowest <= int(value) < lowest + (1 << width):
        raise BindingError(f"{what} cannot hold {value}")
    return int(value) & (1 << width) - 1
