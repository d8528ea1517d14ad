"""ggml's weight formats: the layout of a block, and the values that it stands for."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from kernels.ggml_host import normal

IQ4_LEVELS = np.int8([-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113])


@dataclass(frozen=True)
class Format:
    layout: list[tuple]
    length: int
    typical_level: float
    decode: Callable[[np.ndarray], np.ndarray]

    def random(self, seed, rows, columns):
        """Every bit pattern is valid but in the scales, which keep the values near one."""
        rng, dtype = np.random.default_rng(seed), np.dtype(self.layout)
        shape = (rows, columns // self.length * dtype.itemsize)
        blocks = rng.integers(0, 256, shape, np.uint8).view(dtype)
        blocks["d"] = rng.uniform(0.5, 1.5, blocks["d"].shape) / self.typical_level
        return blocks

    def values(self, blocks):
        return self.decode(blocks.ravel()).reshape(len(blocks), -1)


def _nibbles(packed, run):
    """Each run of bytes holds its low nibbles' values, and then its high ones'."""
    runs = packed.reshape(len(packed), -1, run)
    return np.concatenate([runs & 15, runs >> 4], 2).reshape(len(packed), -1).view(np.int8)


def _scales(blocks):
    return blocks["d"].astype(np.float32)


def _q4_k(blocks):
    low, high = blocks["scales"][:, :8].reshape(-1, 2, 4), blocks["scales"][:, 8:]
    last_four = _nibbles(high, 4).reshape(-1, 2, 4) | low >> 6 << 4
    factors = np.concatenate([low & 63, last_four], 2) * _scales(blocks)[..., None]
    levels = _nibbles(blocks["qs"], 32).reshape(-1, 8, 32)
    return factors[:, 0, :, None] * levels - factors[:, 1, :, None]


def _q6_k(blocks):
    low = _nibbles(blocks["ql"], 64).reshape(-1, 2, 4, 32)
    high = blocks["qh"].reshape(-1, 2, 1, 32) >> np.int8([[0], [2], [4], [6]]) & 3
    levels = ((low | high << 4) - 32).reshape(-1, 16, 16)
    return (_scales(blocks) * blocks["scales"])[..., None] * levels


def _q8_1(blocks):
    return _scales(blocks)[..., :1] * blocks["qs"]


_SCALE = ("d", "f2", (1,))
_NIBBLES = [_SCALE, ("qs", "u1", 16)]

FORMATS = {
    "q4_0": Format(_NIBBLES, 32, 5, lambda b: _scales(b) * (_nibbles(b["qs"], 16) - 8)),
    "iq4_nl": Format(_NIBBLES, 32, 70, lambda b: _scales(b) * IQ4_LEVELS[_nibbles(b["qs"], 16)]),
    "q8_0": Format([_SCALE, ("qs", "i1", 32)], 32, 70, lambda b: _scales(b) * b["qs"]),
    "q4_k": Format([("d", "f2", 2), ("scales", "u1", 12), ("qs", "u1", 128)], 256, 300, _q4_k),
    "q6_k": Format(
        [("ql", "u1", 128), ("qh", "i1", 64), ("scales", "i1", 16), _SCALE], 256, 1400, _q6_k
    ),
    # Activations, four blocks together. Each has its scale, and the sum of its values.
    "q8_1": Format([("d", "f2", (4, 2)), ("qs", "i1", (4, 32))], 128, 70, _q8_1),
}


def random_matrix(kind, seed, rows, columns):
    """The array to bind, and a function that gives its values as float32."""
    if kind in ("f32", "f16"):
        stored = normal(seed, rows, columns).astype(f"float{kind[1:]}")
        return stored, lambda: stored.astype(np.float32)
    blocks = FORMATS[kind].random(seed, rows, columns)
    if kind == "q8_1":
        blocks["d"][..., 1] = _scales(blocks)[..., 0] * blocks["qs"].sum(-1)
    return blocks, lambda: FORMATS[kind].values(blocks)
