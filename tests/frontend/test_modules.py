"""Whole modules: the corpus, several entry points, debug information and decorations."""

from array import array
from collections import Counter

import pytest

import spinir
from spinir.nir import cfg, ir
from spinir.spirv.assembler import assemble
from support import corpus_modules, run_tool, sample, sampling, spirv_val
from support.modules import DECLARATIONS, GROWING, compute_module
from support.running import glsl

OPTIMISER_PASSES = [
    "-O",
    "-Os",
    "--legalize-hlsl",
    "--merge-return --inline-entry-points-exhaustive --ssa-rewrite --merge-blocks",
    "--wrap-opkill --ssa-rewrite --loop-unswitch --loop-peeling --eliminate-dead-branches",
]


def outcome(module):
    try:
        shaders = spinir.load_all(module)
    except spinir.Unsupported:
        return "unsupported"
    for shader in shaders:
        spinir.validate(shader)
    return "taken"


def vulkan_modules():
    return [module for module in corpus_modules() if module.env.startswith("vulkan")]


def test_the_corpus_is_taken_or_unsupported():
    counts = Counter([outcome(module.binary()) for module in sample(vulkan_modules(), 120)])
    assert counts["taken"] >= (925 if sampling.whole else 102)


@pytest.mark.parametrize("passes", OPTIMISER_PASSES)
def test_so_is_what_spirv_opt_makes_of_it(passes):
    compared = 0
    for module in sample(vulkan_modules(), 12, seed=passes):
        done = run_tool("spirv-opt", *passes.split(), "-o", "-", input=module.binary(), check=False)
        if done.returncode == 0 and not spirv_val(done.stdout):
            assert outcome(done.stdout) in ("taken", outcome(module.binary())), module
            compared += 1
    assert compared


@pytest.mark.parametrize("make", GROWING)
def test_the_modules_of_the_growth_benchmark(make):
    assert not spirv_val(make(300))
    assert outcome(make(300)) == "taken"


def test_either_byte_order():
    module = compute_module("OpStore %word %c1 OpReturn")
    swapped = array("I", module)
    swapped.byteswap()
    assert str(spinir.load(swapped.tobytes())) == str(spinir.load(module))


STAGES = f"""OpCapability Geometry OpMemoryModel Logical GLSL450
    OpEntryPoint Geometry %g "main" %id
    OpEntryPoint Fragment %f "main" %id
    OpEntryPoint GLCompute %c "other"
    OpExecutionMode %f OriginUpperLeft
    OpExecutionMode %c LocalSize 4 1 1
    OpName %id "id" OpName %buffer "buffer"
    OpDecorate %id BuiltIn PrimitiveId
    {DECLARATIONS}
    %pId = OpTypePointer Input %uint  %id = OpVariable %pId Input
    %g = OpFunction %void None %fn %1 = OpLabel %2 = OpFunctionCall %void %both OpReturn
    OpFunctionEnd
    %f = OpFunction %void None %fn %3 = OpLabel %4 = OpFunctionCall %void %both OpReturn
    OpFunctionEnd
    %c = OpFunction %void None %fn %5 = OpLabel OpReturn OpFunctionEnd
    %both = OpFunction %void None %fn %6 = OpLabel
    %7 = OpLoad %uint %id  %8 = OpUndef %uint  %9 = OpAccessChain %pWord %buffer %c0 %8
    OpStore %9 %7 OpReturn OpFunctionEnd"""


def test_each_entry_point_is_as_if_it_were_loaded_alone():
    module = assemble(STAGES)
    shaders = spinir.load_all(module)
    assert [[(each.name, each.mode.name) for each in s.variables] for s in shaders] == [
        [("buffer", "ssbo"), ("id", "system")],
        [("buffer", "ssbo"), ("id", "shader_in")],
        [],
    ]
    assert not set(shaders[0].variables) & set(shaders[1].variables)
    for shader in shaders:
        assert str(spinir.load(module, entry=shader.name, stage=shader.stage.name)) == str(shader)


def test_an_entry_point_must_be_chosen():
    with pytest.raises(spinir.Error, match=r"several entry.*\n  main \(geometry\)\n  main \(frag"):
        spinir.load(assemble(STAGES), entry="main")


def test_debug_instructions_may_stand_anywhere():
    line = "OpExtInst %void %set DebugLine %source %c{0} %c{0} %c1 %c1".format
    module = compute_module(
        f"""%d1 = {line(1)}  OpBranch %next  OpLine %file 9 9  %next = OpLabel
        %a = OpPhi %uint %c1 %entry  %d2 = {line(2)}  %b = OpPhi %uint %c2 %entry
        %d3 = {line(3)}  OpStore %word %a  OpNoLine  OpStore %word %b  OpReturn
        %d4 = OpExtInst %void %set DebugNoScope""",
        "%source = OpExtInst %void %set DebugSource %file",
        capabilities='%set = OpExtInstImport "NonSemantic.Shader.DebugInfo.100"',
        decorations='%file = OpString "a.hlsl"',
        functions="%d5 = OpExtInst %void %set DebugInfoNone",
    )
    stores = [i for i in cfg.instructions(spinir.load(module).main) if i.op.name == "store_deref"]
    assert [(str(i.location), i.b.imm) for i in stores] == [("a.hlsl:3:1", 1), ("None", 2)]


def test_a_forward_pointer_may_be_announced_twice():
    forward = "OpTypeForwardPointer %p PhysicalStorageBuffer "
    types = f"{forward * 2} %Link = OpTypeStruct %p %p = OpTypePointer PhysicalStorageBuffer %Link"
    assert outcome(compute_module("OpReturn", types)) == "taken"


def test_decorations_on_values_reach_their_instructions():
    source = """layout(binding = 0) buffer B { vec2 v; mat2 m; } b[];
        void main() {
            precise vec2 x = b[0].m * b[nonuniformEXT(gl_LocalInvocationIndex)].v * b[0].v.x;
            b[0].v = x;
        }"""
    instrs = cfg.instructions(spinir.load(glsl(source)).main)
    assert {"fmul"} <= {instr.op.name for instr in instrs if instr.flags & ir.EXACT}
    assert "deref_array" in {instr.op.name for instr in instrs if instr.flags & ir.NON_UNIFORM}


def test_decoration_groups():
    group = "OpDecorate %group NoContraction %group = OpDecorationGroup OpGroupDecorate %group %x"
    module = compute_module("%x = OpFAdd %float %f1 %f1 OpReturn", decorations=group)
    (add,) = [i for i in cfg.instructions(spinir.load(module).main) if i.op.name == "fadd"]
    assert add.flags == ir.EXACT
