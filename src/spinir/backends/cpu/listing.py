"""A kernel's assembly, for this processor or another."""

from spinir.backends.cpu import host
from spinir.backends.cpu.kernel import Variant, write_kernel
from spinir.backends.llvm.compiler import compiler_for
from spinir.backends.prepare import checked_subgroup_size as subgroup_size
from spinir.backends.prepare import prepare
from spinir.runtime.program import Program

__all__ = ["assembly", "subgroup_size"]


def assembly(program: Program, target_name: str | None = None, ir: bool = False) -> str:
    """The program is used up. With `ir`, give what LLVM is given instead."""
    target = host.target_named(target_name) if target_name else host.runnable_target(None)
    prepare(program)
    text = write_kernel(program, target, Variant()).text
    return text if ir else compiler_for(target.triple, target.cpu, target.features).assembly(text)
