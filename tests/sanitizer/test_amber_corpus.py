"""The Amber compute tests are clean, but for those whose faults are explained here."""

import csv
import re

import pytest

from spinir.amber import run_script
from support import sample, shared

FOLDER = shared("corpus/amber")
with (FOLDER / "index.tsv").open(newline="") as index:
    ROWS = list(csv.DictReader(index, delimiter="\t"))
SAME = {"same-value-race"}
FINDINGS = {
    # Its barrier has no memory semantics.
    "copy_memory_variable_pointers.amber": {"race", *SAME},
    # It reads the payload whether or not the flag is set.
    "release_acquire_atomic_payload.amber": {"race"},
    # Several workgroups, or invocations, all write the whole result.
    "zero_ext_block.amber": SAME,
    "zero_ext_block_with_offset.amber": SAME,
    "zero_ext_other_block.amber": SAME,
    "unexecuted_oob_underflow.amber": SAME,
    "compute_push_constant_and_ssbo.vkscript": SAME,
    "multiple_ssbo_with_sparse_descriptor_set_in_compute_pipeline.vkscript": SAME,
    "multiple_ssbo_with_sparse_descriptor_set_in_compute_pipeline_less_than_4.vkscript": SAME,
}
PATHS = [
    r["path"] for r in ROWS if r["class"].startswith("compute") and "longVector" not in r["needs"]
]
PINNED = [path for path in PATHS if "zero_ext" in path]  # one block's initialiser covers another


@pytest.mark.parametrize("path", dict.fromkeys(PINNED + sample(PATHS, 8)))
def test_findings(tools_on_path, path):
    message = run_script(FOLDER / path, sanitize=True).message
    expected = FINDINGS.get(path.rpartition("/")[2], set())
    assert set(re.findall(r"(?m)\[([a-z-]+)\]$", message)) == expected
    assert expected or not message
