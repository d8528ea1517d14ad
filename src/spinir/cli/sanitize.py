"""Run a compute shader, and report races, divergent barriers, bad accesses and undefined values.

The status is 1 if there is a finding.

examples:
  spinir sanitize sum.comp --groups 4 --bind 0=x.npy --bind 1=zeros:4 --subgroup-size 8
  spinir sanitize blur.comp --groups 32,32 --bind src=in.png --bind dst=zeros:512x512 --robust
"""

import argparse

from spinir.backends.prepare import DEFAULT_SUBGROUP_SIZE
from spinir.cli import checking, options
from spinir.sanitizing import sanitize


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--subgroup-size",
        type=int,
        default=DEFAULT_SUBGROUP_SIZE,
        metavar="N",
        help="1 to 128 (default 32)",
    )
    checking.add_options(parser)


def run(arguments: argparse.Namespace) -> int:
    source, spec = options.read(arguments.path, arguments), dict(arguments.spec)
    dispatch = checking.dispatch_of(source, arguments, spec)
    size = arguments.subgroup_size
    with checking.progress_bar() as progress:
        findings = sanitize(source, **dispatch, spec=spec, subgroup_size=size, progress=progress)
    return checking.show(findings, arguments)
