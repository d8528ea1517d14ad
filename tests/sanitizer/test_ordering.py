"""Races and barriers. What is marked <<so>> is the cure: the shader is tried with and without."""

import re

import numpy as np
import pytest

import spinir
from support import sample
from support.running import glsl
from support.sanitizing import findings_of, kinds, kinds_on

LAST_ONE_SUMS = """
    if (t == 0) {{ {data}[w] = w; {release} n = atomicAdd(flag, 1); }}
    barrier();
    if (n == gl_NumWorkGroups.x - 1) {{
        if (t < 3) b[t] = {data}[t];
        if (t == 0) flag = 0;
    }}
"""
CHAIN = """
    if (t == 0) {{
        if (w > 0) while (atomicLoad(flag, gl_ScopeDevice, {acquire}) != w) {{}}
        c[w + 1] = c[w] + 1;
        atomicStore(flag, w + 1, {scope}, {release});
    }}
"""
ACQUIRE = "0 <<+ gl_StorageSemanticsBuffer>>, 0 <<+ gl_SemanticsAcquire>>"
RELEASE = "0 <<+ gl_StorageSemanticsBuffer>>, 0 <<+ gl_SemanticsRelease>>"
SHARED = "gl_ScopeWorkgroup, 0 <<+ gl_StorageSemanticsShared>>, 0 <<+ gl_Semantics{}>>"


def broken(body):
    return re.sub("<<.*?>>", "", body)


def cured(body):
    return re.sub("<<|>>", "", body)


CURABLE = {
    "read after write": "s[t] = t; <<barrier();>> b[g] = s[63 - t];",
    "write after read": "s[t] = t; barrier(); b[g] = s[(t + 1) % 64]; <<barrier();>> s[t] = 0;",
    "write after a read by all, by the last": (
        "if (t == 63) n = 1; barrier(); b[g] = n; <<barrier();>> if (t == 63) n = 2;"
    ),
    "write after a read by all, by the first": (
        "if (t == 0) n = 1; barrier(); b[g] = n; <<barrier();>> if (t == 0) n = 2;"
    ),
    "own read comes last": (
        "s[t] = t; barrier(); uint x = s[t ^ 1] + s[t]; <<barrier();>> s[t] = x;"
    ),
    "round a loop": (
        "for (uint i = 0; i < 3; i++) { s[t] = i; barrier(); b[g] = s[t ^ 32]; <<barrier();>> }"
    ),
    "two lanes of one store": "<<if (t % 2 == 0)>> s[t / 2] = t;",
    "a fence is no barrier": "s[t] = t; memoryBarrierShared(); <<barrier();>> b[g] = s[t ^ 1];",
    "a shuffle is no barrier": (
        "s[t] = subgroupShuffleXor(t, 1); <<subgroupBarrier();>> b[g] = s[t ^ 1];"
    ),
    "a subgroup barrier is too narrow": (
        "s[t] = t; subgroupBarrier(); <<barrier();>> b[g] = s[63 - t];"
    ),
    "and for readers": (
        "if (t == 0) n = 1; barrier(); b[g] = n; subgroupBarrier();"
        "<<barrier();>> if (t == 0) n = 2;"
    ),
    "counter zeroed late": "if (t == 0) n = 0; <<barrier();>> b[g] = atomicAdd(n, 1);",
    "counter read early": "if (t == 0) n = 0; barrier(); atomicAdd(n, 1); <<barrier();>> b[g] = n;",
    "barrier does not cover buffers": (
        "b[g] = t; <<memoryBarrierBuffer();>> barrier(); a[g] = b[g ^ 1];"
    ),
    "fence too early": (
        "memoryBarrierBuffer(); b[g] = t; <<groupMemoryBarrier();>> barrier(); a[g] = b[g ^ 1];"
    ),
    "barrier without semantics": (
        "s[t] = t; <<memoryBarrierShared();>>"
        "controlBarrier(gl_ScopeWorkgroup, gl_ScopeWorkgroup, 0, 0); b[g] = s[t ^ 1];"
    ),
    "workgroups write one place": "if (t == 0) b[0 <<+ w>>] = w;",
    "workgroup reads the next one's": (
        "<<if (false)>> b[g] = a[(g + 64) % 192]; barrier(); a[g] = 0;"
    ),
    "buffer counter zeroed in the dispatch": (
        "<<if (false)>> if (g == 0) flag = 0; memoryBarrierBuffer(); barrier(); atomicAdd(flag, 1);"
    ),
    "atomic of too narrow a scope": "atomicAdd(b[0 <<+ w>>], 1u, gl_ScopeWorkgroup, 0, 0);",
    "last workgroup": LAST_ONE_SUMS.format(data="c", release="<<memoryBarrierBuffer();>>"),
    "all write, one counts": (
        "c[g] = g; <<memoryBarrierBuffer();>> barrier(); if (t == 0) n = atomicAdd(flag, 1);"
        "barrier(); if (n == 2) b[t] = c[t] + c[t + 64];"
    ),
    "one counts before all have written": (
        "c[g] = g; memoryBarrierBuffer(); <<barrier();>> if (t == 0) n = atomicAdd(flag, 1);"
        "barrier(); if (n == 2) b[t] = c[t] + c[t + 64];"
    ),
    "no release": CHAIN.format(acquire=cured(ACQUIRE), release=RELEASE, scope="gl_ScopeDevice"),
    "no acquire": CHAIN.format(acquire=ACQUIRE, release=cured(RELEASE), scope="gl_ScopeDevice"),
    "release of too narrow a scope": CHAIN.format(
        acquire=cured(ACQUIRE), release=cured(RELEASE), scope="gl_ScopeWorkgroup <<- 1>>"
    ),
    "lock": (
        "if (t == 0) { while (atomicCompSwap(flag, 0, 1) != 0) {} memoryBarrierBuffer();"
        "c[0] += 1; <<memoryBarrierBuffer();>> atomicExchange(flag, 0); }"
    ),
    "flag in shared memory": (
        "if (t == 0) n = 0; barrier();"
        f"if (t == 63) {{ s[0] = 7; atomicStore(n, 1u, {SHARED.format('Release')}); }}"
        f"if (t == 0) {{ while (atomicLoad(n, {SHARED.format('Acquire')}) == 0) {{}}"
        "b[w] = s[0]; }"
    ),
}
CLEAN = {
    "a buffer read, a barrier, a write": "uint x = a[g ^ 1]; barrier(); a[g] = x;",
    "atomics alone": "atomicAdd(b[t % 3], 1); atomicMax(b[t % 5], t);",
    "barrier in a uniform branch": "s[t] = t; if (w == 1) { barrier(); b[g] = s[t ^ 5]; }",
    "a whole workgroup returns": "if (w == 1) return; barrier();",
    "subgroup barrier in a branch": "if (t < 2) { s[t] = t; subgroupBarrier(); b[g] = s[t ^ 1]; }",
    "subgroups pass different numbers of barriers": (
        "for (uint i = 0; i <= gl_SubgroupID; i++) { s[t] = i; subgroupBarrier(); }"
        "barrier(); b[g] = s[63 - t];"
    ),
    "the first guess of a compare-and-swap": """
        uint seen = b[0], old;
        do { old = seen; seen = atomicCompSwap(b[0], old, old + 3); } while (seen != old);""",
    "look-back": """
        if (t == 0) n = atomicAdd(flag, 1);
        barrier();
        if (t == 0) {
            c[8 + n] = a[n]; memoryBarrierBuffer(); atomicExchange(c[n], 1);
            for (uint i = n; i > 0; i--) {
                while (atomicOr(c[i - 1], 0) == 0) {}
                memoryBarrierBuffer();
                b[n] += c[8 + i - 1];
            }
        }""",
}


@pytest.mark.parametrize(
    ("name", "host", "size"),
    [(name, "reference", 32) for name in CURABLE]
    + sample([(name, "cpu", size) for name in CURABLE for size in (4, 32)], 8),
)
def test_race_and_its_cure(name, host, size):
    assert kinds_on(host, broken(CURABLE[name]), size=size) == ["race"]
    assert kinds_on(host, cured(CURABLE[name]), size=size) == []


@pytest.mark.parametrize("name", CLEAN)
def test_no_false_alarm(name):
    assert kinds_on("cpu", CLEAN[name], size=8) == kinds_on("reference", CLEAN[name]) == []


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("n = 5;", "same-value-race"),
        ("if (t == 0) b[0] = 5;", "same-value-race"),
        ("n = t / 63;", "race"),
        ("if (t < 32) barrier(); else barrier();", "divergent-barrier"),
        ("for (uint i = t; i < 100; i += 64) barrier();", "divergent-barrier"),
        ("if (g >= 190) return; barrier();", "divergent-barrier"),
    ],
)
def test_kind(body, kind):
    assert kind in kinds(findings_of(body))


def test_the_same_value_is_only_a_warning():
    assert [(f.kind, f.severity) for f in findings_of("n = 5;")] == [("same-value-race", "warning")]


def test_a_handoff_needs_coherent():
    (finding,) = findings_of(LAST_ONE_SUMS.format(data="a", release="memoryBarrierBuffer();"))
    assert "must be `coherent`" in str(finding)


@pytest.mark.parametrize("fence", ["Release", "Acquire", ""])
def test_the_vulkan_model_needs_both_fences(fence):
    fences = {
        name: f"memoryBarrier(gl_ScopeDevice, gl_StorageSemanticsBuffer, gl_Semantics{name});"
        * (name != fence)
        for name in ("Release", "Acquire")
    }
    body = f"""c[g] = g; {fences["Release"]} barrier();
        if (t == 0) {{ n = atomicAdd(flag, 1); {fences["Acquire"]} }}
        barrier();
        if (n == 2) b[t] = c[t];"""
    assert kinds(findings_of(body, "#pragma use_vulkan_memory_model")) == ["race"] * bool(fence)


def test_shared_blocks_overlay_each_other():
    source = """#extension GL_EXT_shared_memory_block : require
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer B { uint b[]; };
        shared Words { uint words[64]; };
        shared Bytes { uint8_t bytes[256]; };
        void main() {
            uint t = gl_LocalInvocationIndex;
            words[t] = t; <<barrier();>> b[t] = bytes[4 * (t ^ 1) + 3];
        }"""
    for text, expected in [(broken(source), ["race"]), (cured(source), [])]:
        assert kinds(spinir.sanitize(glsl(text), 1, {0: np.zeros(64, np.uint32)})) == expected


def test_too_many_barriers_for_the_clocks_are_refused():
    module = glsl("""layout(local_size_x = 1) in;
        void main() { if (gl_WorkGroupID.x == 0) for (int i = 0; i < 5000; i++) barrier(); }""")
    with pytest.raises(spinir.Unsupported, match="only 4,095 barriers"):
        spinir.sanitize(module, 1 << 20, {})


def test_both_accesses_are_named_when_the_writer_read_too():
    body = "s[t] = t; barrier();\nuint x = s[t];\nx += s[t ^ 1];\ns[t] = x;"
    (finding,) = findings_of(body)
    assert "| s[t] = x;" in str(finding)
    assert "| x += s[t ^ 1];" in str(finding)


def test_neighbouring_bytes_do_not_race():
    views = "layout(binding = 1) buffer Bytes { uint8_t bytes[]; };"
    assert findings_of("bytes[g] = uint8_t(t);", views) == []
    assert kinds(findings_of("bytes[g] = uint8_t(t); a[g] = b[g / 4];", views)) == ["race"]


def test_components_and_columns_do_not_race():
    block = "layout(binding = 1, row_major) buffer M { mat4 m[3]; vec4 v[3]; };"
    assert findings_of("if (t < 4) { m[w][t] = vec4(t); v[w][t] = t; }", block) == []
    (finding,) = findings_of("if (t == 0) m[w][1] = vec4(1); if (t == 1) m[w][1][3] = 2;", block)
    assert "m[0][1][3]" in finding.message


def test_one_array_bound_twice():
    data = np.zeros(200, np.uint32)
    assert findings_of("b[g] = a[g] + 1;", more={0: data, 1: data}) == []
    assert findings_of("b[g] = a[g] + 1;", more={0: data[:-1], 1: data[1:]})[0].kind == "race"


def test_descriptor_arrays():
    block = "layout(binding = 4) buffer D { uint x[]; } d[3];"
    three = [np.zeros(64, np.uint32) for _ in range(3)]
    assert findings_of("d[w].x[t] = w;", block, {4: three}) == []
    (finding,) = findings_of("d[w].x[t] = w;", block, {4: [*three[:2], three[0]]})
    assert finding.message.startswith("d[2].x[0] is written by two workgroups")


@pytest.mark.parametrize(
    ("index", "expected"), [("g", []), ("t", ["race"]), ("g + 1", ["out-of-bounds"])]
)
def test_device_addresses(index, expected):
    declarations = """layout(buffer_reference) buffer Words { uint x[]; };
        layout(push_constant) uniform P { Words words; };"""
    data = np.zeros(192, np.uint32)
    found = findings_of(f"words.x[{index}] = g;", declarations, push=[spinir.address(data)])
    assert kinds(found) == expected
    assert not data.any()


def test_storage_images():
    image = "layout(binding = 4, rgba8) uniform image2D picture;"
    more = {4: np.zeros((3, 64, 4), np.uint8)}
    body = """imageStore(picture, ivec2(t, w), vec4(0.5)); {} barrier();
        f[g] = imageLoad(picture, ivec2(t ^ 1, w)).x;"""
    assert findings_of(body.format("memoryBarrierImage();"), image, more) == []
    (finding,) = findings_of(body.format("memoryBarrierBuffer();"), image, more)
    assert finding.message.startswith("texel (1, 0) of picture is read while")
    assert "memoryBarrierImage()" in str(finding)
    assert not more[4].any()


@pytest.mark.parametrize(("barrier", "expected"), [("subgroupBarrier();", []), ("", ["race"])])
def test_cooperative_matrices_neither_race_nor_order(barrier, expected):
    module = glsl(f"""#version 460
        #extension GL_KHR_cooperative_matrix : require
        #extension GL_KHR_memory_scope_semantics : require
        #extension GL_KHR_shader_subgroup_basic : require
        #define M(use) coopmat<float, gl_ScopeSubgroup, 8, 8, use>
        layout(local_size_x = 32) in;
        layout(binding = 0) buffer A {{ float a[]; }};
        shared float s[64];
        void main() {{
            uint t = gl_LocalInvocationIndex;
            M(gl_MatrixUseAccumulator) sum = M(gl_MatrixUseAccumulator)(0);
            sum = coopMatMulAdd(M(gl_MatrixUseA)(1), M(gl_MatrixUseB)(2), sum);
            coopMatStore(sum, s, 0, 8, gl_CooperativeMatrixLayoutRowMajor);
            {barrier}
            sum = coopMatMulAdd(M(gl_MatrixUseA)(1), M(gl_MatrixUseB)(2), sum);
            a[t] = s[63 - t] + sum[0];
        }}""")
    assert kinds(spinir.sanitize(module, 1, {0: np.zeros(32, np.float32)})) == expected
