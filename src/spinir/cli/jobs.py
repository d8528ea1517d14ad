"""How a command works through many files.

Workers only turn a source into a `Report`. All printing and writing is done here, in the order of
the files, so nothing depends on how many workers there are or where they run.
"""

from __future__ import annotations

import argparse
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from typing import Any

from spinir.batching.batch import Reading, outcomes
from spinir.batching.files import shaders_in
from spinir.batching.outcome import Outcome
from spinir.cli import options, status
from spinir.cli.progress import Progress
from spinir.errors import Error, printable
from spinir.sources import Source, find_stage


class Report:
    """What a command has to say of one file.

    `messages` are for standard error and `text` is for standard output. `entries` are for the list
    that `--json` prints. `data` is the command's own.
    """

    def __init__(self) -> None:
        self.status = status.FINE
        self.messages: list[str] = []
        self.text = ""
        self.entries: list[str] = []
        self.data: Any = None

    def fail(self, path: str, error: Exception) -> None:
        if isinstance(error, Error):
            self.status = status.BAD_INPUT
            is_named = path == "-" or str(error).startswith(f"{printable(path)}:")
            self.messages.append(str(error) if is_named else f"{printable(path)}: {error}")
        else:
            self.status = status.OUR_FAULT
            self.messages.append(f"{printable(path)}: {error}\n{status.APOLOGY}")

    def failure(self, path: str) -> dict[str, object]:
        return {"file": path, "ok": False, "error": "\n".join(self.messages)}

    def add_entry(self, entry: dict[str, object]) -> None:
        import json

        self.entries.append(json.dumps([entry], indent=2)[2:-2])  # indented as in the list


def path_of(source: Source) -> str:
    return source.name or "-"


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a shader, a folder, or -")
    group = parser.add_argument_group("many files")
    add_count_option(group)
    group.add_argument(
        "--scheduler", metavar="ADDRESS", help="work on this Dask cluster; it needs no shared disk"
    )


def add_count_option(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "-j", "--jobs", type=_count, metavar="N", help="use N processes (default: up to one a core)"
    )


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of processes")
    return int(text)


def shader_files(paths: list[str]) -> list[str]:
    return [file for path in paths for file in shaders_in(path)]


class Job:
    """One command's run over its files."""

    def __init__(self, arguments: argparse.Namespace, files: list[str]) -> None:
        self._files = files
        self._arguments = arguments
        self._counts: Counter[int] = Counter()
        self._progress = Progress(len(files))
        self._last_entry = ""  # held back until it is known whether a comma follows

    def run(
        self, work: Callable[[Source], Report], take: Callable[[str, Report], object] | None = None
    ) -> None:
        """Do `work`, which must pickle, on each file, and print its report.

        Before that `take` gets the report, here. There is one for a file that failed, too.
        """
        with self._progress, ExitStack() as stack:
            for path, outcome in zip(self._files, self._start(work, stack), strict=True):
                report = Report() if outcome.error else outcome.value
                if outcome.error:
                    report.fail(path, outcome.error)
                if take is not None:
                    take(path, report)
                self._print(path, report)
        if self._last_entry:
            print(f"{self._last_entry}\n]")

    def finish(self, words: dict[int, str], rest: str = "") -> int:
        """Sum up, with the command's own `words` for a status. The worst status is the result."""
        if len(self._files) > 1:
            words = words | {status.BAD_INPUT: "failed"}
            if self._counts[status.OUR_FAULT]:
                words[status.OUR_FAULT] = "met a fault in spinir"
            counts = ", ".join([f"{self._counts[key]:,} {word}" for key, word in words.items()])
            sys.stdout.flush()
            print(f"{len(self._files):,} files: {counts}{rest}", file=sys.stderr)
        return self.status

    @property
    def status(self) -> int:
        return max(self._counts)

    def _start(
        self, work: Callable[[Source], Report], stack: ExitStack
    ) -> Iterator[Outcome[Report]]:
        given = self._arguments
        find_stage(given.stage)  # a wrong one is reported once, not for each file
        executor, count = None, given.jobs
        if getattr(given, "print_after_all", False):  # which prints as it goes, so must run here
            count = 1
        elif given.scheduler is not None:
            from spinir.batching.executors import dask_cluster

            executor, count = stack.enter_context(dask_cluster(given.scheduler))
        reading = Reading(
            given.entry, given.stage, given.defines, given.include, given.spirv_version
        )
        items = map(options.path_or_input, self._files)
        return stack.enter_context(closing(outcomes(work, items, reading, executor, count)))

    def _print(self, path: str, report: Report) -> None:
        if getattr(self._arguments, "json", False) and not report.entries:
            report.add_entry(report.failure(path))
        if report.messages or ((report.text or report.entries) and sys.stdout.isatty()):
            self._progress.clear()
        if report.messages:
            sys.stdout.flush()  # where both go to one file, they keep their order
            print("\n".join(report.messages), file=sys.stderr)
        sys.stdout.write(report.text)
        for entry in report.entries:
            print(f"{self._last_entry}," if self._last_entry else "[")
            self._last_entry = entry
        self._counts[report.status] += 1
        failed = self._counts[status.BAD_INPUT] + self._counts[status.OUR_FAULT]
        self._progress.show(self._counts.total(), failed)
