import sys
from pathlib import Path

import pytest

from spinir.compilers import compile_source, compile_text, is_high_level
from spinir.errors import InvalidShader, Unsupported
from spinir.spirv.assembler import assemble
from spinir.spirv.binary import version_text, word_at
from support import spirv_dis, spirv_val

STORE = "buffer Out { uint x; };\nvoid main() {\n  x = VALUE;\n}\n"
GLSL = "#version 460\n" + STORE
HLSL = "RWBuffer<uint> b;\n[numthreads(4, 1, 1)]\nvoid run() { b[0] = VALUE; }\n"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(text.encode())
    return name


def test_names_of_sources():
    assert all(map(is_high_level, ["a.comp", "a.frag.glsl", "A.HLSL", "a.slang", "b/a.rgen"]))
    assert not any(map(is_high_level, ["a.spv", "a.comp.spv", "comp", "a.comp/b", "a.spvasm"]))


@pytest.mark.usefixtures("tools_on_path")
class TestGlslang:
    def test_includes_defines_and_lines(self):
        written("-my headers/far.h", "#define VALUE (A + B + C)\n")
        written("-my shaders/near.h", "#include <far.h>\n")
        source = '\ufeff#version 460\n#include "near.h"\n' + STORE
        path = written("-my shaders/a b.comp.glsl", source.replace("\n", "\r\n"))
        defines = {"A": 40, "B": True, "C": "(1 + 1)", "D": None}
        text = spirv_dis(compile_source(path, defines=defines, include=["-my headers"]))
        assert "%uint_43" in text
        assert "OpLine %1 5 0" in text
        assert "a b.comp.glsl" in text

    def test_only_missing_bindings_are_chosen(self):
        source = "#version 460\nlayout(binding = 0) uniform U { uint u; };\n" + STORE
        text = spirv_dis(compile_text(source, "compute", defines=["VALUE=u"]))
        assert "OpDecorate %__0 Binding 0" in text
        assert "OpDecorate %_ Binding 1" in text

    @pytest.mark.parametrize(
        ("stage", "extension", "value", "version"),
        [
            ("compute", "GL_EXT_scalar_block_layout", "1", "1.0"),
            ("compute", "GL_KHR_shader_subgroup_arithmetic", "subgroupAdd(1)", "1.3"),
            ("compute", "GL_KHR_shader_subgroup_ballot", "subgroupBroadcast(x, x)", "1.5"),
            ("raygen", "GL_EXT_ray_tracing", "gl_LaunchIDEXT.x", "1.4"),
            ("task", "GL_EXT_mesh_shader", "1; EmitMeshTasksEXT(1, 1, 1)", "1.4"),
        ],
    )
    def test_lowest_version(self, stage, extension, value, version):
        source = f"#version 460\n#extension {extension} : require\n{STORE}"
        module = compile_text(source, stage, defines={"VALUE": value})
        assert version_text(word_at(module, 1)) == version
        assert not spirv_val(module, "--target-env", "vulkan1.3")

    def test_target(self):
        module = compile_text(GLSL, "frag", defines=["VALUE=1"], target="vulkan1.2")
        assert word_at(module, 1) == 0x10500

    def test_hlsl(self):
        module = compile_source(written("a.hlsl", HLSL), entry="run", defines=["VALUE=1"])
        assert 'OpEntryPoint GLCompute %run "run"' in spirv_dis(module)

    def test_hlsl_without_the_entry_point(self):
        with pytest.raises(InvalidShader, match=r"(?i)entry point not found"):
            compile_source(written("a.hlsl", HLSL), defines=["VALUE=1"])

    def test_stage_from_a_pragma(self):
        path = written("a.glsl", "#version 460\n#pragma shader_stage(vertex)\nvoid main() {}\n")
        assert "OpEntryPoint Vertex" in spirv_dis(compile_source(path))

    def test_errors(self):
        with pytest.raises(InvalidShader, match=r"a\.comp:4: 'VALUE' : undeclared identifier"):
            compile_source(written("a.comp", GLSL))
        with pytest.raises(InvalidShader, match="stage of this GLSL is not known"):
            compile_source(written("a.glsl", GLSL))
        with pytest.raises(InvalidShader, match="on one line"):
            compile_source("a.comp", defines={"VALUE": "1\n#error"})
        with pytest.raises(Unsupported, match="'kernel' is not a stage of GLSL"):
            compile_source("a.comp", stage="kernel")


def test_no_compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Unsupported, match="Slang needs a compiler, and PATH has none"):
        compile_source(written("a.slang", HLSL))


@pytest.mark.parametrize(
    ("compiler", "name", "output", "expected"),
    [
        ("dxc", "a.hlsl", "-Fo", "-T cs_6_6 -E run -fspv-target-env=vulkan1.0"),
        ("slangc", "a.slang", "-o", "-entry run -stage compute"),
        ("glslc", "a.hlsl", "-o", "-x hlsl -fshader-stage=comp -fentry-point=run"),
    ],
)
def test_command_of_other_compilers(compiler, name, output, expected, tmp_path, monkeypatch):
    """A stand-in records its arguments, since these compilers are not among the test tools."""
    module = assemble("OpCapability Shader")
    script = f"""#!{sys.executable}
import sys
open("arguments", "w").write(" ".join(sys.argv[1:]))
open(sys.argv[sys.argv.index({output!r}) + 1], "wb").write({module!r})
"""
    Path(written(compiler, script)).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert compile_source(written(name, HLSL), entry="run", defines={"VALUE": 1}) == module
    assert expected in Path("arguments").read_text()
    assert Path("arguments").read_text().endswith(f"-DVALUE=1 {name}")
