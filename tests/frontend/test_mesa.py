"""What Mesa's patches ask for, without their faults, and agreement with what Mesa prints."""

import re
from collections import Counter

import numpy as np
import pytest

import spinir
from spinir.nir import cfg, system_values
from spinir.nir.builder import Builder
from spinir.spirv.assembler import assemble
from support import shared, spirv_dis
from support.running import glsl, zeros

BALLOT = """#version 460
    #extension GL_ARB_shader_ballot : require
    #extension GL_ARB_gpu_shader_int64 : require
    layout(binding = 0) buffer B { uint64_t bits; dvec2 wide; };
    void main() {
        bits = ballotARB(gl_SubGroupInvocationARB < gl_SubGroupSizeARB) ^ gl_SubGroupEqMaskARB
            ^ gl_SubGroupGeMaskARB ^ gl_SubGroupGtMaskARB ^ gl_SubGroupLeMaskARB
            ^ gl_SubGroupLtMaskARB ^ readFirstInvocationARB(uint(bits))
            ^ readInvocationARB(uint(bits), 1);
    }"""
VOTE = """#version 460
    #extension GL_ARB_shader_group_vote : require
    layout(binding = 0) buffer B { bool x; };
    void main() { x = allInvocationsARB(x) ^^ anyInvocationARB(x) ^^ allInvocationsEqualARB(x); }"""
DEVICE = """#version 460
    #extension GL_EXT_device_group : require
    layout(binding = 0) buffer B { int x; };
    void main() { x = gl_DeviceIndex; }"""
IMAGE = "layout(binding = 0, {}) uniform {} image; void main() {{ imageSize(image); }}"
EXPLICIT = """#version 460
    #extension GL_AMD_shader_explicit_vertex_parameter : require
    layout(location = 0) __explicitInterpAMD in vec4 tint;
    layout(location = 1) flat in int which;
    layout(location = 0) out vec4 color;
    void main() {{ color = vec4({}); }}"""


def ops_of(shader):
    return Counter(instr.op.name for instr in cfg.instructions(shader.main))


def lowered(module, **options):
    shader = spinir.load(module)
    spinir.run_pass(shader, "lower_system_values", **options)
    spinir.validate(shader)
    return shader


def explicit(expression="interpolateAtVertexAMD(tint, 2)"):
    return glsl(EXPLICIT.format(expression), "-S", "frag")


def test_the_examples_agree_with_mesa():
    # Mesa 24.1 reaches buffers through descriptors, and its derivatives are ALU ops.
    ours_differ = re.compile(r"@((load|store|copy)_deref|.*vulkan.*|load_param|ddx)")

    def names(text):
        found = re.findall(r"@\w+|SYSTEM_VALUE_\w+|INTERP_MODE_EXPLICIT", text)
        return Counter(name for name in found if not ours_differ.fullmatch(name))

    paths = sorted(shared("mesa/examples").glob("*.spv"))
    assert len(paths) == 14
    for path in paths:
        assert names(str(spinir.load(path))) == names(path.with_suffix(".nir").read_text()), path


@pytest.mark.parametrize(
    ("source", "capability"),
    [
        (BALLOT, "SubgroupBallotKHR"),
        (VOTE, "SubgroupVoteKHR"),
        (DEVICE, "DeviceGroup"),
        (IMAGE.format("rgba8", "image2DMSArray"), "ImageMSArray"),
        (IMAGE.format("rg16f", "image2D"), "StorageImageExtendedFormats"),
    ],
)
def test_a_profile_needs_exactly_what_is_declared(source, capability):
    module = glsl(source)
    plain = spinir.load(module)
    exact = spinir.Profile(capabilities=plain.capabilities, extensions=plain.extensions)
    assert str(spinir.load(module, profile=exact)) == str(plain)
    others = {*plain.capabilities, "SubgroupBallotKHR", "SubgroupVoteKHR"} - {capability}
    lacking = spinir.Profile(capabilities=others, extensions=plain.extensions)
    with pytest.raises(spinir.Unsupported, match=f"lacks the capability {capability}\n"):
        spinir.load(module, profile=lacking)


def test_an_amd_instruction_set_needs_its_extension():
    with pytest.raises(spinir.Unsupported, match="SPV_AMD_shader_explicit_vertex_parameter"):
        spinir.load(explicit(), profile=spinir.Profile(capabilities={"Shader"}))


def test_the_khr_ballot_and_vote_instructions():
    masks = {f"load_subgroup_{kind}_mask" for kind in ("eq", "ge", "gt", "le", "lt")}
    lanes = {"load_subgroup_size", "load_subgroup_invocation"}
    reads = {"ballot", "read_invocation", "read_first_invocation"}
    assert masks | lanes | reads <= ops_of(lowered(glsl(BALLOT))).keys()
    assert {"vote_all", "vote_any", "vote_ieq"} <= ops_of(lowered(glsl(VOTE))).keys()


def test_a_ballot_has_128_lanes_and_a_broadcast_any_width():
    source = """#extension GL_EXT_shader_subgroup_extended_types_int64 : require
        layout(local_size_x = 256) in;
        layout(binding = 0) buffer B { uvec4 bits; uint64_t wide; uint count, id; };
        void main() {
            uvec4 ballot = subgroupBallot(gl_SubgroupInvocationID % 32 == 1);
            uint64_t read = subgroupBroadcast(uint64_t(gl_SubgroupInvocationID) << 32, 100);
            if (gl_LocalInvocationIndex == 255) {
                bits = ballot; wide = read; count = gl_NumSubgroups; id = gl_SubgroupID;
            }
        }"""
    out = zeros(8)
    spinir.compile(glsl(source), device="reference", subgroup_size=128).dispatch(1, {0: out})
    assert out.tolist() == [2, 2, 2, 2, 0, 100, 2, 1]


def test_the_device_index_is_an_intrinsic_or_zero():
    assert ops_of(lowered(glsl(DEVICE)))["load_device_index"] == 1
    assert not ops_of(lowered(glsl(DEVICE), lower_device_index_to_zero=True))["load_device_index"]
    out = np.zeros(1, np.int32)
    spinir.compile(glsl(DEVICE), device="reference").dispatch(1, {0: out}, device_index=3)
    assert out[0] == 3


def test_the_table_of_system_values_goes_both_ways():
    shader = spinir.load(glsl(DEVICE))
    b = Builder(shader, shader.main)
    for builtin, value in system_values.BY_BUILTIN.items():
        found = system_values.loaded_by(b.emit(value.op, [], attrs=value.attrs))
        assert found.name == value.name, builtin


def test_the_seven_amd_barycentrics():
    places = ("", "Centroid", "Sample")
    names = [f"{kind}{place}" for kind in ("Smooth", "NoPersp") for place in places]
    total = " + ".join([f"gl_BaryCoord{name}AMD.x" for name in [*names, "PullModel"]])
    shader = lowered(explicit(total))
    loads = [
        (instr.op.name.removeprefix("load_barycentric_"), instr.str_attr("interp_mode"))
        for instr in cfg.instructions(shader.main)
        if "barycentric" in instr.op.name
    ]
    places, modes = ("pixel", "centroid", "sample"), ("smooth", "noperspective")
    assert loads == [*[(place, mode) for mode in modes for place in places], ("model", "")]


@pytest.mark.parametrize(("index", "picker"), [("2", "mov"), ("which", "vector_extract")])
def test_a_component_is_picked_from_the_whole_vertex_parameter(index, picker):
    shader = spinir.load(explicit(f"interpolateAtVertexAMD(tint[{index}], 1)"))
    instrs = cfg.instructions(shader.main)
    (fetch,) = [instr for instr in instrs if instr.op.name == "interp_deref_at_vertex"]
    assert (fetch.a.var.name, fetch.shape.components, fetch.b.imm) == ("tint", 4, 1)
    assert [instr.op.name for instr in instrs if fetch in instr.srcs] == [picker]
    assert "InterpolationFunction" not in shader.capabilities


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("InterpolateAtVertexAMD %tint", "!2 %tint", "has no instruction 2"),
        ("AMD %tint %uint_2", "AMD %tint !1 !1", "too many operands"),
        ("InterpolateAtVertexAMD %tint %uint_2", "!1 %tint", "too few operands"),
        ("AMD %tint", "AMD %color", "needs a pointer to an input"),
        ("AMD %tint %uint_2", "AMD %tint %which", "needs a constant"),
        ("OpConstant %uint 2", "OpConstant %uint 3", "must be 0, 1 or 2, but is 3"),
        ("OpEntryPoint Fragment", "OpEntryPoint Vertex", "only a fragment shader"),
    ],
)
def test_a_wrong_vertex_parameter_is_an_error(old, new, cause):
    text = spirv_dis(explicit())
    assert old in text
    with pytest.raises(spinir.InvalidShader, match=cause):
        spinir.load(assemble(text.replace(old, new)))
