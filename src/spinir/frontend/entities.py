"""What a SPIR-V id can stand for while it is translated, besides NIR's own objects."""

from __future__ import annotations

from typing import final

from mypy_extensions import i64

from spinir.nir.constants import Constant
from spinir.nir.ir import Function, Instr
from spinir.nir.modes import Stage
from spinir.nir.types import Type


@final
class Label:
    """A SPIR-V block: where its parts lie, and how far its translation has come."""

    dominator: Label  # the immediate one, once the block has been entered

    def __init__(self, id: int, owner: int, start: int) -> None:
        self.id = id
        self.owner: i64 = owner  # the word of its OpFunction
        self.start: i64 = start  # the word after its OpLabel
        self.phis_end: i64 = 0  # the word after its last phi, if it has one
        self.merge_at: i64 = 0  # the word of its merge instruction, if it has one
        self.end: i64 = 0  # the word of its terminator
        self.is_loop_header = False
        self.ends_construct = False  # a loop's merge block or continue target, or a switch's merge
        self.is_reached_early = False  # by a conditional branch that has no merge of its own
        self.predecessors: i64 = 0
        self.case_words = 1  # how wide the literals of its OpSwitch are
        self.serial: i64 = 0  # counts the blocks in the order of entry; 0 before
        self.depth: i64 = 0  # in the dominator tree
        self.is_exit = False  # whether a break or a continue leads here from where we are


@final
class FunctionType:
    def __init__(self, result: Type, parameters: list[Type]) -> None:
        self.result = result
        self.parameters = parameters


@final
class Routine:
    """A SPIR-V function, which is only translated if an entry point reaches it."""

    def __init__(self, id: int, at: int, type: FunctionType) -> None:
        self.id = id
        self.at = at
        self.type = type
        self.parameters: list[int] = []  # the words of the OpFunctionParameters
        self.labels: list[Label] = []
        self.function: Function | None = None
        self.callees: list[Routine] = []


@final
class EntryPoint:
    def __init__(
        self, at: int, stage: Stage, function: int, name: str, interface: list[int]
    ) -> None:
        self.at = at
        self.stage = stage
        self.function = function
        self.name = name
        self.interface = interface


@final
class InstructionSet:
    """An OpExtInstImport. `prefix` is how the op tables spell it; empty if it means nothing."""

    def __init__(self, name: str, prefix: str) -> None:
        self.name = name
        self.prefix = prefix


@final
class Aggregate:
    """A struct or array value. Exactly one of `parts`, `constant` and `place` is set."""

    def __init__(self, type: Type, home: int) -> None:
        self.type = type
        self.home = home  # the serial of the block that defines it
        self.parts: list[Operand] | None = None
        self.constant: Constant | None = None
        self.place: Instr | None = None  # a deref of memory that is not written while this lives
        self.stores = 1  # how many instructions it takes to store it


Operand = Instr | Aggregate


@final
class ImageAndSampler:
    """The result of OpSampledImage."""

    def __init__(self, image: Instr, sampler: Instr) -> None:
        self.image = image
        self.sampler = sampler


@final
class TexelPointer:
    """The result of OpImageTexelPointer, which only atomics may use."""

    def __init__(self, sources: list[Instr]) -> None:
        self.sources = sources  # the image, the coordinate and the sample
