"""Hands items to workers in chunks, and gives back what came of each, in order.

Only a few chunks for each worker are under way at a time, so memory does not grow with the batch.
"""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from itertools import chain, islice
from typing import Any, Protocol

from spinir.batching.outcome import Attempt, Chunk, Crash, Done, Work, attempt

_CHUNK_SECONDS = 0.05  # long enough to hide the cost of sending, short enough to share out evenly
_LARGEST_CHUNK = 128
_CHUNKS_PER_WORKER = 6  # how far the others may run ahead of one that is slow

Ticket = Callable[[], Done]  # waits for a chunk, and raises Crash if it is lost
Results = Generator[tuple[Any, Attempt], None, None]


class Workers(Protocol):
    count: int

    def submit(self, chunk: Chunk) -> Ticket: ...

    def run_alone(self, item: object) -> Done:
        """Run an item so that a Crash can only be its own doing."""

    def close(self) -> None:
        """Drop whatever is still under way."""


def cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_locally(
    work: Work, items: Iterable[Any], jobs: int | None, shares: Callable[[Any], float]
) -> Results:
    """In up to `jobs` processes, or here if one is enough.

    Without `jobs`, a process is started for each core that there is work for. `shares` says how
    much of the work that is worth a process an item holds.
    """
    first: list[Any] = []
    rest, total, most = iter(items), 0.0, jobs or cores()
    while most > 1 and (total < most or len(first) < most) and (ahead := list(islice(rest, 1))):
        first += ahead
        total += 1 if jobs else shares(ahead[0])
    count = min(most, len(first), int(total))
    if count > 1:
        from spinir.batching.processes import Processes

        yield from run_on(Processes(work, count), chain(first, rest))
    else:
        for item in chain(first, rest):
            yield item, attempt(work, item)


def run_on(workers: Workers, items: Iterator[Any]) -> Results:
    pending: deque[tuple[Chunk, Ticket]] = deque()
    size = 1
    try:
        while True:
            while len(pending) < _CHUNKS_PER_WORKER * workers.count:
                if not (chunk := list(islice(items, size))):
                    break
                pending.append((chunk, workers.submit(chunk)))
            if not pending:
                return
            chunk, ticket = pending.popleft()
            try:
                attempts, seconds = ticket()
                fitting = int(_CHUNK_SECONDS * len(chunk) / max(seconds, 1e-6))
                size = max(1, min(fitting, 2 * size, _LARGEST_CHUNK))
            except Crash:
                attempts = [_retry(workers, item) for item in chunk]
            yield from zip(chunk, attempts, strict=True)
    finally:
        workers.close()


def _retry(workers: Workers, item: object) -> Attempt:
    """A worker may be lost through no fault of its items, so only a second loss is held to be."""
    try:
        return workers.run_alone(item)[0][0]
    except Crash as crash:
        return None, Crash(str(crash))
