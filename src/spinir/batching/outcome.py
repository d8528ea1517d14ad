"""What comes of each item of a batch, and the call that a worker makes to find out."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from spinir.errors import Error

Value = TypeVar("Value")

Work = Callable[[Any], Any]
Chunk = list[Any]  # the items that go to a worker together
Attempt = tuple[Any, Exception | None]  # a value, or what was raised in its place
Done = tuple[list[Attempt], float]  # an attempt for each item of a chunk, and the seconds they took


class Crash(Exception):
    """The function raised something that is no `spinir.Error`, or took its worker down.

    The message holds the traceback, so it is the same wherever the function ran.
    """


class Outcome(Generic[Value]):
    """`name` is the source's path, or "" for one in memory. `error` is None if all went well."""

    def __init__(self, name: str, value: Value, error: Exception | None) -> None:
        self.name = name
        self.error = error
        self._value = value

    @property
    def value(self) -> Value:
        """What the function returned. Raises `error`, so that no failure passes for a result."""
        if self.error is not None:
            raise self.error
        return self._value

    def __repr__(self) -> str:
        return f"<Outcome {self.name!r}: {self.error or self._value!r}>"


def attempt(work: Work, item: object) -> Attempt:
    try:
        return work(item), None
    except Error as error:
        error.__context__ = error.__cause__ = None  # their frames would keep the shader alive
        return None, error.with_traceback(None)
    except BrokenPipeError:  # nobody reads our output any more, which is no fault of one item
        raise
    except Exception:
        import traceback

        return None, Crash(traceback.format_exc().rstrip())


def attempt_all(work: Work, chunk: Chunk) -> Done:
    start = time.perf_counter()
    attempts = [attempt(work, item) for item in chunk]
    return attempts, time.perf_counter() - start
