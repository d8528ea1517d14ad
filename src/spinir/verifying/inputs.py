"""Makes up the inputs of a shader from its declarations."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from spinir.errors import Unsupported
from spinir.interface.blocks import Block
from spinir.nir import formats, modes, types
from spinir.nir.layout import Layout
from spinir.nir.sampler import Sampler
from spinir.nir.types import Type
from spinir.passes.stages.attributes import Attributes
from spinir.runtime.bindings import describe
from spinir.runtime.image import Array, Image, axes_of
from spinir.runtime.program import Place, Program, Slot

ROWS = 16  # vertices or fragments
_RUNTIME_BYTES = 1 << 16
_MOST_BYTES = 1 << 26
_DESCRIPTORS = 4  # in an array whose length the host chooses
_EXTENTS = {"6": 6, "layers": 2, "samples": 4}
_SIDE = 8


@dataclass
class Inputs:
    bindings: dict[Place, list[object]] = field(default_factory=dict)
    arrays: dict[str, Array] = field(default_factory=dict)  # what is bound, by its description
    push: bytes | None = None
    attributes: dict[object, Array] = field(default_factory=dict)
    barycentrics: Array | None = None


class Generator:
    """Integers are mostly sizes and indices, so they stay from `low` to `high`."""

    def __init__(self, seed: int, low: int, high: int) -> None:
        self._random = np.random.default_rng(seed)
        self._low = low
        self._high = high

    def inputs(self, program: Program) -> Inputs:
        made = Inputs()
        for slot in program.slots + program.handles:
            declared = slot.variables[0].type
            count = (declared.length or _DESCRIPTORS) if slot.is_array else 1
            made.bindings[slot.place] = []
            for index in range(count):
                bound, array = self._descriptor(slot)
                made.bindings[slot.place].append(bound)
                if array is not None:
                    made.arrays[describe(slot) + f", element {index}" * slot.is_array] = array
        if program.push is not None:
            made.push = self._block(program.push.type).tobytes()
        if program.shader.stage is not modes.COMPUTE:
            self._add_attributes(program, made)
        return made

    def _numbers(self, shape: tuple[int, ...], dtype: np.dtype[np.generic]) -> Array:
        if dtype.kind == "f":
            return self._random.uniform(-2, 2, shape).astype(dtype)
        return self._random.integers(self._low, self._high, shape, endpoint=True).astype(dtype)

    def _fill(self, array: Array) -> None:
        for name in array.dtype.names or ():
            self._fill(array[name])
        if array.dtype.names is None:
            array[...] = self._numbers(array.shape, array.dtype)

    def _block(self, type: Type) -> Array:
        block = Block(type, Layout())
        length = max(_RUNTIME_BYTES // block.runtime_stride, 1) if block.runtime_stride else 0
        if block.size_with(length) > _MOST_BYTES:
            raise Unsupported(f"a block takes over {_MOST_BYTES:,} bytes")
        record = np.zeros(1, block.dtype_with(length))
        self._fill(record)
        return record.view(np.uint8)

    def _descriptor(self, slot: Slot) -> tuple[object, Array | None]:
        type = slot.variables[0].type.without_arrays()
        if type.kind == types.STRUCT:
            data = self._block(type)
            return data, data
        sampler = Sampler("nearest", compare="less")  # the one filter that integers allow
        if type.kind == types.SAMPLER:
            return sampler, None
        format = formats.find_format(type.image.format) or formats.widest_for(type)
        shape = [_EXTENTS.get(axis, _SIDE) for axis in axes_of(type.image)]
        dtype = np.dtype(format.dtype)
        texels = self._numbers((*shape, format.size // dtype.itemsize), dtype)
        return Image(texels, format.name, sampler=sampler), texels

    def _add_attributes(self, program: Program, made: Inputs) -> None:
        is_vertex = program.shader.stage is modes.VERTEX
        for each in Attributes(program.shader).inputs:
            if each.location >= 0:
                shape, width = each.type.shape, max(each.type.shape.bits // 8, 1)
                sizes = [size for size in (shape.columns, shape.components) if size > 1]
                dtype = np.dtype(f"{'f' if each.type.base == types.FLOAT else 'u'}{width}")
                rows = (ROWS if is_vertex else 3, *each.lengths, *sizes)
                key = (each.location, each.component) if each.component else each.name
                made.attributes[key or each.location] = self._numbers(rows, dtype)
        if is_vertex:
            made.attributes["gl_VertexIndex"] = np.arange(ROWS)
        else:
            corners = self._random.uniform(0.5, _SIDE, (3, 4))
            made.attributes["gl_FragCoord"] = corners
            made.barycentrics = self._random.dirichlet((1, 1, 1), ROWS)
