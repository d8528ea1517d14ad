"""Run AmberScript and VkScript compute tests.

examples:
  spinir amber tests/
  spinir amber scan.amber --subgroup-size 4
  spinir amber tests/ --device vulkan -j 8
"""

import argparse
import json
import multiprocessing
import os
import sys
import textwrap
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from spinir.amber.runner import DEFAULT_TIMEOUT, Outcome, Result, run_script
from spinir.cli import options, status
from spinir.errors import printable
from spinir.runtime.device import DEFAULT_DEVICE, DEVICES

_SUFFIXES = (".amber", ".vkscript", ".shader_test", ".vk_shader_test")
_LABELS = {Outcome.PASSED: "pass", Outcome.SKIPPED: "skip"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a script, a folder, or -")
    parser.add_argument("--device", default=DEFAULT_DEVICE, choices=DEVICES)
    parser.add_argument("--subgroup-size", type=int, metavar="N")
    parser.add_argument(
        "--timeout", type=float, default=DEFAULT_TIMEOUT, metavar="SECONDS", help="for a dispatch"
    )
    parser.add_argument("-j", "--jobs", type=int, default=1, metavar="N", help="run N at a time")
    parser.add_argument("-v", "--verbose", action="store_true", help="list passing tests too")
    parser.add_argument("--json", action="store_true", help="print the results as JSON")


def run(arguments: argparse.Namespace) -> int:
    files = options.files_in(
        arguments.paths, lambda name: name.lower().endswith(_SUFFIXES), "tests"
    )
    counts: Counter[Outcome] = Counter()
    rows = []
    for path, result in zip(files, _results(files, arguments), strict=True):
        counts[result.outcome] += 1
        rows.append({"path": path, "outcome": result.outcome.value, "message": result.message})
        if not arguments.json and (arguments.verbose or result.outcome is not Outcome.PASSED):
            print(_LABELS.get(result.outcome, "FAIL"), printable(path), flush=True)
            print(textwrap.indent(result.message, "  "), end="\n" * bool(result.message))
    totals = {
        "passed": counts[Outcome.PASSED],
        "failed": counts[Outcome.FAILED] + counts[Outcome.INVALID],
        "skipped": counts[Outcome.SKIPPED],
    }
    closing = ", ".join([f"{count} {name}" for name, count in totals.items()])
    print(json.dumps({"tests": rows, **totals}, indent=2) if arguments.json else closing)
    if counts[Outcome.INVALID]:
        return status.BAD_INPUT
    return status.FINDINGS if counts[Outcome.FAILED] else status.FINE


def _results(files: list[str], arguments: argparse.Namespace) -> Iterator[Result]:
    scripts = [sys.stdin.buffer.read() if path == "-" else path for path in files]
    run_one = partial(
        run_script,
        device=arguments.device,
        subgroup_size=arguments.subgroup_size,
        timeout=arguments.timeout,
    )
    jobs = min(arguments.jobs if arguments.jobs > 0 else os.cpu_count() or 1, len(files))
    if jobs == 1:
        yield from map(run_one, scripts)
        return
    # Drivers do not survive a fork.
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"))
    try:
        yield from pool.map(run_one, scripts)
    finally:
        pool.shutdown(cancel_futures=True)
