"""Runs one dispatch at every subgroup size, lane layout and schedule, and compares the runs."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Final

from spinir.runtime.program import Place
from spinir.sanitizer import checks
from spinir.sanitizer.arrangement import Arrangement, sees_subgroups, tile_of
from spinir.sanitizer.device import Run
from spinir.sanitizer.outputs import Difference, Key, Output, outputs_of
from spinir.sanitizer.progress import Progress
from spinir.sanitizer.reports import Mark, Report, sizes_text

# Makes a run at a subgroup size. It gives None for a dispatch with no workgroups.
Runner = Callable[[int, Arrangement], Run | None]

_REORDERED: Final = "the same values are there in another order; if that is fine, it is `unordered`"


@dataclass
class Leeway:
    """What may differ without being a finding. Each is asked about a binding."""

    tolerance: Callable[[Place], float | None]
    is_unordered: Callable[[Place], bool]


@dataclass
class _Camp:
    """The subgroup sizes that agree on one output."""

    output: Output
    sizes: list[int]


class Sweep:
    def __init__(self, runner: Runner, leeway: Leeway, progress: Progress) -> None:
        self._runner = runner
        self._leeway = leeway
        self._progress = progress
        self._reports: dict[Hashable, Report] = {}
        self._camps: dict[Key, list[_Camp]] = {}
        self._reordered: set[Key] = set()

    def run(self, sizes: Sequence[int], host_sees_size: bool) -> list[Report]:
        share = 1 / (3 * len(sizes))  # of the progress, for each run
        for done, size in enumerate(sizes):
            self._progress.begin(f"size {size}", 3 * done * share, share)
            usual = self._runner(size, Arrangement())
            if usual is None:
                continue
            sees = sees_subgroups(usual.program)
            # If nothing can tell one size from another, a run at one stands for all.
            covered = [size] if sees or host_sees_size else list(sizes)
            outputs = outputs_of(usual)
            self._collect(usual.reports, covered, "")
            self._join_camps(outputs, covered)
            for number, arrangement in enumerate(_others(usual, sees), 1):
                self._progress.begin(f"size {size}", (3 * done + number) * share, share)
                self._try(arrangement, covered, outputs)
            if len(covered) > 1:
                break
        reports = list(self._reports.values())
        return reports + [self._by_size(camps) for camps in self._camps.values() if len(camps) > 1]

    def _collect(self, reports: list[Report], sizes: list[int], how: str) -> None:
        for report in reports:
            notes = report.notes + [f"first seen {how}"] * bool(how)
            known = self._reports.setdefault(report.key, replace(report, notes=notes, sizes=[]))
            known.sizes += [size for size in sizes if size not in known.sizes]

    def _difference(self, one: Output, other: Output) -> Difference | None:
        found = one.difference(other, self._leeway.tolerance(one.place))
        if found is not None and found.is_reordering:
            if one.key in self._reordered or self._leeway.is_unordered(one.place):
                return None
        return found

    def _join_camps(self, outputs: dict[Key, Output], sizes: list[int]) -> None:
        for key, output in outputs.items():
            camps = self._camps.setdefault(key, [])
            camp = next((each for each in camps if not self._difference(each.output, output)), None)
            if camp is None:
                camps.append(_Camp(output, sizes.copy()))
            else:
                camp.sizes += sizes

    def _try(self, arrangement: Arrangement, sizes: list[int], usual: dict[Key, Output]) -> None:
        run = self._runner(sizes[0], arrangement)
        assert run is not None
        tile = run.instrumented.placement.tile
        if tile is not None:
            kind, cause = checks.LAYOUT_DEPENDENT, "which invocations make up a subgroup"
            how, normally = f"with subgroups in tiles of {tile[0]} x {tile[1]}", "in rows"
        else:
            kind, cause = checks.ORDER_DEPENDENT, "the order in which invocations run"
            how, normally = "when the last run first", "when they run in order"
        self._collect(run.reports, sizes, how)
        for key, output in outputs_of(run).items():
            found = usual[key].difference(output, self._leeway.tolerance(output.place))
            if found is None or (found.is_reordering and self._leeway.is_unordered(output.place)):
                continue
            if found.is_reordering and arrangement.backwards:
                self._reordered.add(key)  # and then a size or a layout may well reorder it too
            elif found.is_reordering and key in self._reordered:
                continue
            example = (
                f"{found.element} is {found.values[0]} {normally}, and {found.values[1]} {how}"
            )
            notes = [f"{example}, at subgroup size {sizes[0]}", *[_REORDERED] * found.is_reordering]
            message = f"{output.title} depends on {cause}"
            marks = [Mark(output.writer.instr)]
            self._collect(
                [Report(kind, output.title, message, marks, found.count, notes)], sizes, ""
            )

    def _by_size(self, camps: list[_Camp]) -> Report:
        """The size that most GPUs have is the one to compare with."""
        main = next((camp for camp in camps if 32 in camp.sizes), camps[-1])
        notes, sizes = [], []
        for camp in camps:
            found = None if camp is main else self._difference(main.output, camp.output)
            if found is not None:
                sizes += camp.sizes
                notes.append(
                    f"at {sizes_text(camp.sizes)}, {found.element} is {found.values[1]} and not "
                    f"{found.values[0]} ({found.count:,} differ{'s' * (found.count == 1)})"
                )
        title = main.output.title
        message = f"{title} depends on the subgroup size"
        notes.insert(0, f"compared with the results at {sizes_text(main.sizes)}:")
        marks = [Mark(main.output.writer.instr)]
        return Report(checks.SIZE_DEPENDENT, title, message, marks, 0, notes, sorted(sizes))


def _others(usual: Run, sees_subgroups: bool) -> list[Arrangement]:
    """Those that may give other results. With no atomic and no finding, the order cannot matter."""
    accesses = [each for memory in usual.instrumented.memories for each in memory.accesses]
    found = []
    if usual.reports or any(access.kind.is_atomic for access in accesses):
        found.append(Arrangement(backwards=True))
    if sees_subgroups and tile_of(usual.program):
        found.append(Arrangement(tiled=True))
    return found
