"""Finds the bytes behind whatever a user binds, without copying them."""

from __future__ import annotations

import ctypes
import weakref
from typing import Any, Final

import numpy as np

from spinir.errors import BindingError
from spinir.runtime import dlpack, tensors
from spinir.runtime.device import Buffer

# An array's data pointer is its first field. That is part of NumPy's ABI, and reading it there is
# ten times as fast as `array.ctypes.data`.
_DATA_FIELD: Final = object.__basicsize__
_pointer_at: Final = ctypes.c_size_t.from_address


def as_buffer(value: Any, what: str, written: bool) -> Buffer:
    """The bytes of an array, a tensor or any other buffer. `what` names it in errors.

    Only an array that is neither contiguous nor `written` is copied.
    """
    if not isinstance(value, np.ndarray):
        reader = tensors.reader_for(value.__class__)
        if reader is not None and (buffer := reader(value, written)) is not None:
            return buffer
        if hasattr(value, "__dlpack__"):
            return dlpack.as_buffer(value, what, written)
        try:
            value = np.asarray(memoryview(value))
        except (TypeError, ValueError):
            kind = type(value).__name__
            raise BindingError(f"{what} needs an array or another buffer, not {kind}") from None
    if value.dtype.hasobject:
        raise BindingError(f"{what} is an array of Python objects, which has no bytes to bind")
    flags = value.flags
    writable = flags.writeable
    if written and not writable:
        raise BindingError(f"{what} is written by the shader, but the array is read-only")
    if not flags.c_contiguous:
        if written:
            raise BindingError(
                f"{what} is written by the shader, but the array is not contiguous; "
                "bind np.ascontiguousarray(array) and read the results from that"
            )
        value = np.ascontiguousarray(value)
    return Buffer(_pointer_at(id(value) + _DATA_FIELD).value, value.nbytes, value, writable)


def view(buffer: Buffer) -> memoryview:
    """The bytes of a buffer in host memory. The view does not keep them alive."""
    return memoryview((ctypes.c_char * buffer.size).from_address(buffer.address)).cast("B")


# What `address` has handed out, by the id of its owner.
_addressed: Final[dict[int, weakref.ref[Any]]] = {}


def address(array: object) -> int:
    """A buffer device address for an array or a tensor, valid for as long as it lives.

    Shaders may add to it, but reach nothing outside the arrays that were passed here. A slice
    counts as the whole of the array that it was cut from.
    """
    what = "the argument of spinir.address"
    if isinstance(array, np.ndarray) and not array.flags.c_contiguous:
        raise BindingError(f"{what} is not contiguous")
    start = as_buffer(array, what, False).address
    # A view is often a temporary, so it is the array beneath whose life counts.
    owner = array
    while isinstance(owner, np.ndarray) and isinstance(owner.base, np.ndarray):
        if not owner.base.flags.forc or owner.base.flags.writeable != owner.flags.writeable:
            break
        owner = owner.base
    key = id(owner)
    try:
        _addressed[key] = weakref.ref(owner, lambda _: _addressed.pop(key, None))
    except TypeError:
        kind = type(array).__name__
        raise BindingError(
            f"{what} is a {kind}: pass np.frombuffer() of it, and keep that"
        ) from None
    return start


def addressable() -> list[Buffer]:
    """All that has an address and still lives, sorted, and with overlapping arrays joined."""
    found: list[Buffer] = []
    for reference in list(_addressed.values()):
        owner = reference()
        if isinstance(owner, np.ndarray) and not owner.flags.c_contiguous:
            owner = owner.T
        if owner is not None:
            found.append(as_buffer(owner, "an array with an address", False))
    joined: list[Buffer] = []
    for buffer in sorted(found, key=lambda one: (one.address, -one.size, not one.writable)):
        if joined and buffer.address < joined[-1].address + joined[-1].size:
            last = joined[-1]
            last.owner = (last.owner, buffer.owner)
            if buffer.address + buffer.size > last.address + last.size:
                last.size = buffer.address + buffer.size - last.address
                last.writable &= buffer.writable
        elif buffer.size:
            joined.append(buffer)
    return joined
