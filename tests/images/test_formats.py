"""Texel formats: their names, and their conversions against NumPy and lavapipe."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import spinir
from spinir import Image, Sampler
from spinir.nir import formats, types
from spinir.nir.formats import FORMATS, find_format
from spinir.spirv import grammar
from support.running import kernel_for
from support.textures import evaluate

PREFIXES = {types.FLOAT: "", types.INT: "i", types.UINT: "u"}
NARROW = [format for format in FORMATS.values() if format.fields[0].bits < 64]


@pytest.mark.parametrize(
    ("name", "spellings"),
    [
        ("R8G8B8A8_UNORM", "rgba8 Rgba8 rgba8unorm VK_FORMAT_R8G8B8A8_UNORM r8g8b8a8_unorm"),
        ("R16G16_SNORM", "rg16_snorm Rg16Snorm"),
        ("R32_SFLOAT", "r32f R32f r32float"),
        ("B8G8R8A8_SRGB", "bgra8unorm-srgb bgra8_srgb"),
        ("B10G11R11_UFLOAT_PACK32", "r11f_g11f_b10f R11fG11fB10f B10G11R11_UFLOAT"),
        ("A2B10G10R10_UINT_PACK32", "rgb10_a2ui Rgb10a2ui"),
    ],
)
def test_spellings(name, spellings):
    assert {find_format(spelling) for spelling in spellings.split()} == {FORMATS[name]}


def test_every_format_of_spirv_is_known():
    names = [grammar.enumerant("ImageFormat", value).name for value in range(1, 42)]
    assert len({find_format(name) for name in names} - {None}) == 41


def decoded(format, texel):
    """The specification's formulas, on a texel's bytes."""
    bits = int.from_bytes(texel, "little")
    rgba = [0, 0, 0, 1]
    for field in format.fields:
        code, top = bits >> field.shift & (1 << field.bits) - 1, (1 << field.bits) - 1
        if format.encoding == formats.SFLOAT:
            value = np.array(code, f"u{field.bits // 8}").view(f"f{field.bits // 8}")
        elif format.name.startswith("E5"):
            value = code * 2.0 ** ((bits >> 27) - 24)
        elif format.encoding == formats.UFLOAT:
            value = np.array(code << 15 - field.bits, np.uint16).view(np.float16)
        else:
            value = code - (code >> field.bits - 1 << field.bits) * format.is_signed
        if format.encoding in (formats.UNORM, formats.SNORM, formats.SRGB):
            value = max(value / (top >> format.is_signed), -1)
        if format.encoding == formats.SRGB and field.letter != "A":
            value = value / 12.92 if value <= 0.04045 else ((value + 0.055) / 1.055) ** 2.4
        if field.channel >= 0:
            rgba[field.channel] = float(value)
    return rgba


def random_texels(format, count=16):
    texels = np.random.default_rng(3).integers(0, 256, (1, count, format.size), np.uint8)
    texels[0, :2] = [[0], [255]]
    texels[0, 2] = 128
    return texels


def skip_if_the_driver_lacks(run):
    try:
        return run()
    except spinir.Unsupported as error:
        if " format for binding" not in str(error):
            raise
        pytest.skip("the driver lacks the format")


@pytest.mark.parametrize("format", NARROW, ids=repr)
def test_reading(device, format):
    texels = random_texels(format)
    declaration = f"layout(binding = 0) uniform {PREFIXES[format.base]}sampler2D t;"
    bindings = {0: Image(texels, format.name, sampler=Sampler())}
    found = skip_if_the_driver_lacks(
        lambda: evaluate(device, declaration, "texelFetch(t, ivec2(i, 0), 0)", bindings, range(16))
    )
    expected = np.array([decoded(format, texel.tobytes()) for texel in texels[0]], np.float32)
    if device != "vulkan":
        assert_allclose(found, expected, rtol=0, atol=6e-6 * (format.encoding == formats.SRGB))
    elif format.is_depth or format.name == "S8_UINT":
        assert_allclose(found[:, 0], expected[:, 0], rtol=1e-6, atol=1e-37)
    else:
        assert_allclose(found, expected, rtol=1e-6, atol=5e-3 if "SRGB" in format.name else 1e-37)


@pytest.mark.parametrize("name", ["r8", "r8_snorm", "r8_srgb"])
def test_every_code_of_a_byte(own_device, name):
    codes, declaration = np.arange(256, dtype=np.uint8), "layout(binding = 0) uniform sampler1D t;"
    image = Image(codes, name)
    found = evaluate(own_device, declaration, "texelFetch(t, int(i), 0)", {0: image}, codes)[:, 0]
    expected = np.float32([decoded(image.format, bytes([code]))[0] for code in codes])
    assert_allclose(found, expected, rtol=0, atol=6e-6 * ("srgb" in name))
    assert (found[0], found.max()) == (0, 1)


def store(device, format, colors):
    prefix = PREFIXES[format.base]
    source = f"""
        layout(local_size_x = 1) in;
        layout(binding = 0) writeonly uniform {prefix}image1D image;
        layout(binding = 1) buffer Colors {{ {prefix}vec4 colors[]; }};
        void main() {{ imageStore(image, int(gl_WorkGroupID.x), colors[gl_WorkGroupID.x]); }}"""
    colors = np.array(colors).astype(f"{prefix or 'f'}4")
    texels = np.zeros((len(colors), format.size), np.uint8)
    bindings = {0: Image(texels, format.name), 1: colors}
    skip_if_the_driver_lacks(lambda: kernel_for(source, device).dispatch(len(colors), bindings))
    return np.array([decoded(format, texel.tobytes()) for texel in texels])


@pytest.mark.parametrize("format", [f for f in NARROW if not f.name.startswith("E5")], ids=repr)
def test_what_was_read_can_be_written(device, format):
    colors = np.array([decoded(format, texel.tobytes()) for texel in random_texels(format)[0]])
    if device == "vulkan":
        colors[~(abs(colors) > 1e-4)] = 0  # it need keep neither NaNs nor subnormals
    assert_allclose(store(device, format, colors), colors, rtol=2e-7)


@pytest.mark.parametrize(
    ("name", "color", "expected"),
    [
        ("rgba8", [-1, 2, 0.3, 0.7], [0, 1, 76 / 255, 178 / 255]),
        ("rgba8", [np.nan, np.inf, -np.inf, 0.001], [0, 1, 0, 0]),
        ("rgba8_snorm", [-9, 9, np.nan, -0.3], [-1, 1, 0, -38 / 127]),
        ("rgba8i", [-200, 200, -128, 5], [-128, 127, -128, 5]),
        ("rgb10_a2ui", [1024, 1023, 7, 4], [1023, 1023, 7, 3]),
        ("rg16f", [1e9, 1.0004, 5, 5], [np.inf, 1, 0, 1]),
        ("r11f_g11f_b10f", [-1, 1e9, np.inf, 0], [0, 65024, np.inf, 1]),
        ("r11f_g11f_b10f", [1.01, np.nan, 1e9, 0], [1 + 1 / 64, np.nan, 64512, 1]),
    ],
)
def test_stores_clamp_and_round(own_device, name, color, expected):
    assert_allclose(store(own_device, find_format(name), [color]), [expected])
