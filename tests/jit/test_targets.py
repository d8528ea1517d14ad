"""The same results at every level of x86 and every width, and code for AArch64."""

import re

import numpy as np
import pytest

import spinir
from spinir.backends.cpu.device import CpuDevice
from spinir.cli.main import main
from support import ROOT, sample, sampling
from support.comparing import precision
from support.comparing.alu import alu_cases
from support.programs import EVERYTHING, Program


@pytest.mark.parametrize("seed", range(100 if sampling.whole else 2))
def test_generated_program(target, seed):
    seed = 3 * seed + len(target)
    program, size = Program(seed, EVERYTHING), 1 << seed % 8
    device = CpuDevice(target, lanes=[0, 1, 4, 16, 64][seed % 5], drafts=False)
    expected, actual = (program.run(each, subgroup_size=size) for each in ("reference", device))
    for binding in expected:
        np.testing.assert_array_equal(actual[binding], expected[binding], f"binding {binding}")


@pytest.mark.parametrize("case", sample(alu_cases(), 25), ids=repr)
def test_alu_op(target, case):
    dispatch = case.dispatch()
    *sources, _ = dispatch.bindings.values()
    devices = ("reference", CpuDevice(target, lanes=1 if case.op.index % 3 == 0 else 0))
    expected, actual = (dispatch.run(device, 32)[len(sources)] for device in devices)
    assert not precision.judge(case, sources, expected, actual, True)[1].any()


def listing(capsys, *arguments):
    assert main(["asm", *map(str, arguments)]) == 0
    return capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "register"), [("sse2", "xmm"), ("avx2", "ymm"), ("avx512", "zmm"), ("aarch64", ".4s")]
)
@pytest.mark.parametrize("kernel", ["softmax", "histogram"])
def test_listing(capsys, tools_on_path, name, register, kernel):
    text = listing(capsys, ROOT / f"benchmarks/kernels/{kernel}.comp", "--target", name)
    assert register in text
    assert set(re.findall(r"\t(?:callq|bl)\t(\w+)", text)) <= {"memset"}


def test_consecutive_lanes_need_no_gather(capsys):
    text = listing(capsys, ROOT / "examples/saxpy.spvasm", "--target", "avx512")
    assert "vmulps" in text
    assert "gather" not in text
    assert "scatter" not in text


def test_an_unknown_target(monkeypatch):
    monkeypatch.setenv("SPINIR_CPU", "avx3")
    with pytest.raises(spinir.DeviceError, match="avx3 is not one of the targets"):
        spinir.compile(ROOT / "examples/saxpy.spvasm")
