#version 450
// One generation of Conway's game of life, on a torus.
layout(local_size_x = 8, local_size_y = 8) in;

layout(set = 0, binding = 0) readonly buffer Now { uint now[]; };
layout(set = 0, binding = 1) writeonly buffer Next { uint next[]; };
layout(push_constant) uniform Params { ivec2 extent; } p;

int index_of(ivec2 cell) {
    cell = (cell + p.extent) % p.extent;
    return cell.y * p.extent.x + cell.x;
}

void main() {
    ivec2 cell = ivec2(gl_GlobalInvocationID.xy);
    if (any(greaterThanEqual(cell, p.extent))) {
        return;
    }
    uint neighbours = 0u;
    for (int dy = -1; dy <= 1; ++dy) {
        for (int dx = -1; dx <= 1; ++dx) {
            if (dx != 0 || dy != 0) {
                neighbours += now[index_of(cell + ivec2(dx, dy))];
            }
        }
    }
    bool alive = now[index_of(cell)] == 1u;
    next[index_of(cell)] = uint(neighbours == 3u || (alive && neighbours == 2u));
}
