"""How a command ends."""

import errno
import io
import os
import sys
from collections.abc import Callable
from typing import TextIO

from spinir.errors import Error

FINE = 0
FINDINGS = 1
BAD_INPUT = 2
OUR_FAULT = 3
APOLOGY = "This is a fault in spinir, not in your input."
_INTERRUPTED = 130
_PIPE_CLOSED = 141


def guarded(command: Callable[[], int]) -> int:
    """Run a command. Only a fault of ours shows a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that the locale cannot spell
    try:
        try:
            return command()
        finally:
            sys.stdout.flush()  # here, where a closed pipe is dealt with
    except Error as error:
        print(error, file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        _discard(sys.stdout, sys.stderr)
        return _PIPE_CLOSED
    except Exception as error:
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:
            _discard(sys.stdout)
            print(f"error: the output cannot be written: {error.strerror}", file=sys.stderr)
            return BAD_INPUT
        import traceback

        traceback.print_exc()
        print(APOLOGY, file=sys.stderr)
        return OUR_FAULT


def _discard(*streams: TextIO) -> None:
    """Python flushes them once more as it exits, and would complain."""
    for stream in streams:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
