"""A whole generated shader: its interface, its inputs, and its SPIR-V."""

import math
import os
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from support.cached import compute_shader
from support.programs.expressions import DATA_WORDS, SMALL, Variable, bounded_functions
from support.programs.features import DEFAULT, Feature
from support.programs.glsl import BOOL, FLOAT, INT, UINT, Array, Struct
from support.programs.statements import ATOMICS, Context, Statements

WORKGROUPS = [(1, 1), (7, 1), (13, 1), (32, 1), (37, 1), (64, 1), (3, 3), (5, 4), (8, 4), (6, 7)]
GROUPS = [(1, 1, 1), (2, 1, 1), (3, 1, 1), (1, 2, 1)]  # at most DATA_WORDS / 4 invocations in all
RECORDS = 16

_HEADER = """\
#version 460
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(push_constant) uniform Push { uint a; uint b; } push;
layout(binding = 0) readonly buffer Data { uint data[]; };
layout(binding = 1) buffer Planes { uint planes[]; };
layout(binding = 2) buffer Rows { uvec4 rows[]; };
layout(binding = 3) buffer Scattered { uint scattered[]; };
layout(binding = 4) buffer Counters { uint counters[6][4]; };
#define LOCAL (gl_WorkGroupSize.x * gl_WorkGroupSize.y)
#define lid gl_LocalInvocationIndex
uint gid, hash;"""

_SUBGROUPS = """\
#extension GL_KHR_shader_subgroup_vote : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_clustered : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_shuffle_relative : require
#extension GL_KHR_shader_subgroup_quad : require
#extension GL_EXT_shader_subgroup_extended_types_int8 : require
#extension GL_EXT_shader_subgroup_extended_types_int16 : require
#extension GL_EXT_shader_subgroup_extended_types_int64 : require
bool is_in(uvec4 ballot, uint lane) {
    return lane < gl_SubgroupSize && subgroupBallotBitExtract(ballot, lane);
}"""

_SPEC_CONSTANTS = """\
layout(constant_id = 0) const uint K = 3u;
layout(constant_id = 1) const int J = -2;
layout(constant_id = 2) const bool FLAG = false;
const uint DERIVED = (FLAG ? K * 2u : K + 5u) ^ uint(J >> 1);"""


class Program:
    """The shader of one seed. It uses a random part of `features`, and about `size` statements.

    It reads nothing undefined, stays in bounds and has no races. With `Feature.SUBGROUPS` it needs
    subgroups of at least 4 and maximal reconvergence.
    """

    def __init__(self, seed, features=DEFAULT, size=30):
        rng = random.Random(seed)
        self.seed = seed
        self.features = Feature(0)
        for feature in Feature:
            rarely = feature in Feature.NARROW | Feature.WIDE | Feature.SHARED
            if rng.random() < (0.45 if rarely else 0.8) or feature is Feature.SUBGROUPS:
                self.features |= feature & features
        self.workgroup_size = (*rng.choice(WORKGROUPS), 1)
        self.groups = rng.choice(GROUPS)
        self.invocations = math.prod(self.workgroup_size + self.groups)
        self.push = np.array([rng.randrange(8), rng.getrandbits(32)], np.uint32).tobytes()
        self.spec = {}
        writer = Statements(rng, self.features)
        self._declare(writer)
        self._define(writer, size)
        self.source = "\n".join(writer.lines) + "\n"

    def __repr__(self):
        return f"program{self.seed}"

    def _declare(self, writer):
        rng, (x, y, _) = writer.rng, self.workgroup_size
        writer.line(_HEADER)
        writer.line(f"const uint TOTAL = {self.invocations}u;")
        width = f"local_size_x = {x}"

        def readable(name, type):
            writer.scope.append(Variable(name, type, writable=False))

        if writer.has(Feature.SPEC_CONSTANTS):
            writer.line(_SPEC_CONSTANTS)
            values = {0: rng.randrange(9), 1: rng.randint(-50, 50), 2: True}
            self.spec = {id: value for id, value in values.items() if writer.chance(0.7)}
            if writer.chance(0.4):
                width, self.spec[3] = "local_size_x_id = 3", x
            writer.uniforms += ["K", "DERIVED"]
            readable("(J + int(push.a))", INT)
            readable("(FLAG != (lid == 1u))", BOOL)
        writer.line(f"layout({width}, local_size_y = {y}) in;")
        if writer.has(Feature.SUBGROUPS):
            writer.line(_SUBGROUPS)
        if writer.has(Feature.SHARED):
            writer.line("shared uint tile[LOCAL], tally;")
        if writer.has(Feature.MATRICES):
            writer.lines += bounded_functions()
            order = rng.choice(("row_major", "column_major"))
            members = "mat3x2 wide; vec3 point; float weight; mat2x4 tall[2];"
            writer.line(f"layout(binding = 5, {order}) uniform Table {{ {members} }} table;")
            readable("table.wide", FLOAT.sized(2, 3))
            readable("table.point", FLOAT.sized(3))
            readable("table.tall", Array(FLOAT.sized(4, 2), 2))
        if writer.has(Feature.STRUCTS):
            members = tuple(self._stored_type(writer) for _ in range(rng.randint(2, 4)))
            record = Struct("Record", members)
            writer.line(record.declaration())
            writer.line("layout(binding = 6) readonly buffer Records { Record records[]; };")
            readable(f"records[gid % {RECORDS}u]", record)
            writer.structs.append(record)
            members = tuple(writer.any_type(1) for _ in range(rng.randint(1, 3)))
            writer.structs.append(Struct("Local", members))
            writer.line(writer.structs[-1].declaration())
        if writer.has(Feature.ARRAYS):
            entries = ", ".join(f"{rng.getrandbits(32)}u" for _ in range(5))
            writer.line(f"const uint LOOKUP[5] = uint[]({entries});")
            readable("LOOKUP", Array(UINT, 5))
        readable("gid", UINT)

    @staticmethod
    def _stored_type(writer):
        """Any bytes are a good value of it."""
        type = writer.number_type("ui")
        return Array(type, 2) if writer.has(Feature.ARRAYS) and writer.chance(0.2) else type

    def _define(self, writer, size):
        rng, has_barriers = writer.rng, writer.has(Feature.SHARED)
        writer.line("uint kept = 1u;")
        writer.scope.append(Variable("kept", UINT))
        for _ in range(rng.randint(1, 3) if writer.has(Feature.FUNCTIONS) else 0):
            writer.function(size // 6, has_barriers and writer.chance(0.2))
        finish = "planes[3u * TOTAL + gid] = hash ^ kept;"
        with writer.braces("void main()"):
            writer.line("gid = (gl_WorkGroupID.x + gl_WorkGroupID.y) * LOCAL + lid;")
            writer.line("hash = data[gid];")
            if writer.has(Feature.SPEC_CONSTANTS):
                writer.line("hash += DERIVED;")
            if has_barriers:
                writer.line("tile[lid] = hash;")
                writer.line("if (lid == 0u) tally = 0u;")
                writer.line("barrier();")
                writer.body(Context(together=True), size * 2 // 3)
            context = Context(leave=lambda: f"{finish} return;")
            writer.body(context, size // 3 if has_barriers else size)
            writer.line(finish)

    def bindings(self):
        """New arrays that hold the inputs."""
        rng, total = np.random.default_rng(self.seed), self.invocations

        def words(count):
            shifts = rng.choice(np.array([0, 0, 0, 16, 28], np.uint32), count)
            return rng.integers(0, 1 << 32, count, np.uint32) >> shifts

        return {
            0: words(DATA_WORDS),
            1: words(4 * total),
            2: words(4 * total),
            3: words(total),
            4: words(4 * len(ATOMICS)),
            5: rng.integers(-SMALL, SMALL + 1, 64).astype(np.float32),
            6: words(RECORDS * 64),
        }

    def spirv(self, *, optimized=False):
        """The module for Vulkan 1.1 as glslang writes it, or after `spirv-opt -O`, with phis.

        Either is a program in its own right. That the two agree is up to spirv-opt.
        """
        return compute_shader(self.source, optimized=optimized)

    def run(self, device, source=None, *, subgroup_size=None):
        """What the program, or `source` in its place, writes: a list of words for each binding."""
        import spinir

        source = self.spirv() if source is None else source
        kernel = spinir.compile(source, device=device, subgroup_size=subgroup_size, spec=self.spec)
        bindings = self.bindings()
        kernel.dispatch(self.groups, bindings, self.push, timeout=120)
        return {binding: bindings[binding].tolist() for binding in (1, 2, 3, 4)}


def programs(seeds, features=DEFAULT, size=30, *, optimized=False):
    """The programs of these seeds. Those that are not in the cache are compiled on every core."""
    made = [Program(seed, features, size) for seed in seeds]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda program: program.spirv(optimized=optimized), made))
    return made
