"""List the passes that `--pass` and `spinir.run_pass` take, with their options and defaults.

examples:
  spinir passes
  spinir passes optimize loop_unroll
"""

import argparse
import ast
import json
import textwrap
from importlib import resources

from spinir.cli import status
from spinir.passes.registry import PASSES, canonical_name, listed_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="PASS", help="say all about these passes")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(arguments: argparse.Namespace) -> int:
    entries = []
    for name in [canonical_name(name) for name in arguments.names] or sorted(PASSES):
        module, function = _definition(name)
        text = ast.get_docstring(function) or ast.get_docstring(module) or ""
        options = _options(function)
        entries.append({"name": name, "description": text, "options": options})
        if not arguments.json:
            _show(name, text if arguments.names else text.partition("\n\n")[0], options)
    if arguments.json:
        print(json.dumps(entries, indent=2))
    return status.FINE


def _show(name: str, text: str, options: dict[str, str]) -> None:
    print(name)
    print(textwrap.indent(text, "    "))
    if options:
        line = "options: " + ", ".join([f"{key}={default}" for key, default in options.items()])
        print(textwrap.fill(line, 100, initial_indent="    ", subsequent_indent="      "))


def _definition(name: str) -> tuple[ast.Module, ast.FunctionDef]:
    """From the source, since a compiled function has no docstring."""
    path = (PASSES[name] or name).replace(".", "/") + ".py"
    module = ast.parse(resources.files("spinir.passes").joinpath(path).read_bytes())
    functions = [node for node in module.body if isinstance(node, ast.FunctionDef)]
    return module, next(function for function in functions if function.name == name)


def _options(function: ast.FunctionDef) -> dict[str, str]:
    """Each one's default, as the source spells it."""
    pairs = zip(function.args.kwonlyargs, function.args.kw_defaults, strict=True)
    options = {name.arg: ast.unparse(default) for name, default in pairs if default is not None}
    if function.args.kwarg:
        options |= dict.fromkeys(listed_options(function.name), "None")
    return options
