"""Show single instructions as assembly text, for messages. The module may be damaged."""

from typing import Final, final

from spinir.errors import printable
from spinir.spirv import grammar, opcodes
from spinir.spirv.binary import HEADER_WORDS, read_string, string_end, word_at
from spinir.spirv.numbers import FLOAT32, NumberType, float_type, integer_type, number_text
from spinir.spirv.operands import SWITCH_LITERAL, UNKNOWN, Operand, operands_of

_MAX_LINE: Final = 200
_MAX_STRING: Final = 80
_MAX_NAME: Final = 48

# A number in braces stands for that operand, the result id being operand 0.
_TYPE_NAMES: Final = {
    opcodes.OpTypeVoid: "void",
    opcodes.OpTypeBool: "bool",
    opcodes.OpTypeVector: "v{2}{1}",
    opcodes.OpTypeMatrix: "mat{2}{1}",
    opcodes.OpTypeArray: "_arr_{1}_{2}",
    opcodes.OpTypeRuntimeArray: "_runtimearr_{1}",
    opcodes.OpTypeStruct: "_struct_{0}",
    opcodes.OpTypePointer: "_ptr_{1}_{2}",
    opcodes.OpConstantTrue: "true",
    opcodes.OpConstantFalse: "false",
}


def instruction_text(data: bytes, word: int) -> str:
    """The instruction at `word` of a little-endian module, on one line."""
    return Disassembler(data).instruction_text(word)


@final
class Disassembler:
    """Knows a module's names. Keep one to show many instructions of the same module."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._size = len(data) // 4
        self._names: dict[int, str] = {}
        self._taken: set[str] = set()
        self._set_names: dict[int, str] = {}
        self._number_types: dict[int, NumberType] = {}
        word = HEADER_WORDS
        while word < self._size and self._opcode(word) != opcodes.OpFunction:
            self._declare(word)
            word = self._next(word)

    def id_text(self, id: int) -> str:
        """An id as it is shown, such as `%v4float` or `%31`."""
        return "%" + self._names.get(id, str(id))

    def instruction_text(self, word: int) -> str:
        return self.marked_text(word, word)[0]

    def marked_text(self, word: int, marked: int) -> tuple[str, str]:
        """The instruction, and a line of carets under the operand that starts at `marked`."""
        if not HEADER_WORDS <= word < self._size:
            return "(no instruction)", ""
        opcode = self._opcode(word)
        info = grammar.instruction(opcode)
        line = f"OpUnknown({opcode}, {word_at(self._data, word) >> 16})"
        if info is not None:
            line = info.name
        set_name = self._set_names.get(self._operand_word(word, 2), "")
        number_type = self._literal_type(word)
        case_words = 1 if number_type is None else number_type.words
        result, indent, carets = "", 0, ""
        for operand in operands_of(self._data, word, set_name, case_words):
            if len(result) + len(line) > _MAX_LINE:
                line += " ..."
                break
            if operand.count:
                text = self._operand_text(operand, set_name, number_type)
                is_result = operand.kind == "IdResult"
                if operand.word == marked:
                    indent, carets = 0 if is_result else len(line) + 1, "^" * len(text)
                if is_result:
                    result = f"{text} = "
                else:
                    line += f" {text}"
        return result + line, " " * (indent and indent + len(result)) + carets

    def _opcode(self, word: int) -> int:
        return word_at(self._data, word) & 0xFFFF

    def _next(self, word: int) -> int:
        count = word_at(self._data, word) >> 16
        return min(word + count, self._size) if count else self._size

    def _operand_word(self, word: int, index: int) -> int:
        """A word of the instruction, counted from its first operand, or -1 if it is too short."""
        at = word + 1 + index
        return word_at(self._data, at) if at < self._next(word) else -1

    def _string(self, word: int, end: int) -> str:
        if string_end(self._data, word, end) < 0:
            return ""
        return read_string(self._data, word, end)[0]

    def _declare(self, word: int) -> None:
        opcode = self._opcode(word)
        first = self._operand_word(word, 0)
        if opcode == opcodes.OpName:
            self._name(first, self._string(word + 2, self._next(word)))
        elif opcode == opcodes.OpExtInstImport:
            self._set_names[first] = self._string(word + 2, self._next(word))
        elif opcode == opcodes.OpTypeInt or opcode == opcodes.OpTypeFloat:
            self._declare_number_type(word)
        elif opcode == opcodes.OpConstant and first in self._number_types:
            value = self._operand_word(word, 2) | max(self._operand_word(word, 3), 0) << 32
            text = number_text(value, self._number_types[first]).replace("-", "n")
            self._name(self._operand_word(word, 1), f"{self.id_text(first)[1:]}_{text}")
        elif opcode in _TYPE_NAMES:
            operands = operands_of(self._data, word)[:3]
            parts = [self._operand_text(part, "", None) for part in operands if part.count]
            if len(parts) == len(operands):
                name = _TYPE_NAMES[opcode].format(*parts).replace("%", "")
                is_type = operands[0].kind == "IdResult"
                self._name(first if is_type else self._operand_word(word, 1), name)

    def _declare_number_type(self, word: int) -> None:
        bits = self._operand_word(word, 1)
        detail = self._operand_word(word, 2)
        if self._opcode(word) == opcodes.OpTypeInt:
            type = integer_type(bits, detail > 0)
        else:
            type = float_type(bits, "" if detail < 0 else _enumerant_text("FPEncoding", detail))
        if type is not None:
            self._number_types[self._operand_word(word, 0)] = type
            self._name(self._operand_word(word, 0), type.name)

    def _name(self, id: int, wanted: str) -> None:
        if id in self._names or not wanted:
            return
        name = "".join([char if char.isalnum() else "_" for char in wanted[:_MAX_NAME]])
        if name.isdigit():
            name = "_" + name
        while name in self._taken:
            name = f"{name}_{id}"
        self._names[id] = name
        self._taken.add(name)

    def _literal_type(self, word: int) -> NumberType | None:
        """The type of a constant's value, or of a switch's cases."""
        first = self._operand_word(word, 0)
        if self._opcode(word) != opcodes.OpSwitch:
            return self._number_types.get(first)
        earlier = HEADER_WORDS
        while earlier < word:
            if self._operand_word(earlier, 1) == first:
                info = grammar.instruction(self._opcode(earlier))
                if info is not None and info.has_type:
                    return self._number_types.get(self._operand_word(earlier, 0))
            earlier = self._next(earlier)
        return None

    def _operand_text(self, operand: Operand, set_name: str, type: NumberType | None) -> str:
        kind = operand.kind
        value = word_at(self._data, operand.word)
        if kind.startswith("Id"):
            return self.id_text(value)
        if kind == "LiteralString":
            return _quoted(self._string(operand.word, operand.word + operand.count))
        if kind == "LiteralContextDependentNumber" or kind == SWITCH_LITERAL:
            return self._number_text(operand, type)
        if kind == "LiteralFloat":
            return number_text(value, FLOAT32)
        if kind == "LiteralExtInstInteger":
            info = grammar.extended(set_name, value)
            return str(value) if info is None else info.name
        if kind == "LiteralSpecConstantOpInteger":
            info = grammar.instruction(value)
            return f"!{value}" if info is None else info.name[2:]
        if grammar.is_enum(kind):
            return _enumerant_text(kind, value)
        return f"!{value}" if kind == UNKNOWN else str(value)

    def _number_text(self, operand: Operand, type: NumberType | None) -> str:
        words = [word_at(self._data, operand.word + i) for i in range(min(operand.count, 8))]
        if type is None or type.words != operand.count:
            return " ".join([f"!{word}" for word in words])
        return number_text(words[0] | words[1] << 32 if type.words == 2 else words[0], type)


def _enumerant_text(kind: str, value: int) -> str:
    enumerants = grammar.enumerants_in(kind, value)
    if enumerants is None:
        return f"!{value}"
    if enumerants:
        return "|".join([enumerant.name for enumerant in enumerants])
    nothing = grammar.enumerant(kind, 0)
    return "!0" if nothing is None else nothing.name


def _quoted(text: str) -> str:
    shown = printable(text[:_MAX_STRING].replace("\\", "\\\\").replace('"', '\\"'))
    return f'"{shown}..."' if len(text) > _MAX_STRING else f'"{shown}"'
