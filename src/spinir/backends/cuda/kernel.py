"""From a program to the LLVM IR of a CUDA kernel, and from that to PTX."""

from __future__ import annotations

import re
from typing import Final, NamedTuple

from spinir.backends.cuda import parameters, warp
from spinir.backends.cuda.flow import Flow
from spinir.backends.cuda.instructions import Instructions
from spinir.backends.cuda.lowering import lower
from spinir.backends.cuda.memory import Memory
from spinir.backends.cuda.parameters import Bound, Variant
from spinir.backends.cuda.places import PARAMETER, SHARED, Places
from spinir.backends.cuda.values import Values
from spinir.backends.llvm.code import Code, byte_array
from spinir.backends.llvm.compiler import compiler_for
from spinir.backends.prepare import check_limit
from spinir.backends.storage import Storage
from spinir.errors import Unsupported
from spinir.nir.layout import align_up
from spinir.runtime.program import Program

NAME: Final = "shader"
# Each with the version of PTX that we write for it. Code for one runs on all later GPUs.
ARCHITECTURES: Final = {70: 70, 75: 70, 80: 70, 86: 71, 89: 78, 90: 78, 100: 86, 120: 87}

_UNPACKING: Final = re.compile(r"mov\.b64\s+\{(%r\d+|_|tmp), (%r\d+|_|tmp)\}, (%rd\d+);")
_MAX_INVOCATIONS: Final = 1024
_MAX_STATIC_SHARED: Final = 48 << 10
_MAX_PRIVATE: Final = 500 << 10  # of one invocation


class Needs(NamedTuple):
    """What a kernel asks of the host."""

    bounds: list[Bound]
    dynamic_shared: int
    atomics: list[tuple[int, int]]  # a slot, and the alignment that its buffers must have
    writes_addresses: bool


def subgroup_size(wanted: int | None) -> int:
    if wanted is not None and wanted != warp.SIZE:
        raise Unsupported(f"a CUDA GPU has subgroups of {warp.SIZE} only, not {wanted}")
    return warp.SIZE


def write_kernel(program: Program, architecture: int, variant: Variant) -> tuple[str, Needs]:
    """The program is used up."""
    check_limit(program.invocations, _MAX_INVOCATIONS, "invocations in a workgroup")
    lower(program)
    function, storage, code = program.shader.main, Storage(program.shader), Code()
    check_limit(storage.private_size, _MAX_PRIVATE, "bytes of private memory in an invocation")
    places = Places(program, storage, Values(code), variant)
    memory = Memory(places)
    instructions = Instructions(memory, architecture)
    shared = align_up(storage.shared_size, parameters.WIDEST_ACCESS)
    if shared:
        instructions.zero_shared(SHARED, shared)
    Flow(function, instructions).run(function.body)

    size = places.parameter_size
    check_limit(size, parameters.MAX_BYTES, "bytes for its push constants and bindings")
    parameter = f"ptr byval([{size} x i8]) align 16 {PARAMETER.name}"
    attributes = f'nounwind convergent "no-builtins" "nvvm.reqntid"="{program.invocations}"'
    if variant.sparse:  # registers are free, and the assembler spends them on hiding latency
        attributes += ' "nvvm.minctasm"="1"'
    text = code.text(f"define ptx_kernel void @{NAME}({parameter}) {attributes}")
    dynamic = shared if shared > _MAX_STATIC_SHARED else 0
    if dynamic:
        text += "@shared = external addrspace(3) global [0 x i8], align 16\n"
    else:
        text += f"@shared = internal addrspace(3) global [{shared} x i8] undef, align 16\n"
    data = byte_array(storage.constant_bytes() or b"\0")
    text += f"@constants = internal addrspace(1) constant {data}, align 16\n"
    return text, Needs([*places.bounds], dynamic, sorted(memory.atomics), memory.writes_addresses)


def to_ptx(text: str, architecture: int) -> str:
    features = f"+ptx{ARCHITECTURES[architecture]}"
    ptx = compiler_for("nvptx64-nvidia-cuda", f"sm_{architecture}", features, 3).assembly(text)
    return _UNPACKING.sub(_as_shift, ptx)


def _as_shift(unpacking: re.Match[str]) -> str:
    """CUDA 13.0's assembler can take a product for 32 bits wide when a `mov` reads its top half."""
    low, high, whole = unpacking.groups()
    text = f"cvt.u32.u64 {low}, {whole}; " if low.startswith("%") else ""
    if high.startswith("%"):
        text += f"{{ .reg .b64 top; shr.u64 top, {whole}, 32; cvt.u32.u64 {high}, top; }}"
    return text
