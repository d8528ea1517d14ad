"""The import rules of docs/architecture.md."""

import ast
import subprocess
import sys

import pytest

import spinir
from support import ROOT

PACKAGE = ROOT / "src" / "spinir"
EVERYWHERE = {"errors", "findings", "limits"}
COMPILER = {"spirv", "nir", "profiles", "frontend", "passes", "interface"}
MAY_IMPORT = {
    "errors": set(),
    "findings": set(),
    "limits": set(),
    "spirv": set(),
    "nir": set(),
    "compilers": {"spirv", "nir"},
    "profiles": {"spirv"},
    "frontend": {"spirv", "nir", "profiles"},
    "passes": {"nir"},
    "interface": COMPILER,
    "writer": {"spirv", "nir", "interface"},
    "sources": {"spirv", "nir", "compilers"},
    "loading": COMPILER | {"sources"},
    "inspection": COMPILER | {"sources", "loading", "writer"},
    "batching": {"nir", "profiles", "compilers", "sources"},
    "lowering": COMPILER | {"sources", "inspection", "writer"},
    "runtime": {"nir", "passes", "interface"},
    "backends": COMPILER | {"writer", "runtime"},
    "verifying": COMPILER | {"runtime", "running"},
    "sanitizer": COMPILER | {"writer", "runtime", "backends"},
}
# These stand on top: they may import anything, and nothing above may import them.
WAYS_IN = {"__init__", "__main__", "api", "running", "sanitizing", "amber", "cli", "pytest_plugin"}


def part_of(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        for name in names:
            package, part, *_ = [*name.split("."), "__init__"]
            if package == "spinir":
                yield part


def test_every_part_has_a_rule():
    assert {part_of(path) for path in PACKAGE.rglob("*.py")} <= MAY_IMPORT.keys() | WAYS_IN


@pytest.mark.parametrize("part", MAY_IMPORT)
def test_part_imports_only_what_it_may(part):
    allowed = MAY_IMPORT[part] | EVERYWHERE | {part}
    forbidden = [
        f"{path.relative_to(PACKAGE)} imports {imported}"
        for path in PACKAGE.rglob("*.py")
        if part_of(path) == part
        for imported in imported_parts(path)
        if imported not in allowed
    ]
    assert not forbidden


def test_importing_the_package_loads_nothing_slow():
    code = "import sys; old = set(sys.modules); import spinir; print(*set(sys.modules) - old)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    slow = {"numpy", "llvmlite", "argparse", "dataclasses", "json", "pathlib", "subprocess"}
    assert "spinir" in loaded
    assert not slow.intersection(loaded)


def test_no_class_has_a_subclass_in_another_package():
    """setup.py lets mypyc assume that it has seen every subclass when it compiles a group."""
    classes = [
        (node, path.relative_to(PACKAGE).parts[:-1])
        for path in PACKAGE.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.ClassDef)
    ]
    homes = {}
    for node, package in classes:
        homes.setdefault(node.name, set()).add(package)
    for node, package in classes:
        for base in [ast.unparse(base).rpartition(".")[2] for base in node.bases]:
            is_native = base in homes and base not in vars(spinir.errors)
            assert not is_native or package in homes[base], node.name
