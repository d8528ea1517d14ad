"""Every real shader that needs an emulation lowers to valid NIR, or is refused with a reason."""

import numpy as np

import spinir
from spinir import Image, Sampler
from spinir.backends.prepare import checked_subgroup_size, prepare
from spinir.nir import formats, types
from spinir.passes.stages.attributes import Attributes
from spinir.runtime.image import axes_of
from spinir.runtime.kernel import Kernel
from support import corpus_modules, sample


class Validator:
    """A device that checks what it is given, and runs nothing."""

    takes_spirv = takes_gpu_memory = False
    subgroup_size = staticmethod(checked_subgroup_size)

    def compile(self, program):
        spinir.validate(program.shader)
        prepare(program)
        spinir.validate(program.shader)
        return self

    def run(self, launch):
        pass


def image_for(type, number):
    """Successive numbers give different kinds."""
    info = type.image
    texel = type.element.element if type.kind == types.SAMPLED_IMAGE else type.element
    suffix = {types.FLOAT: "f", types.INT: "i", types.UINT: "ui"}[texel.base]
    name = f"r{max(texel.shape.bits, 32)}{suffix}"
    format = formats.find_format(info.format) or formats.find_format(name)
    mipmapped = number % 2 == 0 and not info.multisampled and info.dim != "Buffer"
    shapes = [
        [{"6": 6, "layers": 1}.get(axis, size) for axis in axes_of(info)]
        for size in (2, 1)[: 1 + mipmapped]
    ]
    levels = [np.zeros([*shape, format.size], np.uint8) for shape in shapes]
    return Image(levels, format.name).packed()


def descriptor_for(slot, number, filter):
    sampler = Sampler(min_filter=filter, mip_filter=filter, compare="less", lod_bias=number % 2)
    for type in [variable.type.without_arrays() for variable in slot.variables]:
        if type.kind != types.SAMPLER:
            return image_for(type, number), sampler
    return sampler


def count_of(slot):
    return max(v.type.length or 2 if v.type.kind == types.ARRAY else 1 for v in slot.variables)


def call(kernel, filter):
    program = kernel.program
    block = np.zeros(1 << 24, np.uint8)
    bindings = {slot.place: [block] * count_of(slot) for slot in program.slots}
    for slot in program.handles:
        bindings[slot.place] = [descriptor_for(slot, n, filter) for n in range(count_of(slot))]
    push = bytes(4096) if program.push else None
    if program.shader.stage.name == "compute":
        return kernel.dispatch(1, bindings, push)
    inputs = {"gl_VertexIndex": range(3), "gl_FragCoord": np.ones((3, 4))}
    for input in Attributes(program.shader).inputs:
        shape = input.type.shape
        row = [size for size in (shape.columns, shape.components) if size > 1]
        key = (input.location, input.component) if input.component else input.location
        inputs[key] = np.zeros([3, *input.lengths, *row])
    if program.shader.stage.name == "vertex":
        return kernel.vertices(inputs, bindings, push)
    return kernel.fragments(inputs, np.eye(3), bindings, push)


def lower(shader):
    kernel = Kernel(shader, Validator())
    try:
        call(kernel, "linear")
    except spinir.BindingError as error:
        if "integer format" not in str(error):
            raise
        call(kernel, "nearest")


def test_real_shaders_lower():
    lowered = 0
    for module in sample([m for m in corpus_modules() if m.stage in ("Vertex", "Fragment")], 60):
        try:
            for shader in spinir.load_all(module.binary()):
                lower(shader)
                lowered += 1
        except spinir.Unsupported:
            continue
        except spinir.BindingError:
            # Several kinds of image at one binding cannot all be served by one array.
            places = [(v.descriptor_set, v.binding) for v in shader.variables if v.binding >= 0]
            assert len(set(places)) < len(places), module
    assert lowered > 45
