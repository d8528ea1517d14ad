"""Our own approximations, in units in the last place, against NumPy's doubles."""

import numpy as np
import pytest

import spinir
from spinir.backends.cpu.device import CpuDevice
from support.running import glsl

SPECIAL = [0.0, -0.0, 1.0, -1.0, np.inf, -np.inf, np.nan, 1e-42, -1e-42, 3e38, -3e38]
FUNCTIONS = {
    "exp": np.exp,
    "exp2": np.exp2,
    "log": np.log,
    "log2": np.log2,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "tanh": np.tanh,
    "asinh": np.arcsinh,
    "acosh": np.arccosh,
    "atanh": np.arctanh,
}


def computed(names, x, target):
    stores = "".join(f"y[{n} * x.length() + i] = {name}(x[i]);" for n, name in enumerate(names))
    module = glsl(f"""
    layout(local_size_x = 64) in;
    layout(binding = 0) readonly buffer X {{ float x[]; }};
    layout(binding = 1) writeonly buffer Y {{ float y[]; }};
    void main() {{ uint i = gl_GlobalInvocationID.x; if (i < x.length()) {{ {stores} }} }}""")
    y = np.zeros((len(names), len(x)), np.float32)
    spinir.compile(module, device=CpuDevice(target)).dispatch(-(-len(x) // 64), {0: x, 1: y})
    return y


@np.errstate(all="ignore")
def test_within_five_units(target):
    chance = np.random.default_rng(1)
    anything = chance.integers(0, 1 << 32, 20_000, np.uint32).view(np.float32)
    spreads = [chance.uniform(-reach, reach, 20_000) for reach in (1, 4, 150)]
    x = np.concatenate([SPECIAL, anything, *spreads]).astype(np.float32)
    for name, y in zip(FUNCTIONS, computed(FUNCTIONS, x, target), strict=True):
        exact = FUNCTIONS[name](x.astype(np.float64))
        rounded = exact.astype(np.float32)
        finite = np.isfinite(rounded)
        np.testing.assert_array_equal(y[~finite], rounded[~finite], name)
        errors = np.abs(y - exact)[finite] / np.spacing(np.abs(rounded))[finite]
        assert errors.max() <= 5, (name, x[finite][errors.argmax()])


@pytest.mark.parametrize(("reach", "error"), [(10, 1.5e-7), (100_000, 1e-6)])
def test_sine_and_cosine(target, reach, error):
    x = np.random.default_rng(2).uniform(-reach, reach, 50_000).astype(np.float32)
    sines, cosines = computed(["sin", "cos"], x, target)
    np.testing.assert_allclose(sines, np.sin(x.astype(np.float64)), rtol=0, atol=error)
    np.testing.assert_allclose(cosines, np.cos(x.astype(np.float64)), rtol=0, atol=error)
