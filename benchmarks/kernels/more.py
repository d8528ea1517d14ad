"""Kernels of the kinds that users write, as they would write them for a GPU."""

import hashlib
import struct

import numpy as np
from kernels.workloads import ceil_div, floats, own_kernel, pick, uints
from numpy.linalg import norm
from numpy.testing import assert_allclose, assert_array_equal


def _random_words(seed, *shape):
    return np.random.default_rng(seed).integers(0, 1 << 32, shape, np.uint32)


def _tiles(width, height, side):
    return ceil_div(width, side), ceil_div(height, side), 1


def _some_pixels(width, height):
    """Rows and columns of a few thousand, for pictures that NumPy is slow to draw."""
    return np.divmod(np.arange(0, width * height, width * height // 4000 | 1), width)


def bitonic(size):
    count = pick(size, 1_000, 1_000_003)
    keys = _random_words(51, count)

    def check(out):
        blocks = np.split(keys, range(512, count, 512))
        assert_array_equal(out[0], np.concatenate([np.sort(block) for block in blocks]))

    groups = (ceil_div(count, 512), 1, 1)
    return own_kernel("bitonic", [keys], struct.pack("<I", count), groups, check)


def radix(size):
    count, shift = pick(size, 1_501, 4_000_003), 8
    keys, blocks = _random_words(52, count), ceil_div(count, 256)
    digits = keys >> shift & 15
    counts = np.bincount(digits * blocks + np.arange(count) // 256, minlength=16 * blocks)
    starts = (counts.cumsum() - counts).astype(np.uint32)

    def check(out):
        assert_array_equal(out[2], keys[np.argsort(digits.astype(np.uint8), kind="stable")])

    push = struct.pack("<2I", count, shift)
    return own_kernel("radix", [keys, starts, uints(count)], push, (blocks, 1, 1), check)


def spmv(size):
    """Rows of 5 to 27 entries, near the diagonal as in a mesh."""
    rows, rng = pick(size, 700, 500_003), np.random.default_rng(53)
    lengths = rng.integers(5, 28, rows)
    starts = np.append(0, lengths.cumsum()).astype(np.uint32)
    row_of = np.arange(rows).repeat(lengths)
    columns = ((row_of + rng.integers(-2000, 2000, len(row_of))) % rows).astype(np.uint32)
    entries, x = rng.random(len(row_of), np.float32), rng.random(rows, np.float32)

    def check(out):
        assert_allclose(out[4], np.bincount(row_of, entries * x[columns]), rtol=1e-5)

    arrays, groups = [starts, columns, entries, x, floats(rows)], (ceil_div(rows, 128), 1, 1)
    return own_kernel("spmv", arrays, struct.pack("<I", rows), groups, check)


def _smooth_min(a, b):
    return np.minimum(a, b) - np.maximum(0.3 - abs(a - b), 0) ** 2 / 1.2


def _clearance(at):
    x, y, z = at.T
    ground = y + 1 + 0.1 * np.sin(2 * x) * np.cos(2 * z)
    ring = np.hypot(np.hypot(x, z) - 1.1, y) - 0.25
    box = norm(np.maximum(abs(at) - 0.45, 0), axis=1) - 0.1
    balls = norm([x % 4 - 2, y + 0.5, z % 4 - 2], axis=0) - 0.5
    return np.minimum(_smooth_min(ground, balls), _smooth_min(ring, box))


def _unit(vectors):
    return vectors / norm(vectors, axis=1, keepdims=True)


def raymarch(size):
    width, height = pick(size, (18, 10), (1280, 720))
    eye, sun, far = np.array([0.3, 0.6, -3]), [0.48, 0.8, -0.36], 20

    def check(out):
        y, x = _some_pixels(width, height)
        u, v = (2 * x + 1 - width) / height, (2 * y + 1 - height) / height
        rays, t = _unit(np.c_[u, -v - 0.3, np.full_like(u, 1.5)]), np.zeros(len(u))
        for _ in range(96):
            step = _clearance(eye + t[:, None] * rays)
            t += step * ((step >= 0.001) & (t < far))
        at = eye + t[:, None] * rays
        slopes = np.stack([_clearance(at + e) - _clearance(at) for e in 0.01 * np.eye(3)], 1)
        light = np.maximum(_unit(slopes) @ sun, 0) * (t < far)
        # Rounding decides whether a ray that grazes a surface stops there.
        right = abs(out[0][y, x] - np.c_[light, np.minimum(t, far)]) < 5e-3
        assert right.mean() > 0.99, f"only {right.mean():.2%} of values are right"

    push, groups = struct.pack("<2I", width, height), _tiles(width, height, 8)
    return own_kernel("raymarch", [floats(height, width, 2)], push, groups, check)


def _hierarchy(spheres, levels):
    """Split at medians into a full tree, stored as a heap. Returns it, and the spheres in order."""
    for level in range(levels):
        groups = spheres.reshape(1 << level, -1, 4)
        spheres = np.take_along_axis(groups, groups[..., level % 3].argsort()[..., None], 1)
    layout = [("low", "f4", 3), ("first", "u4"), ("high", "f4", 3), ("spheres", "u4")]
    nodes = np.zeros((2 << levels) - 1, layout)
    nodes["first"] = 2 * np.arange(len(nodes)) + 1
    for level in range(levels + 1):
        groups, row = spheres.reshape(1 << level, -1, 4), nodes[(1 << level) - 1 : (2 << level) - 1]
        row["low"] = (groups[..., :3] - groups[..., 3:]).min(1)
        row["high"] = (groups[..., :3] + groups[..., 3:]).max(1)
    row["first"], row["spheres"] = np.arange(len(row)) * groups.shape[1], groups.shape[1]
    return nodes, spheres.reshape(-1, 4)


def bvh(size):
    width, height, levels = pick(size, (20, 14, 4), (640, 480, 10))
    spheres = np.random.default_rng(55).uniform(-1, 1, (4 << levels, 4)).astype(np.float32)
    spheres[:, 3] = (1.5 + spheres[:, 3] / 2) / len(spheres) ** 0.5
    nodes, spheres = _hierarchy(spheres, levels)

    def check(out):
        y, x = _some_pixels(width, height)
        rays = _unit(np.c_[(x + 0.5) / width - 0.5, (y + 0.5) / height - 0.5, np.ones(len(x))])
        centres = spheres[:, :3] - [0, 0, -2.5]
        along = rays @ centres.T
        inside = spheres[:, 3] ** 2 - norm(centres, axis=1) ** 2 + along**2
        t = np.where(inside > 0, along - np.sqrt(abs(inside)), np.inf)
        right = out[2].view(np.int32)[y, x] == np.where((inside > 0).any(1), t.argmin(1), -1)
        assert right.mean() > 0.999, f"only {right.mean():.2%} of rays are right"

    push, groups = struct.pack("<2I", width, height), _tiles(width, height, 8)
    return own_kernel("bvh", [nodes, spheres, uints(height, width)], push, groups, check)


def sha256(size):
    """Messages of 80 bytes, which pad to two blocks."""
    count, length = pick(size, 40, 100_003), 20
    padded = np.zeros((count, 32), np.uint32)
    padded[:, :length] = _random_words(56, count, length)
    padded[:, length], padded[:, -1] = 1 << 31, 32 * length

    def check(out):
        digests = [hashlib.sha256(row).digest() for row in padded[:, :length].astype(">u4")]
        assert_array_equal(out[1].ravel(), np.frombuffer(b"".join(digests), ">u4"))

    push, groups = struct.pack("<2I", count, 2), (ceil_div(count, 64), 1, 1)
    return own_kernel("sha256", [padded, uints(count, 8)], push, groups, check)


def fft(size):
    rows = pick(size, 2, 4096)
    signal = np.random.default_rng(57).standard_normal((rows, 1024), np.float32)

    def check(out):
        # Vulkan promises sines to eleven bits only.
        expected = np.fft.fft(signal.view(np.complex64))
        assert_allclose(out[1].view(np.complex64), expected, rtol=0, atol=0.05)

    arrays = [signal, floats(rows, 1024)]
    return own_kernel("fft", arrays, struct.pack("<f", -1), (rows, 1, 1), check)


def transpose(size):
    width, height = pick(size, (75, 53), (4000, 3000))
    matrix = np.random.default_rng(58).random((height, width), np.float32)

    def check(out):
        assert_array_equal(out[1], matrix.T)

    push, groups = struct.pack("<2I", width, height), _tiles(width, height, 32)
    return own_kernel("transpose", [matrix, floats(width, height)], push, groups, check)


def life(size):
    width, height = pick(size, (27, 21), (1920, 1080))
    cells = _random_words(59, height, width) & 1

    def check(out):
        block = sum(np.roll(cells, (y, x), (0, 1)) for y in (-1, 0, 1) for x in (-1, 0, 1))
        assert_array_equal(out[1], (block == 3) | (block * cells == 4))

    push, groups = struct.pack("<2i", width, height), _tiles(width, height, 8)
    return own_kernel("life", [cells, uints(height, width)], push, groups, check)


def particles(size):
    count, gravity, dt, drag = pick(size, 1_001, 2_000_003), np.float32([0, -9.8, 0]), 2**-5, 0.1
    before = np.random.default_rng(60).random((count, 12), np.float32)
    before *= np.float32([8, 8, 8, 4, 8, 8, 8, 1, 1, 1, 1, 1])
    before += np.float32([-4, -1, -4, 0, -4, -4, -4, 0.5, 0, 0, 0, 0])

    def check(out):
        after = before.copy()
        position, life, velocity, mass, _, alpha = np.split(after, [3, 4, 7, 8, 11], 1)
        life -= dt
        velocity += dt * (gravity - drag * norm(velocity, axis=1, keepdims=True) * velocity / mass)
        below, reborn = position[:, 1] < 0, np.flatnonzero(life <= 0)
        velocity[below, 1] = abs(velocity[below, 1]) / 2
        position += dt * velocity
        noise = (reborn * 2654435761).astype(np.uint32).view(np.uint8).reshape(-1, 4)[:, :3]
        life[reborn], position[reborn], velocity[reborn] = 4, 0, noise / 255 * 8 - [4, 0, 4]
        fade = np.minimum(life, 1)
        alpha[...] = fade * fade * (3 - 2 * fade)
        assert_allclose(out[0], after, rtol=0, atol=1e-5)

    push = struct.pack("<5fI", *gravity, dt, drag, count)
    return own_kernel("particles", [before], push, (ceil_div(count, 256), 1, 1), check)


def lookback(size):
    count = pick(size, 1_501, 4_000_003)
    values, tiles = _random_words(61, count, 4) & 63, ceil_div(count, 256)

    def check(out):
        assert_array_equal(out[1].ravel(), values.cumsum(dtype=np.uint32))

    arrays = [values, uints(count, 4), np.zeros(1 + tiles, np.uint32)]
    return own_kernel("lookback", arrays, struct.pack("<I", count), (tiles, 1, 1), check)


def collatz(size):
    width, height, limit = *pick(size, (20, 5), (1000, 150)), 1000
    numbers = np.arange(1, width * height + 1, dtype=np.uint32)

    def check(out):
        steps, going, n = np.zeros_like(numbers), np.arange(1, len(numbers)), numbers[1:]
        while len(going):
            n = np.where(n % 2, 3 * n + 1, n // 2)
            steps[going] += 1
            going, n = going[n != 1], n[n != 1]
        assert_array_equal(out[0], steps)

    return own_kernel("collatz", [numbers], struct.pack("<I", limit), (width, height, 1), check)


WORKLOADS = {
    "bitonic": bitonic,
    "radix": radix,
    "spmv": spmv,
    "raymarch": raymarch,
    "bvh": bvh,
    "sha256": sha256,
    "fft": fft,
    "transpose": transpose,
    "life": life,
    "particles": particles,
    "lookback": lookback,
    "collatz": collatz,
}
