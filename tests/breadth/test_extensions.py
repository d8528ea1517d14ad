"""Our own modules for the rarer extensions: read, printed, written back and, if possible, run."""

import random
import re

import numpy as np
import pytest

import spinir
from spinir.cli.spirv2nir import main as spirv2nir
from spinir.nir import cfg, op
from spinir.spirv.assembler import assemble
from support import sample, spirv_dis, spirv_val
from support.own_modules import own_modules
from support.running import kernel_for, sizes_of, words, zeros

MODULES = own_modules()

# The instructions of extensions that the writer has plainer spellings for.
RESPELLED = {"OpUntypedVariableKHR", "OpConstantDataKHR", "OpSpecConstantStringAMDX"}


def extension_opcodes(module):
    found = set(re.findall(r"\bOp\w+[a-z0-9](?:[A-Z]{2,})\b", spirv_dis(module)))
    return {name.replace("InBounds", "") for name in found} - RESPELLED


@pytest.mark.parametrize("module", MODULES.values(), ids=repr)
def test_modules_survive_text_and_are_written_back(module):
    binary = module.binary()
    assert spirv_val(binary, *module.spirv_val_flags) == ""
    shader = spinir.load(binary)
    for is_optimized in (False, True):
        spinir.validate(shader)
        parsed = spinir.parse(str(shader))
        assert str(parsed) == str(shader)
        if module.stage != "Kernel":
            written = spinir.to_spirv(parsed)
            assert spirv_val(written, *module.spirv_val_flags) == ""
            assert is_optimized or extension_opcodes(binary) <= extension_opcodes(written)
        spinir.optimize(shader)


@pytest.mark.parametrize("module", MODULES.values(), ids=repr)
def test_a_changed_word_gives_an_error_of_ours_or_valid_nir(module):
    original, rng = np.frombuffer(module.binary(), "<u4"), random.Random(module.name)
    for _ in sample(range(3000), 60):
        changed = original.copy()
        changed[rng.randrange(5, len(changed))] = rng.randrange(original[3] + 2)
        try:
            shader = spinir.load(changed.tobytes())
        except spinir.Error:
            continue
        spinir.validate(shader)
        str(shader)


@pytest.fixture(params=["read", "optimised", "written"])
def run(request, own_device):
    """Runs a module as it is read, after the optimiser, and once that has been written back."""

    def run(name, bindings, spec=None):
        source = spinir.load(MODULES[name].binary())
        if request.param != "read":
            spinir.optimize(source)
        if request.param == "written":
            source = spinir.to_spirv(source)
        kernel_for(source, own_device, *sizes_of(own_device, [4]), spec=spec).dispatch(1, bindings)
        return bindings[0].tolist()

    return run


@pytest.mark.parametrize(("first", "picked", "joined"), [(0, 16, 117), (5, 11, 5)])
def test_untyped_pointers_name_the_bytes_that_their_base_types_say(run, first, picked, joined):
    data = np.arange(10, 22, dtype="u4")
    data[0] = first
    assert run("untyped-buffers", {0: zeros(8), 1: data}) == [
        17,
        4,
        17,
        picked,
        24,
        16,
        117,
        joined,
    ]


def test_an_untyped_pointer_into_one_of_many_buffers(run):
    assert run("untyped-descriptor-array", {0: words(1), 1: [words(1, 2, 3), words(4, 5, 6)]}) == [
        6
    ]


def test_the_stride_from_an_untyped_pointer_is_in_bytes_and_a_length_sizes_an_array(run):
    found = run("untyped-matrix", {0: np.arange(21, dtype="u4")})
    assert found[12:] == [0, 1, 2, 3, 8, 9, 10, 11, 2]


@pytest.mark.parametrize("by_columns", [False, True])
def test_nv_matrices_with_settable_layout_scope_and_semantics(run, by_columns):
    a = np.array([[1, 2], [3, 4]])
    expected = a @ (a.T if by_columns else a) + a
    assert run("nv-matrix", {0: words(1, 2, 3, 4, 0)}, {0: by_columns}) == [*expected.flat, 4]


def test_specialising_spells_out_scopes_and_semantics():
    shader = spinir.load(MODULES["nv-matrix"].binary(), spec={1: 3, 2: 0x104})
    wanted = "execution_scope=SUBGROUP, memory_scope=SUBGROUP, mem_semantics=REL, mem_modes=shared"
    assert wanted in str(shader)
    with pytest.raises(spinir.InvalidShader, match="a scope 9"):
        spinir.load(MODULES["nv-matrix"].binary(), spec={1: 9})


def test_a_variable_that_starts_as_an_address(run):
    assert run("pointer-initialiser", {0: zeros(2)}) == [0, 7]


def test_selecting_between_constant_arrays(run):
    assert [run("constant-select", {0: zeros(1)}, {0: which}) for which in (1, 0)] == [[2], [4]]


def test_intel_shuffles_and_split_barriers(run, own_device):
    if sizes_of(own_device, [4]) != [4]:
        pytest.skip("the results are those for subgroups of 4")
    found = np.array(run("intel-subgroups", {0: zeros(4)}), "<u4").view("u1").reshape(4, 4)
    assert found.T.tolist() == [[2, 2, 2, 2], [1, 0, 3, 2], [3, 4, 5, 6], [3, 4, 5, 6]]


def test_a_quad_swap_whose_direction_the_host_sets(run):
    found = [run("quad-direction", {0: zeros(4)}, {0: direction}) for direction in range(3)]
    assert found == [[1, 0, 3, 2], [2, 3, 0, 1], [3, 2, 1, 0]]


def test_mixed_dot_products(run):
    halves, brains, e4m3, e5m2 = [1, 2], [2**-7, 2], [0, 1.5, 0, 2], [0, 1, 0, 2]
    expected = 1 + 2 * np.dot(halves, halves) + np.dot(brains, brains) + np.dot(e4m3, e5m2)
    assert run("mixed-dots", {0: words(0x40003C00)}) == [np.float32(expected).view("u4")]


def test_a_gather_at_offsets_that_are_not_constant(run):
    texels, target = np.arange(16, dtype="u4").reshape(4, 4), zeros(1, 1, 4)
    texture = spinir.Image(texels, sampler=spinir.Sampler())
    run("gather-offsets", {0: words(0), 1: [texture], 2: [spinir.Image(target)]})
    assert target.ravel().tolist() == [texels[0, 0], texels[0, 2], texels[1, 0], texels[2, 1]]


@pytest.mark.parametrize(("name", "cause"), [
    ("abort", "OpAbortKHR"),
    ("work-graph", "node payloads"),
    ("opengl", "atomic counters"),
    ("tile-images", "a tile image"),
    ("amd-images", "OpFragmentMaskFetchAMD"),
    ("workgroup-operations", "workgroup_reduce"),
    ("nv-rays", "closest_hit"),
])  # fmt: skip
def test_what_cannot_run_is_named(name, cause, own_device):
    with pytest.raises(spinir.Unsupported, match=cause):
        spinir.compile(MODULES[name].binary(), device=own_device)


def test_nv_calls_hold_on_to_the_variable_at_their_location():
    shader = spinir.load(MODULES["nv-rays"].binary())
    spinir.optimize(shader)
    instrs = cfg.instructions(shader.main)
    calls = [each for each in instrs if each.op in (op.trace_ray_nv, op.execute_callable_nv)]
    places = [(call.srcs[-1].mode.name, call.srcs[-1].var.location) for call in calls]
    assert places == [("ray_payload", 1), ("shader_call_data", 0)]


def test_asking_whether_a_node_exists():
    """spirv-val takes no type for an operand here, though the extension asks for one."""
    asking = "OpIsNodePayloadValidAMDX %bool %Others"
    shader = spinir.load(MODULES["work-graph"].binary("OpIEqual %bool %count", asking))
    assert str(spinir.load(spinir.to_spirv(shader))).count("@is_node_payload_valid") == 1


def test_constant_data_is_unpacked():
    shader = spinir.load(MODULES["abort"].binary())
    assert bytes(part.bits for part in shader.variables[-1].initializer.parts) == b"bad :"


@pytest.mark.parametrize(("name", "old", "new", "error", "message"), [
    ("abort", "0x3a", "0x3a 0", spinir.InvalidShader, "not made of 3 words"),
    ("abort", "%text = OpConst", "OpDecorate %text SpecId 0\n%text = OpSpecConst",
        spinir.Unsupported, "data that the host can set"),
    ("work-graph", "WithAMDX %Outputs", "WithAMDX %Others", spinir.InvalidShader, "leads back"),
    ("untyped-descriptor-array", "%Many %many", "%words %many", spinir.InvalidShader, "of buffers"),
    ("mixed-dots", "%narrow %wide", "%narrow %x", spinir.InvalidShader, "vector of 4"),
    ("kernel-pointers", "%Function_u32 %generic", "%Function_u32 %own", spinir.InvalidShader,
        "a generic pointer"),
])  # fmt: skip
def test_errors_name_their_cause(name, old, new, error, message):
    with pytest.raises(error, match=message):
        spinir.load(MODULES[name].binary(old, new))


@pytest.mark.parametrize(("flags", "base"), [([], "first_vertex"), (["-g"], "base_vertex")])
def test_opengl_rules(flags, base, tmp_path, capfd):
    path = tmp_path / "gl.spv"
    path.write_bytes(MODULES["opengl"].binary())
    assert spirv2nir([*flags, str(path)]) == 0
    text = capfd.readouterr().out
    for wanted in ("decl_var atomic_counter", "SYSTEM_VALUE_VERTEX_ID", base.upper(), "= 2.0"):
        assert wanted in text
    shader = spinir.parse(text)
    spinir.run_pass(shader, "lower_system_values")
    assert f"@load_{base} " in str(shader)


def test_a_module_with_only_linkage_may_branch_as_it_likes():
    shader = spinir.load(
        assemble("""
        OpCapability Linkage
        OpMemoryModel Logical GLSL450
        OpDecorate %flip LinkageAttributes "flip" Export
        OpDecorate %other LinkageAttributes "other" Import
        %bool = OpTypeBool
        %type = OpTypeFunction %bool %bool
        %other = OpFunction %bool None %type %y = OpFunctionParameter %bool OpFunctionEnd
        %flip = OpFunction %bool None %type
        %x = OpFunctionParameter %bool
        %entry = OpLabel OpBranchConditional %x %a %b
        %a = OpLabel OpBranch %b
        %b = OpLabel %z = OpFunctionCall %bool %other %x OpBranchConditional %z %a %c
        %c = OpLabel OpReturnValue %z
        OpFunctionEnd""")
    )
    assert shader.entrypoint is None
    assert spirv_val(spinir.to_spirv(shader)) == ""
