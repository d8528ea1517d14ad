#version 450
// Sorts each block of 512 keys with a bitonic network in shared memory.
#define GROUP 256u
layout(local_size_x = GROUP) in;

layout(set = 0, binding = 0) buffer Keys { uint keys[]; };
layout(push_constant) uniform Params { uint count; } p;

shared uint tile[2u * GROUP];

void main() {
    uint t = gl_LocalInvocationID.x;
    uint first = gl_WorkGroupID.x * 2u * GROUP;
    for (uint i = t; i < 2u * GROUP; i += GROUP) {
        tile[i] = first + i < p.count ? keys[first + i] : 0xFFFFFFFFu;
    }
    barrier();

    for (uint run = 2u; run <= 2u * GROUP; run <<= 1) {
        for (uint gap = run >> 1; gap > 0u; gap >>= 1) {
            uint low = 2u * t - (t & (gap - 1u));
            uint a = tile[low];
            uint b = tile[low + gap];
            if ((a > b) == ((low & run) == 0u)) {
                tile[low] = b;
                tile[low + gap] = a;
            }
            barrier();
        }
    }

    for (uint i = t; i < 2u * GROUP && first + i < p.count; i += GROUP) {
        keys[first + i] = tile[i];
    }
}
