"""How fast the reference interpreter runs the small kernels, and what a dispatch costs.

    make compiled && PYTHONPATH=build/compiled python benchmarks/reference.py

A lane-instruction is one ALU op or intrinsic of executable NIR in one active lane, whatever its
number of components. Constants, derefs and jumps are not counted. Times are CPU times.
"""

import argparse
import statistics
import time
import timeit

from kernels.workloads import WORKLOADS

import spinir


def interpreter_speed(name, subgroup_size):
    work = WORKLOADS[name]("small")
    kernel = spinir.compile(work.source, device="reference", subgroup_size=subgroup_size)
    start = time.process_time()
    kernel.dispatch(work.groups, work.buffers, work.push)
    seconds = time.process_time() - start
    work.check(work.buffers)
    return kernel.executable.executed, seconds


def dispatch_overhead():
    """Seconds to check and bind three arrays and three push constants. No workgroup runs."""
    work = WORKLOADS["matmul"]("small")
    kernel = spinir.compile(work.source, device="reference")
    timer = timeit.Timer(
        lambda: kernel.dispatch((0, 1, 1), work.buffers, (1, 2, 3)), timer=time.process_time
    )
    return min(timer.repeat(5, 20_000)) / 20_000


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kernels", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--subgroup-size", type=int, default=32)
    arguments = parser.parse_args()
    print(f"{'compiled' if spinir.COMPILED else 'interpreted'} build")
    print(f"{'kernel':12}{'lane-instructions':>18}{'seconds':>9}{'million/s':>11}")
    rates = []
    for name in arguments.kernels:
        count, seconds = interpreter_speed(name, arguments.subgroup_size)
        rates.append(count / seconds / 1e6)
        print(f"{name:12}{count:18,}{seconds:9.3f}{rates[-1]:11.1f}")
    print(f"{'geometric mean':39}{statistics.geometric_mean(rates):11.1f}")
    print(f"the runtime's part of a dispatch: {dispatch_overhead() * 1e6:.1f} microseconds")


if __name__ == "__main__":
    main()
