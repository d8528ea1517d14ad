"""Exponentials, logarithms and trigonometry as branch-free 32-bit arithmetic.

Each function reduces its argument and then sums a Taylor series, cut off where the next term is
below half a unit in the last place.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Final, final

from spinir.errors import Unsupported
from spinir.nir import floats, op
from spinir.nir.builder import Builder
from spinir.nir.ir import Instr, Shader
from spinir.nir.opcode import Op
from spinir.nir.rewrite import rewrite

_LN2: Final = math.log(2)
_ROUNDER: Final = 1.5 * 2**23  # adding it rounds to an integer, which the low bits then hold
_EXP: Final = [1 / math.factorial(n) for n in range(8)]
_EXP2: Final = [_LN2**n / math.factorial(n) for n in range(8)]
# These are series in x * x. The odd functions still need a factor of x.
_SIN: Final = [(-1) ** n / math.factorial(2 * n + 1) for n in range(5)]
_COS: Final = [(-1) ** n / math.factorial(2 * n) for n in range(5)]
_SINH: Final = [1 / math.factorial(2 * n + 1) for n in range(5)]
_ATAN: Final = [(-1) ** n / (2 * n + 1) for n in range(9)]
_TWICE_ATANH: Final = [2 / (2 * n + 1) for n in range(5)]
_TANH: Final = [1, -1 / 3, 2 / 15, -17 / 315, 62 / 2835, -1382 / 155925]


def _pieces(value: float, count: int) -> list[float]:
    """Terms that sum to a value. All but the last are short enough to be multiplied exactly."""
    pieces: list[float] = []
    for _ in range(count - 1):
        fraction, exponent = math.frexp(value)
        pieces.append(math.ldexp(round(fraction * 256), exponent - 8))
        value -= pieces[-1]
    return [*pieces, value]


def lower_transcendentals(shader: Shader, *, fused: bool = True) -> bool:
    """Express transcendentals through simpler arithmetic. `fused` says that ffma is cheap."""
    return rewrite(shader, TRANSCENDENTALS, lambda b, instr: expand(b, instr, fused))


def expand(b: Builder, instr: Instr, fused: bool) -> Instr:
    if instr.shape.bits == 64:
        raise Unsupported(f"{instr.op.name} is not defined for 64-bit floats")
    b.exact = True  # the order of these operations is the point of them
    arguments = [b.resize(op.f2f, source, 32) for source in instr.srcs]
    result = _FUNCTIONS[instr.op](_Math(b, fused), arguments)
    return b.resize(op.f2f, result, instr.shape.bits)


@final
class _Math:
    def __init__(self, b: Builder, fused: bool) -> None:
        self.b = b
        self.fused = fused

    def number(self, value: float) -> Instr:
        return self.b.imm_float(value)

    def times(self, x: Instr, factor: float) -> Instr:
        return self.b.fmul(x, self.number(factor))

    def plus(self, x: Instr, term: float) -> Instr:
        return self.b.fadd(x, self.number(term))

    def below(self, x: Instr, limit: float) -> Instr:
        return self.b.flt(x, self.number(limit))

    def above(self, x: Instr, limit: float) -> Instr:
        return self.b.flt(self.number(limit), x)

    def equals(self, x: Instr, value: float) -> Instr:
        return self.b.feq(x, self.number(value))

    def multiply_add(self, x: Instr, y: Instr, z: Instr) -> Instr:
        return self.b.ffma(x, y, z) if self.fused else self.b.fadd(self.b.fmul(x, y), z)

    def series(self, x: Instr, coefficients: list[float]) -> Instr:
        total = self.number(coefficients[-1])
        for coefficient in reversed(coefficients[:-1]):
            total = self.multiply_add(total, x, self.number(coefficient))
        return total

    def odd_series(self, x: Instr, coefficients: list[float]) -> Instr:
        return self.b.fmul(x, self.series(self.b.fmul(x, x), coefficients))

    def clamp(self, x: Instr, limit: float) -> Instr:
        """NaN stays NaN."""
        x = self.b.bcsel(self.above(x, limit), self.number(limit), x)
        return self.b.bcsel(self.below(x, -limit), self.number(-limit), x)

    def signed_as(self, magnitude: Instr, x: Instr) -> Instr:
        return self.b.ixor(magnitude, self.b.iand(x, self.b.imm_int(floats.SINGLE.sign)))

    def reduce(self, x: Instr, period: float, pieces: int) -> tuple[Instr, Instr]:
        """The nearest multiple of a period, in the low bits of a word, and what is left."""
        count = self.multiply_add(x, self.number(1 / period), self.number(_ROUNDER))
        multiple = self.plus(count, -_ROUNDER)
        for piece in _pieces(period, pieces):
            x = self.multiply_add(multiple, self.number(-piece), x)
        return count, x

    def scaled(self, x: Instr, count: Instr, extra: int) -> Instr:
        """Times two to a count from `reduce`. Two steps reach both infinity and the subnormals."""
        b = self.b
        biased = b.iadd(count, b.imm_int(2 * 127 + extra - floats.from_float(32, _ROUNDER)))
        half, place = b.ushr(biased, b.imm_int(1)), b.imm_int(23)
        return b.fmul(b.fmul(x, b.ishl(half, place)), b.ishl(b.isub(biased, half), place))

    def exp(self, x: Instr, doublings: int = 0) -> Instr:
        count, rest = self.reduce(self.clamp(x, 110.0), _LN2, 2)
        return self.scaled(self.series(rest, _EXP), count, doublings)

    def exp2(self, x: Instr) -> Instr:
        count, rest = self.reduce(self.clamp(x, 160.0), 1.0, 1)
        return self.scaled(self.series(rest, _EXP2), count, 0)

    def log(self, x: Instr, of_two: float = _LN2) -> Instr:
        """The logarithm whose value at 2 is `of_two`."""
        b, root_half = self.b, floats.from_float(32, math.sqrt(0.5))
        is_tiny = self.below(x, 2.0**-126)
        moved = b.isub(b.bcsel(is_tiny, self.times(x, 2.0**23), x), b.imm_int(root_half))
        exponent = b.i2f32(b.ishr(moved, b.imm_int(23)))
        exponent = b.bcsel(is_tiny, self.plus(exponent, -23.0), exponent)
        near_one = b.iadd(b.iand(moved, b.imm_int(0x7FFFFF)), b.imm_int(root_half))
        ratio = b.fdiv(self.plus(near_one, -1.0), self.plus(near_one, 1.0))
        fraction = self.odd_series(ratio, [each * of_two / _LN2 for each in _TWICE_ATANH])
        result = self.multiply_add(exponent, self.number(of_two), fraction)
        result = b.bcsel(self.below(x, math.inf), result, x)
        outside = b.bcsel(self.equals(x, 0.0), self.number(-math.inf), self.number(math.nan))
        return b.bcsel(self.above(x, 0.0), result, outside)

    def log_of_one_plus(self, x: Instr) -> Instr:
        """The quotient makes up for what rounding the sum has lost."""
        b, total = self.b, self.plus(x, 1.0)
        kept = self.plus(total, -1.0)
        result = b.fmul(self.log(total), b.bcsel(b.feq(x, kept), self.number(1.0), b.fdiv(x, kept)))
        return b.bcsel(self.equals(kept, 0.0), x, result)

    def power(self, x: Instr, y: Instr) -> Instr:
        b = self.b
        is_one = b.ior(self.equals(y, 0.0), self.equals(x, 1.0))
        return b.bcsel(is_one, self.number(1.0), self.exp2(b.fmul(y, self.log(x, 1.0))))

    def sine(self, x: Instr, quarter_turns: int) -> Instr:
        b = self.b
        count, rest = self.reduce(x, math.pi / 2, 3)
        count = b.iadd(count, b.imm_int(quarter_turns))
        rest = self.clamp(rest, 1.0)  # so that a huge angle at least gives a sine's size
        is_odd = b.ine(b.iand(count, b.imm_int(1)), b.imm_int(0))
        size = b.bcsel(is_odd, self.series(b.fmul(rest, rest), _COS), self.odd_series(rest, _SIN))
        return self.signed_as(size, b.ishl(count, b.imm_int(30)))

    def angle(self, y: Instr, x: Instr) -> Instr:
        b = self.b
        across, up = b.fabs(x), b.fabs(y)
        is_steep = b.flt(across, up)
        slope = b.fdiv(b.bcsel(is_steep, across, up), b.bcsel(is_steep, up, across))
        # Two zeros or two infinities have an angle too.
        slope = b.bcsel(b.feq(across, up), b.b2f32(self.above(up, 0.0)), slope)
        is_far = self.above(slope, math.tan(math.pi / 8))
        slope = b.bcsel(is_far, b.fdiv(self.plus(slope, -1.0), self.plus(slope, 1.0)), slope)
        angle = self.odd_series(slope, _ATAN)
        angle = b.bcsel(is_far, self.plus(angle, math.pi / 4), angle)
        angle = b.bcsel(is_steep, b.fsub(self.number(math.pi / 2), angle), angle)
        angle = b.bcsel(b.ilt(x, b.imm_int(0)), b.fsub(self.number(math.pi), angle), angle)
        return self.signed_as(angle, y)

    def other_side(self, x: Instr) -> Instr:
        """Of a right triangle whose longest side is 1."""
        return self.b.fsqrt(self.b.fmul(self.b.fsub(self.number(1.0), x), self.plus(x, 1.0)))

    def halves(self, x: Instr, sign: float) -> Instr:
        half = self.exp(self.b.fabs(x), -1)
        return self.b.fadd(half, self.b.fdiv(self.number(sign / 4), half))

    def sinh(self, x: Instr) -> Instr:
        large = self.signed_as(self.halves(x, -1.0), x)
        return self.b.bcsel(self.below(self.b.fabs(x), 1.0), self.odd_series(x, _SINH), large)

    def tanh(self, x: Instr) -> Instr:
        b, size = self.b, self.b.fabs(x)
        gap = b.fdiv(self.number(2.0), self.plus(self.exp(b.fadd(size, size)), 1.0))
        large = self.signed_as(b.fsub(self.number(1.0), gap), x)
        return b.bcsel(self.below(size, 0.35), self.odd_series(x, _TANH), large)

    def area(self, x: Instr, less_one: Instr) -> Instr:
        """asinh and acosh, which are log(2x) for a large x, and otherwise log(1 + less_one)."""
        is_large = self.above(x, 2.0**28)
        result = self.log_of_one_plus(self.b.bcsel(is_large, x, less_one))
        return self.b.bcsel(is_large, self.plus(result, _LN2), result)

    def asinh(self, x: Instr) -> Instr:
        b, size, square = self.b, self.b.fabs(x), self.b.fmul(x, x)
        excess = b.fdiv(square, self.plus(b.fsqrt(self.plus(square, 1.0)), 1.0))
        return self.signed_as(self.area(size, b.fadd(size, excess)), x)

    def acosh(self, x: Instr) -> Instr:
        b, past = self.b, self.plus(x, -1.0)
        return self.area(x, b.fadd(past, b.fmul(b.fsqrt(past), b.fsqrt(self.plus(x, 1.0)))))

    def atanh(self, x: Instr) -> Instr:
        b, size = self.b, self.b.fabs(x)
        ratio = b.fdiv(b.fadd(size, size), b.fsub(self.number(1.0), size))
        return self.signed_as(self.times(self.log_of_one_plus(ratio), 0.5), x)


_FUNCTIONS: Final[dict[Op, Callable[[_Math, list[Instr]], Instr]]] = {
    op.fexp: lambda m, v: m.exp(v[0]),
    op.fexp2: lambda m, v: m.exp2(v[0]),
    op.flog: lambda m, v: m.log(v[0]),
    op.flog2: lambda m, v: m.log(v[0], 1.0),
    op.fpow: lambda m, v: m.power(v[0], v[1]),
    op.fsin: lambda m, v: m.sine(v[0], 0),
    op.fcos: lambda m, v: m.sine(v[0], 1),
    op.ftan: lambda m, v: m.b.fdiv(m.sine(v[0], 0), m.sine(v[0], 1)),
    op.fasin: lambda m, v: m.angle(v[0], m.other_side(v[0])),
    op.facos: lambda m, v: m.angle(m.other_side(v[0]), v[0]),
    op.fatan: lambda m, v: m.angle(v[0], m.b.float_like(1.0, v[0])),
    op.fatan2: lambda m, v: m.angle(v[0], v[1]),
    op.fsinh: lambda m, v: m.sinh(v[0]),
    op.fcosh: lambda m, v: m.halves(v[0], 1.0),
    op.ftanh: lambda m, v: m.tanh(v[0]),
    op.fasinh: lambda m, v: m.asinh(v[0]),
    op.facosh: lambda m, v: m.acosh(v[0]),
    op.fatanh: lambda m, v: m.atanh(v[0]),
}
TRANSCENDENTALS: Final = list(_FUNCTIONS)
