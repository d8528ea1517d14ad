#version 450
#extension GL_KHR_shader_subgroup_ballot : require
// The stable scatter of a radix sort, four bits at a time. Ballots find the lanes with one digit.
// Subgroup sizes 4 to 128; subgroups must be full.
#define GROUP 256u
#define BITS 4u
#define DIGITS (1u << BITS)
layout(local_size_x = GROUP) in;

layout(set = 0, binding = 0) readonly buffer Keys { uint keys[]; };
// Where the first key of each workgroup goes, for each digit.
layout(set = 0, binding = 1) readonly buffer Starts { uint starts[]; };
layout(set = 0, binding = 2) writeonly buffer Sorted { uint sorted[]; };
layout(push_constant) uniform Params { uint count; uint shift; } p;

shared uint offsets[GROUP / 4u][DIGITS];

void main() {
    uint slot = gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID;
    for (uint j = slot; j < gl_NumSubgroups * DIGITS; j += GROUP) {
        offsets[j / DIGITS][j % DIGITS] = 0u;
    }
    barrier();

    uint i = gl_WorkGroupID.x * GROUP + slot;
    bool inside = i < p.count;
    uint key = inside ? keys[i] : 0u;
    uint digit = bitfieldExtract(key, int(p.shift), int(BITS));
    uvec4 peers = subgroupBallot(inside);
    for (uint bit = 0u; bit < BITS; ++bit) {
        bool set = (digit >> bit & 1u) != 0u;
        uvec4 votes = subgroupBallot(set);
        peers &= set ? votes : ~votes;
    }
    uint rank = subgroupBallotExclusiveBitCount(peers);
    if (inside && rank == 0u) {
        offsets[gl_SubgroupID][digit] = subgroupBallotBitCount(peers);
    }
    barrier();

    if (slot < DIGITS) {
        uint next = starts[slot * gl_NumWorkGroups.x + gl_WorkGroupID.x];
        for (uint s = 0u; s < gl_NumSubgroups; ++s) {
            uint found = offsets[s][slot];
            offsets[s][slot] = next;
            next += found;
        }
    }
    barrier();

    if (inside) {
        sorted[offsets[gl_SubgroupID][digit] + rank] = key;
    }
}
