"""Mesa's tool: print one entry point as NIR, with matrices expanded as Mesa expands them."""

import argparse
import sys

from spinir.cli import status
from spinir.loading import load
from spinir.passes.registry import run_pass


def main(argv: list[str] | None = None) -> int:
    return status.guarded(lambda: _run(argv))


def _run(argv: list[str] | None) -> int:
    parser = argparse.ArgumentParser(prog="spirv2nir", description=__doc__)
    parser.add_argument(
        "file", metavar="FILE", help="SPIR-V, its assembly, or - for standard input"
    )
    parser.add_argument("-s", "--stage", help="vs, tcs, tes, gs, fs, cs, cl, task or mesh")
    parser.add_argument("-e", "--entry", help="the entry point's name")
    parser.add_argument("-g", "--opengl", action="store_true", help="use OpenGL's rules")
    parser.add_argument("--optimize", action="store_true", help="optimise before printing")
    arguments = parser.parse_args(argv)
    source = sys.stdin.buffer.read() if arguments.file == "-" else arguments.file
    shader = load(source, entry=arguments.entry, stage=arguments.stage)
    if arguments.opengl:
        shader.options["opengl"] = 1
    run_pass(shader, "expand_like_mesa")
    if arguments.optimize:
        run_pass(shader, "optimize")
    sys.stdout.buffer.write(str(shader).encode())
    return status.FINE
