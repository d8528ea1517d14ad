"""Finds the form of every value, and where the lanes of a pack can part."""

from __future__ import annotations

from typing import Final, final

from spinir.backends.addressing import Address, Addressing
from spinir.backends.cpu import forms
from spinir.backends.cpu.forms import Form
from spinir.nir import cfg, derefs, evaluate, ir, modes, op, opcode
from spinir.nir.ir import Block, Function, If, Instr, Loop, Node, block_at

# What a list of nodes holds. A jump only counts if it leaves the list.
BREAKS: Final = 1
CONTINUES: Final = 2
HALTS: Final = 4
JUMPS: Final = 7
_PARTED: Final = 3  # shifts a jump's bit to say that only some lanes may take it
SUSPENDS: Final = 64  # at a barrier, or to let other packs run
EFFECTS: Final = 128
WATCHES: Final = 256  # reads what another invocation may be about to write

# How often a value must be computed.
PER_DISPATCH: Final = 0
PER_WORKGROUP: Final = 1
IN_PLACE: Final = 2

_FIXED_MODES: Final = (modes.PUSH_CONST, modes.UBO, modes.CONSTANT)
_ATOMICS: Final = (op.deref_atomic, op.deref_atomic_swap, op.deref_atomic_load)
CROSS_LANE: Final = frozenset([
    op.ballot, op.shuffle, op.read_invocation, op.reduce, op.inclusive_scan, op.exclusive_scan,
])  # fmt: skip


@final
class Packing:
    """How the invocations of a workgroup are dealt into packs of `lanes`, in order."""

    def __init__(self, lanes: int, subgroup_size: int, invocations: int) -> None:
        self.lanes = lanes
        self.subgroup_size = subgroup_size
        self.invocations = invocations
        self.packs = -(-invocations // lanes)


@final
class IfFacts:
    def __init__(self) -> None:
        self.parts_lanes = False
        self.arms = [0, 0]  # what each holds


@final
class LoopFacts:
    def __init__(self, node: Loop, after: Block, parent: LoopFacts | None) -> None:
        self.node = node
        self.after = after
        self.parent = parent
        self.is_open = False  # while a walk is inside it
        self.holds = 0
        self.parts_at_exit = False  # lanes may leave on different trips or by different breaks
        self.parts_at_continue = False
        self.is_masked = False  # its mask can change
        self.yields = False  # it may be waiting for another pack
        self.size = 0
        self.breaks = 0
        self.continues = 0


def left_behind(loop: LoopFacts | None) -> LoopFacts | None:
    """The outermost loop that the walk has left, and that lanes may have left one by one."""
    found: LoopFacts | None = None
    while loop is not None and not loop.is_open:
        if loop.parts_at_exit:
            found = loop
        loop = loop.parent
    return found


@final
class Facts:
    """What is known about one instruction."""

    def __init__(self) -> None:
        self.forms: list[Form] = []  # of each component
        self.level = IN_PLACE
        self.loop: LoopFacts | None = None
        self.is_float = False  # a hint, for values that may be of either kind
        self.is_used = False


@final
class Analysis:
    """It sets `Instr.index`, by which `facts` goes, and a jump's `imm` to its edge's number."""

    def __init__(self, function: Function, packing: Packing, addressing: Addressing) -> None:
        self.packing = packing
        self.lanes = packing.lanes
        self.addressing = addressing
        self.ifs: dict[If, IfFacts] = {}
        self.loops: dict[Loop, LoopFacts] = {}
        self._loop: LoopFacts | None = None
        self.waits = False  # whether some loop may be waiting for another invocation
        self._size = 0
        self._changed = True
        instrs = cfg.instructions(function)
        for index, instr in enumerate(instrs):
            instr.index = index
        self.facts = [Facts() for _ in instrs]
        self._mark_uses(instrs)
        while self._changed:  # until the phis of loop headers have settled
            self._changed = False
            self.holds = self._walk(function.body)

    def _mark_uses(self, instrs: list[Instr]) -> None:
        facts = self.facts
        for instr in instrs:
            result = instr.op.result
            facts[instr.index].is_float |= result is not None and result.letter == "f"
            for position in range(instr.arity):
                source, slots = facts[instr.src(position).index], instr.op.sources
                source.is_used = True
                source.is_float |= position < len(slots) and slots[position].letter == "f"
        for instr in instrs + instrs[::-1]:
            if instr.op.kind == opcode.PHI or instr.op.signature.startswith("t"):
                group = [
                    instr,
                    *[each for each in instr.srcs if each.shape.bits == instr.shape.bits],
                ]
                if instr.shape.bits >= 16 and any(facts[each.index].is_float for each in group):
                    for each in group:
                        facts[each.index].is_float = True

    def form(self, value: Instr, component: int = 0) -> Form:
        """As it is seen from where the walk has come to."""
        facts = self.facts[value.index]
        if not facts.forms:  # in code that never runs
            return self._any(value.shape.bits)
        form = facts.forms[component if len(facts.forms) > 1 else 0]
        return form if left_behind(facts.loop) is None else form.guessed()

    def _any(self, bits: int) -> Form:
        return forms.flat(bits, 1, 1) if self.lanes == 1 else forms.varying(bits)

    def inputs(self, address: Address) -> list[Instr]:
        """The values that an address is computed from."""
        found = [step.index for step in address.steps]
        return found + [each for each in (address.descriptor, address.pointer) if each is not None]

    def suspends(self, instr: Instr) -> bool:
        scope = instr.str_attr("execution_scope")
        return self.packing.packs > 1 and scope not in ("NONE", "SUBGROUP", "INVOCATION")

    # Control flow

    def _walk(self, nodes: list[Node]) -> int:
        holds = 0
        for position, node in enumerate(nodes):
            if isinstance(node, Block):
                holds |= self._block(node)
            elif isinstance(node, If):
                holds |= self._if(node, block_at(nodes, position + 1))
            else:
                holds |= self._repeat(node, block_at(nodes, position + 1))
        return holds

    def _feed(self, target: Block, edge: int) -> bool:
        changed = False
        for phi in target.phis:
            facts, source = self.facts[phi.index], phi.src(edge)
            facts.is_used = True
            new = [self.form(source, index) for index in range(phi.shape.components)]
            old = facts.forms or new
            merged = [forms.meet(old[index], form) for index, form in enumerate(new)]
            changed |= any(not form.same_as(old[index]) for index, form in enumerate(merged))
            facts.forms = merged
        return changed

    def _part(self, target: Block) -> None:
        for phi in target.phis:
            facts = self.facts[phi.index]
            facts.forms = [form.guessed() for form in facts.forms]

    def _if(self, node: If, after: Block) -> int:
        facts = self.ifs.setdefault(node, IfFacts())
        self.facts[node.condition.index].is_used = True
        facts.parts_lanes |= not self.form(node.condition).is_uniform
        edge = 0
        for side, arm in enumerate((node.then_list, node.else_list)):
            facts.arms[side] = self._walk(arm)
            if block_at(arm, -1).jump is None:
                self._feed(after, edge)
                edge += 1
        holds = facts.arms[0] | facts.arms[1]
        if not facts.parts_lanes:
            return holds
        if edge == 2:
            self._part(after)
        return holds | (holds & JUMPS) << _PARTED

    def _repeat(self, node: Loop, after: Block) -> int:
        loop = self.loops.setdefault(node, LoopFacts(node, after, self._loop))
        header, again = block_at(node.body, 0), block_at(node.continue_list, 0)
        self._feed(header, 0)
        self._loop, loop.is_open = loop, True
        loop.breaks = loop.continues = 0
        start = self._size
        holds = self._walk(node.body)
        if block_at(node.body, -1).jump is None:
            self._feed(again, loop.continues)
        loop.parts_at_continue = holds & CONTINUES << _PARTED != 0
        if loop.parts_at_continue:
            self._part(again)
        holds |= self._walk(node.continue_list)
        if block_at(node.continue_list, -1).jump is None:
            self._changed |= self._feed(header, 1)
        self._loop, loop.is_open = loop.parent, False
        loop.size = self._size - start
        loop.parts_at_exit = holds & (BREAKS | CONTINUES) << _PARTED != 0
        loop.is_masked = holds & JUMPS << _PARTED != 0
        self.waits |= holds & WATCHES != 0
        loop.yields = holds & WATCHES != 0 and self.packing.packs > 1
        if loop.parts_at_exit:
            self._part(after)
        loop.holds = holds = holds | SUSPENDS * loop.yields
        halts = (HALTS | (HALTS << _PARTED) * loop.is_masked) if holds & HALTS else 0
        return halts | holds & (SUSPENDS | WATCHES) | EFFECTS

    def _jump(self, jump: Instr) -> int:
        loop = self._loop
        if loop is not None and jump.op is op.break_:
            jump.imm, loop.breaks = loop.breaks, loop.breaks + 1
            self._feed(loop.after, jump.imm)
            return BREAKS
        if loop is not None and jump.op is op.continue_:
            jump.imm, loop.continues = loop.continues, loop.continues + 1
            self._feed(block_at(loop.node.continue_list, 0), jump.imm)
            return CONTINUES
        return HALTS

    # Instructions

    def _block(self, block: Block) -> int:
        holds = 0
        self._size += len(block.instrs)
        for instr in block.instrs:
            kind, facts = instr.op, self.facts[instr.index]
            facts.level = IN_PLACE
            if kind.kind == opcode.JUMP:
                holds |= self._jump(instr)
            elif kind.kind == opcode.ALU:
                self._alu(instr, facts)
            elif kind is op.load_const or kind is op.undefined:
                parts = evaluate.unpack(instr.shape, instr.imm)
                facts.forms = [forms.known(instr.shape.bits, self.lanes, part) for part in parts]
                facts.level = PER_DISPATCH
            elif kind.kind == opcode.INTRINSIC:
                holds |= self._intrinsic(instr, facts)
            facts.loop = self._loop if facts.level == IN_PLACE else None
        return holds

    def _level(self, sources: list[Instr]) -> int:
        return max([self.facts[source.index].level for source in sources], default=PER_DISPATCH)

    def _alu(self, instr: Instr, facts: Facts) -> None:
        kind, count, sources = instr.op, instr.shape.components, instr.srcs
        facts.level = self._level(sources)
        if kind is op.mov:
            facts.forms = [self.form(instr.a, instr.swizzle(index)) for index in range(count)]
        elif not kind.has_evaluator:
            assert evaluate.gathers(kind), f"{kind.name} should have been lowered"
            facts.forms = [self.form(source) for source in sources]
        else:
            facts.forms = [
                forms.apply(
                    kind, [self.form(each, index) for each in sources], instr.shape.bits, self.lanes
                )
                for index in range(count)
            ]

    def _intrinsic(self, instr: Instr, facts: Facts) -> int:
        kind, lanes, bits = instr.op, self.lanes, instr.shape.bits
        form, holds = self._any(bits), 0
        if kind is op.barrier:
            return EFFECTS | SUSPENDS * self.suspends(instr)
        if kind is op.load_local_invocation_index:
            form = Form(32, lanes, list(range(lanes)), True)
            form.aligned(32 if self.packing.packs == 1 else lanes.bit_length() - 1, 0)
            form.high = self.packing.packs * lanes - 1
        elif kind in CROSS_LANE:
            facts.forms = [self._across(instr, index) for index in range(instr.shape.components)]
            return EFFECTS
        elif instr.arity == 0:
            form = forms.flat(bits, lanes, lanes)
            if kind is not op.shader_clock:
                facts.level = PER_WORKGROUP if kind is op.load_workgroup_id else PER_DISPATCH
        elif kind is op.load_deref or kind is op.deref_buffer_array_length:
            inputs = self.inputs(self.addressing.of(instr.a))
            mode = instr.a.mode
            if mode is not modes.FUNCTION_TEMP and all(self.form(i).is_uniform for i in inputs):
                form = forms.flat(bits, lanes, lanes)
                if mode in _FIXED_MODES or kind is op.deref_buffer_array_length:
                    facts.level = self._level(inputs)
            holds = WATCHES * (kind is op.load_deref and is_volatile(instr))
        else:
            holds = EFFECTS | WATCHES * (kind in _ATOMICS and self._is_watched(instr))
        facts.forms = [form] * instr.shape.components
        return holds

    def _is_watched(self, atomic: Instr) -> bool:
        """Adding to a counter is no way to wait, unless what is added is zero."""
        counts = atomic.str_attr("atomic_op") == "iadd" and self.form(atomic.b).constant != 0
        return self.facts[atomic.index].is_used and not counts

    def _across(self, instr: Instr, component: int) -> Form:
        kind, lanes, bits = instr.op, self.lanes, instr.shape.bits
        size = self.packing.subgroup_size
        if kind is op.ballot:
            return (
                forms.flat(32, lanes, size) if 32 * component < size else forms.known(32, lanes, 0)
            )
        if kind is op.reduce and (instr.int_attr("cluster_size") or size) >= size and bits > 1:
            return forms.flat(bits, lanes, size)
        if kind is op.shuffle or kind is op.read_invocation:
            lane = self.form(instr.b)
            if self.form(instr.a, component).is_uniform:
                return forms.flat(bits, lanes, lanes)
            if lane.exact and lane.run >= size and lane.in_runs(size).is_flat:
                return forms.flat(bits, lanes, size)
        return self._any(bits)


def is_volatile(access: Instr) -> bool:
    if access.flags & ir.VOLATILE or access.attr("make_visible"):
        return True
    return derefs.is_decorated(access.a, "Volatile") or derefs.is_decorated(access.a, "Coherent")
