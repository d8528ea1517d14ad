"""`spirv2nir` and `spinir nir`."""

import io
import sys

import pytest

import spinir
from spinir.cli import main as spinir_command
from spinir.cli import spirv2nir
from support import ROOT
from support.modules import compute_module, many_entry_points
from support.running import glsl

SAXPY = str(ROOT / "examples" / "saxpy.spvasm")


@pytest.fixture
def run(capfd, tmp_path, monkeypatch):
    """Runs a command in a folder of modules, and gives its status, output and errors."""
    (tmp_path / "two.spv").write_bytes(many_entry_points(16))
    (tmp_path / "cut.spv").write_bytes(compute_module("OpReturn")[:-4])
    monkeypatch.chdir(tmp_path)

    def run(command, *arguments):
        main = spirv2nir.main if command == "spirv2nir" else spinir_command.main
        try:
            status = main([*arguments] if command == "spirv2nir" else [command, *arguments])
        except SystemExit as exit:
            status = exit.code
        return status, *capfd.readouterr()

    return run


@pytest.mark.parametrize("command", ["spirv2nir", "nir"])
class TestBoth:
    def test_prints_nir(self, run, command):
        assert run(command, SAXPY) == (0, str(spinir.load(SAXPY)), "")

    def test_reads_standard_input(self, run, command, monkeypatch):
        module = compute_module("OpReturn")
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(module)))
        assert run(command, "-")[:2] == (0, str(spinir.load(module)))

    @pytest.mark.parametrize("flags", [["-e", "e1", "-s", "CS"], ["--entry=e1"], ["-ee1"]])
    def test_chooses_an_entry_point(self, run, command, flags):
        assert run(command, "two.spv", *flags)[:2] == (0, str(spinir.load("two.spv", entry="e1")))

    def test_optimises(self, run, command):
        status, text, _ = run(command, "--optimize", "two.spv", "-e", "e0")
        assert (status, "store_deref" in text) == (0, False)

    @pytest.mark.parametrize(
        ("arguments", "reason"),
        [
            (["cut.spv"], "cut.spv: word "),
            (["absent.spv"], "absent.spv: cannot be read"),
            (["two.spv", "-s", "fs"], "no fragment entry point. It has:\n  e0 (compute)"),
            (["two.spv", "-s", "pixel"], "pixel is not a stage"),
            (["two.spv", "--fast"], "--fast"),
            ([], "usage: "),
        ],
    )
    def test_a_failure_has_a_reason_and_a_status(self, run, command, arguments, reason):
        status, text, errors = run(command, *arguments)
        assert (status, text) == (2, "")
        assert reason in errors

    def test_help(self, run, command):
        status, text, _ = run(command, "--help")
        assert (status, "--stage" in text) == (0, True)


def test_only_spirv2nir_wants_one_entry_point(run):
    assert run("spirv2nir", "two.spv")[0] == 2
    assert run("nir", "two.spv")[1].count("shader: ") == 2


def test_only_spirv2nir_expands_matrices(run, tmp_path):
    source = "layout(binding = 0) buffer B { mat2 m; vec2 v; }; void main() { v = m * v; }"
    (tmp_path / "m.spv").write_bytes(glsl(source))
    assert "matrix_times_vector" in run("nir", "m.spv")[1]
    assert "matrix_times_vector" not in run("spirv2nir", "m.spv")[1]


def test_nir_runs_passes_and_sets_constants(run, tmp_path):
    source = """#version 460
        #extension GL_EXT_device_group : require
        layout(constant_id = 4) const int N = 1;
        layout(binding = 0) buffer B { int x; }; void main() { x = gl_DeviceIndex + N; }"""
    (tmp_path / "d.spv").write_bytes(glsl(source))
    lower = "lower_system_values:lower_device_index_to_zero=true"
    assert run("nir", "d.spv", "--pass", lower, "--spec", "N=77", "-O", "-o", "d.nir")[0] == 0
    text = (tmp_path / "d.nir").read_text()
    assert "0x0000004d" in text
    assert "iadd" not in text


def test_nir_goes_on_after_a_bad_file_but_writes_no_part(run, tmp_path):
    status, text, errors = run("nir", ".")
    assert (status, text.count("shader: "), "cut.spv" in errors) == (2, 2, True)
    assert run("nir", ".", "-o", "all.nir")[0] == 2
    assert not (tmp_path / "all.nir").exists()
