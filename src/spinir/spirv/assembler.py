"""Assemble SPIR-V text, in the syntax of spirv-as.

A numeric id keeps its number, so that messages about the module use the numbers in the text.
A named id takes the lowest number that is free.
"""

from typing import Final, final

from librt.strings import BytesWriter, write_u32_le

from spinir.errors import Error, InvalidShader, Unsupported, printable
from spinir.limits import MAX_ID_BOUND
from spinir.spirv import grammar, opcodes
from spinir.spirv.binary import (
    FIRST_VERSION,
    HEADER_WORDS,
    MAGIC,
    MAX_INSTRUCTION_WORDS,
    check_version,
    string_words,
)
from spinir.spirv.grammar import InstructionInfo, OperandInfo
from spinir.spirv.numbers import (
    FLOAT32,
    INT32,
    UINT32,
    NumberType,
    float_type,
    integer_type,
    parse_number,
)
from spinir.spirv.operands import PAIRS, SWITCH_LITERAL
from spinir.spirv.tokens import Tokens, skip_blanks, string_value
from spinir.spirv.versions import lowest_version

_ANY_IDS: Final = [OperandInfo("IdRef", "*")]
_ID_CHARACTERS: Final = "0123456789_ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"


def assemble(text: str, version: int | None = None) -> bytes:
    """The module that `text` spells, in little-endian order.

    `version` is a header word. Without it, the version is the one in a leading `; Version:`
    comment, or else the lowest that the module needs.
    """
    tokens = Tokens(text)
    if version is None:
        version = _version_in_comment(tokens.text)
    else:
        check_version(version, "the version asked for")
    assembler = _Assembler(tokens)
    body = _packed(assembler.run())
    if version is None:
        version = lowest_version(_header(FIRST_VERSION, assembler.bound) + body)
    return _header(version, assembler.bound) + body


def looks_like_assembly(text: str) -> bool:
    """Whether the first thing in `text` is an instruction, or the comment that spirv-dis writes."""
    text = text.removeprefix("\ufeff").replace("\r", "\n")
    start = skip_blanks(text, 0)
    first = text[start : start + 3]
    return "; SPIR-V" in text[:start] or first.startswith(("%", "!")) or _is_opcode(first)


def source_line(text: str, word: int) -> tuple[int, str]:
    """The number and the text of the line that starts the instruction which holds `word`."""
    tokens = Tokens(text)
    assembler = _Assembler(tokens)
    assembler.run(word + 1 - HEADER_WORDS)
    return tokens.line_at(tokens.offset(assembler.first_token))


def _version_in_comment(text: str) -> int | None:
    for number, line in enumerate(text[: skip_blanks(text, 0)].split("\n"), 1):
        label, _, value = line.strip("; \t").partition(":")
        major, _, minor = value.strip().partition(".")
        if label == "Version" and _is_small_number(major) and _is_small_number(minor):
            version = int(major) << 16 | int(minor) << 8
            check_version(version, f"line {number}")
            return version
    return None


def _is_small_number(text: str) -> bool:
    return 0 < len(text) <= 7 and not text.strip("0123456789")


def _is_opcode(token: str) -> bool:
    return len(token) > 2 and token.startswith("Op") and ord("A") <= ord(token[2]) <= ord("Z")


def _header(version: int, bound: int) -> bytes:
    return _packed([MAGIC, version, 0, bound, 0])


def _packed(words: list[int]) -> bytes:
    writer = BytesWriter()
    for word in words:
        write_u32_le(writer, word)
    return writer.getvalue()


def _quoted(token: str) -> str:
    return f"'{token}'" if len(token) <= 60 else f"'{token[:60]}...'"


def _suggestion(name: str, known: list[str]) -> str:
    from difflib import get_close_matches

    by_lower_case = {spelling.lower(): spelling for spelling in known}
    close = get_close_matches(name[:100].lower(), by_lower_case, 1, 0.75)
    return f"; did you mean {by_lower_case[close[0]]}?" if close else ""


def _described(kind: str) -> str:
    if kind.startswith(("Id", "PairId")):
        return "an id"
    if kind == "LiteralString":
        return "a quoted string"
    if kind == "LiteralExtInstInteger" or kind == "LiteralSpecConstantOpInteger":
        return "the name of an instruction"
    return f"a value of {kind}" if grammar.is_enum(kind) else "a number"


@final
class _Assembler:
    def __init__(self, tokens: Tokens) -> None:
        self.tokens = tokens
        self.items = tokens.items
        self.position = 0
        self.words: list[int] = []

        self.ids: dict[str, int] = {}
        self.reserved: set[int] = set()
        self.last_named = 0
        self.bound = 1
        self._reserve_numeric_ids()

        self.set_names: dict[int, str] = {}
        self.number_types: dict[int, NumberType] = {}
        self.value_types: dict[int, NumberType] = {}

        # The instruction in hand.
        self.first_token = 0
        self.first_word = 0
        self.name = ""
        self.is_raw = False  # a `!integer` has left the grammar behind

    def run(self, word_limit: int = 1 << 60) -> list[int]:
        while self.position < len(self.items) and len(self.words) < word_limit:
            self._instruction()
        return self.words

    def _error(self, cause: str) -> InvalidShader:
        """An error at the token that was taken last."""
        return self.tokens.error(self.position - 1, cause)

    def _take(self) -> str:
        self.position += 1
        return self.items[self.position - 1]

    def _peek(self, ahead: int) -> str:
        index = self.position + ahead
        return self.items[index] if index < len(self.items) else ""

    def _has_operand(self) -> bool:
        """Lines mean nothing: an instruction ends where the next one starts."""
        token = self._peek(0)
        if not token:
            return False
        return self._peek(1) != "=" if ord(token[0]) == ord("%") else not _is_opcode(token)

    def _instruction(self) -> None:
        previous = self.name
        self.first_token = self.position
        self.first_word = len(self.words)
        self.is_raw = False
        has_result = self._peek(1) == "="
        if has_result:
            self.position += 2
            if not self._peek(0):
                raise self._error("the text ends where an opcode should be")
        self.name = self._take()
        info = grammar.instruction_named(self.name)
        if info is not None:
            self._known_instruction(info, has_result)
        elif has_result and (self.name == "OpUnknown" or self.name.startswith("!")):
            raise self._error("write the result id of a raw instruction among its operands")
        elif self.name == "OpUnknown":
            self._unknown_instruction()
        elif self.name.startswith("!"):
            self._immediate(self.name)
            self._raw_operands()
        else:
            raise self._not_an_opcode(previous, has_result)

    def _not_an_opcode(self, previous: str, has_result: bool) -> InvalidShader:
        token = _quoted(self.name)
        if has_result or self.name.lower().startswith("op"):
            suggestion = _suggestion(self.name, grammar.instruction_names())
            return self._error(f"{token} is not an opcode{suggestion}")
        if "=" in self.name or self._peek(0).startswith("="):
            return self._error("'=' needs a space on each side")
        reason = f": {previous} takes no more operands" if previous else ""
        return self._error(f"expected an instruction, but found {token}{reason}")

    def _known_instruction(self, info: InstructionInfo, has_result: bool) -> None:
        if info.has_result != has_result:
            raise self._error(
                f"{self.name} has no result to name"
                if has_result
                else f"{self.name} has a result, so it must follow '%name ='"
            )
        self.words.append(0)
        if info.has_type:
            self._operand("IdResultType")
        if has_result:
            self.words.append(self._id(self.first_token))
        self._operands(info.operands)
        if self.is_raw:
            self._raw_operands()
        count = len(self.words) - self.first_word
        if count > MAX_INSTRUCTION_WORDS:
            raise self.tokens.error(
                self.first_token,
                f"{self.name} has {count} words, but at most {MAX_INSTRUCTION_WORDS} fit",
            )
        self.words[self.first_word] = count << 16 | info.opcode
        if has_result:
            self._remember(info)

    def _unknown_instruction(self) -> None:
        """`OpUnknown(opcode, word count)`, and that many words less one."""
        if self._peek(0) != "(" or self._peek(2) != "," or self._peek(4) != ")":
            raise self._error("OpUnknown must be followed by (opcode, word count)")
        self.position += 2
        opcode = self._parsed(self._peek(-1), UINT32)
        self.position += 2
        count = self._parsed(self._peek(-1), UINT32)
        if opcode > 0xFFFF or not 0 < count <= MAX_INSTRUCTION_WORDS:
            raise self._error("the opcode and the word count have 16 bits, and the count is not 0")
        self.position += 1
        self.words.append(count << 16 | opcode)
        while len(self.words) - self.first_word < count and self._has_operand():
            self._raw_operand()
        found = len(self.words) - self.first_word
        if found != count:
            raise self._error(f"OpUnknown declares {count} words, but has {found}")

    def _word(self, index: int) -> int:
        """A word of the instruction in hand, or -1 if it has not been given."""
        at = self.first_word + index
        return self.words[at] if at < len(self.words) else -1

    def _remember(self, info: InstructionInfo) -> None:
        """Keep what later literals depend on."""
        type: NumberType | None = None
        if info.has_type:
            value_type = self.number_types.get(self._word(1))
            if value_type is not None:
                self.value_types[self._word(2)] = value_type
        elif info.opcode == opcodes.OpTypeInt:
            type = integer_type(self._word(2), self._word(3) > 0)
        elif info.opcode == opcodes.OpTypeFloat:
            encoding = grammar.enumerant("FPEncoding", self._word(3))
            type = float_type(self._word(2), "" if encoding is None else encoding.name)
        elif info.opcode == opcodes.OpExtInstImport:
            self.set_names[self._word(1)] = string_value(self._peek(-1))
        if type is not None:
            self.number_types[self._word(1)] = type

    def _operands(self, infos: list[OperandInfo]) -> None:
        for info in infos:
            if self.is_raw:
                return
            if not info.quantifier:
                self._operand(info.kind)
            elif info.quantifier == "*":
                while not self.is_raw and self._has_operand():
                    self._operand(info.kind)
            elif self._has_operand():
                self._operand(info.kind)

    def _operand(self, kind: str) -> None:
        if not self._has_operand():
            raise self._error(f"{self.name} needs {_described(kind)} after this")
        token = self._take()
        first = ord(token[0])
        if first == ord("%") and kind.startswith("Id"):
            self.words.append(self._id(self.position - 1))
        elif first == ord("!"):
            self._immediate(token)
        elif kind in PAIRS:
            self.position -= 1
            self._operands(PAIRS[kind])
        elif (
            first == ord("%")
            or kind.startswith("Id")
            or (first == ord('"')) != (kind == "LiteralString")
        ):
            raise self._error(f"{self.name} needs {_described(kind)} here, not {_quoted(token)}")
        elif kind == "LiteralInteger":
            self._number(token, UINT32)
        elif kind == "LiteralString":
            self._string(token)
        elif kind == "LiteralContextDependentNumber":
            self._constant(token)
        elif kind == SWITCH_LITERAL:
            self._case(token)
        elif kind == "LiteralFloat":
            self._number(token, FLOAT32)
        elif kind == "LiteralExtInstInteger":
            self._extended_instruction(token)
        elif kind == "LiteralSpecConstantOpInteger":
            self._constant_operation(token)
        else:
            self._enumerants(token, kind)

    def _reserve_numeric_ids(self) -> None:
        for token in self.items:
            if (
                len(token) > 1
                and ord(token[0]) == ord("%")
                and ord("0") < ord(token[1]) <= ord("9")
            ):
                if token not in self.ids and _is_small_number(token[1:]):
                    number = int(token[1:])
                    if number < MAX_ID_BOUND:
                        self.ids[token] = number
                        self.reserved.add(number)
                        self.bound = max(self.bound, number + 1)

    def _id(self, index: int) -> int:
        token = self.items[index]
        number = self.ids.get(token)
        if number is not None:
            return number
        if len(token) < 2 or not token.startswith("%") or token[1:].strip(_ID_CHARACTERS):
            raise self.tokens.error(
                index, f"{_quoted(token)} is not an id: that is % and then letters, digits or _"
            )
        self.last_named += 1
        while self.last_named in self.reserved:
            self.last_named += 1
        self.bound = max(self.bound, self.last_named + 1)
        self.ids[token] = self.last_named
        return self.last_named

    def _parsed(self, token: str, type: NumberType) -> int:
        try:
            return parse_number(token, type)
        except ValueError as error:
            raise self._error(f"{_quoted(token)} {error}") from None

    def _number(self, token: str, type: NumberType) -> None:
        pattern = self._parsed(token, type)
        self.words.append(pattern & 0xFFFFFFFF)
        if type.words == 2:
            self.words.append(pattern >> 32)

    def _string(self, token: str) -> None:
        if "\0" in token:
            raise self._error("a string cannot hold a NUL character")
        self.words.extend(string_words(string_value(token)))

    def _constant(self, token: str) -> None:
        type = self.number_types.get(self._word(1))
        if type is None:
            raise self.tokens.error(
                self.position - 2,
                f"the type of {self.name} must be an integer or float type of at most 64 bits, "
                "declared before it",
            )
        self._number(token, type)

    def _case(self, token: str) -> None:
        type = self.value_types.get(self._word(1))
        if type is None or type.fraction_bits:
            raise self.tokens.error(
                self.first_token + 1, "the selector must be an integer that is defined before this"
            )
        self._number(token, type)

    def _enumerants(self, token: str, kind: str) -> None:
        value = 0
        for name in token.split("|") if grammar.is_bit_enum(kind) else [token]:
            enumerant = grammar.enumerant_named(kind, name)
            if enumerant is None:
                suggestion = _suggestion(name, grammar.enumerant_names(kind))
                raise self._error(f"{_quoted(name)} is not a value of {kind}{suggestion}")
            value |= enumerant.value
        self.words.append(value)
        for enumerant in grammar.enumerants_in(kind, value) or []:
            self._operands(enumerant.parameters)

    def _extended_instruction(self, token: str) -> None:
        set_name = self.set_names.get(self.words[-1])
        if set_name is None:
            raise self.tokens.error(self.position - 2, "this is not an earlier OpExtInstImport")
        info = grammar.extended_named(set_name, token)
        if info is not None:
            self.words.append(info.opcode)
            self._operands(info.operands)
        elif token[0].isdigit():
            self._number(token, UINT32)
        else:
            raise self._not_in_set(token, set_name)
        # Later revisions of a non-semantic set may add operands.
        if info is None or set_name.startswith("NonSemantic."):
            self._operands(_ANY_IDS)

    def _not_in_set(self, token: str, set_name: str) -> Error:
        known = grammar.extended_names(set_name)
        if known:
            suggestion = _suggestion(token, known)
            return self._error(f"{_quoted(token)} is not an instruction of {set_name}{suggestion}")
        return Unsupported(
            f"{self.tokens.place(self.position - 1)}: error: the instruction set "
            f"{printable(_quoted(set_name))} is unknown, so its instructions need numbers"
        )

    def _constant_operation(self, token: str) -> None:
        info = grammar.instruction_named("Op" + token)
        if info is None or not info.has_type or info.opcode == opcodes.OpSpecConstantOp:
            names = [name[2:] for name in grammar.instruction_names()]
            suggestion = _suggestion(token, names) if info is None else ""
            raise self._error(f"{_quoted(token)} is not an operation on constants{suggestion}")
        self.words.append(info.opcode)
        self._operands(info.operands)

    def _immediate(self, token: str) -> None:
        self._number(token[1:], UINT32)
        self.is_raw = True

    def _raw_operands(self) -> None:
        while self._has_operand():
            self._raw_operand()

    def _raw_operand(self) -> None:
        token = self._take()
        if token.startswith("%"):
            self.words.append(self._id(self.position - 1))
        elif token.startswith("!"):
            self._immediate(token)
        elif token.startswith('"'):
            self._string(token)
        else:
            self._number(token, FLOAT32 if "." in token else INT32 if token[0] == "-" else UINT32)
