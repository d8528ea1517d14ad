"""Reports, the commands, Amber, the pytest plugin and the tutorial."""

import json
import os
import re
import subprocess
import sys

import pytest

import spinir
from spinir.amber import Outcome, run_script
from spinir.cli import checking
from spinir.cli.main import main
from support import ROOT
from support.running import glsl, zeros
from support.sanitizing import findings_of, kinds

pytestmark = pytest.mark.usefixtures("tools_on_path")
LOCKSTEP = "tests/cases/lockstep_reduction.comp --bind 0=zeros:64 --bind 1=zeros:1"
RACY = """#version 450
layout(local_size_x = 8) in;
layout(binding = 0) buffer B { uint b[]; };
void main() { b[gl_LocalInvocationIndex / 2] = gl_LocalInvocationIndex; }
"""


@pytest.fixture
def command(capsys, monkeypatch):
    monkeypatch.chdir(ROOT)
    return lambda line: (main(line.split()), capsys.readouterr().out)


def test_the_report(command):
    assert command(f"sanitize {LOCKSTEP}") == (
        1,
        """\
tests/cases/lockstep_reduction.comp:21: error: part[8] is read while another invocation writes it [race]
    21 | if (t < reach) part[t] += part[t + reach];
       | ^ read by invocation 0 of workgroup 0
    21 | if (t < reach) part[t] += part[t + reach];
       | ^ written by invocation 8 of workgroup 0
  note: at subgroup size 32, 31 times

1 finding
""",  # noqa: E501
    )
    assert command(f"sweep {LOCKSTEP} -DFIXED") == (0, "no findings\n")


def test_json_and_sarif(command, tmp_path):
    line = f"sweep {LOCKSTEP} -DSUBGROUP_FENCE --subgroup-sizes 16,32 --json --sarif {tmp_path}/out"
    (finding,) = json.loads(command(line)[1])
    assert (finding["kind"], finding["subgroup_sizes"], finding["count"]) == ("race", [16], 16)
    (result,) = json.loads((tmp_path / "out").read_text())["runs"][0]["results"]
    for place in result["locations"] + result["relatedLocations"]:
        assert place["physicalLocation"] == {
            "artifactLocation": {"uri": "tests/cases/lockstep_reduction.comp"},
            "region": {"startLine": 21},
        }


def test_a_constant_may_follow_the_size(command):
    line = "sweep tests/cases/lane_layout_2d.comp --bind 0=zeros:4 --bind 1=zeros:4 --size-spec 0"
    assert command(f"{line} -DFIXED --subgroup-sizes 4,64") == (0, "no findings\n")


def test_a_terminal_gets_colour_and_a_progress_bar(capsys, monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.delenv("NO_COLOR", raising=False)
    main(f"sanitize {LOCKSTEP}".split())
    plain = capsys.readouterr()
    monkeypatch.setattr(checking, "_QUIET_SECONDS", 0)
    for stream in (sys.stdout, sys.stderr):
        monkeypatch.setattr(stream, "isatty", lambda: True)
    main(f"sanitize {LOCKSTEP}".split())
    painted = capsys.readouterr()
    assert painted.out != plain.out == re.sub("\x1b.*?m", "", painted.out)
    assert "\r[...." in painted.err
    assert not plain.err


def test_suppression():
    body = "b[g] = a[g + 1];\nb[g] += 1 / a[g];"
    (outside, _) = findings_of(body)
    line = outside.locations[0].line
    for rule in ["out-of-bounds", f"out-of-bounds:{line}", ("out-of-bounds", line)]:
        assert kinds(findings_of(body, suppress=[rule])) == ["undefined-operation"]
    assert len(findings_of(body, suppress=[f"out-of-bounds:other.comp:{line}", "race:1"])) == 2
    with pytest.raises(spinir.Error, match="did you mean race"):
        findings_of(body, suppress=["races"])


def test_a_module_without_lines_shows_its_instructions():
    (finding,) = spinir.sanitize(glsl(RACY), 1, {0: zeros(4)})
    assert str(finding).count("| OpStore ") == 2


def test_a_timeout_keeps_what_was_found():
    module = glsl(RACY.replace("; }\n", "; while (b[0] < 99) b[3] += 1; }\n"))
    with pytest.raises(spinir.Timeout, match=r"(?s)at subgroup size 32.*\[race\]"):
        spinir.sanitize(module, 1, {0: zeros(4)}, timeout=0.05)


def test_amber():
    script = f"""#!amber
        SHADER compute s GLSL\n{RACY}END
        BUFFER b DATA_TYPE uint32 SIZE 4 FILL 0
        PIPELINE compute p
          ATTACH s
          BIND BUFFER b AS storage DESCRIPTOR_SET 0 BINDING 0
        END
        RUN p 1 1 1""".encode()
    assert run_script(script).outcome is Outcome.PASSED
    assert "[race]" in run_script(script, sanitize=True).message


def run_pytest(folder, *options):
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    environment["PYTHONPATH"] = os.path.dirname(spinir.__path__[0])
    line = [sys.executable, "-m", "pytest", "-q", "-p", "spinir.pytest_plugin", *options]
    return subprocess.run(
        line, cwd=folder, env=environment, capture_output=True, text=True, check=False
    ).stdout


def test_the_plugin(tmp_path):
    (tmp_path / "racy.spv").write_bytes(glsl(RACY))
    (tmp_path / "test_it.py").write_text("""if True:
        import sys, pytest, spinir

        def dispatch(**options):
            kernel = spinir.compile("racy.spv", **options)
            kernel.dispatch(1, {0: bytearray(16)})
            return kernel

        def test_nothing_is_loaded():
            assert not {"numpy", "llvmlite"} & set(sys.modules)

        def test_sizes(subgroup_size):
            assert dispatch(subgroup_size=subgroup_size).subgroup_size == subgroup_size

        @pytest.mark.spinir(suppress=["race"])
        def test_suppressed():
            dispatch()

        def test_device():
            assert "reference" in type(dispatch(device="cpu").executable).__module__

        @pytest.mark.parametrize("subgroup_size", [3])
        def test_own_parameter(subgroup_size):
            pass
    """)
    assert "8 passed" in run_pytest(tmp_path, "-k", "sizes or suppressed or own")
    assert "1 passed" in run_pytest(tmp_path, "-k", "loaded")
    assert "1 passed" in run_pytest(tmp_path, "-k", "test_device", "--spinir-device=reference")
    options = ["-k", "sizes or suppressed", "--spinir-sanitize", "--spinir-subgroup-sizes=4,8"]
    output = run_pytest(tmp_path, *options)
    assert "2 failed, 1 passed" in output
    assert "b[0] is written by two invocations" in output


def test_the_tutorial(tmp_path, capsys, monkeypatch):
    """Its commands print what it shows, once the edits before them have been made."""
    monkeypatch.chdir(tmp_path)
    shader = tmp_path / "sum.comp"
    shader.write_text((ROOT / "examples/sum.comp").read_text())
    blocks = re.findall(r"(?s)```(\w+)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text())
    for language, text in blocks:
        if language == "diff":
            for old, new in re.findall(r"(?m)^-(.*)\n\+(.*)", text):
                assert old in shader.read_text()
                shader.write_text(shader.read_text().replace(old, new))
        elif language == "python":
            (tmp_path / "test_sum.py").write_text(text)
        elif text.startswith("$ spinir"):
            line, _, expected = text.partition("\n")
            main(line.split()[2:])
            assert capsys.readouterr().out == expected
    assert "7 passed" in run_pytest(tmp_path, "--spinir-sanitize")
