"""What is known about a value across the lanes of a pack, and how ALU ops carry that along."""

from __future__ import annotations

from typing import Final, final

from spinir.nir import op
from spinir.nir.arithmetic import mask, signed
from spinir.nir.opcode import Op

MAX_RUNS: Final = 4
_MAX_OFFSET: Final = 1 << 24  # a wider pattern is of no use for addresses


@final
class Form:
    """In each run of `run` lanes, a value is that of the run's first lane plus `offsets`.

    If that is `exact`, only the first lanes are computed, as scalars. If not, it is a guess that
    a memory access may test, and the value is a vector. With no `offsets` there is not even that.
    """

    def __init__(self, bits: int, run: int, offsets: list[int], exact: bool) -> None:
        self.bits = bits
        self.run = run
        self.offsets = offsets
        self.exact = exact
        self.is_flat = bool(offsets) and not any(offsets)
        self.is_uniform = exact and self.is_flat and run == len(offsets)
        # The first lane of each run has `residue` in its lowest `align` bits.
        self.align = 0
        self.residue = 0
        self.high = mask(bits)  # no lane, active or not, is above this

    @property
    def runs(self) -> int:
        return len(self.offsets) // self.run

    @property
    def is_known(self) -> bool:
        return self.exact and self.align == self.bits

    @property
    def constant(self) -> int | None:
        return self.residue if self.is_uniform and self.is_known else None

    def aligned(self, align: int, residue: int) -> Form:
        self.align = min(align, self.bits)
        self.residue = residue & mask(self.align)
        return self

    def same_as(self, other: Form) -> bool:
        return (
            self.exact == other.exact
            and self.run == other.run
            and self.align == other.align
            and self.offsets == other.offsets
        )

    def in_runs(self, run: int) -> Form:
        """The same value, described by runs that are no longer."""
        if run == self.run:
            return self
        old = self.offsets
        offsets = [old[lane] - old[lane - lane % run] for lane in range(len(old))]
        align = min([_zeros(old[lane], self.align) for lane in range(0, len(old), run)])
        made = Form(self.bits, run, offsets, self.exact).aligned(align, self.residue)
        made.high = self.high
        return made

    def guessed(self) -> Form:
        """A new form, for a value that is likely to be like this one."""
        if self.exact and self.is_flat:
            return varying(self.bits)
        return Form(self.bits, self.run, self.offsets, False)


def varying(bits: int) -> Form:
    return Form(bits, 1, [], False)


def flat(bits: int, lanes: int, run: int) -> Form:
    return Form(bits, run, [0] * lanes, True)


def known(bits: int, lanes: int, value: int) -> Form:
    made = flat(bits, lanes, lanes).aligned(bits, value)
    made.high = value
    return made


def meet(a: Form, b: Form) -> Form:
    """What holds for a value that is one of two, the same one in every lane."""
    if not a.offsets or not b.offsets:
        return varying(a.bits)
    run = min(a.run, b.run)
    a, b = a.in_runs(run), b.in_runs(run)
    if a.offsets != b.offsets:
        return varying(a.bits)
    align = _zeros(a.residue ^ b.residue, min(a.align, b.align))
    return Form(a.bits, run, a.offsets, a.exact and b.exact).aligned(align, a.residue)


def _zeros(value: int, most: int) -> int:
    """Trailing zero bits."""
    return min((value & -value).bit_length() - 1, most) if value else most


_RESIZES: Final = frozenset([*op.u2u.values(), *op.i2i.values()])
_ZERO_EXTENSIONS: Final = frozenset(op.u2u.values())
_BITWISE: Final = frozenset([op.iand, op.ior, op.ixor])
# These split an index into coordinates, and the outer ones seldom change within a pack.
_COARSENINGS: Final = frozenset([op.udiv, op.idiv, op.umul_high, op.ushr])
_CHOICES: Final = frozenset([op.imin, op.imax, op.umin, op.umax])


def apply(kind: Op, sources: list[Form], bits: int, lanes: int) -> Form:
    """The form of one component of an ALU op's result."""
    is_integer = bits > 1 and "f" not in kind.signature
    if all(source.is_uniform for source in sources):
        form = flat(bits, lanes, lanes)
    elif not is_integer:
        return varying(bits)
    elif kind is op.bcsel:
        form = _choose(sources[0], sources[1], sources[2])
    elif all(source.offsets for source in sources):
        form = _pattern(kind, sources, bits, lanes)
    else:
        form = varying(bits)
    if is_integer:
        if form.exact and kind is not op.bcsel:
            _align(form, kind, [source.in_runs(form.run) for source in sources])
        form.high = min(_high(kind, sources, bits), mask(bits))
    return form


def _choose(test: Form, a: Form, b: Form) -> Form:
    if test.is_uniform:
        return meet(a, b)
    return b.guessed() if a.is_flat else a.guessed()


def _pattern(kind: Op, sources: list[Form], bits: int, lanes: int) -> Form:
    run = min([source.run for source in sources])
    exact = all(source.exact for source in sources)
    split = [source.in_runs(run) for source in sources]
    offsets = _linear(kind, split)
    is_sure = True
    if offsets is None:
        offsets, is_sure = _by_low_bits(kind, split, bits)
    if offsets is not None and is_sure and max(offsets) - min(offsets) < _MAX_OFFSET:
        return Form(bits, run, offsets, exact)
    while run * MAX_RUNS >= lanes and run > 1:
        if all(source.in_runs(run).is_flat for source in sources):
            return Form(bits, run, [0] * lanes, exact)
        run //= 2
    if offsets is not None and max(offsets) - min(offsets) < _MAX_OFFSET:
        return Form(bits, split[0].run, offsets, False)
    if sources[-1].is_flat and kind in _COARSENINGS:
        return Form(bits, split[0].run, [0] * lanes, False)
    if (kind is op.umod or kind is op.irem or kind is op.iand) and sources[1].is_flat:
        return sources[0].guessed()
    if kind is op.imul and (sources[0].is_flat or sources[1].is_flat):
        return sources[int(sources[0].is_flat)].guessed()  # an innermost stride is mostly 1
    if kind in _CHOICES:  # as when a coordinate is clamped, which seldom changes it
        return sources[int(sources[0].is_flat)].guessed()
    return varying(bits)


def _linear(kind: Op, sources: list[Form]) -> list[int] | None:
    a = sources[0]
    if kind is op.iadd or kind is op.isub:
        sign = 1 if kind is op.iadd else -1
        return [x + sign * sources[1].offsets[lane] for lane, x in enumerate(a.offsets)]
    if kind is op.ineg or kind is op.inot:
        return [-x for x in a.offsets]
    if kind is op.imul or kind is op.ishl:
        b = sources[1]
        if kind is op.imul and a.is_known and a.is_flat:
            a, b = b, a
        if b.is_known and b.is_flat:
            factor = signed(a.bits, b.residue) if kind is op.imul else 1 << b.residue % a.bits
            return [x * factor for x in a.offsets]
    return None


def _by_low_bits(kind: Op, sources: list[Form], bits: int) -> tuple[list[int] | None, bool]:
    """The offsets of an op that treats low and high bits apart, and whether they are certain.

    They are if the lanes differ only in low bits that are known. If those are not, zeros are a
    good guess.
    """
    a, last = sources[0], sources[-1]
    align = min([source.align if source.exact else 0 for source in sources])
    is_known = all(source.is_known for source in sources)
    by_constant = last.is_known and last.is_flat and last.residue != 0
    if kind is op.udiv or kind is op.umod:
        if not by_constant and not is_known:
            return None, False
        align = _zeros(last.residue, align)
    elif not (is_known or kind in _BITWISE or kind in _RESIZES):
        if not by_constant or (kind is not op.ushr and kind is not op.ishr):
            return None, False
    elif (
        not is_known and not by_constant and kind in _BITWISE and not _stays_within(sources, align)
    ):
        return None, False
    is_sure = is_known or _stays_within(sources, align)
    if kind is op.iand and by_constant and a.exact and last.residue < 1 << a.align:
        is_sure = True
    width = sources[kind.width_source].bits
    results = [
        kind.evaluate(
            width, *[(each.residue + each.offsets[lane]) & mask(each.bits) for each in sources]
        )
        for lane in range(len(a.offsets))
    ]
    return [signed(bits, (result - results[0]) & mask(bits)) for result in results], is_sure


def _stays_within(sources: list[Form], align: int) -> bool:
    for source in sources:
        low = source.residue & mask(align)
        # Short of the sign bit, so that extending and shifting by sign see one sign.
        room = 1 << min(align, source.bits - 1)
        if not source.is_flat and (
            low + min(source.offsets) < 0 or low + max(source.offsets) >= room
        ):
            return False
    return True


def _align(form: Form, kind: Op, sources: list[Form]) -> None:
    a, b = sources[0], sources[-1]
    align = 0
    if all(source.is_known for source in sources):
        align = form.bits
    elif kind is op.iadd or kind is op.isub or kind is op.ior or kind is op.ixor:
        align = min(a.align, b.align)
    elif kind in _RESIZES:
        align = a.align
    elif kind is op.imul:
        align = min(a.align + _zeros(b.residue, b.align), b.align + _zeros(a.residue, a.align))
    elif b.is_known:
        if kind is op.iand:
            align = a.align + _zeros(b.residue >> a.align, form.bits)
        elif kind is op.ishl:
            align = a.align + b.residue % a.bits
        elif kind is op.ushr:
            align = a.align - b.residue % a.bits
        elif kind is op.umod and b.residue:
            align = _zeros(b.residue, a.align)
    if align > 0:
        width = sources[kind.width_source].bits
        form.aligned(align, kind.evaluate(width, *[source.residue for source in sources]))


def _high(kind: Op, sources: list[Form], bits: int) -> int:
    a, b = sources[0].high, sources[-1].high
    by = sources[-1].constant
    if kind is op.iadd:
        return a + b
    if kind is op.imul:
        return a * b
    if kind is op.iand or kind is op.umin:
        return min(a, b)
    if kind is op.ior or kind is op.ixor:
        return mask(max(a, b).bit_length())
    if kind is op.bcsel:
        return max(sources[1].high, b)
    if kind in _ZERO_EXTENSIONS:
        return a
    if kind is op.ushr:
        return a if by is None else a >> by % bits
    if by is not None:
        if kind is op.ishl:
            return a << by % bits
        if kind is op.udiv or kind is op.umod:
            return a // max(by, 1) if kind is op.udiv else min(a, max(by - 1, 0))
        if kind is op.ubitfield_extract:
            return mask(min(by, bits))
    return mask(bits)
