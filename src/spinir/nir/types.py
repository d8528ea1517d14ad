"""Types describe memory; shapes describe SSA values. Neither changes once it is built."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final, final

from spinir.nir.modes import Mode

if TYPE_CHECKING:
    from spinir.nir.constants import Constant
    from spinir.nir.decorations import Decoration

# Kinds of type. Those up to MATRIX hold numbers or booleans.
SCALAR: Final = 0
VECTOR: Final = 1
MATRIX: Final = 2
ARRAY: Final = 3
STRUCT: Final = 4
POINTER: Final = 5
IMAGE: Final = 6
SAMPLER: Final = 7
SAMPLED_IMAGE: Final = 8
OPAQUE: Final = 9  # cooperative matrices, ray queries and the like, told apart by name
VOID: Final = 10

# How the bits of a scalar are read. One bit each, so that a set of them is a mask.
BOOL: Final = 1
INT: Final = 2
UINT: Final = 4
FLOAT: Final = 8
BFLOAT: Final = 16
E4M3: Final = 32
E5M2: Final = 64
ANY_INT: Final = INT | UINT
ANY_FLOAT: Final = FLOAT | BFLOAT | E4M3 | E5M2
ANY_BASE: Final = BOOL | ANY_INT | ANY_FLOAT

VECTOR_SIZES: Final = (2, 3, 4, 8, 16)


@final
class Shape:
    """The size of an SSA value. Shapes are interned, so `is` compares them.

    A value of an opaque type has no bits to speak of, and carries that type instead.
    """

    def __init__(self, bits: int, components: int, columns: int, opaque: Type | None) -> None:
        self.bits = bits
        self.components = components
        self.columns = columns
        self.opaque = opaque

    def __repr__(self) -> str:
        if self.opaque is not None:
            return self.opaque.name
        if self.columns > 1:
            return f"{self.bits}x{self.components}x{self.columns}"
        return f"{self.bits}x{self.components}" if self.components > 1 else str(self.bits)


_SHAPES: Final[dict[int, Shape]] = {}


def shape_of(bits: int, components: int = 1, columns: int = 1) -> Shape:
    key = bits << 16 | components << 8 | columns
    shape = _SHAPES.get(key)
    if shape is None:
        shape = _SHAPES.setdefault(key, Shape(bits, components, columns, None))
    return shape


NO_VALUE: Final = shape_of(0, 0)
SHAPE_1: Final = shape_of(1)
SHAPE_32: Final = shape_of(32)
SHAPE_64: Final = shape_of(64)


def pointer_shape(mode: Mode) -> Shape:
    return SHAPE_64 if mode.pointer_bits == 64 else SHAPE_32


@final
class Member:
    """A field of a struct. Its offset and matrix layout are among its decorations."""

    def __init__(self, name: str, type: Type, decorations: list[Decoration]) -> None:
        self.name = name
        self.type = type
        self.decorations = decorations


@final
class ImageInfo:
    """The operands of OpTypeImage. `dim`, `format` and `access` are SPIR-V's names."""

    def __init__(
        self,
        dim: str,
        depth: int = 0,
        arrayed: bool = False,
        multisampled: bool = False,
        sampled: int = 1,
        format: str = "Unknown",
        access: str = "",
    ) -> None:
        self.dim = dim
        self.depth = depth
        self.arrayed = arrayed
        self.multisampled = multisampled
        self.sampled = sampled
        self.format = format
        self.access = access

    @property
    def axes(self) -> int:
        """How many coordinates choose a texel within one layer."""
        return 1 if self.dim in ("1D", "Buffer") else 3 if self.dim in ("3D", "Cube") else 2


@final
class Type:
    """One class for all types; `kind` says which fields exist. Use the functions below to make one.

    Scalars, vectors and matrices are interned. Compare other types with `matches`.
    """

    element: Type  # a vector's scalar, a matrix's column, what a pointer points at, a texel...
    members: list[Member]  # STRUCT
    mode: Mode  # POINTER
    image: ImageInfo  # IMAGE, SAMPLED_IMAGE
    parameters: list[Constant]  # OPAQUE

    def __init__(self, kind: int, shape: Shape, name: str = "") -> None:
        self.kind = kind
        self.shape = shape  # of the value that a load gives; NO_VALUE for structs and arrays
        self.name = name
        self.base = 0  # of a scalar, vector or matrix
        self.length = 0  # how many parts an index can choose from; 0 for a runtime array
        self.symbolic_length: Constant | None = None  # `length` is then its default
        self.stride = 0  # ArrayStride, of an array or a pointer
        self.depth = 0  # how many arrays and structs nest here
        self.decorations: list[Decoration] = []

    def part(self, index: int) -> Type:
        """The type of a member, an element, a column or a component."""
        return self.members[index].type if self.kind == STRUCT else self.element

    @property
    def is_aggregate(self) -> bool:
        return self.kind in (ARRAY, STRUCT)

    @property
    def is_handle(self) -> bool:
        """Whether a value of this type is a deref of the descriptor that it names."""
        return IMAGE <= self.kind <= SAMPLED_IMAGE

    @property
    def is_runtime_array(self) -> bool:
        return self.kind == ARRAY and self.length == 0 and self.symbolic_length is None

    def without_arrays(self) -> Type:
        inner = self
        while inner.kind == ARRAY:
            inner = inner.element
        return inner

    def __repr__(self) -> str:
        from spinir.nir.text.names import type_text

        return type_text(self)


VOID_TYPE: Final = Type(VOID, NO_VALUE, "void")
SAMPLER_TYPE: Final = Type(SAMPLER, SHAPE_32, "sampler")

# Every scalar: base, bits, GLSL's name, and the prefix of its vectors and matrices.
_SCALARS: Final = [
    (BOOL, 1, "bool", "b"),
    (INT, 8, "int8_t", "i8"),
    (INT, 16, "int16_t", "i16"),
    (INT, 32, "int", "i"),
    (INT, 64, "int64_t", "i64"),
    (UINT, 8, "uint8_t", "u8"),
    (UINT, 16, "uint16_t", "u16"),
    (UINT, 32, "uint", "u"),
    (UINT, 64, "uint64_t", "u64"),
    (FLOAT, 16, "float16_t", "f16"),
    (FLOAT, 32, "float", ""),
    (FLOAT, 64, "double", "d"),
    (BFLOAT, 16, "bfloat16_t", "bf16"),
    (E4M3, 8, "floate4m3_t", "fe4m3"),
    (E5M2, 8, "floate5m2_t", "fe5m2"),
]
NUMERIC_TYPES: Final[dict[str, Type]] = {}
_NUMERIC: Final[dict[int, Type]] = {}


def _numeric_key(base: int, bits: int, components: int, columns: int) -> int:
    return base << 24 | bits << 16 | components << 8 | columns


def _declare(name: str, base: int, shape: Shape, element: Type | None) -> Type:
    kind = SCALAR if element is None else element.kind + 1
    made = Type(kind, shape, name)
    made.base = base
    if element is not None:
        made.element = element
        made.length = shape.columns if kind == MATRIX else shape.components
    NUMERIC_TYPES[name] = made
    _NUMERIC[_numeric_key(base, shape.bits, shape.components, shape.columns)] = made
    return made


def _declare_numeric_types() -> None:
    for base, bits, name, prefix in _SCALARS:
        scalar = _declare(name, base, shape_of(bits), None)
        for rows in VECTOR_SIZES:
            vector = _declare(f"{prefix}vec{rows}", base, shape_of(bits, rows), scalar)
            if base & ANY_FLOAT and rows <= 4:
                for columns in (2, 3, 4):
                    size = str(rows) if rows == columns else f"{columns}x{rows}"
                    _declare(f"{prefix}mat{size}", base, shape_of(bits, rows, columns), vector)


_declare_numeric_types()
BOOL_TYPE: Final = NUMERIC_TYPES["bool"]
INT_TYPE: Final = NUMERIC_TYPES["int"]
UINT_TYPE: Final = NUMERIC_TYPES["uint"]
FLOAT_TYPE: Final = NUMERIC_TYPES["float"]


def find_numeric(base: int, bits: int, components: int = 1, columns: int = 1) -> Type | None:
    """The scalar, vector or matrix of these dimensions, if there is one."""
    if bits > 64 or components > 16 or columns > 4:
        return None
    return _NUMERIC.get(_numeric_key(base, bits, components, columns))


def numeric(base: int, bits: int, components: int = 1, columns: int = 1) -> Type:
    return _NUMERIC[_numeric_key(base, bits, components, columns)]


def type_holding(shape: Shape) -> Type:
    """A type for a variable that is to hold values of this shape."""
    if shape.opaque is not None:
        return shape.opaque
    base = BOOL if shape.bits == 1 else FLOAT if shape.columns > 1 else UINT
    return numeric(base, shape.bits, shape.components, shape.columns)


def array(element: Type, length: int, stride: int = 0, symbolic: Constant | None = None) -> Type:
    made = Type(ARRAY, NO_VALUE)
    made.element = element
    made.length = length
    made.symbolic_length = symbolic
    made.stride = stride
    made.depth = element.depth + 1
    return made


def struct(name: str, members: list[Member], decorations: list[Decoration]) -> Type:
    made = Type(STRUCT, NO_VALUE, name)
    made.members = members
    made.length = len(members)
    made.decorations = decorations
    made.depth = 1
    for member in members:
        made.depth = max(made.depth, member.type.depth + 1)
    return made


def pointer(mode: Mode, pointee: Type, stride: int = 0) -> Type:
    """A pointer kept in memory or passed to a function. Void stands for an untyped pointee."""
    made = Type(POINTER, pointer_shape(mode))
    made.mode = mode
    made.element = pointee
    made.stride = stride
    return made


def image(texel: Type, info: ImageInfo) -> Type:
    made = Type(IMAGE, SHAPE_32)
    made.element = texel
    made.image = info
    return made


def sampled_image(texture: Type) -> Type:
    made = Type(SAMPLED_IMAGE, SHAPE_32)
    made.element = texture
    made.image = texture.image
    return made


def opaque(name: str, element: Type, parameters: list[Constant]) -> Type:
    """A type of `OPAQUE_TYPES`. `element` is void unless the type has components."""
    made = Type(OPAQUE, NO_VALUE, name)
    made.shape = Shape(0, 1, 1, made)
    made.element = element
    made.parameters = parameters
    return made


# The opaque types, and the SPIR-V instruction that declares each from its element and parameters.
COOPMAT: Final = "coopmat"  # parameters: scope, rows, columns, use
ANY_USE: Final = 0xFFFF  # that of a matrix of SPV_NV_cooperative_matrix, which has none
UNIFORM_BUFFER: Final = "uniformBuffer"  # these two are descriptors in a heap
STORAGE_BUFFER: Final = "storageBuffer"
NODE_PAYLOADS: Final = "NodePayloads"  # decorates an array that is OpTypeNodePayloadArrayAMDX
OPAQUE_TYPES: Final = {
    COOPMAT: "OpTypeCooperativeMatrixKHR",
    "tensorLayout": "OpTypeTensorLayoutNV",
    "tensorView": "OpTypeTensorViewNV",
    "accelerationStructure": "OpTypeAccelerationStructureKHR",
    "rayQuery": "OpTypeRayQueryKHR",
    "event": "OpTypeEvent",
    UNIFORM_BUFFER: "OpTypeBufferEXT",
    STORAGE_BUFFER: "OpTypeBufferEXT",
}


def matches(a: Type, b: Type) -> bool:
    """Whether one type can be copied to the other: alike but for names, layout and decorations."""
    return a is b or _matches(a, b, set())


def _matches(a: Type, b: Type, assumed: set[tuple[int, int]]) -> bool:
    if a is b:
        return True
    if a.kind != b.kind or a.kind <= MATRIX or a.length != b.length:
        return False
    if a.kind == STRUCT:
        # Remembering pairs keeps a struct that doubles at each level from taking 2^depth steps.
        if (id(a), id(b)) in assumed:
            return True
        assumed.add((id(a), id(b)))
        return all(_matches(a.part(i), b.part(i), assumed) for i in range(a.length))
    if a.kind == POINTER:
        return a.mode.storage_class == b.mode.storage_class
    if a.kind == OPAQUE and (a.name != b.name or _defaults(a) != _defaults(b)):
        return False
    if a.kind == IMAGE and (a.image.dim != b.image.dim or a.image.arrayed != b.image.arrayed):
        return False
    return _matches(a.element, b.element, assumed)


def _defaults(type: Type) -> list[int]:
    return [parameter.bits for parameter in type.parameters]


def same_shape(a: Shape, b: Shape) -> bool:
    return a is b or (a.opaque is not None and b.opaque is not None and matches(a.opaque, b.opaque))
