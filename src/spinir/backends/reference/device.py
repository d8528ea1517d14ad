"""Runs a dispatch: the workgroups one after another, and the subgroups of each in turns."""

from __future__ import annotations

import ctypes
import time
from collections.abc import Iterator
from typing import Final, final

from spinir.backends.prepare import checked_subgroup_size, prepare
from spinir.backends.reference.control import AT_BARRIER, TURN_OVER, Walker, decode
from spinir.backends.reference.machine import Registers, Subgroup, Workgroup
from spinir.backends.storage import Storage
from spinir.errors import Timeout
from spinir.runtime.buffers import view
from spinir.runtime.device import Launch
from spinir.runtime.program import Program

_FINISHED: Final = -1
_BREATH: Final = 0.01  # seconds


@final
class _Clock:
    """Compiled code neither sees Ctrl-C nor lets other threads run, unless it is told to."""

    def __init__(self, timeout: float | None) -> None:
        self.timeout = timeout
        self.start = self.last_breath = time.monotonic()

    def tick(self) -> None:
        now = time.monotonic()
        if self.timeout is not None and now - self.start > self.timeout:
            raise Timeout(f"the dispatch was stopped after {self.timeout:g} s")
        if now - self.last_breath > _BREATH:
            self.last_breath = now
            time.sleep(0)
            ctypes.pythonapi.PyErr_CheckSignals()


@final
class Interpreter:
    def __init__(self, program: Program) -> None:
        prepare(program)
        self.program = program
        self.storage = Storage(program.shader)
        self.constants = self.storage.constant_bytes()
        self.registers = Registers(program.shader.main, program.subgroup_size)
        self.blocks = decode(program, self.storage)
        self.executed = 0  # lane-instructions so far. Constants, derefs and jumps do not count.

    def run(self, launch: Launch) -> None:
        clock, size = _Clock(launch.timeout), self.program.subgroup_size
        workgroup = self._workgroup(launch)
        count = -(-self.program.invocations // size)
        subgroups = [Subgroup(workgroup, index, size, self.registers) for index in range(count)]
        for z in range(launch.groups[2]):
            for y in range(launch.groups[1]):
                for x in range(launch.groups[0]):
                    workgroup.id = [launch.base[0] + x, launch.base[1] + y, launch.base[2] + z]
                    workgroup.shared = memoryview(bytearray(self.storage.shared_size))
                    _take_turns([self._start(subgroup) for subgroup in subgroups], clock)
        self.executed += sum([subgroup.executed for subgroup in subgroups])

    def _workgroup(self, launch: Launch) -> Workgroup:
        workgroup = Workgroup(self.program.workgroup_size, list(launch.groups), launch.device_index)
        workgroup.buffers = [[view(buffer) for buffer in slot] for slot in launch.buffers]
        workgroup.push = memoryview(launch.push)
        workgroup.constants = memoryview(self.constants)
        for buffer in launch.addressable or []:
            memory = view(buffer)
            workgroup.addressable.append(memory if buffer.writable else memory.toreadonly())
            workgroup.addresses.append(buffer.address)
        return workgroup

    def _start(self, subgroup: Subgroup) -> Iterator[int]:
        count = min(subgroup.size, self.program.invocations - subgroup.id * subgroup.size)
        subgroup.private = memoryview(bytearray(count * self.storage.private_size))
        return Walker(self.blocks, subgroup, list(range(count))).run(self.program.shader.main.body)


def _take_turns(running: list[Iterator[int]], clock: _Clock) -> None:
    """A barrier opens once every subgroup has reached some barrier or has ended, so none hangs."""
    waiting: list[Iterator[int]] = []
    while running:
        again: list[Iterator[int]] = []
        for walk in running:
            clock.tick()
            reason = next(walk, _FINISHED)
            if reason == AT_BARRIER:
                waiting.append(walk)
            elif reason == TURN_OVER:
                again.append(walk)
        running = again
        if not running:
            running, waiting = waiting, []


@final
class Reference:
    def __init__(self) -> None:
        self.takes_spirv = False
        self.takes_gpu_memory = False

    def subgroup_size(self, wanted: int | None) -> int:
        return checked_subgroup_size(wanted)

    def compile(self, program: Program) -> Interpreter:
        return Interpreter(program)


def open_device() -> Reference:
    return Reference()
