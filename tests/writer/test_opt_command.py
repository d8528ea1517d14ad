"""`spinir opt`."""

import json
from pathlib import Path

import pytest

from spinir import load, to_spirv
from spinir.cli import opt
from spinir.cli.main import main
from spinir.nir import cfg, op
from spinir.verifying.compare import DIFFERENT, NOT_RUN, SAME, verify
from support import glslang
from support.rewriting import valid_text
from support.running import glsl

SHADER = """
layout(constant_id = 0) const bool TWICE = false;
layout(binding = 0) buffer B { float x[]; };
float scaled(float value) { return TWICE ? sin(value) * 2 : value + 1; }
void main() { x[gl_GlobalInvocationID.x] = scaled(x[7]); }
"""


@pytest.fixture
def spinir(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.spv").write_bytes(glsl(SHADER))

    def run(*arguments):
        return main(["opt", *arguments]), *capsys.readouterr()

    return run


def text(path):
    return valid_text(Path(path).read_bytes())


def test_in_place(spinir):
    assert spinir("a.spv", "-o", "a.spv") == (0, "", "")
    assert "OpFunctionCall" not in text("a.spv")
    assert "SpecId 0" in text("a.spv")
    assert [path.name for path in Path().iterdir()] == ["a.spv"]


def test_spec_freezes_and_prunes(spinir):
    assert spinir("a.spv", "-o", "b.spv", "--spec", "TWICE=false", "--strip")[0] == 0
    assert not any(word in text("b.spv") for word in ("SpecId", "Sin", "OpName"))


def test_passes_take_the_optimisers_place(spinir):
    assert spinir("a.spv", "-o", "b.spv", "--pass", "vars_to_ssa")[0] == 0
    assert "OpFunctionCall" in text("b.spv")
    assert spinir("a.spv", "-o", "b.spv", "--pass", "vars_to_ssa", "-O")[0] == 0
    assert "OpFunctionCall" not in text("b.spv")


def test_a_failure_leaves_the_output_alone(spinir):
    damaged = Path("a.spv").read_bytes()[:-8]
    Path("a.spv").write_bytes(damaged)
    status, _, errors = spinir("a.spv", "-o", "a.spv")
    assert (status, errors[:11]) == (2, "a.spv: word")
    assert Path("a.spv").read_bytes() == damaged


def test_a_folder_keeps_its_shape_past_a_bad_file(spinir):
    Path("deep").mkdir()
    Path("deep/b.spv").write_bytes(glsl(SHADER))
    Path("bad.spv").write_bytes(b"\0" * 20)
    for _ in range(2):  # the second run must not take the first one's output for input
        status, _, errors = spinir(".", "-o", "out")
        assert status == 2
        assert errors.splitlines()[-1].startswith("3 files: 2 written, 1 failed; ")
    assert sorted(map(str, Path("out").rglob("*.spv"))) == ["out/a.spv", "out/deep/b.spv"]


def test_two_inputs_never_share_an_output(spinir):
    Path("a.nir").write_text(str(load("a.spv")))
    assert spinir("a.spv", "a.nir", "-o", "out") == (
        2,
        "",
        "error: a.spv and a.nir would both be written to out/a.spv\n",
    )


def test_json(spinir):
    (report,) = json.loads(spinir("a.spv", "-o", "b.spv", "--json")[1])
    assert report["bytes_after"] == Path("b.spv").stat().st_size < report["bytes_before"]


def test_dropped_debug_information_is_noted(spinir):
    Path("a.comp").write_text(f"#version 460\n{SHADER}")
    Path("a.spv").write_bytes(glslang("-V", "-gV", "a.comp"))
    errors = spinir("a.spv", "-o", "b.spv")[2]
    assert errors.startswith("a.spv: note: NonSemantic.Shader.DebugInfo.")
    assert errors.endswith(" is dropped; names and source lines are kept\n")


def test_a_new_capability_is_noted(spinir):
    source = (
        "layout(binding = 0) buffer B { uint u; vec2 v; }; void main() { u = packHalf2x16(v); }"
    )
    Path("a.spv").write_bytes(glsl(source))
    errors = spinir("a.spv", "-o", "b.spv", "--pass", "lower_alu")[2]
    assert "a.spv: note: the output also needs the capability Float16\n" in errors


def spoiled(shader):
    """The shader with its additions of floats turned into subtractions."""
    twin = load(shader)
    for function in twin.functions:
        for instr in cfg.instructions(function):
            instr.op = op.fsub if instr.op is op.fadd else instr.op
    return twin


def test_verify(spinir, monkeypatch):
    assert spinir("a.spv", "-o", "b.spv", "--verify") == (
        0,
        "",
        "a.spv: compute main: verified: the same results in 4 runs\n",
    )
    monkeypatch.setattr(opt, "to_spirv", lambda shader, strip: to_spirv(spoiled(shader)))
    status, _, errors = spinir("a.spv", "-o", "c.spv", "--verify")
    assert status == 1
    assert "error: in run 1, " in errors
    assert "differs in 1 word: at byte 0" in errors
    assert not Path("c.spv").exists()


@pytest.mark.parametrize(
    ("stage", "source"),
    [
        ("vert", "layout(location = 0) in vec4 p; void main() { gl_Position = p + 1; }"),
        (
            "frag",
            """layout(binding = 0) uniform sampler2D image; layout(location = 0) in vec2 uv;
            layout(location = 0) out vec4 color;
            void main() { color = texture(image, uv + 0.1); }""",
        ),
        (
            "comp",
            """layout(binding = 0, r32f) uniform image2D image;
            void main() { imageStore(image, ivec2(1), imageLoad(image, ivec2(2)) + 1); }""",
        ),
    ],
)
def test_verify_sees_every_kind_of_output(stage, source):
    shader = load(glslang("--stdin", "-V", "-S", stage, input=f"#version 460\n{source}".encode()))
    assert verify(shader, shader).outcome == SAME
    assert verify(shader, spoiled(shader)).outcome == DIFFERENT


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("void main() {}", "it writes nothing on the generated inputs"),
        (
            """layout(buffer_reference) buffer R { int x; };
            layout(push_constant) uniform P { R r; }; void main() { r.x = 1; }""",
            "it reads device addresses, for which no inputs can be made up",
        ),
    ],
)
def test_verify_says_when_it_cannot_tell(source, cause):
    verdict = verify(load(glsl(source)), load(glsl(source)))
    assert (verdict.outcome, verdict.message) == (NOT_RUN, cause)
