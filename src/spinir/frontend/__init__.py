"""SPIR-V to NIR. `module` is the way in, and each other file takes a family of instructions."""
