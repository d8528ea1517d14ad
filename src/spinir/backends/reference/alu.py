"""ALU instructions, whose meaning is in the op table."""

from __future__ import annotations

from typing import final

from spinir.backends.reference.machine import Lanes, Step, Subgroup, registers_of
from spinir.nir import evaluate, op
from spinir.nir.arithmetic import mask
from spinir.nir.ir import Instr


def decode_alu(instr: Instr) -> Step:
    if instr.op.has_evaluator:
        return _EachComponent(instr)
    if instr.op is op.mov:
        swizzle = [instr.swizzle(index) for index in range(instr.shape.components)]
        return _Move(instr, [instr.a.index + component for component in swizzle])
    if evaluate.gathers(instr.op):
        return _Move(instr, [source.index for source in instr.srcs])
    return _WholeValue(instr)


@final
class _EachComponent(Step):
    def __init__(self, instr: Instr) -> None:
        self.evaluate = instr.op.evaluate
        self.width = instr.src(instr.op.width_source).shape.bits
        self.mask = mask(instr.shape.bits)
        # For each component: the register of the result, then those of the sources.
        self.rows = [
            [value.index + min(index, value.shape.components - 1) for value in [instr] + instr.srcs]
            for index in range(instr.shape.components)
        ]

    def run(self, subgroup: Subgroup, lanes: Lanes) -> None:
        registers, function, width, keep = subgroup.registers, self.evaluate, self.width, self.mask
        for row in self.rows:
            result, a = registers[row[0]], registers[row[1]]
            if len(row) == 2:
                for lane in lanes:
                    result[lane] = function(width, a[lane]) & keep
            elif len(row) == 3:
                b = registers[row[2]]
                for lane in lanes:
                    result[lane] = function(width, a[lane], b[lane]) & keep
            elif len(row) == 4:
                b, c = registers[row[2]], registers[row[3]]
                for lane in lanes:
                    result[lane] = function(width, a[lane], b[lane], c[lane]) & keep
            else:
                for lane in lanes:
                    result[lane] = function(width, *[registers[i][lane] for i in row[1:]]) & keep


@final
class _Move(Step):
    def __init__(self, instr: Instr, sources: list[int]) -> None:
        self.results = registers_of(instr)
        self.sources = sources

    def run(self, subgroup: Subgroup, lanes: Lanes) -> None:
        for index, register in enumerate(self.results):
            result, source = subgroup.registers[register], subgroup.registers[self.sources[index]]
            for lane in lanes:
                result[lane] = source[lane]


@final
class _WholeValue(Step):
    """Repacking, dynamic components and the rarer conversions."""

    def __init__(self, instr: Instr) -> None:
        self.instr = instr
        self.sources = instr.srcs

    def run(self, subgroup: Subgroup, lanes: Lanes) -> None:
        instr = self.instr
        for lane in lanes:
            values = [evaluate.pack(x.shape.bits, subgroup.read(x, lane)) for x in self.sources]
            result = evaluate.evaluate(instr, values)
            if result is None:  # there is no such component
                result = values[0] if instr.op is op.vector_insert else 0
            subgroup.write(instr, lane, evaluate.unpack(instr.shape, result))
