import runpy
import sys

import numpy as np
import PIL.Image

from support import ROOT


def test_the_floor(tools_on_path, tmp_path, monkeypatch):
    path = tmp_path / "floor.png"
    monkeypatch.setattr(sys, "argv", ["floor.py", str(path), "96"])
    runpy.run_path(str(ROOT / "examples/floor.py"), run_name="__main__")
    picture = np.array(PIL.Image.open(path)).astype(int)
    redness = picture[..., 0] - picture[..., 2]
    assert picture.shape == (48, 96, 3)
    assert (redness[:8] < 0).all(), "the sky is blue"
    assert redness[30, 60] < 0, "it shows where fragments were discarded"
    assert np.ptp(redness[40]) > 50, "near tiles are distinct"
    assert np.ptp(redness[13, 8:-8]) < 25, "far ones are blurred"
