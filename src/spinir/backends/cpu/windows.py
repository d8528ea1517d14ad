"""Accesses whose lanes follow a pattern: each run reads or writes one short stretch of memory."""

from __future__ import annotations

from typing import Final, final

from spinir.backends.cpu import rows
from spinir.backends.cpu.places import Place, Places, Term
from spinir.backends.cpu.target import Target
from spinir.backends.llvm.code import Value, constant, constants, i64, like, poison
from spinir.nir.layout import align_up

_BYTES_FOR_A_LANE: Final = 32  # a window that is sparser than this loses to a gather
_FEW: Final = 8
_LARGEST: Final = 4096
_SHUFFLED_BYTES: Final = (
    96  # for each lane, over all components, past which copying rows is less work
)


@final
class Window:
    """`picks[lane]` is the element of its run's window at which the lane's first component is."""

    def __init__(
        self, places: Places, place: Place, run: int, picks: list[int], length: int
    ) -> None:
        self.places = places
        self.code = places.code
        self.place = place
        self.run = run
        self.picks = picks
        self.step = place.step // place.size
        self.length = length  # in elements, rounded up to what suits the vector unit
        self.pointers: list[Value] = []
        self.fits = constant(1, 1)  # whether the windows are in range and the pattern holds
        self.is_masked = False

    @property
    def is_table(self) -> bool:
        """Whether the lanes' vectors lie end to end and fill the windows."""
        count = self.place.count
        if count.bit_count() != 1 or self.step != 1 or self.length != self.run * count:
            return False
        return all(pick == lane % self.run * count for lane, pick in enumerate(self.picks))

    def load(self, model: Value) -> list[Value]:
        code, window = self.code, poison(model.bits, self.length, model.is_float)
        whole = code.join([code.load(pointer, window) for pointer in self.pointers])
        if self.is_table:
            return rows.unzip(code, whole, self.place.count)
        starts = [lane // self.run * self.length + pick for lane, pick in enumerate(self.picks)]
        return [
            code.shuffle(whole, None, [start + index * self.step for start in starts])
            for index in range(self.place.count)
        ]

    def store(self, parts: list[Value]) -> None:
        code, lanes, active = self.code, len(self.picks), self.places.values.active
        data = rows.interleave(code, parts) if self.is_table else code.join(parts)
        for number, pointer in enumerate(self.pointers):
            sources = [-1] * self.length
            for lane in range(number * self.run, (number + 1) * self.run):
                for index in range(len(parts)):
                    sources[self.picks[lane] + index * self.step] = index * lanes + lane
            own = list(range(number * self.length, (number + 1) * self.length))
            window = code.shuffle(data, None, own if self.is_table else sources)
            if not self.is_masked:
                code.store(pointer, window)
                continue
            if active is None:
                valid = constants([int(source >= 0) for source in sources], 1)
            else:
                owners = [source % lanes if source >= 0 else lanes for source in sources]
                valid = code.shuffle(active, like(0, active), owners)
            code.call(f"llvm.masked.store.{window.suffix}.p0", None, [window, pointer, valid])


def window_of(places: Places, place: Place, target: Target, writes: bool) -> Window | None:
    """If windows suit this access, write the code that finds and tests them."""
    forms = [term.index.form for term in place.terms]
    if not forms or place.is_private or (place.region is None and not place.is_global):
        return None
    if any(not form.offsets or form.bits < 32 for form in forms) or any(
        t.signed for t in place.terms
    ):
        return None
    run = min([form.run for form in forms])
    patterns = [_from_lowest(form.in_runs(run).offsets, run) for form in forms]
    offsets = [
        sum([pattern[lane] * place.terms[i].stride for i, pattern in enumerate(patterns)])
        for lane in range(places.values.lanes)
    ]
    span = max(offsets) + place.extent
    if not writes and span > _FEW * place.extent * 4 and place.step == place.size:
        spots = [sorted(set(offsets[start : start + run])) for start in range(0, len(offsets), run)]
        if sum([len(each) for each in spots]) <= min(_FEW, len(offsets) // 4):
            return _few_spots(places, place, patterns, offsets, spots)
    if span > min(run * max(_BYTES_FOR_A_LANE, place.extent), _LARGEST):
        return None
    if any(offset % place.size for offset in [*offsets, place.step]):
        return None
    picks = [offset // place.size for offset in offsets]
    window = Window(places, place, run, picks, _padded(span, target) // place.size)
    if rows.suits(place) and place.count * span > _SHUFFLED_BYTES * run and not window.is_table:
        return None
    if writes and not _plan_store(window, target, span):
        return None
    _locate(window, patterns, span, writes)
    return window


def _few_spots(
    places: Places,
    place: Place,
    patterns: list[list[int]],
    offsets: list[int],
    spots: list[list[int]],
) -> Window:
    """Lanes that share a few far-apart addresses, as in a tiled product, get a window for each."""
    run, length = len(offsets) // len(spots), 1 << (place.count - 1).bit_length()
    window = Window(places, place, run, [], length)
    _locate(window, patterns, max(offsets) + length * place.size, writes=False, prefetches=False)
    starts, window.pointers = window.pointers, []
    for number, own in enumerate(spots):
        first = len(window.pointers)
        window.pointers += [places.code.offset(starts[number], i64(spot)) for spot in own]
        lanes = offsets[number * run : (number + 1) * run]
        window.picks += [(first + own.index(offset)) * length for offset in lanes]
    window.run = len(offsets)
    return window


def _from_lowest(offsets: list[int], run: int) -> list[int]:
    lowest = [min(offsets[start : start + run]) for start in range(0, len(offsets), run)]
    return [offset - lowest[lane // run] for lane, offset in enumerate(offsets)]


def _padded(span: int, target: Target) -> int:
    whole = target.vector_bytes
    return align_up(span, whole) if span > whole else 1 << (span - 1).bit_length()


def _plan_store(window: Window, target: Target, span: int) -> bool:
    code, place, active = window.code, window.place, window.places.values.active
    touched = {
        (lane // window.run, pick + index * window.step)
        for lane, pick in enumerate(window.picks)
        for index in range(place.count)
    }
    if len(touched) != len(window.picks) * place.count:
        return False  # lanes collide
    is_dense = span == window.run * place.count * place.size
    if target.can_mask(8 * place.size) and not (is_dense and active is None):
        window.is_masked = True
    elif is_dense:
        window.length = span // place.size
        window.fits = window.fits if active is None else code.all(active)
    return window.is_masked or is_dense


def _locate(
    window: Window, patterns: list[list[int]], span: int, writes: bool, prefetches: bool = True
) -> None:
    places, code, place, run = window.places, window.code, window.place, window.run
    values, region = places.values, place.region
    starts = [place.offset] * (values.lanes // run)
    is_exact = True
    for number, term in enumerate(place.terms):
        pattern = patterns[number]
        # Going by the lowest lane of each run, no other can have wrapped around and be in range.
        lowest = [
            code.as_int(values.lane(term.index, pattern.index(0, start)))
            for start in range(0, values.lanes, run)
        ]
        starts = [
            code.plus(starts[i], places.scaled(term, index)) for i, index in enumerate(lowest)
        ]
        if not term.index.form.exact:
            is_exact = False
            window.fits = code.both(window.fits, _follows(places, term, lowest, pattern, run))
    if region is None:
        region = places.addressable(starts[0], writes)
        starts = [code.binary("sub", start, region.start) for start in starts]
    if not (place.is_safe and is_exact and (region.is_padded or writes)):
        needed = span if region.is_padded or writes else max(span, window.length * place.size)
        room = places.room(region, needed)
        for start in starts:
            window.fits = code.both(window.fits, code.compare("ult", start, room))
    window.pointers = [code.offset(region.base, start) for start in starts]
    for pointer in window.pointers if prefetches else []:
        places.prefetch(region, pointer, span)


def _follows(
    places: Places, term: Term, lowest: list[Value], pattern: list[int], run: int
) -> Value:
    """Whether a guess is right about the active lanes."""
    code, values = places.code, places.values
    actual = code.as_int(values.vector(term.index))
    firsts = code.shuffle(code.join(lowest), None, [lane // run for lane in range(values.lanes)])
    differs = code.compare("ne", actual, code.plus(firsts, constants(pattern, actual.bits)))
    return code.negation(code.any(code.both(values.active, differs)))
