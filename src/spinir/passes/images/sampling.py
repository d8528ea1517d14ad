"""Sampling, as the chapter "Image Operations" of the Vulkan specification gives it.

The sampler and the format are known here, so only what they call for is built. Code branches only
to skip work that is seldom needed: a second level, a second filter, the seam of a cube.
"""

from typing import Final, final

from spinir.nir import derefs, op, types
from spinir.nir.builder import Builder
from spinir.nir.constants import Constant
from spinir.nir.ir import Instr
from spinir.nir.sampler import NO_LOD_CLAMP, Sampler
from spinir.nir.types import ImageInfo
from spinir.passes.images import cube, direct, texels
from spinir.passes.images import surface as table
from spinir.passes.images.footprint import Footprint, Position
from spinir.passes.images.surface import Kind, Level, Surface
from spinir.passes.synthetic import either

SAMPLES: Final = [op.tex, op.txb, op.txl, op.txd, op.tg4, op.lod]
_GATHER_ORDER: Final = [2, 3, 1, 0]


def objection(instr: Instr, kind: Kind, sampler: Sampler) -> str:
    """Why this op cannot sample such an image with this sampler, if it cannot."""
    if "comparator" in derefs.tex_sources(instr) and sampler.compare is None:
        return "the shader compares depths, but the Sampler has no `compare`"
    filters = [sampler.mag_filter, sampler.min_filter] + [sampler.mip_filter] * kind.mipmapped
    if kind.format.base != types.FLOAT and "linear" in filters and instr.op not in (op.tg4, op.lod):
        return f"{kind.format.name} is an integer format, which cannot be filtered linearly"
    return ""


def needs_lod(instr: Instr, kind: Kind, sampler: Sampler) -> bool:
    if instr.op is op.tg4:
        sources = derefs.tex_sources(instr)
        return kind.mipmapped and ("lod" in sources or "bias" in sources)
    return instr.op is op.lod or kind.mipmapped or sampler.min_filter != sampler.mag_filter


@final
class Request:
    """A texture op's sources as 32-bit scalars. Derivatives are taken here, before any branch."""

    def __init__(self, b: Builder, instr: Instr, info: ImageInfo, with_lod: bool) -> None:
        self.instr = instr
        given: dict[str, list[Instr]] = {}
        for name, value in derefs.tex_sources(instr).items():
            if not name.endswith("_deref"):
                given[name] = b.channels(
                    b.resize(op.i2i if name == "offset" else op.f2f, value, 32)
                )
        self.scalars = {name: values[0] for name, values in given.items()}
        self.offsets = given.get("offset", [])
        self.coords = given["coord"][: info.axes]
        self.layer = given["coord"][info.axes] if info.arrayed and instr.op is not op.lod else None
        projector = self.scalars.get("projector")
        if projector is not None:
            self.coords = [b.fdiv(coord, projector) for coord in self.coords]
            if "comparator" in given:
                self.scalars["comparator"] = b.fdiv(self.scalars["comparator"], projector)
        self.gradients: list[list[Instr]] = []
        if with_lod and "ddx" in given:
            self.gradients = [given["ddx"], given["ddy"]]
        elif with_lod and "lod" not in given:
            self.gradients = [[b.ddx(c) for c in self.coords], [b.ddy(c) for c in self.coords]]


@final
class Sampling:
    """Builds one request for one kind of surface and one sampler."""

    def __init__(self, request: Request, surface: Surface, sampler: Sampler) -> None:
        b = self.b = surface.b
        self.request = request
        self.surface = surface
        self.sampler = sampler
        self.reference = request.scalars.get("comparator")
        if self.reference is not None and surface.format.encoding == "UNORM":
            self.reference = self._clamp(self.reference, b.imm_float(1.0))
        coords, self.gradients = request.coords, request.gradients
        face = cube.Face(b, coords) if surface.info.dim == "Cube" else None
        if face is not None:
            coords, self.gradients = cube.project(face, coords, self.gradients)
        self.position = Position(coords, self._layer(1 if face is None else 6), face)

    def build(self) -> Instr:
        b, instr, surface = self.b, self.request.instr, self.surface
        lod = None
        if needs_lod(instr, Kind(surface.format, surface.mipmapped), self.sampler):
            unclamped = self._lod()
            lod = self._clamp_lod(unclamped)
            if instr.op is op.lod:
                level = self._level_for(lod, self.sampler.mip_filter == "nearest")
                return b.resize(op.f2f, b.vec([level, unclamped]), instr.shape.bits)
        if instr.op is op.tg4:
            return direct.result_of(surface, instr, self._gather(lod))
        return direct.result_of(surface, instr, self._to_rgba(self._sample(lod)))

    def _clamp(self, value: Instr, highest: Instr) -> Instr:
        return self.b.fmin(self.b.fmax(value, self.b.imm_float(0.0)), highest)

    def _layer(self, faces: int) -> Instr | None:
        b, layer = self.b, self.request.layer
        if layer is None:
            return None
        layer = b.fround_even(layer)
        last = b.isub(self.surface.descriptor.word(table.LAYERS), b.imm_int(faces))
        layer = layer if faces == 1 else b.fmul(layer, b.imm_float(faces))
        return b.f2i32(self._clamp(layer, b.i2f32(last)))

    # The level of detail

    def _lod(self) -> Instr:
        b, scalars = self.b, self.request.scalars
        lod = scalars["lod"] if "lod" in scalars else self._lod_from_gradients()
        if "bias" in scalars:
            lod = b.fadd(lod, scalars["bias"])
        return b.fadd(lod, b.imm_float(self.sampler.lod_bias)) if self.sampler.lod_bias else lod

    def _lod_from_gradients(self) -> Instr:
        b = self.b
        sizes = [b.i2f32(extent) for extent in self.surface.descriptor.extents(None)]
        squares = []
        for gradient in self.gradients:
            steps = [b.fmul(change, size) for change, size in zip(gradient, sizes, strict=False)]
            square = b.fmul(steps[0], steps[0])
            for step in steps[1:]:
                square = b.fadd(square, b.fmul(step, step))
            squares.append(square)
        return b.fmul(b.flog2(b.fmax(squares[0], squares[1])), b.imm_float(0.5))

    def _clamp_lod(self, lod: Instr) -> Instr:
        b, sampler = self.b, self.sampler
        if sampler.min_lod > 0:  # below zero, every lod acts alike
            lod = b.fmax(lod, b.imm_float(sampler.min_lod))
        if "min_lod" in self.request.scalars:
            lod = b.fmax(lod, self.request.scalars["min_lod"])
        return b.fmin(lod, b.imm_float(sampler.max_lod)) if sampler.max_lod < NO_LOD_CLAMP else lod

    def _level_for(self, lod: Instr, nearest: bool) -> Instr:
        b = self.b
        last = b.isub(self.surface.descriptor.word(table.LEVELS), b.imm_int(1))
        return self._clamp(
            b.fceil(b.fsub(lod, b.imm_float(0.5))) if nearest else lod, b.i2f32(last)
        )

    # Filtering

    def _sample(self, lod: Instr | None) -> list[Instr]:
        b, sampler = self.b, self.sampler
        if lod is None or sampler.min_filter == sampler.mag_filter:
            return self._minify(lod)
        magnified = b.fge(b.imm_float(0.0), lod)
        return either(
            b, magnified, lambda: self._filter(None, sampler.mag_filter), lambda: self._minify(lod)
        )

    def _minify(self, lod: Instr | None) -> list[Instr]:
        b, filter = self.b, self.sampler.min_filter
        if lod is None or not self.surface.mipmapped:
            return self._filter(None, filter)
        nearest = self.sampler.mip_filter == "nearest"
        level = self._level_for(lod, nearest)
        number = b.f2i32(level)
        finer = self._filter(number, filter)
        if nearest:
            return finer
        weight = b.fsub(level, b.i2f32(number))

        def blend() -> list[Instr]:
            return self._mix(finer, self._filter(b.iadd(number, b.imm_int(1)), filter), weight)

        return either(b, b.flt(b.imm_float(0.0), weight), blend, lambda: finer)

    def _filter(self, number: Instr | None, filter: str) -> list[Instr]:
        level, offsets = Level(self.surface, number), self.request.offsets
        footprint = Footprint(level, self.sampler, self.position, offsets, filter == "linear")
        taps = self._read_all(footprint)
        for weight in footprint.weights:
            taps = [self._mix(taps[i], taps[i + 1], weight) for i in range(0, len(taps), 2)]
        return taps[0]

    def _mix(self, first: list[Instr], second: list[Instr], weight: Instr) -> list[Instr]:
        b = self.b
        return [b.fadd(x, b.fmul(weight, b.fsub(y, x))) for x, y in zip(first, second, strict=True)]

    def _gather(self, lod: Instr | None) -> list[Instr]:
        b, instr = self.b, self.request.instr
        level = Level(self.surface, None if lod is None else b.f2i32(self._level_for(lod, True)))
        offsets = instr.attr("tg4_offsets")
        if isinstance(offsets, Constant):
            taps = []
            for corner in range(4):
                offset = b.channels(b.resize(op.i2i, b.constant(offsets.part(corner)), 32))
                taps.append(
                    self._read(Footprint(level, self.sampler, self.position, offset, True), 0)
                )
        else:
            footprint = Footprint(level, self.sampler, self.position, self.request.offsets, True)
            square = self._read_all(footprint)
            taps = [square[corner] for corner in _GATHER_ORDER]
        given = instr.attr("component")
        component = given.bits if isinstance(given, Constant) else instr.int_attr("component")
        return [self._to_rgba(tap)[component & 3] for tap in taps]

    # Texels

    def _read(self, footprint: Footprint, tap: int) -> list[Instr]:
        b, format = self.b, self.surface.format
        channels = self.surface.read(footprint.indices[tap])
        if footprint.on_image:
            border = texels.border(b, format, self.sampler.border)
            pairs = zip(channels, border, strict=True)
            channels = [b.bcsel(footprint.on_image[tap], texel, color) for texel, color in pairs]
        if self.reference is None:
            return channels
        depth = texels.to_rgba(b, format, channels)[0]
        return [b.b2f32(_compare(b, self.sampler.compare or "", self.reference, depth))]

    def _read_all(self, footprint: Footprint) -> list[list[Instr]]:
        b, missing = self.b, footprint.at_corner
        taps = [self._read(footprint, tap) for tap in range(len(footprint.indices))]
        if not missing or self.surface.format.base != types.FLOAT:
            return taps
        count = len(taps[0])

        def averaged() -> list[Instr]:
            """Only three texels meet at the corner of a cube, and their mean is the fourth."""
            values = []
            for tap in range(4):
                for channel in range(count):
                    x, y, z = [taps[other][channel] for other in range(4) if other != tap]
                    mean = b.fdiv(b.fadd(b.fadd(x, y), z), b.imm_float(3.0))
                    values.append(b.bcsel(missing[tap], mean, taps[tap][channel]))
            return values

        at_corner = b.ior(b.ior(missing[0], missing[1]), b.ior(missing[2], missing[3]))
        merged = either(b, at_corner, averaged, lambda: [value for tap in taps for value in tap])
        return [merged[start : start + count] for start in range(0, len(merged), count)]

    def _to_rgba(self, channels: list[Instr]) -> list[Instr]:
        if self.reference is not None:
            return channels * 4
        return texels.to_rgba(self.b, self.surface.format, channels)


def _compare(b: Builder, test: str, reference: Instr, depth: Instr) -> Instr:
    if test in ("never", "always"):
        return b.imm_bool(test == "always")
    if test in ("equal", "not_equal"):
        return b.feq(reference, depth) if test == "equal" else b.fneu(reference, depth)
    low, high = (reference, depth) if test.startswith("less") else (depth, reference)
    return b.fge(high, low) if test.endswith("or_equal") else b.flt(low, high)
