"""ggml's matrix products and attention, tiled as its host code tiles them."""

from functools import partial

import numpy as np
from kernels.ggml_formats import random_matrix
from kernels.ggml_host import ABSENT, assert_near, normal, shipped
from kernels.workloads import ceil_div, floats, pick

ONE_BATCH = (1, 1, 1, 1)
"""The batch counts of both operands, and how often the first is repeated along two axes."""

F16 = 1
MASKED = 2


def mat_vec(weights, activations, rows_per_group, least_lanes, size, subgroup_size):
    """Generating one token: each workgroup is one subgroup, and sums a few rows."""
    rows, columns = pick(size, (11, 1280), (11_008, 4096))
    a, a_values = random_matrix(weights, 21, rows, columns)
    b, b_values = random_matrix(activations, 22, 1, columns)

    def check(out):
        assert_near(out[2], a_values() @ b_values()[0], 1e-4 if activations == "f32" else 5e-3)

    lanes = max(subgroup_size, least_lanes)
    reduction = "_subgroup_no_shmem" if lanes == subgroup_size else ""
    push = [columns, columns, columns, rows, rows * columns, columns, rows, 0, 0, *ONE_BATCH]
    return shipped(
        f"mul_mat_vec_{weights}_{activations}_f32{reduction}",
        [a, b, floats(rows), ABSENT, ABSENT],
        push,
        (ceil_div(rows, rows_per_group), 1, 1),
        check,
        [lanes, rows_per_group, 1],
    )


def matmul(name, weights, activations, tolerance, size, subgroup_size):
    """Reading a prompt: tiles in shared memory, and smaller ones in registers."""
    m, n, k = pick(size, (64, 40, {"q4_k": 256, "q8_0": 128}.get(weights, 64)), (1024, 512, 1024))
    a, a_values = random_matrix(weights, 23, m, k)
    b, b_values = random_matrix(activations, 24, n, k)

    def check(out):
        assert_near(out[2], b_values() @ a_values().T, tolerance)

    warp = max(subgroup_size, 8)
    depth = None if weights in ("f32", "f16") or activations == "q8_1" else 32
    # The medium tile, which is the largest that AMD's and Intel's devices are given.
    tile, own_rows = 64, 2 if activations == "q8_1" else 4
    constants = [128, tile, tile, depth, warp, 32, 2, own_rows, 2, None, warp]
    push = [m, n, k, k, k, m, m * k, n * k, m * n, 0, 1, k, *ONE_BATCH]
    groups = (ceil_div(m, tile), ceil_div(n, tile), 1)
    return shipped(name, [a, b, floats(n, m)], push, groups, check, constants)


def flash_attention(size, subgroup_size):
    """Causal attention over a half-precision cache, with two heads of queries for each of keys."""
    heads, tokens, context, width = pick(size, (2, 7, 32, 128), (8, 64, 512, 128))
    q = normal(25, heads, tokens, width)
    k, v = normal(26, 2, heads // 2, context, width).astype(np.float16)
    seen = np.tri(tokens, context, context - tokens, bool)
    mask, scale = np.where(seen, 0, -np.inf).astype(np.float16), width**-0.5

    def check(out):
        keys, values = (each.astype(np.float32).repeat(2, 0) for each in (k, v))
        weights = np.exp(scale * q @ keys.swapaxes(1, 2) + mask)
        expected = weights / weights.sum(2, keepdims=True) @ values
        assert_near(out[5], expected.swapaxes(0, 1), 3e-2)

    push = [tokens, context, heads, tokens, 1, heads, 1, *[heads // 2, 1] * 2, tokens, 1, 1]
    for operand in (q, k, v):
        push += [width, operand.strides[0], operand.nbytes]
    push += [scale, 0.0, 0.0, heads, 1.0, 1.0, 1, context, 1]
    block_rows, block_columns, row_split, width_split = 8, 32, 4, min(subgroup_size, 8)
    constants = [row_split * subgroup_size, block_rows, block_columns, width, width, 0]
    constants += [width_split, row_split, subgroup_size, 0, MASKED, 0, F16, F16, 2, 2]
    arrays = [q, k, v, mask, ABSENT, floats(tokens, heads, width), ABSENT]
    groups = (ceil_div(tokens, block_rows), heads, 1)
    return shipped("flash_attn_f32_f16", arrays, push, groups, check, constants)


WORKLOADS = {
    "mat_vec_f16": partial(mat_vec, "f16", "f32", 2, 1),
    "mat_vec_q4_0": partial(mat_vec, "q4_0", "f32", 2, 1),
    "mat_vec_q8_0": partial(mat_vec, "q8_0", "f32", 1, 1),
    "mat_vec_q4_k": partial(mat_vec, "q4_k", "f32", 2, 16),
    "mat_vec_q6_k": partial(mat_vec, "q6_k", "f32", 2, 16),
    "mat_vec_iq4_nl": partial(mat_vec, "iq4_nl", "f32", 4, 16),
    "mat_vec_q4_0_q8_1": partial(mat_vec, "q4_0", "q8_1", 1, 1),
    "matmul_f32": partial(matmul, "matmul_f32_f32_aligned_fp32", "f32", "f32", 1e-4),
    "matmul_f16": partial(matmul, "matmul_f16_f32_aligned", "f16", "f32", 5e-3),
    "matmul_q4_k": partial(matmul, "matmul_q4_k_f32_aligned_f16acc", "q4_k", "f32", 5e-2),
    "matmul_q8_0_q8_1": partial(matmul, "matmul_q8_0_q8_1", "q8_0", "q8_1", 5e-3),
    "flash_attn": flash_attention,
}
