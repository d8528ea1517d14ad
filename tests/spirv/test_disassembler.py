import random
import struct

from spinir.spirv.assembler import assemble
from spinir.spirv.binary import normalized, word_at
from spinir.spirv.disassembler import Disassembler, instruction_text
from spinir.spirv.operands import operands_of
from support import ROOT, corpus_modules, sample, spirv_as


def starts(module):
    word = 5
    while word < len(module) // 4:
        yield word
        word += word_at(module, word) >> 16


def lines(module):
    disassembler = Disassembler(module)
    return [disassembler.instruction_text(word) for word in starts(module)]


def test_friendly_names():
    module = assemble("""
        OpName %1 "a b"  OpName %2 "a b"  %3 = OpTypeFloat 32  %4 = OpTypeVector %3 4
        %5 = OpTypePointer Function %4  %6 = OpConstant %3 -1.5  %7 = OpFAdd %4 %1 %2
        %8 = OpTypeInt 64 1  %9 = OpUndef %8  OpSwitch %9 %10 -1 %11
    """)
    assert lines(module)[4:] == [
        "%_ptr_Function_v4float = OpTypePointer Function %v4float",
        "%float_n1_5 = OpConstant %float -1.5",
        "%7 = OpFAdd %v4float %a_b %a_b_2",
        "%long = OpTypeInt 64 1",
        "%9 = OpUndef %long",
        "OpSwitch %9 %10 -1 %11",
    ]


def test_long_and_hostile_text_stays_on_one_short_line():
    text = 'OpName %1 "\x1b[2J\n' + "x" * 999 + '" %2 = OpTypeStruct' + " %3" * 60000
    name, structure = lines(assemble(text))
    assert '"\\x1b[2J\\nxxx' in name
    assert len(name) < 250
    assert len(structure) < 250
    assert structure.endswith("%3 ...")


def test_spirv_as_reads_the_lines_back():
    for entry in sample(corpus_modules(), 40):
        module = normalized(entry.binary())
        shown = lines(module)
        if any(line.endswith("...") or '..."' in line or "\\" in line for line in shown):
            continue
        if any("E4M3" in line for line in shown):
            continue  # spirv-as reads every decimal from 256 up as 448
        again = spirv_as(
            "\n".join(shown).replace(" DebugPrintf ", " 1 ").replace(" DebugBreak", " 1")
        )
        assert len(again) == len(module), entry
        for word in starts(module):
            for operand in operands_of(module, word, case_words=1):
                if (
                    operand.kind not in ("Unknown", "LiteralSwitchCase")
                    and operand.kind[:2] != "Id"
                ):
                    span = slice(4 * operand.word, 4 * (operand.word + operand.count))
                    assert again[span] == module[span], (entry, instruction_text(module, word))


def test_damaged_modules_can_be_shown():
    intact = assemble((ROOT / "examples/saxpy.spvasm").read_text())
    generator = random.Random(3)
    for _ in range(150):
        data = bytearray(intact[: generator.randrange(24, len(intact))])
        for _ in range(20):
            low = generator.choice([generator.randrange(64), generator.getrandbits(16)])
            value = generator.randrange(7) << 16 | low
            struct.pack_into("<I", data, 4 * generator.randrange(5, len(data) // 4), value)
        disassembler = Disassembler(bytes(data))
        for word in generator.sample(range(-2, len(intact) // 4), 40):
            assert disassembler.instruction_text(word).isprintable()
