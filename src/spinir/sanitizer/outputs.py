"""Compares what two runs wrote, number by number, as the shader's types say to read it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spinir.backends.addressing import component_size
from spinir.nir import types
from spinir.nir.decorations import Decoration
from spinir.nir.layout import Layout
from spinir.nir.types import Type
from spinir.runtime.bindings import describe
from spinir.runtime.program import Place
from spinir.sanitizer import names
from spinir.sanitizer.device import Bytes, Run
from spinir.sanitizer.instrument.survey import Access

Key = tuple[Place, int]  # a binding, and an element of its descriptor array

# By the bits of a float: well above what adding in another order changes.
TOLERANCES: Final = {16: 2e-2, 32: 1e-4, 64: 1e-10}
_SAMPLED_FOR_SCALE: Final = 1 << 16


class _Field(NamedTuple):
    """The scalars that one member of a block has in all the arrays around it."""

    dtype: np.dtype[Any]
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def of(self, data: Bytes) -> NDArray[Any]:
        return np.ndarray(self.shape, self.dtype, data, self.offset, self.strides)


@dataclass
class Difference:
    element: str
    values: tuple[str, str]
    count: int
    is_reordering: bool  # the same values are there, in other places


class Output:
    """A buffer that a run has written to."""

    def __init__(self, run: Run, key: Key, writer: Access) -> None:
        self.key = key
        self.data = run.results[key]
        self.writer = writer
        self._narrowest_sum = run.instrumented.narrowest_sum
        owner = run.bound[key[0]][key[1]].owner
        self._array = owner if isinstance(owner, np.ndarray) else None
        slots = [slot for slot in run.program.slots if slot.place == key[0]]
        is_named = writer.is_texel or not slots
        self.title = names.of_access(writer) if is_named else describe(slots[0])
        # Where the user bound it, which for an image is not where its texels are.
        self.place = key[0]
        if writer.is_texel and run.program.before_emulation is not None:
            image = run.program.before_emulation.shader.variables[key[0][1]]
            self.place = image.descriptor_set, image.binding

    def _fields(self) -> list[_Field]:
        """A shader may pack floats into integers, so an array of floats is taken at its word."""
        variable, size = self.writer.variable, len(self.data)
        given = np.dtype(np.uint8) if self._array is None else self._array.dtype
        given = given if given.kind in "fiu" else np.dtype(np.uint8)
        whole = [_Field(given, 0, (size // given.itemsize,), (given.itemsize,))]
        if variable is None or self.writer.is_texel:
            return whole
        block = variable.type.without_arrays()
        fields = list(_fields_of(block, [], _Field(given, 0, (), ()), size, Layout()))
        if given.kind == "f" and not any(field.dtype.kind == "f" for field in fields):
            return whole
        return fields

    def _name(self, offset: int) -> str:
        variable, array = self.writer.variable, self._array
        if variable is not None and not self.writer.is_texel:
            return names.at_offset(variable, offset, None, self.key[1])
        if array is None or array.nbytes != len(self.data):
            return f"byte {offset:,}"
        index = np.unravel_index(offset // array.itemsize, array.shape)
        return f"element {[int(each) for each in index]} of the array"

    def difference(self, other: Output, tolerance: float | None) -> Difference | None:
        if np.array_equal(self.data, other.data):
            return None
        count, is_reordering = 0, True
        firsts: list[tuple[int, tuple[str, str]]] = []
        for field in self._fields():
            ours, theirs = field.of(self.data), field.of(other.data)
            usual = TOLERANCES.get(min(8 * ours.itemsize, self._narrowest_sum), 0.0)
            allowed = usual if tolerance is None else tolerance
            differs = _differs(ours, theirs, allowed)
            if differs.any():
                count += int(differs.sum())
                at = np.unravel_index(differs.argmax(), differs.shape)
                offset = field.offset + int(np.dot(at, field.strides))
                firsts.append((offset, (str(ours[at]), str(theirs[at]))))
                in_order = np.sort(ours, axis=None), np.sort(theirs, axis=None)
                is_reordering &= not _differs(*in_order, allowed).any()
        if not firsts:
            return None
        offset, values = min(firsts)
        return Difference(self._name(offset), values, count, is_reordering)


def outputs_of(run: Run) -> dict[Key, Output]:
    writers: dict[Place, Access] = {}
    for memory in run.instrumented.memories:
        for access in memory.accesses:
            if access.kind.writes and memory.places and access.is_users:
                writers.setdefault(access.place, access)
    return {
        key: Output(run, key, writers[key[0]]) for key in sorted(run.results) if key[0] in writers
    }


def _fields_of(
    type: Type, member: list[Decoration], around: _Field, size: int, layout: Layout
) -> Iterator[_Field]:
    if type.kind == types.STRUCT:
        for index, each in enumerate(type.members):
            inner = around._replace(offset=around.offset + layout.offset(type, index))
            yield from _fields_of(each.type, each.decorations, inner, size, layout)
    elif type.kind == types.ARRAY:
        stride = layout.stride(type, member)
        room = size - around.offset - layout.size(type.element, member)
        length = type.length or room // max(stride, 1) + 1
        if length > 0:
            yield from _fields_of(
                type.element, member, _along(around, length, stride), size, layout
            )
    else:
        width = step = component_size(type)
        if type.kind == types.MATRIX:
            around = _along(around, type.length, layout.stride(type, member))
            step = layout.component_stride(type, member)
        letter = {types.FLOAT: "f", types.INT: "i"}.get(type.base, "u")
        scalars = _along(around, type.shape.components, step)
        yield scalars._replace(dtype=np.dtype(f"{letter}{width}"))


def _along(field: _Field, length: int, stride: int) -> _Field:
    return field._replace(shape=(*field.shape, length), strides=(*field.strides, stride))


def _differs(a: NDArray[Any], b: NDArray[Any], allowed: float) -> NDArray[np.bool_]:
    """A sum that cancels keeps the error of its terms, so the median sets the least scale."""
    if a.dtype.kind != "f":
        return np.asarray(a != b)
    with np.errstate(all="ignore"):
        differs = np.asarray((a != b) & ~(np.isnan(a) & np.isnan(b)))
        x, y = a[differs].astype(np.float64), b[differs].astype(np.float64)
        sizes = np.maximum(np.abs(x), np.abs(y))
        sample = sizes[:: len(sizes) // _SAMPLED_FOR_SCALE + 1]
        sample = sample[np.isfinite(sample)]
        scale = np.maximum(sizes, np.median(sample) if len(sample) else 0.0)
        differs[differs] = ~(np.isfinite(sizes) & (np.abs(x - y) <= allowed * scale))
    return differs
