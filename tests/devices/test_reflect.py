"""`reflect`, with offsets as glslang lays them out by the std140, std430 and scalar rules."""

import json
import struct

import numpy as np
import pytest

import spinir
from spinir.nir import types
from spinir.nir.layout import Layout
from support import corpus_modules, glslang, run_tool, sample
from support.running import glsl

MEMBERS = "float a; vec3 v; float w[2]; mat3 m; layout(row_major) mat2x3 r; Pair p[2]; bool b;"
PAIR = "struct Pair { uvec2 x; int y; };"


def test_descriptors_constants_and_workgroups():
    info = spinir.reflect(
        glsl("""
        layout(local_size_x_id = 7, local_size_y = 2) in;
        layout(constant_id = 1) const int N = -3;
        layout(constant_id = 2) const float SCALE = 0.5;
        layout(set = 1, binding = 0) uniform Params { uint n; } params;
        layout(binding = 0) buffer In { float x[]; };
        layout(binding = 1) buffer Out { uint y[]; } outs[3];
        layout(binding = 2) buffer Idle { uint z; };
        layout(binding = 3, r32ui) uniform uimage2D counts;
        layout(binding = 4) uniform sampler2D textures[];
        layout(binding = 5) uniform samplerBuffer texels;
        layout(push_constant) uniform Push { vec2 origin; uint step; };
        shared float tile[gl_WorkGroupSize.x];
        vec4 fetch(sampler2D t) { return texelFetch(t, ivec2(origin), 0); }
        void main() {
            tile[0] = x[N] * SCALE + fetch(textures[nonuniformEXT(step)]).x + textureSize(texels);
            outs[1].y[params.n] = imageAtomicAdd(counts, ivec2(0), 1);
        }"""),
        spec={7: 32},
    )
    rows = [(d.set, d.binding, d.name or d.block_name, d.type, d.count) for d in info.descriptors]
    assert rows == [
        (0, 0, "In", "storage_buffer", 1),
        (0, 1, "outs", "storage_buffer", 3),
        (0, 2, "Idle", "storage_buffer", 1),
        (0, 3, "counts", "storage_image", 1),
        (0, 4, "textures", "combined_image_sampler", 0),
        (0, 5, "texels", "uniform_texel_buffer", 1),
        (1, 0, "params", "uniform_buffer", 1),
    ]
    uses = ["u" * d.used + "r" * d.read + "w" * d.written for d in info.descriptors]
    assert uses == ["ur", "uw", "", "urw", "ur", "ur", "ur"]
    assert (info.workgroup_size, info.shared_memory) == ((32, 2, 1), 128)
    assert [(c.id, c.name, c.default) for c in info.spec_constants] == [
        (1, "N", -3),
        (2, "SCALE", 0.5),
    ]
    assert [(m.name, m.offset) for m in info.push_constants.members] == [("origin", 0), ("step", 8)]
    assert ["runtimeDescriptorArray"] in info.requirements.enable
    assert (info.requirements.vulkan_version, info.requirements.limits) == ("1.3", {})


@pytest.mark.parametrize(
    ("rules", "offsets", "size"),
    [
        ("std140", [0, 16, 32, 64, 112, 160, 192], 196),
        ("std430", [0, 16, 28, 48, 96, 120, 152], 156),
        ("scalar", [0, 4, 16, 24, 60, 84, 108], 112),
    ],
)
def test_layouts_and_dtypes(rules, offsets, size):
    text = f"{PAIR} layout(binding=0, {rules}) buffer B {{ {MEMBERS} }}; void main() {{ a = 1; }}"
    block = spinir.reflect(glsl(text)).descriptors[0].block
    assert [member.offset for member in block.members] == offsets
    assert block.size == block.dtype.itemsize == size
    value = np.zeros((), block.dtype)
    columns = value["m"]["value"] if rules != "scalar" else value["m"]
    columns[2, 1] = 5
    value["p"][1]["y"] = -7
    _, _, _, m, _, p, _ = block.members
    raw = value.tobytes()
    assert struct.unpack_from("<f", raw, m.offset + 2 * m.matrix_stride + 4) == (5,)
    assert struct.unpack_from("<i", raw, p.offset + p.array_stride + 8) == (-7,)


@pytest.mark.parametrize("rules", ["std430", "scalar"])
def test_undecorated_types_are_laid_out_as_glslang_would(rules):
    members = MEMBERS.replace("layout(row_major)", "")
    text = f"""{PAIR} struct S {{ {members} Pair q; int8_t last; }}; shared S s;
        layout(binding=0, {rules}) buffer B {{ S t; }}; void main() {{ t.a = s.a; }}"""
    variables = {variable.mode.name: variable for variable in spinir.load(glsl(text)).variables}
    plain, explicit = variables["shared"].type, variables["ssbo"].type.part(0)
    layout = Layout(scalar=rules == "scalar")
    assert plain is not explicit
    for index in range(plain.length):
        assert layout.offset(plain, index) == layout.offset(explicit, index)


def test_a_struct_that_doubles_at_each_level_is_sized_quickly():
    type = types.FLOAT_TYPE
    for _ in range(100):
        type = types.struct("", [types.Member("", type, []), types.Member("", type, [])], [])
    assert Layout().size(type) == 4 << 100


def test_a_runtime_array():
    text = "layout(binding=0) buffer B { uint n; vec2 xy[]; }; void main() { n = 1; }"
    block = spinir.reflect(glsl(text)).descriptors[0].block
    assert (block.size, block.runtime_stride, block.size_with(3)) == (8, 8, 32)
    assert np.zeros((), block.dtype_with(3))["xy"].shape == (3, 2)


def test_inputs_and_outputs():
    text = b"""#version 450
        layout(triangles) in; layout(points, max_vertices = 1) out;
        layout(location = 1) in Data { vec4 colour; flat mat2 turn; float weight; } data[];
        layout(location = 0, component = 2) out vec2 uv;
        void main() { uv = gl_in[0].gl_Position.xy; }"""
    info = spinir.reflect(glslang("--stdin", "-S", "geom", "-V", input=text))
    located = [(v.name, v.location, v.qualifiers) for v in info.inputs if not v.builtin]
    assert located == [("colour", 1, []), ("turn", 2, ["Flat"]), ("weight", 4, [])]
    assert "Position" in [v.builtin for v in info.inputs]
    assert [(v.name, v.location, v.component) for v in info.outputs] == [("uv", 0, 2)]


def test_equality_goes_by_the_interface():
    text = "layout(binding=%d) buffer B { uint x; }; shared uint s; void main() { %s; }"
    one, same, other = [
        spinir.reflect(glsl(text % row)) for row in [(0, "x = s"), (0, ""), (1, "")]
    ]
    assert one == same != other
    assert one == spinir.reflect(spinir.load(glsl(text % (0, "x = s"))))


def test_real_modules_reflect_and_survive_an_optimiser():
    count = 0
    for module in sample([m for m in corpus_modules() if m.env.startswith("vulkan")], 60):
        try:
            info = spinir.reflect(module.binary())
        except spinir.Unsupported:
            continue
        count += 1
        assert str(info)
        assert json.dumps(info.to_json(), allow_nan=False)
        for entry in info.entry_points:
            for block in filter(
                None, [entry.push_constants, *[d.block for d in entry.descriptors]]
            ):
                assert block.dtype_with(2).itemsize == block.size_with(2), module
        compact = run_tool(
            "spirv-opt", "--skip-validation", "--compact-ids", "-", "-o", "-", input=module.binary()
        )
        assert spinir.reflect(compact.stdout) == info, module
    assert count > 40
