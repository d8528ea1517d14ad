"""Cuts NIR text into tokens, and reads the simple ones: names and numbers."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Final, final

from spinir.errors import InvalidShader, printable, suggestion

END: Final = ""  # the token after the last
_LONGEST_NUMBER: Final = 400
_WIDEST_EXCERPT: Final = 100

_TOKEN: Final = r"""(?ax) [ \t\xa0]*+ (?://[^\n]*+)? (
    %\w++
  | \$? (?: [A-Za-z_]\w*+ | "(?:[^"\\\n]|\\.)*+"? ) (?:\#\d++)?
  | [$\#]\d++
  | -?\d++ (?:\.\d++)? (?:[eE][+-]?\d++)? \w*+
  | -> | \n | .
)"""
_STRING: Final = r"""(?x) "( (?: [^"\\] | \\["\\nrt] | \\x[0-9a-fA-F]{2} | \\u[0-9a-fA-F]{4}
    | \\U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4} )*+ )" (?:\#\d+)?"""


def is_number(token: str) -> bool:
    return token.isascii() and token.removeprefix("-")[:1].isdigit()


def is_name(token: str) -> bool:
    first = token[:1]
    return (
        first == '"'
        or (first == "#" and token != "#")
        or (first.isascii() and first.isidentifier())
    )


def shown(token: str) -> str:
    if token == END or token == "\n":
        return "the end of the line" if token else "the end of the text"
    return f"'{printable(token[:_WIDEST_EXCERPT])}'"


@final
class Tokens:
    """A cursor over the tokens of a text. Line ends are tokens, and comments are not."""

    def __init__(self, text: str) -> None:
        import re

        self._text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n") + "\n"
        self.all: list[str] = re.findall(_TOKEN, self._text)
        self.all += [END, END, END]
        self.position = 0
        self.next = self.all[0]

    def seek(self, position: int) -> None:
        self.position = position
        self.next = self.all[position]

    def ahead(self, distance: int) -> str:
        return self.all[self.position + distance]

    def take(self) -> str:
        token = self.next
        if token != END:
            self.seek(self.position + 1)
        return token

    def accept(self, token: str) -> bool:
        if self.next != token:
            return False
        self.seek(self.position + 1)
        return True

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.expected(shown(token))

    def accept_setting(self, key: str) -> bool:
        """Step over `key=`, if that comes next."""
        if self.next != key or self.ahead(1) != "=":
            return False
        self.seek(self.position + 2)
        return True

    def more(self, closer: str, is_first: bool) -> bool:
        """Whether a list has another item. Steps over the comma before it, or else the closer."""
        if self.accept(closer):
            return False
        if not is_first and not self.accept(","):
            raise self.expected(f"',' or {shown(closer)}")
        return True

    def skip_lines(self) -> None:
        while self.accept("\n"):
            pass

    def at_line_end(self) -> bool:
        return self.next == "\n" or self.next == "}"

    def end_line(self) -> None:
        if not self.at_line_end():
            raise self.expected("the end of the line")

    def skip_to(self, first: str, second: str) -> None:
        """Stop before either token, or at the end of the line."""
        while self.next not in (first, second, "\n", END):
            self.take()

    # Names and numbers

    def name_token(self, what: str) -> str:
        if not is_name(self.next):
            raise self.expected(what)
        return self.take()

    def name(self, what: str) -> str:
        return self.decode(self.name_token(what))

    def decode(self, token: str) -> str:
        """The name that the token just taken stands for, without its quotes or its `#N`."""
        if not token.startswith('"'):
            return token.partition("#")[0]
        import re

        match = re.fullmatch(_STRING, token)
        if match is None:
            raise self.error_before("this string has no end, or an unknown escape")
        return match[1].encode("ascii", "backslashreplace").decode("unicode_escape")

    def integer(self, what: str) -> int:
        token = self.next
        if is_number(token) and len(token) <= _LONGEST_NUMBER:
            try:
                value = int(token, 16 if "0x" in token else 10)
            except ValueError:
                raise self.expected(what) from None
            self.take()
            return value
        raise self.expected(what)

    def natural(self, what: str, bits: int = 32) -> int:
        value = self.integer(what)
        if value < 0 or value >> bits:
            raise self.error_before(f"{what} must be from 0 to {(1 << bits) - 1}")
        return value

    # Errors

    def expected(self, what: str) -> InvalidShader:
        return self.error(f"expected {what}, found {shown(self.next)}", self.position)

    def unknown(self, what: str, known: Iterable[str]) -> InvalidShader:
        """The next token should have been one of `known`."""
        hint = suggestion(self.next[:_WIDEST_EXCERPT], known)
        return self.error(f"expected {what}, found {shown(self.next)}{hint}", self.position)

    def error_before(self, message: str) -> InvalidShader:
        """An error in the token just taken."""
        return self.error(message, self.position - 1)

    def error(self, message: str, position: int) -> InvalidShader:
        import re

        text = self._text
        start = len(text.rstrip())
        for number, match in enumerate(re.finditer(_TOKEN, text)):
            if number == position:
                start = match.start(1)
                break
        line, line_start = text.count("\n", 0, start) + 1, text.rfind("\n", 0, start) + 1
        left = max(line_start, start - _WIDEST_EXCERPT)
        before = printable(text[left:start].replace("\t", " ")).lstrip()
        after = printable(text[start : start + _WIDEST_EXCERPT].partition("\n")[0].expandtabs(1))
        place = f"line {line}, column {start - line_start + 1}"
        return InvalidShader(
            f"{place}: error: {message}\n  {before}{after}\n  {' ' * len(before)}^"
        )
