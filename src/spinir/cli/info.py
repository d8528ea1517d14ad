"""Show each shader's entry points, resources and layouts, and the least that a device must enable.

examples:
  spinir info blur.spv
  spinir info blur.comp --spec 0=256 --json
"""

import argparse
from functools import partial

from spinir.cli import jobs, options, status
from spinir.cli.jobs import Job, Report
from spinir.errors import Unsupported, printable
from spinir.inspection import Reflection, survey
from spinir.interface import listing
from spinir.interface.requirements import Requirements
from spinir.sources import Source


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON, with an object a file")
    jobs.add_options(parser)
    options.add_source_options(parser)


def run(arguments: argparse.Namespace) -> int:
    files = jobs.shader_files(arguments.paths)
    job = Job(arguments, files)
    work = partial(_describe, options.request(arguments), arguments.json)
    job.run(work, _add_heading if len(files) > 1 else None)
    return job.finish({status.FINE: "described"})


def _describe(request: options.Request, as_json: bool, source: Source) -> Report:
    report, path = Report(), jobs.path_of(source)
    try:
        reflection = Reflection(source, **request)
        if as_json:
            report.add_entry({"file": path} | reflection.to_json())
        else:
            report.text = f"{reflection}\n"
    except Unsupported as error:
        report.fail(path, error)
        needed = Requirements(survey(source, **request))  # which can be had without translating
        if as_json:
            report.add_entry(report.failure(path) | {"requirements": needed.to_json()})
        else:
            report.text = "\n".join(listing.requirements(needed)) + "\n"
    return report


def _add_heading(path: str, report: Report) -> None:
    if report.text:
        report.text = f"{printable(path)}:\n{report.text}\n"
