"""Building, taking apart and selecting vectors and matrices, each in its shortest form."""

from typing import Final

from spinir.nir import op, opcode, types
from spinir.nir.ir import Instr
from spinir.spirv import opcodes as spv
from spinir.writer import idioms, numbers
from spinir.writer.output import V1_4, Declared
from spinir.writer.spellings import ANYTHING
from spinir.writer.writer import Writer

_UNDEFINED: Final = 0xFFFFFFFF  # as a component of OpVectorShuffle


def _whole(w: Writer, source: Instr, like: Declared) -> int:
    return w.operand(source, w.like(like, source.shape))


def _component(w: Writer, vector: Instr, index: int, type: Declared) -> int:
    if vector.op is op.matrix_column and w.values[vector.index].id == 0:
        return w.add(spv.OpCompositeExtract, type, _whole(w, vector.a, type), vector.imm, index)
    return w.add(spv.OpCompositeExtract, type, _whole(w, vector, type), index)


def first_component(w: Writer, repeated: Instr, type: Declared) -> int:
    """The scalar that a constant or a mov repeats."""
    if repeated.is_const:
        return w.literal(type.shape, repeated.component(0), type)
    if repeated.a.shape.components == 1:
        return w.operand(repeated.a, type)
    return _component(w, repeated.a, repeated.swizzle(0), type)


def move(w: Writer, instr: Instr) -> None:
    source, count = instr.a, instr.shape.components
    if count == 1 and source.shape.components == 1 and not source.is_const:
        w.alias(instr, w.type_of(source), w.any_of(source, ANYTHING))
        return
    type = w.moving_type(instr)
    if count == 1:
        if source.shape.components == 1:
            w.alias(instr, type, w.operand(source, type))
        else:
            w.define(instr, type, _component(w, source, instr.imm, type))
        return
    id = _whole(w, source, type)
    if source.shape.components == 1:
        w.define(instr, type, w.add_all(spv.OpCompositeConstruct, type, [id] * count))
    else:
        picks = [instr.swizzle(index) for index in range(count)]
        w.define(instr, type, w.add_all(spv.OpVectorShuffle, type, [id, id] + picks))


def _vector_behind(scalar: Instr) -> Instr | None:
    return scalar.a if scalar.op is op.mov and scalar.a.shape.components > 1 else None


def gather(w: Writer, instr: Instr) -> None:
    """`vec`. The movs among its sources are not written unless something else uses them."""
    type = w.moving_type(instr)
    unwritten = 0
    for position in range(instr.arity):
        source = instr.src(position)
        unwritten += int(source.op is op.mov and w.values[source.index].id == 0)
    id = 0
    if unwritten:
        id = _shuffle(w, instr, type) or _insert(w, instr, type)
    w.define(instr, type, id or _construct(w, instr, type))


def _shuffle(w: Writer, instr: Instr, type: Declared) -> int:
    """If the components come from two vectors, or from one and from constants."""
    first: Instr | None = None
    second: Instr | None = None
    has_constants = False
    for position in range(instr.arity):
        source = instr.src(position)
        vector = _vector_behind(source)
        if source.is_const:
            has_constants = True
        elif vector is None:
            if source.op.kind != opcode.UNDEF:
                return 0
        elif first is None or vector is first:
            first = vector
        elif second is None or vector is second:
            second = vector
        else:
            return 0
    if first is None or (has_constants and (second is not None or _run_at(instr, 0))):
        return 0
    picks: list[int] = []
    packed = 0
    for position in range(instr.arity):
        source = instr.src(position)
        if source.is_const:
            packed |= source.imm << position * instr.shape.bits
            picks.append(first.shape.components + position)
        elif source.op.kind == opcode.UNDEF:
            picks.append(_UNDEFINED)
        else:
            picks.append(source.imm + (0 if source.a is first else first.shape.components))
    a = _whole(w, first, type)
    b = w.literal(instr.shape, packed, type) if has_constants else _whole(w, second or first, type)
    return w.add_all(spv.OpVectorShuffle, type, [a, b] + picks)


def _insert(w: Writer, instr: Instr, type: Declared) -> int:
    """If all components but one are where they were in a vector of the same size."""
    vector = _vector_behind(instr.a) if instr.a.imm == 0 else None
    vector = vector or _vector_behind(instr.b)
    if vector is None or vector.shape is not instr.shape:
        return 0
    changed = -1
    for position in range(instr.arity):
        source = instr.src(position)
        if _vector_behind(source) is not vector or source.imm != position:
            if changed >= 0:
                return 0
            changed = position
    part = w.operand(instr.src(changed), type.element)
    return w.add(spv.OpCompositeInsert, type, part, w.operand(vector, type), changed)


def _run_at(instr: Instr, start: int) -> int:
    """How many sources from `start` on are the whole of a shorter vector, in order; or 0."""
    vector = _vector_behind(instr.src(start))
    count = 0 if vector is None else vector.shape.components
    if start + count > instr.arity or count == instr.arity:
        return 0
    for index in range(count):
        source = instr.src(start + index)
        if _vector_behind(source) is not vector or source.imm != index:
            return 0
    return count


def _construct(w: Writer, instr: Instr, type: Declared) -> int:
    parts: list[int] = []
    position = 0
    while position < instr.arity:
        source, run = instr.src(position), _run_at(instr, position)
        parts.append(_whole(w, source.a, type) if run else w.operand(source, type.element))
        position += run or 1
    return w.add_all(spv.OpCompositeConstruct, type, parts)


def matrix(w: Writer, instr: Instr) -> None:
    type = w.moving_type(instr)
    columns = [w.operand(column, type.element) for column in instr.srcs]
    w.define(instr, type, w.add_all(spv.OpCompositeConstruct, type, columns))


def column(w: Writer, instr: Instr) -> None:
    type = w.result_type(instr, types.ANY_FLOAT)
    w.define(instr, type, w.add(spv.OpCompositeExtract, type, _whole(w, instr.a, type), instr.imm))


def _is_in_range(index: Instr, vector: Instr) -> bool:
    return index.is_const and index.imm < vector.shape.components


def extract(w: Writer, instr: Instr) -> None:
    type, index = w.moving_type(instr), instr.b
    vector = _whole(w, instr.a, type)
    if instr.a.shape.components == 1:
        w.alias(instr, type, vector)
    elif _is_in_range(index, instr.a):
        w.define(instr, type, w.add(spv.OpCompositeExtract, type, vector, index.imm))
    else:
        id = w.add(spv.OpVectorExtractDynamic, type, vector, w.any_of(index, types.ANY_INT))
        w.define(instr, type, id)


def insert(w: Writer, instr: Instr) -> None:
    type, index = w.moving_type(instr), instr.c
    part = _whole(w, instr.b, type)
    if instr.shape.components == 1:
        w.alias(instr, type, part)
        return
    vector = w.operand(instr.a, type)
    if _is_in_range(index, instr):
        w.define(instr, type, w.add(spv.OpCompositeInsert, type, part, vector, index.imm))
    else:
        id = w.add(spv.OpVectorInsertDynamic, type, vector, part, w.any_of(index, types.ANY_INT))
        w.define(instr, type, id)


def select(w: Writer, instr: Instr) -> None:
    type = w.moving_type(instr)
    if w.out.version >= V1_4 and idioms.is_splat(instr.a):
        test = first_component(w, instr.a, numbers.of_type(w.out, types.BOOL_TYPE))
    else:
        test = w.any_of(instr.a, types.BOOL)
    yes, no = w.operand(instr.b, type), w.operand(instr.c, type)
    w.define(instr, type, w.add(spv.OpSelect, type, test, yes, no))


def define_from_array(w: Writer, instr: Instr, array: Declared, id: int) -> None:
    """SPIR-V has an array where the op gives its one element, or its elements as columns."""
    element = array.element
    parts = [w.add(spv.OpCompositeExtract, element, id, i) for i in range(instr.shape.columns)]
    if len(parts) == 1:
        w.define(instr, element, parts[0])
    else:
        type = w.like(element, instr.shape)
        w.define(instr, type, w.add_all(spv.OpCompositeConstruct, type, parts))
