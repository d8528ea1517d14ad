#version 460
#extension GL_ARB_sparse_texture2 : require
#extension GL_EXT_nonuniform_qualifier : require
#extension GL_EXT_demote_to_helper_invocation : require
#extension GL_AMD_shader_explicit_vertex_parameter : require
layout(binding = 0) uniform sampler2D colors[];
layout(binding = 1) uniform texture2DArray layers;
layout(binding = 2) uniform sampler linear;
layout(binding = 3) uniform samplerCubeShadow shadow;
layout(binding = 4, r32ui) uniform uimage2D counts;
layout(binding = 5) uniform isampler2DMS samples;
layout(binding = 6) uniform Camera { mat4 view; layout(row_major) mat3x2 skew; };
layout(location = 0) in vec4 place;
layout(location = 1) flat in int which;
layout(location = 2) __explicitInterpAMD in vec2 corner;
layout(location = 0) out vec4 color;

vec4 fetch(sampler2D from, vec2 at) { return textureGrad(from, at, dFdx(at), dFdy(at)); }

void main() {
    const ivec2 around[4] = {{0, 1}, {1, 0}, {-1, 0}, {0, -1}};
    vec4 sum = inverse(view) * fetch(colors[nonuniformEXT(which)], skew * place.xyz);
    sum += textureOffset(sampler2DArray(layers, linear), place.xyz, ivec2(1), 0.5);
    sum += textureGatherOffsets(colors[0], place.zw, around) + textureProjLod(colors[1], place, 1);
    sum.wx += texture(shadow, place) * textureQueryLod(colors[0], place.xy);
    sum += texelFetch(samples, textureSize(samples), which) + interpolateAtSample(place, which);
    if (!sparseTexelsResidentARB(sparseTextureARB(colors[2], sum.xy, color))) discard;
    if (imageAtomicAdd(counts, imageSize(counts), 1) > 3) demote;
    imageStore(counts, ivec2(sum), imageLoad(counts, ivec2(gl_FragCoord)));
    color += mix(modf(sum, sum), sum, isnan(sum)) * interpolateAtVertexAMD(corner[which], 1);
}
