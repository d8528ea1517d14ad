"""Finds the files in folders."""

import os
from collections.abc import Callable

OWN_SUFFIXES = (".spv", ".spvasm", ".nir")


def shaders_in(path: str) -> list[str]:
    return files_in(path, _is_shader)


def _is_shader(name: str) -> bool:
    if name.lower().endswith(OWN_SUFFIXES):
        return True
    from spinir.compilers import is_high_level

    return is_high_level(name)


def files_in(path: str, is_wanted: Callable[[str], bool]) -> list[str]:
    """The wanted files under a folder, in order of name, or else the path itself.

    A folder that cannot be listed, or that holds none, stands for itself, so that it is reported.
    """
    if path == "-" or not os.path.isdir(path):
        return [path]
    found: list[str] = []
    for folder, _, names in os.walk(path, onerror=lambda error: found.append(error.filename)):
        # macOS leaves a `._NAME` of its own beside each file in an archive or on a shared disk.
        wanted = [name for name in names if is_wanted(name) and not name.startswith("._")]
        found.extend([os.path.join(folder, name) for name in wanted])
    return sorted(found) or [path]
