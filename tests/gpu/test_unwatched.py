"""Other tests give a timeout, which has code of its own. These run the code without one."""

import numpy as np
import pytest

import spinir
from support import sampling
from support.programs import DEFAULT, EVERYTHING, Program
from support.running import kernel_for


@pytest.mark.parametrize("seed", range(600 if sampling.whole else 12))
def test_generated_program(gpu, monkeypatch, seed):
    if seed % 5 < 2:  # the code for a dispatch that fills the GPU
        monkeypatch.setattr("spinir.backends.cuda.device._FEW_WARPS", 0)
    program, results = Program(seed, DEFAULT if seed % 4 == 0 else EVERYTHING), []
    for device in ("reference", "cuda"):
        results.append(program.bindings())
        kernel = spinir.compile(
            program.spirv(optimized=seed % 3 == 0), device=device, spec=program.spec
        )
        kernel.dispatch(program.groups, results[-1], program.push)
    for binding, expected in results[0].items():
        np.testing.assert_array_equal(results[1][binding], expected, f"binding {binding}")


@pytest.mark.parametrize("groups", [3, 3000])
@pytest.mark.parametrize("type", ["uint8_t", "uint16_t", "uint", "uvec2"])
def test_neighbours_that_are_misaligned_or_partly_out_of_range(gpu, type, groups):
    shader = f"""
    layout(local_size_x = 32) in;
    layout(binding = 0) readonly buffer Source {{ {type} source[]; }};
    layout(binding = 1) buffer Target {{ {type} target[]; }};
    layout(push_constant) uniform P {{ uint start, count; }};
    void main() {{
        uint i = 16 * gl_GlobalInvocationID.x + start;
        {type} sum = {type}(0);
        for (uint k = gl_LocalInvocationIndex; k < count; k += 3) sum += source[k + start];
        for (uint k = 0; k < 16; k++) if (i + k != 37) target[i + k] = source[i + 15 - k] + sum;
    }}
    """
    source = np.random.default_rng(0).integers(0, 256, 1001, np.uint8)
    kernels = [kernel_for(shader, device) for device in ("cpu", "cuda")]
    for start in (0, 1, 4, 16, 2**32 - 5, 2**32 - 16):
        results = np.zeros((2, 1203), np.uint8)
        for kernel, target in zip(kernels, results, strict=True):
            kernel.dispatch(groups, {0: source, 1: target}, [start, 300])
        np.testing.assert_array_equal(results[1], results[0], f"from {start}")
