"""Runs the original SPIR-V on the system's Vulkan driver."""
