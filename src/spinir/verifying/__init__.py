"""Runs a shader before and after a change, on the same generated inputs."""
