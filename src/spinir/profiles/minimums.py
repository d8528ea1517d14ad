"""What the Vulkan specification guarantees in its prose and its table of required limits.

vk.xml has the features. These are the properties and limits that bear on a shader.
"""

from typing import Final

# A device that has all the offers on the left has at least what is on the right.
GUARANTEES: Final = {
    "VK_VERSION_1_0": """
        maxComputeWorkGroupSize:128,128,64 maxComputeWorkGroupInvocations:128
        maxComputeSharedMemorySize:16384 maxPushConstantsSize:128 maxUniformBufferRange:16384
        maxStorageBufferRange:134217728 maxBoundDescriptorSets:4 maxPerStageResources:128
        maxPerStageDescriptorSamplers:16 maxPerStageDescriptorUniformBuffers:12
        maxPerStageDescriptorStorageBuffers:4 maxPerStageDescriptorSampledImages:16
        maxPerStageDescriptorStorageImages:4 maxPerStageDescriptorInputAttachments:4
        maxVertexInputAttributes:16 maxVertexOutputComponents:64 maxFragmentInputComponents:64
        maxFragmentOutputAttachments:4 maxFragmentCombinedOutputResources:4 maxSampleMaskWords:1
        minTexelOffset:-8 maxTexelOffset:7
    """,
    "VK_VERSION_1_1": """
        subgroupSupportedStages=VK_SHADER_STAGE_COMPUTE_BIT
        subgroupSupportedOperations=VK_SUBGROUP_FEATURE_BASIC_BIT
    """,
    "VK_VERSION_1_4": """
        maxComputeWorkGroupSize:256,256,64 maxComputeWorkGroupInvocations:256
        maxPushConstantsSize:256 maxUniformBufferRange:65536 maxBoundDescriptorSets:7
        maxPerStageResources:200 maxPerStageDescriptorUniformBuffers:15
        maxFragmentCombinedOutputResources:16
        subgroupSupportedOperations=VK_SUBGROUP_FEATURE_CLUSTERED_BIT
        shaderSignedZeroInfNanPreserveFloat16 shaderSignedZeroInfNanPreserveFloat32
    """,
    "tessellationShader": """
        maxTessellationPatchSize:32 maxTessellationControlPerVertexInputComponents:64
        maxTessellationControlPerVertexOutputComponents:64
        maxTessellationControlPerPatchOutputComponents:120
        maxTessellationControlTotalOutputComponents:2048
        maxTessellationEvaluationInputComponents:64 maxTessellationEvaluationOutputComponents:64
    """,
    "geometryShader": """
        maxGeometryShaderInvocations:32 maxGeometryInputComponents:64
        maxGeometryOutputComponents:64 maxGeometryOutputVertices:256
        maxGeometryTotalOutputComponents:1024
    """,
    "shaderClipDistance": "maxClipDistances:8 maxCombinedClipAndCullDistances:8",
    "shaderCullDistance": "maxCullDistances:8 maxCombinedClipAndCullDistances:8",
    "shaderImageGatherExtended": "minTexelGatherOffset:-8 maxTexelGatherOffset:7",
    "dualSrcBlend": "maxFragmentDualSrcAttachments:1",
    "accelerationStructure": "maxPerStageDescriptorAccelerationStructures:16",
    "cooperativeMatrix": "cooperativeMatrixSupportedStages=VK_SHADER_STAGE_COMPUTE_BIT",
    "taskShader": """
        maxTaskWorkGroupSize:128,128,128 maxTaskWorkGroupInvocations:128 maxTaskPayloadSize:16384
        maxTaskSharedMemorySize:32768 maxTaskPayloadAndSharedMemorySize:32768
    """,
    "meshShader": """
        maxMeshWorkGroupSize:128,128,128 maxMeshWorkGroupInvocations:128
        maxMeshSharedMemorySize:28672 maxMeshPayloadAndSharedMemorySize:28672
        maxMeshOutputComponents:128 maxMeshOutputVertices:256 maxMeshOutputPrimitives:256
    """,
    "descriptorBindingSampledImageUpdateAfterBind": """
        maxPerStageDescriptorUpdateAfterBindSamplers:500000
        maxPerStageDescriptorUpdateAfterBindSampledImages:500000
        maxPerStageUpdateAfterBindResources:500000
    """,
    "descriptorBindingStorageImageUpdateAfterBind": """
        maxPerStageDescriptorUpdateAfterBindStorageImages:500000
    """,
    "descriptorBindingStorageBufferUpdateAfterBind": """
        maxPerStageDescriptorUpdateAfterBindStorageBuffers:500000
    """,
}

# Only a layered driver, such as MoltenVK, may lack these.
UNLESS_PORTABILITY_SUBSET: Final = (
    "tessellationIsolines tessellationPointMode shaderSampleRateInterpolationFunctions"
)


def bears_on_shaders(limit: str) -> bool:
    return any(f"{limit.partition('[')[0]}:" in text for text in GUARANTEES.values())
