"""NVIDIA's driver, through `cuda-bindings`: contexts, modules, memory and streams."""

from __future__ import annotations

import functools
import time
import weakref
from importlib import import_module
from typing import Any, Final, final

from spinir.backends.cuda.kernel import ARCHITECTURES, NAME
from spinir.backends.prepare import check_limit
from spinir.errors import DeviceError

try:
    cu: Final[Any] = import_module("cuda.bindings.driver")
except ImportError:
    raise DeviceError("the cuda device needs a package: pip install 'spinir[cuda]'") from None

DEFAULT_STREAM: Final = 0
_SPIN_SECONDS: Final = 1e-3


def checked(action: str, returned: tuple[Any, ...]) -> Any:
    """The result of a call, which also gives a status."""
    status = returned[0]
    if status == cu.CUresult.CUDA_ERROR_OUT_OF_MEMORY:
        raise DeviceError(f"the GPU is out of memory: it could not {action}")
    if status:
        reason = cu.cuGetErrorString(status)[1].decode()
        raise DeviceError(f"the CUDA driver could not {action}: {reason} ({status.name})")
    return returned[-1]


def initialize() -> None:
    try:
        started = cu.cuInit(0)
    except RuntimeError:  # its library could not be loaded
        raise DeviceError("the cuda device needs NVIDIA's driver, which is not installed") from None
    if started[0] == cu.CUresult.CUDA_ERROR_NO_DEVICE:
        raise DeviceError("the CUDA driver finds no GPU; see whether CUDA_VISIBLE_DEVICES hides it")
    checked("start", started)


@final
class Gpu:
    """Its primary context, which PyTorch and CuPy use too. Work on it goes inside a `with`."""

    def __init__(self, number: int) -> None:
        count = checked("count the GPUs", cu.cuDeviceGetCount())
        if not 0 <= number < count:
            raise DeviceError(f"there is no CUDA GPU {number}: the driver finds {count}")
        self.number = number
        self._device = checked("find the GPU", cu.cuDeviceGet(number))
        major, minor = (self._attribute(f"COMPUTE_CAPABILITY_{x}") for x in ("MAJOR", "MINOR"))
        known = [each for each in ARCHITECTURES if each <= 10 * major + minor]
        if not known:
            raise DeviceError(f"GPU {number} has compute capability {major}.{minor}, not yet 7.0")
        self.architecture = max(known)
        self.processors = self._attribute("MULTIPROCESSOR_COUNT")
        self.max_shared = self._attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN")
        self._context = checked("open the GPU", cu.cuDevicePrimaryCtxRetain(self._device))
        self.spare_blocks: list[int] = []  # for `Staging`

    def _attribute(self, name: str) -> int:
        attribute = getattr(cu.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(checked("describe the GPU", cu.cuDeviceGetAttribute(attribute, self._device)))

    def __enter__(self) -> None:
        returned = cu.cuCtxPushCurrent(self._context)
        if returned[0]:
            checked("use the GPU", returned)

    def __exit__(self, *_: object) -> None:
        cu.cuCtxPopCurrent()

    @functools.cached_property
    def side_stream(self) -> Any:
        """One that waits for no other."""
        flags = cu.CUstream_flags.CU_STREAM_NON_BLOCKING.value
        return checked("create a stream", cu.cuStreamCreate(flags))

    def load(self, ptx: bytes, dynamic_shared: int, owner: object) -> Any:
        """A kernel's function, which lasts as long as `owner`."""
        check_limit(dynamic_shared, self.max_shared, "bytes of shared memory")
        module = checked("compile the shader", cu.cuModuleLoadData(ptx + b"\0"))
        weakref.finalize(owner, self._unload, module).atexit = False
        function = checked("load the shader", cu.cuModuleGetFunction(module, NAME.encode()))
        if dynamic_shared:
            limit = cu.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            checked(
                "allow the shared memory", cu.cuFuncSetAttribute(function, limit, dynamic_shared)
            )
        return function

    def _unload(self, module: Any) -> None:
        if not cu.cuCtxPushCurrent(self._context)[0]:
            cu.cuCtxSynchronize()  # a dispatch that was not waited for may still be running
            cu.cuModuleUnload(module)
            cu.cuCtxPopCurrent()


@functools.cache
def gpu_numbered(number: int) -> Gpu:
    return Gpu(number)


def current_gpu() -> int:
    """That of this thread's context, which `torch.cuda.set_device` sets, or else the first."""
    status, device = cu.cuCtxGetDevice()
    return 0 if status else int(device)


def order(earlier: int, later: int) -> None:
    """Make what is put in one stream from now on wait for what another holds now."""
    flags = cu.CUevent_flags.CU_EVENT_DISABLE_TIMING.value
    event = checked("create an event", cu.cuEventCreate(flags))
    try:
        checked("order two streams", cu.cuEventRecord(event, earlier))
        checked("order two streams", cu.cuStreamWaitEvent(later, event, 0))
    finally:
        cu.cuEventDestroy(event)


def finishes_within(stream: int, seconds: float) -> bool:
    """It polls, so Ctrl-C gets through."""
    start = time.monotonic()
    while (returned := cu.cuStreamQuery(stream))[0] == cu.CUresult.CUDA_ERROR_NOT_READY:
        waited = time.monotonic() - start
        if waited > seconds:
            return False
        if waited > _SPIN_SECONDS:
            time.sleep(min(waited / 16, _SPIN_SECONDS))
    checked("run the shader", returned)
    return True
