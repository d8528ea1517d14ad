"""Give the compound ALU ops their meaning, in ops that `nir.evaluate` can compute.

The formulas are those from which Vulkan derives each op's precision.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Container
from typing import Final

from spinir.nir import ir, op, types
from spinir.nir.builder import Builder
from spinir.nir.ir import Attrs, Instr, Shader
from spinir.nir.opcode import Op
from spinir.nir.rewrite import resolve, resolve_sources, rewrite
from spinir.passes.lower_matrices import MATRIX_OPS, expand_matrix_op, lower_matrices
from spinir.passes.lower_vendor_ops import ALU_RULES

# Adds what computes an instruction, which may be other compound ops, and returns the result.
Rule = Callable[[Builder, Instr], Instr]


def lower_alu(shader: Shader) -> bool:
    """Expand every compound op, and every matrix."""
    return lower_alu_but(shader, ())


def lower_alu_but(shader: Shader, keep: Container[Op]) -> bool:
    progress = lower_matrices(shader)
    return rewrite(shader, [kind for kind in RULES if kind not in keep], expand) or progress


def expand(b: Builder, instr: Instr, keep: Container[Op] = ()) -> Instr:
    """Add what computes an instruction of an op in RULES, with no compound op but those kept."""
    start = len(b.instrs)
    b.take_source(instr)
    value = RULES[instr.op](b, instr)
    added = b.instrs[start:]
    del b.instrs[start:]
    for step in added:
        resolve_sources(step)
        if step.op in RULES and step.op not in keep:
            step.forward = expand(b, step, keep)
        else:
            b.instrs.append(step)
    value = resolve(value)
    value.flags |= instr.flags & ir.NON_UNIFORM
    return value


def _float(b: Builder, number: float, like: Instr) -> Instr:
    return b.imm_float(number, like.shape.bits)


# Ranges and blends


def _clamp(lower: Op, upper: Op) -> Rule:
    return lambda b, i: b.emit(lower, [b.emit(upper, [i.a, i.b]), i.c])


def _extreme(kind: Op) -> Rule:
    return lambda b, i: b.fold(kind, i.srcs)


def _median(lower: Op, upper: Op) -> Rule:
    return lambda b, i: b.emit(
        upper, [b.emit(lower, [i.a, i.b]), b.emit(lower, [b.emit(upper, [i.a, i.b]), i.c])]
    )


def _ignoring_nan(kind: Op) -> Rule:
    """Our fmin ignores NaN anyway, but the FMin that it is written as need not."""

    def rule(b: Builder, i: Instr) -> Instr:
        first, second = b.bcsel(b.fisnan(i.a), i.b, i.a), b.bcsel(b.fisnan(i.b), i.a, i.b)
        return b.emit(kind, [first, second])

    return rule


def _clamped(b: Builder, x: Instr, low: float, high: float) -> Instr:
    return b.fclamp(x, _float(b, low, x), _float(b, high, x))


def _flrp(b: Builder, i: Instr) -> Instr:
    return b.fadd(b.fmul(i.a, b.fsub(_float(b, 1.0, i), i.c)), b.fmul(i.b, i.c))


def _fsmoothstep(b: Builder, i: Instr) -> Instr:
    t = _clamped(b, b.fdiv(b.fsub(i.c, i.a), b.fsub(i.b, i.a)), 0.0, 1.0)
    return b.fmul(b.fmul(t, t), b.fsub(_float(b, 3.0, t), b.fmul(_float(b, 2.0, t), t)))


def _modf_fract(b: Builder, i: Instr) -> Instr:
    fraction = b.bcsel(b.fisinf(i.a), _float(b, 0.0, i), b.fsub(i.a, b.ftrunc(i.a)))
    return b.ior(fraction, b.iand(i.a, _float(b, -0.0, i)))


# Across a vector


def _dot(b: Builder, x: Instr, y: Instr) -> Instr:
    return b.emit(op.fdot.get(x.shape.components, op.fmul), [x, y])


def _fdot(b: Builder, i: Instr) -> Instr:
    return b.fold(op.fadd, b.channels(b.fmul(i.a, i.b)))


def _bfdot(b: Builder, i: Instr) -> Instr:
    x, y = [b.ishl(b.resize(op.u2u, source, 32), b.imm_int(16)) for source in i.srcs]
    narrowing: Attrs = {"src_type": types.FLOAT_TYPE, "dest_type": types.numeric(types.BFLOAT, 16)}
    return b.emit(op.convert_alu_types, [_dot(b, x, y)], i.shape, narrowing)


def _flength(b: Builder, i: Instr) -> Instr:
    return b.fabs(i.a) if i.a.shape.components == 1 else b.fsqrt(_dot(b, i.a, i.a))


def _fcross(b: Builder, i: Instr) -> Instr:
    forwards = b.fmul(b.swizzle(i.a, [1, 2, 0]), b.swizzle(i.b, [2, 0, 1]))
    return b.fsub(forwards, b.fmul(b.swizzle(i.a, [2, 0, 1]), b.swizzle(i.b, [1, 2, 0])))


def _ffaceforward(b: Builder, i: Instr) -> Instr:
    return b.bcsel(b.flt(_dot(b, i.c, i.b), _float(b, 0.0, i)), i.a, b.fneg(i.a))


def _freflect(b: Builder, i: Instr) -> Instr:
    return b.fsub(i.a, b.fmul(b.fmul(_float(b, 2.0, i), _dot(b, i.b, i.a)), i.b))


def _frefract(b: Builder, i: Instr) -> Instr:
    incident, normal, eta = i.a, i.b, b.resize(op.f2f, i.c, i.shape.bits)
    zero, one, cosine = _float(b, 0.0, i), _float(b, 1.0, i), _dot(b, normal, incident)
    k = b.fsub(one, b.fmul(b.fmul(eta, eta), b.fsub(one, b.fmul(cosine, cosine))))
    bend = b.fmul(b.fadd(b.fmul(eta, cosine), b.fsqrt(k)), normal)
    return b.bcsel(b.flt(k, zero), zero, b.fsub(b.fmul(eta, incident), bend))


def _cube_face(b: Builder, i: Instr) -> Instr:
    """The face that a direction meets, or the place on it. Ties go to z, and then to y."""
    x, y, z = b.channels(i.a)
    size_x, size_y, size_z = b.channels(b.fabs(i.a))
    is_z, is_y = b.iand(b.fge(size_z, size_x), b.fge(size_z, size_y)), b.fge(size_y, size_x)
    major = b.bcsel(is_z, z, b.bcsel(is_y, y, x))
    is_negative = b.flt(major, b.imm_float(0.0))
    if i.op is op.cube_face_index_amd:
        pair = b.bcsel(is_z, b.imm_float(4.0), b.bcsel(is_y, b.imm_float(2.0), b.imm_float(0.0)))
        return b.fadd(pair, b.emit(op.b2f[32], [is_negative]))
    turned_x, turned_z = b.bcsel(is_negative, b.fneg(x), x), b.bcsel(is_negative, b.fneg(z), z)
    down = b.fneg(y)
    on_side = b.bcsel(is_y, b.vec([x, turned_z]), b.vec([b.fneg(turned_z), down]))
    place = b.bcsel(is_z, b.vec([turned_x, down]), on_side)
    half = b.imm_float(0.5)
    return b.fadd(b.fmul(b.fdiv(place, b.fabs(major)), half), half)


# Integer dot products and packed formats


def _fields(b: Builder, packed: Instr, count: int, is_signed: bool) -> Instr:
    """The equal fields of a scalar, lowest first, each extended to the scalar's width."""
    bits = packed.shape.bits
    width = bits // count
    on_top = b.ishl(packed, b.imm_ints([bits - width * (index + 1) for index in range(count)]))
    return b.alu(op.ishr if is_signed else op.ushr, [on_top, b.imm_int(bits - width)])


def _joined(b: Builder, fields: Instr) -> Instr:
    """A 32-bit scalar, from the low bits of each component."""
    width = 32 // fields.shape.components
    low = b.iand(fields, b.imm_int((1 << width) - 1))
    return b.fold(op.ior, b.channels(b.ishl(low, b.imm_ints(list(range(0, 32, width))))))


def _integer_dot(first_is_signed: bool, second_is_signed: bool) -> Rule:
    def widened(b: Builder, source: Instr, is_signed: bool, bits: int) -> Instr:
        if source.shape.components == 1:
            source = _fields(b, source, 4, is_signed)
        return b.resize(op.i2i if is_signed else op.u2u, source, bits)

    def rule(b: Builder, i: Instr) -> Instr:
        first = widened(b, i.a, first_is_signed, i.shape.bits)
        second = widened(b, i.b, second_is_signed, i.shape.bits)
        dot = b.fold(op.iadd, b.channels(b.imul(first, second)))
        if i.arity == 2:
            return dot
        return b.emit(op.iadd_sat if first_is_signed else op.uadd_sat, [dot, i.c])

    return rule


def _norm_scale(b: Builder, count: int, is_signed: bool) -> Instr:
    return b.imm_float(float((1 << 32 // count - is_signed) - 1))


def _pack_norm(is_signed: bool) -> Rule:
    def rule(b: Builder, i: Instr) -> Instr:
        clamped = _clamped(b, i.a, -1.0 if is_signed else 0.0, 1.0)
        scaled = b.fmul(clamped, _norm_scale(b, i.a.shape.components, is_signed))
        return _joined(b, b.emit(op.f2i[32], [b.fround_even(scaled)]))

    return rule


def _unpack_norm(is_signed: bool) -> Rule:
    def rule(b: Builder, i: Instr) -> Instr:
        count = i.shape.components
        whole = b.emit(op.i2f[32], [_fields(b, i.a, count, is_signed)])
        value = b.fdiv(whole, _norm_scale(b, count, is_signed))
        return b.fmax(value, b.imm_float(-1.0)) if is_signed else value

    return rule


def _pack_half(b: Builder, i: Instr) -> Instr:
    return _joined(b, b.resize(op.u2u, b.resize(op.f2f, i.a, 16), 32))


def _unpack_half(b: Builder, i: Instr) -> Instr:
    return b.resize(op.f2f, b.resize(op.u2u, _fields(b, i.a, 2, False), 16), 32)


RULES: Final[dict[Op, Rule]] = {
    op.fclamp: _clamp(op.fmin, op.fmax),
    op.iclamp: _clamp(op.imin, op.imax),
    op.uclamp: _clamp(op.umin, op.umax),
    op.nclamp: _clamp(op.nmin, op.nmax),
    op.nmin: _ignoring_nan(op.fmin),
    op.nmax: _ignoring_nan(op.fmax),
    op.fmin3: _extreme(op.fmin),
    op.imin3: _extreme(op.imin),
    op.umin3: _extreme(op.umin),
    op.fmax3: _extreme(op.fmax),
    op.imax3: _extreme(op.imax),
    op.umax3: _extreme(op.umax),
    op.fmed3: _median(op.fmin, op.fmax),
    op.imed3: _median(op.imin, op.imax),
    op.umed3: _median(op.umin, op.umax),
    op.flrp: _flrp,
    op.fstep: lambda b, i: b.emit(op.b2f[i.shape.bits], [b.fgeu(i.b, i.a)]),
    op.fsmoothstep: _fsmoothstep,
    op.fradians: lambda b, i: b.fmul(i.a, _float(b, math.pi / 180.0, i)),
    op.fdegrees: lambda b, i: b.fmul(i.a, _float(b, 180.0 / math.pi, i)),
    op.modf_fract: _modf_fract,
    op.bany: lambda b, i: b.fold(op.ior, b.channels(i.a)),
    op.ball: lambda b, i: b.fold(op.iand, b.channels(i.a)),
    **dict.fromkeys(op.fdot.values(), _fdot),
    op.bfdot: _bfdot,
    op.flength: _flength,
    op.fdistance: lambda b, i: b.flength(b.fsub(i.a, i.b)),
    op.fnormalize: lambda b, i: b.fdiv(i.a, b.flength(i.a)),
    op.fcross: _fcross,
    op.ffaceforward: _ffaceforward,
    op.freflect: _freflect,
    op.frefract: _frefract,
    op.cube_face_index_amd: _cube_face,
    op.cube_face_coord_amd: _cube_face,
    op.sdot: _integer_dot(True, True),
    op.udot: _integer_dot(False, False),
    op.sudot: _integer_dot(True, False),
    op.sdot_iadd_sat: _integer_dot(True, True),
    op.udot_uadd_sat: _integer_dot(False, False),
    op.sudot_iadd_sat: _integer_dot(True, False),
    op.pack_snorm_4x8: _pack_norm(True),
    op.pack_unorm_4x8: _pack_norm(False),
    op.pack_snorm_2x16: _pack_norm(True),
    op.pack_unorm_2x16: _pack_norm(False),
    op.pack_half_2x16: _pack_half,
    op.unpack_snorm_4x8: _unpack_norm(True),
    op.unpack_unorm_4x8: _unpack_norm(False),
    op.unpack_snorm_2x16: _unpack_norm(True),
    op.unpack_unorm_2x16: _unpack_norm(False),
    op.unpack_half_2x16: _unpack_half,
    **dict.fromkeys(MATRIX_OPS, expand_matrix_op),
    **ALU_RULES,
}
