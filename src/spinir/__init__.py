"""A SPIR-V to NIR shader compiler. Each name is imported when it is first used."""

from importlib import import_module

from spinir.errors import BindingError, DeviceError, Error, InvalidShader, Timeout, Unsupported
from spinir.nir import ir
from spinir.nir.ir import Shader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from spinir.batching.batch import batch
    from spinir.batching.outcome import Crash, Outcome
    from spinir.findings import Finding
    from spinir.inspection import check, reflect
    from spinir.loading import load, load_all
    from spinir.lowering.lower import lower
    from spinir.nir.sampler import Sampler
    from spinir.nir.text.parser import parse
    from spinir.nir.validate import validate
    from spinir.passes.optimize import optimize
    from spinir.passes.registry import run_pass
    from spinir.profiles import Profile
    from spinir.running import compile
    from spinir.runtime.buffers import address
    from spinir.runtime.image import Image
    from spinir.runtime.kernel import Kernel
    from spinir.sanitizing import sanitize, sweep
    from spinir.writer.module import to_spirv

__version__ = "0.1.0"
COMPILED = not (ir.__file__ or "").endswith(".py")  # whether this is the mypyc build

_HOMES = {
    "load": "loading",
    "load_all": "loading",
    "parse": "nir.text.parser",
    "validate": "nir.validate",
    "optimize": "passes.optimize",
    "lower": "lowering.lower",
    "run_pass": "passes.registry",
    "to_spirv": "writer.module",
    "Profile": "profiles",
    "compile": "running",
    "address": "runtime.buffers",
    "Kernel": "runtime.kernel",
    "Image": "runtime.image",
    "Sampler": "nir.sampler",
    "check": "inspection",
    "reflect": "inspection",
    "Finding": "findings",
    "sanitize": "sanitizing",
    "sweep": "sanitizing",
    "batch": "batching.batch",
    "Outcome": "batching.outcome",
    "Crash": "batching.outcome",
}

__all__ = [
    "COMPILED",
    "BindingError",
    "DeviceError",
    "Error",
    "Finding",
    "Image",
    "InvalidShader",
    "Kernel",
    "Profile",
    "Sampler",
    "Shader",
    "Timeout",
    "Unsupported",
    "address",
    "compile",
    "check",
    "load",
    "load_all",
    "reflect",
    "optimize",
    "lower",
    "run_pass",
    "sanitize",
    "sweep",
    "to_spirv",
    "parse",
    "validate",
    "batch",
    "Outcome",
    "Crash",
]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'spinir' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"spinir.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
