"""What every way of building a subgroup operation needs: masks of lanes, and loops over them.

Each loop here is run equally often by all lanes, so those that enter it stay together.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import final

from spinir.limits import MAX_SUBGROUP_SIZE
from spinir.nir import op
from spinir.nir.builder import Builder
from spinir.nir.constants import Constant
from spinir.nir.ir import Instr
from spinir.nir.types import shape_of
from spinir.passes.synthetic import Step, repeat


@final
class Subgroup:
    """`size` is 0 if it is unknown. It is then at most `most_lanes`."""

    def __init__(self, size: int, most_lanes: int = MAX_SUBGROUP_SIZE) -> None:
        self.size = size
        self.words = -(-(size or most_lanes) // 32)  # of a ballot that can have bits set

    def count(self, b: Builder) -> Instr:
        return b.imm_int(self.size) if self.size else b.load_subgroup_size()

    def cluster(self, b: Builder, instr: Instr) -> Instr:
        """How many lanes a reduction or a rotation spans."""
        size = instr.attr("cluster_size")
        if isinstance(size, Constant):
            return b.resize(op.u2u, b.constant(size), 32)
        return b.imm_int(instr.int_attr("cluster_size")) if size else self.count(b)

    def below(self, b: Builder, count: Instr) -> list[Instr]:
        """The words of a mask of the first `count` lanes."""
        words: list[Instr] = []
        for index in range(self.words):
            skipped = b.imm_int(32 * index)
            rest = b.isub(b.umax(count, skipped), skipped) if index else count
            ones = b.inot(b.ishl(b.imm_int(-1), b.iand(rest, b.imm_int(31))))
            words.append(b.bcsel(b.uge(rest, b.imm_int(32)), b.imm_int(-1), ones))
        return words

    def between(self, b: Builder, start: Instr | None, end: Instr) -> Instr:
        """A ballot of the lanes from `start`, or from the first, up to but not `end`."""
        words = self.below(b, end)
        if start is not None:
            words = [b.ixor(words[i], skipped) for i, skipped in enumerate(self.below(b, start))]
        return b.vec(words + [b.imm_int(0)] * (4 - self.words))

    def has_bits(self, b: Builder, ballot: Instr) -> Instr:
        return b.ine(b.fold(op.ior, b.channels(ballot)[: self.words]), b.imm_int(0))

    def each_active_lane(self, b: Builder, state: list[Instr], step: Step) -> list[Instr]:
        """Pass a state through `step`, with the index of each active lane in turn."""

        def visit(now: list[Instr]) -> list[Instr]:
            waiting = now[0]
            lane = find(b, waiting, lowest=True)
            done = self.between(b, None, b.iadd(lane, b.imm_int(1)))
            return [b.iand(waiting, b.inot(done))] + step(lane, now[1:])

        return repeat(b, [active(b)] + state, lambda now: self.has_bits(b, now[0]), visit)[1:]


def active(b: Builder) -> Instr:
    return b.ballot(b.imm_bool(True))


def find(b: Builder, ballot: Instr, *, lowest: bool) -> Instr:
    return b.emit(op.ballot_find_lsb if lowest else op.ballot_find_msb, [ballot], shape_of(32))


def has_lane(b: Builder, ballot: Instr, lane: Instr) -> Instr:
    return b.emit(op.ballot_bitfield_extract, [ballot, lane])


def has_bit(b: Builder, word: Instr, index: Instr) -> Instr:
    return b.ine(b.iand(b.ushr(word, index), b.imm_int(1)), b.imm_int(0))


def as_words(b: Builder, value: Instr) -> list[Instr]:
    """The bits of each component, in a 32-bit scalar, or in two if it has 64."""
    bits = value.shape.bits
    parts = b.channels(value)
    if bits == 1:
        return [b.emit(op.b2i[32], [part]) for part in parts]
    if bits == 16:  # it may be a float, on a device without 16-bit integers
        return [b.bitcast(b.splat(part, 2), shape_of(32)) for part in parts]
    if bits == 64:
        return [word for part in parts for word in b.channels(b.bitcast(part, shape_of(32, 2)))]
    return [b.resize(op.u2u, part, 32) for part in parts]


def by_words(b: Builder, value: Instr, move: Callable[[Instr], Instr]) -> Instr:
    """Bring a value from another lane, given a way to do so for 32-bit scalars."""
    bits = value.shape.bits
    words = [move(word) for word in as_words(b, value)]
    if bits == 1:
        parts = [b.ine(word, b.imm_int(0)) for word in words]
    elif bits == 16:
        parts = [b.channel(b.bitcast(word, shape_of(16, 2)), 0) for word in words]
    elif bits == 64:
        parts = [b.bitcast(b.vec(words[i : i + 2]), shape_of(64)) for i in range(0, len(words), 2)]
    else:
        parts = [b.resize(op.u2u, word, bits) for word in words]
    return b.vec(parts)
