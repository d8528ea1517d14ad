"""The words of NIR text that the printer and the parser must agree on."""

from typing import Final

from spinir.nir import ir, modes, op, opcode, types
from spinir.nir.ir import Variable
from spinir.nir.modes import Stage
from spinir.nir.opcode import OPS, Op
from spinir.nir.types import Shape, Type

FORMAT_VERSION: Final = 1
STAGE_PREFIX: Final = "MESA_SHADER_"
DECLARATIONS: Final = {"decl_var", "decl_type", "decl_const", "decl_function", "impl"}

# Instruction flags. EXACT is a `!` after the op's name, and these follow that.
FLAG_SUFFIXES: Final = {
    "nsw": ir.NO_SIGNED_WRAP,
    "nuw": ir.NO_UNSIGNED_WRAP,
    "relaxed": ir.RELAXED,
    "non_uniform": ir.NON_UNIFORM,
    "in_bounds": ir.IN_BOUNDS,
    "divergent": ir.DIVERGENT,
}
ACCESS_FLAGS: Final = {
    "volatile": ir.VOLATILE,
    "non_temporal": ir.NONTEMPORAL,
    "non_private": ir.NON_PRIVATE,
}

# The decorations that have a word of their own in a decl_var line.
QUALIFIERS: Final = {
    "centroid": "Centroid",
    "sample": "Sample",
    "patch": "Patch",
    "invariant": "Invariant",
    "per_primitive": "PerPrimitiveEXT",
    "per_vertex": "PerVertexKHR",
}
NO_INTERPOLATION: Final = "INTERP_MODE_NONE"
INTERPOLATIONS: Final = {
    "INTERP_MODE_FLAT": "Flat",
    "INTERP_MODE_NOPERSPECTIVE": "NoPerspective",
    "INTERP_MODE_EXPLICIT": "ExplicitInterpAMD",
}
MEMORY_QUALIFIERS: Final = {
    "coherent": "Coherent",
    "volatile": "Volatile",
    "restrict": "Restrict",
    "readonly": "NonWritable",
    "writeonly": "NonReadable",
}

# Mesa's slots for the built-ins that pass between stages, and for those that are numbered.
BUILTIN_SLOTS: Final = {
    "Position": "VARYING_SLOT_POS",
    "PointSize": "VARYING_SLOT_PSIZ",
    "ClipDistance": "VARYING_SLOT_CLIP_DIST0",
    "CullDistance": "VARYING_SLOT_CULL_DIST0",
    "PrimitiveId": "VARYING_SLOT_PRIMITIVE_ID",
    "Layer": "VARYING_SLOT_LAYER",
    "ViewportIndex": "VARYING_SLOT_VIEWPORT",
    "TessLevelOuter": "VARYING_SLOT_TESS_LEVEL_OUTER",
    "TessLevelInner": "VARYING_SLOT_TESS_LEVEL_INNER",
    "PrimitiveShadingRateKHR": "VARYING_SLOT_PRIMITIVE_SHADING_RATE",
    "CullPrimitiveEXT": "VARYING_SLOT_CULL_PRIMITIVE",
    "FragDepth": "FRAG_RESULT_DEPTH",
    "FragStencilRefEXT": "FRAG_RESULT_STENCIL",
    "SampleMask": "FRAG_RESULT_SAMPLE_MASK",
}
NUMBERED_SLOTS: Final = ["VARYING_SLOT_VAR", "VERT_ATTRIB_GENERIC", "FRAG_RESULT_DATA"]


def numbered_slot(variable: Variable, stage: Stage) -> str:
    if stage is modes.VERTEX and variable.mode is modes.SHADER_IN:
        return NUMBERED_SLOTS[1]
    is_result = stage is modes.FRAGMENT and variable.mode is modes.SHADER_OUT
    return NUMBERED_SLOTS[2 if is_result else 0]


def component_letters(components: int) -> str:
    return "xyzw" if components <= 4 else "abcdefghijklmnop"


# Const indices


def write_mask(shape: Shape) -> str:
    components = shape.components
    return "x" if components == 1 else component_letters(components)[:components]


def is_image_op(kind: Op) -> bool:
    return kind.name.startswith("image_deref_")


def imm_index(kind: Op) -> str:
    """The const index under which `Instr.imm` is shown, for ops that do not spell it otherwise."""
    if kind is op.deref_cast:
        return "ptr_stride"
    if kind is op.load_param:
        return "param_idx"
    if kind is op.matrix_column:
        return "column"
    return "align" if kind.kind == opcode.INTRINSIC else ""


def is_derived_index(kind: Op, key: str) -> bool:
    """Whether this const index only repeats what the sources say."""
    if key in ("image_dim", "image_array", "format"):
        return is_image_op(kind)
    return key == "wrmask"


# By `Op.index`: whether `access=none` is written out.
SHOWS_ACCESS: Final = [
    is_image_op(kind) or kind.name.startswith(("deref_atomic", "load_deref", "store_deref", "copy"))
    for kind in OPS.values()
]

_BASE_NAMES: Final = {
    types.BOOL: "bool",
    types.INT: "int",
    types.UINT: "uint",
    types.FLOAT: "float",
    types.BFLOAT: "bfloat",
    types.E4M3: "e4m3_",
    types.E5M2: "e5m2_",
}


def alu_type_name(scalar: Type) -> str:
    return f"{_BASE_NAMES[scalar.base]}{scalar.shape.bits}"


ALU_TYPES: Final = {
    alu_type_name(scalar): scalar
    for scalar in types.NUMERIC_TYPES.values()
    if scalar.kind == types.SCALAR
}

# Images

IMAGE_DIMS: Final = ["1D", "2D", "3D", "Cube", "Rect", "Buffer", "SubpassData", "TileImageDataEXT"]
_IMAGE_NOUNS: Final = ["sampler", "texture", "image"]


def image_name(texel: Type, noun: str, dim: str, multisampled: bool, arrayed: bool) -> str:
    """GLSL's name, as in `usampler2DMSArray`."""
    prefix = "v"
    if texel.kind == types.SCALAR:
        prefix = types.numeric(texel.base, texel.shape.bits, 2).name.removesuffix("vec2")
    stem = "subpassInput" if noun == "image" and dim == "SubpassData" else noun + dim
    stem = stem.replace("Rect", "2DRect")
    return f"{prefix}{stem}{'MS' if multisampled else ''}{'Array' if arrayed else ''}"


_IMAGES: Final[dict[str, tuple[Type, str, str, bool, bool]]] = {}


def image_named(name: str) -> tuple[Type, str, str, bool, bool] | None:
    """The arguments for which `image_name` gives this name."""
    if not any(noun in name for noun in (*_IMAGE_NOUNS, "subpassInput")):
        return None
    if not _IMAGES:
        forms = [
            (texel, noun, dim, multisampled, arrayed)
            for texel in (*ALU_TYPES.values(), types.VOID_TYPE)
            for noun in _IMAGE_NOUNS
            for dim in IMAGE_DIMS
            for multisampled in (False, True)
            for arrayed in (False, True)
        ]
        _IMAGES.update({image_name(*form): form for form in forms})
    return _IMAGES.get(name)


def is_reserved_type_name(name: str) -> bool:
    """Whether a struct of this name needs quotes, to tell it from a word of the format."""
    return (
        name in ("void", "sampler", "ptr", "struct", "none", NO_INTERPOLATION)
        or name in DECLARATIONS
        or name in types.NUMERIC_TYPES
        or name in types.OPAQUE_TYPES
        or name in modes.MODES
        or name in QUALIFIERS
        or name in INTERPOLATIONS
        or name in MEMORY_QUALIFIERS
        or image_named(name) is not None
    )
