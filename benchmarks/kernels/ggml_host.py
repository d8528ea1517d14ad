"""The conventions of llama.cpp's Vulkan host code: grids, and tensors as push constants.

Shapes are NumPy's, outermost axis first; ggml lists them the other way round.
"""

import math
import struct

import numpy as np
from kernels.workloads import Workload, ceil_div
from numpy.testing import assert_allclose
from peers import ggml_shaders

ABSENT = np.zeros(4, np.float32)
"""For a binding that the shader declares, but that these parameters keep it from reading."""


def shipped(name, arrays, push, groups, check, constants=()):
    """A dispatch of a module of the ggml set. Bindings and SpecIds count from zero.

    A constant is None where the module has no use for it.
    """
    source = ggml_shaders()[0].with_name(f"{name}.spv")
    buffers = {binding: array.copy() for binding, array in enumerate(arrays)}
    spec = {spec_id: value for spec_id, value in enumerate(constants) if value is not None}
    return Workload(source, buffers, words(*push), groups, check, spec)


def words(*values):
    return b"".join(struct.pack("<f" if isinstance(v, float) else "<I", v) for v in values)


def normal(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def halves(*shape):
    return np.full(shape, np.nan, np.float16)


def assert_near(actual, expected, tolerance):
    """For sums that cancel: the error is measured against the typical size of a result."""
    typical = np.sqrt(np.mean(np.square(expected)))
    assert_allclose(actual, expected, rtol=tolerance, atol=tolerance * typical)


def folded(count, per_group=1):
    """The grid for a flat range of items, which the shaders fold into rows of 512."""
    x, y = min(count, 512), min(ceil_div(count, 512), 512)
    return ceil_div(x, per_group), y, ceil_div(count, 512 * 512)


def extents(shape):
    return [*reversed(shape), 1, 1, 1][:4]


def strides(array):
    """In elements, innermost first."""
    return [*(step // array.itemsize for step in reversed(array.strides)), *[array.size] * 3][:4]


def tensor(array, block=1):
    """Its `ne` and `nb`. An element of the array holds `block` values."""
    innermost, *others = extents(array.shape)
    return [innermost * block, *others, *strides(array)]


def unary(source, result):
    """The push constants of an op on one tensor, each given as by `tensor`."""
    divisors = [math.prod(each[:axes]) for each in (source, result) for axes in (3, 2, 1)]
    reciprocals = [word for divisor in divisors for word in _reciprocal(divisor)]
    return [math.prod(result[:4]), *source, *result, 0, 0.0, 0.0, *reciprocals]


def binary(first, second, result, parameter=0.0):
    return [math.prod(first[:4]), *first, *second, *result, 0, parameter, 0.0, 0]


def _reciprocal(divisor):
    """The multiplier and the shift of Granlund and Montgomery's division."""
    shift = (divisor - 1).bit_length()
    return (((1 << shift) - divisor) << 32) // divisor + 1, shift
