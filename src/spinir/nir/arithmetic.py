"""The arithmetic behind the ALU evaluators that takes more than a line."""

import math
from collections.abc import Callable

from spinir.nir import floats, types
from spinir.nir.floats import from_float, ieee, to_float
from spinir.nir.types import Type


def mask(width: int) -> int:
    return (1 << width) - 1


def signed(width: int, bits: int) -> int:
    return bits - (1 << width) if bits >> width - 1 else bits


def saturated(width: int, value: int, is_signed: bool) -> int:
    lowest = -(1 << width - 1) if is_signed else 0
    return min(max(value, lowest), lowest + mask(width))


def identity(name: str, width: int) -> int:
    """What the op of this name leaves unchanged, and so what an exclusive scan starts from."""
    if name == "fmin" or name == "fmax":
        return from_float(width, math.inf if name == "fmin" else -math.inf)
    if name == "imin" or name == "imax":
        return mask(width - 1) if name == "imin" else 1 << width - 1
    if name == "iand" or name == "umin":
        return mask(width)
    return from_float(width, 1.0) if name == "fmul" else int(name == "imul")


def quotient(a: int, b: int) -> int:
    """Divide towards zero."""
    if b == 0:
        return 0
    return abs(a) // abs(b) if (a < 0) == (b < 0) else -(abs(a) // abs(b))


def remainder(a: int, b: int) -> int:
    return a - b * quotient(a, b) if b else 0


def bad_signed_division(width: int, a: int, b: int) -> bool:
    return b == 0 or (a == 1 << width - 1 and b == mask(width))


def field_mask(width: int, offset: int, count: int) -> int:
    """The bits of a field, or none if it does not fit."""
    return mask(count) << offset if offset + count <= width else 0


def extract_field(width: int, base: int, offset: int, count: int, is_signed: bool) -> int:
    selected = field_mask(width, offset, count)
    if selected == 0:
        return 0
    field = (base & selected) >> offset
    return signed(count, field) if is_signed else field


def divide(x: float, y: float) -> float:
    if y != 0.0:
        return x / y
    return x * math.copysign(math.inf, y)


def modulo(x: float, y: float) -> float:
    """The remainder that has the divisor's sign."""
    return x % y if y != 0.0 and not math.isinf(x) else math.nan


def power(x: float, y: float) -> float:
    if x < 0.0:
        return math.nan
    if x == 0.0 and y < 0.0:
        return math.inf
    try:
        return math.pow(abs(x), y)
    except OverflowError:
        return math.inf


def totalled(function: Callable[[float], float], x: float, odd: bool = False) -> float:
    """Call a function of `math`, giving NaN and infinity where it raises."""
    try:
        return function(x)
    except ValueError:
        return math.nan
    except OverflowError:
        return math.copysign(math.inf, x) if odd else math.inf


def logarithm(function: Callable[[float], float], x: float) -> float:
    return -math.inf if x == 0.0 else totalled(function, x)


def whole(x: float, mode: str) -> float:
    """Round to an integer, keeping the sign of a zero."""
    if math.isnan(x) or math.isinf(x):
        return x
    if mode == floats.RTE:
        return math.copysign(round(x), x)
    upwards = mode == floats.RTP or (mode == floats.RTZ and x < 0.0)
    return math.copysign(math.ceil(x) if upwards else math.floor(x), x)


def extreme(width: int, a: int, b: int, largest: bool) -> int:
    """IEEE's minimumNumber and maximumNumber: NaN loses, and -0 is below +0."""
    x, y = to_float(width, a), to_float(width, b)
    if math.isnan(x):
        return b
    if math.isnan(y):
        return a
    if x == y:
        return a & b if largest else a | b
    return a if (x > y) == largest else b


def scale(width: int, a: int, exponent: int) -> int:
    format = ieee(width)
    if not format.is_finite(a):
        return a
    digits, own = format.split(a)
    return a & format.sign | format.round(digits, own + exponent)


def quantize_to_half(bits: int) -> int:
    half = floats.HALF.encode(to_float(32, bits))
    is_subnormal = half & floats.HALF.infinity == 0
    return bits & floats.SINGLE.sign if is_subnormal else from_float(32, floats.HALF.decode(half))


def float_to_int(width: int, x: float, is_signed: bool, mode: str = floats.RTZ) -> int:
    """Saturating, with NaN as zero, which is what most GPUs do where SPIR-V does not say."""
    if math.isnan(x):
        return 0
    return saturated(width, int(whole(min(max(x, -1e20), 1e20), mode)), is_signed)


def outside_integers(width: int, x: float, is_signed: bool) -> bool:
    return math.isnan(x) or math.isinf(x) or saturated(width, int(x), is_signed) != int(x)


def convert(source: Type, target: Type, bits: int, rounding: str, saturate: bool) -> int:
    """Convert between any two numeric scalar types. An empty `rounding` means the default."""
    width, target_width = source.shape.bits, target.shape.bits
    to_signed = target.base == types.INT
    if source.base & types.ANY_FLOAT:
        x = floats.format_of(source.base, width).decode(bits)
        if target.base & types.ANY_INT:
            value = float_to_int(target_width, x, to_signed, rounding or floats.RTZ)
            return value & mask(target_width)
        format = floats.format_of(target.base, target_width)
        return format.encode(x, rounding or floats.RTE, saturate)
    value = signed(width, bits) if source.base == types.INT else bits
    if target.base & types.ANY_FLOAT:
        format = floats.format_of(target.base, target_width)
        return format.round(value, 0, rounding or floats.RTE, saturate)
    return (saturated(target_width, value, to_signed) if saturate else value) & mask(target_width)
