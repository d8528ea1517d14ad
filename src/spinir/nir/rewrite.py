"""The walk that every lowering shares: visit each instruction, and replace some."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, final

from spinir.nir import cfg, op, opcode
from spinir.nir.builder import Builder
from spinir.nir.ir import Block, Function, If, Instr, Node, Shader, block_at
from spinir.nir.opcode import OPS, Op
from spinir.nir.types import NO_VALUE

# Adds what is to stand for an instruction, and returns its value; or returns None and adds nothing.
# For an instruction without a result, any instruction but itself, such as the last one added or
# REMOVED, takes it away. Returning the instruction itself keeps it, after what was added.
Lowering = Callable[[Builder, Instr], Instr | None]
REMOVED: Final = Instr(op.undefined, NO_VALUE)


def resolve(value: Instr) -> Instr:
    """The value that stands for this one now."""
    while value.forward is not None:
        value = value.forward
    return value


def resolve_sources(instr: Instr) -> None:
    arity = instr.arity
    if arity > 0 and instr.a.forward is not None:
        instr.a = resolve(instr.a)
    if arity > 1 and instr.b.forward is not None:
        instr.b = resolve(instr.b)
    for position in range(2, arity):
        instr.set_src(position, resolve(instr.src(position)))


def redirect_uses(nodes: list[Node]) -> None:
    """Make every use under these nodes follow `forward`."""
    for node in nodes:
        if isinstance(node, Block):
            for instr in node.instrs:
                resolve_sources(instr)
        elif isinstance(node, If):
            node.condition = resolve(node.condition)
            redirect_uses(node.then_list)
            redirect_uses(node.else_list)
        else:
            redirect_uses(node.body)
            redirect_uses(node.continue_list)


@final
class _Walk:
    def __init__(self, builder: Builder, wanted: list[bool], lowering: Lowering) -> None:
        self.builder = builder
        self.wanted = wanted
        self.lowering = lowering
        self.progress = False

    def rebuild(self, nodes: list[Node]) -> list[Node]:
        b = self.builder
        rebuilt: list[Node] = []
        for node in nodes:
            if isinstance(node, Block):
                b.begin(rebuilt)
                self.visit(node)
                continue
            rebuilt.append(node)
            if isinstance(node, If):
                node.condition = resolve(node.condition)
                node.then_list = self.rebuild(node.then_list)
                node.else_list = self.rebuild(node.else_list)
            else:
                node.body = self.rebuild(node.body)
                node.continue_list = self.rebuild(node.continue_list)
                for phi in block_at(node.body, 0).phis:
                    resolve_sources(phi)
        return rebuilt

    def visit(self, block: Block) -> None:
        b = self.builder
        for instr in block.instrs:
            resolve_sources(instr)
            if self.wanted[instr.op.index]:
                b.take_source(instr)
                replacement = self.lowering(b, instr)
                if replacement is not None:
                    self.progress = True
                    if replacement is not instr:
                        instr.forward = replacement
                        continue
            b.instrs.append(instr)


def rewrite_function(shader: Shader, function: Function, on: list[Op], lowering: Lowering) -> bool:
    """Offer each instruction of these ops to `lowering`. It may add ifs and whole loops."""
    wanted = [False] * len(OPS)
    for kind in on:
        wanted[kind.index] = True
    if not _mentions(function, wanted):
        return False
    walk = _Walk(Builder(shader, function), wanted, lowering)
    function.body = walk.rebuild(function.body)
    return walk.progress


def _mentions(function: Function, wanted: list[bool]) -> bool:
    for block in cfg.blocks(function.body):
        for instr in block.instrs:
            if wanted[instr.op.index]:
                return True
    return False


def rewrite(shader: Shader, on: list[Op], lowering: Lowering) -> bool:
    """`rewrite_function` on every function. True if anything changed."""
    progress = False
    for function in shader.functions:
        progress |= rewrite_function(shader, function, on, lowering)
    return progress


def instr_pass(on: Op | list[Op]) -> Callable[[Lowering], Callable[[Shader], bool]]:
    """Turn a function that lowers one instruction into a pass over a shader."""
    ops = [on] if isinstance(on, Op) else on

    def decorate(lowering: Lowering) -> Callable[[Shader], bool]:
        return lambda shader: rewrite(shader, ops, lowering)

    return decorate


def remove_dead_derefs(function: Function) -> None:
    """Delete the derefs that nothing uses, so that their variables can go."""
    blocks = cfg.blocks(function.body)
    for block in blocks:
        for instr in block.instrs:
            instr.index = int(instr.op.kind != opcode.DEREF)
    for block in blocks:
        for phi in block.phis:
            _mark_sources(phi)
    for block in reversed(blocks):
        for instr in reversed(block.instrs):
            if instr.index:
                _mark_sources(instr)
        block.instrs = [instr for instr in block.instrs if instr.index]


def _mark_sources(instr: Instr) -> None:
    for position in range(instr.arity):
        instr.src(position).index = 1
