"""Real modules, written back: valid, with the same interface, and with nothing more to enable."""

import pytest

import spinir
from spinir.interface.needs import Needs
from spinir.spirv.grammar import implied_capabilities
from support import corpus_modules, ggml_shaders, sample, spirv_val
from support.rewriting import rewritten

# These once failed, so they are in every sample.
PINNED = (
    "decoration-group.asm.comp",
    "spv/access.spvasm",
    "cooperative-matrix.vk.nocompat.comp",
    "flash_attn_f32_f16_cm2.spv",
)
SHADERS = [module for module in corpus_modules() if "Kernel" not in module.stage]


def check_round_trips(module, flags):
    try:
        before = spinir.load_all(module)
    except spinir.Unsupported as error:
        pytest.skip(str(error).partition("\n")[0])
    if "Kernel" in before[0].capabilities:
        pytest.skip("OpenCL is not written")
    listings, interface = [str(shader) for shader in before], spinir.reflect(module)
    plain = spinir.to_spirv(*before)
    assert [str(shader) for shader in before] == listings
    assert spinir.to_spirv(*before) == plain == rewritten(module, optimize=False)
    for written in (plain, rewritten(module)):
        assert spirv_val(written, *flags) == ""
        assert written[4:8] == module[4:8]
        assert spinir.reflect(written) == interface
        needs = Needs(written)
        assert set(needs.capabilities) <= implied_capabilities(before[0].capabilities)
        assert set(needs.extensions) <= set(before[0].extensions)
        assert not needs.unused_capabilities


@pytest.mark.parametrize(
    "module",
    dict.fromkeys([each for each in SHADERS if each.name.endswith(PINNED)] + sample(SHADERS, 70)),
    ids=repr,
)
def test_corpus(module):
    check_round_trips(module.binary(), module.spirv_val_flags)


@pytest.mark.parametrize(
    "path",
    dict.fromkeys(
        [each for each in ggml_shaders() if each.name in PINNED] + sample(ggml_shaders(), 8)
    ),
    ids=lambda path: path.stem,
)
def test_ggml(path):
    check_round_trips(path.read_bytes(), ["--target-env", "vulkan1.3"])


@pytest.mark.parametrize("module", sample(SHADERS, 30, seed=1), ids=repr)
def test_after_lowering(module):
    passes = ("lower_returns", "lower_system_values", "lower_compute_system_values", "lower_alu")
    try:
        spinir.to_spirv(*spinir.load_all(module.binary()))
    except spinir.Unsupported as error:
        pytest.skip(str(error).partition("\n")[0])
    written = rewritten(module.binary(), *passes, optimize=False)
    assert spirv_val(written, *module.spirv_val_flags) == ""
