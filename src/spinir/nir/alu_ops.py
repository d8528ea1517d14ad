"""The ALU ops that work on each component alone, each with its evaluator.

An evaluator takes a width and the bits of each source, and its result is truncated by the caller.
Where SPIR-V leaves a result undefined, `undefined` says so, and the evaluator still picks one, so
that every device of ours agrees.
"""

import math
from collections.abc import Callable
from typing import Final

from spinir.nir import arithmetic as calc
from spinir.nir import floats, opcode
from spinir.nir.arithmetic import mask, signed
from spinir.nir.floats import from_float, ieee, to_float
from spinir.nir.opcode import ASSOCIATIVE, COMMUTATIVE, Op
from spinir.nir.types import FLOAT, INT, UINT

_MONOID: Final = COMMUTATIVE | ASSOCIATIVE


def _alu(
    name: str,
    signature: str,
    spirv: str,
    evaluate: Callable[..., int],
    traits: int = 0,
    undefined: Callable[..., bool] | None = None,
    doc: str = "",
) -> Op:
    op = Op(name, opcode.ALU, signature, opcode.PURE | traits, spirv, doc)
    op.evaluate = evaluate
    op.has_evaluator = True
    op.undefined = undefined
    return op


# These exist to give the lambdas below their types, without which mypyc would box every step.
def _unary(
    name: str, signature: str, spirv: str, evaluate: Callable[[int, int], int], doc: str = ""
) -> Op:
    return _alu(name, signature, spirv, evaluate, doc=doc)


def _binary(
    name: str,
    signature: str,
    spirv: str,
    evaluate: Callable[[int, int, int], int],
    traits: int = 0,
    undefined: Callable[[int, int, int], bool] | None = None,
    doc: str = "",
) -> Op:
    return _alu(name, signature, spirv, evaluate, traits, undefined, doc)


def _float_unary(name: str, spirv: str, function: Callable[[float], float], doc: str = "") -> Op:
    return _unary(name, "f <- f", spirv, lambda n, a: from_float(n, function(to_float(n, a))), doc)


def _math(name: str, spirv: str, function: Callable[[float], float], odd: bool = False) -> Op:
    return _float_unary(name, spirv, lambda x: calc.totalled(function, x, odd))


def _float_binary(
    name: str, spirv: str, function: Callable[[float, float], float], traits: int = 0, doc: str = ""
) -> Op:
    def evaluate(n: int, a: int, b: int) -> int:
        return from_float(n, function(to_float(n, a), to_float(n, b)))

    return _binary(name, "f <- f, f", spirv, evaluate, traits, doc=doc)


def _float_test(
    name: str, spirv: str, test: Callable[[float, float], bool], traits: int = 0, doc: str = ""
) -> Op:
    def evaluate(n: int, a: int, b: int) -> int:
        return int(test(to_float(n, a), to_float(n, b)))

    return _binary(name, "b <- f, f", spirv, evaluate, traits, doc=doc)


def _by_zero(n: int, a: int, b: int) -> bool:
    return b == 0


def _count_too_wide(n: int, a: int, count: int) -> bool:
    return count >= n


# The rows read best as a table, one or two lines each.
# fmt: off

# Integer arithmetic
iadd: Final = _binary("iadd", "n <- n, n", "OpIAdd OpIAddCarry/0", lambda n, a, b: a + b, _MONOID)
isub: Final = _binary("isub", "n <- n, n", "OpISub OpISubBorrow/0", lambda n, a, b: a - b)
imul: Final = _binary("imul", "n <- n, n", "OpIMul OpUMulExtended/0 OpSMulExtended/0",
    lambda n, a, b: a * b, _MONOID)
udiv: Final = _binary("udiv", "u <- u, u", "OpUDiv",
    lambda n, a, b: a // b if b else 0, 0, _by_zero)
umod: Final = _binary("umod", "u <- u, u", "OpUMod", lambda n, a, b: a % b if b else 0, 0, _by_zero)
idiv: Final = _binary("idiv", "i <- i, i", "OpSDiv",
    lambda n, a, b: calc.quotient(signed(n, a), signed(n, b)), 0, calc.bad_signed_division)
irem: Final = _binary("irem", "i <- i, i", "OpSRem",
    lambda n, a, b: calc.remainder(signed(n, a), signed(n, b)), 0, calc.bad_signed_division,
    "The remainder with the dividend's sign.")
imod: Final = _binary("imod", "i <- i, i", "OpSMod",
    lambda n, a, b: signed(n, a) % signed(n, b) if b else 0, 0, calc.bad_signed_division,
    "The remainder with the divisor's sign.")
ineg: Final = _unary("ineg", "n <- n", "OpSNegate", lambda n, a: -a)
iabs: Final = _unary("iabs", "i <- i", "GLSL.SAbs", lambda n, a: abs(signed(n, a)))
isign: Final = _unary("isign", "i <- i", "GLSL.SSign", lambda n, a: max(-1, min(signed(n, a), 1)))
imin: Final = _binary("imin", "i <- i, i", "GLSL.SMin",
    lambda n, a, b: min(signed(n, a), signed(n, b)), _MONOID)
imax: Final = _binary("imax", "i <- i, i", "GLSL.SMax",
    lambda n, a, b: max(signed(n, a), signed(n, b)), _MONOID)
umin: Final = _binary("umin", "u <- u, u", "GLSL.UMin", lambda n, a, b: min(a, b), _MONOID)
umax: Final = _binary("umax", "u <- u, u", "GLSL.UMax", lambda n, a, b: max(a, b), _MONOID)
imul_high: Final = _binary("imul_high", "i <- i, i", "OpSMulExtended/1",
    lambda n, a, b: signed(n, a) * signed(n, b) >> n, COMMUTATIVE)
umul_high: Final = _binary("umul_high", "u <- u, u", "OpUMulExtended/1",
    lambda n, a, b: a * b >> n, COMMUTATIVE)
uadd_carry: Final = _binary("uadd_carry", "u <- u, u", "OpIAddCarry/1",
    lambda n, a, b: a + b >> n, COMMUTATIVE)
usub_borrow: Final = _binary("usub_borrow", "u <- u, u", "OpISubBorrow/1",
    lambda n, a, b: int(a < b))
iadd_sat: Final = _binary("iadd_sat", "i <- i, i", "OpIAddSatINTEL",
    lambda n, a, b: calc.saturated(n, signed(n, a) + signed(n, b), True), COMMUTATIVE)
uadd_sat: Final = _binary("uadd_sat", "u <- u, u", "OpUAddSatINTEL",
    lambda n, a, b: min(a + b, mask(n)), COMMUTATIVE)

# Bits and booleans
iand: Final = _binary("iand", "z <- z, z", "OpBitwiseAnd OpLogicalAnd",
    lambda n, a, b: a & b, _MONOID)
ior: Final = _binary("ior", "z <- z, z", "OpBitwiseOr OpLogicalOr", lambda n, a, b: a | b, _MONOID)
ixor: Final = _binary("ixor", "z <- z, z", "OpBitwiseXor", lambda n, a, b: a ^ b, _MONOID)
inot: Final = _unary("inot", "z <- z", "OpNot OpLogicalNot", lambda n, a: ~a)
ishl: Final = _binary("ishl", "n <- n, n?", "OpShiftLeftLogical",
    lambda n, a, count: a << count % n, 0, _count_too_wide)
ushr: Final = _binary("ushr", "n <- n, n?", "OpShiftRightLogical",
    lambda n, a, count: a >> count % n, 0, _count_too_wide)
ishr: Final = _binary("ishr", "n <- n, n?", "OpShiftRightArithmetic",
    lambda n, a, count: signed(n, a) >> count % n, 0, _count_too_wide)
bit_count: Final = _unary("bit_count", "n32 <- n", "OpBitCount", lambda n, a: a.bit_count())
bitfield_reverse: Final = _unary("bitfield_reverse", "n <- n", "OpBitReverse",
    lambda n, a: int(bin(a | 1 << n)[:2:-1], 2))
find_lsb: Final = _unary("find_lsb", "n <- n", "GLSL.FindILsb",
    lambda n, a: (a & -a).bit_length() - 1)
ufind_msb: Final = _unary("ufind_msb", "n <- n", "GLSL.FindUMsb", lambda n, a: a.bit_length() - 1)
ifind_msb: Final = _unary("ifind_msb", "n <- n", "GLSL.FindSMsb",
    lambda n, a: (a ^ mask(n) if a >> n - 1 else a).bit_length() - 1)
bitfield_insert: Final = _alu("bitfield_insert", "n <- n, n, n?x1, n?x1", "OpBitFieldInsert",
    lambda n, base, insert, offset, count:
        base ^ (base ^ insert << offset % n) & calc.field_mask(n, offset, count),
    undefined=lambda n, base, insert, offset, count: offset + count > n)
ubitfield_extract: Final = _alu("ubitfield_extract", "n <- n, n?x1, n?x1", "OpBitFieldUExtract",
    lambda n, base, offset, count: calc.extract_field(n, base, offset, count, False),
    undefined=lambda n, base, offset, count: offset + count > n)
ibitfield_extract: Final = _alu("ibitfield_extract", "n <- n, n?x1, n?x1", "OpBitFieldSExtract",
    lambda n, base, offset, count: calc.extract_field(n, base, offset, count, True),
    undefined=lambda n, base, offset, count: offset + count > n)
bcsel: Final = _alu("bcsel", "t <- b, t, t", "OpSelect", lambda n, test, a, b: a if test else b)

# Comparisons
ieq: Final = _binary("ieq", "b <- z, z", "OpIEqual OpLogicalEqual",
    lambda n, a, b: int(a == b), COMMUTATIVE)
ine: Final = _binary("ine", "b <- z, z", "OpINotEqual OpLogicalNotEqual",
    lambda n, a, b: int(a != b), COMMUTATIVE)
ult: Final = _binary("ult", "b <- n, n", "OpULessThan ~OpUGreaterThan", lambda n, a, b: int(a < b))
uge: Final = _binary("uge", "b <- n, n", "OpUGreaterThanEqual ~OpULessThanEqual",
    lambda n, a, b: int(a >= b))
ilt: Final = _binary("ilt", "b <- n, n", "OpSLessThan ~OpSGreaterThan",
    lambda n, a, b: int(signed(n, a) < signed(n, b)))
ige: Final = _binary("ige", "b <- n, n", "OpSGreaterThanEqual ~OpSLessThanEqual",
    lambda n, a, b: int(signed(n, a) >= signed(n, b)))
feq: Final = _float_test("feq", "OpFOrdEqual", lambda x, y: x == y, COMMUTATIVE)
fneu: Final = _float_test("fneu", "OpFUnordNotEqual", lambda x, y: x != y, COMMUTATIVE,
    "True on NaN, as are the other comparisons that end in `u`.")
flt: Final = _float_test("flt", "OpFOrdLessThan ~OpFOrdGreaterThan", lambda x, y: x < y)
fge: Final = _float_test("fge", "OpFOrdGreaterThanEqual ~OpFOrdLessThanEqual", lambda x, y: x >= y)
fequ: Final = _float_test("fequ", "OpFUnordEqual", lambda x, y: not (x < y or x > y), COMMUTATIVE)
fneo: Final = _float_test("fneo", "OpFOrdNotEqual OpLessOrGreater",
    lambda x, y: x < y or x > y, COMMUTATIVE)
fltu: Final = _float_test("fltu", "OpFUnordLessThan ~OpFUnordGreaterThan", lambda x, y: not x >= y)
fgeu: Final = _float_test("fgeu", "OpFUnordGreaterThanEqual ~OpFUnordLessThanEqual",
    lambda x, y: not x < y)
fisnan: Final = _unary("fisnan", "b <- f", "OpIsNan", lambda n, a: int(math.isnan(to_float(n, a))))
fisinf: Final = _unary("fisinf", "b <- f", "OpIsInf", lambda n, a: int(math.isinf(to_float(n, a))))

# Float arithmetic
fadd: Final = _float_binary("fadd", "OpFAdd", lambda x, y: x + y, COMMUTATIVE)
fsub: Final = _float_binary("fsub", "OpFSub", lambda x, y: x - y)
fmul: Final = _float_binary("fmul", "OpFMul", lambda x, y: x * y, COMMUTATIVE)
fdiv: Final = _float_binary("fdiv", "OpFDiv", calc.divide)
fmod: Final = _float_binary("fmod", "OpFMod", calc.modulo, 0,
    "The remainder with the divisor's sign.")
frem: Final = _float_binary("frem", "OpFRem",
    lambda x, y: math.copysign(calc.modulo(abs(x), abs(y)), x), 0,
    "The remainder with the dividend's sign.")
ffma: Final = _alu("ffma", "f <- f, f, f", "GLSL.Fma OpFmaKHR", floats.fused_multiply_add,
    COMMUTATIVE, doc="Fused on our devices. With the index `fused`, a driver must fuse it too.")
fneg: Final = _unary("fneg", "f <- f", "OpFNegate", lambda n, a: a ^ ieee(n).sign)
fabs: Final = _unary("fabs", "f <- f", "GLSL.FAbs", lambda n, a: a & ~ieee(n).sign)
fsign: Final = _float_unary("fsign", "GLSL.FSign", lambda x: 1.0 if x > 0 else -1.0 if x < 0 else x)
fmin: Final = _binary("fmin", "f <- f, f", "GLSL.FMin",
    lambda n, a, b: calc.extreme(n, a, b, False), _MONOID)
fmax: Final = _binary("fmax", "f <- f, f", "GLSL.FMax",
    lambda n, a, b: calc.extreme(n, a, b, True), _MONOID)
ffloor: Final = _float_unary("ffloor", "GLSL.Floor", lambda x: calc.whole(x, floats.RTN))
fceil: Final = _float_unary("fceil", "GLSL.Ceil", lambda x: calc.whole(x, floats.RTP))
ftrunc: Final = _float_unary("ftrunc", "GLSL.Trunc GLSL.ModfStruct/1",
    lambda x: calc.whole(x, floats.RTZ))
fround_even: Final = _float_unary("fround_even", "GLSL.RoundEven GLSL.Round",
    lambda x: calc.whole(x, floats.RTE))
ffract: Final = _float_unary("ffract", "GLSL.Fract", lambda x: x - calc.whole(x, floats.RTN))
ldexp: Final = _binary("ldexp", "f <- f, i32", "GLSL.Ldexp",
    lambda n, a, exponent: calc.scale(n, a, signed(32, exponent)))
frexp_sig: Final = _float_unary("frexp_sig", "GLSL.FrexpStruct/0", lambda x: math.frexp(x)[0])
frexp_exp: Final = _unary("frexp_exp", "i32 <- f", "GLSL.FrexpStruct/1",
    lambda n, a: math.frexp(to_float(n, a))[1])
fquantize2f16: Final = _unary("fquantize2f16", "f32 <- f32", "OpQuantizeToF16",
    lambda n, a: calc.quantize_to_half(a))

# Roots and transcendentals. Drivers may be as far from these results as Vulkan allows.
fsqrt: Final = _math("fsqrt", "GLSL.Sqrt", math.sqrt)
frsq: Final = _float_unary("frsq", "GLSL.InverseSqrt",
    lambda x: calc.divide(1.0, calc.totalled(math.sqrt, x)))
fexp: Final = _math("fexp", "GLSL.Exp", math.exp)
fexp2: Final = _math("fexp2", "GLSL.Exp2", math.exp2)
flog: Final = _float_unary("flog", "GLSL.Log", lambda x: calc.logarithm(math.log, x))
flog2: Final = _float_unary("flog2", "GLSL.Log2", lambda x: calc.logarithm(math.log2, x))
fpow: Final = _float_binary("fpow", "GLSL.Pow", calc.power)
fsin: Final = _math("fsin", "GLSL.Sin", math.sin)
fcos: Final = _math("fcos", "GLSL.Cos", math.cos)
ftan: Final = _math("ftan", "GLSL.Tan", math.tan)
fasin: Final = _math("fasin", "GLSL.Asin", math.asin)
facos: Final = _math("facos", "GLSL.Acos", math.acos)
fatan: Final = _math("fatan", "GLSL.Atan", math.atan)
fatan2: Final = _float_binary("fatan2", "GLSL.Atan2", math.atan2)
fsinh: Final = _math("fsinh", "GLSL.Sinh", math.sinh, odd=True)
fcosh: Final = _math("fcosh", "GLSL.Cosh", math.cosh)
ftanh: Final = _math("ftanh", "GLSL.Tanh", math.tanh)
fasinh: Final = _math("fasinh", "GLSL.Asinh", math.asinh)
facosh: Final = _math("facosh", "GLSL.Acosh", math.acosh)
fatanh: Final = _float_unary("fatanh", "GLSL.Atanh",
    lambda x: x * math.inf if abs(x) == 1.0 else calc.totalled(math.atanh, x))

# fmt: on


def _conversion(name: str, source: str, target: str, width: int, spirv: str) -> Op:
    """A conversion between `f`, `i`, `u` and `b`, rounding to nearest or, to integers, to zero."""

    def evaluate(n: int, a: int) -> int:
        if source != "f":
            value = signed(n, a) if source == "i" else a
            return ieee(width).round(value, 0) if target == "f" else value
        x = to_float(n, a)
        return from_float(width, x) if target == "f" else calc.float_to_int(width, x, target == "i")

    op = _unary(name, f"{target}{width} <- {source}", spirv, evaluate)
    if source == "f" and target != "f":
        op.undefined = lambda n, a: calc.outside_integers(width, to_float(n, a), target == "i")
    return op


def _conversions(family: str, spirv: str) -> dict[int, Op]:
    source, target = family.split("2")
    widths = (16, 32, 64) if target == "f" else (8, 16, 32, 64)
    return {n: _conversion(f"{family}{n}", source, target, n, spirv) for n in widths}


# Conversions, by the width of their result: `f2i[32]` is the op f2i32.
f2f: Final = _conversions("f2f", "OpFConvert")
f2i: Final = _conversions("f2i", "OpConvertFToS")
f2u: Final = _conversions("f2u", "OpConvertFToU")
i2f: Final = _conversions("i2f", "OpConvertSToF")
u2f: Final = _conversions("u2f", "OpConvertUToF")
i2i: Final = _conversions("i2i", "OpSConvert")
u2u: Final = _conversions("u2u", "OpUConvert")
b2i: Final = _conversions("b2i", "")
b2f: Final = _conversions("b2f", "")

_FAMILIES: Final = {
    FLOAT: {FLOAT: f2f, INT: f2i, UINT: f2u},
    INT: {FLOAT: i2f, INT: i2i},
    UINT: {FLOAT: u2f, UINT: u2u},
}


def conversion(source_base: int, target_base: int, width: int) -> Op:
    return _FAMILIES[source_base][target_base][width]
