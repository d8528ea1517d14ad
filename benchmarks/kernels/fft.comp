#version 450
// A radix-2 Fourier transform of each row of 512 complex numbers, in shared memory.
#define LEVELS 9u
#define POINTS (1u << LEVELS)
layout(local_size_x = POINTS / 2u) in;

layout(set = 0, binding = 0) readonly buffer Signal { vec2 signal[]; };
layout(set = 0, binding = 1) writeonly buffer Spectrum { vec2 spectrum[]; };
layout(push_constant) uniform Params { float direction; } p;

const float PI = 3.14159265358979;

shared vec2 row[POINTS];

vec2 times(vec2 a, vec2 b) {
    return vec2(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

void main() {
    uint t = gl_LocalInvocationID.x;
    uint first = gl_WorkGroupID.x * POINTS;
    for (uint i = t; i < POINTS; i += POINTS / 2u) {
        row[bitfieldReverse(i) >> (32u - LEVELS)] = signal[first + i];
    }
    barrier();

    for (uint span = 1u; span < POINTS; span <<= 1) {
        uint k = t & (span - 1u);
        uint low = 2u * t - k;
        float angle = p.direction * PI * float(k) / float(span);
        vec2 even = row[low];
        vec2 odd = times(row[low + span], vec2(cos(angle), sin(angle)));
        row[low] = even + odd;
        row[low + span] = even - odd;
        barrier();
    }

    spectrum[first + t] = row[t];
    spectrum[first + t + POINTS / 2u] = row[t + POINTS / 2u];
}
