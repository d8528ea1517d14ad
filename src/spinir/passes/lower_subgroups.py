"""Build subgroup operations from simpler ones: ballots, shuffles and arithmetic on their bits."""

from __future__ import annotations

from typing import Final, final

from spinir.nir import op
from spinir.nir.builder import Builder
from spinir.nir.ir import Instr, Shader
from spinir.nir.opcode import Op
from spinir.nir.rewrite import rewrite

_QUAD_SWAPS: Final = {
    op.quad_swap_horizontal: 1,
    op.quad_swap_vertical: 2,
    op.quad_swap_diagonal: 3,
}
# fmt: off
_OPTIONS: Final = {
    "lower_elect": [op.elect],
    "lower_vote": [op.vote_all, op.vote_any],
    "lower_vote_eq": [op.vote_ieq, op.vote_feq],
    "lower_quad_vote": [op.quad_vote_all, op.quad_vote_any],
    "lower_read_first_invocation": [op.read_first_invocation],
    "lower_relative_shuffle": [op.shuffle_xor, op.shuffle_up, op.shuffle_down],
    "lower_rotate_to_shuffle": [op.rotate],
    "lower_quad": [op.quad_broadcast, *_QUAD_SWAPS],
    "lower_inverse_ballot": [op.inverse_ballot],
    "lower_ballot_queries": [
        op.ballot_bitfield_extract, op.ballot_bit_count_reduce, op.ballot_bit_count_inclusive,
        op.ballot_bit_count_exclusive, op.ballot_find_lsb, op.ballot_find_msb,
    ],
    "lower_subgroup_masks": [
        op.load_subgroup_eq_mask, op.load_subgroup_ge_mask, op.load_subgroup_gt_mask,
        op.load_subgroup_le_mask, op.load_subgroup_lt_mask,
    ],
}
# fmt: on


def lower_to_primitives(shader: Shader, subgroup_size: int) -> bool:
    """Leave only ballot, shuffle, read_invocation, reduce and the scans."""
    lowered = [kind for kinds in _OPTIONS.values() for kind in kinds]
    return rewrite(shader, lowered, _Lowering(subgroup_size, lowered).lower)


@final
class _Lowering:
    def __init__(self, subgroup_size: int, lowered: list[Op]) -> None:
        self.size = subgroup_size
        self.words = -(-subgroup_size // 32)  # of a ballot that can have bits set
        self.lowered = set(lowered)

    def emit(self, b: Builder, kind: Op, sources: list[Instr]) -> Instr:
        """An operation that a lowering needs, which may have to be lowered in turn."""
        instr = b.emit(kind, sources)
        return self.lower(b, b.instrs.pop()) if kind in self.lowered else instr

    def lower(self, b: Builder, instr: Instr) -> Instr:
        kind = instr.op
        if kind is op.elect:
            return b.ieq(b.load_subgroup_invocation(), self.first_lane(b))
        if kind is op.read_first_invocation:
            return b.read_invocation(instr.a, self.first_lane(b))
        if kind is op.vote_any:
            return self.any_bit(b, instr.a)
        if kind is op.vote_all:
            return b.inot(self.any_bit(b, b.inot(instr.a)))
        if kind is op.vote_ieq or kind is op.vote_feq:
            first = self.emit(b, op.read_first_invocation, [instr.a])
            same = b.emit(op.ieq if kind is op.vote_ieq else op.feq, [instr.a, first])
            return self.emit(b, op.vote_all, [_fold(b, op.iand, b.channels(same))])
        if kind is op.quad_vote_all or kind is op.quad_vote_any:
            combine = "iand" if kind is op.quad_vote_all else "ior"
            return b.emit(op.reduce, [instr.a], None, {"reduction_op": combine, "cluster_size": 4})
        if kind is op.inverse_ballot:
            return self.emit(b, op.ballot_bitfield_extract, [instr.a, b.load_subgroup_invocation()])
        if kind in _OPTIONS["lower_ballot_queries"]:
            return self.query(b, instr)
        if kind in _OPTIONS["lower_subgroup_masks"]:
            return self.mask(b, kind)
        return b.shuffle(instr.a, self.source_lane(b, instr))

    def first_lane(self, b: Builder) -> Instr:
        return self.emit(b, op.ballot_find_lsb, [b.ballot(b.imm_bool(True))])

    def any_bit(self, b: Builder, test: Instr) -> Instr:
        words = b.channels(b.ballot(test))[: self.words]
        return b.ine(_fold(b, op.ior, words), b.imm_int(0))

    def source_lane(self, b: Builder, instr: Instr) -> Instr:
        kind, lane = instr.op, b.load_subgroup_invocation()
        if kind in _QUAD_SWAPS:
            return b.ixor(lane, b.imm_int(_QUAD_SWAPS[kind]))
        amount = b.resize(op.u2u, instr.b, 32)
        if kind is op.quad_broadcast or kind is op.rotate:
            cluster = (
                4 if kind is op.quad_broadcast else instr.int_attr("cluster_size") or self.size
            )
            within = amount if kind is op.quad_broadcast else b.iadd(lane, amount)
            return b.ior(b.iand(lane, b.imm_int(-cluster)), b.iand(within, b.imm_int(cluster - 1)))
        combine = (
            op.ixor if kind is op.shuffle_xor else op.isub if kind is op.shuffle_up else op.iadd
        )
        return b.emit(combine, [lane, amount])

    def below(self, b: Builder, count: Instr) -> list[Instr]:
        """The words of a mask of the first `count` lanes."""
        words: list[Instr] = []
        for index in range(self.words):
            rest = (
                b.isub(b.umax(count, b.imm_int(32 * index)), b.imm_int(32 * index))
                if index
                else count
            )
            ones = b.inot(b.ishl(b.imm_int(-1), b.iand(rest, b.imm_int(31))))
            words.append(b.bcsel(b.uge(rest, b.imm_int(32)), b.imm_int(-1), ones))
        return words

    def mask(self, b: Builder, kind: Op) -> Instr:
        lane = b.load_subgroup_invocation()
        after, size = b.iadd(lane, b.imm_int(1)), b.imm_int(self.size)
        is_upper = kind is op.load_subgroup_ge_mask or kind is op.load_subgroup_gt_mask
        end = size if is_upper else lane if kind is op.load_subgroup_lt_mask else after
        words = self.below(b, end)
        if is_upper or kind is op.load_subgroup_eq_mask:
            skipped = self.below(b, after if kind is op.load_subgroup_gt_mask else lane)
            words = [b.ixor(word, skipped[index]) for index, word in enumerate(words)]
        return b.vec(words + [b.imm_int(0)] * (4 - self.words))

    def query(self, b: Builder, instr: Instr) -> Instr:
        kind, end = instr.op, b.imm_int(self.size)
        if kind is op.ballot_bit_count_inclusive or kind is op.ballot_bit_count_exclusive:
            own = int(kind is op.ballot_bit_count_inclusive)
            end = b.iadd(b.load_subgroup_invocation(), b.imm_int(own))
        words = [b.iand(b.channel(instr.a, i), keep) for i, keep in enumerate(self.below(b, end))]
        if kind is op.ballot_bitfield_extract:
            index = b.resize(op.u2u, instr.b, 32)
            word = b.select(words, b.ushr(index, b.imm_int(5)))
            bit = b.iand(b.ushr(word, b.iand(index, b.imm_int(31))), b.imm_int(1))
            return b.ine(bit, b.imm_int(0))
        if kind is op.ballot_find_lsb or kind is op.ballot_find_msb:
            # A word with no bits gives -1, which stays -1 and loses either way.
            is_lowest = kind is op.ballot_find_lsb
            found = [
                b.ior(b.emit(op.find_lsb if is_lowest else op.ufind_msb, [word]), b.imm_int(32 * i))
                for i, word in enumerate(words)
            ]
            return b.resize(
                op.i2i, _fold(b, op.umin if is_lowest else op.imax, found), instr.shape.bits
            )
        count = _fold(b, op.iadd, [b.bit_count(word) for word in words])
        return b.resize(op.u2u, count, instr.shape.bits)


def _fold(b: Builder, kind: Op, values: list[Instr]) -> Instr:
    total = values[0]
    for value in values[1:]:
        total = b.emit(kind, [total, value])
    return total
