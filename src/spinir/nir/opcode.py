"""What an op is. The ops themselves are declared in `alu_ops`, `compound_ops` and `intrinsics`.

A signature reads `result <- source, source`. Each slot is a letter, a width, and up to two sizes
(components, then columns), as in `f32x3` or `fxRxC`:

    f  float      i  signed      u  unsigned      n  either sign      b  boolean
    z  integer or boolean        t  any type, the same in every `t` slot of the op

A number is exact, `?` is anything, and a capital must agree wherever it stands. The width defaults
to `W`, the components to `N` and the columns to 1, so `f <- f, f` works on floats of one shape.
`ptr` is a deref and `any` is any value. A last slot of `...` allows further sources.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, final

from spinir.nir import types
from spinir.nir.types import Shape

# Kinds of instruction, as in Mesa.
ALU: Final = 0
DEREF: Final = 1
INTRINSIC: Final = 2
TEX: Final = 3
CALL: Final = 4
LOAD_CONST: Final = 5
UNDEF: Final = 6
PHI: Final = 7
JUMP: Final = 8

# Traits of an op.
REMOVABLE: Final = 1  # it may be deleted when its result is unused
REORDERABLE: Final = 2  # its result hangs on its sources alone
CONVERGENT: Final = 4  # it observes which invocations run it together
COMMUTATIVE: Final = 8  # in its first two sources
ASSOCIATIVE: Final = 16
REPACK: Final = 32  # it keeps every bit and changes the shape
PURE: Final = REMOVABLE | REORDERABLE

_BASES: Final = {
    "f": types.FLOAT,
    "i": types.ANY_INT,
    "u": types.ANY_INT,
    "n": types.ANY_INT,
    "b": types.BOOL,
    "z": types.ANY_INT | types.BOOL,
    "t": types.ANY_BASE,
}
FREE: Final = 0  # the size of a `?`. An exact size is positive, and a capital is minus its code.


@final
class Slot:
    """What a source or the result must look like."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.is_pointer = text == "ptr"
        self.is_numeric = text not in ("ptr", "any")
        self.letter = text[0] if self.is_numeric else ""
        self.bases = _BASES[self.letter] if self.is_numeric else 0
        sizes = [*text[1:].split("x"), "", ""] if self.is_numeric else ["?", "?", "?"]
        self.bits = _size(sizes[0] or ("1" if self.letter == "b" else "W"))
        self.components = _size(sizes[1] or "N")
        self.columns = _size(sizes[2] or "1")

    def size(self, axis: int) -> int:
        return self.bits if axis == 0 else self.components if axis == 1 else self.columns


def _size(text: str) -> int:
    return FREE if text == "?" else int(text) if text.isdigit() else -ord(text)


def extent(shape: Shape, axis: int) -> int:
    return shape.bits if axis == 0 else shape.components if axis == 1 else shape.columns


_SLOTS: Final[dict[str, Slot]] = {}


def _slot(text: str) -> Slot:
    if text not in _SLOTS:
        _SLOTS[text] = Slot(text)
    return _SLOTS[text]


OPS: Final[dict[str, Op]] = {}


@final
class Op:
    """Everything that is known about an operation. Constructing one enters it in `OPS`.

    `spirv` lists the instructions that mean this op, the usual one first. An extended instruction
    is `set.Name`, `~Name` has its two operands swapped, and `Name/1` is member 1 of the result.
    """

    # Set on per-component ALU ops: (width, bits of each source) -> bits, truncated by the caller.
    evaluate: Callable[..., int]

    def __init__(
        self,
        name: str,
        kind: int,
        signature: str,
        traits: int,
        spirv: str = "",
        doc: str = "",
        attributes: str = "",
    ) -> None:
        self.name = name
        self.kind = kind
        self.signature = signature
        self.traits = traits
        self.spirv = spirv.split()
        self.doc = doc
        self.attributes = attributes.split()  # the keys that `Instr.attrs` must have
        self.index = len(OPS)  # dense, for tables of handlers
        result, _, operands = signature.partition("<-")
        slots = operands.replace(",", " ").split()
        self.result = _slot(result.strip()) if result else None
        self.variadic = "..." in slots
        self.sources = [_slot(text) for text in slots if text != "..."]
        self.same_shape = bool(slots) and result.strip() in _BASES and _alike(result.strip(), slots)
        self.width_source = _first_unsized(self.sources)  # whose width `evaluate` is given
        self.has_evaluator = False
        # With `evaluate`'s arguments: whether SPIR-V leaves the result undefined.
        self.undefined: Callable[..., bool] | None = None
        assert name not in OPS, name
        OPS[name] = self

    def __repr__(self) -> str:
        return self.name


def _alike(result: str, slots: list[str]) -> bool:
    return all(text == result for text in slots)


def _first_unsized(slots: list[Slot]) -> int:
    for index, slot in enumerate(slots):
        if slot.bits <= 0:
            return index
    return 0
