"""Vectors at scattered addresses: each lane's is copied whole, and a table of them is transposed.

That is one memory access for each lane, where gathers and scatters make one for each component.
"""

from __future__ import annotations

from typing import Final

from spinir.backends.cpu.places import LaneLoop, Place
from spinir.backends.cpu.values import Values
from spinir.backends.llvm.code import Code, Value, i64, like, poison

_UNROLLED: Final = 8


def suits(place: Place) -> bool:
    return place.count > 1 and place.step == place.size and not place.is_private


def _row_length(place: Place) -> int:
    return 1 << (place.count - 1).bit_length()


def unzip(code: Code, table: Value, count: int) -> list[Value]:
    """The columns of a table. Halving it again and again takes the fewest shuffles."""
    if count == 1:
        return [table]
    halves = [code.shuffle(table, None, list(range(side, table.lanes, 2))) for side in range(2)]
    evens, odds = [unzip(code, code.freeze(half), count // 2) for half in halves]
    return [(odds if index % 2 else evens)[index // 2] for index in range(count)]


def interleave(code: Code, columns: list[Value]) -> Value:
    if len(columns) == 1:
        return columns[0]
    evens, odds = interleave(code, columns[::2]), interleave(code, columns[1::2])
    picks = [side * evens.lanes + index for index in range(evens.lanes) for side in range(2)]
    return code.freeze(code.shuffle(evens, odds, picks))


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
    return unzip(code, code.load(rows, whole), length)[: place.count]


def store(
    values: Values, place: Place, start: Value, offsets: Value, valid: Value, parts: list[Value]
) -> None:
    code, length = values.code, _row_length(place)
    table = interleave(code, parts + parts[: length - place.count])
    rows = values.table(table, -1)
    code.store(rows, table)
    loop = LaneLoop(values, valid, [offsets])
    row = poison(table.bits, place.count)
    data = code.load(code.offset(rows, loop.lane, length * place.size), row)
    code.store(code.offset(start, code.resize(loop.scalars[0], 64)), data)
    loop.close()
