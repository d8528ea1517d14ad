"""Constants. Operations on specialisation constants are taken apart into scalar expressions."""

from typing import Final

from spinir.frontend import rules
from spinir.frontend.reader import Reader
from spinir.limits import MAX_CONSTANT_DEPTH
from spinir.nir import constants, decorations, op, types
from spinir.nir.constants import Constant
from spinir.nir.ir import Instr
from spinir.nir.types import Type
from spinir.spirv import opcodes

_MOST_PARTS: Final = 0xFFFF


def declare_number(r: Reader) -> None:
    type = r.type()
    r.define_entity(Constant(constants.LITERAL, type, _number(r, type)), type)


def declare(r: Reader) -> bool:
    """Read the instruction at hand if it declares any other constant."""
    opcode = r.opcode
    if opcode == opcodes.OpConstantComposite or opcode == opcodes.OpSpecConstantComposite:
        made = _composite(r)
    elif opcode == opcodes.OpSpecConstantOp:
        made = _operation(r)
    elif opcode == opcodes.OpSpecConstant:
        made = _settable(r, _number(r, r.type()))
    elif opcode == opcodes.OpConstantTrue or opcode == opcodes.OpConstantFalse:
        r.expect_result(types.BOOL_TYPE)
        made = constants.literal(types.BOOL_TYPE, int(opcode == opcodes.OpConstantTrue))
    elif opcode == opcodes.OpSpecConstantTrue or opcode == opcodes.OpSpecConstantFalse:
        r.expect_result(types.BOOL_TYPE)
        made = _settable(r, int(opcode == opcodes.OpSpecConstantTrue))
    elif opcode == opcodes.OpConstantNull or opcode == opcodes.OpUndef:
        if r.type().kind == types.VOID:
            r.wrong_result("a value")
        is_null = opcode == opcodes.OpConstantNull
        made = constants.null(r.type()) if is_null else Constant(constants.UNDEFINED, r.type())
    elif (
        opcode == opcodes.OpConstantCompositeReplicateEXT
        or opcode == opcodes.OpSpecConstantCompositeReplicateEXT
    ):
        made = _replicated(r)
    else:
        return False
    r.define_entity(made, r.type() if opcode == opcodes.OpSpecConstantOp else made.type)
    return True


def _number(r: Reader, type: Type) -> int:
    if type.kind != types.SCALAR or type.base == types.BOOL:
        r.wrong_result("a numeric scalar")
    bits = type.shape.bits
    if bits == 64:
        r.end_at(5)
        return r.word(3) | r.word(4) << 32
    r.end_at(4)
    return r.word(3) if bits == 32 else r.word(3) & ((1 << bits) - 1)


def _settable(r: Reader, default: int) -> Constant:
    id = r.id(2)
    spec_id = decorations.number(r.decorations_of(id), "SpecId")
    if spec_id < 0:
        return constants.literal(r.type(), default)  # no host can reach it
    made = constants.spec(r.type(), default, spec_id, r.names.get(id, ""))
    r.shader.spec_constants.append(made)
    return made


def _composite(r: Reader) -> Constant:
    type = r.type()
    if type.kind == types.OPAQUE:
        return _replicated(r)
    if type.kind == types.SCALAR or type.kind > types.STRUCT:
        r.wrong_result("a composite")
    if type.length != r.count - 3 and type.symbolic_length is None:
        r.fail(f"{type!r} has {type.length} parts, but {r.count - 3} are given")
    parts: list[Constant] = []
    for position in range(3, r.count):
        part = r.constant(position)
        wanted = type.part(position - 3)
        if part.type is not wanted:
            r.expect(position, wanted)
        parts.append(part)
    return constants.composite(type, parts)


def _replicated(r: Reader) -> Constant:
    type = r.type()
    is_matrix = type.kind == types.OPAQUE and type.element.kind == types.SCALAR
    if not is_matrix and not types.VECTOR <= type.kind <= types.STRUCT:
        r.wrong_result("a composite")
    r.end_at(4)
    for index in range(type.length if type.kind == types.STRUCT else 1):
        r.expect(3, type.part(index))
    return constants.composite(type, [r.constant(3)], constants.SPLAT)


def _operation(r: Reader) -> Constant:
    opcode, type = r.word(3), r.type()
    for decoration in r.decorations_of(r.id(2)):
        if decoration.name == "FPRoundingMode" or decoration.name.startswith("Saturated"):
            r.refuse(f"{decoration.name} on a specialisation constant")
    if opcode == opcodes.OpCompositeExtract:
        made = r.constant(4)
        for position in range(5, r.count):
            made = made.part(_index(r, made, position))
    elif opcode == opcodes.OpCompositeInsert:
        made = _inserted(r, r.constant(5), 6)
    elif opcode == opcodes.OpVectorShuffle:
        made = _shuffled(r, type)
    elif opcode in (opcodes.OpCooperativeMatrixLengthKHR, opcodes.OpCooperativeMatrixLengthNV):
        if r.type(4).kind != types.OPAQUE or r.type(4).name != types.COOPMAT:
            r.wrong_kind(4, "a cooperative matrix type")
        made = constants.size_of(types.UINT_TYPE, r.type(4))
    elif opcode == opcodes.OpSelect:
        r.expect(5, type)
        r.expect(6, type)
        made = _selected(r, r.constant(4), r.constant(5), r.constant(6))
    else:
        made = _computed(r, opcode, type)
    if made.type is not type:
        r.expect_result(made.type)
    if made.depth > MAX_CONSTANT_DEPTH:
        r.lack(f"specialisation constants are computed more than {MAX_CONSTANT_DEPTH} steps deep")
    return made


def _index(r: Reader, whole: Constant, position: int) -> int:
    index = r.word(position)
    if whole.type.kind == types.SCALAR or whole.type.kind > types.STRUCT:
        r.fail(f"{whole.type!r} has no parts")
    if index >= whole.length:
        r.fail(f"index {index} is out of range for {whole.type!r}")
    return index


def _parts(r: Reader, whole: Constant) -> list[Constant]:
    if whole.length > _MOST_PARTS:
        r.refuse(f"computing on a constant of more than {_MOST_PARTS:,} parts")
    return [whole.part(index) for index in range(whole.length)]


def _inserted(r: Reader, whole: Constant, position: int) -> Constant:
    if position == r.count:
        r.expect(4, whole.type)
        return r.constant(4)
    index = _index(r, whole, position)
    parts = _parts(r, whole)
    parts[index] = _inserted(r, parts[index], position + 1)
    return constants.composite(whole.type, parts)


def _shuffled(r: Reader, type: Type) -> Constant:
    if type.kind != types.VECTOR or type.length != r.count - 6:
        r.wrong_result(f"a vector of {r.count - 6}")
    choices: list[Constant] = []
    for position in (4, 5):
        if r.type_of(position).kind != types.VECTOR or r.type_of(position).element != type.element:
            r.wrong_type(position, f"a vector of {type.element!r}")
        choices += _parts(r, r.constant(position))
    parts: list[Constant] = []
    for position in range(6, r.count):
        index = r.word(position)
        if index >= len(choices) and index != 0xFFFFFFFF:
            r.fail(f"component {index} is out of range")
        parts.append(choices[index] if index < len(choices) else constants.null(type.element))
    return constants.composite(type, parts)


def _count_scalars(type: Type, known: dict[Type, int]) -> int:
    if type.kind == types.STRUCT:
        if type not in known:
            known[type] = sum([_count_scalars(member.type, known) for member in type.members]) + 1
        return known[type]
    return type.length * _count_scalars(type.element, known) if type.length else 1


def _selected(r: Reader, test: Constant, a: Constant, b: Constant) -> Constant:
    type = a.type
    is_vector = test.type.kind == types.VECTOR
    if test.type.base != types.BOOL or (is_vector and test.type.length != type.shape.components):
        r.wrong_type(4, "a boolean for each component")
    if type.kind == types.SCALAR:
        return constants.expression(type, op.bcsel, [test, a, b])
    if _count_scalars(type, {}) > _MOST_PARTS:
        r.refuse(f"computing on a constant of more than {_MOST_PARTS:,} parts")
    if type.kind > types.STRUCT or type.symbolic_length is not None:
        r.refuse(f"selecting between constants of {type!r}")
    parts = [
        _selected(r, test.part(index) if is_vector else test, part, b.part(index))
        for index, part in enumerate(_parts(r, a))
    ]
    return constants.composite(type, parts)


def _converted(r: Reader, source: Constant, type: Type) -> Constant:
    if not source.type.base & types.ANY_FLOAT or source.type.kind == types.MATRIX:
        r.wrong_type(4, "a float scalar or vector")
    if (
        not type.base & types.ANY_FLOAT
        or type.kind != source.type.kind
        or type.length != source.length
    ):
        r.wrong_result("a float for each component")
    if type.kind == types.VECTOR:
        parts = [_converted(r, part, type.element) for part in _parts(r, source)]
        return constants.composite(type, parts)
    is_plain = type.base == source.type.base == types.FLOAT
    kind = op.f2f[type.shape.bits] if is_plain else op.convert_alu_types
    return constants.expression(type, kind, [source])


def _computed(r: Reader, opcode: int, type: Type) -> Constant:
    if opcode == opcodes.OpFConvert:
        return _converted(r, r.constant(4), type)
    rule = rules.for_opcode(opcode)
    if rule is None or rule.members or not rule.ops[0].has_evaluator:
        from spinir.frontend import kernel_constants

        return kernel_constants.operation(r, opcode)
    operands = [r.constant(position) for position in range(4, r.count)]
    kind = rule.ops[0]
    if len(operands) != 2 or not rule.fits_plainly(type, operands[0].type, operands[1].type):
        stand_ins = [Instr(op.undefined, operand.type.shape) for operand in operands]
        kind = rules.choose(r, rule, type, stand_ins, list(range(4, r.count))).op
    if rule.swapped:
        operands.reverse()
    if type.kind == types.SCALAR:
        return constants.expression(type, kind, operands)
    parts: list[Constant] = []
    for index in range(type.length):
        scalars = [
            each if each.type.kind == types.SCALAR else each.part(index) for each in operands
        ]
        parts.append(constants.expression(type.element, kind, scalars))
    return constants.composite(type, parts)
