"""From a program to the LLVM IR of a kernel that runs a range of its workgroups."""

from __future__ import annotations

from typing import Final, final

from spinir.backends.cpu import job, packing
from spinir.backends.cpu.flow import Flow
from spinir.backends.cpu.instructions import Instructions
from spinir.backends.cpu.lowering import lower
from spinir.backends.cpu.memory import Memory
from spinir.backends.cpu.places import CONSTANTS, Places
from spinir.backends.cpu.schedule import SIGNATURE, Schedule
from spinir.backends.cpu.target import Target
from spinir.backends.llvm.code import Code
from spinir.backends.storage import Storage
from spinir.runtime.program import Program

_ATTRIBUTES: Final = 'nounwind "prefer-vector-width"="512" "probe-stack"="inline-asm"'


@final
class KernelText:
    def __init__(self, text: str, scratch_size: int, waits: bool) -> None:
        self.text = text
        self.scratch_size = scratch_size  # for each thread that runs it
        self.waits = waits  # whether a workgroup may wait for another


def write_kernel(
    program: Program, target: Target, wide: bool, is_draft: bool = False, lanes: int = 0
) -> KernelText:
    """The program must be prepared, and is used up. A `wide` kernel takes buffers of any size.

    A draft is made to be short rather than fast. `lanes` overrides the choice of a pack's width.
    """
    lower(program, target, unrolls=not is_draft)
    if is_draft and not lanes:
        lanes = target.vector_bytes // 4
    function, storage = program.shader.main, Storage(program.shader)
    analysis = packing.choose(program, storage, target, lanes)
    schedule = Schedule(Code(), analysis, storage)
    memory = Memory(Places(program, storage, schedule, wide), target)
    Flow(schedule.values, Instructions(schedule, memory), schedule).run(function.body)
    text, scratch_size = schedule.finish(f"define {SIGNATURE} {_ATTRIBUTES}")
    if storage.constant_size:
        data = storage.constant_bytes() + bytes(job.MARGIN)
        escaped = "\\" + data.hex("\\")
        text += f'{CONSTANTS.name} = private constant [{len(data)} x i8] c"{escaped}", align 64\n'
    return KernelText(text, scratch_size, analysis.waits)
