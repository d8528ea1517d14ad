"""Which ifs are better run without a branch.

A load in an arm is waited for before the arm ends. Under a predicate, it can be in flight together
with the loads around it.
"""

from typing import Final

from spinir.nir import ir, modes, op, opcode
from spinir.nir.aliasing import is_observable
from spinir.nir.ir import Block, If, Instr, Node

_MOST_IF_DIVERGENT: Final = 24  # instructions
_MOST_IF_UNIFORM: Final = 6
_NEVER: Final = 1000


def is_worth_flattening(node: If, diverges: bool) -> bool:
    loads: list[Instr] = []
    most = _MOST_IF_DIVERGENT if diverges else _MOST_IF_UNIFORM
    return _cost([node], loads, most) <= most and bool(loads)


def _cost(nodes: list[Node], loads: list[Instr], most: int) -> int:
    total = 0
    for node in nodes:
        if isinstance(node, Block):
            total += sum([_cost_of(instr, loads) for instr in node.instrs])
        elif isinstance(node, If) and total < most:
            total += 1 + sum([_cost(arm, loads, most - total - 1) for arm in ir.lists_of(node)])
        else:
            return _NEVER
    return total


def _cost_of(instr: Instr, loads: list[Instr]) -> int:
    kind = instr.op
    if kind is op.load_deref or kind is op.store_deref:
        if kind is op.load_deref and instr.a.mode in (modes.SSBO, modes.UBO):
            loads.append(instr)
        return _NEVER if is_observable(instr) or instr.a.mode is modes.GLOBAL else 1
    if kind.kind == opcode.ALU:
        return int(kind.has_evaluator)
    return 0 if kind.kind in (opcode.DEREF, opcode.PHI, opcode.LOAD_CONST) else _NEVER
