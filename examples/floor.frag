#version 450

layout(location = 0) in vec3 world;
layout(location = 0) out vec4 color;
layout(binding = 0) uniform sampler2D tiles;

void main() {
    // Derivatives choose the mip level, so the far tiles blur instead of breaking into noise.
    vec3 paint = texture(tiles, world.xz / 2).rgb;
    if (distance(world.xz, vec2(0.9, 3.5)) < 0.6)
        discard;
    float lamp = 0.35 + 4 / (3 + pow(distance(world.xz, vec2(-1.5, 5)), 2));
    color = vec4(paint * lamp, 1 - smoothstep(8, 40, world.z));
}
