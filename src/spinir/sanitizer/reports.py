"""Reports from any number of runs, merged into one finding for each site."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Final, NamedTuple

from spinir.errors import Error, Location, printable, suggestion
from spinir.findings import ERROR, WARNING, Finding
from spinir.nir.ir import Instr
from spinir.sanitizer.checks import KINDS, SAME_VALUE_RACE
from spinir.spirv.disassembler import Disassembler

Suppression = str | tuple[str, int]
_LINE_DIRECTIVE: Final = re.compile(r"\s*#\s*line\s+(\d+)")


class Mark(NamedTuple):
    """An instruction that takes part in a report, and what it did."""

    instr: Instr
    label: str = ""

    @property
    def site(self) -> Hashable:
        where = self.instr.location
        return (where.file.name, where.line) if where else self.instr.word


@dataclass
class Report:
    kind: str
    subject: str  # tells apart the reports of one kind on one line
    message: str
    marks: list[Mark]
    count: int = 0
    notes: list[str] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)

    @property
    def key(self) -> Hashable:
        """A race is between two sites. Any other fault has one, however many uses it reaches."""
        marks = self.marks if self.kind.endswith("race") else self.marks[:1]
        return self.kind, self.subject, frozenset([mark.site for mark in marks])


def merged(reports: Iterable[Report]) -> list[Report]:
    """The first for each site, with the counts of all."""
    found: dict[Hashable, Report] = {}
    for report in reports:
        found.setdefault(report.key, replace(report, count=0)).count += report.count
    return list(found.values())


class Suppressions:
    """Each is "KIND", "KIND:LINE", "KIND:FILE:LINE" or a pair of a kind and a line."""

    def __init__(self, given: Iterable[Suppression]) -> None:
        self._rules = [_rule(each) for each in ([given] if isinstance(given, str) else given)]

    def hide(self, report: Report) -> bool:
        places = [mark.instr.location for mark in report.marks if mark.instr.location]
        return any(
            kind == report.kind and (not line or any(_is_at(p, file, line) for p in places))
            for kind, file, line in self._rules
        )


def _rule(given: Suppression) -> tuple[str, str, int]:
    text = ":".join(map(str, given)) if isinstance(given, (tuple, list)) else str(given)
    kind, colon, place = text.partition(":")
    file, _, line = place.rpartition(":")
    if kind not in KINDS:
        hint = suggestion(kind, KINDS) or f"; the kinds are {', '.join(KINDS)}"
        raise Error(f"there is no kind of finding {kind!r} to suppress{hint}")
    if colon and not (line.isdecimal() and int(line)):
        raise Error(f"to suppress a finding, give KIND, KIND:LINE or KIND:FILE:LINE, not {text!r}")
    return kind, file, int(line or 0)


def _is_at(place: Location, file: str, line: int) -> bool:
    path = "/" + place.file.name.replace("\\", "/")
    return place.line == line and (not file or path.endswith("/" + file.lstrip("/")))


def listed(items: Sequence[object]) -> str:
    *most, last = map(str, items)
    return f"{', '.join(most)} and {last}" if most else last


def sizes_text(sizes: Sequence[int]) -> str:
    return f"subgroup size{'s' * (len(sizes) > 1)} {listed(sizes)}"


def as_findings(
    reports: Iterable[Report], suppressions: Suppressions, spirv: bytes, source: str = ""
) -> list[Finding]:
    """In the order of the source, with the errors first."""
    shown = [report for report in reports if not suppressions.hide(report)]
    disassembler = Disassembler(spirv) if spirv and shown else None
    findings = [_finding(report, disassembler, source) for report in shown]
    return sorted(
        findings,
        key=lambda f: (f.severity != ERROR, [place.line for place in f.locations[:1]], f.word),
    )


def _finding(report: Report, disassembler: Disassembler | None, source: str) -> Finding:
    details: list[str] = []
    for mark in report.marks:
        details += _quoted(mark, report.marks[0].instr.location, disassembler)
    notes = report.notes.copy()
    if report.count:
        times = "once" if report.count == 1 else f"{report.count:,} times"
        first = f" ({times} at {report.sizes[0]})" if len(report.sizes) > 1 else f", {times}"
        notes.append(f"at {sizes_text(report.sizes)}{first}")
    return Finding(
        report.kind,
        report.message,
        severity=WARNING if report.kind == SAME_VALUE_RACE else ERROR,
        locations=[mark.instr.location for mark in report.marks if mark.instr.location],
        word=report.marks[0].instr.word if report.marks else 0,
        details=details + [f"note: {note}" for note in notes],
        source=printable(source),
        count=report.count,
        subgroup_sizes=report.sizes,
    )


def _quoted(mark: Mark, main: Location | None, disassembler: Disassembler | None) -> list[str]:
    """Its line of source if the module holds that, or else its SPIR-V instruction."""
    where, word = mark.instr.location, mark.instr.word
    text = _source_line(where) if where else ""
    if not text and disassembler is not None and word:
        text = disassembler.instruction_text(word)
    place = f"word {word}" if where is None else str(where.line)
    if where is not None and (main is None or where.file.name != main.file.name):
        place = str(where)
    lines = [f"{place:>4} | {printable(text.expandtabs().strip())}"] if text or where else []
    return lines + [f"{'':{max(len(place), 4)}} | ^ {mark.label}"] * bool(mark.label)


def _source_line(where: Location) -> str:
    """Compilers put lines of their own before the text, and then a #line."""
    number, found = 1, ""
    for line in where.file.text.split("\n"):
        found = line if number == where.line else found
        directive = _LINE_DIRECTIVE.match(line)
        number = int(directive[1]) if directive else number + 1
    return found
