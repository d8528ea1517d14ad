"""What a dispatch binds, as the driver's buffers, images and descriptor sets."""

from collections.abc import Callable, Hashable
from functools import partial

from spinir.backends.vulkan import images
from spinir.backends.vulkan.api import Handle, vk
from spinir.backends.vulkan.images import DeviceImage
from spinir.backends.vulkan.memory import Heap, Mirror, Use
from spinir.backends.vulkan.pipeline import Pipeline, descriptor_type
from spinir.errors import BindingError, Unsupported
from spinir.interface import reflect
from spinir.interface.reflect import EntryPoint
from spinir.nir import types
from spinir.nir.sampler import Sampler
from spinir.runtime.bindings import describe
from spinir.runtime.buffers import as_buffer
from spinir.runtime.device import Buffer, Launch
from spinir.runtime.image import ImageView, image_in, sampler_in
from spinir.runtime.program import Place, Program, Slot

_IMAGE_KINDS = (types.IMAGE, types.SAMPLED_IMAGE)


class Descriptors:
    """Memory can be laid out only when all its uses are known, so each descriptor is first noted
    as a function, which later makes its fields of VkWriteDescriptorSet."""

    def __init__(self, heap: Heap, program: Program, pipeline: Pipeline, launch: Launch) -> None:
        self._heap = heap
        self._uses: list[Use] = []
        self._images: dict[Hashable, DeviceImage] = {}
        self._integer_textures = True
        noted: dict[Place, list[Callable[[], dict[str, object]]]] = {}
        for slot, buffers in zip(program.slots, launch.buffers, strict=True):
            kind = pipeline.bindings[slot.place][0]
            noted[slot.place] = [self._buffer(slot, kind, buffer) for buffer in buffers]
        declared = EntryPoint(program.shader).descriptors if program.handles else []
        written = {(one.set, one.binding) for one in declared if one.written}
        for slot in program.handles:
            assert launch.handles is not None
            kind, bound = pipeline.bindings[slot.place][0], launch.handles[slot.place]
            noted[slot.place] = [self._handle(slot, kind, x, slot.place in written) for x in bound]

        self.mirror = Mirror(heap, self._uses, launch.addressable or [])
        self.images = list(self._images.values())
        for image in self.images:
            image.create(heap)
        self.sets = self._allocate(pipeline) if pipeline.bindings else []
        for (number, binding), makers in noted.items():
            type = descriptor_type(pipeline.bindings[number, binding][0])
            for element, make in enumerate(makers):
                write = vk.VkWriteDescriptorSet(
                    dstSet=self.sets[number],
                    dstBinding=binding,
                    dstArrayElement=element,
                    descriptorCount=1,
                    descriptorType=type,
                    **make(),
                )
                vk.vkUpdateDescriptorSets(heap.driver.device, 1, [write], 0, None)

    def _allocate(self, pipeline: Pipeline) -> list[Handle]:
        sizes = [
            vk.VkDescriptorPoolSize(descriptor_type(kind), count)
            for kind, count in pipeline.bindings.values()
        ]
        layouts = pipeline.set_layouts
        pool = self._heap.objects.create("DescriptorPool", maxSets=len(layouts), pPoolSizes=sizes)
        info = vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=layouts)
        return list(vk.vkAllocateDescriptorSets(self._heap.driver.device, info))

    def _use(self, buffer: Buffer, written: bool, noun: str, what: str) -> Use:
        driver = self._heap.driver
        if not buffer.size and "nullDescriptor" not in driver.offers:
            raise Unsupported(f"{what} is empty, which {driver.name} does not allow")
        self._uses.append(
            Use(buffer, written, driver.limits[f"min{noun}BufferOffsetAlignment"], what)
        )
        return self._uses[-1]

    def _check_size(self, size: int, limit: str, what: str) -> None:
        driver = self._heap.driver
        if size > driver.limits[limit]:
            most = driver.limits[limit]
            raise Unsupported(f"{what} needs a {limit} of {size}, and {driver.name} has {most}")

    def _buffer(self, slot: Slot, kind: str, buffer: Buffer) -> Callable[[], dict[str, object]]:
        is_uniform, size = kind == reflect.UNIFORM_BUFFER, buffer.size
        use = self._use(
            buffer, slot.written, "Uniform" if is_uniform else "Storage", describe(slot)
        )
        if is_uniform:  # its block fits, and nothing beyond that is read
            size = min(size, self._heap.driver.limits["maxUniformBufferRange"])
        self._check_size(size, "maxStorageBufferRange", use.what)

        def make() -> dict[str, object]:
            where = (use.region.handle, use.offset, size) if size else (None, 0, 2**64 - 1)
            return {"pBufferInfo": [vk.VkDescriptorBufferInfo(*where)]}

        return make

    def _handle(
        self, slot: Slot, kind: str, bound: object, written: bool
    ) -> Callable[[], dict[str, object]]:
        what, sampler = describe(slot), None
        if kind in (reflect.SAMPLER, reflect.COMBINED_IMAGE_SAMPLER):
            sampler = sampler_in(bound, kind == reflect.COMBINED_IMAGE_SAMPLER)
            if sampler is None:
                raise BindingError(f"{what} needs a Sampler")
        if kind == reflect.SAMPLER:
            return partial(self._image_info, None, None, sampler)
        declared = [variable.type.without_arrays() for variable in slot.variables]
        try:
            view = ImageView(image_in(bound), next(t for t in declared if t.kind in _IMAGE_KINDS))
        except BindingError as error:
            raise BindingError(f"{what}: {error}") from None
        levels = [as_buffer(level, what, written) for level in view.levels]
        if view.info.dim == "Buffer":
            self._check_size(view.width, "maxTexelBufferElements", what)
            format = images.texel_buffer_format(self._heap.driver, view, what)
            return partial(self._texel_view, self._use(levels[0], written, "Texel", what), format)
        arrays = tuple([(level.ctypes.data, level.shape, level.strides) for level in view.levels])
        key = (
            arrays,
            view.format,
            view.width,
            view.height,
            view.depth,
            view.info.dim == "1D",
            view.info.dim == "3D",
        )
        image = self._images.setdefault(key, DeviceImage(view, what))
        image.used_as(view.info, written)
        if kind == reflect.SAMPLED_IMAGE:
            self._integer_textures &= view.format.base != types.FLOAT
        return partial(self._image_info, image, view, sampler)

    def _texel_view(self, use: Use, format: int) -> dict[str, object]:
        view, size = vk.ffi.NULL, use.buffer.size
        if size:
            view = self._heap.objects.create(
                "BufferView", buffer=use.region.handle, format=format, offset=use.offset, range=size
            )
        return {"pTexelBufferView": [view]}

    def _image_info(
        self, image: DeviceImage | None, view: ImageView | None, sampler: Sampler | None
    ) -> dict[str, object]:
        # A border colour is made for integers or for floats, and a lone sampler has no format.
        for_integers = view.format.base != types.FLOAT if view else self._integer_textures
        info = vk.VkDescriptorImageInfo(
            sampler and images.create_sampler(self._heap, sampler, for_integers),
            image and view and image.create_view(self._heap, view.info),
            images.LAYOUT,
        )
        return {"pImageInfo": [info]}
