"""Amber's own tests and those of the Vulkan CTS, whose expectations are independent of us."""

import csv

import pytest

from spinir.amber import Outcome, run_script
from spinir.amber.runner import parse_script
from spinir.errors import Unsupported
from spinir.runtime.device import DEVICES
from support import sample, shared
from support.comparing.rivals import Ours

FOLDER = shared("corpus/amber")
with (FOLDER / "index.tsv").open(newline="") as index:
    ROWS = list(csv.DictReader(index, delimiter="\t"))
COMPUTE = [r for r in ROWS if r["class"].startswith("compute") and "longVector" not in r["needs"]]
RUNS = [(row["path"], size) for row in COMPUTE for size in (4, 32, 128)]
# These once failed, so they are in every sample.
PINNED = [
    ("cts/spirv_assembly/instruction/compute/ptr_access_chain/workgroup_bad_stride.amber", 4),
    ("cts/builtin/precision/square_matrix/inverse_compute_fp16_mat_3x3.amber", 4),
]


@pytest.mark.parametrize("device", [name for name in DEVICES if name != "vulkan"])
@pytest.mark.parametrize(("path", "size"), dict.fromkeys(PINNED + sample(RUNS, 30)))
def test_passes(tools_on_path, path, size, device):
    if size not in Ours(device).sizes:
        pytest.skip(f"{device} has no subgroups of {size}")
    result = run_script(FOLDER / path, device=device, subgroup_size=size)
    assert result.outcome is Outcome.PASSED, result.message


@pytest.mark.parametrize(
    "path", sample([r["path"] for r in COMPUTE if "cts:" not in r["needs"]], 10)
)
def test_passes_on_lavapipe(tools_on_path, lavapipe, path):
    result = run_script(FOLDER / path, device="vulkan")
    assert result.outcome is Outcome.PASSED or "the vulkan device lacks" in result.message


def test_every_draw_is_skipped():
    for row in ROWS:
        if row["class"] == "draw":
            with pytest.raises(Unsupported, match=r"rasteriser|no images of the format"):
                parse_script(FOLDER / row["path"])
