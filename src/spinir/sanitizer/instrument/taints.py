"""Follows undefined values to where they matter: a buffer, a branch or an address.

To read an unwritten variable or an inactive lane, or to divide by zero, does no harm if the result
is thrown away, and right shaders do it all the time. So each component of a value that may be
undefined has a *taint*: zero if it is defined, or else the number of its origin above a detail.
Shared memory and private arrays have a taint for each of their smallest components.
"""

from __future__ import annotations

from typing import Final

from spinir.nir import cfg, derefs, evaluate, modes, op, opcode, types
from spinir.nir.ir import Block, Function, If, Instr, Node, Variable, block_at, lists_of
from spinir.sanitizer import checks, names
from spinir.sanitizer.checks import Origin, UseCheck
from spinir.sanitizer.instrument import undefined
from spinir.sanitizer.instrument.bounds import offset_in_cells
from spinir.sanitizer.instrument.frame import Frame
from spinir.sanitizer.instrument.survey import Access, Authored, Kind, Memory, Survey

DETAIL_BITS: Final = 16
_LAST_DETAIL: Final = (1 << DETAIL_BITS) - 1
_UNWRITTEN: Final = 1  # the taint of a value that nobody wrote, until a read gives it an origin

_CLEAN: Final = 0
_TAINTED: Final = 1
_MAYBE_UNWRITTEN: Final = 2
_SHUFFLES: Final = (op.shuffle, op.read_invocation)
_REDUCTIONS: Final = (op.reduce, op.inclusive_scan, op.exclusive_scan)
_ABSORBING: Final = {op.iand: 0, op.imul: 0, op.ior: -1}  # operands that settle the result alone


def mark_private_reads(function: Function, authored: Authored) -> dict[Instr, str]:
    """Follow each load of a local with a mov, which outlives it, and give the name that it read."""
    marks: dict[Instr, str] = {}
    for block in cfg.blocks(function.body):
        instrs, block.instrs = block.instrs, []
        for instr in instrs:
            is_private = instr.op is op.load_deref and instr.a.mode is modes.FUNCTION_TEMP
            is_named = is_private and derefs.variable_of(instr.a) in authored.variables
            if is_named and instr.shape.columns == 1:
                marks[instr], load = names.of_deref(instr.a), instr.copy()
                block.instrs.append(load)
                instr.op, instr.a = op.mov, load
                instr.imm = evaluate.pack(4, list(range(instr.shape.components)))
            block.instrs.append(instr)
    return marks


class Taints:
    """Constructing one adds code at the cursor, which must be at the start of the shader."""

    def __init__(self, frame: Frame, survey: Survey, marks: dict[Instr, str]) -> None:
        self.frame = frame
        self.b = frame.b
        self.survey = survey
        self.origins: list[Origin] = []  # numbered from 1
        self._marks = marks
        self._taints: dict[Instr, Instr] = {}
        self._shadows = {m: self._shadow(m) for m in survey.memories if _has_shadow(m.accesses[0])}
        self._clean = {n: self.b.imm_ints([0] * n) for n in (1, *types.VECTOR_SIZES)}
        self._phis: dict[Instr, Instr] = {}  # the phi of taints for each phi of values
        self._selects: set[If] = set()
        self._selectors: dict[Instr, Instr] = {}  # the condition for each phi after a select
        self._find_selects(survey.body)
        self._states = dict.fromkeys(survey.instrs, _CLEAN)
        changed = True
        while changed:
            changed = False
            for instr in survey.instrs:
                state = self._state(instr)
                changed |= state != self._states[instr]
                self._states[instr] = state

    def _find_selects(self, nodes: list[Node]) -> bool:
        """Note each `if` that only chooses between values, and say if these nodes do no more."""
        is_pure = True
        for position, node in enumerate(nodes):
            if isinstance(node, Block):
                is_pure &= all(map(_has_no_effect, node.instrs))
                continue
            arms = [self._find_selects(each) for each in lists_of(node)]
            if isinstance(node, If) and all(arms):
                self._selects.add(node)
                self._selectors |= dict.fromkeys(block_at(nodes, position + 1).phis, node.condition)
            else:
                is_pure = False
        return is_pure

    def _state(self, instr: Instr) -> int:
        """The worst that can be said of a value, given what is known of its sources."""
        kind, access = instr.op, self.survey.accesses.get(instr)
        if kind is op.undefined:
            return _MAYBE_UNWRITTEN
        if kind.kind == opcode.DEREF or instr.shape is types.NO_VALUE:
            return _CLEAN
        if access is not None:
            return _TAINTED if _has_shadow(access) else _CLEAN
        sources = instr.srcs + ([self._selectors[instr]] if instr in self._selectors else [])
        worst = max([self._states[source] for source in sources], default=_CLEAN)
        if instr in self._marks:
            return min(worst, _TAINTED)
        return max(worst, _TAINTED) if kind in _SHUFFLES or self._rules(instr) else worst

    def _rules(self, instr: Instr) -> list[undefined.Rule]:
        return undefined.rules_for(instr) if self.survey.authored.wrote(instr) else []

    def _of(self, value: Instr) -> Instr:
        return self._taints.get(value) or self._clean[value.shape.components]

    def _worst(self, taints: list[Instr]) -> Instr:
        result, *rest = taints
        for taint in rest:
            result = self.b.alu(op.umax, [result, taint])
        return result

    def _new_origin(self, origin: Origin, detail: Instr | None = None) -> Instr:
        b = self.b
        self.origins.append(origin)
        number = b.imm_int(min(len(self.origins), _LAST_DETAIL) << DETAIL_BITS)
        return number if detail is None else b.ior(number, b.umin(detail, b.imm_int(_LAST_DETAIL)))

    # Uses

    def _use(self, instr: Instr, values: list[Instr], use: str) -> None:
        b, frame = self.b, self.frame
        taints = [part for v in values if v in self._taints for part in b.channels(self._taints[v])]
        if taints:
            taint = self._worst(taints)
            with frame.only_if(b.ine(taint, frame.zero)):
                frame.report(UseCheck(instr, use), taint)

    def branch(self, node: If) -> None:
        if node not in self._selects:
            self._use(node.condition, [node.condition], "decides a branch")

    def access(self, access: Access) -> None:
        instr = access.instr
        if access.is_users:
            self._use(instr, access.inputs, "is used in an address")
        if _has_shadow(access):
            self._shadow_access(access)
        elif access.is_users:
            self._use(instr, instr.srcs[1:], f"is written to {names.of_access(access)}")

    # Memory

    def _shadow(self, memory: Memory) -> tuple[Variable, int]:
        """An array of zeros, and how many bytes each of its words stands for."""
        b, frame = self.b, self.frame
        cell = min([each.component_size for each in memory.accesses])
        count = max(-(-memory.size // cell), 1)
        if memory.accesses[0].storage:
            return frame.shared_words("taints", count), cell
        # The optimiser would take an unwritten local for whatever suits it.
        shadow = b.local("taints", types.array(types.UINT_TYPE, count))
        with frame.counting_to(b.imm_int(count)) as index:
            b.store_deref(frame.item(shadow, index), frame.zero)
        return shadow, cell

    def _shadow_access(self, access: Access) -> None:
        b, frame, instr, variable = self.b, self.frame, access.instr, access.variable
        assert variable is not None
        shadow, cell = self._shadows[access.memory]
        # A shadow starts as zeros, so it holds each taint less the one that its memory starts with.
        start = b.imm_int(0 if access.memory.is_zeroed else _UNWRITTEN)
        first, stride = offset_in_cells(b, access, cell), access.address.component_stride // cell
        items = [
            [
                frame.item(shadow, b.iadd(first, b.imm_int(component * stride + part)))
                for part in range(access.component_size // cell)
            ]
            for component in range(instr.a.type.shape.components)
        ]
        operands = [self._of(source) for source in instr.srcs[1:]]
        if instr.shape is not types.NO_VALUE:
            parts = [[b.ixor(b.load_deref(item), start) for item in row] for row in items]
            old = b.vec([self._worst(row) for row in parts])
            if access.is_users:
                origin = Origin(checks.UNINITIALIZED_READ, instr, "", variable, cell)
                old = self._named(old, self._new_origin(origin, first))
            self._taints[instr] = old
            if access.kind is Kind.ATOMIC and instr.str_attr("atomic_op") != "xchg":
                operands.append(old)
        if access.kind.writes:
            new = self._worst(operands)
            updates = len(operands) > 1  # which can only make it worse, so most need no store
            with frame.only_if(frame.any_of([b.ine(new, b.int_like(0, new))]) if updates else None):
                for row, taint in zip(items, b.channels(new), strict=True):
                    for item in row:
                        b.store_deref(item, b.ixor(taint, start))

    def _named(self, taint: Instr, origin: Instr) -> Instr:
        b = self.b
        return b.alu(op.bcsel, [b.ieq(taint, b.int_like(_UNWRITTEN, taint)), origin, taint])

    # Values

    def follow(self, instr: Instr) -> None:
        """Add the taint of an instruction that is no access or phi."""
        if self._states[instr] == _CLEAN:
            return
        b, taint = self.b, self._propagated(instr)
        if instr in self._marks and self._states[instr.a] == _MAYBE_UNWRITTEN:
            origin = Origin(checks.UNINITIALIZED_READ, instr, self._marks[instr])
            taint = self._named(taint, self._new_origin(origin))
        if instr.op in _SHUFFLES:
            lane = b.resize(op.u2u, instr.b, 32)
            exists = b.ult(lane, b.imm_int(self.frame.program.subgroup_size))
            is_active = b.iand(exists, b.ballot_bitfield_extract(b.ballot(b.imm_bool(True)), lane))
            missing = self._new_origin(Origin(checks.INACTIVE_LANE, instr), lane)
            taint = b.alu(op.bcsel, [is_active, taint, missing])
        for rule in self._rules(instr):
            is_new = b.alu(op.iand, [rule.test(b, instr), b.ieq(taint, b.int_like(0, taint))])
            own = self._new_origin(Origin(checks.UNDEFINED_OPERATION, instr, rule.cause))
            taint = b.alu(op.bcsel, [is_new, own, taint])
        self._taints[instr] = taint

    def phis(self, phis: list[Instr]) -> None:
        """Add the taints of all the phis of a block."""
        tainted = [phi for phi in phis if self._states[phi] != _CLEAN]
        for phi in tainted:
            self._taints[phi] = self._phis[phi] = self.b.phi([self._of(phi)])
        for phi in tainted:
            if self._selectors.get(phi) in self._taints:
                self._taints[phi] = self._worst([self._of(phi), self._of(self._selectors[phi])])

    def close_phis(self) -> None:
        """Call this last, when the taints that come round a loop are known."""
        for phi, taint in self._phis.items():
            taint.set_srcs([self._of(source) for source in phi.srcs])

    def _propagated(self, instr: Instr) -> Instr:
        b, kind, count = self.b, instr.op, instr.shape.components
        if kind is op.undefined:
            return b.imm_ints([_UNWRITTEN] * count)
        if not any(source in self._taints for source in instr.srcs):
            return self._clean[count]
        taints = [self._of(source) for source in instr.srcs]
        if kind is op.mov:
            return b.swizzle(taints[0], [instr.swizzle(index) for index in range(count)])
        if evaluate.gathers(kind):
            return b.vec(taints)
        if kind is op.bcsel:
            return self._worst([b.alu(kind, [instr.a, *taints[1:]]), taints[0]])
        if kind in (op.vector_extract, op.vector_insert, *_SHUFFLES):
            return self._worst([b.emit(kind, [*taints[:-1], instr.srcs[-1]]), taints[-1]])
        if kind in _REDUCTIONS:
            return b.emit(kind, taints, None, instr.attrs | {"reduction_op": "umax"})
        if kind is op.ballot:
            return b.splat(b.emit(op.reduce, taints, None, {"reduction_op": "umax"}), count)
        if kind.traits & opcode.REPACK:
            return self._repacked(b.channels(taints[0]), count)
        if kind in _ABSORBING:
            return self._absorbed(instr, taints)
        if kind is op.bitfield_insert:  # a variable may be written a field at a time
            del taints[0]
        return b.splat(self._worst(taints), count)

    def _repacked(self, parts: list[Instr], count: int) -> Instr:
        each = len(parts) / count
        rows = [parts[int(i * each) :][: max(int(each), 1)] for i in range(count)]
        return self.b.vec([self._worst(row) for row in rows])

    def _absorbed(self, instr: Instr, taints: list[Instr]) -> Instr:
        b, result = self.b, self._worst(taints)
        clean = b.int_like(0, result)
        absorbing = b.int_like(_ABSORBING[instr.op] % (1 << instr.shape.bits), instr.a)
        for source, taint in zip(instr.srcs, taints, strict=True):
            result = b.bcsel(b.iand(b.ieq(source, absorbing), b.ieq(taint, clean)), clean, result)
        return result


def _has_no_effect(instr: Instr) -> bool:
    kind = instr.op
    if kind.kind == opcode.INTRINSIC:
        return kind.traits & (opcode.REMOVABLE | opcode.CONVERGENT) == opcode.REMOVABLE
    return kind.kind != opcode.JUMP


def _has_shadow(access: Access) -> bool:
    return access.instr.a.mode is modes.SHARED or access.instr.a.mode is modes.FUNCTION_TEMP
