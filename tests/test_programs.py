"""The program generator, which other tests trust."""

import pytest

from support import spirv_dis, spirv_val
from support.programs import EVERYTHING, Feature, Program


def test_a_seed_names_one_program():
    assert Program(7).source == Program(7).source != Program(8).source


@pytest.mark.parametrize("seed", range(3))
def test_both_forms_are_valid(seed):
    program = Program(seed, EVERYTHING)
    assert spirv_val(program.spirv(), "--target-env", "vulkan1.1") == ""
    assert "OpPhi" in spirv_dis(program.spirv(optimized=True))


def test_features_can_be_left_out():
    text = spirv_dis(Program(1, Feature(0)).spirv())
    for word in ("OpLoopMerge", "OpSwitch", "OpTypeFloat", "Barrier", "OpAtomic", "NonUniform"):
        assert word not in text
