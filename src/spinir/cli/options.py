"""The options that every command which reads a shader has."""

from __future__ import annotations

import argparse
import sys
from typing import TypedDict

from spinir.sources import Source, read_source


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


def path_or_input(path: str) -> str | bytes:
    """`-` is standard input."""
    return sys.stdin.buffer.read() if path == "-" else path


def read(path: str, arguments: argparse.Namespace) -> Source:
    return read_source(
        path_or_input(path),
        arguments.entry,
        arguments.stage,
        arguments.defines,
        arguments.include,
        arguments.spirv_version,
    )


class Request(TypedDict):
    """Which entry points of a source are meant, as keywords for `load_all` and the like."""

    entry: str | None
    stage: str | None
    spec: dict[int | str, int | float]


def request(arguments: argparse.Namespace) -> Request:
    return {"entry": arguments.entry, "stage": arguments.stage, "spec": dict(arguments.spec)}
