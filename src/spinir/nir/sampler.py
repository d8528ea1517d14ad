"""The state of a sampler. It is all known when a shader is lowered, and shapes the code."""

import math
from collections.abc import Sequence
from typing import Final, final

from spinir.errors import BindingError

# Each list is in the order of Vulkan's enumeration, and has its names.
FILTERS: Final = ["nearest", "linear"]
ADDRESS_MODES: Final = [
    "repeat", "mirrored_repeat", "clamp_to_edge", "clamp_to_border", "mirror_clamp_to_edge",
]  # fmt: skip
COMPARE_OPS: Final = [
    "never", "less", "equal", "less_or_equal", "greater", "not_equal", "greater_or_equal", "always",
]  # fmt: skip
BORDER_COLORS: Final = {
    "transparent_black": (0.0, 0.0, 0.0, 0.0),
    "opaque_black": (0.0, 0.0, 0.0, 1.0),
    "opaque_white": (1.0, 1.0, 1.0, 1.0),
}
NO_LOD_CLAMP: Final = 1000.0


@final
class Sampler:
    """How an image is sampled. It never changes, and equal samplers share their compiled code.

    `filter` serves where `mag_filter` or `min_filter` is not given. `address` is one mode, or one
    for each of u, v and w. `border` is a name or four numbers.
    """

    def __init__(
        self,
        filter: str = "nearest",
        address: str | Sequence[str] | None = None,
        *,
        mag_filter: str | None = None,
        min_filter: str | None = None,
        mip_filter: str = "nearest",
        border: str | Sequence[float] = "transparent_black",
        lod_bias: float = 0.0,
        min_lod: float = 0.0,
        max_lod: float = NO_LOD_CLAMP,
        compare: str | None = None,
        unnormalized: bool = False,
    ) -> None:
        self.mag_filter: Final = _choice("filter", mag_filter or filter, FILTERS)
        self.min_filter: Final = _choice("filter", min_filter or filter, FILTERS)
        self.mip_filter: Final = _choice("mip_filter", mip_filter, FILTERS)
        self.address: Final = _modes(address or ("clamp_to_edge" if unnormalized else "repeat"))
        self.border: Final = _color(border)
        self.lod_bias: Final = _level("lod_bias", lod_bias)
        self.min_lod: Final = _level("min_lod", min_lod)
        self.max_lod: Final = 0.0 if unnormalized else _level("max_lod", max_lod)
        self.compare: Final = None if compare is None else _choice("compare", compare, COMPARE_OPS)
        self.unnormalized: Final = unnormalized
        self._state: Final = (
            f"mag_filter={self.mag_filter!r}, min_filter={self.min_filter!r}, "
            f"mip_filter={self.mip_filter!r}, address={self.address}, border={self.border}, "
            f"lod_bias={self.lod_bias}, min_lod={self.min_lod}, max_lod={self.max_lod}, "
            f"compare={self.compare!r}, unnormalized={unnormalized}"
        )
        if self.min_lod > self.max_lod:
            raise BindingError(f"a Sampler's min_lod, {min_lod}, is above max_lod, {self.max_lod}")
        clamps = all(mode.startswith("clamp") for mode in self.address[:2])
        if unnormalized and not (clamps and self.min_filter == self.mag_filter and not compare):
            raise BindingError(
                "a Sampler with unnormalized coordinates needs a single filter, no compare, "
                "and the address mode clamp_to_edge or clamp_to_border"
            )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sampler) and self._state == other._state

    def __hash__(self) -> int:
        return hash(self._state)

    def __repr__(self) -> str:
        return f"Sampler({self._state})"


def _choice(what: str, given: str, choices: list[str]) -> str:
    if given.lower() not in choices:
        raise BindingError(f"a Sampler's {what} is one of {', '.join(choices)}; not {given!r}")
    return given.lower()


def _modes(address: str | Sequence[str]) -> tuple[str, ...]:
    given = [address] if isinstance(address, str) else list(address)
    if len(given) > 3:
        raise BindingError(f"a Sampler has three address modes, not {len(given)}")
    given += given[-1:] * (3 - len(given))
    return tuple([_choice("address", mode, ADDRESS_MODES) for mode in given])


def _color(border: str | Sequence[float]) -> tuple[float, ...]:
    if isinstance(border, str):
        return BORDER_COLORS[_choice("border", border, list(BORDER_COLORS))]
    if len(border) != 4:
        raise BindingError(f"a Sampler's border is a name or four numbers, not {len(border)}")
    return tuple([float(channel) for channel in border])


def _level(what: str, value: float) -> float:
    if math.isnan(value):
        raise BindingError(f"a Sampler's {what} is NaN")
    return max(-NO_LOD_CLAMP, min(float(value), NO_LOD_CLAMP))
