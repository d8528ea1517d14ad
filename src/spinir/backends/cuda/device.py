"""The `cuda` device: chooses the GPU, the stream and the code for each dispatch."""

from __future__ import annotations

import math
import time
from array import array
from typing import Any, Final, final

from spinir.backends import cache
from spinir.backends.cuda import driver, kernel, parameters
from spinir.backends.cuda.driver import Gpu, checked, cu
from spinir.backends.cuda.loaded import LoadedCode
from spinir.backends.cuda.parameters import Variant
from spinir.backends.cuda.staging import Staging
from spinir.errors import BindingError, Timeout
from spinir.runtime.bindings import describe
from spinir.runtime.device import HOST, Buffer, Launch
from spinir.runtime.program import Program

_MAX_REMEMBERED: Final = 256
_FEW_WARPS: Final = 16  # on each processor, which leaves a lane 128 registers
_SECONDS_TO_STOP: Final = 5


@final
class Compiled:
    def __init__(self, program: Program, pinned: int | None) -> None:
        self._program = program
        self._pinned = pinned
        self._key = cache.key_of(program)
        self._warps = -(-program.invocations // program.subgroup_size)
        self._least_sizes = parameters.least_sizes(program)
        self._has_tables = program.uses_addresses or any(slot.is_array for slot in program.slots)
        self._codes: dict[tuple[Gpu, Variant], LoadedCode] = {}
        # What was worked out for tensors that lay in the same places.
        self._repeats: dict[tuple[object, ...], tuple[Gpu, LoadedCode, bytes, Any]] = {}
        gpu = driver.gpu_numbered(driver.current_gpu() if pinned is None else pinned)
        with gpu:
            self._code(gpu, Variant())  # so that what cannot run is refused now

    def _code(self, gpu: Gpu, variant: Variant) -> LoadedCode:
        if (gpu, variant) not in self._codes:
            self._codes[gpu, variant] = LoadedCode(self._program, self._key, gpu, variant)
        return self._codes[gpu, variant]

    def run(self, launch: Launch) -> None:
        if launch.timeout is not None or self._has_tables:
            return self._run_staged(launch)
        places = [(one.address, one.size, one.gpu, one.stream) for (one,) in launch.buffers]
        key = launch.groups, *places
        repeat = self._repeats.get(key) or self._remember(key, launch)
        if repeat is None:
            return self._run_staged(launch)
        gpu, code, packed, stream = repeat
        with gpu:
            code.start(launch, packed, stream)
            if launch.waits and (returned := cu.cuStreamSynchronize(stream))[0]:
                checked("run the shader", returned)

    def _remember(
        self, key: tuple[object, ...], launch: Launch
    ) -> tuple[Gpu, LoadedCode, bytes, Any] | None:
        """Nothing, unless all the buffers are tensors in one stream."""
        buffers = [one for (one,) in launch.buffers]
        streams = {buffer.stream for buffer in buffers} or {driver.DEFAULT_STREAM}
        if len(streams) > 1 or None in streams:
            return None
        gpu, rows = self._gpu_for(launch), [(one.address, one.size) for one in buffers]
        with gpu:
            code = self._code_for(gpu, launch, [[row] for row in rows])
        if len(self._repeats) >= _MAX_REMEMBERED:
            self._repeats.clear()
        repeat = gpu, code, code.pack((0, 0, 0), rows), cu.CUstream(streams.pop())
        self._repeats[key] = repeat
        return repeat

    def _gpu_for(self, launch: Launch) -> Gpu:
        number, reason = self._pinned, "the kernel was compiled for"
        for slot, buffers in zip(self._program.slots, launch.buffers, strict=True):
            for buffer in buffers:
                if buffer.gpu != HOST and number is None:
                    number, reason = buffer.gpu, f"{describe(slot)} is on"
                elif buffer.gpu not in (HOST, number):
                    raise BindingError(
                        f"{describe(slot)} is a tensor on GPU {buffer.gpu}, "
                        f"but {reason} GPU {number}"
                    )
        return driver.gpu_numbered(driver.current_gpu() if number is None else number)

    def _code_for(self, gpu: Gpu, launch: Launch, rows: list[list[tuple[int, int]]]) -> LoadedCode:
        """`rows` has the address on the GPU and the size of each of the launch's buffers."""
        slots = self._program.slots
        placed = [(index, *row) for index, each in enumerate(rows) for row in each]
        written = [(start, size) for index, start, size in placed if slots[index].written]
        variant = Variant(
            alignment=math.gcd(parameters.WIDEST_ACCESS, *[start for _, start, _ in placed]),
            overlaps=self._program.uses_addresses
            or any(
                start < other + length and other < start + size
                for index, start, size in placed
                if not slots[index].written
                for other, length in written
            ),
            wide=not all(
                self._least_sizes[index] <= size <= parameters.LARGEST_BUFFER
                for index, _, size in placed
            ),
            sparse=math.prod(launch.groups) * self._warps <= _FEW_WARPS * gpu.processors,
            stoppable=launch.timeout is not None,
        )
        code = self._code(gpu, variant)
        for index, alignment in code.needs.atomics:
            if any(start % alignment for start, _ in rows[index]):
                raise BindingError(
                    f"{describe(slots[index])} has atomics, so on a GPU it must start at a "
                    f"multiple of {alignment} bytes"
                )
        return code

    def _run_staged(self, launch: Launch) -> None:
        gpu = self._gpu_for(launch)
        reachable = [one for one in launch.addressable or [] if one.gpu in (HOST, gpu.number)]
        everything = [one for buffers in launch.buffers for one in buffers] + reachable
        streams = [one.stream or driver.DEFAULT_STREAM for one in everything if one.gpu != HOST]
        stream, *others = dict.fromkeys(streams or [driver.DEFAULT_STREAM])
        staging = Staging(gpu, stream)
        with gpu:
            try:
                for other in others:
                    driver.order(other, stream)
                staging.copy_in(everything, keeps_alignment=bool(reachable))
                flag = 0 if launch.timeout is None else staging.table([0])
                code = self._start(gpu, launch, staging, stream, flag, reachable)
                if launch.timeout is not None:
                    _watch(gpu, stream, flag, launch.timeout, staging)
                staging.copy_out(self._written(launch, reachable, code))
            finally:
                staging.close()

    def _start(
        self,
        gpu: Gpu,
        launch: Launch,
        staging: Staging,
        stream: int,
        flag: int,
        reachable: list[Buffer],
    ) -> LoadedCode:
        rows = [[(staging.address_of(one), one.size) for one in each] for each in launch.buffers]
        code = self._code_for(gpu, launch, rows)
        slots = [
            (staging.table([word for row in each for word in row] + [0, 0]), len(each))
            if slot.is_array
            else each[0]
            for slot, each in zip(self._program.slots, rows, strict=True)
        ]
        words = [0, 0, 0, 0]
        for one in reachable:
            words += one.address, one.size, one.size * one.writable, staging.address_of(one)
        table = staging.table(words) if self._program.uses_addresses else 0
        code.start(launch, code.pack((flag, table, len(reachable) + 1), slots), stream)
        return code

    def _written(self, launch: Launch, reachable: list[Buffer], code: LoadedCode) -> list[Buffer]:
        found = [one for one in reachable if one.writable and code.needs.writes_addresses]
        for slot, buffers in zip(self._program.slots, launch.buffers, strict=True):
            found += buffers if slot.written else []
        return found


def _watch(gpu: Gpu, stream: int, flag: int, timeout: float, staging: Staging) -> None:
    """Wait for a kernel, and stop it at the timeout or at Ctrl-C."""
    has_finished = False
    try:
        has_finished = driver.finishes_within(stream, timeout)
    finally:
        if not has_finished and not _stop(gpu, stream, flag):
            staging.abandon()
            raise Timeout(f"the dispatch could not be stopped after {timeout:g} s, and runs on")
    if not has_finished:
        raise Timeout(f"the dispatch was stopped after {timeout:g} s")


def _stop(gpu: Gpu, stream: int, flag: int) -> bool:
    """The flag is raised again and again, since the stream may not have cleared it yet."""
    raised, deadline = array("I", [1]), time.monotonic() + _SECONDS_TO_STOP
    while time.monotonic() < deadline:
        returned = cu.cuMemcpyHtoDAsync(flag, raised.buffer_info()[0], 4, gpu.side_stream)
        checked("stop the shader", returned)
        if driver.finishes_within(stream, 0.01):
            checked("stop the shader", cu.cuStreamSynchronize(gpu.side_stream))
            return True
    return False


@final
class CudaDevice:
    """Pass one as `device=` to hold kernels to one GPU. Otherwise they go where the tensors are."""

    takes_spirv = False
    takes_gpu_memory = True

    def __init__(self, gpu: int | None = None) -> None:
        driver.initialize()
        self._gpu = gpu

    def subgroup_size(self, wanted: int | None) -> int:
        return kernel.subgroup_size(wanted)

    def compile(self, program: Program) -> Compiled:
        return Compiled(program, self._gpu)


def open_device() -> CudaDevice:
    return CudaDevice()
