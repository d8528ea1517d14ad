"""Matches a user's bindings to a shader's descriptors, and refuses those that do not fit."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Integral
from typing import Any, Final, final

import numpy as np

from spinir.errors import BindingError, printable
from spinir.nir import modes, types
from spinir.nir.ir import Shader
from spinir.nir.layout import Layout
from spinir.nir.types import Type
from spinir.runtime.buffers import as_buffer
from spinir.runtime.device import HOST, Buffer
from spinir.runtime.image import is_pair
from spinir.runtime.program import Place, Slot, place_of

Bindings = Mapping[Any, Any]  # keyed by a binding number, a (set, binding) pair or a name

_DEFAULT_DTYPES: Final = frozenset([np.dtype(np.float64), np.dtype(np.int64)])
_MAX_REMEMBERED: Final = 64


def describe(slot: Slot) -> str:
    """A binding as messages name it."""
    descriptor_set, binding = slot.place
    text = f"binding {slot.place}" if descriptor_set else f"binding {binding}"
    for variable in slot.variables:
        type = variable.type.without_arrays()
        name = variable.name or (type.name if type.kind == types.STRUCT else "")
        if name:
            return f"{text} ({printable(name)})"
    return text


@final
class Names:
    """Finds the binding that a key stands for."""

    def __init__(self, shader: Shader) -> None:
        variables: dict[str, set[Place]] = {}
        blocks: dict[str, set[Place]] = {}
        members: dict[str, set[Place]] = {}  # GLSL makes those of a nameless block global
        inner: dict[str, set[Place]] = {}
        for variable in shader.variables:
            if variable.binding < 0:
                continue
            place, type = place_of(variable), variable.type.without_arrays()
            variables.setdefault(variable.name, set()).add(place)
            if type.kind == types.STRUCT:
                blocks.setdefault(type.name, set()).add(place)
                for member in type.members:
                    (inner if variable.name else members).setdefault(member.name, set()).add(place)
        self._places = inner | members | blocks | variables
        self._places.pop("", None)

    def place(self, key: object) -> Place | None:
        """None for a name that the shader does not have."""
        if isinstance(key, str):
            places = sorted(self._places.get(key, ()))
            if len(places) > 1:
                raise BindingError(f"{key!r} names the bindings {places}: give them by number")
            return places[0] if places else None
        pair = key if isinstance(key, tuple) else (0, key)
        if len(pair) != 2 or not (isinstance(pair[0], Integral) and isinstance(pair[1], Integral)):
            raise BindingError(f"{key!r} is no binding number, (set, binding) pair or name")
        return int(pair[0]), int(pair[1])


@final
class _Rules:
    """What a slot asks of the things bound to it."""

    def __init__(self, slot: Slot, shader: Shader, layout: Layout) -> None:
        self.what = describe(slot)
        self.written = slot.written
        types_used = [variable.type for variable in slot.variables]
        self.count = max([t.length if t.kind == types.ARRAY else 1 for t in types_used])
        self.unbounded = any(type.is_runtime_array for type in types_used)
        self.size = max([layout.size(type.without_arrays()) for type in types_used])
        aliases = [v for v in shader.variables if v.mode is modes.SSBO or v.mode is modes.UBO]
        self.holds_64_bits = any(
            _holds_64_bits(variable.type, set())
            for variable in aliases
            if place_of(variable) == slot.place
        )

    def elements(self, value: object) -> list[object]:
        found = list(value) if isinstance(value, (list, tuple)) and not is_pair(value) else [value]
        if any(isinstance(element, (int, float)) for element in found):
            raise BindingError(f"{self.what} needs an array with a dtype, not Python numbers")
        if len(found) < self.count or (len(found) > self.count and not self.unbounded):
            descriptors = "one descriptor" if self.count == 1 else f"{self.count} descriptors"
            raise BindingError(f"{self.what} has {descriptors}, but was given {len(found)}")
        return found

    def buffers(self, value: object, on_gpu: bool) -> list[Buffer]:
        if self.count <= 1 and not isinstance(value, (list, tuple, int, float)):
            return [self._buffer(value, self.what, on_gpu)]
        found = self.elements(value)
        if len(found) == 1:
            return [self._buffer(found[0], self.what, on_gpu)]
        return [
            self._buffer(element, f"element {index} of {self.what}", on_gpu)
            for index, element in enumerate(found)
        ]

    def _buffer(self, value: object, what: str, on_gpu: bool) -> Buffer:
        buffer = as_buffer(value, what, self.written)
        if isinstance(value, np.ndarray):
            if not self.holds_64_bits and value.dtype in _DEFAULT_DTYPES:
                raise BindingError(
                    f"{what} holds no 64-bit type, but the array is {value.dtype}; convert it with "
                    ".astype(), or pass .view(np.uint8) if its bytes are meant"
                )
        elif buffer.gpu != HOST and not on_gpu:
            raise BindingError(f"{what} is a tensor on a GPU, which this device cannot reach")
        if buffer.size < self.size:
            raise BindingError(f"{what} has {buffer.size} bytes, but its block needs {self.size}")
        return buffer


def _holds_64_bits(type: Type, seen: set[Type]) -> bool:
    type = type.without_arrays()
    if type.kind != types.STRUCT:
        return type.shape.bits == 64
    if type in seen:
        return False
    seen.add(type)
    return any(_holds_64_bits(member.type, seen) for member in type.members)


@final
class Binder:
    """Binds the buffers and handles of one shader, dispatch after dispatch."""

    def __init__(
        self, shader: Shader, slots: list[Slot], handles: list[Slot], on_gpu: bool
    ) -> None:
        layout = Layout()
        self._names = Names(shader)
        self._rules = {slot.place: _Rules(slot, shader, layout) for slot in slots + handles}
        self._buffer_places = [slot.place for slot in slots]
        self._handle_places = [slot.place for slot in handles]
        self._on_gpu = on_gpu
        self._plans: dict[tuple[object, ...], list[tuple[object, _Rules]]] = {}

    def buffers(self, bindings: Bindings) -> list[list[Buffer]]:
        """For each slot, in order."""
        if type(bindings) is not dict and not isinstance(bindings, Mapping):
            raise BindingError(f"`bindings` needs a dict, not {type(bindings).__name__}")
        keys = tuple(bindings)
        plan = self._plans.get(keys)
        if plan is None:
            if len(self._plans) >= _MAX_REMEMBERED:
                self._plans.clear()
            plan = self._plans[keys] = self._plan(bindings, self._buffer_places)
        on_gpu = self._on_gpu
        return [rules.buffers(bindings[key], on_gpu) for key, rules in plan]

    def handles(self, bindings: Bindings) -> dict[Place, list[object]]:
        """What is bound to each image, sampler and texel buffer. Only its count is checked."""
        plan = self._plan(bindings, self._handle_places)
        found = [rules.elements(bindings[key]) for key, rules in plan]
        return dict(zip(self._handle_places, found, strict=True))

    def _plan(self, bindings: Bindings, places: list[Place]) -> list[tuple[object, _Rules]]:
        """The key and the rules for each of these places."""
        keys: dict[Place, object] = {}
        unknown: list[str] = []
        for key in bindings:
            place = self._names.place(key)
            if place is None:
                unknown.append(repr(key))
            elif place in keys and place in self._rules:
                what = self._rules[place].what
                raise BindingError(f"{what} is given twice, as {keys[place]!r} and as {key!r}")
            else:
                keys[place] = key
        missing = [rules.what for place, rules in self._rules.items() if place not in keys]
        if missing:
            note = f"; the shader has no binding named {' or '.join(unknown)}" if unknown else ""
            raise BindingError(f"nothing is bound to {', '.join(missing)}{note}")
        return [(keys[place], self._rules[place]) for place in places]
