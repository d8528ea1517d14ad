"""The operations that bring a value from another lane. What an inactive one gives is undefined."""

from typing import Final

from spinir.nir import op
from spinir.nir.builder import Builder
from spinir.nir.ir import Instr
from spinir.passes.subgroups.subgroup import Subgroup, active, by_words, find, has_bit, has_lane
from spinir.passes.synthetic import count_up

QUAD_SWAPS: Final = {
    op.quad_swap_horizontal: 1,
    op.quad_swap_vertical: 2,
    op.quad_swap_diagonal: 3,
}
_RELATIVE: Final = {op.shuffle_xor: op.ixor, op.shuffle_up: op.isub, op.shuffle_down: op.iadd}
READS: Final = [op.read_invocation, op.read_first_invocation]
SHUFFLES: Final = [op.shuffle, op.rotate, op.quad_broadcast, *_RELATIVE, *QUAD_SWAPS]


def _source_lane(b: Builder, i: Instr, group: Subgroup) -> Instr:
    if i.op is op.read_first_invocation:
        return find(b, active(b), lowest=True)
    amount = b.imm_int(QUAD_SWAPS[i.op]) if i.op in QUAD_SWAPS else b.resize(op.u2u, i.b, 32)
    if i.op is op.shuffle or i.op is op.read_invocation:
        return amount
    lane = b.load_subgroup_invocation()
    if i.op is op.quad_broadcast:
        return _in_cluster(b, lane, amount, b.imm_int(4))
    if i.op is op.rotate:
        return _in_cluster(b, lane, b.iadd(lane, amount), group.cluster(b, i))
    return b.emit(_RELATIVE.get(i.op, op.ixor), [lane, amount])


def _in_cluster(b: Builder, lane: Instr, place: Instr, cluster: Instr) -> Instr:
    return b.ior(b.iand(lane, b.ineg(cluster)), b.iand(place, b.isub(cluster, b.imm_int(1))))


def own_value(b: Builder, i: Instr, group: Subgroup) -> Instr:
    return i.a


def from_shuffle(b: Builder, i: Instr, group: Subgroup) -> Instr:
    return b.shuffle(i.a, _source_lane(b, i, group))


def from_read(b: Builder, i: Instr, group: Subgroup) -> Instr:
    return b.read_invocation(i.a, _source_lane(b, i, group))


def from_reduce(b: Builder, i: Instr, group: Subgroup) -> Instr:
    """All lanes want the same one, and the others add no bits to it."""
    is_source = b.ieq(b.load_subgroup_invocation(), _source_lane(b, i, group))

    def spread(word: Instr) -> Instr:
        offered = b.bcsel(is_source, word, b.imm_int(0))
        return b.emit(op.reduce, [offered], None, {"reduction_op": "ior"})

    return by_words(b, i.a, spread)


def from_each_lane(b: Builder, i: Instr, group: Subgroup) -> Instr:
    wanted = _source_lane(b, i, group)

    def offer(lane: Instr, kept: list[Instr]) -> list[Instr]:
        return [b.bcsel(b.ieq(lane, wanted), b.read_invocation(i.a, lane), kept[0])]

    return group.each_active_lane(b, [i.a], offer)[0]


def from_ballots(b: Builder, i: Instr, group: Subgroup) -> Instr:
    """A ballot for each bit of the value."""
    wanted = _source_lane(b, i, group)
    if i.shape.bits == 1:
        return b.vec([has_lane(b, b.ballot(part), wanted) for part in b.channels(i.a)])

    def move(word: Instr) -> Instr:
        def copy_bit(bit: Instr, found: list[Instr]) -> list[Instr]:
            is_set = has_lane(b, b.ballot(has_bit(b, word, bit)), wanted)
            return [b.ior(found[0], b.ishl(b.emit(op.b2i[32], [is_set]), bit))]

        return count_up(b, b.imm_int(32), [b.imm_int(0)], copy_bit)[0]

    return by_words(b, i.a, move)


def from_fixed_quad_lanes(b: Builder, i: Instr, group: Subgroup) -> Instr:
    return b.select([b.emit(op.quad_broadcast, [i.a, b.imm_int(n)]) for n in range(4)], i.b)


def from_swizzle_amd(b: Builder, i: Instr, group: Subgroup) -> Instr:
    return b.emit(op.masked_swizzle_amd, [i.a, b.imm_ints([31, 0, i.b.imm])])
