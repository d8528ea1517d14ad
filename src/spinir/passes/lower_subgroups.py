"""Build subgroup operations from simpler ones, under Mesa's options."""

from __future__ import annotations

from typing import Final

from spinir.errors import Error
from spinir.limits import MAX_SUBGROUP_SIZE
from spinir.nir.ir import Shader
from spinir.passes.subgroups import moves
from spinir.passes.subgroups.plan import FORMS
from spinir.passes.subgroups.rebuild import TYPED, Abilities, rebuild
from spinir.passes.subgroups.subgroup import Subgroup

# The forms that each switch takes away, and the facts that it adds.
_SWITCHES: Final = {
    "lower_subgroup_masks": "masks",
    "lower_elect": "elect",
    "lower_inverse_ballot": "inverse_ballot",
    "lower_vote": "vote_any vote_all",
    "lower_vote_trivial": "vote_any vote_all vote_ieq vote_feq vote_bool_eq +trivial_votes",
    "lower_vote_eq": "vote_ieq vote_feq vote_bool_eq",
    "lower_vote_ieq": "vote_ieq",
    "lower_vote_feq": "vote_feq",
    "lower_vote_bool_eq": "vote_bool_eq",
    "lower_quad_vote": "quad_vote",
    "lower_first_invocation_to_ballot": "",  # the first lane always comes from a ballot here
    "lower_read_first_invocation": "read_first",
    "lower_read_invocation_to_cond": "read dynamic_read",
    "lower_relative_shuffle": "shuffle_xor relative_shuffle",
    "lower_rotate_to_shuffle": "rotate clustered_rotate",
    "lower_rotate_clustered_to_shuffle": "clustered_rotate",
    "lower_quad": "quad dynamic_quad_broadcast",
    "lower_quad_broadcast_dynamic": "dynamic_quad_broadcast",
    "lower_quad_broadcast_dynamic_to_const": "dynamic_quad_broadcast +fixed_quad_lanes",
    "lower_shuffle": "shuffle",
    "lower_boolean_shuffle": "boolean_shuffle",
    "lower_reduce": "reduce clustered_reduce boolean_reduce",
    "lower_boolean_reduce": "boolean_reduce",
    "lower_shuffle_to_swizzle_amd": "fixed_shuffle_xor +swizzle_amd",
    "lower_ballot_bit_count_to_mbcnt_amd": "bit_count_scan +mbcnt_amd",
}
OPTIONS: Final = [
    "subgroup_size",
    "ballot_bit_size",
    "ballot_components",
    "lower_to_scalar",
    "lower_shuffle_to_32bit",
    *_SWITCHES,
]
_PRIMITIVES: Final = """
    lane ballot read dynamic_read shuffle boolean_shuffle
    reduce clustered_reduce boolean_reduce int64_reduce
""".split()


def lower_subgroups(shader: Shader, **options: int | None) -> bool:
    """Build the subgroup operations that the options name from those that they leave.

    Each option defaults to the entry of its name in `shader.options`.
    """
    given = {name: value for name, value in options.items() if value is not None}
    abilities = Abilities(FORMS)
    apply_options(abilities, shader.options | given)
    return rebuild(shader, abilities)


def lower_to_primitives(shader: Shader, subgroup_size: int) -> bool:
    """Leave only ballot, shuffle, read_invocation, reduce and the scans."""
    abilities = Abilities(_PRIMITIVES)
    abilities.set_size(Subgroup(subgroup_size))
    return rebuild(shader, abilities)


def apply_options(abilities: Abilities, options: dict[str, int]) -> None:
    size = options.get("subgroup_size", 0)
    ballot = options.get("ballot_bit_size", 0) * (options.get("ballot_components", 0) or 1)
    lanes = min(ballot or MAX_SUBGROUP_SIZE, MAX_SUBGROUP_SIZE)
    if lanes < 0 or lanes % 32:
        raise Error(f"error: a ballot must be made of 32-bit words, and cannot have {ballot} bits")
    if size and (size.bit_count() != 1 or not 0 < size <= lanes):
        raise Error(f"error: subgroup_size must be 0 or a power of two up to {lanes}, not {size}")
    abilities.set_size(Subgroup(size, lanes))
    for name, effects in _SWITCHES.items():
        for form in effects.split() if options.get(name) else []:
            if form.startswith("+"):
                abilities.forms.add(form[1:])
            else:
                abilities.forms.discard(form)
    if (size or lanes) > 64:
        abilities.forms.discard("mbcnt_amd")  # which counts in 64 bits
    if options.get("lower_to_scalar"):
        abilities.no_vectors.update(TYPED)
    if options.get("lower_shuffle_to_32bit"):
        abilities.no_wide.update(moves.SHUFFLES + moves.READS)
