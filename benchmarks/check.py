"""One `spinir check` of the ggml set against ten devices, against spirv-val reading it once.

python benchmarks/check.py [STEP]      on every STEP-th module of the ggml set

Our times are those of the whole command, with Python's start and the reading of the profiles.
spirv-val's is its CPU time less its process starts.
"""

import subprocess
import sys
import time

from peers import cpu_seconds, ggml_shaders, instruction_count, peer_seconds

import spinir
from spinir.interface.needs import Needs
from support import shared

SPINIR = [sys.executable, "-c", "import sys, spinir.cli.main as m; sys.exit(m.main())"]


def command_seconds(arguments):
    """The least wall time of two runs."""
    times = []
    for _ in range(2):
        start = time.perf_counter()
        done = subprocess.run([*SPINIR, *arguments], stdout=subprocess.DEVNULL, check=False)
        times.append(time.perf_counter() - start)
        assert done.returncode in (0, 1), "a module was not checked"
    return min(times)


def main():
    paths = ggml_shaders()[:: int(sys.argv[1]) if sys.argv[1:] else 1]
    devices = sorted(shared("corpus/profiles").glob("v*.json"))
    modules = [path.read_bytes() for path in paths]
    count = sum(map(instruction_count, modules))
    print("compiled" if spinir.COMPILED else "interpreted")
    print(f"{len(paths)} modules, {count} instructions, {len(devices)} devices")
    theirs = peer_seconds("spirv-val", ["--target-env", "vulkan1.3"], paths)
    print(f"  {'spirv-val':32}{theirs:6.2f} s")
    check = ["check", *paths, *[f"--profile={device}" for device in devices]]
    for flags in (["-j1"], ["-j1", "--json"], []):
        ours = command_seconds(check + flags)
        print(f"  {' '.join(['spinir check', *flags]):32}{ours:6.2f} s: {theirs / ours:.1f}x")
    seconds = cpu_seconds(lambda: all(Needs(data) for data in modules))
    print(f"finding the needed capabilities: {seconds / count * 1e9:.0f} ns an instruction")


if __name__ == "__main__":
    main()
