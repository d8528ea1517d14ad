"""Check buffers against what a script expects. Each check returns what is wrong, or nothing."""

import math
import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spinir.amber.datatypes import stored, texel_format
from spinir.amber.script import Buffer, ExpectBuffer, ExpectColor, ExpectValues, Tolerance
from spinir.nir import formats

_MOST_SHOWN = 8
# Amber's defaults. The first leaves a float32 no room, and a double a little.
_FOR_FLOATS = Tolerance(1e-6, is_percent=True)
_FOR_COLORS = Tolerance(0.002, is_percent=False)
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def _tolerance(given: list[Tolerance], component: int, default: Tolerance) -> Tolerance:
    if len(given) == 1:
        return given[0]
    return given[component] if component < len(given) else default


def _is_close(actual: float, expected: float, tolerance: Tolerance) -> bool:
    if not (math.isfinite(actual) and math.isfinite(expected)):
        return actual == expected or (math.isnan(actual) and math.isnan(expected))
    allowed = tolerance.amount * abs(expected) / 100 if tolerance.is_percent else tolerance.amount
    return abs(actual - expected) <= allowed


def _listed(heading: str, differences: list[str], count: int) -> list[str]:
    more = [f"  and {count - _MOST_SHOWN} more"] if count > _MOST_SHOWN else []
    return [heading, *[f"  {one}" for one in differences[:_MOST_SHOWN]], *more] if count else []


def check_values(expect: ExpectValues) -> list[str]:
    buffer, comparison, wrong = expect.buffer, expect.comparison, []
    for index, value in enumerate(expect.values):
        field = expect.layout.place(index)
        at, dtype = expect.offset + field.offset, field.dtype
        if at + dtype.itemsize > buffer.data.size:
            return [f"{buffer.name} has {buffer.data.size} bytes, so there is no value at {at}"]
        actual = buffer.data[at : at + dtype.itemsize].view(dtype)[0]
        # Within a tolerance, Amber holds a float16 against a float32.
        is_widened = expect.tolerances and dtype == np.float16
        expected = stored([value], np.dtype(np.float32) if is_widened else dtype)[0]
        default = _FOR_FLOATS if dtype.kind == "f" else Tolerance(0, is_percent=False)
        tolerance = _tolerance(expect.tolerances, field.component, default)
        if comparison in _ORDERINGS:
            holds = _ORDERINGS[comparison](actual, expected)
        else:
            holds = _is_close(actual.item(), expected.item(), tolerance) == (comparison == "==")
        if not holds:
            wanted = f"{comparison} {expected!s}".removeprefix("== ")
            if expect.tolerances:
                wanted += f" within {tolerance.amount}{'%' * tolerance.is_percent}"
            wrong.append(f"byte {at}: expected {wanted}, actual {actual!s}")
    heading = f"{buffer.name}: {len(wrong)} of {len(expect.values)} values are wrong"
    return _listed(heading, wrong, len(wrong))


def _table(buffer: Buffer) -> list[NDArray[Any]]:
    """A column for each value of an element."""
    layout = buffer.layout
    return layout.columns(buffer.data, buffer.data.size // layout.size * len(layout.fields))


def check_buffer(expect: ExpectBuffer) -> list[str]:
    buffer, other = expect.buffer, expect.other
    names = f"{buffer.name} and {other.name}"
    if buffer.data.size != other.data.size:
        return [f"{names} differ in size: {buffer.data.size} and {other.data.size} bytes"]
    if expect.comparison == "EQ_BUFFER":
        return _differences(buffer, other)
    if buffer.layout != other.layout or not buffer.data.size:
        return [f"{names} must hold values of one type"]
    ours, theirs = np.array(_table(buffer), np.float64), np.array(_table(other), np.float64)
    if expect.comparison == "RMSE_BUFFER":
        what, error = "root mean square error", np.sqrt(np.mean((ours - theirs) ** 2))
    elif any(field.dtype != np.uint8 for field in buffer.layout.fields):
        return [f"{names} must have 8-bit channels for histograms"]
    else:
        what, error = "earth mover's distance", max(map(_distance, ours, theirs))
    if error <= expect.tolerance:
        return []
    return [f"{names}: expected a {what} of at most {expect.tolerance}, actual {error:g}"]


def _distance(first: NDArray[Any], second: NDArray[Any]) -> float:
    """Between the histograms of one channel, from 0 to 1."""
    ours, theirs = [np.bincount(one.astype(np.intp), minlength=256) for one in (first, second)]
    return float(np.abs(np.cumsum(ours - theirs)).sum() / (256 * first.size))


def _differences(buffer: Buffer, other: Buffer) -> list[str]:
    """Padding counts too, as it does for Amber."""
    layout, differing = buffer.layout, np.flatnonzero(buffer.data != other.data)
    shown: dict[int, str] = {}
    for at in differing[: 8 * _MOST_SHOWN + 1].tolist():
        inside, dtype = at % layout.size, np.dtype(np.uint8)
        for field in layout.fields:
            start = at - inside + field.offset
            if start <= at < start + field.dtype.itemsize <= buffer.data.size:
                at, dtype = start, field.dtype
                break
        actual, expected = [
            one.data[at:][: dtype.itemsize].view(dtype)[0] for one in (buffer, other)
        ]
        shown[at] = f"byte {at}: expected {expected!s}, actual {actual!s}"
    heading = (
        f"{buffer.name} differs from {other.name} in {differing.size} of {buffer.data.size} bytes"
    )
    return _listed(heading, list(shown.values()), min(len(shown), _MOST_SHOWN))


def check_color(expect: ExpectColor) -> list[str]:
    buffer, (x, y, width, height) = expect.buffer, expect.rectangle
    across, down = (*buffer.extent, 1, 1)[:2]
    format = texel_format(buffer.type)
    if format is None or x + width > across or y + height > down or not buffer.extent:
        return [f"{buffer.name} is no image that has all of this rectangle"]
    texels = buffer.data[: across * down * buffer.layout.size].reshape(down, across, -1)
    channels = _channels(texels[y : y + height, x : x + width], format)
    channels = {number: one for number, one in channels.items() if number < len(expect.color)}
    is_wrong = np.zeros((height, width), bool)
    for number, actual in channels.items():
        wanted, allowed = expect.color[number], _tolerance(expect.tolerances, number, _FOR_COLORS)
        amount = allowed.amount * wanted / 100 if allowed.is_percent else allowed.amount
        is_wrong |= ~(abs(actual - wanted) <= amount)
    expected = " ".join([f"{255 * expect.color[number]:g}" for number in channels])
    wrong = [
        f"texel {x + j}, {y + i}: expected {expected}, actual "
        + " ".join([f"{255 * one[i, j]:g}" for one in channels.values()])
        for i, j in np.argwhere(is_wrong)[:_MOST_SHOWN]
    ]
    count = int(is_wrong.sum())
    return _listed(f"{buffer.name}: {count} of {width * height} texels are wrong", wrong, count)


def _channels(texels: NDArray[np.uint8], format: formats.Format) -> dict[int, NDArray[Any]]:
    """Red, green, blue and alpha, by number, as far as the format has them."""
    numbers = np.ascontiguousarray(texels[..., : format.size]).view(format.dtype)
    channels = {}
    for i, field in enumerate(format.fields):
        value = numbers[..., 0 if format.packed else i]
        if format.packed:
            value = value >> field.shift & (1 << field.bits) - 1
        if format.encoding in (formats.UNORM, formats.SNORM, formats.SRGB):
            value = np.maximum(value / ((1 << field.bits - format.is_signed) - 1), -1)
        if format.encoding == formats.SRGB and field.letter != "A":
            value = np.where(value <= 0.04045, value / 12.92, ((value + 0.055) / 1.055) ** 2.4)
        if field.channel >= 0:
            channels[field.channel] = value.astype(np.float64)
    return dict(sorted(channels.items()))
