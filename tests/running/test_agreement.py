"""`reference` against lavapipe, and against every other device of ours."""

import numpy as np
import pytest

import spinir
from support import sample, sampling
from support.comparing import precision, rivals
from support.comparing.alu import alu_cases
from support.comparing.rivals import Dispatch
from support.comparing.subgroups import subgroup_cases
from support.programs import DEFAULT, EVERYTHING, Feature, Program

UNTYPED, TYPED = subgroup_cases()
# The programs on which lavapipe 26.2.3 is at fault, by seed.
LAVAPIPE_FAULTS = {
    233: "crashes at size 4",
    452: "crashes",
    501: "finds the top bit of int(-8.0) at 3, though that of -8 at 2",
}


@pytest.fixture(scope="module", params=rivals.NAMES)
def rival(request):
    opened = rivals.open_rival(request.param)
    yield opened
    opened.close()


def pick_size(rival, seed, is_wide=False):
    sizes = rival.wide_sizes if is_wide else rival.sizes
    return sizes[seed % len(sizes)]


def run_both(rival, dispatch, size):
    expected = dispatch.run("reference", size)
    try:
        return expected, rival.run(dispatch, size)
    except spinir.Unsupported as error:
        if rival.is_ours:
            raise
        pytest.skip(str(error))


@pytest.mark.parametrize("case", sample(alu_cases(), 90), ids=repr)
def test_alu_op(rival, case):
    dispatch = case.dispatch()
    *sources, _ = dispatch.bindings.values()
    size = pick_size(rival, case.op.index, any(x.dtype == np.float64 for x in sources))
    expected, actual = (arrays[len(sources)] for arrays in run_both(rival, dispatch, size))
    held, wrong = precision.judge(case, sources, expected, actual, rival.is_ours)
    assert held.sum() >= 8, "too few results are defined for this to test anything"
    rows = np.flatnonzero(wrong.any(axis=1))
    report = [f"{[x[i].tolist() for x in sources]}: {expected[i]}, not {actual[i]}" for i in rows]
    assert not report, "\n".join(report[:4])


@pytest.mark.parametrize("case", UNTYPED + sample(TYPED, 6), ids=repr)
def test_subgroup_ops_under_divergence(rival, case):
    for size in rival.sizes if sampling.whole else [pick_size(rival, len(case.name))]:
        expected, actual = run_both(rival, case.dispatch(seed=size), size)
        pairs = zip(case.calls, expected[2], actual[2], strict=True)
        assert [call for call, ours, theirs in pairs if (ours != theirs).any()] == [], size


@pytest.mark.parametrize("seed", range(600 if sampling.whole else 12))
def test_generated_program(rival, seed):
    if seed in LAVAPIPE_FAULTS and not rival.is_ours:
        pytest.skip(f"lavapipe {LAVAPIPE_FAULTS[seed]}")
    program = Program(seed, EVERYTHING if seed % 2 else DEFAULT)
    module = program.spirv(optimized=seed % 4 >= 2)
    dispatch = Dispatch(module, program.groups, program.bindings(), program.push, program.spec)
    size = pick_size(rival, seed // 4, Feature.WIDE in program.features)
    expected, actual = run_both(rival, dispatch, size)
    for binding in expected:
        np.testing.assert_array_equal(actual[binding], expected[binding], f"binding {binding}")
