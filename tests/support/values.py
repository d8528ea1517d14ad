"""NumPy arrays as NIR values, and a calculator for straight-line NIR."""

import numpy as np

from spinir.nir import cfg, evaluate, op
from spinir.nir.types import shape_of


def packed(array):
    """An array as a load_const holds it. A matrix is indexed by row, then column."""
    if array.dtype == bool:
        return evaluate.pack(1, [int(each) for each in array.flat])
    return int.from_bytes(array.T.tobytes(), "little")


def unpacked(bits, like):
    if like.dtype == bool:
        return np.array(evaluate.unpack(shape_for(like), bits), bool).reshape(like.shape)
    flat = np.frombuffer(bits.to_bytes(like.nbytes, "little"), like.dtype)
    return flat.reshape(like.shape[::-1]).T


def shape_for(array):
    return shape_of(1 if array.dtype == bool else 8 * array.itemsize, *array.shape)


def calculate(shader, intrinsics=lambda instr: None):
    """The sources of each `keep`. Every other intrinsic gets its bits from `intrinsics`."""
    values, kept = {}, []
    for instr in cfg.instructions(shader.main):
        sources = [values[source] for source in instr.srcs]
        if instr.op is op.keep:
            kept += sources
        elif instr.is_const:
            values[instr] = instr.imm
        else:
            values[instr] = evaluate.evaluate(instr, sources) if sources else intrinsics(instr)
            assert values[instr] is not None, f"{instr.op.name} has no value"
    return kept
