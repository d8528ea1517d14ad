"""Reads a decl_var or decl_param line, turning Mesa's fields back into decorations."""

from __future__ import annotations

from typing import Final

from spinir.nir import modes, system_values
from spinir.nir.decorations import Decoration, has
from spinir.nir.ir import Variable
from spinir.nir.text import spelling
from spinir.nir.text.terms import Terms
from spinir.nir.text.tokens import Tokens

_WORDS: Final = spelling.QUALIFIERS | spelling.INTERPOLATIONS | spelling.MEMORY_QUALIFIERS
_BUILTINS: Final = {slot: builtin for builtin, slot in spelling.BUILTIN_SLOTS.items()} | {
    value.name: value.builtin
    for value in (*system_values.BY_BUILTIN.values(), system_values.OPENGL_BASE_VERTEX)
}


def read_variable(terms: Terms, scope: dict[str, Variable]) -> Variable:
    """Read what follows the keyword, and enter the variable under the token that names it."""
    tokens = terms.tokens
    mode = modes.FUNCTION_TEMP
    decorations: list[Decoration] = []
    while tokens.next not in terms.structs:
        if tokens.next in _WORDS:
            decorations.append(Decoration(_WORDS[tokens.take()], []))
        elif tokens.next in modes.MODES:
            mode = terms.mode()
        elif not (tokens.accept(spelling.NO_INTERPOLATION) or tokens.accept("none")):
            break
    type = terms.data_type()
    token = tokens.name_token("the variable's name")
    if token in scope:
        raise tokens.error_before("this name is declared twice")
    variable = scope[token] = Variable(tokens.decode(token), type, mode)
    if tokens.accept("("):
        decorations += _place(tokens)
        tokens.expect(")")
    rest = terms.bracketed()
    if has(rest, "BuiltIn"):  # a second name for the system value
        decorations = [each for each in decorations if each.name != "BuiltIn"]
    variable.decorations = decorations + rest
    if tokens.accept("="):
        variable.initializer = terms.constant(type)
    return variable


def _place(tokens: Tokens) -> list[Decoration]:
    if tokens.accept("~"):
        tokens.expect("0")
        tokens.expect(",")
        descriptor_set = Decoration("DescriptorSet", [tokens.natural("a descriptor set")])
        tokens.expect(",")
        return [descriptor_set, Decoration("Binding", [tokens.natural("a binding")])]
    if tokens.next in _BUILTINS:
        place = [Decoration("BuiltIn", [_BUILTINS[tokens.take()]])]
    else:
        place = _location(tokens)
    while tokens.accept(","):
        tokens.expect("0")
    return place


def _location(tokens: Tokens) -> list[Decoration]:
    slot = tokens.next.rstrip("0123456789")
    digits = tokens.next[len(slot) :]
    if slot not in spelling.NUMBERED_SLOTS or not 0 < len(digits) <= 10:
        slots = [f"{name}0" for name in spelling.NUMBERED_SLOTS]
        raise tokens.unknown("a system value, a slot or ~0", [*slots, *_BUILTINS])
    tokens.take()
    place = [Decoration("Location", [int(digits)])]
    if tokens.accept("."):
        first = "xyzw".find(tokens.name_token("components"))
        if first < 0:
            raise tokens.error_before("the components must be a run of xyzw")
        if first:
            place.append(Decoration("Component", [first]))
    return place
