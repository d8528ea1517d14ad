"""Compile the hot packages with mypyc. Everything else about the project is in pyproject.toml.

An editable install stays interpreted. So does any install where C cannot be compiled, or where
SPINIR_PURE is set. SPINIR_OPT is the C compiler's optimisation level.
"""

import os
import sys
import sysconfig
import tempfile
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

from setuptools import Distribution, Extension, setup
from setuptools.command.build import build
from setuptools.errors import BaseError, CCompilerError

PACKAGE = Path("src/spinir")
C_FOLDER = Path("build/mypyc")

# Each group is one library. Calls inside it are direct, it is loaded only when one of its modules
# is imported, and it is rebuilt only when it changes. An entry is a module or a whole package.
GROUPS = {
    "core": ["errors", "limits", "spirv", "nir", "frontend", "sources", "loading"],
    "profiles": ["profiles"],
    "passes": ["passes"],
    "interface": ["interface"],
    "writer": ["writer"],
    "reference": ["backends/reference"],
    "jit": ["backends/llvm", "backends/cpu"],
}
INTERPRETED = ["__init__.py", "nir/op.py", "llvm/compiler.py"]
INTERPRETED += [f"cpu/{name}.py" for name in ("device", "driver", "host", "listing")]


def modules_of(entry: str) -> list[str]:
    """A package's __init__ stays interpreted, so that it can load its parts lazily.

    So do nir/op.py, since mypyc does not carry out `import *`, and what only calls LLVM or ctypes.
    """
    paths = [*PACKAGE.glob(f"{entry}.py"), *PACKAGE.glob(f"{entry}/**/*.py")]
    kept = [path for path in paths if not any(map(path.match, INTERPRETED))]
    return sorted(map(str, kept))


def can_compile_c() -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "probe.c")
        source.write_text("#include <Python.h>\nPyMODINIT_FUNC PyInit_probe(void) { return 0; }\n")
        probe = Distribution({"ext_modules": [Extension("probe", [str(source)])]})
        command = probe.get_command_obj("build_ext")
        command.build_lib = command.build_temp = scratch
        try:
            probe.run_command("build_ext")
        except (BaseError, CCompilerError) as error:
            print(f"spinir will be interpreted, as C cannot be compiled: {error}", file=sys.stderr)
            return False
    return True


def load_mypycify():
    """mypycify, made to use what it knows of subclasses even though the groups are separate.

    It would otherwise check every read of a field and walk the bases in every isinstance. This is
    sound while no class has a subclass in another group, which a test holds. The option has no
    parameter, and the compiled copy of the module cannot be patched, so its source is loaded.
    """
    import mypyc

    spec = spec_from_file_location("mypyc.build", Path(mypyc.__file__).with_name("build.py"))
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    separate_options = module.CompilerOptions

    def whole_program_options(**settings):
        options = separate_options(**settings)
        options.global_opts = True
        return options

    module.CompilerOptions = whole_program_options
    return module.mypycify


def extensions() -> list[Extension]:
    builds = {"bdist_wheel", "build", "build_ext"}.intersection(sys.argv)
    if not builds or os.environ.get("SPINIR_PURE") or not can_compile_c():
        return []
    groups = [
        (modules, f"spinir._{name}")
        for name, entries in GROUPS.items()
        if (modules := [module for entry in entries for module in modules_of(entry)])
    ]
    level = os.environ.get("SPINIR_OPT", "2")
    compiled = load_mypycify()(
        ["--config-file=scripts/mypyc.ini", *(path for paths, _ in groups for path in paths)],
        separate=groups,
        opt_level=level,
        debug_level="0",
        target_dir=str(C_FOLDER),
    )
    flags = [] if os.name == "nt" else ["-Wno-error"]
    if sysconfig.get_platform().startswith("linux"):
        flags.append("-fno-plt")
    stamp = C_FOLDER / "flags"
    if not stamp.exists() or stamp.read_text() != repr((level, flags)):
        stamp.write_text(repr((level, flags)))
    for extension in compiled:
        extension.extra_compile_args = [*extension.extra_compile_args, *flags]
        extension.depends = [*extension.depends, str(stamp)]
    return compiled


class Build(build):
    """Build on every core, and drop what an earlier build made from sources that are now gone."""

    def run(self) -> None:
        self.parallel = os.cpu_count()
        super().run()
        commands = [self.get_finalized_command(name) for name in self.get_sub_commands()]
        current = {Path(output) for command in commands for output in command.get_outputs()}
        for path in list(Path(self.build_lib, "spinir").rglob("*")):
            if path.is_file() and path not in current and path.suffix != ".pyc":
                path.unlink()


setup(ext_modules=extensions(), cmdclass={"build": Build})
