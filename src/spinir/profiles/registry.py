"""The names of what Vulkan devices offer, from the tables generated from vk.xml.

An offer is a string, and one of these:

    VK_VERSION_1_2                  the API version is at least this
    VK_KHR_shader_clock             an extension
    shaderInt16                     a feature or a property that is true
    subgroupSupportedStages=VK_...  a bit of a property, or its value

A member has one name in every struct that it was promoted to. Where unrelated structs share a
name, the less standard one gets its vendor's suffix, as in `meshShaderNV`.
"""

from functools import cache
from typing import Final

from spinir.profiles import vulkan_tables as tables
from spinir.spirv import grammar

VERSION_PREFIX: Final = "VK_VERSION_1_"
STRUCT_PREFIX: Final = "VkPhysicalDevice"

# The marks that say what a member holds.
BOOLEAN: Final = "?"
NUMBERS: Final = "#"
STRUCT: Final = ">"

# The offers of which any one lets a device take each version of SPIR-V.
SPIRV_VERSIONS: Final = {
    0x10000: ["VK_VERSION_1_0"],
    0x10100: ["VK_VERSION_1_1"],
    0x10200: ["VK_VERSION_1_1"],
    0x10300: ["VK_VERSION_1_1"],
    0x10400: ["VK_VERSION_1_2", "VK_KHR_spirv_1_4"],
    0x10500: ["VK_VERSION_1_2"],
    0x10600: ["VK_VERSION_1_3"],
}


@cache
def enabling() -> dict[str, list[str]]:
    """For each SPIR-V capability and extension of Vulkan's, the offers of which one enables it."""
    table = {name: offers.split() for name, offers in tables.EXTENSIONS.items()}
    for name, offers in tables.CAPABILITIES.items():
        capability = grammar.enumerant_named("Capability", name)
        if capability is not None:
            table.setdefault(capability.name, []).extend(offers.split())
    table["Groups"] = table["SPV_AMD_shader_ballot"]  # its instructions need it; vk.xml is silent
    return table


@cache
def _structs() -> dict[str, dict[str, tuple[str, str]]]:
    structs: dict[str, dict[str, tuple[str, str]]] = {}
    for spellings, row in tables.STRUCTS.items():
        pairs = [(word[0], word[1:].split(":")) for word in row.partition("|")[2].split()]
        members = {names[0]: (mark, names[-1]) for mark, names in pairs}
        for spelling in spellings.split():
            structs[STRUCT_PREFIX + spelling] = members
    return structs


def members_of(struct: str) -> dict[str, tuple[str, str]]:
    """The mark and our name for each member of a struct: none if the struct is unknown."""
    return _structs().get(struct, {})


@cache
def _homes() -> dict[str, list[str]]:
    homes: dict[str, list[str]] = {}
    for row in tables.STRUCTS.values():
        sources, _, members = row.partition("|")
        for member in members.split():
            homes.setdefault(member[1:].rpartition(":")[2], []).extend(sources.split())
    return homes


def homes_of(offer: str) -> list[str]:
    """The first version and the extensions that have a feature. None if Vulkan 1.0 has it."""
    homes = sorted(set(_homes().get(offer.partition("=")[0], [])))
    versions = [home for home in homes if home.startswith(VERSION_PREFIX)]
    if "VK_VERSION_1_0" in versions:
        return []
    return versions[:1] + [home for home in homes if home not in versions]


def enumerant(spelling: str) -> str:
    """The primary spelling of a stage, a subgroup feature or an independence of float controls."""
    for name, row in tables.ENUMERANTS.items():
        if spelling in row.split():
            return name
    return spelling


def enumerant_values(prefix: str) -> dict[str, int]:
    rows = tables.ENUMERANTS.items()
    return {name: int(row.split()[0]) for name, row in rows if name.startswith(prefix)}


def describe(offer: str) -> str:
    """An offer in words, with where to get it: `shaderInt8 (Vulkan 1.2 or VK_KHR_...)`."""
    if offer.startswith(VERSION_PREFIX):
        return f"Vulkan 1.{offer.removeprefix(VERSION_PREFIX)}"
    member, _, value = offer.partition("=")
    if value:
        return f"{value} in {member}"
    homes = homes_of(offer)
    return f"{offer} ({describe_any(homes)})" if homes else offer


def describe_any(offers: list[str]) -> str:
    return " or ".join([describe(offer) for offer in offers])
