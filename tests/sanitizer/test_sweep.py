"""The sweep, on the reported bugs in tests/cases and on right shaders."""

import numpy as np
import pytest
from kernels.sets import SETS, workload
from planted_faults import UNORDERED, kinds_found, mutants

import spinir
from spinir.sanitizer.arrangement import Arrangement
from spinir.sanitizer.device import SanitizingDevice
from spinir.sanitizer.instrument.shader import Options
from support import ROOT, sample
from support.running import SIZES, glsl, words, zeros
from support.sanitizing import GROUPS, arrays, kinds, shader

pytestmark = pytest.mark.usefixtures("tools_on_path")
CASES = ROOT / "tests/cases"


def sweep(body, declarations="", **options):
    options.setdefault("subgroup_sizes", (8, 32))
    return spinir.sweep(shader(body, declarations), GROUPS, arrays(), **options)


@pytest.mark.parametrize(
    ("defines", "sizes"), [([], SIZES), (["SUBGROUP_FENCE"], (4, 8, 16)), (["FIXED"], ())]
)
def test_lockstep_reduction(defines, sizes):
    bindings = {0: np.arange(1, 65, dtype=np.uint32), 1: zeros(1)}
    found = spinir.sweep(CASES / "lockstep_reduction.comp", 1, bindings, defines=defines)
    races = [(f.subgroup_sizes, [p.line for p in f.locations]) for f in found if f.kind == "race"]
    assert races == [(list(sizes), [21, 21])] * bool(sizes)
    assert all(set(finding.subgroup_sizes) <= set(sizes) for finding in found)
    assert bindings[1][0] == 0


@pytest.mark.parametrize(("count", "defines"), [(40, []), (64, []), (40, ["FIXED"])])
def test_return_before_barrier(count, defines):
    bindings = {0: words(count, *range(count)), 1: zeros(count)}
    found = spinir.sweep(CASES / "return_before_barrier.comp", 1, bindings, defines=defines)
    expected = [("the barrier is reached by 40 of 64 invocations", list(SIZES))]
    is_wrong = count == 40 and not defines
    assert [(f.message, f.subgroup_sizes) for f in found] == expected * is_wrong


@pytest.mark.parametrize("size", [4, 32, 128])
def test_lane_layout(size):
    def run(*defines):
        return spinir.sweep(
            CASES / "lane_layout_2d.comp",
            1,
            {0: words(1, 2, 3, 4), 1: zeros(4)},
            subgroup_sizes=[size],
            spec=lambda size: {0: size},
            defines=defines,
        )

    (finding,) = run()
    assert finding.kind == "layout-dependent"
    assert f"dst[0] is {size} in rows, and {10 * size // 4} with subgroups in tiles" in str(finding)
    assert run("FIXED") == []


def test_size_dependence_names_the_element_and_the_sizes():
    body = "uint x = subgroupAdd(1u); if (t == 5) b[g] = x;"
    (finding,) = sweep(body, subgroup_sizes=(8, 32, 64, 128))
    assert (finding.kind, finding.subgroup_sizes) == ("size-dependent", [8, 64, 128])
    assert "at subgroup sizes 64 and 128, b[5] is 64 and not 32 (3 differ)" in str(finding)


def test_a_profile_gives_the_sizes():
    (finding,) = sweep("s[t + 1] = lane;", profile="android2022", subgroup_sizes=())
    assert finding.subgroup_sizes == spinir.profiles.resolve("android2022").device.subgroup_sizes


def test_groups_may_follow_the_size():
    module = glsl("""layout(local_size_x_id = 0) in; layout(binding = 0) buffer B { uint b[]; };
        void main() { b[gl_WorkGroupID.x * gl_SubgroupSize + gl_SubgroupInvocationID] = 7; }""")
    options = {"spec": lambda size: {0: size}, "subgroup_sizes": (4, 32)}
    assert spinir.sweep(module, lambda size: 64 // size, {0: zeros(64)}, **options) == []
    assert kinds(spinir.sweep(module, 2, {0: zeros(64)}, **options)) == ["size-dependent"]


def test_rounding_is_no_finding_unless_asked():
    body = """float x = subgroupAdd(sin(float(g)));
        if (subgroupElect()) s[gl_SubgroupID] = floatBitsToUint(x);
        barrier();
        x = 0;
        for (uint i = 0; i < gl_NumSubgroups; i++) x += uintBitsToFloat(s[i]);
        f[g] = x;"""
    assert sweep(body) == sweep(body, tolerance={"B": 0}) == []
    assert kinds(sweep(body, tolerance=0)) == kinds(sweep(body, tolerance={3: 0})) != []


def test_order_may_be_declared_not_to_matter():
    append = "b[atomicAdd(flag, 1)] = g;"
    (finding,) = sweep(append)
    assert finding.kind == "order-dependent"
    assert "`unordered`" in str(finding)
    assert sweep(append, unordered=["b"]) == []
    assert kinds(sweep("b[g] = atomicAdd(flag, g);", unordered=[1])) == ["order-dependent"]


def test_workgroups_that_wait_are_not_reversed():
    body = "if (t == 0) { while (atomicAdd(flag, 0) != w) {} atomicAdd(flag, 1); }"
    assert sweep(body, timeout=20) == []


@pytest.mark.parametrize("arrangement", [Arrangement(tiled=True), Arrangement(backwards=True)])
@pytest.mark.parametrize("size", [8, 32])
def test_reports_name_the_ids_that_the_shader_saw(arrangement, size):
    module = glsl("""layout(local_size_x = 12, local_size_y = 4, local_size_z = 3) in;
        layout(binding = 0) buffer B { uint b[]; };
        void main() {
            uvec3 id = gl_LocalInvocationID;
            b[gl_LocalInvocationIndex] += id.x + 12 * id.y + 48 * id.z + (gl_SubgroupSize >> 8);
            if (id == uvec3(5, 2, 1) && gl_SubgroupID < 99) b[1000] = 0;
        }""")
    runs, data = [], zeros(144)
    device = SanitizingDevice(runs.append, Options(arrangement=arrangement))
    spinir.compile(module, device=device, subgroup_size=size).dispatch(1, {0: data})
    assert data.tolist() == list(range(144))
    assert "invocation (5, 2, 1) of" in runs[0].reports[0].marks[0].label


@pytest.mark.parametrize("name", sample(SETS["kernels"], 4))
def test_kernels_are_clean(name):
    work = workload(name, "small")
    options = {"subgroup_sizes": sample(SIZES, 1), "unordered": UNORDERED.get(name, ())}
    assert spinir.sweep(work.source, work.groups, work.buffers, work.push, **options) == []


@pytest.mark.parametrize("name", sample(SETS["ggml"], 2, seed=1))
def test_ggml_has_only_the_findings_that_the_docs_explain(name):
    work = workload(name, "small")
    found = spinir.sanitize(
        work.source, work.groups, work.buffers, work.push, spec=work.spec, robust=True
    )
    assert kinds(found) == {"argsort": ["race"], "flash_attn": ["same-value-race"]}.get(name, [])


@pytest.mark.parametrize("name", ["matmul", "reduce"])
def test_planted_faults(name):
    for fault, line, text in sample(mutants(name), 2):
        assert kinds_found(name, text, subgroup_sizes=[4, 32]), f"{fault} on line {line}"
