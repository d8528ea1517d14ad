"""Every way to build each form of subgroup operation, and the choice of the cheapest.

A form is what a device has or lacks as a whole: an op, a family of them, or an op on certain
operands. Some are only facts, such as `alone`: that a subgroup has one lane.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Final, final

from spinir.nir import op
from spinir.nir.builder import Builder
from spinir.nir.ir import Instr
from spinir.nir.opcode import Op
from spinir.passes.subgroups import ballots, moves, scans
from spinir.passes.subgroups.subgroup import Subgroup

Build = Callable[[Builder, Instr, Subgroup], Instr]


@final
class Way:
    """`build` makes any of `forms` from `needs`, at a rough `cost` beside theirs."""

    def __init__(self, forms: str, needs: str, cost: int, build: Build) -> None:
        self.forms = forms.split()
        self.needs = needs.split()
        self.cost = cost
        self.build = build


_EQUALS: Final = "vote_ieq vote_feq vote_bool_eq"
_READS: Final = "read dynamic_read"
_SHUFFLES: Final = (
    "shuffle_xor relative_shuffle rotate clustered_rotate quad dynamic_quad_broadcast"
)
_REDUCTIONS: Final = "reduce clustered_reduce int64_reduce"

# fmt: off
_WAYS: Final = [
    Way("size", "known_size", 1, lambda b, i, group: group.count(b)),
    Way("lane", "alone", 1, lambda b, i, group: b.imm_int(0)),
    Way("elect", "lane ballot find_bit", 1, ballots.elect),
    Way("vote_any vote_all", "trivial_votes", 1, moves.own_value),
    Way("vote_any", "ballot", 2, ballots.any_from_ballot),
    Way("vote_any", "reduce boolean_reduce", 1, ballots.any_from_reduce),
    Way("vote_all", "vote_any", 1, ballots.all_from_any),
    Way("quad_vote", "clustered_reduce", 1, ballots.quad_vote),
    Way(_EQUALS, "trivial_votes", 1, ballots.equal_alone),
    Way(_EQUALS, "read_first vote_all", 1, ballots.equal_to_first),
    Way("vote_bool_eq", "vote_any vote_all", 2, ballots.all_or_none),
    Way("vote_ieq", "vote_bool_eq", 100, ballots.equal_in_each_bit),
    Way("vote_feq", "vote_ieq vote_all", 20, ballots.equal_as_integers),

    Way("ballot", "alone", 1, ballots.ballot_alone),
    Way("ballot", "reduce masks", 1, ballots.ballot_from_reduce),
    Way("ballot", "vote_any lane size", 100, ballots.ballot_from_votes),
    Way("masks", "lane size", 2, ballots.mask),
    Way("inverse_ballot", "bit_extract lane", 1, ballots.inverse_ballot),
    Way("bit_extract", "size", 2, ballots.extract),
    Way("find_bit", "size", 2, ballots.find_bit),
    Way("bit_count", "size", 2, ballots.count_bits),
    Way("bit_count_scan", "lane", 4, ballots.count_bits),
    Way("bit_count_scan", "mbcnt_amd bit_extract lane", 1, ballots.count_with_mbcnt),

    Way(f"{_READS} read_first shuffle boolean_shuffle", "alone", 1, moves.own_value),
    Way("read_first", "dynamic_read ballot find_bit", 1, moves.from_read),
    Way(_READS, "shuffle", 1, moves.from_shuffle),
    Way(_READS, "reduce lane", 2, moves.from_reduce),
    Way(_SHUFFLES, "shuffle lane size", 1, moves.from_shuffle),
    Way("dynamic_quad_broadcast", "quad fixed_quad_lanes", 1, moves.from_fixed_quad_lanes),
    Way("fixed_shuffle_xor", "swizzle_amd", 1, moves.from_swizzle_amd),
    Way("shuffle", "dynamic_read ballot find_bit", 60, moves.from_each_lane),
    Way("shuffle", "ballot bit_extract", 100, moves.from_ballots),
    Way("boolean_shuffle", "ballot bit_extract find_bit lane size", 1, moves.from_ballots),

    Way(_REDUCTIONS, "shuffle ballot find_bit masks lane size", 20, scans.from_shuffles),
    Way(_REDUCTIONS, "dynamic_read ballot find_bit bit_extract lane", 60, scans.from_each_lane),
    Way("boolean_reduce", "ballot bit_count lane", 2, scans.from_ballots),
]

FORM_OF: Final[dict[Op, str]] = {kind: form for form, kinds in {
    "size": [op.load_subgroup_size],
    "lane": [op.load_subgroup_invocation],
    "elect": [op.elect],
    "vote_any": [op.vote_any],
    "vote_all": [op.vote_all],
    "vote_ieq": [op.vote_ieq],
    "vote_feq": [op.vote_feq],
    "quad_vote": [op.quad_vote_all, op.quad_vote_any],
    "ballot": [op.ballot],
    "masks": [op.load_subgroup_eq_mask, op.load_subgroup_ge_mask, op.load_subgroup_gt_mask,
        op.load_subgroup_le_mask, op.load_subgroup_lt_mask],
    "inverse_ballot": [op.inverse_ballot],
    "bit_extract": [op.ballot_bitfield_extract],
    "find_bit": [op.ballot_find_lsb, op.ballot_find_msb],
    "bit_count": [op.ballot_bit_count_reduce],
    "bit_count_scan": [op.ballot_bit_count_inclusive, op.ballot_bit_count_exclusive],
    "read": [op.read_invocation],
    "read_first": [op.read_first_invocation],
    "shuffle": [op.shuffle],
    "shuffle_xor": [op.shuffle_xor],
    "relative_shuffle": [op.shuffle_up, op.shuffle_down],
    "rotate": [op.rotate],
    "quad": [op.quad_broadcast, *moves.QUAD_SWAPS],
    "reduce": scans.SCANS,
}.items() for kind in kinds}
# fmt: on

FORMS: Final = frozenset([form for way in _WAYS for form in way.forms])
_NATIVE_COSTS: Final = {"reduce": 12, "clustered_reduce": 12}  # and 1 for the rest


def forms_of(instr: Instr) -> list[str]:
    """All that a device must have to run this instruction, with the narrowest form first."""
    kind = instr.op
    form = FORM_OF[kind]
    if kind is op.vote_ieq and instr.a.shape.bits == 1 and instr.a.shape.components == 1:
        return ["vote_bool_eq"]
    if instr.attr("cluster_size"):
        form = f"clustered_{form}"
    elif kind is op.read_invocation or kind is op.quad_broadcast:
        if not instr.b.is_const and instr.b.op is not op.load_spec_const:
            form = "dynamic_read" if kind is op.read_invocation else "dynamic_quad_broadcast"
    forms = [form]
    if kind is op.shuffle_xor and instr.b.is_const and instr.b.imm < 32:
        forms.insert(0, "fixed_shuffle_xor")
    if kind in scans.SCANS:
        if instr.shape.bits == 1:
            forms.insert(0, "boolean_reduce")
        elif instr.shape.bits == 64 and instr.str_attr("reduction_op")[0] != "f":
            forms.insert(0, "int64_reduce")
    elif instr.shape.bits == 1 and (kind in moves.SHUFFLES or kind in moves.READS):
        forms.insert(0, "boolean_shuffle")
    return forms


def plan(native: Iterable[str]) -> dict[str, Way]:
    """The cheapest way to each form that can be built. None leads back to its own form."""
    costs = {form: _NATIVE_COSTS.get(form, 1) for form in native}
    chosen: dict[str, Way] = {}
    is_settled = False
    while not is_settled:
        is_settled = True
        for way in _WAYS:
            if all(need in costs for need in way.needs):
                cost = way.cost + sum([costs[need] for need in way.needs])
                for form in way.forms:
                    if form not in costs or (form in chosen and cost < costs[form]):
                        costs[form], chosen[form], is_settled = cost, way, False
    return chosen
