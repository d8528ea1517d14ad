"""Profiles that lack chosen things, and modules lowered for them."""

import spinir
from spinir.profiles import resolve
from spinir.profiles.device import Device, Facts
from support.tools import spirv_val

EVERYTHING = resolve("all")
_FAMILIES = "Vote Ballot Arithmetic Clustered Shuffle ShuffleRelative Quad RotateKHR".split()
CORE = {f"GroupNonUniform{name}" for name in _FAMILIES}
KHR = {"SubgroupBallotKHR", "SubgroupVoteKHR"}
AMD = {name for name in EVERYTHING.extensions if "_AMD_" in name} | {"Groups"}


def without(*names, options=None):
    profile = spinir.Profile(extensions=EVERYTHING.extensions - set(names), options=options)
    profile.capabilities = EVERYTHING.capabilities - set(names)  # so that none is implied again
    return profile


def with_subgroups(*kept, lacking=()):
    """Of the subgroup capabilities, only these and the basic one."""
    kept = {name if name in KHR else f"GroupNonUniform{name}" for name in kept}
    return without(*(CORE | KHR | AMD) - kept, *lacking)


def device(minor, offers):
    """What Vulkan 1.x guarantees, and these features."""
    facts = Facts()
    facts.state_text(offers)
    facts.add_guarantees(minor)
    return Device(facts).profile("the device")


# Each can express every subgroup operation, and does so in other ways than the rest.
SUBGROUP_PROFILES = {
    "ballot-shuffle": with_subgroups("Ballot", "Shuffle"),
    "ballot": with_subgroups("Ballot"),
    "arithmetic": with_subgroups("Arithmetic"),
    "khr": with_subgroups(*KHR),
    "core": without(*KHR, *AMD),
}
NO_NARROW = without("Int8", "Int16")


def lowered(source, profile, *, optimize=True, env=None, **options):
    """What `spinir opt --profile` writes, which has been seen to pass `check` and spirv-val."""
    shaders = spinir.load_all(source, **options)
    for shader in shaders:
        if optimize:
            spinir.optimize(shader)
        spinir.lower(shader, profile, optimize=optimize)
        spinir.validate(shader)
    module = spinir.to_spirv(*shaders)
    assert spinir.check(module, profile) == []
    assert spirv_val(module, "--target-env", env or "vulkan1.3") == ""
    return module
