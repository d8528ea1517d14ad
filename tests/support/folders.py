"""Where the tests find things, and what they do when something is not there."""

import fcntl
import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = (ROOT / os.environ.get("SPINIR_SHARED", "../shared")).resolve()
TOOLS = (ROOT / os.environ.get("SPINIR_TOOLS", ".tools")).resolve()
CACHE = (ROOT / os.environ.get("SPINIR_CACHE", ".cache")).resolve()


def shared(relative=""):
    """A path in the folder of third-party test material."""
    if not SHARED.is_dir():
        pytest.skip(f"no test material at {SHARED}: set SPINIR_SHARED", allow_module_level=True)
    return SHARED / relative


def unavailable(reason):
    """Skip for want of a tool. CI must have them all, so there it is a failure."""
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason, allow_module_level=True)


def require_micromamba(wanted):
    if shutil.which("micromamba") is None:
        unavailable(f"micromamba is not on PATH, and is needed to fetch {wanted}")


@contextmanager
def download_lock():
    """Test processes run side by side, and only one may fetch at a time."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "download.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
