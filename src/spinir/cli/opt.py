"""Optimise shaders and write them as SPIR-V, with every entry point and the interface intact.

With several shaders, OUT is a folder. A file is only replaced once its successor is complete.

examples:
  spinir opt blur.spv -o blur.spv
  spinir opt shaders/ -o build/shaders/ --strip
  spinir opt blur.comp --spec 0=64 --verify -o blur.spv
  spinir opt shaders/ --profile phone.json -o build/phone/
  spinir opt a.spv --pass inline_functions,vars_to_ssa -o b.spv
"""

import argparse
import os
import sys
from functools import partial

import spinir
from spinir.batching.schedule import cores
from spinir.cli import jobs, options, outputs, status
from spinir.cli.jobs import Job, Report
from spinir.cli.pipeline import Pipeline, add_pass_options
from spinir.errors import Error, Unsupported, printable
from spinir.limits import Compiling
from spinir.loading import load, load_all
from spinir.nir.ir import Shader
from spinir.passes.registry import run_pass
from spinir.profiles import Profile, resolve
from spinir.sources import Source
from spinir.spirv import grammar
from spinir.spirv.binary import HEADER_WORDS, word_at
from spinir.spirv.opcodes import OpCapability
from spinir.writer.module import to_spirv


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", required=True, metavar="OUT", help="a file, a folder, or -"
    )
    parser.add_argument(
        "-O",
        "--optimize",
        action=argparse.BooleanOptionalAction,
        help="optimise, after any passes (the default, unless --pass is given)",
    )
    add_pass_options(parser)
    parser.add_argument(
        "-p", "--profile", metavar="P", help="rewrite what this device lacks, or write nothing"
    )
    parser.add_argument(
        "--zero-shared", action="store_true", help="clear shared memory before anything else runs"
    )
    parser.add_argument("--strip", action="store_true", help="drop names and source lines")
    parser.add_argument(
        "--verify",
        action="store_true",
        help="run each shader before and after, and write it only if no result differs",
    )
    parser.add_argument("--json", action="store_true", help="print a report for each file")
    jobs.add_options(parser)
    options.add_source_options(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.optimize is None:
        arguments.optimize = not arguments.passes
    Pipeline(arguments, arguments.optimize)  # a wrong pass is reported once, not for each file
    profile = None if arguments.profile is None else resolve(arguments.profile)
    if arguments.output == "-" and (arguments.json or sys.stdout.isatty()):
        raise Error("error: SPIR-V is binary, so -o - needs a pipe or a file, and no --json")
    if arguments.verify:  # which takes far longer than a file's size lets on
        arguments.jobs = arguments.jobs or cores()
    saver = _Saver(vars(arguments).pop("paths"), arguments.output, arguments.json)
    job = Job(arguments, list(saver.places))
    job.run(partial(_work, arguments, profile), saver.take)
    words = {status.FINE: "written"} | ({status.FINDINGS: "differed"} if arguments.verify else {})
    return job.finish(words, f"; {saver.bytes_before:,} bytes became {saver.bytes_after:,}")


class _Saver:
    """Writes the modules that the workers send back, and counts their bytes."""

    def __init__(self, paths: list[str], output: str, as_json: bool) -> None:
        if len(paths) > 1 or os.path.isdir(paths[0]) or outputs.is_folder(output):
            self.places = outputs.places(paths, output, ".spv")
        else:
            self.places = {paths[0]: output}
        self.bytes_before = self.bytes_after = 0  # of SPIR-V, so NIR text counts for nothing
        self._output = output
        self._as_json = as_json

    def take(self, path: str, report: Report) -> None:
        place, before, after = self.places[path], 0, 0
        if report.status == status.FINE:
            size, module = report.data
            write = outputs.write_file if place == self._output else outputs.write_in_folder
            try:
                write(place, module)
                before, after = size, len(module)
            except Error as error:
                report.fail(place, error)
        elif report.status == status.FINDINGS:
            report.messages.append(
                f"  note: {printable(place)} is not written. A race in the shader, a read of "
                "undefined values, or a lowered subgroup sum of floats can also cause this"
            )
        self.bytes_before += before
        self.bytes_after += after
        if self._as_json:
            entry = {"file": path, "output": place, "status": report.status}
            sizes = {"bytes_before": before, "bytes_after": after}
            report.add_entry({**entry, **sizes, "messages": report.messages})


def _work(arguments: argparse.Namespace, profile: Profile | None, source: Source) -> Report:
    report = Report()
    with Compiling():
        module = _rewrite(source, arguments, profile, report)
    if arguments.verify:
        _verify(source, module, arguments, report)
    report.data = len(source.spirv or b""), module
    return report


def _rewrite(
    source: Source, arguments: argparse.Namespace, profile: Profile | None, report: Report
) -> bytes:
    shaders = load_all(source, **options.request(arguments))
    pipeline = Pipeline(arguments, arguments.optimize)
    had = grammar.implied_capabilities(shaders[0].capabilities)
    try:
        for shader in shaders:
            pipeline.run(shader)
            if arguments.zero_shared:
                run_pass(shader, "zero_initialize_shared_memory")
            if profile is not None:
                spinir.lower(shader, profile, optimize=arguments.optimize)
        module = to_spirv(*shaders, strip=arguments.strip)
        if profile is not None and len(shaders) > 1:  # they have come to share their capabilities
            for finding in spinir.check(module, profile):
                raise Unsupported(
                    f"error: the entry points must be lowered apart, with -e: {finding.message}"
                )
    except Error as error:
        raise source.explain(error) from None
    notes = [
        f"the output also needs the capability {name}"
        for name in _capabilities(module)
        if name not in had
    ]
    if not arguments.strip:
        notes += [
            f"{printable(name)} is dropped; names and source lines are kept"
            for name in shaders[0].dropped_debug_info
        ]
    report.messages += [f"{printable(jobs.path_of(source))}: note: {note}" for note in notes]
    return module


def _capabilities(module: bytes) -> list[str]:
    names, word = [], HEADER_WORDS
    while word_at(module, word) & 0xFFFF == OpCapability:
        found = grammar.enumerant("Capability", word_at(module, word + 1))
        names += [] if found is None else [found.name]
        word += 2
    return names


def _verify(source: Source, module: bytes, arguments: argparse.Namespace, report: Report) -> None:
    from spinir.verifying.compare import DIFFERENT, NOT_RUN, verify

    for before in load_all(source, **options.request(arguments)):
        verdict = verify(before, _same_entry(module, before))
        kind = {DIFFERENT: "error", NOT_RUN: "not verified, as it cannot be run"}.get(
            verdict.outcome, "verified"
        )
        name = f"{before.stage.name} {printable(before.name)}" if before.name else "library"
        report.messages.append(
            f"{printable(jobs.path_of(source))}: {name}: {kind}: {verdict.message}"
        )
        if verdict.outcome == DIFFERENT:
            report.status = status.FINDINGS


def _same_entry(module: bytes, shader: Shader) -> Shader:
    if shader.entrypoint is None:
        return load(module)
    return load(module, entry=shader.name, stage=shader.stage.name)
