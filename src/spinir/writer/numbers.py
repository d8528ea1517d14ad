"""Scalar, vector and matrix types, and their constants."""

from typing import Final

from spinir.errors import Unsupported
from spinir.nir import constants, floats, op, types
from spinir.nir.arithmetic import mask, signed
from spinir.nir.constants import Constant
from spinir.nir.types import Shape, Type, shape_of
from spinir.spirv import opcodes as spv
from spinir.writer import spellings
from spinir.writer.output import Declared, Output, enumerant

_ENCODINGS: Final = {
    types.BFLOAT: "BFloat16KHR",
    types.E4M3: "Float8E4M3EXT",
    types.E5M2: "Float8E5M2EXT",
}
# What it takes to compute with the numbers that not every device has, by their width.
_ARITHMETIC: Final = {
    8: {types.ANY_INT: "Int8", types.E4M3 | types.E5M2: "Float8EXT"},
    16: {types.ANY_INT: "Int16", types.FLOAT: "Float16", types.BFLOAT: "BFloat16TypeKHR"},
    64: {types.ANY_INT: "Int64", types.FLOAT: "Float64"},
}
_SPEC_ID: Final = 1


def _computable(out: Output, bits: int) -> int:
    bases = 0
    for some, capability in _ARITHMETIC[bits].items():
        if out.has(capability):
            bases |= some
    return bases


def _is_storage_only(out: Output, base: int, bits: int) -> bool:
    if bits == 1 or bits > 16 or base > types.FLOAT or _computable(out, bits) & base:
        return False
    # A shader that names no capability for this width at all is left to be given one.
    return any(
        str(bits) in name and name.startswith(("Storage", "Uniform", "Workgroup"))
        for name in out.capabilities
    )


def choose(out: Output, bases: int, shape: Shape) -> Declared:
    """A type with any of these bases, if possible one that needs no new capability."""
    bits = shape.bits
    if bits == 1:
        return numeric(out, types.BOOL, shape)
    bases &= types.ANY_FLOAT if shape.columns > 1 else types.ANY_INT | types.ANY_FLOAT
    if bits != 32 and bases & (bases - 1) and bases != types.ANY_INT:
        bases = bases & _computable(out, bits) or bases
    if bases & types.UINT:
        return numeric(out, types.UINT, shape)
    return numeric(out, bases & -bases or types.FLOAT, shape)


def numeric(out: Output, base: int, shape: Shape) -> Declared:
    known = out.numeric_types.get(shape)
    if known is not None:
        for declared in known:
            if declared.base == base:
                return declared
    declared = _declare(out, base, shape)
    if known is None:
        out.numeric_types[shape] = [declared]
    else:
        known.append(declared)
    return declared


def _declare(out: Output, base: int, shape: Shape) -> Declared:
    type = types.find_numeric(base, shape.bits, shape.components, shape.columns)
    if type is None:
        raise Unsupported(f"error: SPIR-V has no type for this use of a value of {shape!r}")
    section, bits = out.declarations, shape.bits
    element = None if type.kind == types.SCALAR else numeric(out, base, type.element.shape)
    declared = Declared(out.new_id(), type)
    declared.constants = {}
    if element is not None:
        declared.element = element
        declared.is_storage_only = element.is_storage_only
        opcode = spv.OpTypeVector if type.kind == types.VECTOR else spv.OpTypeMatrix
        section.put(opcode, declared.id, element.id, type.length)
        return declared
    declared.is_storage_only = _is_storage_only(out, base, bits)
    if base == types.BOOL:
        section.put(spv.OpTypeBool, declared.id)
    elif base & types.ANY_INT:
        section.put(spv.OpTypeInt, declared.id, bits, int(base == types.INT))
    elif base == types.FLOAT:
        section.put(spv.OpTypeFloat, declared.id, bits)
    else:
        section.put(spv.OpTypeFloat, declared.id, bits, enumerant("FPEncoding", _ENCODINGS[base]))
    return declared


def of_type(out: Output, type: Type) -> Declared:
    return numeric(out, type.base, type.shape)


def widened(out: Output, type: Declared) -> Declared:
    """The 32-bit type that stands in for a storage-only one."""
    return numeric(out, type.base, shape_of(32, type.shape.components, type.shape.columns))


def widened_bits(type: Declared, packed: int) -> int:
    width, wide = type.shape.bits, 0
    for index in range(type.shape.components * type.shape.columns):
        bits = packed >> width * index & mask(width)
        if type.base == types.FLOAT:
            bits = floats.from_float(32, floats.to_float(width, bits))
        elif type.base == types.INT:
            bits = signed(width, bits) & 0xFFFFFFFF
        wide |= bits << 32 * index
    return wide


def uint(out: Output, value: int) -> int:
    return literal(out, numeric(out, types.UINT, types.SHAPE_32), value)


def literal(out: Output, type: Declared, packed: int) -> int:
    """The constant with these bits, the first component lowest."""
    id = type.constants.get(packed, 0)
    if id:
        return id
    if type.kind == types.SCALAR:
        id = _scalar(out, type, packed, False)
    elif packed == 0:
        id = out.new_id()
        out.declarations.put(spv.OpConstantNull, type.id, id)
    else:
        element = type.element
        step = element.shape.bits * element.shape.components
        parts = [
            literal(out, element, packed >> step * index & mask(step))
            for index in range(type.type.length)
        ]
        id = out.new_id()
        out.declarations.put_result(spv.OpConstantComposite, type.id, id, parts)
    type.constants[packed] = id
    return id


def _scalar(out: Output, type: Declared, bits: int, is_settable: bool) -> int:
    id, width, section = out.new_id(), type.shape.bits, out.declarations
    opcode = spv.OpSpecConstant if is_settable else spv.OpConstant
    if width == 1:
        section.put(opcode - 1 - bits, type.id, id)  # ...True and ...False come just before
    elif width == 64:
        section.put(opcode, type.id, id, bits & 0xFFFFFFFF, bits >> 32)
    elif width < 32 and type.base == types.INT:
        section.put(opcode, type.id, id, signed(width, bits) & 0xFFFFFFFF)
    else:
        section.put(opcode, type.id, id, bits)
    return id


def once(out: Output, opcode: int, type: Declared, operands: list[int]) -> int:
    """A declaration with a type, which is made only if there is none like it."""
    key = (opcode, type.id, tuple(operands))
    id = out.ids.get(key, 0)
    if not id:
        id = out.ids[key] = out.new_id()
        out.declarations.put_result(opcode, type.id, id, operands)
    return id


def undefined(out: Output, type: Declared) -> int:
    return once(out, spv.OpUndef, type, [])


def scalar(out: Output, constant: Constant) -> int:
    """A scalar constant, which may be symbolic."""
    id = out.scalars.get(constant, 0)
    if id:
        return id
    type = of_type(out, constant.type)
    if constant.kind == constants.SPEC:
        id = _scalar(out, type, constant.bits, True)
        out.annotations.put(spv.OpDecorate, id, _SPEC_ID, constant.spec_id)
        out.name(id, constant.name)
    elif constant.kind == constants.EXPRESSION:
        id = _expression(out, constant, type)
    elif constant.kind == constants.UNDEFINED:
        return undefined(out, type)
    elif constant.kind == constants.SIZE_OF:
        from spinir.writer import declare  # which imports this file

        id = declare.size_of(out, constant)
    elif constant.kind == constants.ADDRESS:
        raise Unsupported("error: the address of a variable cannot be written as a constant")
    else:
        return literal(out, type, constant.bits)
    out.scalars[constant] = id
    return id


def _expression(out: Output, constant: Constant, type: Declared) -> int:
    kind, parts = constant.op, constant.parts
    if kind is op.convert_alu_types:
        opcode = spv.OpFConvert
    else:
        spelling = spellings.of_op(kind).choose(out, parts[-1].type.base == types.BOOL)
        if spelling.set_name or spelling.member >= 0:
            raise Unsupported(f"error: SPIR-V cannot apply {kind.name} to constants")
        opcode = spelling.opcode
    return once(out, spv.OpSpecConstantOp, type, [opcode] + [scalar(out, part) for part in parts])
