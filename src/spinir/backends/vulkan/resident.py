"""A dispatch whose data stays on the device, to be run as often as one likes."""

from collections.abc import Callable
from time import perf_counter
from typing import Self

import numpy as np

from spinir.backends.vulkan.api import Handle, Objects, check, driver_errors, vk
from spinir.backends.vulkan.descriptors import Descriptors
from spinir.backends.vulkan.driver import Driver
from spinir.backends.vulkan.memory import Heap
from spinir.backends.vulkan.pipeline import COMPUTE, Pipeline
from spinir.errors import DeviceError, Unsupported
from spinir.runtime.device import Launch
from spinir.runtime.program import Program


class Resident:
    """The arrays are uploaded when it is made. Close it, or use it in a `with`."""

    def __init__(
        self, driver: Driver, program: Program, pipeline: Pipeline, launch: Launch
    ) -> None:
        self._driver = driver
        self._pipeline = pipeline
        self._launch = launch
        self._objects = objects = Objects(driver.device)
        self._submissions: dict[str, tuple[Handle, Handle]] = {}
        self._is_idle = True
        self.compile_seconds = pipeline.compile_seconds
        with driver_errors("set up the dispatch"):
            fence = objects.create("Fence", flags=vk.VK_FENCE_CREATE_SIGNALED_BIT)
            self._fences = vk.ffi.new("VkFence[]", [fence])
            try:
                self._pool = objects.create("CommandPool", queueFamilyIndex=driver.family)
                self._bound = Descriptors(Heap(driver, objects), program, pipeline, launch)
                self._record("dispatch", self._record_dispatch)
                self.upload()
            except BaseException:
                self.close()
                raise

    def upload(self) -> None:
        """Copy the arrays to the device again."""
        self._check_idle()
        self._bound.mirror.upload()
        for image in self._bound.images:
            image.upload()
        self._copy(to_device=True)

    def dispatch(self) -> float:
        """Run once, and return the seconds from submitting to seeing the end."""
        return self._run("dispatch")

    def dispatch_with_timestamps(self) -> float:
        """Run once, and return the seconds that the device's own clock measured."""
        driver = self._driver
        self._check_idle()
        if not driver.timestamp_bits:
            raise Unsupported(f"{driver.name} has no timestamps")
        with driver_errors("read timestamps"):
            if "timed" not in self._submissions:
                type = vk.VK_QUERY_TYPE_TIMESTAMP
                self._queries = self._objects.create("QueryPool", queryType=type, queryCount=2)
                self._record("timed", self._record_timed_dispatch)
            self._run("timed")
            ticks = vk.ffi.new("uint64_t[2]")
            flags = vk.VK_QUERY_RESULT_64_BIT | vk.VK_QUERY_RESULT_WAIT_BIT
            check(
                vk.lib.vkGetQueryPoolResults(
                    driver.device, self._queries, 0, 2, 16, ticks, 8, flags
                )
            )
        return int(ticks[1] - ticks[0]) % (1 << driver.timestamp_bits) * driver.tick_seconds

    def download(self) -> None:
        """Copy what the shader writes back into the arrays."""
        self._check_idle()
        self._copy(to_device=False)
        self._bound.mirror.download()
        for image in self._bound.images:
            image.download()

    def close(self) -> None:
        fences, self._fences, self._is_idle = self._fences, None, False
        if fences is not None:
            self._driver.release(fences[0], self._destroy)

    def _destroy(self) -> None:
        """A bound method, so that the pipeline lives for as long as this is waited for."""
        self._objects.destroy()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _check_idle(self) -> None:
        if not self._is_idle:
            raise DeviceError("this dispatch has been closed, or did not finish")

    def _run(self, name: str) -> float:
        self._check_idle()
        with driver_errors("run the shader"):
            self._is_idle, submission, start = False, self._submissions[name][0], perf_counter()
            self._driver.run(submission, self._fences, self._launch.timeout)
            seconds = perf_counter() - start
        self._is_idle = True
        return seconds

    def _copy(self, to_device: bool) -> None:
        def record(commands: Handle) -> None:
            for region in self._bound.mirror.regions:
                region.record_copy(commands, to_device)
            for image in self._bound.images:
                image.record_copy(commands, to_device)

        if self._driver.is_discrete or self._bound.images:
            name = "upload" if to_device else "download"
            if name not in self._submissions:
                self._record(name, record)
            self._run(name)

    def _record(self, name: str, record: Callable[[Handle], None]) -> None:
        """Record commands whose writes later commands and the host will see."""
        info = vk.VkCommandBufferAllocateInfo(commandPool=self._pool, commandBufferCount=1)
        commands = vk.vkAllocateCommandBuffers(self._driver.device, info)[0]
        vk.vkBeginCommandBuffer(commands, vk.VkCommandBufferBeginInfo())
        record(commands)
        barrier = vk.VkMemoryBarrier(
            srcAccessMask=vk.VK_ACCESS_MEMORY_WRITE_BIT,
            dstAccessMask=vk.VK_ACCESS_MEMORY_READ_BIT | vk.VK_ACCESS_MEMORY_WRITE_BIT,
        )
        before = vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT
        after = before | vk.VK_PIPELINE_STAGE_HOST_BIT
        vk.vkCmdPipelineBarrier(commands, before, after, 0, 1, [barrier], 0, None, 0, None)
        vk.vkEndCommandBuffer(commands)
        submission = vk.VkSubmitInfo(pCommandBuffers=[commands])
        self._submissions[name] = vk.ffi.addressof(submission), submission

    def _record_dispatch(self, commands: Handle) -> None:
        pipeline, launch, sets = self._pipeline, self._launch, self._bound.sets
        point, layout, size = vk.VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.layout, pipeline.push_size
        vk.vkCmdBindPipeline(commands, point, pipeline.handle)
        if sets:
            vk.vkCmdBindDescriptorSets(commands, point, layout, 0, len(sets), sets, 0, None)
        if size:
            push = np.frombuffer(bytearray(launch.push.ljust(size, b"\0")), np.uint8)
            self._bound.mirror.translate(push)
            vk.vkCmdPushConstants(commands, layout, COMPUTE, 0, size, vk.ffi.from_buffer(push))
        vk.vkCmdDispatchBase(commands, *launch.base, *launch.groups)

    def _record_timed_dispatch(self, commands: Handle) -> None:
        vk.vkCmdResetQueryPool(commands, self._queries, 0, 2)
        vk.vkCmdWriteTimestamp(commands, vk.VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT, self._queries, 0)
        self._record_dispatch(commands)
        vk.vkCmdWriteTimestamp(commands, vk.VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, self._queries, 1)
