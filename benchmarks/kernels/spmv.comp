#version 450
// A sparse matrix in compressed rows times a vector, one row to an invocation.
layout(local_size_x = 128) in;

layout(set = 0, binding = 0) readonly buffer Starts { uint starts[]; };
layout(set = 0, binding = 1) readonly buffer Columns { uint columns[]; };
layout(set = 0, binding = 2) readonly buffer Entries { float entries[]; };
layout(set = 0, binding = 3) readonly buffer X { float x[]; };
layout(set = 0, binding = 4) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Params { uint rows; } p;

void main() {
    uint row = gl_GlobalInvocationID.x;
    if (row >= p.rows) {
        return;
    }
    float sum = 0.0;
    for (uint j = starts[row]; j < starts[row + 1u]; ++j) {
        sum += entries[j] * x[columns[j]];
    }
    y[row] = sum;
}
