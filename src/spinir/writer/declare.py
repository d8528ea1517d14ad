"""Types, and the constants of those that are made of parts."""

from typing import Final

from spinir.errors import Unsupported
from spinir.limits import MAX_ID_BOUND
from spinir.nir import constants, decorations, modes, types
from spinir.nir.constants import Constant
from spinir.nir.decorations import Decoration
from spinir.nir.modes import Mode
from spinir.nir.types import Member, Type
from spinir.spirv import opcodes as spv
from spinir.writer import decorate, numbers, spellings
from spinir.writer.output import V1_4, V1_5, Declared, Output, enumerant

# Storage classes
INPUT: Final = 1
UNIFORM: Final = 2
OUTPUT: Final = 3
PRIVATE: Final = 6
FUNCTION: Final = 7
IMAGE: Final = 11
STORAGE_BUFFER: Final = 12
PHYSICAL: Final = 5349
UNSHARED: Final = (0, INPUT, OUTPUT, 9)  # with UniformConstant and PushConstant

_LAYOUT: Final = ("Offset", "MatrixStride", "RowMajor", "ColMajor")
_POINTER: Final = types.pointer(modes.FUNCTION_TEMP, types.VOID_TYPE)
_ADDRESS: Final = types.pointer(modes.GLOBAL, types.VOID_TYPE)
_STORAGE_CLASSES: Final[dict[Mode, int]] = {}


def type(out: Output, wanted: Type) -> Declared:
    if wanted.kind <= types.MATRIX:
        return numbers.numeric(out, wanted.base, wanted.shape)
    declared = out.types.get(wanted)
    if declared is None:
        out.open_types += 1
        declared = out.types[wanted] = _type(out, wanted)
        while out.open_types == 1 and out.forward_pointers:
            _complete_pointer(out)
        out.open_types -= 1
    return declared


def _type(out: Output, wanted: Type) -> Declared:
    kind = wanted.kind
    if kind == types.STRUCT:
        return _struct(out, wanted, [type(out, member.type) for member in wanted.members])
    if kind == types.ARRAY:
        return array(out, wanted, type(out, wanted.element), wanted.stride)
    if kind == types.POINTER:
        if wanted.mode is modes.GLOBAL and wanted.element.kind == types.STRUCT:
            return _forward_pointer(out, wanted)
        return pointer_into(out, wanted.mode, wanted.element, wanted.stride)
    if kind == types.IMAGE:
        return _image(out, wanted)
    if kind == types.SAMPLED_IMAGE:
        return sampled_image(out, type(out, wanted.element))
    if kind == types.OPAQUE:
        return _opaque(out, wanted)
    return _once(out, wanted, spv.OpTypeVoid if kind == types.VOID else spv.OpTypeSampler, [])


def _once(
    out: Output, wanted: Type, opcode: int, operands: list[int], extra: object = 0
) -> Declared:
    """Declare a type, unless there is one with these operands and the same `extra`."""
    key = (opcode, extra, tuple(operands))
    declared = out.types_by_key.get(key)
    if declared is None:
        declared = out.types_by_key[key] = Declared(out.new_id(), wanted)
        out.declarations.put_all(opcode, [declared.id] + operands)
    return declared


def _count(out: Output, constant: Constant) -> int:
    """An integer in a type, whose own type must not tell two such types apart."""
    if constant.symbolic or not constant.type.base & types.ANY_INT:
        return numbers.scalar(out, constant)
    return numbers.uint(out, constant.bits)


def array(out: Output, wanted: Type, element: Declared, stride: int) -> Declared:
    if wanted.is_runtime_array:
        opcode, operands = spv.OpTypeRuntimeArray, [element.id]
    elif wanted.symbolic_length is not None:
        opcode, operands = spv.OpTypeArray, [element.id, _count(out, wanted.symbolic_length)]
    else:
        shape = types.SHAPE_64 if wanted.length >> 32 else types.SHAPE_32
        length = numbers.literal(out, numbers.numeric(out, types.UINT, shape), wanted.length)
        opcode, operands = spv.OpTypeArray, [element.id, length]
    marks = [each for each in wanted.decorations if each.name != types.NODE_PAYLOADS]
    if len(marks) < len(wanted.decorations):
        opcode = spv.OpTypeNodePayloadArrayAMDX
    extra = (stride, decorate.key(out, marks)) if marks else stride
    first_new = out.bound
    declared = _once(out, wanted, opcode, operands, extra)
    if declared.id >= first_new:
        declared.element = element
        declared.is_external = element.is_external or (stride != 0 and out.version >= V1_5)
        if stride:
            decorate.mark(out, declared.id, "ArrayStride", stride)
        decorate.apply_all(out, declared.id, marks)
    return declared


def _struct(out: Output, wanted: Type, members: list[Declared]) -> Declared:
    key = _struct_key(out, wanted, members) if out.shares else None
    if key is not None and key in out.types_by_key:
        return out.types_by_key[key]
    declared = Declared(out.new_id(), wanted)
    declared.members = members
    if key is not None:
        out.types_by_key[key] = declared
    id = declared.id
    out.name(id, wanted.name)
    for decoration in wanted.decorations:
        if decoration.name == "BufferBlock" and out.version >= V1_4:
            decoration = Decoration("Block", [])
        decorate.apply(out, id, decoration)
    for index, member in enumerate(wanted.members):
        if member.name and not out.strip:
            out.names.put_name(spv.OpMemberName, id, index, member.name)
        declared.is_external |= members[index].is_external
        for decoration in member.decorations:
            decorate.apply(out, id, decoration, index)
            name = decoration.name
            declared.is_external |= name == "BuiltIn" or (out.version >= V1_5 and name in _LAYOUT)
    declared.is_external |= out.version >= V1_5 and decorations.has(wanted.decorations, "Block")
    out.declarations.put_all(spv.OpTypeStruct, [id] + [member.id for member in members])
    return declared


def _struct_key(out: Output, wanted: Type, members: list[Declared]) -> object:
    fields = [(each.name, decorate.key(out, each.decorations)) for each in wanted.members]
    return (wanted.name, decorate.key(out, wanted.decorations), tuple(fields), tuple(members))


def pair(out: Output, first: Declared, second: Declared) -> Declared:
    """The struct in which an instruction gives two results."""
    members = [Member("", first.type, []), Member("", second.type, [])]
    declared = _once(out, types.struct("", members, []), spv.OpTypeStruct, [first.id, second.id])
    declared.members = [first, second]
    return declared


def internal(out: Output, declared: Declared) -> Declared:
    """The same type without layout and built-ins, as Function and Private memory must have it."""
    if not declared.is_external:
        return declared
    key = ("internal", declared.id)
    if key not in out.types_by_key:
        old = declared.type
        if declared.kind == types.ARRAY:
            out.types_by_key[key] = array(out, old, internal(out, declared.element), 0)
        else:
            fields = [Member(each.name, each.type, _precision(each)) for each in old.members]
            members = [internal(out, member) for member in declared.members]
            out.types_by_key[key] = _struct(out, types.struct(old.name, fields, []), members)
    return out.types_by_key[key]


def _precision(member: Member) -> list[Decoration]:
    return [each for each in member.decorations if each.name == "RelaxedPrecision"]


def pointer_into(out: Output, mode: Mode, pointee: Type, stride: int = 0) -> Declared:
    storage_class = _STORAGE_CLASSES.get(mode, -1)
    if storage_class < 0:
        storage_class = _STORAGE_CLASSES[mode] = enumerant("StorageClass", mode.storage_class)
    if mode is modes.SSBO and out.version < V1_4:
        if decorations.has(pointee.without_arrays().decorations, "BufferBlock"):
            storage_class = UNIFORM
    element = type(out, pointee)
    if storage_class == FUNCTION or storage_class == PRIVATE:
        element = internal(out, element)
    return pointer(out, storage_class, element, stride)


def pointer(out: Output, storage_class: int, pointee: Declared, stride: int = 0) -> Declared:
    if pointee.kind == types.VOID and out.has("UntypedPointersKHR"):
        return untyped_pointer(out, storage_class, pointee, stride)
    declared = out.pointers.get(_pointer_key(storage_class, pointee, stride))
    if declared is None:
        declared = _new_pointer(out, storage_class, pointee.kind, stride)
        _point(out, declared, pointee)
    return declared


def _pointer_key(storage_class: int, pointee: Declared, stride: int) -> int:
    return (stride * 0x10000 + storage_class) * (MAX_ID_BOUND + 1) + pointee.id


def untyped_pointer(out: Output, storage_class: int, viewed: Declared, stride: int = 0) -> Declared:
    """The views of one untyped pointer type all have its id."""
    key = (spv.OpTypeUntypedPointerKHR, storage_class, stride)
    if key not in out.ids:
        id = out.ids[key] = out.new_id()
        out.declarations.put(spv.OpTypeUntypedPointerKHR, id, storage_class)
        if stride:
            decorate.mark(out, id, "ArrayStride", stride)
    view = out.types_by_key.get((key, viewed))
    if view is None:
        view = Declared(out.ids[key], _ADDRESS if storage_class == PHYSICAL else _POINTER)
        view.storage_class, view.stride, view.element = storage_class, stride, viewed
        view.is_untyped = True
        out.types_by_key[key, viewed] = view
    return view


def pointer_like(out: Output, model: Declared, pointee: Declared, stride: int) -> Declared:
    if model.is_untyped:
        return untyped_pointer(out, model.storage_class, pointee, stride)
    return pointer(out, model.storage_class, pointee, stride)


def _new_pointer(out: Output, storage_class: int, pointee_kind: int, stride: int) -> Declared:
    declared = Declared(out.new_id(), _ADDRESS if storage_class == PHYSICAL else _POINTER)
    declared.storage_class = storage_class
    declared.stride = stride
    if storage_class == PHYSICAL and pointee_kind == types.STRUCT:
        # Always, since spirv-val takes what any other pointer leads to for a part of its holder.
        out.declarations.put(spv.OpTypeForwardPointer, declared.id, PHYSICAL)
    return declared


def _point(out: Output, declared: Declared, pointee: Declared) -> None:
    declared.element = pointee
    out.pointers[_pointer_key(declared.storage_class, pointee, declared.stride)] = declared
    out.declarations.put(spv.OpTypePointer, declared.id, declared.storage_class, pointee.id)
    if declared.stride:
        decorate.mark(out, declared.id, "ArrayStride", declared.stride)


def _forward_pointer(out: Output, wanted: Type) -> Declared:
    """The struct may lead back here, so it waits until every type that is under way is done."""
    pointee = out.types.get(wanted.element)
    if pointee is not None:
        return pointer(out, PHYSICAL, pointee, wanted.stride)
    declared = _new_pointer(out, PHYSICAL, types.STRUCT, wanted.stride)
    out.forward_pointers.append((declared, wanted.element))
    return declared


def _complete_pointer(out: Output) -> None:
    declared, pointee = out.forward_pointers.pop()
    _point(out, declared, type(out, pointee))


def _image(out: Output, wanted: Type) -> Declared:
    info, texel = wanted.image, type(out, wanted.element)
    operands = [texel.id, enumerant("Dim", info.dim), info.depth, int(info.arrayed)]
    operands += [int(info.multisampled), info.sampled, enumerant("ImageFormat", info.format)]
    if info.access:
        operands.append(enumerant("AccessQualifier", info.access))
    declared = _once(out, wanted, spv.OpTypeImage, operands)
    declared.element = texel
    return declared


def sampled_image(out: Output, image: Declared) -> Declared:
    declared = _once(out, types.sampled_image(image.type), spv.OpTypeSampledImage, [image.id])
    declared.element = image
    return declared


def _opaque(out: Output, wanted: Type) -> Declared:
    element = type(out, wanted.element)
    operands = [] if element.kind == types.VOID else [element.id]
    operands += [_count(out, parameter) for parameter in wanted.parameters]
    opcode = spellings.instruction(types.OPAQUE_TYPES[wanted.name]).opcode
    if is_nv_matrix(wanted):
        opcode, operands = spv.OpTypeCooperativeMatrixNV, operands[:-1]
    elif opcode == spv.OpTypeBufferEXT:
        operands = [UNIFORM if wanted.name == types.UNIFORM_BUFFER else STORAGE_BUFFER]
    declared = _once(out, wanted, opcode, operands)
    declared.element = element
    return declared


def is_nv_matrix(matrix: Type) -> bool:
    return matrix.name == types.COOPMAT and matrix.parameters[3].bits == types.ANY_USE


def size_of(out: Output, constant: Constant) -> int:
    result, subject = type(out, constant.type), type(out, constant.subject)
    if subject.type.name != types.COOPMAT:
        return numbers.once(out, spv.OpConstantSizeOfEXT, result, [subject.id])
    operands = [matrix_length_opcode(subject.type), subject.id]
    return numbers.once(out, spv.OpSpecConstantOp, result, operands)


def matrix_length_opcode(matrix: Type) -> int:
    is_nv = is_nv_matrix(matrix)
    return spv.OpCooperativeMatrixLengthNV if is_nv else spv.OpCooperativeMatrixLengthKHR


def function_type(out: Output, result: Declared, parameters: list[Declared]) -> int:
    operands = [result.id] + [parameter.id for parameter in parameters]
    return _once(out, types.VOID_TYPE, spv.OpTypeFunction, operands).id


def constant(out: Output, value: Constant, declared: Declared) -> int:
    """A constant as this type, which may differ from its own in layout."""
    if value.kind == constants.UNDEFINED:
        return numbers.undefined(out, declared)
    if declared.kind == types.SCALAR:
        return numbers.scalar(out, value)
    if value.kind == constants.NULL:
        return numbers.once(out, spv.OpConstantNull, declared, [])
    if declared.kind <= types.MATRIX and not value.symbolic:
        return numbers.literal(out, declared, value.packed())
    key = (value, declared.id)
    if key not in out.ids:
        out.ids[key] = _composite(out, value, declared)
    return out.ids[key]


def _composite(out: Output, value: Constant, declared: Declared) -> int:
    opcode = spv.OpSpecConstantComposite if value.symbolic else spv.OpConstantComposite
    count = value.length
    if declared.kind == types.OPAQUE:
        count = 1
    elif value.kind == constants.SPLAT and out.has("ReplicatedCompositesEXT"):
        count, opcode = 1, spv.OpConstantCompositeReplicateEXT
        if value.symbolic:
            opcode = spv.OpSpecConstantCompositeReplicateEXT
    elif count >> 16:
        raise Unsupported(f"error: SPIR-V cannot list the {count:,} parts of a constant")
    parts = [constant(out, value.part(index), declared.part(index)) for index in range(count)]
    return numbers.once(out, opcode, declared, parts)
