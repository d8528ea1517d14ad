#version 450
// A transpose through a padded tile, so that both the loads and the stores are coalesced.
#define TILE 32u
#define ROWS 8u
layout(local_size_x = TILE, local_size_y = ROWS) in;

layout(set = 0, binding = 0) readonly buffer Source { float source[]; };
layout(set = 0, binding = 1) writeonly buffer Result { float result[]; };
layout(push_constant) uniform Params { uint width; uint height; } p;

shared float tile[TILE][TILE + 1u];

void main() {
    uvec2 t = gl_LocalInvocationID.xy;
    uvec2 at = gl_WorkGroupID.xy * TILE + t;
    for (uint j = 0u; j < TILE; j += ROWS) {
        if (at.x < p.width && at.y + j < p.height) {
            tile[t.y + j][t.x] = source[(at.y + j) * p.width + at.x];
        }
    }
    barrier();

    at = gl_WorkGroupID.yx * TILE + t;
    for (uint j = 0u; j < TILE; j += ROWS) {
        if (at.x < p.height && at.y + j < p.width) {
            result[(at.y + j) * p.height + at.x] = tile[t.x][t.y + j];
        }
    }
}
