"""The numeric literals of assembly text."""

import math
from typing import Final, final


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
