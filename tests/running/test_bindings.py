"""Every way to bind buffers and push constants, and every way to get it wrong."""

import array
import gc
import struct

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import spinir
from spinir import BindingError
from support.running import glsl, kernel_for, words, zeros

COPY = """
layout(local_size_x = 4) in;
layout(binding = 0) readonly buffer Source { uint bias; uint src[]; };
layout(set = 1, binding = 2) buffer Target { uint dst[]; } target;
layout(binding = 5) buffer Unused { uint nothing; };
void main() { uint i = gl_GlobalInvocationID.x; target.dst[i] = src[i] + bias; }
"""
SOURCE = words(10, 1, 2, 3, 4)


class Tensor:
    """Offers nothing but DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


class OldTensor(Tensor):
    def __dlpack__(self):
        return self.array.__dlpack__()


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


@pytest.fixture
def copy(device):
    return kernel_for(COPY, device)


@pytest.mark.parametrize(
    "keys",
    [
        (0, (1, 2)),
        ((0, 0), "target"),
        ("Source", "Target"),
        ("src", "target"),
        (np.int64(0), "target"),
    ],
)
def test_keys(copy, keys):
    out = zeros(4)
    copy.dispatch(1, {keys[0]: SOURCE, keys[1]: out, 5: None, 9: zeros(1), "other": zeros(1)})
    assert list(out) == [11, 12, 13, 14]


@pytest.mark.parametrize(
    "source",
    [
        SOURCE.tobytes(),
        array.array("I", SOURCE),
        read_only(SOURCE),
        np.repeat(SOURCE, 2)[::2],
        SOURCE.view(np.uint8).reshape(5, 4),
        np.frombuffer(b"." + SOURCE.tobytes(), np.uint32, offset=1),
        Tensor(SOURCE),
        [SOURCE],
    ],
    ids=["bytes", "array", "read-only", "strided", "2d", "unaligned", "dlpack", "list"],
)
def test_what_may_be_read(copy, source):
    out = zeros(4)
    copy.dispatch(1, {0: source, "target": out})
    assert list(out) == [11, 12, 13, 14]


@pytest.mark.parametrize("wrap", [memoryview, Tensor, OldTensor, lambda a: a.view(np.float16)])
def test_what_may_be_written(copy, wrap):
    out = zeros(6)
    copy.dispatch(1, {0: SOURCE, "target": wrap(out[1:5])})
    assert list(out) == [0, 11, 12, 13, 14, 0]


@pytest.mark.parametrize(
    ("bindings", "message"),
    [
        ({0: SOURCE}, r"nothing is bound to binding \(1, 2\) \(target\)$"),
        ({0: SOURCE, "taget": zeros(4)}, "no binding named 'taget'"),
        ({0: SOURCE, "src": SOURCE, "target": zeros(4)}, "given twice, as 0 and as 'src'"),
        (
            {0: b"ab", "target": zeros(4)},
            r"binding 0 \(Source\) has 2 bytes, but its block needs 4",
        ),
        ({0: SOURCE, "target": read_only(zeros(4))}, "written by the shader, but .* read-only"),
        ({0: SOURCE, "target": bytes(16)}, "read-only"),
        ({0: SOURCE, "target": Tensor(read_only(zeros(4)))}, "read-only"),
        ({0: SOURCE, "target": zeros(8)[::2]}, "not contiguous"),
        ({0: SOURCE, "target": zeros(2, 2).T}, "not contiguous"),
        ({0: SOURCE, "target": Tensor(zeros(8)[::2])}, "not contiguous"),
        ({0: np.arange(5), "target": zeros(4)}, "no 64-bit type, but the array is int64"),
        ({0: SOURCE, "target": np.zeros(4)}, "no 64-bit type, but the array is float64"),
        ({0: [1, 2, 3], "target": zeros(4)}, "not Python numbers"),
        ({0: "data", "target": zeros(4)}, "needs an array or another buffer, not str"),
        ({0: np.array([None]), "target": zeros(4)}, "Python objects"),
        ({0: [SOURCE, SOURCE], "target": zeros(4)}, "has one descriptor, but was given 2"),
        ({0: SOURCE, 1.5: zeros(4)}, "1.5 is no binding number"),
        ([SOURCE, zeros(4)], "needs a dict"),
    ],
)
def test_bad_bindings(bindings, message):
    with pytest.raises(BindingError, match=message):
        kernel_for(COPY, "reference").dispatch(1, bindings)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": -1}, "groups needs numbers from 0"),
        ({"groups": 1.5}, "groups needs whole numbers"),
        ({"groups": (1, 1, 1, 1)}, "one to three"),
        ({"groups": (1 << 20, 1 << 20)}, "over the limit"),
        ({"groups": 2, "base": (1 << 32) - 1}, "past 32 bits"),
        ({"groups": 1, "timeout": 0}, "positive number of seconds"),
        ({"groups": 1, "device_index": -1}, "device_index"),
        ({"groups": 1, "push": {"n": 1}}, "the shader has none"),
    ],
)
def test_bad_arguments(options, message):
    out = zeros(4)
    with pytest.raises(spinir.Error, match=message):
        kernel_for(COPY, "reference").dispatch(bindings={0: SOURCE, "target": out}, **options)
    assert not out.any()


def test_no_groups_run_nothing(copy):
    out = zeros(4)
    copy.dispatch((3, 0), {0: SOURCE, "target": out})
    assert not out.any()


def test_one_array_bound_twice_and_one_binding_under_two_types(device):
    shader = """
    layout(binding = 0) buffer A { uint a[]; };
    layout(binding = 0) buffer B { double b[]; };
    layout(binding = 1) buffer C { uint c[]; };
    void main() { a[0] = 0; a[1] = c[3]; }
    """
    data = np.array([0.0, 2.5])
    kernel_for(shader, device).dispatch(1, {0: data, 1: data.view(np.uint32)})
    assert list(data) == [2.5, 2.5]


def test_descriptor_arrays(own_device):
    shader = """
    layout(local_size_x = 4) in;
    layout(binding = 0) uniform U { uint value; } fixed_count[2];
    layout(binding = 1) buffer S { uint data[]; } any_count[];
    void main() {
        uint i = gl_LocalInvocationIndex;
        any_count[nonuniformEXT(i)].data[0] =
            fixed_count[nonuniformEXT(i)].value + any_count[nonuniformEXT(i)].data.length();
    }
    """
    kernel, outs = kernel_for(shader, own_device), [zeros(1), zeros(2), zeros(3)]
    kernel.dispatch(1, {0: (words(10), words(20)), 1: outs})
    assert [out[0] for out in outs] == [11, 22, 3]
    with pytest.raises(BindingError, match="has 2 descriptors, but was given 1"):
        kernel.dispatch(1, {0: words(10), 1: outs})
    with pytest.raises(BindingError, match=r"element 1 of binding 0 \(fixed_count\) has 0 bytes"):
        kernel.dispatch(1, {0: [words(10), words()], 1: outs})


def test_base_and_device_index(own_device):
    shader = """
    #extension GL_EXT_device_group : require
    layout(local_size_x = 2) in;
    layout(binding = 0) buffer Out { uvec4 result[]; };
    void main() {
        result[gl_GlobalInvocationID.x] =
            uvec4(gl_WorkGroupID.yz, gl_NumWorkGroups.x, gl_DeviceIndex);
    }
    """
    out = zeros(6, 4)
    kernel_for(shader, own_device).dispatch(2, {0: out}, base=(1, 5, 7), device_index=3)
    assert out.tolist() == [[0] * 4] * 2 + [[5, 7, 2, 3]] * 4


SCALARS = """
layout(push_constant) uniform P { uint n; float scale; int8_t small; double wide; };
layout(binding = 0) buffer Out { double result[]; };
void main() { result[0] = n; result[1] = scale; result[2] = small; result[3] = wide; }
"""
GOOD = {"n": 7, "scale": 0.5, "small": -3, "wide": 4}
PACKED = struct.pack("<Ifb7xd", *GOOD.values())


@pytest.mark.parametrize(
    "push",
    [
        GOOD,
        dict(reversed(GOOD.items())),
        list(GOOD.values()),
        (np.uint32(7), np.float32(0.5), np.int64(-3), np.array(4.0)),
        PACKED,
        bytearray(PACKED + bytes(8)),
        np.frombuffer(PACKED, np.uint32),
    ],
)
def test_push_forms(device, push):
    out = np.zeros(4)
    kernel_for(SCALARS, device).dispatch(1, {0: out}, push)
    assert list(out) == [7, 0.5, -3, 4]


@pytest.mark.parametrize(
    ("push", "message"),
    [
        (None, "needs push constants: n, scale, small, wide"),
        (PACKED[:-1], "have 23 bytes, but their block needs 24"),
        ({"n": 1}, "no value is given for push constant scale, small, wide"),
        (GOOD | {"m": 1}, "there is no push constant m"),
        (GOOD | {"n": -1}, r"push constant n \(uint\) cannot hold -1"),
        (GOOD | {"n": 1.5}, "needs an integer, not 1.5"),
        (GOOD | {"small": 128}, "cannot hold 128"),
        (GOOD | {"scale": 1e39}, "cannot hold 1e"),
        (GOOD | {"scale": "1"}, "needs a number"),
        ([1, 2], "needs a sequence of 4, but was given 2"),
        (3, "needs a sequence of 4, not int"),
    ],
)
def test_bad_push(push, message):
    with pytest.raises(BindingError, match=message):
        kernel_for(SCALARS, "reference").dispatch(1, {0: np.zeros(4)}, push)


@pytest.mark.parametrize("flags", [(), ("-g0",)], ids=["named", "stripped"])
def test_push_of_vectors_matrices_and_structs(device, flags):
    shader = """
    struct Pair { int a; float b[2]; };
    layout(push_constant) uniform P { vec3 v; layout(row_major) mat2x3 m; Pair pair; };
    layout(binding = 0) buffer Out { vec4 result[]; };
    void main() {
        result[0] = vec4(v, pair.a); result[1] = vec4(m[0], pair.b[0]);
        result[2] = vec4(m[1], pair.b[1]);
    }
    """
    matrix, out = np.array([[4, 5, 6], [7, 8, 9]]), np.zeros((3, 4), np.float32)
    named = {"v": (1, 2, 3), "m": matrix, "pair": {"a": -1, "b": [10, 11]}}
    push = [(1, 2, 3), matrix.ravel(), (-1, [10, 11])] if flags else named
    kernel_for(glsl(shader, *flags), device).dispatch(1, {0: out}, push)
    assert_array_equal(out, [[1, 2, 3, -1], [4, 5, 6, 10], [7, 8, 9, 11]])


LIST = """
layout(buffer_reference) buffer Node;
layout(buffer_reference, buffer_reference_align = 8) buffer Node { Node next; uint value; };
layout(push_constant) uniform P { Node node; };
layout(binding = 0) buffer Out { uint total; };
void main() {
    for (Node at = node; uint64_t(at) != 0; at = at.next) { total += at.value; at.value = 0; }
}
"""


def test_device_addresses(own_device):
    kernel, out = kernel_for(LIST, own_device), zeros(1)
    nodes, last = np.array([[0, 1], [0, 20]], np.uint64), np.array([0, 300], np.uint64)
    nodes[:, 0] = spinir.address(nodes[1]), spinir.address(last)
    kernel.dispatch(1, {0: out}, {"node": spinir.address(nodes)})
    assert (out[0], nodes[0, 1], nodes[1, 1], last[1]) == (321, 0, 0, 0)


def test_a_read_only_view_leaves_its_array_writable(own_device):
    node = np.array([0, 4], np.uint64)
    view = node[:]
    view.flags.writeable = False
    assert spinir.address(view) == spinir.address(node)
    kernel_for(LIST, own_device).dispatch(1, {0: zeros(1)}, [spinir.address(node)])
    assert node[1] == 0


def test_an_address_reaches_only_live_arrays_that_have_one(own_device):
    kernel, out = kernel_for(LIST, own_device), zeros(1)
    hidden, frozen = np.array([0, 5], np.uint64), read_only(np.array([0, 7], np.uint64))
    dead = spinir.address(np.array([0, 9], np.uint64))
    gc.collect()
    for address in (hidden.ctypes.data, dead, 8, spinir.address(frozen)):
        kernel.dispatch(1, {0: out}, [address])
    assert (out[0], hidden[1], frozen[1]) == (7, 5, 7)


def test_the_short_ways_to_call(device):
    source = """layout(binding = 0) buffer Block { uint values[]; } block;
        layout(push_constant) uniform P { uint n; };
        void main() { block.values[0] += n; }"""
    kernel, values = kernel_for(source, device), zeros(1)
    for push in (1, [20.0], np.array([300.0])):
        kernel.dispatch(1, {"values": values}, push)
    assert values[0] == 321
    kernel_for("void main() {}", device).dispatch(1, None)
