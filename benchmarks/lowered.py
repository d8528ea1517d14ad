"""Time the kernels on the system's Vulkan driver: as glslang writes them, optimised, and lowered.

Lowered is for a device with ballots and shuffles alone, and no narrow integers. Every result is
checked against NumPy, and compared with the plain kernel's.
"""

import argparse
import runpy
import statistics
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import peers

import spinir
from spinir.backends.vulkan.device import VulkanDevice, resident
from support.lowering import with_subgroups
from support.running import glsl

WORKLOADS = runpy.run_path(str(Path(__file__).with_name("kernels") / "workloads.py"))["WORKLOADS"]
PROFILE = with_subgroups("Ballot", "Shuffle", lacking=["Int8", "Int16", "DotProduct"])


def variants(plain):
    shader = spinir.load(plain)
    spinir.optimize(shader)
    optimised = spinir.to_spirv(shader)
    spinir.lower(shader, PROFILE, optimize=True)
    return [plain, optimised, spinir.to_spirv(shader)]


def measure(device, work, modules, rounds):
    """The least time of each module, in turns, and whether each gave the first one's bytes."""
    with ExitStack() as stack:
        runs, results = [], []
        for module in modules:
            buffers = {binding: array.copy() for binding, array in work.buffers.items()}
            kernel = spinir.compile(module, device=device)
            runs.append(stack.enter_context(resident(kernel, work.groups, buffers, work.push)))
            runs[-1].dispatch()
            runs[-1].download()
            work.check(buffers)
            results.append(b"".join([array.tobytes() for array in buffers.values()]))
        times = [[run.dispatch_with_timestamps() for run in runs] for _ in range(rounds)]
    return np.min(times, axis=0), [result == results[0] for result in results]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(WORKLOADS), metavar="KERNEL")
    parser.add_argument("--lavapipe", action="store_true", help="in place of the system's driver")
    parser.add_argument("--size", choices=["small", "large"], default="large")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    if arguments.lavapipe:
        peers.use_lavapipe(512)
    device = VulkanDevice(robust=False)
    print(
        f"{device.driver.name}\n{'':12}  plain ms  optimised  lowered (time, as a share of plain)"
    )
    shares = []
    for name in arguments.names:
        work = WORKLOADS[name](arguments.size)
        modules = variants(glsl(work.source.read_text()))
        times, is_same = measure(device, work, modules, arguments.rounds)
        shares.append(times[1] / times[0])
        notes = ["rewritten"] * (modules[1] != modules[2])
        notes += [
            f"{what} bits differ"
            for what, same in zip(["optimised", "lowered"], is_same[1:], strict=True)
            if not same
        ]
        row = f"{1e3 * times[0]:10.3f}{shares[-1]:11.3f}{times[2] / times[0]:9.3f}"
        print(f"{name:12}{row}  {', '.join(notes)}", flush=True)
    print(f"{'geomean':22}{statistics.geometric_mean(shares):11.3f}")


if __name__ == "__main__":
    main()
