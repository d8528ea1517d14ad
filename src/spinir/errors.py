"""What can go wrong, and where in the user's source it did."""

from collections.abc import Iterable
from typing import final

from mypy_extensions import mypyc_attr


@final
@mypyc_attr(serializable=True)
class SourceFile:
    """A file that a shader was compiled from. `text` is its content, if the module embeds it."""

    def __init__(self, name: str, text: str = "") -> None:
        self.name = name
        self.text = text


@final
@mypyc_attr(serializable=True)
class Location:
    """A place in a high-level source. Lines and columns count from 1, and 0 means unknown."""

    def __init__(self, file: SourceFile, line: int, column: int = 0) -> None:
        self.file = file
        self.line = line
        self.column = column

    def __str__(self) -> str:
        place = f"{printable(self.file.name)}:{self.line}"
        return f"{place}:{self.column}" if self.column else place

    def __repr__(self) -> str:
        return f"<Location {self}>"


def printable(text: str) -> str:
    """Escape control characters, so that a shader's strings cannot drive a terminal."""
    if text.isprintable():
        return text
    return "".join([char if char.isprintable() else ascii(char)[1:-1] for char in text])


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """The end of a message, naming those of `known` that are near to `wrong`, if any are."""
    from difflib import get_close_matches

    spellings = {name.lower(): name for name in known}
    near = [spellings[name] for name in get_close_matches(wrong.lower(), spellings)]
    return f"; did you mean {printable(' or '.join(near))}?" if near else ""


@mypyc_attr(native_class=False)
class Error(Exception):
    """The base of every error that input can cause. Any other exception is a fault of ours."""


@mypyc_attr(native_class=False)
class InvalidShader(Error):
    """The input breaks the rules of SPIR-V, of NIR or of its source language."""


@mypyc_attr(native_class=False)
class Unsupported(Error):
    """The input is valid, but needs something that spinir or the chosen profile lacks."""


@mypyc_attr(native_class=False)
class BindingError(Error):
    """What was passed to a kernel does not fit the shader's interface."""


@mypyc_attr(native_class=False)
class DeviceError(Error):
    """The device or its driver is missing, or has failed."""


@mypyc_attr(native_class=False)
class Timeout(Error):
    """A dispatch ran past its time limit."""
