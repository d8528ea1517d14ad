"""Atomics, lane after lane, or once for the whole pack if its lanes share an address.

One thread runs a whole workgroup, so shared memory needs no atomic instructions.
"""

from __future__ import annotations

from typing import Final

from spinir.backends.cpu import job, subgroups
from spinir.backends.cpu.memory import Memory
from spinir.backends.llvm import alu
from spinir.backends.llvm.atomics import INTEGER_UPDATES, exchange
from spinir.backends.llvm.code import Code, Value, i64, like, poison
from spinir.nir import modes, op
from spinir.nir.ir import Instr

_ORDERED: Final = "acq_rel acquire"


def emit_atomic(memory: Memory, instr: Instr) -> list[Value]:
    code, values, places = memory.code, memory.values, memory.places
    place, name = (
        places.of(instr.a, instr.op is not op.deref_atomic_load),
        instr.str_attr("atomic_op"),
    )
    model = poison(8 * place.size, values.lanes)
    is_used = values.analysis.facts[instr.index].is_used
    operands = [
        code.as_int(values.vector(values.get(source, index)))
        for index in range(place.count)
        for source in instr.srcs[1:]
    ]
    region = place.region
    combines = name in INTEGER_UPDATES and name != "xchg"
    if region is not None and not place.terms and place.count == 1 and not place.is_private:
        if combines or values.lanes == 1 or instr.op is op.deref_atomic_load:
            fits = places.fits(place, region, place.offset)
            nowhere = places.schedule.at(job.TRASH)
            pointer = code.select(fits, code.offset(region.base, place.offset), nowhere)
            old = _for_the_pack(memory, instr, pointer, operands, is_used)
            return [code.select(fits, old, like(0, old))] if instr.shape.bits else []
    results = [values.table(model, -1 - index) for index in range(place.count if is_used else 0)]
    for result in results:
        code.store(result, like(0, model))

    def for_one_lane(pointer: Value, lane: Value, scalars: list[Value]) -> None:
        each = instr.arity - 1
        for index in range(place.count):
            target = code.offset(pointer, i64(index * place.step))
            old = _atomic(memory, instr, target, scalars[index * each : (index + 1) * each])
            if is_used:
                code.store(code.offset(results[index], lane, place.size), old)

    places.for_each_lane(place, instr.op is not op.deref_atomic_load, operands, for_one_lane)
    if not is_used:
        return [model] * instr.shape.components
    return [code.load(result, model) for result in results]


def _for_the_pack(
    memory: Memory, instr: Instr, pointer: Value, operands: list[Value], is_used: bool
) -> Value:
    code, values, lanes = memory.code, memory.values, memory.lanes
    if lanes == 1 or not operands:
        return code.splat(_atomic(memory, instr, pointer, operands), lanes)
    combine = op.OPS[instr.str_attr("atomic_op")]
    data = subgroups.neutralized(values, combine, operands[0], values.active)
    old = code.splat(_atomic(memory, instr, pointer, [subgroups.total(code, combine, data)]), lanes)
    if not is_used:
        return old
    return alu.emit(code, combine, [old, subgroups.scan(code, combine, data, lanes, True)])


def _combined(code: Code, instr: Instr, old: Value, operands: list[Value]) -> Value:
    name = instr.str_attr("atomic_op")
    if instr.op is op.deref_atomic_swap:
        return code.select(code.compare("eq", old, operands[0]), operands[1], old)
    if instr.op is op.deref_atomic_store or name == "xchg":
        return operands[0]
    return code.as_int(alu.emit(code, op.OPS[name], [old, operands[0]]))


def _atomic(memory: Memory, instr: Instr, pointer: Value, operands: list[Value]) -> Value:
    """One scalar operation, which gives the old value."""
    code, name = memory.code, instr.str_attr("atomic_op")
    model = poison(instr.a.type.shape.bits)
    align = f"align {model.bits // 8}"
    if instr.a.mode is modes.SHARED or instr.a.mode is modes.FUNCTION_TEMP:
        old = code.load(pointer, model)
        if operands:
            code.store(pointer, _combined(code, instr, old, operands))
        return old
    if instr.op is op.deref_atomic_store:
        code.add(f"store atomic {operands[0].typed}, {pointer.typed} release, {align}")
        return model
    if name in INTEGER_UPDATES:
        text = f"atomicrmw {INTEGER_UPDATES[name]} {pointer.typed}, {operands[0].typed}"
        return code.value(f"{text} acq_rel, {align}", model)
    if instr.op is op.deref_atomic_swap:
        return exchange(code, pointer, operands[0], operands[1], _ORDERED)
    again = code.label()
    code.fall_to(again)
    old = code.value(f"load atomic {model.type}, {pointer.typed} acquire, {align}", model)
    if operands:
        found = exchange(code, pointer, old, _combined(code, instr, old, operands), _ORDERED)
        code.proceed_if(code.compare("eq", found, old), again)
    return old
