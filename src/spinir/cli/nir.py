"""Print shaders as NIR, every entry point unless one is chosen.

examples:
  spinir nir blur.spv
  spinir nir blur.comp -DRADIUS=4 --spec 0=64
  spinir nir a.spv --pass lower_system_values:lower_device_index_to_zero=true -o a.nir
"""

import argparse
import sys

from spinir.cli import options, status
from spinir.errors import Error
from spinir.passes.registry import parse_passes, run_pass


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a shader, a folder, or -")
    parser.add_argument("-o", "--output", default="-", metavar="OUT", help="write the NIR here")
    parser.add_argument(
        "--pass",
        dest="passes",
        action="append",
        default=[],
        metavar="A,B:option=value",
        help="run these passes, in order",
    )
    options.add_source_options(parser)


def run(arguments: argparse.Namespace) -> int:
    passes = [each for text in arguments.passes for each in parse_passes(text)]
    files = options.shader_files(arguments.paths)
    listings: list[bytes] = []
    result = status.FINE
    for path in files:
        try:
            for shader in options.shaders_of(options.read(path, arguments), arguments):
                for name, settings in passes:
                    run_pass(shader, name, **settings)
                heading = f"// {path!r}\n" if len(files) > 1 else ""
                listings.append(f"{heading}{shader}".encode())
        except Error as error:
            print(error, file=sys.stderr)
            result = status.BAD_INPUT
        if arguments.output == "-":
            options.write_file("-", b"".join(listings))
            listings.clear()
    if listings and result == status.FINE:
        options.write_file(arguments.output, b"".join(listings))
    return result
