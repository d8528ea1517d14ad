"""Structs and arrays are values in SPIR-V and memory in NIR, which must not show."""

import pytest

import spinir
from spinir.spirv.assembler import assemble
from support import spirv_val
from support.modules import compute_text
from support.running import zeros

TYPES = """
    %length = OpConstant %uint {length}
    %Row = OpTypeArray %uint %length
    %Box = OpTypeStruct %uint %Row
    %Twin = OpTypeStruct %uint %Row
    %pBox = OpTypePointer Private %Box
    %pPart = OpTypePointer Private %uint
    %zeros = OpConstantNull %Row
    %start = OpConstantComposite %Box %c1 %zeros
    %box = OpVariable %pBox Private %start
    %yes = OpConstantTrue %bool
    %takesBox = OpTypeFunction %Box %Box
"""
# Puts 3 in the row of what it is given, after it has changed the variable.
FUNCTION = """
    %changed = OpFunction %Box None %takesBox
    %given = OpFunctionParameter %Box
    %top = OpLabel
    %part = OpAccessChain %pPart %box %c0
    OpStore %part %c2
    %made = OpCompositeInsert %Box %c3 %given 1 1
    OpReturnValue %made
    OpFunctionEnd
"""
# Each leaves two boxes, %a and %b. Then come their first members and the rows' second elements.
CASES = {
    "a load is a snapshot": (
        """%a = OpLoad %Box %box  %p = OpAccessChain %pPart %box %c1 %c1  OpStore %p %c2
        %b = OpLoad %Box %box""",
        [1, 0, 1, 2],
    ),
    "an insert leaves its source alone": (
        "%a = OpCompositeInsert %Box %c2 %start 1 1  %b = OpCompositeInsert %Box %c3 %a 1 1",
        [1, 2, 1, 3],
    ),
    "an argument is passed by value": (
        "%a = OpLoad %Box %box  %b = OpFunctionCall %Box %changed %a",
        [1, 0, 1, 3],
    ),
    "two results of one function stay apart": (
        """%a = OpFunctionCall %Box %changed %start  %x = OpLoad %Box %box
        %b = OpFunctionCall %Box %changed %x""",
        [1, 3, 2, 3],
    ),
    "select and a logical copy": (
        """%x = OpCompositeConstruct %Twin %c2 %zeros  %y = OpCopyLogical %Box %x
        %a = OpSelect %Box %yes %y %start  %b = OpFunctionCall %Box %changed %y""",
        [2, 0, 2, 3],
    ),
    "a value is stored over its own source": (
        """%b = OpLoad %Box %box  %row = OpCompositeExtract %Row %b 1
        %x = OpCompositeInsert %Row %c2 %row 1  %y = OpCompositeConstruct %Box %c3 %x
        OpStore %box %y  %a = OpLoad %Box %box""",
        [3, 2, 1, 0],
    ),
    "phis change places": (
        """%other = OpCompositeInsert %Box %c2 %start 1 1  OpBranch %head  %head = OpLabel
        %a = OpPhi %Box %start %entry %b %head  %b = OpPhi %Box %other %entry %a %head
        %i = OpPhi %uint %c0 %entry %next %head  %next = OpIAdd %uint %i %c1
        %more = OpULessThan %bool %i %c3
        OpLoopMerge %end %head None  OpBranchConditional %more %head %end  %end = OpLabel""",
        [1, 2, 1, 0],
    ),
}


def module_for(body, length):
    for index, place in enumerate(["%a 0", "%a 1 1", "%b 0", "%b 1 1"]):
        body += f""" %r{index} = OpCompositeExtract %uint {place}
            %o{index} = OpAccessChain %pWord %buffer %c0 %c{index}  OpStore %o{index} %r{index}"""
    text = compute_text(f"{body} OpReturn", TYPES.format(length=length), functions=FUNCTION)
    text = text.replace("BufferBlock", "Block").replace("Uniform", "StorageBuffer")
    return assemble(text.replace('"main"', '"main" %buffer %box'), 0x10400)


@pytest.mark.parametrize("length", [2, 100])
@pytest.mark.parametrize("name", CASES)
def test_values(name, length):
    body, expected = CASES[name]
    module, out = module_for(body, length), zeros(4)
    assert not spirv_val(module)
    spinir.validate(spinir.load(module))
    spinir.compile(module, device="reference").dispatch(1, {0: out})
    assert out.tolist() == expected


@pytest.mark.parametrize("name", CASES)
def test_the_length_of_an_array_costs_nothing(name):
    short, long = [str(spinir.load(module_for(CASES[name][0], n))) for n in (100, 1 << 30)]
    assert short.count("\n") == long.count("\n")
