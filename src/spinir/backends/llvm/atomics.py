"""Atomics in LLVM IR."""

from typing import Final

from spinir.backends.llvm.code import Code, Value

# fmt: off
INTEGER_UPDATES: Final = {  # how `atomicrmw` spells each `atomic_op`
    "iadd": "add", "imin": "min", "umin": "umin", "imax": "max", "umax": "umax", "iand": "and",
    "ior": "or", "ixor": "xor", "xchg": "xchg",
}
# fmt: on


def exchange(code: Code, pointer: Value, expected: Value, new: Value, ordering: str) -> Value:
    """Compare and swap, and give the old value."""
    pair = code.value(f"cmpxchg {pointer.typed}, {expected.typed}, {new.typed} {ordering}", new)
    return code.value(f"extractvalue {{{new.type}, i1}} {pair.name}, 0", new)
