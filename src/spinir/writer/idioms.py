"""Patterns in NIR for which SPIR-V has a shorter form."""

from __future__ import annotations

from typing import Final, final

from spinir.nir import op, opcode, types
from spinir.nir.ir import Block, Function, If, Instr, Loop, Node, block_at

_MOST_CASES: Final = 16383  # SPIR-V's universal limit
NO_PHIS: Final[list[Instr]] = []


def phis_at(nodes: list[Node], position: int) -> list[Instr]:
    """As `Block.phis`, with no new list for the many blocks that have none."""
    block = block_at(nodes, position)
    has_phis = len(block.instrs) != 0 and block.instrs[0].op.kind == opcode.PHI
    return block.phis if has_phis else NO_PHIS


def is_splat(value: Instr) -> bool:
    """Whether this is a mov that repeats one component."""
    if value.op is not op.mov or value.shape.components == 1:
        return False
    for index in range(1, value.shape.components):
        if value.swizzle(index) != value.swizzle(0):
            return False
    return True


def draw_index(total: Instr) -> str:
    """The built-in that an iadd makes from its two terms, which would need DrawParameters."""
    if total.a.arity or total.b.arity or total.b.is_const:
        return ""
    terms = (total.a.op, total.b.op)
    if op.load_instance_id in terms and op.load_base_instance in terms:
        return "InstanceIndex"
    if op.load_vertex_id_zero_base in terms and op.load_first_vertex in terms:
        return "VertexIndex"
    return ""


def projected_coordinate(coord: Instr, projector: Instr) -> Instr | None:
    """The vector that starts with the coordinate and goes on with the projector."""
    if coord.op is not op.mov or projector.op is not op.mov or coord.a is not projector.a:
        return None
    count = coord.shape.components
    in_order = all(coord.swizzle(index) == index for index in range(count))
    return coord.a if in_order and projector.imm == count else None


def result_store(function: Function, block: Block) -> Instr | None:
    """The write of the function's result with which this block returns, if there is one."""
    count = len(block.instrs) - int(block.jump is not None)
    if function.return_type.kind == types.VOID or count == 0:
        return None
    last = block.instrs[count - 1]
    if last.op is not op.store_deref and last.op is not op.copy_deref:
        return None
    target = last.a.a if last.a.op is op.deref_cast else last.a
    return last if target.op is op.load_param and target.imm == 0 else None


@final
class Switch:
    """The row of ifs with which a loop that runs once begins. What follows it is the default."""

    def __init__(self, selector: Instr) -> None:
        self.selector = selector
        self.cases: list[If] = []
        self.literals: list[list[int]] = []


def find_switch(loop: Loop) -> Switch | None:
    body = loop.body
    if block_at(body, 0).jump is not None:
        return None
    switch: Switch | None = None
    seen: set[int] = set()
    for position in range(1, len(body), 2):
        node = body[position]
        if not isinstance(node, If) or not _is_case(node):
            break
        if switch is not None and not _only_tests(block_at(body, position - 1)):
            break
        literals: list[int] = []
        selector = _compared(node.condition, literals)
        if selector is None or (switch is not None and selector is not switch.selector):
            break
        if len(set(literals) - seen) != len(literals) or len(seen) + len(literals) > _MOST_CASES:
            break
        seen.update(literals)
        switch = switch or Switch(selector)
        switch.cases.append(node)
        switch.literals.append(literals)
    return switch


def _is_case(node: If) -> bool:
    return block_at(node.then_list, -1).jump is not None and _is_empty(node.else_list)


def _is_empty(nodes: list[Node]) -> bool:
    return len(nodes) == 1 and not block_at(nodes, 0).instrs


def _only_tests(block: Block) -> bool:
    for instr in block.instrs:
        is_test = instr.shape is types.SHAPE_1 and instr.op in (op.ieq, op.ior, op.inot)
        if not is_test and not instr.is_const:
            return False
    return True


def _compared(test: Instr, literals: list[int]) -> Instr | None:
    """The value that `x == 1 || x == 2 ...` asks about. The numbers are added to `literals`."""
    selector: Instr | None = None
    pending = [test]
    while pending and len(literals) <= _MOST_CASES:
        test = pending.pop()
        if test.op is op.ior:
            pending += [test.b, test.a]
            continue
        if test.op is not op.ieq or test.a.is_const == test.b.is_const:
            return None
        value, number = (test.b, test.a) if test.a.is_const else (test.a, test.b)
        if value.shape.bits == 1 or value.op.kind == opcode.DEREF:
            return None
        if selector is not None and value is not selector:
            return None
        selector = value
        literals.append(number.imm)
    return selector
