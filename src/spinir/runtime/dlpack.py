"""Reads DLPack tensors. NumPy's reader would refuse those on a GPU, and bfloat16."""

from __future__ import annotations

import ctypes
from typing import Any, Final

from spinir.errors import BindingError
from spinir.runtime.device import HOST, Buffer

_CUDA_DEVICES: Final = (2, 13)  # kDLCUDA, kDLCUDAManaged
_HOST_DEVICES: Final = (1, 3)  # kDLCPU, kDLCUDAHost
_READ_ONLY: Final = 1
_VERSIONED: Final = b"dltensor_versioned"


class _Tensor(ctypes.Structure):
    _fields_ = [
        ("data", ctypes.c_size_t),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    ]


class _Versioned(ctypes.Structure):
    _fields_ = [
        ("version", ctypes.c_uint32 * 2),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    ]


_capsule_name: Final = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer: Final = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def as_buffer(value: Any, what: str, written: bool) -> Buffer:
    """The capsule is left unconsumed, so it keeps the tensor alive and then releases it."""
    try:
        try:
            capsule = value.__dlpack__(stream=None, max_version=(1, 0))
        except TypeError:  # a producer from before DLPack 1.0
            capsule = value.__dlpack__()
    except (BufferError, RuntimeError) as error:
        raise BindingError(f"{what} cannot be exported through DLPack: {error}") from None
    name = _capsule_name(capsule)
    pointer = _capsule_pointer(capsule, name)
    if name == _VERSIONED:
        managed = _Versioned.from_address(pointer)
        tensor, writable = managed.tensor, not managed.flags & _READ_ONLY
    else:
        tensor, writable = _Tensor.from_address(pointer), True

    if tensor.device_type not in _CUDA_DEVICES + _HOST_DEVICES:
        raise BindingError(f"{what} is a tensor that is neither on the CPU nor on a CUDA device")
    if written and not writable:
        raise BindingError(f"{what} is written by the shader, but the tensor is read-only")
    count, contiguous = 1, True
    for axis in reversed(range(tensor.ndim)):
        if tensor.strides and tensor.shape[axis] > 1 and tensor.strides[axis] != count:
            contiguous = False
        count *= tensor.shape[axis]
    if count and not contiguous:
        raise BindingError(f"{what} is a tensor that is not contiguous")
    gpu = tensor.device_id if tensor.device_type in _CUDA_DEVICES else HOST
    size = count * tensor.bits * tensor.lanes // 8
    return Buffer(tensor.data + tensor.byte_offset, size, capsule, writable, gpu)
