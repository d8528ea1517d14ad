"""What the compiler benchmarks share: the inputs, and timing a peer less its process start."""

import resource
import subprocess
import sys
import tempfile
import time
from array import array
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

from support import ggml_shaders, spirv_as, tools_folder

EMPTY_MODULE = """
OpCapability Shader
OpCapability Linkage
OpMemoryModel Logical GLSL450
"""

__all__ = ["cpu_seconds", "ggml_shaders", "instruction_count", "peer_seconds"]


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
