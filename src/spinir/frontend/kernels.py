"""The core instructions that only kernels have."""

from typing import Final

from spinir.frontend import atomics, memory, rules
from spinir.frontend.kernel_layout import kernel_size
from spinir.frontend.reader import Reader, typed
from spinir.nir import constants, modes, op, types
from spinir.nir.decorations import Decoration
from spinir.nir.ir import Attrs, Instr, Variable
from spinir.nir.modes import Mode
from spinir.nir.types import NO_VALUE, Type
from spinir.spirv import opcodes as spv

# The modes that a generic pointer can lead into, and the bit of MemorySemantics for each.
_SPACES: Final = {modes.GLOBAL: 0x200, modes.SHARED: 0x100, modes.FUNCTION_TEMP: 0}


def declare_opaque(r: Reader) -> None:
    r.entities[r.new_id(1)] = types.struct(r.string(2)[0], [], [Decoration("Opaque", [])])


def declare_sampler(r: Reader) -> Variable:
    """A literal sampler is a descriptor that says what it is, where others have a binding."""
    r.expect_result(types.SAMPLER_TYPE)
    r.end_at(6)
    addressing, filter = (
        r.enumerant("SamplerAddressingMode", 3),
        r.enumerant("SamplerFilterMode", 5),
    )
    if r.word(4) > 1:
        r.fail("whether a sampler's coordinates are normalised is 0 or 1")
    variable = Variable(r.names.get(r.id(2), ""), types.SAMPLER_TYPE, modes.UNIFORM)
    variable.decorations = [Decoration("LiteralSampler", [addressing.name, r.word(4), filter.name])]
    r.define_entity(variable, types.SAMPLER_TYPE)
    return variable


def _pointer_type(r: Reader, position: int) -> Type:
    type = r.type_of(position)
    if type.kind != types.POINTER:
        r.wrong_type(position, "a pointer")
    return type


def _generic(r: Reader) -> Instr:
    if _pointer_type(r, 3).mode is not modes.GENERIC:
        r.wrong_type(3, "a generic pointer")
    return r.pointer(3)


def _leads_into(r: Reader, generic: Instr, mode: Mode) -> Instr:
    return r.b.emit(op.deref_mode_is, [generic], types.SHAPE_1, {"mode": mode.name})


def cast_generic(r: Reader) -> None:
    b, result = r.b, r.type()
    if r.opcode == spv.OpPtrCastToGeneric:
        if _pointer_type(r, 3).mode not in _SPACES:
            r.wrong_type(3, "a pointer into Workgroup, CrossWorkgroup or Function")
        if result.kind != types.POINTER or result.mode is not modes.GENERIC:
            r.wrong_result("a generic pointer")
    elif result.kind != types.POINTER or result.mode not in _SPACES:
        r.wrong_result("a pointer into Workgroup, CrossWorkgroup or Function")
    else:
        _generic(r)
    deref = typed(b, r.pointer(3), result)
    if r.opcode == spv.OpGenericCastToPtrExplicit:
        r.enumerant("StorageClass", 4)
        is_there = _leads_into(r, r.pointer(3), result.mode)
        deref = typed(b, b.bcsel(is_there, deref, b.const(deref.shape, 0)), result)
    r.end_at(5 if r.opcode == spv.OpGenericCastToPtrExplicit else 4)
    r.define(deref, result)


def generic_semantics(r: Reader) -> None:
    b, generic = r.b, _generic(r)
    r.expect_result(types.UINT_TYPE)
    value = b.imm_int(0)
    for mode, bit in _SPACES.items():
        if bit:
            value = b.bcsel(_leads_into(r, generic, mode), b.imm_int(bit), value)
    r.define(value, r.type())


def size_of(r: Reader) -> None:
    r.expect_result(types.UINT_TYPE)
    size = kernel_size(r, _pointer_type(r, 3).element)
    r.define_entity(constants.uint(size), r.type())


def lifetime(r: Reader) -> None:
    """It only says that the contents may be forgotten, and so needs no instruction."""
    if _pointer_type(r, 1).mode is not modes.FUNCTION_TEMP:
        r.wrong_type(1, "a pointer into Function")
    r.pointer(1)
    r.word(2)


def saturate(r: Reader) -> None:
    result, value = r.type(), r.numbers(3, types.ANY_INT)
    if not result.base & types.ANY_INT or result.shape.components != value.shape.components:
        r.wrong_result("an integer for each component")
    from_signed = r.opcode == spv.OpSatConvertSToU
    attrs: Attrs = {
        "src_type": types.numeric(types.INT if from_signed else types.UINT, value.shape.bits),
        "dest_type": types.numeric(types.UINT if from_signed else types.INT, result.shape.bits),
        "saturate": True,
    }
    r.define(r.b.emit(op.convert_alu_types, [value], result.shape, attrs), result)


def atomic_flag(r: Reader) -> None:
    b, first = r.b, 1 if r.opcode == spv.OpAtomicFlagClear else 3
    memory.writable(r, first)
    flag, attrs = memory.viewed(r, first, types.UINT_TYPE), atomics.read_ordering(r, first + 1)
    if flag.type.shape is not types.SHAPE_32 or not flag.type.base & types.ANY_INT:
        r.wrong_type(first, "a pointer to a 32-bit integer")
    r.end_at(first + 3)
    if r.opcode == spv.OpAtomicFlagClear:
        b.emit(op.deref_atomic_store, [flag, b.imm_int(0)], NO_VALUE, attrs)
        return
    r.expect_result(types.BOOL_TYPE)
    old = b.emit(op.deref_atomic, [flag, b.imm_int(1)], None, {"atomic_op": "xchg", **attrs})
    r.define(b.ine(old, b.imm_int(0)), r.type())


def query_image(r: Reader) -> None:
    if r.type_of(3).kind != types.IMAGE:
        r.wrong_type(3, "an image")
    kind = op.image_deref_format if r.opcode == spv.OpImageQueryFormat else op.image_deref_order
    r.define(r.b.add(rules.choose(r, rules.only(kind), r.type(), [r.value(3)], [0])), r.type())


def copy_async(r: Reader) -> None:
    instr = rules.emit(r, rules.only(op.group_async_memcpy), r.type(), list(range(4, 10)))
    instr.set_attrs({"execution_scope": r.scope(3)})
    r.end_at(memory.read_access(r, instr, memory.read_access(r, instr, 10)))
    r.define(instr, r.type())
