"""What glslang and spirv-opt make of a shader, kept on disk: each takes 0.1 s to start."""

import hashlib
import os
import threading

from support.folders import CACHE
from support.tools import PACKAGES, glslang, run_tool


def compute_shader(source, *, optimized=False):
    """GLSL as a module for Vulkan 1.1. `optimized` is what `spirv-opt -O` makes of that."""
    key = hashlib.sha256(repr((source, optimized, PACKAGES)).encode()).hexdigest()
    cached = CACHE / "programs" / f"{key[:24]}.spv"
    if not cached.exists():
        if optimized:
            flags = ("-O", "--preserve-spec-constants", "--preserve-bindings", "-o", "-", "-")
            module = run_tool("spirv-opt", *flags, input=compute_shader(source)).stdout
        else:
            flags = ("--target-env", "vulkan1.1", "--stdin", "-S", "comp")
            module = glslang(*flags, input=source.encode())
        cached.parent.mkdir(parents=True, exist_ok=True)
        partial = cached.with_suffix(f".{os.getpid()}.{threading.get_ident()}")
        partial.write_bytes(module)
        partial.replace(cached)
    return cached.read_bytes()
