"""lavapipe and each device of ours, behind one interface. A new device is picked up by itself."""

import ctypes
import multiprocessing
import os
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from dataclasses import dataclass, field

import pytest

import spinir
from spinir.backends.cpu.device import CpuDevice
from spinir.runtime.device import DEVICES, device_named
from support.tools import lavapipe_environment, tools_folder

NAMES = ["lavapipe", *(name for name in DEVICES if name not in ("reference", "vulkan"))]
SIZES = (4, 8, 16, 32, 64, 128)


@dataclass
class Dispatch:
    module: bytes
    groups: object
    bindings: dict
    push: object = None
    spec: dict = field(default_factory=dict)

    def run(self, device, subgroup_size):
        """The bindings afterwards. Its own are left as they were."""
        kernel = spinir.compile(
            self.module, device=device, subgroup_size=subgroup_size, spec=self.spec
        )
        bindings = {key: array.copy() for key, array in self.bindings.items()}
        kernel.dispatch(self.groups, bindings, self.push, timeout=120)
        return bindings


class Ours:
    is_ours = True  # so it agrees with `reference` even where SPIR-V leaves a result undefined

    def __init__(self, name):
        self.name = name
        try:
            device = device_named(name)
        except spinir.DeviceError as error:
            pytest.skip(str(error))
        self.sizes = [size for size in SIZES if self._takes(device, size)]
        self.wide_sizes = self.sizes

    @staticmethod
    def _takes(device, size):
        try:
            return device.subgroup_size(size) == size
        except spinir.Unsupported:
            return False

    def run(self, dispatch, size):
        # Most tests are small and so get the JIT's drafts. These are for its best code.
        return dispatch.run(CpuDevice(drafts=False) if self.name == "cpu" else self.name, size)

    def close(self):
        pass


def _use_lavapipe(environment, loader, size):
    os.environ.update(environment, LP_NATIVE_VECTOR_WIDTH=str(32 * size))
    ctypes.CDLL(loader)


class Lavapipe:
    """It reads its subgroup size once for each process, so each size has a process."""

    is_ours = False
    name = "lavapipe"
    sizes = (4, 8, 16)
    wide_sizes = (4, 8)  # for 64-bit types: at 16 it rounds 1.5 to 1, and can overrun its stack

    def __init__(self):
        self._setup = lavapipe_environment(), str(tools_folder() / "lib/libvulkan.so.1")
        self._processes = {}

    def run(self, dispatch, size):
        if size not in self._processes:
            context = multiprocessing.get_context("spawn")
            self._processes[size] = ProcessPoolExecutor(
                1, context, _use_lavapipe, (*self._setup, size)
            )
        try:
            return self._processes[size].submit(dispatch.run, "vulkan", size).result()
        except BrokenExecutor:
            del self._processes[size]
            raise

    def close(self):
        for process in self._processes.values():
            process.shutdown()


def open_rival(name):
    return Lavapipe() if name == "lavapipe" else Ours(name)
