import pytest

from spinir.errors import DeviceError
from spinir.runtime.device import device_named


@pytest.fixture
def gpu():
    try:
        device_named("cuda")
    except DeviceError as error:
        pytest.skip(str(error))


@pytest.fixture
def torch(gpu):
    return pytest.importorskip("torch")


@pytest.fixture
def cupy(gpu):
    return pytest.importorskip("cupy")
