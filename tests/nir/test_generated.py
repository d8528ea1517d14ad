import runpy

from support import ROOT


def test_builder_and_reference_are_what_the_script_writes():
    script = runpy.run_path(str(ROOT / "scripts/generate_nir.py"))
    assert script["BUILDER"].read_text() == script["builder_text"]()
    assert script["REFERENCE"].read_text() == script["reference_text"]()
