"""What glslang and spirv-opt make of a shader, kept on disk: each takes 0.1 s to start."""

import hashlib
import os
import threading

from support.folders import CACHE
from support.tools import PACKAGES, glslang, run_tool


def _kept(folder, key, make):
    digest = hashlib.sha256(repr((*key, PACKAGES)).encode()).hexdigest()
    cached = CACHE / folder / f"{digest[:24]}.spv"
    if not cached.exists():
        cached.parent.mkdir(parents=True, exist_ok=True)
        partial = cached.with_suffix(f".{os.getpid()}.{threading.get_ident()}")
        partial.write_bytes(make())
        partial.replace(cached)
    return cached.read_bytes()


def compiled(source, *flags):
    """GLSL as a module for Vulkan 1.3: a compute shader, unless the flags say otherwise."""
    arguments = ("--stdin", "-S", "comp", "-V", "--target-env", "vulkan1.3", *flags)
    return _kept("glsl", (source, flags), lambda: glslang(*arguments, input=source.encode()))


def compute_shader(source, *, optimized=False):
    """GLSL as a module for Vulkan 1.1. `optimized` is what `spirv-opt -O` makes of that."""

    def make():
        if optimized:
            flags = ("-O", "--preserve-spec-constants", "--preserve-bindings", "-o", "-", "-")
            return run_tool("spirv-opt", *flags, input=compute_shader(source)).stdout
        return glslang("--target-env", "vulkan1.1", "--stdin", "-S", "comp", input=source.encode())

    return _kept("programs", (source, optimized), make)
