"""KHR cooperative matrices against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import spinir
from support.running import SIZES, glsl, kernel_for

PRODUCT = """
#extension GL_KHR_cooperative_matrix : require
#extension GL_NV_cooperative_matrix2 : enable
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint M = 16;
layout(constant_id = 2) const uint N = 16;
layout(constant_id = 3) const uint K = 16;
layout(binding = 0) readonly buffer A { IN a[]; };
layout(binding = 1) readonly buffer B { uint b[]; };
layout(binding = 2) buffer C { OUT c[]; };
void main() {
    uint team = SCOPE == gl_ScopeSubgroup ? gl_SubgroupID : 0;
    coopmat<IN, SCOPE, M, K, gl_MatrixUseA> left;
    coopmat<IN, SCOPE, K, N, gl_MatrixUseB> right;
    coopmat<OUT, SCOPE, M, N, gl_MatrixUseAccumulator> sum;
    coopMatLoad(sum, c, team * M * N, N, gl_CooperativeMatrixLayoutRowMajor);
    for (uint half_ = 0; half_ < 2; half_++) {
        coopMatLoad(left, a, team * M * 2 * K + half_ * K, 2 * K,
                    gl_CooperativeMatrixLayoutRowMajor);
        coopMatLoad(right, b, half_ * K / PER_WORD, 2 * K / PER_WORD,
                    gl_CooperativeMatrixLayoutColumnMajor);
        sum = coopMatMulAdd(left, right, sum, OPERANDS);
    }
    coopMatStore(sum, c, team * M * N, N, gl_CooperativeMatrixLayoutRowMajor);
}
"""
GLSL_TYPES = {"f2": "float16_t", "f4": "float", "i1": "int8_t", "u1": "uint8_t", "i4": "int"}


def product(device, size, invocations, shape, types, scope="Subgroup", start=None, operands=0):
    (m, n, k), (narrow, wide) = shape, types
    settings = {
        "IN": GLSL_TYPES[narrow],
        "OUT": GLSL_TYPES[wide],
        "SCOPE": f"gl_Scope{scope}",
        "PER_WORD": 4 // np.dtype(narrow).itemsize,
        "OPERANDS": operands,
    }
    module = glsl(PRODUCT, *[f"-D{name}={value}" for name, value in settings.items()])
    teams = max(invocations // size, 1) if scope == "Subgroup" else 1
    rng = np.random.default_rng(size)
    a = rng.integers(-4, 5, (teams, m, 2 * k)).astype(narrow)
    b = rng.integers(-4, 5, (n, 2 * k)).astype(narrow)
    c = (
        rng.integers(-4, 5, (teams, m, n)) if start is None else np.full((teams, m, n), start)
    ).astype(wide)
    expected = a.astype(np.int64) @ b.astype(np.int64).T + c.astype(np.int64)
    kernel = kernel_for(module, device, size, spec={0: invocations, 1: m, 2: n, 3: k})
    kernel.dispatch(1, {0: a, 1: b, 2: c})
    return c, expected


@pytest.mark.parametrize("size", [1, *SIZES])
@pytest.mark.parametrize("shape", [(16, 8, 4), (3, 5, 6)])
def test_product(own_device, size, shape):
    assert_array_equal(*product(own_device, size, 2 * size, shape, ("f2", "f4")))


@pytest.mark.parametrize("types", [("f2", "f2"), ("i1", "i4"), ("u1", "i4")])
def test_types(own_device, types):
    assert_array_equal(*product(own_device, 32, 32, (8, 8, 8), types))


def test_saturating(own_device):
    top = 2**31 - 1
    got, _ = product(own_device, 32, 32, (8, 8, 8), ("u1", "i4"), start=top - 5, operands=16)
    assert_array_equal(got, top)


@pytest.mark.parametrize("size", [8, 32])
def test_workgroup_scope(own_device, size):
    assert_array_equal(*product(own_device, size, 48, (16, 12, 4), ("f2", "f4"), "Workgroup"))


def test_a_workgroup_smaller_than_a_subgroup(own_device):
    assert_array_equal(*product(own_device, 64, 32, (8, 8, 4), ("f2", "f4")))


def test_a_partial_subgroup_is_refused(own_device):
    with pytest.raises(spinir.Unsupported, match="need full subgroups"):
        product(own_device, 32, 48, (8, 8, 4), ("f2", "f4"))


@pytest.mark.parametrize("size", [4, 32, 128])
@pytest.mark.parametrize("with_phis", [False, True])
def test_each_component(own_device, size, with_phis):
    shader = """
    #extension GL_KHR_cooperative_matrix : require
    #define MATRIX(T) coopmat<T, gl_ScopeSubgroup, 8, 8, gl_MatrixUseAccumulator>
    layout(local_size_x_id = 0) in;
    layout(binding = 0) buffer In { float x[]; };
    layout(binding = 1) buffer Out { int y[]; };
    layout(push_constant) uniform P { uint swaps; };
    void main() {
        MATRIX(float) pair[2] = { MATRIX(float)(3.0), MATRIX(float)(0.0) };
        coopMatLoad(pair[swaps % 2], x, 0, 8, gl_CooperativeMatrixLayoutRowMajor);
        MATRIX(float) p = pair[0], q = pair[1];
        for (uint n = 0; n < swaps; n++) { MATRIX(float) kept = p; p = q; q = kept; }
        for (int i = 0; i < p.length(); i++) p[i] = p[i] * p[i];
        p[0] += 0.25;
        coopMatStore(MATRIX(int)(-(p * 2.0 - q)), y, 0, 8, gl_CooperativeMatrixLayoutColumnMajor);
    }
    """
    module = glsl(shader, *["-Os"] * with_phis)
    x, y = np.arange(2, 66, dtype=np.float32).reshape(8, 8), np.zeros((8, 8), np.int32)
    kernel_for(module, own_device, size, spec={0: size}).dispatch(1, {0: x, 1: y}, [3])
    assert_array_equal(y.T, 3 - 2 * x * x)
