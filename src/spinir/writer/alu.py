"""Arithmetic that takes more than a table row: conversions, bitcasts and a few short forms."""

from spinir.nir import floats, op, types
from spinir.nir.arithmetic import mask
from spinir.nir.evaluate import pack
from spinir.nir.ir import Instr
from spinir.nir.types import Type
from spinir.spirv import opcodes as spv
from spinir.writer import composites, declare, decorate, idioms, numbers, spellings, tabled
from spinir.writer.output import Declared
from spinir.writer.spellings import ADDRESS, ANYTHING
from spinir.writer.writer import Writer


def _is_repeated(value: Instr) -> bool:
    if not value.is_const:
        return idioms.is_splat(value)
    return value.imm >> value.shape.bits == value.imm & mask(
        value.shape.bits * (value.shape.components - 1)
    )


def multiply(w: Writer, instr: Instr) -> None:
    vector, factor = instr.a, instr.b
    if instr.shape.components > 1 and not _is_repeated(factor):
        vector, factor = factor, vector
    if instr.shape.components == 1 or not _is_repeated(factor):
        tabled.alu(w, instr, spellings.of_op(op.fmul))
        return
    type = numbers.numeric(w.out, types.FLOAT, instr.shape)
    scalar = composites.first_component(w, factor, type.element)
    w.define(instr, type, w.add(spv.OpVectorTimesScalar, type, w.operand(vector, type), scalar))


def fused_multiply_add(w: Writer, instr: Instr) -> None:
    form = spellings.of_op(op.ffma)
    tabled.write_as(w, instr, form, form.spellings[int(bool(instr.attr("fused")))])


def compare(w: Writer, instr: Instr) -> None:
    """`ieq` and `ine`, which are also how pointers are compared."""
    for source in (instr.a, instr.b):
        type = w.type_of(source) if not source.is_const else None
        if type is not None and type.kind == types.POINTER:
            if type.storage_class != declare.PHYSICAL:
                opcode = spv.OpPtrEqual if instr.op is op.ieq else spv.OpPtrNotEqual
                a, b, result = (
                    w.operand(instr.a, type),
                    w.operand(instr.b, type),
                    w.result_type(instr),
                )
                w.define(instr, result, w.add(opcode, result, a, b))
                return
    tabled.alu(w, instr, spellings.of_op(instr.op))


def from_boolean(w: Writer, instr: Instr) -> None:
    shape, form = instr.shape, spellings.of_op(instr.op)
    type = w.result_type(instr, form.result)
    if type.is_storage_only:
        type = numbers.widened(w.out, type)
    one = floats.from_float(shape.bits, 1.0) if type.base == types.FLOAT else 1
    yes = w.literal(shape, pack(shape.bits, [one] * shape.components), type)
    test = w.any_of(instr.a, types.BOOL)
    w.define(instr, type, w.add(spv.OpSelect, type, test, yes, w.literal(shape, 0, type)))


def resize(w: Writer, instr: Instr) -> None:
    """`i2i`, `u2u` and `f2f`. An integer may also be cut from an address, or become one."""
    source, form = instr.a, spellings.of_op(instr.op)
    old, new = source.shape.bits, instr.shape.bits
    is_float, is_signed = form.result == types.FLOAT, form.result == types.ANY_INT
    if old == new:
        type = w.type_of(source, form.sources[0])
        w.alias(instr, type, w.operand(source, type))
    elif is_float or (is_signed and old < new):
        tabled.alu(w, instr, form)
    elif old < new:
        type = w.result_type(instr, types.UINT if w.out.has("Int64") else types.UINT | ADDRESS)
        opcode = spv.OpConvertUToPtr if type.kind == types.POINTER else spv.OpUConvert
        w.define(instr, type, w.add(opcode, type, w.any_of(source, types.ANY_INT)))
    else:
        held = w.type_of(source, types.ANY_INT | ADDRESS)
        type = w.result_type(instr, types.UINT if held.kind == types.POINTER else types.ANY_INT)
        opcode = spv.OpSConvert if type.base == types.INT else spv.OpUConvert
        if held.kind == types.POINTER:
            opcode = spv.OpConvertPtrToU
        w.define(instr, type, w.add(opcode, type, w.operand(source, held)))


def _conversion(source: Type, target: Type) -> int:
    if source.base & types.ANY_FLOAT:
        if target.base & types.ANY_FLOAT:
            return spv.OpFConvert
        return spv.OpConvertFToS if target.base == types.INT else spv.OpConvertFToU
    if target.base & types.ANY_FLOAT:
        return spv.OpConvertSToF if source.base == types.INT else spv.OpConvertUToF
    is_signed = (source if source.shape.bits < target.shape.bits else target).base == types.INT
    return spv.OpSConvert if is_signed else spv.OpUConvert


def convert(w: Writer, instr: Instr) -> None:
    """`convert_alu_types` and `cmat_convert`, whose const indices name the types."""
    out, source, target = w.out, instr.attrs["src_type"], instr.attrs["dest_type"]
    assert isinstance(source, Type) and isinstance(target, Type)
    opcode = _conversion(source, target)
    id = w.any_of(instr.a, types.ANY_INT if source.base & types.ANY_INT else source.base)
    type: Declared = w.result_type(instr, types.UINT if opcode == spv.OpUConvert else target.base)
    id = w.add(opcode, type, id)
    w.define(instr, type, id)
    rounding = instr.str_attr("rounding_mode")
    if rounding:
        decorate.mark(out, id, "FPRoundingMode", decorate.literal("FPRoundingMode", rounding))
    if instr.attr("saturate"):
        if not target.base & (types.E4M3 | types.E5M2):
            w.refuse(f"a saturating conversion to {target!r}")
        decorate.mark(out, id, "SaturatedToLargestFloat8NormalConversionEXT")


def repack(w: Writer, instr: Instr) -> None:
    """Addresses can only be cast to and from integers, and other addresses."""
    source = instr.a
    type = w.result_type(instr)
    old = w.type_of(source, types.ANY_INT if type.kind == types.POINTER else ANYTHING)
    if old.kind == types.POINTER:
        type = w.result_type(instr, types.ANY_INT)
    if source.shape is instr.shape:
        w.alias(instr, old, w.operand(source, old))
    else:
        w.define(instr, type, w.add(spv.OpBitcast, type, w.operand(source, old)))
