"""Replaces jumps to the end of a list by nesting: `if c { A; break } B` is `if c { A } else { B }`.

The same invocations run each part together before and after.
"""

from __future__ import annotations

from typing import final

from spinir.nir import op
from spinir.nir.ir import Block, If, Instr, Node, block_at
from spinir.nir.jumps import falls_through, join, jumps_in
from spinir.nir.opcode import Op
from spinir.nir.types import NO_VALUE


def can_nest(nodes: list[Node], kind: Op, is_last: bool = True) -> bool:
    """Whether it takes no copy of any code. `is_last`: nothing is run after these nodes."""
    for position, node in enumerate(nodes):
        if isinstance(node, If) and jumps_in([node], kind):
            ends_here = is_last and position == len(nodes) - 2 and _is_idle(nodes[-1], kind)
            if not ends_here and falls_through(node.then_list) and falls_through(node.else_list):
                return False
            for arm in (node.then_list, node.else_list):
                if not can_nest(arm, kind, ends_here or not falls_through(arm)):
                    return False
    return True


def _is_idle(block: Node, kind: Op) -> bool:
    assert isinstance(block, Block)
    return all(instr.op is op.phi or instr.op is kind for instr in block.instrs)


def nest(nodes: list[Node], kind: Op, target: Block) -> None:
    """Remove the numbered jumps to `target`, whose phis are forwarded to new ones in `nodes`."""
    phis = target.phis
    falling = [phi.src(phi.arity - 1) for phi in phis]
    values = _Nesting(kind, phis).rebuild(nodes, falling)
    if values is not None:
        for phi, value in zip(phis, values, strict=True):
            phi.forward = value


@final
class _Nesting:
    def __init__(self, kind: Op, phis: list[Instr]) -> None:
        self.kind = kind
        self.phis = phis

    def rebuild(self, nodes: list[Node], falling: list[Instr]) -> list[Instr] | None:
        """What the phis are at the new end of the list, given what they were at the old end."""
        for position, node in enumerate(nodes):
            if isinstance(node, If) and jumps_in([node], self.kind):
                rest = nodes[position + 1 :]
                del nodes[position + 1 :]
                nodes.append(Block())
                return self.absorb(node, rest, falling, block_at(nodes, -1))
        last = block_at(nodes, -1)
        jump = last.jump
        if jump is None:
            return falling
        if jump.op is not self.kind:
            return None
        last.instrs.pop()
        return [phi.src(jump.index) for phi in self.phis]

    def absorb(
        self, node: If, rest: list[Node], falling: list[Instr], merge: Block
    ) -> list[Instr] | None:
        if falls_through(node.then_list) and falls_through(node.else_list):
            own = block_at(rest, 0).phis
            shared = self.rebuild(rest, falling)
            assert shared is not None
            taken = self.rebuild(node.then_list, [_along(each, own, 0) for each in shared])
            other = self.rebuild(node.else_list, [_along(each, own, 1) for each in shared])
        else:
            for arm in (node.then_list, node.else_list):
                if falls_through(arm):
                    join(arm, rest)
            taken = self.rebuild(node.then_list, falling)
            other = self.rebuild(node.else_list, falling)
        if taken is None and other is None:
            merge.instrs.append(Instr(op.unreachable, NO_VALUE))
        if taken is None or other is None:
            return other if taken is None else taken
        for phi, first, second in zip(self.phis, taken, other, strict=True):
            merged = phi.copy()
            merged.set_srcs([first, second])
            merge.instrs.append(merged)
        return merge.instrs.copy()


def _along(value: Instr, phis: list[Instr], edge: int) -> Instr:
    while value.forward is not None and value not in phis:
        value = value.forward
    return value.src(edge) if value in phis else value
