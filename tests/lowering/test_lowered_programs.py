"""Whole shaders give the same results after `opt` and the lowerings."""

import csv
import runpy

import pytest
from numpy.testing import assert_array_equal

import spinir
from spinir.amber import Outcome, run_script, shaders
from support import ROOT, sample, sampling, shared
from support.comparing.rivals import SIZES, Dispatch, Lavapipe
from support.lowering import KHR, lowered, with_subgroups
from support.programs import DEFAULT, EVERYTHING, Program
from support.running import glsl, kernel_for

WORKLOADS = runpy.run_path(ROOT / "benchmarks/kernels/workloads.py")["WORKLOADS"]
LACKING = ["Int8", "Int16", "DotProduct", "DeviceGroup"]
PROFILES = [
    with_subgroups(*kept, lacking=LACKING) for kept in (["Ballot", "Shuffle"], KHR, ["Arithmetic"])
]
PROFILES[0].options["zero_initialize_shared_memory"] = True


@pytest.fixture(scope="module")
def driver():
    rival = Lavapipe()
    yield rival
    rival.close()


@pytest.mark.parametrize("seed", range(2000 if sampling.whole else 3))
def test_generated_program(driver, seed):
    program = Program(seed, EVERYTHING if seed % 2 else DEFAULT)
    original = program.spirv(optimized=seed % 8 >= 6)
    module = lowered(original, PROFILES[seed // 2 % 3], env="vulkan1.1")
    before, after = (
        Dispatch(each, program.groups, program.bindings(), program.push, program.spec)
        for each in (original, module)
    )
    size = SIZES[seed // 3 % len(SIZES)]
    comparisons = [(before.run("cpu", size), after.run("cpu", size))]
    if seed % 21 < 1 or not sampling.whole:
        expected = before.run("reference", 4)
        comparisons += [(expected, after.run("reference", 4)), (expected, driver.run(after, 4))]
    for expected, found in comparisons:
        for binding, array in expected.items():
            assert_array_equal(found[binding], array)


@pytest.mark.parametrize("name", ["reduce", "scan"] if not sampling.whole else WORKLOADS)
@pytest.mark.parametrize("number", range(len(PROFILES)))
def test_kernel(device, name, number):
    if device == "reference" and not sampling.whole:
        pytest.skip("slow on the interpreter: use --whole")
    work = WORKLOADS[name]("small")
    module = lowered(glsl(work.source.read_text()), PROFILES[number])
    kernel_for(module, device, 8 if device == "reference" else None).dispatch(
        work.groups, work.buffers, work.push
    )
    work.check(work.buffers)


def compute_scripts():
    with shared("corpus/amber/index.tsv").open(newline="") as index:
        rows = csv.DictReader(index, delimiter="\t")
        return [row["path"] for row in rows if row["class"].startswith("compute")]


@pytest.mark.parametrize("name", ["reference", "cpu", "vulkan"])
@pytest.mark.parametrize("path", sample(compute_scripts(), 4))
def test_amber(tools_on_path, lavapipe, monkeypatch, path, name):
    build, script = shaders.build, shared("corpus/amber") / path

    def build_and_lower(*arguments):
        every = spinir.load_all(build(*arguments))
        for shader in every:
            spinir.optimize(shader)
            spinir.lower(shader, PROFILES[len(path) % 3], optimize=True)
        return spinir.to_spirv(*every)

    if name == "vulkan":
        pytest.importorskip("cffi", reason="the vulkan extra is not installed")
    with monkeypatch.context() as patch:
        patch.setattr(shaders, "build", build_and_lower)
        result = run_script(script, device=name)
    if result.outcome is not Outcome.PASSED:
        if "What is left" not in result.message:
            assert result.outcome is run_script(script, device=name).outcome, result.message
        pytest.skip(result.message)
