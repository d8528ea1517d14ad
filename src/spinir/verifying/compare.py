"""`verify`: whether two versions of an entry point give the same results."""

from __future__ import annotations

import contextlib
import io
import time
from dataclasses import dataclass

import numpy as np

from spinir.errors import Error, Timeout, Unsupported
from spinir.nir import cfg, modes, op
from spinir.nir.ir import Shader
from spinir.running import compile
from spinir.runtime.image import Array
from spinir.runtime.kernel import Kernel
from spinir.runtime.program import Program
from spinir.verifying.inputs import Generator

SAME = "same"
DIFFERENT = "different"
NOT_RUN = "not run"

# For each run: the lowest and the highest integer among its inputs, and its workgroups.
_RUNS = [(1, 1, (1, 1, 1)), (0, 4, (2, 2, 1)), (1, 40, (2, 1, 1)), (0, 255, (1, 1, 2))]
_SECONDS = 2.0  # for one run of the original
_SLOWDOWN = 10  # that the other is allowed before it counts as hanging
# The NaN that arithmetic makes, by its size. Its sign is free. Memory has no one type, so no other
# NaN is forgiven: it may be a negative integer.
_NANS = {4: 0x7FC00000, 2: 0x7E00}


@dataclass(frozen=True)
class Verdict:
    outcome: str
    message: str


def verify(before: Shader, after: Shader, *, subgroup_size: int | None = None) -> Verdict:
    """Run both on the reference device. Bits must agree, but for the sign of a NaN."""
    try:
        old = compile(before, device="reference", subgroup_size=subgroup_size)
        _require_repeatable(old.program)
        new = compile(after, device="reference", subgroup_size=subgroup_size)
        return _compare_runs(old, new)
    except Error as error:
        return Verdict(NOT_RUN, str(error).partition("\n")[0])


def _require_repeatable(program: Program) -> None:
    if program.uses_addresses:
        raise Unsupported("it reads device addresses, for which no inputs can be made up")
    for instr in cfg.instructions(program.shader.main):
        if instr.op is op.shader_clock or instr.op is op.time_amd:
            raise Unsupported("it reads the clock")


def _compare_runs(old: Kernel, new: Kernel) -> Verdict:
    finished = telling = 0
    for run in range(len(_RUNS)):
        start = time.monotonic()
        try:
            expected, wrote = _results(old, old.program, run, _SECONDS)
        except Timeout:
            continue
        allowed = _SECONDS + _SLOWDOWN * (time.monotonic() - start)
        try:
            found, _ = _results(new, old.program, run, allowed)
        except Timeout:
            return Verdict(DIFFERENT, f"run {run + 1} ended before, and now does not")
        for name, array in expected.items():
            if difference := _difference(array, found.get(name, np.zeros_like(array))):
                return Verdict(DIFFERENT, f"in run {run + 1}, {name} {difference}")
        finished += 1
        telling += wrote
    if not telling:
        cause = "writes nothing" if finished else f"takes over {_SECONDS:g} s"
        return Verdict(NOT_RUN, f"it {cause} on the generated inputs")
    return Verdict(SAME, f"the same results in {telling} run{'s' * (telling > 1)}")


def _results(
    kernel: Kernel, declared: Program, run: int, timeout: float
) -> tuple[dict[str, Array], bool]:
    """All that a run leaves behind, and whether that tells anything."""
    low, high, groups = _RUNS[run]
    inputs = Generator(run, low, high).inputs(declared)
    unwritten = [array.tobytes() for array in inputs.arrays.values()]
    bindings, push, stage = inputs.bindings, inputs.push, declared.shader.stage
    outputs = {}
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        if stage is modes.COMPUTE:
            kernel.dispatch(groups, bindings, push, timeout=timeout)
        elif inputs.barycentrics is None:
            outputs = kernel.vertices(inputs.attributes, bindings, push, timeout=timeout)
        else:
            weights = inputs.barycentrics
            outputs = kernel.fragments(inputs.attributes, weights, bindings, push, timeout=timeout)
    results = {f"the output {key!r}": array for key, array in outputs.items()}
    results["what it prints"] = np.frombuffer(printed.getvalue().encode(), np.uint8)
    wrote = unwritten != [array.tobytes() for array in inputs.arrays.values()]
    return results | inputs.arrays, wrote or any(array.any() for array in results.values())


def _difference(old: Array, new: Array) -> str:
    a, b = _words(old), _words(new)
    if len(a) != len(b):
        return "differs in length"
    differs = a != b
    for size, nan in _NANS.items():
        x, y = a.view(f"u{size}"), b.view(f"u{size}")
        agree = (x == y) | ((x << 1 == nan << 1) & (y << 1 == nan << 1))
        differs &= ~agree.reshape(-1, 4 // size).all(axis=1)
    if not differs.any():
        return ""
    first = int(differs.argmax())
    shown = [f"0x{words[first]:08x} ({words.view(np.float32)[first]:.9g})" for words in (a, b)]
    count = int(differs.sum())
    return (
        f"differs in {count:,} word{'s' * (count > 1)}: "
        f"at byte {4 * first}, {shown[0]} became {shown[1]}"
    )


def _words(array: Array) -> Array:
    data = array.tobytes()
    return np.frombuffer(data + bytes(-len(data) % 4), np.uint32)
