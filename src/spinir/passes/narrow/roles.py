"""Which narrow values are integers. Values have no types, so only their uses can tell."""

from __future__ import annotations

from typing import Final, final

from spinir.nir import cfg, op, opcode, types
from spinir.nir.ir import Function, Instr
from spinir.nir.opcode import Slot
from spinir.nir.types import Type
from spinir.passes.subgroups import moves, scans

RESULT: Final = -1  # as a position among sources

# What an instruction makes of a value.
UNSIGNED: Final = 0
SIGNED: Final = 1
FOREIGN: Final = 2  # a float, or something that must keep its width
MOVED: Final = 3  # a source that becomes the result, or a part of it
BITS: Final = 4  # anything will do

_MOVES: Final = frozenset(
    [op.mov, op.bcsel, op.vector_extract, op.vector_insert, *op.vec.values()]
    + moves.READS
    + moves.SHUFFLES
    + [op.quad_swizzle_amd, op.masked_swizzle_amd, op.write_invocation_amd]
)
# Their slots take either sign, as SPIR-V's types may have.
_READ_AS_SIGNED: Final = (op.ilt, op.ige, op.ifind_msb)


def role(instr: Instr, position: int) -> int:
    kind = instr.op
    if kind.kind == opcode.PHI:
        return MOVED
    if kind.kind == opcode.LOAD_CONST or kind.kind == opcode.UNDEF or kind.traits & opcode.REPACK:
        return BITS
    if kind.kind == opcode.DEREF:
        return SIGNED
    if kind is op.load_deref or kind is op.store_deref:
        return _of_type(instr.a.type)
    if kind is op.load_spec_const:
        return _of_type(instr.constant.type)
    if kind is op.convert_alu_types:
        type = instr.attrs["dest_type" if position == RESULT else "src_type"]
        assert isinstance(type, Type)
        return FOREIGN if instr.attr("saturate") and position == RESULT else _of_type(type)
    if kind in scans.SCANS:
        is_float = instr.str_attr("reduction_op")[0] == "f"
        return FOREIGN if is_float else SIGNED if scans.is_signed(instr) else UNSIGNED
    if kind in _READ_AS_SIGNED or (position == 0 and kind in (op.ishr, op.ibitfield_extract)):
        return SIGNED
    slot = kind.result if position == RESULT else _slot(instr, position)
    letter = "" if slot is None else slot.letter
    if letter == "t" and kind in _MOVES:
        return MOVED
    if letter == "i" or (letter == "n" and kind.kind != opcode.ALU):
        return SIGNED
    return UNSIGNED if letter in ("u", "n", "z") else FOREIGN


def _slot(instr: Instr, position: int) -> Slot | None:
    slots = instr.op.sources
    return slots[position] if position < len(slots) else None


def _of_type(type: Type) -> int:
    return SIGNED if type.base == types.INT else UNSIGNED if type.base == types.UINT else FOREIGN


def is_literal(value: Instr) -> bool:
    return value.op.kind == opcode.LOAD_CONST or value.op.kind == opcode.UNDEF


@final
class Classes:
    """Values that are moved into one another form a class, which has one width.

    It stays narrow if something takes it as a float, and nothing as an integer.
    """

    def __init__(self, function: Function, widths: list[int]) -> None:
        self._parents: dict[Instr, Instr] = {}
        evidence: list[tuple[Instr, int]] = []
        for instr in cfg.instructions(function):
            for position in range(RESULT, instr.arity):
                value = instr if position == RESULT else instr.src(position)
                if value.shape.bits in widths and not is_literal(value):
                    found = role(instr, position)
                    if found != MOVED:
                        evidence.append((value, found))
                    elif self._root(value) is not self._root(instr):
                        self._parents[self._root(value)] = self._root(instr)
        integers = {self._root(value) for value, found in evidence if found <= SIGNED}
        self._kept = {self._root(value) for value, found in evidence if found == FOREIGN} - integers

    def _root(self, value: Instr) -> Instr:
        root = value
        while root in self._parents:
            root = self._parents[root]
        while value is not root:
            above = self._parents[value]
            self._parents[value] = root
            value = above
        return root

    def stays_narrow(self, value: Instr) -> bool:
        return self._root(value) in self._kept
