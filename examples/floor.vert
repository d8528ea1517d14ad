#version 450

layout(location = 0) in vec3 position;
layout(location = 0) out vec3 world;
layout(push_constant) uniform Camera { mat4 view_projection; };

void main() {
    world = position;
    gl_Position = view_projection * vec4(position, 1);
}
