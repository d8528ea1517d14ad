"""Subgroup operations against their definitions, in full and partial subgroups, with lanes off."""

import functools
import operator

import numpy as np
import pytest

from support.running import SIZES, kernel_for, zeros

INVOCATIONS = 140  # leaves the last subgroup partly filled at every size from 8
M = 0xFFFFFFFF
UNDEFINED = None


class Lane:
    """One invocation's view: `x` maps the active lanes of its subgroup to their values."""

    def __init__(self, lane, size, x):
        self.i, self.size, self.x = lane, size, x

    def at(self, lane, otherwise=UNDEFINED):
        return self.x.get(lane, otherwise)

    def fold(self, function, start, keep=lambda lane: True):
        return functools.reduce(function, [v for i, v in self.x.items() if keep(i)], start) & M

    def odd(self, keep=lambda lane: True):
        return [i for i, value in self.x.items() if value & 1 and keep(i)]

    def word(self, lanes):
        return sum(1 << i for i in lanes) >> (self.i & 96) & M


def signed(value):
    return value - (value >> 31 << 32)


CORE = {
    "subgroupElect()": lambda s: s.i == min(s.x),
    "subgroupAll(x > 99999999)": lambda s: all(v > 99999999 for v in s.x.values()),
    "subgroupAny(x < 99999999)": lambda s: any(v < 99999999 for v in s.x.values()),
    "subgroupAllEqual(vec2(1, i / 8))": lambda s: len({i // 8 for i in s.x}) == 1,
    "subgroupBroadcastFirst(x)": lambda s: s.x[min(s.x)],
    "subgroupBroadcast(x, 0)": lambda s: s.at(0),
    "odd[i / 32]": lambda s: s.word(s.odd()),
    "subgroupInverseBallot(odd)": lambda s: s.x[s.i] & 1,
    "subgroupBallotBitExtract(odd, 0)": lambda s: 0 in s.odd(),
    "subgroupBallotBitCount(uvec4(~0u))": lambda s: s.size,
    "subgroupBallotInclusiveBitCount(odd)": lambda s: len(s.odd(lambda i: i <= s.i)),
    "subgroupBallotExclusiveBitCount(odd)": lambda s: len(s.odd(lambda i: i < s.i)),
    "subgroupBallotFindLSB(odd)": lambda s: min(s.odd(), default=UNDEFINED),
    "subgroupBallotFindMSB(odd)": lambda s: max(s.odd(), default=UNDEFINED),
    "gl_SubgroupEqMask[i / 32]": lambda s: s.word([s.i]),
    "gl_SubgroupGeMask[i / 32]": lambda s: s.word(range(s.i, s.size)),
    "gl_SubgroupGtMask[i / 32]": lambda s: s.word(range(s.i + 1, s.size)),
    "gl_SubgroupLeMask[i / 32]": lambda s: s.word(range(s.i + 1)),
    "gl_SubgroupLtMask[i / 32]": lambda s: s.word(range(s.i)),
    "gl_NumSubgroups": lambda s: -(-INVOCATIONS // s.size),
    "subgroupShuffle(x, x % gl_SubgroupSize)": lambda s: s.at(s.x[s.i] % s.size),
    "subgroupShuffleXor(x, 3)": lambda s: s.at(s.i ^ 3),
    "subgroupShuffleUp(x, 2)": lambda s: s.at(s.i - 2),
    "subgroupShuffleDown(uvec2(0, x), 1).y": lambda s: s.at(s.i + 1),
    "subgroupRotate(x, 3)": lambda s: s.at((s.i + 3) % s.size),
    "subgroupAdd(x)": lambda s: s.fold(operator.add, 0),
    "subgroupAdd(float(x & 7))": lambda s: sum(v & 7 for v in s.x.values()),
    "subgroupMin(int(x))": lambda s: min(map(signed, s.x.values())) & M,
    "subgroupInclusiveMul(x | 1)": lambda s: s.fold(lambda a, b: a * (b | 1), 1, s.i.__ge__),
    "subgroupInclusiveXor(x)": lambda s: s.fold(operator.xor, 0, s.i.__ge__),
    "subgroupExclusiveAnd(x)": lambda s: s.fold(operator.and_, M, s.i.__gt__),
    "subgroupExclusiveMin(x)": lambda s: s.fold(min, M, s.i.__gt__),
    "subgroupExclusiveMax(int(x))": lambda s: s.fold(
        lambda a, b: max(a, signed(b)), -(1 << 31), s.i.__gt__
    ),
    "isinf(subgroupExclusiveMin(1.0))": lambda s: s.i == min(s.x),
}
IN_FOURS = {
    "subgroupClusteredAdd(x, 4)": lambda s: s.fold(operator.add, 0, lambda i: i // 4 == s.i // 4),
    "subgroupClusteredRotate(x, 1, 4)": lambda s: s.at(s.i & ~3 | (s.i + 1) & 3),
    "subgroupQuadBroadcast(x, 2)": lambda s: s.at(s.i & ~3 | 2),
    "subgroupQuadSwapHorizontal(x)": lambda s: s.at(s.i ^ 1),
    "subgroupQuadSwapVertical(x)": lambda s: s.at(s.i ^ 2),
    "subgroupQuadSwapDiagonal(x)": lambda s: s.at(s.i ^ 3),
}
AMD = {
    "swizzleInvocationsAMD(x, uvec4(2, 2, 0, 1))": lambda s: s.at(
        s.i & ~3 | (2, 2, 0, 1)[s.i & 3], 0
    ),
    "swizzleInvocationsMaskedAMD(x, uvec3(29, 1, 8))": lambda s: s.at(
        s.i & ~31 | ((s.i & 29 | 1) ^ 8), 0
    ),
    "writeInvocationAMD(x, 5u, 2)": lambda s: 5 if s.i == 2 else s.x[s.i],
    "mbcntAMD(0x5555555555555555ul)": lambda s: (min(s.i, 64) + 1) // 2,
    "addInvocationsExclusiveScanNonUniformAMD(x)": lambda s: s.fold(operator.add, 0, s.i.__gt__),
}


def check(device, size, operations, header=""):
    stores = [f"results[{n}][t] = uint({text});" for n, text in enumerate(operations)]
    shader = f"""{header}
    layout(local_size_x = {INVOCATIONS}) in;
    layout(binding = 0) readonly buffer In {{ uint values[]; }};
    layout(binding = 1) buffer Out {{ uint results[][{INVOCATIONS}]; }};
    void main() {{
        uint t = gl_LocalInvocationIndex, i = gl_SubgroupInvocationID, x = values[t];
        if (x % 5 == 0) return;
        uvec4 odd = subgroupBallot((x & 1) == 1);
        {" ".join(stores)}
    }}"""
    values = np.random.default_rng(size).integers(0, 1 << 32, INVOCATIONS, np.uint32)
    results = zeros(len(operations), INVOCATIONS)
    kernel_for(shader, device, size).dispatch(1, {0: values, 1: results})
    for first in range(0, INVOCATIONS, size):
        x = {i: v for i, v in enumerate(values[first : first + size].tolist()) if v % 5}
        for row, (text, define) in zip(results, operations.items(), strict=True):
            for lane in x:
                expected = define(Lane(lane, size, x))
                assert expected is UNDEFINED or row[first + lane] == expected, (text, first, lane)


@pytest.mark.parametrize("size", [1, 2, *SIZES])
def test_core(own_device, size):
    check(own_device, size, CORE | IN_FOURS if size >= 4 else CORE)


@pytest.mark.parametrize("size", SIZES)
def test_amd(own_device, size):
    check(own_device, size, AMD, "#extension GL_AMD_shader_ballot : require")


@pytest.mark.parametrize("size", [4, 32])
def test_lanes_meet_again_after_continue_and_break(own_device, size):
    shader = """
    layout(local_size_x = 32) in;
    layout(binding = 0) buffer Out { uvec4 counts[]; };
    void main() {
        uint t = gl_LocalInvocationIndex, team = t % 4;
        for (uint n = 0; ; n++, counts[t].x += subgroupAdd(1)) {
            if (n == team) { counts[t].y = subgroupAdd(1); break; }
            if (team == 2) continue;
            counts[t].z += subgroupAdd(1);
        }
        counts[t].w = subgroupAdd(1);
    }
    """
    out = zeros(32, 4)
    kernel_for(shader, own_device, size).dispatch(1, {0: out})
    in_fours = [[0, 1, 0, 4], [3, 1, 2, 4], [5, 1, 0, 4], [6, 1, 4, 4]]
    assert (out // (size // 4)).tolist() == in_fours * 8
