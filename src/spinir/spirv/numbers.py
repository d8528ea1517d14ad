"""The numeric literals of assembly text."""

import math
from typing import Final, final

_MAX_DIGITS: Final = 1000


@final
class NumberType:
    """An integer type, or a float type with `fraction_bits` bits behind the point."""

    def __init__(
        self, name: str, bits: int, signed: bool, fraction_bits: int = 0, has_infinity: bool = True
    ) -> None:
        self.name = name
        self.bits = bits
        self.signed = signed
        self.fraction_bits = fraction_bits
        self.words = (bits + 31) // 32
        self.bias = (1 << (bits - fraction_bits - 2)) - 1 if fraction_bits else 0
        # Without infinities, the top exponent holds numbers too, and only all ones is a NaN.
        magnitudes = 1 << (bits - 1)
        self.largest_finite = magnitudes - 1 - (1 << fraction_bits if has_infinity else 1)


UINT32: Final = NumberType("uint", 32, False)
INT32: Final = NumberType("int", 32, True)
FLOAT32: Final = NumberType("float", 32, True, 23)
_IEEE: Final = {
    16: NumberType("half", 16, True, 10),
    32: FLOAT32,
    64: NumberType("double", 64, True, 52),
}
_ENCODED: Final = {
    "BFloat16KHR": NumberType("bfloat16", 16, True, 7),
    "Float8E4M3EXT": NumberType("fp8e4m3", 8, True, 3, has_infinity=False),
    "Float8E5M2EXT": NumberType("fp8e5m2", 8, True, 2),
}
_INTEGER_NAMES: Final = {8: "char", 16: "short", 32: "int", 64: "long"}


def integer_type(bits: int, signed: bool) -> NumberType | None:
    """The type that OpTypeInt declares, if it can have literals."""
    if not 0 < bits <= 64:
        return None
    name = _INTEGER_NAMES.get(bits)
    if name is None:
        return NumberType(f"{'i' if signed else 'u'}{bits}", bits, signed)
    return NumberType(name if signed else "u" + name, bits, signed)


def float_type(bits: int, encoding: str) -> NumberType | None:
    """The type that OpTypeFloat declares, if it can have literals. IEEE's encoding is ""."""
    found = _ENCODED.get(encoding) if encoding else _IEEE.get(bits)
    return found if found is not None and found.bits == bits else None


def number_text(pattern: int, type: NumberType) -> str:
    """A literal that assembles to these bits."""
    pattern &= (1 << type.bits) - 1
    sign_bit = 1 << (type.bits - 1)
    if not type.fraction_bits:
        return str(pattern - 2 * sign_bit if type.signed and pattern & sign_bit else pattern)
    sign = "-" if pattern & sign_bit else ""
    magnitude = pattern & (sign_bit - 1)
    exponent = magnitude >> type.fraction_bits
    fraction = magnitude & ((1 << type.fraction_bits) - 1)
    if magnitude > type.largest_finite:
        # Infinities and NaNs are written as if the top exponent were like any other.
        digits = hex((1 << 52) | fraction << (52 - type.fraction_bits))[3:].rstrip("0")
        return f"{sign}0x1{'.' if digits else ''}{digits}p+{exponent - type.bias}"
    significand = fraction | 1 << type.fraction_bits if exponent else fraction
    value = math.ldexp(float(significand), max(exponent, 1) - type.bias - type.fraction_bits)
    return sign + (f"{value:.17g}" if type.bits == 64 else f"{value:.9g}")


def parse_number(text: str, type: NumberType) -> int:
    """The bits of a literal, a signed integer's extended to whole words. Raises ValueError."""
    negative = text.startswith("-")
    digits = (text[1:] if negative or text.startswith("+") else text).lower()
    if not type.fraction_bits:
        return _integer(digits, negative, type)
    sign = 1 << (type.bits - 1) if negative else 0
    if digits.startswith("0x"):
        return sign | _hex_float(digits[2:], type)
    return sign | _decimal_float(digits, type)


def _natural(digits: str, base: int, expected: str) -> int:
    # int() alone would also take signs, prefixes, underscores and other scripts' digits.
    if not digits or len(digits) > _MAX_DIGITS or digits.strip("0123456789abcdef"[:base]):
        raise ValueError(f"is not {expected}")
    return int(digits, base)


def _integer(digits: str, negative: bool, type: NumberType) -> int:
    base = 16 if digits.startswith("0x") else 8 if digits.startswith("0") else 10
    value = _natural(digits[2:] if base == 16 else digits, base, "an integer")
    half = 1 << (type.bits - 1)
    if negative:
        value = -value
    elif base == 16 and type.signed and half <= value < 2 * half:
        value -= 2 * half  # hexadecimal gives the bits
    lowest = -half if type.signed else 0
    if not lowest <= value < lowest + 2 * half:
        raise ValueError(
            f"is out of range: a {type.name} holds {lowest} to {lowest + 2 * half - 1}"
        )
    return value & ((1 << 32 * type.words) - 1)


def _hex_float(digits: str, type: NumberType) -> int:
    expected = "a hexadecimal float, such as 0x1.8p+1"
    mantissa, _, power = digits.partition("p")
    whole, _, fraction = mantissa.partition(".")
    significand = _natural(whole + fraction, 16, expected)
    exponent = _natural(power[1:] if power.startswith(("+", "-")) else power, 10, expected)
    exponent = (-exponent if power.startswith("-") else exponent) - 4 * len(fraction)
    magnitude = _truncated(significand, exponent, type)
    # The top exponent spells infinities and NaNs, and anything past it is the first of those.
    return magnitude if magnitude < 1 << (type.bits - 1) else type.largest_finite + 1


def _truncated(significand: int, exponent: int, type: NumberType) -> int:
    """The bits of significand * 2**exponent, rounded toward zero, with no top to the exponent."""
    if not significand:
        return 0
    biased = max(significand.bit_length() - 1 + exponent + type.bias, 1)
    shift = exponent - (biased - type.bias - type.fraction_bits)
    kept = significand << shift if shift >= 0 else significand >> min(-shift, 4 * _MAX_DIGITS)
    return ((biased - 1) << type.fraction_bits) + kept


def _decimal_float(digits: str, type: NumberType) -> int:
    """Like spirv-as, round to the nearest float or double, and from there toward zero."""
    nearest = type if type.bits == 64 else FLOAT32
    significand, exponent = _nearest(digits, nearest)
    magnitude = _truncated(significand, exponent, type)
    if magnitude > type.largest_finite:
        raise ValueError(f"is too large for a {type.name}")
    return magnitude


def _nearest(digits: str, type: NumberType) -> tuple[int, int]:
    """The significand and exponent of the float or double that is nearest to a decimal."""
    try:
        if digits.strip("0123456789.e+-") or digits.startswith(("+", "-")):
            raise ValueError
        double = float(digits)
    except ValueError:
        raise ValueError("is not a number") from None
    if math.isinf(double):
        return 1, 1024
    exponent = max(math.frexp(double)[1] - 1, 1 - type.bias) - type.fraction_bits
    scaled = math.ldexp(double, -exponent)
    if scaled % 1.0 == 0.5:
        # The tie may be an artefact of rounding to a double first.
        from decimal import Decimal

        scaled += 0.25 * int(Decimal(digits).compare(Decimal.from_float(double)))
    return round(scaled), exponent
