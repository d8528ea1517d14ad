"""The options that describe a dispatch, and the arrays that they call for."""

from __future__ import annotations

import argparse
import math
from typing import Any

import numpy as np

from spinir.cli import arrays, options
from spinir.cli.arrays import Array
from spinir.errors import BindingError, printable
from spinir.interface.blocks import Block
from spinir.nir import formats, types
from spinir.nir.formats import Format
from spinir.nir.layout import Layout
from spinir.nir.sampler import ADDRESS_MODES, FILTERS, Sampler
from spinir.nir.types import Type
from spinir.runtime.bindings import Names, describe
from spinir.runtime.image import Image
from spinir.runtime.program import Place, Program, Slot

_ZEROS = "zeros:"


def add_dispatch_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the dispatch")
    group.add_argument(
        "--groups", type=_numbers, default=[1], metavar="X,Y,Z", help="workgroups (default 1)"
    )
    group.add_argument(
        "--bind",
        action="append",
        default=[],
        type=keyed,
        metavar="BINDING=DATA",
        help="a binding (N, SET.N or a name) and its data: FILE.npy, FILE.png, a file of raw "
        "bytes, zeros:N or zeros:WIDTHxHEIGHT. Repeat a binding for a descriptor array",
    )
    group.add_argument(
        "--push",
        action="append",
        default=[],
        type=_push_entry,
        metavar="NAME=V[,V...]",
        help="a push constant. Without names, give one for each member, in order",
    )
    group.add_argument(
        "--format",
        action="append",
        default=[],
        type=keyed,
        metavar="BINDING=FORMAT",
        help="an image's format, such as rgba8, where the shader declares none",
    )
    group.add_argument("--filter", choices=FILTERS, default="nearest", help="of every sampler")
    group.add_argument("--address", choices=ADDRESS_MODES, help="of every sampler")
    group.add_argument("--timeout", type=float, metavar="SECONDS", help="stop after this long")


def _numbers(text: str) -> list[int]:
    try:
        return [int(part) for part in text.replace("x", ",").split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not X, X,Y or X,Y,Z") from None


def keyed(text: str) -> tuple[object, str]:
    """Split BINDING=VALUE into a key of `bindings` and the rest."""
    key, _, value = text.partition("=")
    if not key or not value:
        raise argparse.ArgumentTypeError(f"{text!r} is not BINDING=VALUE")
    return binding_key(key), value


def binding_key(text: str) -> object:
    """N, SET.N or a name, as a key of `bindings`."""
    parts = text.replace(":", ".").replace(",", ".").split(".")
    if len(parts) <= 2 and all(part.isdecimal() for part in parts):
        return int(parts[0]) if len(parts) == 2 else 0, int(parts[-1])
    return text


def _push_entry(text: str) -> tuple[str, object]:
    name, _, value = text.rpartition("=")
    try:
        numbers = [options.number(part) for part in value.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=NUMBER[,NUMBER...]") from None
    return name, numbers[0] if len(numbers) == 1 else numbers


def push_constants(arguments: argparse.Namespace) -> object:
    names = [name for name, _ in arguments.push]
    if all(names):
        return dict(arguments.push) or None
    if any(names):
        raise BindingError("either every --push has a name, or none has")
    return [value for _, value in arguments.push]


class Resources:
    """What --bind gives a program: `bindings` for a dispatch, and the `arrays` that are in it."""

    def __init__(self, program: Program, arguments: argparse.Namespace) -> None:
        self.slots = {slot.place: slot for slot in program.slots + program.handles}
        self.arrays: dict[Place, list[Array]] = {}
        self.bindings: dict[Place, list[object]] = {}
        self._names = Names(program.shader)
        self._formats = {self.place(key): formats.format_named(n) for key, n in arguments.format}
        self._sampler = Sampler(arguments.filter, arguments.address)
        for key, data in arguments.bind:
            place = self.place(key)
            if place in self.slots:
                self._bind(self.slots[place], data)
        for place, slot in self.slots.items():
            if _type(slot).kind == types.SAMPLER:
                self.bindings[place] = [self._sampler] * max(slot.variables[0].type.length, 1)

    def place(self, key: object) -> Place:
        place = self._names.place(key)
        if place is None:
            raise BindingError(f"the shader has no binding named {key!r}")
        return place

    def _bind(self, slot: Slot, data: str) -> None:
        type, what = _type(slot), describe(slot)
        bound: object
        if type.kind == types.STRUCT:
            array = bound = _buffer(Block(type, Layout()), data, what)
        elif type.kind == types.IMAGE or type.kind == types.SAMPLED_IMAGE:
            format = self._formats.get(slot.place) or formats.find_format(type.image.format)
            array = _texels(type, format, data, what)
            bound = Image(array, format.name if format else None, sampler=self._sampler)
        else:
            raise BindingError(f"{what} is no buffer or image, so it takes no --bind")
        self.arrays.setdefault(slot.place, []).append(array)
        self.bindings.setdefault(slot.place, []).append(bound)


def _type(slot: Slot) -> Type:
    return slot.variables[0].type.without_arrays()


def _shape(data: str, what: str) -> list[int]:
    """The axes of zeros:WxHxD, in NumPy's order."""
    sizes = data.removeprefix(_ZEROS).split("x")
    if not all(size.isdecimal() for size in sizes):
        raise BindingError(f"{printable(data)}, for {what}, is not zeros:N or zeros:WIDTHxHEIGHT")
    return [int(size) for size in reversed(sizes)]


def _zeros(shape: list[int], dtype: Any, what: str) -> Array:
    try:
        return np.zeros(shape, dtype)
    except (MemoryError, ValueError):
        raise BindingError(f"there is not enough memory for {what}") from None


def _buffer(block: Block, data: str, what: str) -> Array:
    if not data.startswith(_ZEROS):
        return (
            arrays.read(data) if arrays.has_shape(data) else arrays.typed(block, arrays.read(data))
        )
    shape = _shape(data, what)
    array = arrays.typed(block, _zeros([block.size_with(math.prod(shape))], np.uint8, what))
    return array.reshape(*shape, *array.shape[1:]) if len(array) == math.prod(shape) else array


def _texels(type: Type, format: Format | None, data: str, what: str) -> Array:
    if data.startswith(_ZEROS):
        format = format or formats.widest_for(type)
        return _zeros([*_shape(data, what), format.components], format.dtype, what)
    array = arrays.read(data)
    return arrays.pixels_as(array, format) if format and arrays.is_png(data) else array
