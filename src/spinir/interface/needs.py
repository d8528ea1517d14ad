"""Which capabilities and extensions a module really needs, and the first instruction that does.

This works on SPIR-V words, so it serves for modules that do not translate, and for our own output.
"""

from functools import cache
from typing import Final, final

from spinir.interface import descriptors, grammar_rules, narrow_rules, operand_rules
from spinir.interface.ledger import Ledger
from spinir.interface.module import Module
from spinir.spirv import grammar
from spinir.spirv.opcodes import OpCapability

# The capabilities whose every use the rules find. No other is ever called unused.
_DECIDED: Final = frozenset(
    descriptors.INDEXING_CAPABILITIES
    + """
    Matrix Geometry Tessellation TessellationPointSize GeometryPointSize ClipDistance CullDistance
    SampleRateShading InterpolationFunction DerivativeControl TransformFeedback GeometryStreams
    MultiViewport ShaderLayer ShaderViewportIndex ShaderViewportIndexLayerEXT DrawParameters
    MultiView DeviceGroup DemoteToHelperInvocation StencilExportEXT SampleMaskPostDepthCoverage
    FragmentBarycentricKHR FragmentFullyCoveredEXT FragmentDensityEXT FragmentShadingRateKHR
    FragmentShaderSampleInterlockEXT FragmentShaderPixelInterlockEXT
    FragmentShaderShadingRateInterlockEXT

    Int8 Int16 Int64 Float16 Float64 BFloat16TypeKHR Float8EXT
    StorageBuffer8BitAccess UniformAndStorageBuffer8BitAccess StoragePushConstant8
    StorageBuffer16BitAccess UniformAndStorageBuffer16BitAccess StoragePushConstant16
    StorageInputOutput16 WorkgroupMemoryExplicitLayout8BitAccessKHR
    WorkgroupMemoryExplicitLayout16BitAccessKHR
    DotProduct DotProductInputAll DotProductInput4x8Bit DotProductInput4x8BitPacked FMAKHR
    DenormPreserve DenormFlushToZero SignedZeroInfNanPreserve RoundingModeRTE RoundingModeRTZ

    Int64Atomics AtomicFloat16AddEXT AtomicFloat32AddEXT AtomicFloat64AddEXT AtomicFloat16VectorNV
    AtomicFloat16MinMaxEXT AtomicFloat32MinMaxEXT AtomicFloat64MinMaxEXT
    VulkanMemoryModelDeviceScope VariablePointers VariablePointersStorageBuffer
    PhysicalStorageBufferAddresses ShaderNonUniform RuntimeDescriptorArray

    Sampled1D Image1D SampledBuffer ImageBuffer SampledCubeArray ImageCubeArray InputAttachment
    ImageMSArray StorageImageMultisample StorageImageExtendedFormats Int64ImageEXT ImageQuery
    StorageImageReadWithoutFormat StorageImageWriteWithoutFormat ImageGatherExtended MinLod
    SparseResidency

    GroupNonUniform GroupNonUniformVote GroupNonUniformArithmetic GroupNonUniformBallot
    GroupNonUniformShuffle GroupNonUniformShuffleRelative GroupNonUniformClustered
    GroupNonUniformQuad GroupNonUniformRotateKHR GroupNonUniformPartitionedEXT QuadControlKHR
    SubgroupBallotKHR SubgroupVoteKHR Groups

    RayQueryKHR CooperativeMatrixKHR TensorAddressingNV CooperativeMatrixReductionsNV
    CooperativeMatrixPerElementOperationsNV CooperativeMatrixTensorAddressingNV
    ShaderClockKHR ShaderSMBuiltinsNV ExpectAssumeKHR ReplicatedCompositesEXT
    """.split()
)

# These, like an instruction that the grammar lacks, may use the others in ways that no rule sees.
_FAR_REACHING: Final = [
    "Kernel",
    "UntypedPointersKHR",
    "CooperativeVectorNV",
    "LongVectorEXT",
    "DisplacementMicromapNV",
    "RayTracingDisplacementMicromapNV",
    "TensorsARM",
]

# As `_DECIDED`, for extensions, beside those that bring the capabilities above.
_DECIDED_EXTENSIONS: Final = """
    SPV_KHR_storage_buffer_storage_class SPV_KHR_terminate_invocation SPV_KHR_non_semantic_info
    SPV_KHR_no_integer_wrap_decoration SPV_KHR_relaxed_extended_instruction
    SPV_GOOGLE_decorate_string SPV_GOOGLE_hlsl_functionality1 SPV_GOOGLE_user_type
    SPV_AMD_gcn_shader SPV_AMD_shader_trinary_minmax SPV_AMD_shader_explicit_vertex_parameter
"""


@cache
def _decided_extensions() -> frozenset[str]:
    names = _DECIDED_EXTENSIONS.split()
    for capability in grammar.enumerants("Capability"):
        if capability.name in _DECIDED:
            names += capability.extensions
    return frozenset(names)


@final
class Needs:
    """The findings for one module, which must be little-endian and have a sound header.

    `capabilities` and `extensions` are those declared, each with the first instruction that uses
    it, or its declaration if none was found. The module stays valid and means the same without all
    the `unused_...` ones at once. It is invalid until it declares the `missing_...` ones.
    """

    def __init__(self, data: bytes) -> None:
        self.module = module = Module(data)
        self._ledger = ledger = Ledger(module)
        grammar_rules.apply(ledger)
        narrow_rules.apply(ledger)
        descriptors.apply(ledger)
        operand_rules.apply(ledger)
        ledger.settle()
        for name, word in list(ledger.used.items()):
            if name.startswith("GroupNonUniform"):
                ledger.use("GroupNonUniform", word)  # every subgroup operation builds on it
        known = all(grammar.instruction(opcode) is not None for opcode in module.opcodes)
        decides = known and ledger.available.isdisjoint(_FAR_REACHING)
        self.capabilities = self._first_uses(ledger.capabilities)
        self.unused_capabilities = self._unused_capabilities() if decides else []
        self.missing_capabilities = sorted(
            [n for n in ledger.required if n not in ledger.available and not n.startswith("SPV_")]
        )
        self._enter_extensions()
        self.extensions = self._first_uses(ledger.extensions)
        self.unused_extensions = [
            name
            for name in ledger.extensions
            if name not in ledger.used and decides and name in _decided_extensions()
        ]
        self.missing_extensions = sorted(
            [n for n in ledger.required if n not in ledger.extensions and n.startswith("SPV_")]
        )

    def undeclared(self) -> dict[str, int]:
        """The capabilities and extensions that a device must have, though none is declared."""
        ledger = self._ledger
        names = (ledger.required | ledger.expected) - {*ledger.capabilities, *ledger.extensions}
        return {name: ledger.used[name] for name in sorted(names)}

    def _first_uses(self, declared: dict[str, int]) -> dict[str, int]:
        return {name: self._ledger.used.get(name, word) for name, word in declared.items()}

    def _unused_capabilities(self) -> list[str]:
        ledger = self._ledger
        idle = [n for n in ledger.capabilities if n in _DECIDED and n not in ledger.used]
        if not idle:
            return idle
        covered = grammar.implied_capabilities([n for n in ledger.capabilities if n not in idle])
        unused: list[str] = []
        for name in idle:
            # It may be all that declares, by implying it, a capability that is used.
            implied = grammar.implied_capabilities([name])
            if any(other in ledger.used and other not in covered for other in implied):
                covered |= implied
            else:
                unused.append(name)
        return unused

    def _enter_extensions(self) -> None:
        ledger = self._ledger
        kept = [name for name in ledger.capabilities if name not in self.unused_capabilities]
        kept += self.missing_capabilities
        for name in grammar.implied_capabilities(kept):
            capability = grammar.enumerant_named("Capability", name)
            if capability is not None and capability.extensions:
                word = (
                    ledger.used.get(name)
                    or ledger.capabilities.get(name)
                    or self.module.first(OpCapability)
                )
                if name in kept:
                    ledger.require_extension(capability.extensions, capability.version, word)
                else:
                    ledger.use_all(capability.extensions, word)
