"""Names, decorations and execution modes."""

from typing import Final

from mypy_extensions import i64

from spinir.frontend.reader import Reader, member_key
from spinir.nir import ir, types
from spinir.nir.constants import UNDEFINED, Constant
from spinir.nir.decorations import Decoration, Operand
from spinir.nir.types import Member, Type
from spinir.spirv import grammar, opcodes

_FLAGS: Final = {
    "RelaxedPrecision": ir.RELAXED,
    "NoContraction": ir.EXACT,
    "NoSignedWrap": ir.NO_SIGNED_WRAP,
    "NoUnsignedWrap": ir.NO_UNSIGNED_WRAP,
    "NonUniform": ir.NON_UNIFORM,
    "FPFastMathMode": 0,  # becomes a const index
}

GROUP: Final = object()  # what the id of an OpDecorationGroup stands for

# Most decorations are one of a few hundred, such as Offset 16, and can be shared.
_COMMON: Final[dict[int, Decoration]] = {}
_COMMON_LIMIT: Final = 1024
_FEW: Final = 32


def read_enumerant(
    r: Reader, enumerant: grammar.Enumerant, position: int
) -> tuple[Decoration, int]:
    """An enumerant with the parameters that start at `position`, and the position after them."""
    operands: list[Operand] = []
    for parameter in enumerant.parameters:
        kind = parameter.kind
        while position < r.count or not parameter.quantifier:
            if kind == "LiteralString":
                text, position = r.string(position)
                operands.append(text)
            else:
                operands.append(_operand(r, kind, position))
                position += 1
            if parameter.quantifier != "*":
                break
    return Decoration(enumerant.name, operands), position


def _operand(r: Reader, kind: str, position: int) -> Operand:
    if kind.startswith("Id"):
        entity = r.entity(position)
        if isinstance(entity, Type):  # a scalar, or else an array of node payloads
            return entity.name or Constant(UNDEFINED, entity)
        return entity if isinstance(entity, str) else r.constant(position)
    return read_literal(r, kind, position)


def read_literal(r: Reader, kind: str, position: int) -> int | str:
    """A number, an enumerant's name, or the names in a mask joined by bars."""
    if grammar.is_bit_enum(kind):
        return "|".join([bit.name for bit in r.mask(kind, position)]) or "None"
    return r.enumerant(kind, position).name if grammar.is_enum(kind) else r.word(position)


def read_controls(r: Reader, kind: str, position: int) -> list[Decoration] | None:
    """A mask of hints, such as a loop's, with a decoration for each bit."""
    if r.word(position) == 0:
        return None
    controls: list[Decoration] = []
    after = position + 1
    for enumerant in r.mask(kind, position):
        control, after = read_enumerant(r, enumerant, after)
        controls.append(control)
    return controls


def read_decoration(r: Reader, position: i64) -> Decoration:
    key = -1
    if r.opcode == opcodes.OpDecorate or r.opcode == opcodes.OpMemberDecorate:
        if r.count == position + 1:
            key = r.word(position) << 16 | _COMMON_LIMIT
        elif r.count == position + 2 and r.word(position + 1) < _COMMON_LIMIT:
            key = r.word(position) << 16 | r.word(position + 1)
        known = _COMMON.get(key)
        if known is not None:
            return known
    enumerant = r.enumerant("Decoration", position)
    decoration, after = read_enumerant(r, enumerant, position + 1)
    r.end_at(after)
    if key >= 0 and not any(parameter.kind.startswith("Id") for parameter in enumerant.parameters):
        _COMMON[key] = decoration
    return decoration


def _append(table: dict[int, list[Decoration]], key: int, decoration: Decoration) -> None:
    found = table.get(key)
    if found is None:
        table[key] = [decoration]
    elif len(found) > _FEW or decoration not in found:  # groups may bring the same one again
        found.append(decoration)


def _decorate(r: Reader, id: i64, decoration: Decoration) -> None:
    flag = _FLAGS.get(decoration.name)
    if flag is not None:
        r.flags[id] = r.flags.get(id, 0) | flag
    elif decoration.name == "BuiltIn" and decoration.operands[0] == "WorkgroupSize":
        r.workgroup_sizes.append(id)
    r.is_decorated[id] = 1
    _append(r.decorations, id, decoration)


def _undeclared(r: Reader) -> i64:
    """The target of a decoration, which would be lost on what has been read already."""
    id = r.id(1)
    if isinstance(r.entities[id], (Type, Constant, ir.Variable)):
        r.fail(f"{r.title} must come before the declaration of {r.name_of(1)}", 1)
    return id


def apply(r: Reader) -> None:
    _decorate(r, _undeclared(r), read_decoration(r, 2))


def apply_to_member(r: Reader) -> None:
    _append(r.member_decorations, member_key(_undeclared(r), r.word(2)), read_decoration(r, 3))


def apply_by_id(r: Reader) -> None:
    """Runs after the declarations, since its operands are among them."""
    if r.enumerant("Decoration", 2).name == "CounterBuffer":
        # It says how HLSL paired two buffers, and a name may be missing or shared.
        counter = r.entity(3)
        if not isinstance(counter, ir.Variable):
            r.wrong_kind(3, "a variable")
        decoration = Decoration("CounterBuffer", [counter.descriptor_set, max(counter.binding, 0)])
    else:
        decoration = read_decoration(r, 2)
    target = r.entity(1)
    if isinstance(target, ir.Variable):
        target.decorations = [*target.decorations, decoration]
    elif isinstance(target, Type):
        if not target.is_aggregate:
            r.refuse(f"the decoration {decoration.name} on a type that is no struct or array")
        _require_acyclic(r, target, decoration)
        target.decorations = [*target.decorations, decoration]
    else:
        _decorate(r, r.id(1), decoration)


def apply_to_member_by_id(r: Reader) -> None:
    struct, index, decoration = r.type(1), r.word(2), read_decoration(r, 3)
    if struct.kind != types.STRUCT or index >= struct.length:
        r.wrong_kind(1, f"a struct with a member {index}")
    _require_acyclic(r, struct, decoration)
    member = struct.members[index]
    member.decorations = [*member.decorations, decoration]


def _require_acyclic(r: Reader, target: Type, decoration: Decoration) -> None:
    """What a type's decoration names must not lead back to that type."""
    pending: list[Type | Constant] = [*_constants_of([decoration])]
    seen: set[Type | Constant] = set()
    while pending:
        item = pending.pop()
        if item is target:
            r.fail(f"the decoration {decoration.name} leads back to the type that it is on")
        if item in seen:
            continue
        seen.add(item)
        if isinstance(item, Constant):
            pending.append(item.type)
        elif item.is_aggregate or item.kind == types.POINTER:
            members = item.members if item.kind == types.STRUCT else [Member("", item.element, [])]
            pending += _constants_of(item.decorations)
            for member in members:
                pending += [member.type, *_constants_of(member.decorations)]


def _constants_of(decorations: list[Decoration]) -> list[Constant]:
    return [each for found in decorations for each in found.operands if isinstance(each, Constant)]


def apply_group(r: Reader) -> None:
    if r.entity(1) is not GROUP:
        r.wrong_kind(1, "a decoration group")
    group = r.decorations_of(r.id(1)).copy()
    if r.opcode == opcodes.OpGroupDecorate:
        for position in range(2, r.count):
            if r.entity(position) is not None:
                r.fail("a decoration group cannot be applied to another")
            for decoration in group:
                _decorate(r, r.id(position), decoration)
        return
    for position in range(2, r.count, 2):
        key = member_key(r.id(position), r.word(position + 1))
        for decoration in group:
            _append(r.member_decorations, key, decoration)
