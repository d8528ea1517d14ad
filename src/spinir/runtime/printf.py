"""Debug printf: gives a dispatch its log, and prints what it holds in the order of invocations."""

from __future__ import annotations

import re
import sys
from collections.abc import Hashable
from typing import Final, final

import numpy as np

from spinir.errors import printable
from spinir.nir import cfg, floats, op
from spinir.nir.arithmetic import signed
from spinir.nir.ir import Instr, Shader
from spinir.passes.lower_printf import HEADER_WORDS, LOG_PLACE, lower_printf
from spinir.runtime.buffers import as_buffer

LOG_WORDS: Final = 1 << 21

# C's flags, width and precision, then Vulkan's vector size. Lengths are known from the argument.
_CONVERSION: Final = re.compile(
    r"%%|%([-+ #0]*\d{0,3}(?:\.\d{0,3})?)(?:v[234])?(?:hh?|ll?)?([diuoxXaAeEfFgG])((?<=u)l)?"
)


@final
class Site:
    """One printf of the shader."""

    def __init__(self, instr: Instr) -> None:
        lines = instr.str_attr("format").removesuffix("\n").split("\n")
        self.format = "\n".join(["\t".join(map(printable, line.split("\t"))) for line in lines])
        self.shapes = [source.shape for source in instr.srcs]
        self.letters = instr.str_attr("arg_types")
        self.words = HEADER_WORDS + sum([shape.components for shape in self.shapes])

    def message(self, words: list[int]) -> str:
        values = iter(words)
        arguments = zip(self.shapes, self.letters, strict=True)

        def convert(match: re.Match[str]) -> str:
            if match[0] == "%%":
                return "%"
            argument = next(arguments, None)
            if argument is None:
                return match[0]
            shape, letter = argument
            bits = 32 if shape.bits == 1 else shape.bits
            parts = [next(values) for _ in range(shape.components)]
            return ", ".join([_text(match[1], match[2], letter, bits, part) for part in parts])

        return _CONVERSION.sub(convert, self.format)


def _text(flags: str, conversion: str, letter: str, bits: int, code: int) -> str:
    """An integer conversion shows a float's bits; a float conversion shows an integer's value."""
    if conversion in "diuoxX":
        return f"%{flags}{conversion}" % (signed(bits, code) if conversion in "di" else code)
    if letter == "f":
        value = floats.to_float(bits, code)
    else:
        value = float(signed(bits, code) if letter == "i" else code)
    if conversion in "aA":
        text = re.sub(r"\.?0*p", "p", value.hex())
        return text.upper() if conversion == "A" else text
    return f"%{flags}{conversion}" % value


@final
class Printer:
    def __init__(self, shader: Shader) -> None:
        instrs = cfg.instructions(shader.main)
        self._sites = [Site(instr) for instr in instrs if instr.op is op.printf]

    def emulate(self) -> PrintfEmulation:
        return PrintfEmulation(self._sites)


@final
class PrintfEmulation:
    def __init__(self, sites: list[Site]) -> None:
        self._sites = sites
        self._log = np.zeros(LOG_WORDS, np.uint64)
        self.key: Hashable = "printf"
        self.buffers = {LOG_PLACE: [as_buffer(self._log, "the printf log", written=True)]}

    def lower(self, shader: Shader) -> None:
        lower_printf(shader)

    def finish(self) -> None:
        wanted = int(self._log[0])
        words: list[int] = self._log[1 : 1 + wanted].tolist()
        records = []
        start = 0
        while start < len(words) and words[start]:
            end = start + self._sites[words[start] - 1].words
            records.append(words[start:end])
            start = end
        records.sort(key=lambda record: record[1:HEADER_WORDS])
        lines = [self._sites[record[0] - 1].message(record[HEADER_WORDS:]) for record in records]
        sys.stdout.write("".join([f"{line}\n" for line in lines]))
        if start < wanted:
            note = f"printf: the log holds {len(lines):,} of these messages, and the rest are lost"
            print(note, file=sys.stderr)
