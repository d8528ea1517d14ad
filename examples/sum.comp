// The sum of each 256 values. It has the three faults that docs/tutorial.md finds.
#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(local_size_x = 256) in;

layout(binding = 0) readonly buffer Values { float values[]; };
layout(binding = 1) writeonly buffer Sums { float sums[]; };
layout(push_constant) uniform Params { uint count; };

shared float partial[8];

void main() {
    uint i = gl_GlobalInvocationID.x;
    float sum = subgroupAdd(values[i]);
    if (subgroupElect()) partial[gl_SubgroupID] = sum;
    memoryBarrierShared();

    if (gl_LocalInvocationIndex == 0) {
        float total = 0;
        for (uint k = 0; k < 8; k++) total += partial[k];
        sums[gl_WorkGroupID.x] = total;
    }
}
