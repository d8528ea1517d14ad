"""The checks that instrumenting has built into a shader, and the values that each logs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Final

from spinir.nir.ir import Instr, Variable
from spinir.sanitizer.instrument.survey import Access, Kind

RACE: Final = "race"
SAME_VALUE_RACE: Final = "same-value-race"
DIVERGENT_BARRIER: Final = "divergent-barrier"
UNINITIALIZED_READ: Final = "uninitialized-read"
OUT_OF_BOUNDS: Final = "out-of-bounds"
INACTIVE_LANE: Final = "inactive-lane"
UNDEFINED_OPERATION: Final = "undefined-operation"
NON_FINITE: Final = "non-finite"
SIZE_DEPENDENT: Final = "size-dependent"
LAYOUT_DEPENDENT: Final = "layout-dependent"
ORDER_DEPENDENT: Final = "order-dependent"

KINDS: Final = {
    RACE: "Two invocations access the same bytes, one of them writing, in no set order",
    SAME_VALUE_RACE: "Two invocations write the same value to the same bytes, in no set order",
    DIVERGENT_BARRIER: "Only a part of a workgroup reaches a barrier",
    UNINITIALIZED_READ: "A value that nobody wrote is used",
    OUT_OF_BOUNDS: "An access lies outside its array, buffer or image",
    INACTIVE_LANE: "A value read from an inactive or missing lane is used",
    UNDEFINED_OPERATION: "The result of an operation on operands that it does not allow is used",
    NON_FINITE: "An operation makes a NaN or an infinity",
    SIZE_DEPENDENT: "The results depend on the subgroup size",
    LAYOUT_DEPENDENT: "The results depend on which invocations make up a subgroup",
    ORDER_DEPENDENT: "The results depend on the order in which subgroups and workgroups run",
}


@dataclass
class RaceCheck:
    """Logs the cell, the descriptor, the other's time and identity, and if a barrier lay between.

    An identity is the invocation, and above `invocation_bits` a number in `others`, from 1.
    """

    access: Access
    other_kind: Kind
    others: list[Access]
    invocation_bits: int
    same_value: bool = False
    lacks_coherent: bool = False  # without which a handoff between workgroups orders nothing


@dataclass
class BoundsCheck:
    """Logs which of `arrays` it is, the index, and the length.

    An array is given by its deref, or by what is indexed if it has none. Past the last of them, the
    values are the offset and the size in bytes.
    """

    instr: Instr
    access: Access | None
    arrays: list[Instr | str]


@dataclass
class BarrierCheck:
    """Logs how many invocations have come."""

    instr: Instr


@dataclass
class UseCheck:
    """Logs the taint of a value that is used. `use` completes "the value ..."."""

    instr: Instr
    use: str


@dataclass
class FloatCheck:
    """Logs whether the result is a NaN, and the first operands as 32-bit floats."""

    instr: Instr
    operands: int


Check = RaceCheck | BoundsCheck | BarrierCheck | UseCheck | FloatCheck


@dataclass
class Origin:
    """Where a value became undefined. `cause` says how, or else names what was read.

    The detail of its taint is the lane that was read, or with a `variable` the offset in `cell`s.
    """

    kind: str
    instr: Instr
    cause: str = ""
    variable: Variable | None = None
    cell: int = 0
