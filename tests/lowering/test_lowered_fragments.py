"""AMD's explicit vertex parameters, lowered, on our devices and on the system's Vulkan driver."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import spinir
from support.lowering import AMD, lowered, without
from support.running import glsl

SIDE = 64
# The corners fall on whole pixels, so that no driver moves them, and each has another w.
VERTEX = """#version 450
layout(location = 0) out vec4 tint;
layout(location = 1) flat out int id;
layout(location = 2) out Extra { vec2 uv[2]; float weight; } extra;
layout(location = 5) out vec4 shade;
void main() {
    int i = gl_VertexIndex;
    vec2 corner = vec2[](vec2(-0.875, -0.75), vec2(0.9375, -0.5), vec2(-0.25, 0.875))[i];
    gl_Position = vec4(corner, 0.5, 1) * float[](1, 4, 2)[i];
    shade = tint = vec4(i + 1, 7 - 3 * i, i * i, -2);
    id = 10 + i;
    extra.uv = vec2[](vec2(i, 5), vec2(3, -i));
    extra.weight = 0.25 * i;
}"""
FRAGMENT = """#version 450
#extension GL_AMD_shader_explicit_vertex_parameter : enable
layout(binding = 0) buffer Pixels { vec4 pixels[64][64][6]; };
#define OUT pixels[int(gl_FragCoord.y)][int(gl_FragCoord.x)]
"""
BODIES = {
    "plain": """
        layout(location = 5) in vec4 shade;
        void main() { for (int i = 0; i < 6; i++) OUT[i] = shade * i; }""",
    "centroid": """
        void main() { for (int i = 0; i < 6; i++) OUT[i] = gl_BaryCoordSmoothCentroidAMD.xyyx; }""",
    "amd": """
        layout(location = 0) __explicitInterpAMD in vec4 tint;
        layout(location = 1) __explicitInterpAMD in int id;
        layout(location = 2) in Extra {
            __explicitInterpAMD vec2 uv[2]; __explicitInterpAMD float weight;
        } extra;
        layout(location = 5) in vec4 shade;
        #define AT interpolateAtVertexAMD
        void main() {
            vec2 ij = gl_BaryCoordSmoothAMD;
            vec4 first = AT(tint, 0u);
            OUT[0] = first + ij.x * (AT(tint, 1u) - first) + ij.y * (AT(tint, 2u) - first);
            OUT[1] = shade;
            int which = int(gl_FragCoord.x) % 2;
            OUT[2] = vec4(AT(id, 0u), AT(id, 2u), AT(tint[which], 1u), AT(extra.weight, 2u));
            OUT[3] = vec4(gl_BaryCoordNoPerspAMD, AT(extra.uv[which], 1u));
            OUT[4] = vec4(gl_BaryCoordSmoothCentroidAMD, gl_BaryCoordNoPerspSampleAMD);
            OUT[5] = vec4(gl_BaryCoordPullModelAMD, 1);
        }""",
}


def modules(name):
    return glsl(VERTEX, "-S", "vert"), glsl(FRAGMENT + BODIES[name], "-S", "frag")


def blank():
    return np.full((SIDE, SIDE, 6, 4), np.nan, np.float32)


def shade(vertex, fragment, device):
    """The pixels whose centres are well inside the triangle, and where those are."""
    corners = spinir.compile(vertex, device=device).vertices({"gl_VertexIndex": range(3)})
    position = corners["gl_Position"].astype(np.float64)
    on_screen = (position[:, :2] / position[:, 3:] + 1) * SIDE / 2
    y, x = np.mgrid[:SIDE, :SIDE] + 0.5
    weights = np.stack([x, y, np.ones_like(x)], -1) @ np.linalg.inv(np.c_[on_screen, [1, 1, 1]])
    inside, pixels = (weights > 1e-4).all(-1), blank()
    kernel = spinir.compile(fragment, device=device)
    kernel.fragments(corners, weights[inside], {0: pixels}, viewport=(SIDE, SIDE))
    assert inside.sum() > 1000
    assert not np.isnan(pixels[inside]).any()
    return pixels, inside


@pytest.mark.parametrize("name", ["amd", "centroid"])
@pytest.mark.parametrize("optimize", [False, True])
def test_on_our_own_device(name, optimize):
    vertex, fragment = modules(name)
    changed = lowered(fragment, without(*AMD), optimize=optimize)
    assert "FragmentBarycentricKHR" in spinir.load(changed).capabilities
    assert_allclose(shade(vertex, changed, "cpu")[0], shade(vertex, fragment, "cpu")[0], 1e-5, 1e-6)


@pytest.fixture(scope="module")
def driver():
    try:
        from support.drawing import open_driver

        return open_driver()
    except spinir.DeviceError as error:
        pytest.skip(str(error))


@pytest.mark.parametrize("name", BODIES)
def test_a_triangle_on_the_system_driver(driver, name):
    from support.drawing import draw

    if name != "plain" and "fragmentShaderBarycentric" not in driver.offers:
        pytest.skip(f"{driver.name} has no barycentrics")
    vertex, fragment = modules(name)
    shader = spinir.load(fragment)
    driver.profile.extensions -= AMD
    spinir.optimize(shader)
    spinir.lower(shader, driver.profile, optimize=True)
    drawn = draw(driver, vertex, spinir.to_spirv(shader), blank())
    expected, inside = shade(vertex, fragment, "reference")
    print(f"{driver.name}: {inside.sum()} pixels, off by {abs(drawn - expected)[inside].max():.2g}")
    assert_allclose(drawn[inside], expected[inside], 1e-4, 1e-4)
    assert_array_equal(np.isnan(drawn[0]), True)  # the triangle does not reach the first row
