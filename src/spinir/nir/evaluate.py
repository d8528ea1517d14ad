"""Computes ALU instructions on known values, each packed into one integer as in a load_const."""

from spinir.nir import arithmetic, op, opcode
from spinir.nir.arithmetic import mask
from spinir.nir.ir import Instr
from spinir.nir.opcode import Op
from spinir.nir.types import Shape, Type


def unpack(shape: Shape, packed: int) -> list[int]:
    bits = shape.bits
    return [packed >> bits * i & mask(bits) for i in range(shape.components * shape.columns)]


def pack(bits: int, parts: list[int]) -> int:
    packed = 0
    for index, part in enumerate(parts):
        packed |= (part & mask(bits)) << bits * index
    return packed


def gathers(kind: Op) -> bool:
    """Whether this is one of the vec and mat ops."""
    count = len(kind.sources)
    return kind is op.vec.get(count) or kind is op.mat.get(count)


def convert_component(instr: Instr, bits: int) -> int:
    """One component of a convert_alu_types or a cmat_convert."""
    source, target = instr.attr("src_type"), instr.attr("dest_type")
    assert isinstance(source, Type)
    assert isinstance(target, Type)
    rounding = instr.str_attr("rounding_mode")
    return arithmetic.convert(source, target, bits, rounding, bool(instr.int_attr("saturate")))


def evaluate(instr: Instr, values: list[int]) -> int | None:
    """The result for these sources; None if it is undefined, or the op is compound."""
    kind, bits = instr.op, instr.shape.bits
    if kind.has_evaluator:
        return _each_component(instr, values)
    if kind.traits & opcode.REPACK:
        return values[0]
    if gathers(kind):
        return pack(bits * instr.a.shape.components, values)
    parts = unpack(instr.a.shape, values[0])
    if kind is op.mov:
        return pack(bits, [parts[instr.swizzle(i)] for i in range(instr.shape.components)])
    if kind is op.matrix_column:
        rows = instr.shape.components
        return pack(bits, parts[instr.imm * rows : (instr.imm + 1) * rows])
    if kind is op.convert_alu_types:
        return pack(bits, [convert_component(instr, part) for part in parts])
    if kind is op.vector_extract and values[1] < len(parts):
        return parts[values[1]]
    if kind is op.vector_insert and values[2] < len(parts):
        parts[values[2]] = values[1]
        return pack(bits, parts)
    return None


def _each_component(instr: Instr, values: list[int]) -> int | None:
    kind, shape = instr.op, instr.shape
    width = instr.src(kind.width_source).shape.bits
    packed = 0
    for component in range(shape.components):
        operands = [width]
        for position in range(instr.arity):
            source = instr.src(position).shape
            value = values[position]
            if source.components > 1:
                value = value >> source.bits * component & mask(source.bits)
            operands.append(value)
        if kind.undefined is not None and kind.undefined(*operands):
            return None
        packed |= (kind.evaluate(*operands) & mask(shape.bits)) << shape.bits * component
    return packed


def fold(instr: Instr) -> int | None:
    """The value of an ALU instruction whose sources are all load_const, if it has one."""
    for position in range(instr.arity):
        if not instr.src(position).is_const:
            return None
    return evaluate(instr, [instr.src(position).imm for position in range(instr.arity)])
