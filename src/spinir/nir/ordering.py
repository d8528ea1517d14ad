"""The const indices that order an atomic or a barrier, from SPIR-V's numbers.

A scope, or the whole of `mem_semantics`, may be a `Constant` that hangs on specialisation.
"""

from typing import Final

from spinir.errors import InvalidShader
from spinir.nir import ir
from spinir.nir.constants import Constant
from spinir.nir.ir import Attrs

_SCOPE_INDICES: Final = ("execution_scope", "memory_scope", "make_available", "make_visible")
_SPELLED: Final[dict[int, Attrs]] = {}  # the few semantics that have been met


def indices(scope: str | Constant, semantics: int | Constant) -> Attrs:
    attrs: Attrs = {"memory_scope": scope}
    _add_semantics(attrs, semantics)
    return attrs


def _add_semantics(attrs: Attrs, semantics: int | Constant) -> None:
    if isinstance(semantics, Constant):
        attrs["mem_semantics"] = semantics
        return
    known = semantics & 0xFFFF
    if known not in _SPELLED:
        _SPELLED[known] = _spell(known)
    attrs.update(_SPELLED[known])


def _spell(semantics: int) -> Attrs:
    attrs: Attrs = {}
    for index, names in (("mem_semantics", ir.SEMANTICS), ("mem_modes", ir.SEMANTICS_MODES)):
        words = "|".join([name for bit, name in names.items() if semantics & bit])
        if words:
            attrs[index] = words
    return attrs


def settle(attrs: Attrs, index: str, known: Constant) -> None:
    """Spell out a scope or semantics that specialising has just made known."""
    if index in _SCOPE_INDICES:
        if known.bits >= len(ir.SCOPES):
            raise InvalidShader(f"specialising makes a scope {known.bits}, and there is none such")
        attrs[index] = ir.SCOPES[known.bits]
    elif index == "mem_semantics":
        del attrs[index]
        _add_semantics(attrs, known.bits)
    elif index == "unequal_semantics":
        attrs[index] = known.bits
