"""The cuda device against NVIDIA's Vulkan driver, on one GPU: running and dispatching.

    python benchmarks/gpu.py [--set SET...] [NAME...]

It needs PyTorch. Both sides have robust access on and their data on the GPU, copied in afresh
before each run. Each is timed by the GPU's own clock, and both sides' results are checked.
"""

import argparse
import statistics
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter

import numpy as np
import torch
from kernels.sets import SETS, workload
from peers import tools_on_path

import spinir
from spinir.backends.vulkan.device import VulkanDevice, resident
from spinir.sources import read_source

ROUNDS = 9
# How many times each binding of these passes through memory.
TRAFFIC = {"saxpy": {0: 1, 1: 2}, "reduce": {0: 1, 1: 1}}


def as_tensor(array):
    return torch.from_numpy(array.reshape(-1).view(np.uint8))


def gpu_seconds(start_work):
    """The GPU is kept busy meanwhile, so that it never waits for Python between the events."""
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.cuda.synchronize()
    torch.cuda._sleep(4_000_000)
    start.record()
    start_work()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 1e3


def run_ours(work, spirv):
    kernel = spinir.compile(spirv, device="cuda", spec=work.spec)
    tensors = {binding: as_tensor(array).cuda() for binding, array in work.buffers.items()}
    times = []
    for _ in range(ROUNDS):
        for binding, array in work.buffers.items():
            tensors[binding].copy_(as_tensor(array))
        times.append(
            gpu_seconds(lambda: kernel.dispatch(work.groups, tensors, work.push, wait=False))
        )
    return statistics.median(times), {
        binding: tensors[binding].cpu().numpy().view(array.dtype).reshape(array.shape)
        for binding, array in work.buffers.items()
    }


def run_theirs(work, spirv, vulkan):
    kernel = spinir.compile(spirv, device=vulkan, spec=work.spec)
    arrays, times = {binding: array.copy() for binding, array in work.buffers.items()}, []
    with resident(kernel, work.groups, arrays, work.push) as rival:
        for _ in range(ROUNDS):
            rival.upload()
            times.append(rival.dispatch_with_timestamps())
        rival.download()
    return statistics.median(times), arrays


def copy_bandwidth():
    source = torch.rand(1 << 28, device="cuda")
    target = torch.empty_like(source)
    times = [gpu_seconds(lambda: target.copy_(source)) for _ in range(ROUNDS)]
    return 2 * source.nbytes / statistics.median(times)


def contest(title, names, vulkan, bandwidth):
    print(f"\n{title + ', us':24}{'Vulkan':>10}{'spinir':>10}{'ratio':>8}")
    ratios, checks = [], {}
    with ThreadPoolExecutor() as pool:
        works = pool.map(lambda name: workload(name, "large"), names)
        for name, work in zip(names, list(works), strict=True):
            spirv = read_source(work.source).spirv
            theirs, their_arrays = run_theirs(work, spirv, vulkan)
            ours, our_arrays = run_ours(work, spirv)
            checks[f"{name} on Vulkan"] = work.check, their_arrays
            checks[f"{name} on cuda"] = work.check, our_arrays
            ratios.append(theirs / ours)
            moved = sum(work.buffers[at].nbytes * n for at, n in TRAFFIC.get(name, {}).items())
            share = f"  {moved / ours / bandwidth:.0%} of the copy bandwidth" if moved else ""
            print(f"{name:24}{theirs * 1e6:10.1f}{ours * 1e6:10.1f}{ratios[-1]:7.2f}x{share}")
        print(f"{'geometric mean':44}{statistics.geometric_mean(ratios):7.2f}x", flush=True)
        outcomes = {what: pool.submit(*check) for what, check in checks.items()}
    return [f"{what}: {done.exception()}" for what, done in outcomes.items() if done.exception()]


def wall_seconds(action):
    start = perf_counter()
    action()
    return perf_counter() - start


def empty_dispatch(vulkan):
    """One workgroup, whose invocations all find that they have nothing to do."""
    work = workload("saxpy", "small")
    spirv, push = read_source(work.source).spirv, bytes(len(work.push))
    kernel = spinir.compile(spirv, device="cuda")
    tensors = {binding: as_tensor(array).cuda() for binding, array in work.buffers.items()}

    def start():
        kernel.dispatch(1, tensors, push, wait=False)

    with resident(spinir.compile(spirv, device=vulkan), 1, work.buffers, push) as rival:
        timers = {
            "Vulkan, submit and wait": rival.dispatch,
            "Vulkan, by its GPU timer": rival.dispatch_with_timestamps,
            "tensors, waited for": lambda: wall_seconds(lambda: kernel.dispatch(1, tensors, push)),
            "tensors, not waited for": lambda: wall_seconds(start),
            "tensors, by our GPU timer": lambda: gpu_seconds(start),
            "NumPy arrays": lambda: wall_seconds(lambda: kernel.dispatch(1, work.buffers, push)),
        }
        print("\nan empty dispatch, us")
        for name, timer in timers.items():
            print(f"{name:34}{statistics.median(timer() for _ in range(500)) * 1e6:10.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*")
    parser.add_argument("--set", nargs="+", choices=SETS, default=["kernels", "ggml"])
    options = parser.parse_args()
    tools_on_path()
    vulkan, bandwidth = VulkanDevice("nvidia"), copy_bandwidth()
    print(f"{torch.cuda.get_device_name()}: a copy moves {bandwidth / 1e12:.2f} TB/s")
    empty_dispatch(vulkan)
    chosen = {"chosen": options.names} if options.names else {x: [*SETS[x]] for x in options.set}
    wrong = [line for each in chosen.items() for line in contest(*each, vulkan, bandwidth)]
    if wrong:
        raise SystemExit("\n".join(["wrong results:", *wrong]))


if __name__ == "__main__":
    main()
