"""A run of encoded instructions."""

from typing import Final, final

from librt.strings import BytesWriter, write_u32_le

from spinir.errors import Unsupported
from spinir.spirv.binary import MAX_INSTRUCTION_WORDS

ABSENT: Final = -1


@final
class Section:
    def __init__(self) -> None:
        self.data = BytesWriter()

    def put(
        self,
        opcode: int,
        a: int = ABSENT,
        b: int = ABSENT,
        c: int = ABSENT,
        d: int = ABSENT,
        e: int = ABSENT,
    ) -> None:
        """Add an instruction of up to five operands, which needs no list."""
        data = self.data
        count = 6 if e >= 0 else 5 if d >= 0 else 4 if c >= 0 else 3 if b >= 0 else 2
        if a < 0:
            write_u32_le(data, 0x10000 + opcode)
            return
        write_u32_le(data, count * 0x10000 + opcode)
        write_u32_le(data, a)
        if b >= 0:
            write_u32_le(data, b)
        if c >= 0:
            write_u32_le(data, c)
        if d >= 0:
            write_u32_le(data, d)
        if e >= 0:
            write_u32_le(data, e)

    def put_all(self, opcode: int, operands: list[int]) -> None:
        self._begin(opcode, len(operands))
        self.words(operands)

    def put_result(self, opcode: int, type: int, id: int, operands: list[int]) -> None:
        self._begin(opcode, 2 + len(operands))
        write_u32_le(self.data, type)
        write_u32_le(self.data, id)
        self.words(operands)

    def put_text(self, opcode: int, operands: list[int], text: bytes) -> None:
        """Add an instruction whose last operand is a string."""
        self._begin(opcode, len(operands) + len(text) // 4 + 1)
        self.words(operands)
        self._text(text)

    def put_name(self, opcode: int, id: int, member: int, name: str) -> None:
        """As `put_text`, for the two instructions that are most of its work."""
        text, data = encoded(name), self.data
        self._begin(opcode, len(text) // 4 + (2 if member < 0 else 3))
        write_u32_le(data, id)
        if member >= 0:
            write_u32_le(data, member)
        self._text(text)

    def _text(self, text: bytes) -> None:
        data = self.data
        data.write(text)
        data.append(0)
        while len(data) & 3:
            data.append(0)

    def _begin(self, opcode: int, count: int) -> None:
        if count >= MAX_INSTRUCTION_WORDS:
            raise Unsupported(
                f"error: an instruction would take {count + 1:,} words, "
                f"and SPIR-V's limit is {MAX_INSTRUCTION_WORDS:,}"
            )
        write_u32_le(self.data, (count + 1) * 0x10000 + opcode)

    def words(self, words: list[int]) -> None:
        data = self.data
        for word in words:
            write_u32_le(data, word)

    @property
    def size(self) -> int:
        return len(self.data) >> 2

    def patch(self, position: int, word: int) -> None:
        """Fill in an operand that was not known when its instruction was added."""
        for byte in range(4):
            self.data[4 * position + byte] = word >> 8 * byte & 0xFF


def encoded(text: str) -> bytes:
    return text.encode() if text.isascii() else text.encode("utf-8", "surrogateescape")
