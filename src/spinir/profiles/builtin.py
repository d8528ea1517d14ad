"""The built-in profiles. Each row holds only what bears on a shader and is not implied."""

from functools import cache
from typing import Final, final

from spinir.profiles import registry
from spinir.profiles.device import Device, Facts
from spinir.profiles.profile import Profile
from spinir.spirv import grammar

ALL: Final = "all"


@final
class Row:
    """A class of devices: Vulkan 1.`minor`, all that `base` has, and `facts`."""

    def __init__(self, title: str, aliases: str, minor: int, base: str, facts: str) -> None:
        self.title = title
        self.aliases = aliases.split()
        self.minor = minor
        self.base = base
        self.facts = facts


def _subgroup(operations: str) -> str:
    bits = [f"VK_SUBGROUP_FEATURE_{operation}_BIT" for operation in operations.split()]
    return "".join([f" subgroupSupportedOperations={bit} " for bit in bits])


_LARGER_WORKGROUPS: Final = (
    " maxComputeWorkGroupSize:256,256,64 maxComputeWorkGroupInvocations:256 "
)

ROWS: Final = {
    f"vulkan1.{minor}": Row(f"What every Vulkan 1.{minor} device has", "", minor, "", "")
    for minor in range(5)
} | {
    "roadmap2022": Row(
        "Khronos Roadmap 2022",
        "VP_KHR_roadmap_2022",
        3,
        "",
        """
        imageCubeArray sampleRateShading fragmentStoresAndAtomics descriptorIndexing
        scalarBlockLayout shaderUniformBufferArrayDynamicIndexing
        shaderStorageImageArrayDynamicIndexing shaderUniformBufferArrayNonUniformIndexing
        shaderStorageImageArrayNonUniformIndexing shaderStorageTexelBufferArrayNonUniformIndexing
        shaderSignedZeroInfNanPreserveFloat16 shaderSignedZeroInfNanPreserveFloat32
        subgroupSize:4 subgroupSupportedStages=VK_SHADER_STAGE_FRAGMENT_BIT
        maxUniformBufferRange:65536 maxPerStageResources:200 maxPerStageDescriptorSamplers:64
        maxPerStageDescriptorUniformBuffers:15 maxPerStageDescriptorStorageBuffers:30
        maxPerStageDescriptorSampledImages:200 maxPerStageDescriptorStorageImages:16
        maxFragmentCombinedOutputResources:16
        """
        + _LARGER_WORKGROUPS
        + _subgroup("VOTE ARITHMETIC BALLOT SHUFFLE SHUFFLE_RELATIVE QUAD"),
    ),
    "roadmap2024": Row(
        "Khronos Roadmap 2024",
        "VP_KHR_roadmap_2024",
        3,
        "roadmap2022",
        """
        VK_KHR_shader_quad_control VK_KHR_shader_maximal_reconvergence
        VK_KHR_shader_subgroup_uniform_control_flow VK_KHR_shader_subgroup_rotate
        VK_KHR_shader_float_controls2 VK_KHR_shader_expect_assume VK_KHR_maintenance5
        VK_KHR_dynamic_rendering_local_read
        shaderInt8 shaderInt16 shaderFloat16 storageBuffer8BitAccess storageBuffer16BitAccess
        shaderImageGatherExtended shaderDrawParameters
        shaderRoundingModeRTEFloat16 shaderRoundingModeRTEFloat32 maxBoundDescriptorSets:7
        """,
    ),
    "roadmap2026": Row(
        "Khronos Roadmap 2026",
        "VP_KHR_roadmap_2026",
        4,
        "roadmap2024",
        """
        VK_KHR_fragment_shading_rate VK_KHR_shader_clock VK_KHR_workgroup_memory_explicit_layout
        VK_KHR_compute_shader_derivatives VK_KHR_maintenance8 VK_KHR_maintenance9
        VK_KHR_shader_untyped_pointers VK_KHR_cooperative_matrix computeDerivativeGroupLinear
        maxComputeSharedMemorySize:32768 maxPerStageDescriptorUniformBuffers:200
        maxPerStageDescriptorStorageBuffers:200 maxPerStageDescriptorInputAttachments:8
        maxVertexOutputComponents:124 maxFragmentInputComponents:112 maxFragmentOutputAttachments:8
        maxTessellationControlPerVertexInputComponents:128
        maxTessellationControlPerVertexOutputComponents:128
        maxTessellationControlTotalOutputComponents:4096
        maxTessellationEvaluationInputComponents:128 maxTessellationEvaluationOutputComponents:128
        maxGeometryOutputComponents:128
        """,
    ),
    "android2021": Row(
        "Android Baseline 2021",
        "VP_ANDROID_vulkan_profile_2021 VP_ANDROID_baseline_2021",
        0,
        "",
        """
        VK_KHR_storage_buffer_storage_class VK_KHR_variable_pointers
        fragmentStoresAndAtomics imageCubeArray sampleRateShading
        shaderSampledImageArrayDynamicIndexing shaderStorageImageArrayDynamicIndexing
        shaderUniformBufferArrayDynamicIndexing
        maxPerStageResources:44 maxFragmentCombinedOutputResources:8
        """,
    ),
    "android2022": Row(
        "Android Baseline 2022",
        "VP_ANDROID_vulkan_profile_2022 VP_ANDROID_baseline_2022",
        1,
        "android2021",
        """
        shaderInt16 shaderStorageBufferArrayDynamicIndexing shaderDrawParameters variablePointers
        maxPerStageResources:44
        """,
    ),
    "android2025": Row(
        "Android Baseline 2025",
        "VP_ANDROID_vulkan_profile_2025 VP_ANDROID_baseline_2025",
        1,
        "android2022",
        """
        VK_KHR_shader_float16_int8 VK_KHR_shader_float_controls VK_KHR_vulkan_memory_model
        VK_EXT_scalar_block_layout shaderStorageImageReadWithoutFormat
        maxUniformBufferRange:65536 maxPerStageResources:224 maxPerStageDescriptorSamplers:32
        maxPerStageDescriptorUniformBuffers:36 maxPerStageDescriptorStorageBuffers:35
        maxPerStageDescriptorSampledImages:48 maxPerStageDescriptorStorageImages:8
        maxPerStageDescriptorInputAttachments:8 maxVertexOutputComponents:128
        maxFragmentInputComponents:112 maxFragmentOutputAttachments:8
        """
        + _LARGER_WORKGROUPS,
    ),
    "android15": Row(
        "What a chipset that launches with Android 15 must have",
        "VP_ANDROID_15_requirements VP_ANDROID_15_minimums",
        3,
        "android2022",
        """
        VK_KHR_maintenance5 VK_EXT_scalar_block_layout
        shaderInt8 shaderFloat16 storageBuffer8BitAccess storageBuffer16BitAccess
        shaderImageGatherExtended shaderStorageImageReadWithoutFormat
        shaderStorageImageWriteWithoutFormat
        maxPerStageDescriptorUniformBuffers:13 maxPerStageDescriptorStorageBuffers:12
        maxPerStageDescriptorSampledImages:128 maxPerStageDescriptorSamplers:128
        """
        + _subgroup("VOTE ARITHMETIC BALLOT SHUFFLE SHUFFLE_RELATIVE"),
    ),
    "android16": Row(
        "What a chipset that launches with Android 16 must have",
        "VP_ANDROID_16_requirements VP_ANDROID_16_minimums",
        3,
        "android15",
        """
        VK_KHR_shader_expect_assume VK_KHR_shader_float_controls2 VK_KHR_shader_subgroup_rotate
        VK_KHR_shader_maximal_reconvergence VK_KHR_shader_subgroup_uniform_control_flow
        VK_EXT_transform_feedback
        shaderSignedZeroInfNanPreserveFloat16 shaderSignedZeroInfNanPreserveFloat32
        maxUniformBufferRange:65536 maxPerStageResources:200 maxPerStageDescriptorUniformBuffers:15
        maxVertexOutputComponents:72 maxFragmentCombinedOutputResources:16
        """
        + _LARGER_WORKGROUPS,
    ),
}


def titles() -> dict[str, str]:
    everything = {ALL: "Every SPIR-V capability and extension, and no limits"}
    return {name: row.title for name, row in ROWS.items()} | everything


def spellings() -> dict[str, str]:
    """Every name that a built-in profile goes by, and its own."""
    aliases = {alias: name for name, row in ROWS.items() for alias in row.aliases}
    return {name: name for name in titles()} | aliases


def _plain(spelling: str) -> str:
    return spelling.lower().replace("-", "").replace("_", "").removeprefix("vp")


def name_of(spelling: str) -> str:
    """The built-in profile that this spells, whatever its case and dashes, or else ""."""
    return {_plain(known): name for known, name in spellings().items()}.get(_plain(spelling), "")


def facts(name: str) -> Facts:
    row = ROWS[name]
    made = Facts()
    made.state_text(row.facts)
    made.stated.update(made.limits)
    if row.base:
        made.include(facts(row.base))
    made.add_guarantees(row.minor)
    return made


@cache
def _device(name: str) -> Device:
    return Device(facts(name))


def profile(name: str) -> Profile:
    if name != ALL:
        return _device(name).profile(name)
    extensions = grammar.extension_names() | {n for n in registry.enabling() if n[:4] == "SPV_"}
    return Profile(grammar.enumerant_names("Capability"), extensions, name=ALL)
