"""Runs a kernel on the calling thread, which calls in other threads if the work proves long.

A kernel spends fuel in every loop, and calls `poll` when it runs out. On the calling thread that
takes the GIL for a moment, to see Ctrl-C and the time limit, and the first time to wake the others.
So a short dispatch costs no wake-up, and an endless one can be stopped.
"""

from __future__ import annotations

import ctypes
import math
import os
import threading
import time
from array import array
from collections.abc import Callable
from queue import SimpleQueue
from typing import Final

from spinir.backends import cache
from spinir.backends.cpu import host, job
from spinir.backends.llvm import compiler
from spinir.errors import Timeout

# A unit of fuel is about one instruction of NIR for one pack.
_FIRST_FUEL: Final = 100_000
_FUEL: Final = 10_000_000
_SPINS: Final = 200_000  # for which the caller waits for the others before it sleeps
_MOST_RESIDENT: Final = 64  # workgroups that can all wait for each other, as on a GPU
_STALL_SECONDS: Final = 0.1
_KEPT_SCRATCH: Final = 8 << 20
_PYTHON_API: Final = [
    "PyEval_SaveThread",
    "PyEval_RestoreThread",
    "PyObject_CallNoArgs",
    "Py_DecRef",
]

_TEXT: Final = f"""
declare ptr @PyEval_SaveThread()
declare void @PyEval_RestoreThread(ptr)
declare ptr @PyObject_CallNoArgs(ptr)
declare void @Py_DecRef(ptr)

define internal i64 @poll(ptr %scratch) nounwind {{
  %job.at = getelementptr i8, ptr %scratch, i64 {job.JOB}
  %job = load ptr, ptr %job.at
  %stop.at = getelementptr i64, ptr %job, i64 {job.STOP}
  %callback.at = getelementptr i8, ptr %scratch, i64 {job.CALLBACK}
  %callback = load ptr, ptr %callback.at
  %is.caller = icmp ne ptr %callback, null
  br i1 %is.caller, label %ask, label %decide
ask:
  %state.at = getelementptr i8, ptr %scratch, i64 {job.PYTHON_STATE}
  %state = load ptr, ptr %state.at
  call void @PyEval_RestoreThread(ptr %state)
  %answer = call ptr @PyObject_CallNoArgs(ptr %callback)
  call void @Py_DecRef(ptr %answer)
  call ptr @PyEval_SaveThread()
  %raised = icmp eq ptr %answer, null
  br i1 %raised, label %give.up, label %decide
give.up:
  store atomic i64 1, ptr %stop.at seq_cst, align 8
  br label %decide
decide:
  %stop = load atomic i64, ptr %stop.at seq_cst, align 8
  %goes.on = icmp eq i64 %stop, 0
  %fuel = select i1 %goes.on, i64 {_FUEL}, i64 0
  ret i64 %fuel
}}

define void @run(ptr %job, ptr %scratch, ptr %callback) nounwind {{
entry:
  %state = call ptr @PyEval_SaveThread()
  store i64 {_FIRST_FUEL}, ptr %scratch
  %poll.at = getelementptr i8, ptr %scratch, i64 {job.POLL}
  store ptr @poll, ptr %poll.at
  %job.at = getelementptr i8, ptr %scratch, i64 {job.JOB}
  store ptr %job, ptr %job.at
  %state.at = getelementptr i8, ptr %scratch, i64 {job.PYTHON_STATE}
  store ptr %state, ptr %state.at
  %callback.at = getelementptr i8, ptr %scratch, i64 {job.CALLBACK}
  store ptr %callback, ptr %callback.at
  %end.at = getelementptr i64, ptr %job, i64 {job.END}
  %end = load i64, ptr %end.at
  %share.at = getelementptr i64, ptr %job, i64 {job.SHARE}
  %share = load i64, ptr %share.at
  %kernel.at = getelementptr i64, ptr %job, i64 {job.KERNEL}
  %kernel = load ptr, ptr %kernel.at
  %stop.at = getelementptr i64, ptr %job, i64 {job.STOP}
  %running.at = getelementptr i64, ptr %job, i64 {job.RUNNING}
  atomicrmw add ptr %running.at, i64 1 seq_cst
  br label %take
take:
  %next = load atomic i64, ptr %job monotonic, align 8
  %left = sub i64 %end, %next
  %part = sdiv i64 %left, %share
  %wanted = call i64 @llvm.smax.i64(i64 %part, i64 1)
  %first = atomicrmw add ptr %job, i64 %wanted seq_cst
  %rest = sub i64 %end, %first
  %count = call i64 @llvm.smin.i64(i64 %wanted, i64 %rest)
  %stop = load atomic i64, ptr %stop.at seq_cst, align 8
  %goes.on = icmp eq i64 %stop, 0
  %has.work = icmp sgt i64 %count, 0
  %works = and i1 %goes.on, %has.work
  br i1 %works, label %work, label %leave
work:
  call i1 %kernel(ptr %job, ptr %scratch, i64 %first, i64 %count)
  br label %take
leave:
  atomicrmw sub ptr %running.at, i64 1 seq_cst
  %is.caller = icmp ne ptr %callback, null
  br i1 %is.caller, label %wait, label %done
wait:
  %spins = phi i64 [0, %leave], [%more, %wait]
  %more = add i64 %spins, 1
  %running = load atomic i64, ptr %running.at seq_cst, align 8
  %is.busy = icmp ne i64 %running, 0
  %is.patient = icmp ult i64 %spins, {_SPINS}
  %waits = and i1 %is.busy, %is.patient
  br i1 %waits, label %wait, label %done
done:
  call void @PyEval_RestoreThread(ptr %state)
  ret void
}}
"""


class _Native:
    def __init__(self) -> None:
        target = host.target_named("host")

        def build() -> bytes:
            return compiler.compiler_for(target.triple, target.cpu, target.features).object_file(
                _TEXT
            )

        image = cache.cached(_TEXT.encode(), f"{compiler.VERSION} {target}", build)
        api = {
            name: ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value or 0
            for name in _PYTHON_API
        }
        self._library = host.Library(image, "run", api)
        # As a PYFUNCTYPE it is called with the GIL, and an exception that it leaves is raised.
        self.run = ctypes.PYFUNCTYPE(None, *[ctypes.c_void_p] * 3)(self._library.address)


@compiler.once
def _native() -> _Native:
    return _Native()


class _Scratch:
    def __init__(self, size: int) -> None:
        self.size = size
        self._memory = ctypes.create_string_buffer(size + 64)
        self.address = ctypes.addressof(self._memory) + 63 & ~63


_spare: Final[list[_Scratch]] = []


def _work(words: array[int], size: int, callback: Callable[[], None] | None) -> None:
    try:
        scratch = _spare.pop()
    except IndexError:
        scratch = _Scratch(size)
    if scratch.size < size:
        scratch = _Scratch(size)
    native = _native()  # held, since a race may have made one that is not kept
    try:
        native.run(words.buffer_info()[0], scratch.address, callback and id(callback))
    finally:
        if scratch.size <= _KEPT_SCRATCH:
            _spare.append(scratch)


def thread_count() -> int:
    """Every core that the process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Helpers:
    """Threads that live on, and that join whichever dispatch asks for them."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._calls: SimpleQueue[tuple[array[int], int]] = SimpleQueue()
        self._count = 0

    def call(self, count: int, words: array[int], size: int) -> None:
        while self._count < count:
            self._count += 1
            threading.Thread(target=self._serve, name="spinir", daemon=True).start()
        for _ in range(count):
            self._calls.put((words, size))

    def _serve(self) -> None:
        calls = self._calls
        while True:
            words, size = calls.get()
            # One that comes too late finds no work, and touches nothing but the words.
            _work(words, size, None)


_helpers: Final = _Helpers()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_helpers.forget)


def _start_the_rest(words: array[int], size: int) -> None:
    """Give each workgroup that has not started a thread of its own."""
    all_started = threading.Event()  # or the first would spin, and starve the start of the others

    def work() -> None:
        all_started.wait()
        _work(words, size, None)

    try:
        for _ in range(words[job.END] - words[job.NEXT]):
            threading.Thread(target=work, name="spinir", daemon=True).start()
    finally:
        all_started.set()


def run(
    words: array[int], scratch_size: int, threads: int, timeout: float | None, may_stall: bool
) -> None:
    """Run a job, and return or raise only once no thread is in its kernel.

    If it `may_stall` on a workgroup that has not started, each of those gets a thread in the end.
    """
    deadline = None if timeout is None else time.monotonic() + timeout
    is_alone, stalls_at = True, math.inf

    def poll() -> None:
        nonlocal is_alone, stalls_at
        if deadline is not None and time.monotonic() > deadline:
            raise Timeout(f"the dispatch was stopped after {timeout:g} s")
        if is_alone:
            is_alone = False
            left = words[job.END] - words[job.NEXT]
            _helpers.call(min(threads - 1, left), words, scratch_size)
            if may_stall and words[job.END] <= _MOST_RESIDENT:
                stalls_at = time.monotonic() + _STALL_SECONDS
        elif time.monotonic() > stalls_at:
            stalls_at = math.inf
            _start_the_rest(words, scratch_size)

    try:
        _work(words, scratch_size, poll)
        while words[job.RUNNING]:
            time.sleep(1e-5)
            poll()
    except BaseException:
        words[job.STOP] = 1
        while words[job.RUNNING]:
            time.sleep(1e-4)
        raise
