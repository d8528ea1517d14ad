"""Texel formats. Vulkan's name for a format spells out its layout, so the table is of names."""

from typing import Final, final

from spinir.errors import BindingError
from spinir.nir import types

# How a channel's bits are read, under Vulkan's names.
UNORM: Final = "UNORM"
SNORM: Final = "SNORM"
USCALED: Final = "USCALED"
SSCALED: Final = "SSCALED"
UINT: Final = "UINT"
SINT: Final = "SINT"
UFLOAT: Final = "UFLOAT"
SFLOAT: Final = "SFLOAT"
SRGB: Final = "SRGB"

_FIXED: Final = "UNORM SNORM USCALED SSCALED UINT SINT"

# Layouts, and the encodings that each comes in.
_FAMILIES: Final = [
    ("R8 R8G8 R8G8B8 B8G8R8 R8G8B8A8 B8G8R8A8 A8B8G8R8_PACK32", f"{_FIXED} SRGB"),
    ("R16 R16G16 R16G16B16 R16G16B16A16", f"{_FIXED} SFLOAT"),
    ("R32 R32G32 R32G32B32 R32G32B32A32", "UINT SINT SFLOAT"),
    ("R64", "UINT SINT"),
    ("A2R10G10B10_PACK32 A2B10G10R10_PACK32", _FIXED),
    ("R4G4_PACK8 R4G4B4A4_PACK16 B4G4R4A4_PACK16 A4R4G4B4_PACK16 A4B4G4R4_PACK16", "UNORM"),
    ("R5G6B5_PACK16 B5G6R5_PACK16 R5G5B5A1_PACK16 B5G5R5A1_PACK16", "UNORM"),
    ("A1R5G5B5_PACK16 A1B5G5R5_PACK16 A8", "UNORM"),
    ("B10G11R11_PACK32 E5B9G9R9_PACK32", "UFLOAT"),
    ("D16 X8_D24_PACK32", "UNORM"),
    ("D32", "SFLOAT"),
    ("S8", "UINT"),
]

# What follows the `rgba8` of a short name: in SPIR-V and GLSL, and then in WebGPU.
_SUFFIXES: Final = {
    UNORM: ["", "unorm"],
    SNORM: ["snorm"],
    UINT: ["ui", "uint"],
    SINT: ["i", "sint"],
    SFLOAT: ["f", "float"],
    SRGB: ["srgb", "unormsrgb"],
}

# The names that follow no rule.
_IRREGULAR: Final = {
    "A2B10G10R10_UNORM_PACK32": "rgb10a2 rgb10a2unorm",
    "A2B10G10R10_UINT_PACK32": "rgb10a2ui rgb10a2uint",
    "B10G11R11_UFLOAT_PACK32": "r11fg11fb10f rg11b10ufloat",
    "E5B9G9R9_UFLOAT_PACK32": "rgb9e5 rgb9e5ufloat",
    "R5G6B5_UNORM_PACK16": "rgb565",
    "R8G8B8_SRGB": "srgb8",
    "R8G8B8A8_SRGB": "srgb8alpha8 srgba8",
    "D16_UNORM": "depth16 depth16unorm",
    "X8_D24_UNORM_PACK32": "d24 depth24",
    "D32_SFLOAT": "depth32f depth32float",
}


@final
class Field:
    """A run of bits in a texel. `letter` is one of RGBA, D or S, E for an exponent, X if unused."""

    def __init__(self, letter: str, bits: int) -> None:
        self.letter = letter
        self.bits = bits
        self.shift = 0  # from the lowest bit of the texel's first byte
        self.channel = 0 if letter in "DS" else "RGBA".find(letter)


@final
class Format:
    """A texel's layout and encoding. Formats are interned, so `is` compares them."""

    def __init__(self, layout: str, encoding: str) -> None:
        spelled, pack, width = layout.partition("_PACK")
        self.name = f"{spelled}_{encoding}{pack}{width}"
        self.encoding = encoding
        self.packed = bool(pack)
        self.fields = _fields(spelled)
        if self.packed:  # named from the highest bit down
            self.fields.reverse()
        total = 0
        for field in self.fields:
            field.shift = total
            total += field.bits
        self.size = total // 8
        self.is_depth = self.fields[0].letter == "D"
        self.is_signed = encoding in (SNORM, SSCALED, SINT, SFLOAT)
        # What a shader sees.
        self.base = (
            types.UINT if encoding == UINT else types.INT if encoding == SINT else types.FLOAT
        )
        # In an array, a texel is `components` numbers of NumPy's `dtype`.
        self.components = 1 if self.packed else len(self.fields)
        kind = "f" if encoding == SFLOAT else "i" if self.is_signed and not self.packed else "u"
        self.dtype = f"{kind}{self.size // self.components}"

    def __repr__(self) -> str:
        return self.name


def _fields(layout: str) -> list[Field]:
    spaced = "".join([f" {char}" if char.isalpha() else char for char in layout.replace("_", "")])
    return [Field(part[0], int(part[1:])) for part in spaced.split()]


FORMATS: Final[dict[str, Format]] = {}  # by Vulkan's name, less VK_FORMAT_
_SPELLINGS: Final[dict[str, Format]] = {}


def _squeezed(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "").removeprefix("vkformat")


def _declare(format: Format) -> None:
    FORMATS[format.name] = format
    spellings = [format.name, format.name.partition("_PACK")[0]]
    spellings += _IRREGULAR.get(format.name, "").split()
    if not format.packed:
        stem = "".join([field.letter for field in format.fields]) + str(format.fields[0].bits)
        spellings += [stem + suffix for suffix in _SUFFIXES.get(format.encoding, [])]
    for spelling in spellings:
        _SPELLINGS[_squeezed(spelling)] = format


def _declare_all() -> None:
    for layouts, encodings in _FAMILIES:
        for layout in layouts.split():
            for encoding in encodings.split():
                _declare(Format(layout, encoding))


_declare_all()


def find_format(name: str) -> Format | None:
    """By its name in Vulkan, SPIR-V, GLSL or WebGPU, in any case."""
    return _SPELLINGS.get(_squeezed(name))


def format_named(name: str) -> Format:
    found = find_format(name)
    if found is None:
        raise BindingError(
            f"{name!r} is not a texel format that spinir has; "
            "names look like 'rgba8', 'r32f' or 'B8G8R8A8_SRGB'"
        )
    return found


def widest_for(image: types.Type) -> Format:
    """A format for an image or a sampled image that declares none."""
    texel = image.element.element if image.kind == types.SAMPLED_IMAGE else image.element
    suffix = "f" if texel.base == types.FLOAT else "i" if texel.base == types.INT else "ui"
    return format_named(f"r64{suffix}" if texel.shape.bits == 64 else f"rgba32{suffix}")
