"""What is written computes what was read, on the reference device and on lavapipe."""

import csv
import runpy
from concurrent.futures import BrokenExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import spinir
from spinir.amber import Outcome, run_script, shaders
from support import ROOT, sample, sampling, shared, spirv_val
from support.comparing.rivals import Dispatch, Lavapipe
from support.programs import DEFAULT, EVERYTHING, Program
from support.rewriting import rewritten, valid_text
from support.running import glsl, kernel_for, words, zeros

WORKLOADS = runpy.run_path(ROOT / "benchmarks/kernels/workloads.py")["WORKLOADS"]
CASES = ROOT / "tests/cases"


@pytest.fixture(scope="module")
def driver():
    rival = Lavapipe()
    yield rival
    rival.close()


@pytest.mark.parametrize("seed", range(2000 if sampling.whole else 8))
def test_generated_program(driver, seed):
    program = Program(seed, EVERYTHING if seed % 2 else DEFAULT)
    original = program.spirv(optimized=seed % 8 >= 6)  # a quarter come with phis

    def dispatch(module):
        return Dispatch(module, program.groups, program.bindings(), program.push, program.spec)

    def agrees_on_lavapipe(module):
        try:
            found = driver.run(dispatch(module), 8)
        except BrokenExecutor:
            return False
        return all(np.array_equal(found[binding], expected[binding]) for binding in expected)

    expected = dispatch(original).run("reference", 8)
    for optimize in (True, False) if seed % 4 == 0 or not sampling.whole else (True,):
        module = rewritten(original, optimize=optimize)
        assert spirv_val(module, "--target-env", "vulkan1.1") == ""
        for binding, array in dispatch(module).run("reference", 8).items():
            assert_array_equal(array, expected[binding])
        if not agrees_on_lavapipe(module):
            assert not agrees_on_lavapipe(original)
            pytest.skip("lavapipe fails on the original too")


def compute_scripts():
    with shared("corpus/amber/index.tsv").open(newline="") as index:
        rows = csv.DictReader(index, delimiter="\t")
        return [row["path"] for row in rows if row["class"].startswith("compute")]


@pytest.mark.parametrize("name", ["reference", "vulkan"])
@pytest.mark.parametrize("path", sample(compute_scripts(), 12))
def test_amber(tools_on_path, lavapipe, monkeypatch, path, name):
    build, script = shaders.build, shared("corpus/amber") / path

    def build_and_rewrite(*arguments):
        original = build(*arguments)
        module = rewritten(original)
        assert spirv_val(module) == "" or spirv_val(original)
        return module

    if name == "vulkan":
        pytest.importorskip("cffi", reason="the vulkan extra is not installed")
    with monkeypatch.context() as patch:
        patch.setattr(shaders, "build", build_and_rewrite)
        result = run_script(script, device=name)
    if result.outcome is not Outcome.PASSED:
        assert result.outcome is run_script(script, device=name).outcome, result.message
        pytest.skip(result.message)


@pytest.mark.parametrize("name", WORKLOADS)
def test_kernel(device, name):
    if device == "reference" and not sampling.whole and name not in ("saxpy", "scan"):
        pytest.skip("slow on the interpreter: use --whole")
    work = WORKLOADS[name]("small")
    kernel = kernel_for(rewritten(glsl(work.source.read_text())), device)
    kernel.dispatch(work.groups, work.buffers, work.push)
    work.check(work.buffers)


def case(name, *flags):
    module = rewritten(glsl((CASES / f"{name}.comp").read_text(), *flags))
    return module, valid_text(module)


def test_float_folds(device):
    data = words(0, 0x80000000, 0x7F800000, 0x3F800000)
    module = rewritten(CASES / "float_fold_preserve.spvasm")
    assert "SignedZeroInfNanPreserve 32" in valid_text(module)
    kernel_for(module, device).dispatch(1, {0: data})
    assert list(data[[0, 1, 3]]) == [1, 0, 0]
    assert np.isnan(data.view(np.float32)[2])


def test_a_constant_is_set_after_optimising(device):
    data, module = zeros(4), rewritten(CASES / "narrow_and_spec_fold.spvasm")
    valid_text(module)
    kernel_for(module, device, spec={0: 2}).dispatch(1, {0: data})
    assert list(data) == [0x0003FFFE, 0x04FD02FF, 0xFFFFFFF0, 1]


def test_subgroup_operations_stay_in_place(device):
    module, text = case("subgroup_op_placement")
    assert "MaximallyReconvergesKHR" in text
    out, kernel = zeros(2, 128), kernel_for(module, device)
    kernel.dispatch(1, {0: words(3), 1: out})
    size = kernel.subgroup_size
    assert_array_equal(out[0], size // 4)
    assert_array_equal(out[1], np.where(np.arange(128) % 4, 3 * size // 4, size // 4))


def test_fall_through(device):
    out = zeros(8)
    kernel = kernel_for(case("switch_fallthrough")[0], device)
    kernel.dispatch(1, {0: words(0, 1, 2, 3, 4, 2, 1, 0), 1: out})
    assert list(out) == [22, 2, 3303, 3, 3003, 3303, 2, 22]


def test_storage_needs_no_arithmetic(device):
    module, text = case("int16_storage_only_device", "-DFIXED")
    assert "OpCapability Int16" not in text
    out = zeros(4)
    kernel_for(module, device).dispatch(1, {0: np.array([1, 2, 65534, 65535], np.uint16), 1: out})
    assert list(out) == [3, 4, 0, 1]


@pytest.mark.parametrize(
    ("name", "groups", "first", "expected"),
    [
        ("lockstep_reduction", 1, np.arange(1, 65), [2080]),
        ("return_before_barrier", 1, [40, *range(40)], list(range(39, -1, -1))),
    ],
)
def test_barriers(device, name, groups, first, expected):
    out = zeros(len(expected))
    kernel_for(case(name, "-DFIXED")[0], device).dispatch(groups, {0: words(*first), 1: out})
    assert list(out) == expected


# NIR that no front end makes, but that a pass may. Each sums into the word of its invocation.

NIR = """
workgroup-size: 8, 1, 1
spirv-version: 1.3
decl_type Data [Block] {{
    uint[stride=4] v [Offset(0)]
}}
decl_var ssbo Data data (~0, 0, 0)
32 %id = @load_local_invocation_index
32 %zero = load_const (0)
32 %one = load_const (1)
32 %five = load_const (5)
32 %data = deref_var &data
32 %v = deref_struct &%data->v
32 %own = deref_array &(*%v)[%id]
loop {{
    32 %i = phi %zero, %next
    32 %sum = phi %one, %more
    1 %same = ieq %i, %id
    1 %late = ult %five, %i
    {body}
}} continue {{
    32 %next = iadd %i, %one
    32 %more = iadd %sum, %next
    {tail}
}}
"""
STORE = "@store_deref (%own, %more)"
LEAVE = f"{{\n{STORE}\nbreak }}"


@pytest.mark.parametrize(
    "body", ["", "if %same { continue }\n@store_deref (%own, %sum)", "if %same { break }"]
)
@pytest.mark.parametrize(
    "tail",
    [
        f"{STORE}\nif %late {{ break }}",
        f"if %late {{ break }}\n{STORE}",
        f"if %late {{\n{STORE}\nreturn }}",
        f"{STORE}\nif %late {{ halt }}\nif %same {{\n{STORE}\nbreak }}",
        f"{STORE}\nif %late {{ break }} else {{ break }}",
        f"loop {{\nif %same {LEAVE} else {LEAVE}\n}}\nif %late {{ break }}",
    ],
    ids=["last", "first", "return", "two", "always", "dead-end"],
)
def test_any_way_out_of_a_continue_list(lavapipe, body, tail):
    pytest.importorskip("cffi", reason="the vulkan extra is not installed")
    shader = spinir.parse(NIR.format(body=body, tail=tail))
    module, expected = spinir.to_spirv(shader), zeros(8)
    valid_text(module)
    spinir.compile(shader, device="reference").dispatch(1, {0: expected})
    assert expected.any()
    for name in ("reference", "vulkan"):
        found = zeros(8)
        spinir.compile(module, device=name).dispatch(1, {0: found})
        assert_array_equal(found, expected)
