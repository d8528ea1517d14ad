"""Decorations and execution modes, kept under their SPIR-V names so that none is lost."""

from __future__ import annotations

from typing import final

from spinir.nir.constants import Constant

Operand = int | str | Constant


@final
class Decoration:
    """A name and its operands: numbers, constants, and strings, which also spell enumerants."""

    def __init__(self, name: str, operands: list[Operand]) -> None:
        self.name = name
        self.operands = operands

    def __repr__(self) -> str:
        return f"{self.name}({', '.join([repr(operand) for operand in self.operands])})"


def find(decorations: list[Decoration], name: str) -> Decoration | None:
    for decoration in decorations:
        if decoration.name == name:
            return decoration
    return None


def has(decorations: list[Decoration], name: str) -> bool:
    return find(decorations, name) is not None


def number(decorations: list[Decoration], name: str, default: int = -1) -> int:
    """The operand of a decoration such as Binding, Location or Offset."""
    found = find(decorations, name)
    if found is None or not found.operands:
        return default
    operand = found.operands[0]
    if isinstance(operand, Constant):
        return operand.bits
    return operand if isinstance(operand, int) else default


def text(decorations: list[Decoration], name: str) -> str:
    """The operand of a decoration such as BuiltIn, or the empty string."""
    found = find(decorations, name)
    if found is None or not found.operands:
        return ""
    operand = found.operands[0]
    return operand if isinstance(operand, str) else ""
