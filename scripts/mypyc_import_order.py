"""A mypy plugin for setup.py: check a module after those that it imports from a package.

mypyc makes every module of a group depend on all the others, and mypy ranks
`from package import module` no higher than that. It would then check modules in the wrong order,
and fail with "Cannot determine type" on code that is fine.
"""

from pathlib import Path

from mypy.build import PRI_HIGH
from mypy.nodes import ImportFrom, MypyFile
from mypy.plugin import Plugin


class ImportOrder(Plugin):
    def get_additional_deps(self, file: MypyFile) -> list[tuple[int, str, int]]:
        return [
            (PRI_HIGH, f"{node.id}.{name}", node.line)
            for node in file.imports
            if isinstance(node, ImportFrom) and node.is_top_level and not node.is_mypy_only
            for name, _ in node.names
            if Path("src", *node.id.split("."), f"{name}.py").exists()
        ]


def plugin(version: str) -> type[Plugin]:
    return ImportOrder
