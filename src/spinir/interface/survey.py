"""Gather all that a module asks of a device, once, so that many devices can be held against it."""

from typing import final

from spinir.errors import printable
from spinir.interface import amounts, feature_rules, layout_rules, stage_rules
from spinir.interface.demand import MISSING_EXTENSION, SUBGROUP_SIZE, UNSUPPORTED_VERSION, Demand
from spinir.interface.module import Entry, Module
from spinir.interface.needs import Needs
from spinir.interface.reflect import EntryPoint
from spinir.profiles import registry
from spinir.spirv import opcodes as spv
from spinir.spirv.binary import VERSION_WORD, version_text


@final
class Survey:
    """The demands of a module and of some of its entry points, each at its first instruction.

    `unchecked` says, in words, what is not among them.
    """

    def __init__(self, data: bytes) -> None:
        self.needs = needs = Needs(data)
        self.module = module = needs.module
        self.unchecked: list[str] = []
        self._demands: dict[str, Demand] = {}
        self._add(_version(module.version))
        unused = needs.unused_capabilities + needs.unused_extensions
        for what, declared in (("capability", needs.capabilities), ("extension", needs.extensions)):
            for name, word in declared.items():
                self._add(_named(what, name, word, name in unused))
        for name, word in needs.undeclared().items():
            is_extension = name.startswith("SPV_")
            demand = _named("extension" if is_extension else "capability", name, word, False)
            if not is_extension and name not in needs.missing_capabilities:
                demand.name = ""  # only Vulkan asks for it, so a hand-built profile has no say
            if demand.name or demand.offers:
                self._add(demand)
        if "InterpolationFunction" in needs.capabilities:
            offers = ["shaderSampleRateInterpolationFunctions"]
            self._add(Demand("interpolation", offers, needs.capabilities["InterpolationFunction"]))
        if "Kernel" not in needs.capabilities:
            for demand in [*feature_rules.demands(module), *layout_rules.demands(module)]:
                self._add(demand)

    @property
    def demands(self) -> list[Demand]:
        return list(self._demands.values())

    def add_entry(self, entry: Entry, interface: EntryPoint | None) -> None:
        """Without its interface, an entry point's limits are left out."""
        for demand in stage_rules.demands(self.module, entry):
            self._add(demand)
        if interface is None:
            return
        found = list(amounts.demands(interface, entry.model))
        for width in interface.shader.workgroup_size[:1]:
            if not width.symbolic:  # or else the host picks it to suit the device
                found += feature_rules.full_subgroups(self.module, width.bits)
        is_one_of_many = self.module.next(self.module.first(spv.OpEntryPoint)) != 0
        for demand in found:
            demand.word = demand.word or _declaration(self.module, entry, demand.limit)
            if is_one_of_many:
                demand.subject = f"in {printable(entry.name)}, {demand.subject}"
            self._add(demand)

    def _add(self, demand: Demand) -> None:
        """Keep one for each thing asked: the first, or of a limit the largest."""
        key = f"{demand.kind} {demand.name} {demand.limit} {demand.offers}"
        if demand.limit == SUBGROUP_SIZE:
            key += str(demand.amount)
        known = self._demands.get(key)
        if known is None or abs(demand.amount) > abs(known.amount):
            self._demands[key] = demand


def _version(version: int) -> Demand:
    subject = f"SPIR-V {version_text(version)}"
    demand = Demand(subject, registry.SPIRV_VERSIONS[version], VERSION_WORD)
    demand.kind = UNSUPPORTED_VERSION
    demand.amount = version
    return demand


def _named(what: str, name: str, word: int, is_unused: bool) -> Demand:
    demand = Demand(f"{what} {printable(name)}", registry.enabling().get(name, []), word)
    if what == "extension":
        demand.kind = MISSING_EXTENSION
    demand.name = name
    demand.is_unused = is_unused
    return demand


def _declaration(module: Module, entry: Entry, limit: str) -> int:
    """The execution mode behind a limit, or else the entry point."""
    for word in module.where_any([spv.OpExecutionMode, spv.OpExecutionModeId]):
        if module.follow(word, 1) == entry.function:
            mode = module.enumerant(word, 2, "ExecutionMode").removesuffix("EXT")
            if "WorkGroup" in limit if mode.startswith("LocalSize") else limit.endswith(mode):
                return word
    return entry.word
