"""Finds accesses that lie side by side in a buffer, so that a few wide ones can stand for them.

Each is checked by itself, so a group has two forms. The wide one runs if all its members are in
range and the address is as aligned as was guessed here.
"""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import Final, final

from spinir.backends.cuda.flattening import predicate_of
from spinir.backends.cuda.places import Places, without_constant
from spinir.nir import modes, op, opcode
from spinir.nir.aliasing import is_observable
from spinir.nir.ir import Instr

_LEAST_SAVED_LOADS: Final = 6  # a group's branch keeps later loads from starting early
_ANY: Final = 1 << 30  # a power of two that no run of divisions wears away


@final
class Group:
    """Its members lie at `offsets` past one address, which is likely a multiple of `alignment`."""

    def __init__(self, key: Hashable, alignment: int) -> None:
        self.key = key
        self.alignment = alignment
        self.members: list[Instr] = []
        self.offsets: list[int] = []
        self.bytes: set[int] = set()
        self.saving = 0  # accesses that merging does away with

    def add(self, member: Instr, offset: int, extent: int) -> None:
        ends = [end for end in (offset, offset + extent) if end % self.alignment]
        self.saving += sum((end - 1 if end == offset else end) in self.bytes for end in ends)
        self.members.append(member)
        self.offsets.append(offset)
        self.bytes.update(range(offset, offset + extent))


@final
class Grouping:
    def __init__(self, places: Places) -> None:
        self._places = places
        self._factors: dict[Instr, int] = {}

    def of(self, instrs: list[Instr]) -> dict[Instr, Group]:
        """The group of each access that has one, among instructions that run in a row.

        Loads can all take place at the first of their group, and stores at the last.
        """
        loads: dict[Hashable, Group] = {}
        stores: list[Group] = []
        is_open = False  # whether the last stores can still be put off
        for instr in instrs:
            if instr.op.kind != opcode.INTRINSIC or not self._may_touch_buffers(instr):
                continue
            is_constant = instr.op is op.load_deref and self._places.is_constant(instr)
            found = self._describe(instr) if is_constant or instr.op is op.store_deref else None
            if found is None:
                is_open &= is_constant
                continue
            group, offset, extent = found
            if is_constant:
                group = loads.setdefault((group.key, predicate_of(instr)), group)
            elif is_open and stores[-1].key == group.key:
                if stores[-1].bytes.isdisjoint(range(offset, offset + extent)):
                    group = stores[-1]
            if not is_constant and not group.members:
                stores.append(group)
                is_open = True
            group.add(instr, offset, extent)
        groups = [group for group in stores if group.saving]
        groups += [group for group in loads.values() if group.saving >= _LEAST_SAVED_LOADS]
        return {member: group for group in groups for member in group.members}

    def _may_touch_buffers(self, instr: Instr) -> bool:
        if instr.op is op.load_deref or instr.op is op.store_deref:
            return instr.a.mode in (modes.SSBO, modes.UBO, modes.GLOBAL)
        return instr.arity > 0 or instr.op is op.barrier

    def _describe(self, access: Instr) -> tuple[Group, int, int] | None:
        """An empty group that it could be in, its offset there, and its size."""
        places = self._places
        address = places.storage.addressing.of(access.a)
        slot, shape = places.counted_slot(address), access.a.type.shape
        is_dense = address.extent * 8 == shape.bits * shape.components
        if slot is None or not is_dense or not address.steps or is_observable(access):
            return None
        offset, alignment = address.offset, places.variant.alignment
        terms: list[tuple[Instr, int]] = []
        for step in address.steps:
            rest, addend = without_constant(step)
            terms.append((rest, step.stride))
            offset += addend * step.stride
            alignment = math.gcd(alignment, step.stride * self._likely_factor(rest))
        return Group((slot, *terms), alignment), offset, address.extent

    def _likely_factor(self, value: Instr) -> int:
        """A power of two that divides it, if the host's strides and offsets are round numbers."""
        if value not in self._factors:
            self._factors[value] = _ANY  # for a phi that leads back here
            self._factors[value] = math.gcd(self._guess(value), _ANY)
        return self._factors[value]

    def _guess(self, value: Instr) -> int:
        kind, factor = value.op, self._likely_factor
        if value.is_const:
            return value.imm
        if kind is op.load_deref:
            return _ANY if value.a.mode in (modes.PUSH_CONST, modes.UBO) else 1
        if kind in (op.iadd, op.isub, op.ior, op.umin, op.phi, op.mov):
            return min(map(factor, value.srcs))
        if kind is op.bcsel:
            return min(factor(value.b), factor(value.c))
        if kind is op.imul:
            return factor(value.a) * factor(value.b)
        if kind is op.iand:
            return max(factor(value.a), factor(value.b))
        if (kind is op.ishl or kind is op.ushr) and value.b.is_const:
            count = value.b.imm % value.shape.bits
            return factor(value.a) << count if kind is op.ishl else factor(value.a) >> count or 1
        return 1
