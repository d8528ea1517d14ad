"""Spells names, types, constants and decorations, and collects the declarations that they need."""

from __future__ import annotations

import math
from typing import Final, final

from spinir.errors import printable
from spinir.nir import constants, floats, types
from spinir.nir.arithmetic import signed
from spinir.nir.constants import Constant
from spinir.nir.decorations import Decoration, Operand
from spinir.nir.ir import Attr, Function, Variable
from spinir.nir.text import spelling
from spinir.nir.types import Shape, Type

UNKNOWN: Final = "?"  # stands for what a broken shader uses but does not hold


def type_text(type: Type) -> str:
    """A type as NIR text spells it, such as `vec3`, `Item[stride=16]` or `uimage2D<R32ui>`."""
    return Names().type(type)


def is_word(text: str) -> bool:
    return text.isascii() and text.isidentifier()


def quoted(text: str) -> str:
    escaped = printable(text.replace("\\", "\\\\").replace('"', '\\"'))
    return f'"{escaped}"'


def name_text(name: str) -> str:
    return name if is_word(name) else quoted(name)


def string_text(text: str) -> str:
    """A string where a number, a boolean or a type could stand too."""
    if text in ("true", "false") or text in spelling.ALU_TYPES:
        return quoted(text)
    for word in text.split("|"):
        if not is_word(word):
            return quoted(text)
    return name_text(text) if text.partition("|")[0] in spelling.ALU_TYPES else text


def scalar_text(type: Type, bits: int) -> str:
    width = type.shape.bits
    if type.base == types.BOOL:
        return "true" if bits else "false"
    if type.base & types.ANY_INT:
        return str(signed(width, bits) if type.base == types.INT else bits)
    if type.kind == types.POINTER:
        return hex(bits)
    format = floats.format_of(type.base, width)
    value = format.decode(bits)
    if not math.isfinite(value):
        return hex(bits)
    short = float(f"{value:.7g}")
    return repr(short if format.encode(short) == bits else value)


@final
class Scope:
    """Gives out names that differ, by adding `#N` to one that is empty or taken."""

    def __init__(self, outer: Scope | None = None) -> None:
        self._outer = outer
        self._taken: set[str] = set()
        self._numbered: int = 0 if outer is None else outer._numbered

    def claim(self, text: str, force_number: bool = False) -> str:
        outer = self._outer
        if force_number or text in self._taken or (outer is not None and text in outer._taken):
            self._numbered += 1
            return f"{text}#{self._numbered - 1}"
        self._taken.add(text)
        return text

    def name(self, name: str) -> str:
        return self.claim(name_text(name)) if name else self.claim("", True)


def _has_parts(constant: Constant) -> bool:
    return constant.kind in (constants.EXPRESSION, constants.COMPOSITE, constants.SPLAT)


def _is_inline(constant: Constant) -> bool:
    """Whether a constant is small and plain enough to be written out wherever it is used."""
    if constant.name or constant.symbolic:
        return False
    return not _has_parts(constant) or constant.type.kind <= types.MATRIX


@final
class Names:
    """How one listing spells things. Using a struct or a constant adds its declaration."""

    def __init__(self) -> None:
        self.variables: dict[Variable, str] = {}
        self.functions: dict[Function, str] = {}
        self.members: dict[Type, list[str]] = {}
        self.spec_constants: list[Constant] = []  # in the order of their declarations
        self._declarations: list[str] = []
        self._types: dict[Type, str] = {}
        self._constants: dict[Constant, str] = {}
        self._shapes: dict[Shape, str] = {}
        self._type_scope = Scope()
        self._constant_scope = Scope()
        self._pointed_at: list[Type] = []
        self._pointer_depth = 0

    def declarations(self) -> str:
        """Each after all that it needs, but that a pointer may name a struct that comes later."""
        while self._pointed_at:
            self.type(self._pointed_at.pop())
        return "".join(self._declarations)

    # Types

    def shape(self, shape: Shape) -> str:
        if shape is types.SHAPE_32:
            return "32"
        text = self._shapes.get(shape)
        if text is None:
            opaque = shape.opaque
            text = self._shapes[shape] = repr(shape) if opaque is None else self.type(opaque)
        return text

    def type(self, type: Type) -> str:
        kind = type.kind
        if kind <= types.MATRIX:
            return type.name
        text = self._types.get(type)
        if text is None:
            text = self._types[type] = self._spell(type)
        if kind == types.STRUCT or kind == types.ARRAY:
            self._need(type.without_arrays())
        return text

    def _need(self, type: Type) -> None:
        if type.kind == types.STRUCT and type not in self.members:
            if self._pointer_depth:
                self._pointed_at.append(type)
            else:
                self._declare_struct(type)

    def _spell(self, type: Type) -> str:
        kind = type.kind
        if kind == types.STRUCT:
            name = type.name
            if not name:
                return self._type_scope.claim("struct", True)
            is_reserved = spelling.is_reserved_type_name(name)
            return self._type_scope.claim(quoted(name) if is_reserved else name_text(name))
        if kind == types.ARRAY:
            sizes: list[str] = []
            while type.kind == types.ARRAY:
                sizes.append(self._array_size(type))
                type = type.element
            return self.type(type) + "".join(sizes)
        if kind == types.POINTER:
            self._pointer_depth += 1
            pointee = self.type(type.element)
            self._pointer_depth -= 1
            stride = f", stride={type.stride}" if type.stride else ""
            return f"ptr<{type.mode.name}, {pointee}{stride}>"
        if kind == types.IMAGE or kind == types.SAMPLED_IMAGE:
            return _image_text(type)
        if kind == types.OPAQUE and (type.parameters or type.element.kind != types.VOID):
            parameters = [self.constant(each, types.UINT_TYPE) for each in type.parameters]
            return f"{type.name}<{', '.join([self.type(type.element), *parameters])}>"
        return type.name

    def _array_size(self, array: Type) -> str:
        items = [str(array.length)] if array.length else []
        symbolic = array.symbolic_length
        if symbolic is not None:
            items = [self._declared(symbolic)]
            if symbolic.bits != array.length:
                items.append(f"length={array.length}")
        if array.stride:
            items.append(f"stride={array.stride}")
        if array.decorations:
            items.append(f"decorated=[{self.decorations(array.decorations)}]")
        return f"[{', '.join(items)}]"

    def _declare_struct(self, struct: Type) -> None:
        scope = Scope()
        names = self.members[struct] = [scope.name(member.name) for member in struct.members]
        lines = [f"decl_type {self._types[struct]}{self.bracketed(struct.decorations)} {{\n"]
        for member, name in zip(struct.members, names, strict=True):
            decorations = self.bracketed(member.decorations)
            lines.append(f"    {self.type(member.type)} {name}{decorations}\n")
        lines.append("}\n")
        self._declarations.append("".join(lines))

    # Constants

    def constant(self, constant: Constant, expected: Type | None = None) -> str:
        """Its name or its value, and that after its type unless the context gives it."""
        if not _is_inline(constant):
            return self._declared(constant)
        type = self.type(constant.type)
        if expected is not None and type == self.type(expected):
            return self._value(constant)
        return f"({type}){self._value(constant)}"

    def _declared(self, root: Constant) -> str:
        # No recursion: an expression may be as deep as the module is long.
        pending = [(root, False)]
        while pending:
            constant, is_ready = pending.pop()
            if constant in self._constants:
                continue
            if is_ready or not _has_parts(constant):
                self._declare_constant(constant)
            else:
                pending.append((constant, True))
                pending += [(each, False) for each in constant.parts[::-1] if not _is_inline(each)]
        return self._constants[root]

    def _declare_constant(self, constant: Constant) -> None:
        type, value = self.type(constant.type), self._value(constant)
        name = self._constant_scope.name(constant.name)
        name = self._constants[constant] = "$" + name.removeprefix("#")
        self._declarations.append(f"decl_const {type} {name} = {value}\n")
        if constant.kind == constants.SPEC:
            self.spec_constants.append(constant)

    def _value(self, constant: Constant) -> str:
        kind, type = constant.kind, constant.type
        if kind == constants.LITERAL:
            return scalar_text(type, constant.bits)
        if kind == constants.SPEC:
            identity = f"id={constant.spec_id}, " if constant.spec_id >= 0 else ""
            return f"spec({identity}default={scalar_text(type, constant.bits)})"
        if kind == constants.EXPRESSION:
            operands = [self.constant(part, type) for part in constant.parts]
            return f"{constant.op.name}({', '.join(operands)})"
        if kind == constants.SIZE_OF:
            return f"sizeof({self.type(constant.subject)})"
        if kind == constants.ADDRESS:
            return f"address({constant.symbol})"
        if kind == constants.SPLAT:
            return f"splat({self.constant(constant.parts[0], type.element)})"
        if kind == constants.COMPOSITE:
            parts = [self.constant(part, type.part(i)) for i, part in enumerate(constant.parts)]
            return f"{{{', '.join(parts)}}}"
        return "null" if kind == constants.NULL else "undefined"

    # Decorations and const indices

    def operand(self, operand: Operand) -> str:
        if isinstance(operand, bool):  # first, since compiled code reads it as an int below
            return "true" if operand else "false"
        if isinstance(operand, str):
            return string_text(operand)
        if isinstance(operand, Constant):
            return self.constant(operand)
        return str(operand)

    def decorations(self, decorations: list[Decoration]) -> str:
        texts: list[str] = []
        for decoration in decorations:
            operands = ", ".join([self.operand(operand) for operand in decoration.operands])
            texts.append(name_text(decoration.name) + (f"({operands})" if operands else ""))
        return ", ".join(texts)

    def bracketed(self, decorations: list[Decoration] | None) -> str:
        return f" [{self.decorations(decorations)}]" if decorations else ""

    def attr(self, value: Attr) -> str:
        if isinstance(value, Function):
            return "&" + self.functions.get(value, UNKNOWN)
        if isinstance(value, Type):
            is_scalar = value.kind == types.SCALAR
            return spelling.alu_type_name(value) if is_scalar else f"<{self.type(value)}>"
        return self.operand(value)


def _image_text(type: Type) -> str:
    info, is_combined = type.image, type.kind == types.SAMPLED_IMAGE
    noun = "sampler" if is_combined else "texture" if info.sampled == 1 else "image"
    texel = type.element.element if is_combined else type.element
    extras = [] if info.format == "Unknown" else [name_text(info.format)]
    if info.depth:
        extras.append(f"depth={info.depth}")
    if info.sampled != (2 if noun == "image" else 1):
        extras.append(f"sampled={info.sampled}")
    if info.access:
        extras.append(f"access={name_text(info.access)}")
    name = spelling.image_name(texel, noun, info.dim, info.multisampled, info.arrayed)
    return f"{name}<{', '.join(extras)}>" if extras else name
