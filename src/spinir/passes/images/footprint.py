"""Which texels a filter reads on one level: address modes, borders, and the seams of a cube."""

from typing import final

from spinir.nir.builder import Builder
from spinir.nir.ir import Instr
from spinir.nir.sampler import Sampler
from spinir.passes.images import cube
from spinir.passes.images.cube import Face
from spinir.passes.images.surface import Level
from spinir.passes.synthetic import all_of, either


@final
class Position:
    """Where to sample. On a cube, `coords` are on `face` and `layer` is that of the first face."""

    def __init__(self, coords: list[Instr], layer: Instr | None, face: Face | None) -> None:
        self.coords = coords
        self.layer = layer
        self.face = face


@final
class Footprint:
    """One texel, or two along each axis with x fastest. The lists have an entry for each."""

    def __init__(
        self, level: Level, sampler: Sampler, position: Position, offsets: list[Instr], linear: bool
    ) -> None:
        b = self.b = level.b
        self._level = level
        self._sizes = [b.i2f32(extent) for extent in level.extents]
        self.indices: list[Instr] = []
        self.weights: list[Instr] = []  # of the second texel along each axis
        self.on_image: list[Instr] = []  # false for the border; empty if there is none
        self.at_corner: list[Instr] = []  # true where a cube has no texel; empty for other images

        # Coordinates stay floats until they are in range, so that none can overflow.
        firsts = []
        for axis, coord in enumerate(position.coords):
            scaled = coord if sampler.unnormalized else b.fmul(coord, self._sizes[axis])
            scaled = b.fsub(scaled, b.imm_float(0.5)) if linear else scaled
            first = b.ffloor(scaled)
            if linear:
                self.weights.append(b.fsub(scaled, first))
            firsts.append(b.fadd(first, b.i2f32(offsets[axis])) if offsets else first)
        if position.face is None:
            self._wrap(firsts, sampler, position.layer)
        elif linear:
            self._span_seams(firsts, position.face, position.layer)
        else:
            self.indices = [self._on_face(firsts, position.face, position.layer)]

    def _clamped(self, coord: Instr, axis: int) -> Instr:
        b = self.b
        return b.fmin(b.fmax(coord, b.imm_float(0.0)), b.fsub(self._sizes[axis], b.imm_float(1.0)))

    def _taps(self, first: Instr) -> list[Instr]:
        return [first, self.b.fadd(first, self.b.imm_float(1.0))] if self.weights else [first]

    def _wrap(self, firsts: list[Instr], sampler: Sampler, layer: Instr | None) -> None:
        b = self.b
        choices = []
        tests: list[list[Instr]] = [[]]
        for axis, first in enumerate(firsts):
            mode = sampler.address[axis]
            taps = [first] if mode == "repeat" else self._taps(first)
            clamped = [self._clamped(_fold(b, mode, tap, self._sizes[axis]), axis) for tap in taps]
            coords = [b.f2i32(coord) for coord in clamped]
            if mode == "repeat" and self.weights:
                second = b.iadd(coords[0], b.imm_int(1))
                fits = b.ult(second, self._level.extents[axis])
                coords.append(b.bcsel(fits, second, b.imm_int(0)))
            choices.append(coords)
            if mode == "clamp_to_border":
                kept = [b.feq(tap, coord) for tap, coord in zip(taps, clamped, strict=True)]
                tests = [earlier + [test] for test in kept for earlier in tests]
            else:
                tests *= len(coords)
        self.indices = self._level.indices(choices, layer)
        if tests[0]:
            self.on_image = [all_of(b, conditions) for conditions in tests]

    def _on_face(self, texel: list[Instr], face: Face, first_layer: Instr | None) -> Instr:
        choices = [[self.b.f2i32(self._clamped(texel[axis], axis))] for axis in range(2)]
        return self._level.indices(choices, face.layer(first_layer))[0]

    def _span_seams(self, firsts: list[Instr], face: Face, first_layer: Instr | None) -> None:
        b = self.b
        xs, ys = [self._taps(first) for first in firsts]
        off_x, off_y = [
            [b.fltu(taps[0], b.imm_float(0.0)), b.fge(taps[1], self._sizes[0])] for taps in (xs, ys)
        ]
        self.at_corner = [b.iand(x, y) for y in off_y for x in off_x]

        def across() -> list[Instr]:
            found = [cube.step_over_edge(face, [x, y], self._sizes[0]) for y in ys for x in xs]
            return [self._on_face(texel, beyond, first_layer) for beyond, texel in found]

        def within() -> list[Instr]:
            choices = [[b.f2i32(tap) for tap in taps] for taps in (xs, ys)]
            return self._level.indices(choices, face.layer(first_layer))

        at_seam = b.ior(b.ior(off_x[0], off_x[1]), b.ior(off_y[0], off_y[1]))
        self.indices = either(b, at_seam, across, within)


def _fold(b: Builder, mode: str, coord: Instr, size: Instr) -> Instr:
    """Apply all of an address mode but its clamp to a whole coordinate."""
    if mode == "repeat":
        return _modulo(b, coord, size)
    if mode == "mirrored_repeat":
        period = b.fadd(size, size)
        coord = _modulo(b, coord, period)
        return b.fmin(coord, b.fsub(b.fsub(period, b.imm_float(1.0)), coord))
    if mode == "mirror_clamp_to_edge":
        return b.fmax(coord, b.fsub(b.imm_float(-1.0), coord))
    return coord


def _modulo(b: Builder, whole: Instr, period: Instr) -> Instr:
    # The half keeps the reciprocal's rounding error from crossing a multiple of the period.
    turns = b.fmul(b.fadd(whole, b.imm_float(0.5)), b.fdiv(b.imm_float(1.0), period))
    return b.fsub(whole, b.fmul(b.ffloor(turns), period))
