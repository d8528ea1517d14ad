"""The algebraic rules. Each runs one way, and none makes a defined result undefined.

`a`, `b` and `c` are any values, and `const(m)` and `const(n)` any constants. Commuted operands are
tried too. Whatever a replacement computes from constants alone is folded at once.
"""

from typing import Final

from spinir.nir import floats, op
from spinir.nir.opcode import OPS
from spinir.passes.simplify.patterns import (
    INF,
    NAN,
    SIGNED_ZERO,
    VARIABLE,
    Applier,
    Pattern,
    Rule,
    Term,
    const,
)
from spinir.passes.simplify.settings import ALGEBRAIC, FAST_MATH, REASSOCIATE, REDUCE_STRENGTH

RULES: Final[list[Rule]] = []


def rule(name: str, search: Pattern, replace: Term, only: int = 0, ignores: int = 0) -> None:
    needs = ALGEBRAIC | only | (FAST_MATH if ignores else 0)
    RULES.append(Rule(name, search, replace, needs, ignores))


def is_power_of_two(width: int, bits: int) -> bool:
    return bits != 0 and bits & (bits - 1) == 0


def is_positive_power_of_two(width: int, bits: int) -> bool:
    return is_power_of_two(width, bits) and bits >> width - 1 == 0


def is_count(width: int, bits: int) -> bool:
    return bits < width


def is_short_count(width: int, bits: int) -> bool:
    """Two of these add up to a shift that is still defined."""
    return bits < width // 2


def has_exact_reciprocal(width: int, bits: int) -> bool:
    format = floats.ieee(width)
    exponent, fraction = divmod(bits & (format.sign - 1), 1 << format.fraction_bits)
    return fraction == 0 and 0 < exponent < (format.infinity >> format.fraction_bits) - 1


def _ops(names: str) -> list[Applier]:
    return [Applier(OPS[name]) for name in names.split()]


a, b, m, n = [Pattern(VARIABLE, index) for index in range(4)]
c = n
iadd, isub, imul, ineg, iabs = _ops("iadd isub imul ineg iabs")
udiv, umod, idiv, imod, irem = _ops("udiv umod idiv imod irem")
iand, ior, ixor, inot, ishl, ushr, ishr = _ops("iand ior ixor inot ishl ushr ishr")
ieq, ine, ult, uge, ilt, ige, bcsel, find_lsb = _ops("ieq ine ult uge ilt ige bcsel find_lsb")
fadd, fsub, fmul, fdiv, fneg, fabs, ffma = _ops("fadd fsub fmul fdiv fneg fabs ffma")


def _integer_rules() -> None:
    rule("iadd-zero", iadd(a, 0), a)
    rule("iadd-negated", iadd(a, ineg(b)), isub(a, b))
    rule("iadd-what-was-taken", iadd(isub(a, b), b), a)
    rule("iadd-after-isub", iadd(isub(a, const(m)), const(n)), iadd(a, isub(n, m)))
    rule("isub-zero", isub(a, 0), a)
    rule("isub-from-zero", isub(0, a), ineg(a))
    rule("isub-itself", isub(a, a), 0)
    rule("isub-negated", isub(a, ineg(b)), iadd(a, b))
    rule("isub-what-was-added", isub(iadd(a, b), b), a)
    rule("isub-the-difference", isub(a, isub(a, b)), b)
    rule("isub-after-iadd", isub(iadd(a, const(m)), const(n)), iadd(a, isub(m, n)))
    rule("isub-twice", isub(isub(a, const(m)), const(n)), isub(a, iadd(m, n)))
    rule("ineg-twice", ineg(ineg(a)), a)
    rule("iabs-negated", iabs(ineg(a)), iabs(a))
    rule("imul-zero", imul(a, 0), 0)
    rule("imul-one", imul(a, 1), a)
    rule("imul-minus-one", imul(a, -1), ineg(a))
    rule("udiv-one", udiv(a, 1), a)
    rule("idiv-one", idiv(a, 1), a)
    rule("udiv-by-power-of-two", udiv(a, const(n, is_power_of_two)), ushr(a, find_lsb(n)),
         only=REDUCE_STRENGTH)  # fmt: skip
    rule("umod-by-power-of-two", umod(a, const(n, is_power_of_two)), iand(a, isub(n, 1)))
    rule("irem-one", irem(a, 1), 0)
    for each in _ops("iadd imul iand ior ixor imin imax umin umax"):
        rule(f"{each.kind.name}-constants", each(each(a, const(m)), const(n)), each(a, each(m, n)))
    for each in _ops("iand ior imin imax umin umax"):
        rule(f"{each.kind.name}-itself", each(a, a), a)
        rule(f"{each.kind.name}-again", each(each(a, b), b), each(a, b))


def _bit_rules() -> None:
    rule("iand-zero", iand(a, 0), 0)
    rule("iand-ones", iand(a, -1), a)
    rule("iand-complement", iand(a, inot(a)), 0)
    rule("iand-absorbs", iand(a, ior(a, b)), a)
    rule("ior-zero", ior(a, 0), a)
    rule("ior-ones", ior(a, -1), -1)
    rule("ior-complement", ior(a, inot(a)), -1)
    rule("ior-absorbs", ior(a, iand(a, b)), a)
    rule("ixor-zero", ixor(a, 0), a)
    rule("ixor-ones", ixor(a, -1), inot(a))
    rule("ixor-itself", ixor(a, a), 0)
    rule("ixor-twice", ixor(ixor(a, b), b), a)
    rule("inot-twice", inot(inot(a)), a)
    for each in (ishl, ushr, ishr):
        twice = each(each(a, const(m, is_short_count)), const(n, is_short_count))
        rule(f"{each.kind.name}-by-zero", each(a, 0), a)
        rule(f"{each.kind.name}-twice", twice, each(a, iadd(m, n)))


def _logic_rules() -> None:
    rule("bcsel-true", bcsel(True, a, b), a)
    rule("bcsel-false", bcsel(False, a, b), b)
    rule("bcsel-alike", bcsel(c, a, a), a)
    rule("bcsel-negated", bcsel(inot(c), a, b), bcsel(c, b, a))
    rule("bcsel-as-or", bcsel(a, True, b), ior(a, b))
    rule("bcsel-as-and", bcsel(a, b, False), iand(a, b))
    rule("bcsel-as-not", bcsel(a, False, True), inot(a))
    rule("bcsel-of-test-as-or", bcsel(a, a, b), ior(a, b))
    rule("bcsel-of-test-as-and", bcsel(a, b, a), iand(a, b))
    rule("bcsel-again-if-true", bcsel(c, bcsel(c, a, m), b), bcsel(c, a, b))
    rule("bcsel-again-if-false", bcsel(c, a, bcsel(c, m, b)), bcsel(c, a, b))
    rule("ieq-true", ieq(a, True), a)
    rule("ieq-false", ieq(a, False), inot(a))
    rule("ine-true", ine(a, True), inot(a))
    rule("ine-false", ine(a, False), a)
    rule("ult-zero", ult(a, 0), False)
    rule("uge-zero", uge(a, 0), True)
    for each in (ieq, ine):
        choice = each(bcsel(a, const(b), const(m)), const(n))
        rule(f"{each.kind.name}-of-choice", choice, bcsel(a, each(b, n), each(m, n)))
    for yes, no in ((ieq, ine), (uge, ult), (ige, ilt)):
        rule(f"{yes.kind.name}-itself", yes(a, a), True)
        rule(f"{no.kind.name}-itself", no(a, a), False)
    for pair in ("ieq ine", "ult uge", "ilt ige", "feq fneu", "fneo fequ", "flt fgeu", "fge fltu"):
        one, other = _ops(pair)
        rule(f"not-{one.kind.name}", inot(one(a, b)), other(a, b))
        rule(f"not-{other.kind.name}", inot(other(a, b)), one(a, b))


def _conversion_rules() -> None:
    """A rule that gives a variable applies only if that has the width of the result."""
    for narrow, wide in ((8, 16), (8, 32), (16, 32), (32, 64)):
        for down in (op.u2u[narrow], op.i2i[narrow]):
            for up in (op.u2u[wide], op.i2i[wide]):
                rule(f"{down.name}-of-{up.name}", Applier(down)(Applier(up)(a)), a)
    for narrow, wide in ((16, 32), (32, 64)):
        down, up = op.f2f[narrow], op.f2f[wide]
        rule(f"{down.name}-of-{up.name}", Applier(down)(Applier(up)(a)), a)


def _float_rules() -> None:
    rule("fadd-minus-zero", fadd(a, -0.0), a)
    rule("fadd-zero", fadd(a, 0.0), a, ignores=SIGNED_ZERO)
    rule("fadd-negated", fadd(a, fneg(b)), fsub(a, b))
    rule("fsub-zero", fsub(a, 0.0), a)
    rule("fsub-from-zero", fsub(0.0, a), fneg(a), ignores=SIGNED_ZERO)
    rule("fsub-itself", fsub(a, a), 0.0, ignores=NAN | INF)
    rule("fsub-negated", fsub(a, fneg(b)), fadd(a, b))
    rule("fmul-one", fmul(a, 1.0), a)
    rule("fmul-minus-one", fmul(a, -1.0), fneg(a))
    rule("fmul-zero", fmul(a, 0.0), 0.0, ignores=NAN | INF | SIGNED_ZERO)
    rule("fmul-both-negated", fmul(fneg(a), fneg(b)), fmul(a, b))
    rule("fdiv-one", fdiv(a, 1.0), a)
    rule("ffma-one", ffma(a, 1.0, b), fadd(a, b))
    rule("ffma-plus-zero", ffma(a, b, 0.0), fmul(a, b), ignores=SIGNED_ZERO)
    rule("fneg-twice", fneg(fneg(a)), a)
    rule("fabs-negated", fabs(fneg(a)), fabs(a))
    for each in _ops("fabs iabs ffloor fceil ftrunc fround_even"):
        rule(f"{each.kind.name}-twice", each(each(a)), each(a))


def _address_rules() -> None:
    """Constants move outwards, where they merge, and where an access can take them as an offset."""
    offset, shifted = iadd(a, const(m)), ishl(a, const(m, is_count))
    for name, search, replace in (
        ("isub-constant", isub(a, const(n)), iadd(a, ineg(n))),
        ("iadd-offset", iadd(offset, b), iadd(iadd(a, b), m)),
        ("isub-from-offset", isub(offset, b), iadd(isub(a, b), m)),
        ("isub-offset", isub(b, offset), iadd(isub(b, a), ineg(m))),
        ("imul-offset", imul(offset, const(n)), iadd(imul(a, n), imul(m, n))),
        ("ishl-offset", ishl(offset, const(n, is_count)), iadd(ishl(a, n), ishl(m, n))),
        ("imul-scaled", imul(imul(a, const(m)), b), imul(imul(a, b), m)),
        ("imul-shifted", imul(shifted, const(n)), imul(a, ishl(n, m))),
        ("imul-shift-outwards", imul(shifted, b), ishl(imul(a, b), m)),
        ("ishl-scaled", ishl(imul(a, const(m)), const(n, is_count)), imul(a, ishl(m, n))),
    ):
        rule(name, search, replace, only=REASSOCIATE)


def _strength_rules() -> None:
    power, positive = const(n, is_power_of_two), const(n, is_positive_power_of_two)
    towards_zero = bcsel(ilt(a, 0), iadd(a, isub(n, 1)), a)
    for name, search, replace in (
        ("imul-by-power-of-two", imul(a, power), ishl(a, find_lsb(n))),
        ("idiv-by-power-of-two", idiv(a, positive), ishr(towards_zero, find_lsb(n))),
        ("imod-by-power-of-two", imod(a, positive), iand(a, isub(n, 1))),
        ("irem-by-power-of-two", irem(a, positive), isub(a, iand(towards_zero, ineg(n)))),
        ("fdiv-by-power-of-two", fdiv(a, const(n, has_exact_reciprocal)), fmul(a, fdiv(1.0, n))),
    ):
        rule(name, search, replace, only=REDUCE_STRENGTH)


_integer_rules()
_bit_rules()
_logic_rules()
_conversion_rules()
_float_rules()
_address_rules()
_strength_rules()

_TABLES: Final[dict[int, list[list[Rule]]]] = {}


def rules_by_op(parts: int) -> list[list[Rule]]:
    """The rules that these parts switch on, in every commutation, under `Op.index`."""
    if parts not in _TABLES:
        table: list[list[Rule]] = [[] for _ in OPS]
        for each in RULES:
            if each.needs & parts == each.needs:
                table[each.search.op.index] += each.commutations()
        _TABLES[parts] = table
    return _TABLES[parts]
