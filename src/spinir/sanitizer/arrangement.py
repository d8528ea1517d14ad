"""Other lane layouts and schedules that Vulkan allows, made by renumbering the invocations.

Our devices fill subgroups, and run them and the workgroups, in the order of their numbers. So to
give an invocation another's ids is to move it to another lane, or to run it at another time.
"""

from __future__ import annotations

import math
from typing import Final, NamedTuple

from spinir.backends.prepare import SUBGROUP_OPS
from spinir.nir import cfg, derefs, ir, modes, op, opcode
from spinir.nir.builder import Builder
from spinir.nir.decorations import Decoration
from spinir.nir.ir import Block, If, Instr, Node, lists_of
from spinir.nir.rewrite import rewrite
from spinir.runtime.device import Triple
from spinir.runtime.program import Program

_TILE_HEIGHTS: Final = (4, 2, 8, 16, 32, 64, 128)  # the first that fits is taken
_ATOMIC_READS: Final = (op.deref_atomic, op.deref_atomic_swap, op.deref_atomic_load)


class Arrangement(NamedTuple):
    tiled: bool = False  # a subgroup covers parts of several rows
    backwards: bool = False  # the last subgroup and the last workgroup run first


def sees_subgroups(program: Program) -> bool:
    """Whether anything in a flat shader can tell one subgroup size or layout from another."""
    shader = program.shader
    if any(name.startswith("CooperativeMatrix") for name in shader.capabilities):
        return True
    for instr in cfg.instructions(shader.main):
        if instr.op is op.barrier:
            if "SUBGROUP" in (instr.str_attr("execution_scope"), instr.str_attr("memory_scope")):
                return True
        elif instr.op.traits & opcode.CONVERGENT or instr.op in SUBGROUP_OPS:
            return True
        elif (
            "subgroup" in (instr.var.builtin if instr.op is op.deref_var else instr.op.name).lower()
        ):
            return True
        elif instr.str_attr("memory_scope") == "SUBGROUP":
            return True
    return False


def fixes_quads(mode: Decoration) -> bool:
    return mode.name.startswith("DerivativeGroup")


def tile_of(program: Program) -> tuple[int, int] | None:
    """The width and height of a subgroup, if it can be a tile that is not simply whole rows."""
    (width, height, _), size = program.workgroup_size, program.subgroup_size
    if any(map(fixes_quads, program.shader.execution_modes)):
        return None
    for rows in _TILE_HEIGHTS:
        columns = size // rows
        if 0 < columns < width and width % columns == 0 and height % rows == 0:
            return columns, rows
    return None


class Placement:
    """An arrangement, as it applies to one program of executable NIR."""

    def __init__(self, program: Program, arrangement: Arrangement) -> None:
        self.program = program
        sees = sees_subgroups(program)
        self.tile = tile_of(program) if arrangement.tiled and sees else None
        # Runs of this many invocations swap places. A subgroup that is partly filled stays last.
        self.run = program.subgroup_size if sees else 1
        self.swapped = program.invocations // self.run * self.run if arrangement.backwards else 0
        self.reverses_workgroups = arrangement.backwards and not _may_wait(program.shader.main.body)

    def invocation(self, number: int) -> Triple:
        """The local id of the invocation that runs in this place."""
        if number < self.swapped:
            number = self.swapped - self.run - number + 2 * (number % self.run)
        width, height, _ = self.program.workgroup_size
        columns, rows = self.tile or (width, 1)
        tile, lane = divmod(number, columns * rows)
        row = tile // (width // columns) * rows + lane // columns
        return tile % (width // columns) * columns + lane % columns, row % height, row // height

    def workgroup(self, number: int, groups: Triple, base: Triple) -> Triple:
        """The id of the workgroup that runs in this place."""
        if self.reverses_workgroups:
            number = math.prod(groups) - 1 - number
        row, x = divmod(number, groups[0])
        return base[0] + x, base[1] + row % groups[1], base[2] + row // groups[1]

    def rewrite_ids(self) -> None:
        """The workgroups can only be reversed in a dispatch with no base."""
        on = [op.load_workgroup_id] * self.reverses_workgroups
        if self.tile or self.swapped:
            on += [op.load_local_invocation_id, op.load_local_invocation_index, op.load_subgroup_id]
        rewrite(self.program.shader, on, self._lower)

    def _lower(self, b: Builder, instr: Instr) -> Instr:
        if instr.op is op.load_workgroup_id:
            last = b.isub(b.load_num_workgroups(), b.imm_ints([1, 1, 1]))
            return b.isub(last, b.load_workgroup_id())
        program = self.program
        if instr.op is op.load_subgroup_id:
            return b.udiv(self._number(b), b.imm_int(program.subgroup_size))
        width, height, _ = map(b.imm_int, program.workgroup_size)
        index = self._number(b)
        if self.tile:
            columns, rows, across = map(b.imm_int, (*self.tile, width.imm // self.tile[0]))
            size = b.imm_int(program.subgroup_size)
            tile, lane = b.udiv(index, size), b.umod(index, size)
            row = b.iadd(b.imul(b.udiv(tile, across), rows), b.udiv(lane, columns))
            x = b.iadd(b.imul(b.umod(tile, across), columns), b.umod(lane, columns))
            index = b.iadd(b.imul(row, width), x)
        if instr.op is op.load_local_invocation_index:
            return index
        row = b.udiv(index, width)
        return b.vec([b.umod(index, width), b.umod(row, height), b.udiv(row, height)])

    def _number(self, b: Builder) -> Instr:
        number = b.load_local_invocation_index()
        if not self.swapped:
            return number
        lane = b.umod(number, b.imm_int(self.run))
        mirrored = b.iadd(b.isub(b.imm_int(self.swapped - self.run), number), b.iadd(lane, lane))
        if self.swapped == self.program.invocations:
            return mirrored
        return b.bcsel(b.ult(number, b.imm_int(self.swapped)), mirrored, number)


def _may_wait(nodes: list[Node], in_loop: bool = False) -> bool:
    """Whether a loop watches a buffer, as it would to wait for an earlier workgroup."""
    for node in nodes:
        if isinstance(node, Block):
            if in_loop and any(map(_watches, node.instrs)):
                return True
        elif any(_may_wait(each, in_loop or not isinstance(node, If)) for each in lists_of(node)):
            return True
    return False


def _watches(instr: Instr) -> bool:
    if instr.op is not op.load_deref and instr.op not in _ATOMIC_READS:
        return False
    if instr.a.mode is not modes.SSBO and instr.a.mode is not modes.GLOBAL:
        return False
    if instr.op is not op.load_deref:
        counts = instr.str_attr("atomic_op") in ("iadd", "fadd")
        return not counts or (instr.b.is_const and instr.b.imm == 0)
    if instr.flags & (ir.VOLATILE | ir.NON_PRIVATE):
        return True
    return any(derefs.is_decorated(instr.a, name) for name in ("Coherent", "Volatile"))
