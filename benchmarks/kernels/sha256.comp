#version 450
// SHA-256 of many messages of one length, already padded, one to an invocation.
layout(local_size_x = 64) in;

layout(set = 0, binding = 0) readonly buffer Messages { uint words[]; };
layout(set = 0, binding = 1) writeonly buffer Digests { uint digests[][8]; };
layout(push_constant) uniform Params { uint count; uint blocks; } p;

// The fractions of the square roots and of the cube roots of the first primes.
const uint START[8] = {
    0x6a09e667u, 0xbb67ae85u, 0x3c6ef372u, 0xa54ff53au,
    0x510e527fu, 0x9b05688cu, 0x1f83d9abu, 0x5be0cd19u
};
const uint K[64] = {
    0x428a2f98u, 0x71374491u, 0xb5c0fbcfu, 0xe9b5dba5u,
    0x3956c25bu, 0x59f111f1u, 0x923f82a4u, 0xab1c5ed5u,
    0xd807aa98u, 0x12835b01u, 0x243185beu, 0x550c7dc3u,
    0x72be5d74u, 0x80deb1feu, 0x9bdc06a7u, 0xc19bf174u,
    0xe49b69c1u, 0xefbe4786u, 0x0fc19dc6u, 0x240ca1ccu,
    0x2de92c6fu, 0x4a7484aau, 0x5cb0a9dcu, 0x76f988dau,
    0x983e5152u, 0xa831c66du, 0xb00327c8u, 0xbf597fc7u,
    0xc6e00bf3u, 0xd5a79147u, 0x06ca6351u, 0x14292967u,
    0x27b70a85u, 0x2e1b2138u, 0x4d2c6dfcu, 0x53380d13u,
    0x650a7354u, 0x766a0abbu, 0x81c2c92eu, 0x92722c85u,
    0xa2bfe8a1u, 0xa81a664bu, 0xc24b8b70u, 0xc76c51a3u,
    0xd192e819u, 0xd6990624u, 0xf40e3585u, 0x106aa070u,
    0x19a4c116u, 0x1e376c08u, 0x2748774cu, 0x34b0bcb5u,
    0x391c0cb3u, 0x4ed8aa4au, 0x5b9cca4fu, 0x682e6ff3u,
    0x748f82eeu, 0x78a5636fu, 0x84c87814u, 0x8cc70208u,
    0x90befffau, 0xa4506cebu, 0xbef9a3f7u, 0xc67178f2u
};

uint rotate(uint x, uint n) {
    return x >> n | x << (32u - n);
}

void compress(inout uint state[8], uint first) {
    uint w[64];
    for (uint i = 0u; i < 16u; ++i) {
        w[i] = words[first + i];
    }
    for (uint i = 16u; i < 64u; ++i) {
        uint s0 = rotate(w[i - 15u], 7u) ^ rotate(w[i - 15u], 18u) ^ w[i - 15u] >> 3;
        uint s1 = rotate(w[i - 2u], 17u) ^ rotate(w[i - 2u], 19u) ^ w[i - 2u] >> 10;
        w[i] = w[i - 16u] + s0 + w[i - 7u] + s1;
    }

    uint a = state[0], b = state[1], c = state[2], d = state[3];
    uint e = state[4], f = state[5], g = state[6], h = state[7];
    for (uint i = 0u; i < 64u; ++i) {
        uint choice = (e & f) ^ (~e & g);
        uint majority = (a & b) ^ (a & c) ^ (b & c);
        uint t1 = h + (rotate(e, 6u) ^ rotate(e, 11u) ^ rotate(e, 25u)) + choice + K[i] + w[i];
        uint t2 = (rotate(a, 2u) ^ rotate(a, 13u) ^ rotate(a, 22u)) + majority;
        h = g; g = f; f = e; e = d + t1;
        d = c; c = b; b = a; a = t1 + t2;
    }
    state[0] += a; state[1] += b; state[2] += c; state[3] += d;
    state[4] += e; state[5] += f; state[6] += g; state[7] += h;
}

void main() {
    uint message = gl_GlobalInvocationID.x;
    if (message >= p.count) {
        return;
    }
    uint state[8] = START;
    for (uint block = 0u; block < p.blocks; ++block) {
        compress(state, (message * p.blocks + block) * 16u);
    }
    digests[message] = state;
}
