"""Kernels do not run, but the NIR of a simple one does, once it is dressed as a compute shader."""

import spinir
from spinir.nir import cfg, constants, modes, op
from spinir.nir.clone import clone_shader


def run_kernel(kernel, arrays, invocations=1):
    """Run it on the reference device, with these arrays behind its parameters."""
    shader = clone_shader(kernel)
    shader.stage, shader.workgroup_size = modes.COMPUTE, [constants.uint(1)] * 3
    shader.main.params = []
    for instr in cfg.instructions(shader.main):
        if instr.op is op.load_param:
            instr.op, instr.imm = op.load_const, spinir.address(arrays[instr.imm])
    spinir.compile(shader, device="reference").dispatch(invocations, {}, timeout=60)
