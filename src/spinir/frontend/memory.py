"""Variables, access chains, loads, stores and copies."""

from typing import Final

from mypy_extensions import i64

from spinir.frontend import aggregates
from spinir.frontend.reader import Reader, typed
from spinir.frontend.types import require_sized
from spinir.nir import ir, modes, op, types
from spinir.nir.aliasing import is_read_only
from spinir.nir.constants import Constant
from spinir.nir.ir import Instr, Variable
from spinir.nir.modes import Mode
from spinir.nir.types import Type
from spinir.spirv import opcodes

_SECOND_CLASSES: Final = {
    modes.SSBO: "Uniform",
    modes.GLOBAL: "CrossWorkgroup",
    modes.CONSTANT: "UniformConstant",
}


def _variable(r: Reader, pointer: Type, initializer: i64) -> Variable:
    """`initializer` is the position of the optional last operand."""
    if pointer.kind != types.POINTER or pointer.element.kind == types.VOID:
        r.wrong_result("a pointer")
    r.end_at(initializer + 1)
    id = r.id(2)
    variable = Variable(r.names.get(id, ""), pointer.element, pointer.mode)
    found = r.find_decorations(id)
    if found is not None:
        variable.decorations = found.copy()
    if r.count > initializer:
        r.expect(initializer, variable.type)
    return variable


def declare_global(r: Reader, pointer: Type, initializer: i64) -> Variable:
    variable = _variable(r, pointer, initializer)
    mode = variable.mode
    stated = r.enumerant("StorageClass", 3).name
    if stated != mode.storage_class and stated != _SECOND_CLASSES.get(mode):
        r.fail(f"the variable is in {stated}, but its type points to {mode.storage_class}")
    if stated in ("Function", "PhysicalStorageBuffer", "Image", "Generic"):
        r.fail(f"a variable outside functions cannot be in {stated}")
    if r.count > initializer:
        other = r.entity(initializer)
        if isinstance(other, Variable) and r.type_of(initializer).kind == types.SAMPLER:
            variable.decorations += other.decorations  # a literal sampler
        elif isinstance(other, Variable) and not r.address_bits:
            r.pointer_initializers[r.id(2)] = r.id(initializer)
        else:
            variable.initializer = r.constant(initializer)
    r.define_entity(variable, r.type())
    return variable


def declare_local(r: Reader) -> None:
    pointer = r.type()
    if pointer.kind == types.POINTER and pointer.element.kind == types.VOID:
        return  # it holds the result of a void function for some front ends, and has no uses
    add_local(r, pointer, 4)


def add_local(r: Reader, pointer: Type, initializer: i64) -> None:
    variable = _variable(r, pointer, initializer)
    if variable.mode is not modes.FUNCTION_TEMP:
        r.fail("a variable in a function must be in the storage class Function")
    if variable.type.is_aggregate:
        require_sized(r, variable.type)
    r.b.function.locals.append(variable)
    deref = r.b.deref_var(variable)
    r.define(deref, pointer if initializer == 4 else r.type())
    if r.count > initializer:
        aggregates.store(r, deref, aggregates.operand(r, initializer))


def access_chain(r: Reader) -> None:
    b, result, deref = r.b, r.type(), r.pointer(3)
    first: i64 = 4
    if r.opcode == opcodes.OpPtrAccessChain or r.opcode == opcodes.OpInBoundsPtrAccessChain:
        start = b.deref_cast(deref, deref.type, deref.mode, r.type_of(3).stride)
        deref = b.deref_ptr_as_array(start, r.numbers(4, types.ANY_INT, 1))
        first = 5
    for position in range(first, r.count):
        deref = step(r, deref, position)
        if r.opcode == opcodes.OpInBoundsAccessChain:
            deref.flags |= ir.IN_BOUNDS
    if result.kind != types.POINTER or (
        result.element is not deref.type and not types.matches(result.element, deref.type)
    ):
        r.wrong_result(f"a pointer to {deref.type!r}")
    if result.mode is not deref.mode and not _is_one_class(result.mode, deref.mode):
        r.wrong_result(f"a pointer into {deref.mode.storage_class}")
    r.define(deref, result)


def _is_one_class(declared: Mode, found: Mode) -> bool:
    """A Uniform pointer's type does not always show that it leads into a BufferBlock."""
    if declared.storage_class == found.storage_class:
        return True
    return declared in (modes.UBO, modes.SSBO) and found in (modes.UBO, modes.SSBO)


def step(r: Reader, parent: Instr, position: i64) -> Instr:
    type = parent.type
    if type.kind == types.STRUCT:
        member = r.entity(position)
        if not isinstance(member, Constant) or member.symbolic:
            r.wrong_kind(position, "a plain constant to choose a struct's member")
        if member.type.kind != types.SCALAR or not member.type.base & types.ANY_INT:
            r.wrong_type(position, "an integer scalar")
        if member.bits >= type.length:
            r.fail(f"member {member.bits} is out of range for {type!r}", position)
        return r.b.deref_struct(parent, member.bits)
    if type.kind == types.SCALAR or (
        type.kind > types.ARRAY and (type.kind != types.OPAQUE or type.element.kind == types.VOID)
    ):
        r.fail(f"{r.title} has too many indices: {type!r} has no parts", position)
    index = r.numbers(position, types.ANY_INT, 1)
    deref = r.b.deref_array(parent, index)
    deref.flags = index.flags & ir.NON_UNIFORM  # the index may be optimised away
    return deref


def read_access(r: Reader, instr: Instr, position: int) -> int:
    """Put the memory operands at `position`, if any, on `instr`. Return the position after them."""
    if position >= r.count:
        return position
    after = position + 1
    for operand in r.mask("MemoryAccess", position):
        name = operand.name
        if name == "Volatile":
            instr.flags |= ir.VOLATILE
        elif name == "Nontemporal":
            instr.flags |= ir.NONTEMPORAL
        elif name == "NonPrivatePointer":
            instr.flags |= ir.NON_PRIVATE
        elif name == "Aligned":
            instr.imm = min(instr.imm, r.word(after)) or r.word(after)
        elif name == "MakePointerAvailable":
            instr.set_attrs({"make_available": r.scope(after)})
        elif name == "MakePointerVisible":
            instr.set_attrs({"make_visible": r.scope(after)})
        else:
            r.refuse(f"the memory operand {name}")
        after += len(operand.parameters)
    return after


def recast(r: Reader, deref: Instr, type: Type) -> Instr:
    cast = r.b.deref_cast(deref, type, deref.mode)
    cast.flags = deref.flags & ir.NON_UNIFORM
    return cast


def viewed(r: Reader, position: i64, type: Type) -> Instr:
    """A pointer, which is taken to lead to this type if it is untyped."""
    deref = r.pointer(position)
    if deref.type is type or r.type_of(position).element.kind != types.VOID:
        return deref
    return recast(r, deref, type)


def load(r: Reader) -> None:
    result, deref = r.type(), r.pointer(3)
    if result is not deref.type:
        deref = viewed(r, 3, result)
        r.expect_result(deref.type)
    if result.kind <= types.MATRIX:
        instr = r.b.load_deref(deref)
        if r.count > 4:
            r.end_at(read_access(r, instr, 4))
        r.define(instr, result)
    elif result.kind == types.VOID:
        r.wrong_result("a value")
    elif (result.is_handle or (result.is_aggregate and r.count == 4)) and is_read_only(deref):
        aggregates.define(r, aggregates.load(r, deref), result)
    elif result.is_aggregate:
        place = aggregates.temporary(r, "tmp", result)
        r.end_at(read_access(r, r.b.copy_deref(place, deref), 4))
        aggregates.define(r, aggregates.at_place(r, place), result)
    else:
        instr = r.b.load_deref(deref)
        r.end_at(read_access(r, instr, 4))
        r.define(typed(r.b, instr, result), result)


def writable(r: Reader, position: i64) -> Instr:
    deref = r.pointer(position)
    # Compilers of HLSL assign descriptors to one another, and leave it to be legalised.
    if is_read_only(deref) and not deref.type.without_arrays().is_handle:
        r.fail(
            f"{r.title} cannot write to {deref.mode.storage_class}, which is read-only", position
        )
    return deref


def store(r: Reader) -> None:
    deref = writable(r, 1)
    if r.type_of(2) is not deref.type:
        deref = viewed(r, 1, r.type_of(2))
        r.expect(2, deref.type)
    if deref.type.kind <= types.MATRIX:
        instr: Instr | None = r.b.store_deref(deref, r.value(2))
    else:
        instr = aggregates.store(r, deref, aggregates.operand(r, 2), whole=r.count > 3)
    if r.count > 3 and instr is not None:
        r.end_at(read_access(r, instr, 3))


def copy_memory(r: Reader) -> None:
    target, source = writable(r, 1), r.pointer(2)
    type = source.type if r.type_of(1).element.kind == types.VOID else target.type
    target, source = viewed(r, 1, type), viewed(r, 2, type)
    if not types.matches(target.type, source.type):
        r.wrong_type(2, f"a pointer to {target.type!r}")
    require_sized(r, target.type)
    instr = r.b.copy_deref(target, source)
    r.end_at(read_access(r, instr, read_access(r, instr, 3)))


def array_length(r: Reader) -> None:
    define_length(r, r.pointer(3), 3)


def define_length(r: Reader, block: Instr, position: i64) -> None:
    """`position` is that of the block, and the member follows it."""
    result, type, member = r.type(), block.type, r.word(position + 1)
    if type.kind != types.STRUCT or member >= type.length or not type.part(member).is_runtime_array:
        r.wrong_type(position, f"a pointer to a struct whose member {member} is a runtime array")
    _require_scalar(r, result, types.ANY_INT)
    array = r.b.deref_struct(block, member)
    r.define(r.b.emit(op.deref_buffer_array_length, [array], result.shape), result)


def compare_pointers(r: Reader) -> None:
    result, a, b = r.type(), r.pointer(3), r.pointer(4)
    if a.shape is not b.shape:
        r.wrong_type(4, repr(r.type_of(3)))
    if r.opcode == opcodes.OpPtrDiff:
        _require_scalar(r, result, types.ANY_INT)
        is_untyped = r.type_of(3).element.kind == types.VOID  # then it counts bytes
        start = r.b.deref_cast(a, r.type_of(3).element if is_untyped else a.type, a.mode)
        start.imm = 1 if is_untyped else r.type_of(3).stride
        r.define(r.b.emit(op.deref_ptr_diff, [start, b], result.shape), result)
    else:
        r.expect_result(types.BOOL_TYPE)
        r.define(r.b.emit(op.ieq if r.opcode == opcodes.OpPtrEqual else op.ine, [a, b]), result)


def _require_scalar(r: Reader, result: Type, bases: int) -> None:
    if result.kind != types.SCALAR or not result.base & bases:
        r.wrong_result("an integer scalar")
