#version 450
// The nearest sphere along each camera ray, through a hierarchy of boxes with a private stack.
layout(local_size_x = 8, local_size_y = 8) in;

struct Node {
    vec3 low;
    uint first;  // of its two children, or of its spheres
    vec3 high;
    uint spheres;  // zero for an inner node
};

layout(set = 0, binding = 0) readonly buffer Nodes { Node nodes[]; };
layout(set = 0, binding = 1) readonly buffer Spheres { vec4 spheres[]; };
layout(set = 0, binding = 2) writeonly buffer Hits { int hits[]; };
layout(push_constant) uniform Params { uvec2 extent; } p;

const vec3 EYE = vec3(0.0, 0.0, -2.5);
const float MISS = 1e30;

float enter_box(Node node, vec3 inverse_ray) {
    vec3 a = (node.low - EYE) * inverse_ray;
    vec3 b = (node.high - EYE) * inverse_ray;
    vec3 near = min(a, b);
    vec3 far = max(a, b);
    float enter = max(max(near.x, near.y), near.z);
    return enter <= min(min(far.x, far.y), far.z) ? enter : MISS;
}

float enter_sphere(vec4 sphere, vec3 ray) {
    vec3 centre = sphere.xyz - EYE;
    float along = dot(centre, ray);
    vec3 aside = centre - along * ray;
    float inside = sphere.w * sphere.w - dot(aside, aside);
    return inside > 0.0 ? along - sqrt(inside) : MISS;
}

void main() {
    uvec2 pixel = gl_GlobalInvocationID.xy;
    if (any(greaterThanEqual(pixel, p.extent))) {
        return;
    }
    vec3 ray = normalize(vec3((vec2(pixel) + 0.5) / vec2(p.extent) - 0.5, 1.0));
    vec3 inverse_ray = 1.0 / ray;
    float nearest = MISS;
    int hit = -1;

    uint stack[32];
    int depth = 0;
    stack[depth++] = 0u;
    while (depth > 0) {
        Node node = nodes[stack[--depth]];
        if (node.spheres > 0u) {
            for (uint i = node.first; i < node.first + node.spheres; ++i) {
                float t = enter_sphere(spheres[i], ray);
                if (t < nearest) {
                    nearest = t;
                    hit = int(i);
                }
            }
            continue;
        }
        float left = enter_box(nodes[node.first], inverse_ray);
        float right = enter_box(nodes[node.first + 1u], inverse_ray);
        uint nearer = uint(right < left);
        if (max(left, right) < nearest) {
            stack[depth++] = node.first + 1u - nearer;
        }
        if (min(left, right) < nearest) {
            stack[depth++] = node.first + nearer;
        }
    }
    hits[pixel.y * p.extent.x + pixel.x] = hit;
}
