"""Turns a vertex or fragment shader into a compute shader with an invocation for each row."""
