"""Bounds, undefined values and non-finite floats."""

import numpy as np
import pytest

import spinir
from spinir.nir import op
from spinir.nir.builder import Builder
from spinir.nir.evaluate import fold
from spinir.nir.floats import from_float
from spinir.nir.ir import Function, Shader
from spinir.nir.modes import COMPUTE
from spinir.nir.opcode import OPS
from spinir.sanitizer.instrument.undefined import RULES
from spinir.sanitizing import Sanitizer
from support import sample
from support.programs import EVERYTHING, Program
from support.sanitizing import findings_of, kinds_on

UNWRITTEN, INACTIVE, UNDEFINED = "uninitialized-read", "inactive-lane", "undefined-operation"
OUTSIDE = "out-of-bounds"
FAULTS = [
    ("uint x; if (t > 3) x = 1; b[g] = x;", UNWRITTEN, "x is read before it is written"),
    ("uint x; if (x > t) b[g] = 1;", UNWRITTEN, "decides a branch"),
    ("uint x; b[g] = x > t ? a[g] : 2;", UNWRITTEN, "is written to b"),
    ("uint x; b[g] = a[x % 4];", UNWRITTEN, "is used in an address"),
    ("uint x[4]; x[t % 2] = 1; b[g] = x[t % 3];", UNWRITTEN, "x[2] is read"),
    ("mat2 m; m[0] = vec2(1); f[g] = (m * vec2(t)).x;", UNWRITTEN, "written"),
    ("if (t < 60) s[t] = t; barrier(); b[g] = s[63 - t];", UNWRITTEN, "shared s[63] is read"),
    ("if (w == 0) s[t] = t; barrier(); b[g] = s[t];", UNWRITTEN, "of workgroup 1"),
    ("uint x; s[t] = x; barrier(); b[g] = s[t ^ 1];", UNWRITTEN, "x is read"),
    ("atomicAdd(n, 1); barrier(); b[g] = n;", UNWRITTEN, "shared n"),
    ("uint x; if (lane == 0) x = 1; b[g] = subgroupAdd(x);", UNWRITTEN, "x is read"),
    ("float x; f[g] = 0.0 * x;", UNWRITTEN, "x is read"),
    ("b[g] = subgroupShuffleDown(t, 1);", INACTIVE, "lane 32, which a subgroup of 32 does not"),
    ("if (lane > 0) b[g] = subgroupBroadcast(t, 0);", INACTIVE, "lane 0, which is inactive"),
    ("if (t % 4 == 0) b[g] = subgroupQuadSwapVertical(t);", INACTIVE, "lane 2"),
    ("b[g] = subgroupBroadcast(t, t % 2);", UNDEFINED, "differs between lanes"),
    ("b[g] = subgroupClusteredAdd(t, 64);", UNDEFINED, "larger than the subgroup"),
    ("b[g] = 100 / a[g];", UNDEFINED, "division by zero"),
    ("b[g] = 1u << t;", UNDEFINED, "invocation 32 of"),
    ("b[g] = uint(f[g] - 1.0);", UNDEFINED, "conversion"),
    ("f[g] = pow(f[g] - 1.0, 2.0);", UNDEFINED, "pow()"),
    ("b[g] = a[g + 1];", OUTSIDE, "index 192 is outside a, which has 192 elements"),
    ("b[g] = a[g - 1];", OUTSIDE, "index -1 is outside a"),
    ("s[t + 1] = t;", OUTSIDE, "index 64 is outside s, which has 64 elements"),
    ("uint x[2][2] = {{1, 2}, {3, 4}}; b[g] = x[0][t % 3];", OUTSIDE, "index 2 is outside x[0]"),
    ("uvec3 v = uvec3(t); b[g] = v[t % 4];", OUTSIDE, "has 3 components"),
    ("const uint k[3] = {1, 2, 3}; b[g] = k[t % 4];", OUTSIDE, "has 3 elements"),
]
CLEAN = [
    "mat2 m; m[0] = vec2(1); m[1][0] = m[1][1] = t; f[g] = (m * vec2(t)).x;",
    "uint x; if (t > 3) x = 1; if (t > 3) b[g] = x;",
    "uvec4 v; v.xy = uvec2(t); uvec4 u = v * 2; b[g] = u.y;",
    "uint x; b[g] = mix(x, t, true); bool y; if (all(bvec2(y, false))) b[g] = 0;",
    "if (t < 60) s[t] = t; barrier(); uint x = s[t]; b[g] = t < 60 ? x : 0;",
    (
        "uint x = t; for (uint d = 1; d < gl_SubgroupSize; d *= 2) {"
        "uint y = subgroupShuffleUp(x, d); if (lane >= d) x += y; } b[g] = x;"
    ),
    (
        "uint x = a[g]; for (uint d = gl_SubgroupSize / 2; d > 0; d /= 2) {"
        "uint y = subgroupShuffleDown(x, d); if (y > x) x = y; } if (lane == 0) b[g] = x;"
    ),
    "b[g] = mix(0, 100 / a[g], a[g] != 0) + (t < 32 ? 1u << t : 0);",
    "b[g] = packHalf2x16(vec2(f[g], -1)) + packUnorm4x8(vec4(-f[g])) + uint(-0.001 * f[g]);",
    "uint x; b[g] = unpack16(pack32(u16vec2(t, x))).x * 0 + unpack32(uint64_t(t)).y;",
]


@pytest.mark.parametrize(("body", "kind", "text"), FAULTS)
def test_fault(body, kind, text):
    (finding,) = findings_of(body)
    assert finding.kind == kind
    assert text in str(finding)
    assert kinds_on("reference", body) == [kind]


@pytest.mark.parametrize("body", CLEAN)
def test_no_false_alarm(body):
    assert findings_of(body) == []


def test_zero_initialised_shared_memory():
    declarations = "#extension GL_EXT_null_initializer : require\nshared uint zeros[4] = {};"
    assert findings_of("b[g] = zeros[t % 4];", declarations) == []


def test_robust_access_excuses_only_the_end_of_a_buffer():
    blocks = """layout(binding = 4) buffer S { uint x[4]; uint y[4]; } pair;
        layout(binding = 5) buffer D { uint x; } d[2];"""
    more = {4: np.zeros(8, np.uint32), 5: [np.zeros(1, np.uint32)] * 2}

    def messages(body):
        return [finding.message for finding in findings_of(body, blocks, more, robust=True)]

    assert messages("b[g + 9] = a[g + 9] + pair.y[t];") == []
    assert messages("b[g] = pair.x[t];") == ["index 4 is outside pair.x, which has 4 elements"]
    assert messages("b[g] = d[w].x;") == ["index 2 is outside d, which has 2 descriptors"]
    assert messages("s[2 * t] = 0;") == ["index 64 is outside s, which has 64 elements"]


def test_the_last_element_needs_no_padding():
    block = "layout(binding = 4) buffer V { vec3 v[]; };"
    assert findings_of("f[g] = length(v[t % 2]);", block, {4: np.zeros(7, np.float32)}) == []


def test_images():
    images = """layout(binding = 4, r32f) uniform image2D picture;
        layout(binding = 5) uniform sampler2D textures[2];"""
    texels = np.zeros((3, 60), np.float32)
    sampler = spinir.Sampler("linear", "clamp_to_border")
    more = {4: texels, 5: [spinir.Image(texels.copy(), sampler=sampler)] * 2}

    def messages(body, **options):
        return [finding.message for finding in findings_of(body, images, more, **options)]

    store = "imageStore(picture, ivec2(t, w), vec4(1));"
    assert messages(store) == ["coordinate 60 is outside picture, whose extent there is 60"]
    assert messages(store, robust=True) == []
    assert messages("f[g] = textureLod(textures[1], vec2(t) - 9, 0).x;", non_finite=True) == []
    assert "coordinate -1 is" in messages("f[g] = texelFetch(textures[0], ivec2(-1), 0).x;")[0]
    assert messages("f[g] = textureLod(textures[w], vec2(0), 0).x;") == [
        "index 2 is outside textures, which has 2 descriptors"
    ]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("float x = 1 / f[g];\nf[g] = 2 * x + 1;", "fdiv(1.0, 0.0) gives an infinity in 32 bits"),
        ("f[g] = sqrt(f[g] - 1);", "fsqrt(-1.0) gives NaN in 32 bits"),
        ("f[g] = float16_t(f[g] * 1000);", "f2f16(66000.0) gives an infinity in 16 bits"),
        ("f[g] = subgroupAdd(f[g] * 1e36);", "a subgroup's fadd gives an infinity in 32 bits"),
    ],
)
def test_non_finite_is_reported_where_it_is_made_and_only_on_request(body, message):
    assert [finding.message for finding in findings_of(body, non_finite=True)] == [message]
    assert findings_of(body) == []


@pytest.mark.parametrize("kind", [each for each in OPS.values() if each.undefined], ids=repr)
def test_rules_agree_with_the_op_table(kind):
    values = [0, 1, 8, 31, 32, 33, 1 << 31, (1 << 32) - 1]
    if len(kind.sources) == 1:
        edges = [2.0**n + d for n in (0, 7, 8, 15, 16, 31, 32, 63, 64) for d in (-0.5, 0, 0.5)]
        values = [from_float(32, x) for x in [*edges, *[-x for x in edges], np.nan, np.inf]]
    choices = np.random.default_rng(0).integers(len(values), size=(200, len(kind.sources)))
    for operands in [[values[i] for i in row] for row in choices]:
        b = Builder(Shader(COMPUTE, "main"), Function("main"))
        instr = b.emit(kind, [b.imm_int(operand) for operand in operands])
        tests = [rule.test(b, instr) for rule in RULES[kind]]
        for each in b.instrs:
            if not each.is_const and each is not instr:
                each.imm, each.op = fold(each), op.load_const
        assert any(test.imm for test in tests) == kind.undefined(32, *operands), operands


@pytest.mark.parametrize("seed", sample(range(40), 2))
def test_checks_change_no_result_and_right_programs_have_no_finding(seed):
    program, found = Program(seed, EVERYTHING), []
    assert program.run(Sanitizer(found.extend, "cpu").device) == program.run("cpu")
    assert [str(finding) for finding in found] == []
