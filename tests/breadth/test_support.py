"""The table of capabilities: that it is current, and that modules bear out each row."""

import functools
import re
import runpy

import pytest

import spinir
from spinir.frontend import support
from spinir.interface.needs import Needs
from spinir.spirv import grammar
from support import ROOT, corpus_modules, sample, shared, spirv_val
from support.own_modules import own_modules

SCRIPT = runpy.run_path(str(ROOT / "scripts/generate_support.py"))


@functools.cache
def covering_modules():
    """Our own, and enough of the corpus to need every other capability."""
    names = set((ROOT / "tests/breadth/corpus_cover.txt").read_text().splitlines())
    return [*own_modules().values(), *[each for each in corpus_modules() if each.name in names]]


def test_the_page_is_what_the_script_writes():
    assert SCRIPT["PAGE"].read_text() == SCRIPT["page_text"]()
    assert SCRIPT["NOTES"].keys() <= support.CAPABILITIES


def test_all_of_mesas_capabilities_that_the_grammar_knows_are_listed():
    listing = shared("mesa/capabilities.txt").read_text()
    names = re.search(r"## Capabilities implemented.*\n([^#]*)", listing)[1].split()
    found = {name: grammar.enumerant_named("Capability", name) for name in names}
    assert [name for name in names if found[name] is None] == SCRIPT["BEYOND_THE_GRAMMAR"]
    assert {each.name for each in found.values() if each} <= support.CAPABILITIES


def test_each_capability_is_needed_by_a_module_that_gets_as_far_as_the_table_says():
    translated, written = set(), set()
    for module in covering_modules():
        shaders = spinir.load_all(module.binary())
        needed = set(shaders[0].capabilities) - set(Needs(module.binary()).unused_capabilities)
        for shader in shaders:
            spinir.validate(shader)
            assert str(spinir.parse(str(shader))) == str(shader), module
        translated |= needed
        if "Kernel" not in shaders[0].capabilities:
            assert spirv_val(spinir.to_spirv(*shaders), *module.spirv_val_flags) == "", module
            written |= needed
    assert translated == support.CAPABILITIES
    assert written == support.RUN | support.WRITTEN


@pytest.mark.parametrize("group", ["OpenCL-CTS", "glslang", "SPIRV-", "wgpu"])
def test_the_corpus_translates_but_for_the_capabilities_that_are_not_listed(group):
    for module in sample([each for each in corpus_modules() if each.name.startswith(group)], 15):
        try:
            for shader in spinir.load_all(module.binary()):
                spinir.validate(shader)
        except spinir.Unsupported as error:
            named = re.search(r"the capability (\w+) is not supported", str(error))
            assert named and named[1] not in support.CAPABILITIES, module
