"""The intrinsics that load system values, as loads of built-in variables."""

from typing import Final

from spinir.nir import modes, op, system_values, types
from spinir.nir.ir import Instr
from spinir.nir.opcode import Op
from spinir.nir.types import Type
from spinir.spirv import opcodes as spv
from spinir.writer import composites, numbers
from spinir.writer.output import Declared
from spinir.writer.writer import Writer

# What Vulkan has no built-in for in a vertex shader, as one built-in less another.
_DIFFERENCES: Final = {
    op.load_instance_id: ("InstanceIndex", "BaseInstance"),
    op.load_vertex_id_zero_base: ("VertexIndex", "BaseVertex"),
}
LOADS: Final[list[Op]] = [value.op for value in system_values.BY_BUILTIN.values()] + [
    op.load_layer_id,
    op.load_vertex_id_zero_base,
]


def _usual_type(name: str, load: Instr) -> Type:
    shape, slot = load.shape, load.op.result
    assert slot is not None
    base = types.UINT if slot.bases & types.UINT else slot.bases
    type = types.numeric(base, shape.bits, shape.components, shape.columns)
    if name == "HitTriangleVertexPositionsKHR":
        return types.array(type.element, type.length)
    return types.array(type, 1) if name == "SampleMask" else type


def _read(w: Writer, name: str, load: Instr) -> tuple[Declared, int]:
    place = w.globals.builtin(name, _usual_type(name, load))
    return place.type.element, w.add(spv.OpLoad, place.type.element, place.id)


def load(w: Writer, instr: Instr) -> None:
    if instr.op is op.load_workgroup_size:
        _workgroup_size(w, instr)
        return
    if instr.op in _DIFFERENCES and w.globals.shader.stage is modes.VERTEX:
        whole, base = _DIFFERENCES[instr.op]
        type, id = _read(w, whole, instr)
        w.define(instr, type, w.add(spv.OpISub, type, id, _read(w, base, instr)[1]))
        return
    found = system_values.loaded_by(instr)
    if found is None and instr.op is not op.load_layer_id:
        w.refuse(instr.op.name)
    type, id = _read(w, "Layer" if found is None else found.builtin, instr)
    if type.kind == types.ARRAY:
        composites.define_from_array(w, instr, type, id)
    else:
        w.define(instr, type, id)


def draw_index(w: Writer, instr: Instr, name: str) -> None:
    type, id = _read(w, name, instr.a)
    w.define(instr, type, id)


def _workgroup_size(w: Writer, instr: Instr) -> None:
    sizes = w.globals.shader.workgroup_size
    if not sizes:
        w.refuse("the workgroup size of a shader that has none")
    type = numbers.numeric(w.out, types.UINT, instr.shape)
    parts = [
        w.convert(numbers.scalar(w.out, size), numbers.of_type(w.out, size.type), type.element)
        for size in sizes
    ]
    w.define(instr, type, w.add_all(spv.OpCompositeConstruct, type, parts))
