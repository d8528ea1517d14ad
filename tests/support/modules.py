"""Modules that are made to a size, for tests and benchmarks of growth."""

from spinir.spirv.assembler import assemble

DECLARATIONS = """
OpDecorate %words ArrayStride 4
OpDecorate %Block BufferBlock
OpMemberDecorate %Block 0 Offset 0
OpDecorate %buffer DescriptorSet 0
OpDecorate %buffer Binding 0
%void = OpTypeVoid
%fn = OpTypeFunction %void
%bool = OpTypeBool
%uint = OpTypeInt 32 0
%float = OpTypeFloat 32
%words = OpTypeRuntimeArray %uint
%Block = OpTypeStruct %words
%pBlock = OpTypePointer Uniform %Block
%pWord = OpTypePointer Uniform %uint
%buffer = OpVariable %pBlock Uniform
%c0 = OpConstant %uint 0
%c1 = OpConstant %uint 1
%c2 = OpConstant %uint 2
%c3 = OpConstant %uint 3
%f1 = OpConstant %float 1
"""


def header(size=1, interface="", capabilities=""):
    return f"""OpCapability Shader {capabilities}
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main" {interface}
        OpExecutionMode %main LocalSize {size} 1 1"""


def compute_text(body, declarations="", decorations="", capabilities="", functions=""):
    """A compute shader with one buffer of words, whose first is at `%word`."""
    return f"""{header(capabilities=capabilities)}
        {decorations}{DECLARATIONS}{declarations}
        %main = OpFunction %void None %fn
        %entry = OpLabel
        %word = OpAccessChain %pWord %buffer %c0 %c0
        {body}
        OpFunctionEnd
        {functions}"""


def compute_module(body, declarations="", **others):
    return assemble(compute_text(body, declarations, **others))


def long_module(instructions):
    """A row of small ifs, each of which uses the phi of the one before."""
    steps = instructions // 10
    lines = ["%v0 = OpLoad %uint %word", "OpBranch %b0", "%b0 = OpLabel"]
    for i in range(steps):
        lines.append(
            f"""%t{i} = OpULessThan %bool %v{i} %c3
            OpSelectionMerge %b{i + 1} None
            OpBranchConditional %t{i} %a{i} %b{i + 1}
            %a{i} = OpLabel
            %p{i} = OpAccessChain %pWord %buffer %c0 %v{i}
            %l{i} = OpLoad %uint %p{i}
            %s{i} = OpIAdd %uint %l{i} %c1
            OpBranch %b{i + 1}
            %b{i + 1} = OpLabel
            %v{i + 1} = OpPhi %uint %v{i} %b{i} %s{i} %a{i}"""
        )
    return compute_module("\n".join([*lines, f"OpStore %word %v{steps}", "OpReturn"]))


def wide_switch(instructions):
    """Switches of 10,000 cases that fall through in pairs, with a phi of them all, in a loop."""
    lines = ["%v = OpLoad %uint %word", "OpBranch %head", "%head = OpLabel"]
    lines += ["OpLoopMerge %end %again None", "OpBranch %s0", "%s0 = OpLabel"]
    count = min(instructions // 3, 10_000)
    switches = instructions // (3 * count)
    for s in range(switches):
        cases = " ".join([f"{i} %k{s}_{i}" for i in range(count)])
        lines += [f"OpSelectionMerge %s{s + 1} None", f"OpSwitch %v %d{s} {cases}"]
        lines.append(f"%d{s} = OpLabel OpBranch %again")
        for i in range(count):
            target = f"%s{s + 1}" if i % 2 or i + 1 == count else f"%k{s}_{i + 1}"
            lines.append(f"%k{s}_{i} = OpLabel %x{s}_{i} = OpIAdd %uint %v %c1 OpBranch {target}")
        ends = [f"%x{s}_{i} %k{s}_{i}" for i in range(count) if i % 2 or i + 1 == count]
        lines.append(f"%s{s + 1} = OpLabel %p{s} = OpPhi %uint {' '.join(ends)}")
    lines += ["OpBranch %end", "%again = OpLabel", "OpBranch %head", "%end = OpLabel", "OpReturn"]
    return compute_module("\n".join(lines))


def break_chain(instructions):
    """One loop with a conditional break in every block."""
    steps = instructions // 4
    lines = ["%v0 = OpLoad %uint %word", "OpBranch %head", "%head = OpLabel"]
    lines += [f"OpLoopMerge %end %b{steps} None", "OpBranch %b0"]
    for i in range(steps):
        lines.append(
            f"""%b{i} = OpLabel
            %v{i + 1} = OpIAdd %uint %v{i} %c1
            %t{i} = OpIEqual %bool %v{i + 1} %c3
            OpBranchConditional %t{i} %end %b{i + 1}"""
        )
    lines += [f"%b{steps} = OpLabel", "OpBranch %head", "%end = OpLabel", "OpReturn"]
    return compute_module("\n".join(lines))


def call_chain(instructions):
    """Functions that each call the next."""
    count = instructions // 5
    functions = [
        f"""%g{i} = OpFunction %void None %fn %l{i} = OpLabel
        {f"%r{i} = OpFunctionCall %void %g{i + 1}" if i + 1 < count else ""}
        OpReturn OpFunctionEnd"""
        for i in range(count)
    ]
    return compute_module("%r = OpFunctionCall %void %g0 OpReturn", functions="\n".join(functions))


def many_entry_points(instructions):
    """Each has a variable and a function of its own."""
    each = range(instructions // 8)
    return assemble(
        "\n".join(
            [
                "OpCapability Shader OpMemoryModel Logical GLSL450",
                *[f'OpEntryPoint GLCompute %e{i} "e{i}"' for i in each],
                *[f"OpExecutionMode %e{i} LocalSize 1 1 1" for i in each],
                DECLARATIONS,
                "%pPrivate = OpTypePointer Private %uint",
                *[f"%v{i} = OpVariable %pPrivate Private" for i in each],
                *[
                    f"""%e{i} = OpFunction %void None %fn %l{i} = OpLabel
                    OpStore %v{i} %c1 OpReturn OpFunctionEnd"""
                    for i in each
                ],
            ]
        )
    )


GROWING = [long_module, wide_switch, break_chain, call_chain, many_entry_points]
