"""A shader's global variables and specialisation constants, and those that shaders share."""

from __future__ import annotations

from typing import Final, final

from spinir.nir import constants, decorations, modes, types
from spinir.nir.constants import Constant
from spinir.nir.decorations import Decoration
from spinir.nir.ir import Shader, Variable
from spinir.nir.types import Type
from spinir.spirv import opcodes as spv
from spinir.writer import declare, decorate, numbers
from spinir.writer.output import V1_4, Declared, Output
from spinir.writer.section import Section

# To list one of these in an entry point is to use it, and then the host must provide for it.
_RESOURCES: Final = (modes.UNIFORM, modes.IMAGE, modes.UBO, modes.SSBO, modes.PUSH_CONST)
_LISTED_IF_USED: Final = (*_RESOURCES, modes.SHARED, modes.SHADER_TEMP, modes.CONSTANT)


@final
class Place:
    """An OpVariable."""

    def __init__(self, id: int, type: Declared) -> None:
        self.id = id
        self.type = type
        self.is_used = False


def declare_variable(out: Output, section: Section, variable: Variable) -> Place:
    type = _pointer_to(out, variable)
    initializer = _initializer(out, variable, type)
    id = out.new_id()
    opcode = spv.OpUntypedVariableKHR if type.is_untyped else spv.OpVariable
    section.put(opcode, type.id, id, type.storage_class, initializer)
    out.name(id, variable.name)
    for decoration in variable.decorations:
        if decoration.name != "CounterBuffer":
            decorate.apply(out, id, decoration)
    if variable.mode is modes.CONSTANT and out.version >= V1_4:
        decorate.mark(out, id, "NonWritable")
    return Place(id, type)


def _pointer_to(out: Output, variable: Variable) -> Declared:
    """A variable that is just so many bytes, such as a heap, has no type in SPIR-V."""
    type = variable.type
    is_bytes = type.is_runtime_array and type.stride == 1
    return declare.pointer_into(out, variable.mode, types.VOID_TYPE if is_bytes else type)


def _initializer(out: Output, variable: Variable, type: Declared) -> int:
    value = variable.initializer
    if value is None or value.kind == constants.UNDEFINED:
        return -1
    if variable.mode is modes.SHARED and value.kind == constants.LITERAL and value.bits == 0:
        return numbers.once(out, spv.OpConstantNull, type.element, [])  # no other zero will do
    return declare.constant(out, value, type.element)


@final
class Globals:
    """Equal variables of different shaders become one: no invocation runs both shaders."""

    def __init__(self, out: Output, shader: Shader) -> None:
        self.out = out
        self.shader = shader
        self._places: dict[Variable, Place] = {}
        self._taken: dict[object, int] = {}  # how often this shader has had each key
        for constant in shader.spec_constants:
            self._declare_spec_constant(constant)
        for variable in shader.variables:
            if variable.mode is not modes.CONSTANT:  # which most often needs no variable
                self._place(variable)

    def _own(self, key: object) -> object:
        """Two equal things of one shader stay two."""
        self._taken[key] = self._taken.get(key, 0) + 1
        return key, self._taken[key]

    def _declare_spec_constant(self, constant: Constant) -> None:
        out = self.out
        if out.shares:
            key = self._own((constant.spec_id, constant.name, constant.type, constant.bits))
            if key not in out.ids:
                out.ids[key] = numbers.scalar(out, constant)
            out.scalars[constant] = out.ids[key]
        else:
            numbers.scalar(out, constant)

    def use(self, variable: Variable) -> Place:
        place = self._place(variable)
        place.is_used = True
        return place

    def _place(self, variable: Variable) -> Place:
        place = self._places.get(variable)
        if place is None:
            place = self._shared(variable) if self.out.shares else self._declare(variable)
            self._places[variable] = place
        return place

    def _shared(self, variable: Variable) -> Place:
        out = self.out
        type = _pointer_to(out, variable)
        qualifiers = decorate.key(out, variable.decorations)
        key = self._own((variable.name, type, qualifiers, _initializer(out, variable, type)))
        if key not in out.ids:
            out.ids[key] = self._declare(variable).id
        return Place(out.ids[key], type)

    def _declare(self, variable: Variable) -> Place:
        counter = self._counter_of(variable)
        place = declare_variable(self.out, self.out.declarations, variable)
        if counter:
            decorate.link(self.out, place.id, "CounterBuffer", counter)
        return place

    def _counter_of(self, variable: Variable) -> int:
        """The buffer that HLSL paired with this one, which has to be declared first."""
        found = decorations.find(variable.decorations, "CounterBuffer")
        if found is not None:
            for other in self.shader.variables:
                if [other.descriptor_set, max(other.binding, 0)] == found.operands:
                    if other.mode is modes.SSBO and not decorations.has(
                        other.decorations, "CounterBuffer"
                    ):
                        return self._place(other).id
        return 0

    def builtin(self, name: str, type: Type) -> Place:
        """An input, which is added with this type if the shader does not have it."""
        for variable in self._places:
            if variable.builtin == name and variable.mode.storage_class == "Input":
                return self.use(variable)
        variable = Variable("", type, modes.SYSTEM_VALUE)
        variable.decorations.append(Decoration("BuiltIn", [name]))
        if (
            self.shader.stage is modes.FRAGMENT
            and variable.type.without_arrays().base == types.UINT
        ):
            variable.decorations.append(Decoration("Flat", []))
        return self.use(variable)

    def claim_unused(self, prologue: Section) -> None:
        """Beside other entry points, a resource is only known as this one's if it mentions it."""
        if not self.out.shares:
            return
        has_push_constants = False
        for variable, place in self._places.items():
            has_push_constants |= place.is_used and variable.mode is modes.PUSH_CONST
        for variable, place in self._places.items():
            if place.is_used or variable.mode not in _RESOURCES:
                continue
            if variable.mode is modes.PUSH_CONST:
                if has_push_constants:
                    continue  # an entry point may use only one block of them
                has_push_constants = True
            place.is_used = True
            if self.out.version < V1_4:  # whose OpEntryPoint cannot list it
                prologue.put(spv.OpAccessChain, place.type.id, self.out.new_id(), place.id)

    def interface(self) -> list[int]:
        """What OpEntryPoint lists."""
        ids: list[int] = []
        for variable, place in self._places.items():
            storage_class = place.type.storage_class
            if self.out.version < V1_4:
                is_listed = storage_class == declare.INPUT or storage_class == declare.OUTPUT
            else:
                is_listed = place.is_used or variable.mode not in _LISTED_IF_USED
            if is_listed:
                ids.append(place.id)
        return ids
