"""The ops of the rarer shader extensions. `passes.lower_vendor_ops` expands those that can be."""

from typing import Final

from spinir.nir import opcode
from spinir.nir.opcode import COMMUTATIVE, CONVERGENT, PURE, REMOVABLE, Op

VENDOR_INTRINSICS: Final[set[Op]] = set()
_EFFECT: Final = 0
_GROUP: Final = REMOVABLE | CONVERGENT


def _alu(name: str, signature: str, spirv: str, doc: str, traits: int = 0) -> Op:
    return Op(name, opcode.ALU, signature, PURE | traits, spirv, doc)


def _intrinsic(
    name: str, traits: int, signature: str, spirv: str, indices: str = "", doc: str = ""
) -> Op:
    made = Op(name, opcode.INTRINSIC, signature, traits, spirv, doc, indices)
    VENDOR_INTRINSICS.add(made)
    return made


# fmt: off

# Arithmetic
uclz: Final = _alu("uclz", "u <- u", "OpUCountLeadingZerosINTEL", "Leading zeros.")
uctz: Final = _alu("uctz", "u <- u", "OpUCountTrailingZerosINTEL", "Trailing zeros.")
uabs_isub: Final = _alu("uabs_isub", "u <- i, i", "OpAbsISubINTEL", "The distance.", COMMUTATIVE)
uabs_usub: Final = _alu("uabs_usub", "u <- u, u", "OpAbsUSubINTEL", "The distance.", COMMUTATIVE)
ihadd: Final = _alu("ihadd", "i <- i, i", "OpIAverageINTEL", "The mean, rounded down.", COMMUTATIVE)
uhadd: Final = _alu("uhadd", "u <- u, u", "OpUAverageINTEL", "The mean, rounded down.", COMMUTATIVE)
irhadd: Final = _alu("irhadd", "i <- i, i", "OpIAverageRoundedINTEL", "The mean, rounded up.",
    COMMUTATIVE)
urhadd: Final = _alu("urhadd", "u <- u, u", "OpUAverageRoundedINTEL", "The mean, rounded up.",
    COMMUTATIVE)
isub_sat: Final = _alu("isub_sat", "i <- i, i", "OpISubSatINTEL", "")
usub_sat: Final = _alu("usub_sat", "u <- u, u", "OpUSubSatINTEL", "")
imul_32x16: Final = _alu("imul_32x16", "i32 <- i32, i32", "OpIMul32x16INTEL",
    "Times the low half of the second source.")
umul_32x16: Final = _alu("umul_32x16", "u32 <- u32, u32", "OpUMul32x16INTEL",
    "Times the low half of the second source.")
fdot_mixed: Final = Op("fdot_mixed", opcode.ALU, "tVx1 <- t, t, tVx1", PURE,
    "OpFDot2MixAcc32VALVE OpFDot2MixAcc16VALVE OpFDot4MixAcc32VALVE",
    "The dot product of two vectors of narrow floats, plus the third source.",
    "src_type src2_type dest_type")

# Memory
memcpy_deref: Final = _intrinsic("memcpy_deref", _EFFECT, "<- ptr, ptr, u?x1", "OpCopyMemorySized",
    doc="Copies so many bytes from the second to the first.")
prefetch_deref: Final = _intrinsic("prefetch_deref", _EFFECT, "<- ptr, u?x1, ...",
    "OpUntypedPrefetchKHR", doc="A hint about so many bytes.")
load_heap_buffer: Final = _intrinsic("load_heap_buffer", PURE, "u32x1 <- ptr", "OpBufferPointerEXT",
    "pointer_type", "The address, to be cast, of the buffer that a heap's descriptor names.")
barrier_arrive: Final = _intrinsic("barrier_arrive", CONVERGENT, "", "OpControlBarrierArriveINTEL",
    "execution_scope memory_scope")
barrier_wait: Final = _intrinsic("barrier_wait", CONVERGENT, "", "OpControlBarrierWaitINTEL",
    "execution_scope memory_scope")
abort: Final = _intrinsic("abort", _EFFECT, "<- ptr", "OpAbortKHR", "message_type",
    "Hands the host a message, laid out as `message_type`. Followed by halt.")

# Groups
shuffle_intel: Final = _intrinsic("shuffle_intel", _GROUP, "t <- t, u32x1",
    "OpSubgroupShuffleINTEL")
shuffle_xor_intel: Final = _intrinsic("shuffle_xor_intel", _GROUP, "t <- t, u32x1",
    "OpSubgroupShuffleXorINTEL")
shuffle_down_intel: Final = _intrinsic("shuffle_down_intel", _GROUP, "t <- t, t, u32x1",
    "OpSubgroupShuffleDownINTEL", doc="Past the last lane come the lanes of the second source.")
shuffle_up_intel: Final = _intrinsic("shuffle_up_intel", _GROUP, "t <- t, t, u32x1",
    "OpSubgroupShuffleUpINTEL", doc="Of the second source, with the first's lanes before lane 0.")
load_deref_block_intel: Final = _intrinsic("load_deref_block_intel", _GROUP, "u?x? <- ptr",
    "OpSubgroupBlockReadINTEL")
store_deref_block_intel: Final = _intrinsic("store_deref_block_intel", CONVERGENT, "<- ptr, u?x?",
    "OpSubgroupBlockWriteINTEL")
workgroup_vote_all: Final = _intrinsic("workgroup_vote_all", CONVERGENT, "bx1 <- bx1", "")
workgroup_vote_any: Final = _intrinsic("workgroup_vote_any", CONVERGENT, "bx1 <- bx1", "")
workgroup_broadcast: Final = _intrinsic("workgroup_broadcast", CONVERGENT, "t <- t, u?x?", "")
workgroup_reduce: Final = _intrinsic("workgroup_reduce", CONVERGENT, "t <- t", "", "reduction_op")
workgroup_inclusive_scan: Final = _intrinsic("workgroup_inclusive_scan", CONVERGENT, "t <- t", "",
    "reduction_op")
workgroup_exclusive_scan: Final = _intrinsic("workgroup_exclusive_scan", CONVERGENT, "t <- t", "",
    "reduction_op")

# Fragment shaders. A read of an attachment may have a sample as its last source.
_intrinsic("begin_invocation_interlock", CONVERGENT, "", "OpBeginInvocationInterlockEXT")
_intrinsic("end_invocation_interlock", CONVERGENT, "", "OpEndInvocationInterlockEXT")
load_color_attachment: Final = _intrinsic("load_color_attachment", REMOVABLE, "t?x? <- ptr, ...",
    "OpColorAttachmentReadEXT", "dest_type")
load_depth_attachment: Final = _intrinsic("load_depth_attachment", REMOVABLE, "f32x1 <- ...",
    "OpDepthAttachmentReadEXT")
load_stencil_attachment: Final = _intrinsic("load_stencil_attachment", REMOVABLE, "u32x1 <- ...",
    "OpStencilAttachmentReadEXT")

# Textures. Each `ptr, ptr` is an image and its sampler.
fragment_mask_fetch_amd: Final = _intrinsic("fragment_mask_fetch_amd", REMOVABLE,
    "u32x1 <- ptr, n?x?", "OpFragmentMaskFetchAMD")
fragment_fetch_amd: Final = _intrinsic("fragment_fetch_amd", REMOVABLE, "t?x4 <- ptr, n?x?, u32x1",
    "OpFragmentFetchAMD", "dest_type")
sample_weighted_qcom: Final = _intrinsic("sample_weighted_qcom", PURE,
    "f?x4 <- ptr, ptr, f?x2, ptr, ptr", "OpImageSampleWeightedQCOM")
box_filter_qcom: Final = _intrinsic("box_filter_qcom", PURE, "f?x4 <- ptr, ptr, f?x2, f?x2",
    "OpImageBoxFilterQCOM")
block_match_ssd_qcom: Final = _intrinsic("block_match_ssd_qcom", PURE,
    "f?x4 <- ptr, ptr, u?x2, ptr, ptr, u?x2, u?x2", "OpImageBlockMatchSSDQCOM")
block_match_sad_qcom: Final = _intrinsic("block_match_sad_qcom", PURE,
    "f?x4 <- ptr, ptr, u?x2, ptr, ptr, u?x2, u?x2", "OpImageBlockMatchSADQCOM")

# NV's mesh shaders and ray tracing. A call names its data by a location, and its last sources
# are the variables that may be there.
_intrinsic("write_packed_primitive_indices_nv", _EFFECT, "<- u32x1, u32x1",
    "OpWritePackedPrimitiveIndices4x8NV")
trace_ray_nv: Final = _intrinsic("trace_ray_nv", _EFFECT,
    "<- any, n32x1, n32x1, n32x1, n32x1, n32x1, f32x3, f32x1, f32x3, f32x1, n32x1, ...",
    "OpTraceNV")
execute_callable_nv: Final = _intrinsic("execute_callable_nv", _EFFECT, "<- u32x1, n32x1, ...",
    "OpExecuteCallableNV")
_intrinsic("ignore_ray_intersection_nv", _EFFECT, "", "OpIgnoreIntersectionNV",
    doc="Ends the invocation, though no halt follows.")
_intrinsic("terminate_ray_nv", _EFFECT, "", "OpTerminateRayNV",
    doc="Ends the invocation, though no halt follows.")

# Work graphs
allocate_node_payloads: Final = _intrinsic("allocate_node_payloads", CONVERGENT,
    "u32x1 <- u32x1, u32x1", "OpAllocateNodePayloadsAMDX", "execution_scope pointer_type",
    "The address, to be cast, of so many payloads for the node of an index.")
enqueue_node_payloads: Final = _intrinsic("enqueue_node_payloads", CONVERGENT, "<- ptr",
    "OpEnqueueNodePayloadsAMDX")
finish_writing_node_payload: Final = _intrinsic("finish_writing_node_payload", CONVERGENT,
    "bx1 <- ptr", "OpFinishWritingNodePayloadAMDX")
node_payload_count: Final = _intrinsic("node_payload_count", PURE, "u32x1 <- ptr",
    "OpNodePayloadArrayLengthAMDX")
is_node_payload_valid: Final = _intrinsic("is_node_payload_valid", PURE, "bx1 <- u32x1",
    "OpIsNodePayloadValidAMDX", "payload_type")
