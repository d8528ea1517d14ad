import re

import pytest

from spinir.errors import Error
from spinir.nir.text.parser import parse
from spinir.passes.registry import PASSES, canonical_name, find_pass, parse_passes, run_pass


@pytest.mark.parametrize("name", PASSES)
def test_every_row_names_a_function(name):
    assert callable(find_pass(name))


def test_prefixes_may_be_given_or_left_off():
    assert {canonical_name(name) for name in ("deref", "opt_deref", "nir_opt_deref")} == {
        "opt_deref"
    }
    assert canonical_name("nir_lower_system_values") == "lower_system_values"


def test_a_command_line_list():
    text = "deref, lower_compute_system_values:num_workgroups=0x1x1:has_cs_global_id,"
    assert parse_passes(
        text + "has_base_workgroup_id=false,lower_var_copies:max_unrolled=0x10"
    ) == [
        ("opt_deref", {}),
        (
            "lower_compute_system_values",
            {"num_workgroups": (0, 1, 1), "has_cs_global_id": True, "has_base_workgroup_id": False},
        ),
        ("lower_var_copies", {"max_unrolled": 16}),
    ]


@pytest.mark.parametrize(("text", "message"), [
    ("lower_sytem_values", "no pass 'lower_sytem_values'; did you mean lower_system_values"),
    ("", "the passes are"),
    ("lower_system_values:device_index_to_zero=1", "did you mean lower_device_index_to_zero"),
    ("lower_system_values:lower_base_vertex=maybe", "must be true, false or a whole number"),
    ("lower_compute_system_values:num_workgroups=4", "must be 3 numbers"),
    ("lower_var_copies:max_unrolled=few", "must be a whole number"),
    ("lower_matrices:all", "has no option 'all', nor any other"),
])  # fmt: skip
def test_slips_are_named(text, message):
    with pytest.raises(Error, match=re.escape(message)):
        parse_passes(text)


def test_a_function_serves_as_a_pass():
    assert run_pass(parse("@keep ()"), lambda shader, name: shader.name == name, name="main")
