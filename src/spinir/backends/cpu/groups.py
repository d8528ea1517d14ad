"""Finds loads, or stores, of neighbouring elements, which can be made as one wider access.

A lane's neighbours in memory are then moved together, where each alone would be a gather.
"""

from __future__ import annotations

from typing import Final, final

from spinir.backends.addressing import Address, component_size
from spinir.backends.cpu.analysis import Analysis, is_volatile
from spinir.nir import cfg, modes, op, opcode
from spinir.nir.ir import Function, Instr
from spinir.runtime.program import place_of

_MOST_COMPONENTS: Final = 16
_MOST_BYTES: Final = 64
_MOST_GAP: Final = 3  # components


@final
class Group:
    """Each member lies after the last. Loads are made at the first, stores at the last."""

    def __init__(self, first: Instr, address: Address, memory: object) -> None:
        self.members = [first]
        self.starts = [0]  # the component at which each member lies
        self.components = first.a.type.shape.components
        self.is_even = True  # the members are of one size, with no gaps
        self.last = address
        self.memory = memory  # what they lie in
        self.moving_step = -1  # the step whose index counts up; -1 if the offset does

    def take(self, access: Instr, address: Address) -> bool:
        first, last = self.members[0], self.last
        shape, own = first.a.type.shape, access.a.type.shape
        if access.op is not first.op or own.bits != shape.bits:
            return False
        if address.variable is not last.variable or len(address.steps) != len(last.steps):
            return False
        moved, distance = -1, address.offset - last.offset
        for position, step in enumerate(address.steps):
            old = last.steps[position]
            (base, added), (old_base, old_added) = _split(step.index), _split(old.index)
            if base is not old_base or step.stride != old.stride:
                return False
            if added != old_added:
                if distance or step.stride != last.extent:
                    return False
                moved, distance = position, (added - old_added) * step.stride
        gap, size = distance - last.extent, own.bits // 8
        is_even = self.is_even and own is shape and gap == 0
        # Loads may take in the fields between them, which stores must leave alone.
        most_gap = _MOST_GAP * size if access.op is op.load_deref else 0
        if not 0 <= gap <= most_gap or gap % size or (moved >= 0 and not is_even):
            return False
        start = self.components + gap // size
        end = start + own.components
        if end > _MOST_COMPONENTS or end * size > _MOST_BYTES:
            return False
        if len(self.members) > 1 and moved != self.moving_step:
            return False
        self.members.append(access)
        self.starts.append(start)
        self.components, self.is_even = end, is_even
        self.last, self.moving_step = address, moved
        return True


def _split(index: Instr) -> tuple[Instr, int]:
    return (index.a, index.b.imm) if index.op is op.iadd and index.b.is_const else (index, 0)


def find_groups(function: Function, analysis: Analysis, may_overlap: bool) -> dict[Instr, Group]:
    """The group of each access that has one. `may_overlap` if bindings may share memory."""
    found: dict[Instr, Group] = {}
    for block in cfg.blocks(function.body):
        growing: list[Group] = []
        for instr in block.instrs:
            if instr.op is op.load_deref or instr.op is op.store_deref:
                growing = _visit(instr, analysis, may_overlap, growing, found)
            elif instr.op.kind == opcode.INTRINSIC and not instr.op.traits & opcode.REMOVABLE:
                growing = []
    return found


def _visit(
    access: Instr,
    analysis: Analysis,
    may_overlap: bool,
    growing: list[Group],
    found: dict[Instr, Group],
) -> list[Group]:
    address, mode = analysis.addressing.of(access.a), access.a.mode
    variable = address.variable
    if variable is None or is_volatile(access):
        return []
    is_bound = mode is modes.SSBO or mode is modes.UBO
    memory = (
        place_of(variable) if is_bound and not may_overlap else modes.SSBO if is_bound else mode
    )
    joined: Group | None = None
    can_join = _can_join(access, address, analysis)
    for group in growing:
        if can_join and joined is None and group.take(access, address):
            joined = found[access] = found[group.members[0]] = group
    # No member may move past a store to its memory, nor a store past a load.
    kept = [
        group
        for group in growing[-8:]
        if group is joined
        or group.memory != memory
        or (access.op is op.load_deref and group.members[0].op is op.load_deref)
    ]
    return [*kept, Group(access, address, memory)] if can_join and joined is None else kept


def _can_join(access: Instr, address: Address, analysis: Analysis) -> bool:
    deref = access.a
    if (
        deref.mode is modes.FUNCTION_TEMP
        or address.descriptor is not None
        or deref.type.shape.bits < 8
    ):
        return False
    if address.component_stride != component_size(deref.type):
        return False
    if any(step.signed or step.index.shape.bits != 32 for step in address.steps):
        return False
    return any(not analysis.facts[step.index.index].forms[0].is_uniform for step in address.steps)
