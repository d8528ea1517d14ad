"""The analysis of needed capabilities, against spirv-val."""

import random

import pytest

from spinir.errors import InvalidShader
from spinir.interface.needs import Needs
from spinir.interface.survey import Survey
from spinir.spirv import opcodes as spv
from support import corpus_modules, ggml_shaders, sample, spirv_as, spirv_val

GGML_FLAGS = ["--target-env", "vulkan1.3", "--scalar-block-layout"]


def real_modules(corpus_count, ggml_count):
    for module in sample(corpus_modules(), corpus_count):
        yield module.name, module.binary(), module.spirv_val_flags
    for path in sample(ggml_shaders(), ggml_count):
        yield path.name, path.read_bytes(), GGML_FLAGS


def without(needs, names):
    module, data = needs.module, needs.module.data
    for word in reversed(module.where_any([spv.OpCapability, spv.OpExtension])):
        is_extension = module.opcode(word) == spv.OpExtension
        name = module.string(word, 1) if is_extension else module.enumerant(word, 1, "Capability")
        if name in names:
            data = data[: 4 * word] + data[4 * (word + module.count(word)) :]
    return data


def with_capabilities(data, *names):
    declarations = spirv_as("".join(f"OpCapability {name}\n" for name in names))[20:]
    return data[:20] + declarations + data[20:]


def test_real_modules_lack_nothing_and_stay_valid_without_what_is_unused():
    stripped = 0
    for name, data, flags in real_modules(150, 30):
        needs = Needs(data)
        assert not needs.missing_capabilities + needs.missing_extensions, name
        if unused := needs.unused_capabilities + needs.unused_extensions:
            stripped += 1
            assert not spirv_val(without(needs, unused), *flags), (name, unused)
    assert stripped


def test_narrow_arithmetic_is_called_for_exactly_when_spirv_val_wants_it():
    outcomes = set()
    for path in sample(ggml_shaders(), 25):
        needs = Needs(with_capabilities(path.read_bytes(), "Int8", "Int16", "Float16"))
        for capability in ("Int8", "Int16", "Float16"):
            is_unused = capability in needs.unused_capabilities
            lacking = without(needs, [capability])
            assert is_unused == (not spirv_val(lacking, *GGML_FLAGS)), (path.name, capability)
            assert is_unused == (capability not in Needs(lacking).missing_capabilities)
            outcomes.add((capability, is_unused))
    assert len(outcomes) == 6


def test_whatever_is_missing_is_named():
    """Take away each capability of a module in turn."""
    for name, data, flags in real_modules(40, 0):
        needs = Needs(data)
        for capability in needs.capabilities.keys() - {"Shader", "Kernel", "Groups"}:
            lacking = without(needs, [capability])
            if Needs(lacking).missing_capabilities:
                assert spirv_val(lacking, *flags), (name, capability)


def compute(head, declarations="", code=""):
    return spirv_as(
        f"""
        OpCapability Shader
        {head}
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main"
        OpExecutionMode %main LocalSize 1 1 1
        %void = OpTypeVoid
        %fn = OpTypeFunction %void
        %bool = OpTypeBool
        %uint = OpTypeInt 32 0
        %three = OpConstant %uint 3
        {declarations}
        %main = OpFunction %void None %fn
        %entry = OpLabel
        {code}
        OpReturn
        OpFunctionEnd
        """,
        "--target-env",
        "spv1.3",
    )


def test_a_capability_that_alone_implies_a_used_one_is_kept():
    elect = "%x = OpGroupNonUniformElect %bool %three"
    vote = "OpCapability GroupNonUniformVote\n"
    assert Needs(compute(vote, code=elect)).unused_capabilities == []
    both = Needs(compute(vote + "OpCapability GroupNonUniform", code=elect))
    assert both.unused_capabilities == ["GroupNonUniformVote"]


def test_extensions_follow_their_capabilities():
    head = 'OpCapability SubgroupVoteKHR\nOpExtension "SPV_KHR_subgroup_vote"\nOpExtension "SPV_X"'
    assert Needs(compute(head)).unused_extensions == ["SPV_KHR_subgroup_vote"]
    vote = {"declarations": "%t = OpConstantTrue %bool", "code": "%x = OpSubgroupAllKHR %bool %t"}
    assert Needs(compute(head, **vote)).unused_extensions == []
    bare = Needs(compute("", **vote))
    assert bare.missing_capabilities == ["SubgroupVoteKHR"]
    assert bare.missing_extensions == ["SPV_KHR_subgroup_vote"]


def test_a_truncated_module_is_invalid():
    with pytest.raises(InvalidShader, match=r"word \d+: error: an instruction of 5 words"):
        Needs(compute("")[:-24])


def test_damaged_modules_give_an_answer_or_an_error():
    chance = random.Random(0)
    answered = 0
    for _, data, _ in real_modules(60, 0):
        for _ in range(8):
            damaged = bytearray(data)
            for _ in range(4):
                damaged[4 * chance.randrange(5, len(data) // 4)] = chance.randrange(64)
            try:
                survey = Survey(bytes(damaged))
                for entry in survey.module.entries():
                    survey.add_entry(entry, None)
                answered += 1
            except InvalidShader:
                pass
    assert answered > 100
