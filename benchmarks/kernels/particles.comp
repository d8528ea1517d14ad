#version 450
// A step of a fountain, on an array of structs: drag, gravity, bounces, fading and rebirth.
layout(local_size_x = 256) in;

struct Particle {
    vec3 position;
    float life;
    vec3 velocity;
    float mass;
    vec4 colour;
};

layout(set = 0, binding = 0) buffer Particles { Particle particles[]; };
layout(push_constant) uniform Params { vec3 gravity; float dt; float drag; uint count; } p;

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i >= p.count) {
        return;
    }
    Particle particle = particles[i];
    particle.life -= p.dt;
    if (particle.life <= 0.0) {
        particle.life = 4.0;
        particle.position = vec3(0.0);
        particle.velocity = 8.0 * unpackUnorm4x8(i * 2654435761u).xyz - vec3(4.0, 0.0, 4.0);
    } else {
        vec3 force = -p.drag * length(particle.velocity) * particle.velocity;
        particle.velocity += p.dt * (p.gravity + force / particle.mass);
        if (particle.position.y < 0.0) {
            particle.velocity.y = 0.5 * abs(particle.velocity.y);
        }
        particle.position += p.dt * particle.velocity;
    }
    particle.colour.a = smoothstep(0.0, 1.0, particle.life);
    particles[i] = particle;
}
