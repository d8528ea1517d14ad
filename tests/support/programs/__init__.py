"""Seeded compute shaders, with their inputs, whose results every right device gives exactly.

    for program in programs(range(100)):
        expected = program.run("reference", subgroup_size=8)
        assert program.run("reference", optimised(program.spirv()), subgroup_size=8) == expected

`python -m support.programs SEED`, run in tests/, prints one.
"""

from support.programs.features import DEFAULT, EVERYTHING, Feature
from support.programs.program import Program, programs

__all__ = ["DEFAULT", "EVERYTHING", "Feature", "Program", "programs"]
