"""The benchmark kernels against NumPy, and the compiler cases against their headers."""

import runpy

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import spinir
from support import ROOT, run_tool, sampling
from support.running import SIZES, glsl, kernel_for, sizes_of, words, zeros

WORKLOADS = runpy.run_path(ROOT / "benchmarks/kernels/workloads.py")["WORKLOADS"]
CASES = ROOT / "tests/cases"


@pytest.mark.parametrize("name", WORKLOADS)
def test_kernel(device, name):
    sizes = [None] if device == "vulkan" else SIZES
    if device == "reference" and not sampling.whole:  # each takes it up to several seconds
        if name == "mandelbrot" and not spinir.COMPILED:
            pytest.skip("slow on the interpreter: use --whole")
        sizes = [SIZES[list(WORKLOADS).index(name) % len(SIZES)]]
    for size in sizes_of(device, sizes):
        work = WORKLOADS[name]("small")
        kernel = kernel_for(work.source.read_text(), device, size)
        kernel.dispatch(work.groups, work.buffers, work.push)
        work.check(work.buffers)


def case(name, *flags):
    return glsl((CASES / f"{name}.comp").read_text(), *flags)


@pytest.mark.parametrize("size", SIZES)
class TestCases:
    def test_float_fold_preserve(self, device, size):
        data = words(0, 0x80000000, 0x7F800000, 0x3F800000)
        kernel_for(CASES / "float_fold_preserve.spvasm", device, size).dispatch(1, {0: data})
        assert list(data[[0, 1, 3]]) == [1, 0, 0]
        assert np.isnan(data.view(np.float32)[2])

    @pytest.mark.parametrize(("spec", "last"), [({0: 2}, 1), ({}, 3)])
    def test_narrow_and_spec_fold(self, device, size, spec, last):
        data = zeros(4)
        kernel = kernel_for(CASES / "narrow_and_spec_fold.spvasm", device, size, spec=spec)
        kernel.dispatch(1, {0: data})
        assert list(data) == [0x0003FFFE, 0x04FD02FF, 0xFFFFFFF0, last]

    def test_subgroup_op_placement(self, device, size):
        out = zeros(2, 128)
        kernel_for(case("subgroup_op_placement"), device, size).dispatch(1, {0: words(3), 1: out})
        assert_array_equal(out[0], size // 4)
        assert_array_equal(out[1], np.where(np.arange(128) % 4, 3 * size // 4, size // 4))

    @pytest.mark.parametrize("with_phis", [False, True])
    def test_switch_fallthrough(self, device, size, with_phis):
        module, out = case("switch_fallthrough"), zeros(8)
        if with_phis:
            module = run_tool("spirv-opt", "-O", "-", "-o", "-", input=module).stdout
        kernel_for(module, device, size).dispatch(1, {0: words(0, 1, 2, 3, 4, 2, 1, 0), 1: out})
        assert list(out) == [22, 2, 3303, 3, 3003, 3303, 2, 22]

    @pytest.mark.parametrize("flags", [(), ("-DFIXED",)])
    def test_int16_storage(self, device, size, flags):
        data, out = np.array([1, 2, 65534, 65535], np.uint16), zeros(4)
        kernel = kernel_for(case("int16_storage_only_device", *flags), device, size)
        kernel.dispatch(1, {0: data, 1: out})
        assert list(out) == [3, 4, 0, 1]

    @pytest.mark.parametrize("flags", [(), ("-DFIXED",)])
    def test_lane_layout(self, own_device, size, flags):
        out = zeros(4)
        kernel = kernel_for(case("lane_layout_2d", *flags), own_device, size, spec={0: size})
        assert kernel.workgroup_size == (size, 4, 1)
        kernel.dispatch(1, {0: words(1, 2, 3, 4), 1: out})
        assert list(out) == [size, 2 * size, 3 * size, 4 * size]

    def test_reduction_with_barriers(self, device, size):
        out = zeros(1)
        kernel = kernel_for(case("lockstep_reduction", "-DFIXED"), device, size)
        kernel.dispatch(1, {0: words(*range(1, 65)), 1: out})
        assert out[0] == 2080

    @pytest.mark.parametrize("flags", [(), ("-DFIXED",)])
    def test_return_before_barrier_does_not_hang(self, own_device, size, flags):
        out = zeros(40)
        kernel = kernel_for(case("return_before_barrier", *flags), own_device, size)
        kernel.dispatch(1, {0: words(40, *range(40)), 1: out}, timeout=60)
        assert list(out) == list(range(39, -1, -1))
