"""Operations among the lanes of a subgroup, and the values that tell a lane where it is."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Final, final

from spinir.backends.reference.machine import ZERO, Lanes, Step, Subgroup, registers_of
from spinir.nir import evaluate, op
from spinir.nir.arithmetic import identity, mask
from spinir.nir.ir import Instr
from spinir.nir.opcode import Op

# fmt: off

# Which lane a lane reads from, given its own index, its second source and the cluster size.
_SHUFFLES: Final[dict[Op, Callable[[int, int, int], int]]] = {
    op.read_invocation: lambda lane, n, cluster: n,
    op.shuffle: lambda lane, n, cluster: n,
    op.shuffle_xor: lambda lane, n, cluster: lane ^ n,
    op.shuffle_up: lambda lane, n, cluster: lane - n,
    op.shuffle_down: lambda lane, n, cluster: lane + n,
    op.rotate: lambda lane, n, cluster: lane - lane % cluster + (lane + n) % cluster,
    op.quad_broadcast: lambda lane, n, cluster: lane & ~3 | n & 3,
    op.quad_swap_horizontal: lambda lane, n, cluster: lane ^ 1,
    op.quad_swap_vertical: lambda lane, n, cluster: lane ^ 2,
    op.quad_swap_diagonal: lambda lane, n, cluster: lane ^ 3,
}

# What a lane makes of a ballot, given its own index. Bits past the subgroup are already cleared.
_BALLOT_QUERIES: Final[dict[Op, Callable[[int, int], int]]] = {
    op.inverse_ballot: lambda bits, lane: bits >> lane & 1,
    op.ballot_bitfield_extract: lambda bits, index: bits >> index & 1,
    op.ballot_bit_count_reduce: lambda bits, lane: bits.bit_count(),
    op.ballot_bit_count_inclusive: lambda bits, lane: (bits & mask(lane + 1)).bit_count(),
    op.ballot_bit_count_exclusive: lambda bits, lane: (bits & mask(lane)).bit_count(),
    op.ballot_find_lsb: lambda bits, lane: (bits & -bits).bit_length() - 1,
    op.ballot_find_msb: lambda bits, lane: bits.bit_length() - 1,
}

# The value of a lane, with its components packed into one integer.
_SYSTEM_VALUES: Final[dict[Op, Callable[[Subgroup, int], int]]] = {
    op.load_local_invocation_id: lambda s, lane: _local_id(s, s.id * s.size + lane),
    op.load_local_invocation_index: lambda s, lane: s.id * s.size + lane,
    op.load_workgroup_id: lambda s, lane: evaluate.pack(32, s.workgroup.id),
    op.load_num_workgroups: lambda s, lane: evaluate.pack(32, s.workgroup.count),
    op.load_device_index: lambda s, lane: s.workgroup.device_index,
    op.load_subgroup_invocation: lambda s, lane: lane,
    op.load_subgroup_id: lambda s, lane: s.id,
    op.load_subgroup_eq_mask: lambda s, lane: 1 << lane,
    op.load_subgroup_ge_mask: lambda s, lane: mask(s.size) - mask(lane),
    op.load_subgroup_gt_mask: lambda s, lane: mask(s.size) - mask(lane + 1),
    op.load_subgroup_le_mask: lambda s, lane: mask(lane + 1),
    op.load_subgroup_lt_mask: lambda s, lane: mask(lane),
    op.shader_clock: lambda s, lane: time.monotonic_ns(),
}

# fmt: on


def _local_id(subgroup: Subgroup, index: int) -> int:
    width, height = subgroup.workgroup.size[0], subgroup.workgroup.size[1]
    return evaluate.pack(32, [index % width, index // width % height, index // (width * height)])


def decode_subgroup_op(instr: Instr, subgroup_size: int) -> Step:
    kind = instr.op
    cluster = instr.int_attr("cluster_size") or subgroup_size
    if kind in _SYSTEM_VALUES:
        return _SystemValue(instr)
    if kind in _SHUFFLES:
        return _Shuffle(instr, cluster)
    if kind in _BALLOT_QUERIES:
        return _BallotQuery(instr)
    if kind is op.reduce or kind is op.inclusive_scan or kind is op.exclusive_scan:
        return _Scan(instr, op.OPS[instr.str_attr("reduction_op")], cluster)
    if kind is op.vote_all or kind is op.quad_vote_all:
        return _Scan(instr, op.iand, cluster if kind is op.vote_all else 4)
    if kind is op.vote_any or kind is op.quad_vote_any:
        return _Scan(instr, op.ior, cluster if kind is op.vote_any else 4)
    if kind is op.vote_ieq or kind is op.vote_feq:
        return _AllEqual(instr, op.ieq if kind is op.vote_ieq else op.feq)
    if kind is op.ballot:
        return _Ballot(instr)
    assert kind is op.elect or kind is op.read_first_invocation, kind
    return _First(instr)


@final
class _SystemValue(Step):
    def __init__(self, instr: Instr) -> None:
        self.instr = instr
        self.value = _SYSTEM_VALUES[instr.op]

    def run(self, subgroup: Subgroup, lanes: Lanes) -> None:
        for lane in lanes:
            packed = self.value(subgroup, lane)
            subgroup.write(self.instr, lane, evaluate.unpack(self.instr.shape, packed))


@final
class _Shuffle(Step):
    """A lane that is inactive or missing reads as zero."""

    def __init__(self, instr: Instr, cluster: int) -> None:
        self.instr = instr
        self.source_lane = _SHUFFLES[instr.op]
        self.operand = instr.b.index if instr.arity > 1 else ZERO
        self.cluster = cluster

    def run(self, subgroup: Subgroup, lanes: Lanes) -> None:
        instr, active = self.instr, set(lanes)
        for lane in lanes:
            other = self.source_lane(lane, subgroup.registers[self.operand][lane], self.cluster)
            value = subgroup.read(instr.a, other) if other in active else []
            subgroup.write(instr, lane, value or [0] * instr.shape.components)


@final
class _BallotQuery(Step):
    def __init__(self, instr: Instr) -> None:
        self.instr = instr
        self.query = _BALLOT_QUERIES[instr.op]

    def run(self, subgroup: Subgroup, lanes: Lanes) -> None:
        instr = self.instr
        for lane in lanes:
            bits = evaluate.pack(32, subgroup.read(instr.a, lane)) & mask(subgroup.size)
            index = subgroup.registers[instr.b.index][lane] if instr.arity > 1 else lane
            subgroup.write(instr, lane, [self.query(bits, index) & mask(instr.shape.bits)])


@final
class _Scan(Step):
    """Scans, and the reductions and votes that are a scan's last value. They go in lane order."""

    def __init__(self, instr: Instr, combine: Op, cluster: int) -> None:
        self.instr = instr
        self.combine = combine
        self.cluster = cluster

    def run(self, subgroup: Subgroup, lanes: Lanes) -> None:
        instr, width = self.instr, self.instr.shape.bits
        for index, register in enumerate(registers_of(instr)):
            source, result = subgroup.registers[instr.a.index + index], subgroup.registers[register]
            totals: dict[int, int] = {}
            for lane in lanes:
                before = totals.get(lane // self.cluster)
                total = source[lane]
                if before is not None:
                    total = self.combine.evaluate(width, before, total) & mask(width)
                totals[lane // self.cluster] = result[lane] = total
                if instr.op is op.exclusive_scan:
                    result[lane] = identity(self.combine.name, width) if before is None else before
            if instr.op is not op.inclusive_scan and instr.op is not op.exclusive_scan:
                for lane in lanes:
                    result[lane] = totals[lane // self.cluster]


@final
class _AllEqual(Step):
    def __init__(self, instr: Instr, equal: Op) -> None:
        self.instr = instr
        self.equal = equal

    def run(self, subgroup: Subgroup, lanes: Lanes) -> None:
        value, same = self.instr.a, 1
        for register in registers_of(value):
            source = subgroup.registers[register]
            for lane in lanes:
                same &= self.equal.evaluate(value.shape.bits, source[lanes[0]], source[lane])
        for lane in lanes:
            subgroup.write(self.instr, lane, [same])


@final
class _Ballot(Step):
    def __init__(self, instr: Instr) -> None:
        self.instr = instr

    def run(self, subgroup: Subgroup, lanes: Lanes) -> None:
        tests = subgroup.registers[self.instr.a.index]
        words = evaluate.unpack(self.instr.shape, sum([tests[lane] << lane for lane in lanes]))
        for lane in lanes:
            subgroup.write(self.instr, lane, words)


@final
class _First(Step):
    """elect and read_first_invocation."""

    def __init__(self, instr: Instr) -> None:
        self.instr = instr

    def run(self, subgroup: Subgroup, lanes: Lanes) -> None:
        instr, first = self.instr, lanes[0]
        for lane in lanes:
            value = [int(lane == first)] if instr.op is op.elect else subgroup.read(instr.a, first)
            subgroup.write(instr, lane, value)
