"""Finds the code for the instructions of kernels and of rare extensions. Few modules import it."""

from collections.abc import Callable
from typing import Final

from spinir.frontend import (
    cooperative,
    heaps,
    kernels,
    untyped,
    vendor,
    vendor_images,
    work_graphs,
)
from spinir.frontend.reader import Reader
from spinir.nir.ir import Variable
from spinir.spirv import opcodes as spv

Handler = Callable[[Reader], None]

# Outside functions. Those that make a variable return it.
_DECLARATIONS: Final[dict[int, Callable[[Reader], Variable | None]]] = {
    spv.OpTypeUntypedPointerKHR: untyped.declare_type,
    spv.OpUntypedVariableKHR: untyped.declare_global,
    spv.OpTypeBufferEXT: heaps.declare_buffer_type,
    spv.OpConstantSizeOfEXT: heaps.declare_size,
    spv.OpConstantDataKHR: vendor.declare_data,
    spv.OpSpecConstantDataKHR: vendor.declare_data,
    spv.OpTypeCooperativeMatrixNV: cooperative.declare_type_nv,
    spv.OpTypeNodePayloadArrayAMDX: work_graphs.declare_payloads,
    spv.OpConstantStringAMDX: work_graphs.declare_string,
    spv.OpSpecConstantStringAMDX: work_graphs.declare_string,
    spv.OpTypeOpaque: kernels.declare_opaque,
    spv.OpConstantSampler: kernels.declare_sampler,
    spv.OpSizeOf: kernels.size_of,
}

HANDLERS: Final[dict[int, Handler]] = {
    # Untyped pointers and heaps
    spv.OpUntypedVariableKHR: untyped.declare_local,
    spv.OpUntypedAccessChainKHR: untyped.access_chain,
    spv.OpUntypedInBoundsAccessChainKHR: untyped.access_chain,
    spv.OpUntypedPtrAccessChainKHR: untyped.access_chain,
    spv.OpUntypedInBoundsPtrAccessChainKHR: untyped.access_chain,
    spv.OpUntypedArrayLengthKHR: untyped.array_length,
    spv.OpCopyMemorySized: untyped.copy_bytes,
    spv.OpBufferPointerEXT: heaps.buffer_pointer,
    spv.OpUntypedImageTexelPointerEXT: heaps.texel_pointer,
    # Vendors
    spv.OpAbortKHR: vendor.abort,
    spv.OpControlBarrierArriveINTEL: vendor.split_barrier,
    spv.OpControlBarrierWaitINTEL: vendor.split_barrier,
    spv.OpTraceNV: vendor.call_shader,
    spv.OpExecuteCallableNV: vendor.call_shader,
    spv.OpFDot2MixAcc32VALVE: vendor.mixed_dot,
    spv.OpFDot2MixAcc16VALVE: vendor.mixed_dot,
    spv.OpFDot4MixAcc32VALVE: vendor.mixed_dot,
    spv.OpColorAttachmentReadEXT: vendor_images.read_attachment,
    spv.OpDepthAttachmentReadEXT: vendor_images.read_attachment,
    spv.OpStencilAttachmentReadEXT: vendor_images.read_attachment,
    spv.OpFragmentMaskFetchAMD: vendor_images.fetch_fragment,
    spv.OpFragmentFetchAMD: vendor_images.fetch_fragment,
    spv.OpImageSampleWeightedQCOM: vendor_images.process,
    spv.OpImageBoxFilterQCOM: vendor_images.process,
    spv.OpImageBlockMatchSSDQCOM: vendor_images.process,
    spv.OpImageBlockMatchSADQCOM: vendor_images.process,
    spv.OpCooperativeMatrixLoadNV: cooperative.load,
    spv.OpCooperativeMatrixStoreNV: cooperative.store,
    spv.OpCooperativeMatrixLengthNV: cooperative.length,
    spv.OpCooperativeMatrixMulAddNV: cooperative.multiply_add_nv,
    spv.OpAllocateNodePayloadsAMDX: work_graphs.allocate,
    spv.OpIsNodePayloadValidAMDX: work_graphs.is_valid,
    # Kernels
    spv.OpPtrCastToGeneric: kernels.cast_generic,
    spv.OpGenericCastToPtr: kernels.cast_generic,
    spv.OpGenericCastToPtrExplicit: kernels.cast_generic,
    spv.OpGenericPtrMemSemantics: kernels.generic_semantics,
    spv.OpSizeOf: kernels.size_of,
    spv.OpLifetimeStart: kernels.lifetime,
    spv.OpLifetimeStop: kernels.lifetime,
    spv.OpSatConvertSToU: kernels.saturate,
    spv.OpSatConvertUToS: kernels.saturate,
    spv.OpAtomicFlagTestAndSet: kernels.atomic_flag,
    spv.OpAtomicFlagClear: kernels.atomic_flag,
    spv.OpImageQueryFormat: kernels.query_image,
    spv.OpImageQueryOrder: kernels.query_image,
    spv.OpUntypedGroupAsyncCopyKHR: kernels.copy_async,
}


def declare(r: Reader) -> Variable | None:
    """Read a declaration that no other file has taken."""
    declaration = _DECLARATIONS.get(r.opcode)
    if declaration is None:
        r.misplaced("outside a function")
    return declaration(r)
