"""Vectors at scattered addresses: each lane's is copied whole, and a table of them is transposed.

That is one memory access for each lane, where gathers and scatters make one for each component.
"""

from __future__ import annotations

from typing import Final

from spinir.backends.cpu.places import LaneLoop, Place
from spinir.backends.cpu.values import Values
from spinir.backends.llvm.code import Value, i64, like, poison

_UNROLLED: Final = 8


def suits(place: Place) -> bool:
    return place.count > 1 and place.step == place.size and not place.is_private


def _row_length(place: Place) -> int:
    return 1 << (place.count - 1).bit_length()


def load(values: Values, place: Place, start: Value, offsets: Value, model: Value) -> list[Value]:
    """Every lane is read, so all the offsets must be good."""
    code, lanes, length = values.code, values.lanes, _row_length(place)
    row, whole = poison(model.bits, place.count), poison(model.bits, lanes * length, model.is_float)
    where, rows, counter = (
        values.table(offsets, 0),
        values.table(whole, -1),
        values.temporary(i64(0)),
    )
    code.store(where, offsets)
    code.store(counter, i64(0))
    top, at_once = code.label(), min(_UNROLLED, lanes)
    code.fall_to(top)
    first = code.load(counter, i64(0))
    for index in range(at_once):
        lane = code.plus(first, i64(index))
        offset = code.load(code.offset(where, lane, offsets.bits // 8), poison(offsets.bits))
        data = code.load(code.offset(start, code.resize(offset, 64)), row)
        code.store(code.offset(rows, lane, length * place.size), data)
    following = code.plus(first, i64(at_once))
    code.store(counter, following)
    code.proceed_if(code.compare("eq", following, like(lanes, following)), top)
    table = code.load(rows, whole)
    picks = [list(range(index, whole.lanes, length)) for index in range(place.count)]
    return [code.shuffle(table, None, each) for each in picks]


def store(
    values: Values, place: Place, start: Value, offsets: Value, valid: Value, parts: list[Value]
) -> None:
    code, lanes, length = values.code, values.lanes, _row_length(place)
    picks = [
        i * lanes + lane if i < place.count else -1 for lane in range(lanes) for i in range(length)
    ]
    table = code.shuffle(code.join(parts), None, picks)
    rows = values.table(table, -1)
    code.store(rows, table)
    loop = LaneLoop(values, valid, [offsets])
    row = poison(table.bits, place.count)
    data = code.load(code.offset(rows, loop.lane, length * place.size), row)
    code.store(code.offset(start, code.resize(loop.scalars[0], 64)), data)
    loop.close()
