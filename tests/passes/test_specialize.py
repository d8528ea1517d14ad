"""Setting specialisation constants."""

import numpy as np
import pytest

import spinir
from support.running import glsl

SOURCE = """
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const int COUNT = 4;
layout(constant_id = 2) const float SCALE = 1.0;
layout(constant_id = 3) const bool FLAG = false;
layout(constant_id = 4) const uint8_t BYTE = uint8_t(1);
const int TWICE = COUNT * 2;
struct Row { float cells[TWICE]; };
shared Row rows[2];
layout(binding = 0) buffer Data { float data[]; };
void main() {
    rows[1].cells[TWICE - 1] = FLAG ? SCALE : float(BYTE);
    data[0] = rows[1].cells[TWICE - 1] + float(TWICE);
}
"""


def specialized(values, **options):
    shader = spinir.load(glsl(SOURCE))
    assert spinir.run_pass(shader, "specialize", values=values, **options)
    spinir.validate(shader)
    return shader


def test_all_that_hangs_on_a_constant_follows_it():
    shader = specialized({0: np.uint32(3), "COUNT": 5, "SCALE": np.float32(0.5), 3: True})
    assert [constant.name for constant in shader.spec_constants] == ["BYTE"]
    assert [size.bits for size in shader.workgroup_size] == [3, 1, 1]
    (rows,) = [variable for variable in shader.variables if variable.name == "rows"]
    cells = rows.type.element.members[0].type
    assert (cells.length, cells.symbolic_length) == (10, None)
    data = np.zeros(1, np.float32)
    spinir.compile(shader, device="reference").dispatch(1, {0: data})
    assert data[0] == 10.5


def test_freezing_keeps_the_defaults():
    assert "spec" not in str(specialized(None, freeze_all=True))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({9: 1}, r"no specialisation constant 9; the shader has .*1 \(COUNT\)"),
        ({"TWICE": 1}, "no specialisation constant 'TWICE'"),
        ({"BYTE": 256}, r"4 \(BYTE\) has type uint8_t, which cannot hold 256"),
        ({0: -1}, "cannot hold -1"),
        ({"COUNT": 1.5}, "cannot hold 1.5"),
        ({"FLAG": 2}, "cannot hold 2"),
        ({"SCALE": 1e39}, "cannot hold 1e\\+39"),
        ({"COUNT": -1}, "the length of an array -2, but it must be at least 1"),
        ({0: 0}, "a side of the workgroup 0"),
    ],
)
def test_bad_values_are_named(values, message):
    with pytest.raises(spinir.Error, match=message):
        specialized(values)


def test_an_id_that_the_shader_lacks_is_ignored_beside_one_that_it_has():
    module = glsl("layout(local_size_x_id = 0) in; void main() {}")
    assert spinir.load(module, spec={0: 8, 7: 1}).workgroup_size[0].bits == 8
