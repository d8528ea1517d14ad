"""What all the checks share: who is running, the buffers that we add, and the log of hits."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Final

from spinir.nir import modes, op, types
from spinir.nir.builder import Builder
from spinir.nir.ir import Attrs, Instr, Variable
from spinir.passes import synthetic
from spinir.runtime.program import Place, Program
from spinir.sanitizer.checks import Check

OWN_SET: Final = synthetic.PRINTF_SET - 1

# The settings are the ticks that each workgroup's clock has room for, and then the base workgroup.
SETTINGS: Final = (OWN_SET, 0)
# The log has a row for each check: its count, and of its first hit the workgroup, the invocation
# and the check's own values. Row 0 is no check's.
LOG: Final = (OWN_SET, 1)
ROW_WORDS: Final = 8
PROGRESS: Final = 0  # the word of row 0 that says which workgroup is running
OUT_OF_TIME: Final = 1  # and the one that is set if a clock has run out of room

_FENCE: Final[Attrs] = {
    "execution_scope": "NONE",
    "memory_scope": "WORKGROUP",
    "mem_semantics": "ACQ|REL",
    "mem_modes": "ssbo|shared|global",
}


class Frame:
    """Constructing one adds code at the cursor, which must be at the start of the shader."""

    def __init__(self, b: Builder, program: Program) -> None:
        self.b = b
        self.program = program
        self.checks: list[Check] = []
        self._next_binding = LOG[1] + 1
        self._log = synthetic.add_buffer(b.shader, "log", types.UINT_TYPE, LOG)
        settings = synthetic.add_buffer(b.shader, "settings", types.UINT_TYPE, SETTINGS, modes.UBO)
        self.span, *base = [b.load_deref(self.item(settings, b.imm_int(i))) for i in range(4)]
        x, y, z = b.channels(b.isub(b.load_workgroup_id(), b.vec(base)))
        width, height, _ = b.channels(b.load_num_workgroups())
        self.workgroup = b.iadd(b.imul(b.iadd(b.imul(z, height), y), width), x)
        self.invocation = b.load_local_invocation_index()
        self.zero = b.imm_int(0)
        self.note(PROGRESS, self.workgroup)

    def new_place(self) -> Place:
        self._next_binding += 1
        return OWN_SET, self._next_binding - 1

    def shared_words(self, name: str, count: int) -> Variable:
        variable = Variable(name, types.array(types.UINT_TYPE, count), modes.SHARED)
        self.b.shader.variables.append(variable)
        return variable

    def local(self, name: str, start: Instr) -> Variable:
        variable = self.b.local(name, types.type_holding(start.shape))
        self.b.store_var(variable, start)
        return variable

    def item(self, array: Variable, index: Instr) -> Instr:
        """A deref of one element of a buffer of ours, or of a plain array."""
        if array.type.kind == types.STRUCT:
            return synthetic.item_of(self.b, array, index)
        return self.b.deref_array(self.b.deref_var(array), index)

    def atomic(self, name: str, deref: Instr, value: Instr) -> Instr:
        attrs: Attrs = {"atomic_op": name, "memory_scope": "DEVICE"}
        return self.b.emit(op.deref_atomic, [deref, value], value.shape, attrs)

    def fence(self) -> None:
        """Costs nothing to run, but stops the optimiser assuming that no other lane has written."""
        self.b.emit(op.barrier, [], None, _FENCE)

    @contextmanager
    def only_if(self, condition: Instr | None) -> Iterator[None]:
        """None stands for true."""
        node = None if condition is None else self.b.push_if(condition)
        yield
        if node is not None:
            self.b.pop_if(node)

    @contextmanager
    def counting_to(self, end: Instr) -> Iterator[Instr]:
        b = self.b
        if end.is_const and end.imm == 1:
            yield self.zero
            return
        loop = b.push_loop()
        counter = b.phi([self.zero, self.zero])
        b.jump_if(b.uge(counter, end), op.break_)
        yield counter
        b.push_continue(loop)
        counter.b = b.iadd(counter, b.imm_int(1))
        b.pop_loop(loop)

    def any_of(self, tests: list[Instr]) -> Instr:
        """Whether any component of any of these is true."""
        result, *rest = [each for test in tests for each in self.b.channels(test)]
        for test in rest:
            result = self.b.ior(result, test)
        return result

    def note(self, word: int, value: Instr) -> None:
        self.b.store_deref(self.item(self._log, self.b.imm_int(word)), value)

    def report(self, check: Check, *values: Instr) -> None:
        """Count a hit for each invocation that comes here, and keep the values of the first."""
        b = self.b
        self.checks.append(check)
        row = ROW_WORDS * len(self.checks)
        earlier = self.atomic("iadd", self.item(self._log, b.imm_int(row)), b.imm_int(1))
        with self.only_if(b.ieq(earlier, self.zero)):
            for word, value in enumerate([self.workgroup, self.invocation, *values], row + 1):
                self.note(word, value)
