"""Vertex and fragment shaders as functions from arrays to arrays."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any, Final, final

import numpy as np
from numpy.typing import ArrayLike

from spinir.errors import BindingError, printable, suggestion
from spinir.nir import types
from spinir.nir.ir import Shader
from spinir.passes.stages import fragment, stage
from spinir.passes.stages.attributes import Attribute, Attributes
from spinir.passes.stages.vertex import lower_vertex_stage
from spinir.runtime.buffers import as_buffer
from spinir.runtime.device import Buffer
from spinir.runtime.image import Array
from spinir.runtime.program import Place

Key = int | str | tuple[int, ...]
Inputs = Mapping[Any, ArrayLike]
Outputs = dict[Key, Array]

_KINDS: Final = {types.FLOAT: "f", types.INT: "i", types.UINT: "u", types.BOOL: "u"}
_ATTRIBUTE_DEFAULTS: Final = (0, 0, 0, 1)
_WEIGHT_NOISE: Final = 1e-5  # what 32-bit floats may leave in a sum, relative to its terms
_WEIGHT_ROUNDING: Final = 0.02  # and what writing them with two digits may, as in 0.33


@final
class Draw:
    """The emulation of one call of `vertices` or `fragments`, which holds its results."""

    def __init__(self, attributes: Attributes, rows: int, view_index: int) -> None:
        self.rows = rows
        self.groups = -(-rows // stage.WORKGROUP_SIZE)
        self.key: Hashable = None
        self.lowering: Callable[[Shader], None] = lambda shader: None
        self.buffers: dict[Place, list[Buffer]] = {}
        self.outputs: Outputs = {}
        self.bind(stage.PARAMETERS_PLACE, np.array([rows, view_index], np.uint32))
        for output in attributes.outputs:
            if output.used or not output.builtin:
                array = self.add_output(output.place, _row_shape(output), _dtype(output))
                self.outputs = dict.fromkeys(_keys(output), array) | self.outputs

    def bind(self, place: Place, array: Array) -> None:
        self.buffers[place] = [as_buffer(array, "an attribute", written=False)]

    def add_output(self, place: Place, row: tuple[int, ...], dtype: str) -> Array:
        # Helpers may read back what they write, so they too have rows.
        array = np.zeros((self.rows + -self.rows % 4, *row), dtype)
        self.bind(place, array)
        return array[: self.rows]

    def bind_inputs(self, attributes: Attributes, inputs: Inputs, rows: int) -> frozenset[str]:
        """Returns the names of the system inputs that were given."""
        given = [each for each in stage.SYSTEM_INPUTS.values() if each.name in inputs]
        for input in [each for each in attributes.inputs if each.used] + given:
            self.bind(input.place, _input(input, inputs, rows))
        return frozenset([each.name for each in given])

    def lower(self, shader: Shader) -> None:
        self.lowering(shader)

    def finish(self) -> None:
        if "discard" in self.outputs and self.outputs["discard"].any():
            for key, array in self.outputs.items():
                if key != "discard":
                    array[self.outputs["discard"]] = 0


@final
class GraphicsStage:
    """Checks and converts what one shader is called with."""

    def __init__(self, shader: Shader) -> None:
        self._attributes = Attributes(shader)

    def vertices(self, inputs: Inputs, view_index: int) -> Draw:
        _check_is_mapping(inputs)
        used = [_key_in(each, inputs) for each in self._attributes.inputs if each.used]
        keys = [key for key in [*used, *inputs] if key is not None]
        arrays = (_numbers(inputs[key], f"input {key!r}") for key in keys)
        rows = next((len(array) for array in arrays if array.ndim), None)
        if rows is None:
            raise BindingError(
                "no input has rows, so the number of vertices is unknown; "
                "give inputs such as {'gl_VertexIndex': range(3)}"
            )
        draw = Draw(self._attributes, rows, view_index)
        draw.key = given = draw.bind_inputs(self._attributes, inputs, rows)
        draw.lowering = partial(lower_vertex_stage, given=given)
        return draw

    def fragments(
        self,
        inputs: Inputs,
        barycentrics: ArrayLike,
        view_index: int,
        viewport: tuple[float, float] | None,
    ) -> Draw:
        _check_is_mapping(inputs)
        weights = _weights(barycentrics)
        draw = Draw(self._attributes, len(weights), view_index)
        draw.bind(fragment.WEIGHTS_PLACE, _whole_quads(weights))
        corners = _corners(inputs, viewport)
        has_w = "gl_Position" in inputs or "gl_FragCoord" in inputs
        draw.bind(fragment.CORNERS_PLACE, corners.astype(np.float32))
        if has_w:
            inputs = {"gl_FrontFacing": _is_front_facing(corners), **inputs}
            draw.outputs.setdefault("gl_FragDepth", (weights @ corners[:, 2]).astype(np.float32))
        draw.outputs["discard"] = draw.add_output(fragment.DISCARDS_PLACE, (), "?")
        has_xy = "gl_FragCoord" in inputs or (has_w and viewport is not None)
        draw.key = triangle = fragment.Triangle(
            draw.bind_inputs(self._attributes, inputs, 3), has_w, has_xy
        )
        draw.lowering = partial(fragment.lower_fragment_stage, triangle=triangle)
        return draw


def _check_is_mapping(inputs: object) -> None:
    if not isinstance(inputs, Mapping):
        raise BindingError(f"`inputs` needs a dict, not {type(inputs).__name__}")


def _weights(barycentrics: ArrayLike) -> Array:
    given = _numbers(barycentrics, "barycentrics")
    weights = np.atleast_2d(given).astype(np.float32, copy=False)
    if weights.ndim != 2 or weights.shape[1] != 3:
        raise BindingError(f"barycentrics needs rows of 3 weights, not the shape {given.shape}")
    ones = np.ones(3, np.float32)
    sums, scales = weights @ ones, abs(weights) @ ones
    errors = abs(sums - 1)
    noise = _WEIGHT_NOISE * scales
    stray = ~(errors <= _WEIGHT_ROUNDING + noise)
    if stray.any():
        row = int(stray.argmax())
        raise BindingError(f"row {row} of barycentrics sums to {sums[row]:g}, not to 1")
    rounded = errors > noise
    return weights / np.where(rounded, sums, 1)[:, None] if rounded.any() else weights


def _whole_quads(weights: Array) -> Array:
    """Complete the last quad as a parallelogram, which has no extent where no row shows one."""
    count = len(weights) % 4
    if not count:
        return weights
    last = list(weights[-count:])
    last += last[:1] * (3 - count)
    last.append(last[1] + last[2] - last[0])
    return np.concatenate([weights, last[count:]])


def _corners(inputs: Inputs, viewport: tuple[float, float] | None) -> Array:
    """gl_FragCoord at each vertex."""
    name = "gl_FragCoord" if "gl_FragCoord" in inputs else "gl_Position"
    given = _numbers(inputs.get(name, [_ATTRIBUTE_DEFAULTS] * 3), name).astype(np.float64)
    if given.shape != (3, 4):
        raise BindingError(f"{name} needs the shape (3, 4), not {given.shape}")
    w = given[:, 3:]
    if not w.all():
        raise BindingError(f"{name} has a w of 0, which has no place on the screen")
    if name == "gl_FragCoord":
        return given
    size = _numbers((1, 1) if viewport is None else viewport, "viewport")
    if size.shape != (2,):
        raise BindingError(f"viewport needs a width and a height, not {viewport!r}")
    return np.hstack([(given[:, :2] / w + 1) / 2 * size, given[:, 2:3] / w, 1 / w])


def _is_front_facing(corners: Array) -> bool:
    """Counter-clockwise with y down, which is Vulkan's default."""
    (x1, y1), (x2, y2) = corners[1:, :2] - corners[0, :2]
    return bool((x2 * y1 - x1 * y2) * corners[:, 3].prod() > 0)


# Attributes


def _keys(attribute: Attribute) -> list[Key]:
    """In the order in which they are tried: Vulkan matches stages by location, not by name."""
    keys: list[Key] = []
    if attribute.blend_index:
        keys.append((attribute.location, attribute.component, attribute.blend_index))
    elif attribute.location >= 0:
        location, component = attribute.location, attribute.component
        keys.append((location, component) if component else location)
    names = [attribute.name, attribute.declared_name, attribute.name.rpartition(".")[2]]
    return keys + [name for name in names if name]


def _key_in(attribute: Attribute, inputs: Inputs) -> Key | None:
    keys = _keys(attribute) + [attribute.location] * bool(attribute.component)
    return next((key for key in keys if key in inputs), None)


def _dtype(attribute: Attribute) -> str:
    return f"{_KINDS.get(attribute.type.base, 'u')}{max(attribute.type.shape.bits // 8, 1)}"


def _row_shape(attribute: Attribute) -> tuple[int, ...]:
    shape = attribute.type.shape
    return (*attribute.lengths, *[size for size in (shape.columns, shape.components) if size > 1])


def _numbers(value: ArrayLike, what: str) -> Array:
    try:
        array = np.asarray(value)
    except (TypeError, ValueError) as error:
        raise BindingError(f"{what} is no array: {error}") from None
    if array.dtype.kind not in "biuf":
        raise BindingError(f"{what} needs numbers, not {array.dtype}")
    return array


def _input(input: Attribute, inputs: Inputs, rows: int) -> Array:
    """The rows of one input, converted to its type."""
    what = printable(input.name) if input.builtin else f"the input at location {input.location}"
    if input.name and not input.builtin:
        what += f" ({printable(input.name)})"
    shape, dtype = (rows, *_row_shape(input)), np.dtype(_dtype(input))
    key = _key_in(input, inputs)
    if key is None and input.builtin:
        return np.zeros(shape, dtype)
    if key is None:
        hint = suggestion(input.name, [name for name in inputs if isinstance(name, str)])
        raise BindingError(f"nothing is given for {what}{hint}")
    given = array = _numbers(inputs[key], what)
    if input.builtin and array.shape == shape[1:]:
        array = np.broadcast_to(array, shape)
    elif array.shape != shape or (key == input.location and input.component):
        first = input.component if key == input.location else 0
        array = _components(array, input, first)
    if array.shape != shape:
        raise BindingError(f"{what} needs an array of shape {shape}, not {given.shape}")
    with np.errstate(invalid="ignore", over="ignore"):
        converted = array.astype(dtype, copy=False)
    if dtype.kind != "f" and converted is not array and not np.array_equal(converted, array):
        raise BindingError(f"{what} is {input.type.name}, which cannot hold the values given")
    return converted


def _components(array: Array, input: Attribute, first: int) -> Array:
    """Take a scalar or vector out of the up to four components of a location, as Vulkan does."""
    array = array[:, None] if array.ndim == 1 else array
    is_vector = input.type.kind <= types.VECTOR and not input.lengths
    if not is_vector or array.ndim != 2 or not 1 <= array.shape[1] <= 4:
        return array
    padded = np.tile(np.array(_ATTRIBUTE_DEFAULTS, array.dtype), (len(array), 1))
    padded[:, : array.shape[1]] = array
    first //= 2 if input.type.shape.bits == 64 else 1
    count = input.type.shape.components
    return padded[:, first : first + count] if count > 1 else padded[:, first]
