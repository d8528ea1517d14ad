"""The state of a subgroup, and the steps that change it."""

from __future__ import annotations

from typing import Final, final

from spinir.nir import cfg, op, opcode
from spinir.nir.ir import Function, Instr

Lanes = list[int]  # those that are active, in rising order
Register = list[int]  # the bits of one component of a value, in each lane

ZERO: Final = 0  # a register that always holds zeros


@final
class Registers:
    """Gives each component of each value a register, counting from `Instr.index`."""

    def __init__(self, function: Function, subgroup_size: int) -> None:
        self._size = subgroup_size
        self._count = 1
        self._constants: dict[int, Register] = {ZERO: [0] * subgroup_size}
        for instr in cfg.instructions(function):
            if instr.op.kind == opcode.DEREF:
                continue
            instr.index = self._count
            self._count += instr.shape.components
            if instr.op is op.load_const or instr.op is op.undefined:
                for index in range(instr.shape.components):
                    self._constants[instr.index + index] = [instr.component(index)] * subgroup_size

    def fresh(self) -> list[Register]:
        return [self._constants.get(index) or [0] * self._size for index in range(self._count)]


def registers_of(value: Instr) -> list[int]:
    return list(range(value.index, value.index + value.shape.components))


@final
class Workgroup:
    """What the subgroups of a workgroup share, from one workgroup of a dispatch to the next."""

    def __init__(self, size: list[int], count: list[int], device_index: int) -> None:
        self.size = size
        self.count = count
        self.device_index = device_index
        self.id = [0, 0, 0]
        self.buffers: list[list[memoryview]] = []  # for each slot
        self.push = memoryview(b"")
        self.constants = memoryview(b"")
        self.shared = memoryview(b"")
        # The memory that device addresses reach, and where each piece of it starts.
        self.addressable: list[memoryview] = []
        self.addresses: list[int] = []


@final
class Subgroup:
    """Lanes that run in step. A step writes only to the lanes that are active."""

    def __init__(self, workgroup: Workgroup, id: int, size: int, registers: Registers) -> None:
        self.workgroup = workgroup
        self.id = id
        self.size = size
        self.registers = registers.fresh()
        self.private = memoryview(b"")  # that of each lane in turn
        self.edges = [0] * size  # which source each lane takes at the next phis
        self.executed = 0  # lane-instructions

    def read(self, value: Instr, lane: int) -> list[int]:
        first = value.index
        return [self.registers[first + index][lane] for index in range(value.shape.components)]

    def write(self, value: Instr, lane: int, components: list[int]) -> None:
        for index, bits in enumerate(components):
            self.registers[value.index + index][lane] = bits


class Step:
    """An instruction, decoded."""

    def run(self, subgroup: Subgroup, lanes: Lanes) -> None:
        raise NotImplementedError
