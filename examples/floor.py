"""Draw a tiled floor with a vertex and a fragment shader: python floor.py [OUT.png [WIDTH]]

spinir has no rasteriser, so this finds the pixels of its one triangle with NumPy. The shaders are
GLSL, for which glslang must be on PATH.
"""

import sys
from pathlib import Path

import numpy as np
import PIL.Image

import spinir

HERE = Path(__file__).parent


def tiles() -> spinir.Image:
    y, x = np.mgrid[:64, :64] // 32
    levels = [np.float32([[0.9, 0.85, 0.7], [0.5, 0.06, 0.04]])[(x + y) % 2]]
    while (half := len(levels[-1]) // 2) > 0:
        levels.append(levels[-1].reshape(half, 2, half, 2, 3).mean(axis=(1, 3)))
    return spinir.Image(levels, sampler=spinir.Sampler("linear", mip_filter="linear"))


def rasterize(positions: np.ndarray, width: int, height: int) -> tuple[np.ndarray, np.ndarray]:
    """The (x, y) and the weights of each pixel in the quads that a triangle touches."""
    top, left, down, across = np.mgrid[:height:2, :width:2, :2, :2].reshape(4, -1, 4)
    pixels = np.stack([left + across, top + down], axis=-1)
    corners = (positions[:, :2] / positions[:, 3:] + 1) / 2 * (width, height)
    along = (pixels + 0.5 - corners[0]) @ np.linalg.inv(corners[1:] - corners[0])
    weights = np.concatenate([1 - along.sum(axis=-1, keepdims=True), along], axis=-1)
    touched = (weights >= 0).all(axis=-1).any(axis=-1)
    return pixels[touched].reshape(-1, 2), weights[touched].reshape(-1, 3)


def draw(width: int) -> np.ndarray:
    height = width // 8 * 4
    # A row is a column of the matrix. The eye is 1.5 above the floor, and y points down.
    camera = [[1, 0, 0, 0], [0, -2, 0, 0], [0, -0.6, 1, 1], [0, 3, -0.1, 0]]
    triangle = [[-60, 0, 50], [60, 0, 50], [0, 0, 0.1]]
    vertices = spinir.compile(HERE / "floor.vert").vertices({"position": triangle}, push=[camera])

    pixels, weights = rasterize(vertices["gl_Position"], width, height)
    shaded = spinir.compile(HERE / "floor.frag").fragments(vertices, weights, {"tiles": tiles()})

    # The sky is mirrored below the horizon, so that the hole in the floor looks like a pool.
    haze = np.exp(-8 * abs(np.linspace(-0.2, 0.8, height)))[:, None]
    sky = haze * (0.8, 0.8, 0.85) + (1 - haze) * (0.05, 0.2, 0.6)
    picture = sky[:, None].repeat(width, axis=1)
    kept = (weights >= 0).all(axis=1) & ~shaded["discard"]
    (x, y), color = pixels[kept].T, shaded["color"][kept]
    picture[y, x] += color[:, 3:] * (color[:, :3] - picture[y, x])
    return (picture.clip(0, 1) ** (1 / 2.2) * 255).round().astype(np.uint8)


if __name__ == "__main__":
    path = sys.argv[1] if len(sys.argv) > 1 else "floor.png"
    PIL.Image.fromarray(draw(int(sys.argv[2]) if len(sys.argv) > 2 else 640)).save(path)
    print(f"wrote {path}")
