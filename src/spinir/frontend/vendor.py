"""The instructions of rare extensions that take a little more than a table row."""

from spinir.frontend import aggregates, atomics, rules
from spinir.frontend.reader import Reader
from spinir.nir import constants, decorations, modes, op, types
from spinir.nir.ir import Instr, Variable
from spinir.nir.modes import Mode
from spinir.nir.types import NO_VALUE
from spinir.spirv import opcodes as spv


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
    is_trace, last = r.opcode == spv.OpTraceNV, r.count - 1
    rule = rules.only(op.trace_ray_nv if is_trace else op.execute_callable_nv)
    if is_trace:
        data = _at_location(r, last, modes.RAY_PAYLOAD, modes.RAY_PAYLOAD_IN)
    else:
        data = _at_location(r, last, modes.CALL_DATA, modes.CALL_DATA_IN)
    positions = list(range(1, last))
    sources = [r.value(position) for position in positions]
    r.b.add(rules.choose(r, rule, types.VOID_TYPE, [*sources, data], [*positions, 0]))


def _at_location(r: Reader, position: int, outgoing: Mode, incoming: Mode) -> Instr:
    location = r.literal(position)
    found: list[Variable] = []
    for mode in (outgoing, incoming):
        for id in r.decorations:
            variable = r.entities[id]
            if isinstance(variable, Variable) and variable.mode is mode:
                if variable.location == location:
                    found.append(variable)
    if not found:
        r.fail(f"no variable in {outgoing.storage_class} has the location {location}")
    # The entry points of one module may each have their own.
    own = [each for each in found if each in r.used_variables] or found
    r.used_variables.add(own[0])
    return r.b.deref_var(own[0])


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


def multiply_by_half(r: Reader) -> None:
    """Only the low 16 bits of the second operand count, and producers pass either width."""
    result = r.type()
    r.end_at(5)
    kind = op.imul_32x16 if r.opcode == spv.OpIMul32x16INTEL else op.umul_32x16
    sources = [r.value(3), r.b.resize(op.u2u, r.numbers(4, types.ANY_INT), 32)]
    r.define(r.b.add(rules.choose(r, rules.only(kind), result, sources, [3, 4])), result)
