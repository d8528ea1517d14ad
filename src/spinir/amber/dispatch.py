"""A script's pipeline as a kernel, and its buffers as bindings."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

import spinir
from spinir import Image, Sampler
from spinir.amber.datatypes import Bytes, texel_format
from spinir.amber.script import Buffer, Descriptor, Pipeline, SamplerSettings
from spinir.errors import BindingError, Unsupported
from spinir.interface.reflect import SpecConstant
from spinir.nir import types
from spinir.runtime.device import Device


class Compiled:
    def __init__(
        self, pipeline: Pipeline, module: bytes, device: str | Device, subgroup_size: int | None
    ) -> None:
        self._pipeline = pipeline
        entry = pipeline.entry
        interface = spinir.reflect(module, entry=entry, stage="compute")
        # Vulkan ignores a value for which the shader has no constant.
        spec: dict[int | str, float] = {
            constant.id: _spec_value(constant, pipeline.spec[constant.id])
            for constant in interface.spec_constants
            if constant.id in pipeline.spec
        }
        if spec:
            interface = spinir.reflect(module, entry=entry, stage="compute", spec=spec)
        self._kernel = spinir.compile(
            module,
            device=device,
            subgroup_size=subgroup_size,
            entry=entry,
            stage="compute",
            spec=spec,
        )
        self._push_size = interface.push_constants.size if interface.push_constants else 0
        self._declared: dict[tuple[int, int], tuple[int, int]] = {}  # a count and a block size
        for one in interface.descriptors:
            if one.used:
                count, size = self._declared.get((one.set, one.binding), (0, 0))
                size = max(size, one.block.size if one.block else 0)
                self._declared[one.set, one.binding] = max(count, one.count), size

    def dispatch(self, groups: tuple[int, ...], timeout: float) -> None:
        pipeline = self._pipeline
        push = pipeline.push and pipeline.push.data.tobytes().ljust(self._push_size, b"\0")
        # Vulkan lets a script bind more descriptors than the shader declares.
        used = {
            place: descriptors[: self._declared[place][0] or None]
            for place, descriptors in pipeline.bindings.items()
            if place in self._declared
        }
        with self._padded(used):
            bindings = {
                place: [_bound(descriptor, self._declared[place][1]) for descriptor in descriptors]
                for place, descriptors in used.items()
            }
            self._kernel.dispatch(groups, bindings, push, timeout=timeout)

    @contextmanager
    def _padded(self, used: dict[tuple[int, int], list[Descriptor]]) -> Iterator[None]:
        """Amber lets a buffer be smaller than its block, and spinir does not."""
        sizes: dict[Buffer, int] = {}
        for place, descriptors in used.items():
            for descriptor in descriptors:
                if buffer := descriptor.buffer:
                    size = sizes.setdefault(buffer, buffer.data.size)
                    if descriptor.offset + (descriptor.size or 1) > size:
                        raise BindingError(f"{buffer.name} is bound past its end, at {size} bytes")
                    lacking = descriptor.offset + self._declared[place][1] - buffer.data.size
                    buffer.data = np.pad(buffer.data, (0, lacking)) if lacking > 0 else buffer.data
        yield
        for buffer, size in sizes.items():
            buffer.data = buffer.data[:size]


def _spec_value(constant: SpecConstant, data: bytes) -> float:
    """The script's bytes, read as the shader's type."""
    base, size = constant.type.base, constant.type.shape.bits // 8
    if base == types.BOOL:
        return any(data)
    kind = {types.INT: "i", types.FLOAT: "f"}.get(base, "u")
    value: float = np.frombuffer(data.ljust(size, b"\0"), f"{kind}{size}", 1)[0].item()
    return value


def _bound(descriptor: Descriptor, block_size: int) -> object:
    buffer, sampler = descriptor.buffer, descriptor.sampler and _sampler(descriptor.sampler)
    if buffer is None:
        return sampler
    data = buffer.data[descriptor.offset :][: descriptor.size and max(descriptor.size, block_size)]
    if "image" not in descriptor.kind and "texel" not in descriptor.kind:
        return data
    format = texel_format(buffer.type)
    if format is None or format.size != buffer.layout.size or buffer.samples > 1:
        raise Unsupported(f"{buffer.name} cannot be an image: spinir has none of its kind")
    if "texel" in descriptor.kind:
        return Image(data, format.name)
    levels = _levels(buffer)[descriptor.base_level :]
    levels = levels[:1] if descriptor.kind == "storage_image" else levels
    return Image(levels, format.name, sampler=sampler or None)


def _levels(buffer: Buffer) -> list[Bytes]:
    """A script gives and checks only the first, and the others start as zeros."""
    if not buffer.extent or buffer.levels > max(buffer.extent).bit_length():
        raise BindingError(f"{buffer.name} has no size for an image of {buffer.levels} levels")
    first, *rest = [
        (*[max(size >> level, 1) for size in reversed(buffer.extent)], buffer.layout.size)
        for level in range(buffer.levels)
    ]
    buffer.smaller_levels = buffer.smaller_levels or [np.zeros(shape, np.uint8) for shape in rest]
    return [np.ndarray(first, np.uint8, buffer.data), *buffer.smaller_levels]


def _sampler(settings: SamplerSettings) -> Sampler:
    text = {keyword: str(value) for keyword, value in settings.items()}
    return Sampler(
        address=[
            text[f"ADDRESS_MODE_{a}"].replace("mirrored_clamp", "mirror_clamp") for a in "UVW"
        ],
        mag_filter=text["MAG_FILTER"],
        min_filter=text["MIN_FILTER"],
        border=text["BORDER_COLOR"].partition("_")[2],
        min_lod=float(settings["MIN_LOD"]),
        max_lod=float(settings["MAX_LOD"]),
        compare=text["COMPARE_OP"] if settings["COMPARE"] == "on" else None,
        unnormalized=not settings["NORMALIZED_COORDS"],
    )
