"""Image sampling on a device of ours against lavapipe, side by side.

    PYTHONPATH=build/compiled python benchmarks/images.py [--device cpu] [--size 1024]

Each kernel fills an image from a rotated and scaled texture. Ours is timed through `dispatch`, and
lavapipe with its images already resident. The figure is the least wall time of several runs.
"""

import argparse
import functools
import os
import statistics
import timeit

import numpy as np
import peers  # noqa: F401  It puts the tests' helpers on the path.

import spinir
from spinir.backends.vulkan.device import resident
from spinir.runtime.device import DEFAULT_DEVICE
from support.running import glsl
from support.tools import lavapipe_environment

SHADER = """
layout(local_size_x = 16, local_size_y = 16) in;
layout(binding = 0) uniform {type} source;
layout(binding = 1, rgba8) writeonly uniform image2D target;
void main() {{
    ivec2 at = ivec2(gl_GlobalInvocationID);
    vec2 uv = mat2(0.8137, 0.3119, -0.3119, 0.8137) * (at + 0.5) / imageSize(target);
    imageStore(target, at, vec4({color}));
}}"""


def texture(shape, format, levels=1):
    rng = np.random.default_rng(0)
    shapes = [[size >> level if size > 6 else size for size in shape] for level in range(levels)]
    dtype, white = (np.float32, 1) if format.endswith("f") else (np.uint8, 255)
    return spinir.Image([(rng.random(s) * white).astype(dtype) for s in shapes], format).packed()


def cases():
    """Each is a name, a sampler type, an expression, an image and a sampler."""
    flat, plain = (1024, 1024, 4), "textureLod(source, uv, 0)"
    linear = spinir.Sampler("linear", mip_filter="linear")
    shadow = spinir.Sampler("linear", "clamp_to_edge", compare="less")
    rgba8 = texture(flat, "rgba8")
    mips, volume = texture(flat, "rgba8", 6), texture((64, 64, 64, 4), "rgba8")
    cube, depths = texture((6, 256, 256, 4), "rgba8"), texture(flat[:2], "d32f")
    return [
        ("fetch", "sampler2D", "texelFetch(source, at & 1023, 0)", rgba8, linear),
        ("nearest", "sampler2D", plain, rgba8, spinir.Sampler()),
        ("bilinear", "sampler2D", plain, rgba8, linear),
        ("bilinear, sRGB", "sampler2D", plain, texture(flat, "srgba8"), linear),
        ("bilinear, floats", "sampler2D", plain, texture(flat, "rgba32f"), linear),
        ("trilinear", "sampler2D", "textureLod(source, uv, 0.3 + uv.y)", mips, linear),
        ("gather", "sampler2D", "textureGather(source, uv)", rgba8, linear),
        ("shadow", "sampler2DShadow", "textureLod(source, vec3(uv, 0.5), 0)", depths, shadow),
        ("3D", "sampler3D", "textureLod(source, vec3(uv, uv.x * uv.y), 0)", volume, linear),
        ("cube", "samplerCube", "textureLod(source, vec3(uv * 3 - 1, 1), 0)", cube, linear),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default=DEFAULT_DEVICE)
    parser.add_argument("--size", type=int, default=1024, help="of the image that is filled")
    parser.add_argument("--repeats", type=int, default=7)
    arguments = parser.parse_args()
    os.environ.update(lavapipe_environment())
    os.environ.setdefault("LP_NATIVE_VECTOR_WIDTH", "512")
    size, groups = arguments.size, (arguments.size // 16,) * 2
    print(
        f"{'kernel':18}{arguments.device + ' ms':>14}{'lavapipe ms':>14}{'ratio':>8}{'differ':>8}"
    )
    ratios = []
    for name, type, color, image, sampler in cases():
        module = glsl(SHADER.format(type=type, color=color))
        ours, theirs = [{0: (image, sampler), 1: np.zeros((size, size, 4), np.uint8)} for _ in "ab"]
        kernel = spinir.compile(module, device=arguments.device)
        run = functools.partial(kernel.dispatch, groups, ours)
        run()
        our_time = min(timeit.repeat(run, number=1, repeat=arguments.repeats))
        with resident(spinir.compile(module, device="vulkan"), groups, theirs) as job:
            their_time = min(job.dispatch() for _ in range(arguments.repeats + 1))
            job.download()
        # lavapipe filters 8-bit texels with 8-bit weights.
        differ = (abs(ours[1].astype(int) - theirs[1]) > 3).mean()
        ratios.append(their_time / our_time)
        print(
            f"{name:18}{our_time * 1e3:14.2f}{their_time * 1e3:14.2f}{ratios[-1]:8.2f}{differ:8.2%}"
        )
    print(f"{'geometric mean':46}{statistics.geometric_mean(ratios):8.2f}")


if __name__ == "__main__":
    main()
