"""Replaces a kind of type wherever memory holds it, however deep in structs and arrays."""

from __future__ import annotations

from collections.abc import Callable
from typing import final

from spinir.nir import cfg, constants, op, opcode, types
from spinir.nir.constants import Constant
from spinir.nir.ir import Shader
from spinir.nir.modes import Mode
from spinir.nir.types import Member, Type


def retype(
    shader: Shader, replace: Callable[[Type], Type], within: list[Mode] | None = None
) -> None:
    """Pass each type that is no struct or array through `replace`, in variables and derefs.

    `within` limits this to some modes. The caller must change the loads and stores to match.
    An integer constant that gets another width keeps its bits. Any other of a replaced type
    becomes zeros, or, if it is made of one part, an array filled with that.
    """
    mapping = _Mapping(replace)
    variables = shader.variables.copy()
    for function in shader.functions:
        variables += function.locals
        for instr in cfg.instructions(function):
            if instr.op.kind == opcode.DEREF and (within is None or instr.mode in within):
                instr.type = mapping.type(instr.type)
    for variable in variables:
        if within is not None and variable.mode not in within:
            continue
        variable.type = mapping.type(variable.type)
        if variable.initializer is not None:
            variable.initializer = mapping.constant(variable.initializer)


@final
class _Mapping:
    def __init__(self, replace: Callable[[Type], Type]) -> None:
        self._replace = replace
        self._known: dict[Type, Type] = {}

    def type(self, old: Type) -> Type:
        if old not in self._known:
            self._known[old] = self._rebuilt(old) if old.is_aggregate else self._replace(old)
        return self._known[old]

    def _rebuilt(self, old: Type) -> Type:
        if old.kind == types.ARRAY:
            element = self.type(old.element)
            if element is old.element:
                return old
            return types.array(element, old.length, 0, old.symbolic_length)
        if all(self.type(member.type) is member.type for member in old.members):
            return old
        members = [Member(member.name, self.type(member.type), []) for member in old.members]
        return types.struct(old.name, members, old.decorations)

    def constant(self, old: Constant) -> Constant:
        type = self.type(old.type)
        if type is old.type:
            return old
        if old.type.kind == types.SCALAR:
            return constants.expression(type, op.u2u[type.shape.bits], [old])
        if old.kind != constants.COMPOSITE and old.kind != constants.SPLAT:
            return constants.null(type)
        parts = [self.constant(part) for part in old.parts]
        keeps_parts = old.type.is_aggregate or old.type.kind == types.VECTOR
        return constants.composite(type, parts, old.kind if keeps_parts else constants.SPLAT)
