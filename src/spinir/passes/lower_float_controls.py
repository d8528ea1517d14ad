"""Spell out the execution modes DenormFlushToZero and RoundingModeRTZ in ordinary arithmetic."""

from __future__ import annotations

from typing import Final

from spinir.nir import floats, op, opcode, types
from spinir.nir.builder import Builder
from spinir.nir.ir import Attrs, Instr, Shader
from spinir.nir.opcode import OPS
from spinir.nir.rewrite import rewrite

# The conversions to a float, and how each reads its source.
_CONVERSIONS: Final = {
    kind: base
    for family, base in [(op.f2f, types.FLOAT), (op.i2f, types.INT), (op.u2f, types.UINT)]
    for kind in family.values()
}


def lower_float_controls(shader: Shader) -> bool:
    """Flush subnormals and round towards zero where the shader asks. Compound ops must be gone."""
    truncated = _take_widths(shader, "RoundingModeRTZ")
    flushed = _take_widths(shader, "DenormFlushToZero")
    if flushed:
        on = [kind for kind in OPS.values() if kind.kind == opcode.ALU and kind.has_evaluator]
        rewrite(shader, on, lambda b, instr: _flush_around(b, instr, flushed))
    if truncated:
        on = [op.fadd, op.fsub, op.fmul, op.ffma] + list(_CONVERSIONS)
        rewrite(shader, on, lambda b, i: _truncate(b, i) if i.shape.bits in truncated else None)
    return bool(truncated or flushed)


def _take_widths(shader: Shader, name: str) -> list[int]:
    taken = [mode for mode in shader.execution_modes if mode.name == name]
    shader.execution_modes = [mode for mode in shader.execution_modes if mode.name != name]
    return [width for mode in taken for width in mode.operands if isinstance(width, int)]


def _flush_around(b: Builder, instr: Instr, widths: list[int]) -> Instr:
    twin, result = instr.copy(), instr.op.result
    for position, slot in enumerate(instr.op.sources):
        if slot.letter == "f" and instr.src(position).shape.bits in widths:
            twin.set_src(position, _flushed(b, instr.src(position)))
    b.add(twin)
    assert result is not None
    return _flushed(b, twin) if result.letter == "f" and twin.shape.bits in widths else twin


def _flushed(b: Builder, x: Instr) -> Instr:
    format = floats.ieee(x.shape.bits)
    is_tiny = b.ieq(b.iand(x, b.int_like(format.infinity, x)), b.int_like(0, x))
    return b.bcsel(is_tiny, b.iand(x, b.int_like(format.sign, x)), x)


def _truncate(b: Builder, instr: Instr) -> Instr | None:
    b.exact = True
    if instr.op in _CONVERSIONS:
        return _convert(b, instr.a, _CONVERSIONS[instr.op], instr.shape.bits)
    if instr.op is op.fadd or instr.op is op.fsub:
        return _sum(b, instr.a, instr.b if instr.op is op.fadd else b.fneg(instr.b))
    product = _product(b, instr.a, instr.b)
    return product if instr.op is op.fmul else _sum(b, product, instr.c)


def _convert(b: Builder, x: Instr, base: int, width: int) -> Instr:
    attrs: Attrs = {
        "src_type": types.numeric(base, x.shape.bits),
        "dest_type": types.numeric(types.FLOAT, width),
        "rounding_mode": floats.RTZ,
    }
    return b.emit(op.convert_alu_types, [x], types.shape_of(width, x.shape.components), attrs)


def _sum(b: Builder, x: Instr, y: Instr) -> Instr:
    nearest = b.fadd(x, y)
    in_order = b.fge(b.fabs(x), b.fabs(y))
    larger, smaller = b.bcsel(in_order, x, y), b.bcsel(in_order, y, x)
    return _towards_zero(b, nearest, b.fsub(smaller, b.fsub(nearest, larger)))


def _product(b: Builder, x: Instr, y: Instr) -> Instr:
    width = x.shape.bits
    if width < 64:  # a double holds the product exactly
        wide = b.fmul(b.resize(op.f2f, x, 64), b.resize(op.f2f, y, 64))
        return _convert(b, wide, types.FLOAT, width)
    nearest = b.fmul(x, y)
    # Scaled up where it is small, so that the error does not underflow.
    is_small = b.flt(b.fabs(nearest), b.float_like(2.0**-900, x))
    is_small = b.iand(is_small, b.fneu(nearest, b.float_like(0.0, x)))
    scale = b.bcsel(is_small, b.float_like(2.0**200, x), b.float_like(1.0, x))
    error = b.ffma(b.fmul(x, scale), y, b.fneg(b.fmul(nearest, scale)))
    return _towards_zero(b, nearest, error)


def _towards_zero(b: Builder, nearest: Instr, error: Instr) -> Instr:
    """Step back where rounding went outwards. After an overflow the error is infinite too."""
    zero = b.float_like(0.0, nearest)
    too_high = b.iand(b.flt(zero, nearest), b.flt(error, zero))
    too_low = b.iand(b.flt(nearest, zero), b.flt(zero, error))
    return b.bcsel(b.ior(too_high, too_low), b.isub(nearest, b.int_like(1, nearest)), nearest)
