"""Express SPV_AMD_shader_explicit_vertex_parameter through SPV_KHR_fragment_shader_barycentric."""

from __future__ import annotations

from typing import Final, final

from spinir.errors import Unsupported, printable
from spinir.nir import cfg, decorations, derefs, modes, op, system_values, types
from spinir.nir.builder import Builder
from spinir.nir.decorations import Decoration
from spinir.nir.ir import Instr, Shader, Variable
from spinir.nir.rewrite import remove_dead_derefs, rewrite
from spinir.nir.types import Member, Type
from spinir.passes.inline_functions import inline_functions
from spinir.passes.lower_system_values import lower_builtins
from spinir.passes.lower_var_copies import expand_copy

_EXPLICIT: Final = "ExplicitInterpAMD"
_QUALIFIERS: Final = (_EXPLICIT, "Flat", "NoPerspective", "Centroid", "Sample")
_PLACES: Final = {
    op.load_barycentric_pixel: "",
    op.load_barycentric_centroid: "Centroid",
    op.load_barycentric_sample: "Sample",
    op.load_barycentric_model: "",
}


def lower_explicit_vertex(shader: Shader) -> bool:
    """Turn AMD's explicit inputs into arrays of three vertices, and its (I, J) into weights."""
    if shader.stage is not modes.FRAGMENT:
        return False
    progress = _lower_inputs(shader)
    builtins = [name for name, value in system_values.BY_BUILTIN.items() if value.op in _PLACES]
    progress |= lower_builtins(shader, builtins)
    return rewrite(shader, list(_PLACES), _Weights(shader).lower) or progress


def _instructions(shader: Shader) -> list[Instr]:
    return [instr for function in shader.functions for instr in cfg.instructions(function)]


def _lower_inputs(shader: Shader) -> bool:
    reads = [instr for instr in _instructions(shader) if instr.op is op.interp_deref_at_vertex]
    if any(derefs.variable_of(read.a) is None for read in reads) and inline_functions(shader):
        return _lower_inputs(shader)
    read = {derefs.variable_of(instr.a) for instr in reads}
    arrays = {
        variable: _per_vertex(variable)
        for variable in shader.variables
        if variable.mode is modes.SHADER_IN and (variable in read or _is_explicit(variable))
    }
    if not arrays:
        return False

    def split(b: Builder, copy: Instr) -> Instr | None:
        return expand_copy(b, copy) if derefs.variable_of(copy.b) in arrays else None

    def lower(b: Builder, instr: Instr) -> Instr | None:
        variable = derefs.variable_of(instr.a)
        if variable is None or variable not in arrays:
            return None
        vertex = instr.b if instr.op is op.interp_deref_at_vertex else _provoking(b, instr)
        deref = b.deref_array(b.deref_var(arrays[variable]), vertex)
        for step in derefs.chain(instr.a)[1:]:
            is_member = step.op is op.deref_struct
            deref = b.deref_struct(deref, step.imm) if is_member else b.deref_array(deref, step.b)
        return b.load_deref(deref)

    rewrite(shader, [op.copy_deref], split)
    interpolations = [op.interp_deref_at_centroid, op.interp_deref_at_sample]
    on = [op.load_deref, op.interp_deref_at_vertex, op.interp_deref_at_offset, *interpolations]
    rewrite(shader, on, lower)
    for function in shader.functions:
        remove_dead_derefs(function)
    shader.variables = [arrays.get(variable, variable) for variable in shader.variables]
    return True


def _provoking(b: Builder, read: Instr) -> Instr:
    """The vertex that an ordinary read of an input gives."""
    if not derefs.is_decorated(read.a, "Flat") and not derefs.is_decorated(read.a, _EXPLICIT):
        name = printable(derefs.root(read.a).var.name)
        raise Unsupported(f"error: the input {name} is both interpolated and read at a vertex")
    return b.imm_int(0)


def _is_explicit(variable: Variable) -> bool:
    type = variable.type.without_arrays()
    members = type.members if type.kind == types.STRUCT else []
    return decorations.has(variable.decorations, _EXPLICIT) or any(
        decorations.has(member.decorations, _EXPLICIT) for member in members
    )


def _per_vertex(variable: Variable) -> Variable:
    array = Variable(variable.name, types.array(_plain_type(variable.type), 3), variable.mode)
    array.decorations = _plain(variable.decorations) + [Decoration("PerVertexKHR", [])]
    return array


def _plain(qualified: list[Decoration]) -> list[Decoration]:
    return [decoration for decoration in qualified if decoration.name not in _QUALIFIERS]


def _plain_type(type: Type) -> Type:
    if type.kind == types.ARRAY:
        return types.array(_plain_type(type.element), type.length, 0, type.symbolic_length)
    if type.kind != types.STRUCT:
        return type
    members = [Member(each.name, each.type, _plain(each.decorations)) for each in type.members]
    return types.struct(type.name, members, type.decorations)


def _weights_behind(load: Instr) -> str:
    is_linear = load.str_attr("interp_mode") == "noperspective"
    return "BaryCoordNoPerspKHR" if is_linear else "BaryCoordKHR"


@final
class _Weights:
    """A built-in is declared once, so where it is wanted at several places it is interpolated."""

    def __init__(self, shader: Shader) -> None:
        self.shader = shader
        self.variables = {each.builtin: each for each in shader.variables if each.builtin}
        self.places: dict[str, set[str]] = {}
        for instr in _instructions(shader):
            if instr.op in _PLACES:
                self.places.setdefault(_weights_behind(instr), set()).add(_PLACES[instr.op])

    def variable(self, builtin: str) -> Variable:
        if builtin not in self.variables:
            variable = Variable("", types.numeric(types.FLOAT, 32, 3), modes.SYSTEM_VALUE)
            variable.decorations.append(Decoration("BuiltIn", [builtin]))
            if len(self.places[builtin]) == 1:
                variable.decorations += [Decoration(at, []) for at in self.places[builtin] if at]
            self.variables[builtin] = variable
            self.shader.variables.append(variable)
        return self.variables[builtin]

    def lower(self, b: Builder, load: Instr) -> Instr:
        variable, place = self.variable(_weights_behind(load)), _PLACES[load.op]
        deref = b.deref_var(variable)
        if not place or decorations.has(variable.decorations, place):
            weights = b.load_deref(deref)
        elif place == "Centroid":
            weights = b.emit(op.interp_deref_at_centroid, [deref], deref.type.shape)
        else:
            weights = b.emit(
                op.interp_deref_at_sample, [deref, b.load_sample_id()], deref.type.shape
            )
        if load.op is not op.load_barycentric_model:
            return b.swizzle(weights, [1, 2])
        over_w = b.channel(b.load_frag_coord(), 3)
        return b.vec(b.channels(b.fmul(b.swizzle(weights, [1, 2]), over_w)) + [over_w])
