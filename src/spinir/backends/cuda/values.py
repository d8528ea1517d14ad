"""The LLVM value of each component of each NIR value."""

from __future__ import annotations

from typing import final

from spinir.backends.llvm.code import POINTER, Code, Value, constant, poison
from spinir.nir.ir import Instr


@final
class Slot:
    """A variable, which LLVM turns into phis."""

    def __init__(self, values: Values, model: Value) -> None:
        self._code = values.code
        self._model = model
        self._pointer = values.allocate(model.type, 8)

    def load(self) -> Value:
        return self._code.load(self._pointer, self._model)

    def store(self, value: Value) -> None:
        self._code.store(self._pointer, self._code.as_kind(value, self._model.is_float))


@final
class Values:
    def __init__(self, code: Code) -> None:
        self.code = code
        self.entry = code.reserve()  # for what is computed once, before all else
        # Set where control has edges that NIR lacks, so that a value may not dominate its uses.
        self.through_slots = False
        self._parts: dict[Instr, list[Value] | list[Slot]] = {}

    def allocate(self, type: str, align: int) -> Value:
        code, here = self.code, self.code.out
        code.out = self.entry
        pointer = code.value(f"alloca {type}, align {align}", poison(POINTER))
        code.out = here
        return pointer

    def define(self, instr: Instr, parts: list[Value]) -> None:
        self._parts[instr] = parts
        if self.through_slots and any(part.known is None for part in parts):
            self._parts[instr] = slots = [Slot(self, part) for part in parts]
            for slot, part in zip(slots, parts, strict=True):
                slot.store(part)

    def get(self, instr: Instr, component: int = 0) -> Value:
        parts = self._parts.get(instr)
        if parts is None:  # it is in code that never runs
            return constant(0, instr.shape.bits)
        part = parts[component if len(parts) > 1 else 0]
        return part.load() if isinstance(part, Slot) else part

    def all_of(self, instr: Instr) -> list[Value]:
        return [self.get(instr, index) for index in range(instr.shape.components)]
