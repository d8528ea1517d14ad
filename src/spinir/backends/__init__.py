"""The devices that run shaders, and the lowering and analysis that they share."""
