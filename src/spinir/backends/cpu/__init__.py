"""The SIMD JIT. docs/jit.md explains how it works."""
