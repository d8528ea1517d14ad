"""A device that instruments what it is given, runs that on another, and hands on what it found."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Final

import numpy as np
from numpy.typing import NDArray

from spinir.backends.cpu.device import CpuDevice
from spinir.errors import Unsupported
from spinir.limits import Compiling
from spinir.nir import modes
from spinir.nir.clone import clone_shader
from spinir.runtime.buffers import as_buffer, view
from spinir.runtime.device import Buffer, Device, Executable, Launch
from spinir.runtime.program import Place, Program
from spinir.sanitizer.instrument import frame
from spinir.sanitizer.instrument.shader import Instrumented, Options, instrument
from spinir.sanitizer.instrument.survey import ADDRESSED, LARGEST_CELL, Memory, Overlap
from spinir.sanitizer.progress import Progress
from spinir.sanitizer.reports import Report
from spinir.sanitizer.spans import Bound, Span, first_cells, overlaps_in, spans_of
from spinir.sanitizer.wording import LogReader

Bytes = NDArray[np.uint8]
_WORD: Final = 1 << 32
_LANES: Final = 16  # on every machine, since which hit comes first hangs on who runs together


@dataclass
class Run:
    """What one dispatch came to."""

    program: Program
    instrumented: Instrumented
    bound: Bound
    reports: list[Report]
    results: dict[tuple[Place, int], Bytes]  # of each written buffer, if they were kept apart
    shadow_bytes: int


class SanitizingDevice:
    """`on_run` is called after each dispatch.

    Unless `in_place`, the user's arrays stay as they are. The host runs a dispatch on one thread,
    so the shadows need no locks and the reports are repeatable.
    """

    takes_spirv = False
    takes_gpu_memory = False

    def __init__(
        self,
        on_run: Callable[[Run], None],
        options: Options | None = None,
        *,
        in_place: bool = True,
        host: Device | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.on_run = on_run
        self.options = options or Options()
        self.in_place = in_place
        self.host = host or CpuDevice(lanes=_LANES, threads=1, drafts=False)
        self.progress = progress or Progress()

    def subgroup_size(self, wanted: int | None) -> int:
        return self.host.subgroup_size(wanted)

    def compile(self, program: Program) -> Executable:
        if (program.before_emulation or program).shader.stage is not modes.COMPUTE:
            return self.host.compile(program)
        return _Sanitized(self, program)


class _Sanitized:
    def __init__(self, device: SanitizingDevice, program: Program) -> None:
        self._device = device
        self._program = program
        self._variants: dict[Hashable, tuple[Instrumented, Executable]] = {}

    def _variant(self, overlaps: tuple[Overlap, ...]) -> tuple[Instrumented, Executable]:
        key = overlaps, self._device.options
        if key not in self._variants:
            with Compiling():
                program = Program(clone_shader(self._program.shader), self._program.subgroup_size)
                program.before_emulation = self._program.before_emulation
                instrumented = instrument(program, overlaps, self._device.options)
                executable = self._device.host.compile(instrumented.program)
            self._variants[key] = instrumented, executable
        return self._variants[key]

    def run(self, launch: Launch) -> None:
        device, slots = self._device, self._program.slots
        given: Bound = dict(zip([slot.place for slot in slots], launch.buffers, strict=True))
        written = {slot.place for slot in slots if slot.written}
        if launch.addressable is not None:
            given[ADDRESSED] = launch.addressable
            written.add(ADDRESSED)
        instrumented, executable = self._variant(overlaps_in(given))
        run = Run(self._program, instrumented, given, [], {}, 0)
        workgroups = math.prod(launch.groups)
        span = (_WORD - 1) // workgroups
        log = np.zeros((len(instrumented.checks) + 1, frame.ROW_WORDS), np.uint32)
        own = _shadows(instrumented, given, workgroups)
        run.shadow_bytes = sum([array.nbytes for array in own.values()])
        own |= _tables(instrumented, given)
        own |= {frame.LOG: log, frame.SETTINGS: np.array([span, *launch.base], np.uint32)}
        device.progress.follow(lambda: int(log[0, frame.PROGRESS]) / workgroups)
        try:
            with _kept_apart(given, set() if device.in_place else written, run.results) as bound:
                bound |= {place: [as_buffer(array, "", True)] for place, array in own.items()}
                launch.buffers = [bound[slot.place] for slot in instrumented.program.slots]
                executable.run(launch)
        finally:
            if log[0, frame.OUT_OF_TIME]:
                raise Unsupported(
                    f"with {workgroups:,} workgroups, the sanitizer can follow only {span:,} "
                    "barriers and fences in each; dispatch fewer workgroups"
                )
            run.reports = LogReader(instrumented, launch, given, span).reports(log)
            device.on_run(run)


def _cells(memory: Memory, bound: Bound) -> tuple[dict[tuple[Place, int], int], int]:
    return first_cells({place: bound[place] for place in memory.places}, memory.cell)


def _zeros(count: int, size: int) -> NDArray[np.generic]:
    if count >= _WORD:
        raise Unsupported(f"the sanitizer cannot follow a buffer of {count:,} elements")
    try:
        return np.zeros(max(count, 2) * size, np.uint8)
    except MemoryError:
        raise Unsupported("there is not enough memory for the sanitizer's shadows") from None


def _shadows(made: Instrumented, bound: Bound, workgroups: int) -> dict[Place, NDArray[np.generic]]:
    arrays = {
        place: _zeros(_cells(memory, bound)[1], size)
        for place, (memory, size) in made.shadows.items()
    }
    for place, (words, for_each) in made.published.items():
        arrays[place] = _zeros(words * (workgroups if for_each else 1), 4)
    return arrays


def _tables(made: Instrumented, bound: Bound) -> dict[Place, NDArray[np.generic]]:
    firsts = {
        key: first
        for memory in made.memories
        if memory.places and all(place in bound for place in memory.places)
        for key, first in _cells(memory, bound)[0].items()
    }
    return {
        own: np.array(
            [(b.address, b.size, firsts.get((place, i), 0)) for i, b in enumerate(bound[place])]
            or [(0, 0, 0)],
            np.uint64,
        )
        for own, place in made.tables.items()
    }


def _bytes_of(span: Span) -> Bytes:
    return np.frombuffer(view(Buffer(span.start, span.end - span.start, None, True)), np.uint8)


@contextmanager
def _kept_apart(
    given: Bound, written: set[Place], results: dict[tuple[Place, int], Bytes]
) -> Iterator[Bound]:
    """Give buffers to run on. What is written to these places ends up in `results` alone.

    Memory that has a device address cannot move, so it is written and then put back.
    """
    bound = {place: buffers.copy() for place, buffers in given.items()}
    borrowed: list[tuple[Bytes, Bytes]] = []
    for span in spans_of(given):
        if not any(place in written and each.writable for (place, _), each in span.buffers.items()):
            continue
        original = _bytes_of(span)
        copy = np.empty(len(original) + LARGEST_CELL, np.uint8)
        copy = copy[(span.start - copy.ctypes.data) % LARGEST_CELL :][: len(original)]
        copy[:] = original
        is_pinned = any(place == ADDRESSED for place, _ in span.buffers)
        borrowed += [(original, copy)] * is_pinned
        for (place, index), buffer in span.buffers.items():
            part = copy[buffer.address - span.start :][: buffer.size]
            if place in written:
                results[place, index] = part
            if not is_pinned:
                bound[place][index] = as_buffer(part, "", True)
    try:
        yield bound
    finally:
        for original, copy in borrowed:
            if not np.array_equal(original, copy):
                original[:], copy[:] = copy.copy(), original.copy()
