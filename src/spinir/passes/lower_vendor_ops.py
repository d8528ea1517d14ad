"""Express the ops of `nir.vendor_ops` that have a meaning without their hardware in common ones."""

from collections.abc import Callable
from typing import Final

from spinir.nir import ir, op, types
from spinir.nir.builder import Builder
from spinir.nir.ir import Attrs, Instr, Shader
from spinir.nir.opcode import Op
from spinir.nir.rewrite import REMOVED, rewrite
from spinir.nir.types import NO_VALUE

Rule = Callable[[Builder, Instr], Instr]


def lower_vendor_ops(shader: Shader) -> bool:
    """Lower split barriers, copies of bytes, and Intel's shuffles."""
    return rewrite(shader, list(_INTRINSICS), lambda b, instr: _INTRINSICS[instr.op](b, instr))


def _leading_zeros(b: Builder, i: Instr) -> Instr:
    return b.isub(b.int_like(i.shape.bits - 1, i), b.ufind_msb(i.a))


def _trailing_zeros(b: Builder, i: Instr) -> Instr:
    return b.umin(b.find_lsb(i.a), b.int_like(i.shape.bits, i))


def _distance(lesser: Op, greater: Op) -> Rule:
    return lambda b, i: b.isub(b.emit(greater, i.srcs), b.emit(lesser, i.srcs))


def _mean(shift: Op, rounds_up: bool) -> Rule:
    def rule(b: Builder, i: Instr) -> Instr:
        half = b.alu(shift, [b.ixor(i.a, i.b), b.imm_int(1)])
        return b.isub(b.ior(i.a, i.b), half) if rounds_up else b.iadd(b.iand(i.a, i.b), half)

    return rule


def _isub_sat(b: Builder, i: Instr) -> Instr:
    """a - b is ~(~a + b), and one overflows just when the other does."""
    return b.inot(b.iadd_sat(b.inot(i.a), i.b))


def _times_half(widening: dict[int, Op]) -> Rule:
    def rule(b: Builder, i: Instr) -> Instr:
        return b.imul(i.a, b.resize(widening, b.resize(op.u2u, i.b, 16), 32))

    return rule


def _converted(b: Builder, value: Instr, source: ir.Attr, target: ir.Attr) -> Instr:
    assert isinstance(target, types.Type)
    attrs: Attrs = {"src_type": source, "dest_type": target}
    shape = types.shape_of(target.shape.bits, value.shape.components)
    return value if source is target else b.emit(op.convert_alu_types, [value], shape, attrs)


def _fdot_mixed(b: Builder, i: Instr) -> Instr:
    wide = types.FLOAT_TYPE
    first = _converted(b, i.a, i.attrs["src_type"], wide)
    second = _converted(b, i.b, i.attrs["src2_type"], wide)
    dot = b.emit(op.fdot[first.shape.components], [first, second])
    total = b.fadd(dot, _converted(b, i.c, i.attrs["dest_type"], wide))
    return _converted(b, total, wide, i.attrs["dest_type"])


# These are among `lower_alu`'s rules.
ALU_RULES: Final[dict[Op, Rule]] = {
    op.uclz: _leading_zeros,
    op.uctz: _trailing_zeros,
    op.uabs_isub: _distance(op.imin, op.imax),
    op.uabs_usub: _distance(op.umin, op.umax),
    op.ihadd: _mean(op.ishr, False),
    op.uhadd: _mean(op.ushr, False),
    op.irhadd: _mean(op.ishr, True),
    op.urhadd: _mean(op.ushr, True),
    op.isub_sat: _isub_sat,
    op.usub_sat: lambda b, i: b.isub(b.umax(i.a, i.b), i.b),
    op.imul_32x16: _times_half(op.i2i),
    op.umul_32x16: _times_half(op.u2u),
    op.fdot_mixed: _fdot_mixed,
}


def _release(b: Builder, arrive: Instr) -> Instr:
    return b.emit(op.barrier, [], NO_VALUE, arrive.attrs | {"execution_scope": "NONE"})


def _copy_bytes(b: Builder, copy: Instr) -> Instr:
    byte = types.numeric(types.UINT, 8)
    target = b.deref_cast(copy.a, byte, copy.a.mode, 1)
    source = b.deref_cast(copy.b, byte, copy.b.mode, 1)
    size, zero = b.resize(op.u2u, copy.c, 64), b.imm_int(0, 64)
    loop = b.push_loop()
    index = b.phi([zero])
    b.jump_if(b.uge(index, size), op.break_)
    value = b.load_deref(b.deref_ptr_as_array(source, index))
    store = b.store_deref(b.deref_ptr_as_array(target, index), value)
    value.flags = store.flags = copy.flags & ir.ACCESS
    index.add_src(b.iadd(index, b.imm_int(1, 64)))
    b.pop_loop(loop)
    return REMOVED


def _shuffle_across(b: Builder, i: Instr) -> Instr:
    """Pick from the lanes of the first source followed by those of the second."""
    size, lane = b.load_subgroup_size(), b.load_subgroup_invocation()
    is_down = i.op is op.shuffle_down_intel
    place = b.iadd(lane, i.c) if is_down else b.isub(b.iadd(lane, size), i.c)
    lane = b.iand(place, b.isub(size, b.imm_int(1)))
    return b.bcsel(b.ult(place, size), b.shuffle(i.a, lane), b.shuffle(i.b, lane))


_INTRINSICS: Final[dict[Op, Rule]] = {
    op.barrier_arrive: _release,
    op.barrier_wait: lambda b, i: b.emit(op.barrier, [], NO_VALUE, i.attrs),
    op.memcpy_deref: _copy_bytes,
    op.prefetch_deref: lambda b, i: REMOVED,
    op.shuffle_intel: lambda b, i: b.shuffle(i.a, i.b),
    op.shuffle_xor_intel: lambda b, i: b.shuffle_xor(i.a, i.b),
    op.shuffle_down_intel: _shuffle_across,
    op.shuffle_up_intel: _shuffle_across,
}
