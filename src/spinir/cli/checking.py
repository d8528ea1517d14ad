"""What `sanitize` and `sweep` share: their options, a progress bar, and how findings are shown."""

from __future__ import annotations

import argparse
import json
import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from spinir.cli import dispatching, options, outputs, status
from spinir.findings import ERROR, Finding
from spinir.loading import load
from spinir.passes.specialize import specialize
from spinir.runtime.flatten import flatten
from spinir.runtime.program import Program
from spinir.sanitizer.progress import Progress
from spinir.sanitizer.sarif import to_sarif
from spinir.sources import Source

_BAR_WIDTH = 30
_QUIET_SECONDS = 1.0  # a run that is over sooner shows no bar
_REDRAW_SECONDS = 0.1
_BOLD, _RED, _YELLOW, _BLUE, _CYAN = "1", "1;31", "1;33", "34", "36"
_QUOTE = re.compile(r"(.*? \| )(\^ .*)?(.*)")


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="FILE", help="a shader, or -")
    parser.add_argument("--robust", action="store_true", help="robust buffer access is on")
    parser.add_argument(
        "--non-finite", action="store_true", help="also report where a NaN or an infinity is made"
    )
    parser.add_argument(
        "--suppress",
        action="append",
        default=[],
        metavar="KIND[:LINE]",
        help="leave out findings of this kind, everywhere or on one line",
    )
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")
    parser.add_argument(
        "--sarif", nargs="?", const="-", metavar="FILE", help="write them as SARIF, or print that"
    )
    dispatching.add_dispatch_options(parser)
    options.add_source_options(parser)


def dispatch_of(
    source: Source, arguments: argparse.Namespace, spec: dict[int | str, int | float]
) -> dict[str, Any]:
    """The arguments that `spinir.sanitize` and `spinir.sweep` both take, but for `spec`."""
    shader = load(source, entry=arguments.entry, stage=arguments.stage)
    specialize(shader, spec, freeze_all=True)
    flatten(shader)
    return {
        "groups": arguments.groups,
        "bindings": dispatching.Resources(Program(shader, 1), arguments).bindings,
        "push": dispatching.push_constants(arguments),
        "robust": arguments.robust,
        "non_finite": arguments.non_finite,
        "suppress": arguments.suppress,
        "timeout": arguments.timeout,
        "entry": arguments.entry,
        "stage": arguments.stage,
    }


@contextmanager
def progress_bar() -> Iterator[Progress]:
    progress, finished = Progress(), threading.Event()

    def draw() -> None:
        if finished.wait(_QUIET_SECONDS):
            return
        while not finished.is_set():
            fraction = progress.fraction
            bar = ("#" * round(fraction * _BAR_WIDTH)).ljust(_BAR_WIDTH, ".")
            print(f"\r[{bar}] {fraction:4.0%} {progress.label}\x1b[K", end="", file=sys.stderr)
            sys.stderr.flush()
            finished.wait(_REDRAW_SECONDS)
        print("\r\x1b[K", end="", file=sys.stderr, flush=True)

    drawer = threading.Thread(target=draw if sys.stderr.isatty() else None)
    drawer.start()
    try:
        yield progress
    finally:
        finished.set()
        drawer.join()


def show(findings: list[Finding], arguments: argparse.Namespace) -> int:
    if arguments.sarif:
        text = json.dumps(to_sarif(findings), indent=2) + "\n"
        outputs.write_file(arguments.sarif, text.encode())
    if arguments.json and arguments.sarif != "-":
        print(json.dumps([finding.to_json() for finding in findings], indent=2))
    elif arguments.sarif != "-":
        has_colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        for finding in findings:
            print(_coloured(finding) if has_colour else finding, end="\n\n")
        print(f"{len(findings) or 'no'} finding{'s' * (len(findings) != 1)}")
    return status.FINDINGS if findings else status.FINE


def _paint(text: str, colour: str) -> str:
    return f"\x1b[{colour}m{text}\x1b[0m" if text else ""


def _coloured(finding: Finding) -> str:
    colour = _RED if finding.severity == ERROR else _YELLOW
    head, *details = str(finding).split("\n")
    place, severity, message = head.partition(f"{finding.severity}:")
    lines = [_paint(place, _BOLD) + _paint(severity, colour) + _paint(message, _BOLD)]
    for line in details:
        quote = None if line.startswith("  note:") else _QUOTE.fullmatch(line)
        if quote is None:
            lines.append(line.replace("note:", _paint("note:", _CYAN), 1))
        else:
            lines.append(_paint(quote[1], _BLUE) + _paint(quote[2], colour) + quote[3])
    return "\n".join(lines)
