"""Between a direction and a place on the face of a cube."""

from typing import final

from spinir.nir.builder import Builder
from spinir.nir.ir import Instr


@final
class Face:
    """The face that a direction points at. A tie goes to z, then to y."""

    def __init__(self, b: Builder, direction: list[Instr]) -> None:
        self.b = b
        x, y, z = [b.fabs(component) for component in direction]
        self.is_z = b.fge(z, b.fmax(x, y))
        self.is_y = b.iand(b.inot(self.is_z), b.fge(y, x))
        self.is_negative = b.flt(self._pick(direction), b.imm_float(0.0))

    def _pick(self, by_axis: list[Instr]) -> Instr:
        b = self.b
        return b.bcsel(self.is_z, by_axis[2], b.bcsel(self.is_y, by_axis[1], by_axis[0]))

    def _signed(self, value: Instr) -> Instr:
        return self.b.bcsel(self.is_negative, self.b.fneg(value), value)

    def layer(self, first: Instr | None) -> Instr:
        """Its number, counted from the first layer of its cube."""
        b = self.b
        number = b.ior(self._pick([b.imm_int(2 * n) for n in range(3)]), b.b2i32(self.is_negative))
        return number if first is None else b.iadd(first, number)

    def from_world(self, vector: list[Instr]) -> list[Instr]:
        """Turn a vector so that it runs across, down and out of this face."""
        b = self.b
        x, y, z = vector
        across = self._pick([self._signed(b.fneg(z)), x, self._signed(x)])
        down = b.bcsel(self.is_y, self._signed(z), b.fneg(y))
        return [across, down, self._signed(self._pick(vector))]

    def to_world(self, vector: list[Instr]) -> list[Instr]:
        b = self.b
        across, down, out = vector
        x = self._pick([self._signed(out), across, self._signed(across)])
        y = b.bcsel(self.is_y, self._signed(out), b.fneg(down))
        return [x, y, self._signed(self._pick([b.fneg(across), down, out]))]


def project(
    face: Face, direction: list[Instr], gradients: list[list[Instr]]
) -> tuple[list[Instr], list[list[Instr]]]:
    """The coordinates on the face, from 0 to 1, and what the direction's gradients are in them."""
    b = face.b
    half = b.imm_float(0.5)
    across, down, out = face.from_world(direction)
    slopes = [b.fdiv(across, out), b.fdiv(down, out)]
    projected = []
    for gradient in gradients:
        change = face.from_world(gradient)
        steps = [b.fsub(change[axis], b.fmul(slopes[axis], change[2])) for axis in range(2)]
        projected.append([b.fmul(step, b.fdiv(half, out)) for step in steps])
    return [b.fadd(b.fmul(slope, half), half) for slope in slopes], projected


def step_over_edge(face: Face, texel: list[Instr], size: Instr) -> tuple[Face, list[Instr]]:
    """Find a texel, given as whole floats, that may lie one step beyond an edge of its face.

    In units of half a texel its centre is a whole vector, so choosing the face anew is exact.
    """
    b = face.b
    last = b.fsub(size, b.imm_float(1.0))
    centre = [b.fsub(b.fadd(coord, coord), last) for coord in texel]
    direction = face.to_world(centre + [size])
    beyond = Face(b, direction)
    turned = beyond.from_world(direction)[:2]
    return beyond, [b.fmul(b.fadd(coord, last), b.imm_float(0.5)) for coord in turned]
