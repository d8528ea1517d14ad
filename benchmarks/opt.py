"""Reading, optimising and writing against `spirv-opt -O`: time, output size, and growth with size.

    make compiled && PYTHONPATH=build/compiled python benchmarks/opt.py [--every N] [SET...]

Times are CPU times, and spirv-opt's are less its process start. Only modules that both tools take
are counted. `kernels` runs the output of each on the Vulkan device instead.
"""

import argparse
import contextlib
import statistics
import tempfile
from pathlib import Path

from kernels.workloads import WORKLOADS
from peers import cpu_seconds, ggml_shaders, instruction_count, peer_seconds

import spinir
from spinir.limits import Compiling
from support import corpus_modules, glslang, run_tool
from support.modules import long_module
from support.programs import programs

GRAPHICS = ("Vertex", "Fragment")


def opt(data):
    with Compiling():
        shaders = spinir.load_all(data)
        for shader in shaders:
            spinir.optimize(shader)
        return spinir.to_spirv(*shaders)


def peer_opt(data):
    return run_tool("spirv-opt", "-O", "-o", "-", "-", input=data, check=False).stdout


def ggml(every):
    """llama.cpp's shaders, which spirv-opt has been over already."""
    return [path.read_bytes() for path in ggml_shaders()[:: 10 * every]]


def graphics(every):
    """Small vertex and fragment shaders, as glslang writes them."""
    chosen = [each for each in corpus_modules() if each.kind == "glsl" and each.stage in GRAPHICS]
    return [each.binary() for each in chosen[::every]]


def generated(every):
    """Compute shaders with much control flow and many calls, as glslang writes them."""
    return [program.spirv() for program in programs(range(0, 80, 2 * every))]


def compare(name, modules):
    pairs = []
    for data in modules:
        try:
            pairs.append((data, len(opt(data)), len(peer_opt(data))))
        except spinir.Unsupported:
            continue
    modules, our_sizes, their_sizes = zip(*[pair for pair in pairs if pair[2]], strict=True)
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, f"{index}.spv") for index in range(len(modules))]
        for path, data in zip(paths, modules, strict=True):
            path.write_bytes(data)
        theirs = peer_seconds("spirv-opt", ["-O", "-o", "-"], paths)
    ours = cpu_seconds(lambda: [opt(data) for data in modules])
    count = sum(map(instruction_count, modules))
    ratios = [our / their for our, their in zip(our_sizes, their_sizes, strict=True)]
    print(f"{name}: {len(modules)} modules, {count:,} instructions")
    print(f"  spirv-opt -O {theirs / count * 1e9:7.0f} ns an instruction")
    print(f"  spinir       {ours / count * 1e9:7.0f} ns an instruction: {theirs / ours:.1f}x")
    print(f"    of which {', '.join(phases(modules, count))}")
    print(
        f"  size against spirv-opt's: {sum(our_sizes) / sum(their_sizes):.2f}x in all, "
        f"median {statistics.median(ratios):.2f}x, worst {max(ratios):.2f}x"
    )


def phases(modules, count):
    loaded = []
    steps = {
        "read": lambda: loaded.extend(map(spinir.load_all, modules)),
        "optimise": lambda: [spinir.optimize(shader) for each in loaded for shader in each],
        "write": lambda: [spinir.to_spirv(*each) for each in loaded],
    }
    with Compiling():
        return [f"{name} {cpu_seconds(step, 1) / count * 1e9:.0f}" for name, step in steps.items()]


def growth():
    largest = max(ggml_shaders(), key=lambda path: path.stat().st_size)
    size = instruction_count(largest.read_bytes())
    print(f"growth: the largest of ggml has {size:,} instructions")
    for times in (1, 3, 10):
        data = long_module(times * size)
        count = instruction_count(data)
        seconds = cpu_seconds(lambda data=data: opt(data))
        print(f"  {count:9,} instructions: {seconds / count * 1e9:5.0f} ns each")


def kernels():
    from spinir.backends.vulkan.device import VulkanDevice, resident

    device = VulkanDevice(robust=False)
    print(f"kernels: time against the unoptimised module\n{'':12}{'ms':>9} spirv-opt  spinir")
    for name, workload in WORKLOADS.items():
        original = glslang("-V", "--target-env", "vulkan1.1", workload("small").source)
        with contextlib.ExitStack() as stack:
            runs = []
            for data in (original, peer_opt(original), opt(original)):
                kernel, work = spinir.compile(data, device=device), workload("large")
                run = stack.enter_context(resident(kernel, work.groups, work.buffers, work.push))
                run.dispatch()
                run.download()
                work.check(work.buffers)
                runs.append(run)
            # In turns, since a software driver's speed drifts.
            rounds = [[run.dispatch_with_timestamps() for run in runs] for _ in range(5)]
        times = [min(column) for column in zip(*rounds, strict=True)]
        ratios = "".join(f"{time / times[0]:9.2f}x"[-9:] for time in times[1:])
        print(f"{name:12}{times[0] * 1e3:9.3f}{ratios}")


SETS = {"ggml": ggml, "graphics": graphics, "generated": generated}
OTHERS = {"growth": growth, "kernels": kernels}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sets", nargs="*", default=[*SETS, "growth"], help=str([*SETS, *OTHERS]))
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take fewer modules")
    arguments = parser.parse_args()
    print("compiled" if spinir.COMPILED else "interpreted")
    for name in arguments.sets:
        if name in SETS:
            compare(name, SETS[name](arguments.every))
        else:
            OTHERS[name]()


if __name__ == "__main__":
    main()
