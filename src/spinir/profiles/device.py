"""A Vulkan device, or a class of them: what it offers, its limits, and the SPIR-V that follows."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce
from typing import Final, final

from mypy_extensions import mypyc_attr

from spinir.profiles import minimums, registry, vulkan_tables
from spinir.profiles.profile import Profile

_SUBGROUP_SIZES: Final = [1, 2, 4, 8, 16, 32, 64, 128]


def _better(limit: str, a: int, b: int) -> int:
    """The more generous of two values of a limit."""
    return min(a, b) if limit.startswith("min") else max(a, b)


def _worse(limit: str, a: int, b: int) -> int:
    return a + b - _better(limit, a, b)


@final
@mypyc_attr(serializable=True)
class Facts:
    """What a profile says, while it is being put together. `registry` explains offers."""

    def __init__(self) -> None:
        self.offers: set[str] = set()
        self.limits: dict[str, int] = {}
        self.stated: set[str] = set()  # members whose value is given, so that no guarantee applies
        self.choices: list[list[Facts]] = []  # a device has at least one alternative of each

    def include(self, other: Facts) -> None:
        """Promise all that `other` does, too."""
        self.offers |= other.offers
        self.choices += [choice for choice in other.choices if choice not in self.choices]
        for name, value in other.limits.items():
            self.limits[name] = _better(name, value, self.limits.get(name, value))

    def state(self, other: Facts) -> None:
        self.include(other)
        self.stated |= other.stated

    def state_text(self, text: str) -> None:
        """Take in words that are each an offer, or `limit:value`."""
        said = Facts()
        for word in text.split():
            name, _, values = word.partition(":")
            if values:
                said.state_limit(name, [int(value) for value in values.split(",")])
            else:
                said.offers.add(word)
        self.include(said)

    def state_limit(self, name: str, values: list[int]) -> None:
        """A limit with several values becomes `name[0]`, `name[1]` and so on."""
        for index, value in enumerate(values):
            key = f"{name}[{index}]" if len(values) > 1 else name
            self.limits[key] = _worse(key, value, self.limits.get(key, value))
            self.stated.add(key)

    def add_guarantees(self, minor_version: int) -> None:
        """Add what goes without saying in Vulkan 1.x, wherever the profile is silent."""
        self.offers.update([f"{registry.VERSION_PREFIX}{n}" for n in range(minor_version + 1)])
        pending = [*vulkan_tables.GUARANTEES.items(), *minimums.GUARANTEES.items()]
        while due := [row for row in pending if self.offers.issuperset(row[0].split())]:
            pending = [row for row in pending if row not in due]
            for _, text in due:
                self._assume(text)
        if "VK_KHR_portability_subset" not in self.offers:
            self._assume(minimums.UNLESS_PORTABILITY_SUBSET)

    def _assume(self, text: str) -> None:
        words = [word for word in text.split() if not self._states(word)]
        self.state_text(" ".join(words))

    def _states(self, word: str) -> bool:
        member = word.partition("=")[0].partition(":")[0]
        return member in self.stated or f"{member}[0]" in self.stated


@final
@mypyc_attr(serializable=True)
class Device:
    """`offers` and `limits` hold for every device that fits the profile.

    Features and limits go by their Vulkan names, such as `shaderInt16` and
    `maxComputeWorkGroupSize[0]`. `api_version` is a pair such as (1, 3).
    """

    def __init__(self, facts: Facts) -> None:
        versions = [offer for offer in facts.offers if offer.startswith(registry.VERSION_PREFIX)]
        self.api_version = (1, len(versions) - 1)
        self._choices = [[self._chosen(facts, one) for one in choice] for choice in facts.choices]
        common = Facts()
        common.include(facts)
        for choice in self._choices:
            common.include(reduce(_shared, choice))
        self.offers = frozenset(common.offers)
        self.limits = common.limits

    def _chosen(self, facts: Facts, alternative: Facts) -> Facts:
        chosen = Facts()
        chosen.state(facts)
        chosen.state(alternative)
        chosen.add_guarantees(self.api_version[1])
        return chosen

    def offers_any(self, offers: Iterable[str]) -> bool:
        """Whether each device has one of these, though it need not be the same one in each."""
        wanted = set(offers)
        if not self.offers.isdisjoint(wanted):
            return True
        for choice in self._choices:
            if all(not alternative.offers.isdisjoint(wanted) for alternative in choice):
                return True
        return False

    @property
    def subgroup_sizes(self) -> list[int]:
        """Every size at which a shader may be run."""
        usual = self.limits.get("subgroupSize", 0)
        if "vendorID" not in self.limits:  # a class of devices, whose figure is only a floor
            return [size for size in _SUBGROUP_SIZES if size >= usual]
        low = self.limits.get("minSubgroupSize", usual)
        high = self.limits.get("maxSubgroupSize", usual) or _SUBGROUP_SIZES[-1]
        return [size for size in _SUBGROUP_SIZES if low <= size <= high]

    def profile(self, name: str) -> Profile:
        enabled = [
            spirv for spirv, offers in registry.enabling().items() if self.offers_any(offers)
        ]
        made = Profile(
            extensions=[spirv for spirv in enabled if spirv.startswith("SPV_")], name=name
        )
        # Nothing is implied here: a device may have MultiViewport, and yet lack Geometry.
        made.capabilities = frozenset(enabled) - made.extensions
        versions = registry.SPIRV_VERSIONS.items()
        made.spirv_version = max([version for version, needs in versions if self.offers_any(needs)])
        made.device = self
        return made


def _shared(first: Facts, second: Facts) -> Facts:
    shared = Facts()
    shared.offers = first.offers & second.offers
    for name in first.limits.keys() & second.limits.keys():
        shared.limits[name] = _worse(name, first.limits[name], second.limits[name])
    return shared
