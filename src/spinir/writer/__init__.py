"""NIR to SPIR-V. `module.to_spirv` is the way in."""
