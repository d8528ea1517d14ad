"""LLVM itself, through llvmlite: from IR as text to assembly or an object file."""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import llvmlite.binding as llvm

_T = TypeVar("_T")

VERSION = ".".join(map(str, llvm.llvm_version_info))

# One compilation at a time, and none is under way when the process forks.
lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
    )


def once(make: Callable[..., _T]) -> Callable[..., _T]:
    """As `functools.cache`, which alone would let threads make one each, and drop those in use."""
    cached = functools.cache(make)

    def locked(*arguments: Hashable, **options: Hashable) -> _T:
        with lock:
            return cached(*arguments, **options)

    return functools.cache(locked)


@once
def initialize() -> None:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()


class Compiler:
    """A target machine, which is slow to set up and so is kept. See `compiler_for`."""

    def __init__(self, triple: str, cpu: str, features: str, level: int) -> None:
        initialize()
        self._optimizes = level > 2
        self._triple = triple
        self._machine = llvm.Target.from_triple(triple).create_target_machine(
            cpu=cpu, features=features, opt=level, reloc="pic", codemodel="small"
        )
        self._layout = str(self._machine.target_data)

    def _module(self, text: str, context: Any) -> Any:
        """NIR has been optimised, so below level 3 we only put variables in registers."""
        head = f'target datalayout = "{self._layout}"\ntarget triple = "{self._triple}"\n'
        module = llvm.parse_assembly(head + text, context)
        module.verify()
        if self._optimizes:
            tuning = llvm.PipelineTuningOptions(speed_level=3)
            tuning.slp_vectorization = True
            builder = llvm.create_pass_builder(self._machine, tuning)
            builder.getModulePassManager().run(module, builder)
            return module
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_aggressive_dce_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, llvm.create_pass_builder(self._machine, llvm.PipelineTuningOptions()))
        return module

    def object_file(self, text: str) -> bytes:
        with lock, llvm.create_context() as context, self._module(text, context) as module:
            return bytes(self._machine.emit_object(module))

    def assembly(self, text: str) -> str:
        with lock, llvm.create_context() as context, self._module(text, context) as module:
            return str(self._machine.emit_assembly(module))


@once
def compiler_for(triple: str, cpu: str, features: str = "", level: int = 2) -> Compiler:
    return Compiler(triple, cpu, features, level)
