"""One variant of a program, compiled or found in the cache, and loaded on a GPU."""

from __future__ import annotations

import ctypes
import json
from array import array
from typing import Any, Final, final

from spinir.backends import cache
from spinir.backends.cuda import parameters
from spinir.backends.cuda.driver import Gpu, checked, cu
from spinir.backends.cuda.kernel import Needs, to_ptx, write_kernel
from spinir.backends.cuda.parameters import Variant
from spinir.backends.llvm import compiler
from spinir.backends.prepare import twin_of
from spinir.limits import Compiling
from spinir.runtime.device import Launch, Triple
from spinir.runtime.program import Program

_MAX_ROWS: Final = 65535  # in a grid's second or third axis


@final
class LoadedCode:
    def __init__(self, program: Program, key: bytes, gpu: Gpu, variant: Variant) -> None:
        def build() -> bytes:
            with Compiling():
                text, needs = write_kernel(twin_of(program), gpu.architecture, variant)
            return f"{json.dumps(needs)}\n{to_ptx(text, gpu.architecture)}".encode()

        data = cache.cached(key, f"{compiler.VERSION} sm_{gpu.architecture} {variant}", build)
        needs, ptx = data.split(b"\n", 1)
        self.needs = Needs(*json.loads(needs))
        self._function = gpu.load(ptx, self.needs.dynamic_shared, owner=self)
        self._invocations = program.invocations
        self._push_size = parameters.push_size(program)

    def pack(self, tables: tuple[int, int, int], slots: list[tuple[int, int]]) -> bytes:
        """All of the parameter that follows the push constants."""
        words = array("Q", [word for slot in slots for word in slot])
        counts = [
            max((slots[at][1] - end) // stride + 1, 0) for at, end, stride in self.needs.bounds
        ]
        return parameters.TABLES.pack(*tables) + words.tobytes() + array("I", counts).tobytes()

    def start(self, launch: Launch, packed: bytes, stream: Any) -> None:
        size, (x, y, z) = self._push_size, launch.groups
        rest = launch.push[:size].ljust(size, b"\0") + packed
        if y <= _MAX_ROWS and z <= _MAX_ROWS:
            return self._start(launch, launch.groups, launch.base, rest, stream)
        for layer in range(0, z, _MAX_ROWS):
            for row in range(0, y, _MAX_ROWS):
                grid = x, min(y - row, _MAX_ROWS), min(z - layer, _MAX_ROWS)
                base = launch.base[0], launch.base[1] + row, launch.base[2] + layer
                self._start(launch, grid, base, rest, stream)

    def _start(self, launch: Launch, grid: Triple, base: Triple, rest: bytes, stream: Any) -> None:
        header = parameters.HEADER.pack(*launch.groups, *base, launch.device_index)
        arguments = ctypes.c_char_p(header + rest)
        returned = cu.cuLaunchKernel(
            self._function, *grid, self._invocations, 1, 1, self.needs.dynamic_shared, stream,
            ctypes.addressof(arguments), 0,
        )  # fmt: skip
        if returned[0]:
            checked("start the shader", returned)
