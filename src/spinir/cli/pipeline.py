"""The options that choose passes, and running those passes."""

import argparse
import sys

from spinir.nir.ir import Shader
from spinir.passes.registry import parse_passes, run_pass


def add_pass_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--pass",
        dest="passes",
        action="append",
        default=[],
        metavar="A,B:option=value",
        help="run these passes, in order; `spinir passes` lists them",
    )
    parser.add_argument(
        "--print-after-all",
        action="store_true",
        help="print the NIR on standard error after each pass that changes it",
    )


class Pipeline:
    """The passes of `--pass`, and then `optimize` if it is wanted."""

    def __init__(self, arguments: argparse.Namespace, optimize: bool) -> None:
        self.passes = [each for text in arguments.passes for each in parse_passes(text)]
        if optimize:
            self.passes.append(("optimize", {}))
        self.prints = arguments.print_after_all

    def run(self, shader: Shader) -> None:
        def show(name: str) -> None:
            print(f"// after {name}\n{shader}", file=sys.stderr)

        for name, options in self.passes:
            if self.prints and name == "optimize":  # which is several steps
                run_pass(shader, name, **options, after_each=show)
            elif run_pass(shader, name, **options) and self.prints:
                show(name)
