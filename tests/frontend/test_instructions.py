"""Coverage of the grammar, and operations on specialisation constants."""

import pytest

import spinir
from spinir.frontend.support import CAPABILITIES
from spinir.spirv import grammar
from support import spirv_val
from support.modules import compute_module
from support.running import zeros

TYPES = """
    %byte = OpTypeInt 8 1  %long = OpTypeInt 64 0  %pair = OpTypeVector %uint 2
    %a = OpSpecConstant %uint 5  %b = OpSpecConstant %uint 3
    %ab = OpSpecConstantComposite %pair %a %b
"""
SETTABLE = "OpDecorate %a SpecId 0 OpDecorate %b SpecId 1"
WIDTHS = "OpCapability Int8 OpCapability Int64"
ARITHMETIC = """IAdd ISub IMul UDiv SDiv UMod SRem SMod BitwiseOr BitwiseXor BitwiseAnd
    ShiftRightLogical ShiftRightArithmetic ShiftLeftLogical"""
TESTS = [
    "IEqual",
    "INotEqual",
    *[f"{s}{w}Than{e}" for s in "SU" for w in ("Less", "Greater") for e in ("", "Equal")],
]
PICK = "; x %uint Select %t %c1 %c2"
# Steps, each `result type operation operands`, that end in %x.
PROGRAMS = [
    *[f"x %uint {name} %a %b" for name in ARITHMETIC.split()],
    *[f"t %bool {name} %a %b{PICK}" for name in TESTS],
    *[
        f"p %bool SLessThan %a %b; q %bool ULessThan %a %b; t %bool Logical{name} %p %q{PICK}"
        for name in ("Or", "And", "Equal", "NotEqual")
    ],
    "y %uint SNegate %a; x %uint Not %y",
    "y %byte SConvert %a; z %long SConvert %y; x %uint SConvert %z",
    "v %pair VectorShuffle %ab %ab 3 0; w %pair ISub %v %ab; x %uint CompositeExtract %w 1",
    "v %pair CompositeInsert %a %ab 1; x %uint CompositeExtract %v 1",
]


def result_of(body, declarations, spec):
    body += " OpStore %word %x OpReturn"
    module = compute_module(body, TYPES + declarations, decorations=SETTABLE, capabilities=WIDTHS)
    assert not spirv_val(module)
    out = zeros(1)
    spinir.compile(module, device="reference", spec=spec).dispatch(1, {0: out})
    return out[0]


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_constant_operation_agrees_with_the_instruction(program):
    steps = [step.split(maxsplit=3) for step in program.split(";")]
    early = " ".join([f"%{x} = OpSpecConstantOp {type} {op} {rest}" for x, type, op, rest in steps])
    late = " ".join([f"%{x} = Op{op} {type} {rest}" for x, type, op, rest in steps])
    for spec in ({}, {0: 0xFFFFFF85, 1: 7}):
        assert result_of("", early, spec) == result_of(late, "", spec)


def test_a_rounding_mode_on_a_constant_is_not_dropped():
    module = compute_module(
        "OpReturn",
        "%half = OpTypeFloat 16  %x = OpSpecConstantOp %half FConvert %f1",
        decorations="OpDecorate %x FPRoundingMode RTZ",
    )
    with pytest.raises(spinir.Unsupported, match="FPRoundingMode on a specialisation constant"):
        spinir.load(module)


def test_every_instruction_of_a_supported_capability_has_a_place():
    """With no operands each is an error, but in a block or outside it must be a known one."""
    declared = " ".join([f"OpCapability {name}" for name in sorted(CAPABILITIES)])
    unplaced = set()
    for info in {grammar.instruction_named(name) for name in grammar.instruction_names()}:
        if info.capabilities and not CAPABILITIES.intersection(info.capabilities):
            continue
        bare = f"!{1 << 16 | info.opcode}"
        refusals = 0
        for body, declarations in ((f"OpNop {bare} OpReturn", ""), ("OpReturn", f"OpNop {bare}")):
            try:
                spinir.load(compute_module(body, declarations, capabilities=declared))
            except spinir.Error as error:
                causes = ("cannot stand in a", "cannot stand outside", "is not supported")
                refusals += any(f"{info.name} {cause}" in str(error) for cause in causes)
        if refusals == 2:
            unplaced.add(info.name)
    # The first stands between the two, and the others ask about kernels that a kernel enqueues.
    assert unplaced == {
        "OpFunctionParameter",
        "OpGetKernelLocalSizeForSubgroupCount",
        "OpGetKernelMaxNumSubgroups",
    }
