"""Finds the faults that only show on another GPU, by running a shader with checks built in."""
