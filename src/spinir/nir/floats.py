"""Floating-point formats: bits to numbers and back, rounded once and correctly."""

import math
from typing import Final, final

from librt.strings import BytesWriter, read_f32_le, read_u32_le, write_f32_le, write_u32_le

from spinir.nir import types

# Rounding modes, under SPIR-V's names.
RTE: Final = "RTE"
RTZ: Final = "RTZ"
RTP: Final = "RTP"
RTN: Final = "RTN"


@final
class Format:
    """A binary format. One without infinities keeps only its last code for NaN."""

    def __init__(self, exponent_bits: int, fraction_bits: int, has_infinity: bool = True) -> None:
        self.fraction_bits = fraction_bits
        self.has_infinity = has_infinity
        self.sign = 1 << exponent_bits + fraction_bits
        # The exponent of the smallest subnormal.
        self.tiniest = 2 - (1 << exponent_bits - 1) - fraction_bits
        self.infinity = self.sign - (1 << fraction_bits) if has_infinity else self.sign - 1
        self.nan = self.infinity | 1 << fraction_bits - 1

    def is_finite(self, bits: int) -> bool:
        return bits & (self.sign - 1) < self.infinity

    def split(self, bits: int) -> tuple[int, int]:
        """A finite number as a signed integer and the power of two that scales it."""
        magnitude = bits & (self.sign - 1)
        scale = max((magnitude >> self.fraction_bits) - 1, 0)
        digits = magnitude - (scale << self.fraction_bits)
        return -digits if bits & self.sign else digits, scale + self.tiniest

    def decode(self, bits: int) -> float:
        if self.is_finite(bits):
            digits, exponent = self.split(bits)
            value = math.ldexp(abs(digits), exponent)
        elif self.has_infinity and bits & (self.sign - 1) == self.infinity:
            value = math.inf
        else:
            return math.nan
        return -value if bits & self.sign else value

    def round(self, digits: int, exponent: int, mode: str = RTE, saturate: bool = False) -> int:
        """The bits nearest to `digits * 2**exponent`."""
        sign = self.sign if digits < 0 else 0
        digits = abs(digits)
        if digits == 0:
            return 0
        unit = max(digits.bit_length() + exponent - 1 - self.fraction_bits, self.tiniest)
        outwards = mode == (RTN if sign else RTP)
        if unit <= exponent:
            kept = digits << exponent - unit
        else:
            dropped = min(unit - exponent, digits.bit_length() + 2)
            kept = digits >> dropped
            rest = digits - (kept << dropped)
            if mode == RTE:
                outwards = rest + (kept & 1) > 1 << dropped - 1
            if outwards and rest:
                kept += 1
        magnitude = (unit - self.tiniest << self.fraction_bits) + kept
        if magnitude >= self.infinity:
            overflows = not saturate and (mode == RTE or outwards)
            magnitude = self.infinity if overflows else self.infinity - 1
        return sign | magnitude

    def encode(self, value: float, mode: str = RTE, saturate: bool = False) -> int:
        if math.isnan(value):
            return self.nan
        sign = self.sign if math.copysign(1.0, value) < 0 else 0
        if math.isinf(value):
            return sign | (self.infinity - 1 if saturate else self.infinity)
        fraction, exponent = math.frexp(value)
        return sign | self.round(int(math.ldexp(fraction, 53)), exponent - 53, mode, saturate)


HALF: Final = Format(5, 10)
SINGLE: Final = Format(8, 23)
DOUBLE: Final = Format(11, 52)
_NARROW: Final = {
    types.BFLOAT: Format(8, 7),
    types.E4M3: Format(4, 3, has_infinity=False),
    types.E5M2: Format(5, 2),
}


def ieee(width: int) -> Format:
    return SINGLE if width == 32 else HALF if width == 16 else DOUBLE


def format_of(base: int, width: int) -> Format:
    return ieee(width) if base == types.FLOAT else _NARROW[base]


_LARGEST_SINGLE: Final = 3.4028234663852886e38


def to_float(width: int, bits: int) -> float:
    if width == 32:  # by far the commonest, so the hardware does it
        writer = BytesWriter()
        write_u32_le(writer, bits)
        return read_f32_le(writer.getvalue(), 0)
    return ieee(width).decode(bits)


def from_float(width: int, value: float) -> int:
    if width == 32 and abs(value) <= _LARGEST_SINGLE:
        writer = BytesWriter()
        write_f32_le(writer, value)
        return read_u32_le(writer.getvalue(), 0)
    return ieee(width).encode(value)


def fused_multiply_add(width: int, a: int, b: int, c: int) -> int:
    """Computed on integers: going through a double would round twice."""
    format = ieee(width)
    if not (format.is_finite(a) and format.is_finite(b)):
        return format.encode(format.decode(a) * format.decode(b) + format.decode(c))
    if not format.is_finite(c):
        return format.encode(format.decode(c))
    a_digits, a_exponent = format.split(a)
    b_digits, b_exponent = format.split(b)
    c_digits, c_exponent = format.split(c)
    lowest = min(a_exponent + b_exponent, c_exponent)
    product = a_digits * b_digits << a_exponent + b_exponent - lowest
    total = product + (c_digits << c_exponent - lowest)
    if total == 0:
        return (a ^ b) & c & format.sign  # only two negative zeros sum to one
    return format.round(total, lowest)
