"""The least that a device must have, and that an application must enable, to run a module."""

from typing import final

from mypy_extensions import mypyc_attr

from spinir.interface.demand import SUBGROUP_SIZE, Demand
from spinir.interface.survey import Survey
from spinir.profiles import minimums, registry
from spinir.profiles.device import Facts
from spinir.spirv.binary import version_text


@final
@mypyc_attr(serializable=True)
class Requirements:
    """`vulkan_version` is the first that takes the module's version of SPIR-V, as in "1.2".

    `enable` has an entry for each further need: the features, extensions, properties or later
    versions of which any one meets it. `limits` has those that the version does not guarantee.
    An unused capability or extension counts, since a device must have all that is declared.
    """

    def __init__(self, survey: Survey) -> None:
        needs, version = survey.needs, survey.module.version
        self.spirv_version = version_text(version)
        self.capabilities = list(needs.capabilities)
        self.extensions = list(needs.extensions)
        self.unused = needs.unused_capabilities + needs.unused_extensions
        self.unchecked = survey.unchecked
        minor = int(registry.SPIRV_VERSIONS[version][0].removeprefix(registry.VERSION_PREFIX))
        self.vulkan_version = f"1.{minor}"
        given = {f"{registry.VERSION_PREFIX}{earlier}" for earlier in range(minor + 1)}
        given.update(minimums.UNLESS_PORTABILITY_SUBSET.split())
        refined = {demand.refines for demand in survey.demands if demand.refines}
        choices = [d.offers for d in survey.demands if d.offers and d.name not in refined]
        self.enable = _least([offers for offers in choices if given.isdisjoint(offers)])
        self.not_in_vulkan = [d.name for d in survey.demands if d.name and not d.offers]
        self.limits = _beyond(survey.demands, minor)

    def to_json(self) -> dict[str, object]:
        return {
            "spirv_version": self.spirv_version,
            "capabilities": self.capabilities,
            "extensions": self.extensions,
            "unused": self.unused,
            "vulkan_version": self.vulkan_version,
            "enable": self.enable,
            "limits": self.limits,
            "not_in_vulkan": self.not_in_vulkan,
            "unchecked": self.unchecked,
        }

    def __repr__(self) -> str:
        enable = [" or ".join(offers) for offers in self.enable]
        return f"<Requirements {', '.join([f'Vulkan {self.vulkan_version}', *enable])}>"


def _least(choices: list[list[str]]) -> list[list[str]]:
    """Drop each choice that meeting another one settles."""
    kept: list[list[str]] = []
    for choice in sorted(choices, key=len):
        if not any(set(other) <= set(choice) for other in kept):
            kept.append(choice)
    return kept


def _beyond(demands: list[Demand], minor_version: int) -> dict[str, int]:
    # A limit is in question only where its feature is there.
    facts = Facts()
    facts.offers = {name for name in minimums.GUARANTEES if not name.startswith("VK_")}
    facts.add_guarantees(minor_version)
    return {
        demand.limit: demand.amount
        for demand in demands
        if demand.limit not in ("", SUBGROUP_SIZE)
        and abs(demand.amount) > abs(facts.limits.get(demand.limit, 0))
    }
