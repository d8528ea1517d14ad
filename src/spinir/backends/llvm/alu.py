"""Each per-component ALU op in LLVM IR, on scalars or vectors alike.

This is the only statement of the ops' meaning besides their evaluators, and a test compares the
two. Nothing here can trap or give poison, whatever an inactive lane holds.
"""

from collections.abc import Callable
from typing import Final

from spinir.backends.llvm.code import Code, Value, constant, like
from spinir.nir import floats, op
from spinir.nir.arithmetic import mask
from spinir.nir.opcode import Op

Emitter = Callable[[Code, list[Value]], Value]

# fmt: off
_INSTRUCTIONS: Final = {
    op.iadd: "add", op.isub: "sub", op.imul: "mul", op.iand: "and", op.ior: "or", op.ixor: "xor",
    op.fadd: "fadd", op.fsub: "fsub", op.fmul: "fmul", op.fdiv: "fdiv", op.frem: "frem",
}
_COMPARISONS: Final = {
    op.ieq: "eq", op.ine: "ne", op.ult: "ult", op.uge: "uge", op.ilt: "slt", op.ige: "sge",
    op.feq: "oeq", op.fneu: "une", op.flt: "olt", op.fge: "oge", op.fequ: "ueq", op.fneo: "one",
    op.fltu: "ult", op.fgeu: "uge",
}
_INTRINSICS: Final = {
    op.imin: "smin", op.imax: "smax", op.umin: "umin", op.umax: "umax", op.iadd_sat: "sadd.sat",
    op.uadd_sat: "uadd.sat", op.bitfield_reverse: "bitreverse", op.ffma: "fma", op.fabs: "fabs",
    op.ffloor: "floor", op.fceil: "ceil", op.ftrunc: "trunc", op.fround_even: "roundeven",
    op.fsqrt: "sqrt",
}
_SHIFTS: Final = {op.ishl: "shl", op.ushr: "lshr", op.ishr: "ashr"}
# fmt: on
_DEFINED_FOR_ALL: Final = constant(0, 1)  # the flag of abs, ctlz and cttz


def emit(code: Code, kind: Op, sources: list[Value]) -> Value:
    """The op on sources of equal numbers of lanes."""
    if kind is op.bcsel:
        return code.select(sources[0], sources[1], sources[2])
    values = [
        code.as_kind(source, kind.sources[index].letter == "f")
        for index, source in enumerate(sources)
    ]
    a = values[0]
    if kind in _INSTRUCTIONS:
        return code.binary(_INSTRUCTIONS[kind], a, values[1])
    if kind in _COMPARISONS:
        return code.compare(_COMPARISONS[kind], a, values[1])
    if kind in _INTRINSICS:
        return code.intrinsic(_INTRINSICS[kind], values)
    if kind in _SHIFTS:
        return _shift(code, _SHIFTS[kind], a, values[1])
    return _OTHERS[kind](code, values) if kind in _OTHERS else _convert(code, kind, a)


def can_emit(kind: Op) -> bool:
    tables = (_INSTRUCTIONS, _COMPARISONS, _INTRINSICS, _SHIFTS)
    return (
        kind is op.bcsel
        or kind in _OTHERS
        or kind in _CONVERSIONS
        or any(kind in t for t in tables)
    )


def _float(value: float, model: Value) -> Value:
    return like(floats.from_float(model.bits, value), model)


def _shift(code: Code, how: str, a: Value, count: Value) -> Value:
    count = code.resize(count, a.bits)
    if count.known is not None:
        return code.binary(how, a, like(count.known % a.bits, a))
    return code.binary(how, a, code.binary("and", count, like(a.bits - 1, a)))


def _divide(code: Code, a: Value, b: Value, is_signed: bool, wants_remainder: bool) -> Value:
    how = ("s" if is_signed else "u") + ("rem" if wants_remainder else "div")
    if b.known is not None and b.known not in (0, mask(b.bits)):
        return code.binary(how, a, b)
    zero = like(0, a)
    by_zero = troubling = code.compare("eq", b, zero)
    by_minus_one = code.compare("eq", b, like(-1, b)) if is_signed else like(0, by_zero)
    if is_signed:
        troubling = code.binary("or", by_zero, by_minus_one)
    divisor = code.select(troubling, like(1, b), b)
    if a.lanes == 1 or a.bits == 64:
        result = code.binary(how, a, divisor)
    else:
        # Vector units cannot divide integers, but a float with spare digits gives the same result.
        width, sign = 64 if a.bits == 32 else 32, "s" if is_signed else "u"
        x, y = (
            code.cast(f"{sign}itofp", a, width, True),
            code.cast(f"{sign}itofp", divisor, width, True),
        )
        result = code.cast(f"fpto{sign}i", code.binary("fdiv", x, y), a.bits)
        if wants_remainder:
            result = code.binary("sub", a, code.binary("mul", result, divisor))
    if wants_remainder:
        return result
    if is_signed:
        result = code.select(by_minus_one, code.binary("sub", zero, a), result)
    return code.select(by_zero, zero, result)


def _modulo(code: Code, a: Value, b: Value) -> Value:
    rest, zero = _divide(code, a, b, True, True), like(0, a)
    differs = code.compare("slt", code.binary("xor", rest, b), zero)
    wraps = code.both(differs, code.compare("ne", rest, zero))
    return code.select(wraps, code.binary("add", rest, b), rest)


def _high_product(code: Code, a: Value, b: Value, is_signed: bool) -> Value:
    wide = code.resize(a, 2 * a.bits, is_signed)
    product = code.binary("mul", wide, code.resize(b, 2 * a.bits, is_signed))
    return code.resize(code.binary("lshr", product, like(a.bits, wide)), a.bits)


def _sign(code: Code, a: Value) -> Value:
    return code.intrinsic("smax", [code.intrinsic("smin", [a, like(1, a)]), like(-1, a)])


def _lowest_bit(code: Code, a: Value) -> Value:
    zeros = code.intrinsic("cttz", [a, _DEFINED_FOR_ALL])
    return code.select(code.compare("eq", a, like(0, a)), like(-1, a), zeros)


def _highest_bit(code: Code, a: Value) -> Value:
    return code.binary("sub", like(a.bits - 1, a), code.intrinsic("ctlz", [a, _DEFINED_FOR_ALL]))


def _sign_bits(code: Code, a: Value) -> Value:
    return code.binary("ashr", a, like(a.bits - 1, a))


def _field(code: Code, base: Value, offset: Value, count: Value) -> Value:
    """The mask of a bit field, which is empty if the field does not fit."""
    width = base.bits
    if offset.known is not None and count.known is not None:
        fits = offset.known + count.known <= width
        return like(mask(count.known) << offset.known if fits else 0, base)
    size, start = [
        code.resize(code.intrinsic("umin", [each, like(width + 1, each)]), width)
        for each in (count, offset)
    ]
    inside = code.compare("ule", code.binary("add", start, size), like(width, base))
    ones = _shift(code, "lshr", like(-1, base), code.binary("sub", like(0, base), size))
    usable = code.both(inside, code.compare("ne", size, like(0, size)))
    return code.select(usable, _shift(code, "shl", ones, start), like(0, base))


def _insert_field(code: Code, values: list[Value]) -> Value:
    base, insert, offset, count = values
    changes = code.binary("xor", base, _shift(code, "shl", insert, offset))
    return code.binary("xor", base, code.binary("and", changes, _field(code, base, offset, count)))


def _extract_field(code: Code, values: list[Value], is_signed: bool) -> Value:
    base, offset, count = values
    field = code.binary("and", base, _field(code, base, offset, count))
    field = _shift(code, "lshr", field, offset)
    if not is_signed:
        return field
    spare = code.plus(code.times(code.resize(count, base.bits), -1), like(base.bits, base))
    return _shift(code, "ashr", _shift(code, "shl", field, spare), spare)


def _extreme(code: Code, a: Value, b: Value, largest: bool) -> Value:
    if a.known is not None:
        a, b = b, a
    format = floats.ieee(a.bits)
    if b.known is not None and format.is_finite(b.known):
        # One comparison will do, unless a tie between zeros would go the wrong way.
        if b.known != (format.sign if largest else 0):
            return code.select(code.compare("ogt" if largest else "olt", a, b), a, b)
    return code.intrinsic("maximumnum" if largest else "minimumnum", [a, b])


def _float_sign(code: Code, a: Value) -> Value:
    unit = code.intrinsic("copysign", [_float(1.0, a), a])
    return code.select(code.compare("one", a, like(0, a)), unit, a)


def _is_infinite(code: Code, a: Value) -> Value:
    return code.compare("oeq", code.intrinsic("fabs", [a]), like(floats.ieee(a.bits).infinity, a))


def _carry(code: Code, a: Value, b: Value) -> Value:
    return code.resize(code.compare("ult", code.binary("add", a, b), a), a.bits)


# fmt: off
_OTHERS: Final[dict[Op, Emitter]] = {
    op.ineg: lambda c, v: c.binary("sub", like(0, v[0]), v[0]),
    op.inot: lambda c, v: c.negation(v[0]),
    op.iabs: lambda c, v: c.intrinsic("abs", [v[0], _DEFINED_FOR_ALL]),
    op.isign: lambda c, v: _sign(c, v[0]),
    op.udiv: lambda c, v: _divide(c, v[0], v[1], False, False),
    op.umod: lambda c, v: _divide(c, v[0], v[1], False, True),
    op.idiv: lambda c, v: _divide(c, v[0], v[1], True, False),
    op.irem: lambda c, v: _divide(c, v[0], v[1], True, True),
    op.imod: lambda c, v: _modulo(c, v[0], v[1]),
    op.imul_high: lambda c, v: _high_product(c, v[0], v[1], True),
    op.umul_high: lambda c, v: _high_product(c, v[0], v[1], False),
    op.uadd_carry: lambda c, v: _carry(c, v[0], v[1]),
    op.usub_borrow: lambda c, v: c.resize(c.compare("ult", v[0], v[1]), v[0].bits),
    op.bit_count: lambda c, v: c.resize(c.intrinsic("ctpop", v), 32),
    op.find_lsb: lambda c, v: _lowest_bit(c, v[0]),
    op.ufind_msb: lambda c, v: _highest_bit(c, v[0]),
    op.ifind_msb: lambda c, v: _highest_bit(c, c.binary("xor", v[0], _sign_bits(c, v[0]))),
    op.bitfield_insert: _insert_field,
    op.ubitfield_extract: lambda c, v: _extract_field(c, v, False),
    op.ibitfield_extract: lambda c, v: _extract_field(c, v, True),
    op.fneg: lambda c, v: c.value(f"fneg {v[0].typed}", v[0]),
    op.fsign: lambda c, v: _float_sign(c, v[0]),
    op.fmin: lambda c, v: _extreme(c, v[0], v[1], False),
    op.fmax: lambda c, v: _extreme(c, v[0], v[1], True),
    op.ffract: lambda c, v: c.binary("fsub", v[0], c.intrinsic("floor", v)),
    op.frsq: lambda c, v: c.binary("fdiv", _float(1.0, v[0]), c.intrinsic("sqrt", v)),
    op.fisnan: lambda c, v: c.compare("uno", v[0], v[0]),
    op.fisinf: lambda c, v: _is_infinite(c, v[0]),
}
# fmt: on

_CONVERSIONS: Final = {
    kind
    for family in (op.f2f, op.f2i, op.f2u, op.i2f, op.u2f, op.i2i, op.u2u, op.b2i, op.b2f)
    for kind in family.values()
}


def _convert(code: Code, kind: Op, a: Value) -> Value:
    assert kind in _CONVERSIONS, f"{kind.name} should have been lowered"
    assert kind.result is not None
    source, target, bits = kind.sources[0].letter, kind.result.letter, kind.result.bits
    if source != "f" and target != "f":
        return code.resize(a, bits, source == "i")
    if source == "b":
        one = constant(floats.from_float(bits, 1.0), bits, a.lanes, True)
        return code.select(a, one, like(0, one))
    if source != "f":
        return code.cast("sitofp" if source == "i" else "uitofp", a, bits, True)
    if target != "f":
        return _saturate(code, a, bits, target == "i")
    return (
        a if a.bits == bits else code.cast("fpext" if bits > a.bits else "fptrunc", a, bits, True)
    )


def _saturate(code: Code, a: Value, bits: int, is_signed: bool) -> Value:
    """LLVM has an intrinsic for this, but takes vectors apart to compute it."""
    if a.bits == 16:
        a = code.cast("fpext", a, 32, True)
    top = 1 << bits - int(is_signed)
    lowest = _float(-float(top) if is_signed else 0.0, a)
    raised = code.select(code.compare("ogt", a, lowest), a, lowest)
    whole = code.cast("fptosi" if is_signed else "fptoui", raised, bits)
    whole = code.select(code.compare("oge", a, _float(float(top), a)), like(top - 1, whole), whole)
    return code.select(code.compare("uno", a, a), like(0, whole), whole) if is_signed else whole
