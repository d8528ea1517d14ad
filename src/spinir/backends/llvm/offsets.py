"""Offsets of 64 bits that cannot wrap back into a buffer."""

from typing import Final

from spinir.backends.llvm.code import Code, Value, like
from spinir.nir.arithmetic import mask

FAR: Final = 1 << 56  # past any buffer, and yet many such offsets sum without wrapping


def scaled(code: Code, index: Value, stride: int, is_signed: bool) -> Value:
    """An index times its stride, and far out of range if that would overflow."""
    wide, most = code.resize(index, 64, is_signed), FAR // max(stride, 1)
    if mask(index.bits) > most:
        wide = code.intrinsic("smin" if is_signed else "umin", [wide, like(most, wide)])
        if is_signed:
            wide = code.intrinsic("smax", [wide, like(-most, wide)])
    return code.times(wide, stride)
