"""Every way of reaching memory, against `reference`, in buffers that lie between guard pages."""

import ctypes
import mmap
import random

import numpy as np
import pytest

import spinir
from spinir.backends.cpu import job
from spinir.backends.cpu.device import CpuDevice
from support import sampling
from support.programs import EVERYTHING, Program
from support.running import glsl

TYPES = ["uint", "uvec2", "uvec3", "uvec4", "uint16_t", "u16vec4", "uint8_t", "u8vec2", "uint64_t"]
SHAPES = [(64, 1), (8, 8), (16, 4), (4, 4), (48, 1), (10, 3), (1, 1), (128, 1), (32, 4)]
ATOMS = ["g.x", "l.x", "l.y", "i", "gl_SubgroupInvocationID", "gl_SubgroupID"]
# Each gives different invocations different indices, so that a store has one right result.
DISTINCT = ["{} + p.a", "{} - 5u", "{} * 2u", "{} * 3u + 1u", "p.b - {}", "{} ^ 5u", "{} * p.c"]
ANY = [*DISTINCT, "{} / 4u", "{} % 8u", "{} / 3u", "{} % 48u", "{} & 0x35u", "min({}, p.b)"]
ANY += ["{} + l.y * p.c", "{} << 30", "uint(int({}) >> 1)", "({} + p.a) / 8u", "{} + p.far"]


def index(chance, steps, start):
    for _ in range(chance.randint(0, 2)):
        start = f"({chance.choice(steps).format(start)})"
    return start


def shader(chance):
    """Copies from buffers and shared memory, through a private array, to a buffer."""
    type, (width, height) = chance.choice(TYPES), chance.choice(SHAPES)

    def anywhere():
        return index(chance, ANY, chance.choice(ATOMS))

    test = chance.choice(["true", "true", "l.x % 3u != 1u", "i < p.b", "l.x > 2u"])
    return f"""
    #extension GL_EXT_scalar_block_layout : require
    #extension GL_KHR_shader_subgroup_basic : require
    #extension GL_EXT_shader_explicit_arithmetic_types : require
    layout(local_size_x = {width}, local_size_y = {height}) in;
    struct Item {{ {type} head; {type} rest[3]; }};
    layout(binding = 0, scalar) readonly buffer Flat {{ {type} header; {type} flat_[]; }};
    layout(binding = 0, scalar) readonly buffer Items {{ Item items[]; }};
    layout(binding = 1, scalar) writeonly buffer Out {{ {type} results[]; }};
    layout(push_constant) uniform P {{ uint a, b, c, far; }} p;
    shared {type} tile[50];
    void main() {{
        uvec3 g = gl_GlobalInvocationID, l = gl_LocalInvocationID;
        uint i = gl_WorkGroupID.x * {width * height}u + gl_LocalInvocationIndex;
        tile[{index(chance, DISTINCT, "gl_LocalInvocationIndex")}] = flat_[{anywhere()}];
        barrier();
        if ({test}) {{
            {type} own[4];
            for (uint k = 0u; k < p.c; k++) own[k] = items[{anywhere()}].rest[k];
            own[{anywhere()} % 5u] += items[{anywhere()}].rest[{anywhere()} % 3u];
            results[{index(chance, DISTINCT, "i")}] = own[l.x % 4u] + own[p.c] + tile[{anywhere()}];
        }}
    }}"""


def neighbours_shader(chance):
    """Each invocation copies a run of elements, which the ends of the buffers may cut short."""
    type, count = chance.choice(TYPES), chance.choice([2, 3, 4, 8, 16, 20])
    start = index(chance, ANY, chance.choice(ATOMS))
    stride, less = count + chance.choice([0, 0, 5]), chance.choice([0, 2])
    copies = [
        f"results[to + {k}] = flat_[from + {k}] + items[from].parts[{k}];" for k in range(count)
    ]
    return f"""
    layout(local_size_x = 64) in;
    struct Item {{ uint8_t tag; {type} parts[{count}]; }};
    layout(binding = 0, scalar) readonly buffer Flat {{ {type} flat_[]; }};
    layout(binding = 0, scalar) readonly buffer Items {{ Item items[]; }};
    layout(binding = 1, scalar) writeonly buffer Out {{ {type} results[]; }};
    layout(push_constant) uniform P {{ uint a, b, c, far; }} p;
    void main() {{
        uvec3 g = gl_GlobalInvocationID, l = gl_LocalInvocationID;
        uint i = g.x, from = {start}, to = i * {stride}u - {less}u;
        if ({chance.choice(["true", "l.x % 3u != 1u"])}) {{
            {"".join(copies)}
        }}
    }}"""


def guarded(size, at_end):
    """Bytes that touch a page which faults, at their start or at their end."""
    page = mmap.PAGESIZE
    inner = -(-max(size, 1) // page) * page
    whole = np.frombuffer(mmap.mmap(-1, inner + 2 * page), np.uint8)
    for start in (0, page + inner):
        address = ctypes.c_void_p(whole.ctypes.data + start)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(page), 0) == 0
    start = page + (inner - size if at_end else 0)
    return whole[start : start + size]


def check(seed, target, write=shader):
    chance = random.Random(seed)
    module, size = glsl(write(chance)), chance.choice([4, 16, 32, 64])
    lengths = [chance.choice([40, 333, 1024, 5000]) for _ in range(2)]
    push = [chance.randint(0, 9), chance.randint(20, 200), chance.choice([1, 3]), 0xFFFFFFF0]
    source = guarded(lengths[0], seed % 2)
    source[:] = np.random.default_rng(seed).integers(1, 256, len(source))
    results = []
    for device in (
        "reference",
        CpuDevice(target, chance.choice([0, 0, 1, 8, 16, 64]), drafts=False),
    ):
        results.append(guarded(lengths[1], seed % 4 < 2))
        kernel = spinir.compile(module, device=device, subgroup_size=size)
        kernel.dispatch(3, {0: source, 1: results[-1]}, push)
    np.testing.assert_array_equal(results[1], results[0])


@pytest.mark.parametrize("seed", range(400 if sampling.whole else 12))
def test_access_patterns(target, seed):
    check(3 * seed + len(target), target)


@pytest.mark.parametrize("seed", range(200 if sampling.whole else 8))
def test_neighbouring_accesses(target, seed):
    check(3 * seed + len(target), target, neighbours_shader)


@pytest.mark.parametrize("length", [8 * 64, 8 * 40 + 2, 8 * 40 + 5])
def test_the_fields_of_a_struct(target, length):
    module = glsl("""
    layout(local_size_x = 64) in;
    struct Node { uvec3 low; uint first; uvec3 high; uint count; };
    layout(binding = 0) buffer A { Node a[]; };
    layout(binding = 1) buffer B { Node b[]; };
    void main() {
        uint i = gl_LocalInvocationIndex, j = i * 37u % 64u;
        b[i] = a[j];
        b[i].first += a[j].low.x + a[j].high.x;
    }""")
    results = [np.zeros(length, np.uint32) for _ in range(2)]
    for result, device in zip(results, ["reference", CpuDevice(target, drafts=False)], strict=True):
        source = np.arange(1, length + 1, dtype=np.uint32)
        spinir.compile(module, device=device).dispatch(1, {0: source, 1: result})
    np.testing.assert_array_equal(results[1], results[0])


def test_a_bound_on_one_value_says_nothing_of_its_source():
    module = glsl("""
    layout(local_size_x = 64) in;
    layout(binding = 0) buffer Data { uint step, data[]; };
    shared uint tile[4];
    void main() {
        uint i = gl_LocalInvocationIndex, far = i * step;
        if (i < 4u) tile[i] = 1u;
        barrier();
        data[i] = tile[min(far, 3u)] + tile[far];
    }""")
    data = np.full(65, 1 << 22, np.uint32)
    spinir.compile(module).dispatch(1, {0: data})
    assert data[1:].tolist() == [2] + [1] * 63


def test_neighbours_stay_in_order_when_bindings_overlap():
    module = glsl("""
    layout(local_size_x = 64) in;
    layout(binding = 0) buffer A { uint a[]; };
    layout(binding = 1) buffer B { uint b[]; };
    void main() {
        uint i = 8u * gl_LocalInvocationIndex;
        for (uint k = 0; k < 4; k++) b[i + k] = a[i + k] + 1u;
    }""")
    data = np.zeros(513, np.uint32)
    spinir.compile(module, device=CpuDevice(drafts=False)).dispatch(1, {0: data, 1: data[1:]})
    assert data[8:16].tolist() == [0, 1, 2, 3, 4, 0, 0, 0]


@pytest.mark.parametrize("seed", range(100 if sampling.whole else 6))
def test_the_kernel_for_huge_buffers(monkeypatch, seed):
    monkeypatch.setattr(job, "SMALLEST_BUFFER", 1 << 20)
    check(seed, None)


def test_a_buffer_of_more_than_four_gigabytes():
    module = glsl("""
    layout(local_size_x = 64) in;
    layout(binding = 0) buffer Data { uvec4 data[]; };
    void main() {
        uint i = 0x10000000u + gl_LocalInvocationIndex;
        data[i].y = data[i * 3u - 0x20000000u].x + i;
    }""")
    data = np.frombuffer(mmap.mmap(-1, (1 << 32) + 1024), np.uint32).reshape(-1, 4)
    data[1 << 28 :, 0] = 7
    spinir.compile(module).dispatch(1, {0: data})
    lanes = np.arange(64)
    np.testing.assert_array_equal(data[1 << 28 :, 1], (1 << 28) + lanes + 7 * (3 * lanes < 64))


def test_a_table_whose_size_is_no_power_of_two():
    program = Program(49, EVERYTHING)
    expected = program.run("reference", subgroup_size=1)
    assert program.run(CpuDevice(drafts=False), subgroup_size=1) == expected
