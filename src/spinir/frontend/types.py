"""Type declarations."""

from typing import Final

from spinir.frontend.entities import FunctionType
from spinir.frontend.kernel_layout import kernel_stride
from spinir.frontend.reader import Reader, handle_mode, member_key
from spinir.limits import MAX_TYPE_DEPTH
from spinir.nir import decorations, modes, types
from spinir.nir.arithmetic import signed
from spinir.nir.modes import Mode
from spinir.nir.types import ImageInfo, Member, Type
from spinir.spirv import grammar, opcodes

_ENCODINGS: Final = {
    "BFloat16KHR": types.BFLOAT,
    "Float8E4M3EXT": types.E4M3,
    "Float8E5M2EXT": types.E5M2,
}
_OPAQUE_NAMES: Final = {spirv: name for name, spirv in types.OPAQUE_TYPES.items()}
del _OPAQUE_NAMES["OpTypeBufferEXT"]  # which declares two
_MODES: Final = {mode.storage_class: mode for mode in reversed(modes.MODES.values())}
_MODES["CrossWorkgroup"] = modes.GLOBAL
_MODES_SEEN: Final[dict[int, Mode]] = {}


def declare(r: Reader) -> bool:
    """Read the instruction at hand if it declares a type."""
    opcode = r.opcode
    if opcode == opcodes.OpTypePointer:
        declare_pointer(r, r.type(3))
    elif opcode == opcodes.OpTypeForwardPointer:
        mode = pointer_mode(r, 2, types.VOID_TYPE)
        known = r.entity(1)
        if not isinstance(known, Type) or known.kind != types.POINTER:  # it may be said again
            r.entities[r.new_id(1)] = types.pointer(mode, types.VOID_TYPE)
    elif opcode == opcodes.OpTypeFunction:
        parameters = [_data_type(r, position) for position in range(3, r.count)]
        r.entities[r.new_id(1)] = FunctionType(r.type(2), parameters)
    else:
        made = _type(r, opcode)
        if made is None:
            return False
        if made.depth > MAX_TYPE_DEPTH:
            r.lack(f"structs and arrays nest more than {MAX_TYPE_DEPTH} deep")
        r.entities[r.new_id(1)] = made
    return True


def _type(r: Reader, opcode: int) -> Type | None:
    if opcode == opcodes.OpTypeArray or opcode == opcodes.OpTypeRuntimeArray:
        array = _array(r)
        for decoration in r.decorations_of(r.id(1)):
            if decoration.name == "UTFEncodedKHR":
                array.decorations = [decoration]
        return array
    if opcode == opcodes.OpTypeStruct:
        return _struct(r)
    if opcode == opcodes.OpTypeVoid:
        return types.VOID_TYPE
    if opcode == opcodes.OpTypeBool:
        return types.BOOL_TYPE
    if opcode == opcodes.OpTypeInt:
        return _numeric(r, types.INT if r.word(3) else types.UINT, r.word(2), 1, 1)
    if opcode == opcodes.OpTypeFloat:
        base = _ENCODINGS.get(r.enumerant("FPEncoding", 3).name, 0) if r.count > 3 else types.FLOAT
        return _numeric(r, base, r.word(2), 1, 1)
    if opcode == opcodes.OpTypeVector or opcode == opcodes.OpTypeMatrix:
        return _vector_or_matrix(r)
    if opcode == opcodes.OpTypeImage:
        return _image(r)
    if opcode == opcodes.OpTypeSampler:
        return types.SAMPLER_TYPE
    if opcode == opcodes.OpTypeSampledImage:
        if r.type(2).kind != types.IMAGE:
            r.wrong_kind(2, "an image type")
        return types.sampled_image(r.type(2))
    info = grammar.instruction(opcode)
    return _opaque(r, info) if info is not None and info.name in _OPAQUE_NAMES else None


def _numeric(r: Reader, base: int, bits: int, components: int, columns: int) -> Type:
    found = types.find_numeric(base, bits, components, columns)
    if found is None:
        r.fail("there is no numeric type of this kind and size")
    return found


def _vector_or_matrix(r: Reader) -> Type:
    element, length = r.type(2), r.word(3)
    is_vector = r.opcode == opcodes.OpTypeVector
    if element.kind != (types.SCALAR if is_vector else types.VECTOR):
        r.wrong_kind(2, "a scalar type" if is_vector else "a vector type")
    if length < 2:
        r.fail(f"{r.title} needs a length of at least 2")
    if is_vector:
        return _numeric(r, element.base, element.shape.bits, length, 1)
    return _numeric(r, element.base, element.shape.bits, element.length, length)


def _data_type(r: Reader, position: int) -> Type:
    found = r.type(position)
    if found.kind == types.VOID:
        r.wrong_kind(position, "a type that has values")
    return found


def _stride(r: Reader) -> int:
    found = r.find_decorations(r.id(1))
    return 0 if found is None else decorations.number(found, "ArrayStride", 0)


def _array(r: Reader) -> Type:
    element = _data_type(r, 2)
    if r.opcode == opcodes.OpTypeRuntimeArray:
        return types.array(element, 0, _stride(r))
    size = r.constant(3)
    if size.type.kind != types.SCALAR or not size.type.base & types.ANY_INT:
        r.wrong_type(3, "an integer scalar")
    length = signed(size.type.shape.bits, size.bits) if size.type.base == types.INT else size.bits
    if size.symbolic:
        # A default may be nonsense, so long as the host sets something better.
        return types.array(element, max(length, 0), _stride(r), size)
    if length < 1:
        r.fail(f"an array cannot have a length of {length}")
    return types.array(element, length, _stride(r))


def _struct(r: Reader) -> Type:
    id = r.id(1)
    members: list[Member] = []
    for position in range(2, r.count):
        key = member_key(id, position - 2)
        found = r.member_decorations.get(key)
        name = r.member_names.get(key, "") if r.member_names else ""
        members.append(Member(name, _data_type(r, position), [] if found is None else found))
    return types.struct(r.names.get(id, ""), members, r.decorations_of(id))


def _mode(r: Reader, position: int) -> Mode:
    mode = _MODES_SEEN.get(r.word(position))
    if mode is None:
        name = r.enumerant("StorageClass", position).name
        if name not in _MODES:
            r.refuse(f"the storage class {name}")
        mode = _MODES_SEEN[r.word(position)] = _MODES[name]
    return mode


def pointer_mode(r: Reader, position: int, pointee: Type) -> Mode:
    """The mode of the storage class at `position`, which may hang on what is kept there."""
    mode = _mode(r, position)
    if mode is modes.UNIFORM:
        inner = pointee.without_arrays()
        if r.is_kernel and not inner.is_handle:
            return modes.CONSTANT
        return modes.HEAP if inner.kind == types.VOID else handle_mode(inner)
    if mode is modes.UBO and decorations.has(pointee.without_arrays().decorations, "BufferBlock"):
        return modes.SSBO
    return mode


def declare_pointer(r: Reader, pointee: Type) -> None:
    mode = pointer_mode(r, 2, pointee)
    stride = _stride(r) or (kernel_stride(r, pointee) if r.is_kernel else 0)
    forward = r.entity(1)
    if isinstance(forward, Type) and forward.kind == types.POINTER:
        if forward.element.kind != types.VOID or forward.mode is not mode:
            r.fail("OpTypePointer does not agree with its OpTypeForwardPointer")
        if pointee.without_arrays().kind != types.STRUCT and _leads_to(pointee, forward):
            r.fail("a pointer type can only lead back to itself through a struct")
        forward.element = pointee
        forward.stride = stride
        return
    made = types.pointer(mode, pointee, stride)
    if pointee.kind == types.POINTER or pointee.kind == types.ARRAY:
        made.depth = pointee.depth + 1
        if made.depth > MAX_TYPE_DEPTH:
            r.lack(f"pointers and arrays nest more than {MAX_TYPE_DEPTH} deep")
    r.entities[r.new_id(1)] = made


def _leads_to(start: Type, pointer: Type) -> bool:
    while start is not pointer and (start.kind == types.POINTER or start.kind == types.ARRAY):
        start = start.element
    return start is pointer


def _image(r: Reader) -> Type:
    texel = r.type(2)
    if texel.kind != types.VOID and (texel.kind != types.SCALAR or texel.base == types.BOOL):
        r.wrong_kind(2, "a numeric scalar type")
    if r.word(4) > 2 or r.word(5) > 1 or r.word(6) > 1 or r.word(7) > 2:
        r.fail("an image's Depth, Arrayed, MS or Sampled operand is out of range")
    dim, format = r.enumerant("Dim", 3).name, r.enumerant("ImageFormat", 8).name
    access = r.enumerant("AccessQualifier", 9).name if r.count > 9 else ""
    info = ImageInfo(dim, r.word(4), r.word(5) == 1, r.word(6) == 1, r.word(7), format, access)
    return types.image(texel, info)


def _opaque(r: Reader, info: grammar.InstructionInfo) -> Type:
    name = _OPAQUE_NAMES[info.name]
    element, first = types.VOID_TYPE, 2
    if name == types.COOPMAT:
        element, first = r.type(2), 3
        if element.kind != types.SCALAR or element.base == types.BOOL:
            r.wrong_kind(2, "a numeric scalar type")
    required = sum([1 for operand in info.operands if not operand.quantifier])
    r.word(1 + required)
    if required == len(info.operands):
        r.end_at(2 + required)
    for position in range(first, r.count):
        if r.constant(position).type.kind != types.SCALAR:
            r.wrong_type(position, "a scalar")
    return types.opaque(name, element, [r.constant(position) for position in range(first, r.count)])


def require_sized(r: Reader, type: Type) -> None:
    """Refuse to copy or to allocate what ends in a runtime array."""
    while type.kind == types.STRUCT and type.length > 0:
        type = type.part(type.length - 1)
    if type.is_runtime_array or type.kind == types.VOID:
        r.fail(f"{r.title} needs a type that has a size")
