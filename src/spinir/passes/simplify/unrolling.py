"""Counts a loop's trips by running its exit test, and lays that many copies end to end."""

from __future__ import annotations

from typing import Final, final

from spinir.nir import cfg, decorations, op, opcode
from spinir.nir.clone import Cloner
from spinir.nir.ir import Block, If, Instr, Loop, Node, block_at
from spinir.nir.jumps import (
    can_repeat,
    exit_arm,
    exit_tests,
    falls_through,
    join,
    jumps_in,
    number_jumps,
)
from spinir.nir.rewrite import redirect_uses, resolve
from spinir.nir.types import NO_VALUE
from spinir.passes.simplify.alu import compute
from spinir.passes.simplify.nesting import can_nest, nest
from spinir.passes.simplify.settings import Settings

_MAX_HINTED_SIZE: Final = 20_000  # instructions that a nest of loops marked Unroll may become
_MAX_HINTED_TRIPS: Final = 1024
_MAX_STEPS: Final = 32  # instructions that decide when a loop ends
_MAX_TESTS: Final = 3
_MAX_CONTINUES: Final = 8


@final
class Plan:
    """`test` lets `trips` whole trips pass, and ends the next."""

    def __init__(self, test: If, trips: int) -> None:
        self.test = test
        self.trips = trips
        self.size = 0  # of the result, roughly


def plan_unrolling(loop: Loop, settings: Settings, copies: int) -> Plan | None:
    """How to unroll a loop of which there are `copies` already, if it should be."""
    plan = _count_trips(loop, settings)
    if plan is None or not _can_unroll(loop):
        return None
    if plan.trips <= 1:
        return plan
    if settings.unrolls_plain_loops_only and not _is_plain(loop):
        return None
    limit = _MAX_HINTED_SIZE if _has_hint(loop, "Unroll") else settings.unroll_size
    plan.size = plan.trips * _size(loop.body + loop.continue_list, settings)
    return plan if copies * plan.size <= limit else None


def _has_hint(loop: Loop, name: str) -> bool:
    return loop.control is not None and decorations.has(loop.control, name)


def _size(nodes: list[Node], settings: Settings) -> int:
    """With the loops inside unrolled, so that the inner ones have the first claim."""
    size = 0
    for node in nodes:
        if isinstance(node, Block):
            size += len(node.instrs) + 1
        elif isinstance(node, If):
            size += _size(node.then_list, settings) + _size(node.else_list, settings)
        else:
            plan = _count_trips(node, settings)
            if plan is None and can_repeat(node) and settings.unrolls_plain_loops_only:
                return _MAX_HINTED_SIZE + settings.unroll_size
            trips = 1 if plan is None else max(plan.trips, 1)
            size += trips * _size(node.body + node.continue_list, settings)
    return size


def _count_trips(loop: Loop, settings: Settings) -> Plan | None:
    if _has_hint(loop, "DontUnroll") or not can_repeat(loop):
        return None
    limit = _MAX_HINTED_TRIPS if _has_hint(loop, "Unroll") else max(settings.unroll_trips, 1)
    phis = block_at(loop.body, 0).phis
    for test in exit_tests(loop)[:_MAX_TESTS]:
        counter = _Counter(phis)
        if counter.include(test.condition, 0):
            trips = counter.run(test, limit, settings)
            if trips is not None:
                return Plan(test, trips)
    return None


@final
class _Counter:
    """The part of a loop that its exit test hangs on, if that starts from constants."""

    def __init__(self, header: list[Instr]) -> None:
        self.header = header
        self.known: dict[Instr, int] = {}
        self.phis: list[Instr] = []
        self.steps: list[Instr] = []  # each after its sources

    def include(self, value: Instr, depth: int) -> bool:
        value = resolve(value)
        if value in self.known:
            return True
        if value.is_const:
            self.known[value] = value.imm
            return True
        if depth > _MAX_STEPS or len(self.steps) > _MAX_STEPS:
            return False
        if value.op is op.phi:
            if value not in self.header or not resolve(value.a).is_const:
                return False
            self.known[value] = resolve(value.a).imm
            self.phis.append(value)
            return True
        if value.op.kind != opcode.ALU:
            return False
        for source in value.srcs:
            if not self.include(source, depth + 1):
                return False
        self.known[value] = 0
        self.steps.append(value)
        return True

    def run(self, test: If, limit: int, settings: Settings) -> int | None:
        for phi in self.phis:  # which grows as we go
            if not self.include(phi.b, 0):
                return None
        known, leaves = self.known, int(exit_arm(test) is True)
        for trips in range(limit + 1):
            for step in self.steps:
                packed = compute(step, [known[resolve(each)] for each in step.srcs], settings)
                if packed is None:
                    return None
                known[step] = packed
            if known[resolve(test.condition)] == leaves:
                return trips
            known.update([(phi, known[resolve(phi.b)]) for phi in self.phis])
        return None


def _is_plain(loop: Loop) -> bool:
    breaks = jumps_in(loop.body + loop.continue_list, op.break_)
    return len(breaks) == 1 and not jumps_in(loop.body, op.continue_)


def _can_unroll(loop: Loop) -> bool:
    continues = jumps_in(loop.body, op.continue_)
    if continues and (len(continues) > _MAX_CONTINUES or not can_nest(loop.body, op.continue_)):
        return False
    if len(jumps_in(loop.body + loop.continue_list, op.break_)) == 1:
        return True
    # With several ways out, values leave through phis, which a deref cannot.
    return not any(each.op.kind == opcode.DEREF for each in _visible_after(loop))


def _visible_after(loop: Loop) -> list[Instr]:
    """The values that come before the first break, as any must that is used behind the loop."""
    nodes = loop.body + loop.continue_list
    first = jumps_in(nodes, op.break_)[0]
    found: list[Instr] = []
    for block in cfg.blocks(nodes):
        found += [instr for instr in block.instrs if instr.shape is not NO_VALUE]
        if block.jump is first:
            break
    return found


def unroll(loop: Loop, plan: Plan, after: Block) -> Loop:
    """A loop that runs once through every trip, each with an exit test that will fold.

    This leaves phis in `after` that are well formed only if they are used, so dce must follow.
    """
    old_phis = after.phis
    visible = _visible_after(loop)
    number_jumps(loop.body + loop.continue_list, op.break_)
    header = block_at(loop.body, 0).phis
    trip = _one_trip(loop, len(header))
    breaks = jumps_in(trip, op.break_)
    once = Loop()
    once.body, once.continue_list = [Block()], [Block()]
    cloners: list[Cloner] = []
    carried = [phi.a for phi in header]
    for _ in range(plan.trips + 1):
        cloner = Cloner()
        cloner.values = dict(zip(header, carried, strict=True))
        cloners.append(cloner)
        join(once.body, cloner.nodes(trip))
        carried = [cloner.value(resolve(phi.b)) for phi in header]
    if falls_through(once.body):
        block_at(once.body, -1).instrs.append(Instr(op.unreachable, NO_VALUE))
    for phi in old_phis:
        leaving = [resolve(phi.src(jump.index)) for jump in breaks]
        phi.set_srcs([cloner.value(value) for cloner in cloners for value in leaving])
    finals: list[Instr] = []
    for value in visible:
        copies = [cloner.value(resolve(value)) for cloner in cloners]
        finals.append(copies[-1] if len(breaks) == 1 else _phi(copies, len(breaks)))
    for value, final_value in zip(visible, finals, strict=True):
        value.forward = final_value
    if len(breaks) > 1:
        after.instrs = finals + after.instrs
    return once


def _phi(copies: list[Instr], breaks: int) -> Instr:
    phi = Instr(op.phi, copies[0].shape)
    phi.set_srcs([copy for copy in copies for _ in range(breaks)])
    return phi


def _one_trip(loop: Loop, header_phis: int) -> list[Node]:
    """The body and the continue list as one list, with no `continue` and no phis at its head."""
    trip = loop.body
    del block_at(trip, 0).instrs[:header_phis]
    if number_jumps(trip, op.continue_):
        nest(trip, op.continue_, block_at(loop.continue_list, 0))
    if falls_through(trip):
        join(trip, loop.continue_list)
    redirect_uses(trip)
    return trip
