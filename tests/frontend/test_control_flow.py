"""Structured control flow, run on the reference device against a walk of the SPIR-V graph."""

import itertools

import numpy as np
import pytest

import spinir
from support import sample, spirv_val
from support.flow import LANES, parse, random_graph

# `name [merge [continue]]: targets`
HARD_CASES = {
    "default falls into a case": "a m: Switch d 1=x 2=y; x: m; d: y; y: m; m: Return",
    "a case falls into default": "a m: Switch d 1=x 2=y; x: d; d: y; y: m; m: Return",
    "default is the merge": "a m: Switch m 1=x 2=x 3=y; x: y; y: m; m: Return",
    "a case is the merge": "a m: Switch d 1=m 2=x; d: m; x: m; m: Return",
    "default only": "a m: Switch d; d: m e; e: m; m: Return",
    "one case defines for the merge": "a m: Switch d 1=x; x: m; d: Return; m: Return",
    "true side falls through": "a m: Switch m 1=x 2=y; x: y z; z: m; y: m; m: Return",
    "both targets equal": "a m: x x; x: y y; y: m; m: Return",
    "single-block loop": "a: h; h m h: h m; m: Return",
    "arms join early": "a m: x y; x: t; y: t; t: m; m: Return",
    "early exit from a selection": "a m: x m; x: m y; y: z m; z: m; m: Return",
    "unreachable merge": "a m: x y; x: Return; y: Return; m: Unreachable",
    "unreachable continue target": "a: h; h m c: x; x: m; c: h; m: Return",
    "unreachable loop merge": "a: h; h m c: x; x n: r n; r: Return; n: c; c: h; m: Unreachable",
    "unreachable phi parent": "a m: x m; x: m; u: m; m: Return",
    "continue from a switch": (
        "a: h; h m c: s; s n: Switch d 1=x 2=y; x: c; y: m; d: n; n: c; c: h m; m: Return"
    ),
    "continue through two switches": (
        "a: h; h m c: s; s n: Switch n 1=t 2=t 3=t; t o: Switch d 1=x 2=x; x: c m; d: o; o: n;"
        "n: c; c: h m; m: Return"
    ),
    "loop in a continue construct": "a: h; h m c: c m; c n c: c n; n: h; m: Return",
    "defined in the arm that stays": "a m: x y; x: Return; y: m; m: Return",
}
ONCE_VALID = {
    "loop header with two body blocks": "a: h; h m c: x y; x: t; y: t; t: c; c: h m; m: Return",
    "long loop that continues at its header": "a: h; h m h: x; x: h m; m: Return",
    "a case is the continue target": "a: h; h m c: s; s n: Switch n 1=c; n: c; c: h m; m: Return",
}


def check(graph, in_struct):
    starts = (start for start in range(2000) if graph.run(start) is not None)
    words = np.resize(np.fromiter(itertools.islice(starts, LANES), np.uint32), LANES)
    expected = [graph.run(int(start)) for start in words]
    shader = spinir.load(graph.spirv(in_struct))
    spinir.validate(shader)
    if None not in expected:  # or else it never returns
        spinir.compile(shader, device="reference").dispatch(1, {0: words}, timeout=20)
        assert words.tolist() == expected


@pytest.mark.parametrize("in_struct", [False, True])
@pytest.mark.parametrize("name", HARD_CASES)
def test_hard_case(name, in_struct):
    graph = parse(HARD_CASES[name])
    assert graph.run(0) is not None
    check(graph, in_struct)


def test_hard_cases_are_valid():
    complaints = {name: spirv_val(parse(text).spirv()) for name, text in HARD_CASES.items()}
    assert not {name: text for name, text in complaints.items() if text}


@pytest.mark.parametrize("name", ONCE_VALID)
def test_what_older_validators_passed(name):
    check(parse(ONCE_VALID[name]), False)


@pytest.mark.parametrize("seed", sample(range(1500), 40))
def test_random_graph(seed):
    graph, in_struct = random_graph(seed), seed % 4 == 0
    assert not spirv_val(graph.spirv(in_struct))
    check(graph, in_struct)
