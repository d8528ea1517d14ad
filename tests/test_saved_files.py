"""Text as editors and shells save it reads as a clean file does."""

import pytest

import spinir
from support import ROOT

SAXPY = ROOT / "examples" / "saxpy.spvasm"
GLSL = """#version 460
#pragma shader_stage(fragment)
// Größe
layout(location = 0) out float size;
void main() { size = 1.0; }
"""
FORMS = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "Windows": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
    "old Mac": lambda text: text.replace("\n", "\r").encode(),
    "tabs": lambda text: text.replace(" ", "\t").encode(),
    "no last line end": lambda text: text.rstrip().encode(),
}
OUR_FORMS = FORMS | {
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "web page": lambda text: text.replace("\n ", "\n\xa0").encode(),
}


@pytest.mark.parametrize("form", OUR_FORMS)
@pytest.mark.parametrize("language", ["assembly", "NIR"])
def test_our_own_formats(language, form):
    clean = spinir.load(SAXPY)
    text = f"; Größe\n{SAXPY.read_text()}" if language == "assembly" else f"// Größe\n{clean}"
    assert str(spinir.load(OUR_FORMS[form](text))) == str(clean)


@pytest.mark.parametrize("form", FORMS)
def test_glsl(form, tmp_path, tools_on_path):
    (tmp_path / "a.glsl").write_bytes(FORMS[form](GLSL))
    entry = spinir.reflect(tmp_path / "a.glsl").entry_point
    assert (entry.stage, [output.name for output in entry.outputs]) == ("fragment", ["size"])


def test_what_the_compiler_cannot_read_is_named(tmp_path, tools_on_path):
    (tmp_path / "a.glsl").write_text(GLSL, "utf-16")
    with pytest.raises(spinir.InvalidShader, match="UTF-16; save it as UTF-8"):
        spinir.load(tmp_path / "a.glsl")
    (tmp_path / "a.h").write_text("void main() {}", "utf-8-sig")
    (tmp_path / "a.comp").write_text('#version 460\n#include "a.h"\n')
    with pytest.raises(spinir.InvalidShader, match="byte-order mark of an included file"):
        spinir.load(tmp_path / "a.comp")
