"""Turn each `return` into a `break` out of a loop that runs once around the function's body."""

from __future__ import annotations

from typing import final

from spinir.nir import cfg, op, types
from spinir.nir.emitter import Emitter
from spinir.nir.ir import Block, Function, If, Instr, Loop, Node, Shader, Variable, block_at
from spinir.nir.repair import repair_ssa


def lower_returns(shader: Shader) -> bool:
    """Replace returns by breaks, so that every function is left at its end."""
    progress = False
    for function in shader.functions:
        progress |= lower_function_returns(shader, function)
    return progress


def lower_function_returns(shader: Shader, function: Function) -> bool:
    returning = [block for block in cfg.blocks(function.body) if _returns(block)]
    if not returning:
        return False
    if returning[0] is function.body[-1]:
        returning[0].instrs.pop()
    else:
        _Returns(shader, function).run()
    return True


def _returns(block: Block) -> bool:
    jump = block.jump
    return jump is not None and jump.op is op.return_


@final
class _Returns:
    """A return from inside a loop sets a flag, which is tested behind each loop that it leaves."""

    def __init__(self, shader: Shader, function: Function) -> None:
        self.b = Emitter(shader, function)
        self.flag: Variable | None = None

    def run(self) -> None:
        b, function = self.b, self.b.function
        once = Loop()
        once.body = self.lower(function.body, [], in_loop=False)
        once.continue_list = [Block()]
        b.instrs = block_at(once.body, -1).instrs
        if not b.has_jumped:
            b.jump(op.break_)
        function.body = []
        b.begin(function.body)
        function.body += [once, Block()]
        if self.flag is not None:
            b.store_var(self.flag, b.imm_bool(False))
            repair_ssa(b.shader, function)

    def lower(self, nodes: list[Node], exits: list[bool], in_loop: bool) -> list[Node]:
        """`exits` gets an entry for each break of the innermost loop: whether it is a new one."""
        lowered: list[Node] = []
        inner_exits: list[bool] = []
        for node in nodes:
            if isinstance(node, Block):
                if True in inner_exits:
                    self.pass_on(node, inner_exits, lowered)
                    exits.append(True)
                inner_exits = []
                self.lower_jump(node, exits, in_loop)
            elif isinstance(node, If):
                node.then_list = self.lower(node.then_list, exits, in_loop)
                node.else_list = self.lower(node.else_list, exits, in_loop)
            else:
                node.body = self.lower(node.body, inner_exits, True)
                node.continue_list = self.lower(node.continue_list, inner_exits, True)
            lowered.append(node)
        return lowered

    def lower_jump(self, block: Block, exits: list[bool], in_loop: bool) -> None:
        jump = block.jump
        if jump is None or not (jump.op is op.break_ or jump.op is op.return_):
            return
        exits.append(jump.op is op.return_)
        if jump.op is op.return_ and in_loop:
            b = self.b
            self.flag = self.flag or b.local("returned", types.BOOL_TYPE)
            b.instrs = block.instrs
            b.take_source(b.instrs.pop())
            b.store_var(self.flag, b.imm_bool(True))
            b.instrs.append(jump)
        jump.op = op.break_

    def pass_on(self, after: Block, exits: list[bool], lowered: list[Node]) -> None:
        """Put the test of the flag between a loop and the rest of the block after it."""
        b, phis = self.b, after.phis
        after.instrs = after.instrs[len(phis) :]
        b.instrs = block_at(lowered, -2).instrs
        had_jumped = b.instrs.pop() if b.has_jumped else None
        for phi in phis:
            _add_sources(phi, exits, b.undef(phi.shape))
        if had_jumped is not None:
            b.instrs.append(had_jumped)
        b.begin(lowered)
        b.instrs += phis
        assert self.flag is not None
        b.jump_if(b.load_var(self.flag), op.break_)
        lowered.pop()  # `after` takes the place of the block that the emitter began


def _add_sources(phi: Instr, exits: list[bool], filler: Instr) -> None:
    old = iter(phi.srcs)
    phi.set_srcs([filler if is_new else next(old) for is_new in exits])
