"""How a bound image lies in buffers, and the code that finds its texels.

Each image or sampler variable has a table with a row for each descriptor. What shapes the code is
in `Bound` instead, and a row says which of its kinds and samplers that descriptor has.
"""

from __future__ import annotations

from typing import Final, NamedTuple, final

from spinir.errors import printable
from spinir.nir import modes, types
from spinir.nir.builder import Builder
from spinir.nir.decorations import Decoration
from spinir.nir.formats import Format
from spinir.nir.ir import Instr, Shader, Variable
from spinir.nir.sampler import Sampler
from spinir.nir.types import ImageInfo
from spinir.passes import synthetic
from spinir.passes.images import texels

# The words of a row. The levels lie one after another, each with all its layers.
WIDTH: Final = 0  # then the height and the depth
LAYERS: Final = 3  # each face of a cube is one
LEVELS: Final = 4
SAMPLES: Final = 5
KIND: Final = 6
SAMPLER: Final = 7
LEVEL_STARTS: Final = 8  # in texels
ROW_WORDS: Final = 32

_QUALIFIERS: Final = ("Coherent", "Volatile", "Restrict", "NonWritable", "NonReadable")


class Kind(NamedTuple):
    format: Format
    mipmapped: bool


class Bound(NamedTuple):
    """The distinct things bound to the variable at `position` in `Shader.variables`."""

    position: int
    kinds: tuple[Kind, ...]
    samplers: tuple[Sampler, ...]


def table_place(position: int) -> tuple[int, int]:
    return synthetic.TABLE_SET, position


def texels_place(position: int, kind: int) -> tuple[int, int]:
    """It takes a buffer for each descriptor, empty for those of another kind."""
    return synthetic.FIRST_TEXEL_SET + kind, position


@final
class Resource:
    """The buffers that stand for one image or sampler variable."""

    def __init__(self, shader: Shader, bound: Bound) -> None:
        variable = self.variable = shader.variables[bound.position]
        self.bound = bound
        self.name = f"binding {variable.binding}" + (
            f" ({printable(variable.name)})" if variable.name else ""
        )
        row = synthetic.packed_array(types.UINT_TYPE, ROW_WORDS)
        place = table_place(bound.position)
        self.table = synthetic.add_buffer(shader, variable.name, row, place, modes.UBO)
        self.texels = [self._add_texels(shader, kind) for kind in range(len(bound.kinds))]

    @property
    def info(self) -> ImageInfo:
        return self.variable.type.without_arrays().image

    def _add_texels(self, shader: Shader, kind: int) -> Variable:
        variable = self.variable
        item = texels.storage_type(self.bound.kinds[kind].format)
        place = texels_place(self.bound.position, kind)
        buffer = synthetic.add_buffer(shader, variable.name, item, place)
        if variable.type.kind == types.ARRAY:
            buffer.type = types.array(buffer.type, 0)
        if self.info.sampled == 1:
            buffer.decorations.append(Decoration("NonWritable", []))
        else:
            buffer.decorations += [d for d in variable.decorations if d.name in _QUALIFIERS]
        return buffer


@final
class Descriptor:
    """One element of a resource. `element` is None unless that is an array."""

    def __init__(self, b: Builder, resource: Resource, element: Instr | None) -> None:
        self.b = b
        self.resource = resource
        self.element = element

    def word(self, position: int, plus: Instr | None = None) -> Instr:
        b = self.b
        column = b.imm_int(position) if plus is None else b.iadd(plus, b.imm_int(position))
        row = synthetic.item_of(b, self.resource.table, self.element or b.imm_int(0))
        return b.load_deref(b.deref_array(row, column))

    def extents(self, level: Instr | None) -> list[Instr]:
        """The width, height and depth of a level, as far as the image has them."""
        b, info = self.b, self.resource.info
        extents = [self.word(WIDTH + axis) for axis in range(info.axes - (info.dim == "Cube"))]
        if level is None:
            return extents
        return [b.umax(b.ushr(extent, level), b.imm_int(1)) for extent in extents]


@final
class Surface:
    """A descriptor in code that knows its kind."""

    def __init__(self, descriptor: Descriptor, kind: int) -> None:
        resource = descriptor.resource
        self.b = descriptor.b
        self.descriptor = descriptor
        self.info = resource.info
        self.format = resource.bound.kinds[kind].format
        self.mipmapped = resource.bound.kinds[kind].mipmapped
        self._texels = resource.texels[kind]

    def texel(self, index: Instr) -> Instr:
        return synthetic.item_of(self.b, self._texels, index, self.descriptor.element)

    def read(self, index: Instr) -> list[Instr]:
        return texels.decode(self.b, self.format, self.b.load_deref(self.texel(index)))


@final
class Level:
    """One level of a surface, which must have it. None is level 0."""

    def __init__(self, surface: Surface, number: Instr | None) -> None:
        self.b = surface.b
        self.extents = surface.descriptor.extents(number)
        self._start = None if number is None else surface.descriptor.word(LEVEL_STARTS, number)

    def indices(self, choices: list[list[Instr]], layer: Instr | None) -> list[Instr]:
        """The index of each texel that takes one of the choices along each axis, x fastest."""
        b = self.b
        rows = None if layer is None else [layer]
        for axis in reversed(range(len(choices))):
            if rows is None:
                rows = choices[axis]
                continue
            rows = [b.imul(row, self.extents[axis]) for row in rows]
            rows = [b.iadd(row, choice) for row in rows for choice in choices[axis]]
        assert rows is not None
        start = self._start
        return rows if start is None else [b.iadd(start, row) for row in rows]
