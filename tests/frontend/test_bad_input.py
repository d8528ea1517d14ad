"""Each error names the word, the instruction and the cause."""

import struct
import subprocess
import sys

import pytest

import spinir
from spinir.spirv.assembler import assemble
from support import spirv_dis, spirv_val
from support.flow import parse
from support.modules import compute_module, compute_text
from support.running import glsl

EMPTY = compute_module("OpReturn")


def message(source, kind=spinir.InvalidShader):
    with pytest.raises(kind) as caught:
        spinir.load(source)
    return str(caught.value)


def with_word(index, value, module=EMPTY):
    return module[: 4 * index] + struct.pack("<I", value) + module[4 * index + 4 :]


def test_a_whole_message(tmp_path):
    path = tmp_path / "blur.spvasm"
    body = "OpLine %file 18 9\n%90 = OpFAdd %float %f1 %c1\nOpReturn"
    path.write_text(compute_text(body, decorations='%file = OpString "blur.comp"\n'))
    assert message(path).removeprefix(str(path)).splitlines() == [
        ": word 115: error: OpFAdd needs a 32-bit float scalar, but %uint_1 is uint",
        "  %90 = OpFAdd %float %float_1 %uint_1",
        "                               ^^^^^^^",
        "  note: from blur.comp:18:9, in function main",
        "  note: line 32 is: %90 = OpFAdd %float %f1 %c1",
    ]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            "%90 = OpIAdd %float %c1 %c1",
            """OpIAdd gives a 32-bit integer scalar here, but its result type is float
  %90 = OpIAdd %float %uint_1 %uint_1
               ^^^^^^""",
        ),
        (
            "%90 = OpNot %uint %c1 !0x400C8 %uint !90 %c2",
            """%90 is defined twice
  %90 = OpNot %uint %uint_2
  ^^^""",
        ),
        (
            "%90 = OpNot %uint !9999",
            """id 9999 is out of range: the bound is 91
  %90 = OpNot %uint %9999
                    ^^^^^""",
        ),
        (
            "%90 = OpNot %uint %90",
            """%90 is not defined before OpNot uses it
  %90 = OpNot %uint %90
                    ^^^""",
        ),
        (
            "%90 = OpNot %uint %uint",
            """OpNot needs a value, which %uint is not
  %90 = OpNot %uint %uint
                    ^^^^^""",
        ),
    ],
)
def test_the_caret_is_under_the_operand(body, expected):
    found = message(compute_module(f"{body} OpReturn"))
    assert found.partition("error: ")[2] == f"{expected}\n  note: in function main"


@pytest.mark.parametrize(
    ("module", "expected"),
    [
        (with_word(0, 0x12345), "word 0: error: the magic number is 0x00012345, but"),
        (with_word(3, 0xFFFFFFFF), "word 3: error: the id bound is 4294967295, but"),
        (with_word(3, 0), "word 3: error: the id bound is 0, but"),
        (with_word(5, 17), "word 5: error: an instruction has a word count of 0"),
        (with_word(5, 0x2FFF0), "word 5: error: there is no instruction with opcode 65520"),
        (EMPTY[:36], "word 7: error: the module ends inside OpMemoryModel, which needs 3 words"),
        (EMPTY[:37], "word 9: error: the module ends in the middle of a word"),
        (b"", "word 0: error: the module ends after 0 bytes"),
    ],
)
def test_a_damaged_binary(module, expected):
    assert message(module).startswith(expected)


@pytest.mark.parametrize(
    ("body", "declarations", "cause"),
    [
        ("OpStore %word %f1", "", "OpStore needs uint, but %float_1 is float"),
        ("%x = OpLoad %float %word", "", "OpLoad gives uint here"),
        ("%x = OpAccessChain %pWord %buffer %c1 %c0", "", "member 1 is out of range"),
        ("%x = OpAccessChain %p %word", "%p = OpTypePointer Private %uint", "a pointer into"),
        ("%x = OpLoad %Block %buffer", "", "needs a type that has a size"),
        ("%x = OpFunctionCall %void %main", "", "call each other in a cycle"),
        ("%x = OpFunctionCall %void %main %c1", "", "takes 0 arguments, but 1 are given"),
        ("OpReturnValue %c1 %x = OpLabel", "", "cannot return a value"),
        ("%x = OpLabel", "", "has no terminator"),
        ("%x = OpTypeInt 16 0", "", "OpTypeInt cannot stand in a block"),
        ("", "OpDecorate %buffer Coherent", "must come before the declaration"),
        ("", "OpMemberDecorate %Block 0 Volatile", "must come before the declaration"),
        (
            (
                "OpSelectionMerge %m None OpBranchConditional %yes %a %m %a = OpLabel"
                " %x = OpNot %uint %c1 OpBranch %m %m = OpLabel OpStore %word %x"
            ),
            "%yes = OpConstantTrue %bool",
            "does not dominate this use",
        ),
        (
            "OpBranch %m %m = OpLabel %x = OpPhi %uint %f1 %entry",
            "",
            "OpPhi needs uint",
        ),
    ],
)
def test_an_invalid_module(body, declarations, cause):
    module = compute_module(f"{body} OpReturn", declarations)
    assert spirv_val(module, "--target-env", "vulkan1.1")
    assert cause in message(module)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("OpImageFetch %v4float", "OpImageFetch %v4uint", "cannot hold a texel of an image of"),
        (" Sample %int_1", "", "the Sample operand must be given"),
    ],
)
def test_an_ill_typed_fetch(old, new, cause):
    source = """layout(binding = 0) uniform sampler2DMS image;
        void main() { uvec4 texel = uvec4(texelFetch(image, ivec2(0), 1)); }"""
    text = spirv_dis(glsl(source))
    assert cause in message(assemble(text.replace(old, new)))


@pytest.mark.parametrize(
    "graph",
    [
        "a: x y; x: y; y: x",  # a cycle with two entrances
        "a: x; x: x m; m: Return",  # a loop with no header
        "a m: Switch x 1=y; x: y; y: x; m: Return",
        "a: h; h m c: g; g n d: m d; d: g; n: c; c: h; m: Return",  # a break from two loops
    ],
)
def test_unstructured_control_flow(graph):
    assert "error: " in message(parse(graph).spirv())


def test_what_we_lack_is_named():
    module = compute_module("OpReturn", capabilities="OpCapability FPGARegALTERA")
    assert "the capability FPGARegALTERA is not supported" in message(module, spinir.Unsupported)
    module = compute_module("OpReturn", capabilities='%set = OpExtInstImport "Other.std"')
    assert "the instruction set 'Other.std' is not" in message(module, spinir.Unsupported)


def nested(kind, depth):
    """Constructs within one another, to this depth."""
    lines = ["%v = OpLoad %uint %word %t = OpIEqual %bool %v %c1 OpBranch %h0"]
    for i in range(depth):
        lines.append(f"%h{i} = OpLabel")
        if kind == "loop":
            lines.append(f"OpLoopMerge %m{i} %c{i}x None OpBranchConditional %t %h{i + 1} %m{i}")
            continue
        lines.append(f"OpSelectionMerge %m{i} None")
        if kind == "switch":
            lines.append(f"OpSwitch %v %m{i} 1 %e{i} 2 %f{i}x %f{i}x = OpLabel OpBranch %m{i}")
        else:
            lines.append(f"OpBranchConditional %t %e{i} %m{i}")
        early = f"%f{i}x" if kind == "switch" else f"%m{i}"
        lines.append(f"%e{i} = OpLabel OpBranchConditional %t %h{i + 1} {early}")
    lines.append(f"%h{depth} = OpLabel OpStore %word %c2")
    for i in reversed(range(depth)):
        if kind == "loop":
            lines.append(f"OpBranch %c{i}x %c{i}x = OpLabel OpBranch %h{i} %m{i} = OpLabel")
        else:
            lines.append(f"OpBranch %m{i} %m{i} = OpLabel")
    return compute_module("\n".join([*lines, "OpReturn"]))


def deep_struct(depth):
    """Built, stored, loaded, changed and indexed down to its one word."""
    types = ["%s0 = OpTypeStruct %uint %k0 = OpConstantComposite %s0 %c1"]
    body = ["%x0 = OpCompositeConstruct %s0 %c2"]
    for i in range(1, depth):
        types.append(f"%s{i} = OpTypeStruct %s{i - 1} %k{i} = OpConstantComposite %s{i} %k{i - 1}")
        body.append(f"%x{i} = OpCompositeConstruct %s{i} %x{i - 1}")
    last = depth - 1
    types.append(f"%p = OpTypePointer Private %s{last} %deep = OpVariable %p Private %k{last}")
    body.append(f"OpStore %deep %x{last} %y = OpLoad %s{last} %deep")
    body.append(f"%z = OpCompositeInsert %s{last} %c3 %y {'0 ' * depth}")
    body.append(f"%w = OpCompositeExtract %uint %z {'0 ' * depth} OpStore %word %w OpReturn")
    return compute_module("\n".join(body), "\n".join(types))


def survives(*modules, folder):
    """In a process of its own, since a compiled build would overflow the C stack."""
    paths = [folder / f"{index}.spv" for index in range(len(modules))]
    for path, module in zip(paths, modules, strict=True):
        path.write_bytes(module)
    code = """if True:
        import spinir, sys
        for path in sys.argv[1:]:
            try:
                shader = spinir.load(path)
                spinir.validate(shader)
                print(len(str(shader)) > 0)
            except spinir.Error as error:
                print(type(error).__name__)"""
    return subprocess.check_output([sys.executable, "-c", code, *paths], text=True).split()


@pytest.mark.parametrize("kind", ["selection", "switch", "loop"])
def test_nesting_at_the_universal_limit_and_far_past_it(kind, tmp_path):
    assert not spirv_val(nested(kind, 5))
    outcomes = survives(nested(kind, 1023), nested(kind, 5000), folder=tmp_path)
    assert outcomes == ["True", "Unsupported"]


def test_structs_at_the_universal_limit_and_far_past_it(tmp_path):
    assert not spirv_val(deep_struct(255))
    assert survives(deep_struct(255), deep_struct(600), folder=tmp_path) == ["True", "Unsupported"]


def test_a_struct_that_doubles_at_each_level_is_not_unfolded():
    types, body = ["%s0 = OpTypeStruct"], ["%x0 = OpCompositeConstruct %s0"]
    for i in range(1, 60):
        types.append(f"%s{i} = OpTypeStruct %s{i - 1} %s{i - 1}")
        body.append(f"%x{i} = OpCompositeConstruct %s{i} %x{i - 1} %x{i - 1}")
    types.append("%p = OpTypePointer Private %s59 %deep = OpVariable %p Private")
    module = compute_module("\n".join([*body, "OpStore %deep %x59 OpReturn"]), "\n".join(types))
    assert len(spinir.load(module).main.body[0].instrs) < 10_000
