"""Split any instruction into its operands, by the grammar alone."""

from typing import Final, final

from spinir.spirv import grammar
from spinir.spirv.binary import string_end, word_at
from spinir.spirv.grammar import OperandInfo

UNKNOWN: Final = "Unknown"  # the kind of a word that the grammar has no place for
SWITCH_LITERAL: Final = "LiteralSwitchCase"  # as wide as the selector

PAIRS: Final = {
    "PairLiteralIntegerIdRef": [OperandInfo(SWITCH_LITERAL), OperandInfo("IdRef")],
    "PairIdRefLiteralInteger": [OperandInfo("IdRef"), OperandInfo("LiteralInteger")],
    "PairIdRefIdRef": [OperandInfo("IdRef"), OperandInfo("IdRef")],
}


@final
class Operand:
    """`count` words from index `word`. A count of 0 marks a required operand that is missing."""

    def __init__(self, kind: str, word: int, count: int) -> None:
        self.kind = kind
        self.word = word
        self.count = count


def operands_of(data: bytes, word: int, set_name: str = "", case_words: int = 1) -> list[Operand]:
    """The operands of the instruction at `word`, with its result type and id. It never fails.

    Pairs come apart, and an enumerant is followed by its parameters. Two things lie outside the
    instruction: the name of an OpExtInst's set, and how many words an OpSwitch's cases take.
    """
    first = word_at(data, word)
    walk = _Walk(data, word + 1, min(word + (first >> 16), len(data) // 4), set_name, case_words)
    info = grammar.instruction(first & 0xFFFF)
    if info is not None:
        if info.has_type:
            walk.take("IdResultType", 1)
        if info.has_result:
            walk.take("IdResult", 1)
        walk.sequence(info.operands)
    while walk.word < walk.end:
        walk.take(UNKNOWN, 1)
    return walk.found


@final
class _Walk:
    def __init__(self, data: bytes, word: int, end: int, set_name: str, case_words: int) -> None:
        self.data = data
        self.word = word
        self.end = end
        self.set_name = set_name
        self.case_words = case_words
        self.found: list[Operand] = []

    def take(self, kind: str, count: int) -> None:
        if count <= 0 or self.word + count > self.end:
            self.found.append(Operand(kind, self.word, 0))
            self._give_up()
        else:
            self.found.append(Operand(kind, self.word, count))
            self.word += count

    def _give_up(self) -> None:
        for word in range(self.word, self.end):
            self.found.append(Operand(UNKNOWN, word, 1))
        self.word = max(self.word, self.end)

    def sequence(self, infos: list[OperandInfo]) -> None:
        for info in infos:
            if not info.quantifier or self.word < self.end:
                self._operand(info.kind)
            if info.quantifier == "*":
                while self.word < self.end:
                    self._operand(info.kind)

    def _operand(self, kind: str) -> None:
        start = self.word
        if kind.startswith("Id") or start >= self.end:
            self.take(kind, 1)
        elif kind in PAIRS:
            self.sequence(PAIRS[kind])
        elif kind == "LiteralString":
            self.take(kind, string_end(self.data, start, self.end) - start)
        elif kind == "LiteralContextDependentNumber":
            self.take(kind, self.end - start)
        elif kind == SWITCH_LITERAL:
            self.take(kind, self.case_words)
        else:
            self.take(kind, 1)
            self._parameters(kind, word_at(self.data, start))

    def _parameters(self, kind: str, value: int) -> None:
        """Walk the operands that depend on the value of the one before them."""
        if kind == "LiteralExtInstInteger":
            inner = grammar.extended(self.set_name, value)
            if inner is not None:
                self.sequence(inner.operands)
        elif kind == "LiteralSpecConstantOpInteger":
            inner = grammar.instruction(value)
            if inner is not None and inner.name != "OpSpecConstantOp":
                self.sequence(inner.operands)
        elif grammar.is_enum(kind):
            enumerants = grammar.enumerants_in(kind, value)
            if enumerants is None:
                self._give_up()
            else:
                for enumerant in enumerants:
                    self.sequence(enumerant.parameters)
