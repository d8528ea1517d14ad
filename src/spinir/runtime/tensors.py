"""PyTorch and CuPy tensors on a GPU: read ten times as fast as by DLPack, and with their stream."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any, Final

from spinir.runtime.device import Buffer

# Gives None for all that is out of the ordinary, which DLPack then takes or refuses.
Reader = Callable[[Any, bool], Buffer | None]


def _from_torch(tensor: Any, written: bool) -> Buffer | None:
    torch = sys.modules["torch"]
    if not tensor.is_cuda or tensor.layout is not torch.strided or not tensor.is_contiguous():
        return None
    is_writable = not tensor.requires_grad
    if (written and not is_writable) or tensor.is_conj() or tensor.is_neg():
        return None
    buffer = Buffer(tensor.data_ptr(), tensor.nbytes, tensor, is_writable, tensor.get_device())
    buffer.stream = torch._C._cuda_getCurrentRawStream(buffer.gpu)  # as Triton's launcher does
    return buffer


def _from_cupy(array: Any, written: bool) -> Buffer | None:
    if not array.flags.c_contiguous:
        return None
    memory = array.data
    buffer = Buffer(memory.ptr, array.nbytes, array, True, memory.device_id)
    buffer.stream = sys.modules["cupy"].cuda.get_current_stream(buffer.gpu).ptr
    return buffer


_READERS: Final[dict[str, Reader]] = {
    "torch.Tensor": _from_torch,
    "torch.nn.parameter.Parameter": _from_torch,
    "cupy.ndarray": _from_cupy,
}


@functools.cache
def reader_for(kind: type) -> Reader | None:
    return _READERS.get(f"{kind.__module__}.{kind.__name__}")
