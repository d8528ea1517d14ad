"""Runs the cases of every `.test` file here. `support.cases` describes them."""

from pathlib import Path

import pytest

from support.cases import cases_in

CASES = [case for path in sorted(Path(__file__).parent.glob("*.test")) for case in cases_in(path)]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_case(case, pytestconfig):
    case.check(refresh=pytestconfig.getoption("--refresh"))
