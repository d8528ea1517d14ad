"""Plants one fault at a time in each kernel, and counts those that a sweep finds.

python benchmarks/planted_faults.py [NAME...]
"""

import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

from kernels.workloads import WORKLOADS

import spinir

# For each kind of fault: what to look for, and what to put there. A loop's own test stays.
FAULTS = {
    "barrier removed": [(r"barrier\(\);", "")],
    "bounds test dropped": [
        (r"(?:base \+ )?[\w.]+ < (?:p\.[\w.]+|gl_NumSubgroups)(?![\w.;])", "true"),
        (r"[\w.]+ >= p\.[\w.]+", "false"),
        (r"any\(greaterThanEqual\(pixel, p.extent\)\)", "false"),
        (r"clamp\((pixel \+ ivec2\(dx, dy\)), [^;]*\)", r"\1"),
    ],
    "size fixed at 32": [
        (r"gl_SubgroupSize", "32u"),
        (r"gl_NumSubgroups", "(GROUP / 32u)"),
        (r"GROUP / 4u", "GROUP / 32u"),
    ],
}
UNORDERED = {"compact": [1]}


def mutants(name):
    """The kind of fault, the line that it is on, and the whole source."""
    text = WORKLOADS[name]("small").source.read_text()
    for fault, edits in FAULTS.items():
        for pattern, replacement in edits:
            for found in re.finditer(pattern, text):
                changed = text[: found.start()] + found.expand(replacement) + text[found.end() :]
                yield fault, text.count("\n", 0, found.start()) + 1, changed


def kinds_found(name, text, **options):
    work = WORKLOADS[name]("small")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"{name}.comp")
        path.write_text(text)
        unordered = UNORDERED.get(name, ())
        findings = spinir.sweep(
            path, work.groups, work.buffers, work.push, unordered=unordered, timeout=20, **options
        )
    return sorted({finding.kind for finding in findings})


def main():
    planted, caught = Counter(), Counter()
    for name in sys.argv[1:] or WORKLOADS:
        assert not kinds_found(name, WORKLOADS[name]("small").source.read_text())
        for fault, line, text in mutants(name):
            kinds = kinds_found(name, text)
            planted[fault] += 1
            caught[fault] += bool(kinds)
            print(f"{name}:{line}: {fault}: {', '.join(kinds) or 'MISSED'}", flush=True)
    for fault, count in planted.items():
        print(f"{fault}: {caught[fault]} of {count}")


if __name__ == "__main__":
    main()
