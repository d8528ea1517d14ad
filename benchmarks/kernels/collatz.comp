#version 450
// Counts the steps of Collatz's sequence, as a first shader does: one invocation to a workgroup.
layout(local_size_x = 1) in;

layout(set = 0, binding = 0) buffer Numbers { uint numbers[]; };
layout(push_constant) uniform Params { uint limit; } p;

void main() {
    uint i = gl_GlobalInvocationID.y * gl_NumWorkGroups.x + gl_GlobalInvocationID.x;
    uint n = numbers[i];
    uint steps = 0u;
    while (n != 1u && steps < p.limit) {
        n = n % 2u == 0u ? n / 2u : 3u * n + 1u;
        ++steps;
    }
    numbers[i] = steps;
}
