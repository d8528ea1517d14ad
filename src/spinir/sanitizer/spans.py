"""Which bound buffers share bytes, and where each lies once those that do are joined."""

from __future__ import annotations

import math
from dataclasses import dataclass

from spinir.runtime.device import Buffer
from spinir.runtime.program import Place
from spinir.sanitizer.instrument.survey import LARGEST_CELL, Overlap

Bound = dict[Place, list[Buffer]]


@dataclass
class Span:
    """A stretch of memory, and the buffers that together cover it, by place and element."""

    start: int
    end: int
    buffers: dict[tuple[Place, int], Buffer]


def spans_of(bound: Bound) -> list[Span]:
    keyed = [((place, i), each) for place, row in bound.items() for i, each in enumerate(row)]
    spans: list[Span] = []
    for key, buffer in sorted(keyed, key=lambda pair: pair[1].address):
        if not buffer.size:
            continue
        if not spans or buffer.address >= spans[-1].end:
            spans.append(Span(buffer.address, buffer.address, {}))
        spans[-1].end = max(spans[-1].end, buffer.address + buffer.size)
        spans[-1].buffers[key] = buffer
    return spans


def overlaps_in(bound: Bound) -> tuple[Overlap, ...]:
    found: list[Overlap] = []
    for span in spans_of(bound):
        if len(span.buffers) > 1:
            places = {place for place, _ in span.buffers}
            joined = [each for each in found if places.intersection(each.places)]
            alignment = math.gcd(
                LARGEST_CELL,
                *[buffer.address - span.start for buffer in span.buffers.values()],
                *[each.alignment for each in joined],
            )
            places.update(*[each.places for each in joined])
            found = [each for each in found if each not in joined]
            found.append(Overlap(tuple(sorted(places)), alignment))
    return tuple(sorted(found))


def first_cells(bound: Bound, cell: int) -> tuple[dict[tuple[Place, int], int], int]:
    """Number the cells of these buffers: give the first of each, and how many there are."""
    firsts: dict[tuple[Place, int], int] = {}
    count = 0
    for span in spans_of(bound):
        for key, buffer in span.buffers.items():
            firsts[key] = count + (buffer.address - span.start) // cell
        count += -(-(span.end - span.start) // cell)
    return firsts, count
