"""A stage's inputs and outputs as plain arrays of numbers, each in a buffer of rows.

A struct or block is split into its members. In an array of structs, the array goes to each member:
`Light lights[2]` with a `vec3 color` gives the attribute `lights.color`, with rows of 2x3 floats.
"""

from typing import Final, final

from spinir.nir import cfg, derefs, modes, op, opcode, types
from spinir.nir import decorations as deco
from spinir.nir.builder import Builder
from spinir.nir.decorations import Decoration
from spinir.nir.ir import Instr, Shader, Variable
from spinir.nir.types import Type
from spinir.passes import synthetic

# GLSL's names for built-ins are "gl_" and SPIR-V's, but for these.
_GLSL_NAMES: Final = {
    "PrimitiveId": "PrimitiveID",
    "SampleId": "SampleID",
    "DrawIndex": "DrawID",
    "FragStencilRefEXT": "FragStencilRefARB",
    "PrimitiveShadingRateKHR": "PrimitiveShadingRateEXT",
    "ShadingRateKHR": "ShadingRateEXT",
}


def builtin_name(builtin: str) -> str:
    return "gl_" + _GLSL_NAMES.get(builtin, builtin)


@final
class Attribute:
    """`lengths` are those of the arrays around `type`, which is a scalar, a vector or a matrix."""

    def __init__(
        self,
        name: str,
        type: Type,
        lengths: list[int],
        location: int,
        decorations: list[Decoration],
    ) -> None:
        self.builtin = deco.text(decorations, "BuiltIn")
        self.name = builtin_name(self.builtin) if self.builtin else name
        self.declared_name = name
        self.type = type
        self.location = -1 if self.builtin else location
        self.component = deco.number(decorations, "Component", 0)
        self.blend_index = deco.number(decorations, "Index", 0)
        self.per_vertex = deco.has(decorations, "PerVertexKHR")  # its first index picks the row
        self.lengths = lengths[1:] if self.per_vertex else lengths
        self.perspective = not deco.has(decorations, "NoPerspective")
        self.flat = type.base != types.FLOAT or deco.has(decorations, "Flat")
        self.used = False
        self.place = (-1, -1)  # of its buffer

    @property
    def row_type(self) -> Type:
        row = self.type
        for length in reversed(self.lengths):
            row = synthetic.packed_array(row, length)
        return row


def is_attribute(deref: Instr) -> bool:
    return deref.op.kind == opcode.DEREF and deref.mode in (modes.SHADER_IN, modes.SHADER_OUT)


@final
class Attributes:
    """Those of a flat shader."""

    def __init__(self, shader: Shader) -> None:
        self.inputs: list[Attribute] = []
        self.outputs: list[Attribute] = []
        self._by_path: dict[tuple[Variable, tuple[int, ...]], Attribute] = {}
        for variable in shader.variables:
            if variable.mode is modes.SHADER_IN or variable.mode is modes.SHADER_OUT:
                decorations = variable.decorations
                self._split(variable, (), variable.name, variable.type, [], -1, decorations)
        for instr in cfg.instructions(shader.main):
            if instr.op.kind == opcode.INTRINSIC and instr.arity and is_attribute(instr.a):
                self.reached_by(instr.a).used = True

    def _split(
        self,
        variable: Variable,
        path: tuple[int, ...],
        name: str,
        type: Type,
        lengths: list[int],
        location: int,
        decorations: list[Decoration],
    ) -> int:
        """Add the attributes of a variable or member, and return the location that follows it."""
        location = deco.number(decorations, "Location", location)
        if type.kind == types.ARRAY:
            lengths = lengths + [type.length]
            end = self._split(variable, path, name, type.element, lengths, location, decorations)
            return location + (end - location) * type.length
        if type.kind == types.STRUCT:
            inherited = [each for each in decorations if each.name != "Location"]
            for index, member in enumerate(type.members):
                full = f"{name}.{member.name}" if name and member.name else member.name
                own = member.decorations + inherited
                location = self._split(
                    variable, (*path, index), full, member.type, lengths, location, own
                )
            return location
        attribute = self._by_path[variable, path] = Attribute(
            name, type, lengths, location, decorations
        )
        is_input = variable.mode is modes.SHADER_IN
        side = self.inputs if is_input else self.outputs
        attribute.place = (synthetic.INPUT_SET if is_input else synthetic.OUTPUT_SET, len(side))
        side.append(attribute)
        shape = type.shape
        return location + shape.columns * (2 if shape.bits * shape.components > 128 else 1)

    def reached_by(self, deref: Instr) -> Attribute:
        steps = derefs.chain(deref)
        path = tuple([step.imm for step in steps if step.op is op.deref_struct])
        return self._by_path[steps[0].var, path]


def part_of_row(b: Builder, buffer: Variable, row: Instr, steps: list[Instr]) -> Instr:
    """Follow these deref_array steps inside one row. An index out of range reaches no other row."""
    inside = [
        b.ult(step.b, b.int_like(step.a.type.length, step.b))
        for step in steps
        if not step.b.is_const or step.b.imm >= step.a.type.length
    ]
    deref = synthetic.item_of(b, buffer, synthetic.nowhere_unless(b, inside, row))
    for step in steps:
        deref = b.deref_array(deref, step.b)
    return deref


def array_steps(deref: Instr) -> list[Instr]:
    return [step for step in derefs.chain(deref) if step.op is op.deref_array]
