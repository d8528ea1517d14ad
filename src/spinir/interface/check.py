"""Hold a module's demands against profiles, and put what is unmet into words."""

from typing import Final, final

from mypy_extensions import mypyc_attr

from spinir.errors import Location
from spinir.findings import Finding
from spinir.interface import places
from spinir.interface.amounts import PER_STAGE
from spinir.interface.demand import SUBGROUP_SIZE, UNSUPPORTED_VERSION, Demand
from spinir.interface.survey import Survey
from spinir.profiles import Profile, registry, vulkan_tables
from spinir.profiles.device import Device
from spinir.spirv.binary import HEADER_WORDS, version_text
from spinir.spirv.disassembler import Disassembler

_MATRIX_SHAPES: Final = "the shapes of cooperative matrices, which no profile lists"
_MATRIX_CAPABILITIES: Final = ["CooperativeMatrixKHR", "CooperativeMatrixNV"]


@mypyc_attr(native_class=False)
class Findings(list[Finding]):
    """A list of findings. `unchecked` says, in words, what could not be looked at."""

    def __init__(self, findings: list[Finding], unchecked: list[str]) -> None:
        super().__init__(findings)
        self.unchecked = unchecked


@final
class _Place:
    def __init__(self, word: int, location: Location | None, lines: list[str]) -> None:
        self.word = word
        self.locations = [] if location is None else [location]
        self.lines = lines


@final
class Checker:
    """`source` names the module in messages."""

    def __init__(self, survey: Survey, source: str) -> None:
        self.survey = survey
        self._source = source
        self._demands = survey.demands
        self._places: dict[Demand, _Place] = {}
        self._disassembler: Disassembler | None = None

    def unmet(self, profile: Profile) -> list[Demand]:
        unmet = [demand for demand in self._demands if not demand.is_met_by(profile)]
        refined = {demand.refines for demand in unmet if demand.refines}
        return [demand for demand in unmet if demand.name not in refined]

    def unchecked(self, profile: Profile) -> list[str]:
        if profile.device is None:
            return []
        declared = self.survey.needs.capabilities
        if any(name in declared and name in profile.capabilities for name in _MATRIX_CAPABILITIES):
            return self.survey.unchecked + [_MATRIX_SHAPES]
        return self.survey.unchecked

    def findings(self, profile: Profile) -> Findings:
        found = [self._finding(demand, profile) for demand in self.unmet(profile)]
        return Findings(found, self.unchecked(profile))

    def _finding(self, demand: Demand, profile: Profile) -> Finding:
        place = self._places.get(demand)
        if place is None:
            place = self._places[demand] = self._find(demand)
        notes = demand.notes + ([] if profile.device is None else _hints(demand, profile.device))
        return Finding(
            demand.kind,
            _message(demand, profile),
            locations=place.locations,
            word=place.word,
            details=place.lines + [f"note: {note}" for note in notes],
            source=self._source,
        )

    def _find(self, demand: Demand) -> _Place:
        module = self.survey.module
        if demand.word < HEADER_WORDS:
            return _Place(demand.word, None, [])
        if self._disassembler is None:
            self._disassembler = Disassembler(module.data)
        word = places.first_use(module, demand.word)
        location = demand.location or places.location(module, word)
        text = self._disassembler.instruction_text(word)
        return _Place(word, location, [text if location is None else f"word {word}: {text}"])


def _message(demand: Demand, profile: Profile) -> str:
    if demand.limit and profile.device is not None:
        bound = str(profile.device.limits.get(demand.limit))
        if demand.limit == SUBGROUP_SIZE:
            bound = " or ".join([str(size) for size in profile.device.subgroup_sizes])
        return f"{demand.subject}, but {demand.limit} is {bound} on {profile.name}"
    subject = demand.subject
    if demand.refines and demand.refines not in profile.capabilities:
        subject += f" (capability {demand.refines})"
    if demand.offers:
        message = (
            f"{subject} needs {registry.describe_any(demand.offers)}, which {profile.name} lacks"
        )
    elif profile.device is None:
        message = f"{profile.name} lacks {subject}"
    else:
        message = f"{subject} is not part of Vulkan, as of {vulkan_tables.RELEASE}"
    if demand.kind == UNSUPPORTED_VERSION:
        return f"{message}: it takes up to SPIR-V {version_text(profile.spirv_version)}"
    return f"{message}; it is declared but never used" if demand.is_unused else message


def _hints(demand: Demand, device: Device) -> list[str]:
    if demand.is_unused:
        return ["an unused declaration can simply be removed"]
    if demand.limit.startswith(PER_STAGE):
        bindless = demand.limit.replace(PER_STAGE, PER_STAGE + "UpdateAfterBind")
        if device.limits.get(bindless, 0) >= demand.amount:
            return [f"update-after-bind sets would do: {bindless} is {device.limits[bindless]}"]
    if any(offer.startswith("subgroupSupported") for offer in demand.offers):
        if "vendorID" in device.limits and "subgroupSize" not in device.limits:
            return ["this export leaves out the subgroup properties, so the device may have it"]
    return []


def label(demand: Demand) -> str:
    """A word or two for an unmet demand, as in a table."""
    if demand.kind == UNSUPPORTED_VERSION:
        return demand.subject
    return demand.limit or demand.name or demand.offers[0].rpartition("=")[2]
