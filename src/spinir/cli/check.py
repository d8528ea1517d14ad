"""Say whether devices can run shaders, and what each lacks if not.

Several files against several profiles print as a table. The status is 1 if anything is lacking.

examples:
  spinir check blur.comp --profile android2022 --spec 0=256
  spinir check shaders/ --profile phone.json --profile VP_KHR_roadmap.json:VP_KHR_roadmap_2024
"""

import argparse
import sys
from collections import Counter
from functools import partial

from spinir.cli import jobs, options, status
from spinir.cli.jobs import Job, Report
from spinir.errors import printable
from spinir.inspection import survey
from spinir.interface.check import Checker, label
from spinir.profiles import Profile, resolve
from spinir.sources import Source

_WIDEST_HEADER = 72  # columns; beyond it the table numbers its profiles
_MARKS = {"y": "ok", "*": "ok*", "n": "no", "e": "error"}  # a row is kept as a letter a profile


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-p",
        "--profile",
        dest="profiles",
        action="append",
        required=True,
        metavar="P",
        help="a name from `spinir profiles`, or FILE or FILE:NAME of Vulkan Profiles JSON",
    )
    parser.add_argument("--details", action="store_true", help="print findings, never the table")
    parser.add_argument("--json", action="store_true", help="print JSON, for each file and profile")
    jobs.add_options(parser)
    options.add_source_options(parser)


def run(arguments: argparse.Namespace) -> int:
    profiles = _profiles(arguments.profiles)
    files = jobs.shader_files(arguments.paths)
    job, request = Job(arguments, files), options.request(arguments)
    if len(files) > 1 and len(profiles) > 1 and not (arguments.details or arguments.json):
        table = _Table([profile.name for profile in profiles])
        job.run(partial(_row, request, profiles), table.add)
        table.print()
    else:
        job.run(partial(_findings, request, profiles, arguments.json))
    return job.finish({status.FINE: "can run", status.FINDINGS: "with findings"})


def _profiles(spellings: list[str]) -> list[Profile]:
    profiles = [resolve(spelling) for spelling in spellings]
    names = Counter([profile.name for profile in profiles])
    for profile, spelling in zip(profiles, spellings, strict=True):
        if names[profile.name] > 1:
            profile.name = printable(spelling)
    return profiles


def _checker(request: options.Request, source: Source) -> Checker:
    """The module is surveyed once, however many profiles there are."""
    return Checker(survey(source, **request), printable(source.name))


def _findings(
    request: options.Request, profiles: list[Profile], as_json: bool, source: Source
) -> Report:
    checker, report, path = _checker(request, source), Report(), jobs.path_of(source)
    for profile in profiles:
        findings = checker.findings(profile)
        if findings:
            report.status = status.FINDINGS
        if as_json:
            report.add_entry(
                {
                    "file": path,
                    "profile": profile.name,
                    "ok": not findings,
                    "findings": [finding.to_json() for finding in findings],
                    "unchecked": findings.unchecked,
                }
            )
            continue
        count = len(findings)
        outcome = f"cannot run it ({count} finding{'s' * (count > 1)})" if count else "can run it"
        lines = [*findings, f"{printable(path)}: {profile.name} {outcome}"]
        lines += [f"  not checked: {what}" for what in findings.unchecked]
        report.text += "".join([f"{line}\n" for line in lines])
    return report


def _row(request: options.Request, profiles: list[Profile], source: Source) -> Report:
    checker, report = _checker(request, source), Report()
    marks, lacking, unchecked = "", [], set()
    for profile in profiles:
        unmet = checker.unmet(profile)
        left_out = [] if unmet else checker.unchecked(profile)
        marks += "n" if unmet else "*" if left_out else "y"
        lacking += [label(demand) for demand in unmet]
        unchecked.update(left_out)
    report.status = status.FINDINGS if lacking else status.FINE
    report.data = marks, printable(", ".join(dict.fromkeys(lacking))), unchecked
    return report


class _Table:
    """Files against profiles. Its columns fit their cells, so it is printed at the end."""

    def __init__(self, names: list[str]) -> None:
        self._names = names
        self._rows: list[tuple[str, str, str]] = []
        self._unchecked: set[str] = set()

    def add(self, path: str, report: Report) -> None:
        marks, lacking, unchecked = report.data or ("e" * len(self._names), "", ())
        self._rows.append((printable(path), sys.intern(marks), sys.intern(lacking)))
        self._unchecked.update(unchecked)

    def print(self) -> None:
        headers = self._names
        if len("  ".join(headers)) > _WIDEST_HEADER:
            headers = [str(number + 1) for number in range(len(headers))]
            for header, name in zip(headers, self._names, strict=True):
                print(f"{header:>2}  {name}")
            print()
        columns = [Counter(row[1][i] for row in self._rows) for i in range(len(headers))]
        passes = [str(column["y"] + column["*"]) for column in columns]
        footer = f"can run, of {len(self._rows)}"
        widths = [max([len(footer), *[len(row[0]) for row in self._rows]])]
        for header, column, total in zip(headers, columns, passes, strict=True):
            widths.append(max(map(len, [header, total, *[_MARKS[mark] for mark in column]])))

        def show(cells: list[str], rest: str) -> None:
            print("  ".join([*map(str.ljust, cells, widths), rest]).rstrip())

        show(["", *headers], "lacking")
        for path, marks, lacking in self._rows:
            show([path, *[_MARKS[mark] for mark in marks]], lacking)
        show([footer, *passes], "")
        for what in sorted(self._unchecked):
            print(f"* not checked: {what}")
