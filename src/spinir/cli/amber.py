"""Run AmberScript and VkScript compute tests.

examples:
  spinir amber tests/
  spinir amber scan.amber --subgroup-size 4
  spinir amber tests/ --device vulkan -j 8
"""

import argparse
import json
import os
import textwrap
from collections import Counter
from contextlib import closing
from functools import partial

from spinir.amber.runner import DEFAULT_TIMEOUT, Outcome, Result, run_script
from spinir.batching.files import files_in
from spinir.batching.schedule import run_locally
from spinir.cli import jobs, options, status
from spinir.cli.progress import Progress
from spinir.errors import Error, printable
from spinir.runtime.device import DEFAULT_DEVICE, DEVICES

_SUFFIXES = (".amber", ".vkscript", ".shader_test", ".vk_shader_test")
_SCRIPTS_PER_PROCESS = 4  # below which starting one costs more than it saves
_LABELS = {Outcome.PASSED: "pass", Outcome.SKIPPED: "skip"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a script, a folder, or -")
    parser.add_argument("--device", default=DEFAULT_DEVICE, choices=DEVICES)
    parser.add_argument("--subgroup-size", type=int, metavar="N", help="1 to 128 (default 32)")
    parser.add_argument(
        "--timeout", type=float, default=DEFAULT_TIMEOUT, metavar="SECONDS", help="for a dispatch"
    )
    parser.add_argument("--sanitize", action="store_true", help="fail a test that has a finding")
    jobs.add_count_option(parser)
    parser.add_argument("-v", "--verbose", action="store_true", help="list passing tests too")
    parser.add_argument("--json", action="store_true", help="print the results as JSON")


def run(arguments: argparse.Namespace) -> int:
    files = [file for path in arguments.paths for file in files_in(path, _is_script)]
    for folder in filter(os.path.isdir, files):
        raise Error(f"{printable(folder)}: the folder holds no tests")
    work = partial(
        run_script,
        device=arguments.device,
        subgroup_size=arguments.subgroup_size,
        timeout=arguments.timeout,
        sanitize=arguments.sanitize,
    )
    counts: Counter[Outcome] = Counter()
    rows, has_crashed = [], False
    results = run_locally(work, map(options.path_or_input, files), arguments.jobs, _share)
    with closing(results), Progress(len(files)) as progress:
        for path, (_, (result, error)) in zip(files, results, strict=True):
            if isinstance(error, Error):  # there is no such device
                raise error
            if error is not None:
                result, has_crashed = Result(Outcome.FAILED, f"{error}\n{status.APOLOGY}"), True
            counts[result.outcome] += 1
            rows.append({"path": path, "outcome": result.outcome.value, "message": result.message})
            if not arguments.json and (arguments.verbose or result.outcome is not Outcome.PASSED):
                progress.clear()
                print(_LABELS.get(result.outcome, "FAIL"), printable(path), flush=True)
                print(textwrap.indent(result.message, "  "), end="\n" * bool(result.message))
            progress.show(len(rows), counts[Outcome.FAILED] + counts[Outcome.INVALID])
    totals = {
        "passed": counts[Outcome.PASSED],
        "failed": counts[Outcome.FAILED] + counts[Outcome.INVALID],
        "skipped": counts[Outcome.SKIPPED],
    }
    last_line = ", ".join([f"{count} {name}" for name, count in totals.items()])
    print(json.dumps({"tests": rows, **totals}, indent=2) if arguments.json else last_line)
    if has_crashed:
        return status.OUR_FAULT
    if counts[Outcome.INVALID]:
        return status.BAD_INPUT
    return status.FINDINGS if counts[Outcome.FAILED] else status.FINE


def _is_script(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)


def _share(script: object) -> float:
    return 1 / _SCRIPTS_PER_PROCESS
