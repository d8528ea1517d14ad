"""Catches the operation that makes a NaN out of numbers, or an infinity out of finite ones."""

from __future__ import annotations

from typing import Final

from spinir.nir import op, opcode, types
from spinir.nir.ir import Instr
from spinir.sanitizer.checks import FloatCheck
from spinir.sanitizer.instrument.frame import Frame

_LOGGED_OPERANDS: Final = 3
_EXACT: Final = (
    op.fneg, op.fabs, op.fsign, op.fmin, op.fmax, op.ffloor, op.fceil, op.ftrunc, op.fround_even,
)  # fmt: skip


def check_finite(frame: Frame, instr: Instr) -> None:
    b, sources = frame.b, _float_sources(instr)
    if sources is None:
        return
    for component in range(instr.shape.components):
        result = b.channel(instr, component)
        operands = [b.channel(source, component) for source in sources]
        was_nan = frame.any_of([b.imm_bool(False), *[b.fisnan(each) for each in operands]])
        was_infinite = frame.any_of([was_nan, *[b.fisinf(each) for each in operands]])
        if instr.op.kind != opcode.ALU:  # the operands of a reduction are in all the lanes
            was_nan, was_infinite = b.vote_any(was_nan), b.vote_any(was_infinite)
        is_nan = b.iand(b.fisnan(result), b.inot(was_nan))
        with frame.only_if(b.ior(is_nan, b.iand(b.fisinf(result), b.inot(was_infinite)))):
            logged = [b.resize(op.f2f, each, 32) for each in operands[:_LOGGED_OPERANDS]]
            frame.report(FloatCheck(instr, len(logged)), b.b2i32(is_nan), *logged)


def narrowest_sum(instrs: list[Instr]) -> int:
    """The bits of the narrowest floats that are added, whose rounding shows in any wider result."""
    sums = [i for i in instrs if i.op in (op.fadd, op.ffma) or i.attr("reduction_op") == "fadd"]
    return min([instr.shape.bits for instr in sums], default=64)


def _float_sources(instr: Instr) -> list[Instr] | None:
    """None if it can make no NaN or infinity."""
    kind = instr.op
    if kind in (op.reduce, op.inclusive_scan, op.exclusive_scan):
        return [instr.a] if instr.str_attr("reduction_op") in ("fadd", "fmul") else None
    if kind is op.convert_alu_types:
        ends = [instr.attr("src_type"), instr.attr("dest_type")]
        are_floats = all(isinstance(end, types.Type) and end.base == types.FLOAT for end in ends)
        return [instr.a] if are_floats else None
    if not kind.has_evaluator or kind in _EXACT or not kind.result or kind.result.letter != "f":
        return None
    return [s for s, slot in zip(instr.srcs, kind.sources, strict=True) if slot.letter == "f"]
