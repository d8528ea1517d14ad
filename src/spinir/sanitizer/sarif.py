"""Findings as SARIF 2.1.0, which code review tools show beside the source."""

from pathlib import PurePath
from urllib.parse import quote

from spinir.errors import Location
from spinir.findings import Finding
from spinir.sanitizer.checks import KINDS


def to_sarif(findings: list[Finding]) -> dict[str, object]:
    kinds = sorted({finding.kind for finding in findings})
    rules = [{"id": kind, "shortDescription": {"text": KINDS[kind]}} for kind in kinds]
    run = {
        "tool": {"driver": {"name": "spinir", "rules": rules}},
        "results": [_result(finding) for finding in findings],
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return {"$schema": schema, "version": "2.1.0", "runs": [run]}


def _result(finding: Finding) -> dict[str, object]:
    places = [_place(location) for location in finding.locations]
    if not places and finding.source:
        region = {"byteOffset": 4 * finding.word}
        places = [
            {"physicalLocation": {"artifactLocation": _file(finding.source), "region": region}}
        ]
    return {
        "ruleId": finding.kind,
        "level": finding.severity,
        "message": {"text": "\n".join([finding.message, *finding.details])},
        "locations": places[:1],
        "relatedLocations": [{"id": id, **place} for id, place in enumerate(places[1:], 1)],
        "occurrenceCount": max(finding.count, 1),
    }


def _place(location: Location) -> dict[str, object]:
    region = {"startLine": max(location.line, 1)}
    region |= {"startColumn": location.column} if location.column else {}
    return {"physicalLocation": {"artifactLocation": _file(location.file.name), "region": region}}


def _file(name: str) -> dict[str, str]:
    path = PurePath(name)
    return {
        "uri": path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="replace")
    }
