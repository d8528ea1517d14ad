"""Vertex and fragment shaders as functions, against NumPy."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import spinir
from spinir import BindingError, Image, Sampler
from support.running import glsl, kernel_for

EXTENSIONS = """
    EXT_shader_explicit_arithmetic_types EXT_multiview EXT_device_group EXT_debug_printf
    EXT_fragment_shader_barycentric AMD_shader_explicit_vertex_parameter
    EXT_demote_to_helper_invocation
"""
# A triangle whose vertices lie at different depths, and where they fall in a window of 8 by 4.
POSITIONS = np.array([[-1, -1, 0.5, 1], [-2, 2, 0.5, 2], [4, -4, 3, 4]], np.float32)
WINDOW = np.array([[0, 0], [0, 4], [8, 0]])
VALUES = np.array([[1, 10], [2, 30], [7, -20]], np.float32)
POINTS = np.vstack([np.eye(3), np.random.default_rng(2).dirichlet([1, 1, 1], 8)])


def module(stage, text, *flags):
    header = "".join(f"#extension GL_{name} : require\n" for name in EXTENSIONS.split())
    return glsl(f"#version 460\n{header}{text}", "-S", stage, *flags)


@pytest.fixture
def vertex(own_device):
    return lambda text, *flags: kernel_for(module("vert", text, *flags), own_device)


@pytest.fixture
def fragment(own_device):
    return lambda text, size=None: kernel_for(module("frag", text), own_device, size)


def in_space(weights):
    scaled = weights / POSITIONS[:, 3]
    return scaled / scaled.sum(axis=1, keepdims=True)


def at_pixels(pixels):
    """The weights of places in the window."""
    pixels = np.array(pixels, np.float64)
    along = pixels[:, ::-1] / (4, 8)
    return np.column_stack([1 - along.sum(axis=1), along])


QUAD_PIXELS = np.array([(0.5, 0.5), (1.5, 0.5), (0.5, 1.5), (1.5, 1.5)])
QUAD = at_pixels(QUAD_PIXELS)


def check(found, expected):
    assert_allclose(found, expected, rtol=1e-5, atol=1e-5)


def test_a_transform(vertex):
    kernel = vertex("""
        layout(location = 0) in vec4 position;
        layout(location = 1) in mat2x3 basis;
        layout(location = 2) out vec3 axis;
        layout(binding = 0) uniform Camera { mat4 view; };
        layout(push_constant) uniform Push { float scale; };
        void main() {
            gl_Position = view * position;
            if (gl_VertexIndex == 1) return;
            axis = basis[1] * scale;
        }""")
    rng = np.random.default_rng(0)
    position, basis, view = rng.random((131, 3)), rng.random((131, 2, 3)), rng.random((4, 4), "f4")
    out = kernel.vertices({"position": position, 1: basis}, {0: view}, {"scale": 2})
    assert out.keys() == {"gl_Position", 2, "axis"}
    check(out["gl_Position"], np.column_stack([position, np.ones(131)]) @ view)
    check(out[2], basis[:, 1] * 2 * (np.arange(131) != 1)[:, None])


def test_built_ins_keep_their_names_in_a_stripped_module(vertex):
    kernel = vertex(
        """layout(location = 0) out ivec4 ids;
        void main() {
            ids = ivec4(gl_VertexIndex, gl_InstanceIndex, gl_ViewIndex, gl_DeviceIndex);
            gl_PointSize = gl_BaseInstance + gl_DrawID;
            gl_ClipDistance[1] = gl_BaseVertex;
        }""",
        "-g0",
    )
    inputs = {"gl_VertexIndex": [5, 6], "gl_InstanceIndex": 3, "gl_BaseInstance": 2}
    out = kernel.vertices(inputs, view_index=1, device_index=7)
    assert out[0].tolist() == [[5, 3, 1, 7], [6, 3, 1, 7]]
    assert out["gl_PointSize"].tolist() == [2, 2]
    out = kernel.vertices({"gl_BaseVertex": [10, 10], "gl_BaseInstance": 4})
    assert out[0].tolist() == [[10, 4, 0, 0], [11, 4, 0, 0]]
    assert out["gl_ClipDistance"].tolist() == [[0, 10]] * 2


VARYINGS = """
    struct Light {{ vec2 place; float power[2]; }};
    layout(location = 0) {0} Block {{ flat dvec3 wide; mat2 turn; flat int64_t big; }} {1};
    layout(location = 5) {0} Light lights[2];
    layout(location = 11) {0} f16vec2 narrow;
    layout(location = 12) {0} float low;
    layout(location = 12, component = 2) {0} vec2 high;
"""


def test_outputs_of_every_type_serve_as_inputs(vertex, fragment):
    first = vertex(f"""
        layout(location = 0) in double x;
        layout(location = 1) in uint16_t n;
        {VARYINGS.format("out", "sent")}
        void main() {{
            float f = float(x);
            gl_Position = vec4(0, 0, 0, 1 << n);
            sent.wide = dvec3(x); sent.turn = mat2(1, f, 3, 4); sent.big = (1l << 40) + n;
            lights = Light[](Light(vec2(0), float[](0, 0)), Light(vec2(f), float[](1, 2 * f)));
            lights[n + 2].place = vec2(99);
            narrow = f16vec2(1, x); low = -f; high = vec2(0, 3 * f);
        }}""")
    x = np.array([0.1, 2, 4])
    out = first.vertices({"x": x, "n": [0, 1, 2]})
    assert [out[key].dtype for key in ("sent.wide", "big", 11)] == ["f8", "i8", "f2"]
    assert [out[key].shape for key in (2, "lights.power", (12, 2))] == [
        (3, 2, 2),
        (3, 2, 2),
        (3, 2),
    ]
    second = fragment(f"""
        {VARYINGS.format("in", "got")}
        layout(location = 0) out vec4 a;
        layout(location = 1) out vec4 b;
        void main() {{
            mat2 turn = got.turn;
            int one = int(got.big >> 40);
            a = vec4(turn[0].y, lights[one].place.x, lights[1].power[one] / 2, high.y / 3);
            b = vec4(-low, narrow.y, got.wide.z == 0.1lf, lights[0].place.x);
        }}""")
    shaded = second.fragments(out, POINTS)
    expected = in_space(POINTS) @ x
    check(shaded["a"], expected[:, None].repeat(4, 1))
    check(shaded[1][:, [0, 2, 3]], [(value, 1, 0) for value in expected])
    assert_allclose(shaded[1][:, 1], expected, rtol=1e-3)


def test_inputs_may_share_a_location(vertex):
    kernel = vertex("""
        layout(location = 0) in float x;
        layout(location = 0, component = 1) in vec2 yz;
        void main() { gl_Position = vec4(yz, x, 0); }""")
    assert kernel.vertices({0: [[1, 2, 3]]})["gl_Position"].tolist() == [[2, 3, 1, 0]]
    assert kernel.vertices({"x": [1], "yz": [[2, 3]]})["gl_Position"].tolist() == [[2, 3, 1, 0]]


def shade(kernel_of, declarations, expression, points=POINTS, positions=POSITIONS, **options):
    kernel = kernel_of(f"""{declarations}
        layout(location = 0) out vec4 color;
        void main() {{ color = vec4({expression}); }}""")
    inputs = {0: VALUES} if positions is None else {0: VALUES, "gl_Position": positions}
    return kernel.fragments(inputs, points, **options)[0]


@pytest.mark.parametrize(
    ("qualifier", "weights"),
    [
        ("", in_space(POINTS)),
        ("centroid", in_space(POINTS)),
        ("noperspective", POINTS),
        ("flat", np.eye(3)[[0] * len(POINTS)]),
    ],
)
def test_interpolation(fragment, qualifier, weights):
    found = shade(fragment, f"layout(location = 0) {qualifier} in vec2 v;", "v, 0, 0")
    check(found[:, :2], weights @ VALUES)


def test_without_positions_there_is_no_perspective(fragment):
    found = shade(fragment, "layout(location = 0) in vec2 v;", "v, 0, 0", positions=None)
    check(found[:, :2], POINTS @ VALUES)


@pytest.mark.parametrize("place", ["", "Centroid", "Sample"])
def test_amd_barycentrics(fragment, place):
    found = shade(fragment, "", f"gl_BaryCoordSmooth{place}AMD, gl_BaryCoordNoPersp{place}AMD")
    assert found[:3].tolist() == [[0, 0, 0, 0], [1, 0, 1, 0], [0, 1, 0, 1]]
    check(found, np.hstack([in_space(POINTS)[:, 1:], POINTS[:, 1:]]))


def test_the_pull_model(fragment):
    pull = shade(fragment, "", "gl_BaryCoordPullModelAMD, gl_FragCoord.w")
    check(pull[:, :2] / pull[:, 2:3], in_space(POINTS)[:, 1:])
    check(pull[:, 2], POINTS @ (1 / POSITIONS[:, 3]))
    check(pull[:, 2], pull[:, 3])


def test_interpolating_by_hand_as_amd_does(fragment):
    declarations = """
        layout(location = 0) __explicitInterpAMD in vec2 v;
        #define AT(n) interpolateAtVertexAMD(v, n)"""
    blend = "AT(0) + mat2(AT(1) - AT(0), AT(2) - AT(0)) * gl_BaryCoordSmoothAMD"
    picked = "interpolateAtVertexAMD(v[1], 2), interpolateAtVertexAMD(v[gl_ViewIndex], 1)"
    found = shade(fragment, declarations, f"{blend}, {picked}", view_index=1)
    check(found[:, :2], in_space(POINTS) @ VALUES)
    assert (found[:, 2:] == [-20, 30]).all()


def test_interpolating_by_hand_as_khr_does(fragment):
    declarations = """
        layout(location = 0) pervertexEXT in Corner { vec2 v; } corners[3];
        vec2 blend(vec3 weights) {
            vec2 sum = vec2(0);
            for (int i = 0; i < 3; i++) sum += corners[i].v * weights[i];
            return sum;
        }"""
    found = shade(fragment, declarations, "blend(gl_BaryCoordEXT), blend(gl_BaryCoordNoPerspEXT)")
    check(found, np.hstack([in_space(POINTS) @ VALUES, POINTS @ VALUES]))


def test_interpolating_elsewhere(fragment):
    declaration = "layout(location = 0) in vec2 v;"
    expression = """interpolateAtOffset(v.y, vec2(0.25, -0.5)), interpolateAtCentroid(v).x,
        interpolateAtSample(v, 0).y, interpolateAtOffset(gl_BaryCoordEXT, vec2(0.25, -0.5)).z"""
    found = shade(fragment, declaration, expression, QUAD)
    moved = in_space(at_pixels(QUAD_PIXELS + (0.25, -0.5)))
    check(found, np.column_stack([moved @ VALUES[:, 1], in_space(QUAD) @ VALUES, moved[:, 2]]))


def test_the_window_position_and_the_facing(fragment):
    found = shade(fragment, "", "gl_FragCoord", QUAD, viewport=(8, 4))
    depths = POSITIONS[:, 2] / POSITIONS[:, 3]
    check(found, np.column_stack([QUAD_PIXELS, QUAD @ depths, QUAD @ (1 / POSITIONS[:, 3])]))
    assert shade(fragment, "", "gl_FrontFacing").all()
    assert not shade(fragment, "", "gl_FrontFacing", positions=POSITIONS[::-1]).any()
    with pytest.raises(BindingError, match="viewport="):
        shade(fragment, "", "gl_FragCoord.y")


def test_built_ins_may_be_given(fragment):
    kernel = fragment("""
        layout(location = 0) out vec4 color;
        void main() {
            color = vec4(gl_PrimitiveID, gl_SampleMaskIn[0], gl_PointCoord.x, gl_FragCoord.x);
        }""")
    corners = np.column_stack([WINDOW, np.zeros(3), np.ones(3)])
    inputs = {"gl_FragCoord": corners, "gl_PrimitiveID": 6, "gl_PointCoord": WINDOW / 8}
    check(kernel.fragments(inputs, QUAD[:1])[0], [[6, 1, 1 / 16, 0.5]])


@pytest.mark.parametrize("size", [4, 32, 128])
def test_derivatives(fragment, size):
    kernel = fragment(
        """layout(location = 0) in vec2 v;
        layout(location = 0) out vec4 change;
        void main() {
            change = vec4(dFdxFine(v.y), dFdy(v.y), dFdyCoarse(v.y), fwidthCoarse(v.y));
        }""",
        size,
    )
    points = at_pixels(np.concatenate([QUAD_PIXELS + (n / 20, 0) for n in range(40)]))
    found = kernel.fragments({0: VALUES, "gl_Position": POSITIONS}, points)[0].reshape(-1, 2, 2, 4)
    v = (in_space(points) @ VALUES[:, 1]).reshape(-1, 2, 2)
    dx, dy = np.diff(v, axis=2), np.diff(v, axis=1)
    expected = [dx, dy, dy[:, :, :1], abs(dx[:, :1]) + abs(dy[:, :, :1])]
    assert_allclose(found, np.stack(np.broadcast_arrays(*expected), axis=-1), atol=1e-4)


@pytest.mark.parametrize(("rows", "expected"), [(1, [0, 0]), (2, [1, 0]), (3, [1, 1])])
def test_helpers_complete_the_last_quad(fragment, rows, expected):
    expression = (
        "dFdx(gl_FragCoord.x), dFdy(gl_FragCoord.y), dFdx(gl_FragCoord.y), gl_HelperInvocation"
    )
    check(shade(fragment, "", expression, QUAD[:rows], viewport=(8, 4)), [[*expected, 0, 0]] * rows)


def test_derivatives_need_quads(fragment):
    with pytest.raises(spinir.Unsupported, match="at least 4"):
        shade(lambda text: fragment(text, 2), "", "dFdx(gl_FragCoord.z)")


def test_derivatives_choose_the_level(fragment):
    declarations = "layout(binding = 0) uniform sampler2D t;\n#define UV (gl_FragCoord.xy / 8)"
    levels = [np.full((64 >> n, 64 >> n), n, np.float32) for n in range(3)]
    bindings = {0: Image(levels, sampler=Sampler(mip_filter="linear"))}
    expression = "texture(t, UV / 3).x, texture(t, UV, -2.5).x, textureQueryLod(t, UV)"
    found = shade(fragment, declarations, expression, QUAD, bindings=bindings, viewport=(8, 4))
    check(found, [[np.log2(8 / 3), 0.5, 2, 3]] * 4)


@pytest.mark.parametrize("layout", ["quads", "linear"])
def test_derivatives_in_compute_shaders(own_device, layout):
    source = f"""#extension GL_NV_compute_shader_derivatives : require
        layout(local_size_x = 4, local_size_y = 4) in;
        layout(derivative_group_{layout}NV) in;
        layout(binding = 0) buffer B {{ vec2 changes[]; }};
        void main() {{
            float i = gl_LocalInvocationIndex;
            changes[gl_LocalInvocationIndex] = vec2(dFdx(i), dFdy(i));
        }}"""
    changes = np.zeros((16, 2), np.float32)
    kernel_for(source, own_device, 4).dispatch(1, {0: changes})
    assert changes.tolist() == [[1, 4 if layout == "quads" else 2]] * 16


@pytest.mark.parametrize("kill", ["discard", "demote"])
def test_killed_fragments_and_helpers_leave_no_trace(fragment, capsys, kill):
    kernel = fragment(f"""
        layout(location = 0) out float color;
        layout(binding = 0) buffer Counts {{ uint before, after; }};
        layout(binding = 1, r32f) uniform image2D marks;
        void main() {{
            color = 1;
            gl_FragDepth = 0.25;
            atomicAdd(before, 1);
            if (gl_FragCoord.x > 1) {kill};
            color += 1;
            atomicAdd(after, 1);
            imageStore(marks, ivec2(gl_FragCoord), vec4(1));
            debugPrintfEXT("%.1f", gl_FragCoord.y);
        }}""")
    counts, marks = np.zeros(2, np.uint32), np.zeros((2, 2), np.float32)
    bindings = {0: counts, 1: marks}
    out = kernel.fragments({"gl_Position": POSITIONS}, QUAD[:3], bindings, viewport=(8, 4))
    assert out["discard"].tolist() == [False, True, False]
    assert out["color"].tolist() == [2, 0, 2]
    assert out["gl_FragDepth"].tolist() == [0.25, 0, 0.25]
    assert (counts.tolist(), marks.tolist()) == ([3, 2], [[1, 0], [1, 0]])
    assert capsys.readouterr().out == "0.5\n1.5\n"


def test_a_demoted_fragment_still_helps(fragment):
    kernel = fragment("""
        layout(location = 0) out float color;
        void main() {
            if (gl_FragCoord.x > 1) demote;
            color = dFdx(helperInvocationEXT() ? 5.0 : 2.0);
        }""")
    out = kernel.fragments({"gl_Position": POSITIONS}, QUAD, viewport=(8, 4))
    assert out[0].tolist() == [3, 0, 3, 0]
    check(out["gl_FragDepth"][::2], (QUAD @ (POSITIONS[:, 2] / POSITIONS[:, 3]))[::2])


def test_subpass_inputs_are_read_at_the_fragment(fragment):
    declaration = "layout(binding = 0, input_attachment_index = 0) uniform subpassInput last;"
    texels = np.arange(4 * 8 * 4, dtype=np.float32).reshape(4, 8, 4)
    options = {"bindings": {0: texels}, "viewport": (8, 4)}
    found = shade(fragment, declaration, "subpassLoad(last)", QUAD, **options)
    assert_array_equal(found, texels[:2, :2].reshape(4, 4))


def test_no_rows_give_no_rows(fragment):
    assert shade(fragment, "", "1", np.zeros((0, 3))).shape == (0, 4)


@pytest.mark.parametrize(
    ("inputs", "points", "message"),
    [
        ({"cont": [1, 2, 3]}, POINTS, "nothing is given for the input at location 3 (count); did"),
        ({3: [1, 2]}, POINTS, "needs an array of shape (3,), not (2,)"),
        ({3: [1, 2, -3]}, POINTS, "is uint, which cannot hold the values given"),
        ({3: [1, 2, 0.5]}, POINTS, "is uint, which cannot hold the values given"),
        ([[1, 2, 3]], POINTS, "`inputs` needs a dict, not list"),
        ({3: "abc"}, POINTS, "needs numbers"),
        ({3: [1, 2, 3]}, POINTS[:, :2], "barycentrics needs rows of 3 weights"),
        ({3: [1, 2, 3]}, [[1, 0, 0], [1, 1, 0]], "row 1 of barycentrics sums to 2"),
        ({3: [1, 2, 3], "gl_Position": np.zeros((3, 4))}, POINTS, "has a w of 0"),
    ],
)
def test_wrong_inputs_are_named(inputs, points, message):
    source = """layout(location = 3) flat in uint count;
        layout(location = 0) out uint color;
        void main() { color = count; }"""
    with pytest.raises(BindingError, match=re.escape(message)):
        kernel_for(module("frag", source), "reference").fragments(inputs, points)


def test_each_stage_has_its_own_method(vertex):
    kernel = vertex("void main() { gl_Position = vec4(0); }")
    with pytest.raises(spinir.Unsupported, match=r"run by vertices\(\), not fragments\(\)"):
        kernel.fragments({}, POINTS)
    with pytest.raises(BindingError, match="the number of vertices is unknown"):
        kernel.vertices({})
    with pytest.raises(BindingError, match="input 0 is no array"):
        kernel.vertices({0: [[1, 2], [3]]})


def test_one_point_with_rounded_weights(fragment):
    check(shade(fragment, "", "gl_BaryCoordNoPerspEXT, 0", [0.33] * 3), [[1 / 3] * 3 + [0]])


def test_an_image_and_its_sampler_in_any_form(fragment):
    texels, linear = np.array([[2, 4]], np.float32), Sampler("linear")
    declaration = "layout(binding = 0) uniform sampler2D t;"
    forms = [(texels, 4), (Image(texels), 4), ([texels, linear], 3), ((linear, Image(texels)), 3)]
    for bound, red in forms:
        found = shade(fragment, declaration, "texture(t, vec2(1.5))", QUAD, bindings={0: bound})
        check(found, [[red, 0, 0, 1]] * 4)
