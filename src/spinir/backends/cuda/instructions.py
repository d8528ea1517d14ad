"""Writes each instruction that is no phi or jump."""

from __future__ import annotations

from typing import Final, final

from spinir.backends.cuda import arithmetic, halves, parameters, ptx, warp
from spinir.backends.cuda.grouping import Grouping
from spinir.backends.cuda.memory import Memory, reaches_other_workgroups
from spinir.backends.cuda.values import Slot
from spinir.backends.cuda.warp import Warp
from spinir.backends.llvm.code import Value, constant, like, poison
from spinir.nir import evaluate, op, opcode
from spinir.nir.ir import Instr

_TRIPS_BETWEEN_LOOKS: Final = 1024


@final
class Instructions:
    def __init__(self, memory: Memory, architecture: int) -> None:
        self.memory = memory
        self.places = memory.places
        self.values = memory.values
        self.code = memory.code
        self._invocations = invocations = self.places.program.invocations
        self._index = ptx.special_register(self.code, "tid.x", invocations)
        self.warp = Warp(self.values, self._index, invocations, architecture)
        self._grouping = Grouping(self.places)
        self._trips = Slot(self.values, poison(32))
        self._trips.store(constant(0, 32))

    def emit(self, instrs: list[Instr]) -> None:
        """Instructions that run in a row."""
        groups, pairs = self._grouping.of(instrs), halves.find_pairs(instrs)
        seconds = set(pairs.values())
        for instr in instrs:
            if instr in groups:
                if instr is groups[instr].members[0 if instr.op is op.load_deref else -1]:
                    self.memory.group(groups[instr])
            elif instr in pairs:
                halves.emit_pair(self.values, [instr, pairs[instr]])
            elif instr not in seconds:
                self._emit(instr)

    def _emit(self, instr: Instr) -> None:
        if instr.op.kind == opcode.ALU:
            components = range(instr.shape.components)
            self.values.define(instr, [arithmetic.emit(self.values, instr, i) for i in components])
        elif instr.op is op.store_deref:
            self.memory.store(instr)
        elif instr.op is op.barrier:
            self._barrier(instr)
        elif instr.op.kind != opcode.DEREF:
            self.values.define(instr, self._value(instr))

    def _value(self, instr: Instr) -> list[Value]:
        code, kind, places = self.code, instr.op, self.places
        if kind is op.load_const or kind is op.undefined:
            parts = evaluate.unpack(instr.shape, instr.imm)
            return [constant(part, instr.shape.bits) for part in parts]
        if kind in warp.OPERATIONS:
            return self.warp.emit(instr)
        if kind is op.load_deref:
            return self.memory.load(instr)
        if kind is op.deref_buffer_array_length:
            return [self.memory.array_length(instr)]
        if kind is op.load_local_invocation_index:
            return [self._index]
        if kind is op.load_subgroup_id:
            return [code.binary("udiv", self._index, constant(warp.SIZE, 32))]
        if kind is op.load_workgroup_id:
            return [
                code.plus(
                    ptx.special_register(code, f"ctaid.{name}", (1 << 31) - 1),
                    places.parameter(parameters.BASE + 4 * axis, 32),
                )
                for axis, name in enumerate("xyz")
            ]
        if kind is op.load_num_workgroups:
            return [places.parameter(parameters.GROUPS + 4 * axis, 32) for axis in range(3)]
        if kind is op.load_device_index:
            return [places.parameter(parameters.DEVICE_INDEX, 32)]
        if kind is op.shader_clock:
            clock = "clock64" if instr.str_attr("memory_scope") == "SUBGROUP" else "globaltimer"
            return ptx.instruction(code, f"mov.u64 $0, %{clock};", [poison(64)], [], ptx.WRITES)
        return self.memory.atomic(instr)

    def _barrier(self, instr: Instr) -> None:
        """One that waits also orders memory among those that it waits for."""
        scope = instr.str_attr("execution_scope")
        waits = scope not in ("NONE", "INVOCATION")
        is_wider = scope == "SUBGROUP" and instr.str_attr("memory_scope") != "SUBGROUP"
        if not waits or is_wider or reaches_other_workgroups(instr):
            self.memory.fence(instr)
        if scope == "SUBGROUP":
            self.warp.synchronize()
        elif waits:
            self.wait_for_workgroup()

    def wait_for_workgroup(self) -> None:
        """The hardware does not wait for invocations that have halted."""
        text = "barrier.sync.aligned 0;" if self.warp.members.is_whole else "barrier.sync 0;"
        ptx.instruction(self.code, text, [], [], ptx.CONVERGENT)

    def zero_shared(self, pointer: Value, size: int) -> None:
        """`size` is a multiple of the widest access."""
        code, width = self.code, parameters.WIDEST_ACCESS
        count, first = size // width, Slot(self.values, self._index)
        first.store(like(0, self._index))
        top, skip, end = code.label(), code.label(), code.label()
        code.fall_to(top)
        start = first.load()
        index = code.plus(start, self._index)
        code.proceed_if(code.compare("ult", index, like(count, index)), skip)
        code.store(code.offset(pointer, index, width), constant(0, 32, width // 4), width)
        code.fall_to(skip)
        start = code.plus(start, like(self._invocations, start))
        first.store(start)
        code.branch(code.compare("ult", start, like(count, start)), top, end)
        code.place(end)
        self.wait_for_workgroup()

    def halt_if_stopped(self, halt: str) -> None:
        """Look at the flag the first time, and seldom after that."""
        code, onward, trips = self.code, self.code.label(), self._trips.load()
        self._trips.store(code.plus(trips, like(1, trips)))
        phase = code.binary("urem", trips, like(_TRIPS_BETWEEN_LOOKS, trips))
        code.proceed_if(code.compare("eq", phase, like(0, phase)), onward)
        address = self.places.parameter(self.places.tables_at + parameters.STOP)
        flag = code.load(self.places.pointer(address), poison(32), 4, volatile=True)
        code.branch(code.compare("eq", flag, like(0, flag)), onward, halt)
        code.place(onward)
