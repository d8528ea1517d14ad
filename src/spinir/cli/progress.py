"""A line on the terminal that says how far a command has come."""

import os
import sys
import time

_FIRST_AFTER = 0.3  # seconds, so that a quick command shows none
_EVERY = 0.1


class Progress:
    """Shown only if standard error is a terminal. It uses no colour and no escape sequences."""

    def __init__(self, total: int) -> None:
        self._total = total
        self._is_wanted = total > 1 and sys.stderr.isatty()
        self._start = time.monotonic()
        self._next = self._start + _FIRST_AFTER
        self._width = 0

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *failure: object) -> None:
        self.clear()

    def show(self, done: int, failed: int) -> None:
        if not self._is_wanted or (now := time.monotonic()) < self._next:
            return
        self._next = now + _EVERY
        left = round((now - self._start) * (self._total - done) / done)
        failures = f", {failed:,} failed" if failed else ""
        line = f"{done:,} of {self._total:,}{failures}, {left // 60}:{left % 60:02} left"
        columns = os.get_terminal_size(sys.stderr.fileno()).columns
        self._draw(line[: columns - 1] if columns else line)

    def clear(self) -> None:
        """Make way for other text."""
        if self._width:
            self._draw("")

    def _draw(self, line: str) -> None:
        self._width = max(self._width, len(line))  # first, since Ctrl-C may come as it is printed
        print(f"\r{line:{self._width}}\r", end="", file=sys.stderr, flush=True)
        self._width = len(line)
