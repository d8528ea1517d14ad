"""Run a fragment shader at each of some points of one triangle, four to a quad.

A point is given by its barycentric weights on the screen. There is one sample, which lies at the
point, so the centroid and sample qualifiers change nothing.
"""

from typing import Final, NamedTuple, final

from spinir.errors import BindingError
from spinir.nir import cfg, derefs, modes, op, types
from spinir.nir.builder import Builder
from spinir.nir.ir import Instr, Shader
from spinir.nir.rewrite import REMOVED, rewrite
from spinir.nir.types import NO_VALUE, SHAPE_1
from spinir.passes import synthetic
from spinir.passes.stages.attributes import Attribute, array_steps
from spinir.passes.stages.stage import ROWS, SYSTEM_INPUTS, VIEW_INDEX, Stage

WEIGHTS_PLACE: Final = (synthetic.STAGE_SET, 1)  # a vec3 for each fragment, in whole quads
CORNERS_PLACE: Final = (synthetic.STAGE_SET, 2)  # gl_FragCoord at each vertex
DISCARDS_PLACE: Final = (synthetic.STAGE_SET, 3)  # a byte for each fragment

_WRITES: Final = [op.store_deref, op.deref_atomic, op.deref_atomic_swap, op.deref_atomic_store]
_KILLS: Final = [op.discard, op.terminate, op.demote]
_IS_HELPER: Final = [op.is_helper_invocation, op.load_helper_invocation]
_READS: Final = [
    op.load_deref, op.interp_deref_at_centroid, op.interp_deref_at_sample,
    op.interp_deref_at_offset, op.interp_deref_at_vertex,
]  # fmt: skip
_BARYCENTRICS: Final = [
    op.load_barycentric_pixel, op.load_barycentric_centroid, op.load_barycentric_sample,
    op.load_barycentric_coord_pixel, op.load_barycentric_coord_centroid,
    op.load_barycentric_coord_sample,
]  # fmt: skip
_VALUES: Final = [op.load_frag_coord, op.load_barycentric_model, op.load_view_index]


class Triangle(NamedTuple):
    """What is known of it."""

    given: frozenset[str]  # the system inputs that have rows
    has_w: bool  # if not, there is no perspective
    has_xy: bool


def lower_fragment_stage(shader: Shader, triangle: Triangle) -> None:
    stage = Stage(shader, triangle.given)
    instrs = cfg.instructions(shader.main)
    if not triangle.has_xy and _reads_window_position(instrs):
        raise BindingError(
            "the shader needs gl_FragCoord.xy, so put gl_FragCoord among the inputs, "
            "or gl_Position with viewport=(width, height)"
        )
    offsets = any(instr.op is op.interp_deref_at_offset for instr in instrs)
    ops = _WRITES + _KILLS + _IS_HELPER + _READS + _BARYCENTRICS + _VALUES + list(SYSTEM_INPUTS)
    rewrite(shader, ops, _Fragment(stage, triangle.has_w, offsets).lower)
    stage.finish()


def _reads_window_position(instrs: list[Instr]) -> bool:
    used = {source for instr in instrs for source in instr.srcs}
    for instr in instrs:
        if any(source.op is op.load_frag_coord for source in instr.srcs):
            if instr.op is not op.mov:
                return True
            if instr in used and any(instr.swizzle(i) < 2 for i in range(instr.shape.components)):
                return True
    return False


@final
class _Fragment:
    def __init__(self, stage: Stage, has_w: bool, needs_gradients: bool) -> None:
        self.stage = stage
        self.has_w = has_w
        b = stage.prologue
        rows = stage.parameter(b, ROWS)
        b.jump_if(b.uge(b.iand(stage.row, b.imm_int(~3)), rows), op.halt)
        self.helper = b.local("helper", types.BOOL_TYPE)
        b.store_var(self.helper, b.uge(stage.row, rows))
        weights = stage.buffer("barycentrics", types.NUMERIC_TYPES["vec3"], WEIGHTS_PLACE, False)
        self.linear = b.load_deref(synthetic.item_of(b, weights, stage.row))
        self.smooth = self.corrected(b, self.linear)
        # Taken here, since interpolateAtOffset is defined in divergent code too.
        self.gradients = [b.ddx(self.linear), b.ddy(self.linear)] if needs_gradients else []

    def lower(self, b: Builder, instr: Instr) -> Instr | None:
        kind, stage = instr.op, self.stage
        if kind in _READS or kind in _WRITES:
            mode = instr.a.mode
            if mode is modes.SHADER_IN:
                return self.read(b, instr)
            if mode is modes.SYSTEM_VALUE:
                return self.interpolate_system_value(b, instr)
            if mode is modes.SHADER_OUT:
                return stage.access_output(b, instr)
            is_shared = mode is modes.SSBO or mode is modes.GLOBAL
            return self.unless_helper(b, instr) if is_shared and kind in _WRITES else None
        if kind in _KILLS:
            flags = stage.buffer("discard", types.numeric(types.UINT, 8), DISCARDS_PLACE, True)
            b.store_deref(synthetic.item_of(b, flags, stage.row), b.imm_int(1, 8))
            return b.store_var(self.helper, b.imm_bool(True))
        if kind in _IS_HELPER:
            return b.load_var(self.helper)
        if kind in _BARYCENTRICS:
            weights = self.smooth if instr.str_attr("interp_mode") == "smooth" else self.linear
            return weights if instr.shape.components == 3 else b.swizzle(weights, [1, 2])
        if kind is op.load_barycentric_model:
            # I/W, J/W and 1/W, in the order of AMD's hardware.
            parts = b.channels(self.over_w(b, self.linear))
            return b.vec([parts[1], parts[2], _sum(b, parts)])
        if kind is op.load_frag_coord:
            return _interpolate(b, self.corners(b), self.linear)
        if kind is op.load_view_index:
            return stage.parameter(b, VIEW_INDEX)
        input = SYSTEM_INPUTS[kind]
        if input.name in stage.given:
            value = self.at(b, input, [], self.smooth)
        else:
            value = stage.default(b, input)
        return b.ine(value, b.imm_int(0)) if instr.shape is SHAPE_1 else value

    def unless_helper(self, b: Builder, instr: Instr) -> Instr:
        def write() -> list[Instr]:
            done = b.add(instr.copy())
            return [] if instr.shape is NO_VALUE else [done]

        def skip() -> list[Instr]:
            return [] if instr.shape is NO_VALUE else [b.const(instr.shape, 0)]

        merged = synthetic.either(b, b.inot(b.load_var(self.helper)), write, skip)
        return merged[0] if merged else REMOVED

    # Interpolation

    def corners(self, b: Builder) -> list[Instr]:
        corners = self.stage.buffer("corners", types.NUMERIC_TYPES["vec4"], CORNERS_PLACE, False)
        return [b.load_deref(synthetic.item_of(b, corners, b.imm_int(row))) for row in range(3)]

    def over_w(self, b: Builder, weights: Instr) -> Instr:
        return b.fmul(weights, b.vec([b.channel(corner, 3) for corner in self.corners(b)]))

    def corrected(self, b: Builder, weights: Instr) -> Instr:
        """Turn weights on the screen into weights in space."""
        if not self.has_w:
            return weights
        scaled = self.over_w(b, weights)
        return b.fdiv(scaled, _sum(b, b.channels(scaled)))

    def read(self, b: Builder, instr: Instr) -> Instr:
        stage = self.stage
        input, steps = stage.attributes.reached_by(instr.a), array_steps(instr.a)
        if input.per_vertex:
            return stage.read(b, input, steps[0].b, steps[1:])
        if instr.op is op.interp_deref_at_vertex:
            return stage.read(b, input, instr.b, steps)
        return self.at(b, input, steps, self.weights_for(b, instr, input.perspective))

    def weights_for(self, b: Builder, read: Instr, perspective: bool) -> Instr:
        if read.op is not op.interp_deref_at_offset:
            return self.smooth if perspective else self.linear
        weights = self.linear
        for axis, offset in enumerate(b.channels(b.resize(op.f2f, read.b, 32))):
            weights = b.fadd(weights, b.fmul(self.gradients[axis], offset))
        return self.corrected(b, weights) if perspective else weights

    def interpolate_system_value(self, b: Builder, instr: Instr) -> Instr | None:
        builtin = derefs.root(instr.a).var.builtin
        if builtin not in ("BaryCoordKHR", "BaryCoordNoPerspKHR"):
            return None
        weights = self.weights_for(b, instr, builtin == "BaryCoordKHR")
        steps = array_steps(instr.a)
        return b.vector_extract(weights, steps[0].b) if steps else weights

    def at(self, b: Builder, input: Attribute, steps: list[Instr], weights: Instr) -> Instr:
        if input.flat:  # vertex 0 provokes
            return self.stage.read(b, input, b.imm_int(0), steps)
        values = [self.stage.read(b, input, b.imm_int(row), steps) for row in range(3)]
        return _interpolate(b, values, weights)


def _sum(b: Builder, parts: list[Instr]) -> Instr:
    return b.fadd(b.fadd(parts[0], parts[1]), parts[2])


def _interpolate(b: Builder, values: list[Instr], weights: Instr) -> Instr:
    """From vertex 0 along the two edges, which keeps a value that all three share exact."""
    shape = values[0].shape
    if shape.columns > 1:
        columns = [[b.column(value, index) for value in values] for index in range(shape.columns)]
        return b.mat([_interpolate(b, column, weights) for column in columns])
    bits = max(shape.bits, 32)
    origin, *others = [b.resize(op.f2f, value, bits) for value in values]
    result = origin
    for other, weight in zip(others, b.channels(b.resize(op.f2f, weights, bits))[1:], strict=True):
        result = b.fadd(result, b.fmul(b.fsub(other, origin), weight))
    return b.resize(op.f2f, result, shape.bits)
