#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_memory_scope_semantics : require
// An inclusive prefix sum in one pass, by Merrill and Garland's decoupled look-back. Sums must stay
// under 2^30. Subgroup sizes 4 to 128; subgroups must be full.
#define GROUP 256u
layout(local_size_x = GROUP) in;

layout(set = 0, binding = 0) readonly buffer Values { uvec4 values[]; };
layout(set = 0, binding = 1) writeonly buffer Prefix { uvec4 prefix[]; };
layout(set = 0, binding = 2) coherent buffer Progress { uint tickets; uint states[]; };
layout(push_constant) uniform Params { uint count; } p;

// A state is a sum with one of these flags, or zero until the tile has one.
const uint OWN = 1u << 30;
const uint INCLUSIVE = 1u << 31;

shared uint tile;
shared uint offsets[GROUP / 4u];
shared uint earlier;

uint look_back(uint total) {
    atomicExchange(states[tile], total | OWN);
    uint sum = 0u;
    for (uint other = tile; other > 0u;) {
        uint state = atomicLoad(states[other - 1u], gl_ScopeDevice, 0, gl_SemanticsRelaxed);
        if (state != 0u) {
            sum += state & (OWN - 1u);
            other = state >= INCLUSIVE ? 0u : other - 1u;
        }
    }
    atomicExchange(states[tile], (sum + total) | INCLUSIVE);
    return sum;
}

void main() {
    uint slot = gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID;
    if (slot == 0u) {
        // Tiles go out in the order that workgroups start, so none waits for one that has not.
        tile = atomicAdd(tickets, 1u);
    }
    barrier();

    uint i = tile * GROUP + slot;
    uvec4 v = i < p.count ? values[i] : uvec4(0u);
    v.y += v.x;
    v.z += v.y;
    v.w += v.z;
    uint before = subgroupExclusiveAdd(v.w);
    if (gl_SubgroupInvocationID == gl_SubgroupSize - 1u) {
        offsets[gl_SubgroupID] = before + v.w;
    }
    barrier();

    if (slot == 0u) {
        uint total = 0u;
        for (uint s = 0u; s < gl_NumSubgroups; ++s) {
            uint part = offsets[s];
            offsets[s] = total;
            total += part;
        }
        earlier = look_back(total);
    }
    barrier();

    if (i < p.count) {
        prefix[i] = v + before + offsets[gl_SubgroupID] + earlier;
    }
}
