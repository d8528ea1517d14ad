"""One walk over a function before it is written: who uses what, and which types would suit.

It numbers the instructions in `Instr.index`, and leaves in `Block.index` the position that each
block has among the predecessors of the block that it goes to. Code that cannot run is left out.
"""

from __future__ import annotations

from typing import Final, final

from spinir.nir import modes, op, opcode, types
from spinir.nir.ir import Block, Function, If, Instr, Loop, Node, Variable, block_at
from spinir.nir.types import Type
from spinir.writer import idioms, spellings
from spinir.writer.idioms import Switch
from spinir.writer.spellings import ADDRESS, ANYTHING
from spinir.writer.values import Value

_FLOAT_SOURCES: Final = ("coord", "projector", "comparator", "bias", "lod", "min_lod", "ddx", "ddy")
_TAKE_TEXELS: Final = (op.txf, op.txf_ms, op.txs)


def texture_bases(instr: Instr, source: str) -> int:
    is_float = source in _FLOAT_SOURCES and instr.op not in _TAKE_TEXELS
    return types.FLOAT if is_float else types.ANY_INT


@final
class LoopPlan:
    def __init__(self) -> None:
        self.runs_once = False
        self.has_continues = False
        self.continue_exits = 0  # the ways in which its continue list can fail to go round
        self.switch: Switch | None = None


@final
class _Join:
    """A block that others go to."""

    def __init__(self, phis: list[Instr]) -> None:
        self.phis = phis
        self.edges = 0
        self.live_edges = 0


@final
class Survey:
    def __init__(self, function: Function, selects_by_scalar: bool) -> None:
        self.function = function
        self.values: list[Value] = []
        self.loops: dict[Loop, LoopPlan] = {}
        self.returns: dict[Block, Instr] = {}  # the write that OpReturnValue stands for
        self.results: dict[Instr, Instr] = {}  # for a call, the load that it stands for too
        self._selects_by_scalar = selects_by_scalar
        self._mentions: dict[Variable, int] = {}  # of locals, if the function calls any other
        self._locals: list[Variable] = []
        self._leaving = self._again = _Join([])
        self._halts = 0
        self._convergent = 0
        if self._nodes(function.body, True):
            self._note_return(block_at(function.body, -1))
        if self.results:
            self._settle_results()

    # Control flow

    def _nodes(self, nodes: list[Node], is_live: bool) -> bool:
        """Whether an invocation can fall out of the end."""
        for position, node in enumerate(nodes):
            if isinstance(node, Block):
                if is_live:
                    self._block(node)
                jump = node.jump
                if jump is not None:
                    self._jump(node, jump, is_live)
                    is_live = False
            elif isinstance(node, If):
                is_live = self._if(node, self._join(nodes, position + 1), is_live)
            else:
                is_live = self._loop(node, self._join(nodes, position + 1), is_live)
        return is_live

    def _join(self, nodes: list[Node], position: int) -> _Join:
        phis = idioms.phis_at(nodes, position)
        for phi in phis:
            self._number(phi, ANYTHING)
        return _Join(phis)

    def _edge(self, position: int, join: _Join, is_live: bool) -> None:
        join.edges += 1
        if is_live:
            join.live_edges += 1
            for phi in join.phis:
                self._tie(self.values[phi.index], phi.src(position))

    def _leave(self, block: Block, join: _Join, is_live: bool) -> None:
        block.index = join.edges
        self._edge(join.edges, join, is_live)

    def _arm(self, nodes: list[Node], join: _Join, is_live: bool) -> None:
        is_live = self._nodes(nodes, is_live)
        last = block_at(nodes, -1)
        if last.jump is None:
            self._leave(last, join, is_live)

    def _jump(self, block: Block, jump: Instr, is_live: bool) -> None:
        if jump.op is op.break_:
            self._leave(block, self._leaving, is_live)
        elif jump.op is op.continue_:
            self._leave(block, self._again, is_live)
        elif is_live:
            self._halts += 1
            if jump.op is op.return_:
                self._note_return(block)

    def _if(self, node: If, after: _Join, is_live: bool) -> bool:
        if is_live:
            test = node.condition
            self._use(test.a if test.op is op.inot else test, ANYTHING)
        self._arm(node.then_list, after, is_live)
        self._arm(node.else_list, after, is_live)
        self._halts += int(is_live and not after.live_edges)  # its merge block is a dead end
        return after.live_edges > 0

    def _loop(self, loop: Loop, after: _Join, is_live: bool) -> bool:
        plan = self.loops[loop] = LoopPlan()
        outer_leaving, outer_again, convergent = self._leaving, self._again, self._convergent
        header = self._join(loop.body, 0)
        self._edge(0, header, is_live)
        self._leaving = after
        self._again = again = self._join(loop.continue_list, 0)
        falls = self._nodes(loop.body, is_live)
        plan.has_continues = again.live_edges > 0
        if block_at(loop.body, -1).jump is None:
            self._leave(block_at(loop.body, -1), again, falls)
        plan.runs_once = again.live_edges == 0
        exits = after.live_edges + self._halts
        goes_round = self._nodes(loop.continue_list, not plan.runs_once)
        self._edge(1, header, goes_round)
        plan.continue_exits = after.live_edges + self._halts - exits + (0 if goes_round else 2)
        # An OpSwitch does not promise that those who take one case take it together.
        if is_live and plan.runs_once and self._convergent == convergent:
            plan.switch = self._switch(loop)
        self._leaving, self._again = outer_leaving, outer_again
        self._halts += int(is_live and not after.live_edges)
        return after.live_edges > 0

    def _switch(self, loop: Loop) -> Switch | None:
        switch = idioms.find_switch(loop)
        if switch is not None:
            self._release(switch.cases[0].condition)
            for case in range(1, len(switch.cases)):
                for instr in block_at(loop.body, 2 * case).instrs:
                    if not instr.is_const:
                        self.values[instr.index].uses = 0
        return switch

    def _release(self, test: Instr) -> None:
        pending = [test]
        while pending:
            test = pending.pop()
            value = self.values[test.index]
            value.uses = max(value.uses - 1, 0)
            if value.uses == 0 and test.op is op.ior:
                pending += [test.a, test.b]

    # Results of functions

    def _note_return(self, block: Block) -> None:
        write = idioms.result_store(self.function, block)
        if write is not None:
            self.returns[block] = write
            self.values[write.index].uses = 0
            self.values[write.a.index].uses -= 1

    def _settle_results(self) -> None:
        """Keep the calls whose result goes to a variable that the next load alone reads."""
        for variable in self._locals:
            self._mentions[variable] = self._mentions.get(variable, 0) + 1
        for call, load in list(self.results.items()):
            place = self.values[call.a.index]
            if place.uses == 2 and self._mentions[call.a.var] == 1:
                place.uses = self.values[load.index].uses = 0
            else:
                del self.results[call]

    # Instructions

    def _number(self, instr: Instr, bases: int) -> Value:
        instr.index = len(self.values)
        value = Value(bases, 0 if instr.op.traits & opcode.REORDERABLE else 1)
        self.values.append(value)
        return value

    def _use(self, source: Instr, bases: int) -> None:
        kind = source.op.kind
        if kind != opcode.LOAD_CONST and kind != opcode.UNDEF:
            value = self.values[source.index]
            value.uses += 1
            value.narrow(bases)

    def _tie(self, value: Value, source: Instr, is_use: bool = True) -> None:
        kind = source.op.kind
        if kind != opcode.LOAD_CONST and kind != opcode.UNDEF:
            other = self.values[source.index]
            other.uses += int(is_use)
            if kind == opcode.DEREF:
                self._wish_pointer(value, source)
            else:
                value.join(other)

    def _wish_pointer(self, value: Value, deref: Instr) -> None:
        root = value.root()
        if root.bases & ADDRESS and (root.pointer is None or deref.type.kind == types.VOID):
            stride = deref.imm if deref.op is op.deref_cast else 0
            root.bases = ADDRESS
            root.pointer = types.pointer(deref.mode, deref.type, stride)

    def _use_as(self, source: Instr, type: Type) -> None:
        self._use(source, type.base or ANYTHING)
        if type.kind == types.POINTER and source.op.kind != opcode.LOAD_CONST:
            root = self.values[source.index].root() if source.op is not op.undefined else None
            if root is not None and root.bases & ADDRESS and root.pointer is None:
                root.bases, root.pointer = ADDRESS, type

    def _typed(self, instr: Instr, type: Type) -> Value:
        if type.kind != types.POINTER and not type.is_handle:
            return self._number(instr, type.base or ANYTHING)
        value = self._number(instr, ADDRESS)
        value.pointer = type
        return value

    def _block(self, block: Block) -> None:
        previous: Instr | None = None
        for instr in block.instrs:
            kind = instr.op
            if kind.kind == opcode.ALU:
                self._alu(instr)
            elif kind.kind == opcode.DEREF:
                self._deref(instr)
            elif kind is op.load_deref:
                self._typed(instr, instr.a.type)
                self.values[instr.a.index].uses += 1
                if previous is not None and previous.op is op.call:
                    self._note_result(previous, instr)
            elif kind is op.store_deref:
                self._number(instr, 0)
                self.values[instr.a.index].uses += 1
                self._use_as(instr.b, instr.a.type)
            elif kind.kind < opcode.LOAD_CONST:
                self._convergent += kind.traits & opcode.CONVERGENT
                self._other(instr)
            previous = instr

    def _note_result(self, call: Instr, load: Instr) -> None:
        if call.callee.return_type.kind != types.VOID and load.a is call.a:
            if call.a.op is op.deref_var and call.a.mode is modes.FUNCTION_TEMP:
                self.results[call] = load

    def _deref(self, deref: Instr) -> None:
        """A step does not use its parent, since one OpAccessChain takes them all."""
        self._number(deref, ADDRESS)
        if deref.op is op.deref_var:
            if deref.mode is modes.FUNCTION_TEMP:
                self._locals.append(deref.var)
        elif deref.op is op.deref_cast:
            source = deref.a
            self._use(source, ANYTHING)
            if source.op.kind != opcode.LOAD_CONST and source.op.kind != opcode.UNDEF:
                self._wish_pointer(self.values[source.index], deref)
        else:
            parent = deref.a
            if parent.op is op.deref_cast or parent.op is op.deref_var:
                self.values[parent.index].uses += int(parent.mode is not modes.CONSTANT)
            if deref.arity == 2:
                self._use(deref.b, types.ANY_INT)

    def _alu(self, instr: Instr) -> None:
        kind = instr.op
        if kind is op.convert_alu_types:
            self._other(instr)
            return
        form = spellings.of_op(kind)
        value = self._number(instr, form.result)
        if kind is op.iadd and idioms.draw_index(instr):
            return
        if form.tied == 0:
            for position in range(instr.arity):
                source = instr.src(position)
                if kind is not op.fmul or not idioms.is_splat(source):
                    self._use(source, form.sources[position])
            if instr.shape is types.SHAPE_64 and (
                kind is op.u2u[64] or kind.traits & opcode.REPACK
            ):
                value.bases |= ADDRESS
            return
        gathers = form.gathers
        for position in range(instr.arity):
            source = instr.src(position)
            if form.tied >> position & 1:
                is_part = source.op is op.mov if gathers else source.op is op.matrix_column
                self._tie(value, source, not (is_part and (gathers or kind is op.mov)))
            elif not (kind is op.bcsel and self._selects_by_scalar and idioms.is_splat(source)):
                self._use(source, form.sources[position])

    def _other(self, instr: Instr) -> None:
        kind = instr.op
        if kind is op.load_spec_const:
            self._typed(instr, instr.constant.type)
        elif kind is op.load_param:
            type = self.function.params[instr.imm].type
            by_pointer = type.is_aggregate
            self._typed(instr, types.pointer(modes.FUNCTION_TEMP, type) if by_pointer else type)
        elif kind is op.call:
            self._number(instr, 0)
            for position, parameter in enumerate(instr.callee.params):
                self._use_as(instr.src(position), parameter.type)
        elif kind is op.copy_deref:
            self._number(instr, 0)
            self._use(instr.a, ANYTHING)
            if instr.b.mode is not modes.CONSTANT:
                self._use(instr.b, ANYTHING)
        elif kind is op.deref_buffer_array_length:
            self._number(instr, types.UINT)
        elif kind.kind == opcode.TEX:
            self._texture(instr)
        else:
            self._tabled(instr)

    def _texture(self, instr: Instr) -> None:
        is_query = instr.op in (op.txs, op.query_levels, op.texture_samples)
        self._number(instr, types.ANY_INT if is_query else _base_in(instr, "dest_type"))
        position = 0
        for bit, name in enumerate(op.TEX_SOURCES):
            if instr.imm >> bit & 1:
                # The parts of a projected coordinate are put together again.
                if not (name in ("coord", "projector") and instr.imm >> _PROJECTOR & 1):
                    bases = ANYTHING if bit < 2 else texture_bases(instr, name)
                    self._use(instr.src(position), bases)
                position += 1

    def _tabled(self, instr: Instr) -> None:
        form = spellings.of_op(instr.op)
        held = _held_bases(instr)
        value = self._number(
            instr, form.result & _base_in(instr, "dest_type") & held or form.result
        )
        for position in range(instr.arity):
            source = instr.src(position)
            bases = form.sources[position] if position < len(form.sources) else ANYTHING
            if form.tied >> position & 1:
                self._tie(value, source)
            elif bases & types.ANY_BASE == types.ANY_BASE and source.op.kind != opcode.DEREF:
                self._use(source, _base_in(instr, "src_type") & held or bases)
            else:
                self._use(source, bases)


_PROJECTOR: Final = op.TEX_SOURCES.index("projector")


def _base_in(instr: Instr, index: str) -> int:
    type = instr.attr(index)
    return type.base if isinstance(type, Type) else ANYTHING


def _held_bases(instr: Instr) -> int:
    """The bases of the numbers that an intrinsic works on, as far as it or its sources say."""
    reduction = instr.str_attr("reduction_op")
    if reduction:
        return types.FLOAT if reduction[0] == "f" else types.ANY_INT | types.BOOL
    holder = instr.shape.opaque
    if holder is None and instr.arity:
        holder = instr.a.type if instr.a.op.kind == opcode.DEREF else instr.a.shape.opaque
    result = instr.op.result
    if holder is None or (result is not None and result.letter not in ("t", "")):
        return ANYTHING
    if holder.kind == types.IMAGE or holder.kind == types.OPAQUE:
        holder = holder.element
    return holder.base or ANYTHING
