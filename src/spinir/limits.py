"""The sizes past which input is refused, and the interpreter settings that they call for."""

import gc
import sys
from typing import Final, final

MAX_ID_BOUND: Final = 4_194_303  # SPIR-V's universal limit
MAX_TYPE_DEPTH: Final = 512  # SPIR-V allows structs 255 deep, and arrays may lie between them
MAX_CONSTANT_DEPTH: Final = 4096  # operations in a chain on specialisation constants
MAX_NESTING: Final = 4096  # SPIR-V allows 1,023 constructs, and one can take four NIR levels
MAX_INSTRUCTIONS: Final = 2_000_000  # that inlining may grow a shader to

# What our own devices run. Each is far past what GPUs offer.
MAX_SUBGROUP_SIZE: Final = 128  # the bits in a ballot
MAX_WORKGROUP_INVOCATIONS: Final = 4096
MAX_WORKGROUPS: Final = 2**31 - 1  # in one dispatch
MAX_SHARED_BYTES: Final = 4 << 20
MAX_PRIVATE_BYTES: Final = 64 << 20  # of all the invocations of a workgroup together
MAX_CONSTANT_BYTES: Final = 16 << 20

_RECURSION_LIMIT: Final = 12 * MAX_NESTING


@final
class Compiling:
    """A context for work on a whole shader: room to recurse, and no cyclic collection.

    The collector would rescan the growing IR again and again, which nearly doubles the time.
    """

    def __init__(self) -> None:
        self._was_collecting = False

    def __enter__(self) -> None:
        # Never lowered again, since another thread may be deep in a shader by then.
        if sys.getrecursionlimit() < _RECURSION_LIMIT:
            sys.setrecursionlimit(_RECURSION_LIMIT)
        # Only who finds it running stops it, so that threads can never leave it off between them.
        self._was_collecting = gc.isenabled()
        if self._was_collecting:
            gc.disable()

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if self._was_collecting:
            gc.enable()
