"""Parameters, calls and returns. NIR passes results, structs and arrays by pointer."""

from spinir.nir import op, types
from spinir.nir.ir import Block, Function, Instr
from spinir.spirv import opcodes as spv
from spinir.writer import declare, decorate, memory
from spinir.writer.output import Output
from spinir.writer.variables import Place
from spinir.writer.writer import Signature, Writer


def _hidden(function: Function) -> int:
    """How many parameters SPIR-V does not have: the pointer to the result."""
    return int(function.return_type.kind != types.VOID)


def signature(out: Output, function: Function) -> Signature:
    parameters = [declare.type(out, each.type) for each in function.params[_hidden(function) :]]
    return Signature(out.new_id(), declare.type(out, function.return_type), parameters)


def declare_parameters(out: Output, function: Function, signature: Signature) -> list[Place]:
    places: list[Place] = []
    for index, type in enumerate(signature.parameters):
        parameter, id = function.params[index + _hidden(function)], out.new_id()
        out.name(id, parameter.name)
        decorate.apply_all(out, id, parameter.decorations)
        places.append(Place(id, type))
    return places


def receive(w: Writer, parameters: list[Place]) -> None:
    """Put those parameters in memory that the body reaches through a pointer."""
    if _hidden(w.function):
        w.parameters.append(Place(0, w.signatures[w.function].result))
    for place in parameters:
        w.parameters.append(
            w.spilled(place.id, place.type) if place.type.type.is_aggregate else place
        )


def _parameter(w: Writer, index: int) -> Place:
    if w.parameters[index].id == 0:  # most results need no variable
        w.parameters[index] = w.temporary(w.parameters[index].type)
    return w.parameters[index]


def load_parameter(w: Writer, instr: Instr) -> None:
    place = _parameter(w, instr.imm)
    w.alias(instr, place.type, place.id)


def call(w: Writer, instr: Instr) -> None:
    callee, hidden = w.signatures[instr.callee], _hidden(instr.callee)
    operands = [callee.id]
    for index, type in enumerate(callee.parameters):
        argument = instr.src(index + hidden)
        if type.type.is_aggregate:
            operands.append(memory.contents(w, instr, argument, type))
        else:
            operands.append(w.operand(argument, type))
    id = w.add_all(spv.OpFunctionCall, callee.result, operands)
    if instr in w.survey.results:
        w.define(w.survey.results[instr], callee.result, id)
    elif hidden:
        target = w.value(instr.a)
        w.code.put(spv.OpStore, target.id, w.convert(id, callee.result, target.type.element))


def return_operand(w: Writer, block: Block) -> int:
    """What OpReturnValue gives at the end of this block; 0 if the function has no result."""
    type, write = w.signatures[w.function].result, w.survey.returns.get(block)
    if type.kind == types.VOID:
        return 0
    if write is None:
        place = _parameter(w, 0)
        return w.convert(w.add(spv.OpLoad, place.type.element, place.id), place.type.element, type)
    if write.op is op.copy_deref:
        return memory.contents(w, write, write.b, type)
    return w.operand(write.b, type)
