"""Instructions that need nothing but their row in the op tables and their line in the grammar."""

from spinir.nir import ir, types
from spinir.nir.constants import Constant
from spinir.nir.ir import Attr, Function, Instr
from spinir.spirv import opcodes as spv
from spinir.writer import declare, decorate, numbers, spellings
from spinir.writer.output import V1_3, Declared
from spinir.writer.spellings import Form, Spelling
from spinir.writer.writer import Writer


def alu(w: Writer, instr: Instr, form: Form) -> None:
    spelling = form.choose(w.out, instr.a.shape.bits == 1)
    if spelling.set_name or form.tied or instr.arity > 2 or spelling.member >= 0:
        write_as(w, instr, form, spelling)
        return
    a = w.any_of(instr.a, form.sources[0])
    b = w.any_of(instr.b, form.sources[1]) if instr.arity == 2 else -1
    type = w.result_type(instr, form.result)
    w.define(instr, type, w.add(spelling.opcode, type, a, b))


def intrinsic(w: Writer, instr: Instr) -> None:
    form = spellings.of_op(instr.op)
    if form.halts:
        w.refuse(f"a {instr.op.name} that no halt follows")
    write_as(w, instr, form, form.choose(w.out, False))


def terminator(w: Writer, instr: Instr) -> None:
    form = spellings.of_op(instr.op)
    write_as(w, instr, form, form.choose(w.out, False))


def write_as(w: Writer, instr: Instr, form: Form, spelling: Spelling) -> None:
    info = spelling.info
    if info.version == V1_3 and w.out.version < V1_3 and not info.extensions:
        w.out.version = V1_3  # only NIR that was not read from SPIR-V can need this
    if instr.op.result is None:
        operands = _operands(w, instr, spelling, sources(w, instr, form, None))
        w.code.put_all(spelling.opcode, operands)
        return
    type = result_type(w, instr, form)
    operands = _operands(w, instr, spelling, sources(w, instr, form, type))
    if spelling.member < 0:
        w.define(instr, type, add(w, spelling, type, operands))
        return
    both = add(w, spelling, _results(w, instr, spelling, type), operands)
    w.define(instr, type, w.add(spv.OpCompositeExtract, type, both, spelling.member))


def add(w: Writer, spelling: Spelling, type: Declared, operands: list[int]) -> int:
    if not spelling.set_name:
        return w.add_all(spelling.opcode, type, operands)
    named = [w.out.instruction_set(spelling.set_name), spelling.opcode]
    return w.add_all(spv.OpExtInst, type, named + operands)


def result_type(w: Writer, instr: Instr, form: Form) -> Declared:
    if form.result == types.ANY_BASE and instr.op.sources[0].is_pointer:
        return w.value(instr.a).type.element  # it gives what the pointer leads to
    return w.result_type(instr, form.result & types.ANY_BASE)


def sources(w: Writer, instr: Instr, form: Form, result: Declared | None) -> list[int]:
    ids: list[int] = []
    for position in range(instr.arity):
        source = instr.src(position)
        if result is not None and form.tied >> position & 1:
            ids.append(w.operand(source, w.like(result, source.shape)))
        elif position < len(form.sources):
            ids.append(w.any_of(source, form.sources[position]))
        elif instr.attr("callee") is None or source.shape.opaque is not None:
            ids.append(w.any_of(source, types.ANY_INT))
        else:  # the last sources are the last arguments of the function that it calls
            parameters = w.signatures[instr.callee].parameters
            ids.append(w.operand(source, parameters[position - instr.arity]))
    return ids


def _operands(w: Writer, instr: Instr, spelling: Spelling, ids: list[int]) -> list[int]:
    """Put the scopes and the const indices between the sources."""
    if len(ids) == len(spelling.info.operands) and not instr.op.attributes:
        return ids
    names, taken = instr.op.attributes.copy(), 0
    operands: list[int] = []
    for operand in spelling.info.operands:
        is_callee = bool(names) and names[0] == "callee" and taken == len(instr.op.sources)
        if operand.quantifier == "*":
            operands += ids[taken:]
        elif operand.kind == "IdRef" and not is_callee:
            operands += ids[taken : taken + 1]
            taken += 1
        elif names:
            operands.append(_index(w, operand.kind, instr.attrs[names.pop(0)]))
        elif operand.kind == "IdScope":
            operands.append(scope(w, "SUBGROUP"))
        elif operand.kind == "PackedVectorFormat" and instr.a.shape.components == 1:
            operands.append(0)
    return operands


def _index(w: Writer, kind: str, value: Attr) -> int:
    if isinstance(value, Function):
        return w.signatures[value].id
    if kind == "IdScope":
        return scope(w, value)
    assert isinstance(value, int | str)
    return decorate.literal(kind, value)


def constant_index(w: Writer, instr: Instr, name: str) -> int:
    """A const index that a specialisation constant may stand for."""
    value = instr.attr(name)
    if isinstance(value, Constant):
        return numbers.scalar(w.out, value)
    return numbers.uint(w.out, instr.int_attr(name))


def scope(w: Writer, name: Attr) -> int:
    if isinstance(name, Constant):
        return numbers.scalar(w.out, name)
    if not isinstance(name, str) or name not in ir.SCOPES:
        w.refuse(f"the scope {name!r}")
    return numbers.uint(w.out, ir.SCOPES.index(name))


def _results(w: Writer, instr: Instr, spelling: Spelling, wanted: Declared) -> Declared:
    """The struct of which the op is one member. Only the exponent of Frexp is not like the rest."""
    if spelling.info.name != "FrexpStruct":
        return declare.pair(w.out, wanted, wanted)
    shape = instr.a.shape
    exponent = numbers.numeric(w.out, types.INT, types.shape_of(32, shape.components))
    return declare.pair(w.out, numbers.numeric(w.out, types.FLOAT, shape), exponent)
