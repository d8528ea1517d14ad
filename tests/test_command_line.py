"""What all the commands have in common: help, paths, and names that stay text."""

import json
import os
import shlex
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import spinir
from spinir.cli.main import COMMANDS, main
from spinir.spirv.assembler import assemble

SOURCE = """#version 460
layout(local_size_x = 1) in; layout(binding = 0) buffer B { uint x; }; void main() { x = 7; }"""
READERS = [
    "nir",
    "info",
    "check -p vulkan1.3",
    "opt -o out.spv",
    "run --bind 0=zeros:1 --device reference",
]

# A name that would retitle and clear a terminal, start a line, and turn the text around.
NAME = "é\x1b]0;x\x07\x1b[2J\r\x9b\nFORGED\u202e'\\\""
QUOTED = '"' + NAME.replace("\\", "\\\\").replace('"', '\\"') + '"'
NAMED = f"""OpCapability Shader OpCapability Int8 OpExtension {QUOTED}
    OpMemoryModel Logical GLSL450 OpEntryPoint GLCompute %main {QUOTED} %index
    OpExecutionMode %main LocalSize 2 1 1
    %file = OpString {QUOTED} OpSource GLSL 460 %file {QUOTED}
    OpName %main {QUOTED} OpName %Block {QUOTED} OpMemberName %Block 0 {QUOTED}
    OpName %buffer {QUOTED} OpName %spec {QUOTED} OpName %index {QUOTED} OpName %byte {QUOTED}
    OpDecorate %Block BufferBlock OpMemberDecorate %Block 0 Offset 0 OpDecorate %spec SpecId 0
    OpDecorate %buffer DescriptorSet 0 OpDecorate %buffer Binding 0
    OpDecorate %index BuiltIn LocalInvocationIndex
    %void = OpTypeVoid %fn = OpTypeFunction %void %uint = OpTypeInt 32 0 %byte = OpTypeInt 8 0
    %Block = OpTypeStruct %uint %pBlock = OpTypePointer Uniform %Block
    %pWord = OpTypePointer Uniform %uint %pIn = OpTypePointer Input %uint
    %buffer = OpVariable %pBlock Uniform %index = OpVariable %pIn Input
    %zero = OpConstant %uint 0 %spec = OpSpecConstant %uint 1
    %main = OpFunction %void None %fn %entry = OpLabel OpLine %file 1 1
    %i = OpLoad %uint %index %small = OpUConvert %byte %i %wide = OpUConvert %uint %small
    %sum = OpIAdd %uint %wide %spec %word = OpAccessChain %pWord %buffer %zero
    OpStore %word %sum OpReturn OpFunctionEnd"""


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(command, *words):
        try:
            status = main([*command.split(), *words])
        except SystemExit as exit:
            status = exit.code
        return status, *capsys.readouterr()

    return run


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_has_examples_that_parse(run, command, monkeypatch):
    status, text, _ = run(command, "--help")
    examples = text.partition("\nexamples:\n")[2].partition("\n\n")[0].replace("\\\n", "")
    assert (status, bool(examples)) == (0, True)
    for example in examples.splitlines():
        program, name, *words = shlex.split(example, comments=True)
        monkeypatch.setattr(import_module(f"spinir.cli.{name}"), "run", lambda _: 0)
        assert (program, run(name, *words)[0]) == ("spinir", 0), example


def test_version_through_python_m():
    shown = subprocess.check_output([sys.executable, "-m", "spinir", "--version"], text=True)
    assert shown.startswith(f"spinir {spinir.__version__} (")


def test_wrong_usage(run):
    assert run("") == (2, "", run("--help")[1])
    assert run("chekc")[2].endswith("there is no command chekc; did you mean check?\n")
    assert run("info a.spv --jsno")[2].endswith("unrecognized arguments: --jsno\n")
    assert run("run a.spv b.spv")[2].endswith("unrecognized arguments: b.spv\n")
    assert run("info a.spv -j0")[2].endswith("'0' is not a number of processes\n")


def test_passes_as_json(run):
    (entry,) = json.loads(run("passes optimize --json")[1])
    assert (entry["name"], entry["options"]["executable"]) == ("optimize", "False")


@pytest.mark.parametrize("name", ["a b.comp", "тень ☀.comp", "-o.comp", "@a.comp", "a;$(b).COMP"])
def test_any_path_gives_what_a_plain_one_does(run, name, tools_on_path):
    for path in (name, "plain.comp"):
        Path(path).write_text(SOURCE)
    for command in READERS[1:]:
        status, text, errors = run(command, "--", name)
        assert (status, text.replace(name, "plain.comp"), errors) == run(command, "plain.comp")
        assert status == 0


def test_a_file_is_never_taken_for_an_option(run):
    for name in ("a.spv", "-oa.spv"):
        Path(name).write_bytes(assemble(NAMED))
    status, _, errors = run("nir a.spv -oa.spv")
    assert (status, "write ./-oa.spv, or put -- first" in errors) == (2, True)
    assert Path("a.spv").read_bytes() == assemble(NAMED)


def test_paths_may_stand_between_options(run):
    for name in ("a.spv", "b.spv", "-c.spv"):
        Path(name).write_bytes(assemble(NAMED))
    entries = json.loads(run("info a.spv --json b.spv -j1 -- -c.spv")[1])
    assert [entry["file"] for entry in entries] == ["a.spv", "b.spv", "-c.spv"]


def assert_is_text(shown):
    assert shown.replace("\n", "").replace("\t", "").isprintable()
    assert "\nFORGED" not in shown


@pytest.mark.parametrize(
    "command",
    [
        *READERS,
        "nir -p vulkan1.0 -O --print-after-all",
        "nir -e other",
        "nir --spec other=1",
        "nir .",
        "info .",
        "check . -p vulkan1.0 -p all",
        "opt --verify -o out.spv",
        "run",
        "sanitize --bind 0=zeros:1",
        "sweep --bind 0=zeros:1",
        "asm",
        "asm --llvm",
    ],
)
def test_names_stay_text(run, command):
    Path(f"{NAME}.spv").write_bytes(assemble(NAMED))
    status, text, errors = run(command, f"{NAME}.spv")
    assert status in (0, 1, 2)
    assert "FORGED" in text + errors or command.startswith(("opt", "asm"))
    assert "cannot be read" not in errors
    assert_is_text(text + errors)


@pytest.mark.parametrize(
    "command", ["info", "check -p vulkan1.0", "run --bind 0=zeros:1", "sanitize --bind 0=zeros:1"]
)
def test_names_come_whole_through_json(run, command):
    Path("a.spv").write_bytes(assemble(NAMED))
    text = run(command, "a.spv", "--json")[1]
    assert_is_text(text)
    assert repr(NAME) in repr(json.loads(text))


@pytest.mark.parametrize("command", ["nir", "info"])
def test_a_locale_that_cannot_spell_a_name(command, tmp_path):
    (tmp_path / "a.spv").write_bytes(assemble(NAMED))
    done = subprocess.run(
        [sys.executable, "-m", "spinir", command, tmp_path / "a.spv"],
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
        capture_output=True,
        check=True,
    )
    if command == "nir":
        assert spinir.load(done.stdout).name == NAME
    else:
        assert done.stdout.startswith(b"entry point \\xe9")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
def test_a_full_disk_is_no_fault_of_ours():
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-m", "spinir", "profiles"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert done.returncode == 2
    assert done.stderr == "error: the output cannot be written: No space left on device\n"


@pytest.mark.parametrize(("no_color", "is_coloured"), [("", True), ("1", False)])
def test_no_color(run, monkeypatch, no_color, is_coloured):
    Path("a.spv").write_bytes(assemble(NAMED))
    monkeypatch.setenv("NO_COLOR", no_color)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert ("\x1b[" in run("sanitize a.spv --bind 0=zeros:1")[1]) == is_coloured
