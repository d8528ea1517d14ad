"""The JIT against lavapipe, side by side on the same cores: running, compiling and dispatching.

    python benchmarks/jit.py [--set SET] [--cpu avx2] [--subgroup-size N] [--only PART] [NAME...]

lavapipe runs at the widest vectors that we are allowed, with its data resident and its shader cache
off. We run through `Kernel.dispatch`, with every check on. Both sides' results are checked.
Where a host picks constants for the subgroup size, each side gets those for its own.
"""

import argparse
import os
import statistics
import tempfile
from time import perf_counter

from kernels.sets import SETS, workload
from peers import use_lavapipe

import spinir
from spinir.backends.cpu.device import CpuDevice
from spinir.backends.vulkan.device import resident
from spinir.sources import read_source

ROUNDS = 7


def copies(work):
    return {binding: array.copy() for binding, array in work.buffers.items()}


def seconds(action):
    start = perf_counter()
    action()
    return perf_counter() - start


def vector_bits(options):
    return 256 if options.cpu == "avx2" else 512


class Contest:
    def __init__(self, name, size, options):
        self.work = self.their_work = workload(name, size, options.subgroup_size)
        if self.work.spec:
            self.their_work = workload(name, size, vector_bits(options) // 32)
        self.spirv = read_source(self.work.source).spirv
        self.device = CpuDevice(options.cpu)
        self.subgroup_size = options.subgroup_size

    def ours(self):
        return spinir.compile(
            self.spirv, device=self.device, subgroup_size=self.subgroup_size, spec=self.work.spec
        )

    def theirs(self, arrays):
        work = self.their_work
        kernel = spinir.compile(work.source, device="vulkan", spec=work.spec)
        return resident(kernel, work.groups, arrays, work.push)

    def run(self):
        """The median of runs in turns, each on fresh data."""
        work, kernel = self.work, self.ours()
        mine, their_arrays = copies(work), copies(work)
        ours, theirs = [], []
        with self.theirs(their_arrays) as rival:
            for _ in range(ROUNDS):
                rival.upload()
                theirs.append(rival.dispatch())
                for binding, array in work.buffers.items():
                    mine[binding][...] = array
                ours.append(seconds(lambda: kernel.dispatch(work.groups, mine, work.push)))
            rival.download()
        work.check(mine)
        work.check(their_arrays)
        return statistics.median(theirs), statistics.median(ours)

    def first(self):
        """From SPIR-V to the first result: lavapipe, and we with a cold and a warm cache."""
        work, rounds = self.work, []

        def from_scratch():
            arrays = copies(work)
            return seconds(lambda: self.ours().dispatch(work.groups, arrays, work.push))

        for _ in range(ROUNDS):
            with self.theirs(copies(work)) as rival:
                theirs = rival.compile_seconds + rival.dispatch()
            with tempfile.TemporaryDirectory() as os.environ["SPINIR_JIT_CACHE"]:
                rounds.append((theirs, from_scratch(), from_scratch()))
        return [statistics.median(column) for column in zip(*rounds, strict=True)]

    def empty(self):
        """One workgroup, whose invocations all find that they have nothing to do."""
        work, arrays = self.work, copies(self.work)
        kernel, push = self.ours(), bytes(len(work.push))
        ours = [seconds(lambda: kernel.dispatch(1, arrays, push)) for _ in range(2000)]
        with resident(spinir.compile(self.spirv, device="vulkan"), 1, arrays, push) as rival:
            theirs = [rival.dispatch() for _ in range(2000)]
        return statistics.median(theirs), statistics.median(ours)


def table(title, columns, rows):
    print(f"\n{title:24}{'lavapipe':>10}" + "".join(f"{name:>10}{'ratio':>8}" for name in columns))
    ratios = []
    for name, (theirs, *ours) in rows:
        ratios.append([theirs / each for each in ours])
        cells = "".join(f"{each * 1e3:10.3f}{theirs / each:7.1f}x" for each in ours)
        print(f"{name:24}{theirs * 1e3:10.3f}{cells}", flush=True)
    means = [statistics.geometric_mean(column) for column in zip(*ratios, strict=True)]
    print(f"{'geometric mean':34}" + "".join(f"{mean:17.2f}x" for mean in means))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*")
    parser.add_argument("--set", choices=list(SETS), default="kernels")
    parser.add_argument("--cpu", choices=["avx2", "avx512"])
    parser.add_argument("--subgroup-size", type=int, default=32)
    parser.add_argument("--only", choices=["run", "first", "empty"])
    options = parser.parse_args()
    names = options.names or SETS[options.set]
    use_lavapipe(vector_bits(options))
    print("compiled" if spinir.COMPILED else "interpreted")
    if options.only in (None, "run"):
        rows = ((name, Contest(name, "large", options).run()) for name in names)
        table("run, ms", ["spinir"], rows)
    if options.only in (None, "first"):
        rows = ((name, Contest(name, "small", options).first()) for name in names)
        table("first result, ms", ["cold", "warm"], rows)
    if options.only in (None, "empty"):
        table("dispatch, ms", ["spinir"], [("empty", Contest("saxpy", "small", options).empty())])


if __name__ == "__main__":
    main()
