"""Two 16-bit multiply-adds by one factor, as in a tile of a matrix product, are one instruction."""

from __future__ import annotations

from typing import Final

from spinir.backends.cuda.values import Values
from spinir.backends.llvm.code import i64
from spinir.nir import op
from spinir.nir.ir import Instr

_REACH: Final = 12  # instructions


def find_pairs(instrs: list[Instr]) -> dict[Instr, Instr]:
    """For some of a row of instructions, a later one that can run together with it."""
    pairs: dict[Instr, Instr] = {}
    waiting = set(instrs)
    for position, first in enumerate(instrs):
        if first in waiting and _is_half_fma(first):
            for second in instrs[position + 1 : position + _REACH]:
                if second in waiting and _is_half_fma(second) and _share_factor(first, second):
                    if not any(_origin(source)[0] in waiting for source in second.srcs):
                        pairs[first] = second
                        waiting.remove(second)
                        break
        waiting.discard(first)
    return pairs


def emit_pair(values: Values, pair: list[Instr]) -> None:
    code = values.code
    sources = [
        code.join([code.as_float(values.get(*_origin(each.src(position)))) for each in pair])
        for position in range(3)
    ]
    both = code.intrinsic("fma", sources)
    for lane, instr in enumerate(pair):
        values.define(instr, [code.extract(both, i64(lane))])


def _is_half_fma(instr: Instr) -> bool:
    return instr.op is op.ffma and instr.shape.bits == 16 and instr.shape.components == 1


def _share_factor(first: Instr, second: Instr) -> bool:
    return _origin(first.a) == _origin(second.a) or _origin(first.b) == _origin(second.b)


def _origin(value: Instr) -> tuple[Instr, int]:
    return (value.a, value.swizzle(0)) if value.op is op.mov else (value, 0)
