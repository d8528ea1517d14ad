"""ggml's ops on rows and on single values: norms, activations, conversions and the like."""

from functools import partial

import numpy as np
from kernels.ggml_formats import FORMATS, random_matrix
from kernels.ggml_host import (
    ABSENT,
    assert_near,
    binary,
    extents,
    folded,
    halves,
    normal,
    shipped,
    strides,
    tensor,
    unary,
)
from kernels.workloads import ceil_div, floats, pick, uints
from numpy.testing import assert_allclose, assert_array_equal

EPSILON = 1e-5
NEOX = 2
SPLIT = 2


def soft_max(size, subgroup_size):
    """Attention scores under a causal mask."""
    (heads, tokens, context), scale = pick(size, (2, 5, 200), (32, 256, 1024)), 0.125
    scores = 16 * normal(31, heads, tokens, context)
    seen = np.tri(tokens, context, context - tokens, bool)
    mask = np.where(seen, 0, -np.inf).astype(np.float16)

    def check(out):
        e = np.exp(scores * scale + mask)
        assert_allclose(out[3], e / e.sum(2, keepdims=True), rtol=1e-4)

    push = [context, tokens, context, tokens, heads, 1, 1, *strides(mask)[1:]]
    push += [scale, 0.0, 1.0, 1.0, heads, heads * tokens, 0]
    arrays = [scores, mask, ABSENT, floats(*scores.shape)]
    return shipped("soft_max_f32_f16", arrays, push, folded(heads * tokens), check, [subgroup_size])


def rms_norm(size, subgroup_size):
    """Fused with the product by a weight that always follows it."""
    tokens, width = pick(size, (3, 1152), (2048, 4096))
    x, weight = normal(32, tokens, width), normal(33, width)

    def check(out):
        expected = x / np.sqrt(np.mean(x * x, 1, keepdims=True) + EPSILON) * weight
        assert_allclose(out[2], expected, rtol=1e-4)

    push = binary(tensor(x), tensor(weight), tensor(x), EPSILON)
    arrays = [x, weight, floats(tokens, width)]
    return shipped("rms_norm_f32", arrays, push, (tokens, 1, 1), check, [0, 1])


def standardize(name, large, size, subgroup_size):
    """A layer norm has many short rows, and a group norm a few long ones."""
    rows, width = pick(size, (3, 1280), large)
    x = normal(34, rows, width) + 0.5

    def check(out):
        centred = x - x.mean(1, keepdims=True)
        assert_near(out[1], centred / np.sqrt(x.var(1, keepdims=True) + EPSILON), 1e-4)

    push = [width, rows, EPSILON, 0.0, 0.0, 0.0]
    return shipped(name, [x, floats(rows, width)], push, folded(rows), check)


def rope(size, subgroup_size):
    """Rotary position embedding, pairing the two halves of a head."""
    (tokens, heads, width), base = pick(size, (3, 4, 128), (512, 32, 128)), 10_000.0
    x, positions = normal(35, tokens, heads, width), np.arange(tokens, dtype=np.int32) + 17
    ratio = base ** (-2 / width)

    def check(out):
        first, second = np.split(x, 2, 2)
        angles = positions[:, None, None] * ratio ** np.arange(width // 2)
        turned = (first + 1j * second) * np.exp(1j * angles)
        assert_near(out[3], np.concatenate([turned.real, turned.imag], 2), 2e-3)

    rows = tokens * heads
    push = [NEOX, rows, width, 1.0, base, 0.0, 1.0, 0.0, 0.0, ratio, *[0] * 8]
    push += [*extents(x.shape)[:3], *strides(x)[1:] * 2, 0, 0]
    arrays = [x, positions, ABSENT, floats(*x.shape), ABSENT]
    return shipped("rope_neox_f32", arrays, push, (rows, ceil_div(width, 512), 1), check)


def dequantize(kind, per_group, size, subgroup_size):
    rows, columns = pick(size, (5, 512), (2048, 4096))
    blocks, values = random_matrix(kind, 36, rows, columns)

    def check(out):
        assert_near(out[1], values(), 2e-3)

    push = [rows, columns, columns, columns, rows * columns]
    groups = (ceil_div(rows * columns, per_group), 1, 1)
    return shipped(f"dequant_{kind}", [blocks, halves(rows, columns)], push, groups, check)


def _assert_quantized(values, x):
    """Each value has the nearest of its block's 255 levels, but for the rounding of the scale."""
    blocks = x.reshape(-1, 32)
    steps = np.abs(blocks).max(1, keepdims=True) / 127
    assert_allclose((values.reshape(-1, 32) - blocks) / steps, 0, atol=0.65)


def quantize_q8_0(size, subgroup_size):
    """Into a quantised cache: one invocation does a whole block."""
    rows, columns = pick(size, (5, 512), (4096, 4096))
    x, q8_0 = normal(37, rows, columns), FORMATS["q8_0"]
    blocks = np.zeros((rows, columns // q8_0.length), q8_0.layout)

    def check(out):
        _assert_quantized(q8_0.values(out[1]), x)

    push = unary(tensor(x), tensor(blocks, q8_0.length))
    return shipped("cpy_f32_q8_0", [x, blocks], push, folded(blocks.size, 32), check)


def quantize_q8_1(size, subgroup_size):
    """Activations for the integer products: eight lanes share a block."""
    rows, columns = pick(size, (5, 512), (2048, 4096))
    x, q8_1 = normal(38, rows, columns), FORMATS["q8_1"]
    blocks = np.zeros((rows, columns // q8_1.length), q8_1.layout)

    def check(out):
        values = q8_1.values(out[1])
        _assert_quantized(values, x)
        assert_near(out[1]["d"][..., 1].ravel(), values.reshape(-1, 32).sum(1), 2e-3)

    count = ceil_div(x.size, 4 * subgroup_size)
    name, groups = "quantize_q8_1_x4_subgroup", (min(count, 65_535), 1, 1)
    return shipped(name, [x, blocks], [x.size, count], groups, check, [subgroup_size])


def get_rows(size, subgroup_size):
    """Looking tokens up in a quantised embedding."""
    vocabulary, tokens, width = pick(size, (20, 4, 1280), (4096, 2048, 4096))
    table, values = random_matrix("q4_0", 39, vocabulary, width)
    ids = np.random.default_rng(40).integers(0, vocabulary, tokens, np.int32)
    result = floats(tokens, width)

    def check(out):
        assert_allclose(out[2], values()[ids], rtol=1e-3)

    push = binary(tensor(table, FORMATS["q4_0"].length), tensor(ids), tensor(result))
    groups = (ceil_div(width, 1024), tokens, 1)
    return shipped("get_rows_q4_0_f32", [table, ids, result], push, groups, check)


def copy(size, subgroup_size):
    """To half precision, swapping the axes of tokens and heads."""
    x = normal(41, *pick(size, (7, 3, 80), (2048, 32, 128)))
    swapped = x.swapaxes(0, 1)
    result = halves(*swapped.shape)

    def check(out):
        assert_allclose(out[1], swapped, rtol=1e-3, atol=1e-4)

    push = unary(tensor(swapped), tensor(result))
    return shipped("cpy_f32_f16", [x, result], push, folded(x.size, 512), check)


def add(size, subgroup_size):
    """A bias, repeated for every row."""
    x = normal(42, *pick(size, (7, 300), (1024, 4096)))
    bias = normal(43, x.shape[1])

    def check(out):
        assert_array_equal(out[2], x + bias)

    push, arrays = binary(tensor(x), tensor(bias), tensor(x)), [x, bias, floats(*x.shape)]
    return shipped("add_f32_f32_f32", arrays, push, folded(x.size, 512), check, [0])


def gelu(size, subgroup_size):
    x = 2 * normal(44, pick(size, 3_000, 4096 * 4096))

    def check(out):
        inner = (2 / np.pi) ** 0.5 * x * (1 + 0.044715 * x * x)
        assert_near(out[1], 0.5 * x * (1 + np.tanh(inner)), 1e-5)

    push = [x.size, 0, 0.0, 0.0, 0.0, 0.0]
    return shipped("gelu_f32", [x, floats(x.size)], push, folded(x.size, 512), check)


def swiglu(size, subgroup_size):
    tokens, width = pick(size, (7, 300), (512, 11_008))
    gate, up = 2 * normal(45, 2, tokens, width)

    def check(out):
        assert_allclose(out[2], gate / (1 + np.exp(-gate)) * up, rtol=1e-5)

    push = [gate.size, width, width, SPLIT, 0.0, 0.0, *[*strides(gate)[1:], tokens, 1] * 2]
    arrays = [gate, up, floats(tokens, width)]
    return shipped("swiglu_f32", arrays, push, folded(gate.size, 512), check)


def argsort(size, subgroup_size):
    """Ranking the experts for each token, best first, by a bitonic sort."""
    tokens, experts = pick(size, (3, 60), (1024, 256))
    scores, levels = normal(46, tokens, experts), (experts - 1).bit_length()

    def check(out):
        assert_array_equal(np.take_along_axis(scores, out[2], 1), np.sort(scores)[:, ::-1])

    push = [experts, 1 << levels, levels, tokens, 1, 0, 0, 0, 0]
    arrays = [scores, ABSENT, uints(tokens, experts)]
    return shipped("argsort_f32", arrays, push, (1, tokens, 1), check, [1 << levels, levels])


def im2col(size, subgroup_size):
    """The patches of a padded 3x3 convolution."""
    channels, height, width = pick(size, (9, 5, 6), (128, 64, 64))
    image, patch = normal(47, channels, height, width), channels * 9

    def check(out):
        padded = np.pad(image, [(0, 0), (1, 1), (1, 1)])
        windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))
        assert_allclose(out[1], windows.transpose(1, 2, 0, 3, 4), rtol=1e-3, atol=1e-4)

    push = [0, 0, image.size, height * width, channels, width, height, width, height, 3, 3]
    push += [height, patch, *[1] * 6, channels]
    arrays = [image, halves(height, width, channels, 3, 3)]
    groups = (ceil_div(patch, 512), width, height)
    return shipped("im2col_f32_f16", arrays, push, groups, check, [subgroup_size])


WORKLOADS = {
    "soft_max": soft_max,
    "rms_norm": rms_norm,
    "norm": partial(standardize, "norm_f32", (2048, 1280)),
    "group_norm": partial(standardize, "group_norm_f32", (32, 262_144)),
    "rope": rope,
    "dequant_q4_0": partial(dequantize, "q4_0", 256 * 16),
    "dequant_q8_0": partial(dequantize, "q8_0", 256 * 16),
    "quantize_q8_0": quantize_q8_0,
    "quantize_q8_1": quantize_q8_1,
    "get_rows": get_rows,
    "copy": copy,
    "add": add,
    "gelu": gelu,
    "swiglu": swiglu,
    "argsort": argsort,
    "im2col": im2col,
}
