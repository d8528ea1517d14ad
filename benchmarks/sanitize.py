"""A fully checked run against lavapipe's unchecked one, side by side, and the shadows' size.

    python benchmarks/sanitize.py [--set SET] [--subgroup-size N] [NAME...]

Ours includes making the shadows, copying what is written and reading the log. lavapipe has its data
resident, both cores and 512-bit vectors. Neither side's compiling is counted.
"""

import argparse
import statistics

from kernels.sets import SETS, workload
from peers import use_lavapipe

import spinir
from jit import copies, seconds
from spinir.backends.vulkan.device import resident
from spinir.sanitizer.device import SanitizingDevice
from spinir.sanitizer.instrument.shader import Options

ROUNDS = 3
LAVAPIPE_BITS = 512


def measure(name, subgroup_size):
    """The two median times, and the shadows as a multiple of the written buffers."""
    work = their_work = workload(name, "large", subgroup_size)
    if work.spec:
        their_work = workload(name, "large", LAVAPIPE_BITS // 32)
    runs = []
    device = SanitizingDevice(runs.append, Options(robust=True), in_place=False)
    kernel = spinir.compile(work.source, device=device, subgroup_size=subgroup_size, spec=work.spec)
    rival = spinir.compile(their_work.source, device="vulkan", spec=their_work.spec)
    kernel.dispatch(work.groups, work.buffers, work.push)
    shadows = runs[0].shadow_bytes / sum(each.nbytes for each in runs[0].results.values())
    ours, theirs = [], []
    with resident(rival, their_work.groups, copies(their_work), their_work.push) as driver:
        for _ in range(ROUNDS):
            runs.clear()
            driver.upload()
            theirs.append(driver.dispatch())
            ours.append(seconds(lambda: kernel.dispatch(work.groups, work.buffers, work.push)))
    results = copies(work)
    for ((_, binding), _), data in runs[0].results.items():
        results[binding].reshape(-1).view("u1")[:] = data
    work.check(results)
    return statistics.median(theirs), statistics.median(ours), shadows, len(runs[0].reports)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*")
    parser.add_argument("--set", choices=SETS, default="kernels")
    parser.add_argument("--subgroup-size", type=int, default=32)
    options = parser.parse_args()
    use_lavapipe(LAVAPIPE_BITS)
    print(f"{'ms':20}{'lavapipe':>10}{'checked':>10}{'cost':>8}{'shadows':>9}{'findings':>10}")
    costs = []
    for name in options.names or SETS[options.set]:
        theirs, ours, shadows, findings = measure(name, options.subgroup_size)
        costs.append(ours / theirs)
        times = f"{theirs * 1e3:10.1f}{ours * 1e3:10.1f}"
        print(f"{name:20}{times}{costs[-1]:7.2f}x{shadows:8.1f}x{findings:10}", flush=True)
    print(f"{'geometric mean':40}{statistics.geometric_mean(costs):7.2f}x")


if __name__ == "__main__":
    main()
