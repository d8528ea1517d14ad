"""Constants outside functions: initialisers, array lengths and specialisation constants."""

from __future__ import annotations

from typing import Final, final

from spinir.nir import arithmetic, types
from spinir.nir.opcode import Op
from spinir.nir.types import Type

LITERAL: Final = 0  # a scalar
SPEC: Final = 1  # a scalar that the host may set
EXPRESSION: Final = 2  # a scalar: `op` applied to `parts`
COMPOSITE: Final = 3  # `parts`, one for each part of the type
SPLAT: Final = 4  # the one entry of `parts`, in every part of the type
NULL: Final = 5  # all zeros
UNDEFINED: Final = 6
# Integers that stay symbolic, since only the driver knows them.
SIZE_OF: Final = 7  # a descriptor's bytes, or the components in an invocation's part of a matrix
ADDRESS: Final = 8  # the address of the kernel's variable that is decorated Symbol(`symbol`)
SYMBOL: Final = "Symbol"


@final
class Constant:
    """An immutable typed constant. Only scalars are computed, so folding never meets a vector."""

    op: Op  # EXPRESSION
    parts: list[Constant]  # EXPRESSION, COMPOSITE, SPLAT
    subject: Type  # SIZE_OF: the type of that descriptor or matrix
    symbol: int  # ADDRESS

    def __init__(self, kind: int, type: Type, bits: int = 0) -> None:
        self.kind = kind
        self.type = type
        self.bits = bits  # of a scalar; if it is symbolic, with every default in place
        self.symbolic = False  # whether it hangs on a specialisation constant
        self.depth = 0  # of the expressions under it
        self.spec_id = -1
        self.name = ""

    @property
    def length(self) -> int:
        """How many parts it has, which a symbolic array length need not agree with."""
        return len(self.parts) if self.kind == COMPOSITE else self.type.length

    def part(self, index: int) -> Constant:
        if self.kind == COMPOSITE:
            return self.parts[index]
        if self.kind == SPLAT:
            return self.parts[0]
        part = self.type.part(index)
        if self.kind == NULL:
            return null(part)
        return Constant(UNDEFINED, part)

    def packed(self) -> int:
        """All the bits of a scalar, vector or matrix, with the first component lowest."""
        if self.kind not in (COMPOSITE, SPLAT):
            return self.bits
        shape = self.type.element.shape
        step = shape.bits * shape.components
        bits = 0
        for index in range(self.type.length):
            bits |= self.part(index).packed() << step * index
        return bits

    def __repr__(self) -> str:
        return f"<Constant {self.type!r} {self.name or self.bits}>"


def literal(type: Type, bits: int) -> Constant:
    return Constant(LITERAL, type, bits)


def uint(value: int) -> Constant:
    return Constant(LITERAL, types.UINT_TYPE, value)


def null(type: Type) -> Constant:
    return Constant(LITERAL if type.kind == types.SCALAR else NULL, type)


def spec(type: Type, default: int, spec_id: int, name: str) -> Constant:
    made = Constant(SPEC, type, default)
    made.symbolic = True
    made.spec_id = spec_id
    made.name = name
    return made


def size_of(type: Type, subject: Type) -> Constant:
    made = Constant(SIZE_OF, type)
    made.symbolic = True
    made.subject = subject
    return made


def address(symbol: int) -> Constant:
    made = Constant(ADDRESS, types.numeric(types.UINT, 64))
    made.symbolic = True
    made.symbol = symbol
    return made


def composite(type: Type, parts: list[Constant], kind: int = COMPOSITE) -> Constant:
    made = Constant(kind, type)
    made.parts = parts
    for part in parts:
        if part.symbolic:
            made.symbolic = True
            made.depth = max(made.depth, part.depth + 1)
    return made


def expression(type: Type, op: Op, operands: list[Constant]) -> Constant:
    """Apply an ALU op to scalars. The result is a literal unless an operand is symbolic."""
    width = operands[op.width_source].type.shape.bits
    if len(operands) == 2:  # by far the most, and unpacking a list would be the slow part
        result = op.evaluate(width, operands[0].bits, operands[1].bits)
    elif op.has_evaluator:
        result = op.evaluate(width, *[operand.bits for operand in operands])
    else:  # convert_alu_types, for which the types say it all
        result = arithmetic.convert(operands[0].type, type, operands[0].bits, "", False)
    made = composite(type, operands, EXPRESSION)
    made.op = op
    made.bits = result & ((1 << type.shape.bits) - 1)
    return made if made.symbolic else literal(type, made.bits)
