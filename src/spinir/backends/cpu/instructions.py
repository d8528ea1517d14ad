"""Writes the instructions of a block, each as scalars or as vectors, and as seldom as it can."""

from __future__ import annotations

from typing import final

from spinir.backends.cpu import job, subgroups
from spinir.backends.cpu.analysis import CROSS_LANE, PER_DISPATCH, PER_WORKGROUP
from spinir.backends.cpu.atomics import emit_atomic
from spinir.backends.cpu.forms import Form
from spinir.backends.cpu.grouped import Grouped
from spinir.backends.cpu.memory import Memory
from spinir.backends.cpu.schedule import Schedule
from spinir.backends.llvm import alu
from spinir.backends.llvm.code import Value, constant, poison
from spinir.backends.prepare import ACCESSES
from spinir.nir import evaluate, op, opcode
from spinir.nir.ir import Instr


@final
class Instructions:
    def __init__(self, schedule: Schedule, memory: Memory, grouped: Grouped) -> None:
        self.grouped = grouped
        self.schedule = schedule
        self.memory = memory
        self.values = schedule.values
        self.code = schedule.code

    def emit(self, instr: Instr) -> None:
        if instr.op.kind == opcode.DEREF:
            return
        code, here = self.code, self.code.out
        facts = self.values.analysis.facts[instr.index]
        if facts.level == PER_DISPATCH:
            code.out = self.schedule.per_dispatch
        elif facts.level == PER_WORKGROUP:
            code.out = self.schedule.per_workgroup
        if instr.op.kind == opcode.ALU:
            components = [self._alu(instr, index, form) for index, form in enumerate(facts.forms)]
        else:
            components = self._other(instr, facts.forms)
        self.values.define(instr, components)
        if facts.level <= PER_WORKGROUP:
            code.out = here

    def _alu(self, instr: Instr, component: int, form: Form) -> list[Value]:
        values, kind = self.values, instr.op
        if form.is_known:
            return [constant(form.residue, form.bits)] * form.runs
        if kind is op.mov:
            return values.get(instr.a, instr.swizzle(component)).parts
        if not kind.has_evaluator:
            return values.get(instr.src(component)).parts
        held = [values.get(source, component) for source in instr.srcs]
        if kind is op.bcsel and held[0].form.is_uniform and not form.exact:
            yes, no = values.vector(held[1]), values.vector(held[2])
            return [self.code.select(held[0].parts[0], yes, no)]
        sources = [values.parts_as(each, form) for each in held]
        is_extreme = kind is op.fmin or kind is op.fmax
        if is_extreme and self.memory.target.has_masks and form.bits == 32:
            if sources[0][0].lanes >= 16:
                return [self._extreme(sources[0][0], sources[1][0], kind is op.fmax)]
        return [
            alu.emit(self.code, kind, [parts[index] for parts in sources])
            for index in range(len(sources[0]))
        ]

    def _extreme(self, a: Value, b: Value, largest: bool) -> Value:
        """AVX-512 has one instruction for this, where LLVM takes six to mind signalling NaNs."""
        code, parts = self.code, []
        a, b = code.as_float(a), code.as_float(b)
        for start in range(0, a.lanes, 16):
            x, y = [code.shuffle(each, None, list(range(start, start + 16))) for each in (a, b)]
            how = [constant(4 + int(largest), 32), x, constant(-1, 16), constant(4, 32)]
            parts.append(code.call("llvm.x86.avx512.mask.range.ps.512", x, [x, y, *how]))
        return code.join(parts)

    def _other(self, instr: Instr, forms: list[Form]) -> list[list[Value]]:
        kind, schedule = instr.op, self.schedule
        if kind in CROSS_LANE:
            return [subgroups.emit(self.values, instr, i, form) for i, form in enumerate(forms)]
        if kind is op.load_const or kind is op.undefined:
            found = [
                constant(part, instr.shape.bits) for part in evaluate.unpack(instr.shape, instr.imm)
            ]
        elif kind is op.load_deref:
            found = (
                self.grouped.load(instr)
                if instr in self.grouped.groups
                else self.memory.load(instr)
            )
        elif kind is op.store_deref:
            found = (
                self.grouped.store(instr)
                if instr in self.grouped.groups
                else self.memory.store(instr)
            )
        elif kind is op.deref_buffer_array_length:
            found = [self.memory.array_length(instr)]
        elif kind is op.load_local_invocation_index:
            found = [schedule.first_index]
        elif kind is op.load_workgroup_id:
            found = schedule.workgroup_id
        elif kind is op.load_num_workgroups:
            found = [schedule.word(job.GROUPS + axis, 32) for axis in range(3)]
        elif kind is op.load_device_index:
            found = [schedule.word(job.DEVICE_INDEX, 32)]
        elif kind is op.shader_clock:
            found = [self.code.call("llvm.readcyclecounter", poison(64), [])]
        elif kind is op.barrier:
            found = self._fence(instr)
        else:
            assert kind in ACCESSES, f"{kind.name} should have been lowered"
            found = emit_atomic(self.memory, instr)
        return [[value] for value in found]

    def _fence(self, barrier: Instr) -> list[Value]:
        """One thread runs a whole workgroup, so only a wider scope needs the hardware's help."""
        if barrier.str_attr("memory_scope") not in ("WORKGROUP", "SUBGROUP", "INVOCATION"):
            self.code.add("fence acq_rel")
        return []
