"""Move what a loop computes alike on every trip in front of it."""

from __future__ import annotations

from typing import final

from spinir.nir import op, opcode
from spinir.nir.aliasing import is_observable, is_read_only, is_surely_in_bounds
from spinir.nir.ir import Block, Function, If, Instr, Node, Shader, block_at
from spinir.nir.jumps import can_repeat
from spinir.nir.speculation import can_speculate, cost


def licm(shader: Shader, *, robust: bool = False) -> bool:
    """Hoist loop-invariant code. `robust`: the device survives any division and any index."""
    progress = False
    for function in shader.functions:
        progress |= hoist_invariants(function, robust)
    return progress


def hoist_invariants(function: Function, robust: bool) -> bool:
    hoisting = _Hoisting(robust)
    hoisting.visit(function.body, is_conditional=False)
    return hoisting.progress


@final
class _Hoisting:
    """One walk sends each instruction straight to its outermost place.

    `Instr.index` is the number of the block that an instruction ends up in, in program order.
    """

    def __init__(self, robust: bool) -> None:
        self.robust = robust
        self.preheaders: list[Block] = []  # of the loops around the cursor, the outermost first
        self.count = 0
        self.progress = False

    def visit(self, nodes: list[Node], is_conditional: bool) -> None:
        for position, node in enumerate(nodes):
            if isinstance(node, Block):
                self.visit_block(node, is_conditional)
            elif isinstance(node, If):
                self.visit(node.then_list, True)
                self.visit(node.else_list, True)
            else:
                before = block_at(nodes, position - 1)
                repeats = before.jump is None and can_repeat(node)
                if repeats:
                    self.preheaders.append(before)
                self.visit(node.body, is_conditional and not repeats)
                self.visit(node.continue_list, is_conditional and not repeats)
                if repeats:
                    self.preheaders.pop()

    def visit_block(self, block: Block, is_conditional: bool) -> None:
        block.index = self.count = self.count + 1
        old, block.instrs = block.instrs, []
        for instr in old:
            home = self.outermost_place(instr, block) if self.preheaders else block
            if home is not block and not self.is_worth_moving(instr, is_conditional):
                home = block
            self.progress |= home is not block
            home.instrs.append(instr)
            instr.index = home.index

    def outermost_place(self, instr: Instr, block: Block) -> Block:
        latest = 0
        for position in range(instr.arity):
            latest = max(latest, instr.src(position).index)
        for preheader in reversed(self.preheaders):
            if preheader.index < latest:
                break
            block = preheader
        return block

    def is_worth_moving(self, instr: Instr, is_conditional: bool) -> bool:
        kind = instr.op
        if kind.kind == opcode.ALU:
            is_safe = self.robust or can_speculate(instr)
            return is_safe and not (is_conditional and cost(instr) > 1)
        if kind.kind == opcode.DEREF:
            return self.robust or is_surely_in_bounds(instr)
        if kind is op.load_deref:
            is_safe = self.robust or is_surely_in_bounds(instr.a)
            return is_safe and is_read_only(instr.a) and not is_observable(instr)
        return instr.arity == 0 and kind.traits == opcode.PURE
