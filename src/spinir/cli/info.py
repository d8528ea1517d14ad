"""Show each shader's entry points, resources and layouts, and the least that a device must enable.

examples:
  spinir info blur.spv
  spinir info blur.comp --spec 0=256 --json
"""

import argparse
import json
import sys
from functools import partial

from spinir.cli import jobs, options, status
from spinir.errors import Error, Unsupported, printable
from spinir.inspection import Reflection, survey
from spinir.interface import listing
from spinir.interface.requirements import Requirements


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a shader, a folder, or -")
    parser.add_argument("--json", action="store_true", help="print JSON, with an object a file")
    jobs.add_option(parser)
    options.add_source_options(parser)


def run(arguments: argparse.Namespace) -> int:
    files = options.shader_files(arguments.paths)
    reports: list[dict[str, object]] = []
    for report in jobs.each(partial(_report, arguments), files, arguments.jobs):
        if "text" in report:
            heading = f"{printable(str(report['file']))}:\n" if len(files) > 1 else ""
            print(("\n" if reports else "") + f"{heading}{report['text']}")
        if "error" in report:
            print(report["error"], file=sys.stderr)
        reports.append(report)
    if arguments.json:
        print(json.dumps(reports, indent=2))
    return status.BAD_INPUT if any("error" in report for report in reports) else status.FINE


def _report(arguments: argparse.Namespace, path: str) -> dict[str, object]:
    report: dict[str, object] = {"file": path}
    try:
        source = options.read(path, arguments)
        request = (source, arguments.entry, arguments.stage, dict(arguments.spec))
        try:
            reflection = Reflection(*request)
            return report | (reflection.to_json() if arguments.json else {"text": str(reflection)})
        except Unsupported as error:
            report["error"] = str(error)
        needed = Requirements(survey(*request))  # which can be had without translating
        if arguments.json:
            return report | {"requirements": needed.to_json()}
        return report | {"text": "\n".join(listing.requirements(needed))}
    except Error as error:
        return report | {"error": str(error)}
