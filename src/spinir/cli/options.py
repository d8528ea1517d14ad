"""The options that every command which reads a shader has, and its files."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Callable

from spinir.errors import Error, printable
from spinir.loading import load_all
from spinir.nir.ir import Shader
from spinir.profiles import Profile
from spinir.sources import Source, read_source

_SUFFIXES = (".spv", ".spvasm", ".nir")


def add_source_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading shaders")
    group.add_argument("-e", "--entry", help="the entry point's name")
    group.add_argument("-s", "--stage", help="the entry point's stage, such as fragment or cs")
    group.add_argument(
        "--spec",
        action="append",
        default=[],
        type=_spec_entry,
        metavar="ID=VALUE",
        help="set a specialisation constant by its id or name",
    )
    group.add_argument(
        "-D", dest="defines", action="append", metavar="NAME[=VALUE]", help="define a macro"
    )
    group.add_argument(
        "-I",
        dest="include",
        action="append",
        default=[],
        metavar="FOLDER",
        help="look for #include files here",
    )
    group.add_argument(
        "--spirv-version",
        metavar="VERSION",
        help="assemble or compile text for this version, such as 1.3 or vulkan1.2",
    )


def number(text: str) -> int | float:
    """An integer in any base, a float, or true or false."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        return int(text) if text.lstrip("+-").isdigit() else int(text, 0)
    except ValueError:
        return float(text)


def _spec_entry(text: str) -> tuple[int | str, int | float]:
    key, _, value = text.partition("=")
    try:
        return int(key) if key.isdecimal() else key, number(value)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not ID=NUMBER or NAME=NUMBER") from None


def read(path: str, arguments: argparse.Namespace) -> Source:
    """One input; `-` is standard input."""
    return read_source(
        sys.stdin.buffer.read() if path == "-" else path,
        arguments.entry,
        arguments.stage,
        arguments.defines,
        arguments.include,
        arguments.spirv_version,
    )


def shaders_of(
    source: Source, arguments: argparse.Namespace, profile: Profile | None = None
) -> list[Shader]:
    entry, stage, spec = arguments.entry, arguments.stage, dict(arguments.spec)
    return load_all(source, profile=profile, entry=entry, stage=stage, spec=spec)


def shader_files(paths: list[str]) -> list[str]:
    return files_in(paths, _is_shader, "shaders")


def _is_shader(name: str) -> bool:
    from spinir.compilers import is_high_level

    return name.lower().endswith(_SUFFIXES) or is_high_level(name)


def files_in(paths: list[str], is_wanted: Callable[[str], bool], what: str) -> list[str]:
    """These paths, with each folder replaced by the wanted files under it, in order."""
    files: list[str] = []
    for path in paths:
        if not os.path.isdir(path):
            files.append(path)
            continue
        found = [
            os.path.join(folder, name)
            for folder, _, names in os.walk(path)
            for name in names
            if is_wanted(name)
        ]
        if not found:
            raise Error(f"{printable(path)}: the folder holds no {what}")
        files += sorted(found)
    return files


def write_file(path: str, data: bytes) -> None:
    """Replace a file all at once, so that a failure never damages it; `-` is standard output."""
    if path == "-":
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
        return
    try:
        _replace(os.path.realpath(path), data)
    except OSError as error:
        raise Error(f"{printable(path)}: cannot be written: {error.strerror}") from None


def _replace(path: str, data: bytes) -> None:
    exists = os.path.exists(path)
    if exists and not os.path.isfile(path):  # such as /dev/null
        with open(path, "wb") as file:
            file.write(data)
        return
    temporary = f"{path}.{os.getpid()}.tmp"
    try:
        with open(temporary, "wb") as file:
            file.write(data)
        if exists:
            os.chmod(temporary, os.stat(path).st_mode)
        os.replace(temporary, path)
    finally:
        if os.path.exists(temporary):
            os.remove(temporary)
