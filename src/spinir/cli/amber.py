"""Run AmberScript and VkScript compute tests.

examples:
  spinir amber tests/
  spinir amber scan.amber --subgroup-size 4
  spinir amber tests/ --device vulkan -j 8
"""

import argparse
import json
import sys
import textwrap
from collections import Counter
from functools import partial

from spinir.amber.runner import DEFAULT_TIMEOUT, Outcome, Result, run_script
from spinir.cli import jobs, options, status
from spinir.errors import printable
from spinir.runtime.device import DEFAULT_DEVICE, DEVICES

_SUFFIXES = (".amber", ".vkscript", ".shader_test", ".vk_shader_test")
_LABELS = {Outcome.PASSED: "pass", Outcome.SKIPPED: "skip"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a script, a folder, or -")
    parser.add_argument("--device", default=DEFAULT_DEVICE, choices=DEVICES)
    parser.add_argument("--subgroup-size", type=int, metavar="N", help="1 to 128 (default 32)")
    parser.add_argument(
        "--timeout", type=float, default=DEFAULT_TIMEOUT, metavar="SECONDS", help="for a dispatch"
    )
    parser.add_argument("--sanitize", action="store_true", help="fail a test that has a finding")
    jobs.add_option(parser)
    parser.add_argument("-v", "--verbose", action="store_true", help="list passing tests too")
    parser.add_argument("--json", action="store_true", help="print the results as JSON")


def run(arguments: argparse.Namespace) -> int:
    files = options.files_in(
        arguments.paths, lambda name: name.lower().endswith(_SUFFIXES), "tests"
    )
    counts: Counter[Outcome] = Counter()
    rows = []
    results = jobs.each(partial(_run_one, arguments), files, arguments.jobs)
    for path, result in zip(files, results, strict=True):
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


def _run_one(arguments: argparse.Namespace, path: str) -> Result:
    return run_script(
        sys.stdin.buffer.read() if path == "-" else path,
        device=arguments.device,
        subgroup_size=arguments.subgroup_size,
        timeout=arguments.timeout,
        sanitize=arguments.sanitize,
    )
