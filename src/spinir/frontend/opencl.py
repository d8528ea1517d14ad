"""OpenCL.std. An instruction that is not named here is a row in `nir.opencl_ops`."""

from collections.abc import Callable
from typing import Final

from spinir.frontend import memory, rules, tabled
from spinir.frontend.reader import Reader
from spinir.nir import op, types
from spinir.nir.ir import Attrs, Instr
from spinir.nir.opcode import OPS, Op
from spinir.nir.types import Type

# Those that mean an op of shaders. The half_ and native_ forms may be as precise as the full ones.
_SAME: Final = dict(
    pair.split(":")
    for pair in """
    acos:facos acosh:facosh asin:fasin asinh:fasinh atan:fatan atan2:fatan2 atanh:fatanh cos:fcos
    cosh:fcosh sin:fsin sinh:fsinh tan:ftan tanh:ftanh exp:fexp exp2:fexp2 log:flog log2:flog2
    sqrt:fsqrt rsqrt:frsq divide:fdiv ceil:fceil floor:ffloor trunc:ftrunc rint:fround_even
    fabs:fabs fmod:frem fma:ffma mad:ffma fmax:nmax fmin:nmin fclamp:nclamp fmax_common:fmax
    fmin_common:fmin mix:flrp step:fstep smoothstep:fsmoothstep degrees:fdegrees radians:fradians
    fast_distance:fdistance fast_length:flength fast_normalize:fnormalize ldexp:ldexp
    s_abs:iabs s_abs_diff:uabs_isub u_abs_diff:uabs_usub s_add_sat:iadd_sat u_add_sat:uadd_sat
    s_sub_sat:isub_sat u_sub_sat:usub_sat s_hadd:ihadd u_hadd:uhadd s_rhadd:irhadd u_rhadd:urhadd
    s_clamp:iclamp u_clamp:uclamp s_max:imax u_max:umax s_min:imin u_min:umin clz:uclz ctz:uctz
    s_mul_hi:imul_high u_mul_hi:umul_high s_mul24:imul u_mul24:imul
    """.split()
)
# What is returned, and what is stored through the last operand.
_TWO_RESULTS: Final = {
    "fract": ("cl_fract", "ffloor"),
    "frexp": ("frexp_sig", "frexp_exp"),
    "modf": ("modf_fract", "ftrunc"),
    "sincos": ("fsin", "fcos"),
    "lgamma_r": ("cl_lgamma", "cl_lgamma_sign"),
    "remquo": ("cl_remainder", "cl_quotient"),
}
# The product to which the third operand is added.
_MULTIPLY_ADDS: Final = {
    "s_mad_hi": op.imul_high,
    "u_mad_hi": op.umul_high,
    "s_mad24": op.imul,
    "u_mad24": op.imul,
}
_NUMBER: Final = types.FLOAT | types.ANY_INT
_FIRST: Final = 5  # the position of the first operand


def translate(r: Reader, name: str) -> None:
    name = name.removeprefix("native_").removeprefix("half_")
    positions = list(range(_FIRST, r.count))
    if name in _SAME:
        r.define(rules.emit(r, rules.only(OPS[_SAME[name]]), r.type(), positions), r.type())
        if name == "fma":
            r.value(2).set_attrs({"fused": True})
    elif name in _TWO_RESULTS:
        _two_results(r, OPS[_TWO_RESULTS[name][0]], OPS[_TWO_RESULTS[name][1]])
    elif name in _MULTIPLY_ADDS:
        _alike(r, types.ANY_INT, 3)
        product = r.b.emit(_MULTIPLY_ADDS[name], [r.value(5), r.value(6)])
        r.define(r.b.iadd(product, r.value(7)), r.type())
    elif name in _EXPANSIONS:
        r.define(_EXPANSIONS[name](r), r.type())
    elif name.startswith("vload"):
        _load_vector(r, name)
    elif name.startswith("vstore"):
        _store_vector(r, name)
    else:
        rule = rules.named(f"CL.{name}")
        assert rule is not None, name
        if name.startswith("shuffle") and r.type().length != r.type_of(r.count - 1).length:
            r.wrong_result("a component for each of the mask's")
        tabled.translate_operands(r, rule, positions)


def _alike(r: Reader, bases: int, count: int) -> Instr:
    """Check that there are so many operands, all of the result's type, and give the first."""
    for position in range(_FIRST, _FIRST + count):
        r.numbers(position, bases)
        r.expect(position, r.type())
    r.end_at(_FIRST + count)
    return r.value(_FIRST)


def _two_results(r: Reader, returned: Op, stored: Op) -> None:
    last = r.count - 1
    value = rules.emit(r, rules.only(returned), r.type(), list(range(_FIRST, last)))
    second = r.b.emit(stored, value.srcs)
    integers = types.numeric(types.UINT, 32, value.shape.components)
    wanted = r.type() if stored.same_shape else integers
    memory.writable(r, last)
    target = memory.viewed(r, last, wanted)
    if target.type.shape is not wanted.shape or target.type.kind > types.VECTOR:
        r.wrong_type(last, f"a pointer to {wanted!r}")
    r.b.store_deref(target, second)
    r.define(value, r.type())


def _reciprocal(r: Reader) -> Instr:
    value = _alike(r, types.FLOAT, 1)
    return r.b.fdiv(r.b.float_like(1.0, value), value)


def _popcount(r: Reader) -> Instr:
    value = _alike(r, types.ANY_INT, 1)
    return r.b.resize(op.u2u, r.b.bit_count(value), value.shape.bits)


def _cross(r: Reader) -> Instr:
    """A fourth component is ignored, and is zero in the result."""
    b, components = r.b, _alike(r, types.FLOAT, 2).shape.components
    if components == 3:
        return b.fcross(r.value(5), r.value(6))
    if components != 4:
        r.wrong_result("a vector of 3 or 4")
    product = b.fcross(b.swizzle(r.value(5), [0, 1, 2]), b.swizzle(r.value(6), [0, 1, 2]))
    return b.vec([*b.channels(product), b.imm_float(0.0, product.shape.bits)])


def _upsample(r: Reader) -> Instr:
    b, result = r.b, r.type()
    high = r.numbers(5, types.ANY_INT, result.shape.components)
    bits = 2 * high.shape.bits
    if not result.base & types.ANY_INT or result.shape.bits != bits:
        r.wrong_result(f"integers of {bits} bits")
    r.expect(6, r.type_of(5))
    shifted = b.ishl(b.resize(op.u2u, high, bits), b.imm_int(bits // 2))
    return b.ior(shifted, b.resize(op.u2u, r.value(6), bits))


def _bitselect(r: Reader) -> Instr:
    b, zeros = r.b, _alike(r, _NUMBER, 3)
    return b.ixor(zeros, b.iand(b.ixor(zeros, r.value(6)), r.value(7)))


def _select(r: Reader) -> Instr:
    """A scalar is tested for being nonzero, and a vector's components for their sign."""
    b, otherwise = r.b, r.numbers(5, _NUMBER)
    r.expect(5, r.type())
    r.expect(6, r.type())
    test = r.numbers(7, types.ANY_INT, otherwise.shape.components)
    compare = op.ine if test.shape.components == 1 else op.ilt
    return b.bcsel(b.emit(compare, [test, b.int_like(0, test)]), r.value(6), otherwise)


_EXPANSIONS: Final[dict[str, Callable[[Reader], Instr]]] = {
    "recip": _reciprocal,
    "popcount": _popcount,
    "u_abs": lambda r: _alike(r, types.ANY_INT, 1),
    "cross": _cross,
    "s_upsample": _upsample,
    "u_upsample": _upsample,
    "bitselect": _bitselect,
    "select": _select,
}


def _vector_in_memory(r: Reader, name: str, type: Type, position: int) -> Instr:
    """The deref that an offset at `position`, and the pointer after it, name for this value."""
    b, count = r.b, type.shape.components
    if type.kind > types.VECTOR or not type.base & (types.FLOAT if "half" in name else _NUMBER):
        r.fail(f"{name} cannot move {type!r}")
    bits = 16 if "half" in name else type.shape.bits
    scalar = types.numeric(type.base, bits)
    start = memory.viewed(r, position + 1, scalar)
    if start.type is not scalar:
        r.wrong_type(position + 1, f"a pointer to {scalar!r}")
    room = 4 if count == 3 and "a_half" in name else count
    vectors = b.deref_cast(
        start, types.numeric(type.base, bits, count), start.mode, room * bits // 8
    )
    return b.deref_ptr_as_array(vectors, r.numbers(position, types.ANY_INT, 1))


def _alignment(name: str, deref: Instr) -> int:
    return deref.a.imm if "a_half" in name else deref.type.shape.bits // 8


def _load_vector(r: Reader, name: str) -> None:
    result = r.type()
    if result.shape.components != (r.word(7) if name.endswith("n") else 1):
        r.wrong_result("as many components as it loads")
    deref = _vector_in_memory(r, name, result, 5)
    value = r.b.load_deref(deref)
    value.imm = _alignment(name, deref)
    r.define(r.b.resize(op.f2f, value, result.shape.bits), result)


def _store_vector(r: Reader, name: str) -> None:
    b, value, type = r.b, r.value(5), r.type_of(5)
    r.expect_result(types.VOID_TYPE)
    memory.writable(r, 7)
    deref = _vector_in_memory(r, name, type, 6)
    if name.endswith("_r"):
        attrs: Attrs = {
            "src_type": types.numeric(types.FLOAT, type.shape.bits),
            "dest_type": types.numeric(types.FLOAT, 16),
            "rounding_mode": r.enumerant("FPRoundingMode", 8).name,
        }
        value = b.emit(op.convert_alu_types, [value], deref.type.shape, attrs)
    stored = b.resize(op.f2f, value, deref.type.shape.bits)
    b.store_deref(deref, stored).imm = _alignment(name, deref)
    r.define_entity(types.VOID_TYPE, types.VOID_TYPE)
