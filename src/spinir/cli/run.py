"""Run a compute shader on arrays from files, and show or save what it writes.

examples:
  spinir run saxpy.comp --groups 4 --bind 0=x.npy --bind 1=zeros:1024 --push a=2 --save 1=y.npy
  spinir run blur.spv --groups 32,32 --bind src=in.png --bind dst=zeros:512x512 --save dst=out.png
"""

from __future__ import annotations

import argparse
import json
import math
from typing import Any

import numpy as np

from spinir.cli import arrays, dispatching, options, outputs, status
from spinir.cli.arrays import Array
from spinir.errors import BindingError, printable
from spinir.interface.blocks import Block, type_name
from spinir.nir import cfg, floats, types
from spinir.nir.layout import Layout
from spinir.nir.types import Type
from spinir.passes.images import direct
from spinir.running import compile
from spinir.runtime.bindings import describe
from spinir.runtime.device import DEFAULT_DEVICE, DEVICES
from spinir.runtime.program import Program, Slot

_SHOWN_AT_EACH_END = 4


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="FILE", help="a shader, or -")
    parser.add_argument("--device", choices=list(DEVICES), default=DEFAULT_DEVICE)
    parser.add_argument("--subgroup-size", type=int, metavar="N", help="1 to 128 (default 32)")
    parser.add_argument(
        "--save",
        action="append",
        default=[],
        type=dispatching.keyed,
        metavar="BINDING=FILE",
        help="write a binding as .npy, .png or raw bytes. Repeat it for a descriptor array",
    )
    parser.add_argument("--json", action="store_true", help="print the outputs whole, as JSON")
    dispatching.add_dispatch_options(parser)
    options.add_source_options(parser)


def run(arguments: argparse.Namespace) -> int:
    kernel = compile(
        options.read(arguments.path, arguments),
        device=arguments.device,
        subgroup_size=arguments.subgroup_size,
        entry=arguments.entry,
        stage=arguments.stage,
        spec=dict(arguments.spec),
    )
    resources = dispatching.Resources(kernel.program, arguments)
    saved = _to_save(resources, arguments.save)
    push = dispatching.push_constants(arguments)
    kernel.dispatch(arguments.groups, resources.bindings, push, timeout=arguments.timeout)
    for array, path in saved:
        outputs.write_file(path, arrays.encoded(array, path))
    if all(path != "-" for _, path in saved):
        _show_outputs(kernel.program, resources, arguments.json)
    return status.FINE


def _to_save(
    resources: dispatching.Resources, wanted: list[tuple[object, str]]
) -> list[tuple[Array, str]]:
    left = {place: bound.copy() for place, bound in resources.arrays.items()}
    saved = []
    for key, path in wanted:
        place = resources.place(key)
        if not left.get(place):
            raise BindingError(
                f"there is nothing to save as {printable(path)}: "
                f"the shader must use binding {place}, and each --save needs its own --bind"
            )
        saved.append((left[place].pop(0), path))
    return saved


def _show_outputs(program: Program, resources: dispatching.Resources, as_json: bool) -> None:
    shader = program.shader
    stores = [instr for instr in cfg.instructions(shader.main) if instr.op in direct.WRITES]
    images = direct.images_among(shader, stores)
    outputs = []
    for place, bound in sorted(resources.arrays.items()):
        slot = resources.slots[place]
        is_written = slot.written or not images.isdisjoint(slot.variables)
        for index, array in enumerate(bound if is_written else []):
            members = _members(slot, array)
            values = {name: _plain(value) for name, _, value in members} if as_json else {}
            outputs.append({"set": place[0], "binding": place[1], "index": index, "values": values})
            if not as_json:
                print(describe(slot) + (f", element {index}" if len(bound) > 1 else ""))
                for name, type, value in members:
                    print(f"  {printable(type)} {printable(name)} = {_preview(value)}")
    if as_json:
        print(json.dumps(outputs))


def _members(slot: Slot, array: Array) -> list[tuple[str, str, Array]]:
    """The name, the declared type and the value of each member."""
    type = slot.variables[0].type.without_arrays()
    if type.kind != types.STRUCT:
        return [("texels", f"{array.dtype}{list(array.shape)}", array)]
    block = Block(type, Layout())
    if array.nbytes < max(block.size_with(int(not block.size)), 1):
        return []
    record, members = arrays.record(block, array), []
    for field in block.members:
        value = _numbers(field.type, record[field.name][0, ...])
        declared = type_name(field.type)
        if field.type.is_runtime_array:
            declared = declared.replace("[]", f"[{len(value)}]", 1)
        members.append((field.name, declared, value))
    return members


def _numbers(type: Type, value: Array) -> Array:
    """Without padding, and with the floats that NumPy lacks decoded."""
    while value.dtype.names == ("value",):
        value = value["value"]
    scalar = type.without_arrays()
    if scalar.base & types.ANY_FLOAT & ~types.FLOAT:
        format = floats.format_of(scalar.base, scalar.shape.bits)
        decoded = [format.decode(bits) for bits in range(1 << scalar.shape.bits)]
        value = np.array(decoded, np.float32)[value]
    return value


def _preview(value: Any) -> str:
    if value.ndim:
        ends = _SHOWN_AT_EACH_END if value.ndim == 1 and not value.dtype.names else 1
        if len(value) <= 2 * ends + 2:
            return f"[{', '.join(map(_preview, value))}]"
        parts = [*map(_preview, value[:ends]), "...", *map(_preview, value[-ends:])]
        return f"[{', '.join(parts)}]"
    if value.dtype.names:
        members = [f"{printable(name)}: {_preview(value[name])}" for name in value.dtype.names]
        return f"{{{', '.join(members)}}}"
    return str(value)


def _plain(value: Any) -> object:
    if value.ndim:
        return [_plain(part) for part in value]
    if value.dtype.names:
        return {name: _plain(value[name]) for name in value.dtype.names}
    number = value.item()
    return number if math.isfinite(number) else str(number)  # JSON has no other numbers
