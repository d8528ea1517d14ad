"""What the Khronos grammar says about each instruction and enumerant.

The tables are text, so that importing them costs next to nothing. A table is indexed when it is
first used, and a row is decoded when it is first asked for.
"""

from collections.abc import Iterable
from typing import Final, final

from spinir.spirv import tables


@final
class OperandInfo:
    """A place for an operand. `quantifier` is "" for one, "?" for at most one, "*" for any."""

    def __init__(self, kind: str, quantifier: str = "") -> None:
        self.kind = kind
        self.quantifier = quantifier


@final
class InstructionInfo:
    """A core or extended instruction. `operands` leaves out the result type and the result id.

    Any one of `capabilities` enables it. It is core from `version` on (a header word, or 0 for
    never), and before that needs any one of `extensions`.
    """

    def __init__(self, row: str) -> None:
        number, names, operands, capabilities, extensions, version = row.split("|")
        kinds = operands.split()
        self.name = names.split()[0]
        self.opcode = int(number)
        self.has_type = "IdResultType" in kinds
        self.has_result = "IdResult" in kinds
        self.operands = _operand_infos(kinds[int(self.has_type) + int(self.has_result) :])
        self.capabilities = _primary_capabilities(capabilities)
        self.extensions = extensions.split()
        self.version = _version_word(version)


@final
class Enumerant:
    """A value of an enumeration, or a bit of a mask. It is enabled as an instruction is.

    For a capability, `capabilities` are those that it implies.
    """

    def __init__(self, row: str) -> None:
        number, names, parameters, capabilities, extensions, version = row.split("|")
        self.name = names.split()[0]
        self.value = int(number)
        self.parameters = _operand_infos(parameters.split())
        self.capabilities = _primary_capabilities(capabilities)
        self.extensions = extensions.split()
        self.version = _version_word(version)


def _operand_infos(kinds: list[str]) -> list[OperandInfo]:
    return [
        OperandInfo(kind[:-1], kind[-1]) if kind[-1] in "?*" else OperandInfo(kind)
        for kind in kinds
    ]


def _primary_capabilities(names: str) -> list[str]:
    """The grammar sometimes cites a capability by an alias."""
    primary: list[str] = []
    for name in names.split():
        spelling = _CAPABILITIES.row_named(name).split("|")[1].split()[0]
        if spelling not in primary:
            primary.append(spelling)
    return primary


def _version_word(version: str) -> int:
    return int(version[0]) << 16 | int(version[2]) << 8 if version else 0


@final
class _Table:
    """The rows of one table, and those of them that have been decoded."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._rows: dict[int, str] = {}
        self._numbers: dict[str, int] = {}
        self._instructions: dict[int, InstructionInfo] = {}
        self._enumerants: dict[int, Enumerant] = {}

    def rows(self) -> dict[int, str]:
        if not self._rows:
            self._rows = {int(row[: row.find("|")]): row for row in self._text.split("\n")}
        return self._rows

    def numbers(self) -> dict[str, int]:
        if not self._numbers:
            numbers: dict[str, int] = {}
            for number, row in self.rows().items():
                for name in row.split("|", 2)[1].split():
                    numbers[name] = number
            self._numbers = numbers
        return self._numbers

    def row_named(self, name: str) -> str:
        return self.rows()[self.numbers()[name]]

    def instruction(self, number: int) -> InstructionInfo | None:
        info = self._instructions.get(number)
        if info is None and number in self.rows():
            info = self._instructions.setdefault(number, InstructionInfo(self._rows[number]))
        return info

    def enumerant(self, number: int) -> Enumerant | None:
        info = self._enumerants.get(number)
        if info is None and number in self.rows():
            info = self._enumerants.setdefault(number, Enumerant(self._rows[number]))
        return info


_CORE: Final = _Table(tables.INSTRUCTIONS)
_SETS: Final = {name: _Table(text) for name, text in tables.EXTENDED_SETS.items()}
_ENUMS: Final = {
    kind: _Table(text) for kind, text in (tables.VALUE_ENUMS | tables.BIT_ENUMS).items()
}
_CAPABILITIES: Final = _ENUMS["Capability"]


def instruction(opcode: int) -> InstructionInfo | None:
    return _CORE.instruction(opcode)


def instruction_named(name: str) -> InstructionInfo | None:
    return _CORE.instruction(_CORE.numbers().get(name, -1))


def instruction_names() -> list[str]:
    """Every spelling of every core instruction."""
    return list(_CORE.numbers())


def result_positions() -> dict[int, int]:
    """For each opcode with a result, the word that holds its id: 2 after a type, or else 1."""
    rows = [(opcode, row) for opcode, row in _CORE.rows().items() if "IdResult" in row]
    return {opcode: 2 if "IdResultType" in row else 1 for opcode, row in rows}


def is_enum(kind: str) -> bool:
    """Whether operands of this kind are enumerants: either single values or masks."""
    return kind in _ENUMS


def is_bit_enum(kind: str) -> bool:
    return kind in tables.BIT_ENUMS


def enumerant(kind: str, value: int) -> Enumerant | None:
    return _ENUMS[kind].enumerant(value)


def enumerant_named(kind: str, name: str) -> Enumerant | None:
    table = _ENUMS[kind]
    return table.enumerant(table.numbers().get(name, -1))


def enumerants(kind: str) -> list[Enumerant]:
    table = _ENUMS[kind]
    return [found for value in table.rows() if (found := table.enumerant(value)) is not None]


def enumerant_names(kind: str) -> list[str]:
    """Every spelling of every enumerant of a kind."""
    return list(_ENUMS[kind].numbers())


def enumerants_in(kind: str, word: int) -> list[Enumerant] | None:
    """What an operand's word stands for, in the order of their parameters. None if it is unknown.

    That is one enumerant for a value, and one for each set bit of a mask.
    """
    if not is_bit_enum(kind):
        single = enumerant(kind, word)
        return None if single is None else [single]
    bits: list[Enumerant] = []
    while word:
        bit = enumerant(kind, word & -word)
        if bit is None:
            return None
        bits.append(bit)
        word &= word - 1
    return bits


def _extended_set(set_name: str) -> _Table | None:
    table = _SETS.get(set_name)
    return table if table is not None else _SETS.get(set_name[: set_name.rfind(".") + 1])


def extended(set_name: str, number: int) -> InstructionInfo | None:
    """An instruction of the set that OpExtInstImport calls `set_name`."""
    table = _extended_set(set_name)
    return None if table is None else table.instruction(number)


def extended_named(set_name: str, name: str) -> InstructionInfo | None:
    table = _extended_set(set_name)
    return None if table is None else table.instruction(table.numbers().get(name, -1))


def extended_names(set_name: str) -> list[str]:
    """The names of a set's instructions: none if the set is unknown."""
    table = _extended_set(set_name)
    return [] if table is None else list(table.numbers())


def extension_names() -> set[str]:
    """Every extension that brings an instruction or an enumerant."""
    rows = [row for table in [_CORE, *_ENUMS.values()] for row in table.rows().values()]
    return {name for row in rows for name in row.split("|")[4].split()}


def implied_capabilities(names: Iterable[str]) -> set[str]:
    """These capabilities and all that they imply, by primary name. Unknown names stay as given."""
    closure: set[str] = set()
    pending = list(names)
    while pending:
        name = pending.pop()
        capability = enumerant_named("Capability", name)
        if capability is None:
            closure.add(name)
        elif capability.name not in closure:
            closure.add(capability.name)
            pending.extend(capability.capabilities)
    return closure
