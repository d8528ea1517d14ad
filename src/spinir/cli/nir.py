"""Print shaders as NIR, every entry point unless one is chosen.

examples:
  spinir nir blur.spv
  spinir nir blur.comp -DRADIUS=4 --spec 0=64
  spinir nir shaders/ -O -o listings/
  spinir nir a.spv --pass lower_system_values:lower_device_index_to_zero=true -o a.nir
"""

import argparse
import io
import sys
from collections.abc import Callable
from functools import partial

from spinir.cli import jobs, options, outputs, status
from spinir.cli.jobs import Job, Report
from spinir.cli.pipeline import Pipeline, add_pass_options
from spinir.errors import Error
from spinir.findings import WARNING
from spinir.loading import load_all
from spinir.profiles import Profile, resolve
from spinir.sources import Source

_BLOCK = 1 << 20  # bytes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", default="-", metavar="OUT", help="one file for all, or FOLDER/"
    )
    parser.add_argument("-O", "--optimize", action="store_true", help="optimise, after any passes")
    add_pass_options(parser)
    parser.add_argument("-p", "--profile", metavar="P", help="warn of what this device lacks")
    jobs.add_options(parser)
    options.add_source_options(parser)


def run(arguments: argparse.Namespace) -> int:
    pipeline = Pipeline(arguments, arguments.optimize)
    profile = None if arguments.profile is None else resolve(arguments.profile)
    output = arguments.output
    places = outputs.places(arguments.paths, output, ".nir") if outputs.is_folder(output) else {}
    files = list(places) or jobs.shader_files(arguments.paths)
    work = partial(
        _listing, options.request(arguments), pipeline, profile, len(files) > 1 and not places
    )
    job = Job(arguments, files)
    if places:
        job.run(work, partial(_save, places))
    elif output == "-":
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # as NIR text is, whatever the locale
        job.run(work)
    else:
        _save_together(job, work, output)
    return job.finish({status.FINE: "translated"})


def _listing(
    request: options.Request,
    pipeline: Pipeline,
    profile: Profile | None,
    with_heading: bool,
    source: Source,
) -> Report:
    report = Report()
    if profile is not None:  # as Mesa does, say what the driver lacks, and translate anyway
        from spinir.inspection import check

        for finding in check(source, profile, **request):
            finding.severity = WARNING
            report.messages.append(str(finding))
    heading = f"// {jobs.path_of(source)!r}\n" if with_heading else ""
    for shader in load_all(source, **request):
        pipeline.run(shader)
        report.text += f"{heading}{shader}"
    return report


def _taken_text(report: Report) -> bytes:
    text, report.text = report.text, ""
    return text.encode()


def _save(places: dict[str, str], path: str, report: Report) -> None:
    if report.status == status.FINE:
        try:
            outputs.write_in_folder(places[path], _taken_text(report))
        except Error as error:
            report.fail(places[path], error)


def _save_together(job: Job, work: Callable[[Source], Report], output: str) -> None:
    """All the listings, or none."""
    from tempfile import SpooledTemporaryFile

    with SpooledTemporaryFile(_BLOCK) as spool:
        job.run(work, lambda _, report: spool.write(_taken_text(report)))
        if job.status == status.FINE:
            spool.seek(0)
            outputs.write_file(output, iter(partial(spool.read, _BLOCK), b""))
