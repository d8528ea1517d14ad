"""Subgroup operations that are built from others give what the originals give on `reference`."""

import dataclasses

import numpy as np
import pytest

import spinir
from spinir.nir import cfg
from spinir.passes.lower_subgroups import OPTIONS
from support import sample, sampling, spirv_val
from support.comparing.rivals import SIZES, Lavapipe
from support.comparing.subgroups import subgroup_cases
from support.lowering import SUBGROUP_PROFILES, device, lowered, with_subgroups
from support.running import glsl

UNTYPED, TYPED = subgroup_cases()
CASES = {case.name: case for case in UNTYPED + TYPED}
OPERATIONS = " ".join(
    f"subgroupSupportedOperations=VK_SUBGROUP_FEATURE_{name}_BIT"
    for name in "VOTE BALLOT ARITHMETIC CLUSTERED SHUFFLE SHUFFLE_RELATIVE QUAD".split()
)
NUMBERS = """shaderInt8 shaderInt16 shaderInt64 shaderFloat16 shaderFloat64
    storageBuffer8BitAccess storageBuffer16BitAccess VK_KHR_8bit_storage"""
PROFILES = SUBGROUP_PROFILES | {
    "vote": with_subgroups("Vote"),
    "no-extended-types": device(1, f"{OPERATIONS} {NUMBERS}"),
    "no-narrow": with_subgroups("Ballot", "Shuffle", lacking=["Int8", "Int16"]),
}
PINNED = [
    ("ballots-uint", "vote"),
    ("ballots-uint", "khr"),
    ("before_core-uint", "core"),
    ("amd-uint", "ballot-shuffle"),
    ("arithmetic-int8_t", "no-extended-types"),
    ("movement-float16_t", "khr"),
    ("movement-int64_t", "arithmetic"),
    ("arithmetic-bool", "ballot"),
]
PAIRS = [(case, profile) for case in CASES for profile in PROFILES]


@pytest.fixture(scope="module")
def driver():
    rival = Lavapipe()
    yield rival
    rival.close()


def differences(case, expected, found):
    pairs = zip(case.calls, expected[2], found[2], strict=True)
    return [call for call, ours, theirs in pairs if (ours != theirs).any()]


@pytest.mark.parametrize(("name", "profile"), dict.fromkeys(PINNED + sample(PAIRS, 2)))
def test_under_divergence(driver, name, profile):
    case, seed = CASES[name], PAIRS.index((name, profile))
    original = case.dispatch(seed)
    changed = dataclasses.replace(original, module=lowered(original.module, PROFILES[profile]))
    size = SIZES[seed % len(SIZES)]
    assert differences(case, original.run("reference", size), changed.run("cpu", size)) == []
    expected = original.run("reference", 4)
    if profile != "vote" or not case.type.startswith(("vec", "ivec")):
        # Else lavapipe cuts the loops short, as it does any that run 65,535 times in all.
        assert differences(case, expected, driver.run(changed, 4)) == []
    if profile not in ("vote", "ballot"):  # a loop over bits takes the interpreter minutes
        if sampling.whole or not case.name.startswith("arithmetic"):
            assert differences(case, expected, changed.run("reference", 4)) == []


def ops_of(shader):
    return {i.op.name for function in shader.functions for i in cfg.instructions(function)}


@pytest.mark.parametrize(("name", "options", "gone"), [
    ("ballots-uint", "elect inverse_ballot vote", "elect inverse_ballot vote_all vote_any"),
    ("ballots-uint", "subgroup_masks ballot_bit_count_to_mbcnt_amd", "ballot_bit_count_exclusive"),
    ("movement-uint", "relative_shuffle rotate_to_shuffle quad", "rotate quad_broadcast"),
    ("movement-ivec2", "shuffle vote_eq read_first_invocation to_scalar", "shuffle vote_ieq"),
    ("movement-double", "shuffle_to_32bit vote_feq read_invocation_to_cond", "vote_feq"),
    ("movement-bool", "boolean_shuffle vote_bool_eq", "shuffle quad_broadcast vote_ieq"),
    ("arithmetic-bool", "boolean_reduce", "reduce exclusive_scan"),
    ("arithmetic-float", "reduce", "reduce inclusive_scan exclusive_scan"),
])  # fmt: skip
def test_mesa_options(name, options, gone):
    size = (0, 8, 64)[len(options) % 3]
    case, switches = CASES[name], {f"lower_{word}": True for word in options.split()}
    original = case.dispatch(1)
    shader = spinir.load(original.module)
    assert ops_of(shader) >= set(gone.split())
    assert spinir.run_pass(
        shader, "lower_subgroups", subgroup_size=size, ballot_bit_size=64, **switches
    )
    spinir.validate(shader)
    assert ops_of(shader).isdisjoint(gone.split())
    changed = dataclasses.replace(original, module=spinir.to_spirv(shader))
    assert spirv_val(changed.module, "--target-env", "vulkan1.1") == ""
    size = size or 16
    assert differences(case, original.run("reference", size), changed.run("cpu", size)) == []


def test_no_option_changes_nothing_and_all_together_end():
    shader = spinir.load(CASES["movement-bool"].dispatch(0).module)
    assert not spinir.run_pass(shader, "lower_subgroups")
    switches = {name: True for name in OPTIONS if name.startswith("lower_")}
    assert spinir.run_pass(shader, "lower_subgroups", **switches)
    spinir.validate(shader)
    with pytest.raises(spinir.Error, match="power of two up to 32"):
        spinir.run_pass(shader, "lower_subgroups", subgroup_size=64, ballot_bit_size=32)


def test_subgroups_of_one_lane_need_no_capability():
    case = CASES["arithmetic-int"]
    original, profile = case.dispatch(0), with_subgroups(lacking=["GroupNonUniform"])
    profile.options["subgroup_size"] = 1
    changed = dataclasses.replace(original, module=lowered(original.module, profile))
    assert differences(case, original.run("reference", 1), changed.run("cpu", 32)) == []


def test_only_what_is_lacking_is_rewritten():
    profile = with_subgroups("Vote", "Ballot", "Shuffle", "Quad")
    left = ops_of(spinir.load(lowered(CASES["movement-uint"].dispatch(0).module, profile)))
    assert left >= {"quad_swap_diagonal", "shuffle_xor", "vote_ieq", "read_first_invocation"}
    assert left.isdisjoint({"rotate", "shuffle_up"})


VERTEX = """#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(location = 0) in float x;
void main() { gl_Position = vec4(subgroupAdd(x)); }
"""


def test_a_stage_without_core_operations_gets_the_older_ones(tools_on_path, tmp_path):
    (path := tmp_path / "a.vert").write_text(VERTEX)
    with pytest.raises(spinir.Unsupported, match="subgroup operation in the vertex stage"):
        lowered(path, device(1, OPERATIONS))
    module = lowered(path, device(1, f"{OPERATIONS} VK_EXT_shader_subgroup_ballot"))
    assert set(spinir.load(module).capabilities) == {"Shader", "SubgroupBallotKHR"}


def test_votes_alone_compare_numbers():
    module = glsl("""#version 450
        #extension GL_KHR_shader_subgroup_vote : require
        layout(local_size_x = 16) in;
        layout(binding = 0) buffer B { float x[16]; uint same[16]; };
        void main() {
            uint i = gl_LocalInvocationIndex;
            same[i] = uint(subgroupAllEqual(x[i]));
            same[i] += 2u * uint(subgroupAllEqual(floatBitsToUint(x[i])));
        }""")
    profile = spinir.Profile(
        {"Shader", "SubgroupVoteKHR"},
        {"SPV_KHR_subgroup_vote", "SPV_KHR_storage_buffer_storage_class"},
    )
    data = np.float32([1, 1, 1, 1, 0, -0.0, 0, 0, 1, 1, 2, 1, *[np.nan] * 4, *[0] * 16])
    spinir.compile(lowered(module, profile), subgroup_size=4).dispatch(1, {0: data})
    assert list(data[16::4].view(np.uint32)) == [3, 1, 0, 2]
