"""An index of a SPIR-V module's words, for questions that need no translation.

Instructions go by the index of their first word, and 0 means none. Only the framing of the module
is checked, so every lookup here gives 0 for what is not there, and no caller may trust an id.
"""

from bisect import bisect_right
from typing import Final, final

from librt.strings import read_u32_le
from librt.vecs import vec
from mypy_extensions import i32, i64

from spinir.errors import InvalidShader
from spinir.spirv import grammar
from spinir.spirv import opcodes as spv
from spinir.spirv.binary import BOUND_WORD, HEADER_WORDS, VERSION_WORD, read_string, word_at
from spinir.spirv.disassembler import instruction_text
from spinir.spirv.operands import operands_of

_OPCODE_LIMIT: Final = 8192  # the grammar has none above it
_UNKNOWN: Final = _OPCODE_LIMIT - 1

# The types that are made of one other, which is their operand 2.
WRAPPERS: Final = [
    spv.OpTypeVector,
    spv.OpTypeMatrix,
    spv.OpTypeArray,
    spv.OpTypeRuntimeArray,
    spv.OpTypeCooperativeMatrixKHR,
    spv.OpTypeCooperativeMatrixNV,
    spv.OpTypeVectorIdEXT,
]
_WHOLE: Final = 0xFFFF  # in place of a member's index


def _result_positions() -> bytes:
    """For each opcode, which word holds the result id: 0 if none, and 2 if it has a type too."""
    table = bytearray(_OPCODE_LIMIT)
    for opcode, position in grammar.result_positions().items():
        table[opcode] = position
    return bytes(table)


_RESULT_POSITIONS: Final = _result_positions()
_CORE_LIMIT: Final = 512  # extensions' opcodes start far above, and many modules have none


def _for_every_opcode(table: vec[i32]) -> vec[i32]:
    longer = vec[i32]([0] * _OPCODE_LIMIT)
    for opcode in range(len(table)):
        longer[opcode] = table[opcode]
    return longer


def result_position(opcode: i64) -> i64:
    return _RESULT_POSITIONS[opcode] if opcode < _OPCODE_LIMIT else 0


def number_of(kind: str, name: str) -> int:
    enumerant = grammar.enumerant_named(kind, name)
    assert enumerant is not None, name
    return enumerant.value


@final
class Entry:
    """An OpEntryPoint."""

    def __init__(self, word: int, model: str, function: int, name: str) -> None:
        self.word = word
        self.model = model
        self.function = function
        self.name = name


@final
class Module:
    """`data` is little-endian, with a sound header, as `binary.normalized` gives it."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.size = len(data) // 4
        self.version = word_at(data, VERSION_WORD)
        self.bound = word_at(data, BOUND_WORD)
        self.opcodes: list[int] = []  # those that occur
        self._definitions = vec[i32]([0] * self.bound)
        self._first = vec[i32]([0] * _CORE_LIMIT)
        self._next = vec[i32]([0] * self.size)  # links the instructions of each opcode
        self._index()
        self.code_start = self.first(spv.OpFunction) or self.size
        self._decorations: dict[int, int] | None = None
        self._callees: dict[int, list[int]] | None = None
        self._functions = self.where(spv.OpFunction)

    def _index(self) -> None:
        size: i64 = self.size
        bound: i64 = self.bound
        definitions, following = self._definitions, self._next
        last = vec[i32]([0] * _CORE_LIMIT)
        word: i64 = HEADER_WORDS
        while word < size:
            head = self.at(word)
            count, opcode = head >> 16, head & 0xFFFF
            if opcode >= _OPCODE_LIMIT:
                opcode = _UNKNOWN
            position: i64 = _RESULT_POSITIONS[opcode]
            if count <= position or word + count > size:
                raise self._malformed(word, f"an instruction of {count} words does not fit here")
            here: int = word
            if position:
                id = self.at(word + position)
                if id >= bound:
                    raise self._malformed(word, f"id {id} is not below the bound, {bound}")
                definitions[id] = here
            if opcode >= len(last):
                last, self._first = _for_every_opcode(last), _for_every_opcode(self._first)
            previous: int = last[opcode]
            if previous:
                following[previous] = here
            else:
                self._first[opcode] = here
                self.opcodes.append(opcode)
            last[opcode] = here
            word += count

    def _malformed(self, word: int, cause: str) -> InvalidShader:
        return InvalidShader(f"word {word}: error: {cause}\n  {instruction_text(self.data, word)}")

    def first(self, opcode: i64) -> int:
        return self._first[opcode] if opcode < len(self._first) else 0

    def next(self, word: i64) -> int:
        """The next instruction with the same opcode."""
        return self._next[word]

    def where(self, opcode: int) -> list[int]:
        words: list[int] = []
        word = self.first(opcode)
        while word:
            words.append(word)
            word = self.next(word)
        return words

    def where_any(self, opcodes: list[int]) -> list[int]:
        words: list[int] = []
        for opcode in opcodes:
            if self.first(opcode):
                words += self.where(opcode)
        words.sort()
        return words

    def at(self, index: i64) -> i64:
        """Any word, which must lie inside the module."""
        value: int = read_u32_le(self.data, 4 * index)
        return value

    def opcode(self, word: i64) -> int:
        return self.at(word) & 0xFFFF if word else spv.OpNop

    def count(self, word: i64) -> int:
        return self.at(word) >> 16 if word else 0

    def operand(self, word: i64, position: i64) -> int:
        """A word of an instruction, where the first after the opcode is at position 1."""
        return self.at(word + position) if word and position < self.at(word) >> 16 else 0

    def operands(self, word: int, start: int) -> list[int]:
        return [word_at(self.data, word + position) for position in range(start, self.count(word))]

    def ids(self, word: int) -> list[int]:
        """The ids that an instruction uses, its type among them. It asks the grammar: not quick."""
        return [
            word_at(self.data, operand.word)
            for operand in operands_of(self.data, word)
            if operand.count and operand.kind.startswith("Id") and operand.kind != "IdResult"
        ]

    def string(self, word: int, position: int) -> str:
        return read_string(self.data, word + position, word + self.count(word))[0] if word else ""

    def enumerant(self, word: int, position: int, kind: str) -> str:
        found = grammar.enumerant(kind, self.operand(word, position))
        return "" if found is None else found.name

    def definition(self, id: int) -> int:
        return self._definitions[id] if id < self.bound else 0

    def follow(self, word: int, position: int) -> int:
        """The instruction that defines an operand."""
        return self.definition(self.operand(word, position))

    def result(self, word: int) -> int:
        position = result_position(self.opcode(word))
        return self.operand(word, position) if position else 0

    # Types go by the instruction that declares them, too.

    def type_of(self, word: int) -> int:
        return self.follow(word, 1) if result_position(self.opcode(word)) == 2 else 0

    def operand_type(self, word: int, position: int) -> int:
        return self.type_of(self.follow(word, position))

    def element(self, type: int) -> int:
        """Of a vector, matrix or array. It comes earlier, so that no walk goes round in circles."""
        element = self.follow(type, 2)
        return element if element < type else 0

    def scalar(self, type: int) -> int:
        while self.opcode(type) in WRAPPERS:
            type = self.element(type)
        return type

    def width(self, type: int) -> int:
        """The bits in each number of a type, or 0 if it holds none."""
        scalar = self.scalar(type)
        opcode = self.opcode(scalar)
        return self.operand(scalar, 2) if opcode in (spv.OpTypeInt, spv.OpTypeFloat) else 0

    def is_float(self, type: int) -> bool:
        return self.opcode(self.scalar(type)) == spv.OpTypeFloat

    def is_array(self, type: int) -> bool:
        return self.opcode(type) in (spv.OpTypeArray, spv.OpTypeRuntimeArray)

    def without_arrays(self, type: int) -> int:
        while self.is_array(type):
            type = self.element(type)
        return type

    def storage_class(self, pointer_type: int) -> str:
        if self.opcode(pointer_type) not in (spv.OpTypePointer, spv.OpTypeUntypedPointerKHR):
            return ""
        return self.enumerant(pointer_type, 2, "StorageClass")

    def pointee(self, pointer_type: int) -> int:
        return self.follow(pointer_type, 3) if self.opcode(pointer_type) == spv.OpTypePointer else 0

    def constant(self, word: int) -> int:
        """The low word of a scalar constant, or of its default. Anything else gives -1."""
        opcode = self.opcode(word)
        if opcode == spv.OpConstant or opcode == spv.OpSpecConstant:
            return self.operand(word, 3)
        return 0 if opcode == spv.OpConstantNull else -1

    def decoration(self, word: int, decoration: int, member: int = _WHOLE) -> int:
        """The instruction that decorates the result of `word`, or one member of it."""
        if self._decorations is None:
            self._decorations = self._find_decorations()
        return self._decorations.get(_key(self.result(word), member, decoration), 0)

    def member_number(self, struct: int, decoration: int, member: int) -> int:
        """The operand of a member's decoration, which may have come through a group."""
        word = self.decoration(struct, decoration, member)
        return self.operand(word, 4 if self.opcode(word) == spv.OpMemberDecorate else 3)

    def _find_decorations(self) -> dict[int, int]:
        found: dict[int, int] = {}
        grouped: dict[int, list[int]] = {}
        for word in self.where(spv.OpDecorate):
            found[_key(self.operand(word, 1), _WHOLE, self.operand(word, 2))] = word
            if self.opcode(self.follow(word, 1)) == spv.OpDecorationGroup:
                grouped.setdefault(self.operand(word, 1), []).append(word)
        for word in self.where(spv.OpMemberDecorate):
            found[_key(self.operand(word, 1), self.operand(word, 2), self.operand(word, 3))] = word
        for word in self.where_any([spv.OpGroupDecorate, spv.OpGroupMemberDecorate]):
            step = 1 if self.opcode(word) == spv.OpGroupDecorate else 2
            for position in range(2, self.count(word), step):
                member = _WHOLE if step == 1 else self.operand(word, position + 1)
                for one in grouped.get(self.operand(word, 1), []):
                    found[_key(self.operand(word, position), member, self.operand(one, 2))] = one
        return found

    def name(self, word: int) -> str:
        """What OpName calls the result of an instruction, or ""."""
        id = self.result(word)
        for name in self.where(spv.OpName):
            if self.operand(name, 1) == id:
                return self.string(name, 2)
        return ""

    def entries(self) -> list[Entry]:
        return [
            Entry(w, self.enumerant(w, 1, "ExecutionModel"), self.follow(w, 2), self.string(w, 3))
            for w in self.where(spv.OpEntryPoint)
        ]

    def function_at(self, word: int) -> int:
        index = bisect_right(self._functions, word)
        return self._functions[index - 1] if index else 0

    def reached_from(self, function: int) -> set[int]:
        """A function and all that it calls, however indirectly."""
        if self._callees is None:
            self._callees = {}
            for call in self.where(spv.OpFunctionCall):
                self._callees.setdefault(self.function_at(call), []).append(self.follow(call, 3))
        reached: set[int] = set()
        pending = [function]
        while pending:
            function = pending.pop()
            if function not in reached:
                reached.add(function)
                pending += self._callees.get(function, [])
        return reached


def _key(id: int, member: int, decoration: int) -> int:
    return id << 32 | member << 16 | decoration
