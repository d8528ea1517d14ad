"""Arrays in files: .npy, PNG and raw bytes."""

from __future__ import annotations

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spinir.errors import Error, printable
from spinir.interface.blocks import Block
from spinir.nir import formats
from spinir.nir.formats import Format

Array = NDArray[Any]

_PNG_DEPTH = 24  # where the header has the bits of a channel, and then the type of colour
_PNG_GREY = 0


def is_png(path: str) -> bool:
    return path.lower().endswith(".png")


def _is_npy(path: str) -> bool:
    return path.lower().endswith(".npy")


def has_shape(path: str) -> bool:
    return is_png(path) or _is_npy(path)


def read(path: str) -> Array:
    """A PNG gives height x width x RGBA. A file that is neither that nor .npy gives its bytes."""
    try:
        with open(path, "rb") as file:
            if _is_npy(path):
                array = np.lib.format.read_array(file, allow_pickle=False)
                return array.astype(array.dtype.newbyteorder("<"), order="C", copy=False)
            if is_png(path):
                return _read_png(file)
            return np.frombuffer(bytearray(file.read()), np.uint8)
    except (OSError, ValueError, MemoryError, SyntaxError) as error:  # Pillow raises the last
        reason = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
        raise Error(printable(f"{path}: cannot be read: {reason}")) from None


def _read_png(file: io.BufferedReader) -> Array:
    from PIL import Image, UnidentifiedImageError

    header = file.peek(_PNG_DEPTH + 2)
    try:
        picture = Image.open(file, formats=["PNG"])
    except (UnidentifiedImageError, Image.DecompressionBombError):
        raise ValueError("it is no PNG, or is too large") from None
    if header[_PNG_DEPTH] == 16:
        if header[_PNG_DEPTH + 1] != _PNG_GREY:  # Pillow would drop the low bytes
            raise ValueError("a 16-bit PNG must be plain grey; save this one as .npy, or in 8 bits")
        grey = np.array(picture, np.uint16)
        return np.stack([grey, grey, grey, np.full_like(grey, 0xFFFF)], axis=-1)
    return np.array(picture.convert("RGBA"))


def pixels_as(pixels: Array, format: Format) -> Array:
    """A PNG's pixels in a texel format. An integer format gets the numbers as they are."""
    if format.packed or format.is_depth:
        raise Error(f"a PNG cannot be read as {format.name}")
    pixels = pixels[..., [field.channel for field in format.fields]]
    if format.encoding == formats.SFLOAT:
        pixels = pixels / np.iinfo(pixels.dtype).max
    elif format.encoding in (formats.UNORM, formats.SNORM, formats.SRGB):
        pixels = np.rint(pixels * (np.iinfo(format.dtype).max / np.iinfo(pixels.dtype).max))
    elif pixels.max() > np.iinfo(format.dtype).max:
        raise Error(f"the PNG has values up to {pixels.max()}, which {format.name} cannot hold")
    return pixels.astype(format.dtype, order="C")


def encoded(array: Array, path: str) -> bytes:
    """The content of a file of this name."""
    if not has_shape(path):
        return array.tobytes()
    out = io.BytesIO()
    if is_png(path):
        from PIL import Image

        Image.fromarray(_as_pixels(array, path)).save(out, "PNG")
    else:
        np.save(out, array)
    return out.getvalue()


def _as_pixels(array: Array, path: str) -> Array:
    """Floats from 0 to 1, and 8 or 16 bits over their whole range. Other integers are clipped."""
    channels = array.shape[2] if array.ndim == 3 else 1
    if array.ndim not in (2, 3) or channels > 4 or array.dtype.kind not in "fiu" or not array.size:
        raise Error(
            f"{printable(path)}: a PNG needs height x width [x channels], not {list(array.shape)}; "
            "bind zeros:WIDTHxHEIGHT, or save it as .npy"
        )
    white = (
        1.0 if array.dtype.kind == "f" else 255 if array.itemsize > 2 else np.iinfo(array.dtype).max
    )
    scaled = np.rint(np.clip(np.nan_to_num(array.astype(np.float64)), 0, white) * (255 / white))
    pixels: Array = scaled.astype(np.uint8).reshape(*array.shape[:2], channels)
    if channels == 2:  # red and green, where Pillow would see grey and alpha
        return np.pad(pixels, [(0, 0), (0, 0), (0, 1)])
    return pixels[..., 0] if channels == 1 else pixels


def record(block: Block, array: Array) -> Array:
    """The bytes of an array as a single struct of the block's type, in place."""
    data = array.reshape(-1).view(np.uint8)
    length = (len(data) - block.size) // block.runtime_stride if block.runtime_stride else 0
    return data[: block.size_with(length)].view(block.dtype_with(length))


def typed(block: Block, data: Array) -> Array:
    """Bytes under the simplest dtype that the block allows, in place and with none left out."""
    if len(data) < block.size or not len(data):
        return data
    whole = record(block, data)
    first, scalars = whole[block.members[0].name][0, ...], _scalars(whole.dtype)
    if len(scalars) == 1 and (first.dtype.names or not first.ndim or first.nbytes < len(data)):
        scalar = scalars.pop()
        return data if len(data) % scalar.itemsize else data.view(scalar)
    if first.ndim and first.nbytes == len(data):
        return first
    return whole if whole.nbytes == len(data) else data


def _scalars(dtype: np.dtype[Any]) -> set[np.dtype[Any]]:
    names = dtype.base.names
    return {one for name in names for one in _scalars(dtype.base[name])} if names else {dtype.base}
