"""Work on many files in several processes."""

import argparse
import os
from collections.abc import Callable, Iterator
from typing import TypeVar

Result = TypeVar("Result")

_FILES_PER_PROCESS = 16  # below which starting one costs more than it saves


def add_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-j", "--jobs", type=int, metavar="N", help="use N processes (default: up to one a core)"
    )


def each(work: Callable[[str], Result], files: list[str], jobs: int | None) -> Iterator[Result]:
    """The result for each file, in order. `work` and its results must pickle."""
    count = min(jobs or min(os.cpu_count() or 1, len(files) // _FILES_PER_PROCESS), len(files))
    if count <= 1 or "-" in files:
        yield from map(work, files)
        return
    from concurrent.futures import ProcessPoolExecutor

    pool = ProcessPoolExecutor(count)
    try:
        yield from pool.map(work, files, chunksize=max(1, len(files) // (16 * count)))
    finally:
        pool.shutdown(cancel_futures=True)
