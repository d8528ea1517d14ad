#version 460
#extension GL_EXT_buffer_reference2 : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_KHR_shader_subgroup_clustered : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_cooperative_matrix : require
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const int COUNT = 3;
const uint TWICE = COUNT > 2 ? uint(COUNT) * 2 : 1;
struct Item { vec2 at; uint marks[2]; };
layout(buffer_reference) buffer Link;
layout(buffer_reference) buffer Link { Link next; Item item; };
layout(binding = 0) buffer Data { Link first; uint total; float16_t halves[16]; Item items[]; };
shared float tile[TWICE];

Item swapped(Item item, inout uint carry) {
    return Item(item.at.yx, uint[](uaddCarry(item.marks[0], 1, carry), item.marks[1]));
}

void main() {
    const Item spare[2] = {{vec2(1), {2, 3}}, {vec2(4), {5, 6}}};
    uint lane = gl_LocalInvocationIndex, carry = 0;
    for (Link link = first; uint64_t(link) != 0; link = link.next) {
        switch (link.item.marks[lane]) {
            case 1: link.item = swapped(spare[lane], carry);
            default: if (carry > 0) continue;
            case 2: items[items.length() - 1] = (link + 1).item;
        }
    }
    tile[lane] = subgroupClusteredMax(ldexp(float(int8_t(lane)), bitCount(carry)), 4);
    barrier();
    atomicCompSwap(total, subgroupBallot(tile[lane] > 0).x, packHalf2x16(vec2(tile[0])));
    coopmat<float16_t, gl_ScopeSubgroup, 4, 4, gl_MatrixUseAccumulator> matrix;
    coopMatLoad(matrix, halves, 0, 4, gl_CooperativeMatrixLayoutRowMajor);
    matrix[matrix.length() - 1] += 1.0hf;
    coopMatStore(-matrix * 2.0hf, halves, 0, 4, gl_CooperativeMatrixLayoutColumnMajor);
}
