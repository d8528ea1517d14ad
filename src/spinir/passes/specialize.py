"""Give specialisation constants their values, and recompute all that hangs on them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Final, SupportsFloat, SupportsIndex, final

from spinir.errors import BindingError, InvalidShader, printable
from spinir.limits import Compiling
from spinir.nir import constants, floats, op, opcode, ordering, types
from spinir.nir.arithmetic import mask, saturated, signed
from spinir.nir.constants import Constant
from spinir.nir.decorations import Decoration, Operand
from spinir.nir.ir import Attrs, Block, If, Instr, Node, Shader, Variable
from spinir.nir.types import Member, Shape, Type

_BUILT_FROM_OTHERS: Final = (types.ARRAY, types.STRUCT, types.POINTER, types.OPAQUE)


def specialize(
    shader: Shader,
    values: Mapping[int | str, SupportsFloat] | None = None,
    *,
    freeze_all: bool = False,
) -> bool:
    """Set and freeze specialisation constants; with `freeze_all`, the rest keep their defaults."""
    chosen = chosen_values(shader, values or {})
    if freeze_all:
        for constant in shader.spec_constants:
            chosen.setdefault(constant, constants.literal(constant.type, constant.bits))
    if chosen:
        shader.spec_constants = [each for each in shader.spec_constants if each not in chosen]
        with Compiling():
            _Substitution(chosen).shader(shader)
    return bool(chosen)


def fix_matrix_lengths(shader: Shader, length_of: Callable[[Type], int]) -> None:
    """Compute the constants that hang on how a device spreads its cooperative matrices."""
    substitution = _Substitution({})
    substitution.matrix_length = length_of
    with Compiling():
        substitution.shader(shader)


def chosen_values(
    shader: Shader, values: Mapping[int | str, SupportsFloat]
) -> dict[Constant, Constant]:
    """The literal that each specialisation constant in `values` is to become.

    Hosts give one table of ids to many shaders, so as in Vulkan an id may match nothing. A name
    that does, or a table that sets nothing at all, is taken for a slip.
    """
    chosen: dict[Constant, Constant] = {}
    unmatched: list[int | str] = []
    for key, value in values.items():
        found = [each for each in shader.spec_constants if key in (each.spec_id, each.name or None)]
        if not found:
            unmatched.append(key)
        for constant in found:
            chosen[constant] = constants.literal(constant.type, _bits(constant, value))
    for key in unmatched:
        if isinstance(key, str) or not chosen:
            known = ", ".join([_label(each) for each in shader.spec_constants]) or "none"
            raise BindingError(
                f"there is no specialisation constant {key!r}; the shader has {known}"
            )
    return chosen


def _label(constant: Constant) -> str:
    name = printable(constant.name)
    return f"{constant.spec_id} ({name})" if name else str(constant.spec_id)


def _bits(constant: Constant, value: SupportsFloat) -> int:
    try:
        bits = _encode(constant.type, value)
    except (TypeError, ValueError, OverflowError):
        bits = None
    if bits is None:
        what = f"specialisation constant {_label(constant)} has type {constant.type.name}"
        raise BindingError(f"{what}, which cannot hold {value!r}")
    return bits


def _encode(type: Type, value: SupportsFloat) -> int | None:
    width, number = type.shape.bits, float(value)
    if type.base & types.ANY_FLOAT:
        format = floats.format_of(type.base, width)
        bits = format.encode(number)
        overflows = not format.is_finite(bits) and number - number == 0.0
        return None if overflows else bits
    whole = value.__index__() if isinstance(value, SupportsIndex) else int(number)
    fits = number.is_integer() and whole == saturated(width, whole, type.base == types.INT)
    return whole & mask(width) if fits else None


def _count(constant: Constant, what: str) -> int:
    width = constant.type.shape.bits
    count = signed(width, constant.bits) if constant.type.base == types.INT else constant.bits
    if count < 1 and not constant.symbolic:
        raise InvalidShader(f"specialising makes {what} {count}, but it must be at least 1")
    return max(count, 0)


@final
class _Substitution:
    """Maps constants and types to their new selves. One that is not affected stays itself."""

    def __init__(self, chosen: dict[Constant, Constant]) -> None:
        self.constants = chosen
        self.types: dict[Type, Type] = {}
        self.matrix_length: Callable[[Type], int] | None = None

    def shader(self, shader: Shader) -> None:
        shader.workgroup_size = [self.constant(size) for size in shader.workgroup_size]
        for size in shader.workgroup_size:
            _count(size, "a side of the workgroup")
        shader.execution_modes = self.decorations(shader.execution_modes)
        self.variables(shader.variables)
        for function in shader.functions:
            self.variables(function.params + function.locals)
            function.return_type = self.type(function.return_type)
            self.nodes(function.body)

    def variables(self, variables: list[Variable]) -> None:
        for variable in variables:
            variable.type = self.type(variable.type)
            variable.decorations = self.decorations(variable.decorations)
            if variable.initializer is not None:
                variable.initializer = self.constant(variable.initializer)

    def nodes(self, nodes: list[Node]) -> None:
        for node in nodes:
            if isinstance(node, Block):
                for instr in node.instrs:
                    self.instr(instr)
            elif isinstance(node, If):
                self.nodes(node.then_list)
                self.nodes(node.else_list)
            else:
                self.nodes(node.body)
                self.nodes(node.continue_list)

    def instr(self, instr: Instr) -> None:
        if instr.shape.opaque is not None:
            instr.shape = self.type(instr.shape.opaque).shape
        if instr.op.kind == opcode.DEREF:
            instr.type = self.type(instr.type)
        if instr.has_attrs:
            instr.attrs = self.attrs(instr.attrs)
        if instr.op is op.load_spec_const and instr.shape.opaque is None:
            if not instr.constant.symbolic:
                instr.imm = instr.constant.packed()
                instr.op = op.load_const
                instr.has_attrs = False

    def attrs(self, attrs: Attrs) -> Attrs:
        mapped = attrs.copy()
        for name, value in attrs.items():
            if isinstance(value, Type):
                mapped[name] = self.type(value)
            elif isinstance(value, Constant):
                constant = mapped[name] = self.constant(value)
                if not constant.symbolic:
                    ordering.settle(mapped, name, constant)
        return mapped

    def decorations(self, decorations: list[Decoration]) -> list[Decoration]:
        return [
            Decoration(each.name, [self.operand(operand) for operand in each.operands])
            for each in decorations
        ]

    def operand(self, operand: Operand) -> Operand:
        return self.constant(operand) if isinstance(operand, Constant) else operand

    def constant(self, old: Constant) -> Constant:
        if old not in self.constants:
            self.constants[old] = self._new_constant(old)
        return self.constants[old]

    def _new_constant(self, old: Constant) -> Constant:
        type = self.type(old.type)
        if old.kind == constants.SIZE_OF:
            return self._new_size(old, self.type(old.subject))
        if old.kind not in (constants.EXPRESSION, constants.COMPOSITE, constants.SPLAT):
            return old if type is old.type else Constant(old.kind, type)
        parts = [self.constant(part) for part in old.parts]
        if type is old.type and parts == old.parts:
            return old
        if old.kind == constants.EXPRESSION:
            new = constants.expression(type, old.op, parts)
        elif old.kind == constants.COMPOSITE and type.kind == types.ARRAY:
            padding = [constants.null(type.element)] * (type.length - len(parts))
            new = constants.composite(type, parts[: type.length] + padding)
        else:
            new = constants.composite(type, parts, old.kind)
        new.name = old.name
        return new

    def _new_size(self, old: Constant, subject: Type) -> Constant:
        if self.matrix_length is not None and subject.name == types.COOPMAT:
            return constants.literal(old.type, self.matrix_length(subject))
        return old if subject is old.subject else constants.size_of(old.type, subject)

    def type(self, old: Type) -> Type:
        if old.kind <= types.MATRIX:
            return old
        if old not in self.types:
            seen: set[Type] = set()
            if self._is_affected(old, seen):
                self._rebuild(old)
            else:
                self.types.update({each: each for each in seen})
        return self.types[old]

    def _is_affected(self, type: Type, seen: set[Type]) -> bool:
        """A search, since a struct may point at itself."""
        if type in self.types:
            return self.types[type] is not type
        if type in seen or type.kind not in _BUILT_FROM_OTHERS:
            seen.add(type)
            return False
        seen.add(type)
        for constant in _constants_in(type):
            if self.constant(constant) is not constant:
                return True
        for index in range(type.length if type.kind == types.STRUCT else 1):
            if self._is_affected(type.part(index), seen):
                return True
        return False

    def _rebuild(self, old: Type) -> None:
        new = self.types[old] = Type(old.kind, old.shape, old.name)
        new.length, new.stride, new.depth = old.length, old.stride, old.depth
        new.decorations = self.decorations(old.decorations)
        if old.kind == types.STRUCT:
            new.members = [
                Member(each.name, self.type(each.type), self.decorations(each.decorations))
                for each in old.members
            ]
            return
        new.element = self.type(old.element)
        if old.kind == types.POINTER:
            new.mode = old.mode
        elif old.kind == types.OPAQUE:
            new.parameters = [self.constant(parameter) for parameter in old.parameters]
            new.shape = Shape(0, 1, 1, new)
        elif old.symbolic_length is not None:
            length = self.constant(old.symbolic_length)
            if length.bits == old.symbolic_length.bits == 0 and not length.symbolic:
                new.length = 1  # shipped shaders have such defaults, and drivers accept them
            else:
                new.length = _count(length, "the length of an array")
            new.symbolic_length = length if length.symbolic else None


def _constants_in(type: Type) -> list[Constant]:
    found = type.parameters.copy() if type.kind == types.OPAQUE else []
    if type.symbolic_length is not None:
        found.append(type.symbolic_length)
    decorations = type.decorations.copy()
    for member in type.members if type.kind == types.STRUCT else []:
        decorations += member.decorations
    for decoration in decorations:
        found += [each for each in decoration.operands if isinstance(each, Constant)]
    return found
