"""The values that dominate the cursor, and a table that finds an equal one among them."""

from __future__ import annotations

from typing import Final, final

from spinir.nir import op, opcode
from spinir.nir.constants import UNDEFINED, Constant
from spinir.nir.ir import Instr
from spinir.nir.types import NO_VALUE, SHAPE_1, Shape

_NOTHING: Final = Instr(op.undefined, NO_VALUE)
_MAX_PROBES: Final = 8


@final
class Values:
    """A stack of instructions, each with its place on it in `Instr.index`.

    Leaving a scope only cuts the stack. An entry of the table that is no longer on the stack
    counts as empty, which linear probing allows because entries leave in reverse order.

    Values without sources are not on the stack. They are pooled, at the end of the entry block.
    """

    def __init__(self, entry: list[Instr]) -> None:
        self.instrs = entry  # the block at the cursor
        self.block_start = 0  # the height of the stack when that block began
        self.progress = False
        self._entry = entry
        self._stack: list[Instr] = []
        self._table = [_NOTHING] * 128
        self._constants: dict[int, Instr] = {}
        self._named: dict[object, Instr] = {}
        self._pooled = 0
        self._assumed: list[Instr] = []
        self._assumed_at: list[int] = []

    # Scopes

    @property
    def height(self) -> int:
        return len(self._stack)

    def dominates(self, instr: Instr) -> bool:
        index = instr.index
        return 0 <= index < len(self._stack) and self._stack[index] is instr

    def cut(self, height: int) -> None:
        """Forget all that was added or assumed since the stack had this height."""
        while len(self._stack) > height:
            self._stack.pop()
        while self._assumed and self._assumed_at[-1] >= height:
            self._assumed_at.pop()
            self._assumed.pop().forward = None

    def assume(self, condition: Instr, truth: bool) -> None:
        """Let a condition stand for a constant until its scope is cut."""
        condition.forward = _TRUE if truth else _FALSE
        self._assumed.append(condition)
        self._assumed_at.append(len(self._stack))
        self._stack.append(_NOTHING)

    def resolve(self, value: Instr) -> Instr:
        """The value that stands for this one at the cursor."""
        while value.forward is not None:
            value = value.forward
        if value is _TRUE or value is _FALSE:
            self.progress = True
            return self.constant(SHAPE_1, value.imm)
        return value

    # Adding instructions

    def add(self, instr: Instr) -> Instr:
        instr.index = len(self._stack)
        self._stack.append(instr)
        self.instrs.append(instr)
        return instr

    def add_unless_known(self, instr: Instr) -> Instr:
        """An equal instruction that dominates the cursor, or else this one, added."""
        if len(self._stack) * 2 > len(self._table):
            self._grow()
        slot = self._slot(instr)
        known = self._table[slot]
        if self.dominates(known) and _equal(known, instr):
            # Invocations that ran one together in another block may not all be here.
            if known.op.traits & opcode.CONVERGENT == 0 or known.index >= self.block_start:
                return known
        self._table[slot] = instr
        return self.add(instr)

    def _slot(self, instr: Instr) -> int:
        """Where an equal instruction is, or where this one should go."""
        table = self._table
        mask = len(table) - 1
        slot = _hash(instr) & mask
        for _ in range(_MAX_PROBES):
            known = table[slot]
            if not self.dominates(known) or _equal(known, instr):
                break
            slot = (slot + 1) & mask
        return slot

    def _grow(self) -> None:
        self._table = [_NOTHING] * (4 << self.height.bit_length())
        for instr in self._stack:
            if instr.op.traits & opcode.REORDERABLE or instr.op is op.load_deref:
                self._table[self._slot(instr)] = instr

    # The pool

    def constant(self, shape: Shape, packed: int) -> Instr:
        key = _constant_key(shape, packed)
        known = self._constants.get(key)
        if known is None:
            known = self._constants[key] = self._enter(Instr(op.load_const, shape))
            known.imm = packed
        return known

    def of_constant(self, constant: Constant) -> Instr:
        shape = constant.type.shape
        if constant.kind == UNDEFINED:
            return self.pooled(Instr(op.undefined, shape))
        if not constant.symbolic and shape.opaque is None:
            return self.constant(shape, constant.packed())
        load = Instr(op.load_spec_const, shape)
        load.set_attrs({"constant": constant})
        return self.pooled(load)

    def pooled(self, instr: Instr) -> Instr:
        """The one copy of a load_const, an undefined, a load_spec_const or a deref_var."""
        if instr.op is op.load_const:
            known = self._constants.setdefault(_constant_key(instr.shape, instr.imm), instr)
        elif instr.op is op.deref_var:
            known = self._named.setdefault(instr.var, instr)
        else:
            known = self._named.setdefault(
                instr.constant if instr.has_attrs else instr.shape, instr
            )
        return self._enter(instr) if known is instr else known

    def _enter(self, instr: Instr) -> Instr:
        self._pooled += 1
        instr.index = -self._pooled
        self._entry.append(instr)
        self.progress |= self.instrs is not self._entry
        return instr


def _truth(bit: int) -> Instr:
    marker = Instr(op.load_const, SHAPE_1)
    marker.imm = bit
    return marker


# What assumed conditions lead to. A real constant is made only if one is used.
_FALSE: Final = _truth(0)
_TRUE: Final = _truth(1)


def _constant_key(shape: Shape, packed: int) -> int:
    return packed << 16 | shape.bits << 8 | shape.components << 3 | shape.columns


def _hash(instr: Instr) -> int:
    """The same whichever way round the first two sources are."""
    code = instr.op.index * 37 + (instr.imm & 0xFFFF) * 11
    arity = instr.arity
    if arity > 0:
        code += _scatter(instr.a)
    if arity > 1:
        code += _scatter(instr.b)
    for position in range(2, arity):
        code += _scatter(instr.src(position)) >> 1
    return code


def _scatter(value: Instr) -> int:
    spread = (value.index & 0xFFFFF) * 40503
    return spread ^ spread >> 11


def _equal(one: Instr, other: Instr) -> bool:
    arity = one.arity
    if one.op is not other.op or arity != other.arity or one.shape is not other.shape:
        return False
    if arity > 0 and (one.a is not other.a or (arity > 1 and one.b is not other.b)):
        if one.op.traits & opcode.COMMUTATIVE == 0 or one.a is not other.b or one.b is not other.a:
            return False
    for position in range(2, arity):
        if one.src(position) is not other.src(position):
            return False
    if one.imm != other.imm or one.flags != other.flags or one.has_attrs != other.has_attrs:
        return False
    if one.op is op.deref_cast and (one.type is not other.type or one.mode is not other.mode):
        return False
    return not one.has_attrs or one.attrs == other.attrs
