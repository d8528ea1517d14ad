import struct

import pytest

from spinir.errors import Unsupported
from spinir.spirv.assembler import assemble
from spinir.spirv.binary import normalized, version_text
from spinir.spirv.versions import lowest_version, target_version
from support import corpus_modules, sample, spirv_val

MODULE = """
OpCapability Shader {capabilities}
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main" {interface}
OpExecutionMode %main LocalSize 1 1 1 {decorations}
%void = OpTypeVoid  %fn = OpTypeFunction %void  %bool = OpTypeBool  %true = OpConstantTrue %bool
%uint = OpTypeInt 32 0  %uvec2 = OpTypeVector %uint 2  %three = OpConstant %uint 3
%pair = OpConstantNull %uvec2  %pointer = OpTypePointer Private %uint
%private = OpVariable %pointer Private {globals}
%main = OpFunction %void None %fn  %entry = OpLabel {body} OpReturn OpFunctionEnd
"""
BALLOT = "OpCapability GroupNonUniformBallot"
DEMOTE = "OpCapability DemoteToHelperInvocation"


def complaints(module, version, *flags):
    relabelled = module[:4] + struct.pack("<I", version) + module[8:]
    return spirv_val(relabelled, "--target-env", f"spv{version_text(version)}", *flags)


@pytest.mark.parametrize(
    ("expected", "parts"),
    [
        ("1.0", {}),
        ("1.0", {"capabilities": DEMOTE + ' OpExtension "SPV_EXT_demote_to_helper_invocation"'}),
        ("1.6", {"capabilities": DEMOTE}),
        ("1.1", {"decorations": 'OpModuleProcessed "x"'}),
        ("1.3", {"globals": "%p = OpTypePointer StorageBuffer %uint"}),
        ("1.4", {"interface": "%private"}),
        ("1.4", {"body": "%a = OpSelect %uvec2 %true %pair %pair"}),
        ("1.4", {"decorations": "OpDecorate %private NonWritable"}),
        ("1.4", {"interface": "%private", "body": "OpCopyMemory %private %private None None"}),
        (
            "1.3",
            {
                "capabilities": BALLOT,
                "body": "%a = OpGroupNonUniformBroadcast %uint %three %three %three",
            },
        ),
        (
            "1.5",
            {
                "capabilities": BALLOT,
                "body": "%i = OpIAdd %uint %three %three "
                "%a = OpGroupNonUniformBroadcast %uint %three %three %i",
            },
        ),
        ("1.6", {"capabilities": '%set = OpExtInstImport "NonSemantic.Mine"'}),
    ],
)
def test_is_the_first_version_that_spirv_val_accepts(expected, parts):
    blank = dict.fromkeys(["capabilities", "interface", "decorations", "globals", "body"], "")
    module = assemble(MODULE.format_map(blank | parts))
    (version,) = struct.unpack_from("<I", module, 4)
    assert version_text(version) == expected
    assert not complaints(module, version)
    assert expected == "1.0" or complaints(module, version - 0x100)


def test_corpus_is_valid_at_its_lowest_version():
    for entry in sample(corpus_modules(), 60):
        module = normalized(entry.binary())
        version = lowest_version(module)
        assert version <= struct.unpack_from("<I", module, 4)[0], entry
        assert not complaints(module, version, *entry.spirv_val_flags[2:]), entry


def test_target_names():
    assert target_version("1.4") == target_version("vulkan1.1spv1.4") == 0x10400
    with pytest.raises(Unsupported, match="'metal' is not one of spv"):
        target_version("metal")
