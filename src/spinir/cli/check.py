"""Say whether devices can run shaders, and what each lacks if not.

Several files against several profiles print as a table. The status is 1 if anything is lacking.

examples:
  spinir check blur.comp --profile android2022 --spec 0=256
  spinir check shaders/ --profile phone.json --profile VP_KHR_roadmap.json:VP_KHR_roadmap_2024
"""

import argparse
import json
import sys
from collections import Counter
from dataclasses import dataclass, field
from functools import cache, partial

from spinir.cli import jobs, options, status
from spinir.errors import Error, printable
from spinir.inspection import survey
from spinir.interface.check import Checker, label
from spinir.profiles import Profile, resolve

_WIDEST_HEADER = 72  # columns; beyond it the table numbers its profiles


@dataclass
class _Verdict:
    """On one file for one profile. A finding is its text, its JSON, or a label for the table."""

    findings: list[object]
    unchecked: list[str]


@dataclass
class _Row:
    path: str
    verdicts: list[_Verdict] = field(default_factory=list)
    error: str = ""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a shader, a folder, or -")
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
    jobs.add_option(parser)
    options.add_source_options(parser)


@cache
def _profiles(spellings: tuple[str, ...]) -> list[Profile]:
    profiles = [resolve(spelling) for spelling in spellings]
    names = Counter([profile.name for profile in profiles])
    for profile, spelling in zip(profiles, spellings, strict=True):
        if names[profile.name] > 1:
            profile.name = printable(spelling)
    return profiles


def run(arguments: argparse.Namespace) -> int:
    _profiles.cache_clear()
    names = [profile.name for profile in _profiles(tuple(arguments.profiles))]
    files = options.shader_files(arguments.paths)
    as_table = len(files) > 1 and len(names) > 1 and not (arguments.details or arguments.json)
    rows: list[_Row] = []
    for row in jobs.each(partial(_check, arguments, as_table), files, arguments.jobs):
        rows.append(row)
        if row.error:
            print(row.error, file=sys.stderr)
        elif not as_table and not arguments.json:
            _print_findings(row, names)
    if arguments.json:
        print(json.dumps([entry for row in rows for entry in _entries(row, names)], indent=2))
    elif as_table:
        print("\n".join(_table(rows, names)))
    if any(row.error for row in rows):
        return status.BAD_INPUT
    lacking = any(verdict.findings for row in rows for verdict in row.verdicts)
    return status.FINDINGS if lacking else status.FINE


def _check(arguments: argparse.Namespace, as_table: bool, path: str) -> _Row:
    """The module is surveyed once, however many profiles there are."""
    row = _Row(path)
    try:
        source = options.read(path, arguments)
        found = survey(source, arguments.entry, arguments.stage, dict(arguments.spec))
        checker = Checker(found, printable(source.name))
        for profile in _profiles(tuple(arguments.profiles)):
            findings: list[object]
            if as_table:
                findings = [label(demand) for demand in checker.unmet(profile)]
            else:
                full = checker.findings(profile)
                findings = [one.to_json() if arguments.json else str(one) for one in full]
            row.verdicts.append(_Verdict(findings, checker.unchecked(profile)))
    except Error as error:
        return _Row(path, error=str(error))
    return row


def _print_findings(row: _Row, names: list[str]) -> None:
    for name, verdict in zip(names, row.verdicts, strict=True):
        for finding in verdict.findings:
            print(finding)
        count = len(verdict.findings)
        outcome = f"cannot run it ({count} finding{'s' * (count > 1)})" if count else "can run it"
        print(f"{printable(row.path)}: {name} {outcome}")
        for what in verdict.unchecked:
            print(f"  not checked: {what}")


def _entries(row: _Row, names: list[str]) -> list[dict[str, object]]:
    if row.error:
        return [{"file": row.path, "ok": False, "error": row.error, "findings": []}]
    return [
        {"file": row.path, "profile": name, "ok": not verdict.findings} | vars(verdict)
        for name, verdict in zip(names, row.verdicts, strict=True)
    ]


def _table(rows: list[_Row], names: list[str]) -> list[str]:
    lines: list[str] = []
    headers = names
    if len("  ".join(names)) > _WIDEST_HEADER:
        headers = [str(number + 1) for number in range(len(names))]
        lines = [f"{header:>2}  {name}" for header, name in zip(headers, names, strict=True)] + [""]
    cells = [["", *headers, "lacking"]]
    for row in rows:
        marks = ["no" if v.findings else "ok*" if v.unchecked else "ok" for v in row.verdicts]
        labels = dict.fromkeys([str(one) for verdict in row.verdicts for one in verdict.findings])
        cells.append([printable(row.path), *(marks or ["error"] * len(names)), ", ".join(labels)])
    passes = [
        sum(not row.verdicts[i].findings for row in rows if row.verdicts) for i in range(len(names))
    ]
    cells.append([f"can run, of {len(rows)}", *map(str, passes), ""])
    widths = [max(len(line[column]) for line in cells) for column in range(len(names) + 1)]
    lines += ["  ".join([*map(str.ljust, line, widths), line[-1]]).rstrip() for line in cells]
    unchecked = {
        what for row in rows for v in row.verdicts if not v.findings for what in v.unchecked
    }
    return lines + [f"* not checked: {what}" for what in sorted(unchecked)]
