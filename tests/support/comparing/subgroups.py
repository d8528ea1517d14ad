"""Every subgroup operation, in a loop that invocations skip and leave at random."""

import numpy as np

from support.cached import compute_shader
from support.comparing.rivals import Dispatch

WORKGROUP, GROUPS, ROUNDS = 37, 2, 4  # which fills no last subgroup
TOTAL = WORKGROUP * GROUPS

_TYPES = {
    "uint": "u4", "int": "i4", "float": "f4", "bool": "u4", "uint8_t": "u1", "int8_t": "i1",
    "uint16_t": "u2", "int16_t": "i2", "float16_t": "f2", "uint64_t": "u8", "int64_t": "i8",
    "double": "f8", "ivec2": "2i4", "vec4": "4f4",
}  # fmt: skip
_FAMILIES = "vote ballot arithmetic clustered shuffle shuffle_relative quad rotate"
_EXTENSIONS = [
    *(f"KHR_shader_subgroup_{name}" for name in _FAMILIES.split()),
    *(f"EXT_shader_subgroup_extended_types_int{bits}" for bits in (8, 16, 64)),
    "EXT_shader_subgroup_extended_types_float16",
    "EXT_shader_explicit_arithmetic_types",
    "ARB_shader_ballot",
    "ARB_shader_group_vote",
    "AMD_shader_ballot",
]

# `x` is a lane's value, `p` a condition and `any_lane` a lane. `step` is uniform, from 1 to 3.
_SOURCE = """\
#version 460
{extensions}
layout(local_size_x = {WORKGROUP}) in;
layout(binding = 0) buffer Controls {{ uint controls[]; }};
layout(binding = 1) buffer Values {{ {stored} values[]; }};
layout(binding = 2) buffer Results {{ {stored} results[]; }};
#define lane gl_SubgroupInvocationID
#define IS_ON(l) ((l) < gl_SubgroupSize && subgroupBallotBitExtract(on, l))
void main() {{
    uint gid = gl_GlobalInvocationID.x;
    for (uint round = 0u; round < {ROUNDS}u; round++) {{
        uint at = round * {TOTAL}u + gid, control = controls[at], step = round % 3u + 1u;
        if (round > 0u && control % 8u == 0u) break;
        if (round > 0u && (control >> 3) % 4u < round) continue;
        uint any_lane = (control >> 8) % gl_SubgroupSize;
        bool p = (control >> 16) % 4u != 0u;
        {type} x = {type}(values[at]);
        {stored} r;
        uvec4 on = subgroupBallot(true), votes = subgroupBallot(p);
{operations}
    }}
}}
"""


def _arithmetic(type):
    is_float = "f" in _TYPES[type]
    names = [] if type == "bool" else ["Add", "Mul", "Min", "Max"]
    for name in names + ([] if is_float else ["And", "Or", "Xor"]):
        # Floats are small integers, and only their signs are multiplied, so any order is exact.
        x = "sign(x)" if is_float and name == "Mul" else "x"
        for scope in ("", "Inclusive", "Exclusive"):
            yield f"subgroup{scope}{name}({x})", "true"
        for cluster in (1, 2, 4):
            yield f"subgroupClustered{name}({x}, {cluster})", "true"


def _movement(type):
    """Each with the lane that it reads, which must be active."""
    reads = {
        "BroadcastFirst(x)": "lane",
        "Broadcast(x, 2u)": "2u",
        "Shuffle(x, any_lane)": "any_lane",
        "ShuffleXor(x, step)": "lane ^ step",
        "ShuffleUp(x, step)": "lane - step",
        "ShuffleDown(x, step)": "lane + step",
        "Rotate(x, step)": "(lane + step) % gl_SubgroupSize",
        "ClusteredRotate(x, step, 4u)": "lane & ~3u | (lane + step) & 3u",
        "QuadBroadcast(x, 1u)": "lane & ~3u | 1u",
        "QuadSwapHorizontal(x)": "lane ^ 1u",
        "QuadSwapVertical(x)": "lane ^ 2u",
        "QuadSwapDiagonal(x)": "lane ^ 3u",
    }
    for call, source in reads.items():
        yield f"subgroup{call}", f"IS_ON({source})"
    yield "subgroupAllEqual(x)", "true"
    yield f"subgroupAllEqual(p || round > 1u ? {type}(1) : x)", "true"


def _ballots(_):
    masks = [f"gl_Subgroup{name}Mask" for name in ("Eq", "Ge", "Gt", "Le", "Lt")]
    calls = [
        "subgroupElect()", "subgroupAll(p)", "subgroupAny(!p)", "subgroupInverseBallot(votes)",
        "subgroupBallotBitExtract(votes, any_lane)", "subgroupBallotFindLSB(on)",
        "subgroupBallotFindMSB(on)", "lane", "gl_SubgroupID", "gl_NumSubgroups", "gl_SubgroupSize",
        *(f"subgroupBallot{scope}BitCount(votes)" for scope in ("", "Inclusive", "Exclusive")),
        *(f"{ballot}.{word}" for ballot in ("votes", *masks) for word in "xyzw"),
    ]  # fmt: skip
    return [(call, "true") for call in calls]


def _before_core(_):
    """SPV_KHR_shader_ballot and SPV_KHR_subgroup_vote."""
    calls = ["allInvocationsARB(p)", "anyInvocationARB(!p)", "allInvocationsEqualARB(p)"]
    calls += [
        "ballotARB(p)",
        "ballotARB(p) >> 32",
        "readFirstInvocationARB(x)",
        "gl_SubGroupLtMaskARB",
    ]
    return [*((call, "true") for call in calls), ("readInvocationARB(x, step)", "IS_ON(step)")]


def _amd(_):
    calls = [
        "swizzleInvocationsAMD(x, uvec4(2, 0, 3, 3))",
        "swizzleInvocationsMaskedAMD(x, uvec3(2, 1, 2))",
        "writeInvocationAMD(x, step, 1u)", "mbcntAMD(pack64(votes.xy))",
        *(f"{name}Invocations{scan}NonUniformAMD(x)"
            for name in ("add", "min", "max") for scan in ("", "InclusiveScan", "ExclusiveScan")),
    ]  # fmt: skip
    return [(call, "true") for call in calls]


class SubgroupCase:
    def __init__(self, family, type):
        self.name, self.type = f"{family.__name__.lstrip('_')}-{type}", type
        self.calls, self.guards = zip(*family(type), strict=True)

    def __repr__(self):
        return self.name

    def dispatch(self, seed):
        """Binding 2 is an array of [operation, round, invocation]."""
        stored, dtype = self.type.replace("bool", "uint"), np.dtype(_TYPES[self.type])
        operations = [
            f"r = {stored}({call}); if ({guard}) results[{i * ROUNDS * TOTAL}u + at] = r;"
            for i, (call, guard) in enumerate(zip(self.calls, self.guards, strict=True))
        ]
        source = _SOURCE.format(
            extensions="\n".join(f"#extension GL_{name} : require" for name in _EXTENSIONS),
            operations="\n".join(operations),
            stored=stored,
            type=self.type,
            WORKGROUP=WORKGROUP,
            ROUNDS=ROUNDS,
            TOTAL=TOTAL,
        )
        rng, shape = np.random.default_rng(seed), (ROUNDS, TOTAL, *dtype.shape)
        if dtype.base.kind == "f" or self.type == "bool":
            values = rng.integers(-2 if self.type == "bool" else -8, 3, shape).astype(dtype.base)
        else:
            values = rng.integers(0, 1 << 64, shape, np.uint64).astype(dtype.base)
        controls = rng.integers(0, 1 << 32, ROUNDS * TOTAL, np.uint32)
        results = np.full((len(self.calls), *shape), 77, dtype.base)
        return Dispatch(compute_shader(source), GROUPS, {0: controls, 1: values, 2: results})


def subgroup_cases():
    typed = [SubgroupCase(family, type) for family in (_arithmetic, _movement) for type in _TYPES]
    return [SubgroupCase(family, "uint") for family in (_ballots, _before_core, _amd)], typed
