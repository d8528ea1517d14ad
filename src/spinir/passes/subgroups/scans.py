"""Reductions and scans, whole or in clusters. None of these reads a lane that is inactive."""

from __future__ import annotations

from typing import Final

from spinir.nir import op
from spinir.nir.arithmetic import identity, signed
from spinir.nir.builder import Builder
from spinir.nir.ir import Instr
from spinir.nir.types import shape_of
from spinir.passes.subgroups.subgroup import Subgroup, active, find, has_lane
from spinir.passes.synthetic import count_up

SCANS: Final = [op.reduce, op.inclusive_scan, op.exclusive_scan]


def _identity(b: Builder, i: Instr) -> Instr:
    return b.int_like(identity(i.str_attr("reduction_op"), i.shape.bits), i)


def _combine(b: Builder, i: Instr, earlier: Instr, later: Instr) -> Instr:
    return b.emit(op.OPS[i.str_attr("reduction_op")], [earlier, later])


def _covered(b: Builder, i: Instr, group: Subgroup) -> Instr:
    """A ballot of the lanes whose values make up this lane's result, if they are active."""
    lane = b.load_subgroup_invocation()
    if i.op is not op.reduce:
        return group.between(b, None, b.iadd(lane, b.imm_int(int(i.op is op.inclusive_scan))))
    if not i.attr("cluster_size"):
        return b.imm_ints([-1] * 4)
    cluster = group.cluster(b, i)
    start = b.iand(lane, b.ineg(cluster))
    return group.between(b, start, b.iadd(start, cluster))


def from_shuffles(b: Builder, i: Instr, group: Subgroup) -> Instr:
    """The active lanes form a list, in which each step doubles how far back a lane has summed."""
    lane = b.load_subgroup_invocation()
    covered = b.iand(active(b), _covered(b, i, group))
    before = b.iand(covered, b.emit(op.load_subgroup_lt_mask, []))
    has_previous = group.has_bits(b, before)
    previous = b.bcsel(has_previous, find(b, before, lowest=False), lane)

    def double(step: Instr, now: list[Instr]) -> list[Instr]:
        total, link = now  # a lane that has summed all before it links to itself
        earlier, further = b.shuffle(total, link), b.shuffle(link, link)
        total = b.bcsel(b.ieq(link, lane), total, _combine(b, i, earlier, total))
        return [total, b.bcsel(b.ieq(further, link), lane, further)]

    cluster = group.cluster(b, i)
    steps = b.imm_int(cluster.imm.bit_length() - 1) if cluster.is_const else b.find_lsb(cluster)
    total = count_up(b, steps, [i.a, previous], double)[0]
    if i.op is op.reduce:
        return b.shuffle(total, find(b, covered, lowest=False))
    if i.op is op.inclusive_scan:
        return total
    return b.bcsel(has_previous, b.shuffle(total, previous), _identity(b, i))


def from_each_lane(b: Builder, i: Instr, group: Subgroup) -> Instr:
    covered = _covered(b, i, group)

    def add(lane: Instr, now: list[Instr]) -> list[Instr]:
        total, has_begun = now  # starting from the identity would lose a NaN or a negative zero
        value, counts = b.read_invocation(i.a, lane), has_lane(b, covered, lane)
        longer = b.bcsel(has_begun, _combine(b, i, total, value), value)
        return [b.bcsel(counts, longer, total), b.ior(has_begun, counts)]

    return group.each_active_lane(b, [_identity(b, i), b.imm_bool(False)], add)[0]


def from_ballots(b: Builder, i: Instr, group: Subgroup) -> Instr:
    """For booleans."""
    name, covered = i.str_attr("reduction_op"), _covered(b, i, group)
    results: list[Instr] = []
    for test in b.channels(i.a):
        votes = b.iand(b.ballot(b.inot(test) if name == "iand" else test), covered)
        if name == "ixor":
            count = b.emit(op.ballot_bit_count_reduce, [votes], shape_of(32))
            results.append(b.ine(b.iand(count, b.imm_int(1)), b.imm_int(0)))
        else:
            found = group.has_bits(b, votes)
            results.append(b.inot(found) if name == "iand" else found)
    return b.vec(results)


def is_signed(i: Instr) -> bool:
    return i.str_attr("reduction_op") in ("imin", "imax")


def at_32_bits(b: Builder, i: Instr, extended: Instr) -> Instr:
    """A narrow reduction or scan, of a source that has been extended as its op reads it."""
    result = b.emit(i.op, [extended], None, i.attrs)
    if i.op is op.exclusive_scan and is_signed(i):  # whose identity does not survive truncation
        bits = i.shape.bits
        narrow = signed(bits, identity(i.str_attr("reduction_op"), bits))
        return _combine(b, i, result, b.int_like(narrow, result))
    return result
