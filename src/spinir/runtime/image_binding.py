"""Checks the images and samplers of a dispatch, and lays them out for `passes.images`."""

from __future__ import annotations

from collections.abc import Hashable
from itertools import accumulate, pairwise
from typing import Final, TypeVar, final

import numpy as np

from spinir.errors import BindingError
from spinir.nir import cfg, types
from spinir.nir.ir import Shader, Variable
from spinir.nir.sampler import Sampler
from spinir.nir.types import Type
from spinir.passes.images import direct, surface
from spinir.passes.images.lower import lower_images
from spinir.passes.images.surface import Bound, Kind
from spinir.runtime.bindings import describe
from spinir.runtime.buffers import as_buffer
from spinir.runtime.device import Buffer
from spinir.runtime.image import Image, ImageView, image_in, sampler_in
from spinir.runtime.program import Place, Program, Slot

_T = TypeVar("_T")

_NO_TEXELS: Final = as_buffer(np.zeros(0, np.uint8), "", written=True)
_MAX_REMEMBERED: Final = 64


@final
class ImageEmulation:
    def __init__(self, bound: list[Bound], buffers: dict[Place, list[Buffer]]) -> None:
        self._bound = bound
        self.key: Hashable = tuple(bound)
        self.buffers = buffers

    def lower(self, shader: Shader) -> None:
        lower_images(shader, self._bound)

    def finish(self) -> None:
        """Nothing is left to do, since the shader has written to the user's arrays."""


@final
class ImageBinder:
    """Binds the handles of one program, dispatch after dispatch."""

    def __init__(self, program: Program) -> None:
        shader = program.shader
        accesses = [instr for instr in cfg.instructions(shader.main) if instr.op in direct.ACCESSES]
        written = direct.images_among(shader, [i for i in accesses if i.op in direct.WRITES])
        levelled = direct.images_among(shader, [i for i in accesses if direct.level_of(i)])
        self._variables = [
            _VariableBinder(shader, slot, each, each in written, each in levelled)
            for slot in program.handles
            for each in slot.variables
        ]

    def emulate(self, bound: dict[Place, list[object]]) -> ImageEmulation:
        buffers: dict[Place, list[Buffer]] = {}
        described = [each.bind(bound[each.place], buffers) for each in self._variables]
        return ImageEmulation(described, buffers)


@final
class _Layout:
    """All that follows from the shapes, formats and samplers of what a variable is given."""

    def __init__(
        self, position: int, views: dict[int, ImageView], samplers: dict[int, Sampler]
    ) -> None:
        """Both are by element. One that is missing has a row of zeros, and so no texels."""
        kinds = {index: Kind(view.format, len(view.levels) > 1) for index, view in views.items()}
        self.bound = Bound(position, _distinct(kinds), _distinct(samplers))
        self.kinds = {index: self.bound.kinds.index(kind) for index, kind in kinds.items()}
        rows = np.zeros((max([0, *views, *samplers]) + 1, surface.ROW_WORDS), np.uint32)
        for index, view in views.items():
            row = rows[index]
            row[surface.WIDTH : surface.WIDTH + 3] = view.width, view.height, view.depth
            row[surface.LAYERS] = view.layers
            row[surface.LEVELS] = len(view.levels)
            row[surface.SAMPLES] = view.samples
            row[surface.KIND] = self.kinds[index]
            texels = [level.nbytes // view.format.size for level in view.levels[:-1]]
            row[surface.LEVEL_STARTS :][: len(view.levels)] = list(accumulate(texels, initial=0))
        for index, sampler in samplers.items():
            rows[index, surface.SAMPLER] = self.bound.samplers.index(sampler)
        self.table = as_buffer(rows, "", written=False)


def _distinct(values: dict[int, _T]) -> tuple[_T, ...]:
    return tuple(dict.fromkeys(values.values()))


@final
class _VariableBinder:
    def __init__(
        self, shader: Shader, slot: Slot, variable: Variable, written: bool, levelled: bool
    ) -> None:
        self.place = slot.place
        self._position = shader.variables.index(variable)
        self._type = variable.type.without_arrays()
        self._is_array = variable.type.kind == types.ARRAY
        self._what = describe(slot)
        self._written = written
        is_storage = self._type.kind == types.IMAGE and self._type.image.sampled != 1
        self._level_0_only = is_storage and not levelled
        # A bindless array is often declared under several types, and each element has one of them.
        others = [each.type.without_arrays() for each in slot.variables if each is not variable]
        self._aliases = [type for type in others if self._is_array and type.kind != types.SAMPLER]
        self._layouts: dict[Hashable, _Layout] = {}

    def bind(self, elements: list[object], buffers: dict[Place, list[Buffer]]) -> Bound:
        """Add this variable's buffers. An element of an array may be None."""
        if self._is_array:
            given = {index: each for index, each in enumerate(elements) if each is not None}
        else:
            given = {0: elements[0]}
        images = self._images(given)
        layout = self._layout(images, self._samplers(given))
        buffers[surface.table_place(self._position)] = [layout.table]
        by_kind = [[_NO_TEXELS] * len(elements) for _ in layout.bound.kinds]
        for index, kind in layout.kinds.items():
            by_kind[kind][index] = self._texels(images[index], self._name(index))
        for kind, texels in enumerate(by_kind):
            buffers[surface.texels_place(self._position, kind)] = texels
        return layout.bound

    def _name(self, index: int) -> str:
        return f"element {index} of {self._what}" if self._is_array else self._what

    def _images(self, elements: dict[int, object]) -> dict[int, Image]:
        images = {}
        for index, element in elements.items() if self._type.kind != types.SAMPLER else ():
            try:
                images[index] = image_in(element)
            except BindingError as error:
                raise BindingError(f"{self._name(index)}: {error}") from None
        return images

    def _samplers(self, elements: dict[int, object]) -> dict[int, Sampler]:
        if self._type.kind == types.IMAGE:
            return {}
        combined = self._type.kind == types.SAMPLED_IMAGE
        samplers = {
            i: found for i, each in elements.items() if (found := sampler_in(each, combined))
        }
        if len(samplers) < len(elements):
            name = self._name(min(elements.keys() - samplers.keys()))
            raise BindingError(f"{name} needs a spinir.Sampler")
        return samplers

    def _layout(self, images: dict[int, Image], samplers: dict[int, Sampler]) -> _Layout:
        signature = (
            *[(level.shape, level.dtype) for image in images.values() for level in image.levels],
            *[(index, image.format, len(image.levels)) for index, image in images.items()],
            *samplers.items(),
        )
        layout = self._layouts.get(signature)
        if layout is None:
            if len(self._layouts) >= _MAX_REMEMBERED:
                self._layouts.clear()
            layout = _Layout(self._position, self._views(images), samplers)
            self._layouts[signature] = layout
        return layout

    def _views(self, images: dict[int, Image]) -> dict[int, ImageView]:
        views = {}
        for index, image in images.items():
            try:
                views[index] = ImageView(image, self._type)
            except BindingError as error:
                if not any(_fits(image, alias) for alias in self._aliases):
                    raise BindingError(f"{self._name(index)}: {error}") from None
        return views

    def _texels(self, image: Image, name: str) -> Buffer:
        if self._level_0_only or len(image.levels) == 1:
            return as_buffer(image.array, name, self._written)
        levels = [as_buffer(level, name, self._written) for level in image.levels]
        if all(one.address + one.size == next.address for one, next in pairwise(levels)):
            size = sum([level.size for level in levels])
            return Buffer(levels[0].address, size, levels, self._written)
        if self._written:
            raise BindingError(f"{name} is written level by level, so bind image.packed()")
        return as_buffer(np.concatenate(image.levels, axis=None), name, written=False)


def _fits(image: Image, type: Type) -> bool:
    try:
        ImageView(image, type)
    except BindingError:
        return False
    return True
