"""Under every set of options, the lowered ids are those that NumPy counts out."""

import itertools

import numpy as np
import pytest

from spinir.nir import cfg, evaluate, op
from spinir.nir.text.parser import parse
from spinir.nir.types import shape_of
from spinir.nir.validate import validate
from spinir.passes.registry import run_pass
from support.values import calculate

SWITCHES = """has_cs_global_id has_base_workgroup_id has_base_global_invocation_id
    lower_local_invocation_index lower_cs_local_id_to_index lower_workgroup_id_to_index""".split()
COUNT, GROUP_BASE, GLOBAL_BASE = np.array([3, 5, 2]), np.array([7, 8, 9]), np.array([100, 200, 300])
LOADS = """
    32x3 %local = @load_local_invocation_id
    32 %index = @load_local_invocation_index
    32x3 %group = @load_workgroup_id
    32x3 %global = @load_global_invocation_id
    32x3 %size = @load_workgroup_size
    32x3 %count = @load_num_workgroups
    @keep (%local, %index, %group, %global, %size, %count)
"""


def lowered(size, header="", **options):
    shader = parse(f"workgroup-size: {', '.join(map(str, size))}\n{header}\n{LOADS}")
    assert run_pass(shader, "lower_compute_system_values", **options)
    validate(shader)
    return shader


def point(index, extents):
    return np.array(np.unravel_index(index, extents, order="F"))


def run(shader, size, group_index, index):
    local, group = point(index, size), point(group_index, COUNT)
    driver = {
        "local_invocation_id": local,
        "local_invocation_index": [index],
        "workgroup_id": group,
        "workgroup_index": [group_index],
        "global_invocation_id": group * size + local,
        "num_workgroups": COUNT,
        "base_workgroup_id": GROUP_BASE,
        "base_global_invocation_id": GLOBAL_BASE,
    }
    kept = calculate(shader, lambda load: evaluate.pack(32, [*map(int, driver[load.op.name[5:]])]))
    return [evaluate.unpack(shape_of(32, 3), value) for value in kept]


@pytest.mark.parametrize("size", [(4, 3, 2), (5, 1, 1), (1, 6, 1)])
def test_every_set_of_switches(size):
    for values in itertools.product([False, True], repeat=len(SWITCHES)):
        on = dict(zip(SWITCHES, values, strict=True))
        shader = lowered(size, **on, num_workgroups=(0, 5 * on["has_cs_global_id"], 0))
        for group_index, index in ((0, 0), (22, 3), (29, int(np.prod(size)) - 1)):
            local = point(index, size)
            group = point(group_index, COUNT) + GROUP_BASE * on["has_base_workgroup_id"]
            whole = group * size + local + GLOBAL_BASE * on["has_base_global_invocation_id"]
            expected = [local, [index, 0, 0], group, whole, size, COUNT]
            np.testing.assert_array_equal(run(shader, size, group_index, index), expected, str(on))


@pytest.mark.parametrize(("option", "gone"), [
    ("lower_local_invocation_index", op.load_local_invocation_index),
    ("lower_cs_local_index_to_id", op.load_local_invocation_index),
    ("lower_cs_local_id_to_index", op.load_local_invocation_id),
    ("lower_workgroup_id_to_index", op.load_workgroup_id),
])  # fmt: skip
def test_a_switch_comes_from_the_shader_unless_it_is_given(option, gone):
    def has_it(shader):
        return any(instr.op is gone for instr in cfg.instructions(shader.main))

    assert not has_it(lowered((2, 2, 2), **{option: True}))
    assert not has_it(lowered((2, 2, 2), f"options: {option}"))
    assert has_it(lowered((2, 2, 2), f"options: {option}", **{option: False}))


def test_shuffled_ids_put_each_four_lanes_in_a_tile():
    size, header = (6, 4, 2), "execution-modes: DerivativeGroupQuadsKHR"
    shader = lowered(size, header, shuffle_local_ids_for_quad_derivatives=True)
    lanes = np.array([run(shader, size, 0, lane)[:2] for lane in range(48)])
    ids, indices = lanes[:, 0], lanes[:, 1, 0]
    np.testing.assert_array_equal(np.ravel_multi_index(ids.T, size, order="F"), indices)
    assert sorted(indices) == list(range(48))
    for quad in ids.reshape(-1, 4, 3):
        assert (quad - quad[0]).tolist() == [[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0]]


def test_a_second_run_finds_nothing_to_do():
    shader = lowered((8, 1, 1), num_workgroups=(0, 1, 1))
    assert not run_pass(shader, "lower_compute_system_values", num_workgroups=(0, 1, 1))
