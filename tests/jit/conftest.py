import pytest

from spinir.backends.cpu import host
from spinir.errors import DeviceError


@pytest.fixture(params=["sse2", "avx2", "avx512"])
def target(request):
    """Each level of x86 that this processor can run."""
    try:
        host.runnable_target(request.param)
    except DeviceError as error:
        pytest.skip(str(error))
    return request.param
