"""Images and samplers on the device."""

import numpy as np

from spinir.backends.vulkan.api import Handle, vk
from spinir.backends.vulkan.driver import Driver
from spinir.backends.vulkan.memory import DEVICE_LOCAL, Heap
from spinir.errors import Unsupported
from spinir.nir import sampler as samplers
from spinir.nir import types
from spinir.nir.sampler import Sampler
from spinir.runtime.image import ImageView

LAYOUT = vk.VK_IMAGE_LAYOUT_GENERAL

# Vulkan compares only with depth formats, which hold the same bits as these.
_DEPTH_FORMATS = {"R32_SFLOAT": "D32_SFLOAT", "R16_UNORM": "D16_UNORM"}
_TRANSFER = vk.VK_IMAGE_USAGE_TRANSFER_SRC_BIT | vk.VK_IMAGE_USAGE_TRANSFER_DST_BIT


def _no_format(driver: Driver, name: str, what: str) -> Unsupported:
    return Unsupported(f"{driver.name} has no {name} format for {what}")


def _format(driver: Driver, name: str, what: str) -> int:
    number: int | None = getattr(vk, f"VK_FORMAT_{name}", None)
    if number is None:
        raise _no_format(driver, name, what)
    return number


def texel_buffer_format(driver: Driver, view: ImageView, what: str) -> int:
    format = _format(driver, view.format.name, what)
    kind = "STORAGE" if view.info.sampled == 2 else "UNIFORM"
    has = vk.vkGetPhysicalDeviceFormatProperties(driver.physical, format).bufferFeatures
    if not has & getattr(vk, f"VK_FORMAT_FEATURE_{kind}_TEXEL_BUFFER_BIT"):
        raise _no_format(driver, view.format.name, what)
    return format


class DeviceImage:
    """One image, for every descriptor that is given the same arrays in the same shape."""

    def __init__(self, view: ImageView, what: str) -> None:
        if view.samples > 1 or view.info.multisampled:
            raise Unsupported(f"{what} is multisampled, and Vulkan cannot copy into such an image")
        self.view = view
        self.what = what
        self.usage = _TRANSFER
        self.is_cube = False
        self.compares = False
        self.written = False

    def used_as(self, info: types.ImageInfo, written: bool) -> None:
        self.usage |= getattr(
            vk, f"VK_IMAGE_USAGE_{'STORAGE' if info.sampled == 2 else 'SAMPLED'}_BIT"
        )
        self.is_cube |= info.dim == "Cube"
        self.compares |= info.depth == 1
        self.written |= written

    def create(self, heap: Heap) -> None:
        driver, view, name = heap.driver, self.view, self.view.format.name
        if self.compares and not self.usage & vk.VK_IMAGE_USAGE_STORAGE_BIT:
            name = _DEPTH_FORMATS.get(name, name)
        self._format = _format(driver, name, self.what)
        aspect = {"D": "DEPTH", "X": "DEPTH", "S": "STENCIL"}.get(name[0], "COLOR")
        self._aspect = getattr(vk, f"VK_IMAGE_ASPECT_{aspect}_BIT")
        type = {"1D": 0, "3D": 2}.get(view.info.dim, 1)
        flags = vk.VK_IMAGE_CREATE_CUBE_COMPATIBLE_BIT * self.is_cube
        try:
            most = vk.vkGetPhysicalDeviceImageFormatProperties(
                driver.physical, self._format, type, vk.VK_IMAGE_TILING_OPTIMAL, self.usage, flags
            )
        except vk.VkErrorFormatNotSupported:
            raise _no_format(driver, name, self.what) from None
        extent, sizes = most.maxExtent, (*self._extent(0), view.layers)
        limits = (extent.width, extent.height, extent.depth, most.maxArrayLayers)
        if any(size > limit for size, limit in zip(sizes, limits, strict=True)):
            raise Unsupported(f"{self.what} is larger than any image of {driver.name}")
        self._handle = heap.objects.create(
            "Image",
            flags=flags,
            imageType=type,
            format=self._format,
            extent=self._extent(0),
            mipLevels=len(view.levels),
            arrayLayers=view.layers,
            samples=1,
            usage=self.usage,
        )
        needs = vk.vkGetImageMemoryRequirements(driver.device, self._handle)
        vk.vkBindImageMemory(driver.device, self._handle, heap.allocate(needs, DEVICE_LOCAL, 0), 0)
        self._staging = [heap.mapped_buffer(level.nbytes) for level in view.levels]
        self._range = (self._aspect, 0, len(view.levels), 0, view.layers)

    def _extent(self, level: int) -> tuple[int, ...]:
        view = self.view
        return tuple(max(size >> level, 1) for size in (view.width, view.height, view.depth))

    def create_view(self, heap: Heap, info: types.ImageInfo) -> Handle:
        name = {"Rect": "2D"}.get(info.dim, info.dim).upper() + "_ARRAY" * info.arrayed
        return heap.objects.create(
            "ImageView",
            image=self._handle,
            viewType=getattr(vk, f"VK_IMAGE_VIEW_TYPE_{name}"),
            format=self._format,
            subresourceRange=self._range,
        )

    def record_copy(self, commands: Handle, to_device: bool) -> None:
        if to_device:
            barrier = vk.VkImageMemoryBarrier(
                dstAccessMask=vk.VK_ACCESS_TRANSFER_WRITE_BIT,
                newLayout=LAYOUT,
                image=self._handle,
                subresourceRange=self._range,
            )
            stages = [vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT] * 2
            vk.vkCmdPipelineBarrier(commands, *stages, 0, 0, None, 0, None, 1, [barrier])
        for level, (buffer, _) in enumerate(self._staging):
            part = (self._aspect, level, 0, self.view.layers)
            region = [vk.VkBufferImageCopy(imageSubresource=part, imageExtent=self._extent(level))]
            if to_device:
                vk.vkCmdCopyBufferToImage(commands, buffer, self._handle, LAYOUT, 1, region)
            elif self.written:
                vk.vkCmdCopyImageToBuffer(commands, self._handle, LAYOUT, buffer, 1, region)

    def upload(self) -> None:
        for level, (_, mapped) in zip(self.view.levels, self._staging, strict=True):
            np.copyto(mapped.view(level.dtype).reshape(level.shape), level)

    def download(self) -> None:
        for level, (_, mapped) in zip(self.view.levels, self._staging, strict=True):
            if self.written:
                np.copyto(level, mapped.view(level.dtype).reshape(level.shape))


def create_sampler(heap: Heap, sampler: Sampler, for_integers: bool) -> Handle:
    driver, kind = heap.driver, "INT" if for_integers else "FLOAT"
    if (
        "mirror_clamp_to_edge" in sampler.address
        and "samplerMirrorClampToEdge" not in driver.offers
    ):
        raise Unsupported(f"{driver.name} lacks the address mode mirror_clamp_to_edge")
    names = {color: name.upper() for name, color in samplers.BORDER_COLORS.items()}
    border, custom = names.get(sampler.border, "CUSTOM_EXT"), None  # type: ignore[arg-type]
    if sampler.border not in names:
        if "customBorderColorWithoutFormat" not in driver.offers:
            raise Unsupported(f"{driver.name} has only the three named border colours")
        color = {"float32": sampler.border}
        if for_integers:
            color = {"uint32": tuple(int(channel) % 2**32 for channel in sampler.border)}
        custom = vk.VkSamplerCustomBorderColorCreateInfoEXT(customBorderColor=color)
    u, v, w = [samplers.ADDRESS_MODES.index(mode) for mode in sampler.address]
    return heap.objects.create(
        "Sampler",
        pNext=custom,
        magFilter=samplers.FILTERS.index(sampler.mag_filter),
        minFilter=samplers.FILTERS.index(sampler.min_filter),
        mipmapMode=samplers.FILTERS.index(sampler.mip_filter),
        addressModeU=u,
        addressModeV=v,
        addressModeW=w,
        mipLodBias=sampler.lod_bias,
        compareEnable=sampler.compare is not None,
        compareOp=samplers.COMPARE_OPS.index(sampler.compare or "never"),
        minLod=sampler.min_lod,
        maxLod=sampler.max_lod,
        borderColor=getattr(vk, f"VK_BORDER_COLOR_{kind}_{border}"),
        unnormalizedCoordinates=sampler.unnormalized,
    )
