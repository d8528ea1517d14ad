"""`batch`: one function, called on many shaders."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from spinir.batching import schedule
from spinir.batching.files import OWN_SUFFIXES, shaders_in
from spinir.batching.outcome import Outcome, Value
from spinir.errors import Error, printable
from spinir.nir import ir
from spinir.profiles import resolve
from spinir.sources import (
    AnySource,
    Defines,
    Includes,
    Source,
    needs_compiler,
    read_contents,
    read_file,
    read_source,
)

if TYPE_CHECKING:
    from concurrent.futures import Executor

# The input that takes about as long to work on as a process does to start.
_BYTES_PER_PROCESS = 32_000 if (ir.__file__ or "").endswith(".py") else 500_000
_BYTES_PER_FILE = 4000  # what any file costs, however small

_Item = str | bytes | ir.Shader | Source


def batch(
    function: Callable[..., Value],
    sources: AnySource | Iterable[AnySource],
    /,
    *,
    executor: Executor | None = None,
    jobs: int | None = 1,
    defines: Defines = None,
    include: Includes = (),
    spirv_version: str | None = None,
    **options: Any,
) -> Generator[Outcome[Value], None, None]:
    """Yield an `Outcome` of `function(source, **options)` for each source, lazily and in order.

    A folder stands for the shaders under it. Each is read first, with `defines`, `include` and
    `spirv_version`, into an object that has a `name` and that every function of spinir takes.

    The work is done in this thread, or in `jobs` processes (None for as many as are worth it), or
    on `executor`, whose workers need not see our files. `jobs` then says how many it has.
    """
    if options.get("profile") is not None:
        options["profile"] = resolve(options["profile"])
    reading = Reading(options.get("entry"), options.get("stage"), defines, include, spirv_version)
    return outcomes(partial(function, **options), _items(sources), reading, executor, jobs)


class Reading:
    """The options that say how text becomes SPIR-V."""

    def __init__(
        self,
        entry: str | None,
        stage: str | None,
        defines: Defines,
        include: Includes,
        spirv_version: str | None,
    ) -> None:
        defines = list(defines) if isinstance(defines, Iterator) else defines
        self._options: tuple[str | None, str | None, Defines, Includes, str | None]
        self._options = (entry, stage, defines, include, spirv_version)

    def pack(self, item: Any) -> object:
        """Do the part of reading that needs this machine's files: a source's includes are here."""
        if not isinstance(item, str):
            return item
        try:
            data = _contents(item)
            return (
                read_contents(item, data, *self._options) if needs_compiler(data) else (item, data)
            )
        except Error as error:
            return error

    def read(self, item: _Item | tuple[str, bytes] | Error) -> Source:
        """An item, packed or not."""
        if isinstance(item, Error):
            raise item
        if isinstance(item, str):
            item = item, _contents(item)
        if isinstance(item, tuple):
            return read_contents(item[0], item[1], *self._options)
        return read_source(item, *self._options)


def _contents(path: str) -> bytes:
    try:
        return read_file(path)
    except Error:
        if os.path.isdir(path) and os.access(path, os.R_OK):
            raise Error(f"{printable(path)}: the folder holds no shaders") from None
        raise


def outcomes(
    function: Callable[[Source], Value],
    items: Iterator[_Item],
    reading: Reading,
    executor: Executor | None,
    jobs: int | None,
) -> Generator[Outcome[Value], None, None]:
    """`batch`, once its arguments are sorted out."""
    if jobs is not None and jobs < 1:
        raise Error(f"error: jobs must be at least 1, not {jobs}")
    work = partial(_read_and_call, reading, function)
    if executor is None:
        results = schedule.run_locally(work, items, jobs, _share)
    else:
        from spinir.batching.executors import Borrowed

        count = max(jobs or 1, schedule.cores())
        results = schedule.run_on(Borrowed(executor, count, work, reading.pack), items)
    try:
        for item, (value, error) in results:
            name = item if isinstance(item, str) else item.name if isinstance(item, Source) else ""
            yield Outcome(name, value, error)
    finally:
        results.close()


def _read_and_call(reading: Reading, function: Callable[[Source], Value], item: Any) -> Value:
    return function(reading.read(item))


def _items(sources: AnySource | Iterable[AnySource]) -> Iterator[_Item]:
    kinds = (str, os.PathLike, bytes, bytearray, memoryview, ir.Shader, Source)
    for source in [sources] if isinstance(sources, kinds) else sources:
        if isinstance(source, str | os.PathLike):
            yield from shaders_in(os.fsdecode(source))
        else:
            yield bytes(source) if isinstance(source, bytearray | memoryview) else source


def _share(item: _Item) -> float:
    """How much of the work that is worth a process this item holds, by its looks."""
    size = len(item) if isinstance(item, bytes) else 0
    if isinstance(item, str) and os.path.isfile(item):
        if not item.lower().endswith(OWN_SUFFIXES):
            return 1  # a compiler has to be run
        size = os.path.getsize(item)
    return (size + _BYTES_PER_FILE) / _BYTES_PER_PROCESS
