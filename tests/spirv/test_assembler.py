import random
import re
import struct

import pytest

from spinir.errors import Error, InvalidShader, Unsupported
from spinir.spirv.assembler import assemble, looks_like_assembly, source_line
from spinir.spirv.versions import target_version
from support import ROOT, corpus_modules, run_tool, sample, spirv_as, spirv_dis

SAXPY = (ROOT / "examples/saxpy.spvasm").read_text()
NUMBER_TYPES = {
    "OpTypeFloat 16": 15,
    "OpTypeFloat 32": 127,
    "OpTypeFloat 64": 1023,
    "OpTypeFloat 16 BFloat16KHR": 127,
    "OpTypeFloat 8 Float8E4M3EXT": 7,
    "OpTypeFloat 8 Float8E5M2EXT": 15,
}


def words(module):
    """All but the generator, which says who made the module."""
    unpacked = struct.unpack(f"<{len(module) // 4}I", module)
    return unpacked[:2] + unpacked[3:]


def assert_like_spirv_as(text, target="spv1.6"):
    expected = spirv_as(text, "--preserve-numeric-ids", "--target-env", target)
    assert words(assemble(text, target_version(target))) == words(expected), text[:300]


def test_corpus_assembles_word_for_word():
    for module in sample([m for m in corpus_modules() if m.kind == "spvasm"], 80):
        assert looks_like_assembly(module.path.read_text()), module
        assert_like_spirv_as(module.path.read_text(), module.build_flags[1])


def test_disassembled_corpus_assembles_to_the_same_module():
    for module in sample([m for m in corpus_modules() if m.kind != "spvasm"], 25):
        original = words(module.binary())
        again = words(assemble(spirv_dis(module.binary(), "--raw-id")))
        assert again[:2] + again[3:] == original[:2] + original[3:], module  # but for the bound


@pytest.mark.parametrize(
    "text",
    [
        "%t = OpTypeInt 8 1 %a = OpConstant %t -128 %b = OpConstant %t 0xff %c = OpConstant %t 017",
        "%t = OpTypeInt 16 0 %a = OpConstant %t 0XFFFF %b = OpConstant %t +7",
        "%t = OpTypeInt 48 1 %a = OpConstant %t -0x10",
        "%t = OpTypeInt 64 1 %a = OpSpecConstant %t -9223372036854775808",
        "%t = OpTypeInt 64 1 %s = OpUndef %t OpSwitch %s %d -1 %a 0x100000000 %b",
        "%t = OpTypeInt 16 1 %s = OpUndef %t OpSwitch %s %d -1 %a",
        "%t = OpTypeFloat 32 %a = OpConstant %t 1.00000005960464477539062500000000001",
        "%t = OpTypeFloat 32 %a = OpConstant %t 1.000000059604644775390625",
        "%t = OpTypeFloat 32 %a = OpConstant %t -0 %b = OpConstant %t .5 %c = OpConstant %t 1E-50",
        "%t = OpTypeFloat 32 %a = OpConstant %t -0x1p+128 %b = OpConstant %t 0x1.8p+128",
        "%t = OpTypeFloat 32 %a = OpConstant %t 0x1p+200 %b = OpConstant %t 0x0.01p-130",
        "%a = OpSpecConstantOp %t VectorShuffle %b %c 0 0xffffffff",
        "%a = OpLoad %t %p MakePointerVisible|Aligned|Volatile 16 %scope",
        "%a = OpImageSampleExplicitLod %t %i %c ConstOffset|Grad %dx %dy %offset",
        "OpCopyMemory %a %b Aligned 4 None",
        "OpGroupMemberDecorate %g %a 1 %b 2",
        "OpDecorate %a FPMaxErrorDecorationINTEL 2.5",
        'OpDecorateStringGOOGLE %a HlslSemanticGOOGLE "COLOR"',
        'OpName %a "a \\"b\\" ; \\\\ \\n (c,d) \u00e9\n\r\nend\\\\" ; "comment',
        'OpName %a "" OpName %b "four"',
        '%s = OpExtInstImport "OpenCL.std" %a = OpExtInst %t %s vstore_half_r %a %b %c RTZ',
        '%s = OpExtInstImport "NonSemantic.Mine" %a = OpExtInst %t %s 7 %a %b',
        '%s = OpExtInstImport "DebugInfo" %a = OpExtInst %t %s DebugOperation BitPiece 1 2',
        '%s = OpExtInstImport "NonSemantic.Shader.DebugInfo.100" %a = OpExtInst %t %s DebugNoScope',
        "%3 = OpTypeVoid %a = OpTypeBool %1 = OpTypeSampler %b = OpTypeEvent %c = OpTypeQueue",
        '!0x00040005 %a "abcd" OpCapability !1',
        "%a = OpConstant !1 -2 1.5 %b",
        "OpDecorate %a !30 4 !0x00010000",
        'OpUnknown(5, 3) %a "b" OpUnknown (0,1)',
    ],
)
def test_syntax(text):
    assert_like_spirv_as(text)


@pytest.mark.parametrize(("declaration", "top"), NUMBER_TYPES.items())
def test_floats_round_as_in_spirv_as(declaration, top):
    generator = random.Random(1)
    literals = []
    for _ in range(400):
        power = generator.choice([-top, 0, top]) - generator.randrange(30)
        value = generator.choice([-1, 1]) * generator.uniform(1, 1.7) * 2.0**power
        literals += [f"{value:.{generator.randrange(3, 20)}g}", value.hex()]
    constants = [f"%c{i} = OpConstant %t {literal}" for i, literal in enumerate(literals)]
    text = "\n".join([f"%t = {declaration}", *constants])
    ours, theirs = words(assemble(text, 0x10600)), words(spirv_as(text))
    step = 5 if declaration.endswith("64") else 4
    first = len(ours) - step * len(literals)
    for i, literal in enumerate(literals):
        at = slice(first + step * i, first + step * (i + 1))
        assert ours[at] == theirs[at], literal


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace(" ", "\t"),
    ],
)
def test_editors_do_not_change_the_module(save):
    text = SAXPY + 'OpSourceExtension "two\nlines"\n'
    assert looks_like_assembly(save(text))
    assert assemble(save(text)) == assemble(text)


def test_version_comes_from_the_argument_then_the_comment():
    assert words(assemble(SAXPY.replace("1.3", "1.5"), 0x10400))[1] == 0x10400
    assert words(assemble(SAXPY.replace("1.3", "1.5")))[1] == 0x10500
    assert words(assemble("OpNop\n; Version: 1.5"))[1] == 0x10000
    with pytest.raises(Unsupported, match=r"line 2: error: SPIR-V 1\.7 is not supported"):
        assemble(SAXPY.replace("1.3", "1.7"))


def test_ids_past_the_limit_are_names():
    assert words(assemble("%0 = OpTypeVoid %4000000000 = OpTypeBool"))[2] == 3


def test_error_underlines_the_token():
    with pytest.raises(InvalidShader) as caught:
        assemble('OpName %a "x\ny" ; note\n\t%b = OpFadd %t %a %a\n')
    assert str(caught.value) == (
        "line 3, column 7: error: 'OpFadd' is not an opcode; did you mean OpFAdd?\n"
        "  %b = OpFadd %t %a %a\n"
        "       ^^^^^^"
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("OpCapability Shadr", "'Shadr' is not a value of Capability; did you mean Shader?"),
        ("OpCapability Shader Matrix", "OpCapability takes no more operands"),
        ("OpStore %a\nOpReturn", "column 9: error: OpStore needs an id after this"),
        ("OpStore %a 1", "OpStore needs an id here, not '1'"),
        ("OpStore %a, %b", "OpStore needs an id here, not ','"),
        ("OpName %a b", "OpName needs a quoted string here"),
        ('OpName %a "b', "column 11: error: this string has no closing quote"),
        ("OpTypeVoid", "must follow '%name ='"),
        ("%a = OpReturn", "OpReturn has no result to name"),
        ("%a=OpTypeVoid", "'=' needs a space on each side"),
        ("%a =", "the text ends"),
        ("%a$ = OpTypeVoid", "'%a$' is not an id"),
        ("%a = OpConstant %t 1", "must be an integer or float type"),
        ("%t = OpTypeInt 8 1 %a = OpConstant %t 128", "holds -128 to 127"),
        ("%t = OpTypeInt 32 0 %a = OpConstant %t 1.0", "'1.0' is not an integer"),
        ("%t = OpTypeFloat 16 %a = OpConstant %t 1e5", "too large for a half"),
        ("%t = OpTypeFloat 32 %a = OpConstant %t 1e999", "too large for a float"),
        ("%t = OpTypeFloat 32 %a = OpConstant %t nan", "'nan' is not a number"),
        ("OpSwitch %s %d 1 %a", "the selector must be an integer"),
        ('%s = OpExtInstImport "GLSL.std.450" %a = OpExtInst %t %s sqrt %a', "did you mean Sqrt?"),
        ("OpUnknown(5, 3) %a", "declares 3 words, but has 2"),
        pytest.param("%a = OpTypeStruct" + " %b" * 65534, "65536 words", id="long"),
    ],
)
def test_refuses_what_spirv_as_refuses(text, cause):
    assert run_tool("spirv-as", "-o", "-", "-", input=text.encode(), check=False).returncode
    with pytest.raises(InvalidShader, match=re.escape(cause)):
        assemble(text)


def test_damaged_text_gives_an_error_or_a_module():
    generator = random.Random(2)
    pieces = [*SAXPY.split("\n\n", 1)[1].split(), "!3", '"', "\\", "OpUnknown(", "\x1b", "\ud800"]
    refused = 0
    for _ in range(300):
        damaged = pieces[:-6]
        for _ in range(generator.randint(1, 2)):
            damaged[generator.randrange(len(damaged))] = generator.choice(pieces)
        try:
            assemble(" ".join(damaged))
        except Error as error:
            refused += 1
            assert str(error).replace("\n", "").isprintable()
    assert 50 < refused < 300


@pytest.mark.parametrize(
    "text", ["", "#version 450\n", "// OpNop\n", "shader: MESA_SHADER_COMPUTE\n", "Optional x;"]
)
def test_other_text_is_not_assembly(text):
    assert not looks_like_assembly(text)


def test_source_line_of_a_word():
    text = "; comment\nOpCapability Shader\n\n  %a = OpTypeInt 32 0\nOpNop"
    assert [source_line(text, word)[0] for word in range(5, 12)] == [2, 2, 4, 4, 4, 4, 5]
    assert source_line(text, 7)[1] == "  %a = OpTypeInt 32 0"


def test_top_exponent_of_e4m3_holds_numbers():
    """spirv-as reads 256 as 448, which is wrong."""
    text = "%t = OpTypeFloat 8 Float8E4M3EXT %a = OpConstant %t "
    assert [words(assemble(text + value))[-1] for value in ["256", "448"]] == [0x78, 0x7E]
