"""Rewriting a shader for a device. `lower` is the way in."""
