"""GPU memory for one dispatch: copies of the arrays that are on the host, and tables."""

from __future__ import annotations

from array import array
from typing import Final, final

from spinir.backends.cuda.driver import Gpu, checked, cu
from spinir.backends.cuda.parameters import WIDEST_ACCESS
from spinir.nir.layout import align_up
from spinir.runtime.device import HOST, Buffer

# Allocating takes longer than a small dispatch, so small things share a block that is kept.
_BLOCK_BYTES: Final = 4 << 20
_LINE_BYTES: Final = 256


@final
class Staging:
    def __init__(self, gpu: Gpu, stream: int) -> None:
        self._gpu = gpu
        self._stream = stream
        self._block = 0
        self._used = 0
        self._is_abandoned = False
        self._large: list[int] = []
        self._copies: dict[int, int] = {}  # by the address on the host

    def _allocate(self, size: int) -> int:
        if self._used + size > _BLOCK_BYTES:
            self._large.append(_allocate(size))
            return self._large[-1]
        if not self._block:
            try:
                self._block = self._gpu.spare_blocks.pop()
            except IndexError:
                self._block = _allocate(_BLOCK_BYTES)
        start, self._used = self._block + self._used, align_up(self._used + size, _LINE_BYTES)
        return start

    def _upload(self, start: int, size: int, misalignment: int = 0) -> int:
        copy = self._allocate(size + misalignment) + misalignment
        checked("copy an array in", cu.cuMemcpyHtoDAsync(copy, start, size, self._stream))
        return copy

    def table(self, words: list[int]) -> int:
        data = array("Q", words)
        return self._upload(data.buffer_info()[0], 8 * len(data))

    def copy_in(self, buffers: list[Buffer], keeps_alignment: bool) -> None:
        """Those that overlap on the host do so on the GPU too."""
        waiting = [buffer for buffer in buffers if buffer.gpu == HOST and buffer.size]
        waiting.sort(key=lambda buffer: -buffer.address)
        while waiting:
            start, end, starts = waiting[-1].address, waiting[-1].address + 1, set()
            while waiting and waiting[-1].address < end:
                buffer = waiting.pop()
                starts.add(buffer.address)
                end = max(end, buffer.address + buffer.size)
            misalignment = start % WIDEST_ACCESS if keeps_alignment or len(starts) > 1 else 0
            copy = self._upload(start, end - start, misalignment)
            self._copies |= {each: copy + each - start for each in starts}

    def address_of(self, buffer: Buffer) -> int:
        if not buffer.size:
            return 0
        return self._copies[buffer.address] if buffer.gpu == HOST else buffer.address

    def copy_out(self, buffers: list[Buffer]) -> None:
        """They are there after `close`."""
        for buffer in buffers:
            if buffer.gpu == HOST and buffer.size:
                copy, stream = self._copies[buffer.address], self._stream
                returned = cu.cuMemcpyDtoHAsync(buffer.address, copy, buffer.size, stream)
                checked("run the shader", returned)

    def abandon(self) -> None:
        """Leave the memory to a kernel that cannot be stopped."""
        self._is_abandoned = True

    def close(self) -> None:
        """Wait for the stream, and give the memory up."""
        if not self._is_abandoned:
            checked("run the shader", cu.cuStreamSynchronize(self._stream))
            self._gpu.spare_blocks += [self._block] if self._block else []
            for address in self._large:
                cu.cuMemFree(address)


def _allocate(size: int) -> int:
    return int(checked(f"allocate {size:,} bytes for copies of arrays", cu.cuMemAlloc(size)))
