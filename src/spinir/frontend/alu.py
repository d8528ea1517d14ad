"""Arithmetic that takes more than a table row: conversions, bitcasts and a few odd shapes."""

from spinir.frontend import aggregates, cooperative, rules, tabled
from spinir.frontend.reader import Reader
from spinir.nir import decorations, op, types
from spinir.nir.ir import Attrs, Instr
from spinir.nir.types import Type
from spinir.spirv import opcodes


def _reading(r: Reader, type: Type, wanted: int) -> Type:
    """The scalar type as which a conversion reads these components, whatever sign they declare."""
    scalar = type if type.kind == types.SCALAR else type.element
    if not scalar.base & (types.ANY_FLOAT if wanted == types.FLOAT else types.ANY_INT):
        r.fail(f"{r.title} cannot convert {r.type_of(3)!r} to {r.type()!r}")
    return scalar if wanted == types.FLOAT else types.numeric(wanted, scalar.shape.bits)


def convert(r: Reader, source_base: int, target_base: int) -> None:
    result = r.type()
    value, found = r.typed_value(3)
    r.end_at(4)
    is_matrix = cooperative.is_matrix(result) and cooperative.is_matrix(found)
    if not is_matrix and (found.kind > types.VECTOR or result.kind > types.VECTOR):
        r.fail(f"{r.title} cannot convert {found!r} to {result!r}")
    if found.length != result.length:
        r.wrong_result(f"{found.shape.components} components")
    source, target = _reading(r, found, source_base), _reading(r, result, target_base)
    special = r.find_decorations(r.id(2))
    is_plain = not (source.base | target.base) & types.ANY_FLOAT & ~types.FLOAT
    attrs = _conversion_attrs(special) if special is not None else None
    if is_plain and not attrs and not is_matrix:
        instr = Instr(op.conversion(source_base, target_base, target.shape.bits), result.shape)
        instr.add_src(value)
        r.define(r.b.add(instr), result)
        return
    kind = op.cmat_convert if is_matrix else op.convert_alu_types
    instr = r.b.emit(kind, [value], result.shape, {"src_type": source, "dest_type": target})
    instr.set_attrs(attrs or {})
    r.define(instr, result)


def _conversion_attrs(found: list[decorations.Decoration]) -> Attrs:
    attrs: Attrs = {}
    for decoration in found:
        if decoration.name == "FPRoundingMode":
            attrs["rounding_mode"] = decoration.operands[0]
        elif decoration.name.startswith("Saturated"):
            attrs["saturate"] = True
    return attrs


def bitcast(r: Reader) -> None:
    """Also the conversions between pointers and integers, which may change the width."""
    b, result = r.b, r.type()
    value, found = r.typed_value(3)
    r.end_at(4)
    if cooperative.is_matrix(result) and cooperative.is_matrix(found):
        if result.element.shape is not found.element.shape:
            r.fail(f"{r.title} cannot change the width of a cooperative matrix's components")
        r.define(b.emit(op.cmat_bitcast, [value], result.shape), result)
        return
    for side in (result, found):
        if side.kind != types.POINTER and (side.kind > types.VECTOR or side.base == types.BOOL):
            r.fail(f"{r.title} cannot convert {found!r} to {result!r}")
    old, new = value.shape, result.shape
    if r.opcode != opcodes.OpBitcast:
        pointer, integer = (
            (found, result) if r.opcode == opcodes.OpConvertPtrToU else (result, found)
        )
        if pointer.kind != types.POINTER or integer.length or not integer.base & types.ANY_INT:
            r.fail(f"{r.title} cannot convert {found!r} to {result!r}")
        value = b.resize(op.u2u, value, new.bits)
    elif r.address_bits and types.POINTER in (found.kind, result.kind):
        value = _through_address(r, value, found, result)
    elif old.bits * old.components != new.bits * new.components:
        r.fail(f"OpBitcast cannot change the size: {found!r} and {result!r} differ")
    aggregates.define_plain(r, b.bitcast(value, new), result)


def _through_address(r: Reader, value: Instr, found: Type, result: Type) -> Instr:
    """A kernel's pointers all have the size of an address, though their modes' derefs may not."""
    b, number = r.b, result if found.kind == types.POINTER else found
    if number.kind == types.POINTER:
        return b.resize(op.u2u, value, result.shape.bits)
    if number.shape.bits * number.shape.components != r.address_bits:
        r.fail(f"OpBitcast cannot change the size: {found!r} and {result!r} differ")
    if number is result:
        return b.resize(op.u2u, value, r.address_bits)
    return b.resize(op.u2u, b.bitcast(value, types.shape_of(r.address_bits)), result.shape.bits)


def vector_times_scalar(r: Reader) -> None:
    result = r.type()
    if result.kind != types.VECTOR or result.base != types.FLOAT:
        r.wrong_result("a float vector")
    r.expect(3, result)
    r.expect(4, result.element)
    r.define(r.b.fmul(r.value(3), r.value(4)), result)


def dot(r: Reader) -> None:
    if r.type().base == types.BFLOAT:
        r.define(rules.emit(r, rules.only(op.bfdot), r.type(), [3, 4]), r.type())
    else:
        _by_table(r, list(range(3, r.count)))


def integer_dot(r: Reader) -> None:
    """A last operand says that scalars are packed, which their being scalars says too."""
    is_packed = r.type_of(3).kind == types.SCALAR
    if is_packed and r.type_of(3).shape.bits != 32:
        r.wrong_type(3, "a vector or a 32-bit integer")
    _by_table(r, list(range(3, r.count - int(is_packed))))


def fused_multiply_add(r: Reader) -> None:
    _by_table(r, list(range(3, r.count)))
    r.value(2).set_attrs({"fused": True})


def bit_count(r: Reader) -> None:
    result, value = r.type(), r.numbers(3, types.ANY_INT)
    if not result.base & types.ANY_INT or result.shape.components != value.shape.components:
        r.wrong_result("an integer for each component")
    r.define(r.b.resize(op.u2u, r.b.bit_count(value), result.shape.bits), result)


def _by_table(r: Reader, positions: list[int]) -> None:
    rule = rules.for_opcode(r.opcode)
    assert rule is not None
    tabled.translate_operands(r, rule, positions)
