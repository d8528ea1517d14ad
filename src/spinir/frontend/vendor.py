"""The instructions of rare extensions that take a little more than a table row."""

from typing import Final

from spinir.frontend import aggregates, atomics, rules
from spinir.frontend.reader import Reader
from spinir.nir import constants, decorations, modes, op, types
from spinir.nir.ir import Variable
from spinir.nir.types import NO_VALUE
from spinir.spirv import opcodes as spv

_PAYLOADS: Final = (modes.RAY_PAYLOAD, modes.RAY_PAYLOAD_IN)
_CALL_DATA: Final = (modes.CALL_DATA, modes.CALL_DATA_IN)


def declare_data(r: Reader) -> None:
    """An array of integers, given as packed words."""
    type = r.type()
    if type.kind != types.ARRAY or type.element.length or not type.element.base & types.ANY_INT:
        r.wrong_result("an array of integers")
    if decorations.has(r.decorations_of(r.id(2)), "SpecId"):
        r.refuse("an array of data that the host can set")
    size = type.element.shape.bits // 8
    if type.length == 0 or (type.length * size + 3) // 4 != r.count - 3:
        r.fail(f"{type!r} is not made of {r.count - 3} words")
    data = r.data[4 * (r.at + 3) : 4 * (r.at + r.count)]
    parts = [
        constants.literal(type.element, int.from_bytes(data[at : at + size], "little"))
        for at in range(0, type.length * size, size)
    ]
    r.define_entity(constants.composite(type, parts), type)


def abort(r: Reader) -> None:
    r.end_at(3)
    r.expect(2, r.type(1))
    message = aggregates.temporary(r, "message", r.type_of(2))
    aggregates.store(r, message, aggregates.operand(r, 2))
    r.b.emit(op.abort, [message], NO_VALUE, {"message_type": r.type(1)})


def split_barrier(r: Reader) -> None:
    r.end_at(4)
    kind = op.barrier_arrive if r.opcode == spv.OpControlBarrierArriveINTEL else op.barrier_wait
    r.b.emit(kind, [], NO_VALUE, {"execution_scope": r.scope(1), **atomics.read_ordering(r, 2)})


def call_shader(r: Reader) -> None:
    """OpTraceNV and OpExecuteCallableNV, whose last operand is the location of the data."""
    kind = op.trace_ray_nv if r.opcode == spv.OpTraceNV else op.execute_callable_nv
    last = len(kind.sources)
    r.end_at(last + 1)
    location = r.constant(last)
    spaces = _PAYLOADS if kind is op.trace_ray_nv else _CALL_DATA
    found: list[Variable] = []
    for id in r.decorations:
        variable = r.entities[id]
        if isinstance(variable, Variable) and variable.mode in spaces:
            if location.symbolic or variable.location == location.bits:
                found.append(variable)
    if not location.symbolic:  # the entry points of one module may each have their own
        found = [each for each in found if each in r.used_variables] or found[:1]
    r.used_variables.update(found)
    data = [r.b.deref_var(variable) for variable in found]
    call = rules.emit(r, rules.only(kind), types.VOID_TYPE, list(range(1, last + 1)))
    call.set_srcs(call.srcs + data)


def mixed_dot(r: Reader) -> None:
    result, is_fourfold = r.type(), r.opcode == spv.OpFDot4MixAcc32VALVE
    r.end_at(6)
    bits, count = (8, 4) if is_fourfold else (16, 2)
    for position in (3, 4):
        if r.numbers(position, types.ANY_FLOAT, count).shape.bits != bits:
            r.wrong_type(position, f"a vector of {count} floats of {bits} bits")
    first, second = r.type_of(3).element, r.type_of(4).element
    if not is_fourfold:
        r.expect(4, r.type_of(3))
    r.expect_result(first if r.opcode == spv.OpFDot2MixAcc16VALVE else types.FLOAT_TYPE)
    r.expect(5, result)
    instr = r.b.emit(op.fdot_mixed, [r.value(3), r.value(4), r.value(5)])
    instr.set_attrs({"src_type": first, "src2_type": second, "dest_type": result})
    r.define(instr, result)
