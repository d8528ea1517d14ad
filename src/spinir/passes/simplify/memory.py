"""What memory is known to hold at the cursor, so that loads and overwritten stores can go."""

from __future__ import annotations

from typing import Final, final

from spinir.nir import ir, modes, op, types
from spinir.nir.aliasing import is_observable, is_read_only, is_surely_in_bounds, may_alias
from spinir.nir.constants import Constant
from spinir.nir.ir import Instr
from spinir.passes.simplify.settings import CSE, FOLD, LOADS, WRITES, Settings
from spinir.passes.simplify.values import Values

_MAX_WRITES_CHECKED: Final = 32  # between two accesses, which keeps the walk linear


@final
class _Fact:
    """The last load or store through a deref, and how long the logs were when it still held."""

    def __init__(self, access: Instr, writes: int, reads: int) -> None:
        self.access = access
        self.writes = writes
        self.reads = reads


@final
class Memory:
    """Writes are logged in the order of the walk, so one on any earlier path counts."""

    def __init__(self, values: Values, settings: Settings) -> None:
        self.values = values
        self.settings = settings
        self.parts = settings.parts
        self.facts: dict[Instr, _Fact] = {}
        self.written: list[Instr] = []
        self.reads = 0

    def forget(self) -> None:
        """Anything may have been read and written."""
        if self.facts:
            self.facts = {}
            self.written = []

    def load(self, load: Instr) -> Instr:
        deref, values = load.a, self.values
        if deref.mode is modes.CONSTANT and self.parts & FOLD:
            constant = _constant_at(deref)
            if constant is not None and self.settings.may_compute(load):
                return values.of_constant(constant)
        if is_read_only(deref):
            known = values.add_unless_known(load) if self.parts & CSE else values.add(load)
            return known if known is load or not is_observable(load) else values.add(load)
        fact = self.facts.get(deref) if self.parts & LOADS else None
        if fact is not None and self._holds(fact) and not is_observable(load):
            if fact.access.op is op.load_deref:
                if fact.access.flags == load.flags:
                    return fact.access
            elif load.flags & ir.NON_UNIFORM == 0 and is_surely_in_bounds(deref):
                return fact.access.b  # a robust device would have dropped a store out of bounds
        self.reads += 1
        self.facts[deref] = _Fact(load, len(self.written), self.reads)
        return values.add(load)

    def store(self, store: Instr) -> None:
        deref = store.a
        fact = self.facts.get(deref) if self.parts & WRITES else None
        if fact is not None and self._is_unread_store(fact) and not is_observable(store):
            _disarm(fact.access)
            self.values.progress = True
        self.written.append(deref)
        self.facts[deref] = _Fact(store, len(self.written), self.reads)
        self.values.add(store)

    def copy(self, copy: Instr) -> None:
        self.reads += 1
        self.written.append(copy.a)
        self.values.add(copy)

    def _holds(self, fact: _Fact) -> bool:
        end = len(self.written)
        if end - fact.writes > _MAX_WRITES_CHECKED or not self.values.dominates(fact.access):
            return False
        for position in range(fact.writes, end):
            if may_alias(self.written[position], fact.access.a):
                return False
        fact.writes = end
        return not is_observable(fact.access)

    def _is_unread_store(self, fact: _Fact) -> bool:
        store = fact.access
        if store.op is not op.store_deref or fact.reads != self.reads:
            return False
        is_near = self.values.dominates(store) and store.index >= self.values.block_start
        return is_near and not is_observable(store)


def _constant_at(deref: Instr) -> Constant | None:
    if deref.op is op.deref_var:
        return deref.var.initializer
    if deref.op is op.deref_struct:
        index = deref.imm
    elif deref.op is op.deref_array and deref.b.is_const and deref.b.imm < deref.a.type.length:
        index = deref.b.imm
    else:
        return None
    whole = _constant_at(deref.a)
    return None if whole is None else whole.part(index)


def _disarm(store: Instr) -> None:
    """Leave a store for dce to sweep up: finding it in its block would take too long."""
    store.op = op.undefined
    store.shape = types.SHAPE_32
    store.arity = store.imm = store.flags = 0
