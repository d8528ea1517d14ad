"""Copies of host memory on the device, which overlap just as the originals do."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from spinir.backends.vulkan.api import Handle, Objects, vk
from spinir.backends.vulkan.driver import Driver
from spinir.errors import DeviceError, Unsupported
from spinir.runtime import buffers
from spinir.runtime.device import Buffer

_MAPPABLE = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
_CACHED = _MAPPABLE | vk.VK_MEMORY_PROPERTY_HOST_CACHED_BIT
DEVICE_LOCAL = vk.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
_TRANSFER = vk.VK_BUFFER_USAGE_TRANSFER_SRC_BIT | vk.VK_BUFFER_USAGE_TRANSFER_DST_BIT
_DESCRIPTORS = (
    vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT
    | vk.VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT
    | vk.VK_BUFFER_USAGE_STORAGE_TEXEL_BUFFER_BIT
    | vk.VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT
)
_ADDRESSED = vk.lib.VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT

Bytes = NDArray[np.uint8]


def host_bytes(buffer: Buffer) -> Bytes:
    return np.frombuffer(buffers.view(buffer), np.uint8)


class Heap:
    """Allocates for one set of objects."""

    def __init__(self, driver: Driver, objects: Objects) -> None:
        self.driver = driver
        self.objects = objects

    def allocate(self, needs: Any, *choices: int, addressed: bool = False) -> Handle:
        """Memory that has the first of the choices of properties that the device can give."""
        fitting = [
            index
            for wanted in choices
            for index, flags in enumerate(self.driver.memory_types)
            if needs.memoryTypeBits >> index & 1 and flags & wanted == wanted
        ]
        if not fitting:
            raise DeviceError(f"{self.driver.name} has no suitable type of memory")
        flags = vk.VkMemoryAllocateFlagsInfo(flags=vk.lib.VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT)
        info = vk.VkMemoryAllocateInfo(
            pNext=flags if addressed else None,
            allocationSize=needs.size,
            memoryTypeIndex=fitting[0],
        )
        return self.objects.own(
            vk.vkFreeMemory, vk.vkAllocateMemory(self.driver.device, info, None)
        )

    def buffer(self, size: int, usage: int, *choices: int) -> tuple[Handle, Handle]:
        buffer = self.objects.create("Buffer", size=size, usage=usage | _TRANSFER)
        needs = vk.vkGetBufferMemoryRequirements(self.driver.device, buffer)
        memory = self.allocate(needs, *choices, addressed=bool(usage & _ADDRESSED))
        vk.vkBindBufferMemory(self.driver.device, buffer, memory, 0)
        return buffer, memory

    def mapped_buffer(self, size: int, usage: int = 0) -> tuple[Handle, Bytes]:
        buffer, memory = self.buffer(size, usage, _CACHED, _MAPPABLE)
        mapping = vk.vkMapMemory(self.driver.device, memory, 0, size, 0)
        return buffer, np.frombuffer(mapping, np.uint8)


class Use:
    """Some host memory as one descriptor sees it. The mirror fills in `region`."""

    region: "Region"

    def __init__(self, buffer: Buffer, written: bool, alignment: int, what: str) -> None:
        self.buffer = buffer
        self.written = written
        self.alignment = alignment
        self.what = what

    @property
    def offset(self) -> int:
        return self.buffer.address - self.region.start

    @property
    def mapped(self) -> Bytes:
        return self.region.mapped[self.offset : self.offset + self.buffer.size]


class Region:
    """One buffer on the device, for uses that overlap. A discrete GPU has a staging buffer too."""

    def __init__(self, heap: Heap, uses: list[Use], addressed: bool) -> None:
        self.start = uses[0].buffer.address
        self.size = max([use.buffer.address + use.buffer.size for use in uses]) - self.start
        self.written = any(use.written for use in uses)
        usage, padded = _DESCRIPTORS | _ADDRESSED * addressed, max(self.size, 1) + 15 & ~15
        self.staging, self.mapped = heap.mapped_buffer(padded, usage)
        self.handle = self.staging
        if heap.driver.is_discrete:
            self.handle = heap.buffer(padded, usage, DEVICE_LOCAL)[0]
        self.device_address = 0
        if addressed:
            info = vk.VkBufferDeviceAddressInfo(buffer=self.handle)
            address_of = vk.lib.vkGetBufferDeviceAddress
            self.device_address = address_of(heap.driver.device, vk.ffi.addressof(info))
        for use in uses:
            use.region = self

    def record_copy(self, commands: Handle, to_device: bool) -> None:
        if self.handle is not self.staging and (to_device or self.written):
            ends = (self.staging, self.handle) if to_device else (self.handle, self.staging)
            vk.vkCmdCopyBuffer(commands, *ends, 1, [vk.VkBufferCopy(size=self.mapped.size)])


def _overlapping(uses: list[Use]) -> list[list[Use]]:
    groups: list[list[Use]] = []
    end = 0
    for use in sorted(uses, key=lambda use: use.buffer.address):
        if use.buffer.address >= end:
            groups.append([])
        groups[-1].append(use)
        end = max(end, use.buffer.address + use.buffer.size)
    return groups


class Mirror:
    """The device's copy of all the buffers of a dispatch.

    `spinir.address` gives host addresses, and the driver's differ. So if there is `addressable`
    memory, every aligned 64-bit word that points into it is translated on the way in and back.
    """

    def __init__(self, heap: Heap, uses: list[Use], addressable: list[Buffer]) -> None:
        self._targets = [Use(one, one.writable, 1, "an addressed array") for one in addressable]
        self._uses = uses + self._targets
        self._host_addresses: dict[int, int] = {}
        self.regions: list[Region] = []
        for group in _overlapping(self._uses):
            start = group[0].buffer.address
            apart = [use for use in group if (use.buffer.address - start) % use.alignment]
            if apart and any(use.written for use in group):
                raise Unsupported(
                    f"{apart[0].what} overlaps another array, and {heap.driver.name} needs them to "
                    f"start a multiple of {apart[0].alignment} bytes apart"
                )
            parts = [[use for use in group if use not in apart], *[[use] for use in apart]]
            self.regions += [Region(heap, part, bool(addressable)) for part in parts]

    def upload(self) -> None:
        for use in self._uses:
            use.mapped[:] = host_bytes(use.buffer)
        for region in self.regions if self._targets else []:
            self.translate(region.mapped[: region.size])

    def translate(self, data: Bytes) -> None:
        words = _words(data)
        given = words.copy()
        for target in self._targets:
            start, size = target.buffer.address, target.buffer.size
            inside = (given >= start) & (given <= start + size)
            moved = np.uint64(target.region.device_address + target.offset)
            words[inside] = given[inside] - np.uint64(start) + moved
            pairs = zip(words[inside].tolist(), given[inside].tolist(), strict=True)
            self._host_addresses.update(pairs)

    def download(self) -> None:
        for region in self.regions if self._host_addresses else []:
            words = _words(region.mapped[: region.size])
            known = np.isin(words, np.array(list(self._host_addresses), np.uint64))
            words[known] = [self._host_addresses[word] for word in words[known].tolist()]
        for use in self._uses:
            if use.written:
                host_bytes(use.buffer)[:] = use.mapped
        for region in self.regions if self._host_addresses else []:
            self.translate(region.mapped[: region.size])


def _words(data: Bytes) -> NDArray[np.uint64]:
    return data[: data.size & ~7].view(np.uint64)
