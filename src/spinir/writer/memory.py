"""Access chains, loads, stores and copies."""

from typing import Final

from spinir.nir import constants, ir, modes, op, opcode, types
from spinir.nir.constants import Constant
from spinir.nir.ir import Instr
from spinir.spirv import opcodes as spv
from spinir.writer import declare, numbers, tabled
from spinir.writer.output import V1_4, Declared
from spinir.writer.values import Value
from spinir.writer.writer import Writer

# Bits of MemoryAccess
_VOLATILE: Final = 1
_ALIGNED: Final = 2
_NONTEMPORAL: Final = 4
_AVAILABLE: Final = 8
_VISIBLE: Final = 16
_NON_PRIVATE: Final = 32

_UNTYPED_CHAINS: Final = {
    spv.OpAccessChain: spv.OpUntypedAccessChainKHR,
    spv.OpInBoundsAccessChain: spv.OpUntypedInBoundsAccessChainKHR,
    spv.OpPtrAccessChain: spv.OpUntypedPtrAccessChainKHR,
}


def deref(w: Writer, instr: Instr) -> None:
    if instr.op is op.deref_var:
        place = w.place(instr.var)
        w.alias(instr, place.type, place.id)
        w.values[instr.index].is_non_uniform = instr.flags & ir.NON_UNIFORM != 0
    elif instr.op is op.deref_cast:
        _cast(w, instr)
    else:
        _access_chain(w, instr)


def _cast(w: Writer, instr: Instr) -> None:
    """Only addresses and untyped pointers are really cast. The rest have their types already."""
    source = instr.a
    is_constant = source.op.kind == opcode.LOAD_CONST or source.op.kind == opcode.UNDEF
    if instr.mode is modes.GLOBAL or is_constant or w.value(source).type.kind <= types.MATRIX:
        type = declare.pointer_into(w.out, instr.mode, instr.type, instr.imm)
        if is_constant and instr.type.is_handle:
            type = type.element
    else:
        type = w.value(source).type
        if type.kind == types.POINTER and w.out.has("UntypedPointersKHR"):
            type = _viewed(w, instr, type)
    w.alias(instr, type, w.operand(source, type))
    is_non_uniform = not is_constant and w.values[source.index].is_non_uniform
    w.values[instr.index].is_non_uniform = is_non_uniform or instr.flags & ir.NON_UNIFORM != 0


def _viewed(w: Writer, cast: Instr, old: Declared) -> Declared:
    """The type of a pointer that a cast may be taking to lead to something else."""
    pointee = declare.pointer_into(w.out, cast.mode, cast.type).element
    if not old.is_untyped:
        is_retyped = cast.type.is_handle and old.element.type.is_handle  # the image of a sampler
        is_laid_out = cast.mode in modes.LAID_OUT
        if pointee is old.element or is_retyped:
            return old
        if not is_laid_out and types.matches(cast.type, old.element.type):
            return old
    return declare.untyped_pointer(w.out, old.storage_class, pointee, cast.imm or old.stride)


def _access_chain(w: Writer, last: Instr) -> None:
    """One instruction for all the steps since the last deref that has been written."""
    steps, start = [last], last.a
    while steps[-1].op is not op.deref_ptr_as_array and w.values[start.index].id == 0:
        if start.op is op.deref_var or start.op is op.deref_cast:
            break
        steps.append(start)
        start = start.a
    base = w.value(start)
    operands, pointee, stride = [base.id], base.type.element, 0
    any_flags, all_flags = 0, ir.IN_BOUNDS
    for step in reversed(steps):
        any_flags |= step.flags
        all_flags &= step.flags
        if step.op is op.deref_struct:
            operands.append(numbers.uint(w.out, step.imm))
            pointee = pointee.members[step.imm]
            continue
        any_flags |= step.b.flags
        operands.append(w.any_of(step.b, types.ANY_INT))
        if step.op is op.deref_array:
            pointee = pointee.element
        else:
            strided = _with_stride(w, start)
            operands[0], stride = w.operand(start, strided), strided.stride if step is last else 0
    opcode = spv.OpInBoundsAccessChain if all_flags else spv.OpAccessChain
    if steps[-1].op is op.deref_ptr_as_array:
        opcode = spv.OpPtrAccessChain
    if base.type.is_untyped:
        opcode, operands = _UNTYPED_CHAINS[opcode], [base.type.element.id] + operands
    type = declare.pointer_like(w.out, base.type, pointee, stride)
    id = w.add_all(opcode, type, operands)
    w.alias(last, type, id)
    if any_flags & ir.NON_UNIFORM or base.is_non_uniform:
        w.mark_non_uniform(last, id)


def _with_stride(w: Writer, pointer: Instr) -> Declared:
    """The type that a pointer needs in order to be stepped."""
    type = w.value(pointer).type
    while pointer.op is op.deref_ptr_as_array:
        pointer = pointer.a
    stride = pointer.imm if pointer.op is op.deref_cast else type.stride
    return declare.pointer_like(w.out, type, type.element, stride)


def access(w: Writer, instr: Instr, pointer: Declared, writes: bool) -> list[int]:
    """The memory operands of an instruction, for one of its pointers. The mask comes first."""
    flags, storage_class = instr.flags, pointer.storage_class
    words = [0]
    if flags & ir.VOLATILE:
        words[0] |= _VOLATILE
    if flags & ir.NONTEMPORAL:
        words[0] |= _NONTEMPORAL
    is_own = storage_class == declare.FUNCTION or storage_class == declare.PRIVATE
    if storage_class == declare.PHYSICAL or (instr.imm and not is_own):
        words[0] |= _ALIGNED
        words.append(instr.imm or _alignment(pointer.element))
    if is_own or storage_class in declare.UNSHARED:
        return words
    scope = instr.attr("make_available" if writes else "make_visible")
    if scope:
        words[0] |= _AVAILABLE if writes else _VISIBLE
        words.append(tabled.scope(w, scope))
    if scope or flags & ir.NON_PRIVATE:
        words[0] |= _NON_PRIVATE
    return words


def _alignment(type: Declared) -> int:
    """That of the largest scalar, which every valid address has."""
    if type.kind == types.STRUCT:
        return max([_alignment(member) for member in set(type.members)], default=1)
    if type.kind == types.ARRAY or type.kind == types.OPAQUE:
        return _alignment(type.element)
    return max(type.shape.bits // 8, 1)


def _is_plain(instr: Instr, pointer: Value) -> bool:
    if instr.flags & ir.ACCESS or instr.imm or instr.has_attrs:
        return False
    return pointer.type.storage_class != declare.PHYSICAL


def _load(w: Writer, instr: Instr, pointer: Value) -> int:
    type = pointer.type.element
    if _is_plain(instr, pointer):
        return w.add(spv.OpLoad, type, pointer.id)
    operands = access(w, instr, pointer.type, False)
    return w.add_all(spv.OpLoad, type, [pointer.id] + (operands if operands[0] else []))


def _store(w: Writer, instr: Instr, pointer: Value, id: int) -> None:
    if _is_plain(instr, pointer):
        w.code.put(spv.OpStore, pointer.id, id)
    else:
        operands = access(w, instr, pointer.type, True)
        w.code.put_all(spv.OpStore, [pointer.id, id] + (operands if operands[0] else []))


def load(w: Writer, instr: Instr) -> None:
    pointer = w.value(instr.a)
    if pointer.type.kind != types.POINTER:  # a descriptor that came by value
        w.alias(instr, pointer.type, pointer.id)
        return
    id = _load(w, instr, pointer)
    w.define(instr, pointer.type.element, id)
    if pointer.is_non_uniform and pointer.type.element.kind >= types.IMAGE:
        if not instr.flags & ir.NON_UNIFORM:
            w.mark_non_uniform(instr, id)


def store(w: Writer, instr: Instr) -> None:
    pointer = w.value(instr.a)
    _store(w, instr, pointer, w.operand(instr.b, pointer.type.element))


def copy(w: Writer, instr: Instr) -> None:
    pointer = w.value(instr.a)
    _store(w, instr, pointer, contents(w, instr, instr.b, pointer.type.element))


def copy_bytes(w: Writer, instr: Instr) -> None:
    target, source = w.value(instr.a), w.value(instr.b)
    operands = [target.id, source.id, w.any_of(instr.c, types.ANY_INT)]
    writing, reading = access(w, instr, target.type, True), access(w, instr, source.type, False)
    if writing[0] or reading[0]:
        operands += writing + reading if w.out.version >= V1_4 else writing
    w.code.put_all(spv.OpCopyMemorySized, operands)


def contents(w: Writer, instr: Instr, source: Instr, type: Declared) -> int:
    """All that is behind a deref, for `instr` to take as a value of this type."""
    constant = _constant_at(source) if source.mode is modes.CONSTANT else None
    if constant is not None:
        return declare.constant(w.out, constant, type)
    pointer = w.value(source)
    if pointer.type.kind != types.POINTER:
        return w.operand(source, type)
    return w.convert(_load(w, instr, pointer), pointer.type.element, type)


def _constant_at(deref: Instr) -> Constant | None:
    if deref.op is op.deref_var:
        return deref.var.initializer or Constant(constants.UNDEFINED, deref.type)
    if deref.op is op.deref_struct or (deref.op is op.deref_array and deref.b.is_const):
        whole = _constant_at(deref.a)
        index = deref.imm if deref.op is op.deref_struct else deref.b.imm
        if whole is not None and index < whole.length:
            return whole.part(index)
    return None


def array_length(w: Writer, instr: Instr) -> None:
    array = instr.a
    while array.op is op.deref_cast and array.a.op.kind == opcode.DEREF:
        array = array.a
    if array.op is not op.deref_struct:
        w.refuse("the length of an array that is no member of a block")
    type = numbers.numeric(w.out, types.UINT, instr.shape)
    block = w.value(array.a)
    if block.type.is_untyped:
        id = w.add(spv.OpUntypedArrayLengthKHR, type, block.type.element.id, block.id, array.imm)
    else:
        id = w.add(spv.OpArrayLength, type, block.id, array.imm)
    w.define(instr, type, id)


def pointer_difference(w: Writer, instr: Instr) -> None:
    pointer, type = _with_stride(w, instr.a), w.result_type(instr, types.ANY_INT)
    a, b = w.operand(instr.a, pointer), w.operand(instr.b, pointer)
    w.define(instr, type, w.add(spv.OpPtrDiff, type, a, b))


def spec_constant(w: Writer, instr: Instr) -> None:
    type = declare.type(w.out, instr.constant.type)
    w.alias(instr, type, declare.constant(w.out, instr.constant, type))
