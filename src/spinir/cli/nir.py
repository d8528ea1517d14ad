"""Print shaders as NIR, every entry point unless one is chosen.

examples:
  spinir nir blur.spv
  spinir nir blur.comp -DRADIUS=4 --spec 0=64
  spinir nir a.spv --pass lower_system_values:lower_device_index_to_zero=true -o a.nir
"""

import argparse
import sys

from spinir.cli import options, status
from spinir.cli.pipeline import Pipeline, add_pass_options
from spinir.errors import Error
from spinir.findings import WARNING
from spinir.profiles import Profile, resolve
from spinir.sources import Source


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a shader, a folder, or -")
    parser.add_argument("-o", "--output", default="-", metavar="OUT", help="write the NIR here")
    parser.add_argument("-O", "--optimize", action="store_true", help="optimise, after any passes")
    add_pass_options(parser)
    parser.add_argument("--profile", metavar="P", help="warn of what this device lacks")
    options.add_source_options(parser)


def run(arguments: argparse.Namespace) -> int:
    pipeline = Pipeline(arguments, arguments.optimize)
    files = options.shader_files(arguments.paths)
    profile = None if arguments.profile is None else resolve(arguments.profile)
    listings: list[bytes] = []
    result = status.FINE
    for path in files:
        try:
            source = options.read(path, arguments)
            if profile is not None:
                _warn(source, profile, arguments)
            for shader in options.shaders_of(source, arguments):
                pipeline.run(shader)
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


def _warn(source: Source, profile: Profile, arguments: argparse.Namespace) -> None:
    """As Mesa does, say what the driver lacks, and translate anyway."""
    from spinir.inspection import check

    entry, stage, spec = arguments.entry, arguments.stage, dict(arguments.spec)
    for finding in check(source, profile, entry=entry, stage=stage, spec=spec):
        finding.severity = WARNING
        print(finding, file=sys.stderr)
