"""Questions about the jumps of a loop, and edits that keep a list of nodes well formed."""

from spinir.nir import op
from spinir.nir.ir import If, Instr, Loop, Node, block_at
from spinir.nir.opcode import Op


def falls_through(nodes: list[Node]) -> bool:
    return block_at(nodes, -1).jump is None


def jumps_in(nodes: list[Node], kind: Op) -> list[Instr]:
    """The breaks or continues of the loop that these nodes are in, in program order."""
    found: list[Instr] = []
    _collect(nodes, kind, found)
    return found


def _collect(nodes: list[Node], kind: Op, found: list[Instr]) -> None:
    for node in nodes:
        if isinstance(node, If):
            _collect(node.then_list, kind, found)
            _collect(node.else_list, kind, found)
        elif not isinstance(node, Loop):
            jump = node.jump
            if jump is not None and jump.op is kind:
                found.append(jump)


def number_jumps(nodes: list[Node], kind: Op) -> list[Instr]:
    """As `jumps_in`, and note in each `Instr.index` which source of a phi belongs to it."""
    found = jumps_in(nodes, kind)
    for position, jump in enumerate(found):
        jump.index = position
    return found


def reaches_continue_list(loop: Loop) -> bool:
    return falls_through(loop.body) or bool(jumps_in(loop.body, op.continue_))


def can_repeat(loop: Loop) -> bool:
    return falls_through(loop.continue_list) and reaches_continue_list(loop)


def exit_arm(node: Node) -> bool | None:
    """If this is an `if` with an arm that ends in a break, the condition that leads there."""
    if isinstance(node, If):
        for truth in (True, False):
            jump = block_at(node.then_list if truth else node.else_list, -1).jump
            if jump is not None and jump.op is op.break_:
                return truth
    return None


def exit_tests(loop: Loop) -> list[If]:
    """The ifs that leave the loop, and that every trip passes unless it has left before."""
    found: list[If] = []
    for nodes in (loop.body, loop.continue_list):
        for node in nodes:
            if isinstance(node, If):
                if exit_arm(node) is not None and not _arm_continues(node):
                    found.append(node)
                if jumps_in([node], op.continue_):
                    break
    return found


def _arm_continues(test: If) -> bool:
    return bool(jumps_in(test.then_list if exit_arm(test) else test.else_list, op.continue_))


def join(nodes: list[Node], more: list[Node]) -> None:
    """Add `more` to a list that falls through. Phis at the seam forward to their first source."""
    seam = block_at(nodes, -1).instrs
    for instr in block_at(more, 0).instrs:
        if instr.op is not op.phi:
            seam.append(instr)
        elif instr.forward is None:
            instr.forward = instr.a
    nodes += more[1:]
