"""Sanitize a compute shader at every subgroup size, lane layout and order, and compare the results.

The status is 1 if there is a finding.

examples:
  spinir sweep sum.comp --groups 4 --bind 0=x.npy --bind 1=zeros:4
  spinir sweep tiles.comp --bind 0=x.npy --bind 1=zeros:64 --size-spec 0 --profile phone.json
"""

import argparse

from spinir.backends.prepare import DEFAULT_SUBGROUP_SIZE
from spinir.cli import checking, dispatching, options
from spinir.sanitizing import SUBGROUP_SIZES, sweep


def add_arguments(parser: argparse.ArgumentParser) -> None:
    sizes = parser.add_mutually_exclusive_group()
    sizes.add_argument(
        "--subgroup-sizes",
        "--subgroup-size",
        type=_sizes,
        default=SUBGROUP_SIZES,
        metavar="N[,N...]",
        help="by default 4,8,16,32,64,128",
    )
    sizes.add_argument("-p", "--profile", metavar="P", help="take the sizes from this device")
    parser.add_argument(
        "--size-spec",
        action="append",
        default=[],
        metavar="ID",
        help="a specialisation constant that the host sets to the subgroup size",
    )
    parser.add_argument(
        "--tolerance", type=float, metavar="T", help="the relative difference that floats may show"
    )
    parser.add_argument(
        "--unordered",
        action="append",
        default=[],
        type=dispatching.binding_key,
        metavar="BINDING",
        help="the order of the elements does not matter in this binding",
    )
    checking.add_options(parser)


def _sizes(text: str) -> list[int]:
    try:
        return [int(part) for part in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not N[,N...]") from None


def run(arguments: argparse.Namespace) -> int:
    source = options.read(arguments.path, arguments)
    sized = [int(key) if key.isdecimal() else key for key in arguments.size_spec]

    def spec_at(size: int) -> dict[int | str, int | float]:
        return dict(arguments.spec) | dict.fromkeys(sized, size)

    usual = spec_at(DEFAULT_SUBGROUP_SIZE)
    with checking.progress_bar() as progress:
        findings = sweep(
            source,
            **checking.dispatch_of(source, arguments, usual),
            spec=spec_at if sized else usual,
            subgroup_sizes=arguments.subgroup_sizes,
            profile=arguments.profile,
            tolerance=arguments.tolerance,
            unordered=arguments.unordered,
            progress=progress,
        )
    return checking.show(findings, arguments)
