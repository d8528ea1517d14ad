"""Replace loads of system-value variables by intrinsics, and delete the variables.

One that is used in another way, such as a barycentric under interp_deref_at_sample, stays.
"""

from __future__ import annotations

from typing import Final

from spinir.nir import cfg, derefs, ir, modes, op, system_values, types
from spinir.nir.builder import Builder
from spinir.nir.ir import Instr, Shader, Variable
from spinir.nir.opcode import Op
from spinir.nir.rewrite import instr_pass, remove_dead_derefs, rewrite
from spinir.nir.system_values import SystemValue

_CALLING_STAGES: Final = (
    modes.RAYGEN,
    modes.CLOSEST_HIT,
    modes.MISS,
    modes.INTERSECTION,
    modes.CALLABLE,
)
_SHADER_CALLS: Final = ("trace_ray", "execute_callable", "report_ray_intersection")


def lower_system_values(
    shader: Shader,
    *,
    vertex_id_zero_based: int | None = None,
    lower_base_vertex: int | None = None,
    lower_helper_invocation: int | None = None,
    lower_device_index_to_zero: int | None = None,
    lower_layer_fs_input_to_sysval: int | None = None,
) -> bool:
    """Each option defaults to the entry of its name in `shader.options`."""
    progress = rewrite(shader, [op.load_deref, op.copy_deref], _lower_load)
    lowers_layer = shader.stage is modes.FRAGMENT and shader.is_set(
        "lower_layer_fs_input_to_sysval", lower_layer_fs_input_to_sysval
    )
    if lowers_layer:
        progress |= _lower_layer(shader)
    lacking: list[Op] = [op.load_instance_index]
    for kind, name, given in (
        (op.load_vertex_id, "vertex_id_zero_based", vertex_id_zero_based),
        (op.load_base_vertex, "lower_base_vertex", lower_base_vertex),
        (op.load_helper_invocation, "lower_helper_invocation", lower_helper_invocation),
        (op.load_device_index, "lower_device_index_to_zero", lower_device_index_to_zero),
    ):
        if shader.is_set(name, given):
            lacking.append(kind)
    progress |= rewrite(shader, lacking, _from_other_values)
    candidates = [
        variable
        for variable in shader.variables
        if variable.mode is modes.SYSTEM_VALUE or (lowers_layer and _is_layer(variable))
    ]
    return _remove_unused(shader, set(candidates)) or progress


def lower_builtins(shader: Shader, builtins: list[str]) -> bool:
    """The same for these built-ins alone, and with no option."""
    variables = {variable for variable in shader.variables if variable.builtin in builtins}
    if not variables:
        return False

    def lower(b: Builder, access: Instr) -> Instr | None:
        is_chosen = derefs.variable_of(access.src(access.arity - 1)) in variables
        return _lower_load(b, access) if is_chosen else None

    progress = rewrite(shader, [op.load_deref, op.copy_deref], lower)
    return _remove_unused(shader, variables) or progress


def _lower_load(b: Builder, access: Instr) -> Instr | None:
    source = access.src(access.arity - 1)
    if source.mode is not modes.SYSTEM_VALUE:
        return None
    root, *steps = derefs.chain(source)
    value = system_values.of(root.var.builtin if root.op is op.deref_var else "", b.shader.options)
    if value is None or not _fits(root.type, value) or any(_is_offset(step) for step in steps):
        return None
    if value.name.startswith("SYSTEM_VALUE_SUBGROUP") and is_regrouped(b.shader):
        return None  # the intrinsic would promise one value throughout
    if value.op is op.load_helper_invocation:
        if access.flags & ir.VOLATILE or derefs.is_decorated(root, "Volatile"):
            value = SystemValue(value.builtin, value.name, op.is_helper_invocation, {})
    loaded = b.emit(value.op, [], None, value.attrs)
    loaded = b.resize(op.u2u, loaded, root.type.without_arrays().shape.bits)
    if root.type.kind == types.ARRAY:
        elements = _elements(b, loaded, root.type.length)
        if not steps:
            stores = [b.store_deref(b.deref_part(access.a, i), e) for i, e in enumerate(elements)]
            return stores[-1]
        loaded = b.select(elements, steps.pop(0).b)
    for step in steps:
        is_matrix = loaded.shape.columns > 1
        loaded = b.select(b.columns(loaded) if is_matrix else b.channels(loaded), step.b)
    return loaded if access.op is op.load_deref else b.store_deref(access.a, loaded)


def _is_offset(step: Instr) -> bool:
    return step.op is op.deref_ptr_as_array


def is_regrouped(shader: Shader) -> bool:
    """Whether it calls other shaders, after which an invocation may be in another subgroup."""
    if shader.stage not in _CALLING_STAGES:
        return False
    instrs = [instr for function in shader.functions for instr in cfg.instructions(function)]
    return any(instr.op.name.startswith(_SHADER_CALLS) for instr in instrs)


def _fits(type: types.Type, value: SystemValue) -> bool:
    """Whether a variable of this type holds what the intrinsic gives, at any integer width."""
    result = value.op.result
    assert result is not None
    columns = type.shape.columns
    if type.kind == types.ARRAY:
        is_mask = value.op is op.load_sample_mask_in and 0 < type.length <= 4
        type, columns = type.element, 1 if is_mask else type.length
        if type.kind > types.VECTOR or (columns == 1 and not is_mask):
            return False
    is_alike = type.shape.components == result.components and columns == result.columns
    is_integer = result.letter == "n" and bool(type.base & types.ANY_INT)
    return is_alike and (type.shape.bits == result.bits or is_integer)


def _elements(b: Builder, loaded: Instr, length: int) -> list[Instr]:
    """A triangle's positions, or the words of the sample mask, of which only the first has bits."""
    if loaded.shape.columns > 1:
        return b.columns(loaded)
    return [loaded] + [b.int_like(0, loaded) for _ in range(length - 1)]


def _is_layer(variable: Variable) -> bool:
    return variable.mode is modes.SHADER_IN and variable.builtin == "Layer"


@instr_pass(op.load_deref)
def _lower_layer(b: Builder, load: Instr) -> Instr | None:
    is_layer = load.a.op is op.deref_var and _is_layer(load.a.var)
    return b.load_layer_id() if is_layer and load.shape is types.SHAPE_32 else None


def _from_other_values(b: Builder, load: Instr) -> Instr:
    kind = load.op
    if kind is op.load_instance_index:
        return b.iadd(b.load_instance_id(), b.load_base_instance())
    if kind is op.load_vertex_id:
        return b.iadd(b.load_vertex_id_zero_base(), b.load_first_vertex())
    if kind is op.load_base_vertex:
        return b.iand(b.load_is_indexed_draw(), b.load_first_vertex())
    if kind is op.load_helper_invocation:
        own_sample = b.ishl(b.imm_int(1), b.load_sample_id_no_per_sample())
        return b.ieq(b.iand(b.load_sample_mask_in(), own_sample), b.imm_int(0))
    assert kind is op.load_device_index
    return b.imm_int(0)


def _remove_unused(shader: Shader, unused: set[Variable]) -> bool:
    if not unused:
        return False
    progress = False
    for function in shader.functions:
        count = len(cfg.instructions(function))
        remove_dead_derefs(function)
        instrs = cfg.instructions(function)
        unused -= {instr.var for instr in instrs if instr.op is op.deref_var}
        progress |= len(instrs) != count
    shader.variables = [variable for variable in shader.variables if variable not in unused]
    return progress or bool(unused)
