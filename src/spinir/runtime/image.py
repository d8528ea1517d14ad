"""Images as users give them, and as a shader's declaration reads them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Final, TypeGuard, final

import numpy as np
from numpy.typing import NDArray

from spinir.errors import BindingError
from spinir.nir import formats, types
from spinir.nir.formats import Format
from spinir.nir.sampler import Sampler
from spinir.nir.types import ImageInfo, Type

Array = NDArray[Any]

MAX_LEVELS: Final = 24
MAX_TEXELS: Final = 2**31 - 1  # shaders number them in 32 bits
_DEFAULT_SAMPLER: Final = Sampler()


@final
class Image:
    """An array of texels, or a list of them for mip levels, which is used in place.

    The axes are `[layers,] [6,] [depth,] [height,] width [, samples] [, channels]`, and the
    shader's declaration says which are present. Without a `format`, it is the one that the shader
    declares, or else follows from the dtype and the channels. `sampler` is for a combined sampler.
    """

    def __init__(
        self, texels: object, format: str | None = None, *, sampler: Sampler | None = None
    ) -> None:
        given = list(texels) if isinstance(texels, list | tuple) else [texels]
        if not 1 <= len(given) <= MAX_LEVELS:
            raise BindingError(f"an Image has 1 to {MAX_LEVELS} levels, not {len(given)}")
        if not isinstance(format, str | None) or not isinstance(sampler, Sampler | None):
            raise BindingError("an Image takes the name of a format, and sampler=spinir.Sampler()")
        self.levels: Final = [_as_array(level) for level in given]
        self.format: Final = None if format is None else formats.format_named(format)
        self.sampler: Final = sampler

    @property
    def array(self) -> Array:
        """Level 0."""
        return self.levels[0]

    def packed(self) -> Image:
        """A copy whose levels lie in one block, which saves joining them for each dispatch."""
        block = np.concatenate([level.reshape(-1) for level in self.levels])
        parts = np.split(block, np.cumsum([level.size for level in self.levels])[:-1])
        levels = [part.reshape(old.shape) for part, old in zip(parts, self.levels, strict=True)]
        return Image(levels, self.format.name if self.format else None, sampler=self.sampler)

    def __repr__(self) -> str:
        format = f" {self.format.name}" if self.format else ""
        return f"<Image {_described(self.array)}{format}, levels={len(self.levels)}>"


def _as_array(texels: object) -> Array:
    if isinstance(texels, np.ndarray):
        return texels
    try:
        if hasattr(texels, "__dlpack__"):
            return np.from_dlpack(texels)
        return np.asarray(memoryview(texels))  # type: ignore[arg-type]
    except (TypeError, BufferError, RuntimeError):
        raise BindingError(
            f"an image needs an array in host memory, not a {type(texels).__name__}"
        ) from None


def _described(array: Array) -> str:
    return f"{array.dtype}{list(array.shape)}"


def image_in(bound: object) -> Image:
    """The image in an Image, an array, or either of them paired with a Sampler."""
    if is_pair(bound):
        bound = next(part for part in bound if not isinstance(part, Sampler))
    return bound if isinstance(bound, Image) else Image([bound])


def sampler_in(bound: object, combined: bool) -> Sampler | None:
    """An image that is `combined` with a sampler gets the default one if it comes without."""
    if is_pair(bound):
        bound = next(part for part in bound if isinstance(part, Sampler))
    elif isinstance(bound, Image):
        bound = bound.sampler
    return bound if isinstance(bound, Sampler) else _DEFAULT_SAMPLER if combined else None


def is_pair(bound: object) -> TypeGuard[Sequence[object]]:
    """Whether this is an image and a sampler, which are one descriptor and no array of two."""
    return (
        isinstance(bound, tuple | list)
        and len(bound) == 2
        and isinstance(bound[0], Sampler) != isinstance(bound[1], Sampler)
        and all(part is not None for part in bound)
    )


@final
class ImageView:
    """An image read as an image or sampled image type. Each of `levels` is tightly packed in C
    order, once it is made contiguous. `layers` counts each face of a cube."""

    def __init__(self, image: Image, type: Type) -> None:
        info = type.image
        texel = type.element.element if type.kind == types.SAMPLED_IMAGE else type.element
        self.info: Final = info
        self.levels: Final = image.levels
        axes = axes_of(info)
        self.format: Final = _format(image, info, texel, axes)
        sizes = _sizes(image.array, self.format, info, axes)
        self.width: Final = sizes["width"]
        self.height: Final = sizes.get("height", 1)
        self.depth: Final = sizes.get("depth", 1)
        self.layers: Final = sizes.get("layers", 1) * sizes.get("6", 1)
        self.samples: Final = sizes.get("samples", 1)
        if info.dim == "Cube" and (sizes["6"] != 6 or self.width != self.height):
            raise BindingError(f"a cube has six square faces, unlike {_described(image.array)}")
        if sum([level.nbytes for level in self.levels]) > MAX_TEXELS * self.format.size:
            raise BindingError(f"an image has at most {MAX_TEXELS} texels")
        if len(self.levels) > 1:
            self._check_mips(axes)

    def _check_mips(self, axes: list[str]) -> None:
        if self.info.multisampled or self.info.dim == "Buffer":
            raise BindingError("a multisampled image or a texel buffer has no mip levels")
        most = max(self.width, self.height, self.depth).bit_length()
        if len(self.levels) > most:
            raise BindingError(f"an image of this size has at most {most} levels")
        base = self.levels[0]
        for number, level in enumerate(self.levels):
            shape = list(base.shape)
            for position, axis in enumerate(axes):
                if axis in ("width", "height", "depth"):
                    shape[position] = max(shape[position] >> number, 1)
            if list(level.shape) != shape or level.dtype != base.dtype:
                raise BindingError(
                    f"mip level {number} must be {base.dtype}{shape}, not {_described(level)}"
                )


def axes_of(info: ImageInfo) -> list[str]:
    """The axes of an array before its channels."""
    extents = ["6" if info.dim == "Cube" else "depth", "height", "width"][-info.axes :]
    return ["layers"] * info.arrayed + extents + ["samples"] * info.multisampled


def _wrong_shape(array: Array, axes: Sequence[str], what: str) -> BindingError:
    return BindingError(
        f"{what} needs an array of shape [{', '.join(axes)}], not {_described(array)}"
    )


def _format(image: Image, info: ImageInfo, texel: Type, axes: list[str]) -> Format:
    declared = formats.find_format(info.format)
    array = image.array
    format = image.format or declared or _inferred_format(array, texel, axes)
    wide = format.fields[0].bits == 64
    is_float = format.base == types.FLOAT
    if is_float != (texel.base == types.FLOAT) or wide != (texel.shape.bits == 64):
        raise BindingError(f"the shader's texels are {texel.name}, which {format.name} cannot give")
    if declared is not None and declared.size != format.size:
        raise BindingError(f"the shader declares {declared.name}, but the image is {format.name}")
    is_raw = image.format is not None and array.dtype == np.uint8
    is_bits = array.dtype.kind in "iu" and array.dtype.isnative and format.dtype[0] != "f"
    if not (array.dtype == format.dtype or is_raw or is_bits):
        raise BindingError(
            f"{format.name} needs an array of {np.dtype(format.dtype)}, not {array.dtype}"
        )
    return format


def _inferred_format(array: Array, texel: Type, axes: list[str]) -> Format:
    channels = array.shape[-1] if array.ndim == len(axes) + 1 else 1
    if array.ndim - len(axes) not in (0, 1) or not 1 <= channels <= 4:
        raise _wrong_shape(array, axes + ["up to 4 channels"], "this image")
    suffixes = {"u": "unorm", "i": "snorm"} if texel.base == types.FLOAT else {"u": "ui", "i": "i"}
    suffix = "f" if array.dtype.kind == "f" else suffixes.get(array.dtype.kind, "?")
    format = formats.find_format(f"{'rgba'[:channels]}{8 * array.itemsize}{suffix}")
    if format is None:
        usual = "float32" if texel.base == types.FLOAT else "int32 or uint32"
        raise BindingError(
            f"no format holds {texel.name} texels as {array.dtype}; convert the array to {usual}"
        )
    return format


def _sizes(array: Array, format: Format, info: ImageInfo, axes: list[str]) -> dict[str, int]:
    if info.dim == "Buffer":
        if array.nbytes % format.size:
            raise BindingError(f"{_described(array)} is no whole number of {format.name} texels")
        return {"width": array.nbytes // format.size}
    extra = array.ndim - len(axes)
    if extra not in (0, 1) or array.itemsize * (array.shape[-1] if extra else 1) != format.size:
        channels = [str(format.components)] if format.components > 1 else []
        raise _wrong_shape(array, axes + channels, f"this {format.name} image")
    if array.size == 0:
        raise BindingError(f"an image cannot be empty, as {_described(array)} is")
    return dict(zip(axes, array.shape, strict=False))
