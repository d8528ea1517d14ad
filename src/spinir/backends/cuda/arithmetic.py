"""ALU ops: the GPU's own instructions where it has some, and else those shared with the CPU."""

from __future__ import annotations

import math
from typing import Final

from spinir.backends.cuda import ptx
from spinir.backends.cuda.values import Values
from spinir.backends.llvm import alu
from spinir.backends.llvm.code import Code, Value, constant, like, poison
from spinir.nir import floats, ir, op
from spinir.nir.ir import Instr

# For 32 bits, and each within the error that Vulkan allows.
_APPROXIMATIONS: Final = {
    op.fexp2: "ex2.approx.ftz.f32 $0, $1;",
    op.flog2: "lg2.approx.ftz.f32 $0, $1;",
    op.fsin: "sin.approx.ftz.f32 $0, $1;",
    op.fcos: "cos.approx.ftz.f32 $0, $1;",
    op.frsq: "rsqrt.approx.ftz.f32 $0, $1;",
    op.fsqrt: "sqrt.approx.f32 $0, $1;",
    op.fdiv: "div.full.f32 $0, $1, $2;",
}
_SATURATING: Final = {op.f2i[32]: "cvt.rzi.s32.f32 $0, $1;", op.f2u[32]: "cvt.rzi.u32.f32 $0, $1;"}
_DOTS: Final = {op.sdot: "s32.s32", op.udot: "u32.u32", op.sudot: "s32.u32"}
_CONTRACTED: Final = (op.fadd, op.fsub, op.fmul)


def emit(values: Values, instr: Instr, component: int) -> Value:
    code, kind = values.code, instr.op
    if kind is op.mov:
        return values.get(instr.a, instr.swizzle(component))
    if kind in _DOTS:
        return _dot(values, instr, constant(0, 32))
    if not kind.has_evaluator:
        return values.get(instr.src(component))
    sources = [values.get(source, component) for source in instr.srcs]
    if kind is op.iadd:
        for position, source in enumerate(instr.srcs):
            if source.op in _DOTS:
                return _dot(values, source, sources[1 - position])
    if kind in _SATURATING and sources[0].bits == 32:
        return _on_floats(code, _SATURATING[kind], poison(32), sources)
    if not instr.flags & ir.EXACT:
        if kind in _CONTRACTED:
            return code.binary(f"{kind.name} contract", *map(code.as_float, sources))
        if kind in _APPROXIMATIONS and instr.shape.bits == 32:
            if kind is op.fdiv and sources[1].known is not None:
                return _divide_by_constant(code, *map(code.as_float, sources))
            return _on_floats(code, _APPROXIMATIONS[kind], poison(32, 1, True), sources)
    return alu.emit(code, kind, sources)


def _divide_by_constant(code: Code, x: Value, divisor: Value) -> Value:
    """A product with the reciprocal, corrected by what it leaves over, so that 255 / 255 is 1."""
    assert divisor.known is not None
    number = floats.SINGLE.decode(divisor.known)
    if not 2.0**-64 < abs(number) < 2.0**64 or abs(math.frexp(number)[0]) == 0.5:
        return code.binary("fdiv", x, divisor)
    reciprocal, negated = (like(floats.from_float(32, each), x) for each in (1 / number, -number))
    rough = code.binary("fmul", x, reciprocal)
    better = code.intrinsic("fma", [code.intrinsic("fma", [rough, negated, x]), reciprocal, rough])
    return code.select(code.compare("one", better, rough), better, rough)  # keeps -0 and infinity


def _on_floats(code: Code, text: str, result: Value, sources: list[Value]) -> Value:
    return ptx.instruction(code, text, [result], [*map(code.as_float, sources)])[0]


def _dot(values: Values, dot: Instr, addend: Value) -> Value:
    code = values.code
    sources = [code.as_int(each) for each in (values.get(dot.a), values.get(dot.b), addend)]
    return ptx.instruction(code, f"dp4a.{_DOTS[dot.op]} $0, $1, $2, $3;", [poison(32)], sources)[0]
