"""SPIR-V in, SPIR-V out."""

import spinir
from support.tools import spirv_dis, spirv_val


def rewritten(source, *passes, optimize=True, **options):
    """The module that `spinir opt` writes, after these passes."""
    shaders = spinir.load_all(source, **options)
    for shader in shaders:
        for name in passes:
            spinir.run_pass(shader, name)
        if optimize:
            spinir.optimize(shader)
    return spinir.to_spirv(*shaders)


def valid_text(module, env="vulkan1.3"):
    """The disassembly of a module that spirv-val accepts."""
    assert spirv_val(module, "--target-env", env) == ""
    return spirv_dis(module, "--no-indent")
