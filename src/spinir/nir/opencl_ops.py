"""The ops that only kernels have. `CL.name` is an instruction of OpenCL.std.

`frontend.opencl` lists the instructions that mean an op of shaders, or a few of them.
"""

from typing import Final

from spinir.nir import opcode
from spinir.nir.opcode import CONVERGENT, PURE, Op


def _functions(signature: str, names: str) -> None:
    """Functions of OpenCL C, which keep its meaning and its precision."""
    for name in names.split():
        Op(f"cl_{name}", opcode.INTRINSIC, signature, PURE, f"CL.{name}")


def _intrinsic(
    name: str, traits: int, signature: str, spirv: str, indices: str = "", doc: str = ""
) -> Op:
    return Op(name, opcode.INTRINSIC, signature, traits, spirv, doc, indices)


# fmt: off
_functions("f <- f", """
    acospi asinpi atanpi cbrt cospi erf erfc exp10 expm1 lgamma log10 log1p logb normalize round
    sign sinpi tanpi tgamma
""")
_functions("f <- f, f", "atan2pi copysign fdim hypot maxmag minmag nextafter pow powr remainder")
_functions("f <- f, i32", "pown rootn")
_functions("fx1 <- f", "length")
_functions("fx1 <- f, f", "distance")
_functions("i32 <- f", "ilogb")
_functions("f <- u", "nan")
_functions("n <- n, n", "rotate")
_functions("n <- n, n, n", "s_mad_sat u_mad_sat")
_functions("tx? <- tx?, u?x?", "shuffle")
_functions("tx? <- t, t, u?x?", "shuffle2")
cl_fract: Final = _intrinsic("cl_fract", PURE, "f <- f", "", doc="What OpenCL's fract returns.")
cl_lgamma_sign: Final = _intrinsic("cl_lgamma_sign", PURE, "i32 <- f", "",
    doc="What lgamma_r stores.")
cl_quotient: Final = _intrinsic("cl_quotient", PURE, "i32 <- f, f", "", doc="What remquo stores.")
cl_printf: Final = _intrinsic("cl_printf", 0, "i32x1 <- ptr, ...", "CL.printf")
cl_prefetch: Final = _intrinsic("cl_prefetch", 0, "<- ptr, u?x1", "CL.prefetch")

_intrinsic("fisfinite", PURE, "b <- f", "OpIsFinite")
_intrinsic("fisnormal", PURE, "b <- f", "OpIsNormal")
_intrinsic("fsign_bit", PURE, "b <- f", "OpSignBitSet")
_intrinsic("ford", PURE, "b <- f, f", "OpOrdered")
_intrinsic("funord", PURE, "b <- f, f", "OpUnordered")

deref_mode_is: Final = _intrinsic("deref_mode_is", PURE, "bx1 <- ptr", "", "mode",
    "Whether a generic pointer leads into memory of this mode.")
group_async_copy: Final = _intrinsic("group_async_copy", CONVERGENT,
    "any <- ptr, ptr, u?x1, u?x1, any", "OpGroupAsyncCopy", "execution_scope",
    "To the first from the second, with a count, a stride and an event. It gives an event.")
group_async_memcpy: Final = _intrinsic("group_async_memcpy", CONVERGENT,
    "any <- ptr, ptr, u?x1, u?x1, u?x1, any", "OpUntypedGroupAsyncCopyKHR", "execution_scope",
    "As group_async_copy, with the size of an element before the count.")
_intrinsic("group_wait_events", CONVERGENT, "<- u32x1, ptr", "OpGroupWaitEvents", "execution_scope")
image_deref_format: Final = _intrinsic("image_deref_format", PURE, "u?x1 <- ptr", "")
image_deref_order: Final = _intrinsic("image_deref_order", PURE, "u?x1 <- ptr", "")
