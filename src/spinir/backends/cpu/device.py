"""The `cpu` device: compiles a program, or finds it in the cache, and fills in its jobs.

A small dispatch would be over before the best code was ready, so it gets a draft, which compiles
in half the time. The best code replaces that once drafts have run for about as long as it takes.
"""

from __future__ import annotations

from array import array
from struct import Struct
from time import perf_counter
from typing import Final

from spinir.backends import cache
from spinir.backends.cpu import driver, host, job
from spinir.backends.cpu.kernel import Variant, write_kernel
from spinir.backends.cpu.target import Target
from spinir.backends.llvm import compiler
from spinir.backends.prepare import checked_subgroup_size, prepare, twin_of
from spinir.limits import Compiling
from spinir.runtime.device import Buffer, Launch
from spinir.runtime.program import Program

_HEADER: Final = Struct("<Q?")  # before the object file: the scratch size, and whether it waits
_CHUNKS_FOR_A_THREAD: Final = 8
_SMALL_DISPATCH: Final = 1 << 14  # invocations
_SECONDS_FOR_A_BYTE: Final = 4e-6  # what compiling costs, by the size of the draft


class _Code:
    def __init__(self, data: bytes, is_draft: bool) -> None:
        self.scratch_size, self.waits = _HEADER.unpack_from(data)
        self.library = host.Library(data[_HEADER.size :], "kernel")
        self.is_draft = is_draft
        self.patience = len(data) * _SECONDS_FOR_A_BYTE  # for how long a draft may still run


class Compiled:
    def __init__(self, program: Program, target: Target, device: CpuDevice) -> None:
        self._program = program
        self._target = target
        self._device = device
        self._key = cache.key_of(program)
        self._is_array = [slot.is_array for slot in program.slots]
        self._threads = device.threads or driver.thread_count()
        self._prepared: Program | None = None
        self._codes: dict[tuple[bool, bool], _Code] = {}  # by `wide` and `may_overlap`
        for is_draft in (False, True) if device.drafts else (False,):
            data = cache.find(self._key, self._name(Variant(False, False, is_draft, device.lanes)))
            if data is not None:
                self._codes[False, False] = _Code(data, is_draft)
                break
        else:
            self._prepare()  # so that what cannot run is refused now

    def _prepare(self) -> Program:
        if self._prepared is None:
            prepared = twin_of(self._program)
            prepare(prepared)
            self._prepared = prepared
        return self._prepared

    def _name(self, variant: Variant) -> str:
        return f"{compiler.VERSION} {self._target} {variant!r}"

    def _code(self, wide: bool, may_overlap: bool, invocations: int) -> _Code:
        code, target = self._codes.get((wide, may_overlap)), self._target
        is_draft = self._device.drafts and invocations <= _SMALL_DISPATCH
        if code is not None and (not code.is_draft or (is_draft and code.patience > 0)):
            return code
        variant = Variant(wide, may_overlap, is_draft and code is None, self._device.lanes)

        def build() -> bytes:
            with compiler.lock, Compiling():  # cloning scribbles on the original
                kernel = write_kernel(twin_of(self._prepare()), target, variant)
            level = 1 if variant.is_draft else 2
            machine = compiler.compiler_for(target.triple, target.cpu, target.features, level)
            header = _HEADER.pack(kernel.scratch_size, kernel.waits)
            return header + machine.object_file(kernel.text)

        data = cache.cached(self._key, self._name(variant), build)
        code = self._codes[wide, may_overlap] = _Code(data, variant.is_draft)
        return code

    def run(self, launch: Launch) -> None:
        x, y, z = launch.groups
        push = array("B", launch.push)
        tables = [push]  # they must live until the job is done
        words = [0, x * y * z, 0, 0, 0, 0, 0, 0, x, y, z, *launch.base, launch.device_index]
        words += push.buffer_info()
        words += (0, 0) if launch.addressable is None else _addressable(tables, launch.addressable)
        wide = False
        for is_array, buffers in zip(self._is_array, launch.buffers, strict=True):
            for buffer in buffers:
                wide |= not job.SMALLEST_BUFFER <= buffer.size <= job.LARGEST_BUFFER
            words += (
                _elements(tables, buffers) if is_array else (buffers[0].address, buffers[0].size)
            )
        code = self._code(
            wide, launch.overlaps(self._program), x * y * z * self._program.invocations
        )
        # Workgroups that may wait for each other are handed out singly, to run side by side.
        words[job.SHARE] = 1 << 62 if code.waits else _CHUNKS_FOR_A_THREAD * self._threads
        words[job.KERNEL] = code.library.address
        start = perf_counter()
        may_stall = code.waits and not self._device.threads
        driver.run(array("Q", words), code.scratch_size, self._threads, launch.timeout, may_stall)
        code.patience -= perf_counter() - start


def _addressable(tables: list[array[int]], buffers: list[Buffer]) -> tuple[int, int]:
    rows = array("Q", [0, 0, 0])
    for buffer in buffers:
        rows.extend((buffer.address, buffer.size, buffer.size * buffer.writable))
    tables.append(rows)
    return rows.buffer_info()[0], len(buffers) + 1


def _elements(tables: list[array[int]], buffers: list[Buffer]) -> tuple[int, int]:
    rows = array("Q", [word for buffer in buffers for word in (buffer.address, buffer.size)])
    rows.extend((0, 0))
    tables.append(rows)
    return rows.buffer_info()[0], len(buffers)


class CpuDevice:
    """Pass one as `device=` to choose for yourself.

    `target` is one of `host.TARGET_NAMES`, `lanes` asks for a width of the packs, and `threads`
    for a number of threads. Without `drafts`, even the smallest dispatch gets the best code.
    """

    takes_spirv = False
    takes_gpu_memory = False

    def __init__(
        self, target: str | None = None, lanes: int = 0, threads: int = 0, drafts: bool = True
    ) -> None:
        self.target = target
        self.lanes = lanes
        self.threads = threads
        self.drafts = drafts

    def subgroup_size(self, wanted: int | None) -> int:
        return checked_subgroup_size(wanted)

    def compile(self, program: Program) -> Compiled:
        return Compiled(program, host.runnable_target(self.target), self)


def open_device() -> CpuDevice:
    return CpuDevice()
