#version 450
// Sphere tracing of a distance field, with a normal from its gradient and a diffuse light.
layout(local_size_x = 8, local_size_y = 8) in;

layout(set = 0, binding = 0) writeonly buffer Pixels { vec2 light_and_depth[]; };
layout(push_constant) uniform Params { uvec2 extent; } p;

const vec3 EYE = vec3(0.3, 0.6, -3.0);
const vec3 SUN = vec3(0.48, 0.8, -0.36);
const float FAR = 20.0;

float smooth_min(float a, float b, float k) {
    float h = clamp(0.5 + 0.5 * (b - a) / k, 0.0, 1.0);
    return mix(b, a, h) - k * h * (1.0 - h);
}

float scene(vec3 at) {
    float ground = at.y + 1.0 + 0.1 * sin(2.0 * at.x) * cos(2.0 * at.z);
    float ring = length(vec2(length(at.xz) - 1.1, at.y)) - 0.25;
    float box = length(max(abs(at) - 0.45, 0.0)) - 0.1;
    vec2 cell = mod(at.xz, 4.0) - 2.0;
    float balls = length(vec3(cell.x, at.y + 0.5, cell.y)) - 0.5;
    return min(smooth_min(ground, balls, 0.3), smooth_min(ring, box, 0.3));
}

vec3 normal_at(vec3 at) {
    const vec2 e = vec2(0.01, 0.0);
    return normalize(vec3(scene(at + e.xyy), scene(at + e.yxy), scene(at + e.yyx)) - scene(at));
}

void main() {
    uvec2 pixel = gl_GlobalInvocationID.xy;
    if (any(greaterThanEqual(pixel, p.extent))) {
        return;
    }
    vec2 uv = (2.0 * vec2(pixel) + 1.0 - vec2(p.extent)) / float(p.extent.y);
    vec3 ray = normalize(vec3(uv.x, -uv.y - 0.3, 1.5));
    float t = 0.0;
    for (int i = 0; i < 96 && t < FAR; ++i) {
        float clearance = scene(EYE + t * ray);
        if (clearance < 0.001) {
            break;
        }
        t += clearance;
    }
    vec2 result = vec2(0.0, FAR);
    if (t < FAR) {
        result = vec2(max(dot(normal_at(EYE + t * ray), SUN), 0.0), t);
    }
    light_and_depth[pixel.y * p.extent.x + pixel.x] = result;
}
