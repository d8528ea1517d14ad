"""Finds the op that a SPIR-V instruction means, from the op tables, and checks its operands."""

from __future__ import annotations

from typing import Final, final

from spinir.frontend.reader import Reader
from spinir.nir import op, opcode, signatures, types
from spinir.nir.ir import Instr
from spinir.nir.opcode import Op, Slot
from spinir.nir.types import NO_VALUE, Type
from spinir.spirv import grammar


@final
class Rule:
    """The ops that one instruction may become: the first of `ops` that fits its types.

    An instruction that gives a struct has a rule for each member instead.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.ops: list[Op] = []
        self.members: list[Rule] = []
        self.swapped = False
        self.bases = types.ANY_BASE  # narrows a `z` slot to integers or to booleans
        if name.startswith("OpLogical"):
            self.bases = types.BOOL
        elif name.startswith(("OpBitwise", "OpNot", "OpI")):
            self.bases = types.ANY_BASE & ~types.BOOL
        self.plain_bases = 0  # if it takes two operands of one shape: what they may hold
        self.compares = False

    def add(self, kind: Op, swapped: bool) -> None:
        self.ops.append(kind)
        self.swapped = swapped
        self.plain_bases = 0
        if len(self.ops) == 1 and kind.has_evaluator and len(kind.sources) == 2:
            assert kind.result is not None
            self.compares = kind.result.letter == "b"
            if kind.sources[0].letter == kind.sources[1].letter:
                self.plain_bases = kind.sources[0].bases & self.bases

    def fits_plainly(self, result: Type, a: Type, b: Type) -> bool:
        """A quick test that passes most arithmetic. What fails it goes through `choose`."""
        bases = self.plain_bases
        if not (a.base & bases and b.base & bases and a.shape is b.shape and a.kind < types.MATRIX):
            return False
        if self.compares:
            return result.base == types.BOOL and result.length == a.length
        return result.shape is a.shape and result.base & bases != 0


_BY_NAME: Final[dict[str, Rule]] = {}


def _index_ops() -> None:
    found: dict[str, Rule] = {}
    for kind in op.OPS.values():
        if kind.kind != opcode.ALU and kind.kind != opcode.INTRINSIC:
            continue
        for spelling in kind.spirv:
            name, _, member = spelling.removeprefix("~").partition("/")
            if name not in found:
                found[name] = Rule(name)
            rule = found[name]
            if member:
                rule.members = rule.members or [Rule(name), Rule(name)]
                rule = rule.members[int(member)]
            rule.add(kind, spelling.startswith("~"))
    _BY_NAME.update(found)


def named(name: str) -> Rule | None:
    if not _BY_NAME:
        _index_ops()
    return _BY_NAME.get(name)


_BY_OPCODE: Final[dict[int, Rule]] = {}


def for_opcode(number: int) -> Rule | None:
    rule = _BY_OPCODE.get(number)
    if rule is None:
        info = grammar.instruction(number)
        rule = None if info is None else named(info.name)
        if rule is not None:
            _BY_OPCODE[number] = rule
    return rule


def only(kind: Op) -> Rule:
    rule = Rule("")
    rule.add(kind, False)
    return rule


def _accepts(rule: Rule, slot: Slot, type: Type) -> bool:
    if slot.is_pointer:
        return type.kind == types.POINTER
    if slot.is_numeric:
        return type.base & (slot.bases & rule.bases if slot.letter == "z" else slot.bases) != 0
    return True


def _misfit(r: Reader, rule: Rule, instr: Instr, result: Type, positions: list[int]) -> int:
    """As `signatures.misfit`, and with SPIR-V's types."""
    kind = instr.op
    for index, slot in enumerate(kind.sources):
        if positions[index] and not _accepts(rule, slot, r.type_of(positions[index])):
            return index
    wrong = signatures.misfit(instr)
    if wrong != signatures.FITS or kind.result is None:
        return wrong
    if not _accepts(rule, kind.result, result):
        return signatures.RESULT
    if kind.result.letter == "t" and not kind.traits & opcode.REPACK:
        for index, slot in enumerate(kind.sources):
            if slot.letter == "t" and positions[index]:
                if r.type_of(positions[index]).base != result.base:
                    return index
    return signatures.FITS


def choose(
    r: Reader, rule: Rule, result: Type, sources: list[Instr], positions: list[int]
) -> Instr:
    """An instruction on these sources, not yet added. A position of 0 marks a source of our own."""
    instr = Instr(rule.ops[0], result.shape if result.kind != types.VOID else NO_VALUE)
    instr.set_srcs(sources)
    closest, furthest = rule.ops[0], -1
    for kind in rule.ops:
        if signatures.takes(kind, len(sources)):
            instr.op = kind
            wrong = _misfit(r, rule, instr, result, positions)
            if wrong == signatures.FITS:
                return instr
            reached = len(sources) if wrong == signatures.RESULT else wrong
            if reached > furthest:
                closest, furthest = kind, reached
    if furthest < 0:
        r.fail(
            f"{r.title} has too {'few' if len(sources) < len(closest.sources) else 'many'} operands"
        )
    instr.op = closest
    if furthest < len(sources) and positions[furthest]:
        slot = closest.sources[furthest]
        is_tied = slot.letter == "t" and signatures.misfit(instr) == signatures.FITS
        wanted = f"components like those of {result!r}"
        r.wrong_type(positions[furthest], wanted if is_tied else signatures.describe(instr, slot))
    if closest.result is None:
        r.wrong_result("nothing")
    r.wrong_result(signatures.describe(instr, closest.result))


def emit(r: Reader, rule: Rule, result: Type, positions: list[int]) -> Instr:
    """Add the instruction whose sources are the operands at these positions."""
    instr = choose(r, rule, result, [r.value(position) for position in positions], positions)
    if rule.swapped:
        instr.a, instr.b = instr.b, instr.a
    return r.b.add(instr)
