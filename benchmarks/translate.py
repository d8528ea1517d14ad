"""Translation: `spinir.load` against spirv-val, its growth with size, and spirv2nir's start-up.

python benchmarks/translate.py [ggml [STEP] | growth | start]      STEP thins out the ggml set
"""

import os
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

from peers import cpu_seconds, ggml_shaders, instruction_count, peer_seconds

import spinir
from support import ROOT, spirv_as
from support.modules import GROWING

SIZES = (10_000, 100_000, 1_000_000)


def against_validator(paths):
    modules = [path.read_bytes() for path in paths]
    count = sum(map(instruction_count, modules))

    def load_all():
        for data in modules:
            spinir.load(data)

    ours = cpu_seconds(load_all)
    theirs = peer_seconds("spirv-val", ["--target-env", "vulkan1.3"], paths)
    print(f"{len(modules)} modules, {count} instructions")
    print(f"  spirv-val    {theirs / count * 1e9:6.0f} ns an instruction")
    print(f"  spinir.load  {ours / count * 1e9:6.0f} ns an instruction: {theirs / ours:.1f}x")


def growth():
    print(f"{'time and memory an instruction':31}", *[f"{size:17,}" for size in SIZES])
    for make in GROWING:
        print(f"  {make.__name__:29}", *[cost_of(make(size)) for size in SIZES])


def cost_of(data):
    count = instruction_count(data)
    seconds = cpu_seconds(lambda: spinir.load_all(data), repeats=2)
    tracemalloc.start()
    spinir.load_all(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{seconds / count * 1e9:7.0f} ns {peak / count:4.0f} B"


def wall_seconds(command):
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    times = []
    for _ in range(30):
        start = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=environment)
        times.append(time.perf_counter() - start)
    return sorted(times)[len(times) // 2]


def start_up():
    small = ROOT / "build" / "saxpy.spv"
    small.parent.mkdir(exist_ok=True)
    small.write_bytes(spirv_as((ROOT / "examples" / "saxpy.spvasm").read_text()))
    script = Path(sys.executable).with_name("spirv2nir")
    if not script.exists():
        print("spirv2nir is not installed beside this Python, so its start-up is not timed")
        return
    bare, ours = wall_seconds([sys.executable, "-c", "pass"]), wall_seconds([script, small])
    print(f"python -c pass {bare * 1e3:.1f} ms, spirv2nir {ours * 1e3:.1f} ms: {ours / bare:.1f}x")


if __name__ == "__main__":
    print("compiled" if spinir.COMPILED else "interpreted")
    part = sys.argv[1] if sys.argv[1:] else ""
    if part in ("", "ggml"):
        against_validator(ggml_shaders()[:: int(sys.argv[2]) if sys.argv[2:] else 1])
    if part in ("", "growth"):
        growth()
    if part in ("", "start"):
        start_up()
