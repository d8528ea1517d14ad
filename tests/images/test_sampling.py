"""Sampling against a model of the specification, which lavapipe must agree with too."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from spinir import Image, Sampler
from spinir.nir.sampler import ADDRESS_MODES, COMPARE_OPS
from support import textures
from support.textures import evaluate, mip_chain, sample, sample_cube

TRILINEAR = Sampler("linear", mip_filter="linear")


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def run(device, type, expression, image, p, q=None, extensions=""):
    declaration = f"layout(binding = 0) uniform {type} t;"
    return evaluate(device, declaration, expression, {0: image}, p, q, extensions)


def check(found, expected, tolerance=2e-5):
    assert_allclose(found, np.array(expected), atol=tolerance)


def points(rng, axes, count=48):
    return rng.uniform(-2.2, 3.2, (count, axes)).astype(np.float32)


@pytest.mark.parametrize("filter", ["nearest", "linear"])
@pytest.mark.parametrize("mode", ADDRESS_MODES)
@pytest.mark.parametrize("extents", [(7,), (3, 5), (2, 4, 3)], ids=["1D", "2D", "3D"])
def test_filters_and_address_modes(device, rng, extents, mode, filter):
    levels, axes = mip_chain(rng, extents, 1), len(extents)
    sampler = Sampler(filter, mode, border="opaque_white")
    p = np.concatenate([points(rng, axes, 24), rng.uniform(-0.2, 1.2, (24, axes))])
    expression = f"textureLod(t, p.{'xyz'[:axes]}, 0)"
    found = run(device, f"sampler{axes}D", expression, (levels[0], sampler), p)
    check(found, [sample(levels, sampler, point) for point in p])


def test_each_axis_has_its_own_mode_and_offsets_come_before_it(device, rng):
    levels = mip_chain(rng, (3, 5), 1)
    sampler = Sampler("linear", ["mirrored_repeat", "clamp_to_border"], border="opaque_black")
    p = points(rng, 2) / 2
    expression = "textureLodOffset(t, p.xy, 0, ivec2(-7, 1))"
    found = run(device, "sampler2D", expression, (levels[0], sampler), p)
    check(found, [sample(levels, sampler, point, offset=(-7, 1)) for point in p])


@pytest.mark.parametrize(
    "sampler",
    [
        Sampler(),
        TRILINEAR,
        Sampler(mip_filter="linear", lod_bias=0.75),
        Sampler("linear", min_lod=0.75, max_lod=2.25, mip_filter="linear"),
        Sampler(mag_filter="linear"),
        Sampler(min_filter="linear", mip_filter="linear"),
    ],
    ids=range(6),
)
def test_levels(device, rng, sampler):
    levels = mip_chain(rng, (6, 19), 5)
    p, lods = points(rng, 2), rng.uniform(-1, 5, 48)
    found = run(device, "sampler2D", "textureLod(t, p.xy, q.x)", (Image(levels), sampler), p, lods)
    check(found, [sample(levels, sampler, *each) for each in zip(p, lods, strict=True)], 1e-4)


def test_one_level_still_has_two_filters(device, rng):
    levels, sampler = mip_chain(rng, (4, 4), 1), Sampler(min_filter="linear")
    p, lods = points(rng, 2), rng.uniform(-1, 1, 48)
    found = run(device, "sampler2D", "textureLod(t, p.xy, q.x)", (levels[0], sampler), p, lods)
    check(found, [sample(levels, sampler, *each) for each in zip(p, lods, strict=True)])


def level_numbers(extents, count, before=()):
    """An image whose samples, filtered between levels, give the level of detail."""
    levels = mip_chain(np.random.default_rng(), extents, count, before)
    return Image([np.full_like(level, n) for n, level in enumerate(levels)], sampler=TRILINEAR)


def lod_tolerance(device):
    return 0.55 if device == "vulkan" else 2e-3  # a driver may take the largest component


def test_gradients_choose_the_level(device, rng):
    q = rng.uniform(-0.3, 0.3, (48, 4))
    image = level_numbers((16, 64), 7)
    found = run(device, "sampler2D", "textureGrad(t, p.xy, q.xy, q.zw)", image, points(rng, 2), q)
    lengths = np.linalg.norm(q.reshape(-1, 2, 2) * (64, 16), axis=2)
    check(found[:, 0], np.log2(lengths.max(axis=1)).clip(0), lod_tolerance(device))


def test_gradients_on_a_cube_are_projected(own_device, rng):
    p, q = rng.normal(size=(48, 3)), rng.normal(size=(48, 3)) / 4
    image = level_numbers((32, 32), 6, [6])
    found = run(own_device, "samplerCube", "textureGrad(t, p.xyz, q.xyz, vec3(0))", image, p, q)
    steps = [
        textures.on_cube(at + 1e-6 * by)[1] - textures.on_cube(at)[1]
        for at, by in zip(p, q, strict=True)
    ]
    check(found[:, 0], np.log2(np.linalg.norm(steps, axis=1) * 32e6).clip(0, 5), 2e-3)


def test_the_shader_may_clamp_the_level(own_device):
    expression = "textureGradClampARB(t, p.xy, vec2(0), vec2(0), p.x)"
    image, lods = level_numbers((8, 8), 4), [0, 1.5, 9]
    found = run(own_device, "sampler2D", expression, image, lods, None, "ARB_sparse_texture_clamp")
    check(found[:, 0], [0, 1.5, 3])


def test_layers_are_rounded_to_even_and_clamped(device, rng):
    levels = mip_chain(rng, (4, 6), 2, [3])
    layers = [-3, 0.4, 0.5, 0.6, 1.5, 2.4, 7, 1]
    p = np.column_stack([points(rng, 2, 8), layers])
    found = run(
        device, "sampler2DArray", "textureLod(t, p.xyz, 0.5)", (Image(levels), TRILINEAR), p
    )
    expected = [
        sample([level[layer] for level in levels], TRILINEAR, point[:2], 0.5)
        for point, layer in zip(p, [0, 0, 0, 1, 2, 2, 2, 1], strict=True)
    ]
    check(found, expected)


def test_projection(device, rng):
    levels, p = mip_chain(rng, (5, 4), 1), rng.uniform(0.5, 2, (16, 4))
    found = run(device, "sampler2D", "textureProjLod(t, p, 0)", (levels[0], TRILINEAR), p)
    check(found, [sample(levels, TRILINEAR, point[:2] / point[3]) for point in p])


@pytest.mark.parametrize("filter", ["nearest", "linear"])
def test_unnormalized_coordinates(device, rng, filter):
    levels, sampler = mip_chain(rng, (3, 2), 1), Sampler(filter, unnormalized=True)
    p = points(rng, 2)
    found = run(device, "sampler2D", "textureLod(t, p.xy, 0)", (levels[0], sampler), p)
    check(found, [sample(levels, sampler, point) for point in p])


@pytest.mark.parametrize("sampler", [Sampler(), TRILINEAR], ids=["nearest", "linear"])
def test_cubes_are_seamless(device, rng, sampler):
    levels = mip_chain(rng, (5, 5), 3, [6])
    corners = rng.choice([-1, 1], (48, 3)) * rng.uniform(0.8, 1, (48, 3))
    p, lods = np.concatenate([rng.normal(size=(80, 3)), corners]), rng.uniform(-2, 2, 128)
    found = run(
        device, "samplerCube", "textureLod(t, p.xyz, q.x)", (Image(levels), sampler), p, lods
    )
    check(found, [sample_cube(levels, sampler, *each) for each in zip(p, lods, strict=True)], 1e-4)


def test_cube_arrays(device, rng):
    (cubes,) = mip_chain(rng, (2, 2), 1, [3, 6])
    p = np.column_stack([rng.normal(size=(32, 3)), rng.integers(-1, 5, 32)])
    found = run(device, "samplerCubeArray", "textureLod(t, p, 0)", (cubes, TRILINEAR), p)
    check(found, [sample_cube([cubes[int(np.clip(x[3], 0, 2))]], TRILINEAR, x[:3]) for x in p])


@pytest.mark.parametrize("compare", COMPARE_OPS)
def test_depths_are_compared_before_they_are_filtered(device, rng, compare):
    depths = rng.integers(0, 4, (4, 5, 1)).astype(np.float32) / 4
    sampler = Sampler("linear", compare=compare)
    p = np.column_stack([points(rng, 2), rng.integers(0, 4, 48) / 4])
    image = Image(depths, "d32_sfloat", sampler=sampler)
    found = run(device, "sampler2DShadow", "textureLod(t, p.xyz, 0)", image, p)
    check(found, [sample([depths], sampler, x[:2], reference=x[2]) for x in p])


def test_the_reference_is_clamped_for_a_normalized_depth(device):
    image = Image(np.array([[0, 65535]], np.uint16), "d16", sampler=Sampler(compare="equal"))
    p = [[0.2, 0, -3], [0.7, 0, 2], [0.7, 0, 0.5]]
    assert run(device, "sampler2DShadow", "textureLod(t, p.xyz, 0)", image, p)[:, 0].tolist() == [
        1,
        1,
        0,
    ]


FOUR_OFFSETS = "ivec2[](ivec2(1, 2), ivec2(-3, 0), ivec2(0), ivec2(5))"
GATHER_STEPS = np.array([(0, 1), (1, 1), (1, 0), (0, 0)])


@pytest.mark.parametrize(
    ("expression", "steps", "component"),
    [
        ("textureGather(t, p.xy)", GATHER_STEPS, 0),
        ("textureGatherOffset(t, p.xy, ivec2(q.xy), 3)", GATHER_STEPS + (2, -3), 3),
        (
            f"textureGatherOffsets(t, p.xy, {FOUR_OFFSETS}, 1)",
            np.array([(1, 2), (-3, 0), (0, 0), (5, 5)]),
            1,
        ),
    ],
    ids=["plain", "offset", "offsets"],
)
def test_gather(device, rng, expression, steps, component):
    levels, sampler, p = mip_chain(rng, (4, 7), 2), Sampler(), points(rng, 2)
    found = run(device, "sampler2D", expression, (Image(levels), sampler), p, [(2, -3)] * len(p))
    firsts = np.floor(p * (7, 4) - 0.5).astype(int)
    check(
        found,
        [
            [textures.texel(levels[0], sampler, at)[component] for at in first + steps]
            for first in firsts
        ],
    )


def test_gather_crosses_the_seams_of_a_cube(device, rng):
    (faces,), p = mip_chain(rng, (3, 3), 1, [6]), rng.normal(size=(48, 3))
    found = run(device, "samplerCube", "textureGather(t, p.xyz, 2)", (faces, Sampler()), p)
    for row, direction in zip(found, p, strict=True):
        face, place = textures.on_cube(direction)
        first = np.floor(place * 3 - 0.5).astype(int)
        check(row, [textures.cube_texel(faces, face, first + step)[2] for step in GATHER_STEPS])


def test_gather_compares(device):
    image = Image(
        np.array([[0.1, 0.9], [0.8, 0.7]], np.float32), "d32f", sampler=Sampler(compare="less")
    )
    found = run(device, "sampler2DShadow", "textureGather(t, p.xy, p.z)", image, [[0.5, 0.5, 0.75]])
    assert found.tolist() == [[1, 0, 1, 0]]


def test_integers_and_their_border(device):
    image = np.array([[-5, 7]], np.int16), Sampler(address="clamp_to_border", border="opaque_white")
    found = run(device, "isampler2D", "textureLod(t, p.xy, 0)", image, [[0.2, 0], [0.8, 0], [2, 0]])
    assert found.tolist() == [[-5, 0, 0, 1], [7, 0, 0, 1], [1, 0, 0, 1]]


def test_any_border_colour_is_held_as_a_texel_would_be(own_device):
    image = (
        np.zeros((1, 1, 2), np.uint8),
        Sampler("linear", "clamp_to_border", border=(0.5, 3, 1, 0)),
    )
    found = run(own_device, "sampler2D", "textureLod(t, p.xy, 0)", image, [[5, 5], [1, 0.5]])
    check(found, [[0.5, 1, 0, 1], [0.25, 0.5, 0, 1]])


def test_srgb_is_decoded_before_it_is_filtered(device):
    image = Image(np.array([[[0] * 4, [255] * 4]], np.uint8), "srgb8_alpha8", sampler=TRILINEAR)
    check(
        run(device, "sampler2D", "textureLod(t, p.xy, 0)", image, [[0.5, 0.5]]), [[0.5] * 4], 4e-3
    )


@pytest.mark.parametrize("mode", ADDRESS_MODES)
def test_wild_coordinates_stay_on_the_image(own_device, mode):
    image = np.ones((3, 5), np.float32), Sampler(address=mode, border="opaque_white")
    p = [[x, y] for x in (np.nan, np.inf, -np.inf, 3e38, -1e-45) for y in (0.5, -2e9)]
    assert (run(own_device, "sampler2D", "textureLod(t, p.xy, 0)", image, p)[:, 0] == 1).all()


def test_fetch(device, rng):
    levels = mip_chain(rng, (4, 6), 3, [2])
    p = [(0, 1, 0, 0), (4, 3, 1, 0), (1, 2, 1, 1), (-1, 1, 1, 2)]
    expression = "texelFetchOffset(t, ivec3(p), int(p.w), ivec2(1, -1))"
    found = run(device, "sampler2DArray", expression, (Image(levels), Sampler()), p)
    assert_array_equal(found, [levels[lod][layer, y - 1, x + 1] for x, y, layer, lod in p])


def test_a_fetch_out_of_range_gives_zero(own_device, rng):
    image = Image(mip_chain(rng, (4, 6), 2, [2]))
    p = [
        (6, 0, 0, 0),
        (-1, 1, 0, 0),
        (0, 4, 0, 0),
        (0, 0, 2, 0),
        (3, 0, 0, 1),
        (0, 0, 0, 2),
        (0, 0, 0, -1),
    ]
    assert not run(
        own_device, "sampler2DArray", "texelFetch(t, ivec3(p), int(p.w))", image, p
    ).any()


def test_multisampled_arrays(own_device, rng):
    texels = rng.random((2, 3, 5, 4, 4), np.float32)
    p = [(4, 2, 1, 3), (1, 0, 0, 2), (1, 0, 0, 4)]
    found = run(own_device, "sampler2DMSArray", "texelFetch(t, ivec3(p), int(p.w))", texels, p)
    assert_array_equal(found, [texels[1, 2, 4, 3], texels[0, 0, 1, 2], [0] * 4])
    found = run(own_device, "sampler2DMSArray", "textureSize(t), textureSamples(t)", texels, [0])
    assert found.tolist() == [[5, 3, 2, 4]]


@pytest.mark.parametrize(
    ("type", "extents", "before", "expected"),
    [
        ("sampler3D", (2, 9, 4), (), [[4, 9, 2, 3], [1, 2, 1, 3]]),
        ("sampler2DArray", (9, 4), (5,), [[4, 9, 5, 3], [1, 2, 5, 3]]),
        ("samplerCubeArray", (8, 8), (2, 6), [[8, 8, 2, 3], [2, 2, 2, 3]]),
    ],
)
def test_queries(device, rng, type, extents, before, expected):
    image = Image(mip_chain(rng, extents, 3, before), sampler=Sampler())
    found = run(device, type, "textureSize(t, int(p.x)), textureQueryLevels(t)", image, [0, 2])
    assert found.tolist() == expected


def test_arrays_of_separate_images_and_samplers_may_be_of_any_kinds(device, rng):
    floats = mip_chain(rng, (4, 4), 3)
    small = rng.integers(0, 65536, (2, 3, 4), np.uint16)
    models = [floats, [small / 65535], floats[1:2]]
    samplers = [TRILINEAR, Sampler(address="clamp_to_edge")]
    declarations = """
        layout(binding = 0) uniform texture2D images[3];
        layout(binding = 1) uniform sampler samplers[2];"""
    pair = "sampler2D(images[nonuniformEXT(int(q.x))], samplers[nonuniformEXT(int(q.y))])"
    p, q = points(rng, 2), rng.integers(0, (3, 2), (48, 2))
    bindings = {"images": [Image(floats), small, floats[1]], "samplers": samplers}
    found = evaluate(
        device, declarations, f"textureLod(nonuniformEXT({pair}), p.xy, 0.25)", bindings, p, q
    )
    check(
        found,
        [sample(models[i], samplers[s], x, 0.25) for x, (i, s) in zip(p, q, strict=True)],
        1e-4,
    )


def test_a_runtime_array_reads_zero_past_its_end(own_device):
    images = [(np.full((1, 1, 4), n, np.float32), Sampler()) for n in (3, 4)]
    declaration = "layout(binding = 0) uniform sampler2D t[];"
    expression = "textureLod(t[nonuniformEXT(int(p.x))], p.xy, 0)"
    assert evaluate(own_device, declaration, expression, {0: images}, [1, 0, 2, -1])[
        :, 3
    ].tolist() == [4, 3, 0, 0]


def test_every_texel_is_resident(own_device):
    expression = "sparseTexelsResidentARB(sparseTexelFetchARB(t, ivec2(0), 0, q)) ? q : vec4(9)"
    image = np.full((1, 1), 2, np.float32)
    assert run(
        own_device, "sampler2D", expression, image, [0], None, "ARB_sparse_texture2"
    ).tolist() == [[2, 0, 0, 1]]


def test_a_bindless_array_may_have_holes_and_several_types(own_device):
    declarations = """
        layout(binding = 0) uniform sampler2D flats[];
        layout(binding = 0) uniform usampler3D volumes[];"""
    index = "nonuniformEXT(int(p.x))"
    expression = (
        f"textureLod(flats[{index}], p.xy, 0).x, textureLod(volumes[{index}], p.xyz, 0).xx, 0"
    )
    volume, flat = np.full((5, 5, 5), 3, np.uint8), np.full((1, 1), 2, np.float32)
    images = [(volume, Sampler()), None, (flat, Sampler())]
    found = evaluate(own_device, declarations, expression, {0: images}, [0, 1, 2])
    assert found[:, :2].tolist() == [[0, 3], [0, 0], [2, 0]]
