"""What `check`, `sanitize` and `sweep` report."""

from collections.abc import Iterable
from typing import Final, final

from spinir.errors import Location

ERROR: Final = "error"
WARNING: Final = "warning"


@final
class Finding:
    """One thing that is wrong. `str()` gives the whole report.

    `message` is one line. `locations` are the places in the source that take part, the main one
    first, if the module has line information. `word` is where the main SPIR-V instruction starts,
    or 0. `details` are further lines, and `source` names the module. One that comes from
    running a shader also says how often it happened, and at which subgroup sizes.
    """

    def __init__(
        self,
        kind: str,
        message: str,
        *,
        severity: str = ERROR,
        locations: Iterable[Location] = (),
        word: int = 0,
        details: Iterable[str] = (),
        source: str = "",
        count: int = 0,
        subgroup_sizes: Iterable[int] = (),
    ) -> None:
        self.kind = kind
        self.severity = severity
        self.message = message
        self.locations = list(locations)
        self.word = word
        self.details = list(details)
        self.source = source
        self.count = count
        self.subgroup_sizes = list(subgroup_sizes)

    def to_json(self) -> dict[str, object]:
        places = [{"file": p.file.name, "line": p.line, "column": p.column} for p in self.locations]
        seen = {"count": self.count, "subgroup_sizes": self.subgroup_sizes}
        return {
            "kind": self.kind,
            "severity": self.severity,
            "message": self.message,
            "word": self.word or None,
            "locations": places,
            "details": self.details,
            **(seen if self.subgroup_sizes else {}),
        }

    def __str__(self) -> str:
        place = [str(self.locations[0])] if self.locations else [self.source]
        if self.word and not self.locations:
            place.append(f"word {self.word}")
        head = ": ".join([part for part in [*place, self.severity, self.message] if part])
        return "\n  ".join([f"{head} [{self.kind}]", *self.details])

    def __repr__(self) -> str:
        return f"<Finding {self.kind}: {self.message}>"
