"""The operands for which an operation has no defined result, as tests built in NIR."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, NamedTuple

from spinir.nir import op
from spinir.nir.builder import Builder
from spinir.nir.ir import Instr
from spinir.nir.opcode import Op


class Rule(NamedTuple):
    cause: str
    test: Callable[[Builder, Instr], Instr]


def _by_zero(b: Builder, instr: Instr) -> Instr:
    return b.ieq(instr.b, b.int_like(0, instr.b))


def _overflows(b: Builder, instr: Instr) -> Instr:
    is_lowest = b.ieq(instr.a, b.int_like(1 << instr.shape.bits - 1, instr.a))
    return b.iand(is_lowest, b.ieq(instr.b, b.int_like((1 << instr.shape.bits) - 1, instr.b)))


def _shifts_all_out(b: Builder, instr: Instr) -> Instr:
    return b.uge(instr.b, b.int_like(instr.shape.bits, instr.b))


def _field_sticks_out(b: Builder, instr: Instr) -> Instr:
    width = instr.shape.bits
    offset, count = [
        b.resize(op.u2u, b.umin(each, b.int_like(width + 1, each)), 32) for each in instr.srcs[-2:]
    ]
    return b.ult(b.imm_int(width), b.iadd(offset, count))


def _outside_integers(b: Builder, instr: Instr) -> Instr:
    end = 2.0 ** (instr.shape.bits - instr.op.name.startswith("f2i"))
    low = -end if instr.op.name.startswith("f2i") else 0.0
    whole = b.ftrunc(b.resize(op.f2f, instr.a, max(instr.a.shape.bits, 32)))
    is_inside = b.iand(
        b.fge(whole, b.float_like(low, whole)), b.flt(whole, b.float_like(end, whole))
    )
    return b.inot(is_inside)


def _negative_base(b: Builder, instr: Instr) -> Instr:
    return b.flt(instr.a, b.float_like(0.0, instr.a))


def _lane_varies(b: Builder, instr: Instr) -> Instr:
    return b.ine(instr.b, b.read_first_invocation(instr.b))


def _cluster_too_large(b: Builder, instr: Instr) -> Instr:
    return b.ult(b.load_subgroup_size(), b.imm_int(instr.int_attr("cluster_size")))


_BY_ZERO: Final = Rule("a division by zero", _by_zero)
_OVERFLOW: Final = Rule("a division of the lowest integer by -1", _overflows)
_SHIFT: Final = Rule("a shift by the width of its operand, or more", _shifts_all_out)
_FIELD: Final = Rule("a bit field that sticks out of its integer", _field_sticks_out)
_CONVERSION: Final = Rule("a conversion to an integer that cannot hold it", _outside_integers)

RULES: Final[dict[Op, list[Rule]]] = {
    **{kind: [_BY_ZERO] for kind in (op.udiv, op.umod)},
    **{kind: [_BY_ZERO, _OVERFLOW] for kind in (op.idiv, op.irem, op.imod)},
    **{kind: [_SHIFT] for kind in (op.ishl, op.ushr, op.ishr)},
    **{k: [_FIELD] for k in (op.bitfield_insert, op.ubitfield_extract, op.ibitfield_extract)},
    **{kind: [_CONVERSION] for kind in (*op.f2i.values(), *op.f2u.values())},
    op.fpow: [Rule("pow() of a negative number", _negative_base)],
    op.read_invocation: [Rule("a broadcast from a lane that differs between lanes", _lane_varies)],
    op.reduce: [Rule("a cluster that is larger than the subgroup", _cluster_too_large)],
}


def rules_for(instr: Instr) -> list[Rule]:
    """Those that its constant operands do not rule out."""
    kind = instr.op
    if kind is op.reduce and not instr.int_attr("cluster_size"):
        return []
    if kind in RULES and instr.arity > 1 and all(each.is_const for each in instr.srcs[1:]):
        if kind is op.read_invocation:
            return []
        if kind.undefined is not None:
            bits = instr.shape.bits
            worst = [
                [1 << bits - 1, *[s.component(i % s.shape.components) for s in instr.srcs[1:]]]
                for i in range(instr.shape.components)
            ]
            if not any(kind.undefined(bits, *operands) for operands in worst):
                return []
    return RULES.get(kind, [])
