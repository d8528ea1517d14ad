"""Rewrite subgroup operations until each has a form and a type that the device takes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Final, final

from spinir.nir import op, system_values
from spinir.nir.builder import Builder
from spinir.nir.ir import Instr, Shader
from spinir.nir.opcode import Op
from spinir.nir.rewrite import rewrite
from spinir.passes.lower_system_values import lower_builtins
from spinir.passes.subgroups import moves, scans
from spinir.passes.subgroups.plan import FORM_OF, forms_of, plan
from spinir.passes.subgroups.subgroup import Subgroup, as_words, by_words

TYPED: Final = [*moves.READS, *moves.SHUFFLES, *scans.SCANS, op.vote_ieq, op.vote_feq]


@final
class Abilities:
    """What a device can do with subgroups: the `forms` of `plan`, on all types but as stated."""

    def __init__(self, forms: Iterable[str]) -> None:
        self.forms = set(forms)
        self.group = Subgroup(0)
        self.untouchable: set[str] = set()  # forms that it lacks, and that must not be built
        self.no_vectors: set[Op] = set()
        self.no_narrow: set[Op] = set()  # 8 or 16 bits
        self.no_wide: set[Op] = set()  # 64 bits

    def set_size(self, group: Subgroup) -> None:
        self.group = group
        if group.size:
            self.forms = (self.forms - {"size"}) | {"known_size"}
        if group.size == 1:
            self.forms |= {"alone", "trivial_votes"}


def rebuild(shader: Shader, abilities: Abilities) -> bool:
    """What cannot be built from the device's forms is left as it is."""
    ways = plan(abilities.forms)
    for form in abilities.untouchable:
        ways.pop(form, None)

    def lower(b: Builder, instr: Instr) -> Instr | None:
        for form in forms_of(instr):
            if form in ways:
                return ways[form].build(b, instr, abilities.group)
        return _retyped(b, instr, abilities) if instr.op in TYPED else None

    rebuilt = [
        value.builtin
        for value in system_values.BY_BUILTIN.values()
        if FORM_OF.get(value.op) in ways
    ]
    progress = lower_builtins(shader, rebuilt)
    while rewrite(shader, list(FORM_OF), lower):  # again, for the operations that were added
        progress = True
    return progress


def _retyped(b: Builder, instr: Instr, abilities: Abilities) -> Instr | None:
    kind, shape = instr.op, instr.a.shape
    is_vote = kind is op.vote_ieq or kind is op.vote_feq

    def apply(value: Instr) -> Instr:
        return b.emit(
            kind, [value] + instr.srcs[1:], None, instr.attrs if instr.has_attrs else None
        )

    is_narrow = shape.bits in (8, 16) and kind in abilities.no_narrow
    if kind in scans.SCANS:
        if is_narrow:
            is_float = instr.str_attr("reduction_op")[0] == "f"
            family = op.f2f if is_float else op.i2i if scans.is_signed(instr) else op.u2u
            wide = scans.at_32_bits(b, instr, b.resize(family, instr.a, 32))
            return b.resize(family, wide, shape.bits)
    elif kind is op.vote_feq:
        if is_narrow:
            return apply(b.resize(op.f2f, instr.a, 32))
    elif is_narrow or (shape.bits == 64 and kind in abilities.no_wide):
        if is_vote:
            return b.fold(op.iand, [apply(word) for word in as_words(b, instr.a)])
        return by_words(b, instr.a, apply)
    if shape.components > 1 and kind in abilities.no_vectors:
        parts = [apply(part) for part in b.channels(instr.a)]
        return b.fold(op.iand, parts) if is_vote else b.vec(parts)
    return None
