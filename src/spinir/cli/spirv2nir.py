"""usage: spirv2nir [-s STAGE] [-e ENTRY] [-g] [--optimize] FILE

Mesa's tool: print one entry point as NIR, with matrices expanded as Mesa expands them.
FILE is SPIR-V, its assembly, or - for standard input.

  -s, --stage STAGE   vs, tcs, tes, gs, fs, cs, cl, task or mesh
  -e, --entry ENTRY   the entry point's name
  -g, --opengl        use OpenGL's rules
      --optimize      optimise before printing
  -h, --help          show this help

examples:
  spirv2nir blur.spv
  spirv2nir --stage fs --entry main --optimize scene.spv
"""

import getopt  # argparse would add a fifth to the time of a small shader
import sys

from spinir.cli import status
from spinir.errors import Error, printable
from spinir.loading import load
from spinir.passes.registry import run_pass

_LONG = {"-s": "stage=", "-e": "entry=", "-g": "opengl", "-h": "help"}


def main(argv: list[str] | None = None) -> int:
    return status.guarded(lambda: _run(sys.argv[1:] if argv is None else argv))


def _misuse(cause: str) -> Error:
    usage = (__doc__ or "").partition("\n")[0]
    return Error(f"{usage}\nspirv2nir: error: {printable(cause)}")


def _run(argv: list[str]) -> int:
    try:
        given, files = getopt.gnu_getopt(argv, "s:e:gh", [*_LONG.values(), "optimize"])
    except getopt.GetoptError as error:
        raise _misuse(error.msg) from None
    options = {_LONG.get(flag, flag).strip("-="): value for flag, value in given}
    if "help" in options:
        print(__doc__, end="")
        return status.FINE
    if len(files) != 1:
        raise _misuse("give one FILE")
    source = sys.stdin.buffer.read() if files[0] == "-" else files[0]
    shader = load(source, entry=options.get("entry"), stage=options.get("stage"))
    if "opengl" in options:
        shader.options["opengl"] = 1
    run_pass(shader, "expand_like_mesa")
    if "optimize" in options:
        run_pass(shader, "optimize")
    sys.stdout.buffer.write(str(shader).encode())
    return status.FINE
