"""Every workload, by set.

- "kernels": eleven plain kernels, each of which stresses one thing.
- "ggml": llama.cpp's production shaders, with the parameters that its host code gives them.
- "more": sorting, sparse products, ray tracing, hashing and other things that users write.
"""

from kernels import ggml_ops, ggml_products, more, workloads

SETS = {
    "kernels": workloads.WORKLOADS,
    "ggml": ggml_products.WORKLOADS | ggml_ops.WORKLOADS,
    "more": more.WORKLOADS,
}


def workload(name, size, subgroup_size=32):
    """Build one at size "small" or "large". Compile its `source` with its `spec`.

    ggml's host code picks tiles, grids and even modules for the subgroup size, from 8 to 64.
    The data and the check are the same for all.
    """
    if name in SETS["ggml"]:
        return SETS["ggml"][name](size, subgroup_size)
    return next(each[name] for each in SETS.values() if name in each)(size)
