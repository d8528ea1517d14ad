"""Production shaders with real parameters, and kernels of the kinds that users write."""

import pytest
from kernels.sets import SETS, workload

from spinir.runtime.device import device_named
from support import sampling
from support.running import kernel_for, sizes_of

NAMES = [name for group, members in SETS.items() if group != "kernels" for name in members]
SIZES = (8, 16, 32, 64)


@pytest.mark.parametrize("name", NAMES)
def test_workload(device, name):
    if device == "vulkan":
        sizes = [device_named(device).subgroup_size(None)]
    else:
        sizes = SIZES if sampling.whole else [SIZES[NAMES.index(name) % len(SIZES)]]
    for size in sizes_of(device, sizes):
        work = workload(name, "small", size)
        source = work.source.read_bytes() if name in SETS["ggml"] else work.source.read_text()
        kernel = kernel_for(source, device, size, spec=work.spec)
        kernel.dispatch(work.groups, work.buffers, work.push)
        work.check(work.buffers)
