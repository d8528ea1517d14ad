"""Signatures, parameters, calls and returns."""

from spinir.frontend import aggregates, decorate
from spinir.frontend.entities import Routine
from spinir.frontend.reader import Reader, typed
from spinir.nir import decorations, modes, op, types
from spinir.nir.ir import Function, Instr, Variable
from spinir.nir.types import NO_VALUE, Shape


def function_of(r: Reader, routine: Routine) -> Function:
    """The NIR function for a SPIR-V one, which is queued to be translated if it is new."""
    if routine.function is None:
        routine.function = Function(r.names.get(routine.id, ""))
        r.pending.append(routine)
    return routine.function


def reach(r: Reader, position: int) -> Function:
    routine = r.entity(position)
    if not isinstance(routine, Routine):
        r.wrong_kind(position, "a function")
    assert r.routine is not None
    r.routine.callees.append(routine)
    return function_of(r, routine)


def _load_param(r: Reader, index: int, shape: Shape) -> Instr:
    instr = r.b.emit(op.load_param, [], shape)
    instr.imm = index
    return instr


def declare_signature(r: Reader, routine: Routine, function: Function) -> None:
    r.seek(routine.at)
    controls = decorate.read_controls(r, "FunctionControl", 3) or []
    function.decorations = r.decorations_of(routine.id) + controls
    result = function.return_type = routine.type.result
    if result.kind != types.VOID:
        pointer = types.pointer(modes.FUNCTION_TEMP, result)
        function.params.append(Variable("result", pointer, modes.FUNCTION_TEMP))
    if len(routine.parameters) != len(routine.type.parameters):
        r.fail(f"the function's type has {len(routine.type.parameters)} parameters")
    for index, at in enumerate(routine.parameters):
        r.seek(at)
        r.expect_result(routine.type.parameters[index])
        parameter = Variable(r.names.get(r.id(2), ""), r.type(), modes.FUNCTION_TEMP)
        parameter.decorations = r.decorations_of(r.id(2)).copy()
        function.params.append(parameter)


def load_parameters(r: Reader, routine: Routine, function: Function) -> None:
    b = r.b
    index = len(function.params) - len(routine.parameters)
    for at in routine.parameters:
        r.seek(at)
        b.word = at
        parameter = function.params[index]
        type = parameter.type
        if type.is_aggregate:
            place = b.deref_cast(_load_param(r, index, types.SHAPE_32), type, modes.FUNCTION_TEMP)
            aggregates.define(r, aggregates.at_place(r, place), type)
        else:
            value = typed(b, _load_param(r, index, type.shape), type)
            for name in ("Volatile", "Coherent"):
                if value.op is op.deref_cast and decorations.has(parameter.decorations, name):
                    value.set_attrs({name.lower(): True})
            if r.is_kernel and type.kind == types.POINTER and _is_by_value(parameter):
                value = b.copy_deref(aggregates.temporary(r, "by_value", type.element), value).a
                value = typed(b, value, type)
            r.define(value, type)
        index += 1


def _is_by_value(parameter: Variable) -> bool:
    """Whether a pointer stands for a copy that the function may change."""
    return any(each.operands == ["ByVal"] for each in parameter.decorations)


def call(r: Reader) -> None:
    function, routine, result = reach(r, 3), r.entity(3), r.type()
    assert isinstance(routine, Routine)
    wanted = routine.type.parameters
    r.expect_result(routine.type.result)
    if r.count - 4 != len(wanted):
        r.fail(f"the function takes {len(wanted)} arguments, but {r.count - 4} are given")
    arguments: list[Instr] = []
    if result.kind != types.VOID:
        arguments.append(aggregates.temporary(r, "return_tmp", result))
    for position in range(4, r.count):
        r.expect(position, wanted[position - 4])
        arguments.append(aggregates.argument(r, aggregates.operand(r, position)))
    r.b.emit(op.call, arguments, NO_VALUE, {"callee": function})
    if result.kind == types.VOID:
        r.define_entity(result, result)
    else:
        aggregates.define(r, aggregates.load(r, arguments[0]), result)


def return_value(r: Reader) -> None:
    result = r.b.function.return_type
    if result.kind == types.VOID:
        r.fail("a function of type void cannot return a value")
    r.expect(1, result)
    target = r.b.deref_cast(_load_param(r, 0, types.SHAPE_32), result, modes.FUNCTION_TEMP)
    aggregates.store(r, target, aggregates.operand(r, 1))


def reject_recursion(r: Reader) -> None:
    """Take away functions that nobody left calls. What remains lies on or under a cycle."""
    callers = dict.fromkeys(r.pending, 0)
    for routine in r.pending:
        for callee in routine.callees:
            callers[callee] += 1
    free = [routine for routine in r.pending if callers[routine] == 0]
    while free:
        for callee in free.pop().callees:
            callers[callee] -= 1
            if callers[callee] == 0:
                free.append(callee)
    for routine in r.pending:
        if callers[routine]:
            r.seek(routine.at)
            r.fail("functions call each other in a cycle, which SPIR-V forbids")
