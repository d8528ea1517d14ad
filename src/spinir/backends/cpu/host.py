"""This process as a target, and loading machine code into it."""

from __future__ import annotations

import itertools
import os
import weakref
from typing import Any, Final

import llvmlite.binding as llvm

from spinir.backends.cpu.target import Target
from spinir.backends.llvm import compiler
from spinir.errors import DeviceError, printable

TARGET_SETTING: Final = "SPINIR_CPU"
_SSE2: Final = "+sse2"
_AVX2: Final = f"{_SSE2},+avx,+avx2,+bmi,+bmi2,+f16c,+fma,+lzcnt,+popcnt"
_AVX512: Final = f"{_AVX2},+avx512f,+avx512bw,+avx512cd,+avx512dq,+avx512vl"
_X86_LEVELS: Final = {"sse2": _SSE2, "avx2": _AVX2, "avx512": _AVX512}
TARGET_NAMES: Final = ["host", *_X86_LEVELS, "aarch64"]
_names = itertools.count()


@compiler.once
def target_named(name: str) -> Target:
    triple = llvm.get_process_triple()
    if name == "host":
        compiler.initialize()
        return Target(triple, llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())
    if name == "aarch64":
        return Target("aarch64-unknown-linux-gnu", "generic", "+neon")
    if name not in _X86_LEVELS:
        raise DeviceError(f"{printable(name)} is not one of the targets {', '.join(TARGET_NAMES)}")
    triple = triple if triple.startswith("x86_64") else "x86_64-unknown-linux-gnu"
    return Target(triple, "x86-64", _X86_LEVELS[name])


def runnable_target(name: str | None) -> Target:
    """The host, or as much of it as `name` or else the setting asks for."""
    name = name or os.environ.get(TARGET_SETTING) or "host"
    host, target = target_named("host"), target_named(name)
    if target is not host and not set(target.features.split(",")) <= set(host.features.split(",")):
        raise DeviceError(f"this processor cannot run code for {name}")
    return target


@compiler.once
def _linker() -> Any:
    compiler.initialize()
    return llvm.create_lljit_compiler()


class Library:
    """An object file in this process. Its code is there for as long as this lives."""

    def __init__(self, image: bytes, export: str, imports: dict[str, int] | None = None) -> None:
        with compiler.lock:
            builder = llvm.JITLibraryBuilder().add_object_img(image).add_current_process()
            for name, address in (imports or {}).items():
                builder.import_symbol(name, address)
            tracker = builder.export_symbol(export).link(_linker(), f"spinir{next(_names)}")
        self.address: int = tracker[export]
        weakref.finalize(self, _unload, tracker).atexit = False


def _unload(tracker: Any) -> None:
    with compiler.lock:  # or a fork could leave llvmlite's own lock held in the child
        tracker.close()
