"""What the host and a kernel agree on: the one parameter, and what the code may assume.

The parameter holds `HEADER`, the push constants, `TABLES`, two words for each slot, and then a
count for each `Bound`.
"""

from __future__ import annotations

from struct import Struct
from typing import Final, NamedTuple

from spinir.nir.layout import Layout, align_up
from spinir.runtime.program import Program

HEADER: Final = Struct("<7I4x")
GROUPS: Final = 0
BASE: Final = 12
DEVICE_INDEX: Final = 24

# The address of the flag that stops a kernel, and the address and length of the table of what is
# addressable. Its rows are a start, a size, a writable size, and where that start is on the GPU.
TABLES: Final = Struct("<3Q")
STOP: Final = 0
ADDRESSABLE: Final = 8

# A slot has an address and a size. That of a descriptor array has the address and length of a
# table of those, after which comes an empty row.
SLOT_BYTES: Final = 16

MAX_BYTES: Final = 4096
MAX_BOUNDS: Final = 400
WIDEST_ACCESS: Final = 16
LARGEST_BUFFER: Final = (1 << 31) - (1 << 24)  # that offsets of 32 bits will do for


class Variant(NamedTuple):
    """What is true of a dispatch and its buffers. Code is compiled for each that is met."""

    alignment: int = WIDEST_ACCESS  # of all the buffers
    overlaps: bool = False  # what is read through one may be written through another
    wide: bool = False  # one is over LARGEST_BUFFER, or smaller than its block
    sparse: bool = False  # the dispatch is too small to fill the GPU
    stoppable: bool = False  # the kernel watches the flag at STOP


class Bound(NamedTuple):
    """Stands for the number of indices at which `index * stride + end` is within a buffer."""

    slot: int
    end: int
    stride: int


def push_size(program: Program) -> int:
    return align_up(Layout().size(program.push.type), 8) if program.push else 0


def least_sizes(program: Program) -> list[int]:
    """For each slot, the size of its largest block."""
    layout = Layout()
    return [
        max(layout.size(variable.type.without_arrays()) for variable in slot.variables)
        for slot in program.slots
    ]
