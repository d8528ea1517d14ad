"""Delete all that no effect of the shader hangs on: instructions, and ifs and loops as well."""

from __future__ import annotations

from typing import Final, final

from spinir.nir import decorations, modes, op, opcode
from spinir.nir.aliasing import is_volatile, shares_memory
from spinir.nir.derefs import variable_of
from spinir.nir.ir import Block, Function, If, Instr, Loop, Node, Shader, Variable, block_at
from spinir.nir.jumps import can_repeat, exit_tests

_LIVE: Final = -1  # in `Instr.index`, which until then is the number of its region
_ORDERINGS: Final = (op.ult, op.uge, op.ilt, op.ige, op.flt, op.fge, op.fltu, op.fgeu)
_STEPS: Final = (op.iadd, op.isub, op.fadd, op.fsub)


def dce(shader: Shader) -> bool:
    """Delete the instructions whose results are not used."""
    progress = False
    for function in shader.functions:
        progress |= eliminate(shader, function, stores=False, control_flow=False)
    return progress


def eliminate(shader: Shader, function: Function, *, stores: bool, control_flow: bool) -> bool:
    """`stores`: those to variables that nobody reads go too. `control_flow`: so do idle nodes."""
    if not function.body:
        return False
    liveness = _Liveness(stores, len(shader.functions) == 1 and shader.entrypoint is function)
    liveness.find(function, control_flow)
    function.body = liveness.sweep(function.body)
    return liveness.progress


@final
class _Region:
    """An if, a loop or the whole function. It is needed if anything in it is."""

    def __init__(self, number: int, node: Node, parent: _Region | None) -> None:
        self.number = number
        self.node = node
        self.parent = parent
        self.is_live = False
        self.jumps: list[Instr] = []  # a loop's breaks and continues


@final
class _Liveness:
    def __init__(self, stores: bool, is_whole_shader: bool) -> None:
        self.drops_stores = stores
        self.is_whole_shader = is_whole_shader
        self.regions: list[_Region] = []
        self.roots: list[Instr] = []
        self.loads: list[Instr] = []
        self.writes: dict[Variable, list[Instr]] = {}  # live once their variable is read
        self.pending: list[Instr] = []  # marked, but their sources are not yet
        self.later: list[Instr] = []  # to be marked
        self.progress = False

    def find(self, function: Function, control_flow: bool) -> None:
        whole = self.region(function.body[0], None)
        self.survey(function.body, whole, whole)
        for root in self.roots:
            self.mark(root)
        if not control_flow:
            for region in self.regions:
                self.mark_region(region)
        self.spread()
        # These questions take longer, so they are put only to what would otherwise go.
        for load in self.loads:
            if load.index != _LIVE and (is_volatile(load) or _asks_for_samples(load)):
                self.mark(load)
        for writes in list(self.writes.values()):
            for write in writes:
                if is_volatile(write):
                    self.mark(write)
        self.spread()
        for region in self.regions:
            if not region.is_live and isinstance(region.node, Loop) and not _ends(region.node):
                self.mark_region(region)
        self.spread()

    def region(self, node: Node, parent: _Region | None) -> _Region:
        self.regions.append(_Region(len(self.regions), node, parent))
        return self.regions[-1]

    def survey(self, nodes: list[Node], region: _Region, loop: _Region) -> None:
        before = region
        for node in nodes:
            if isinstance(node, Block):
                node.index = before.number
                self.survey_block(node, region, before, loop)
                continue
            before = self.region(node, region)
            if isinstance(node, If):
                self.survey(node.then_list, before, loop)
                self.survey(node.else_list, before, loop)
            else:
                self.survey(node.body, before, before)
                self.survey(node.continue_list, before, before)

    def survey_block(self, block: Block, region: _Region, before: _Region, loop: _Region) -> None:
        for instr in block.instrs:
            kind = instr.op
            # A phi needs the node before it, which decides between its sources.
            instr.index = before.number if kind.kind == opcode.PHI else region.number
            if kind is op.load_deref:
                self.loads.append(instr)
            elif kind.traits & opcode.REMOVABLE:
                continue
            elif kind is op.break_ or kind is op.continue_:
                loop.jumps.append(instr)
            elif not ((kind is op.store_deref or kind is op.copy_deref) and self.defers(instr)):
                self.roots.append(instr)

    def defers(self, write: Instr) -> bool:
        mode = write.a.mode
        is_hidden = mode is modes.FUNCTION_TEMP or (
            self.is_whole_shader and (mode is modes.SHADER_TEMP or mode is modes.SHARED)
        )
        variable = variable_of(write.a) if is_hidden and self.drops_stores else None
        if variable is None or shares_memory(variable):
            return False
        self.writes.setdefault(variable, []).append(write)
        return True

    def mark(self, instr: Instr) -> None:
        number = instr.index
        if number != _LIVE:
            instr.index = _LIVE
            self.pending.append(instr)
            if not self.regions[number].is_live:
                self.mark_region(self.regions[number])

    def mark_region(self, region: _Region | None) -> None:
        while region is not None and not region.is_live:
            region.is_live = True
            if isinstance(region.node, If):
                self.later.append(region.node.condition)
            self.later += region.jumps
            region = region.parent

    def spread(self) -> None:
        pending = self.pending
        while pending or self.later:
            if not pending:
                self.mark(self.later.pop())
                continue
            instr = pending.pop()
            for position in range(instr.arity):
                self.mark(instr.src(position))
            if instr.op is op.deref_var and instr.var in self.writes:
                self.later += self.writes.pop(instr.var)

    def sweep(self, nodes: list[Node]) -> list[Node]:
        kept: list[Node] = []
        for position, node in enumerate(nodes):
            if isinstance(node, Block):
                live = [instr for instr in node.instrs if instr.index == _LIVE]
                self.progress |= len(live) < len(node.instrs)
                if kept and isinstance(kept[-1], Block):
                    block_at(kept, -1).instrs += live
                else:
                    node.instrs = live
                    kept.append(node)
            elif not self.regions[block_at(nodes, position + 1).index].is_live:
                self.progress = True
            elif isinstance(node, If):
                node.then_list = self.sweep(node.then_list)
                node.else_list = self.sweep(node.else_list)
                kept.append(node)
            else:
                node.body = self.sweep(node.body)
                node.continue_list = self.sweep(node.continue_list)
                kept.append(node)
        return kept


def _asks_for_samples(load: Instr) -> bool:
    """Merely naming such an input makes a fragment shader run once for each sample."""
    is_input = load.a.mode is modes.SHADER_IN or load.a.mode is modes.SYSTEM_VALUE
    variable = variable_of(load.a) if is_input else None
    if variable is None:
        return False
    return variable.builtin in ("SampleId", "SamplePosition") or decorations.has(
        variable.decorations, "Sample"
    )


def _ends(loop: Loop) -> bool:
    """Whether a loop runs once or steps a counter to a bound. Any other may be meant to spin."""
    if not can_repeat(loop):
        return True
    for phi in block_at(loop.body, 0).phis:
        step = phi.b
        if step.op in _STEPS and step.a is phi and not (step.b.is_const and step.b.imm == 0):
            misses_none = step.b.is_const and step.b.imm == 1
            for test in exit_tests(loop):
                kind, compared = test.condition.op, test.condition.srcs
                if kind in _ORDERINGS or (misses_none and kind in (op.ieq, op.ine)):
                    if phi in compared or step in compared:
                        return True
    return False
