"""One logical device and its queue."""

import os
import threading
from collections.abc import Callable
from time import monotonic

from spinir.backends.vulkan.api import Handle, check, driver_errors, vk
from spinir.backends.vulkan.features import Features, Properties
from spinir.errors import DeviceError, Timeout, printable
from spinir.profiles.device import Device, Facts
from spinir.profiles.minimums import UNLESS_PORTABILITY_SUBSET

CHOICE_VARIABLE = "SPINIR_VULKAN_DEVICE"

_OLDEST_MINOR, _NEWEST_MINOR = 2, 4
_WAIT_SECONDS = 0.1  # between two chances for Ctrl-C
_PREFERRED_TYPES = [
    vk.VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU,
    vk.VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
    vk.VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU,
    vk.VK_PHYSICAL_DEVICE_TYPE_CPU,
    vk.VK_PHYSICAL_DEVICE_TYPE_OTHER,
]


def _instance() -> Handle:
    application = vk.VkApplicationInfo(apiVersion=vk.VK_MAKE_VERSION(1, _NEWEST_MINOR, 0))
    # Without this the loader hides drivers such as MoltenVK.
    portability = [
        extension.extensionName
        for extension in vk.vkEnumerateInstanceExtensionProperties(None)
        if extension.extensionName == vk.VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME
    ]
    info = vk.VkInstanceCreateInfo(
        flags=vk.VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR if portability else 0,
        pApplicationInfo=application,
        ppEnabledExtensionNames=portability,
    )
    try:
        return vk.vkCreateInstance(info, None)
    except vk.VkErrorIncompatibleDriver:
        raise DeviceError("the Vulkan loader found no driver") from None


def _choose(instance: Handle, choice: str) -> Handle:
    """By number or by part of its name. Without a choice, the likeliest to be fast."""
    found = [
        (p, vk.vkGetPhysicalDeviceProperties(p)) for p in vk.vkEnumeratePhysicalDevices(instance)
    ]
    fitting = [
        (_PREFERRED_TYPES.index(properties.deviceType), number)
        for number, (_, properties) in enumerate(found)
        if (choice == str(number) if choice.isdigit() else choice in properties.deviceName.lower())
    ]
    if not fitting:
        names = "; ".join([f"{i}: {one.deviceName}" for i, (_, one) in enumerate(found)]) or "none"
        raise DeviceError(
            f"no Vulkan device matches '{printable(choice)}'. The devices are {names}"
        )
    return found[min(fitting)[1]][0]


class Driver:
    """It enables every feature that a compute shader can use, and lasts as long as the process.

    `robust=False` leaves out robust buffer and image access, which can cost time.
    """

    def __init__(self, choice: str | None = None, *, robust: bool = True) -> None:
        if choice is None:
            choice = os.environ.get(CHOICE_VARIABLE, "")
        with driver_errors("open a device"):
            self.physical = _choose(_instance(), choice.lower())
            self._open(robust)
        self._lock = threading.RLock()
        self._unfinished: list[tuple[Handle, Callable[[], None]]] = []

    def _open(self, robust: bool) -> None:
        identity = vk.vkGetPhysicalDeviceProperties(self.physical)
        self.name: str = identity.deviceName
        self.is_discrete: bool = identity.deviceType == vk.VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU
        minor = min(vk.VK_VERSION_MINOR(identity.apiVersion), _NEWEST_MINOR)
        if minor < _OLDEST_MINOR:
            raise DeviceError(f"{self.name} has Vulkan 1.{minor}, and 1.{_OLDEST_MINOR} is needed")
        features = Features(self.physical, minor, robust)
        properties = Properties(self.physical, "subgroupSizeControl" in features.offers)
        facts = Facts()
        facts.offers, facts.limits = features.offers | properties.offers, properties.limits
        if "VK_KHR_portability_subset" not in facts.offers:
            facts.offers.update(UNLESS_PORTABILITY_SUBSET.split())
        self.offers, self.limits = facts.offers, facts.limits
        self.profile = Device(facts).profile(self.name)
        self.tick_seconds = properties.tick_seconds
        memory = vk.vkGetPhysicalDeviceMemoryProperties(self.physical)
        self.memory_types: list[int] = [
            memory.memoryTypes[i].propertyFlags for i in range(memory.memoryTypeCount)
        ]
        families = vk.vkGetPhysicalDeviceQueueFamilyProperties(self.physical)
        self.family = [bool(f.queueFlags & vk.VK_QUEUE_COMPUTE_BIT) for f in families].index(True)
        self.timestamp_bits: int = families[self.family].timestampValidBits
        queue = vk.VkDeviceQueueCreateInfo(queueFamilyIndex=self.family, pQueuePriorities=[1.0])
        info = vk.VkDeviceCreateInfo(
            pNext=features.chain,
            pQueueCreateInfos=[queue],
            ppEnabledExtensionNames=features.extensions,
        )
        self.device = vk.vkCreateDevice(self.physical, info, None)
        self._queue = vk.vkGetDeviceQueue(self.device, self.family, 0)

    @property
    def subgroup_sizes(self) -> list[int]:
        """Those at which a compute shader can be made to run."""
        if "requiredSubgroupSizeStages=VK_SHADER_STAGE_COMPUTE_BIT" not in self.offers:
            return [self.limits["subgroupSize"]]
        low, high = self.limits["minSubgroupSize"], self.limits["maxSubgroupSize"]
        return [low << shift for shift in range((high // low).bit_length())]

    def run(self, submission: Handle, fences: Handle, timeout: float | None) -> None:
        """Submit and wait. The raw entry points keep argument conversion out of timings."""
        check(vk.lib.vkResetFences(self.device, 1, fences))
        with self._lock:
            check(vk.lib.vkQueueSubmit(self._queue, 1, submission, fences[0]))
        deadline = monotonic() + (timeout or float("inf"))
        while True:
            wait = int(1e9 * max(0, min(_WAIT_SECONDS, deadline - monotonic())))
            result = vk.lib.vkWaitForFences(self.device, 1, fences, True, wait)
            if result != vk.VK_TIMEOUT:
                return check(result)
            if monotonic() >= deadline:
                raise Timeout(f"the dispatch ran for over {timeout:g} s on {self.name}")

    def release(self, fence: Handle, destroy: Callable[[], None]) -> None:
        """Vulkan cannot stop a dispatch, so what one uses is destroyed only once it has ended."""
        with self._lock:
            waiting, self._unfinished = [*self._unfinished, (fence, destroy)], []
            for fence, destroy in waiting:
                if vk.lib.vkGetFenceStatus(self.device, fence) == vk.VK_NOT_READY:
                    self._unfinished.append((fence, destroy))
                else:
                    destroy()
