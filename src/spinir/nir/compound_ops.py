"""The ALU ops without an evaluator: those that move components, and those made of simpler ops.

`nir.evaluate` gives the first kind their meaning, and `passes.lower_alu` the second.
"""

from typing import Final

from spinir.nir import opcode
from spinir.nir.opcode import COMMUTATIVE, REPACK, Op
from spinir.nir.types import VECTOR_SIZES


def _op(name: str, signature: str, spirv: str = "", doc: str = "", traits: int = 0) -> Op:
    return Op(name, opcode.ALU, signature, opcode.PURE | traits, spirv, doc)


def _gathering(name: str, result: str, source: str, count: int) -> Op:
    return _op(f"{name}{count}", f"{result}{count} <- {', '.join([source] * count)}")


def _repack(name: str, signature: str, spirv: str = "") -> Op:
    return _op(name, signature, spirv, "Keeps every bit, with the first component lowest.", REPACK)


# fmt: off

# Moving components. `vec[3]` is the op vec3, and likewise for the other families.
mov: Final = _op("mov", "tx? <- tx?", "", "Picks components by a swizzle.")
vec: Final = {n: _gathering("vec", "tx", "tx1", n) for n in VECTOR_SIZES}
mat: Final = {n: _gathering("mat", "txNx", "t", n) for n in (2, 3, 4)}
matrix_column: Final = _op("matrix_column", "t <- txNx?", "", "The column `column` of a matrix.")
vector_extract: Final = _op("vector_extract", "tx1 <- t, n?x1", "OpVectorExtractDynamic",
    "One component, or zero if there is none such.")
vector_insert: Final = _op("vector_insert", "t <- t, tx1, n?x1", "OpVectorInsertDynamic",
    "A vector with one component replaced, if there is one such.")
bitcast: Final = _repack("bitcast", "t?x? <- t?x?")
pack_64_2x32: Final = _repack("pack_64_2x32", "t64x1 <- t32x2", "GLSL.PackDouble2x32")
pack_64_4x16: Final = _repack("pack_64_4x16", "t64x1 <- t16x4")
pack_32_2x16: Final = _repack("pack_32_2x16", "t32x1 <- t16x2")
pack_32_4x8: Final = _repack("pack_32_4x8", "t32x1 <- t8x4")
unpack_64_2x32: Final = _repack("unpack_64_2x32", "t32x2 <- t64x1", "GLSL.UnpackDouble2x32")
unpack_64_4x16: Final = _repack("unpack_64_4x16", "t16x4 <- t64x1")
unpack_32_2x16: Final = _repack("unpack_32_2x16", "t16x2 <- t32x1")
unpack_32_4x8: Final = _repack("unpack_32_4x8", "t8x4 <- t32x1")

convert_alu_types: Final = Op("convert_alu_types", opcode.ALU, "t? <- t?", opcode.PURE, "",
    "A conversion with a `rounding_mode`, with `saturate`, or of bfloat16 or an 8-bit float.",
    "src_type dest_type")

# Ranges and blends
fclamp: Final = _op("fclamp", "f <- f, f, f", "GLSL.FClamp")
iclamp: Final = _op("iclamp", "i <- i, i, i", "GLSL.SClamp")
uclamp: Final = _op("uclamp", "u <- u, u, u", "GLSL.UClamp")
nmin: Final = _op("nmin", "f <- f, f", "GLSL.NMin", "fmin, with the promise that NaN loses.")
nmax: Final = _op("nmax", "f <- f, f", "GLSL.NMax", "fmax, with the promise that NaN loses.")
nclamp: Final = _op("nclamp", "f <- f, f, f", "GLSL.NClamp")
fmin3: Final = _op("fmin3", "f <- f, f, f", "AMD.FMin3AMD")
imin3: Final = _op("imin3", "i <- i, i, i", "AMD.SMin3AMD")
umin3: Final = _op("umin3", "u <- u, u, u", "AMD.UMin3AMD")
fmax3: Final = _op("fmax3", "f <- f, f, f", "AMD.FMax3AMD")
imax3: Final = _op("imax3", "i <- i, i, i", "AMD.SMax3AMD")
umax3: Final = _op("umax3", "u <- u, u, u", "AMD.UMax3AMD")
fmed3: Final = _op("fmed3", "f <- f, f, f", "AMD.FMid3AMD")
imed3: Final = _op("imed3", "i <- i, i, i", "AMD.SMid3AMD")
umed3: Final = _op("umed3", "u <- u, u, u", "AMD.UMid3AMD")
flrp: Final = _op("flrp", "f <- f, f, f", "GLSL.FMix")
fstep: Final = _op("fstep", "f <- f, f", "GLSL.Step")
fsmoothstep: Final = _op("fsmoothstep", "f <- f, f, f", "GLSL.SmoothStep")
fradians: Final = _op("fradians", "f <- f", "GLSL.Radians")
fdegrees: Final = _op("fdegrees", "f <- f", "GLSL.Degrees")
modf_fract: Final = _op("modf_fract", "f <- f", "GLSL.ModfStruct/0",
    "What ftrunc takes away, with the source's sign.")

# Across a vector
bany: Final = _op("bany", "bx1 <- b", "OpAny")
ball: Final = _op("ball", "bx1 <- b", "OpAll")
fdot: Final = {
    n: _op(f"fdot{n}", f"fx1 <- fx{n}, fx{n}", "OpDot", "", COMMUTATIVE) for n in VECTOR_SIZES
}
bfdot: Final = _op("bfdot", "t16x1 <- t16, t16", "", "The dot product of bfloat16 vectors.")
flength: Final = _op("flength", "fx1 <- f", "GLSL.Length")
fdistance: Final = _op("fdistance", "fx1 <- f, f", "GLSL.Distance")
fnormalize: Final = _op("fnormalize", "f <- f", "GLSL.Normalize")
fcross: Final = _op("fcross", "fx3 <- fx3, fx3", "GLSL.Cross")
ffaceforward: Final = _op("ffaceforward", "f <- f, f, f", "GLSL.FaceForward")
freflect: Final = _op("freflect", "f <- f, f", "GLSL.Reflect")
frefract: Final = _op("frefract", "f <- f, f, f?x1", "GLSL.Refract")
cube_face_index_amd: Final = _op("cube_face_index_amd", "f32x1 <- f32x3", "AMD.CubeFaceIndexAMD")
cube_face_coord_amd: Final = _op("cube_face_coord_amd", "f32x2 <- f32x3", "AMD.CubeFaceCoordAMD")

# Integer dot products. Scalar sources hold four 8-bit components.
sdot: Final = _op("sdot", "iVx1 <- i, i", "OpSDot")
udot: Final = _op("udot", "uVx1 <- u, u", "OpUDot")
sudot: Final = _op("sudot", "iVx1 <- i, u", "OpSUDot")
sdot_iadd_sat: Final = _op("sdot_iadd_sat", "iVx1 <- i, i, iVx1", "OpSDotAccSat")
udot_uadd_sat: Final = _op("udot_uadd_sat", "uVx1 <- u, u, uVx1", "OpUDotAccSat")
sudot_iadd_sat: Final = _op("sudot_iadd_sat", "iVx1 <- i, u, iVx1", "OpSUDotAccSat")

# Packed formats
pack_snorm_4x8: Final = _op("pack_snorm_4x8", "n32x1 <- f32x4", "GLSL.PackSnorm4x8")
pack_unorm_4x8: Final = _op("pack_unorm_4x8", "n32x1 <- f32x4", "GLSL.PackUnorm4x8")
pack_snorm_2x16: Final = _op("pack_snorm_2x16", "n32x1 <- f32x2", "GLSL.PackSnorm2x16")
pack_unorm_2x16: Final = _op("pack_unorm_2x16", "n32x1 <- f32x2", "GLSL.PackUnorm2x16")
pack_half_2x16: Final = _op("pack_half_2x16", "n32x1 <- f32x2", "GLSL.PackHalf2x16")
unpack_snorm_4x8: Final = _op("unpack_snorm_4x8", "f32x4 <- n32x1", "GLSL.UnpackSnorm4x8")
unpack_unorm_4x8: Final = _op("unpack_unorm_4x8", "f32x4 <- n32x1", "GLSL.UnpackUnorm4x8")
unpack_snorm_2x16: Final = _op("unpack_snorm_2x16", "f32x2 <- n32x1", "GLSL.UnpackSnorm2x16")
unpack_unorm_2x16: Final = _op("unpack_unorm_2x16", "f32x2 <- n32x1", "GLSL.UnpackUnorm2x16")
unpack_half_2x16: Final = _op("unpack_half_2x16", "f32x2 <- n32x1", "GLSL.UnpackHalf2x16")

# Matrices
transpose: Final = _op("transpose", "fxCxR <- fxRxC", "OpTranspose")
matrix_times_scalar: Final = _op("matrix_times_scalar", "fxRxC <- fxRxC, fx1",
    "OpMatrixTimesScalar")
matrix_times_vector: Final = _op("matrix_times_vector", "fxR <- fxRxC, fxC", "OpMatrixTimesVector")
vector_times_matrix: Final = _op("vector_times_matrix", "fxC <- fxR, fxRxC", "OpVectorTimesMatrix")
matrix_times_matrix: Final = _op("matrix_times_matrix", "fxRxC <- fxRxK, fxKxC",
    "OpMatrixTimesMatrix")
outer_product: Final = _op("outer_product", "fxRxC <- fxR, fxC", "OpOuterProduct")
determinant: Final = _op("determinant", "fx1 <- fxRxR", "GLSL.Determinant")
matrix_inverse: Final = _op("matrix_inverse", "fxRxR <- fxRxR", "GLSL.MatrixInverse")
