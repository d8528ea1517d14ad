"""Checks the images and samplers of a dispatch, and lays them out for `passes.images`."""

from __future__ import annotations

from collections.abc import Hashable
from itertools import accumulate, pairwise
from typing import Final, final

import numpy as np

from spinir.errors import BindingError
from spinir.nir import cfg, types
from spinir.nir.ir import Shader, Variable
from spinir.nir.sampler import Sampler
from spinir.passes.images import direct, surface
from spinir.passes.images.lower import lower_images
from spinir.passes.images.surface import Bound, Kind
from spinir.runtime.bindings import describe
from spinir.runtime.buffers import as_buffer
from spinir.runtime.device import Buffer
from spinir.runtime.image import Image, ImageView, image_in, sampler_in
from spinir.runtime.program import Place, Program, place_of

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
            _VariableBinder(shader, each, describe(slot), each in written, each in levelled)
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

    def __init__(self, position: int, views: list[ImageView], samplers: list[Sampler]) -> None:
        kinds = [Kind(view.format, len(view.levels) > 1) for view in views]
        self.bound = Bound(position, tuple(dict.fromkeys(kinds)), tuple(dict.fromkeys(samplers)))
        self.kinds = [self.bound.kinds.index(kind) for kind in kinds]
        rows = np.zeros((max(len(views), len(samplers)), surface.ROW_WORDS), np.uint32)
        for row, view, kind in zip(rows, views, self.kinds, strict=False):
            row[surface.WIDTH : surface.WIDTH + 3] = view.width, view.height, view.depth
            row[surface.LAYERS] = view.layers
            row[surface.LEVELS] = len(view.levels)
            row[surface.SAMPLES] = view.samples
            row[surface.KIND] = kind
            texels = [level.nbytes // view.format.size for level in view.levels[:-1]]
            row[surface.LEVEL_STARTS :][: len(view.levels)] = list(accumulate(texels, initial=0))
        for row, sampler in zip(rows, samplers, strict=False):
            row[surface.SAMPLER] = self.bound.samplers.index(sampler)
        self.table = as_buffer(rows, "", written=False)


@final
class _VariableBinder:
    def __init__(
        self, shader: Shader, variable: Variable, what: str, written: bool, levelled: bool
    ) -> None:
        self.place = place_of(variable)
        self._position = shader.variables.index(variable)
        self._type = variable.type.without_arrays()
        self._is_array = variable.type.kind == types.ARRAY
        self._what = what
        self._written = written
        is_storage = self._type.kind == types.IMAGE and self._type.image.sampled != 1
        self._level_0_only = is_storage and not levelled
        self._layouts: dict[Hashable, _Layout] = {}

    def bind(self, elements: list[object], buffers: dict[Place, list[Buffer]]) -> Bound:
        """Add this variable's buffers."""
        elements = elements if self._is_array else elements[:1]
        images = self._images(elements)
        layout = self._layout(images, self._samplers(elements))
        buffers[surface.table_place(self._position)] = [layout.table]
        texels = [self._texels(image, index) for index, image in enumerate(images)]
        for kind in range(len(layout.bound.kinds)):
            buffers[surface.texels_place(self._position, kind)] = [
                buffer if its_kind == kind else _NO_TEXELS
                for buffer, its_kind in zip(texels, layout.kinds, strict=True)
            ]
        return layout.bound

    def _name(self, index: int) -> str:
        return f"element {index} of {self._what}" if self._is_array else self._what

    def _images(self, elements: list[object]) -> list[Image]:
        images = []
        for index, element in enumerate([] if self._type.kind == types.SAMPLER else elements):
            try:
                images.append(image_in(element))
            except BindingError as error:
                raise BindingError(f"{self._name(index)}: {error}") from None
        return images

    def _samplers(self, elements: list[object]) -> list[Sampler]:
        """None at all may do for a combined sampler, since the shader may only fetch from it."""
        if self._type.kind == types.IMAGE:
            return []
        given = [sampler_in(element) for element in elements]
        samplers = [sampler for sampler in given if sampler is not None]
        if len(samplers) < len(given) and (samplers or self._type.kind == types.SAMPLER):
            raise BindingError(f"{self._name(given.index(None))} needs a spinir.Sampler")
        return samplers

    def _layout(self, images: list[Image], samplers: list[Sampler]) -> _Layout:
        signature = (
            *[(level.shape, level.dtype) for image in images for level in image.levels],
            *[(image.format, len(image.levels)) for image in images],
            *samplers,
        )
        layout = self._layouts.get(signature)
        if layout is None:
            if len(self._layouts) >= _MAX_REMEMBERED:
                self._layouts.clear()
            views = [self._view(image, index) for index, image in enumerate(images)]
            layout = self._layouts[signature] = _Layout(self._position, views, samplers)
        return layout

    def _view(self, image: Image, index: int) -> ImageView:
        try:
            return ImageView(image, self._type)
        except BindingError as error:
            raise BindingError(f"{self._name(index)}: {error}") from None

    def _texels(self, image: Image, index: int) -> Buffer:
        name = self._name(index)
        if self._level_0_only or len(image.levels) == 1:
            return as_buffer(image.array, name, self._written)
        levels = [as_buffer(level, name, self._written) for level in image.levels]
        if all(one.address + one.size == next.address for one, next in pairwise(levels)):
            size = sum([level.size for level in levels])
            return Buffer(levels[0].address, size, levels, self._written)
        if self._written:
            raise BindingError(f"{name} is written level by level, so bind image.packed()")
        return as_buffer(np.concatenate(image.levels, axis=None), name, written=False)
