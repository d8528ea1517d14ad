"""The lines and words that both script languages are made of."""

import re
from collections.abc import Collection, Iterator

from spinir.errors import Error, printable

Number = int | float

_WORD = re.compile(r'"[^"]*"|#.*|%|[^\s#%]+')
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]{1,16}|[0-9]{1,20})")


class InvalidScript(Error):
    """A test script breaks the rules of its language."""

    @staticmethod
    def at(line: int, cause: str) -> "InvalidScript":
        return InvalidScript(f"line {line}: {printable(cause)}")


class Line:
    """A command without its comments, which is used up from the left."""

    def __init__(self, number: int, words: list[str]) -> None:
        self.number = number
        self._words = words[::-1]

    def __bool__(self) -> bool:
        return bool(self._words)

    def error(self, cause: str) -> InvalidScript:
        return InvalidScript.at(self.number, cause)

    def unexpected(self, wanted: str) -> InvalidScript:
        found = f"'{self.peek()}'" if self else "the end of the line"
        return self.error(f"expected {wanted}, but found {found}")

    def peek(self) -> str:
        return self._words[-1] if self else ""

    def accept(self, keyword: str) -> bool:
        return self.peek() == keyword and bool(self._words.pop())

    def word(self, what: str) -> str:
        if not self:
            raise self.unexpected(what)
        return self._words.pop().strip('"')

    def rest(self) -> list[str]:
        words, self._words = self._words[::-1], []
        return words

    def keyword(self, *choices: str) -> str:
        return self.one_of(choices)

    def one_of(self, choices: Collection[str]) -> str:
        if self.peek() not in choices:
            raise self.unexpected(("one of " if len(choices) > 1 else "") + ", ".join(choices))
        return self._words.pop()

    def at_number(self) -> bool:
        return _number(self.peek()) is not None

    def value(self, what: str = "a number") -> Number:
        number = _number(self.peek())
        if number is None:
            raise self.unexpected(what)
        self._words.pop()
        return number

    def values(self) -> list[Number]:
        """The rest of the line, which has at least one."""
        found = [self.value()]
        while self:
            found.append(self.value())
        return found

    def count(self, what: str, least: int = 0) -> int:
        number = _number(self.peek())
        if not isinstance(number, int) or not least <= number < 1 << 32:
            raise self.unexpected(f"{what} (a whole number from {least})")
        self._words.pop()
        return number

    def count_after(self, keyword: str, least: int = 0) -> int:
        return self.count(f"the {self.keyword(keyword)}", least)

    def end(self) -> None:
        if self:
            raise self.unexpected("the end of the line")


def _number(word: str) -> Number | None:
    if _INTEGER.fullmatch(word):
        return int(word, 16 if "x" in word.lower() else 10)
    try:
        return float(word)
    except ValueError:
        return None


class Reader:
    """Gives a script's commands in order, and the raw text of its shaders."""

    def __init__(self, text: str) -> None:
        self._lines = text.split("\n")
        self.position = 0  # how many lines have been read

    def __iter__(self) -> Iterator[Line]:
        while self.position < len(self._lines):
            number, words = self.position + 1, self._words()
            while words and words[-1].endswith("\\"):
                last = words.pop()[:-1]
                words += [last] * bool(last) + self._words()
            if words:
                yield Line(number, words)

    def _words(self) -> list[str]:
        text = "".join(self._lines[self.position : self.position + 1])
        self.position += 1
        return [word for word in _WORD.findall(text) if not word.startswith("#")]

    def block(self, opening: Line, what: str) -> Iterator[Line]:
        """The commands up to the next END."""
        opening.end()
        for line in self:
            if line.accept("END"):
                line.end()
                return
            yield line
        raise opening.error(f"{what} has no END")

    def text_until(self, pattern: str) -> tuple[str, bool]:
        """The lines before the next that matches, and whether there is such a line."""
        start, stop = self.position, re.compile(pattern)
        while self.position < len(self._lines) and not stop.match(self._lines[self.position]):
            self.position += 1
        text = "".join([line + "\n" for line in self._lines[start : self.position]])
        return text, self.position < len(self._lines)
