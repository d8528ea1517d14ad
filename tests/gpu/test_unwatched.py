"""Other tests give a timeout, which has code of its own. These run the code without one."""

import numpy as np
import pytest

import spinir
from support import sampling
from support.programs import DEFAULT, EVERYTHING, Program


@pytest.mark.parametrize("seed", range(600 if sampling.whole else 12))
def test_generated_program(gpu, seed):
    program, results = Program(seed, DEFAULT if seed % 4 == 0 else EVERYTHING), []
    for device in ("reference", "cuda"):
        results.append(program.bindings())
        kernel = spinir.compile(
            program.spirv(optimized=seed % 3 == 0), device=device, spec=program.spec
        )
        kernel.dispatch(program.groups, results[-1], program.push)
    for binding, expected in results[0].items():
        np.testing.assert_array_equal(results[1][binding], expected, f"binding {binding}")
