"""`check`, a rule at a time: each shader passes a full device, and fails with one thing less."""

# ruff: noqa: E501

import json

import pytest

import spinir
from spinir.nir.text.parser import parse
from spinir.profiles import resolve, vulkan_tables
from spinir.profiles.device import Device, Facts
from support import glslang, shared, spirv_as

EXTENSIONS = """
    KHR_shader_subgroup_arithmetic KHR_shader_subgroup_quad KHR_shader_subgroup_rotate
    EXT_shader_subgroup_extended_types_int16 EXT_shader_explicit_arithmetic_types
    EXT_shader_atomic_int64 EXT_shader_atomic_float EXT_shader_atomic_float2 EXT_null_initializer
    EXT_scalar_block_layout EXT_nonuniform_qualifier EXT_shader_realtime_clock EXT_buffer_reference
    EXT_spirv_intrinsics KHR_memory_scope_semantics KHR_cooperative_matrix
"""
STAGE = "subgroupSupportedStages=VK_SHADER_STAGE_"
INDEPENDENCE = "denormBehaviorIndependence=VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_"
OUT = "layout(binding=0) buffer O { uint u; float f; uint64_t l; int16_t s; };\n"


def compiled(stage, text, *flags):
    head = "".join(f"#extension GL_{name} : enable\n" for name in EXTENSIONS.split())
    source = f"#version 460\n{head}#line 1\n{text}".encode()
    return glslang("--stdin", "-S", stage, "-g", "--target-env", "vulkan1.2", *flags, input=source)


def device(lacking=(), **limits):
    """A Vulkan 1.2 device with every feature, stage and extension but those that it is lacking."""
    facts = Facts()
    for row in vulkan_tables.STRUCTS.values():
        members = row.partition("|")[2].split()
        facts.offers |= {word[1:].rpartition(":")[2] for word in members if word[0] == "?"}
    for offers in [*vulkan_tables.CAPABILITIES.values(), *vulkan_tables.EXTENSIONS.values()]:
        facts.offers |= {offer for offer in offers.split() if not offer.startswith("VK_VERSION")}
    for name in vulkan_tables.ENUMERANTS:
        facts.offers |= {f"subgroupSupportedStages={name}", f"denormBehaviorIndependence={name}"}
    facts.add_guarantees(2)
    facts.offers -= set(lacking)
    facts.limits |= limits
    return Device(facts).profile("the device")


def float_controls(*modes):
    attributes = [
        f'spirv_execution_mode(extensions=["SPV_KHR_float_controls"], capabilities=[{mode + 5}], '
        f"{mode}, {width});\n"
        for mode, width in modes
    ]
    return "".join(attributes) + "void main() {}"


# Stage, text, what the device is lacking, and the instruction that is pointed at.
FEATURES = [
    ("comp", OUT + "void main() {\n f = float(double(u) * 0.1lf); }", "shaderFloat64", "ConvertUToF"),
    ("comp", OUT + "void main() {\n atomicAdd(l, 1ul); }", "shaderBufferInt64Atomics", "AtomicIAdd"),
    ("comp", "shared uint64_t x;\nvoid main() {\n atomicMax(x, 1ul); }", "shaderSharedInt64Atomics", "AtomicUMax"),
    ("comp", OUT + "void main() {\n atomicAdd(f, 1.0); }", "shaderBufferFloat32AtomicAdd", "AtomicFAddEXT"),
    ("comp", OUT + "void main() {\n atomicMin(f, 1.0); }", "shaderBufferFloat32AtomicMinMax", "AtomicFMinEXT"),
    ("comp", "shared float x;\nvoid main() {\n atomicExchange(x, 1.0); }", "shaderSharedFloat32Atomics", "AtomicExchange"),
    ("comp", "layout(binding=0, r32f) uniform image2D i;\nvoid main() {\n imageAtomicAdd(i, ivec2(0), 1.0); }", "shaderImageFloat32AtomicAdd", "AtomicFAddEXT"),
    ("comp", OUT + "void main() {\n s = subgroupAdd(s); }", "shaderSubgroupExtendedTypes", "GroupNonUniformIAdd"),
    ("comp", OUT + "void main() {\n u = subgroupClusteredRotate(u, 1, 2); }", "shaderSubgroupRotateClustered", "GroupNonUniformRotateKHR"),
    ("vert", "float f(float x) {\n\n return subgroupAdd(x); }\nvoid main() { gl_Position = vec4(f(1)); }", STAGE + "VERTEX_BIT", "GroupNonUniformFAdd"),
    ("vert", "\nvoid main() {\n gl_Position = subgroupQuadSwapVertical(vec4(1)); }", "subgroupQuadOperationsInAllStages", "GroupNonUniformQuadSwap"),
    ("vert", OUT + "void main() {\n u = 1; }", "vertexPipelineStoresAndAtomics", "Store"),
    ("frag", OUT + "void main() {\n atomicOr(u, 1); }", "fragmentStoresAndAtomics", "AtomicOr"),
    ("frag", OUT + "layout(location=0) out float c; void main() {\n c = f; }", "fragmentStoresAndAtomics", "AccessChain"),
    ("comp", "layout(binding=0, scalar) buffer B { vec3 v[]; };\nvoid main() {\n v[0].x = 1; }", "scalarBlockLayout", "AccessChain"),
    ("comp", "layout(push_constant, scalar) uniform P { vec2 a; vec3 v; };\nshared float x; void main() {\n x = v.x; }", "scalarBlockLayout", "AccessChain"),
    ("comp", OUT + "layout(buffer_reference, scalar) buffer R { float a; mat3 m; }; void main() {\n R(l).m[0].x = 1; }", "scalarBlockLayout", "ConvertUToPtr"),
    ("comp", OUT + "layout(binding=1, std430) uniform U { float a[2]; }; void main() {\n f = a[1]; }", "uniformBufferStandardLayout scalarBlockLayout", "AccessChain"),
    ("comp", OUT + "layout(binding=1) uniform sampler2D t[2]; void main() {\n f = textureLod(t[u], vec2(0), 0).x; }", "shaderSampledImageArrayDynamicIndexing", "AccessChain"),
    ("comp", OUT + "layout(binding=1) buffer B { uint x; } b[]; void main() {\n b[nonuniformEXT(u)].x = 1; }", "shaderStorageBufferArrayNonUniformIndexing", "AccessChain"),
    ("comp", OUT + "void main() {\n l = clockRealtimeEXT(); }", "shaderDeviceClock", "ReadClockKHR"),
    ("comp", "shared uint x = {};\nvoid main() {\n x++; }", "shaderZeroInitializeWorkgroupMemory", "Load"),
    ("frag", "layout(location=0) out int c;\nvoid main() {\n c = gl_SampleID; }", "sampleRateShading", "Load"),
]  # fmt: skip


@pytest.mark.parametrize(
    ("stage", "text", "lacking", "instruction"), FEATURES, ids=[r[2] for r in FEATURES]
)
def test_feature(stage, text, lacking, instruction):
    module = compiled(stage, text)
    assert spinir.check(module, device()) == []
    (finding,) = spinir.check(module, device(lacking.split()))
    assert (finding.kind, finding.severity) == ("missing-capability", "error")
    assert lacking.split()[0].rpartition("=")[2] in finding.message
    assert f"Op{instruction} " in finding.details[0]
    assert [place.line for place in finding.locations] == [3]


def test_what_is_alike_but_allowed():
    no_extras = device(["fragmentStoresAndAtomics", "scalarBlockLayout", STAGE + "VERTEX_BIT"])
    for stage, text in [
        ("frag", "layout(binding=0) readonly buffer B { float f; }; layout(location=0) out float c; void main() { c = f; }"),
        ("frag", OUT + "void main() {}"),
        ("comp", "layout(binding=0, scalar) buffer B { float a; vec3 v; vec4 w[]; }; void main() { a = 1; }"),
        ("frag", "layout(location=0) out float c; void main() { c = subgroupAdd(1.0); }"),
    ]:  # fmt: skip
        assert spinir.check(compiled(stage, text), no_extras) == [], text


def test_float_controls_go_by_width_and_independence():
    preserve, flush = 4459, 4460
    module = compiled("comp", float_controls((preserve, 16), (flush, 32)))
    assert spinir.check(module, device(["shaderDenormPreserveFloat32", INDEPENDENCE + "ALL"])) == []
    (finding,) = spinir.check(module, device(["shaderDenormPreserveFloat16"]))
    assert "DenormPreserve for 16-bit floats needs shaderDenormPreserveFloat16" in finding.message
    (finding,) = spinir.check(module, device([INDEPENDENCE + "ALL", INDEPENDENCE + "32_BIT_ONLY"]))
    assert "denormBehaviorIndependence" in finding.message
    module = compiled("comp", float_controls((preserve, 16), (flush, 64)))
    assert len(spinir.check(module, device([INDEPENDENCE + "ALL"]))) == 1


def buffers(count):
    blocks = "".join(f"layout(binding={i}) buffer B{i} {{ uint x{i}; }};" for i in range(count))
    alias = (
        "layout(binding=0) buffer Alias { float y; }; layout(binding=99) buffer Idle { int z; };"
    )
    return blocks + alias + f"void main() {{ y = {'+'.join(f'x{i}' for i in range(count))}; }}"


# Stage, text, a limit, and how much of it the shader takes.
LIMITS = [
    ("comp", "layout(local_size_x=4, local_size_z=3) in; void main() {}", "maxComputeWorkGroupSize[2]", 3),
    ("comp", "layout(local_size_x=4, local_size_y=5) in; void main() {}", "maxComputeWorkGroupInvocations", 20),
    ("comp", "shared vec3 a[10]; shared bool b; shared int idle[99]; void main() { b = a[1].x > 0; }", "maxComputeSharedMemorySize", 164),
    ("comp", OUT + "layout(push_constant) uniform P { layout(offset=64) vec3 v; }; void main() { f = v.x; }", "maxPushConstantsSize", 76),
    ("comp", "layout(set=2, binding=0) buffer B { uint x; }; void main() { x = 1; }", "maxBoundDescriptorSets", 3),
    ("comp", buffers(4), "maxPerStageDescriptorStorageBuffers", 4),
    ("comp", buffers(4), "maxPerStageResources", 4),
    ("frag", "layout(binding=0) uniform sampler2D t[3]; layout(location=0) out vec4 c; void main() { c = texture(t[1], vec2(0)); }", "maxPerStageDescriptorSamplers", 3),
    ("frag", "layout(binding=0) uniform sampler2D t; layout(location=0) out vec4 c; void main() { c = textureGradOffset(t, vec2(0), vec2(0), vec2(0), ivec2(1, 5)); }", "maxTexelOffset", 5),
    ("vert", "layout(location=2) in mat4 m; void main() { gl_Position = m[0]; }", "maxVertexInputAttributes", 6),
    ("vert", "out gl_PerVertex { vec4 gl_Position; }; layout(location=3) out vec2 v; void main() { gl_Position = vec4(0); }", "maxVertexOutputComponents", 18),
    ("vert", "out float gl_ClipDistance[3]; void main() { gl_ClipDistance[2] = 0; }", "maxClipDistances", 3),
    ("frag", "layout(location=1) flat in dvec4 d; void main() {}", "maxFragmentInputComponents", 12),
    ("frag", "layout(location=1) out vec4 c[2]; void main() {}", "maxFragmentOutputAttachments", 3),
    ("geom", "layout(points, invocations=3) in; layout(points, max_vertices=1) out; void main() {}", "maxGeometryShaderInvocations", 3),
    ("geom", "layout(triangles) in; layout(points, max_vertices=1) out; layout(location=0) in vec4 v[]; void main() {}", "maxGeometryInputComponents", 4),
    ("geom", "layout(points) in; layout(points, max_vertices=9) out; layout(location=0) out vec3 v; void main() {}", "maxGeometryTotalOutputComponents", 27),
    ("tesc", "layout(vertices=4) out; layout(location=0) patch out vec4 p[2]; void main() {}", "maxTessellationControlPerPatchOutputComponents", 8),
    ("mesh", "#extension GL_EXT_mesh_shader : require\nlayout(points, max_vertices=7, max_primitives=5) out; void main() {}", "maxMeshOutputPrimitives", 5),
]  # fmt: skip


@pytest.mark.parametrize(("stage", "text", "limit", "amount"), LIMITS, ids=[r[2] for r in LIMITS])
def test_limit(stage, text, limit, amount):
    module = compiled(stage, text)
    assert spinir.check(module, device(**{limit: amount})) == []
    (finding,) = spinir.check(module, device(**{limit: amount - 1}))
    assert finding.kind == "limit-exceeded"
    assert f"{amount}" in finding.message
    assert f"{limit} is {amount - 1} on the device" in finding.message


TILED = """
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint ROWS = 2;
shared float tile[ROWS * gl_WorkGroupSize.x];
"""


def limits_exceeded(module, **options):
    findings = spinir.check(module, "vulkan1.2", **options)
    return [f.message.split("but ")[1].split()[0] for f in findings if f.kind == "limit-exceeded"]


@pytest.mark.parametrize("translates", [True, False])
def test_limits_hold_after_specialisation(translates):
    exotic = "" if translates else "#extension GL_NV_cooperative_vector : require\n"
    value = "1" if translates else "coopvecNV<float, 3>(tile[1])[0]"
    module = compiled("comp", f"{exotic}{TILED}void main() {{ tile[0] = {value}; }}")
    assert limits_exceeded(module, spec={0: 128, "ROWS": 32}) == []
    assert limits_exceeded(module, spec={0: 128, "ROWS": 33}) == ["maxComputeSharedMemorySize"]
    too_wide = ["maxComputeWorkGroupSize[0]", "maxComputeWorkGroupInvocations"]
    assert limits_exceeded(module, spec={0: 129}) == too_wide
    findings = spinir.check(module, "vulkan1.2")
    assert ("cooperativeVector" in str(findings)) == (not translates)
    assert ["does not translate" in what for what in findings.unchecked] == [True] * (
        not translates
    )


def test_a_module_with_no_interface_that_translates_says_so():
    module = compiled(
        "comp",
        "#extension GL_ARM_tensors : require\n"
        "layout(binding=0) uniform tensorARM<int, 2> t; shared uint x;"
        "void main() { x = tensorSizeARM(t, 0); }",
    )
    findings = spinir.check(module, "vulkan1.2")
    assert [f.kind for f in findings] == ["missing-capability", "missing-extension"]
    assert "VK_ARM_tensors" in findings[1].message
    assert "the limits of main" in findings.unchecked[1]


def test_cooperative_matrices_need_full_subgroups():
    text = """layout(local_size_x = 48) in; layout(binding=0) buffer B { float f[]; }; void main() {
        coopMatStore(coopmat<float, gl_ScopeSubgroup, 8, 8, gl_MatrixUseA>(1), f, 0, 8, 0); }"""
    module = compiled("comp", text)
    findings = spinir.check(module, device(vendorID=1, subgroupSize=16))
    assert (findings, len(findings.unchecked)) == ([], 1)
    (finding,) = spinir.check(module, device(vendorID=1, subgroupSize=32))
    assert "48 wide, but subgroupSize is 32" in finding.message


def test_a_device_with_only_16_bit_storage(tmp_path, tools_on_path):
    case = shared("cases/int16_storage_only_device.comp")
    features = {
        "VkPhysicalDeviceFeatures": {"shaderInt16": False},
        "VkPhysicalDevice16BitStorageFeatures": {"storageBuffer16BitAccess": True},
    }
    profiles = {"Phone": {"api-version": "1.1.0", "capabilities": ["device"]}}
    path = tmp_path / "phone.json"
    path.write_text(
        json.dumps({"capabilities": {"device": {"features": features}}, "profiles": profiles})
    )
    (finding,) = spinir.check(case, path)
    assert finding.message == "capability Int16 needs shaderInt16, which Phone lacks"
    assert "OpIAdd" in finding.details[0]
    assert "uint16_t(2)" in case.read_text().splitlines()[finding.locations[0].line - 1]
    assert spinir.check(case, path, defines={"FIXED": None}) == []
    with pytest.raises(spinir.Unsupported, match="Phone lacks the capability Int16"):
        spinir.load(case, profile=path)


def test_lines_come_from_debug_info_too():
    module = compiled("comp", OUT + "void main() {\n\n s = s + s; }", "-gV")
    (finding,) = spinir.check(module, device(["shaderInt16"]))
    assert "OpIAdd" in finding.details[0]
    assert finding.locations[0].line == 4


TWO_STAGES = """
OpCapability Shader
OpCapability Float64
OpCapability GroupNonUniform
OpExtension "SPV_KHR_shader_clock"
OpMemoryModel Logical GLSL450
OpEntryPoint Vertex %main "vs"
OpEntryPoint GLCompute %main "cs"
OpExecutionMode %main LocalSize 1 1 1
%void = OpTypeVoid
%bool = OpTypeBool
%uint = OpTypeInt 32 0
%subgroup = OpConstant %uint 3
%fn = OpTypeFunction %void
%main = OpFunction %void None %fn
%label = OpLabel
%first = OpGroupNonUniformElect %bool %subgroup
OpReturn
OpFunctionEnd
"""


def test_everything_is_reported_at_once():
    module = spirv_as(TWO_STAGES, "--target-env", "spv1.3")
    assert "\n".join(map(str, spinir.check(module, "vulkan1.0", entry="cs"))) == (
        "word 1: error: SPIR-V 1.3 needs Vulkan 1.1, which vulkan1.0 lacks: it takes up to "
        "SPIR-V 1.0 [unsupported-version]\n"
        "word 7: error: capability Float64 needs shaderFloat64, which vulkan1.0 lacks; it is "
        "declared but never used [missing-capability]\n"
        "  OpCapability Float64\n"
        "  note: an unused declaration can simply be removed\n"
        "word 57: error: capability GroupNonUniform needs VK_SUBGROUP_FEATURE_BASIC_BIT in "
        "subgroupSupportedOperations, which vulkan1.0 lacks [missing-capability]\n"
        "  %8 = OpGroupNonUniformElect %bool %uint_3\n"
        "word 11: error: extension SPV_KHR_shader_clock needs VK_KHR_shader_clock, which "
        "vulkan1.0 lacks; it is declared but never used [missing-extension]\n"
        '  OpExtension "SPV_KHR_shader_clock"\n'
        "  note: an unused declaration can simply be removed\n"
        "word 57: error: a subgroup operation in the compute stage needs "
        "VK_SHADER_STAGE_COMPUTE_BIT in subgroupSupportedStages, which vulkan1.0 lacks "
        "[missing-capability]\n"
        "  %8 = OpGroupNonUniformElect %bool %uint_3"
    )


def test_every_entry_point_is_checked_unless_one_is_chosen():
    module = spirv_as(TWO_STAGES, "--target-env", "spv1.3")
    profile = device([STAGE + "VERTEX_BIT"])
    assert len(spinir.check(module, profile)) == 1
    assert spinir.check(module, profile, stage="compute") == []
    with pytest.raises(spinir.Error, match="no entry point named ps"):
        spinir.check(module, profile, entry="ps")


def test_a_hand_built_profile_has_no_limits_and_no_features():
    module = compiled(
        "frag", OUT + "layout(set=9, binding=0) buffer B { uint x; }; void main() { x = u; }"
    )
    exact = {"Shader", "Int64", "StorageBuffer16BitAccess"}
    assert spinir.check(module, spinir.Profile(exact)) == spinir.check(module, resolve("all")) == []
    (finding,) = spinir.check(module, spinir.Profile(exact - {"Int64"}))
    assert "Int64" in finding.message


def test_nir_is_checked_as_it_would_be_written():
    shader = spinir.load(compiled("comp", OUT + "void main() {\n atomicAdd(l, 1ul); }"))
    text = str(shader)
    for source in (shader, parse(text)):
        (finding,) = spinir.check(source, device(["shaderBufferInt64Atomics"]))
        assert "a 64-bit integer atomic in buffer memory" in finding.message
    assert str(shader) == text
    assert ["shaderBufferInt64Atomics"] in spinir.reflect(shader).requirements.enable
