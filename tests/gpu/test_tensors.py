"""Tensors in place, streams, and what is refused."""

import runpy

import numpy as np
import pytest

import spinir
from support import ROOT
from support.running import glsl, kernel_for, words, zeros

SHIFT = """
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Source { vec4 source[]; };
layout(binding = 1) buffer Target { vec4 target[]; };
void main() { target[gl_GlobalInvocationID.x] = source[gl_GlobalInvocationID.x] + 1; }
"""
LONG_SLEEP = 400_000_000  # clock cycles


@pytest.fixture
def shift(gpu):
    return kernel_for(SHIFT, "cuda")


@pytest.mark.parametrize("start", [0, 1, 2, 4])
def test_torch_tensors_at_any_alignment(torch, shift, start):
    source, target = torch.rand(300, device="cuda"), torch.zeros(300, device="cuda")
    shift.dispatch(2, {0: source[start : start + 256], 1: target[start : start + 254]})
    expected = torch.zeros_like(target)
    expected[start : start + 252] = source[start : start + 252] + 1
    assert torch.equal(target, expected)


def test_a_tensor_at_an_odd_address(torch, shift):
    data = torch.zeros(34, dtype=torch.uint8, device="cuda")
    shift.dispatch(1, {0: np.arange(8, dtype=np.float32), 1: data[1:33]})
    assert data[1:33].cpu().numpy().view(np.float32).tolist() == list(range(1, 9))


def test_a_write_is_seen_through_another_binding(torch):
    shader = """
    layout(binding = 0) readonly buffer A { uint a[]; };
    layout(binding = 1) buffer B { uint b[]; };
    void main() { for (uint i = 0; i < b[0]; i++) { b[1] = a[1] + 1; barrier(); } }
    """
    data = torch.tensor([5, 0], dtype=torch.int32, device="cuda")
    kernel_for(shader, "cuda").dispatch(1, {0: data, 1: data})
    assert data.tolist() == [5, 5]


def test_torch_stream_without_waiting(torch, shift):
    source, target = torch.zeros((2, 256), device="cuda")
    shift.dispatch(1, {0: source, 1: target})
    source.fill_(1)
    torch.cuda._sleep(1)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        torch.cuda._sleep(LONG_SLEEP)
        source.fill_(2)
        shift.dispatch(1, {0: source, 1: target}, wait=False)
        assert not stream.query()
        assert target.tolist() == [3] * 256


def test_in_a_cuda_graph(torch, shift):
    data, graph = torch.zeros(256, device="cuda"), torch.cuda.CUDAGraph()
    shift.dispatch(1, {0: data, 1: data})
    with torch.cuda.graph(graph):
        shift.dispatch(1, {0: data, 1: data}, wait=False)
    graph.replay()
    graph.replay()
    assert data.tolist() == [3] * 256


def test_cupy_and_torch_in_different_streams(torch, cupy, shift):
    source, target = torch.zeros(256, device="cuda"), cupy.zeros(256, cupy.float32)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()), cupy.cuda.Stream(non_blocking=True):
        torch.cuda._sleep(LONG_SLEEP)
        source.fill_(4)
        shift.dispatch(1, {0: source, 1: target}, wait=False)
        assert target.tolist() == [5] * 256
        torch.cuda._sleep(LONG_SLEEP)
        source.fill_(0)
        shift.dispatch(1, {0: target, 1: source}, wait=False)
        assert source.tolist() == [6] * 256


def test_any_dlpack_producer(cupy, shift):
    class Foreign:
        def __init__(self, array):
            self.__dlpack__ = array.__dlpack__

    data = cupy.zeros(256, cupy.float32)
    shift.dispatch(1, {0: Foreign(data), 1: Foreign(data)})
    assert data.tolist() == [1] * 256


def test_the_address_of_a_tensor(torch):
    shader = """
    layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint at[]; };
    layout(push_constant) uniform P { Words source, target; };
    void main() { target.at[1] = source.at[0] + source.at[2]; }
    """
    source, target = words(7, 8), torch.zeros(2, dtype=torch.int32, device="cuda")
    kernel_for(shader, "cuda").dispatch(1, {}, [spinir.address(source), spinir.address(target)])
    assert target.tolist() == [0, 7]


def test_a_tensor_of_more_than_four_gigabytes(torch):
    shader = """
    layout(binding = 0) buffer Data { uvec4 data[]; };
    void main() { data[0x10000000u + gl_WorkGroupID.x].y = data.length(); }
    """
    data = torch.zeros(((1 << 28) + 2, 4), dtype=torch.int32, device="cuda")
    kernel_for(shader, "cuda").dispatch(3, {0: data})
    assert data[-3:, 1].tolist() == [0, len(data), len(data)]
    assert data.count_nonzero() == 2


def test_more_rows_than_a_grid_has(gpu):
    shader = """
    layout(binding = 0) buffer Out { uint result[]; };
    void main() { result[gl_WorkGroupID.y - 3] = gl_NumWorkGroups.y; }
    """
    out = zeros(70_001)
    kernel_for(shader, "cuda").dispatch((1, 70_000), {0: out}, base=(0, 3))
    assert out.tolist() == [70_000] * 70_000 + [0]


def test_much_shared_memory(gpu):
    shader = """
    layout(constant_id = 0) const uint N = 1;
    shared uint big[N];
    layout(binding = 0) buffer Data { uint i; };
    void main() { big[i] = 5; barrier(); i = big[N - 1] + big[i - 1]; }
    """
    data = words(15_999)
    kernel_for(shader, "cuda", spec={0: 16_000}).dispatch(1, {0: data})
    assert data[0] == 5
    with pytest.raises(spinir.Unsupported, match="2,000,000 bytes of shared memory"):
        kernel_for(shader, "cuda", spec={0: 500_000})


def test_tensors_that_are_refused(torch, shift):
    from spinir.backends.cuda.device import CudaDevice

    data = torch.zeros((16, 16), device="cuda")
    weights = torch.nn.Parameter(data.clone())
    shift.dispatch(1, {0: weights, 1: data})
    with pytest.raises(spinir.BindingError, match="detach"):
        shift.dispatch(1, {0: data, 1: weights})
    with pytest.raises(spinir.BindingError, match="not contiguous"):
        shift.dispatch(1, {0: data.T, 1: data})
    with pytest.raises(spinir.BindingError, match="on a GPU, which this device cannot reach"):
        kernel_for(SHIFT, "cpu").dispatch(1, {0: data, 1: data})
    with pytest.raises(spinir.DeviceError, match="there is no CUDA GPU 99"):
        spinir.compile(glsl(SHIFT), device=CudaDevice(99))
    launch = shift.checked(1, {0: data, 1: data})
    launch.buffers[1][0].gpu = 1  # few machines have a second
    with pytest.raises(
        spinir.BindingError, match=r"on GPU 1, but binding 0 \(Source\) is on GPU 0"
    ):
        shift.executable.run(launch)


def test_a_misaligned_atomic_is_refused(torch):
    shader = "layout(binding = 0) buffer A { uint n; }; void main() { atomicAdd(n, 1); }"
    data = torch.zeros(8, dtype=torch.uint8, device="cuda")
    with pytest.raises(spinir.BindingError, match="a multiple of 4 bytes"):
        kernel_for(shader, "cuda").dispatch(1, {0: data[1:]})


def test_out_of_memory(torch, shift, tmp_path):
    size = 2 * torch.cuda.mem_get_info()[1]
    with (tmp_path / "sparse").open("wb") as file:
        file.truncate(size)
    target = np.zeros(4, np.float32)
    with pytest.raises(spinir.DeviceError, match="the GPU is out of memory"):
        shift.dispatch(1, {0: np.memmap(tmp_path / "sparse", mode="r"), 1: target})
    shift.dispatch(1, {0: target, 1: target})
    assert target.tolist() == [1] * 4


def test_another_subgroup_size(gpu):
    with pytest.raises(spinir.Unsupported, match="subgroups of 32 only, not 64"):
        spinir.compile(glsl(SHIFT), device="cuda", subgroup_size=64)


def test_the_cache(gpu, monkeypatch, tmp_path):
    monkeypatch.setenv("SPINIR_JIT_CACHE", str(tmp_path))
    data = np.zeros(4, np.float32)
    kernel_for(SHIFT, "cuda").dispatch(1, {0: data.copy(), 1: data})
    monkeypatch.setattr("spinir.backends.cuda.loaded.write_kernel", None)
    kernel_for(SHIFT, "cuda").dispatch(1, {0: data.copy(), 1: data})
    assert data.tolist() == [2] * 4


def test_the_example(torch, tools_on_path, capsys):
    runpy.run_path(ROOT / "examples/torch_softmax.py", run_name="__main__")
    assert "agrees with PyTorch" in capsys.readouterr().out
