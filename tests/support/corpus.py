"""Real modules to test on. Each is built when it is first asked for, and then kept."""

import csv
import functools
import hashlib
import os
import subprocess
import sys

from support.folders import CACHE, ROOT, download_lock, require_micromamba, shared, unavailable
from support.tools import PACKAGES, glslang, run_tool


class CorpusModule:
    """A row of corpus/modules/index.tsv. `kind` is "glsl", "spvasm" or "spv"."""

    def __init__(self, row):
        self.name = row["path"]
        self.path = shared("corpus/modules") / self.name
        self.kind = row["kind"]
        self.env = row["env"]
        self.stage = row["stage"]
        self.instructions = int(row["instructions"])
        self.build_flags = row["build_flags"].split()
        self.spirv_val_flags = row["spirv_val_flags"].split()

    def __repr__(self):
        return self.name

    def binary(self):
        """The module as the Khronos tools build it."""
        source = self.path.read_bytes()
        if self.kind == "spv":
            return source
        key = hashlib.sha256(repr((self.name, self.build_flags, PACKAGES)).encode() + source)
        cached = CACHE / "corpus" / f"{key.hexdigest()[:24]}.spv"
        if not cached.exists():
            cached.parent.mkdir(parents=True, exist_ok=True)
            partial = cached.with_suffix(f".{os.getpid()}")
            partial.write_bytes(self._build())
            partial.replace(cached)
        return cached.read_bytes()

    def _build(self):
        if self.kind == "glsl":
            return glslang(*self.build_flags, self.path.name, cwd=self.path.parent)
        return run_tool("spirv-as", *self.build_flags, "-o", "-", self.path).stdout


@functools.cache
def corpus_modules():
    with shared("corpus/modules/index.tsv").open(newline="") as index:
        return tuple(CorpusModule(row) for row in csv.DictReader(index, delimiter="\t"))


@functools.cache
def ggml_shaders():
    """The paths of llama.cpp's compute shaders."""
    folder = CACHE / "ggml"
    with download_lock():
        if not folder.is_dir():
            require_micromamba("llama.cpp's shaders")
            partial = folder.with_suffix(".partial")
            command = [sys.executable, ROOT / "scripts/ggml_shaders.py", partial]
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            if done.returncode:
                unavailable(f"llama.cpp's shaders could not be fetched:\n{done.stderr}")
            partial.replace(folder)
    return tuple(sorted(folder.glob("*.spv")))
