"""A SPIR-V to NIR shader compiler."""
