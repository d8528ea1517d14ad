"""`sanitize` and `sweep`: from any source and a dispatch to findings."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Final

from spinir.backends.prepare import checked_subgroup_size
from spinir.errors import BindingError, Error, Timeout, Unsupported, printable
from spinir.findings import Finding
from spinir.loading import load
from spinir.profiles import Profile, resolve
from spinir.running import compile
from spinir.runtime.bindings import Bindings, Names
from spinir.runtime.device import DEFAULT_DEVICE, device_named
from spinir.runtime.kernel import Groups
from spinir.runtime.program import Place
from spinir.sanitizer.arrangement import Arrangement
from spinir.sanitizer.device import Run, SanitizingDevice
from spinir.sanitizer.instrument.shader import Options
from spinir.sanitizer.progress import Progress
from spinir.sanitizer.reports import Report, Suppression, Suppressions, as_findings
from spinir.sanitizer.sweep import Leeway, Sweep
from spinir.sources import AnySource, Defines, Includes, Source, Spec, read_source

SUBGROUP_SIZES: Final = (4, 8, 16, 32, 64, 128)
_HOSTS: Final = ("cpu", "reference")  # those that can run the workgroups one by one


@dataclass
class _Dispatch:
    """All that stays the same from one run of a sweep to the next."""

    source: Source
    entry: str | None
    stage: str | None
    bindings: Bindings
    push: object
    timeout: float | None
    options: Options
    suppressions: Suppressions
    progress: Progress

    def run(self, size: int, groups: Groups, spec: Spec, arrangement: Arrangement) -> Run | None:
        runs: list[Run] = []
        options = self.options._replace(arrangement=arrangement)
        device = SanitizingDevice(runs.append, options, in_place=False, progress=self.progress)
        kernel = compile(
            self.source,
            device=device,
            subgroup_size=size,
            entry=self.entry,
            stage=self.stage,
            spec=spec,
        )
        try:
            kernel.dispatch(groups, self.bindings, self.push, timeout=self.timeout)
        except Timeout as error:
            found = self.findings(runs[0].reports)
            lines = [f"{error}, at subgroup size {size}", *["Until then:"] * bool(found)]
            raise Timeout("\n".join([*lines, *map(str, found)])) from None
        return runs[0] if runs else None

    def findings(self, reports: list[Report]) -> list[Finding]:
        return as_findings(reports, self.suppressions, self.source.spirv or b"", self.source.name)


def sanitize(
    source: AnySource,
    groups: Groups,
    bindings: Bindings,
    push: object = None,
    *,
    subgroup_size: int = 32,
    robust: bool = False,
    non_finite: bool = False,
    suppress: Iterable[Suppression] = (),
    timeout: float | None = None,
    progress: Progress | None = None,
    entry: str | None = None,
    stage: str | None = None,
    spec: Spec = None,
    defines: Defines = None,
    include: Includes = (),
    spirv_version: str | None = None,
) -> list[Finding]:
    """Run a compute shader with every check on, and leave the arrays as they were.

    `robust` says that the application turns on robust buffer and image access. `non_finite` also
    reports where a NaN or an infinity is made. `suppress` lists findings to leave out, each as
    "KIND", "KIND:LINE", "KIND:FILE:LINE" or a pair of a kind and a line.
    """
    found = read_source(source, entry, stage, defines, include, spirv_version)
    options, hidden = Options(robust, non_finite), Suppressions(suppress)
    dispatch = _Dispatch(
        found, entry, stage, bindings, push, timeout, options, hidden, progress or Progress()
    )
    run = dispatch.run(subgroup_size, groups, spec, Arrangement())
    return dispatch.findings(run.reports) if run else []


def sweep(
    source: AnySource,
    groups: Groups | Callable[[int], Groups],
    bindings: Bindings,
    push: object = None,
    *,
    subgroup_sizes: Iterable[int] = SUBGROUP_SIZES,
    profile: Profile | str | os.PathLike[str] | None = None,
    tolerance: float | Mapping[Any, float] | None = None,
    unordered: Iterable[object] = (),
    robust: bool = False,
    non_finite: bool = False,
    suppress: Iterable[Suppression] = (),
    timeout: float | None = None,
    progress: Progress | None = None,
    entry: str | None = None,
    stage: str | None = None,
    spec: Spec | Callable[[int], Spec] = None,
    defines: Defines = None,
    include: Includes = (),
    spirv_version: str | None = None,
) -> list[Finding]:
    """Sanitize at each subgroup size, lane layout and schedule, and compare what is written.

    A `profile` gives the sizes in place of `subgroup_sizes`. `groups` and `spec` may be functions
    of the size. `tolerance` is the relative difference that floats may show, for all bindings or by
    binding. `unordered` lists the bindings in which the order of the elements does not matter.
    """
    found = read_source(source, entry, stage, defines, include, spirv_version)
    sizes = list(dict.fromkeys(subgroup_sizes if profile is None else _sizes_of(profile)))
    if not sizes:
        raise Error("a sweep needs at least one subgroup size")
    options, hidden = Options(robust, non_finite), Suppressions(suppress)
    dispatch = _Dispatch(
        found, entry, stage, bindings, push, timeout, options, hidden, progress or Progress()
    )
    for size in sizes:
        checked_subgroup_size(size)

    def run(size: int, arrangement: Arrangement) -> Run | None:
        counts = groups(size) if callable(groups) else groups
        return dispatch.run(size, counts, spec(size) if callable(spec) else spec, arrangement)

    leeway = _leeway(Names(load(found, entry=entry, stage=stage)), tolerance, unordered)
    reports = Sweep(run, leeway, dispatch.progress).run(sizes, callable(groups) or callable(spec))
    return dispatch.findings(reports)


class Sanitizer:
    """Checks ordinary dispatches, whose results are wanted too: compile for its `device`.

    `host` names the device that runs them. `on_findings` is called after each that has any.
    """

    def __init__(self, on_findings: Callable[[list[Finding]], None], host: str) -> None:
        if host not in _HOSTS:
            raise Unsupported(f"the sanitizer runs on {' or '.join(_HOSTS)}, and not on {host}")
        self._on_findings = on_findings
        self._suppressions = Suppressions(())
        chosen = None if host == DEFAULT_DEVICE else device_named(host)
        self.device = SanitizingDevice(self._on_run, host=chosen)

    def configure(
        self, robust: bool = False, non_finite: bool = False, suppress: Iterable[Suppression] = ()
    ) -> None:
        """As for `sanitize`, from the next dispatch on."""
        self.device.options, self._suppressions = (
            Options(robust, non_finite),
            Suppressions(suppress),
        )

    def _on_run(self, run: Run) -> None:
        spirv = (run.program.before_emulation or run.program).spirv
        if findings := as_findings(run.reports, self._suppressions, spirv):
            self._on_findings(findings)


def _sizes_of(given: Profile | str | os.PathLike[str]) -> list[int]:
    profile = resolve(given)
    if profile.device is None:
        raise Error(f"the profile {printable(profile.name)} is of no device, so it has no sizes")
    return profile.device.subgroup_sizes


def _leeway(
    names: Names, tolerance: float | Mapping[Any, float] | None, unordered: Iterable[object]
) -> Leeway:
    def place(key: object) -> Place:
        found = names.place(key)
        if found is None:
            raise BindingError(f"the shader has no binding named {key!r}")
        return found

    usual, by_key = (None, tolerance) if isinstance(tolerance, Mapping) else (tolerance, {})
    for value in [usual or 0, *by_key.values()]:
        if not isinstance(value, Real) or not float(value) >= 0:
            raise BindingError(f"a tolerance is a number that is not negative, unlike {value!r}")
    by_place = {place(key): value for key, value in by_key.items()}
    keys = [unordered] if isinstance(unordered, (str, int)) else unordered
    return Leeway(lambda at: by_place.get(at, usual), {place(key) for key in keys}.__contains__)
