"""The validator's rules for one instruction. Each gives what is wrong, or the empty string."""

from __future__ import annotations

from typing import Final, final

from spinir.nir import modes, op, opcode, signatures, types
from spinir.nir.constants import Constant
from spinir.nir.ir import Function, Instr, Shader, Variable
from spinir.nir.opcode import OPS, Op
from spinir.nir.text.names import name_text, type_text
from spinir.nir.text.spelling import is_image_op
from spinir.nir.types import NO_VALUE, Shape, Type, matches, pointer_shape, same_shape

_ATOMIC_OPS: Final = (
    "iadd isub imin umin imax umax iand ior ixor xchg cmpxchg fadd fmin fmax fcmpxchg"
)
_REDUCTION_OPS: Final = "iadd imul imin umin imax umax iand ior ixor fadd fmul fmin fmax"
_CHOICES: Final = {
    "atomic_op": _ATOMIC_OPS.split(),
    "reduction_op": _REDUCTION_OPS.split(),
    "rounding_mode": ["RTE", "RTZ", "RTP", "RTN"],
}
_TYPE_INDICES: Final = (
    "src_type src2_type dest_type cmat_type pointer_type payload_type message_type".split()
)
_SOURCES_NEEDED: Final = {
    op.tex: ["coord"],
    op.txb: ["coord", "bias"],
    op.txl: ["coord", "lod"],
    op.txd: ["coord", "ddx", "ddy"],
    op.txf: ["coord"],
    op.txf_ms: ["coord", "ms_index"],
    op.tg4: ["coord"],
    op.lod: ["coord"],
}
_ATOMICS: Final = {op.deref_atomic, op.deref_atomic_swap, op.deref_atomic_load}
_IMAGE_OPS: Final = {kind for kind in OPS.values() if is_image_op(kind)}


@final
class InstrRules:
    """Knows which variables and functions there are, and notes who calls whom."""

    function: Function

    def __init__(self, shader: Shader) -> None:
        self.globals = set(shader.variables)
        self.locals: set[Variable] = set()
        self.callees: dict[Function, list[Function]] = {each: [] for each in shader.functions}

    def enter(self, function: Function) -> None:
        self.function = function
        self.locals = set(function.locals)

    def problem(self, instr: Instr) -> str:
        kind = instr.op
        problem = signature_problem(instr)
        if not problem and (instr.has_attrs or kind.attributes):
            problem = self.attrs_problem(instr)
        if problem:
            return problem
        if kind.kind == opcode.ALU:
            return "" if kind.has_evaluator else _alu_problem(instr)
        if kind.kind == opcode.DEREF:
            return self.deref_problem(instr)
        if kind.kind == opcode.INTRINSIC:
            return self.intrinsic_problem(instr)
        if kind.kind == opcode.TEX:
            return _tex_problem(instr)
        if kind.kind == opcode.CALL:
            return _call_problem(instr)
        if kind.kind == opcode.LOAD_CONST:
            if instr.imm < 0 or instr.imm >> _size(instr.shape):
                return f"the value does not fit in {instr.shape!r}"
        return ""

    def attrs_problem(self, instr: Instr) -> str:
        for key in instr.op.attributes:
            if instr.attr(key) is None:
                return f"{instr.op.name} needs the index {key}"
        for key, value in instr.attrs.items():
            if key == "callee":
                if not isinstance(value, Function) or value not in self.callees:
                    return "the callee must be a function of this shader"
                self.callees[self.function].append(value)
            elif key == "constant" and not isinstance(value, Constant):
                return "the index constant must be a constant"
            elif key in _TYPE_INDICES and not isinstance(value, Type):
                return f"the index {key} must be a type"
            elif key == "cluster_size" and not isinstance(value, (int, Constant)):
                return "the index cluster_size must be a number"
            elif key in _CHOICES and value not in _CHOICES[key]:
                return f"the index {key} must be one of {', '.join(_CHOICES[key])}"
            elif key == "alu_op" and not (isinstance(value, str) and _is_alu_op(value)):
                return "the index alu_op must name an ALU op"
            elif key == "format" and instr.op is op.printf and not isinstance(value, str):
                return "the index format must be a string"
        return ""

    def deref_problem(self, deref: Instr) -> str:
        kind = deref.op
        if deref.shape is not pointer_shape(deref.mode):
            return f"a pointer of mode {deref.mode.name} has {deref.mode.pointer_bits} bits"
        if kind is op.deref_cast:
            address = deref.a.shape
            if address is not types.SHAPE_32 and address is not types.SHAPE_64:
                return f"an address is a scalar of 32 or 64 bits, not {address!r}"
            return ""
        if kind is op.deref_var:
            variable = deref.var
            if variable not in self.locals and variable not in self.globals:
                return f"the variable {name_text(variable.name)} is not declared here"
            type, mode = variable.type, variable.mode
        else:
            type, mode = deref.a.type, deref.a.mode
            if kind is op.deref_struct:
                if type.kind != types.STRUCT or not 0 <= deref.imm < len(type.members):
                    return f"{type_text(type)} has no member {deref.imm}"
                type = type.members[deref.imm].type
            elif kind is op.deref_array:
                if not is_indexable(type):
                    return f"{type_text(type)} cannot be indexed"
                type = type.element
        if deref.mode is not mode:
            return f"the mode must be {mode.name}, not {deref.mode.name}"
        if not matches(deref.type, type):
            return f"the type must be {type_text(type)}, not {type_text(deref.type)}"
        return ""

    def intrinsic_problem(self, instr: Instr) -> str:
        kind = instr.op
        if kind is op.load_deref:
            return _access_problem(instr.a, instr.shape)
        if kind is op.store_deref or kind is op.deref_atomic_store:
            return _access_problem(instr.a, instr.b.shape) or _write_problem(instr.a)
        if kind is op.copy_deref:
            if not matches(instr.a.type, instr.b.type):
                return f"{type_text(instr.b.type)} cannot be copied to {type_text(instr.a.type)}"
            return _write_problem(instr.a)
        if kind is op.load_param:
            params = self.function.params
            if not 0 <= instr.imm < len(params):
                return f"there is no parameter {instr.imm}"
            return _argument_problem("the result", instr.shape, params[instr.imm])
        if kind is op.load_spec_const:
            if not same_shape(instr.shape, instr.constant.type.shape):
                return f"a constant {type_text(instr.constant.type)} is not {instr.shape!r}"
        elif kind is op.deref_buffer_array_length:
            if instr.a.type.kind != types.ARRAY:
                return f"{type_text(instr.a.type)} is not an array"
        elif kind in _ATOMICS:
            return _access_problem(instr.a, instr.shape)
        elif kind in _IMAGE_OPS:
            return _image_problem(instr.a)
        return ""


def is_indexable(type: Type) -> bool:
    if type.kind == types.OPAQUE:
        return type.name == types.COOPMAT
    return types.VECTOR <= type.kind <= types.ARRAY


def _is_alu_op(name: str) -> bool:
    kind: Op | None = OPS.get(name)
    return kind is not None and kind.kind == opcode.ALU


def _size(shape: Shape) -> int:
    return shape.bits * shape.components * shape.columns


def signature_problem(instr: Instr) -> str:
    kind = instr.op
    if not signatures.takes(kind, instr.arity):
        count = len(kind.sources)
        wanted = f"{'at least ' if kind.variadic else ''}{count} source{'' if count == 1 else 's'}"
        return f"{kind.name} takes {wanted}, not {instr.arity}"
    if instr.shape.components > 4 and instr.shape.components not in types.VECTOR_SIZES:
        return f"no vector has {instr.shape.components} components"
    position = signatures.misfit(instr)
    if position == signatures.FITS:
        return ""
    if position != signatures.RESULT:
        wanted = signatures.describe(instr, kind.sources[position])
        found = instr.src(position).shape
        return f"source {position} of {kind.name} must be {wanted}, but is {found!r}"
    if kind.result is None:
        return f"{kind.name} has no result"
    if instr.shape is NO_VALUE:
        return f"{kind.name} needs a result"
    wanted = signatures.describe(instr, kind.result)
    return f"the result of {kind.name} must be {wanted}, but is {instr.shape!r}"


def _alu_problem(instr: Instr) -> str:
    kind, source = instr.op, instr.a.shape
    if kind is op.mov:
        for index in range(instr.shape.components):
            if instr.swizzle(index) >= source.components:
                return f"the swizzle picks component {instr.swizzle(index)} of {source!r}"
    elif kind is op.matrix_column:
        if source.columns == 1 or not 0 <= instr.imm < source.columns:
            return f"{source!r} has no column {instr.imm}"
    elif kind is op.bitcast:
        if _size(source) != _size(instr.shape):
            return f"{source!r} and {instr.shape!r} differ in size"
    elif kind is op.convert_alu_types:
        for key, shape in (("src_type", source), ("dest_type", instr.shape)):
            type = instr.attr(key)
            assert isinstance(type, Type)
            if type.kind != types.SCALAR or type.shape.bits != shape.bits or shape.bits == 1:
                return f"the index {key} must be a numeric scalar of {shape.bits} bits"
    return ""


def _access_problem(deref: Instr, shape: Shape) -> str:
    type = deref.type
    if type.shape is NO_VALUE:
        return f"{type_text(type)} is no value: it is moved by copy_deref, or part by part"
    if not same_shape(type.shape, shape):
        return f"the value must be {type.shape!r} to fit {type_text(type)}, but is {shape!r}"
    return ""


def _write_problem(deref: Instr) -> str:
    # A pointer parameter of storage class Uniform may lead into a BufferBlock.
    if deref.mode.read_only and deref.mode is not modes.UBO:
        return f"memory of mode {deref.mode.name} cannot be written"
    return ""


def _image_problem(deref: Instr) -> str:
    if deref.type.kind != types.IMAGE and deref.type.kind != types.SAMPLED_IMAGE:
        return f"source 0 must point at an image, not {type_text(deref.type)}"
    return ""


def _argument_problem(what: str, shape: Shape, param: Variable) -> str:
    wanted = types.SHAPE_32 if param.type.is_aggregate else param.type.shape
    if same_shape(shape, wanted):
        return ""
    return f"{what} must be {wanted!r} for a parameter {type_text(param.type)}, but is {shape!r}"


def _call_problem(call: Instr) -> str:
    params = call.callee.params
    if call.arity != len(params):
        return f"{name_text(call.callee.name)} takes {len(params)} arguments, not {call.arity}"
    for position, param in enumerate(params):
        problem = _argument_problem("an argument", call.src(position).shape, param)
        if problem:
            return problem
    return ""


def _tex_problem(instr: Instr) -> str:
    tags = [name for bit, name in enumerate(op.TEX_SOURCES) if instr.imm >> bit & 1]
    if len(tags) != instr.arity or instr.imm >> len(op.TEX_SOURCES):
        return f"{instr.op.name} has {instr.arity} sources, but names {len(tags)}"
    for needed in ["texture_deref", *_SOURCES_NEEDED.get(instr.op, [])]:
        if needed not in tags:
            return f"{instr.op.name} needs the source {needed}"
    for position, tag in enumerate(tags):
        source = instr.src(position)
        if tag == "sampler_deref":
            is_deref = source.op.kind == opcode.DEREF
            if not is_deref or source.type.kind not in (types.SAMPLER, types.SAMPLED_IMAGE):
                return "the source sampler_deref must point at a sampler"
        elif source.shape.bits < 8 or source.shape.columns > 1:
            return f"the source {tag} must be a scalar or vector, but is {source.shape!r}"
    return _image_problem(instr.a)
