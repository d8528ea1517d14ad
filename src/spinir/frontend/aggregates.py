"""Struct and array values, which NIR lacks: they are parts, constants or places in memory."""

from typing import Final

from spinir.frontend.entities import Aggregate, ImageAndSampler, Operand
from spinir.frontend.reader import Reader, typed
from spinir.frontend.types import require_sized
from spinir.nir import modes, types
from spinir.nir.constants import Constant
from spinir.nir.ir import Instr, Variable
from spinir.nir.types import Type

# A value that takes more stores than this goes to memory, so that using it is one copy.
_MOST_STORES: Final = 64


def operand(r: Reader, position: int) -> Operand:
    """A value of any type."""
    if not r.type_of(position).is_aggregate:
        if isinstance(r.entity(position), ImageAndSampler):
            r.fail("the result of OpSampledImage can only be used by an image instruction")
        return r.value(position)
    entity = r.entity(position)
    if isinstance(entity, Constant):
        return _of_constant(r, entity)
    if not isinstance(entity, Aggregate) or not r.is_open[entity.home]:
        r.out_of_reach(position)
    return entity


def define(r: Reader, value: Operand, type: Type) -> None:
    if isinstance(value, Instr):
        r.define(value, type)
    else:
        r.define_entity(value, type)


def define_plain(r: Reader, value: Instr, type: Type) -> None:
    """Define the result as a value that has not come as a deref, whatever its type."""
    if type.is_aggregate or type.kind == types.VOID:
        r.wrong_result("no struct, array or void")
    r.define(typed(r.b, value, type), type)


def of_parts(r: Reader, type: Type, parts: list[Operand]) -> Aggregate:
    made = Aggregate(type, r.serial)
    made.parts = parts
    made.stores = 0
    for part in parts:
        if isinstance(part, Aggregate):
            made.stores += max(part.stores, 1)  # even an empty struct takes a deref
        else:
            made.stores += 1
            part.index = part.index or r.serial
    return made if made.stores <= _MOST_STORES else at_place(r, copied(r, made))


def at_place(r: Reader, place: Instr) -> Aggregate:
    made = Aggregate(place.type, r.serial)
    made.place = place
    return made


def _of_constant(r: Reader, constant: Constant) -> Aggregate:
    made = Aggregate(constant.type, r.entry_serial)
    made.constant = constant
    return made


def temporary(r: Reader, name: str, type: Type) -> Instr:
    """A deref of a new local, usable anywhere in the function."""
    require_sized(r, type)
    return r.at_top(r.prologue.deref_var(r.b.local(name, type)))


def copied(r: Reader, value: Aggregate) -> Instr:
    place = temporary(r, "tmp", value.type)
    store(r, place, value)
    return place


def _place_of(r: Reader, value: Aggregate) -> Instr:
    if value.place is not None:
        return value.place
    constant = value.constant
    if constant is None:
        return copied(r, value)
    variable = r.constant_variables.get(constant)
    if variable is None:
        require_sized(r, constant.type)
        variable = r.constant_variables[constant] = Variable("const", constant.type, modes.CONSTANT)
        variable.initializer = constant
    return r.b.deref_var(variable)


def store(r: Reader, target: Instr, value: Operand, whole: bool = False) -> Instr | None:
    """Write a value. With `whole` it takes one instruction, which is returned."""
    if isinstance(value, Instr):
        return r.b.store_deref(target, value)
    if value.parts is None or whole:
        return r.b.copy_deref(target, _place_of(r, value))
    for index, part in enumerate(value.parts):
        store(r, r.b.deref_part(target, index), part)
    return None


def load(r: Reader, place: Instr) -> Operand:
    """Read memory that will not change."""
    type = place.type
    if type.is_aggregate:
        return at_place(r, place)
    if type.is_handle and place.mode.read_only and place.mode is not modes.CONSTANT:
        return place
    return typed(r.b, r.b.load_deref(place), type)


def part(r: Reader, whole: Aggregate, index: int) -> Operand:
    if whole.parts is not None and index < len(whole.parts):
        return whole.parts[index]
    if whole.constant is not None and index < whole.constant.length:
        constant = whole.constant.part(index)
        if constant.type.is_aggregate:
            return _of_constant(r, constant)
        return typed(r.b, r.b.constant(constant), constant.type)
    return load(r, r.b.deref_part(_place_of(r, whole), index))


def with_part(r: Reader, whole: Aggregate, index: int, value: Operand) -> Aggregate:
    type = whole.type
    if type.length <= _MOST_STORES and type.symbolic_length is None:
        parts = [value if each == index else part(r, whole, each) for each in range(type.length)]
        return of_parts(r, type, parts)
    place = copied(r, whole)
    store(r, r.b.deref_part(place, index), value)
    return at_place(r, place)


def argument(r: Reader, value: Operand) -> Instr:
    """A value as a function is given it."""
    if isinstance(value, Instr):
        return value
    place = value.place
    return place if place is not None and place.mode is modes.FUNCTION_TEMP else copied(r, value)
