"""What the benchmarks share: their inputs, and the tools that they are measured against."""

import ctypes
import os
import resource
import subprocess
import sys
import tempfile
import time
from array import array
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

from support import ggml_shaders, spirv_as, tools_folder
from support.tools import lavapipe_environment

EMPTY_MODULE = """
OpCapability Shader
OpCapability Linkage
OpMemoryModel Logical GLSL450
"""

__all__ = ["cpu_seconds", "ggml_shaders", "instruction_count", "peer_seconds", "use_lavapipe"]


def tools_on_path():
    os.environ["PATH"] = f"{tools_folder() / 'bin'}{os.pathsep}{os.environ['PATH']}"


def use_lavapipe(vector_bits):
    """Make it the Vulkan driver of this process, and put glslang on PATH."""
    os.environ.update(lavapipe_environment(), LP_NATIVE_VECTOR_WIDTH=str(vector_bits))
    os.environ["MESA_SHADER_CACHE_DISABLE"] = "true"
    tools_on_path()
    ctypes.CDLL(str(tools_folder() / "lib/libvulkan.so.1"))


def instruction_count(data):
    words, at, count = array("I", data), 5, 0
    while at < len(words):
        at += words[at] >> 16
        count += 1
    return count


def cpu_seconds(work, repeats=3):
    """The least CPU time that a call takes."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def _children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def peer_seconds(tool, flags, paths):
    """The CPU time of one run of a tool for each path, less that of as many on an empty module."""
    command = [tools_folder() / "bin" / tool, *flags]
    total = 0.0
    with tempfile.TemporaryDirectory() as scratch:
        empty = Path(scratch, "empty.spv")
        empty.write_bytes(spirv_as(EMPTY_MODULE))
        for path in paths:
            for each, sign in ((path, 1), (empty, -1)):
                start = _children_seconds()
                subprocess.run([*command, each], capture_output=True, check=False)
                total += sign * (_children_seconds() - start)
    return total
