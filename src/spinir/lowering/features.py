"""What a profile may lack beside subgroup operations, each with what takes its place."""

from __future__ import annotations

from typing import Final

from spinir.lowering.subgroups import has_feature, lower_subgroups_for
from spinir.nir import cfg, ir, modes, op, opcode, types
from spinir.nir.arithmetic import mask
from spinir.nir.builder import Builder
from spinir.nir.decorations import Decoration
from spinir.nir.ir import Instr, Shader
from spinir.nir.opcode import Op
from spinir.nir.rewrite import rewrite
from spinir.nir.types import NO_VALUE, Type
from spinir.passes import lower_alu
from spinir.passes.lower_amd_ballot import lower_amd_ballot
from spinir.passes.lower_explicit_vertex import lower_explicit_vertex
from spinir.passes.lower_narrow_integers import DOT_PRODUCTS, lower_narrow_integers
from spinir.passes.lower_system_values import lower_builtins
from spinir.passes.zero_initialize_shared_memory import zero_initialize_shared_memory
from spinir.profiles import Profile
from spinir.spirv import grammar
from spinir.spirv.versions import SPIRV_1_3, SPIRV_1_4, SPIRV_1_6

_TRINARY: Final = [op.OPS[f"{base}{name}3"] for base in "fiu" for name in ("min", "max", "med")]
_EXPANDED: Final = {
    "SPV_AMD_shader_trinary_minmax": _TRINARY,
    "SPV_AMD_gcn_shader": [op.cube_face_index_amd, op.cube_face_coord_amd],
}
# Built-ins that are zero without a capability, and Mesa's switch that makes them so anyway.
_ZEROS: Final = [
    ("DeviceIndex", op.load_device_index, "DeviceGroup", "lower_device_index_to_zero"),
    ("ViewIndex", op.load_view_index, "MultiView", "lower_view_index_to_zero"),
]
_SATURATION: Final = "IntegerFunctions2INTEL"
ZERO_SHARED: Final = "zero_initialize_shared_memory"
OPTIONS: Final = [ZERO_SHARED, *[row[3] for row in _ZEROS]]


def rewrite_for(shader: Shader, profile: Profile) -> None:
    """Each step may leave work for a later one, and none for an earlier one."""
    shader.spirv_version = min(shader.spirv_version, profile.spirv_version)
    _vendor_instructions(shader, profile)
    _indices(shader, profile)
    if shader.is_set(ZERO_SHARED):
        zero_initialize_shared_memory(shader)
    elif not has_feature(profile, "shaderZeroInitializeWorkgroupMemory"):
        zero_initialize_shared_memory(shader, only_initialized=True)
    lower_subgroups_for(shader, profile)
    _dot_products(shader, profile)
    _narrow_integers(shader, profile)
    if _SATURATION not in shader.capabilities or _SATURATION not in profile.capabilities:
        rewrite(shader, [op.iadd_sat, op.uadd_sat], _saturating_add)  # as dot products leave
    _older_spellings(shader, profile)


def _has_extension(profile: Profile, shader: Shader, name: str, core_version: int) -> bool:
    return name in profile.extensions or shader.spirv_version >= core_version


def _vendor_instructions(shader: Shader, profile: Profile) -> None:
    expanded = [
        kind
        for name, kinds in _EXPANDED.items()
        if name not in profile.extensions
        for kind in kinds
    ]
    rewrite(shader, expanded, lower_alu.expand)
    if "SPV_AMD_gcn_shader" not in profile.extensions:
        rewrite(shader, [op.time_amd], _subgroup_clock)
    if "SPV_AMD_shader_explicit_vertex_parameter" not in profile.extensions:
        lower_explicit_vertex(shader)
    if "SPV_AMD_shader_ballot" not in profile.extensions or "Groups" not in profile.capabilities:
        lower_amd_ballot(shader)
        _drop(shader, ["SPV_AMD_shader_ballot", "Groups"])


def _subgroup_clock(b: Builder, time: Instr) -> Instr:
    return b.emit(op.shader_clock, [], time.shape, {"memory_scope": "SUBGROUP"})


def _drop(shader: Shader, names: list[str]) -> None:
    """The writer declares them again if something is left that needs them."""
    shader.capabilities = [name for name in shader.capabilities if name not in names]
    shader.extensions = [name for name in shader.extensions if name not in names]


def _indices(shader: Shader, profile: Profile) -> None:
    for builtin, load, capability, option in _ZEROS:
        if capability not in profile.capabilities or shader.is_set(option):
            lower_builtins(shader, [builtin])
            rewrite(shader, [load], lambda b, instr: b.imm_int(0))


def _dot_products(shader: Shader, profile: Profile) -> None:
    def lower(b: Builder, dot: Instr) -> Instr | None:
        shape, needs = dot.a.shape, ["DotProduct", "DotProductInputAll"]
        if shape.components == 1:
            needs[1] = "DotProductInput4x8BitPacked"
        elif shape is types.shape_of(8, 4):
            is_packed = "Int8" not in profile.capabilities  # as it is about to be
            needs[1] = "DotProductInput4x8BitPacked" if is_packed else "DotProductInput4x8Bit"
        return None if profile.capabilities.issuperset(needs) else lower_alu.expand(b, dot)

    rewrite(shader, DOT_PRODUCTS, lower)


def _saturating_add(b: Builder, add: Instr) -> Instr:
    if add.op is op.uadd_sat:
        return b.iadd(b.umin(add.a, b.inot(add.b)), add.b)
    total, zero = b.iadd(add.a, add.b), b.int_like(0, add)
    overflows = b.ilt(b.iand(b.ixor(add.a, total), b.ixor(add.b, total)), zero)
    most = b.int_like(mask(add.shape.bits - 1), add)
    return b.bcsel(overflows, b.bcsel(b.ilt(add.a, zero), b.inot(most), most), total)


def _narrow_integers(shader: Shader, profile: Profile) -> None:
    declared = grammar.implied_capabilities(shader.capabilities)
    lacking = [name for name in ("Int8", "Int16") if name not in profile.capabilities]
    if declared.isdisjoint(lacking):
        return
    lower_narrow_integers(shader, int8="Int8" in lacking, int16="Int16" in lacking)
    _drop(shader, lacking + ["DotProductInput4x8Bit"] * ("Int8" in lacking))
    # Int8 or Int16 may have stood in for these. The writer drops those that are not needed.
    shader.capabilities += sorted(
        [
            name
            for name in profile.capabilities - declared
            if name.startswith(("Storage", "UniformAndStorage")) and ("8" in name or "16" in name)
        ]
    )


def _older_spellings(shader: Shader, profile: Profile) -> None:
    """What a later SPIR-V has built in, and an earlier one says in another way."""
    lacking: list[Op] = []
    if not _has_extension(profile, shader, "SPV_KHR_terminate_invocation", SPIRV_1_6):
        lacking.append(op.terminate)
    rewrite(shader, lacking, lambda b, instr: b.emit(op.discard, [], NO_VALUE))
    instrs = [instr for function in shader.functions for instr in cfg.instructions(function)]
    if not _has_extension(profile, shader, "SPV_KHR_no_integer_wrap_decoration", SPIRV_1_4):
        for instr in instrs:
            instr.flags &= ~(ir.NO_SIGNED_WRAP | ir.NO_UNSIGNED_WRAP)
    if not _has_extension(profile, shader, "SPV_KHR_storage_buffer_storage_class", SPIRV_1_3):
        marked: dict[Type, Type] = {}
        for variable in shader.variables:
            if variable.mode is modes.SSBO:
                variable.type = _as_buffer_block(variable.type, marked)
        for instr in instrs:
            if instr.op.kind == opcode.DEREF and instr.mode is modes.SSBO:
                instr.type = marked.get(instr.type, instr.type)


def _as_buffer_block(old: Type, marked: dict[Type, Type]) -> Type:
    if old not in marked:
        if old.kind == types.ARRAY:
            element = _as_buffer_block(old.element, marked)
            marked[old] = types.array(element, old.length, old.stride, old.symbolic_length)
        elif old.kind == types.STRUCT:
            others = [each for each in old.decorations if not each.name.endswith("Block")]
            marked[old] = types.struct(
                old.name, old.members, others + [Decoration("BufferBlock", [])]
            )
    return marked.get(old, old)
