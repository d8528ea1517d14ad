"""What there is to check in executable NIR: its accesses, and the memories that they reach."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from enum import Enum
from typing import Final, NamedTuple

from spinir.backends.addressing import Address, Addressing, component_size, overlays
from spinir.nir import cfg, derefs, ir, modes, op, opcode
from spinir.nir.ir import Instr, Variable
from spinir.passes import synthetic
from spinir.passes.images import direct
from spinir.runtime.program import Place, Program, place_of

ADDRESSED: Final = (-1, 0)  # stands for all that is reached by device addresses, as if one binding
LARGEST_CELL: Final = 16


class Kind(Enum):
    READ = "read"
    WRITE = "write"
    ATOMIC = "atomic write"
    ATOMIC_READ = "atomic read"

    @property
    def writes(self) -> bool:
        return self is Kind.WRITE or self is Kind.ATOMIC

    @property
    def is_atomic(self) -> bool:
        return self is Kind.ATOMIC or self is Kind.ATOMIC_READ


_KINDS: Final = {
    op.load_deref: Kind.READ,
    op.store_deref: Kind.WRITE,
    op.deref_atomic: Kind.ATOMIC,
    op.deref_atomic_swap: Kind.ATOMIC,
    op.deref_atomic_store: Kind.ATOMIC,
    op.deref_atomic_load: Kind.ATOMIC_READ,
}


class Overlap(NamedTuple):
    """Bindings whose buffers share bytes, at distances that are multiples of `alignment`."""

    places: tuple[Place, ...]
    alignment: int


class Authored:
    """Tells what the user wrote from what our lowerings add. Make it before `prepare`."""

    def __init__(self, program: Program) -> None:
        original = program.before_emulation or program
        instrs = cfg.instructions(original.shader.main)
        self._ops = {(instr.word, instr.op) for instr in instrs}
        self.texel_words = {instr.word for instr in instrs if instr.op in direct.ACCESSES}
        on_images = [i for i in instrs if i.op in direct.ACCESSES or i.op.kind == opcode.TEX]
        self.image_words = {instr.word for instr in on_images if instr.word}
        self.variables = {*program.shader.variables, *program.shader.main.locals}
        # One of these starts all that overlay it as zeros too, even if nothing uses it.
        self.zeroes_blocks = any(v.initializer and overlays(v) for v in program.shader.variables)

    def wrote(self, instr: Instr) -> bool:
        return (instr.word, instr.op) in self._ops


@dataclass(eq=False)
class Memory:
    """Bytes that accesses may have in common. No access covers only a part of one of its cells."""

    places: tuple[Place, ...] = ()  # none for shared and private memory
    cell: int = LARGEST_CELL
    size: int = 0  # of shared and private memory
    is_zeroed: bool = False
    accesses: list[Access] = field(default_factory=list)

    @property
    def cells(self) -> int:
        return max(-(-self.size // self.cell), 1)


@dataclass(eq=False)
class Access:
    instr: Instr
    kind: Kind
    address: Address
    memory: Memory
    is_users: bool = True  # it reaches the user's memory, and no scratch, table or log of ours

    @property
    def variable(self) -> Variable | None:
        return self.address.variable

    @property
    def place(self) -> Place:
        return ADDRESSED if self.variable is None else place_of(self.variable)

    @property
    def is_texel(self) -> bool:
        return self.place[0] >= synthetic.FIRST_TEXEL_SET

    @property
    def component_size(self) -> int:
        return component_size(self.instr.a.type)

    @property
    def storage(self) -> str:
        """Its class of memory as a barrier's `mem_modes` names it, if others can reach it."""
        mode = self.instr.a.mode
        if mode is modes.SHARED:
            return "shared"
        if self.is_texel:
            return "image"
        return "ssbo" if self.memory.places else ""

    @property
    def is_coherent(self) -> bool:
        if self.kind.is_atomic or self.instr.flags & (ir.NON_PRIVATE | ir.VOLATILE):
            return True
        return any(derefs.is_decorated(self.instr.a, name) for name in ("Coherent", "Volatile"))

    @property
    def inputs(self) -> list[Instr]:
        """The values that its address is computed from."""
        address = self.address
        indices = [step.index for step in address.steps]
        return indices + [each for each in (address.descriptor, address.pointer) if each]


class Survey:
    def __init__(self, program: Program, authored: Authored, overlaps: tuple[Overlap, ...]) -> None:
        self.program = program
        self.authored = authored
        self.addressing = Addressing()
        self.body = program.shader.main.body
        self.instrs = cfg.instructions(program.shader.main)
        self.accesses: dict[Instr, Access] = {}
        self._memories: dict[object, Memory] = {}
        for overlap in overlaps:
            memory = Memory(overlap.places, overlap.alignment)
            self._memories |= dict.fromkeys(overlap.places, memory)
        for instr in self.instrs:
            if instr.op in _KINDS:
                self._add(instr)
        for instr in self.instrs:
            if instr.op is op.deref_atomic_swap:
                self._excuse_guesses(instr.b, self.accesses[instr].memory, set())
        self.memories = list(dict.fromkeys([each.memory for each in self.accesses.values()]))
        used = {source for instr in self.instrs for source in instr.srcs}
        self.used_atomics = {i for i in used & self.accesses.keys() if _KINDS[i.op].is_atomic}

    def _add(self, instr: Instr) -> None:
        address = self.addressing.of(instr.a)
        access = Access(instr, _KINDS[instr.op], address, self._memory_of(address.variable))
        if access.variable is not None and not access.is_texel:
            is_declared = access.variable in self.authored.variables
            access.is_users = is_declared and access.place[0] < synthetic.PRINTF_SET
        memory = access.memory
        # An access is aligned to its components, even if it has been reached by steps of a byte.
        memory.cell = math.gcd(memory.cell, max(_alignment(access), access.component_size))
        memory.accesses.append(access)
        self.accesses[instr] = access

    def _excuse_guesses(self, expected: Instr, memory: Memory, seen: set[Instr]) -> None:
        """A plain read that a compare-and-swap goes on to check is as good as an atomic one."""
        access = self.accesses.get(expected)
        if access is not None and access.kind is Kind.READ and access.memory is memory:
            access.kind = Kind.ATOMIC_READ
        elif expected.op in (op.phi, op.mov) and expected not in seen:
            seen.add(expected)
            for source in expected.srcs:
                self._excuse_guesses(source, memory, seen)

    def _memory_of(self, variable: Variable | None) -> Memory:
        if variable is None or variable.mode is modes.SSBO or variable.mode is modes.UBO:
            place = ADDRESSED if variable is None else place_of(variable)
            return self._memories.setdefault(place, Memory((place,)))
        memory = self._memories.setdefault(None if overlays(variable) else variable, Memory())
        memory.size = max(memory.size, self.addressing.layout.size(variable.type))
        is_zeroed = overlays(variable) and self.authored.zeroes_blocks
        memory.is_zeroed = is_zeroed or variable.initializer is not None
        return memory


def _alignment(access: Access) -> int:
    """The largest cell that the access covers whole, wherever it falls."""
    address = access.address
    if address.pointer is not None or address.component_stride != access.component_size:
        return 1
    strides = [step.stride for step in address.steps]
    return math.gcd(LARGEST_CELL, address.extent, address.offset, *strides)
