"""From a program to the LLVM IR of a kernel that runs a range of its workgroups."""

from __future__ import annotations

from typing import Final, final

from spinir.backends.cpu import job, packing
from spinir.backends.cpu.flow import Flow
from spinir.backends.cpu.grouped import Grouped
from spinir.backends.cpu.groups import find_groups
from spinir.backends.cpu.instructions import Instructions
from spinir.backends.cpu.lowering import lower
from spinir.backends.cpu.memory import Memory
from spinir.backends.cpu.places import CONSTANTS, Places
from spinir.backends.cpu.schedule import SIGNATURE, Schedule
from spinir.backends.cpu.target import Target
from spinir.backends.llvm.code import Code, byte_array
from spinir.backends.storage import Storage
from spinir.runtime.program import Program

_ATTRIBUTES: Final = 'nounwind "prefer-vector-width"="512" "probe-stack"="inline-asm"'


@final
class KernelText:
    def __init__(self, text: str, scratch_size: int, waits: bool) -> None:
        self.text = text
        self.scratch_size = scratch_size  # for each thread that runs it
        self.waits = waits  # whether a workgroup may wait for another


@final
class Variant:
    """What may differ between the kernels of one program."""

    def __init__(
        self, wide: bool = False, may_overlap: bool = False, is_draft: bool = False, lanes: int = 0
    ) -> None:
        self.wide = wide  # it takes buffers of any size
        self.may_overlap = may_overlap  # a buffer that it writes may be part of another
        self.is_draft = is_draft  # it is made to be short rather than fast
        self.lanes = lanes  # overrides the choice of a pack's width

    def __repr__(self) -> str:
        return f"{self.wide} {self.may_overlap} {self.is_draft} {self.lanes}"


def write_kernel(program: Program, target: Target, variant: Variant) -> KernelText:
    """The program must be prepared, and is used up."""
    lower(program, target, unrolls=not variant.is_draft)
    lanes = variant.lanes or target.vector_bytes // 4 * variant.is_draft
    function, storage = program.shader.main, Storage(program.shader)
    analysis = packing.choose(program, storage, target, lanes)
    schedule = Schedule(Code(), analysis, storage)
    memory = Memory(Places(program, storage, schedule, variant.wide), target)
    groups = {} if variant.is_draft else find_groups(function, analysis, variant.may_overlap)
    instructions = Instructions(schedule, memory, Grouped(memory, groups))
    Flow(schedule.values, instructions, schedule).run(function.body)
    text, scratch_size = schedule.finish(f"define {SIGNATURE} {_ATTRIBUTES}")
    if storage.constant_size:
        data = byte_array(storage.constant_bytes() + bytes(job.MARGIN))
        text += f"{CONSTANTS.name} = private constant {data}, align 64\n"
    return KernelText(text, scratch_size, analysis.waits)
