"""Express the ids of a workgroup stage through those that a driver has.

It works on intrinsics, so lower_system_values comes first. The options that add a base or shuffle
ids change what a load means, so with them the pass is to be run once.
"""

from __future__ import annotations

from typing import final

from spinir.nir import cfg, decorations, op
from spinir.nir.builder import Builder
from spinir.nir.ir import Instr, Shader
from spinir.nir.opcode import Op
from spinir.nir.rewrite import rewrite


def lower_compute_system_values(
    shader: Shader,
    *,
    has_cs_global_id: int | None = None,
    has_base_workgroup_id: int | None = None,
    has_base_global_invocation_id: int | None = None,
    lower_local_invocation_index: int | None = None,
    lower_cs_local_index_to_id: int | None = None,
    lower_cs_local_id_to_index: int | None = None,
    lower_workgroup_id_to_index: int | None = None,
    shortcut_1d_workgroup_id: int | None = None,
    shuffle_local_ids_for_quad_derivatives: int | None = None,
    num_workgroups: tuple[int, int, int] = (0, 0, 0),
    has_global_size: int | None = None,
    global_id_is_32bit: int | None = None,
) -> bool:
    """Each switch defaults to the entry of its name in `shader.options`.

    A count of 0 in `num_workgroups` is unknown. The last two switches have nothing to act on, as
    ids are always of 32 bits and no intrinsic loads the global size.
    """
    ids = _Ids(shader, list(num_workgroups))
    ids.has_global_id = shader.is_set("has_cs_global_id", has_cs_global_id)
    ids.has_group_base = shader.is_set("has_base_workgroup_id", has_base_workgroup_id)
    ids.has_global_base = shader.is_set(
        "has_base_global_invocation_id", has_base_global_invocation_id
    )
    ids.lacks_local_id = shader.is_set("lower_cs_local_id_to_index", lower_cs_local_id_to_index)
    ids.lacks_group_id = shader.is_set("lower_workgroup_id_to_index", lower_workgroup_id_to_index)
    ids.tests_for_1d = shader.is_set("shortcut_1d_workgroup_id", shortcut_1d_workgroup_id)
    ids.shuffles = decorations.has(
        shader.execution_modes, "DerivativeGroupQuadsKHR"
    ) and shader.is_set(
        "shuffle_local_ids_for_quad_derivatives", shuffle_local_ids_for_quad_derivatives
    )
    if lower_local_invocation_index is None:
        lower_local_invocation_index = lower_cs_local_index_to_id
    index_names = (
        "lower_local_invocation_index lower_cs_local_index_to_id lower_cs_local_index_from_id"
    )
    ids.lacks_local_index = any(
        shader.is_set(name, lower_local_invocation_index) for name in index_names.split()
    )
    return ids.run()


@final
class _Ids:
    """Builds each value from what the driver has."""

    def __init__(self, shader: Shader, counts: list[int]) -> None:
        self.shader = shader
        self.counts = counts
        # The workgroup's extents, with 0 for one that is not fixed.
        self.extents = [0 if size.symbolic else size.bits for size in shader.workgroup_size]
        self.has_global_id = False
        self.has_group_base = False
        self.has_global_base = False
        self.lacks_local_id = False
        self.lacks_local_index = False
        self.lacks_group_id = False
        self.tests_for_1d = False
        self.shuffles = False

    def run(self) -> bool:
        flat_axes = [extent == 1 for extent in self.extents]
        changes_local_id = self.lacks_local_id or self.shuffles
        changes_group_id = self.lacks_group_id or self.has_group_base
        needed = {
            op.load_workgroup_size: bool(self.extents),
            op.load_num_workgroups: self.is_read(
                op.load_num_workgroups, [bool(n) for n in self.counts]
            ),
            op.load_local_invocation_id: changes_local_id
            or self.is_read(op.load_local_invocation_id, flat_axes),
            op.load_local_invocation_index: self.lacks_local_index or self.shuffles,
            op.load_workgroup_id: changes_group_id,
            op.load_global_invocation_id: self.has_global_base or not self.keeps_global_id(),
        }
        return rewrite(self.shader, [kind for kind in needed if needed[kind]], self.lower)

    def is_read(self, kind: Op, axes: list[bool]) -> bool:
        """Whether anything sees one of these components of a load, as nothing does after a run."""
        for function in self.shader.functions if any(axes) else []:
            for user in cfg.instructions(function):
                if any(source.op is kind for source in user.srcs):
                    picks = [user.swizzle(index) for index in range(user.shape.components)]
                    if user.op is not op.mov or any(axes[pick] for pick in picks):
                        return True
        return False

    def keeps_global_id(self) -> bool:
        return self.has_global_id and not self.has_group_base and not self.shuffles

    def lower(self, b: Builder, load: Instr) -> Instr:
        kind = load.op
        if kind is op.load_workgroup_size:
            return self.size(b)
        if kind is op.load_num_workgroups:
            return self.count(b)
        if kind is op.load_local_invocation_id:
            return self.local_id(b)
        if kind is op.load_local_invocation_index:
            return _linear(b, self.local_id(b), self.size(b))
        return self.group_id(b) if kind is op.load_workgroup_id else self.global_id(b)

    def size(self, b: Builder) -> Instr:
        sizes = self.shader.workgroup_size
        if not sizes:
            return b.load_workgroup_size()
        if all(self.extents):
            return b.imm_ints(self.extents)
        return b.vec([b.resize(op.u2u, b.constant(size), 32) for size in sizes])

    def count(self, b: Builder) -> Instr:
        if all(self.counts):
            return b.imm_ints(self.counts)
        return _overridden(b, b.load_num_workgroups(), [count or -1 for count in self.counts])

    def local_id(self, b: Builder) -> Instr:
        if self.lacks_local_id:
            id = _spread(b, b.load_local_invocation_index(), self.size(b))
        else:
            id = b.load_local_invocation_id()
        if self.shuffles:
            id = _in_quads(b, id, b.channel(self.size(b), 0))
        return _overridden(b, id, [0 if extent == 1 else -1 for extent in self.extents])

    def group_id(self, b: Builder) -> Instr:
        id = self.group_id_from_index(b) if self.lacks_group_id else b.load_workgroup_id()
        return b.iadd(id, b.load_base_workgroup_id()) if self.has_group_base else id

    def group_id_from_index(self, b: Builder) -> Instr:
        index, zero = b.load_workgroup_index(), b.imm_int(0)
        if self.counts[1:] == [1, 1]:
            return b.vec([index, zero, zero])
        count = self.count(b)
        if not self.tests_for_1d or max(self.counts[1:]) > 1:
            return _spread(b, index, count)
        is_row = b.ieq(b.ior(b.channel(count, 1), b.channel(count, 2)), b.imm_int(1))
        branch = b.push_if(is_row)
        along_x = b.vec([index, zero, zero])
        b.push_else(branch)
        anywhere = _spread(b, index, count)
        b.pop_if(branch)
        return b.phi([along_x, anywhere])

    def global_id(self, b: Builder) -> Instr:
        if self.keeps_global_id():
            id = b.load_global_invocation_id()
        else:
            id = b.iadd(b.imul(self.group_id(b), self.size(b)), self.local_id(b))
        return b.iadd(id, b.load_base_global_invocation_id()) if self.has_global_base else id


def _overridden(b: Builder, vector: Instr, known: list[int]) -> Instr:
    """The vector with constants in the components where `known` is not negative."""
    if max(known, default=-1) < 0:
        return vector
    return b.vec([b.channel(vector, i) if n < 0 else b.imm_int(n) for i, n in enumerate(known)])


def _linear(b: Builder, id: Instr, size: Instr) -> Instr:
    x, y, z = b.channels(id)
    row = b.iadd(b.imul(z, b.channel(size, 1)), y)
    return b.iadd(b.imul(row, b.channel(size, 0)), x)


def _spread(b: Builder, index: Instr, size: Instr) -> Instr:
    """The inverse of `_linear`."""
    width, height = b.channel(size, 0), b.channel(size, 1)
    row = b.udiv(index, width)
    return b.vec([b.umod(index, width), b.umod(row, height), b.udiv(row, height)])


def _in_quads(b: Builder, id: Instr, width: Instr) -> Instr:
    """Move the ids of a layer so that every four consecutive lanes hold a 2x2 tile."""
    x, y, z = b.channels(id)
    one = b.imm_int(1)
    lane = b.iadd(b.imul(y, width), x)
    left = b.ishl(b.ushr(lane, b.imm_int(2)), one)  # of the tile, if all stood in one row
    column = b.ior(b.umod(left, width), b.iand(lane, one))
    row = b.ior(b.ishl(b.udiv(left, width), one), b.iand(b.ushr(lane, one), one))
    return b.vec([column, row, z])
