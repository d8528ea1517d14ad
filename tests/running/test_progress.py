"""What must end, and what must be refused before it starts."""

import _thread
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import spinir
from support import ggml_shaders, sample
from support.running import glsl, kernel_for, words, zeros

ENDLESS = """
layout(local_size_x = 64) in;
layout(binding = 0) buffer Data { uint go, count; };
void main() { while (go == 1) count++; }
"""


def test_timeout(device):
    if device == "vulkan":
        pytest.skip("Vulkan cannot stop a dispatch")
    kernel = kernel_for(ENDLESS, device)
    with pytest.raises(spinir.Timeout, match=r"0\.05 s"):
        kernel.dispatch(8, {0: words(1, 0)}, timeout=0.05)
    with pytest.raises(spinir.Timeout):
        kernel.dispatch(2**31 - 1, {0: words(0, 0)}, timeout=0.05)
    kernel.dispatch(1, {0: words(0, 0)}, timeout=60)


def test_ctrl_c(device):
    if device == "vulkan":
        pytest.skip("Vulkan cannot stop a dispatch")
    kernel = kernel_for(ENDLESS, device)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.05, _thread.interrupt_main).start()
        kernel.dispatch(1, {0: words(1, 0)}, timeout=60)


@pytest.mark.parametrize("size", [4, 32])
def test_subgroups_that_wait_for_later_ones(own_device, size):
    shader = """
    layout(local_size_x = 128) in;
    layout(binding = 0) buffer Out { uint order[]; };
    shared uint turn;
    void main() {
        if (gl_LocalInvocationIndex == 0) turn = 0;
        barrier();
        uint mine = gl_NumSubgroups - 1 - gl_SubgroupID;
        if (subgroupElect()) {
            while (atomicAdd(turn, 0) != mine) {}
            order[atomicAdd(turn, 1)] = gl_SubgroupID;
        }
    }
    """
    out = zeros(128 // size)
    kernel_for(shader, own_device, size).dispatch(1, {0: out}, timeout=60)
    assert list(out) == list(reversed(range(128 // size)))


def test_barriers_that_differ_between_invocations(own_device):
    shader = """
    layout(local_size_x = 24) in;
    layout(binding = 0) buffer Out { uint rounds[]; };
    void main() {
        uint t = gl_LocalInvocationIndex;
        for (uint n = 0; n < t; n++) { if (t % 2 == 0) barrier(); else barrier(); rounds[t]++; }
    }
    """
    out = zeros(24)
    kernel_for(shader, own_device).dispatch(1, {0: out}, timeout=60)
    assert list(out) == list(range(24))


def test_threads_share_a_kernel(device):
    shader = """
    layout(local_size_x = 16) in;
    layout(binding = 0) buffer Data { uint step, total; };
    void main() { for (int n = 0; n < 50; n++) atomicAdd(total, step); }
    """
    kernel, data = kernel_for(shader, device), [words(step, 0) for step in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda one: kernel.dispatch(4, {0: one}), data))
    assert [one[1] for one in data] == [0, 3200, 6400, 9600]


@pytest.mark.parametrize(
    ("declarations", "spec", "message"),
    [
        ("shared uint big[N];", 1 << 30, "4,294,967,296 bytes of shared memory"),
        ("uint big[N];", 1 << 30, "bytes of private memory"),
        ("uint big[2]; layout(local_size_x_id = 0) in;", 1 << 20, "invocations in a workgroup"),
    ],
)
def test_limits(own_device, declarations, spec, message):
    shader = f"""
    layout(constant_id = 0) const uint N = 1;
    {declarations}
    layout(binding = 0) buffer Data {{ uint i; }};
    void main() {{ big[i] = N; i = big[0]; }}
    """
    with pytest.raises(spinir.Unsupported, match=message):
        kernel_for(shader, own_device, spec={0: spec})


def test_what_cannot_run_is_refused_when_compiling(own_device):
    shader = """
    #extension GL_EXT_ray_query : require
    layout(binding = 0) uniform accelerationStructureEXT scene;
    void main() {
        rayQueryEXT query;
        rayQueryInitializeEXT(query, scene, 0, 255, vec3(0), 0, vec3(1), 1);
    }
    """
    with pytest.raises(spinir.Unsupported, match=r"rayQuery|accelerationStructure"):
        kernel_for(shader, own_device)


@pytest.mark.parametrize("size", [0, 3, 256, np.int64(5), -4, "32"])
def test_bad_subgroup_size(size):
    with pytest.raises(spinir.Error, match=r"power of two from 1 to 128|subgroup_size needs"):
        spinir.compile(glsl(ENDLESS), device="reference", subgroup_size=size)


def test_unknown_device():
    with pytest.raises(spinir.DeviceError, match="there is no device 'gpu'"):
        spinir.compile(glsl(ENDLESS), device="gpu")


def test_a_shader_given_as_the_source_is_left_alone():
    shader = spinir.load(glsl(ENDLESS))
    before = str(shader)
    spinir.compile(shader, device="reference")
    assert str(shader) == before


def test_production_shaders_become_valid_executable_nir():
    for path in sample(ggml_shaders(), 25):
        if any(name.startswith("SPV_NV") for name in spinir.load(path).extensions):
            continue
        spinir.validate(spinir.compile(path, device="reference").program.shader)
