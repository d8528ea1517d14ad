"""Options and fixtures for every test. The plain helpers are in the `support` package."""

import ctypes
import os
import signal

import pytest

from spinir.errors import DeviceError
from spinir.runtime.device import DEVICES, device_named
from support import sampling, tools_folder
from support.tools import lavapipe_environment

pytest.register_assert_rewrite("support.cases")


def pytest_addoption(parser):
    parser.addoption("--whole", action="store_true", help="run corpora whole, not samples of them")
    parser.addoption("--refresh", action="store_true", help="rewrite the [out] of each pass case")


def pytest_configure(config):
    os.environ["SPINIR_JIT_CACHE"] = ""  # tests leave the user's cache alone
    # A shell starts a background job with Ctrl-C ignored, and tests and their children need it.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sampling.whole = config.getoption("--whole")


@pytest.fixture
def tools_on_path(monkeypatch):
    """Put glslang and SPIRV-Tools first on PATH, for code that looks there."""
    monkeypatch.setenv("PATH", str(tools_folder() / "bin"), prepend=os.pathsep)


@pytest.fixture
def lavapipe(monkeypatch):
    """Make lavapipe the only Vulkan driver, in this process and in those that it starts."""
    tools = tools_folder()
    for name, value in lavapipe_environment().items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tools / "lib"), prepend=os.pathsep)
    # This process has read its search path already, but it finds a loaded library by name.
    ctypes.CDLL(str(tools / "lib/libvulkan.so.1"))


def _available(request):
    if request.param == "vulkan":
        request.getfixturevalue("lavapipe")
    try:
        device_named(request.param)
    except DeviceError as error:
        pytest.skip(str(error))
    return request.param


@pytest.fixture(params=list(DEVICES))
def device(request):
    """The name of each device that this machine has."""
    return _available(request)


@pytest.fixture(params=[name for name in DEVICES if name != "vulkan"])
def own_device(request):
    """Those that run our own NIR, and so promise more than Vulkan does."""
    return _available(request)
