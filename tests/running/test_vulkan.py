"""The Vulkan device on lavapipe, with Khronos's validation layer watching every call."""

import os
import subprocess
import sys

import numpy as np
import pytest

import spinir
from spinir import Image, Sampler
from support.running import glsl, words, zeros

ADD = """
layout(local_size_x = 4) in;
layout(binding = 0) readonly buffer A { uint a[]; };
layout(binding = 1) buffer B { uint b[]; };
void main() { b[gl_GlobalInvocationID.x] += a[gl_GlobalInvocationID.x]; }
"""

_devices = {}


@pytest.fixture(params=["mapped", "staged"])
def device(request, lavapipe, monkeypatch, capfd):
    """With "staged", memory is treated as on a discrete GPU."""
    from spinir.backends.vulkan.device import VulkanDevice

    monkeypatch.setenv("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation")
    if not _devices:
        _devices["validated"] = VulkanDevice()
    monkeypatch.setattr(_devices["validated"].driver, "is_discrete", request.param == "staged")
    yield _devices["validated"]
    assert "".join(capfd.readouterr()) == ""


def compiled(text, device, **options):
    return spinir.compile(glsl(text), device=device, **options)


def test_constants_sets_arrays_and_base(device):
    source = """
    layout(local_size_x_id = 0) in;
    layout(constant_id = 1) const bool FLAG = false;
    layout(constant_id = 2) const double SCALE = 1.0;
    layout(push_constant) uniform P { uint8_t offset; };
    layout(set = 2, binding = 3) uniform U { uint factor; } factors[2];
    layout(binding = 1) buffer O { uint words[]; } outputs[];
    void main() {
        uint i = gl_GlobalInvocationID.x, value = uint(i * SCALE) + offset;
        if (FLAG) outputs[nonuniformEXT(i % 3)].words[i / 3] = value * factors[1].factor;
    }"""
    kernel = compiled(source, device, spec={0: 3, "FLAG": True, 2: 2.0})
    outputs = [zeros(3) for _ in range(3)]
    kernel.dispatch(2, {(2, 3): [words(0), words(10)], 1: outputs}, {"offset": 1}, base=1)
    assert np.array(outputs).T.ravel().tolist() == [0, 0, 0, 70, 90, 110, 130, 150, 170]


def test_overlapping_arrays_alias_and_only_written_bytes_come_back(device):
    source = """
    layout(binding = 0) coherent buffer A { uint a[]; };
    layout(binding = 1) coherent buffer B { uint b[]; };
    void main() { a[64] = 5; memoryBarrierBuffer(); b[1] = b[0] + a.length(); b[9] = 1; }"""
    whole = zeros(80)
    compiled(source, device).dispatch(1, {0: whole[:66], 1: whole[64:68]})
    assert {i: x for i, x in enumerate(whole.tolist()) if x} == {64: 5, 65: 71}


def test_misaligned_overlap_is_refused(device):
    whole = zeros(9)
    with pytest.raises(spinir.Unsupported, match="overlaps another array"):
        compiled(ADD, device).dispatch(1, {0: whole[:8], 1: whole[1:]})


def test_a_binding_that_only_dead_code_uses_is_in_the_layout(device):
    source = """
    layout(constant_id = 0) const bool FLAG = false;
    layout(binding = 0) buffer A { uint a; };
    layout(set = 1, binding = 1) buffer B { uint b; };
    layout(set = 2, binding = 2) uniform sampler2D never_read;
    void nothing(sampler2D s) {}
    void main() { nothing(never_read); a = 1; if (FLAG) b = 2; }"""
    a = zeros(1)
    compiled(source, device).dispatch(1, {0: a, (1, 1): zeros(1)})
    assert a.tolist() == [1]


def test_an_empty_array_reads_zero(device):
    out = words(1, 2, 3, 4)
    compiled(ADD, device).dispatch(1, {0: zeros(0), 1: out})
    assert out.tolist() == [1, 2, 3, 4]


def test_device_addresses_in_push_constants_and_in_memory(device):
    source = """
    layout(buffer_reference) buffer Node;
    layout(buffer_reference, buffer_reference_align = 8) buffer Node { Node next; uint64_t sum; };
    layout(push_constant) uniform P { Node head; };
    void main() {
        uint64_t sum = 0;
        Node n = head;
        for (int i = 0; i < 3; i++, n = n.next) n.sum = sum += n.sum;
    }"""
    last, nodes = np.array([0, 100], np.uint64), np.zeros((2, 2), np.uint64)
    links = spinir.address(last), spinir.address(nodes)
    nodes[:] = [[links[0], 10], [links[1], 1]]
    compiled(source, device).dispatch(1, {}, [links[1] + 16])
    assert (nodes.tolist(), last.tolist()) == ([[links[0], 11], [links[1], 1]], [0, 111])


def test_images_samplers_and_texel_buffers(device):
    source = """
    layout(binding = 0) uniform sampler2D combined;
    layout(binding = 1) uniform textureCube cube;
    layout(binding = 2) uniform sampler lone;
    layout(binding = 3) uniform sampler2DShadow shadow;
    layout(binding = 4) uniform usamplerBuffer texels;
    layout(binding = 5, r32f) uniform writeonly image1DArray results;
    layout(binding = 6, rgba8) uniform writeonly imageBuffer bytes;
    void put(int i, float x) { imageStore(results, ivec2(i % 3, i / 3), vec4(x)); }
    void main() {
        put(0, textureLod(combined, vec2(0.5), 0.0).r);
        put(1, textureLod(combined, vec2(0.5), 1.0).r);
        put(2, textureLod(combined, vec2(9.0), 0.0).r);
        put(3, textureLod(samplerCube(cube, lone), vec3(0, -1, 0), 0.0).r);
        put(4, textureLod(shadow, vec3(0.5, 0.5, 0.25), 0.0));
        put(5, float(texelFetch(texels, 1).r));
        imageStore(bytes, 1, vec4(0, 1, 0.2, 1));
    }"""
    levels = [np.array([[0, 2], [4, 6]], np.float32), np.full((1, 1), 9, np.float32)]
    results, texels = np.zeros((2, 3), np.float32), np.zeros((2, 4), np.uint8)
    bindings = {
        0: Image(levels, sampler=Sampler("linear", "clamp_to_border", border=(0.25, 0, 0, 0))),
        1: np.arange(6, dtype=np.float32).reshape(6, 1, 1),
        2: Sampler(),
        3: (np.full((1, 1), 0.5, np.float32), Sampler(compare="less")),
        4: Image(np.array([7, 8], np.uint16), "r16ui"),
        5: results,
        6: texels,
    }
    compiled(source, device).dispatch(1, bindings)
    assert results.tolist() == [[3, 9, 0.25], [3, 1, 8]]
    assert texels.tolist() == [[0, 0, 0, 0], [0, 255, 51, 255]]


def test_what_the_driver_lacks_is_named(device):
    with pytest.raises(spinir.Unsupported, match=r"has subgroups of \d+, not of 128"):
        compiled(ADD, device, subgroup_size=128)
    with pytest.raises(spinir.Unsupported, match="maxComputeSharedMemorySize"):
        compiled("shared uint s[1 << 18]; void main() { s[0] = 1; }", device)
    with pytest.raises(spinir.Unsupported, match="at most 65535 workgroups in y"):
        compiled("void main() {}", device).dispatch((1, 70000), {})


def test_a_timeout_leaves_the_arrays_and_the_device_usable(device):
    source = """
    layout(binding = 0) buffer B { uint x; };
    void main() { for (int i = 0; i < 50000; i++) atomicAdd(x, 1); }"""
    slow, counter = compiled(source, device), zeros(1)
    with pytest.raises(spinir.Timeout):
        slow.dispatch(300, {0: counter}, timeout=0.02)
    slow.dispatch(1, {0: counter})
    assert counter.tolist() == [50000]


def test_resident_data_stays_on_the_device(device):
    from spinir.backends.vulkan.device import resident

    out = zeros(4)
    with resident(compiled(ADD, device), 1, {0: words(1, 2, 3, 4), 1: out}) as run:
        assert run.dispatch() > 0
        assert 0 < run.dispatch_with_timestamps() < 60
        assert not out.any()
        run.download()
        assert out.tolist() == [2, 4, 6, 8]
        out[:] = 0
        run.upload()
        run.dispatch()
        run.download()
        assert out.tolist() == [1, 2, 3, 4]
    with pytest.raises(spinir.DeviceError, match="closed"):
        run.dispatch()


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        (
            {"SPINIR_VULKAN_DEVICE": "radeon"},
            "no Vulkan device matches 'radeon'. The devices are 0:",
        ),
        ({"VK_DRIVER_FILES": os.devnull}, "the Vulkan loader found no driver"),
    ],
)
def test_a_missing_device_is_explained(lavapipe, variables, message):
    code = "import spinir; spinir.compile(b'', device='vulkan')"
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | variables, capture_output=True, check=False
    )
    assert f"DeviceError: {message}" in done.stderr.decode()


def test_nir_is_written_back_for_the_driver(device):
    source = "layout(constant_id = 7) const uint K = 1;" + ADD.replace("+=", "+= K *")
    shader = spinir.load(glsl(source))
    for nir in (shader, str(shader).encode()):
        sums = zeros(4)
        kernel = spinir.compile(nir, device=device, spec={"K": 3})
        kernel.dispatch(1, {0: words(1, 2, 3, 4), 1: sums})
        assert sums.tolist() == [3, 6, 9, 12]
