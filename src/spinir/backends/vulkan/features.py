"""What a physical device offers, and which of it to enable."""

import re
from typing import Any

from spinir.backends.vulkan.api import Handle, vk
from spinir.profiles import registry, vulkan_tables

# The extensions that a compute shader or its descriptors can need. None depends on another that
# is outside this set and Vulkan 1.2.
_WANTED = re.compile(
    r"VK_[A-Z]+_(shader_(?!object|module_|tile_|enqueue|core_|early_|info|instrum|abort|64bit)\w+"
    r"|cooperative_matrix2?|compute_shader_derivatives|gcn_shader|gpu_shader_\w+|maintenance[48]"
    r"|workgroup_memory_explicit_layout|zero_initialize_workgroup_memory|subgroup_size_control"
    r"|robustness2|image_robustness|custom_border_color|portability_subset|4444_formats)"
)
_ROBUSTNESS = re.compile(r"robust(Buffer|Image)Access2?")


class Features:
    """A chain of feature structs. They are built as words, since many postdate the bindings."""

    def __init__(self, physical: Handle, minor_version: int, robust: bool) -> None:
        listed = vk.vkEnumerateDeviceExtensionProperties(physical, None)
        present = [extension.extensionName for extension in listed]
        self.extensions = [name for name in present if _WANTED.fullmatch(name)]
        versions = [f"{registry.VERSION_PREFIX}{minor}" for minor in range(minor_version + 1)]
        self.offers = {*versions, *present}

        self._structs: list[tuple[Any, list[str]]] = []
        for spellings, row in vulkan_tables.STRUCTS.items():
            name = next((s for s in spellings.split() if s in vulkan_tables.FEATURE_TYPES), "")
            homes = set(row.partition("|")[0].split())
            # A version's own struct has all that was promoted to it, and none may come twice.
            is_core = not homes.isdisjoint(versions)
            if name and (name.startswith("Vulkan1") if is_core else homes & {*self.extensions}):
                self._link(int(vulkan_tables.FEATURE_TYPES[name]), name)
        self._link(vk.VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, "Features")
        self.chain = vk.ffi.cast("VkPhysicalDeviceFeatures2*", self._structs[-1][0])
        vk.lib.vkGetPhysicalDeviceFeatures2(physical, self.chain)
        for struct, names in self._structs:
            values = vk.ffi.cast("VkBool32*", struct + 1)
            for i, name in enumerate(names):
                if not robust and _ROBUSTNESS.fullmatch(name):
                    values[i] = False
                if values[i]:
                    self.offers.add(name)

    def _link(self, type: int, name: str) -> None:
        names = [ours for _, ours in registry.members_of(registry.STRUCT_PREFIX + name).values()]
        struct = vk.ffi.new("VkBaseOutStructure[]", 1 + len(names))
        struct[0].sType = type
        struct[0].pNext = self._structs[-1][0] if self._structs else vk.ffi.NULL
        self._structs.append((struct, names))


class Properties:
    """The limits, and the offers among the properties, under the names that profiles use."""

    def __init__(self, physical: Handle, has_size_control: bool) -> None:
        sizes = vk.VkPhysicalDeviceSubgroupSizeControlProperties()
        v12 = vk.VkPhysicalDeviceVulkan12Properties(pNext=sizes if has_size_control else None)
        v11 = vk.VkPhysicalDeviceVulkan11Properties(pNext=v12)
        root = vk.VkPhysicalDeviceProperties2(pNext=v11)
        vk.vkGetPhysicalDeviceProperties2(physical, root)
        self.offers: set[str] = set()
        self.limits: dict[str, int] = {}
        for struct in (root.properties.limits, v11, v12, sizes):
            self._read(struct)
        self.tick_seconds: float = root.properties.limits.timestampPeriod * 1e-9

    def _read(self, struct: Any) -> None:
        type = vk.ffi.typeof(struct).cname.removeprefix("struct ")
        for member, (mark, name) in registry.members_of(type).items():
            value = getattr(struct, member)
            if mark == registry.BOOLEAN:
                self.offers.update([name] * value)
            elif mark != registry.NUMBERS:
                prefix = "VK_SHADER_STAGE" if name.endswith("Stages") else "VK_SUBGROUP_FEATURE"
                for bit, mask in registry.enumerant_values(prefix).items():
                    if value & mask == mask and not name.endswith("Independence"):
                        self.offers.add(f"{name}={bit}")
            elif isinstance(value, int):
                self.limits[name] = value
            else:
                self.limits |= {f"{name}[{i}]": part for i, part in enumerate(value)}
