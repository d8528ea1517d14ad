"""Building, taking apart, copying and selecting values."""

from spinir.frontend import aggregates
from spinir.frontend.entities import Aggregate, ImageAndSampler, Operand, TexelPointer
from spinir.frontend.reader import Reader, typed
from spinir.nir import ir, op, types
from spinir.nir.ir import Instr
from spinir.nir.types import Type


def _step(r: Reader, type: Type, position: int) -> Type:
    """The type that the literal index at `position` selects."""
    index = r.word(position)
    if type.kind == types.OPAQUE and type.element.kind == types.SCALAR:
        return type.element
    if type.kind == types.SCALAR or type.kind > types.STRUCT:
        r.fail(f"{r.title} has too many indices: {type!r} has no parts", position)
    if index >= type.length and type.symbolic_length is None:
        r.fail(f"index {index} is out of range for {type!r}", position)
    return type.part(index)


def _part(r: Reader, whole: Operand, type: Type, index: int) -> Operand:
    b = r.b
    if isinstance(whole, Aggregate):
        return aggregates.part(r, whole, index)
    if type.kind == types.VECTOR:
        return b.channel(whole, index)
    if type.kind == types.MATRIX:
        return b.column(whole, index)
    return b.emit(op.cmat_extract, [whole, b.imm_int(index)], type.element.shape)


def extract(r: Reader) -> None:
    value, type = aggregates.operand(r, 3), r.type_of(3)
    for position in range(4, r.count):
        inner = _step(r, type, position)
        value = _part(r, value, type, r.word(position))
        type = inner
    r.expect_result(type)
    aggregates.define(r, value, r.type())


def insert(r: Reader) -> None:
    r.expect(4, r.type())
    aggregates.define(r, _inserted(r, aggregates.operand(r, 4), r.type_of(4), 5), r.type())


def _inserted(r: Reader, whole: Operand, type: Type, position: int) -> Operand:
    if position == r.count:
        r.expect(3, type)
        return aggregates.operand(r, 3)
    b, inner, index = r.b, _step(r, type, position), r.word(position)
    is_last = position + 1 == r.count
    value = _inserted(r, whole if is_last else _part(r, whole, type, index), inner, position + 1)
    if isinstance(whole, Aggregate):
        return aggregates.with_part(r, whole, index, value)
    assert isinstance(value, Instr)
    if type.kind == types.MATRIX:
        return b.mat([value if i == index else b.column(whole, i) for i in range(type.length)])
    kind = op.vector_insert if type.kind == types.VECTOR else op.cmat_insert
    return b.emit(kind, [whole, value, b.imm_int(index)], type.shape)


def construct(r: Reader) -> None:
    type = r.type()
    if type.kind == types.OPAQUE:
        replicate(r)
        return
    if type.kind == types.VECTOR:
        _construct_vector(r, type)
        return
    if type.kind == types.SCALAR or type.kind > types.STRUCT:
        r.wrong_result("a composite")
    if r.count - 3 != type.length and type.symbolic_length is None:
        r.fail(f"{type!r} has {type.length} parts, but {r.count - 3} are given")
    for position in range(3, r.count):
        r.expect(position, type.part(position - 3))
    if type.kind == types.MATRIX:
        r.define(r.b.mat([r.value(position) for position in range(3, r.count)]), type)
    else:
        parts = [aggregates.operand(r, position) for position in range(3, r.count)]
        aggregates.define(r, aggregates.of_parts(r, type, parts), type)


def _components(r: Reader, position: int, vector: Type) -> Instr:
    found = r.type_of(position)
    if found is not vector.element and (
        found.kind != types.VECTOR or found.element is not vector.element
    ):
        r.wrong_type(position, f"components of type {vector.element!r}")
    return r.value(position)


def _construct_vector(r: Reader, type: Type) -> None:
    scalars: list[Instr] = []
    for position in range(3, r.count):
        value = _components(r, position, type)
        if value.shape.components == 1:
            scalars.append(value)
        else:
            scalars += r.b.channels(value)
    if len(scalars) != type.length:
        r.fail(f"{type!r} has {type.length} components, but {len(scalars)} are given")
    r.define(r.b.emit(op.vec[type.length], scalars, type.shape), type)


def replicate(r: Reader) -> None:
    b, type = r.b, r.type()
    is_cooperative = type.kind == types.OPAQUE and type.element.kind == types.SCALAR
    if not is_cooperative and not types.VECTOR <= type.kind <= types.STRUCT:
        r.wrong_result("a composite")
    r.end_at(4)
    for index in range(type.length if type.kind == types.STRUCT else 1):
        r.expect(3, type.part(index))
    if is_cooperative:
        r.define(b.emit(op.cmat_construct, [r.value(3)], type.shape), type)
    elif type.kind == types.VECTOR:
        r.define(b.splat(r.value(3), type.length), type)
    elif type.kind == types.MATRIX:
        r.define(b.mat([r.value(3)] * type.length), type)
    elif type.kind == types.STRUCT:
        parts = [aggregates.operand(r, 3)] * type.length
        aggregates.define(r, aggregates.of_parts(r, type, parts), type)
    else:
        aggregates.define(r, _filled(r, type, aggregates.operand(r, 3)), type)


def _filled(r: Reader, array: Type, element: Operand) -> Aggregate:
    """An array of one value. A loop fills it, since the length may be huge or not yet known."""
    b, place = r.b, aggregates.temporary(r, "tmp", array)
    symbolic = array.symbolic_length
    length = b.imm_int(array.length, 32) if symbolic is None else b.constant(symbolic)
    zero = b.int_like(0, length)
    loop = b.push_loop()
    index = b.phi([zero])
    b.jump_if(b.uge(index, length), op.break_)
    aggregates.store(r, b.deref_array(place, index), element)
    index.add_src(b.iadd(index, b.int_like(1, index)))
    b.pop_loop(loop)
    return aggregates.at_place(r, place)


def shuffle(r: Reader) -> None:
    b, type = r.b, r.type()
    if type.kind != types.VECTOR or type.length != r.count - 5:
        r.wrong_result(f"a vector of {r.count - 5}")
    first, second = _components(r, 3, type), _components(r, 4, type)
    split = first.shape.components
    picks = [r.word(position) for position in range(5, r.count)]
    for pick in picks:
        if pick >= split + second.shape.components and pick != 0xFFFFFFFF:
            r.fail(f"component {pick} is out of range")
    if max(picks) < split:
        r.define(b.swizzle(first, picks), type)
        return
    scalars = [
        b.undef(type.element.shape)
        if pick == 0xFFFFFFFF
        else b.channel(first, pick)
        if pick < split
        else b.channel(second, pick - split)
        for pick in picks
    ]
    r.define(b.vec(scalars), type)


def copy(r: Reader) -> None:
    r.expect(3, r.type())
    entity = r.entity(3)
    if isinstance(entity, (ImageAndSampler, TexelPointer)):
        derefs = (
            entity.sources[:1]
            if isinstance(entity, TexelPointer)
            else [entity.image, entity.sampler]
        )
        for deref in derefs:
            deref.flags |= r.flags.get(r.id(2), 0) & ir.NON_UNIFORM
        r.define_entity(entity, r.type())
    else:
        aggregates.define(r, aggregates.operand(r, 3), r.type())


def select(r: Reader) -> None:
    b, type = r.b, r.type()
    r.expect(4, type)
    r.expect(5, type)
    r.end_at(6)
    is_wide = type.kind == types.VECTOR and r.type_of(3).kind == types.VECTOR
    test = r.numbers(3, types.BOOL, type.length if is_wide else 1)
    yes, no = aggregates.operand(r, 4), aggregates.operand(r, 5)
    if isinstance(yes, Instr) and isinstance(no, Instr):
        r.define(typed(b, _selected(r, test, yes, no, type), type), type)
        return
    place = aggregates.temporary(r, "tmp", type)
    node = b.push_if(test)
    aggregates.store(r, place, yes)
    b.push_else(node)
    aggregates.store(r, place, no)
    b.pop_if(node)
    aggregates.define(r, aggregates.at_place(r, place), type)


def _selected(r: Reader, test: Instr, yes: Instr, no: Instr, type: Type) -> Instr:
    b = r.b
    if type.kind == types.MATRIX or type.kind == types.OPAQUE:
        b.pop_if(b.push_if(test))
        return b.phi([yes, no])
    return b.bcsel(test, yes, no)
