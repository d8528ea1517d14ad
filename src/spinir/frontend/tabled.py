"""Instructions that need nothing but their row in the op tables and their line in the grammar."""

from spinir.frontend import aggregates, calls, cooperative, decorate, rules
from spinir.frontend.entities import Operand, Routine
from spinir.frontend.reader import Reader
from spinir.frontend.rules import Rule
from spinir.nir import opcode, types
from spinir.nir.ir import Attr, Attrs, Instr
from spinir.nir.types import Type
from spinir.spirv import grammar


def translate(r: Reader, rule: Rule) -> None:
    if rule.plain_bases and r.count == 5:
        result = r.type()
        a, a_type = r.typed_value(3)
        b, b_type = r.typed_value(4)
        if rule.fits_plainly(result, a_type, b_type):
            instr = Instr(rule.ops[0], result.shape)
            instr.a = b if rule.swapped else a
            instr.b = a if rule.swapped else b
            instr.arity = 2
            r.define(r.b.add(instr), result)
            return
    if rule.members or rule.ops[0].kind == opcode.ALU:
        translate_operands(r, rule, list(range(3, r.count)))
    else:
        _translate_intrinsic(r, rule)


def translate_operands(r: Reader, rule: Rule, positions: list[int]) -> None:
    """For an instruction with a result, whose operands are all values."""
    result = r.type()
    if rule.members:
        if result.kind != types.STRUCT or result.length != 2:
            r.wrong_result("a struct of two members")
        parts: list[Operand] = [
            rules.emit(r, rule.members[index], result.part(index), positions) for index in range(2)
        ]
        aggregates.define(r, aggregates.of_parts(r, result, parts), result)
    elif result.kind == types.OPAQUE and rule.ops[0].kind == opcode.ALU:
        cooperative.arithmetic(r, rule, positions)
    elif result.kind == types.VOID:
        rules.emit(r, rule, result, positions)
        r.define_entity(result, result)
    else:
        _define(r, rules.emit(r, rule, _as_matrix(r, result), positions), result)


def _as_matrix(r: Reader, result: Type) -> Type:
    """An op gives a short array of vectors as the columns of a matrix."""
    if result.kind != types.ARRAY:
        return result
    element = result.element
    found = types.find_numeric(element.base, element.shape.bits, element.length, result.length)
    if found is None or found.kind != types.MATRIX:
        r.wrong_result("no such array")
    return found


def _define(r: Reader, instr: Instr, result: Type) -> None:
    if result.kind == types.ARRAY:
        parts: list[Operand] = [*r.b.columns(instr)]
        aggregates.define(r, aggregates.of_parts(r, result, parts), result)
    else:
        aggregates.define_plain(r, instr, result)


def _translate_intrinsic(r: Reader, rule: Rule) -> None:
    info = grammar.instruction(r.opcode)
    assert info is not None
    names = rule.ops[0].attributes.copy()
    attrs: Attrs = dict.fromkeys(names, "None")
    positions: list[int] = []
    position = 1 + int(info.has_type) + int(info.has_result)
    for operand in info.operands:
        if operand.quantifier and position >= r.count:
            break
        if operand.quantifier == "*":
            positions += range(position, r.count)
            position = r.count - 1
        elif operand.kind == "IdScope" and not names:
            require_subgroup(r, position)
        elif operand.kind == "IdRef" and not isinstance(r.entity(position), Routine):
            positions.append(position)
        elif names:
            attrs[names.pop(0)] = _index(r, operand.kind, position)
        else:
            r.wrong_kind(position, "a value")
        position += 1
    r.end_at(position)
    result = r.type() if info.has_type else types.VOID_TYPE
    instr = rules.emit(r, rule, _as_matrix(r, result), positions)
    instr.set_attrs(attrs)
    cooperative.check(r, instr)
    if info.has_result:
        _define(r, instr, result)


def _index(r: Reader, kind: str, position: int) -> Attr:
    if kind == "IdScope":
        return r.scope(position)
    if kind == "IdRef":
        return calls.reach(r, position)
    return decorate.read_literal(r, kind, position)


def require_subgroup(r: Reader, position: int) -> None:
    """A scope that the host sets passes, since no other value of it would be valid."""
    scope = r.scope(position)
    if isinstance(scope, str) and scope != "SUBGROUP":
        r.refuse(f"{r.title} at any scope but Subgroup")
