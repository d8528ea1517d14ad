"""A plain model of Vulkan's sampling, one point at a time, and a way to run sampling shaders."""

import itertools
import math
import operator

import numpy as np

from support.running import kernel_for

_COMPARISONS = {
    "never": lambda reference, depth: False,
    "less": operator.lt,
    "equal": operator.eq,
    "less_or_equal": operator.le,
    "greater": operator.gt,
    "not_equal": operator.ne,
    "greater_or_equal": operator.ge,
    "always": lambda reference, depth: True,
}
# For each face of a cube: the directions of s, of t, and out of it.
FACES = np.array([
    [[0, 0, -1], [0, -1, 0], [1, 0, 0]], [[0, 0, 1], [0, -1, 0], [-1, 0, 0]],
    [[1, 0, 0], [0, 0, 1], [0, 1, 0]], [[1, 0, 0], [0, 0, -1], [0, -1, 0]],
    [[1, 0, 0], [0, -1, 0], [0, 0, 1]], [[-1, 0, 0], [0, -1, 0], [0, 0, -1]],
])  # fmt: skip


def evaluate(device, declarations, expression, bindings, p, q=None, extensions=""):
    """The value of a vec4 expression for each row of `p` and `q`. Bindings 8 to 10 are taken."""
    required = "".join(f"#extension GL_{name} : require\n" for name in extensions.split())
    source = f"""{required}
        layout(local_size_x = 4) in;
        {declarations}
        layout(binding = 8) readonly buffer P {{ vec4 ps[]; }};
        layout(binding = 9) readonly buffer Q {{ vec4 qs[]; }};
        layout(binding = 10) buffer Results {{ vec4 results[]; }};
        void main() {{
            uint i = gl_GlobalInvocationID.x;
            vec4 p = ps[i], q = qs[i];
            results[i] = vec4({expression});
        }}"""
    results = _rows(np.zeros((len(p), 1)))
    rows = {8: _rows(p), 9: _rows(p if q is None else q), 10: results}
    kernel_for(source, device).dispatch(len(results) // 4, bindings | rows)
    return results[: len(p)]


def _rows(values):
    values = np.asarray(values, np.float32).reshape(len(values), -1)
    return np.pad(values, [(0, -len(values) % 4), (0, 4 - values.shape[1])])


def _wrapped(mode, i, size):
    if mode == "repeat":
        return i % size
    if mode == "mirrored_repeat":
        return i % size if i // size % 2 == 0 else size - 1 - i % size
    if mode == "mirror_clamp_to_edge":
        return min(i if i >= 0 else -1 - i, size - 1)
    return i if mode == "clamp_to_border" else min(max(i, 0), size - 1)


def texel(level, sampler, at, reference=None):
    """`level` has the axes [z,] [y,] x, RGBA, and `at` starts with x."""
    sizes = level.shape[-2::-1]
    at = [_wrapped(*axis) for axis in zip(sampler.address, at, sizes, strict=False)]
    inside = all(0 <= i < size for i, size in zip(at, sizes, strict=True))
    value = level[tuple(at[::-1])] if inside else np.array(sampler.border)
    if reference is None:
        return value.astype(np.float64)
    return np.full(4, float(_COMPARISONS[sampler.compare](np.float32(reference), value[0])))


def _filtered(fetch, place, filter):
    if filter == "nearest":
        return fetch(np.floor(place).astype(int))
    first = np.floor(place - 0.5)
    total = 0
    for step in itertools.product([0, 1], repeat=len(place)):
        weight = np.prod(1 - abs(first + step + 0.5 - place))
        total = total + weight * fetch((first + step).astype(int))
    return total


def _across_levels(levels, sampler, lod, on_level):
    lod = min(max(lod + sampler.lod_bias, sampler.min_lod), sampler.max_lod)
    filter = sampler.mag_filter if lod <= 0 else sampler.min_filter
    lod = min(max(lod, 0), len(levels) - 1)
    if sampler.mip_filter == "nearest":
        return on_level(levels[math.ceil(lod + 0.5) - 1], filter)
    finer, coarser = [on_level(levels[rounded(lod)], filter) for rounded in (math.floor, math.ceil)]
    return finer + lod % 1 * (coarser - finer)


def sample(levels, sampler, coord, lod=0.0, offset=0, reference=None):
    def on_level(level, filter):
        scale = 1 if sampler.unnormalized else np.array(level.shape[-2::-1])
        place = np.asarray(coord, np.float64) * scale + offset
        return _filtered(lambda at: texel(level, sampler, at, reference), place, filter)

    return _across_levels(levels, sampler, lod, on_level)


def on_cube(direction):
    """A face, and a place on it from 0 to 1."""
    face = np.argmax(FACES[:, 2] @ direction)
    s, t, out = FACES[face] @ direction
    return face, (np.array([s, t]) / out + 1) / 2


def cube_texel(level, face, at):
    size = level.shape[1]
    inner = np.clip(at, 0, size - 1)
    if (inner != at).all():
        around = [inner, (at[0], inner[1]), (inner[0], at[1])]
        return np.mean([cube_texel(level, face, np.array(each)) for each in around], axis=0)
    face, place = on_cube(np.append((2 * at + 1) / size - 1, 1) @ FACES[face])
    x, y = (place * size).astype(int)
    return level[face, y, x].astype(np.float64)


def sample_cube(levels, sampler, direction, lod=0.0):
    face, place = on_cube(direction)

    def on_level(level, filter):
        return _filtered(lambda at: cube_texel(level, face, at), place * level.shape[1], filter)

    return _across_levels(levels, sampler, lod, on_level)


def mip_chain(rng, extents, count, before=()):
    """Levels of random RGBA floats. `extents` are in NumPy's order, after the axes `before`."""
    shapes = [(*before, *(max(size >> level, 1) for size in extents), 4) for level in range(count)]
    return [rng.random(shape, np.float32) for shape in shapes]
