"""Holds instructions against the signatures of their ops."""

from typing import Final

from spinir.nir import opcode
from spinir.nir.ir import Instr
from spinir.nir.opcode import FREE, Op, Slot, extent
from spinir.nir.types import NO_VALUE, Shape, shape_of

FITS: Final = -2
RESULT: Final = -1


def _bound(instr: Instr, capital: int) -> int:
    """The size that a capital takes from the first source that mentions it, or 0."""
    for position, slot in enumerate(instr.op.sources):
        if slot.bits == capital:
            return instr.src(position).shape.bits
        if slot.components == capital:
            return instr.src(position).shape.components
        if slot.columns == capital:
            return instr.src(position).shape.columns
    return 0


def wanted(instr: Instr, size: int) -> int:
    """What one size of a slot comes to in this instruction; 0 if it may be anything."""
    return size if size >= FREE else _bound(instr, size)


def _fits(instr: Instr, slot: Slot, value: Instr) -> bool:
    shape = value.shape
    if not slot.is_numeric:
        return value.op.kind == opcode.DEREF if slot.is_pointer else shape is not NO_VALUE
    bits = shape.bits
    if bits < 16 and (bits == 0 or slot.letter == "f" or (bits == 1 and slot.letter in "inu")):
        return False
    for axis in range(3):
        size = wanted(instr, slot.size(axis))
        if size != FREE and size != extent(shape, axis):
            return False
    return True


def takes(op: Op, count: int) -> bool:
    return count == len(op.sources) or (op.variadic and count > len(op.sources))


def misfit(instr: Instr) -> int:
    """The first source with a wrong shape, else RESULT or FITS. The count must be right."""
    op = instr.op
    for position, slot in enumerate(op.sources):
        if not _fits(instr, slot, instr.src(position)):
            return position
    result = op.result
    if result is None:
        return FITS if instr.shape is NO_VALUE else RESULT
    return FITS if _fits(instr, result, instr) else RESULT


def result_shape(instr: Instr) -> Shape:
    """The shape that follows from the sources. A width that does not follow is 32."""
    result = instr.op.result
    if result is None:
        return NO_VALUE
    if instr.op.same_shape:
        return instr.a.shape
    components = wanted(instr, result.components)
    assert components, f"{instr.op.name} needs to be told its shape"
    return shape_of(wanted(instr, result.bits) or 32, components, wanted(instr, result.columns))


def describe(instr: Instr, slot: Slot) -> str:
    """Say what a slot needs, as in "a 32-bit float vector of 3"."""
    if not slot.is_numeric:
        return "a pointer" if slot.is_pointer else "a value"
    kinds = {"f": "float", "b": "boolean", "z": "integer or boolean", "t": "numeric"}
    kind = kinds.get(slot.letter, "integer")
    bits, rows = wanted(instr, slot.bits), wanted(instr, slot.components)
    if bits > 1:
        kind = f"{bits}-bit {kind}"
    if slot.columns != 1:
        kind += " matrix"
        if rows and wanted(instr, slot.columns):
            kind += f" of {wanted(instr, slot.columns)} columns and {rows} rows"
    else:
        kind += " scalar" if rows == 1 else f" vector of {rows}" if rows else " scalar or vector"
    return f"an {kind}" if kind[0] in "i8" else f"a {kind}"
