"""The language of the algebraic rules, and their matcher."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, final

from spinir.nir import floats, ir, op, opcode
from spinir.nir.ir import Instr
from spinir.nir.opcode import Op
from spinir.nir.types import NO_VALUE, Shape

# Kinds of pattern.
VARIABLE: Final = 0  # any value, the same wherever it stands
CONSTANT: Final = 1  # a variable that is a load_const, each of whose components passes `test`
LITERAL: Final = 2  # `number` in every component
APPLY: Final = 3  # `op` of `operands`

# The guarantees about floats that a rule may give up.
NAN: Final = 1
INF: Final = 2
SIGNED_ZERO: Final = 4

MAX_VARIABLES: Final = 4
UNBOUND: Final = Instr(op.undefined, NO_VALUE)


@final
class Pattern:
    op: Op
    number: int | float  # True and False match only booleans

    def __init__(self, kind: int, variable: int = 0) -> None:
        self.kind = kind
        self.variable = variable
        self.operands: list[Pattern] = []
        self.test: Callable[[int, int], bool] | None = None
        self._packed: dict[Shape, int] = {}

    def packed(self, shape: Shape) -> int:
        """A literal as a load_const of this shape would hold it; -1 if none can."""
        packed = self._packed.get(shape)
        if packed is None:
            packed = self._packed[shape] = _splat(self.number, shape)
        return packed


def _splat(number: int | float, shape: Shape) -> int:
    width = shape.bits
    if (isinstance(number, bool) and width != 1) or (isinstance(number, float) and width < 16):
        return -1
    bits = floats.from_float(width, number) if isinstance(number, float) else number
    return sum([(bits & (1 << width) - 1) << width * index for index in range(shape.components)])


Term = Pattern | int | float


def _pattern(term: Term) -> Pattern:
    if isinstance(term, Pattern):
        return term
    made = Pattern(LITERAL)
    made.number = term
    return made


def const(variable: Pattern, test: Callable[[int, int], bool] | None = None) -> Pattern:
    """A variable that must be a constant. `test` is given the width and one component."""
    made = Pattern(CONSTANT, variable.variable)
    made.test = test
    return made


@final
class Applier:
    """Lets a rule spell an op as a call."""

    def __init__(self, kind: Op) -> None:
        self.kind = kind

    def __call__(self, *operands: Term) -> Pattern:
        return _applied(self.kind, [_pattern(operand) for operand in operands])


def _applied(kind: Op, operands: list[Pattern]) -> Pattern:
    made = Pattern(APPLY)
    made.op = kind
    made.operands = operands
    return made


def _commutations(pattern: Pattern) -> list[Pattern]:
    """Every order that operands can be met in, so that matching never has to go back."""
    if pattern.kind != APPLY:
        return [pattern]
    orders: list[list[Pattern]] = [[]]
    for operand in pattern.operands:
        orders = [order + [choice] for order in orders for choice in _commutations(operand)]
    # The walk puts constants second.
    if pattern.op.traits & opcode.COMMUTATIVE and pattern.operands[1].kind in (VARIABLE, APPLY):
        orders += [[order[1], order[0]] + order[2:] for order in orders]
    return [_applied(pattern.op, order) for order in orders]


@final
class Rule:
    """`search` may be replaced by `replace` when the parts in `needs` are on."""

    def __init__(self, name: str, search: Pattern, replace: Term, needs: int, ignores: int) -> None:
        self.name = name
        self.search = search
        self.replace = _pattern(replace)
        self.needs = needs
        self.ignores = ignores
        # The ops that the first two sources must have, which rejects nearly every instruction.
        self.first = _required_op(search.operands[0])
        self.second = _required_op(search.operands[1]) if len(search.operands) > 1 else None

    def commutations(self) -> list[Rule]:
        return [
            Rule(self.name, search, self.replace, self.needs, self.ignores)
            for search in _commutations(self.search)
        ]

    def matches(self, instr: Instr, bound: list[Instr]) -> bool:
        """Whether the rule applies. If so, `bound` holds the values of its variables."""
        for index in range(MAX_VARIABLES):
            bound[index] = UNBOUND
        if not _matches(self.search, instr, bound, UNBOUND):
            return False
        return self.replace.kind != VARIABLE or bound[self.replace.variable].shape is instr.shape


def _required_op(pattern: Pattern) -> Op | None:
    if pattern.kind == VARIABLE:
        return None
    return pattern.op if pattern.kind == APPLY else op.load_const


def _matches(pattern: Pattern, value: Instr, bound: list[Instr], user: Instr) -> bool:
    if pattern.kind == APPLY:
        if value.op is not pattern.op or value.has_attrs or value.flags & _UNTOUCHABLE:
            return False
        for position in range(value.arity):
            if not _matches(pattern.operands[position], value.src(position), bound, value):
                return False
        return True
    if pattern.kind == LITERAL:
        return value.is_const and value.imm == pattern.packed(value.shape)
    if pattern.kind == CONSTANT and not _is_wanted_constant(pattern, value, user):
        return False
    if bound[pattern.variable] is UNBOUND:
        bound[pattern.variable] = value
    return bound[pattern.variable] is value


_UNTOUCHABLE: Final = ir.EXACT | ir.NON_UNIFORM


def _is_wanted_constant(pattern: Pattern, value: Instr, user: Instr) -> bool:
    # A shift's count may have another width, but the rules compute with it as if it had not.
    if not value.is_const or value.shape is not user.src(user.op.width_source).shape:
        return False
    test = pattern.test
    if test is not None:
        for index in range(value.shape.components):
            if not test(value.shape.bits, value.component(index)):
                return False
    return True
