"""What vertex and fragment shaders share: rows, outputs, and the built-ins that a caller gives."""

from typing import Final, final

from spinir.nir import constants, modes, rewrite, system_values, types
from spinir.nir.builder import Builder
from spinir.nir.decorations import Decoration
from spinir.nir.ir import Instr, Node, Shader, Variable, block_at
from spinir.nir.types import Type
from spinir.passes import synthetic
from spinir.passes.lower_system_values import lower_system_values
from spinir.passes.stages.attributes import Attribute, Attributes, array_steps, part_of_row

WORKGROUP_SIZE: Final = 128

# The words of the parameters that every launch has.
PARAMETERS_PLACE: Final = (synthetic.STAGE_SET, 0)
ROWS: Final = 0
VIEW_INDEX: Final = 1

# The system values that may be among the inputs: their types, and their bits if they are not.
_HALF: Final = 0x3F00_0000
_SYSTEM_INPUTS: Final = {
    "VertexIndex": ("int", 0),
    "InstanceIndex": ("int", 0),
    "BaseVertex": ("int", 0),
    "BaseInstance": ("int", 0),
    "DrawIndex": ("int", 0),
    "FrontFacing": ("uint", 1),
    "PointCoord": ("vec2", _HALF),
    "SampleId": ("int", 0),
    "SamplePosition": ("vec2", _HALF),
    "SampleMask": ("int", 1),
    "ShadingRateKHR": ("int", 0),
    "FragSizeEXT": ("ivec2", 1),
    "FragInvocationCountEXT": ("int", 1),
    "FullyCoveredEXT": ("uint", 1),
}


def _system_input(builtin: str, binding: int) -> Attribute:
    type = types.NUMERIC_TYPES[_SYSTEM_INPUTS[builtin][0]]
    attribute = Attribute("", type, [], -1, [Decoration("BuiltIn", [builtin])])
    if builtin == "SampleMask":
        attribute.name = "gl_SampleMaskIn"
    attribute.place = (synthetic.SYSTEM_INPUT_SET, binding)
    return attribute


SYSTEM_INPUTS: Final = {
    system_values.BY_BUILTIN[builtin].op: _system_input(builtin, binding)
    for binding, builtin in enumerate(_SYSTEM_INPUTS)
}


@final
class Stage:
    """A shader on its way to being a compute shader. `given` names the system inputs with rows.

    `prologue` builds at the start of the shader, until `finish` is called.
    """

    def __init__(self, shader: Shader, given: frozenset[str]) -> None:
        self.attributes = Attributes(shader)
        lower_system_values(shader)
        self.shader = shader
        self.given = given
        self._buffers: dict[tuple[int, int], Variable] = {}
        self._head: list[Node] = []
        b = self.prologue = Builder(shader, shader.main)
        b.begin(self._head)
        first = b.imul(b.channel(b.load_workgroup_id(), 0), b.imm_int(WORKGROUP_SIZE))
        self.row = b.iadd(first, b.load_local_invocation_index())

    def buffer(self, name: str, row: Type, place: tuple[int, int], written: bool) -> Variable:
        if place not in self._buffers:
            mode = modes.SSBO if written else modes.UBO
            self._buffers[place] = synthetic.add_buffer(self.shader, name, row, place, mode)
        return self._buffers[place]

    def parameter(self, b: Builder, word: int) -> Instr:
        parameters = self.buffer("parameters", types.UINT_TYPE, PARAMETERS_PLACE, written=False)
        return b.load_deref(synthetic.item_of(b, parameters, b.imm_int(word)))

    def read(self, b: Builder, input: Attribute, row: Instr, steps: list[Instr]) -> Instr:
        buffer = self.buffer(input.name, input.row_type, input.place, written=False)
        return b.load_deref(part_of_row(b, buffer, row, steps))

    def access_output(self, b: Builder, instr: Instr) -> Instr:
        """Point a load or a store at this invocation's row."""
        output = self.attributes.reached_by(instr.a)
        buffer = self.buffer(output.name, output.row_type, output.place, written=True)
        instr.a = part_of_row(b, buffer, self.row, array_steps(instr.a))
        return instr

    def default(self, b: Builder, input: Attribute) -> Instr:
        return b.imm_ints([_SYSTEM_INPUTS[input.builtin][1]] * input.type.shape.components)

    def finish(self) -> None:
        shader, main = self.shader, self.shader.main
        self.prologue.instrs += block_at(main.body, 0).instrs
        main.body = self._head + main.body[1:]
        rewrite.remove_dead_derefs(main)
        interface = (modes.SHADER_IN, modes.SHADER_OUT)
        shader.variables = [each for each in shader.variables if each.mode not in interface]
        shader.stage = modes.COMPUTE
        shader.workgroup_size = [constants.uint(size) for size in (WORKGROUP_SIZE, 1, 1)]
