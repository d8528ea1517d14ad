"""What the writer knows about each instruction of a function."""

from __future__ import annotations

from typing import final

from spinir.nir.types import Type
from spinir.writer.output import Declared


@final
class Value:
    """Values that should have one type form a class, whose root holds `bases` and `pointer`.

    A class only states a wish. What counts is `type`, and any use that needs another gets a cast.
    """

    type: Declared  # once it has an id

    def __init__(self, bases: int, uses: int) -> None:
        self.bases = bases
        self.pointer: Type | None = None  # if `bases` is ADDRESS
        self.parent: Value | None = None
        self.uses = uses  # with none, it is only written if some use turns out to need it
        self.id = 0
        self.is_non_uniform = False
        self.cast_type: Declared | None = None  # the last cast, while that dominates
        self.cast_id = 0

    def root(self) -> Value:
        value = self
        while value.parent is not None:
            above = value.parent
            if above.parent is not None:
                value.parent = above.parent
            value = above
        return value

    def narrow(self, bases: int) -> None:
        """Ask for one of these bases, unless an earlier wish rules them out."""
        if self.bases & ~bases:
            root = self.root()
            root.bases = root.bases & bases or root.bases

    def join(self, other: Value) -> None:
        a, b = self.root(), other.root()
        if a is not b and a.bases & b.bases:
            b.bases &= a.bases
            b.pointer = b.pointer or a.pointer
            a.parent = b
