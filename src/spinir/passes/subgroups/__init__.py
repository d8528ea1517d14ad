"""The ways to build each subgroup operation from others. `lower_subgroups` is the way in."""
