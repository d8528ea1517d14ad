"""The one table of SPIR-V's built-ins, Mesa's system values and the intrinsics that load them."""

from typing import Final, final

from spinir.nir import modes, opcode
from spinir.nir.ir import Attrs, Instr
from spinir.nir.modes import Stage
from spinir.nir.opcode import OPS, Op


@final
class SystemValue:
    """`op`, with the const indices `attrs`, loads what SPIR-V calls `builtin` and Mesa `name`."""

    def __init__(self, builtin: str, name: str, op: Op, attrs: Attrs) -> None:
        self.builtin = builtin
        self.name = name
        self.op = op
        self.attrs = attrs


BY_BUILTIN: Final[dict[str, SystemValue]] = {}


def _load(name: str, result: str, indices: str = "") -> Op:
    known = OPS.get(f"load_{name}")
    return known or Op(
        f"load_{name}", opcode.INTRINSIC, f"{result} <-", opcode.PURE, "", "", indices
    )


def _value(builtin: str, name: str, result: str = "n32x1", intrinsic: str = "") -> Op:
    op = _load(intrinsic or name, result)
    BY_BUILTIN[builtin] = SystemValue(builtin, f"SYSTEM_VALUE_{name.upper()}", op, {})
    return op


def of(builtin: str, options: dict[str, int]) -> SystemValue | None:
    """As `BY_BUILTIN`, but OpenGL's BaseVertex is zero in a draw without indices."""
    if builtin == "BaseVertex" and options.get("opengl"):
        return OPENGL_BASE_VERTEX
    return BY_BUILTIN.get(builtin)


def _barycentric(builtin: str, kind: str, place: str, result: str = "f32x2") -> Op:
    op = _load(f"barycentric_{place}", result, "interp_mode")
    name = f"SYSTEM_VALUE_BARYCENTRIC_{kind}_{place.removesuffix('_pixel').upper()}"
    mode = "noperspective" if kind == "LINEAR" else "smooth"
    BY_BUILTIN[builtin] = SystemValue(builtin, name, op, {"interp_mode": mode})
    return op


def for_input(builtin: str, stage: Stage) -> SystemValue | None:
    """The system value behind an Input built-in, unless an earlier stage writes it."""
    if builtin == "PrimitiveId" and stage is modes.FRAGMENT:
        return None
    return BY_BUILTIN.get(builtin)


def loaded_by(instr: Instr) -> SystemValue | None:
    for value in BY_BUILTIN.values():
        if value.op is instr.op and value.attrs.get("interp_mode") == instr.attr("interp_mode"):
            return value
    return None


# fmt: off

# Drawing
load_vertex_id: Final = _value("VertexIndex", "vertex_id")
load_instance_index: Final = _value("InstanceIndex", "instance_index")
load_instance_id: Final = _value("InstanceId", "instance_id")
load_first_vertex: Final = _value("BaseVertex", "first_vertex")
load_base_instance: Final = _value("BaseInstance", "base_instance")
load_draw_id: Final = _value("DrawIndex", "draw_id")
load_view_index: Final = _value("ViewIndex", "view_index")
load_device_index: Final = _value("DeviceIndex", "device_index")
load_primitive_id: Final = _value("PrimitiveId", "primitive_id")
load_invocation_id: Final = _value("InvocationId", "invocation_id")
load_tess_coord: Final = _value("TessCoord", "tess_coord", "f32x3")
load_patch_vertices_in: Final = _value("PatchVertices", "vertices_in", "n32x1", "patch_vertices_in")

# Fragments
load_frag_coord: Final = _value("FragCoord", "frag_coord", "f32x4")
load_front_face: Final = _value("FrontFacing", "front_face", "bx1")
load_point_coord: Final = _value("PointCoord", "point_coord", "f32x2")
load_sample_id: Final = _value("SampleId", "sample_id")
load_sample_pos: Final = _value("SamplePosition", "sample_pos", "f32x2")
load_sample_mask_in: Final = _value("SampleMask", "sample_mask_in")
load_helper_invocation: Final = _value("HelperInvocation", "helper_invocation", "bx1")
_value("ShadingRateKHR", "frag_shading_rate")
_value("FragSizeEXT", "frag_size", "n32x2")
_value("FragInvocationCountEXT", "frag_invocation_count")
_value("FullyCoveredEXT", "fully_covered", "bx1")
load_barycentric_pixel: Final = _barycentric("BaryCoordSmoothAMD", "PERSP", "pixel")
load_barycentric_centroid: Final = _barycentric("BaryCoordSmoothCentroidAMD", "PERSP", "centroid")
load_barycentric_sample: Final = _barycentric("BaryCoordSmoothSampleAMD", "PERSP", "sample")
_barycentric("BaryCoordNoPerspAMD", "LINEAR", "pixel")
_barycentric("BaryCoordNoPerspCentroidAMD", "LINEAR", "centroid")
_barycentric("BaryCoordNoPerspSampleAMD", "LINEAR", "sample")
load_barycentric_model: Final = _value("BaryCoordPullModelAMD", "barycentric_pull_model", "f32x3",
    "barycentric_model")
load_barycentric_coord_pixel: Final = _barycentric("BaryCoordKHR", "PERSP", "coord_pixel", "f32x3")
_barycentric("BaryCoordNoPerspKHR", "LINEAR", "coord_pixel", "f32x3")

# Workgroups
load_local_invocation_id: Final = _value("LocalInvocationId", "local_invocation_id", "n32x3")
load_local_invocation_index: Final = _value("LocalInvocationIndex", "local_invocation_index")
load_global_invocation_id: Final = _value("GlobalInvocationId", "global_invocation_id", "n32x3")
load_workgroup_id: Final = _value("WorkgroupId", "workgroup_id", "n32x3")
load_num_workgroups: Final = _value("NumWorkgroups", "num_workgroups", "n32x3")
load_workgroup_size: Final = _value("WorkgroupSize", "workgroup_size", "n32x3")

# Subgroups
load_subgroup_size: Final = _value("SubgroupSize", "subgroup_size")
load_subgroup_invocation: Final = _value("SubgroupLocalInvocationId", "subgroup_invocation")
load_subgroup_id: Final = _value("SubgroupId", "subgroup_id")
load_num_subgroups: Final = _value("NumSubgroups", "num_subgroups")
load_subgroup_eq_mask: Final = _value("SubgroupEqMask", "subgroup_eq_mask", "n32x4")
load_subgroup_ge_mask: Final = _value("SubgroupGeMask", "subgroup_ge_mask", "n32x4")
load_subgroup_gt_mask: Final = _value("SubgroupGtMask", "subgroup_gt_mask", "n32x4")
load_subgroup_le_mask: Final = _value("SubgroupLeMask", "subgroup_le_mask", "n32x4")
load_subgroup_lt_mask: Final = _value("SubgroupLtMask", "subgroup_lt_mask", "n32x4")

# Kernels, whose variables may be 64 bits wide
_value("WorkDim", "work_dim")
_value("GlobalSize", "global_group_size", "n32x3", "global_size")
_value("GlobalOffset", "base_global_invocation_id", "n32x3")
_value("GlobalLinearId", "global_invocation_index")
_value("EnqueuedWorkgroupSize", "enqueued_workgroup_size", "n32x3")
_value("SubgroupMaxSize", "subgroup_max_size")
_value("NumEnqueuedSubgroups", "num_enqueued_subgroups")

# Vendors. An invocation may move from one core or warp to another.
_value("SMCountNV", "sm_count_nv")
_value("WarpsPerSMNV", "warps_per_sm_nv")
_value("CoreCountARM", "core_count_arm")
_value("CoreMaxIDARM", "core_max_id_arm")
_value("WarpMaxIDARM", "warp_max_id_arm")
_value("SMIDNV", "sm_id_nv").traits = opcode.REMOVABLE
_value("WarpIDNV", "warp_id_nv").traits = opcode.REMOVABLE
_value("CoreIDARM", "core_id").traits = opcode.REMOVABLE
_value("WarpIDARM", "warp_id_arm").traits = opcode.REMOVABLE
_value("MeshViewCountNV", "mesh_view_count")
_value("ShaderIndexAMDX", "shader_index")
_value("RemainingRecursionLevelsAMDX", "remaining_recursion_levels")

# Rays
_value("LaunchIdKHR", "ray_launch_id", "n32x3")
_value("LaunchSizeKHR", "ray_launch_size", "n32x3")
_value("WorldRayOriginKHR", "ray_world_origin", "f32x3")
_value("WorldRayDirectionKHR", "ray_world_direction", "f32x3")
_value("ObjectRayOriginKHR", "ray_object_origin", "f32x3")
_value("ObjectRayDirectionKHR", "ray_object_direction", "f32x3")
_value("ObjectToWorldKHR", "ray_object_to_world", "f32x3x4")
_value("WorldToObjectKHR", "ray_world_to_object", "f32x3x4")
_value("RayTminKHR", "ray_t_min", "f32x1")
_value("RayTmaxKHR", "ray_t_max", "f32x1").traits = opcode.REMOVABLE  # a reported hit moves it
_value("HitKindKHR", "ray_hit_kind")
_value("IncomingRayFlagsKHR", "ray_flags")
_value("InstanceCustomIndexKHR", "ray_instance_custom_index")
_value("RayGeometryIndexKHR", "ray_geometry_index")
_value("CullMaskKHR", "cull_mask")
_value("HitTriangleVertexPositionsKHR", "ray_triangle_vertex_positions", "f32x3x3")

# Second names: OpenGL's, and NV's.
BY_BUILTIN["VertexId"] = BY_BUILTIN["VertexIndex"]
BY_BUILTIN["HitTNV"] = BY_BUILTIN["RayTmaxKHR"]

# What drivers provide in place of the above, with no built-in behind it.
load_vertex_id_zero_base: Final = _load("vertex_id_zero_base", "n32x1")
load_base_vertex: Final = _load("base_vertex", "n32x1")
OPENGL_BASE_VERTEX: Final = SystemValue("BaseVertex", "SYSTEM_VALUE_BASE_VERTEX",
    load_base_vertex, {})
load_is_indexed_draw: Final = _load("is_indexed_draw", "n32x1")
load_layer_id: Final = _load("layer_id", "n32x1")
load_sample_id_no_per_sample: Final = _load("sample_id_no_per_sample", "n32x1")
load_workgroup_index: Final = _load("workgroup_index", "n32x1")
load_base_workgroup_id: Final = _load("base_workgroup_id", "n32x3")
load_base_global_invocation_id: Final = _load("base_global_invocation_id", "n32x3")
load_barycentric_coord_centroid: Final = _load("barycentric_coord_centroid", "f32x3", "interp_mode")
load_barycentric_coord_sample: Final = _load("barycentric_coord_sample", "f32x3", "interp_mode")
