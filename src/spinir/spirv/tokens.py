"""Split assembly text into words and quoted strings, and find them again for messages."""

from typing import Final, final

from spinir.errors import InvalidShader, printable

_MAX_SHOWN: Final = 120


@final
class Tokens:
    """`items` are pieces of `text`, as written. Positions are worked out only when asked for."""

    def __init__(self, text: str) -> None:
        self.text = _with_unix_lines(text.removeprefix("\ufeff"))
        self.items: list[str] = []
        self._split()

    def _split(self) -> None:
        text = self.text
        position = 0
        quote = comment = -1
        while position < len(text):
            if quote < position:
                quote = _find(text, '"', position)
            if comment < position:
                comment = _find(text, ";", position)
            plain = text[position : min(quote, comment)]
            self.items.extend(
                plain.replace("(", " ( ").replace(",", " , ").replace(")", " ) ").split()
            )
            position = self._string(quote) if quote < comment else _find(text, "\n", comment)

    def _string(self, start: int) -> int:
        end = start
        escaped = True
        while escaped:
            end = self.text.find('"', end + 1)
            if end < 0:
                self.items.append('"')
                raise self.error(len(self.items) - 1, "this string has no closing quote")
            before = end - 1
            while self.text[before] == "\\":
                before -= 1
            escaped = (end - before) % 2 == 0
        self.items.append(self.text[start : end + 1])
        return end + 1

    def offset(self, index: int) -> int:
        """Where an item starts in the text."""
        position = 0
        for earlier in range(index):
            position = skip_blanks(self.text, position) + len(self.items[earlier])
        return skip_blanks(self.text, position)

    def line_at(self, offset: int) -> tuple[int, str]:
        """The number and the text of the line that holds an offset."""
        start = self.text.rfind("\n", 0, offset) + 1
        return self.text.count("\n", 0, start) + 1, self.text[start : _find(self.text, "\n", start)]

    def place(self, index: int) -> str:
        offset = self.offset(index)
        column = offset - self.text.rfind("\n", 0, offset)
        return f"line {self.line_at(offset)[0]}, column {column}"

    def error(self, index: int, cause: str) -> InvalidShader:
        """An error that underlines an item."""
        offset = self.offset(index)
        line = self.line_at(offset)[1].replace("\t", " ")
        column = offset - self.text.rfind("\n", 0, offset) - 1
        before = printable(line[max(0, column - _MAX_SHOWN) : column].lstrip())
        rest = printable(line[column : column + _MAX_SHOWN].rstrip())
        underline = " " * len(before) + "^" * min(len(self.items[index]), len(rest))
        return InvalidShader(
            f"{self.place(index)}: error: {printable(cause)}\n  {before}{rest}\n  {underline}"
        )


def skip_blanks(text: str, position: int) -> int:
    """The first offset from `position` on that is neither white space nor in a comment."""
    while position < len(text):
        if text[position] == ";":
            position = _find(text, "\n", position)
        elif text[position].isspace():
            position += 1
        else:
            break
    return position


def string_value(token: str) -> str:
    """What a quoted string stands for: a backslash takes the next character as it is."""
    return "\\".join([part.replace("\\", "") for part in token[1:-1].split("\\\\")])


def _find(text: str, char: str, start: int) -> int:
    found = text.find(char, start)
    return len(text) if found < 0 else found


def _with_unix_lines(text: str) -> str:
    """Undo the file's own line endings. In a Unix file, a string's carriage returns are content."""
    first_end = text.find("\n")
    if first_end < 0:
        return text.replace("\r", "\n")
    return text.replace("\r\n", "\n") if text.endswith("\r", 0, first_end) else text
