"""Rewrites image and texture ops as arithmetic on buffers, for what is bound in one dispatch."""
