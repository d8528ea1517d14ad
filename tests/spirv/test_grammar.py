import json
import subprocess
import sys

from spinir.spirv import grammar
from support import ROOT, tools_folder


def test_tables_are_what_the_script_writes(tmp_path):
    grammars = tools_folder() / "include/spirv/unified1"
    subprocess.check_call(
        [sys.executable, ROOT / "scripts/generate_grammar.py", grammars, tmp_path]
    )
    for name in ["opcodes.py", "tables.py"]:
        assert (tmp_path / name).read_text() == (ROOT / "src/spinir/spirv" / name).read_text()


def test_every_name_has_the_number_in_the_khronos_header():
    header = json.loads((tools_folder() / "include/spirv/unified1/spirv.json").read_bytes())
    enums = {enum["Name"]: enum["Values"] for enum in header["spv"]["enum"]}
    for name, opcode in enums["Op"].items():
        assert grammar.instruction_named(name) is grammar.instruction(opcode) is not None
    for kind in ["Capability", "Decoration", "BuiltIn", "ExecutionMode", "StorageClass"]:
        for name, value in enums[kind].items():
            assert grammar.enumerant_named(kind, name).value == value


def test_instruction():
    info = grammar.instruction_named("OpLoad")
    assert (info.has_type, info.has_result, info.version) == (True, True, 0x10000)
    assert [o.kind + o.quantifier for o in info.operands] == ["IdRef", "MemoryAccess?"]
    assert grammar.instruction_named("OpSubgroupBallotKHR").version == 0
    assert grammar.instruction(0xFFFF) is grammar.instruction_named("OpNone") is None


def test_extended_sets():
    assert grammar.extended("GLSL.std.450", 31).name == "Sqrt"
    assert grammar.extended_named("NonSemantic.Shader.DebugInfo.100", "DebugLine").opcode == 103
    assert grammar.extended("GLSL.std.451", 31) is None


def test_implied_capabilities():
    assert grammar.implied_capabilities(["Geometry", "New"]) == {
        "Geometry",
        "Shader",
        "Matrix",
        "New",
    }
    assert grammar.implied_capabilities(["SplitBarrierEXT"]) == {"SplitBarrierINTEL"}
