"""`lower` and `opt --profile` as a whole."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import spinir
from spinir.cli.main import main
from support import corpus_modules, sample, spirv_val
from support.lowering import EVERYTHING, device, lowered, without
from support.running import glsl, zeros

DOUBLES = """layout(binding = 0) buffer B { double x; uint16_t y; };
    void main() { x *= 3.0lf; y += uint16_t(1); }"""


def test_a_refusal_says_what_is_left_and_changes_nothing():
    shader = spinir.load(glsl(DOUBLES))
    before = str(shader)
    with pytest.raises(spinir.Unsupported, match="What is left") as raised:
        spinir.lower(shader, device(1, "storageBuffer16BitAccess"))
    assert "shaderFloat64" in str(raised.value)
    assert "Int16" not in str(raised.value)
    assert str(shader) == before


def test_what_the_device_can_run_is_left_alone():
    shader = spinir.load(glsl(DOUBLES))
    before = spinir.to_spirv(shader)
    spinir.lower(shader, EVERYTHING)
    assert spinir.to_spirv(shader) == before


def test_the_command_writes_only_what_the_device_can_run(tmp_path, capsys):
    source, output = tmp_path / "a.spv", tmp_path / "b.spv"
    source.write_bytes(glsl(DOUBLES))
    assert main(["opt", str(source), "--profile", "vulkan1.3", "-o", str(output)]) == 2
    assert "shaderFloat64" in capsys.readouterr().err
    assert not output.exists()
    source.write_bytes(
        glsl("layout(binding = 0) buffer B { int x; }; void main() { x = int8_t(x); }")
    )
    assert main(["opt", str(source), "-p", "vulkan1.0", "--verify", "-o", str(output)]) == 0
    assert spirv_val(output.read_bytes(), "--target-env", "vulkan1.0") == ""
    assert spinir.check(output, "vulkan1.0") == []


@pytest.mark.parametrize(
    "profile", [without("DeviceGroup"), without(options={"lower_device_index_to_zero": True})]
)
def test_device_index_becomes_zero(profile):
    module = glsl("""#version 450
        #extension GL_EXT_device_group : require
        layout(binding = 0) buffer B { int x; }; void main() { x = gl_DeviceIndex + 5; }""")
    data = zeros(1)
    spinir.compile(lowered(module, profile)).dispatch(1, {0: data}, device_index=2)
    assert data[0] == 5


def test_view_index_becomes_zero_and_other_builtins_stay(tools_on_path, tmp_path):
    (path := tmp_path / "a.vert").write_text("""#version 450
        #extension GL_EXT_multiview : require
        void main() { gl_Position = vec4(gl_ViewIndex, gl_InstanceIndex + 1, 0, 1); }""")
    kernel = spinir.compile(lowered(path, "vulkan1.0", env="vulkan1.0"))
    corners = kernel.vertices({"gl_VertexIndex": range(1)}, view_index=3)
    assert corners["gl_Position"].tolist() == [[0, 1, 0, 1]]


SHARED = """#version 450
#extension GL_EXT_null_initializer : require
layout(local_size_x_id = 0, local_size_y = 2) in;
layout(constant_id = 1) const uint N = 3u;
struct Cell { bool flag; mat2 turn; int row[3]; };
shared Cell cells[N][5] = {};
shared uint total = {};
layout(binding = 0) buffer B { uint seen[]; };
void main() {
    uint sum = total;
    for (uint i = 0u; i < N * 5u; i++) {
        Cell cell = cells[i / 5u][i % 5u];
        sum |= uint(cell.flag) | floatBitsToUint(cell.turn[1].y) | uint(cell.row[2]);
    }
    seen[gl_WorkGroupID.x] = sum;
    barrier();
    for (uint i = 0u; i < N * 5u; i++) cells[i / 5u][i % 5u] = Cell(true, mat2(1), int[](1, 2, 3));
    total = 9u;
}"""


@pytest.mark.parametrize("is_asked", [False, True])
def test_shared_memory_is_cleared(lavapipe, is_asked):
    """On lavapipe, since our own devices start from zeros anyway."""
    pytest.importorskip("cffi", reason="the vulkan extra is not installed")

    def run(module):
        seen = np.ones(64, np.uint32)
        spinir.compile(module, device="vulkan", spec={0: 3, 1: 7}).dispatch(64, {0: seen})
        return seen

    original, profile = glsl(SHARED.replace(" = {}", "") if is_asked else SHARED), "vulkan1.1"
    if is_asked:
        assert run(original).any()
        profile = without(options={"zero_initialize_shared_memory": True})
    assert_array_equal(run(lowered(original, profile)), 0)


def test_the_corpus_is_lowered_or_refused():
    profiles = ["vulkan1.0", "android2022", "roadmap2022"]
    modules = [module for module in corpus_modules() if module.env.startswith("vulkan")]
    for number, module in enumerate(sample(modules, 30)):
        profile, env = profiles[number % 3], ["vulkan1.0", "vulkan1.1", "vulkan1.3"][number % 3]
        try:
            shaders = spinir.load_all(module.binary())
            for shader in shaders:
                spinir.lower(shader, profile)
        except spinir.Unsupported:
            assert spinir.check(module.binary(), profile), module
            continue
        written = spinir.to_spirv(*shaders)
        assert spinir.check(written, profile) == [], module
        assert spirv_val(written, *module.spirv_val_flags, "--target-env", env) == "", module


def test_a_place_in_a_subgroup_is_not_kept_across_a_shader_call(tools_on_path, tmp_path):
    path = tmp_path / "call.rgen"
    path.write_text("""#version 460
    #extension GL_EXT_ray_tracing : require
    #extension GL_KHR_shader_subgroup_shuffle_relative : require
    layout(location = 0) callableDataEXT uint data;
    void main() {
        data = gl_SubgroupInvocationID;
        executeCallableEXT(0, 0);
        data = subgroupShuffleUp(gl_SubgroupInvocationID, 1);
    }""")
    shader = spinir.load(path)
    spinir.run_pass(shader, "lower_system_values")
    assert "load_subgroup_invocation" not in str(shader)
    capabilities = {*shader.capabilities, "GroupNonUniformShuffle"}
    profile = spinir.Profile(capabilities - {"GroupNonUniformShuffleRelative"}, shader.extensions)
    with pytest.raises(spinir.Unsupported, match="calls other shaders"):
        spinir.lower(shader, profile)
