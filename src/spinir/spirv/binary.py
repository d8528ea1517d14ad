"""The words of a module: its header, its byte order and its strings."""

from typing import Final

from librt.strings import read_u32_le

from spinir.errors import InvalidShader, Unsupported
from spinir.limits import MAX_ID_BOUND

MAGIC: Final = 0x07230203
HEADER_WORDS: Final = 5
VERSION_WORD: Final = 1
BOUND_WORD: Final = 3
FIRST_VERSION: Final = 0x10000
LAST_VERSION: Final = 0x10600
MAX_INSTRUCTION_WORDS: Final = 0xFFFF

_LITTLE_ENDIAN_MAGIC: Final = b"\x03\x02\x23\x07"
_BIG_ENDIAN_MAGIC: Final = b"\x07\x23\x02\x03"


def word_at(data: bytes, word: int) -> int:
    """The word at an index, which must lie inside the little-endian `data`."""
    return read_u32_le(data, 4 * word)


def is_spirv(data: bytes) -> bool:
    """Whether `data` starts with the magic number, in either byte order."""
    return data.startswith((_LITTLE_ENDIAN_MAGIC, _BIG_ENDIAN_MAGIC))


def normalized(data: bytes) -> bytes:
    """The module in little-endian order, once its header has been checked."""
    size = len(data)
    if size >= 4 and not is_spirv(data):
        raise InvalidShader(
            f"word 0: error: the magic number is 0x{word_at(data, 0):08x}, "
            f"but that of SPIR-V is 0x{MAGIC:08x}"
        )
    if size < 4 * HEADER_WORDS:
        raise InvalidShader(
            f"word {size // 4}: error: the module ends after {size} bytes, inside its header"
        )
    if size % 4:
        raise InvalidShader(
            f"word {size // 4}: error: the module ends in the middle of a word: "
            f"its size, {size} bytes, is not a multiple of 4"
        )
    if data.startswith(_BIG_ENDIAN_MAGIC):
        data = _byte_swapped(data)
    check_version(word_at(data, VERSION_WORD), f"word {VERSION_WORD}")
    bound = word_at(data, BOUND_WORD)
    if not 0 < bound <= MAX_ID_BOUND:
        raise InvalidShader(
            f"word {BOUND_WORD}: error: the id bound is {bound}, "
            f"but must be from 1 to {MAX_ID_BOUND}"
        )
    return data


def _byte_swapped(data: bytes) -> bytes:
    from array import array

    words = array("I", data)
    words.byteswap()
    return words.tobytes()


def version_text(version: int) -> str:
    """A header's version word as people write it, such as "1.3"."""
    return f"{version >> 16}.{version >> 8 & 0xFF}"


def check_version(version: int, place: str) -> None:
    if version & 0xFF0000FF:
        raise Unsupported(f"{place}: error: 0x{version:08x} is not a version of SPIR-V")
    if not FIRST_VERSION <= version <= LAST_VERSION:
        raise Unsupported(
            f"{place}: error: SPIR-V {version_text(version)} is not supported, "
            f"only {version_text(FIRST_VERSION)} to {version_text(LAST_VERSION)}"
        )


def string_end(data: bytes, word: int, end: int) -> int:
    """The index after the string that starts at `word`, or -1 if it does not end before `end`."""
    while word < end:
        # Zeros pad the last word, so the top byte is enough to find it.
        word += 1
        if data[4 * word - 1] == 0:
            return word
    return -1


def read_string(data: bytes, word: int, end: int) -> tuple[str, int]:
    """The string that starts at `word` and ends before `end`, and the index of the next word."""
    after = string_end(data, word, end)
    if after < 0:
        raise InvalidShader(f"word {word}: error: a string runs past the end of its instruction")
    return string_between(data, word, after), after


def string_between(data: bytes, word: int, after: int) -> str:
    """The string whose end `string_end` has found."""
    terminator = 4 * after - 4
    while data[terminator] != 0:
        terminator += 1
    return data[4 * word : terminator].decode("utf-8", "replace")


def string_words(text: str) -> list[int]:
    """A string as an operand. Bytes that were decoded with "surrogateescape" come back whole."""
    encoded = text.encode("utf-8", "surrogateescape") + b"\0\0\0\0"
    return [word_at(encoded, word) for word in range(len(encoded) // 4)]
