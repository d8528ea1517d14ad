"""Production shaders with real parameters, and kernels of the kinds that users write."""

import pytest
from kernels.sets import SETS, workload

import spinir
from spinir.backends.cpu.device import CpuDevice
from spinir.runtime.device import device_named
from support import sample, sampling
from support.running import glsl, sizes_of

NAMES = [name for group, members in SETS.items() if group != "kernels" for name in members]
SIZES = (8, 16, 32, 64)


def run(name, device, size):
    work = workload(name, "small", size)
    module = work.source if name in SETS["ggml"] else glsl(work.source.read_text())
    kernel = spinir.compile(module, device=device, subgroup_size=size, spec=work.spec)
    kernel.dispatch(work.groups, work.buffers, work.push)
    work.check(work.buffers)


@pytest.mark.parametrize("name", NAMES)
def test_workload(device, name):
    if device == "vulkan":
        sizes = [device_named(device).subgroup_size(None)]
    else:
        sizes = SIZES if sampling.whole else [SIZES[NAMES.index(name) % len(SIZES)]]
    for size in sizes_of(device, sizes):
        run(name, device, size)


def test_best_code_of_the_jit():
    """Dispatches this small would otherwise get only its drafts."""
    for name in sample(NAMES, 6):
        run(name, CpuDevice(drafts=False), 32)
