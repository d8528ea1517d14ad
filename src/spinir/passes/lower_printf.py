"""Make each printf append a record to a log of 64-bit words, for the host to format.

Word 0 counts the words that were asked for, whether or not they fitted. A record is the number of
its printf from 1, the workgroup id as z, y and x, the local index, and each argument's components.
"""

from typing import Final, final

from spinir.nir import op, types
from spinir.nir.builder import Builder
from spinir.nir.ir import Instr, Shader
from spinir.nir.rewrite import REMOVED, rewrite
from spinir.passes import synthetic

LOG_PLACE: Final = (synthetic.PRINTF_SET, 0)
HEADER_WORDS: Final = 5


def lower_printf(shader: Shader) -> bool:
    return rewrite(shader, [op.printf], _Log(shader).append)


@final
class _Log:
    def __init__(self, shader: Shader) -> None:
        word = types.numeric(types.UINT, 64)
        self.buffer = synthetic.add_buffer(shader, "printf", word, LOG_PLACE)
        self.sites = 0

    def append(self, b: Builder, instr: Instr) -> Instr:
        self.sites += 1
        record = [b.imm_int(self.sites), *reversed(b.channels(b.load_workgroup_id()))]
        record.append(b.load_local_invocation_index())
        for argument in instr.srcs:
            record += b.channels(b.b2i32(argument) if argument.shape.bits == 1 else argument)
        counter = synthetic.item_of(b, self.buffer, b.imm_int(0))
        length = b.imm_int(len(record), 64)
        taken = b.emit(op.deref_atomic, [counter, length], attrs={"atomic_op": "iadd"})
        capacity = b.u2u64(b.deref_buffer_array_length(counter.a))
        fits = b.push_if(b.ult(b.iadd(taken, length), capacity))
        start = b.u2u32(taken)
        for position, value in enumerate(record):
            word = synthetic.item_of(b, self.buffer, b.iadd(start, b.imm_int(1 + position)))
            b.store_deref(word, b.resize(op.u2u, value, 64))
        b.pop_if(fits)
        return REMOVED
