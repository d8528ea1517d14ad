"""Layouts, atomics, narrow types, and accesses out of bounds."""

from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import spinir
from spinir.runtime.flatten import flatten
from support.running import glsl, kernel_for, words, zeros


def test_layouts(device):
    shader = """
    layout(binding = 0, std140) uniform U { float spaced[2]; layout(row_major) mat2x3 m; } u;
    layout(binding = 1, scalar) buffer S { vec3 v[2]; layout(row_major) mat2 m; bool b; } s;
    void main() {
        s.v[0] = u.m[1]; s.v[1] = u.m[0] * u.spaced[1];
        s.m[1] = vec2(-1, -2); s.b = !s.b;
    }
    """
    u, s = np.arange(20, dtype=np.float32), np.zeros(11, np.float32)
    kernel_for(shader, device).dispatch(1, {0: u, 1: s})
    assert list(s[:10]) == [9, 13, 17, 32, 48, 64, 0, -1, 0, -2]
    assert s.view(np.uint32)[10] == 1


def test_initialisers_and_constant_arrays(device):
    shader = """
    struct S { mat2 m; bool b; float f[3]; };
    const S table[2] = S[](S(mat2(1, 2, 3, 4), true, float[](5, 6, 7)),
                           S(mat2(0), false, float[](8, 9, 10)));
    float count = 100;
    layout(local_size_x = 2) in;
    layout(binding = 0) buffer Out { vec4 result[]; };
    float next() { return count++; }
    void main() {
        uint i = gl_LocalInvocationIndex;
        S s = table[i];
        result[i] = vec4(s.m[1][i], s.b, s.f[i + 1], next() + next());
    }
    """
    out = np.zeros((2, 4), np.float32)
    kernel_for(shader, device).dispatch(1, {0: out})
    assert out.tolist() == [[3, 1, 6, 201], [0, 0, 10, 201]]


def test_a_constant_table_is_read_where_it_is():
    source = """
    const uint table[4] = {3, 5, 7, 11};
    layout(binding = 0) buffer Data { uint data[]; };
    void main() { for (int i = 0; i < 9; i++) data[i] = table[data[i]]; }
    """
    shader = spinir.load(glsl(source))
    assert any(local.type.is_aggregate for local in shader.main.locals)
    flatten(shader)
    assert not any(local.type.is_aggregate for local in shader.main.locals)


def test_out_of_bounds_reads_zero_and_writes_nothing(own_device):
    shader = """
    layout(binding = 0) buffer A { uvec2 pairs[]; };
    layout(binding = 0) buffer B { uint singles[]; };
    layout(binding = 1) buffer Out { uint far; uint result[]; };
    shared uint tile[2], neighbour[2];
    void main() {
        uint mine[2] = uint[](1, 2), other[2] = uint[](3, 4);
        tile[far] = neighbour[far] = mine[far] = other[far] = 9;
        result[0] = tile[far] + neighbour[0] + tile[0] + mine[far] + mine[0] + other[0];
        result[1] = pairs[1].x + pairs[far].y + atomicAdd(singles[far + 1], 1);
        pairs[1] = pairs[far] = uvec2(9);
        result[2] = pairs.length();
    }
    """
    kernel = kernel_for(shader, own_device)
    for far in (2, 4, 1 << 29, 1 << 30, 0xFFFFFFFE):
        data, out = words(1, 2, 3, 4, 5), words(far, 0, 0, 0)
        kernel.dispatch(1, {0: data[:3], 1: out})
        assert list(out[1:]) == [4, 3, 1]
        assert list(data) == [1, 2, 3, 4, 5]


def test_memory_starts_as_zeros_in_every_workgroup(own_device):
    shader = """
    layout(binding = 0) buffer Out { uint result[]; };
    shared uint everyone;
    void main() { uint mine[2]; result[gl_WorkGroupID.x] = ++everyone + ++mine[result[3]]; }
    """
    out = zeros(4)
    kernel_for(shader, own_device).dispatch(3, {0: out})
    assert list(out) == [2, 2, 2, 0]


def test_an_array_that_its_default_leaves_empty(own_device):
    shader = """
    layout(constant_id = 0) const uint N = 3;
    layout(binding = 0) buffer Out { uint total; };
    void main() {
        uint quarters[N / 4];
        for (uint i = 0; i < N / 4; i++) total += quarters[i] = 5;
        total++;
    }
    """
    out = zeros(1)
    kernel_for(shader, own_device).dispatch(1, {0: out})
    assert out[0] == 1


def test_explicit_shared_blocks_overlap(own_device):
    shader = """
    #extension GL_EXT_shared_memory_block : require
    shared A { uint word; } a;
    shared B { uint8_t bytes[4]; } b;
    layout(binding = 0) buffer Out { uint result; };
    void main() { a.word = 0x04030201; barrier(); result = b.bytes[2]; }
    """
    out = zeros(1)
    kernel_for(shader, own_device).dispatch(1, {0: out})
    assert out[0] == 3


def test_atomics(own_device):
    shader = """
    #extension GL_EXT_shader_atomic_int64 : require
    #extension GL_EXT_shader_atomic_float : require
    #extension GL_EXT_shader_atomic_float2 : require
    layout(local_size_x = 20) in;
    layout(binding = 0) buffer I { int least, most, all, any, odd, swaps, owner, last; };
    layout(binding = 1) buffer L { uint64_t wide; };
    layout(binding = 2) buffer F { float sum, top; };
    layout(binding = 3) buffer T { uint next, tickets[]; };
    void main() {
        int i = int(gl_GlobalInvocationID.x);
        atomicMin(least, i - 5); atomicMax(most, i - 5); atomicAnd(all, ~i); atomicOr(any, i);
        atomicXor(odd, i * i);
        if (atomicCompSwap(owner, 0, i + 1) == 0) atomicAdd(swaps, 1);
        atomicExchange(last, 7);
        atomicAdd(wide, 1ul << 40); atomicAdd(sum, 0.5); atomicMax(top, float(i));
        tickets[atomicAdd(next, 1)] = i;
    }
    """
    ints, wide = np.array([0, 0, -1, 0, 0, 0, 0, 0], np.int32), np.zeros(1, np.uint64)
    reals, tickets = np.zeros(2, np.float32), zeros(41)
    kernel_for(shader, own_device).dispatch(2, {0: ints, 1: wide, 2: reals, 3: tickets})
    odd = np.bitwise_xor.reduce(np.arange(40) ** 2)
    assert list(ints[:6]) + [ints[7]] == [-5, 34, ~63, 63, odd, 1, 7]
    assert (wide[0], *reals) == (40 << 40, 20, 39)
    assert sorted(tickets[1:]) == list(range(40))


def test_bfloat16(own_device):
    shader = """
    #extension GL_EXT_bfloat16 : require
    layout(binding = 0) buffer F { vec4 wide; float product; };
    layout(binding = 1) buffer B { bf16vec4 narrow; };
    void main() {
        bf16vec2 pair = bf16vec2(wide.xy);
        narrow = bf16vec4(wide); wide = vec4(narrow); product = float(dot(pair, pair));
    }
    """
    wide, narrow = np.array([2, 3, 1 + 2**-8, 1 + 3 * 2**-8, 0], np.float32), np.zeros(4, np.uint16)
    kernel_for(shader, own_device).dispatch(1, {0: wide, 1: narrow})
    assert list(narrow) == [0x4000, 0x4040, 0x3F80, 0x3F82]
    assert list(wide) == [2, 3, 1, 1 + 2**-6, 13]


VARIABLE_POINTERS = b"""
OpCapability Shader
OpCapability VariablePointers
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main" %one %many %id
OpExecutionMode %main LocalSize 4 1 1
OpDecorate %id BuiltIn LocalInvocationIndex
OpDecorate %words ArrayStride 4
OpDecorate %pWord ArrayStride 4
OpDecorate %Block Block
OpMemberDecorate %Block 0 Offset 0
OpDecorate %one DescriptorSet 0
OpDecorate %one Binding 0
OpDecorate %many DescriptorSet 0
OpDecorate %many Binding 1
%void = OpTypeVoid
%fn = OpTypeFunction %void
%bool = OpTypeBool
%uint = OpTypeInt 32 0
%c0 = OpConstant %uint 0
%c1 = OpConstant %uint 1
%c2 = OpConstant %uint 2
%c3 = OpConstant %uint 3
%c4 = OpConstant %uint 4
%words = OpTypeRuntimeArray %uint
%Block = OpTypeStruct %words
%Blocks = OpTypeArray %Block %c2
%pBlock = OpTypePointer StorageBuffer %Block
%pBlocks = OpTypePointer StorageBuffer %Blocks
%pWord = OpTypePointer StorageBuffer %uint
%ppWord = OpTypePointer Function %pWord
%pId = OpTypePointer Input %uint
%null = OpConstantNull %pWord
%one = OpVariable %pBlock StorageBuffer
%many = OpVariable %pBlocks StorageBuffer
%id = OpVariable %pId Input
%main = OpFunction %void None %fn
%entry = OpLabel
%kept = OpVariable %ppWord Function %null
%i = OpLoad %uint %id
%a = OpAccessChain %pWord %one %c0 %i
%b = OpAccessChain %pWord %many %c1 %c0 %i
%low = OpULessThan %bool %i %c2
%either = OpSelect %pWord %low %a %b
%last = OpIEqual %bool %i %c3
%maybe = OpSelect %pWord %last %null %either
OpStore %kept %maybe
%start = OpLoad %pWord %kept
%exists = OpPtrNotEqual %bool %start %null
OpBranch %head
%head = OpLabel
%at = OpPhi %pWord %start %entry %next %body
%n = OpPhi %uint %c0 %entry %n1 %body
%more = OpULessThan %bool %n %c3
%go = OpLogicalAnd %bool %more %exists
OpLoopMerge %done %body None
OpBranchConditional %go %body %done
%body = OpLabel
%old = OpLoad %uint %at
%gone = OpPtrDiff %uint %at %start
%new = OpIAdd %uint %old %gone
OpStore %at %new
%next = OpPtrAccessChain %pWord %at %c4
%n1 = OpIAdd %uint %n %c1
OpBranch %head
%done = OpLabel
OpReturn
OpFunctionEnd
"""


def test_variable_pointers(own_device):
    one, unused, other = np.ones((3, 3, 4), np.uint32)
    kernel_for(VARIABLE_POINTERS, own_device).dispatch(1, {0: one, 1: [unused, other]})
    assert one.tolist() == [[1, 1, 1, 1], [5, 5, 1, 1], [9, 9, 1, 1]]
    assert other.tolist() == [[1, 1, 1, 1], [1, 1, 5, 1], [1, 1, 9, 1]]
    assert_array_equal(unused, 1)


@pytest.mark.parametrize("width", [16, 32, 64])
class TestFloatControls:
    def run(self, device, mode, capability, width, x, y):
        shader = f"""
        #extension GL_EXT_spirv_intrinsics : require
        spirv_execution_mode(capabilities = [{capability}], {mode}, {width});
        layout(binding = 0) buffer Data {{ f{width}vec4 rows[]; }};
        void main() {{
            f{width}vec4 row = rows[gl_WorkGroupID.x];
            rows[gl_WorkGroupID.x].zw = f{width}vec2(row.x + row.y, row.x * row.y);
        }}
        """
        rows = np.stack([x, y, x, y], axis=1).astype(f"f{width // 8}")
        kernel_for(shader, device).dispatch(len(rows), {0: rows})
        return rows

    def test_rounding_towards_zero(self, own_device, width):
        info = np.finfo(f"f{width // 8}")
        x, y = np.random.default_rng(width).standard_normal((2, 60))
        x[:20] *= float(info.smallest_normal)
        x[-2:] = y[-2:] = info.max, info.min
        for a, b, *results in self.run(own_device, 4463, 4468, width, x, y):
            a, b = Fraction(float(a)), Fraction(float(b))
            for exact, got in zip((a + b, a * b), results, strict=True):
                assert abs(Fraction(float(got))) <= abs(exact)
                assert abs(got) == info.max or abs(exact) < float(np.nextafter(abs(got), info.max))

    def test_flushing_subnormals(self, own_device, width):
        tiny = float(np.finfo(f"f{width // 8}").smallest_normal)
        rows = self.run(own_device, 4460, 4465, width, [tiny / 2, tiny], [tiny, 0.5])
        assert rows[:, 2:].tolist() == [[tiny, 0], [0.5, 0]]
