"""Descriptor heaps, which are untyped memory that holds descriptors of sizes the driver picks."""

from typing import Final

from spinir.frontend import images, memory
from spinir.frontend.reader import Reader, typed
from spinir.frontend.untyped import untyped_result
from spinir.nir import constants, modes, op, types
from spinir.nir.ir import Attrs

# A buffer's memory qualifiers stand on its OpBufferPointerEXT.
_QUALIFIERS: Final = ("NonWritable", "NonReadable", "Coherent", "Volatile", "Restrict", "Aliased")


def declare_buffer_type(r: Reader) -> None:
    storage = r.enumerant("StorageClass", 2)
    if storage.name != "Uniform" and storage.name != "StorageBuffer":
        r.fail(f"a buffer is in Uniform or StorageBuffer, not in {storage.name}")
    r.end_at(3)
    name = types.UNIFORM_BUFFER if storage.name == "Uniform" else types.STORAGE_BUFFER
    r.entities[r.new_id(1)] = types.opaque(name, types.VOID_TYPE, [])


def declare_size(r: Reader) -> None:
    result, subject = r.type(), r.type(3)
    r.end_at(4)
    if result.kind != types.SCALAR or not result.base & types.ANY_INT or result.shape.bits < 32:
        r.wrong_result("an integer of 32 or 64 bits")
    if not subject.is_handle and subject.kind != types.OPAQUE:
        r.wrong_kind(3, "the type of a descriptor")
    r.define_entity(constants.size_of(result, subject), result)


def buffer_pointer(r: Reader) -> None:
    result, descriptor = r.type(), r.pointer(3)
    r.end_at(4)
    if result.kind != types.POINTER or result.mode not in (modes.UBO, modes.SSBO):
        r.wrong_result("a pointer into Uniform or StorageBuffer")
    if descriptor.mode.storage_class != "UniformConstant":
        r.wrong_type(3, "a pointer into a heap")
    given = [each.name for each in r.decorations_of(r.id(2)) if each.name in _QUALIFIERS]
    attrs: Attrs = {"pointer_type": result}
    if given:
        attrs["qualifiers"] = "|".join(given)
    address = r.b.emit(op.load_heap_buffer, [descriptor], result.shape, attrs)
    address.flags = r.flags.get(r.id(2), 0)
    deref = typed(r.b, address, result)
    deref.set_attrs({name.lower(): True for name in given if name in ("Coherent", "Volatile")})
    r.define(deref, result)


def texel_pointer(r: Reader) -> None:
    untyped_result(r)
    images.define_texel_pointer(r, memory.viewed(r, 4, r.type(3)), 4)
