"""NIR text: what prints parses back, and what cannot be parsed is a located error."""

import random
import re
from pathlib import Path

import pytest

import spinir
from spinir.errors import InvalidShader, Unsupported
from spinir.limits import MAX_CONSTANT_DEPTH, MAX_NESTING, MAX_TYPE_DEPTH
from spinir.nir import cfg, constants, modes, op, types
from spinir.nir.decorations import Decoration
from spinir.nir.ir import Variable
from spinir.nir.text.parser import looks_like_nir, parse
from support import ROOT

HERE = Path(__file__).parent
# What the first format stored, with every construct in it. It must always open: never edit it.
STORED = (HERE / "format_1.nir").read_text(encoding="utf-8")
HAND_WRITTEN = (HERE / "hand_written.nir").read_text(encoding="utf-8")


def test_stored_text_prints_as_it_was():
    assert str(parse(STORED)) == STORED


def test_what_is_derivable_may_be_left_out():
    assert str(parse(HAND_WRITTEN)) == STORED


def test_stored_text_means_what_it_meant():
    shader = parse(STORED)
    assert (shader.stage, shader.name, shader.spirv_version) == (modes.FRAGMENT, 'm\x1b"é', 0x10600)
    assert [(c.name, c.spec_id, c.bits) for c in shader.spec_constants] == [
        ("N", 3, 8),
        ("on?", -1, 1),
    ]
    assert shader.workgroup_size[0] is shader.spec_constants[0]
    coord, uv, depth, color, block, shadow, image, _, table = shader.variables
    assert (coord.builtin, depth.builtin, color.name) == ("FragCoord", "FragDepth", "")
    assert repr(uv.decorations) == "[Centroid(), ExplicitInterpAMD(), Location(3), Component(2)]"
    assert (block.descriptor_set, block.binding, block.type.name) == (1, 2, "float")
    outer = block.type.part(0)
    assert (outer.length, outer.stride, outer.element.length, outer.element.stride) == (8, 16, 2, 8)
    node = outer.without_arrays()
    assert node.part(0).element is node
    assert (shadow.type.kind, shadow.type.image.depth) == (types.SAMPLED_IMAGE, 1)
    assert (image.name, image.type.element, image.type.image.sampled) == ("b", types.UINT_TYPE, 2)
    assert table.initializer.part(0).packed() == 0xC0000000_3DCCCCCD
    merge = [instr for instr in cfg.instructions(shader.main) if instr.op is op.phi][1]
    assert [source.op for source in merge.srcs] == [op.iadd, op.phi]
    assert str(shader.functions[0].body[0].instrs[2].location) == "a.frag:4"


@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_files_as_editors_save_them(newline):
    saved = "\ufeff" + STORED.replace("    ", "\t").replace("\n", newline).rstrip()
    assert looks_like_nir(saved)
    assert str(parse(saved)) == STORED


AWKWARD = ["", "a", "a", "a#0", "#0", "0", "$", "%1", '"', "\\", "\\n", "\n}", "\0\x7f\x85\u2028"]
AWKWARD += [
    "// x",
    "é😀\U000e0001\udc80",
    " ",
    "true",
    "float32",
    "float32|a",
    "a|",
    "struct",
    "struct#0",
]
AWKWARD += ["vec3", "image2D", "impl", "decl_type", "none", "shared", "sample", "stride", "access"]


def test_any_name_stays_text():
    shader = parse("@keep ()")
    members = [types.Member(name, types.struct(name, [], []), []) for name in AWKWARD]
    for name in AWKWARD:
        constant = constants.spec(types.UINT_TYPE, 1, 0, name)
        variable = Variable(name, types.struct(name, members, []), modes.SHARED)
        variable.decorations = [Decoration(name, [name, constant])]
        shader.variables.append(variable)
    shader.main.body[0].instrs[0].set_attrs({name: name for name in AWKWARD})
    text = str(shader)
    again = parse(text)
    assert str(again) == text
    assert text.replace("\n", "").isprintable()
    for name, variable in zip(AWKWARD, again.variables, strict=True):
        (decoration,) = variable.decorations
        string, constant = decoration.operands
        assert {variable.name, variable.type.name, decoration.name, string, constant.name} == {name}
        assert [member.name for member in variable.type.members] == AWKWARD
    assert again.main.body[0].instrs[0].attrs == {name: name for name in AWKWARD}


def test_every_scalar_constant_keeps_its_bits():
    rng = random.Random(1)
    shader = parse("@keep ()")
    for type in types.NUMERIC_TYPES.values():
        for _ in range(100 * (type.kind == types.SCALAR)):
            variable = Variable("v", type, modes.SHADER_TEMP)
            variable.initializer = constants.literal(type, rng.getrandbits(type.shape.bits))
            shader.variables.append(variable)
    before, after = [
        [v.initializer.bits for v in s.variables] for s in (shader, parse(str(shader)))
    ]
    assert after == before


def test_a_mov_is_shown_at_its_uses_only_if_all_are_alu():
    text = str(
        parse(
            "32x2 %0 = undefined\n32 %1 = mov %0.y\n32 %2 = mov %0.x\n"
            "32 %3 = fadd %1, %2\n@keep (%2)"
        )
    )
    assert "%1 = mov %0.x" in text
    assert "%2 = fadd %0.y, %1" in text


def test_an_error_names_line_column_and_cause():
    with pytest.raises(InvalidShader) as error:
        parse("32 %0 = undefined\n\t32 %1 = iad %0, %0\n")
    assert str(error.value).startswith(
        "line 2, column 10: error: expected an instruction, found 'iad'"
    )
    assert str(error.value).endswith("?\n  32 %1 = iad %0, %0\n          ^")


@pytest.mark.parametrize(("text", "message"), [
    ("32 %0 = iadd %1, %1", "'%1' is not defined here"),
    ("32 %0 = undefined\n32 %0 = undefined", "defined twice"),
    ("8 %0 = load_const (256)", "does not fit in 8 bits"),
    ("32x2 %0 = load_const (1)", "has 2 components, not 1"),
    ("32x5 %0 = undefined", "expected a shape"),
    ("32x2 %0 = undefined\n32 %1 = mov %0.z", "no swizzle of 32x2"),
    ("decl_var vec2 v\n32 %0 = deref_var &v\n32x2 %1 = undefined\n@store_deref (%0, %1) (wrmask=x)",
        "writes every component"),
    ("decl_type A { A a }", "only a pointer may name 'A'"),
    ("decl_const uint $a = iadd(1, 2)", "must hang on a specialisation constant"),
    ("decl_const vec2 $a = {1.0}", "has 2 parts, not 1"),
    ('decl_var float "a\\q"', "unknown escape"),
    ("shader: MESA_SHADER_PIXEL", "expected a stage"),
    ("colour: red", "'colour' is unknown"),
    ("impl main {", "expected '}', found the end of the text"),
    ("loop { 32 %0 = phi }", "needs 2 sources"),
    ("", "needs an entry point"),
    ("decl_var float" + "[1]" * (MAX_TYPE_DEPTH + 1) + " v", "nests more than"),
    ("decl_var " + "ptr<global, " * 10_000, "nests more than"),
    ("decl_const uint $a = " + "ineg(" * 10_000, "nests more than"),
    ("loop {" * (MAX_NESTING + 1), "nests more than"),
], ids=lambda value: value[:24])  # fmt: skip
def test_bad_text_is_refused(text, message):
    with pytest.raises(
        InvalidShader, match=rf"^line \d+, column \d+: error: .*{re.escape(message)}"
    ):
        parse(text)


def test_a_later_format_asks_for_a_later_release():
    with pytest.raises(Unsupported, match="format 2"):
        parse("shader: MESA_SHADER_COMPUTE\nformat: 2\nnovelty: yes\n")


def test_slips_of_editing_raise_nothing_but_our_errors():
    rng = random.Random(2)
    pieces = re.findall(r"[\w%$#]+ *|.|\n", re.sub(r" +//.*", "", STORED))
    for _ in range(300):
        edited = pieces.copy()
        place = rng.randrange(len(pieces))
        edited[place : place + rng.choice([0, 1, 1, 5])] = rng.choices(pieces, k=rng.randrange(2))
        try:
            text = str(parse("".join(edited)))
        except (InvalidShader, Unsupported):
            continue
        assert str(parse(text)) == text


def test_text_grows_in_step_with_depth():
    def size(depth):
        steps = "".join(f"32 %{i + 1} = deref_ptr_as_array &%{i}[0]\n" for i in range(depth))
        nest = f"decl_var int v\n32 %0 = deref_var &v\n{steps}{'loop {' * depth}{'break }' * depth}"
        return len(str(parse(nest)))

    assert size(MAX_NESTING) < 2.1 * size(MAX_NESTING // 2)


def test_a_long_expression_is_printed_once_and_without_recursion():
    shader = parse("@keep ()")
    constant = constants.spec(types.UINT_TYPE, 1, 0, "n")
    for _ in range(MAX_CONSTANT_DEPTH):
        constant = constants.expression(types.UINT_TYPE, op.iadd, [constant, constant])
    shader.workgroup_size[0] = constant
    assert str(shader).count("iadd") == MAX_CONSTANT_DEPTH
    assert str(parse(str(shader))).count("iadd") == MAX_CONSTANT_DEPTH
    shader.workgroup_size[0] = constants.expression(types.UINT_TYPE, op.ineg, [constant])
    with pytest.raises(InvalidShader, match="nests more than"):
        parse(str(shader))


def test_constants_that_specialisation_has_yet_to_settle():
    text = str(
        parse("""
        decl_const bfloat16_t $x = spec(id=0, default=1.5)
        decl_const float $y = convert_alu_types($x)
        decl_const uint $n = spec(id=1, default=1)
        decl_var constant float[$n] table = {$y, 2.0}
        @keep ()
    """)
    )
    assert [part.bits for part in parse(text).variables[0].initializer.parts] == [
        0x3FC00000,
        1 << 30,
    ]


def test_load_takes_nir_text():
    assert str(spinir.load(HERE / "format_1.nir")) == str(spinir.load(STORED.encode())) == STORED


def test_nir_is_told_from_other_text():
    assert looks_like_nir("// a note\n\n32x4 %0 = undefined")
    for other in ("", "; SPIR-V\n", "%1 = OpTypeVoid", "OpCapability Shader", "#version 450"):
        assert not looks_like_nir(other)


def test_the_manual_shows_real_text():
    manual = (ROOT / "docs/nir.md").read_text(encoding="utf-8")
    printed, hand_written = re.findall(r"```nir\n(.*?)```", manual, re.DOTALL)
    assert str(parse(printed)) == printed + "\n"
    assert len(cfg.instructions(parse(hand_written).main)) == 10
