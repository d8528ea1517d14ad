"""Extended instruction sets: GLSL.std.450, OpenCL.std, AMD's four, and the non-semantic ones."""

from typing import Final

from spinir.frontend import debug, memory, rules, tabled
from spinir.frontend.entities import InstructionSet
from spinir.frontend.reader import Reader
from spinir.frontend.rules import Rule
from spinir.nir import modes, op, types
from spinir.nir.ir import Instr
from spinir.nir.types import NO_VALUE
from spinir.spirv import grammar

_PREFIXES: Final = {
    "GLSL.std.450": "GLSL",
    "OpenCL.std": "CL",
    "SPV_AMD_gcn_shader": "AMD",
    "SPV_AMD_shader_ballot": "AMD",
    "SPV_AMD_shader_explicit_vertex_parameter": "AMD",
    "SPV_AMD_shader_trinary_minmax": "AMD",
}
_PRINTF: Final = "NonSemantic.DebugPrintf"
_DEBUG_SETS: Final = ("NonSemantic.", "DebugInfo", "OpenCL.DebugInfo")


def import_set(r: Reader) -> InstructionSet:
    name, _ = r.string(2)
    if name not in _PREFIXES:
        if not name.startswith(_DEBUG_SETS):
            r.refuse(f"the instruction set {name!r}")
        if name != _PRINTF:
            r.shader.dropped_debug_info.append(name)
    made = r.entities[r.new_id(1)] = InstructionSet(name, _PREFIXES.get(name, ""))
    return made


def set_of(r: Reader) -> InstructionSet:
    found = r.entity(3)
    if not isinstance(found, InstructionSet):
        r.wrong_kind(3, "an imported instruction set")
    return found


def declare(r: Reader) -> None:
    """An extended instruction outside any block."""
    found = set_of(r)
    if found.prefix or found.name == _PRINTF:
        r.fail(f"an instruction of {found.name} cannot stand outside a block")
    debug.non_semantic(r, found)


def translate(r: Reader) -> None:
    found = set_of(r)
    if found.name == _PRINTF:
        _printf(r)
        return
    if not found.prefix:
        debug.non_semantic(r, found)
        return
    info = grammar.extended(found.name, r.word(4))
    if info is None:
        r.fail(f"{found.name} has no instruction {r.word(4)}")
    name = info.name
    if found.prefix == "CL":
        from spinir.frontend import opencl

        opencl.translate(r, name)
        return
    if name == "Modf" or name == "Frexp":
        name += "Struct"
    rule = rules.named(f"{found.prefix}.{name}")
    if rule is None:
        r.refuse(f"{name} of {found.name}")
    if name.startswith("InterpolateAt"):
        _interpolate(r, rule)
    elif name != info.name:
        _with_pointer(r, rule)
    elif name == "Ldexp" and r.type_of(6).shape.bits != 32:
        _ldexp(r, rule)
    else:
        tabled.translate_operands(r, rule, list(range(5, r.count)))


def _with_pointer(r: Reader, rule: Rule) -> None:
    """Modf and Frexp, whose second result goes to memory."""
    target = memory.writable(r, 6)
    r.define(rules.emit(r, rule.members[0], r.type(), [5]), r.type())
    second = r.b.emit(rule.members[1].ops[0], [r.value(5)])
    if second.op is op.frexp_exp and target.type.base & types.ANY_INT:
        second = r.b.resize(op.i2i, second, target.type.shape.bits)
    if second.shape is not target.type.shape:
        r.wrong_type(6, "a pointer that suits the second result")
    r.b.store_deref(target, second)


def _ldexp(r: Reader, rule: Rule) -> None:
    b, exponent = r.b, r.numbers(6, types.ANY_INT)
    if exponent.shape.bits == 64:
        exponent = b.iclamp(exponent, b.int_like(-0x10000, exponent), b.int_like(0x10000, exponent))
    sources = [r.value(5), b.i2i32(exponent)]
    r.define(b.add(rules.choose(r, rule, r.type(), sources, [5, 6])), r.type())


def _interpolate(r: Reader, rule: Rule) -> None:
    b, result, deref = r.b, r.type(), r.value(5)
    if deref.op is op.load_deref:
        deref = deref.a  # front ends have passed the input's value for its address
    elif r.type_of(5).kind != types.POINTER:
        r.wrong_type(5, "a pointer to an input")
    stage = r.shader.stage
    if stage is not modes.FRAGMENT and stage is not modes.LIBRARY:
        r.fail(f"only a fragment shader can interpolate, but this is a {stage.name} shader")
    if deref.mode.storage_class != "Input":
        r.wrong_type(5, "a pointer to an input")
    r.expect_result(deref.type)
    if rule.ops[0] is op.interp_deref_at_vertex:
        r.end_at(7)
        if not r.constant(6).symbolic and r.literal(6) > 2:
            r.fail(f"the vertex must be 0, 1 or 2, but is {r.literal(6)}")
    # Hardware interpolates whole inputs, so a component is picked from the result instead.
    is_component = deref.op is op.deref_array and deref.a.type.kind == types.VECTOR
    whole = deref.a if is_component else deref
    positions = list(range(5, r.count))
    sources = [whole, *[r.value(position) for position in positions[1:]]]
    value = b.add(rules.choose(r, rule, whole.type, sources, [0, *positions[1:]]))
    if is_component:
        index = deref.b
        if index.is_const and index.imm < whole.type.length:
            value = b.channel(value, index.imm)
        else:
            value = b.vector_extract(value, index)
    r.define(value, result)


def _printf(r: Reader) -> None:
    text = r.entity(5)
    if r.word(4) != 1:
        r.fail(f"{_PRINTF} has no instruction {r.word(4)}")
    if not isinstance(text, str):
        r.wrong_kind(5, "an OpString")
    arguments: list[Instr] = []
    letters = ""
    for position in range(6, r.count):
        type = r.type_of(position)
        if type.kind > types.VECTOR and type.kind != types.POINTER:
            r.refuse(f"printing a value of {type!r}")
        arguments.append(r.value(position))
        letters += {types.FLOAT: "f", types.INT: "i", types.BOOL: "b"}.get(type.base, "u")
    r.b.emit(op.printf, arguments, NO_VALUE, {"format": text, "arg_types": letters})
    r.entities[r.new_id(2)] = debug.IGNORED
