"""Draws one triangle on a Vulkan driver. There is no attachment: fragments write to a buffer."""

import re
from unittest import mock

import numpy as np

from spinir.backends.vulkan import features
from spinir.backends.vulkan.api import Objects, vk
from spinir.backends.vulkan.driver import Driver
from spinir.backends.vulkan.memory import Heap

STORAGE = vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER
GRAPHICS = vk.VK_PIPELINE_BIND_POINT_GRAPHICS


def open_driver():
    """The system's, with barycentrics if it has them."""
    wanted = re.compile(features._WANTED.pattern + "|VK_KHR_fragment_shader_barycentric")
    with mock.patch.object(features, "_WANTED", wanted):
        return Driver()


def draw(driver, vertex, fragment, pixels):
    """`pixels` is [height, width, ...], and is binding 0. Gives it as the triangle leaves it."""
    objects, (height, width) = Objects(driver.device), pixels.shape[:2]
    area = vk.VkRect2D(extent=vk.VkExtent2D(width, height))
    try:
        usage = vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT
        buffer, mapped = Heap(driver, objects).mapped_buffer(pixels.nbytes, usage)
        mapped[:] = pixels.reshape(-1).view(np.uint8)
        layout, descriptors = _bind(objects, buffer)
        subpass = vk.VkSubpassDescription(pipelineBindPoint=GRAPHICS)
        render_pass = objects.create("RenderPass", pSubpasses=[subpass])
        framebuffer = objects.create(
            "Framebuffer", renderPass=render_pass, width=width, height=height, layers=1
        )
        pipeline = _pipeline(objects, vertex, fragment, layout, render_pass, area)
        pool = objects.create("CommandPool", queueFamilyIndex=driver.family)
        info = vk.VkCommandBufferAllocateInfo(commandPool=pool, commandBufferCount=1)
        (commands,) = vk.vkAllocateCommandBuffers(driver.device, info)
        vk.vkBeginCommandBuffer(commands, vk.VkCommandBufferBeginInfo())
        begin = vk.VkRenderPassBeginInfo(
            renderPass=render_pass, framebuffer=framebuffer, renderArea=area
        )
        vk.vkCmdBeginRenderPass(commands, begin, vk.VK_SUBPASS_CONTENTS_INLINE)
        vk.vkCmdBindPipeline(commands, GRAPHICS, pipeline)
        vk.vkCmdBindDescriptorSets(commands, GRAPHICS, layout, 0, 1, [descriptors], 0, None)
        vk.vkCmdDraw(commands, 3, 1, 0, 0)
        vk.vkCmdEndRenderPass(commands)
        barrier = vk.VkMemoryBarrier(
            srcAccessMask=vk.VK_ACCESS_SHADER_WRITE_BIT, dstAccessMask=vk.VK_ACCESS_HOST_READ_BIT
        )
        stages = vk.VK_PIPELINE_STAGE_FRAGMENT_SHADER_BIT, vk.VK_PIPELINE_STAGE_HOST_BIT
        vk.vkCmdPipelineBarrier(commands, *stages, 0, 1, [barrier], 0, None, 0, None)
        vk.vkEndCommandBuffer(commands)
        submission = vk.VkSubmitInfo(pCommandBuffers=[commands])
        fences = vk.ffi.new("VkFence[]", [objects.create("Fence")])
        driver.run(vk.ffi.addressof(submission), fences, 30)
        return mapped.view(pixels.dtype).reshape(pixels.shape).copy()
    finally:
        objects.destroy()


def _bind(objects, buffer):
    binding = vk.VkDescriptorSetLayoutBinding(0, STORAGE, 1, vk.VK_SHADER_STAGE_FRAGMENT_BIT)
    set_layout = objects.create("DescriptorSetLayout", pBindings=[binding])
    sizes = [vk.VkDescriptorPoolSize(STORAGE, 1)]
    pool = objects.create("DescriptorPool", maxSets=1, pPoolSizes=sizes)
    info = vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=[set_layout])
    (descriptors,) = vk.vkAllocateDescriptorSets(objects.device, info)
    write = vk.VkWriteDescriptorSet(
        dstSet=descriptors,
        descriptorCount=1,
        descriptorType=STORAGE,
        pBufferInfo=[vk.VkDescriptorBufferInfo(buffer, 0, 2**64 - 1)],
    )
    vk.vkUpdateDescriptorSets(objects.device, 1, [write], 0, None)
    return objects.create("PipelineLayout", pSetLayouts=[set_layout]), descriptors


def _pipeline(objects, vertex, fragment, layout, render_pass, area):
    modules = {vk.VK_SHADER_STAGE_VERTEX_BIT: vertex, vk.VK_SHADER_STAGE_FRAGMENT_BIT: fragment}
    stages = [
        vk.VkPipelineShaderStageCreateInfo(
            stage=stage,
            module=objects.create("ShaderModule", codeSize=len(code), pCode=code),
            pName="main",
        )
        for stage, code in modules.items()
    ]
    viewport = vk.VkViewport(0, 0, area.extent.width, area.extent.height, 0, 1)
    states = {
        "pVertexInputState": vk.VkPipelineVertexInputStateCreateInfo(),
        "pInputAssemblyState": vk.VkPipelineInputAssemblyStateCreateInfo(
            topology=vk.VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST
        ),
        "pViewportState": vk.VkPipelineViewportStateCreateInfo(
            pViewports=[viewport], pScissors=[area]
        ),
        "pRasterizationState": vk.VkPipelineRasterizationStateCreateInfo(lineWidth=1),
        "pMultisampleState": vk.VkPipelineMultisampleStateCreateInfo(rasterizationSamples=1),
    }
    info = vk.VkGraphicsPipelineCreateInfo(
        pStages=stages, layout=layout, renderPass=render_pass, **states
    )
    (pipeline,) = vk.vkCreateGraphicsPipelines(objects.device, None, 1, [info], None)
    return objects.own(vk.vkDestroyPipeline, pipeline)
