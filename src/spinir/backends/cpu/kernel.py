"""From a program to the LLVM IR of a kernel that runs a range of its workgroups."""

from __future__ import annotations

from typing import Final

from spinir.backends.cpu import job, packing
from spinir.backends.cpu.analysis import Analysis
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


def write_kernel(program: Program, target: Target, wide: bool, lanes: int = 0) -> tuple[str, int]:
    """The text of the module, and the bytes of scratch that each thread needs to run it.

    A `wide` kernel takes buffers of any size. `lanes` overrides the choice of the pack's width.
    """
    lower(program, target)
    function, storage = program.shader.main, Storage(program.shader)
    analysis: Analysis = packing.choose(program, storage, target, lanes)
    schedule = Schedule(Code(), analysis, storage)
    memory = Memory(Places(program, storage, schedule, wide), target)
    Flow(schedule.values, Instructions(schedule, memory), schedule).run(function.body)
    text, scratch_size = schedule.finish(f"define {SIGNATURE} {_ATTRIBUTES}")
    if storage.constant_size:
        data = storage.constant_bytes() + bytes(job.MARGIN)
        escaped = "\\" + data.hex("\\")
        text += f'{CONSTANTS.name} = private constant [{len(data)} x i8] c"{escaped}", align 64\n'
    return text, scratch_size
