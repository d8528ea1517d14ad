"""Which subgroup operations a profile has in a stage, and under which of their two spellings."""

from typing import Final

from spinir.interface.stage_rules import stage_bit
from spinir.nir import decorations, modes
from spinir.nir.ir import Shader
from spinir.passes.lower_subgroups import apply_options
from spinir.passes.subgroups import moves
from spinir.passes.subgroups.rebuild import TYPED, Abilities, rebuild
from spinir.profiles import Profile
from spinir.spirv import grammar
from spinir.spirv.versions import SPIRV_1_3, SPIRV_1_5

# The forms of `passes.subgroups.plan` that each capability brings.
_CORE: Final = {
    "GroupNonUniform": "lane size elect",
    "GroupNonUniformVote": "vote_any vote_all vote_ieq vote_feq vote_bool_eq",
    "GroupNonUniformBallot": """ballot masks inverse_ballot bit_extract find_bit bit_count
        bit_count_scan read read_first""",
    "GroupNonUniformArithmetic": "reduce boolean_reduce",
    "GroupNonUniformClustered": "clustered_reduce boolean_reduce",
    "GroupNonUniformShuffle": "shuffle shuffle_xor",
    "GroupNonUniformShuffleRelative": "relative_shuffle",
    "GroupNonUniformQuad": "quad",
    "GroupNonUniformRotateKHR": "rotate",
    "QuadControlKHR": "quad_vote",
}
_KHR: Final = {
    "SubgroupVoteKHR": "vote_any vote_all vote_bool_eq",
    "SubgroupBallotKHR": "lane size ballot masks read dynamic_read read_first",
}
_SUCCESSORS: Final = {
    "SubgroupVoteKHR": "GroupNonUniformVote",
    "SubgroupBallotKHR": "GroupNonUniformBallot",
}
_FORMS: Final = _CORE | _KHR


def has_feature(profile: Profile, feature: str) -> bool:
    """A profile that is built by hand has no rules but its capabilities."""
    return profile.device is None or profile.device.offers_any([feature])


def lower_subgroups_for(shader: Shader, profile: Profile) -> bool:
    """Also leaves the shader with the capabilities from which the writer picks each spelling."""
    chosen = _capabilities(shader, profile)
    shader.capabilities = [name for name in shader.capabilities if name not in _FORMS] + chosen
    abilities = Abilities([form for name in chosen for form in _FORMS[name].split()])
    _refine(abilities, chosen, shader, profile)
    apply_options(abilities, shader.options)
    return rebuild(shader, abilities)


def _capabilities(shader: Shader, profile: Profile) -> list[str]:
    bits = [stage_bit(model) for model in shader.stage.models[:1]]
    has_core = profile.accepts_version(SPIRV_1_3) and all(
        has_feature(profile, f"subgroupSupportedStages={bit}") for bit in bits
    )
    chosen = [name for name in _CORE if has_core and name in profile.capabilities]
    if shader.stage is not modes.FRAGMENT and shader.stage is not modes.COMPUTE:
        if not has_feature(profile, "subgroupQuadOperationsInAllStages"):
            chosen = [name for name in chosen if name != "GroupNonUniformQuad"]
    declared = grammar.implied_capabilities(shader.capabilities)
    for name, successor in _SUCCESSORS.items():
        info = grammar.enumerant_named("Capability", name)
        assert info is not None
        if name in profile.capabilities and info.extensions[0] in profile.extensions:
            if successor not in chosen or (name in declared and successor not in declared):
                chosen = [other for other in chosen if other != successor] + [name]
            elif name == "SubgroupBallotKHR" and name in declared:
                chosen.append(name)  # for reads of a lane that is no constant
    return chosen


def _refine(abilities: Abilities, chosen: list[str], shader: Shader, profile: Profile) -> None:
    """The rules that hang on a feature, the version or the stage."""
    forms = abilities.forms
    forms |= {"fixed_shuffle_xor", "int64_reduce"}  # which are no more than their plain forms
    if "shuffle" in forms and "SubgroupBallotKHR" not in chosen:
        forms.add("boolean_shuffle")
    if shader.spirv_version >= SPIRV_1_5 and has_feature(profile, "subgroupBroadcastDynamicId"):
        forms |= {"dynamic_read"} if "read" in forms else set()
        forms |= {"dynamic_quad_broadcast"} if "quad" in forms else set()
    forms.add("fixed_quad_lanes")
    if "rotate" in forms and has_feature(profile, "shaderSubgroupRotateClustered"):
        forms.add("clustered_rotate")
    if "SPV_AMD_shader_ballot" in shader.extensions and "reduce" not in forms:
        if "GroupNonUniformArithmetic" not in shader.capabilities:
            forms.add("reduce")  # the shader has AMD's reductions, and so has the device
    if not has_feature(profile, "shaderSubgroupExtendedTypes"):
        forms.discard("int64_reduce")
        abilities.no_narrow.update(TYPED)
        abilities.no_wide.update(TYPED)
    if "SubgroupBallotKHR" in chosen:  # whose reads take only 32-bit scalars
        for excluded in (abilities.no_vectors, abilities.no_narrow, abilities.no_wide):
            excluded.update(moves.READS)
    if shader.stage is modes.FRAGMENT and profile.device is not None:
        # Vulkan promises that helper invocations take part in quad operations, but in no others.
        if not decorations.has(shader.execution_modes, "MaximallyReconvergesKHR"):
            abilities.untouchable = {"quad", "quad_vote"}
