"""Conversions and other work on the fields of floats, where hardware has no instruction."""

from __future__ import annotations

from typing import Final

from spinir.nir import floats, op, opcode, types
from spinir.nir.arithmetic import mask
from spinir.nir.builder import Builder
from spinir.nir.floats import Format
from spinir.nir.ir import Instr, Shader
from spinir.nir.opcode import Op
from spinir.nir.rewrite import rewrite
from spinir.nir.types import Type, shape_of

_ROUNDINGS: Final = {floats.RTE: op.fround_even, floats.RTP: op.fceil, floats.RTN: op.ffloor}
_SCANS: Final = [op.reduce, op.inclusive_scan, op.exclusive_scan]
_ON_FIELDS: Final = [op.ldexp, op.frexp_sig, op.frexp_exp, op.fmod, op.frem, op.fquantize2f16]


def lower_float_formats(
    shader: Shader, *, native_halves: bool = True, half_fma: bool = False
) -> bool:
    """Without `native_halves`, no op on 16-bit floats is left either.

    With `half_fma`, the hardware has an ffma for them.
    """
    lowered = [op.convert_alu_types, op.f2f[16], *_ON_FIELDS] + ([] if half_fma else [op.ffma])
    progress = rewrite(shader, lowered, _lower)
    if not native_halves:
        on_floats = [
            kind for kind in op.OPS.values() if kind.has_evaluator and "f" in kind.signature
        ]
        progress |= rewrite(shader, on_floats + _SCANS, _without_halves)
    return progress


def _lower(b: Builder, instr: Instr) -> Instr | None:
    kind, x = instr.op, instr.a
    b.exact = True
    if kind is op.convert_alu_types:
        source, target = instr.attr("src_type"), instr.attr("dest_type")
        assert isinstance(source, Type)
        assert isinstance(target, Type)
        mode, saturate = instr.str_attr("rounding_mode"), bool(instr.int_attr("saturate"))
        return _convert(b, x, source, target, mode, saturate)
    if kind is op.ffma and x.shape.bits == 16:
        return _half_multiply_add(b, b.f2f32(x), b.f2f32(instr.b), b.f2f32(instr.c))
    if kind is op.f2f[16] and x.shape.bits == 64:
        return _narrow(b, x, floats.HALF)
    if kind is op.ldexp:
        return _scale(b, x, instr.b)
    if kind is op.frexp_sig or kind is op.frexp_exp:
        return _split(b, x, kind is op.frexp_exp)
    if kind is op.fquantize2f16:
        half = b.f2f16(x)
        is_subnormal = b.ieq(b.iand(half, b.int_like(floats.HALF.infinity, half)), b.imm_int(0, 16))
        return b.bcsel(is_subnormal, _sign(b, x), b.f2f32(half))
    if kind is op.fmod or (kind is op.frem and x.shape.bits < 64):
        return _remainder(b, x, instr.b, kind is op.fmod)
    return None


def _sign(b: Builder, x: Instr) -> Instr:
    return b.iand(x, b.int_like(1 << x.shape.bits - 1, x))


def _magnitude(b: Builder, x: Instr) -> Instr:
    return b.iand(x, b.int_like(mask(x.shape.bits - 1), x))


def _bias(format: Format) -> int:
    return 1 - format.tiniest - format.fraction_bits


def _half_multiply_add(b: Builder, x: Instr, y: Instr, z: Instr) -> Instr:
    """The product is exact. The sum is made odd if it is not, so that it can be rounded again."""
    product = b.fmul(x, y)
    total = b.fadd(product, z)
    of_z = b.fsub(total, product)
    error = b.fadd(b.fsub(product, b.fsub(total, of_z)), b.fsub(z, of_z))
    truncated = b.iadd(total, b.ishr(b.ixor(error, total), b.imm_int(31)))
    return b.f2f16(b.bcsel(b.fneo(error, b.imm_int(0)), b.ior(truncated, b.imm_int(1)), total))


def _remainder(b: Builder, x: Instr, y: Instr, follows_divisor: bool) -> Instr:
    if x.shape.bits == 64:
        rest = b.frem(x, y)
    else:  # exact for any quotient below 2**24
        size, divisor = b.fabs(b.resize(op.f2f, x, 32)), b.fabs(b.resize(op.f2f, y, 32))
        rest = b.ffma(b.fneg(b.ftrunc(b.fdiv(size, divisor))), divisor, size)
        rest = b.bcsel(b.flt(rest, b.imm_int(0)), b.fadd(rest, divisor), rest)  # it was rounded up
        rest = b.bcsel(b.flt(size, divisor), size, rest)
        rest = b.ior(b.resize(op.f2f, rest, x.shape.bits), _sign(b, x))
    if not follows_divisor:
        return rest
    is_opposite = b.ilt(b.ixor(rest, y), b.int_like(0, y))
    moved = b.bcsel(is_opposite, b.fadd(rest, y), rest)
    return b.bcsel(b.feq(rest, b.int_like(0, y)), _sign(b, y), moved)


def _scale(b: Builder, x: Instr, exponent: Instr) -> Instr:
    """In three steps, with the largest last, so that only that one rounds."""
    format = floats.ieee(x.shape.bits)
    bias, steps = _bias(format), []
    for _ in range(3):
        steps.append(b.imin(b.imax(exponent, b.imm_int(1 - bias)), b.imm_int(bias)))
        exponent = b.isub(exponent, steps[-1])
    for step in reversed(steps):
        biased = b.resize(op.u2u, b.iadd(step, b.imm_int(bias)), x.shape.bits)
        x = b.fmul(x, b.ishl(biased, b.imm_int(format.fraction_bits)))
    return x


def _split(b: Builder, x: Instr, wants_exponent: bool) -> Instr:
    format = floats.ieee(x.shape.bits)
    digits, size = format.fraction_bits, _magnitude(b, x)
    is_subnormal = b.ult(size, b.int_like(1 << digits, x))
    is_plain = b.iand(b.ine(size, b.int_like(0, x)), b.ult(size, b.int_like(format.infinity, x)))
    normal = b.bcsel(is_subnormal, b.fmul(x, b.float_like(2.0**digits, x)), x)
    if wants_exponent:
        field = b.resize(op.u2u, b.ushr(_magnitude(b, normal), b.imm_int(digits)), 32)
        less = b.bcsel(
            is_subnormal, b.imm_int(_bias(format) - 1 + digits), b.imm_int(_bias(format) - 1)
        )
        return b.bcsel(is_plain, b.isub(field, less), b.imm_int(0))
    fraction = b.iand(normal, b.int_like(~format.infinity, x))
    return b.bcsel(is_plain, b.ior(fraction, b.float_like(0.5, x)), x)


def _convert(b: Builder, x: Instr, source: Type, target: Type, mode: str, saturate: bool) -> Instr:
    width, is_signed = target.shape.bits, source.base == types.INT
    if source.base & types.ANY_INT and target.base & types.ANY_INT:
        if saturate:
            x = _clamp(b, x, is_signed, width, target.base == types.INT)
        return b.resize(op.i2i if is_signed else op.u2u, x, width)
    if source.base & types.ANY_INT:
        x = _integer_as_double(b, x, is_signed, mode if width == 64 else "odd")
    elif source.base != types.FLOAT:
        x = _widen(b, x, floats.format_of(source.base, source.shape.bits))
    elif x.shape.bits == 16:
        x = b.f2f32(x)
    if target.base & types.ANY_INT:
        whole = b.emit(_ROUNDINGS[mode], [x]) if mode in _ROUNDINGS else x
        return b.emit(op.conversion(types.FLOAT, target.base, width), [whole])
    if width >= x.shape.bits:
        return b.resize(op.f2f, x, width)
    return _narrow(b, x, floats.format_of(target.base, width), mode or floats.RTE, saturate)


def _clamp(b: Builder, x: Instr, is_signed: bool, width: int, to_signed: bool) -> Instr:
    own = x.shape.bits
    if is_signed and (not to_signed or width < own):
        x = b.imax(x, b.int_like(-(1 << width - 1) if to_signed else 0, x))
    highest = min(mask(width - int(to_signed)), mask(own - int(is_signed)))
    return b.alu(op.imin if is_signed else op.umin, [x, b.int_like(highest, x)])


def _is_outwards(b: Builder, is_negative: Instr, mode: str) -> Instr:
    if mode == floats.RTN or mode == floats.RTP:
        return is_negative if mode == floats.RTN else b.inot(is_negative)
    return b.int_like(0, is_negative)


def _integer_as_double(b: Builder, x: Instr, is_signed: bool, mode: str) -> Instr:
    """The mode "odd" leaves a trace of lost digits, so that rounding again is still right."""
    if x.shape.bits < 64 or mode in ("", floats.RTE):
        return b.emit((op.i2f if is_signed else op.u2f)[64], [x])
    size = b.iabs(x) if is_signed else x
    sign = _sign(b, x) if is_signed else b.int_like(0, x)
    lost = b.imax(b.isub(b.ufind_msb(size), b.int_like(52, x)), b.int_like(0, x))
    kept = b.ishl(b.ushr(size, lost), lost)
    is_inexact, result = b.ine(kept, size), b.ior(b.u2f64(kept), sign)
    if mode == "odd":
        return b.ior(result, b.b2i64(is_inexact))
    is_outwards = _is_outwards(b, b.ine(sign, b.int_like(0, x)), mode)
    return b.iadd(result, b.b2i64(b.iand(is_inexact, is_outwards)))


def _widen(b: Builder, x: Instr, format: Format) -> Instr:
    """To 32 bits, which is exact."""
    shift = b.imm_int(23 - format.fraction_bits)
    if _bias(format) == 127:
        return b.ishl(b.u2u32(x), shift)
    size = b.u2u32(_magnitude(b, x))
    normal = b.iadd(b.ishl(size, shift), b.imm_int(127 - _bias(format) << 23))
    subnormal = b.fmul(b.i2f32(size), b.imm_float(2.0**format.tiniest))
    result = b.bcsel(b.ult(size, b.imm_int(1 << format.fraction_bits)), subnormal, normal)
    special = b.ior(b.ishl(size, shift), b.imm_int(floats.SINGLE.infinity))
    result = b.bcsel(b.uge(size, b.imm_int(format.infinity)), special, result)
    return b.ior(result, b.ishl(b.u2u32(_sign(b, x)), b.imm_int(32 - x.shape.bits)))


def _narrow(
    b: Builder, x: Instr, target: Format, mode: str = floats.RTE, saturate: bool = False
) -> Instr:
    """`Format.round`, from 32 or 64 bits."""
    source, size = floats.ieee(x.shape.bits), _magnitude(b, x)

    def number(value: int) -> Instr:
        return b.int_like(value, x)

    scale = b.imax(b.isub(b.ushr(size, number(source.fraction_bits)), number(1)), number(0))
    digits = b.isub(size, b.ishl(scale, number(source.fraction_bits)))
    scale = b.iadd(scale, number(_bias(target) - _bias(source)))
    spare = source.fraction_bits - target.fraction_bits
    dropped = b.imin(
        b.isub(number(spare), b.imin(scale, number(0))), number(source.fraction_bits + 2)
    )
    unit, kept = b.ishl(number(1), dropped), b.ushr(digits, dropped)
    is_outwards = _is_outwards(b, b.ilt(x, number(0)), mode)
    if mode == floats.RTE:
        push = b.iadd(b.ushr(unit, number(1)), b.isub(b.iand(kept, number(1)), number(1)))
    else:
        push = b.bcsel(is_outwards, b.isub(unit, number(1)), number(0))
    kept = b.ushr(b.iadd(digits, push), dropped)
    result = b.iadd(kept, b.ishl(b.imax(scale, number(0)), number(target.fraction_bits)))
    most = number(target.infinity - int(saturate))
    if mode != floats.RTE:
        is_infinite = b.ieq(size, number(source.infinity))
        most = b.bcsel(b.ior(is_outwards, is_infinite), most, number(target.infinity - 1))
    width = target.sign.bit_length()
    result = b.ior(b.umin(result, most), b.ushr(_sign(b, x), number(x.shape.bits - width)))
    is_nan = b.ult(number(source.infinity), size)
    return b.resize(op.u2u, b.bcsel(is_nan, number(target.nan), result), width)


def _without_halves(b: Builder, instr: Instr) -> Instr | None:
    kind, result = instr.op, instr.op.result
    assert result is not None
    is_scan = kind.kind == opcode.INTRINSIC
    if is_scan and not instr.str_attr("reduction_op").startswith("f"):
        return None
    halves = [
        source.shape.bits == 16 and (is_scan or kind.sources[index].letter == "f")
        for index, source in enumerate(instr.srcs)
    ]
    gives_half = instr.shape.bits == 16 and (is_scan or result.letter == "f")
    if not gives_half and not any(halves):
        return None
    sources = [
        _widen(b, each, floats.HALF) if halves[i] else each for i, each in enumerate(instr.srcs)
    ]
    if not gives_half:
        return b.emit(kind, sources)
    wider: Op = op.OPS[kind.name.replace("2f16", "2f32")]
    attrs = instr.attrs if is_scan else None
    return _narrow(
        b, b.emit(wider, sources, shape_of(32, instr.shape.components), attrs), floats.HALF
    )
