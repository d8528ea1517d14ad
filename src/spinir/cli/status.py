"""How a command ends."""

import os
import sys
from collections.abc import Callable

from spinir.errors import Error

FINE = 0
FINDINGS = 1
BAD_INPUT = 2
OUR_FAULT = 3
_INTERRUPTED = 130
_PIPE_CLOSED = 141


def guarded(command: Callable[[], int]) -> int:
    """Run a command. Only a fault of ours shows a traceback."""
    try:
        status = command()
        sys.stdout.flush()
    except Error as error:
        print(error, file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes once more as it exits, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except Exception:
        import traceback

        traceback.print_exc()
        print("This is a fault in spinir, not in your input.", file=sys.stderr)
        return OUR_FAULT
    return status
