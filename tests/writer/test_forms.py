"""Which instructions are chosen, and what survives."""

import re

import numpy as np
import pytest

import spinir
from spinir.nir import op, opcode, opencl_ops
from spinir.writer import body, spellings
from support import glslang, spirv_as
from support.rewriting import rewritten, valid_text
from support.running import glsl

BUFFER = "layout(binding = 0) buffer B { vec4 v[4]; float f[4]; int i[4]; uint u[4]; };"


def text_of(statements, declarations=""):
    return valid_text(rewritten(glsl(f"{BUFFER}{declarations}\nvoid main() {{ {statements} }}")))


def stage(text, name, env="vulkan1.1", *flags):
    source = f"#version 460\n{text}".encode()
    return glslang("--stdin", "-S", name, "-V", "--target-env", env, *flags, input=source)


def count(text, instruction):
    return len(re.findall(rf"\b{instruction}\b", text))


def test_every_op_can_be_written():
    drivers_own = {kind for kind in op.OPS.values() if kind.name.startswith("load_")}
    by_hand = {op.mov, op.load_deref, op.store_deref}
    of_kernels = {kind for kind in vars(opencl_ops).values() if isinstance(kind, opcode.Op)}
    lacking = [
        kind.name
        for kind in set(op.OPS.values()) - drivers_own - by_hand - of_kernels
        if kind.kind in (opcode.ALU, opcode.INTRINSIC, opcode.TEX)
        and body.BY_INDEX[kind.index] is None
        and not spellings.of_op(kind).spellings
    ]
    assert not lacking


@pytest.mark.parametrize(
    ("statements", "counts"),
    [
        (
            "vec4 a = v[1], b = v[2]; v[0] = vec4(a.xy, b.wz);",
            {"OpVectorShuffle": 1, "OpCompositeExtract": 0},
        ),
        ("vec4 a = v[1]; a.y = f[0]; v[0] = a;", {"OpCompositeInsert": 1, "OpCompositeExtract": 0}),
        ("v[0] = v[1] * f[0];", {"OpVectorTimesScalar": 1, "OpCompositeConstruct": 0}),
        ("v[i[0]].y = 1;", {"OpAccessChain": 2}),
        (
            "int s = 0; for (int k = 0; k < i[0]; k++) s += i[k]; i[1] = s;",
            {"OpBitcast": 0, "OpLabel": 4},
        ),
        (
            "float a = 0; if (i[0] > 0) { a = 2; i[1] = 0; } f[0] = a;",
            {"OpBitcast": 0, "OpLabel": 3},
        ),
        (
            "switch (i[0]) { case -1: case 4: f[0] = 1; break; case 2: u[0] = 1; }",
            {"OpSwitch": 1, "OpIEqual": 0},
        ),
    ],
)
def test_short_forms(statements, counts):
    text = text_of(statements)
    assert {name: count(text, name) for name in counts} == counts


def test_cases_that_work_together_stay_ifs():
    text = text_of("""int k = i[0];
        do {
            if (k == 1 || k == 2) { u[0] = subgroupAdd(1u); break; }
            if (k == 3) { f[0] = 1; break; }
            u[1] = 0;
        } while (false);""")
    assert not re.search(r"OpSwitch %\w+ %\w+ 1", text)


def test_a_constant_that_is_only_copied_needs_no_variable():
    text = text_of("u = uint[](5, 6, 7, 8);")
    assert "Private" not in text


def test_shared_memory_starts_as_null():
    source = """#extension GL_EXT_null_initializer : require
        shared uint total = {};
        void main() { atomicAdd(total, 1); }"""
    text = valid_text(rewritten(stage(source, "comp")))
    assert re.search(r"(%\w+) = OpConstantNull %uint\n.*Workgroup \1", text)


def test_values_that_may_only_be_stored_move_in_32_bits():
    shader = spinir.parse("""
        spirv-version: 1.3
        capabilities: Shader, StorageBuffer16BitAccess
        decl_type Data [Block] {
            f16vec2 h [Offset(0)]
            int16_t s [Offset(4)]
            uint16_t u [Offset(6)]
        }
        decl_var ssbo Data data (~0, 0, 0)
        32 %data = deref_var &data
        32 %h = deref_struct &%data->h
        32 %s = deref_struct &%data->s
        32 %u = deref_struct &%data->u
        16x2 %pair = @load_deref (%h)
        16 %half = load_const (1.5)
        16x2 %new = vec2 %half, %pair.x
        @store_deref (%h, %new)
        16 %signed = @load_deref (%s)
        @store_deref (%u, %signed)
        16 %minus = load_const (0xfffe)
        @store_deref (%s, %minus)
    """)
    module = spinir.to_spirv(shader)
    assert re.findall(r"OpCapability (\w+)", valid_text(module)) == shader.capabilities
    data = np.array([0x4000, 0, 0x8001, 0], np.uint16)
    spinir.compile(module, device="reference").dispatch(1, {0: data})
    assert list(data) == [0x3E00, 0x4000, 0xFFFE, 0x8001]


def test_addresses_need_no_64_bit_integers():
    text = valid_text(rewritten(glsl("""#version 460
        #extension GL_EXT_buffer_reference_uvec2 : require
        #extension GL_EXT_buffer_reference : require
        layout(buffer_reference) buffer Node;
        layout(buffer_reference) buffer Node { Node next; uint value; };
        layout(binding = 0) buffer B { uvec2 first; uvec2 last; uint n; };
        void main() {
            Node node = n > 9 ? Node(uvec2(64, 0)) : Node(first);
            for (uint k = 0; k < n; k++) node = node.next;
            node.value = 1;
            last = uvec2(node);
        }""")))  # fmt: skip
    assert "Int64" not in text


def test_functions_get_their_results_and_arguments_back():
    module = glsl(f"""{BUFFER}
        struct Pair {{ float a; int b[2]; }};
        float first(const Pair p) {{ if (p.b[0] > 0) return p.a; return 0.0; }}
        void main() {{ f[0] = first(Pair(f[1], int[](i[0], i[1]))); }}""")
    text = valid_text(rewritten(module, optimize=False))
    assert count(text, "OpReturnValue") == 2
    assert "OpFunctionParameter %Pair" in text


TWO_ENTRY_POINTS = """
OpCapability Shader
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %a "a"
OpEntryPoint GLCompute %b "b"
OpExecutionMode %a LocalSize 1 1 1
OpExecutionMode %b LocalSize 2 1 1
OpDecorate %Block BufferBlock
OpMemberDecorate %Block 0 Offset 0
OpDecorate %buffer DescriptorSet 0
OpDecorate %buffer Binding 0
OpDecorate %n SpecId 3
%void = OpTypeVoid
%fn = OpTypeFunction %void
%uint = OpTypeInt 32 0
%Block = OpTypeStruct %uint
%pBlock = OpTypePointer Uniform %Block
%pWord = OpTypePointer Uniform %uint
%buffer = OpVariable %pBlock Uniform
%zero = OpConstant %uint 0
%n = OpSpecConstant %uint 7
%helper = OpFunction %void DontInline %fn
%1 = OpLabel
%word = OpAccessChain %pWord %buffer %zero
OpStore %word %n
OpReturn
OpFunctionEnd
%a = OpFunction %void None %fn
%2 = OpLabel
%3 = OpFunctionCall %void %helper
OpReturn
OpFunctionEnd
%b = OpFunction %void None %fn
%4 = OpLabel
%5 = OpFunctionCall %void %helper
OpReturn
OpFunctionEnd
"""


@pytest.mark.parametrize("through_text", [False, True])
def test_what_entry_points_share_is_written_once(through_text):
    shaders = spinir.load_all(spirv_as(TWO_ENTRY_POINTS, "--target-env", "spv1.0"))
    if through_text:
        shaders = [spinir.parse(str(shader)) for shader in shaders]
    text = valid_text(spinir.to_spirv(*shaders))
    wanted = {"OpEntryPoint": 2, "OpFunction": 3, "OpVariable": 1, "OpSpecConstant": 1}
    assert {name: count(text, name) for name in wanted} == wanted


def test_functions_that_have_come_to_differ_are_both_written():
    a, b = spinir.load_all(spirv_as(TWO_ENTRY_POINTS, "--target-env", "spv1.0"))
    module, out = spinir.to_spirv(a, spinir.load(b, spec={3: 9})), np.zeros(1, np.uint32)
    assert count(valid_text(module), "OpFunction") == 4
    for entry, value in (("a", 7), ("b", 9)):
        spinir.compile(module, device="reference", entry=entry).dispatch(1, {0: out})
        assert out[0] == value


def test_shaders_of_two_modules_make_one():
    vertex = spinir.load(stage("void main() { gl_Position = vec4(1); }", "vert", "vulkan1.0"))
    compute = spinir.load(glsl(BUFFER + "void main() { f[0] = 1; }"))
    assert count(valid_text(spinir.to_spirv(vertex, compute)), "OpEntryPoint") == 2
    with pytest.raises(spinir.Error, match="two compute entry points are named main"):
        spinir.to_spirv(compute, compute)


def test_an_unused_binding_is_declared_but_not_listed():
    text = text_of("f[0] = 1;", "layout(binding = 1) buffer Idle { int n; } idle;")
    assert "%idle = OpVariable" in text
    assert not re.search(r"OpEntryPoint.*%idle", text)


def test_a_settable_workgroup_size_needs_no_feature():
    module = rewritten(
        glsl(f"{BUFFER} layout(local_size_x_id = 4) in; void main() {{ u[0] = 1; }}")
    )
    assert "LocalSizeId" not in valid_text(module)
    assert spinir.compile(module, device="reference", spec={4: 9}).workgroup_size == (9, 1, 1)


def test_lowered_system_values_need_no_more_than_the_variables():
    source = "void main() { gl_Position = vec4(gl_InstanceIndex, gl_VertexIndex, 0, 1); }"
    text = valid_text(rewritten(stage(source, "vert"), "lower_system_values"))
    assert "BuiltIn InstanceIndex" in text
    assert "DrawParameters" not in text


def test_non_uniform_reaches_the_sampled_image():
    text = valid_text(rewritten(stage("""#extension GL_EXT_nonuniform_qualifier : require
        layout(binding = 0) uniform texture2D textures[];
        layout(binding = 1) uniform sampler plain;
        layout(location = 0) flat in int which;
        layout(location = 0) out vec4 color;
        void main() { color = texture(nonuniformEXT(sampler2D(textures[which], plain)), vec2(0)); }
    """, "frag")))  # fmt: skip
    combined = re.search(r"(%\w+) = OpSampledImage", text)[1]
    assert f"OpDecorate {combined} NonUniform" in text


@pytest.mark.parametrize(
    ("capabilities", "instruction"),
    [("SubgroupVoteKHR", "OpSubgroupAllKHR"), ("GroupNonUniformVote", "OpGroupNonUniformAll")],
)
def test_the_spelling_follows_the_capabilities(capabilities, instruction):
    shader = spinir.parse(f"""
        spirv-version: 1.3
        capabilities: Shader, {capabilities}
        1 %yes = load_const (true)
        1 %all = @vote_all (%yes)
    """)
    assert instruction in valid_text(spinir.to_spirv(shader))


def test_capabilities_come_and_go():
    shader = spinir.parse("""
        capabilities: Shader, Float64
        64 %a = load_const (3)
        64 %b = imul %a, %a
        @keep (%b)
    """)
    assert re.findall(r"OpCapability (\w+)", valid_text(spinir.to_spirv(shader))) == [
        "Shader",
        "Int64",
    ]


@pytest.mark.parametrize("flag", ["-g", "-gVS"])
def test_lines_survive_unless_stripped(tmp_path, flag):
    padding = "// " + "é" * 150_000  # more than one instruction holds
    source = tmp_path / "lines.comp"
    source.write_text(f"#version 460\n{BUFFER}\nvoid main() {{\nf[0] = f[1] * 3;\n}}\n{padding}\n")
    shader = spinir.load(glslang("-V", flag, source.name, cwd=tmp_path))
    module = spinir.to_spirv(shader)
    assert re.search(r"OpLine %\w+ 4 \d", valid_text(module))
    assert 'loc "lines.comp":4' in str(spinir.load(module))
    stripped = valid_text(spinir.to_spirv(shader, strip=True))
    assert not re.search("OpLine|OpName|OpString|OpSource", stripped)


def test_what_has_no_spirv_is_refused():
    shader = spinir.parse("32 %index = @load_workgroup_index\n@keep (%index)")
    with pytest.raises(spinir.Unsupported, match="load_workgroup_index cannot be written"):
        spinir.to_spirv(shader)
