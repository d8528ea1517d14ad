"""Modules that are made to a size, for tests and benchmarks of growth."""

from spinir.spirv.assembler import assemble

PREAMBLE = """
OpCapability Shader
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main"
OpExecutionMode %main LocalSize 1 1 1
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


def compute_module(body, declarations=""):
    """A compute shader with one buffer of words, whose first is at `%word`."""
    return assemble(
        f"""{PREAMBLE}{declarations}
        %main = OpFunction %void None %fn
        %entry = OpLabel
        %word = OpAccessChain %pWord %buffer %c0 %c0
        {body}
        OpFunctionEnd
        """
    )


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
