"""Worker processes of our own.

A ProcessPoolExecutor fails as a whole when one worker dies, can hang if it dies while it answers,
and leaves its workers behind if it is killed. With a pipe for each worker, none of that can happen.
"""

from __future__ import annotations

import multiprocessing
import signal
from collections import deque
from functools import partial
from multiprocessing.connection import Connection, wait

from spinir.batching.outcome import Chunk, Crash, Done, Work, attempt_all
from spinir.batching.schedule import Ticket


class _Task:
    def __init__(self, chunk: Chunk) -> None:
        self.chunk = chunk
        self.answer: Done | Crash | None = None


class Processes:
    """Each worker has one chunk at a time, so neither end of a pipe ever waits on the other."""

    def __init__(self, work: Work, count: int) -> None:
        self.count = count
        self._work = work
        self._processes: dict[Connection, multiprocessing.Process] = {}
        self._running: dict[Connection, _Task] = {}
        self._waiting: deque[_Task] = deque()

    def submit(self, chunk: Chunk) -> Ticket:
        task = _Task(chunk)
        self._waiting.append(task)
        self._hand_out()
        return partial(self._finish, task)

    def run_alone(self, item: object) -> Done:
        task = _Task([item])
        self._waiting.appendleft(task)
        self._hand_out()
        return self._finish(task)

    def close(self) -> None:
        for pipe in list(self._processes):
            if pipe in self._running:
                self._processes[pipe].kill()
            self._retire(pipe)

    def _finish(self, task: _Task) -> Done:
        self._collect(0)  # those that have finished get more before the caller is busy again
        while task.answer is None:
            self._collect(None)
        if isinstance(task.answer, Crash):
            raise task.answer
        return task.answer

    def _collect(self, timeout: float | None) -> None:
        ready = wait(list(self._running), timeout)
        for pipe in [pipe for pipe in self._running if pipe in ready]:
            task = self._running.pop(pipe)
            try:
                task.answer = pipe.recv()
            except (EOFError, OSError):
                task.answer = self._lost(pipe)
            except Exception as error:
                task.answer = Crash(f"the result cannot be unpickled: {error!r}")
        self._hand_out()

    def _hand_out(self) -> None:
        while self._waiting and len(self._running) < self.count:
            idle = [pipe for pipe in self._processes if pipe not in self._running]
            pipe, task = idle[0] if idle else self._start(), self._waiting.popleft()
            self._running[pipe] = task
            try:
                pipe.send(task.chunk)
            except OSError:
                pass  # it has died, which is seen when its answer is read

    def _start(self) -> Connection:
        ours, theirs = multiprocessing.Pipe()
        arguments = (self._work, theirs, [ours, *self._processes])
        process = multiprocessing.Process(target=_serve, args=arguments, daemon=True)
        process.start()
        theirs.close()
        self._processes[ours] = process
        return ours

    def _lost(self, pipe: Connection) -> Crash:
        code = self._retire(pipe)
        cause = f"signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"status {code}"
        return Crash(f"its worker ended with {cause}")

    def _retire(self, pipe: Connection) -> int:
        process = self._processes.pop(pipe)
        try:
            pipe.send(None)  # closing would not do: a fork of the caller's may hold our end too
        except OSError:
            pass
        pipe.close()
        process.join()
        return process.exitcode or 0


def _serve(work: Work, pipe: Connection, inherited: list[Connection]) -> None:
    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends a worker at once, in silence
    for other in inherited:
        other.close()  # or this worker would never see its parent go
    try:
        while (chunk := pipe.recv()) is not None:
            done = attempt_all(work, chunk)
            try:
                pipe.send(done)
            except Exception as error:
                pipe.send(Crash(f"the result cannot be pickled: {error!r}"))
    except (EOFError, OSError):
        pass
