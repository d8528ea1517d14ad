"""Votes, ballots, masks, and questions about a ballot's bits."""

from spinir.nir import op
from spinir.nir.builder import Builder
from spinir.nir.ir import Attrs, Instr
from spinir.nir.types import shape_of
from spinir.passes.subgroups.subgroup import Subgroup, active, as_words, find, has_bit, has_lane
from spinir.passes.synthetic import count_up

# Votes


def elect(b: Builder, i: Instr, group: Subgroup) -> Instr:
    return b.ieq(b.load_subgroup_invocation(), find(b, active(b), lowest=True))


def any_from_ballot(b: Builder, i: Instr, group: Subgroup) -> Instr:
    return group.has_bits(b, b.ballot(i.a))


def any_from_reduce(b: Builder, i: Instr, group: Subgroup) -> Instr:
    return b.emit(op.reduce, [i.a], None, {"reduction_op": "ior"})


def all_from_any(b: Builder, i: Instr, group: Subgroup) -> Instr:
    return b.inot(b.vote_any(b.inot(i.a)))


def quad_vote(b: Builder, i: Instr, group: Subgroup) -> Instr:
    combine = "iand" if i.op is op.quad_vote_all else "ior"
    attrs: Attrs = {"reduction_op": combine, "cluster_size": 4}
    return b.emit(op.reduce, [i.a], None, attrs)


def equal_to_first(b: Builder, i: Instr, group: Subgroup) -> Instr:
    same = b.emit(op.ieq if i.op is op.vote_ieq else op.feq, [i.a, b.read_first_invocation(i.a)])
    return b.vote_all(b.fold(op.iand, b.channels(same)))


def all_or_none(b: Builder, i: Instr, group: Subgroup) -> Instr:
    return b.ior(b.vote_all(i.a), b.inot(b.vote_any(i.a)))


def equal_in_each_bit(b: Builder, i: Instr, group: Subgroup) -> Instr:
    words = as_words(b, i.a)

    def compare(bit: Instr, same: list[Instr]) -> list[Instr]:
        return [b.fold(op.iand, same + [b.vote_ieq(has_bit(b, word, bit)) for word in words])]

    return count_up(b, b.imm_int(32), [b.imm_bool(True)], compare)[0]


def equal_as_integers(b: Builder, i: Instr, group: Subgroup) -> Instr:
    """Floats are equal when their bits are, but for NaN and the two zeros."""
    zero = b.int_like(0, i.a)
    are_numbers = b.vote_all(b.fold(op.iand, b.channels(b.feq(i.a, i.a))))
    return b.iand(are_numbers, b.vote_ieq(b.bcsel(b.feq(i.a, zero), zero, i.a)))


def equal_alone(b: Builder, i: Instr, group: Subgroup) -> Instr:
    return b.imm_bool(True)


# Ballots


def ballot_from_reduce(b: Builder, i: Instr, group: Subgroup) -> Instr:
    own = b.emit(op.load_subgroup_eq_mask, [])
    return b.emit(op.reduce, [b.bcsel(i.a, own, b.imm_int(0))], None, {"reduction_op": "ior"})


def ballot_from_votes(b: Builder, i: Instr, group: Subgroup) -> Instr:
    own = b.load_subgroup_invocation()

    def ask(lane: Instr, found: list[Instr]) -> list[Instr]:
        bit = group.between(b, lane, b.iadd(lane, b.imm_int(1)))
        is_set = b.vote_any(b.iand(i.a, b.ieq(own, lane)))
        return [b.bcsel(is_set, b.ior(found[0], bit), found[0])]

    return count_up(b, group.count(b), [b.const(i.shape, 0)], ask)[0]


def ballot_alone(b: Builder, i: Instr, group: Subgroup) -> Instr:
    return b.vec([b.emit(op.b2i[32], [i.a])] + [b.imm_int(0)] * 3)


def mask(b: Builder, i: Instr, group: Subgroup) -> Instr:
    lane = b.load_subgroup_invocation()
    after = b.iadd(lane, b.imm_int(1))
    if i.op is op.load_subgroup_eq_mask:
        return group.between(b, lane, after)
    if i.op is op.load_subgroup_ge_mask or i.op is op.load_subgroup_gt_mask:
        return group.between(b, lane if i.op is op.load_subgroup_ge_mask else after, group.count(b))
    return group.between(b, None, lane if i.op is op.load_subgroup_lt_mask else after)


# Questions


def inverse_ballot(b: Builder, i: Instr, group: Subgroup) -> Instr:
    return has_lane(b, i.a, b.load_subgroup_invocation())


def _words_below(b: Builder, ballot: Instr, end: Instr, group: Subgroup) -> list[Instr]:
    return [b.iand(b.channel(ballot, n), keep) for n, keep in enumerate(group.below(b, end))]


def extract(b: Builder, i: Instr, group: Subgroup) -> Instr:
    index = b.resize(op.u2u, i.b, 32)
    word = b.select(_words_below(b, i.a, group.count(b), group), b.ushr(index, b.imm_int(5)))
    return has_bit(b, word, b.iand(index, b.imm_int(31)))


def find_bit(b: Builder, i: Instr, group: Subgroup) -> Instr:
    # A word with no bits gives -1, which stays -1 and loses either way.
    is_lowest = i.op is op.ballot_find_lsb
    found = [
        b.ior(b.emit(op.find_lsb if is_lowest else op.ufind_msb, [word]), b.imm_int(32 * n))
        for n, word in enumerate(_words_below(b, i.a, group.count(b), group))
    ]
    return b.resize(op.i2i, b.fold(op.umin if is_lowest else op.imax, found), i.shape.bits)


def count_bits(b: Builder, i: Instr, group: Subgroup) -> Instr:
    if i.op is op.ballot_bit_count_reduce:
        end = group.count(b)
    else:
        own = int(i.op is op.ballot_bit_count_inclusive)
        end = b.iadd(b.load_subgroup_invocation(), b.imm_int(own))
    counts = [b.bit_count(word) for word in _words_below(b, i.a, end, group)]
    return b.resize(op.u2u, b.fold(op.iadd, counts), i.shape.bits)


def count_with_mbcnt(b: Builder, i: Instr, group: Subgroup) -> Instr:
    count = b.emit(op.mbcnt_amd, [b.bitcast(b.swizzle(i.a, [0, 1]), shape_of(64))])
    if i.op is op.ballot_bit_count_inclusive:
        count = b.iadd(count, b.emit(op.b2i[32], [inverse_ballot(b, i, group)]))
    return b.resize(op.u2u, count, i.shape.bits)
