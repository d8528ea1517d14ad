"""The contract between the runtime and a device, and the table of devices.

The runtime does all binding and checking, so a device only compiles a `Program` and runs it.
"""

from __future__ import annotations

from importlib import import_module
from typing import Final, Protocol, final

from spinir.errors import DeviceError
from spinir.runtime.program import Place, Program

# The module of each device, imported on first use. It has a function `open_device() -> Device`,
# which raises DeviceError if a package or a driver is missing.
DEVICES: Final = {
    "cpu": "spinir.backends.cpu.device",
    "cuda": "spinir.backends.cuda.device",
    "reference": "spinir.backends.reference.device",
    "vulkan": "spinir.backends.vulkan.device",
}
DEFAULT_DEVICE: Final = "cpu"

HOST: Final = -1
Triple = tuple[int, int, int]


@final
class Buffer:
    """`size` contiguous bytes at `address`, which stay there while `owner` lives."""

    def __init__(
        self, address: int, size: int, owner: object, writable: bool, gpu: int = HOST
    ) -> None:
        self.address = address
        self.size = size
        self.owner = owner
        self.writable = writable
        self.gpu = gpu  # the CUDA device whose memory this is, or HOST
        self.stream: int | None = None  # the caller's, if its library orders all work by streams


@final
class Launch:
    """One dispatch, already checked against its program. No group count is zero."""

    def __init__(
        self,
        groups: Triple,
        base: Triple,
        device_index: int,
        timeout: float | None,
        push: bytes,
        buffers: list[list[Buffer]],
    ) -> None:
        self.groups = groups
        self.base = base  # added to the workgroup id, but not to the number of workgroups
        self.device_index = device_index
        self.timeout = timeout  # in seconds
        self.waits = True  # if not, it is enough that the work is in the buffers' stream
        self.push = push  # at least as long as the program's block
        # For each of `Program.slots`: one buffer, or the elements of a descriptor array. Those of
        # a written slot are writable. Any may overlap, and none need be aligned.
        self.buffers = buffers
        # If the program `uses_addresses`: all that it may reach that way, sorted by address. A
        # store to one that is not writable is dropped.
        self.addressable: list[Buffer] | None = None
        # For a device that `takes_spirv`: what the user bound to each of `Program.handles`.
        self.handles: dict[Place, list[object]] | None = None

    def overlaps(self, program: Program) -> bool:
        """Whether a buffer that is written shares memory with one of another slot."""
        for position, slot in enumerate(program.slots):
            for written in self.buffers[position] if slot.written else ():
                start, end = written.address, written.address + written.size
                for buffers in self.buffers:
                    for other in buffers if buffers is not self.buffers[position] else ():
                        if other.address < end and start < other.address + other.size:
                            return True
        return False


class Executable(Protocol):
    def run(self, launch: Launch) -> None:
        """Return once the results are in the buffers. Several threads may call this at once.

        Raises Timeout when `launch.timeout` has passed, and lets KeyboardInterrupt through.
        """


class Device(Protocol):
    # It runs `Program.spirv`, with images and samplers of its own, so nothing is emulated for it.
    takes_spirv: bool
    # It takes buffers whose `gpu` is not HOST. For any other device the runtime refuses them.
    takes_gpu_memory: bool

    def subgroup_size(self, wanted: int | None) -> int:
        """The size that it will run at: `wanted`, or its own for None. Else raises Unsupported."""

    def compile(self, program: Program) -> Executable:
        """Raises Unsupported for whatever it could not run."""


_opened: Final[dict[str, Device]] = {}


def device_named(name: str) -> Device:
    if name not in _opened:
        if name not in DEVICES:
            raise DeviceError(f"there is no device {name!r}: the devices are {', '.join(DEVICES)}")
        _opened[name] = import_module(DEVICES[name]).open_device()
    return _opened[name]
