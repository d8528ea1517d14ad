"""List the passes that `--pass` and `spinir.run_pass` take, with their options and defaults.

examples:
  spinir passes
  spinir passes optimize loop_unroll
"""

import argparse
import ast
import textwrap
from importlib import resources

from spinir.cli import status
from spinir.passes.registry import PASSES, canonical_name, listed_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="PASS", help="say all about these passes")


def run(arguments: argparse.Namespace) -> int:
    for name in [canonical_name(name) for name in arguments.names] or sorted(PASSES):
        module, function = _definition(name)
        text = ast.get_docstring(function) or ast.get_docstring(module) or ""
        print(name)
        print(textwrap.indent(text if arguments.names else text.partition("\n\n")[0], "    "))
        if options := _options(function):
            print(textwrap.fill(options, 100, initial_indent="    ", subsequent_indent="      "))
    return status.FINE


def _definition(name: str) -> tuple[ast.Module, ast.FunctionDef]:
    """From the source, since a compiled function has no docstring."""
    path = (PASSES[name] or name).replace(".", "/") + ".py"
    module = ast.parse(resources.files("spinir.passes").joinpath(path).read_bytes())
    functions = [node for node in module.body if isinstance(node, ast.FunctionDef)]
    return module, next(function for function in functions if function.name == name)


def _options(function: ast.FunctionDef) -> str:
    options = [
        f"{argument.arg}={ast.unparse(default)}"
        for argument, default in zip(
            function.args.kwonlyargs, function.args.kw_defaults, strict=True
        )
        if default is not None
    ]
    if function.args.kwarg:
        options += [f"{name}=None" for name in listed_options(function.name)]
    return f"options: {', '.join(options)}" if options else ""
