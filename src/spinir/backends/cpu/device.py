"""The `cpu` device: compiles a program, or finds it in the cache, and fills in its jobs."""

from __future__ import annotations

from array import array
from struct import Struct
from typing import Final

from spinir.backends import cache
from spinir.backends.cpu import driver, host, job
from spinir.backends.cpu.kernel import write_kernel
from spinir.backends.cpu.target import Target
from spinir.backends.llvm import compiler
from spinir.backends.prepare import checked_subgroup_size
from spinir.nir.clone import clone_shader
from spinir.runtime.device import Buffer, Launch
from spinir.runtime.program import Program

_HEADER: Final = Struct("<Q?")  # before the object file: the scratch size, and whether it waits
_CHUNKS_FOR_A_THREAD: Final = 4


def _fresh(program: Program) -> Program:
    """Compiling uses a program up, and we may need it again."""
    twin = Program(clone_shader(program.shader), program.subgroup_size)
    assert len(twin.slots) == len(program.slots)
    return twin


class _Code:
    def __init__(
        self, program: Program, key: bytes, target: Target, wide: bool, lanes: int
    ) -> None:
        def build() -> bytes:
            kernel = write_kernel(_fresh(program), target, wide, lanes)
            machine = compiler.compiler_for(target.triple, target.cpu, target.features)
            return _HEADER.pack(kernel.scratch_size, kernel.waits) + machine.object_file(
                kernel.text
            )

        data = cache.cached(key, f"{compiler.VERSION} {target} {wide} {lanes}", build)
        self.scratch_size, waits = _HEADER.unpack_from(data)
        self.library = host.Library(data[_HEADER.size :], "kernel")
        # Workgroups that may wait for each other are handed out singly, to run side by side.
        self.share = 1 << 62 if waits else _CHUNKS_FOR_A_THREAD * driver.thread_count()


class Compiled:
    def __init__(self, program: Program, target: Target, lanes: int) -> None:
        self._recipe = program, cache.key_of(program), target
        self._lanes = lanes
        self._is_array = [slot.is_array for slot in program.slots]
        self._usual = _Code(*self._recipe, False, lanes)
        self._wide: _Code | None = None

    def run(self, launch: Launch) -> None:
        x, y, z = launch.groups
        push = array("B", launch.push)
        tables = [push]  # they must live until the job is done
        words = [0, x * y * z, 0, 0, 0, 0, 0, 0, x, y, z, *launch.base, launch.device_index]
        words += push.buffer_info()
        words += (
            _table(tables, _addressable(launch.addressable), 3)
            if launch.addressable is not None
            else (0, 0)
        )
        is_usual = True
        for is_array, buffers in zip(self._is_array, launch.buffers, strict=True):
            for buffer in buffers:
                is_usual &= job.SMALLEST_BUFFER <= buffer.size <= job.LARGEST_BUFFER
            if is_array:
                rows = [word for buffer in buffers for word in (buffer.address, buffer.size)]
                words += _table(tables, [*rows, 0, 0], 2)[0], len(buffers)
            else:
                words += buffers[0].address, buffers[0].size
        if launch.addressable is not None:
            is_usual &= all(
                job.SMALLEST_BUFFER <= each.size <= job.LARGEST_BUFFER
                for each in launch.addressable
            )
        code = self._usual if is_usual else self._wide_code()
        words[job.SHARE], words[job.KERNEL] = code.share, code.library.address
        driver.run(array("Q", words), code.scratch_size, launch.timeout)

    def _wide_code(self) -> _Code:
        if self._wide is None:
            self._wide = _Code(*self._recipe, True, self._lanes)
        return self._wide


def _addressable(buffers: list[Buffer]) -> list[int]:
    rows = [0, 0, 0]
    for buffer in buffers:
        rows += buffer.address, buffer.size, buffer.size * buffer.writable
    return rows


def _table(tables: list[array[int]], words: list[int], width: int) -> tuple[int, int]:
    tables.append(array("Q", words))
    return tables[-1].buffer_info()[0], len(words) // width


class CpuDevice:
    """`target` is one of `host.TARGET_NAMES`, and `lanes` asks for a width of the packs."""

    takes_spirv = False
    takes_gpu_memory = False

    def __init__(self, target: str | None = None, lanes: int = 0) -> None:
        self._target = target
        self._lanes = lanes

    def subgroup_size(self, wanted: int | None) -> int:
        return checked_subgroup_size(wanted)

    def compile(self, program: Program) -> Compiled:
        return Compiled(program, host.runnable_target(self._target), self._lanes)


def open_device() -> CpuDevice:
    return CpuDevice()
