"""What follows from an op's row: the instructions that spell it, and the types that they take."""

from __future__ import annotations

from typing import Final, final

from spinir.errors import Unsupported
from spinir.nir import op, opcode, types
from spinir.nir.opcode import Op, Slot
from spinir.spirv import grammar, tables
from spinir.writer.output import V1_3, Output

# One more base, for values that are pointers or descriptors.
ADDRESS: Final = 128
ANYTHING: Final = types.ANY_BASE | ADDRESS

# Spellings that the front end reads by hand, or reads as another op.
_MORE: Final = {
    op.ixor: ["OpLogicalNotEqual"],
    op.vote_all: ["OpGroupAll"],
    op.vote_any: ["OpGroupAny"],
    op.read_invocation: ["OpGroupBroadcast"],
    op.bfdot: ["OpDot"],
}
# Arithmetic takes integers of either sign, but for these, whose slots mean what they say.
_SIGN_MATTERS: Final = (op.udiv, op.umod)
# The operands that are shaped like the result must have its very type, as `t` slots must.
_SAME_TYPE: Final = ("OpBitField", "OpBitReverse", "OpExpect")
_TERMINATORS: Final = (
    "OpKill",
    "OpTerminateInvocation",
    "OpIgnoreIntersectionKHR",
    "OpTerminateRayKHR",
    "OpEmitMeshTasksEXT",
    "OpAbortKHR",
)


@final
class Spelling:
    """An instruction. If it has a `set_name`, it is an extended one, and `opcode` its number."""

    def __init__(self, text: str) -> None:
        name, _, member = text.partition("/")
        self.member = int(member) if member else -1  # of the struct that it gives
        self.is_logical = name.startswith("OpLogical")
        self.set_name = ""
        prefix, _, name = name.rpartition(".")
        info = grammar.instruction_named(name)
        for set_name in tables.EXTENDED_SETS:
            if prefix and prefix in set_name and grammar.extended_named(set_name, name):
                self.set_name, info = set_name, grammar.extended_named(set_name, name)
        assert info is not None, text
        self.info: grammar.InstructionInfo = info
        self.opcode: int = info.opcode


@final
class Form:
    """How an op is written. Its sets of bases have a bit for each that will do."""

    def __init__(self, kind: Op) -> None:
        self.op = kind
        texts = [text for text in kind.spirv + _MORE.get(kind, []) if text[0] != "~"]
        found = [Spelling(text) for text in texts if text is texts[0] or "/" not in text]
        self.spellings = [each for each in found if not each.is_logical]
        self.logical = [each for each in found if each.is_logical]  # for booleans
        first = texts[0] if texts else ""
        self.gathers = kind in op.vec.values()
        self.halts = first in _TERMINATORS
        is_lenient = (
            (kind.has_evaluator or first.startswith("GLSL."))
            and kind not in _SIGN_MATTERS
            and "/" not in first
        )
        result = kind.result
        self.sources = [_bases(kind, slot, is_lenient) for slot in kind.sources]
        self.result = 0
        self.tied = 0  # a bit for each source that has the base of the result
        if result is not None:
            self.result = _bases(
                kind, result, is_lenient and not first.endswith(("ToU", "UConvert"))
            )
            for position, slot in enumerate(kind.sources):
                if _is_tied(kind, first, slot, result):
                    self.tied |= 1 << position

    def choose(self, out: Output, on_booleans: bool) -> Spelling:
        """The first spelling that the module's capabilities allow, or else its version."""
        choices = self.logical if on_booleans and self.logical else self.spellings
        if len(choices) == 1:
            return choices[0]
        if not choices:
            raise Unsupported(f"error: {self.op.name} cannot be written as SPIR-V")
        for spelling in choices:
            if out.offers(spelling.info):
                return spelling
        return choices[0 if out.version >= V1_3 else 1]


def _bases(kind: Op, slot: Slot, is_lenient: bool) -> int:
    if not slot.is_numeric:
        return ANYTHING
    if kind is op.bfdot:
        return types.BFLOAT
    if kind is op.bcsel and slot.letter == "t":
        return ANYTHING
    if not is_lenient and slot.letter in "iu":
        return types.INT if slot.letter == "i" else types.UINT
    return slot.bases


def _is_tied(kind: Op, spelling: str, slot: Slot, result: Slot) -> bool:
    if slot.letter == "t" and result.letter == "t":
        return not kind.traits & opcode.REPACK and kind not in (op.convert_alu_types, op.fdot_mixed)
    return slot.text == result.text and spelling.startswith(_SAME_TYPE)


_FORMS: Final[list[Form | None]] = []


def of_op(kind: Op) -> Form:
    if kind.index >= len(_FORMS):
        _FORMS.extend([None] * (len(op.OPS) - len(_FORMS)))
    form = _FORMS[kind.index]
    if form is None:
        form = _FORMS[kind.index] = Form(kind)
    return form


def instruction(name: str) -> grammar.InstructionInfo:
    info = grammar.instruction_named(name)
    assert info is not None, name
    return info
