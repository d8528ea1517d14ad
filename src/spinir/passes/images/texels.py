"""Converts between the bits of a texel and the numbers that a shader sees.

Channels are lists of scalars, so that the work for one that nobody reads is plainly dead.
"""

import math
from typing import Final

from spinir.nir import floats, formats, op, types
from spinir.nir.arithmetic import mask
from spinir.nir.builder import Builder
from spinir.nir.formats import Field, Format
from spinir.nir.ir import Instr
from spinir.nir.types import Type

_ALPHA: Final = 3

# A least-squares fit of ((x + 0.055) / 1.055) ** 2.4 in 1 - x, highest power first. It is within
# 6e-6 at each 8-bit code, and in SIMD code it is faster than a table.
_SRGB_CURVE: Final = [
    -0.075613156, 0.20508519, -0.250516, 0.11627907, -0.23510756, 1.5159639, -2.2752256, 1.0,
]  # fmt: skip


def storage_type(format: Format) -> Type:
    """A texel in memory: as few words as hold it."""
    bits = format.fields[0].bits
    if format.size in (1, 2, 4):
        bits = 8 * format.size
    elif format.size % 4 == 0:
        bits = max(bits, 32)
    return types.numeric(types.UINT, bits, 8 * format.size // bits)


def channels_of(format: Format) -> list[Field]:
    return [field for field in format.fields if field.channel >= 0]


def _is_srgb(format: Format, field: Field) -> bool:
    return format.encoding == formats.SRGB and field.channel != _ALPHA


def _is_normalized(format: Format) -> bool:
    return format.encoding in (formats.UNORM, formats.SNORM, formats.SRGB)


def _largest(format: Format, field: Field) -> int:
    return mask(field.bits - format.is_signed)


def _unit(format: Format, field: Field) -> int:
    """What `decode` gives for 1.0."""
    return _largest(format, field) if _is_normalized(format) and not _is_srgb(format, field) else 1


# Reading


def decode(b: Builder, format: Format, texel: Instr) -> list[Instr]:
    """The stored channels, not yet normalised: a filter can then scale once for all its taps."""
    unit = texel.shape.bits
    words = [b.resize(op.u2u, word, max(unit, 32)) for word in b.channels(texel)]
    extends = format.is_signed and format.encoding != formats.SFLOAT
    codes = [_extract(b, words[f.shift // unit], f.shift % unit, f, extends) for f in format.fields]
    if format.fields[-1].letter == "E":
        # The mantissas count in units of 2**(E - 24), which is built here as a float's bits.
        scale = b.ishl(b.iadd(codes[-1], b.imm_int(127 - 24)), b.imm_int(23))
        return [b.fmul(b.i2f32(code), scale) for code in codes[:-1]]
    fields = channels_of(format)
    return [_number(b, format, field, code) for field, code in zip(fields, codes, strict=False)]


def _extract(b: Builder, word: Instr, shift: int, field: Field, sign_extend: bool) -> Instr:
    if field.bits >= 32:
        return word
    above = 32 - shift - field.bits
    if sign_extend:
        return b.ishr(b.ishl(word, b.imm_int(above)) if above else word, b.imm_int(32 - field.bits))
    word = b.ushr(word, b.imm_int(shift)) if shift else word
    return b.iand(word, b.imm_int(mask(field.bits))) if above else word


def _number(b: Builder, format: Format, field: Field, code: Instr) -> Instr:
    if format.base != types.FLOAT or field.bits == 32:
        return code
    if format.encoding == formats.SFLOAT:
        return b.f2f32(b.u2u16(code))
    if format.encoding == formats.UFLOAT:  # a half without its sign and its lowest bits
        return b.f2f32(b.u2u16(b.ishl(code, b.imm_int(15 - field.bits))))
    if _is_srgb(format, field):
        return _from_srgb(b, b.i2f32(code))
    if format.encoding == formats.SNORM:
        code = b.imax(code, b.imm_int(-_largest(format, field)))
    return b.i2f32(code)


def _from_srgb(b: Builder, code: Instr) -> Instr:
    below_white = b.fmul(b.fsub(b.imm_float(255.0), code), b.imm_float(1 / 255))
    curve = b.imm_float(_SRGB_CURVE[0])
    for coefficient in _SRGB_CURVE[1:]:
        curve = b.fadd(b.fmul(curve, below_white), b.imm_float(coefficient))
    line = b.fmul(code, b.imm_float(1 / 255 / 12.92))
    return b.bcsel(b.flt(code, b.imm_float(0.04045 * 255)), line, curve)


def border(b: Builder, format: Format, color: tuple[float, ...]) -> list[Instr]:
    """What `decode` would give for a texel of this colour."""
    channels = []
    for field in channels_of(format):
        value = color[field.channel]
        if _is_normalized(format):
            value = max(-1.0 if format.is_signed else 0.0, min(value, 1.0)) * _unit(format, field)
        is_float = format.base == types.FLOAT
        channels.append(b.imm_float(value) if is_float else b.imm_int(int(value), _width(format)))
    return channels


def _normalized(b: Builder, value: Instr, unit: int) -> Instr:
    if unit == 1:
        return value
    if unit > 0xFFFF:
        return b.fdiv(value, b.imm_float(unit))
    # For every code this rounds as the division would, which a single reciprocal does not.
    most = 1 / (unit + 1)
    return b.fadd(b.fmul(value, b.imm_float(most)), b.fmul(value, b.imm_float(1 / unit - most)))


def to_rgba(b: Builder, format: Format, channels: list[Instr]) -> list[Instr]:
    """Normalise what `decode` gave, and fill in the channels that the format lacks."""
    zero = b.imm_int(0, _width(format))
    one = b.imm_float(1.0) if format.base == types.FLOAT else b.imm_int(1, _width(format))
    rgba = [zero, zero, zero, one]
    for field, value in zip(channels_of(format), channels, strict=True):
        rgba[field.channel] = _normalized(b, value, _unit(format, field))
    return rgba


def _width(format: Format) -> int:
    return max(format.fields[0].bits, 32)


def resized(b: Builder, format: Format, value: Instr, bits: int) -> Instr:
    """Convert a channel to or from the width that an instruction works in."""
    family = op.f2f if format.base == types.FLOAT else op.i2i if format.is_signed else op.u2u
    return b.resize(family, value, bits)


# Writing


def encode(b: Builder, format: Format, rgba: Instr) -> Instr:
    """The texel nearest to a colour. A channel that the colour lacks is zero."""
    shape = storage_type(format).shape
    given = b.channels(resized(b, format, rgba, _width(format)))
    words: dict[int, Instr] = {}
    for field in channels_of(format):
        value = given[field.channel] if field.channel < len(given) else b.int_like(0, given[0])
        code = value if field.bits >= 32 else _code(b, format, field, value)
        position, shift = divmod(field.shift, shape.bits)
        words[position] = b.ior(words[position], b.ishl(code, b.imm_int(shift))) if shift else code
    return b.vec([b.resize(op.u2u, word, shape.bits) for word in words.values()])


def _code(b: Builder, format: Format, field: Field, value: Instr) -> Instr:
    """The bits of a field that is narrower than a word, with zeros above them."""
    largest = _largest(format, field)
    if format.encoding == formats.SFLOAT:
        return b.u2u32(b.f2f16(value))
    if format.encoding == formats.UFLOAT:
        return _unsigned_float(b, field, value)
    if format.encoding == formats.UINT:
        return b.umin(value, b.imm_int(largest))
    if format.encoding == formats.SINT:
        code = b.imin(b.imax(value, b.imm_int(~largest)), b.imm_int(largest))
        return b.iand(code, b.imm_int(mask(field.bits)))
    if _is_srgb(format, field):
        value = _to_srgb(b, value)
    if _is_normalized(format):
        value = b.fmul(value, b.imm_float(largest))
    lowest = 0 if not format.is_signed else -largest if _is_normalized(format) else ~largest
    if lowest:  # otherwise the clamp turns NaN into zero
        value = b.bcsel(b.fisnan(value), b.imm_float(0.0), value)
    code = b.f2i32(b.fround_even(b.fmin(b.fmax(value, b.imm_float(lowest)), b.imm_float(largest))))
    return b.iand(code, b.imm_int(mask(field.bits))) if lowest else code


def _to_srgb(b: Builder, linear: Instr) -> Instr:
    knee = b.imm_float(0.0031308)
    curve = b.fpow(b.fmax(linear, knee), b.imm_float(1 / 2.4))
    curve = b.fsub(b.fmul(curve, b.imm_float(1.055)), b.imm_float(0.055))
    return b.bcsel(b.flt(knee, linear), curve, b.fmul(linear, b.imm_float(12.92)))


def _unsigned_float(b: Builder, field: Field, value: Instr) -> Instr:
    dropped = 15 - field.bits
    infinity = floats.HALF.infinity >> dropped
    half = b.u2u32(b.f2f16(b.fmax(value, b.imm_float(0.0))))
    rounded = b.ushr(b.iadd(half, b.imm_int(1 << dropped - 1)), b.imm_int(dropped))
    finite = b.umin(rounded, b.imm_int(infinity - 1))
    code = b.bcsel(b.feq(value, b.imm_float(math.inf)), b.imm_int(infinity), finite)
    return b.bcsel(b.fisnan(value), b.imm_int(mask(field.bits)), code)
