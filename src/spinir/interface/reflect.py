"""The interface of one entry point, as the host sees it."""

from __future__ import annotations

from typing import Final, final

from spinir.interface import usage
from spinir.interface.blocks import Block, type_name
from spinir.interface.usage import Usage
from spinir.interface.varyings import varyings
from spinir.nir import decorations as deco
from spinir.nir import floats, modes, types
from spinir.nir.constants import Constant
from spinir.nir.ir import Shader, Variable
from spinir.nir.layout import Layout, align_up
from spinir.nir.modes import Mode

# Descriptor types: VkDescriptorType's names, without the prefix and in lower case.
SAMPLER: Final = "sampler"
COMBINED_IMAGE_SAMPLER: Final = "combined_image_sampler"
SAMPLED_IMAGE: Final = "sampled_image"
STORAGE_IMAGE: Final = "storage_image"
UNIFORM_TEXEL_BUFFER: Final = "uniform_texel_buffer"
STORAGE_TEXEL_BUFFER: Final = "storage_texel_buffer"
UNIFORM_BUFFER: Final = "uniform_buffer"
STORAGE_BUFFER: Final = "storage_buffer"
INPUT_ATTACHMENT: Final = "input_attachment"
ACCELERATION_STRUCTURE: Final = "acceleration_structure"


def descriptor_type(variable: Variable) -> str:
    """The type of the descriptors behind a variable, or "" if it has none."""
    mode, type = variable.mode, variable.type.without_arrays()
    if mode is modes.UBO or mode is modes.SSBO:
        return UNIFORM_BUFFER if mode is modes.UBO else STORAGE_BUFFER
    if mode is not modes.UNIFORM and mode is not modes.IMAGE:
        return ""
    if type.kind == types.SAMPLER:
        return SAMPLER
    if type.kind != types.IMAGE and type.kind != types.SAMPLED_IMAGE:
        return ACCELERATION_STRUCTURE if type.name == "accelerationStructure" else ""
    is_storage = type.image.sampled == 2
    if type.image.dim == "SubpassData":
        return INPUT_ATTACHMENT
    if type.image.dim == "Buffer":
        return STORAGE_TEXEL_BUFFER if is_storage else UNIFORM_TEXEL_BUFFER
    if type.kind == types.SAMPLED_IMAGE:
        return COMBINED_IMAGE_SAMPLER
    return STORAGE_IMAGE if is_storage else SAMPLED_IMAGE


@final
class Descriptor:
    """A variable that the host binds. Several may share one binding, under different types.

    `count` is 1 for no array, and 0 for one whose length the host chooses. `block` is the layout
    of a buffer. `read` and `written` err towards true where a pointer cannot be followed.
    """

    def __init__(self, variable: Variable, uses: Usage, layout: Layout) -> None:
        type = variable.type
        self.set = variable.descriptor_set
        self.binding = variable.binding
        self.name = variable.name
        self.type = descriptor_type(variable)
        self.count = 1
        while type.kind == types.ARRAY:
            self.count *= type.length
            type = type.element
        self.block = Block(type, layout) if type.kind == types.STRUCT else None
        self.block_name = "" if self.block is None else self.block.name
        self.used = variable in uses.first
        self.read = bool(uses.access(variable) & usage.READ)
        self.written = bool(uses.access(variable) & usage.WRITTEN) and not _is_read_only(variable)
        self.variable = variable

    def declaration(self) -> dict[str, object]:
        return {
            "set": self.set,
            "binding": self.binding,
            "name": self.name,
            "type": self.type,
            "count": self.count,
            "shader_type": type_name(self.variable.type),
            "block": None if self.block is None else self.block.to_json(),
        }

    def to_json(self) -> dict[str, object]:
        return self.declaration() | {"used": self.used, "read": self.read, "written": self.written}

    def __repr__(self) -> str:
        return f"<Descriptor {self.set}:{self.binding} {self.type} {self.name or self.block_name}>"


def _is_read_only(variable: Variable) -> bool:
    type = variable.type.without_arrays()
    if type.kind == types.STRUCT and type.members:
        if all(deco.has(member.decorations, "NonWritable") for member in type.members):
            return True
    return deco.has(variable.decorations, "NonWritable")


@final
class SpecConstant:
    """A constant that the host may set when it makes a pipeline."""

    def __init__(self, constant: Constant) -> None:
        self.id = constant.spec_id
        self.name = constant.name
        self.type = constant.type
        self.default = _number(constant)
        self._bits = constant.bits

    def declaration(self) -> tuple[int, str, str, int]:
        return self.id, self.name, self.type.name, self._bits

    def to_json(self) -> dict[str, object]:
        is_finite = self.default - self.default == 0  # JSON has no other numbers
        default = self.default if is_finite else str(self.default)
        return {"id": self.id, "name": self.name, "type": self.type.name, "default": default}

    def __repr__(self) -> str:
        return f"<SpecConstant {self.id} {self.type.name} {self.name} = {self.default}>"


def _number(constant: Constant) -> bool | int | float:
    base, width, bits = constant.type.base, constant.type.shape.bits, constant.bits
    if base == types.BOOL:
        return bool(bits)
    if base & types.ANY_FLOAT:
        return floats.format_of(base, width).decode(bits)
    return bits - (bits >> width - 1 << width) if base == types.INT else bits


@final
class EntryPoint:
    """What a shader exposes. Sizes are those with every specialisation constant at its default.

    Two are equal if a host would set them up alike. What the code uses, and how much shared
    memory it takes, does not count, since optimising may change that.
    """

    def __init__(self, shader: Shader) -> None:
        self.shader = shader
        self.usage = uses = Usage(shader)
        self._layout = layout = Layout()
        self.name = shader.name
        self.stage = shader.stage.name
        self.workgroup_size = tuple([size.bits for size in shader.workgroup_size])
        self.workgroup_size_ids = tuple(
            [None if size.spec_id < 0 else size.spec_id for size in shader.workgroup_size]
        )
        found = [Descriptor(var, uses, layout) for var in shader.variables if descriptor_type(var)]
        self.descriptors = sorted(found, key=lambda d: (d.set, d.binding, d.name, d.block_name))
        # A module may declare several blocks, but an entry point uses at most one.
        pushed = self.used(modes.PUSH_CONST) or self._declared(modes.PUSH_CONST)
        self.push_constants = Block(pushed[0].type, layout) if pushed else None
        constants = [SpecConstant(constant) for constant in shader.spec_constants]
        self.spec_constants = sorted(constants, key=lambda constant: (constant.id, constant.name))
        read = self._declared(modes.SHADER_IN) + self._declared(modes.SYSTEM_VALUE)
        self.inputs = varyings(read, shader.stage)
        self.outputs = varyings(self._declared(modes.SHADER_OUT), shader.stage)
        self.shared_memory = self.bytes_in(modes.SHARED)

    def _declared(self, mode: Mode) -> list[Variable]:
        return [variable for variable in self.shader.variables if variable.mode is mode]

    def used(self, mode: Mode) -> list[Variable]:
        return [variable for variable in self._declared(mode) if variable in self.usage.first]

    def bytes_in(self, mode: Mode) -> int:
        """What the used variables of a mode take, packed as in std430. Blocks lie on each other."""
        layout = self._layout
        blocks = packed = 0
        for type in sorted([v.type for v in self.used(mode)], key=layout.alignment, reverse=True):
            if mode is modes.SHARED and deco.has(type.without_arrays().decorations, "Block"):
                blocks = max(blocks, layout.size(type))
            else:
                packed = align_up(packed, layout.alignment(type)) + layout.size(type)
        return blocks + packed

    def to_json(self) -> dict[str, object]:
        return {
            "name": self.name,
            "stage": self.stage,
            "workgroup_size": list(self.workgroup_size) or None,
            "workgroup_size_ids": list(self.workgroup_size_ids) or None,
            "shared_memory": self.shared_memory,
            "descriptors": [descriptor.to_json() for descriptor in self.descriptors],
            "push_constants": self.push_constants and self.push_constants.to_json(),
            "spec_constants": [constant.to_json() for constant in self.spec_constants],
            "inputs": [varying.to_json() for varying in self.inputs],
            "outputs": [varying.to_json() for varying in self.outputs],
        }

    def declaration(self) -> dict[str, object]:
        """All that equality looks at."""
        return self.to_json() | {
            "shared_memory": None,
            # Aliases of a binding may have no names to be sorted by.
            "descriptors": sorted([str(one.declaration()) for one in self.descriptors]),
            "spec_constants": [constant.declaration() for constant in self.spec_constants],
        }

    def __eq__(self, other: object) -> bool:
        return isinstance(other, EntryPoint) and self.declaration() == other.declaration()

    def __reduce__(self) -> tuple[object, ...]:
        return EntryPoint, (self.shader,)

    def __repr__(self) -> str:
        return f"<EntryPoint {self.stage} {self.name}>"
