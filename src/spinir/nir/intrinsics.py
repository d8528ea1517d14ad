"""The intrinsics, but for the loads of system values, which `system_values` declares.

A row that names a SPIR-V instruction needs no other code in the front end if that instruction's
ids are the sources, in order, and its scopes and literals are the listed const indices, in order.

Memory operations share some optional const indices. `memory_scope`, `mem_semantics` and `mem_modes`
order an atomic or a barrier, and `make_available` and `make_visible` each give a scope.
"""

from typing import Final

from spinir.nir import opcode
from spinir.nir.opcode import CONVERGENT, PURE, REMOVABLE, Op


def _effect(name: str, signature: str, spirv: str = "", indices: str = "", doc: str = "") -> Op:
    return Op(name, opcode.INTRINSIC, signature, 0, spirv, doc, indices)


def _read(name: str, signature: str, spirv: str = "", indices: str = "", doc: str = "") -> Op:
    return Op(name, opcode.INTRINSIC, signature, REMOVABLE, spirv, doc, indices)


def _pure(name: str, signature: str, spirv: str = "", indices: str = "", doc: str = "") -> Op:
    return Op(name, opcode.INTRINSIC, signature, PURE, spirv, doc, indices)


def _group(name: str, signature: str, spirv: str = "", indices: str = "", doc: str = "") -> Op:
    """An operation among invocations, with no effect but its result."""
    return Op(name, opcode.INTRINSIC, signature, REMOVABLE | CONVERGENT, spirv, doc, indices)


def _joint(name: str, signature: str, spirv: str = "", indices: str = "", doc: str = "") -> Op:
    """An effect that invocations bring about together."""
    return Op(name, opcode.INTRINSIC, signature, CONVERGENT, spirv, doc, indices)


def _query(name: str, result: str, spirv: str, of_intersection: bool = True) -> Op:
    if of_intersection:
        signature = f"{result} <- ptr, n32x1"
        return _read(f"rq_load_{name}", signature, f"OpRayQueryGetIntersection{spirv}KHR")
    return _read(f"rq_load_{name}", f"{result} <- ptr", f"OpRayQueryGet{spirv}KHR")


# fmt: off

# Memory
load_deref: Final = _read("load_deref", "any <- ptr")
store_deref: Final = _effect("store_deref", "<- ptr, any")
copy_deref: Final = _effect("copy_deref", "<- ptr, ptr",
    doc="Copies the second to the first. Their types may differ in layout.")
deref_buffer_array_length: Final = _pure("deref_buffer_array_length", "u?x1 <- ptr")
deref_ptr_diff: Final = _pure("deref_ptr_diff", "i?x1 <- ptr, ptr", "OpPtrDiff")
deref_atomic: Final = _effect("deref_atomic", "t <- ptr, t", "", "atomic_op")
deref_atomic_swap: Final = _effect("deref_atomic_swap", "t <- ptr, t, t", "", "atomic_op",
    "Stores the third source if memory holds the second.")
deref_atomic_load: Final = _effect("deref_atomic_load", "t <- ptr")
deref_atomic_store: Final = _effect("deref_atomic_store", "<- ptr, t")
barrier: Final = _joint("barrier", "", "", "execution_scope memory_scope")
load_param: Final = _pure("load_param", "any <-")
load_spec_const: Final = _pure("load_spec_const", "any <-", "", "constant",
    "A constant that hangs on specialisation, or one of an opaque type.")

# Storage images. The sources are the image, coordinate and sample, any data, and the level.
image_deref_load: Final = _read("image_deref_load", "t?x? <- ptr, n?x?, n?x1, n?x1", "",
    "dest_type")
image_deref_sparse_load: Final = _read("image_deref_sparse_load", "t?x? <- ptr, n?x?, n?x1, n?x1",
    "", "dest_type")
image_deref_store: Final = _effect("image_deref_store", "<- ptr, n?x?, n?x1, t?x?, n?x1", "",
    "src_type")
image_deref_atomic: Final = _effect("image_deref_atomic", "t <- ptr, n?x?, n?x1, t", "",
    "atomic_op")
image_deref_atomic_swap: Final = _effect("image_deref_atomic_swap", "t <- ptr, n?x?, n?x1, t, t",
    "", "atomic_op")
image_deref_atomic_load: Final = _effect("image_deref_atomic_load", "t <- ptr, n?x?, n?x1")
image_deref_atomic_store: Final = _effect("image_deref_atomic_store", "<- ptr, n?x?, n?x1, t")
image_deref_size: Final = _pure("image_deref_size", "n?x? <- ptr, n?x1")
image_deref_samples: Final = _pure("image_deref_samples", "n?x1 <- ptr")
image_deref_levels: Final = _pure("image_deref_levels", "n?x1 <- ptr")
sparse_residency_code: Final = _pure("sparse_residency_code", "n32x1 <- any",
    doc="The code that came with its source, a sparse load or a texture op marked `sparse`.")
is_sparse_texels_resident: Final = _pure("is_sparse_texels_resident", "bx1 <- n?x1",
    "OpImageSparseTexelsResident")

# Subgroups. SPIR-V's scope operand is dropped, since it can only be Subgroup.
elect: Final = _group("elect", "bx1 <-", "OpGroupNonUniformElect")
vote_all: Final = _group("vote_all", "bx1 <- bx1", "OpGroupNonUniformAll OpSubgroupAllKHR")
vote_any: Final = _group("vote_any", "bx1 <- bx1", "OpGroupNonUniformAny OpSubgroupAnyKHR")
vote_ieq: Final = _group("vote_ieq", "bx1 <- z", "OpGroupNonUniformAllEqual OpSubgroupAllEqualKHR")
vote_feq: Final = _group("vote_feq", "bx1 <- f", "OpGroupNonUniformAllEqual OpSubgroupAllEqualKHR")
ballot: Final = _group("ballot", "u32x4 <- bx1", "OpGroupNonUniformBallot OpSubgroupBallotKHR")
read_invocation: Final = _group("read_invocation", "t <- t, u?x1",
    "OpGroupNonUniformBroadcast OpSubgroupReadInvocationKHR")
read_first_invocation: Final = _group("read_first_invocation", "t <- t",
    "OpGroupNonUniformBroadcastFirst OpSubgroupFirstInvocationKHR")
inverse_ballot: Final = _group("inverse_ballot", "bx1 <- u32x4", "OpGroupNonUniformInverseBallot")
ballot_bitfield_extract: Final = _pure("ballot_bitfield_extract", "bx1 <- u32x4, u?x1",
    "OpGroupNonUniformBallotBitExtract")
ballot_bit_count_reduce: Final = _pure("ballot_bit_count_reduce", "u?x1 <- u32x4")
ballot_bit_count_inclusive: Final = _pure("ballot_bit_count_inclusive", "u?x1 <- u32x4")
ballot_bit_count_exclusive: Final = _pure("ballot_bit_count_exclusive", "u?x1 <- u32x4")
ballot_find_lsb: Final = _pure("ballot_find_lsb", "u?x1 <- u32x4", "OpGroupNonUniformBallotFindLSB")
ballot_find_msb: Final = _pure("ballot_find_msb", "u?x1 <- u32x4", "OpGroupNonUniformBallotFindMSB")
shuffle: Final = _group("shuffle", "t <- t, u?x1", "OpGroupNonUniformShuffle")
shuffle_xor: Final = _group("shuffle_xor", "t <- t, u?x1", "OpGroupNonUniformShuffleXor")
shuffle_up: Final = _group("shuffle_up", "t <- t, u?x1", "OpGroupNonUniformShuffleUp")
shuffle_down: Final = _group("shuffle_down", "t <- t, u?x1", "OpGroupNonUniformShuffleDown")
rotate: Final = _group("rotate", "t <- t, u?x1", doc="Within `cluster_size` lanes, if given.")
reduce: Final = _group("reduce", "t <- t", "", "reduction_op",
    "Within `cluster_size` lanes, if given.")
inclusive_scan: Final = _group("inclusive_scan", "t <- t", "", "reduction_op")
exclusive_scan: Final = _group("exclusive_scan", "t <- t", "", "reduction_op")
quad_broadcast: Final = _group("quad_broadcast", "t <- t, u?x1", "OpGroupNonUniformQuadBroadcast")
quad_swap_horizontal: Final = _group("quad_swap_horizontal", "t <- t")
quad_swap_vertical: Final = _group("quad_swap_vertical", "t <- t")
quad_swap_diagonal: Final = _group("quad_swap_diagonal", "t <- t")
quad_vote_all: Final = _group("quad_vote_all", "bx1 <- bx1", "OpGroupNonUniformQuadAllKHR")
quad_vote_any: Final = _group("quad_vote_any", "bx1 <- bx1", "OpGroupNonUniformQuadAnyKHR")
quad_swizzle_amd: Final = _group("quad_swizzle_amd", "t <- t, u32x4", "AMD.SwizzleInvocationsAMD")
masked_swizzle_amd: Final = _group("masked_swizzle_amd", "t <- t, u32x3",
    "AMD.SwizzleInvocationsMaskedAMD")
write_invocation_amd: Final = _group("write_invocation_amd", "t <- t, t, u32x1",
    "AMD.WriteInvocationAMD")
mbcnt_amd: Final = _pure("mbcnt_amd", "u32x1 <- u?x1", "AMD.MbcntAMD")

# Fragment shaders
ddx: Final = _group("ddx", "f <- f", "OpDPdx")
ddy: Final = _group("ddy", "f <- f", "OpDPdy")
ddx_fine: Final = _group("ddx_fine", "f <- f", "OpDPdxFine")
ddy_fine: Final = _group("ddy_fine", "f <- f", "OpDPdyFine")
ddx_coarse: Final = _group("ddx_coarse", "f <- f", "OpDPdxCoarse")
ddy_coarse: Final = _group("ddy_coarse", "f <- f", "OpDPdyCoarse")
fwidth: Final = _group("fwidth", "f <- f", "OpFwidth")
fwidth_fine: Final = _group("fwidth_fine", "f <- f", "OpFwidthFine")
fwidth_coarse: Final = _group("fwidth_coarse", "f <- f", "OpFwidthCoarse")
interp_deref_at_centroid: Final = _pure("interp_deref_at_centroid", "f <- ptr",
    "GLSL.InterpolateAtCentroid")
interp_deref_at_sample: Final = _pure("interp_deref_at_sample", "f <- ptr, n32x1",
    "GLSL.InterpolateAtSample")
interp_deref_at_offset: Final = _pure("interp_deref_at_offset", "f <- ptr, f?x2",
    "GLSL.InterpolateAtOffset")
interp_deref_at_vertex: Final = _pure("interp_deref_at_vertex", "t <- ptr, u32x1",
    "AMD.InterpolateAtVertexAMD")
discard: Final = _effect("discard", "", "OpKill", doc="Followed by halt.")
terminate: Final = _effect("terminate", "", "OpTerminateInvocation", doc="Followed by halt.")
demote: Final = _effect("demote", "", "OpDemoteToHelperInvocation")
is_helper_invocation: Final = _read("is_helper_invocation", "bx1 <-", "OpIsHelperInvocationEXT")

# Geometry, task and mesh shaders
emit_vertex: Final = _effect("emit_vertex", "", "OpEmitVertex")
end_primitive: Final = _effect("end_primitive", "", "OpEndPrimitive")
emit_stream_vertex: Final = _effect("emit_stream_vertex", "<- n?x1", "OpEmitStreamVertex")
end_stream_primitive: Final = _effect("end_stream_primitive", "<- n?x1", "OpEndStreamPrimitive")
set_vertex_and_primitive_count: Final = _joint("set_vertex_and_primitive_count", "<- u32x1, u32x1",
    "OpSetMeshOutputsEXT")
launch_mesh_workgroups: Final = _joint("launch_mesh_workgroups", "<- u32x1, u32x1, u32x1",
    "OpEmitMeshTasksEXT", doc="Followed by halt.")
launch_mesh_workgroups_with_payload_deref: Final = _joint(
    "launch_mesh_workgroups_with_payload_deref", "<- u32x1, u32x1, u32x1, ptr",
    "OpEmitMeshTasksEXT", doc="Followed by halt.")

# Ray tracing
trace_ray: Final = _effect("trace_ray",
    "<- any, n32x1, n32x1, n32x1, n32x1, n32x1, f32x3, f32x1, f32x3, f32x1, ptr", "OpTraceRayKHR")
execute_callable: Final = _effect("execute_callable", "<- u32x1, ptr", "OpExecuteCallableKHR")
report_ray_intersection: Final = _effect("report_ray_intersection", "bx1 <- f32x1, u32x1",
    "OpReportIntersectionKHR")
ignore_ray_intersection: Final = _effect("ignore_ray_intersection", "", "OpIgnoreIntersectionKHR",
    doc="Followed by halt.")
terminate_ray: Final = _effect("terminate_ray", "", "OpTerminateRayKHR", doc="Followed by halt.")
acceleration_structure_at: Final = _pure("acceleration_structure_at", "any <- u?x?",
    "OpConvertUToAccelerationStructureKHR")

# Ray queries. A query's second source is 1 for the committed intersection, 0 for the candidate.
rq_initialize: Final = _effect("rq_initialize",
    "<- ptr, any, n32x1, n32x1, f32x3, f32x1, f32x3, f32x1", "OpRayQueryInitializeKHR")
rq_proceed: Final = _effect("rq_proceed", "bx1 <- ptr", "OpRayQueryProceedKHR")
rq_terminate: Final = _effect("rq_terminate", "<- ptr", "OpRayQueryTerminateKHR")
rq_generate_intersection: Final = _effect("rq_generate_intersection", "<- ptr, f32x1",
    "OpRayQueryGenerateIntersectionKHR")
rq_confirm_intersection: Final = _effect("rq_confirm_intersection", "<- ptr",
    "OpRayQueryConfirmIntersectionKHR")
_query("tmin", "f32x1", "RayTMin", of_intersection=False)
_query("flags", "n32x1", "RayFlags", of_intersection=False)
_query("world_ray_origin", "f32x3", "WorldRayOrigin", of_intersection=False)
_query("world_ray_direction", "f32x3", "WorldRayDirection", of_intersection=False)
_query("candidate_aabb_opaque", "bx1", "IntersectionCandidateAABBOpaque", of_intersection=False)
_query("type", "n32x1", "Type")
_query("t", "f32x1", "T")
_query("instance_custom_index", "n32x1", "InstanceCustomIndex")
_query("instance_id", "n32x1", "InstanceId")
_query("instance_sbt_index", "n32x1", "InstanceShaderBindingTableRecordOffset")
_query("geometry_index", "n32x1", "GeometryIndex")
_query("primitive_index", "n32x1", "PrimitiveIndex")
_query("barycentrics", "f32x2", "Barycentrics")
_query("front_face", "bx1", "FrontFace")
_query("object_ray_origin", "f32x3", "ObjectRayOrigin")
_query("object_ray_direction", "f32x3", "ObjectRayDirection")
_query("object_to_world", "f32x3x4", "ObjectToWorld")
_query("world_to_object", "f32x3x4", "WorldToObject")
_query("triangle_vertex_positions", "f32x3x3", "TriangleVertexPositions")

# Cooperative matrices. A matrix is an SSA value whose shape holds its type.
cmat_load: Final = _group("cmat_load", "any <- ptr, n32x1, n?x1",
    doc="From a pointer, a layout (0 by rows, 1 by columns) and a stride in pointees.")
cmat_store: Final = _joint("cmat_store", "<- ptr, any, n32x1, n?x1")
cmat_muladd: Final = _group("cmat_muladd", "any <- any, any, any", "OpCooperativeMatrixMulAddKHR",
    "operands")
cmat_length: Final = _pure("cmat_length", "u32x1 <-", "", "cmat_type",
    "How many components each invocation holds.")
cmat_construct: Final = _pure("cmat_construct", "any <- t?x1")
cmat_extract: Final = _pure("cmat_extract", "t?x1 <- any, n?x1")
cmat_insert: Final = _pure("cmat_insert", "any <- any, t?x1, n?x1")
cmat_unary_op: Final = _pure("cmat_unary_op", "any <- any", "", "alu_op")
cmat_binary_op: Final = _pure("cmat_binary_op", "any <- any, any", "", "alu_op")
cmat_scalar_op: Final = _pure("cmat_scalar_op", "any <- any, t?x1", "", "alu_op")
cmat_convert: Final = _group("cmat_convert", "any <- any", "", "src_type dest_type")
cmat_bitcast: Final = _pure("cmat_bitcast", "any <- any")
cmat_change_use: Final = _group("cmat_change_use", "any <- any", "OpCooperativeMatrixConvertNV")
cmat_transpose: Final = _group("cmat_transpose", "any <- any", "OpCooperativeMatrixTransposeNV")
cmat_reduce: Final = _joint("cmat_reduce", "any <- any", "OpCooperativeMatrixReduceNV",
    "reduce callee")
cmat_per_element_op: Final = _joint("cmat_per_element_op", "any <- any, ...",
    "OpCooperativeMatrixPerElementOpNV", "callee")
cmat_load_tensor: Final = _joint("cmat_load_tensor", "any <- ptr, any, any, ...",
    doc="From a pointer, a fill value, a layout and perhaps a view, decoded by `callee` if given.")
cmat_store_tensor: Final = _joint("cmat_store_tensor", "<- ptr, any, any, ...")
_pure("tensor_layout_create", "any <-", "OpCreateTensorLayoutNV")
_pure("tensor_layout_set_dimension", "any <- any, ...", "OpTensorLayoutSetDimensionNV")
_pure("tensor_layout_set_stride", "any <- any, ...", "OpTensorLayoutSetStrideNV")
_pure("tensor_layout_set_block_size", "any <- any, ...", "OpTensorLayoutSetBlockSizeNV")
_pure("tensor_layout_set_clamp_value", "any <- any, n32x1", "OpTensorLayoutSetClampValueNV")
_pure("tensor_layout_slice", "any <- any, ...", "OpTensorLayoutSliceNV")
_pure("tensor_view_create", "any <-", "OpCreateTensorViewNV")
_pure("tensor_view_set_dimension", "any <- any, ...", "OpTensorViewSetDimensionNV")
_pure("tensor_view_set_stride", "any <- any, ...", "OpTensorViewSetStrideNV")
_pure("tensor_view_set_clip", "any <- any, n32x1, n32x1, n32x1, n32x1", "OpTensorViewSetClipNV")

# Debugging and hints
printf: Final = _effect("printf", "<- ...", "", "format",
    "`arg_types` has a letter for each source: f, i, u or b.")
shader_clock: Final = _effect("shader_clock", "u?x? <-", "OpReadClockKHR", "memory_scope")
time_amd: Final = _effect("time_amd", "u64x1 <-", "AMD.TimeAMD")
assume: Final = _effect("assume", "<- bx1", "OpAssumeTrueKHR")
expect: Final = _pure("expect", "z <- z, z", "OpExpectKHR")
keep: Final = _effect("keep", "<- ...", doc="Does nothing but use its sources, for tests.")
