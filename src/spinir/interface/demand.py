"""One thing that a module asks of a device."""

from typing import Final, final

from spinir.errors import Location
from spinir.profiles import Profile

# The kinds of finding that come of an unmet demand.
MISSING_CAPABILITY: Final = "missing-capability"
MISSING_EXTENSION: Final = "missing-extension"
UNSUPPORTED_VERSION: Final = "unsupported-version"
LIMIT_EXCEEDED: Final = "limit-exceeded"

SUBGROUP_SIZE: Final = "subgroupSize"  # the one limit that an amount must be a multiple of


@final
class Demand:
    """`subject` needs any one of `offers`, or else `amount` of a `limit`.

    `word` is the first instruction that asks. `name` is set for a SPIR-V capability or extension.
    A demand that `refines` a capability says which of the features behind it this use needs.
    """

    def __init__(self, subject: str, offers: list[str], word: int, refines: str = "") -> None:
        self.kind = MISSING_CAPABILITY
        self.subject = subject
        self.offers = offers
        self.word = word
        self.refines = refines
        self.name = ""
        self.is_unused = False
        self.limit = ""
        self.amount = 0
        self.location: Location | None = None
        self.notes: list[str] = []

    def is_met_by(self, profile: Profile) -> bool:
        if self.kind == UNSUPPORTED_VERSION:
            return profile.accepts_version(self.amount)
        if self.name:
            return self.name in profile.capabilities or self.name in profile.extensions
        device = profile.device
        if device is None:
            return True
        if not self.limit:
            return device.offers_any(self.offers)
        if self.limit == SUBGROUP_SIZE:
            sizes = device.subgroup_sizes if "CooperativeMatrixKHR" in profile.capabilities else []
            return not sizes or any(self.amount % size == 0 for size in sizes)
        # A limit is 0 or absent where its feature is missing, which is another demand's business.
        bound = device.limits.get(self.limit, 0)
        return not bound or (self.amount >= bound if bound < 0 else self.amount <= bound)


def amount_of(limit: str, amount: int, subject: str, word: int) -> Demand:
    demand = Demand(subject, [], word)
    demand.kind = LIMIT_EXCEEDED
    demand.limit = limit
    demand.amount = amount
    return demand
