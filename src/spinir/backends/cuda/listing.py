"""A kernel's PTX, which needs no GPU and no driver."""

from spinir.backends.cuda.kernel import ARCHITECTURES, subgroup_size, to_ptx, write_kernel
from spinir.backends.cuda.parameters import Variant
from spinir.errors import Unsupported
from spinir.runtime.program import Program

__all__ = ["assembly", "subgroup_size"]


def assembly(program: Program, target_name: str | None = None, ir: bool = False) -> str:
    """The program is used up. With `ir`, give what LLVM is given instead."""
    targets = {f"sm_{number}": number for number in ARCHITECTURES}
    architecture = targets.get(target_name or "sm_90")
    if architecture is None:
        raise Unsupported(f"there is no target {target_name!r}: they are {', '.join(targets)}")
    text, _ = write_kernel(program, architecture, Variant())
    return text if ir else to_ptx(text, architecture)
