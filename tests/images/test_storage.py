"""Storage images and texel buffers, and what may be bound to an image."""

import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import spinir
from spinir import BindingError, Image, Sampler
from support.running import kernel_for
from support.textures import evaluate, mip_chain


def shader(declarations, body, extensions=""):
    required = "".join(f"#extension GL_{name} : require\n" for name in extensions.split())
    return f"""{required}
        layout(local_size_x = 1) in;
        {declarations}
        void main() {{ ivec3 at = ivec3(gl_WorkGroupID); {body} }}"""


@pytest.mark.parametrize(
    ("type", "shape", "groups", "coord"),
    [
        ("image1D", (5,), 5, "at.x"),
        ("imageBuffer", (5,), 5, "at.x"),
        ("image1DArray", (2, 5), (5, 2), "at.xy"),
        ("image2D", (2, 5), (5, 2), "at.xy"),
        ("image2DArray", (3, 2, 5), (5, 2, 3), "at"),
        ("image3D", (3, 2, 5), (5, 2, 3), "at"),
        ("imageCube", (6, 2, 2), (2, 2, 6), "at"),
        ("imageCubeArray", (2, 6, 2, 2), (2, 2, 12), "at"),
    ],
)
def test_loads_and_stores_work_in_place(device, type, shape, groups, coord):
    source = shader(
        f"layout(binding = 0, rgba32i) uniform i{type} image;",
        f"imageStore(image, {coord}, imageLoad(image, {coord}) + ivec4(at, 1000));",
    )
    before = np.arange(np.prod(shape) * 4, dtype=np.int32).reshape(*shape, 4)
    texels = before.copy()
    kernel_for(source, device).dispatch(groups, {0: texels})
    width, height, depth = [*np.atleast_1d(groups), 1, 1][:3]
    added = [(x, y, z, 1000) for z in range(depth) for y in range(height) for x in range(width)]
    assert_array_equal((texels - before).reshape(-1, 4), added)


def test_out_of_range_reads_zero_and_writes_nothing(own_device):
    source = shader(
        "layout(binding = 0, r32ui) uniform uimage2D a;"
        "layout(binding = 1, r32ui) uniform uimage2D b;",
        "imageStore(b, at.xy, imageLoad(a, at.xy - 1)); imageStore(b, ivec2(-1, 1), uvec4(9));",
    )
    a, b = np.array([[1, 2]], np.uint32), np.full((3, 4), 7, np.uint32)
    kernel_for(source, own_device).dispatch((6, 2), {0: a, 1: b})
    assert b.tolist() == [[0, 0, 0, 0], [0, 1, 2, 0], [7, 7, 7, 7]]


def test_multisampled_storage(own_device):
    source = shader(
        "layout(binding = 0, r32i) uniform iimage2DMSArray image;",
        "imageStore(image, at, 1, ivec4(imageSize(image).z * 10 + imageSamples(image)));"
        "imageAtomicAdd(image, at, 0, at.x + 10 * at.z);",
    )
    texels = np.zeros((3, 1, 2, 2), np.int32)
    kernel_for(source, own_device).dispatch((2, 1, 3), {0: texels})
    assert texels[:, 0].tolist() == [[[z * 10 + x, 32] for x in range(2)] for z in range(3)]


def test_atomics(device):
    source = shader(
        "layout(binding = 0, r32i) uniform iimage1D image;",
        """imageAtomicAdd(image, 0, at.x); imageAtomicMin(image, 1, -at.x);
        imageAtomicOr(image, 2, 1 << at.x);
        if (imageAtomicCompSwap(image, 3, 0, 5) == 0) imageAtomicAdd(image, 4, 1);""",
    )
    texels = np.zeros(5, np.int32)
    kernel_for(source, device).dispatch(10, {0: texels})
    assert texels.tolist() == [45, -9, 1023, 5, 1]


def test_64_bit_texels(own_device):
    source = shader(
        "layout(binding = 0, r64ui) uniform u64image1D image;",
        "imageAtomicMax(image, 0, imageLoad(image, 1).x + uint64_t(at.x));",
        "EXT_shader_image_int64",
    )
    texels = np.array([0, 1 << 40], np.uint64)
    kernel_for(source, own_device).dispatch(4, {0: texels})
    assert texels[0] == (1 << 40) + 3


def test_an_array_of_images_in_several_formats(own_device):
    source = shader(
        "layout(binding = 0) writeonly uniform image2D images[3];",
        "imageStore(images[at.x], imageSize(images[at.x]) - 1, vec4(1, 0.5, 0, 1));",
    )
    images = [
        np.zeros((1, 2, 4), np.uint8),
        np.zeros((2, 1), np.float16),
        np.zeros((1, 1, 4), np.uint8),
    ]
    kernel_for(source, own_device).dispatch(4, {0: [*images[:2], Image(images[2], "bgra8")]})
    assert images[0].tolist() == [[[0, 0, 0, 0], [255, 128, 0, 255]]]
    assert images[1].tolist() == [[0], [1]]
    assert images[2].tolist() == [[[0, 128, 255, 255]]]


def test_a_uniform_texel_buffer_takes_any_shape_once_it_has_a_format(device):
    declaration = "layout(binding = 0) uniform textureBuffer t;"
    expression = "texelFetch(t, int(p.x)).xy, textureSize(t), 0"
    image = Image(np.arange(6, dtype=np.float16), "rg16f")
    found = evaluate(
        device, declaration, expression, {0: image}, [2], None, "EXT_samplerless_texture_functions"
    )
    assert found.tolist() == [[4, 5, 3, 0]]


def test_levels_are_written_in_place_only_when_packed(own_device):
    source = shader(
        "layout(binding = 0, rgba32f) uniform image2D image;",
        "imageStoreLodAMD(image, ivec2(0), 1, imageLoadLodAMD(image, ivec2(1), 0));",
        "AMD_shader_image_load_store_lod",
    )
    kernel = kernel_for(source, own_device)
    image = Image([level[::-1].copy() for level in mip_chain(np.random.default_rng(1), (2, 2), 2)])
    packed = image.packed()
    kernel.dispatch(1, {0: packed})
    assert_array_equal(packed.levels[1][0, 0], image.array[1, 1])
    with pytest.raises(BindingError, match=r"bind image.packed\(\)"):
        kernel.dispatch(1, {0: Image([packed.array, np.zeros((1, 1, 4), np.float32)])})


def test_one_kernel_follows_changes_of_size_format_and_content(own_device):
    source = shader(
        "layout(binding = 0) uniform sampler1D t; layout(binding = 1) buffer B { float r; };",
        "r = textureLod(t, 0.99, 1).x;",
    )
    kernel, result = kernel_for(source, own_device), np.zeros(1, np.float32)
    mips = [np.zeros(2, np.float32), np.zeros(1, np.float32)]
    for value, image in enumerate(
        [np.arange(1, dtype="f4"), np.arange(2, dtype="f4"), np.arange(3, dtype="f2"), Image(mips)]
    ):
        mips[1][0] = value
        kernel.dispatch(1, {0: (image, Sampler()), 1: result})
        assert result[0] == value


HANDLES_THAT_TRAVEL = """
    OpCapability Shader
    OpCapability Image1D
    OpMemoryModel Logical GLSL450
    OpEntryPoint GLCompute %main "main" %id
    OpExecutionMode %main LocalSize 3 1 1
    OpDecorate %id BuiltIn LocalInvocationIndex
    OpDecorate %single DescriptorSet 0
    OpDecorate %single Binding 0
    OpDecorate %pair DescriptorSet 0
    OpDecorate %pair Binding 1
    %void = OpTypeVoid
    %fn = OpTypeFunction %void
    %bool = OpTypeBool
    %uint = OpTypeInt 32 0
    %zero = OpConstant %uint 0
    %two = OpConstant %uint 2
    %image = OpTypeImage %uint 1D 0 0 0 2 R32ui
    %images = OpTypeArray %image %two
    %to_image = OpTypePointer UniformConstant %image
    %to_images = OpTypePointer UniformConstant %images
    %to_local = OpTypePointer Function %image
    %to_input = OpTypePointer Input %uint
    %id = OpVariable %to_input Input
    %single = OpVariable %to_image UniformConstant
    %pair = OpVariable %to_images UniformConstant
    %main = OpFunction %void None %fn
    %entry = OpLabel
    %local = OpVariable %to_local Function
    %i = OpLoad %uint %id
    %first = OpLoad %image %single
    %in_pair = OpULessThan %bool %i %two
    OpSelectionMerge %merge None
    OpBranchConditional %in_pair %then %merge
    %then = OpLabel
    %element = OpAccessChain %to_image %pair %i
    %second = OpLoad %image %element
    OpBranch %merge
    %merge = OpLabel
    %picked = OpPhi %image %first %entry %second %then
    OpStore %local %picked
    %loaded = OpLoad %image %local
    OpImageWrite %loaded %zero %i
    OpReturn
    OpFunctionEnd
"""


def test_images_may_pass_through_phis_and_locals(own_device):
    texels = np.full((3, 1), 9, np.uint32)
    kernel = spinir.compile(HANDLES_THAT_TRAVEL.encode(), device=own_device)
    kernel.dispatch(1, {0: texels[2], 1: [texels[0], texels[1]]})
    assert texels.tolist() == [[0], [1], [2]]


def zeros(*shape, dtype=np.float32):
    return np.zeros(shape, dtype)


def frozen(array):
    array.flags.writeable = False
    return array


STORE = "layout(binding = 0, rgba8) uniform image2D t;", "imageStore(t, at.xy, vec4(0));"
RESULT = "layout(binding = 1) buffer B { vec4 r; };"


def sampled(type, arguments="vec2(0), 0"):
    return (
        f"layout(binding = 0) uniform {type} t; {RESULT}",
        f"r = vec4(textureLod(t, {arguments}));",
    )


@pytest.mark.parametrize(
    ("source", "bound", "message"),
    [
        (STORE, zeros(2, 2, 4), "R8G8B8A8_UNORM needs an array of uint8, not float32"),
        (STORE, zeros(2, 2, 3, dtype="u1"), "shape [height, width, 4], not uint8[2, 2, 3]"),
        (STORE, zeros(0, 2, 4, dtype="u1"), "an image cannot be empty"),
        (STORE, frozen(zeros(2, 2, 4, dtype="u1")), "the array is read-only"),
        (STORE, zeros(2, 4, 4, dtype="u1")[:, ::2], "the array is not contiguous"),
        (STORE, Image(zeros(2, 2, 4), "rgba32f"), "the shader declares R8G8B8A8_UNORM"),
        (STORE, Image(zeros(2, 2, dtype="u4"), "r32ui"), "texels are float, which R32_UINT cannot"),
        (STORE, Image(zeros(2, 2, dtype="u4"), "rgb9e5"), "can only be read"),
        (STORE, Sampler(), "needs an array in host memory, not a Sampler"),
        (
            sampled("sampler2D"),
            (zeros(2, 2, dtype="f8"), Sampler()),
            "convert the array to float32",
        ),
        (sampled("sampler2D"), (zeros(2), Sampler()), "[height, width, up to 4 channels]"),
        (sampled("sampler2D"), Image([zeros(4, 2), zeros(2, 2)]), "level 1 must be float32[2, 1]"),
        (sampled("sampler2D"), Image([zeros(1, 1)] * 2), "has at most 1 levels"),
        (
            sampled("usampler2D"),
            (zeros(2, 2, dtype="u1"), Sampler("linear")),
            "R8_UINT is an integer",
        ),
        (sampled("sampler2DShadow", "vec3(0), 0"), (zeros(2, 2), Sampler()), "has no `compare`"),
        (sampled("samplerCube", "vec3(1), 0"), (zeros(5, 2, 2), Sampler()), "six square faces"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_image_is_named_with_its_fault(source, bound, message):
    with pytest.raises(BindingError, match=rf"binding 0 \(t\).*{re.escape(message)}"):
        kernel_for(shader(*source), "reference").dispatch(1, {0: bound, 1: zeros(4)})


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Image(zeros(1), "rgba9"), "'rgba9' is not a texel format"),
        (lambda: Image([[1, 2]]), "not a list"),
        (lambda: Sampler("cubic"), "filter is one of nearest, linear; not 'cubic'"),
        (lambda: Sampler(address="wrap"), "address is one of repeat, "),
        (lambda: Sampler(min_lod=2, max_lod=1), "is above max_lod"),
        (lambda: Sampler(address="repeat", unnormalized=True), "clamp_to_edge or clamp_to_border"),
    ],
)
def test_wrong_arguments(make, message):
    with pytest.raises(BindingError, match=message):
        make()


def test_a_buffer_and_an_image_cannot_share_a_binding():
    source = shader(STORE[0] + RESULT.replace("1", "0"), "imageStore(t, at.xy, r);")
    with pytest.raises(spinir.Unsupported, match="both a buffer and an image"):
        kernel_for(source, "reference")
