"""The commands on a folder of 20,000 files: their speed on every core, and their memory.

python benchmarks/batch.py [--files N] [COMMAND...]      nir, info, check or opt; all by default

The files are the ggml set, repeated. Times are wall times of the whole command. Memory is the
peak of its largest process, and is also taken for a tenth of the files, to show how it grows.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from itertools import cycle
from pathlib import Path

from peers import ggml_shaders

import spinir
from spinir.batching.schedule import cores

COMMANDS = {
    "nir": [],
    "info": [],
    "check": ["-p", "roadmap2022", "-p", "android2022"],
    "opt": ["-o", "out"],
}
# A process starts with the peak memory of its parent, so the command's parent must be a small one.
MEASURE = """
import os, sys, time
start = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
process = os.posix_spawn(sys.executable, sys.argv[1:], os.environ, file_actions=quiet)
peak = os.wait4(process, 0)[2].ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
print(time.perf_counter() - start, peak)
"""


def fill(folder, count):
    """A hundred files to a folder. Those that repeat are hard links, to spare the disk."""
    copies = {}
    for number, shader in zip(range(count), cycle(ggml_shaders())):
        path = folder / f"{number // 100:03}" / f"{number:05}.spv"
        path.parent.mkdir(parents=True, exist_ok=True)
        (shutil.copy if shader not in copies else os.link)(copies.get(shader, shader), path)
        copies[shader] = path
    return sum(path.stat().st_size for path in folder.rglob("*.spv"))


def measure(scratch, command, *arguments):
    """Seconds and megabytes."""
    shutil.rmtree(scratch / "out", ignore_errors=True)
    spinir_command = [sys.executable, "-m", "spinir", command, *COMMANDS[command], *arguments]
    done = subprocess.run(
        [sys.executable, "-S", "-c", MEASURE, *spinir_command],
        cwd=scratch,
        env=os.environ | {"PYTHONPATH": str(Path(spinir.__file__).resolve().parent.parent)},
        capture_output=True,
        text=True,
        check=True,
    )
    summary = done.stderr.splitlines()[-1]
    assert " 0 failed" in summary and "fault" not in summary, summary
    return map(float, done.stdout.split())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", nargs="*", default=list(COMMANDS))
    parser.add_argument("--files", type=int, default=20_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        size = fill(scratch / "all", arguments.files)
        fill(scratch / "tenth", arguments.files // 10)
        print("compiled" if spinir.COMPILED else "interpreted")
        print(f"{arguments.files} files, {size / 1e6:.0f} MB, {cores()} cores")
        for command in arguments.commands:
            _, little = measure(scratch, command, "tenth")
            alone, _ = measure(scratch, command, "all", "-j1")
            together, peak = measure(scratch, command, "all")
            print(
                f"  {command:6}-j1 {alone:6.2f} s, every core {together:6.2f} s: "
                f"{alone / together:.2f}x; {peak:.0f} MB, and {little:.0f} MB for a tenth"
            )


if __name__ == "__main__":
    main()
