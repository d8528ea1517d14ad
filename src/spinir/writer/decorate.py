"""Decorations, execution modes and hints, from their names back to words."""

from typing import Final, final

from spinir.errors import InvalidShader, printable
from spinir.nir import types
from spinir.nir.constants import Constant
from spinir.nir.decorations import Decoration, Operand
from spinir.spirv import grammar
from spinir.spirv import opcodes as spv
from spinir.spirv.binary import string_words
from spinir.writer import numbers
from spinir.writer.output import Output, enumerant
from spinir.writer.section import ABSENT, encoded


@final
class _Enumerant:
    def __init__(self, kind: str, name: str) -> None:
        self.value = enumerant(kind, name)
        found = grammar.enumerant(kind, self.value)
        assert found is not None
        self.kinds = [parameter.kind for parameter in found.parameters]
        self.is_fixed = not any(parameter.quantifier for parameter in found.parameters)
        self.takes_ids = any(kind.startswith("Id") for kind in self.kinds)
        self.takes_strings = set(self.kinds) == {"LiteralString"}


_DECORATIONS: Final[dict[str, _Enumerant]] = {}
_OTHERS: Final[dict[str, _Enumerant]] = {}


def _find(kind: str, name: str) -> _Enumerant:
    table, key = (_DECORATIONS, name) if kind == "Decoration" else (_OTHERS, kind + name)
    found = table.get(key)
    if found is None:
        found = table[key] = _Enumerant(kind, name)
    return found


def literal(kind: str, value: int | str) -> int:
    """A number, an enumerant's name, or the names in a mask joined by bars."""
    if isinstance(value, int):
        return value & 0xFFFFFFFF
    if not grammar.is_enum(kind):
        raise InvalidShader(f"error: {printable(value)} stands where SPIR-V needs a number")
    word = 0
    for name in value.split("|"):
        word |= 0 if name == "None" else enumerant(kind, name)
    return word


def _add_operands(out: Output, words: list[int], found: _Enumerant, given: Decoration) -> None:
    kinds, operands = found.kinds, given.operands
    if found.is_fixed and len(operands) != len(kinds):
        raise InvalidShader(f"error: {given.name} takes {len(kinds)} operands, not {len(operands)}")
    for position, operand in enumerate(operands):
        kind = kinds[min(position, len(kinds) - 1)]
        if isinstance(operand, str) and given.name.endswith("AMDX"):
            words.append(_node_name(out, operand))
        elif found.takes_ids and kind.startswith("Id"):
            words.append(_id(out, operand))
        elif isinstance(operand, Constant):
            words.append(operand.bits)
        elif isinstance(operand, str) and kind == "LiteralString":
            words += string_words(operand)
        else:
            words.append(literal(kind, operand))


def _id(out: Output, operand: Operand) -> int:
    if isinstance(operand, Constant) and operand.type.is_aggregate:
        from spinir.writer import declare  # which imports this file

        return declare.type(out, operand.type).id  # it stands for a type of node payloads
    if isinstance(operand, Constant):
        return numbers.scalar(out, operand)
    if isinstance(operand, int):
        return numbers.uint(out, operand)
    type = types.NUMERIC_TYPES.get(operand)
    return out.string(operand) if type is None else numbers.of_type(out, type).id


def _node_name(out: Output, name: str) -> int:
    key = (spv.OpConstantStringAMDX, name)
    if key not in out.ids:
        out.ids[key] = out.new_id()
        out.declarations.put_text(spv.OpConstantStringAMDX, [out.ids[key]], encoded(name))
    return out.ids[key]


def apply(out: Output, id: int, decoration: Decoration, member: int = -1) -> None:
    found = _find("Decoration", decoration.name)
    if len(decoration.operands) == len(found.kinds) <= 1 and not found.takes_ids:
        word = decoration.operands[0] if found.kinds else ABSENT
        if isinstance(word, int) and (not found.kinds or 0 <= word <= 0xFFFFFFFF):  # as most are
            if member < 0:
                out.annotations.put(spv.OpDecorate, id, found.value, word)
            else:
                out.annotations.put(spv.OpMemberDecorate, id, member, found.value, word)
            return
    words = [id, found.value] if member < 0 else [id, member, found.value]
    _add_operands(out, words, found, decoration)
    if found.takes_ids:
        opcode = spv.OpDecorateId if member < 0 else spv.OpMemberDecorateIdEXT
    elif found.takes_strings:
        opcode = spv.OpDecorateString if member < 0 else spv.OpMemberDecorateString
    else:
        opcode = spv.OpDecorate if member < 0 else spv.OpMemberDecorate
    out.annotations.put_all(opcode, words)


def apply_all(out: Output, id: int, decorations: list[Decoration], member: int = -1) -> None:
    for decoration in decorations:
        apply(out, id, decoration, member)


def mark(out: Output, id: int, name: str, operand: int = -1) -> None:
    """A decoration with at most one operand, which is a word already."""
    out.annotations.put(spv.OpDecorate, id, _find("Decoration", name).value, operand)


def link(out: Output, id: int, name: str, other: int) -> None:
    out.annotations.put(spv.OpDecorateId, id, _find("Decoration", name).value, other)


def execution_mode(out: Output, function: int, mode: Decoration) -> None:
    found = _find("ExecutionMode", mode.name)
    words = [function, found.value]
    _add_operands(out, words, found, mode)
    opcode = spv.OpExecutionModeId if found.takes_ids else spv.OpExecutionMode
    out.execution_modes.put_all(opcode, words)


def controls(out: Output, kind: str, hints: list[Decoration] | None) -> list[int]:
    """A mask of hints, and after it their operands in the order of their bits."""
    words = [0]
    if hints:
        by_bit = {_find(kind, hint.name).value: hint for hint in hints}
        for bit in sorted(by_bit):
            words[0] |= bit
            _add_operands(out, words, _find(kind, by_bit[bit].name), by_bit[bit])
    return words


def key(out: Output, decorations: list[Decoration]) -> object:
    """What is equal for lists that would be written alike."""
    return tuple(
        [
            (each.name, *[_operand_key(out, each, operand) for operand in each.operands])
            for each in decorations
        ]
    )


def _operand_key(out: Output, decoration: Decoration, operand: Operand) -> object:
    """It also declares the operand, which has to come before what is decorated."""
    if isinstance(operand, str) and decoration.name.endswith("AMDX"):
        return (_node_name(out, operand),)
    return (_id(out, operand),) if isinstance(operand, Constant) else operand
