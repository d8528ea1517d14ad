"""Workers that an executor provides, and the executor of a Dask cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from importlib import import_module

from spinir.batching.outcome import Chunk, Crash, Done, Work, attempt_all
from spinir.batching.schedule import Ticket
from spinir.errors import Error, printable

_CONNECT_SECONDS = 10
_PATIENCE_SECONDS = 2.0  # before asking whether an executor still takes work


class ExecutorFailed(Error):
    """The executor cannot run anything, whichever shader it is given."""


class Borrowed:
    """An executor, which stays its owner's. `pack` makes an item fit to leave this machine."""

    def __init__(
        self, executor: Executor, count: int, work: Work, pack: Callable[[object], object]
    ) -> None:
        self.count = count
        self._executor = executor
        self._work = work
        self._pack = pack
        self._packers = ThreadPoolExecutor()  # since packing may have to wait for a compiler
        self._futures: set[Future[Done]] = set()

    def submit(self, chunk: Chunk) -> Ticket:
        packed = list(self._packers.map(self._pack, chunk))
        future = self._start(packed)
        self._futures.add(future)
        return partial(self._finish, future)

    def run_alone(self, item: object) -> Done:
        for future in self._futures:
            self._await(future)
        try:
            return self.submit([item])()
        except Crash:
            self._check_executor()
            raise

    def close(self) -> None:
        for future in self._futures:
            future.cancel()
        self._packers.shutdown(cancel_futures=True)

    def _start(self, chunk: Chunk) -> Future[Done]:
        try:
            # In one object, so that Dask does not search the items for keys of its own.
            return self._executor.submit(partial(attempt_all, self._work, chunk))
        except Exception as error:
            self._futures.clear()  # it could not cancel them either
            raise _failed(error) from error

    def _await(self, future: Future[Done]) -> None:
        """A Dask client that loses its scheduler leaves futures open, but refuses new work."""
        while not future.done():
            if wait([future], _PATIENCE_SECONDS).not_done:
                self._start([])

    def _finish(self, future: Future[Done]) -> Done:
        self._await(future)
        self._futures.discard(future)
        try:
            return future.result()
        except Exception as error:
            raise Crash(f"its worker failed with {error!r}") from error

    def _check_executor(self) -> None:
        """If even an empty chunk fails, no item is to blame."""
        try:
            self.submit([])()
        except Crash as crash:
            raise _failed(crash.__cause__) from crash.__cause__


def _failed(cause: BaseException | None) -> ExecutorFailed:
    return ExecutorFailed(f"error: the workers cannot run the batch: {printable(repr(cause))}")


@contextmanager
def dask_cluster(address: str) -> Iterator[tuple[Executor, int]]:
    """The executor of the scheduler at `address`, and how many threads its workers have."""
    try:
        distributed = import_module("distributed")
    except ImportError:
        raise Error("error: --scheduler needs Dask: pip install 'spinir[dask]'") from None
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        cause = printable(str(error))
        raise Error(f"error: no Dask scheduler answers at {printable(address)}: {cause}") from None
    with client:
        threads = sum(client.nthreads().values())
        if not threads:
            raise Error(f"error: the Dask scheduler at {printable(address)} has no workers")
        yield client.get_executor(pure=False), threads
