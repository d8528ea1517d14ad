"""Run short ifs that access buffers without a branch.

A load in an arm is waited for before the arm ends. Under a predicate, it can be in flight together
with the loads around it. This is the last pass: it gives loads and stores one more source.
"""

from __future__ import annotations

from typing import Final

from spinir.nir import ir, modes, op, opcode
from spinir.nir.aliasing import is_observable
from spinir.nir.builder import Builder
from spinir.nir.ir import Block, If, Instr, Node, Shader, block_at
from spinir.nir.rewrite import redirect_uses

_MOST_INSTRUCTIONS: Final = 40
_DIVISIONS: Final = (op.udiv, op.umod, op.idiv, op.irem, op.imod, op.fdiv)
_DIVISION_COST: Final = 16


def predicate_of(access: Instr) -> Instr | None:
    position = 1 if access.op is op.load_deref else 2
    return access.src(position) if access.arity > position else None


def flatten_ifs(shader: Shader) -> None:
    function = shader.main
    function.body = _flattened(Builder(shader, function), function.body)
    redirect_uses(function.body)


def _flattened(b: Builder, nodes: list[Node]) -> list[Node]:
    kept = nodes[:1]
    for position in range(1, len(nodes), 2):
        node, after = nodes[position], block_at(nodes, position + 1)
        assert not isinstance(node, Block)
        for inner in ir.lists_of(node):
            inner[:] = _flattened(b, inner)
        before = block_at(kept, -1)
        if isinstance(node, If) and before.jump is None and _is_worth_it(node):
            b.instrs = before.instrs
            _merge(b, node, after)
        else:
            kept += [node, after]
    return kept


def _merge(b: Builder, node: If, after: Block) -> None:
    for arm, test in ((node.then_list, node.condition), (node.else_list, b.inot(node.condition))):
        for instr in block_at(arm, 0).instrs:
            if _is_access(instr) and instr.a.mode is not modes.PUSH_CONST:
                inner = predicate_of(instr)
                if inner is None:
                    instr.add_src(test)
                else:
                    instr.set_src(instr.arity - 1, b.iand(test, inner))
            b.instrs.append(instr)
    for instr in after.instrs:
        if instr.op is op.phi:
            instr.forward = b.bcsel(node.condition, instr.a, instr.b)
        else:
            b.instrs.append(instr)


def _is_access(instr: Instr) -> bool:
    return instr.op is op.load_deref or instr.op is op.store_deref


def _is_worth_it(node: If) -> bool:
    if len(node.then_list) > 1 or len(node.else_list) > 1:
        return False
    cost, reaches_buffer = 0, False
    for instr in block_at(node.then_list, 0).instrs + block_at(node.else_list, 0).instrs:
        if _is_access(instr) and not is_observable(instr) and instr.a.mode is not modes.GLOBAL:
            reaches_buffer |= instr.a.mode is modes.SSBO or instr.a.mode is modes.UBO
            cost += 1
        elif instr.op.kind == opcode.ALU:
            cost += _DIVISION_COST if instr.op in _DIVISIONS else int(instr.op.has_evaluator)
        elif instr.op.kind != opcode.DEREF and not instr.is_const:
            return False
    return reaches_buffer and cost <= _MOST_INSTRUCTIONS
