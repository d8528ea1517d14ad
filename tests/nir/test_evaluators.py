"""Every ALU evaluator against NumPy, on the values where arithmetic goes wrong."""

import itertools
import re
from fractions import Fraction

import numpy as np
import pytest

from spinir.nir import arithmetic, floats, op, types

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def edge_values(letter, bits):
    if letter == "b":
        return np.array([False, True])
    if letter != "f":
        top = 1 << bits - 1
        edges = [0, 1, 2, 3, 7, bits - 1, bits, top - 1, top, top + 1, -3, -2, -1, top // 3, 2049]
        edges += [(1 << 24) + 1, (1 << 53) + 1, (1 << 60) + (1 << 36) + 1]
        unsigned = np.array([edge % (1 << bits) for edge in edges], f"u{bits // 8}")
        return unsigned.view(f"i{bits // 8}") if letter == "i" else unsigned
    info = np.finfo(f"f{bits // 8}")
    edges = [0, info.smallest_subnormal, info.tiny, 1e-5, 0.1, 0.5, 1, 1 + info.eps, 1.5, 2.5, 3]
    edges += [127.5, 255.9, 65519.0, 65520.0, 2.0**31, 2.0**63, info.max, np.inf]
    positive = np.array(edges, info.dtype)
    return np.concatenate([positive, -positive, np.array([np.nan], info.dtype)])


def wide(function):
    """Integer arithmetic that cannot overflow: (width, Python ints) -> an int."""

    def expected(*arrays):
        bits = 8 * arrays[0].itemsize
        results = [function(bits, *map(int, each)) for each in zip(*arrays, strict=True)]
        return np.array([result % (1 << bits) for result in results], f"u{bits // 8}")

    return expected


def precise(function):
    return lambda *arrays: function(*[a.astype(np.longdouble) for a in arrays]).astype(
        arrays[0].dtype
    )


def as_signed(a):
    return a.view(f"i{a.itemsize}")


def digits(bits, a):
    return np.binary_repr(a % (1 << bits), bits)


def field(bits, a, offset, count):
    return digits(bits, a)[::-1][offset : offset + count][::-1]


def inserted(bits, base, insert, offset, count):
    old, new = digits(bits, base)[::-1], digits(bits, insert)[::-1]
    return int((old[:offset] + new[:count] + old[offset + count :])[::-1], 2)


def highest(text, digit):
    return text[::-1].rfind(digit)


def quantized(a):
    half = a.astype(np.float16)
    return np.where(abs(half) < np.finfo(np.float16).tiny, np.copysign(0, a), half).astype(a.dtype)


def extreme(function, zero_sign):
    return lambda a, b: np.where(
        (a == 0) & (b == 0) & (np.signbit(a) != np.signbit(b)),
        a.dtype.type(zero_sign),
        function(np.where(a != a, b, a), np.where(b != b, a, b)),
    )


def fused(a, b, c):
    results = precise(lambda x, y, z: x * y + z)(a, b, c)
    for i in np.flatnonzero(np.isfinite(results) & (results != 0)):
        exact = Fraction(float(a[i])) * Fraction(float(b[i])) + Fraction(float(c[i]))
        results[i] = float(exact)
        near = [results[i], *np.nextafter(results[i], np.array([-np.inf, np.inf], a.dtype))]
        results[i] = min(filter(np.isfinite, near), key=lambda x: abs(Fraction(float(x)) - exact))
    return results


# fmt: off
EXACT = {
    "iadd": np.add, "isub": np.subtract, "imul": np.multiply, "udiv": np.floor_divide,
    "umod": np.mod, "idiv": lambda a, b: (a - np.fmod(a, b)) // b, "irem": np.fmod, "imod": np.mod,
    "ineg": np.negative, "iabs": np.abs, "isign": np.sign,
    "imin": np.minimum, "imax": np.maximum, "umin": np.minimum, "umax": np.maximum,
    "imul_high": wide(lambda n, a, b: a * b // 2**n),
    "umul_high": wide(lambda n, a, b: a * b // 2**n),
    "uadd_carry": lambda a, b: (a + b < a).astype(a.dtype),
    "usub_borrow": lambda a, b: (a - b > a).astype(a.dtype),
    "iadd_sat": wide(lambda n, a, b: sorted([-(2 ** (n - 1)), a + b, 2 ** (n - 1) - 1])[1]),
    "uadd_sat": lambda a, b: a + np.minimum(b, ~a),
    "iand": np.bitwise_and, "ior": np.bitwise_or, "ixor": np.bitwise_xor, "inot": np.invert,
    "ishl": np.left_shift, "ushr": np.right_shift,
    "ishr": lambda a, b: as_signed(a) >> as_signed(b),
    "bit_count": lambda a: np.array([bin(each).count("1") for each in a], np.uint32),
    "bitfield_reverse": wide(lambda n, a: int(digits(n, a)[::-1], 2)),
    "find_lsb": wide(lambda n, a: digits(n, a)[::-1].find("1")),
    "ufind_msb": wide(lambda n, a: highest(digits(n, a), "1")),
    "ifind_msb": wide(lambda n, a: highest(digits(n, a), "10"[a >> n - 1])),
    "bitfield_insert": wide(inserted),
    "ubitfield_extract": wide(lambda *args: int("0" + field(*args), 2)),
    "ibitfield_extract": wide(lambda *args: int((field(*args)[:1] or "0") * 64 + field(*args), 2)),
    "bcsel": np.where, "ieq": np.equal, "ine": np.not_equal,
    "ult": np.less, "uge": np.greater_equal,
    "ilt": lambda a, b: as_signed(a) < as_signed(b),
    "ige": lambda a, b: as_signed(a) >= as_signed(b),
    "feq": np.equal, "fneu": np.not_equal, "flt": np.less, "fge": np.greater_equal,
    "fequ": lambda a, b: (a == b) | np.isnan(a) | np.isnan(b),
    "fneo": lambda a, b: (a != b) & ~np.isnan(a) & ~np.isnan(b),
    "fltu": lambda a, b: (a < b) | np.isnan(a) | np.isnan(b),
    "fgeu": lambda a, b: (a >= b) | np.isnan(a) | np.isnan(b),
    "fisnan": np.isnan, "fisinf": np.isinf,
    "fadd": np.add, "fsub": np.subtract, "fmul": np.multiply, "fdiv": np.divide, "fmod": np.mod,
    "frem": np.fmod, "ffma": fused, "fneg": np.negative, "fabs": np.abs,
    "fsign": lambda a: np.copysign(np.sign(a), a),
    "fmin": extreme(np.minimum, -0.0), "fmax": extreme(np.maximum, 0.0),
    "ffloor": np.floor, "fceil": np.ceil, "ftrunc": np.trunc, "fround_even": np.rint,
    "ffract": lambda a: a - np.floor(a), "ldexp": np.ldexp, "frexp_sig": lambda a: np.frexp(a)[0],
    "frexp_exp": lambda a: np.where(np.isfinite(a), np.frexp(a)[1], 0).astype(np.int32),
    "fquantize2f16": quantized, "fsqrt": np.sqrt,
}
WITHIN_AN_ULP = {
    "frsq": lambda a: 1 / np.sqrt(a), "fexp": np.exp, "fexp2": np.exp2, "flog": np.log,
    "flog2": np.log2, "fpow": lambda a, b: np.where(a < 0, np.nan, np.power(abs(a), b)),
    "fsin": np.sin, "fcos": np.cos, "ftan": np.tan, "fasin": np.arcsin, "facos": np.arccos,
    "fatan": np.arctan, "fatan2": np.arctan2, "fsinh": np.sinh, "fcosh": np.cosh, "ftanh": np.tanh,
    "fasinh": np.arcsinh, "facosh": np.arccosh, "fatanh": np.arctanh,
}
# fmt: on


def reference(name):
    conversion = re.fullmatch(r"[fiub]2([fiu])(\d+)", name)
    if conversion:
        return lambda a: a.astype(f"{conversion[1]}{int(conversion[2]) // 8}")
    return EXACT.get(name) or precise(WITHIN_AN_ULP[name])


def as_bits(array):
    return array.view(f"u{array.itemsize}")


@pytest.mark.parametrize("kind", [kind for kind in op.OPS.values() if kind.has_evaluator], ids=str)
def test_evaluator(kind):
    slot = kind.sources[kind.width_source]
    widths = (16, 32, 64) if slot.letter == "f" else (8, 16, 32, 64)
    for width in [slot.bits] if slot.bits > 0 else widths:
        columns = [edge_values(s.letter, s.bits if s.bits > 0 else width) for s in kind.sources]
        every = list(itertools.product(*[as_bits(column).tolist() for column in columns]))
        rows = [row for row in every if not (kind.undefined and kind.undefined(width, *row))]
        rows = rows[:: len(rows) // 2000 * 2 + 1]
        sources = [
            np.array(values, as_bits(column).dtype).view(column.dtype)
            for values, column in zip(zip(*rows, strict=True), columns, strict=True)
        ]
        expected = reference(kind.name)(*sources)
        results = [kind.evaluate(width, *row) % 256**expected.itemsize for row in rows]
        found = np.array(results, as_bits(expected).dtype)
        slack = 0 if kind.name not in WITHIN_AN_ULP else 1 if width < 64 else 2
        distance = np.maximum(found, as_bits(expected)) - np.minimum(found, as_bits(expected))
        right = (distance <= slack) | (np.isnan(expected) & np.isnan(found.view(expected.dtype)))
        wrong = [
            [a[i] for a in (*sources, found.view(expected.dtype), expected)]
            for i in np.flatnonzero(~right)
        ]
        assert not wrong, f"{width} bits: sources, result and NumPy's: {wrong[:5]}"


def test_what_is_undefined_still_has_a_value():
    assert op.udiv.undefined(32, 1, 0) and op.idiv.undefined(8, 0x80, 0xFF)
    assert not op.idiv.undefined(8, 0x81, 0xFF) and not op.ishl.undefined(32, 1, 31)
    too_large, nan = floats.from_float(32, 2.0**31), floats.SINGLE.nan
    assert op.f2i[32].undefined(32, too_large) and not op.f2u[32].undefined(32, too_large)
    assert [op.f2i[32].evaluate(32, each) for each in (too_large, nan)] == [2**31 - 1, 0]


def test_every_half_decodes_and_encodes():
    halves = np.arange(1 << 16, dtype=np.uint16)[::7]
    for bits, value in zip(halves.tolist(), halves.view(np.float16).tolist(), strict=True):
        if value == value:
            assert (floats.HALF.decode(bits), floats.HALF.encode(value)) == (value, bits)


NARROW = {
    "float16_t": lambda codes: codes.astype(np.uint16).view(np.float16),
    "bfloat16_t": lambda codes: (codes.astype(np.uint32) << 16).view(np.float32),
    "floate5m2_t": lambda codes: (codes.astype(np.uint16) << 8).view(np.float16),
    "floate4m3_t": lambda codes: np.where(
        codes == 127, np.nan, (codes.astype(np.uint16) << 7).view(np.float16) * 256.0
    ),
}


@pytest.mark.parametrize("name", NARROW)
def test_each_rounding_mode_picks_the_right_neighbour(name):
    target, double = types.NUMERIC_TYPES[name], types.NUMERIC_TYPES["double"]
    sign = 1 << target.shape.bits - 1
    ladder = NARROW[name](np.arange(sign)).astype(np.float64)
    ladder = ladder[np.isfinite(ladder)]

    def convert(value, mode, saturate=False):
        return arithmetic.convert(double, target, floats.from_float(64, value), mode, saturate)

    last = len(ladder) - 1
    for low in [*range(0, last, last // 120 | 1), last - 1]:
        for fraction, nearest in ((0.25, low), (0.5, low + low % 2), (0.75, low + 1)):
            value = float(ladder[low] + fraction * (ladder[low + 1] - ladder[low]))
            modes = ("RTE", "RTZ", "RTP", "RTN")
            assert [convert(value, mode) for mode in modes] == [nearest, low, low + 1, low]
            assert [convert(-value, mode) - sign for mode in modes] == [nearest, low, low, low + 1]
    assert [convert(1e300, "RTE"), convert(1e300, "RTZ")] == [last + 1, last]
    assert convert(-np.inf, "RTE", saturate=True) == sign | last
