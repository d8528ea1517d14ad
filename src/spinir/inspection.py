"""`check` and `reflect`: what a shader needs of a device, and what it shows to the host."""

from __future__ import annotations

from functools import cached_property

from spinir import profiles
from spinir.errors import Error, InvalidShader, Unsupported, printable
from spinir.interface.blocks import Block
from spinir.interface.check import Checker, Findings
from spinir.interface.module import Entry
from spinir.interface.outline import assume_all_used, outline
from spinir.interface.reflect import Descriptor, EntryPoint, SpecConstant
from spinir.interface.requirements import Requirements
from spinir.interface.survey import Survey
from spinir.interface.varyings import Varying
from spinir.limits import Compiling
from spinir.loading import choose_entry_points, load, load_all
from spinir.nir import modes
from spinir.profiles import Profile
from spinir.sources import AnySource, Defines, Includes, Path, Source, Spec, find_stage, read_source


def check(
    source: AnySource,
    profile: Path | Profile,
    *,
    entry: str | None = None,
    stage: str | None = None,
    spec: Spec = None,
    defines: Defines = None,
    include: Includes = (),
    spirv_version: str | None = None,
) -> Findings:
    """Everything that stops a device from running a shader. An empty list means that it can.

    Every entry point is checked unless one is chosen, with the specialisation constants that `spec`
    leaves alone at their defaults. The list's `unchecked` says what could not be looked at.
    """
    resolved = profiles.resolve(profile)
    found = read_source(source, entry, stage, defines, include, spirv_version)
    return Checker(survey(found, entry, stage, spec), printable(found.name)).findings(resolved)


def reflect(
    source: AnySource,
    *,
    entry: str | None = None,
    stage: str | None = None,
    spec: Spec = None,
    defines: Defines = None,
    include: Includes = (),
    spirv_version: str | None = None,
) -> Reflection:
    """The entry points of a module, with their resources and layouts, and what a device needs."""
    return Reflection(
        read_source(source, entry, stage, defines, include, spirv_version), entry, stage, spec
    )


def survey(source: Source, entry: str | None, stage: str | None, spec: Spec) -> Survey:
    """All that the chosen entry points ask of a device, as far as it can be found out."""
    source = _as_spirv(source)
    with Compiling():
        try:
            interfaces = _interfaces(source, entry, stage, spec)
        except Unsupported as error:
            return _survey_untranslated(source, entry, stage, spec, error)
        return _survey(source, entry, stage, interfaces)


def _interfaces(
    source: Source, entry: str | None, stage: str | None, spec: Spec
) -> list[EntryPoint]:
    return [EntryPoint(shader) for shader in load_all(source, entry=entry, stage=stage, spec=spec)]


def _begin(source: Source, entry: str | None, stage: str | None) -> tuple[Survey, list[Entry]]:
    assert source.spirv is not None
    try:
        made = Survey(source.spirv)
        entries = made.module.entries()
        offered = [(one.name, modes.stage_named(one.model) or modes.LIBRARY) for one in entries]
        chosen = choose_entry_points(offered, entry, find_stage(stage), False)
    except Error as error:
        raise source.explain(error) from None
    return made, [entries[index] for index in chosen]


def _as_spirv(source: Source) -> Source:
    """NIR needs what the SPIR-V that is written from it does."""
    if source.shader is None:
        return source
    from spinir.writer.module import to_spirv

    written = Source(source.name)
    try:
        written.spirv = to_spirv(source.shader)
    except Error as error:
        raise source.explain(error) from None
    return written


def _survey(
    source: Source, entry: str | None, stage: str | None, interfaces: list[EntryPoint]
) -> Survey:
    made, entries = _begin(source, entry, stage)
    for one, interface in zip(entries, interfaces, strict=False):  # a library has no entry point
        made.add_entry(one, interface)
    return made


def _survey_untranslated(
    source: Source, entry: str | None, stage: str | None, spec: Spec, refusal: Unsupported
) -> Survey:
    made, entries = _begin(source, entry, stage)
    cause = str(refusal).partition("error: ")[2].partition("\n")[0]
    made.unchecked.append(f"whether the code is valid, since it does not translate: {cause}")
    for one in entries:
        interface = None
        try:
            shader = load(outline(made.module, one), spec=spec)
            interface = EntryPoint(assume_all_used(shader))
        except (InvalidShader, Unsupported):
            made.unchecked.append(f"the limits of {printable(one.name)}, for the same reason")
        made.add_entry(one, interface)
    return made


class Reflection:
    """`entry_points` has each one's interface. That of a sole one can be read here directly.

    Two are equal if a host would set up their entry points alike.
    """

    def __init__(self, source: Source, entry: str | None, stage: str | None, spec: Spec) -> None:
        self._request = (source, entry, stage, spec)
        self._entry_points: list[EntryPoint] | None = None
        self._entry_points = self.entry_points  # so that a bad module is refused here

    @property
    def entry_points(self) -> list[EntryPoint]:
        if self._entry_points is None:
            with Compiling():
                self._entry_points = _interfaces(*self._request)
        return self._entry_points

    def __getstate__(self) -> dict[str, object]:
        """The entry points hold NIR, which is quicker to translate again than to send."""
        return vars(self) | {"_entry_points": None}

    @cached_property
    def requirements(self) -> Requirements:
        """The least that a device must have and enable."""
        source, entry, stage, spec = self._request
        if source.spirv is None:
            return Requirements(survey(source, entry, stage, spec))
        return Requirements(_survey(source, entry, stage, self.entry_points))

    @property
    def entry_point(self) -> EntryPoint:
        if len(self.entry_points) > 1:
            names = ", ".join([f"{printable(e.name)} ({e.stage})" for e in self.entry_points])
            raise Error(f"the module has several entry points; choose one of {names}")
        return self.entry_points[0]

    @property
    def workgroup_size(self) -> tuple[int, ...]:
        return self.entry_point.workgroup_size

    @property
    def shared_memory(self) -> int:
        return self.entry_point.shared_memory

    @property
    def descriptors(self) -> list[Descriptor]:
        return self.entry_point.descriptors

    @property
    def push_constants(self) -> Block | None:
        return self.entry_point.push_constants

    @property
    def spec_constants(self) -> list[SpecConstant]:
        return self.entry_point.spec_constants

    @property
    def inputs(self) -> list[Varying]:
        return self.entry_point.inputs

    @property
    def outputs(self) -> list[Varying]:
        return self.entry_point.outputs

    def to_json(self) -> dict[str, object]:
        return {
            "entry_points": [entry.to_json() for entry in self.entry_points],
            "requirements": self.requirements.to_json(),
        }

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Reflection) and self.entry_points == other.entry_points

    def __str__(self) -> str:
        from spinir.interface import listing

        lines = [line for entry in self.entry_points for line in listing.entry_point(entry)]
        return "\n".join(lines + listing.requirements(self.requirements))

    def __repr__(self) -> str:
        return f"<Reflection of {', '.join([repr(entry) for entry in self.entry_points])}>"
