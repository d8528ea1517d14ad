"""The `spinir` command, which only imports the subcommand that it runs."""

import argparse
import os
import sys
from importlib import import_module
from typing import NoReturn

import spinir
from spinir.cli import status
from spinir.errors import printable, suggestion

# Each is a module of this package, whose docstring is its help.
COMMANDS = {
    "nir": "print shaders as NIR",
    "opt": "optimise shaders, and write them as SPIR-V",
    "passes": "list the passes and their options",
    "run": "run a compute shader on arrays from files",
    "sanitize": "run a compute shader, and report races and other undefined behaviour",
    "sweep": "sanitize at every subgroup size, layout and order, and compare the results",
    "info": "show entry points, resources, layouts, and what a device must enable",
    "check": "say whether devices can run shaders",
    "profiles": "list the built-in profiles, or show what one offers",
    "asm": "print the machine code of a compute shader",
    "amber": "run Amber tests",
}

_EPILOGUE = """examples:
  spinir info blur.spv
  spinir check shaders/ --profile android2022
  spinir opt shaders/ -o build/shaders/
  spinir run saxpy.comp --groups 4 --bind 0=x.npy --bind 1=zeros:1024 --push a=2
  spinir check --help

exit status:
  0 fine; 1 findings or failed tests; 2 wrong usage, or bad input; 3 a fault in spinir
"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(printable(message))  # it may quote a file's name


def main(argv: list[str] | None = None) -> int:
    return status.guarded(lambda: _run(sys.argv[1:] if argv is None else argv))


def _run(argv: list[str]) -> int:
    if not argv or argv[0] not in COMMANDS:
        return _without_command(argv)
    module = import_module(f"spinir.cli.{argv[0]}")
    description, heading, examples = (module.__doc__ or "").partition("examples:")
    parser = _parser(f"spinir {argv[0]}", description, heading + examples)
    module.add_arguments(parser)
    return int(module.run(_parse(parser, argv[1:])))


def _parser(name: str, description: str, epilogue: str) -> _Parser:
    layout = argparse.RawDescriptionHelpFormatter
    return _Parser(name, description=description, epilog=epilogue, formatter_class=layout)


def _parse(parser: _Parser, words: list[str]) -> argparse.Namespace:
    """Paths may stand between options, and whatever follows `--` is a path."""
    end = words.index("--") if "--" in words else len(words)
    for word in words[:end]:
        # Such as `-o.spv` from a wildcard, which would otherwise say where to write.
        if word.startswith("-") and "." in word and os.path.isfile(word):
            parser.error(f"{word} could be a file or an option: write ./{word}, or put -- first")
    arguments, rest = parser.parse_known_args(words)
    known = rest.index("--") if "--" in rest else len(rest)
    wrong = [word for word in rest[:known] if word.startswith("-") and word != "-"]
    more = rest[:known] + rest[known + 1 :]
    if wrong or (more and "paths" not in arguments):
        parser.error(f"unrecognized arguments: {' '.join(wrong or more)}")
    if more:
        arguments.paths += more
    return arguments


def _without_command(argv: list[str]) -> NoReturn:
    parser = _parser("spinir", "A SPIR-V to NIR shader compiler.", _EPILOGUE)
    build = "compiled" if spinir.COMPILED else "interpreted"
    version = f"spinir {spinir.__version__} ({build})"
    parser.add_argument("--version", action="version", version=version)
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    if argv and not argv[0].startswith("-"):
        hint = suggestion(argv[0], COMMANDS) or f"; the commands are {', '.join(COMMANDS)}"
        parser.error(f"there is no command {argv[0]}{hint}")
    if not argv:
        parser.exit(status.BAD_INPUT, parser.format_help())
    parser.parse_args(argv)
    parser.error("the command comes first")
