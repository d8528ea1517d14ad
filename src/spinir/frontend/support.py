"""The capabilities that the front end translates, by how much further they get."""

from typing import Final

# Written back as SPIR-V, and run on our own devices.
RUN: Final = frozenset(
    """
    Matrix Shader TransformFeedback ClipDistance CullDistance MultiViewport DrawParameters
    ShaderLayer ShaderViewportIndex ShaderViewportIndexLayerEXT ShaderViewportMaskNV DeviceGroup
    MultiView PerViewAttributesNV

    Int8 Int16 Int64 Float16 Float64 BFloat16TypeKHR BFloat16DotProductKHR Float8EXT
    StorageBuffer8BitAccess UniformAndStorageBuffer8BitAccess StoragePushConstant8
    StorageBuffer16BitAccess UniformAndStorageBuffer16BitAccess StoragePushConstant16
    StorageInputOutput16 WorkgroupMemoryExplicitLayoutKHR WorkgroupMemoryExplicitLayout8BitAccessKHR
    WorkgroupMemoryExplicitLayout16BitAccessKHR DenormPreserve DenormFlushToZero
    SignedZeroInfNanPreserve RoundingModeRTE RoundingModeRTZ FloatControls2 FMAKHR BitInstructions
    ReplicatedCompositesEXT ExpectAssumeKHR OptNoneEXT DotProduct DotProductInputAll
    DotProductInput4x8Bit DotProductInput4x8BitPacked UniformDecoration ShaderClockKHR

    VariablePointers VariablePointersStorageBuffer PhysicalStorageBufferAddresses VulkanMemoryModel
    VulkanMemoryModelDeviceScope Int64Atomics AtomicFloat16VectorNV AtomicFloat16AddEXT
    AtomicFloat32AddEXT AtomicFloat64AddEXT AtomicFloat16MinMaxEXT AtomicFloat32MinMaxEXT
    AtomicFloat64MinMaxEXT

    Image1D Sampled1D ImageRect SampledRect ImageBuffer SampledBuffer ImageCubeArray
    SampledCubeArray ImageMSArray ImageQuery ImageGatherExtended InputAttachment MinLod
    SparseResidency StorageImageMultisample StorageImageExtendedFormats Int64ImageEXT
    StorageImageReadWithoutFormat StorageImageWriteWithoutFormat ImageGatherBiasLodAMD
    ImageReadWriteLodAMD Float16ImageAMD

    ShaderNonUniform RuntimeDescriptorArray UniformBufferArrayDynamicIndexing
    UniformBufferArrayNonUniformIndexing StorageBufferArrayDynamicIndexing
    StorageBufferArrayNonUniformIndexing SampledImageArrayDynamicIndexing
    SampledImageArrayNonUniformIndexing StorageImageArrayDynamicIndexing
    StorageImageArrayNonUniformIndexing InputAttachmentArrayDynamicIndexing
    InputAttachmentArrayNonUniformIndexing UniformTexelBufferArrayDynamicIndexing
    UniformTexelBufferArrayNonUniformIndexing StorageTexelBufferArrayDynamicIndexing
    StorageTexelBufferArrayNonUniformIndexing

    SampleRateShading InterpolationFunction DerivativeControl DemoteToHelperInvocation
    FragmentBarycentricKHR FragmentShadingRateKHR FragmentDensityEXT FragmentFullyCoveredEXT
    StencilExportEXT SampleMaskPostDepthCoverage ComputeDerivativeGroupQuadsKHR
    ComputeDerivativeGroupLinearKHR

    SubgroupBallotKHR SubgroupVoteKHR Groups GroupUniformArithmeticKHR QuadControlKHR
    GroupNonUniform GroupNonUniformVote GroupNonUniformBallot GroupNonUniformArithmetic
    GroupNonUniformShuffle GroupNonUniformShuffleRelative GroupNonUniformClustered
    GroupNonUniformQuad GroupNonUniformRotateKHR

    CooperativeMatrixKHR BFloat16CooperativeMatrixKHR Float8CooperativeMatrixEXT CooperativeMatrixNV

    UntypedPointersKHR ConstantDataKHR SplitBarrierINTEL IntegerFunctions2INTEL SubgroupShuffleINTEL
    DotProductFloat16AccFloat32VALVE DotProductFloat16AccFloat16VALVE DotProductBFloat16AccVALVE
    DotProductFloat8AccFloat32VALVE
    """.split()
)
# Written back, but not run.
WRITTEN: Final = frozenset(
    """
    Geometry GeometryPointSize GeometryStreams Tessellation TessellationPointSize MeshShadingEXT
    MeshShadingNV ShaderEnqueueAMDX Linkage AtomicStorage AtomicStorageOps

    RayTracingKHR RayTracingNV RayQueryKHR RayTraversalPrimitiveCullingKHR RayCullMaskKHR
    RayTracingPositionFetchKHR RayQueryPositionFetchKHR

    TensorAddressingNV CooperativeMatrixTensorAddressingNV CooperativeMatrixBlockLoadsNV
    CooperativeMatrixReductionsNV CooperativeMatrixConversionsNV
    CooperativeMatrixPerElementOperationsNV

    DescriptorHeapEXT AbortKHR ShaderSMBuiltinsNV CoreBuiltinsARM FragmentMaskAMD
    FragmentShaderPixelInterlockEXT FragmentShaderSampleInterlockEXT
    FragmentShaderShadingRateInterlockEXT TileImageColorReadAccessEXT TileImageDepthReadAccessEXT
    TileImageStencilReadAccessEXT TextureSampleWeightedQCOM TextureBoxFilterQCOM
    TextureBlockMatchQCOM
    """.split()
)
# Those of kernels, which are only translated.
TRANSLATED: Final = frozenset(
    """
    Kernel Addresses GenericPointer Vector16 Float16Buffer ImageBasic ImageReadWrite ImageMipmap
    LiteralSampler SubgroupDispatch SubgroupBufferBlockIOINTEL
    """.split()
)
CAPABILITIES: Final = RUN | WRITTEN | TRANSLATED
