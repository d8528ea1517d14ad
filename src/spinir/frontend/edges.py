"""Branches as edges that carry the values of their target's phis, and dominance along them."""

from __future__ import annotations

from typing import Final, final

from mypy_extensions import i64, mypyc_attr

from spinir.frontend import aggregates, body
from spinir.frontend.entities import Label
from spinir.frontend.reader import Reader, typed
from spinir.nir.ir import Instr
from spinir.spirv import opcodes

_NONE: Final[list[Instr]] = []
_FEW_PARENTS: Final = 8


@final
@mypyc_attr(free_list_len=1)
class Edge:
    """One or more branches to `target`, all dominated by `source`, with a value for each phi."""

    def __init__(self, source: Label, target: Label, values: list[Instr]) -> None:
        self.source = source
        self.target = target
        self.values = values
        self.is_joined = False  # whether it stands for every way into `target`


@final
class Edges:
    """Makes the edges of one function, and keeps open the blocks that dominate the one at hand."""

    def __init__(self, r: Reader, entry: Label) -> None:
        self.r = r
        self.current = entry
        self._temporaries: dict[int, Instr] = {}  # by the word of a phi of a struct or array
        self._parents: dict[int, dict[int, int]] = {}  # by the word of a phi with many parents
        entry.depth = 0
        self._open(entry)
        r.entry_serial = entry.serial

    def _open(self, label: Label) -> None:
        r = self.r
        r.serial = label.serial = len(r.is_open)
        r.is_open.append(True)
        self.current = label

    def close_all(self) -> None:
        self.r.is_open[self.current.serial] = False
        while self.current.depth:
            self.current = self.current.dominator
            self.r.is_open[self.current.serial] = False

    def resume(self, label: Label) -> None:
        """Go back to the end of a block that has been translated."""
        old, new, is_open = self.current, label, self.r.is_open
        while old is not new:
            if old.depth >= new.depth:
                is_open[old.serial] = False
                old = old.dominator
            else:
                is_open[new.serial] = True
                new = new.dominator
        self.current = label
        self.r.serial = label.serial

    def make(self, source: Label, target: Label) -> Edge:
        self.resume(source)
        if not target.phis_end:
            return Edge(source, target, _NONE)
        r, at = self.r, target.start
        values: list[Instr] = []
        while at < target.phis_end:
            r.seek(at)
            at += r.count
            if r.opcode == opcodes.OpPhi:
                position, type = self._position_for(source), r.type()
                r.expect(position, type)
                if type.is_aggregate:
                    aggregates.store(r, self._temporary(), aggregates.operand(r, position))
                else:
                    values.append(r.value(position))
        return Edge(source, target, values)

    def _position_for(self, parent: Label) -> i64:
        r = self.r
        if r.count > 3 + 2 * _FEW_PARENTS:
            if r.at not in self._parents:
                self._parents[r.at] = {r.word(at + 1): at for at in range(3, r.count, 2)}
            if parent.id in self._parents[r.at]:
                return self._parents[r.at][parent.id]
        for position in range(3, r.count, 2):
            if r.word(position + 1) == parent.id:
                return position
        r.fail(f"OpPhi has no value for its predecessor, block {parent.id}")

    def _temporary(self) -> Instr:
        r = self.r
        if r.at not in self._temporaries:
            self._temporaries[r.at] = aggregates.temporary(r, "phi", r.type())
        return self._temporaries[r.at]

    def join(self, arriving: list[Edge], target: Label) -> Edge:
        """Merge those edges that lead to `target`, at the top of the block where all arrive."""
        r = self.r
        joined: Edge | None = None
        for edge in reversed(arriving):
            if edge.target is target:
                if joined is None:
                    joined = edge
                else:
                    joined.source = _common_dominator(joined.source, edge.source)
        assert joined is not None
        if len(arriving) > 1 and joined.values:
            phis: list[Instr] = []
            for index, model in enumerate(joined.values):
                sources = [
                    edge.values[index] if edge.target is target else r.undefined(model.shape)
                    for edge in arriving
                ]
                phis.append(r.b.phi(sources))
            joined.values = phis
        joined.is_joined = True
        return joined

    def enter(self, edge: Edge) -> None:
        """Begin the target of an edge, and give its phis their values."""
        r, label = self.r, edge.target
        if label.serial >= r.entry_serial:
            r.seek(edge.source.end)
            r.fail(
                f"the branch to block {label.id} does not follow the rules of structured control"
            )
        self.resume(edge.source)
        label.dominator = edge.source
        label.depth = edge.source.depth + 1
        self._open(label)
        r.b.location = None
        at, index = label.start, 0
        while at < label.phis_end:
            r.seek(at)
            r.b.word = at
            after = at + r.count
            if r.opcode != opcodes.OpPhi:
                body.translate(r, at, after)
            elif r.type().is_aggregate:
                # The temporary is written again on the way to the next trip, so read it now.
                current = aggregates.at_place(r, self._temporary())
                aggregates.define(
                    r, aggregates.at_place(r, aggregates.copied(r, current)), r.type()
                )
            else:
                self._define_phi(edge.values[index])
                index += 1
            at = after

    def _define_phi(self, value: Instr) -> None:
        r = self.r
        if value.index == 0:
            value.word = r.at
            value.location = r.b.location
        r.define(typed(r.b, value, r.type()), r.type())


def _common_dominator(a: Label, b: Label) -> Label:
    while a is not b:
        if a.depth >= b.depth:
            a = a.dominator
        else:
            b = b.dominator
    return a
