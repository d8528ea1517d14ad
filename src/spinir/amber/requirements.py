"""Whether a device has the features and extensions that a script asks for."""

import re
from functools import cache
from typing import TYPE_CHECKING

from spinir.errors import Unsupported, printable
from spinir.profiles import vulkan_tables
from spinir.runtime.device import device_named

if TYPE_CHECKING:
    from spinir.backends.vulkan.driver import Driver

# Our own devices have whatever Vulkan names, but for these. If a shader really uses something that
# they lack, compiling it says so.
_NOT_OURS = re.compile("(?i)sparse|residency|ray_?(tracing|query)|acceleration|long_?vector")
_WITHOUT_FEATURES = """VK_KHR_spirv_1_4 VK_KHR_relaxed_block_layout VK_KHR_maintenance1
    VK_KHR_maintenance2 VK_KHR_sampler_mirror_clamp_to_edge"""
_SUBGROUP_BITS = {
    "SubgroupSupportedOperations": "subgroupSupportedOperations=VK_SUBGROUP_FEATURE_{}_BIT",
    "SubgroupSupportedStages": "subgroupSupportedStages=VK_SHADER_STAGE_{}_BIT",
}


def _offer(requirement: str) -> str:
    """Amber's name for something, as `profiles.registry` spells it."""
    group, _, name = requirement.rpartition(".")
    if group in _SUBGROUP_BITS:
        return _SUBGROUP_BITS[group].format(re.sub("(?=[A-Z])", "_", name).upper())
    return name


@cache
def _vulkan_names() -> set[str]:
    tables = (vulkan_tables.STRUCTS, vulkan_tables.EXTENSIONS, vulkan_tables.CAPABILITIES)
    text = " ".join([_WITHOUT_FEATURES, *[row for table in tables for row in table.values()]])
    return {*re.findall(r"\w+", text), *vulkan_tables.ENUMERANTS}


def check_requirements(requirements: list[str], device: str) -> None:
    if device == "vulkan":
        offers = _driver().offers
        lacking = [name for name in requirements if _offer(name) not in offers]
    else:
        lacking = [
            name
            for name in requirements
            if _NOT_OURS.search(name) or _offer(name).rpartition("=")[2] not in _vulkan_names()
        ]
    if lacking:
        raise Unsupported(f"the {device} device lacks {printable(', '.join(lacking))}")


def asks_for_robustness(requirements: list[str]) -> bool:
    return any("robust" in name.lower() for name in requirements)


def subgroup_size(required: str, device: str, usual: int | None) -> int | None:
    """One of our devices has just the size that it is run at, which is its MIN and its MAX."""
    if required.isdigit():
        return int(required)
    if required and device == "vulkan":
        return _driver().subgroup_sizes[0 if required == "MIN" else -1]
    return usual


def _driver() -> "Driver":
    from spinir.backends.vulkan.device import VulkanDevice

    device = device_named("vulkan")
    assert isinstance(device, VulkanDevice)
    return device.driver
