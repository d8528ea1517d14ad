"""Untyped pointers. One is a deref of whatever it last named, and is cast where that differs."""

from spinir.frontend import memory
from spinir.frontend import types as type_declarations
from spinir.frontend.kernel_layout import kernel_stride
from spinir.frontend.reader import Reader
from spinir.nir import ir, modes, op, types
from spinir.nir.ir import Instr, Variable
from spinir.nir.types import NO_VALUE, Type
from spinir.spirv import opcodes as spv


def declare_type(r: Reader) -> None:
    r.end_at(3)
    type_declarations.declare_pointer(r, types.VOID_TYPE)


def untyped_result(r: Reader) -> Type:
    result = r.type()
    if result.kind != types.POINTER or result.element.kind != types.VOID:
        r.wrong_result("an untyped pointer")
    return result


def declare_global(r: Reader) -> Variable:
    """A variable without a data type, such as a heap, is so many bytes."""
    mode = untyped_result(r).mode
    if r.count > 4:
        pointee = r.type(4)
        mode = type_declarations.pointer_mode(r, 3, pointee)
    elif mode is modes.SHADER_TEMP or mode is modes.SHARED:
        r.fail(f"a variable in {mode.storage_class} needs a data type")
    else:
        pointee = types.array(types.numeric(types.UINT, 8), 0, 1)
    return memory.declare_global(r, types.pointer(mode, pointee), 5)


def declare_local(r: Reader) -> None:
    memory.add_local(r, types.pointer(untyped_result(r).mode, r.type(4)), 5)


def _base(r: Reader, type: Type, deref: Instr) -> Instr:
    return deref if deref.type is type else memory.recast(r, deref, type)


def access_chain(r: Reader) -> None:
    b, result, type, deref = r.b, untyped_result(r), r.type(3), r.pointer(4)
    if type.kind == types.POINTER or type.kind == types.VOID:
        r.wrong_kind(3, "a type that is no pointer and not void")
    if result.mode.storage_class != r.type_of(4).mode.storage_class:
        r.wrong_result(f"a pointer into {r.type_of(4).mode.storage_class}")
    first = 5
    if r.opcode in (spv.OpUntypedPtrAccessChainKHR, spv.OpUntypedInBoundsPtrAccessChainKHR):
        stride = kernel_stride(r, type) if r.is_kernel else r.type_of(4).stride
        start = b.deref_cast(deref, type, deref.mode, stride)
        deref, first = b.deref_ptr_as_array(start, r.numbers(5, types.ANY_INT, 1)), 6
    elif type is not deref.type and _is_descriptor_array(deref):
        r.fail("an array of buffers cannot be taken for another type")
    if first < r.count:
        deref = _base(r, type, deref)
    for position in range(first, r.count):
        deref = memory.step(r, deref, position)
        if r.opcode == spv.OpUntypedInBoundsAccessChainKHR:
            deref.flags |= ir.IN_BOUNDS
    r.define(deref, result)


def _is_descriptor_array(deref: Instr) -> bool:
    is_buffer = deref.mode is modes.SSBO or deref.mode is modes.UBO
    return is_buffer and deref.op is op.deref_var and deref.type.kind == types.ARRAY


def array_length(r: Reader) -> None:
    memory.define_length(r, _base(r, r.type(3), r.pointer(4)), 4)


def copy_bytes(r: Reader) -> None:
    sources = [memory.writable(r, 1), r.pointer(2), r.numbers(3, types.ANY_INT, 1)]
    instr = r.b.emit(op.memcpy_deref, sources, NO_VALUE)
    r.end_at(memory.read_access(r, instr, memory.read_access(r, instr, 4)))
