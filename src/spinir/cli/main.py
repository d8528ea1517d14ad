"""The `spinir` command, which only imports the subcommand that it runs."""

import argparse
import sys
from importlib import import_module

from spinir.cli import status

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


def main(argv: list[str] | None = None) -> int:
    return status.guarded(lambda: _run(sys.argv[1:] if argv is None else argv))


def _run(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="spinir", description="A SPIR-V to NIR shader compiler.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(
            name, help=summary, formatter_class=argparse.RawDescriptionHelpFormatter
        )
        if argv[:1] == [name]:
            module = import_module(f"spinir.cli.{name}")
            command.description = module.__doc__
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    arguments = parser.parse_args(argv)
    return int(arguments.run(arguments))
