"""Print the code that a compute shader is compiled to. Nothing is run.

examples:
  spinir asm blur.spv --device cpu
  spinir asm blur.spv --device cpu --target aarch64 --subgroup-size 4
  spinir asm blur.spv --device cuda --arch sm_80
"""

import argparse
from importlib import import_module

from spinir.cli import options, outputs, status
from spinir.errors import Error, Unsupported
from spinir.limits import Compiling
from spinir.loading import load
from spinir.nir import modes
from spinir.passes.specialize import specialize
from spinir.runtime.flatten import flatten
from spinir.runtime.program import Program

# Each has `assembly(program, target, ir)` and `subgroup_size(wanted)`, and needs no such hardware.
_LISTERS = {"cpu": "spinir.backends.cpu.listing", "cuda": "spinir.backends.cuda.listing"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="FILE", help="a shader, or -")
    parser.add_argument("--device", choices=list(_LISTERS), default="cpu")
    parser.add_argument(
        "--target",
        "--arch",
        help="for cpu: host (the default), sse2, avx2, avx512 or aarch64; "
        "for cuda: sm_70 to sm_120 (default sm_90)",
    )
    parser.add_argument("--subgroup-size", type=int, metavar="N", help="1 to 128 (default 32)")
    parser.add_argument("--llvm", action="store_true", help="print the LLVM IR instead")
    parser.add_argument("-o", "--output", default="-", metavar="OUT", help="write it here")
    options.add_source_options(parser)


def run(arguments: argparse.Namespace) -> int:
    lister = import_module(_LISTERS[arguments.device])
    source = options.read(arguments.path, arguments)
    shader = load(source, entry=arguments.entry, stage=arguments.stage, spec=dict(arguments.spec))
    try:
        if shader.stage is not modes.COMPUTE:
            raise Unsupported(f"only a compute shader has code of its own, not {shader.stage.name}")
        with Compiling():
            specialize(shader, freeze_all=True)
            flatten(shader)
            program = Program(shader, lister.subgroup_size(arguments.subgroup_size))
            if program.handles or program.prints:
                raise Unsupported("the code for images and printf hangs on what is bound to them")
            text = lister.assembly(program, arguments.target, arguments.llvm)
    except Error as error:
        raise source.explain(error) from None
    outputs.write_file(arguments.output, text.encode())
    return status.FINE
