"""Optimise shaders and write them as SPIR-V, with every entry point and the interface intact.

With several shaders, OUT is a folder. A file is only replaced once its successor is complete.

examples:
  spinir opt blur.spv -o blur.spv
  spinir opt shaders/ -o build/shaders/ --strip
  spinir opt blur.comp --spec 0=64 --verify -o blur.spv
  spinir opt a.spv --pass inline_functions,vars_to_ssa -o b.spv
"""

import argparse
import json
import os
import sys
from dataclasses import asdict, dataclass, field
from functools import partial

from spinir.cli import jobs, options, status
from spinir.cli.pipeline import Pipeline, add_pass_options
from spinir.errors import Error, printable
from spinir.limits import Compiling
from spinir.loading import load
from spinir.nir.ir import Shader
from spinir.sources import Source
from spinir.spirv import grammar
from spinir.spirv.binary import HEADER_WORDS, word_at
from spinir.spirv.opcodes import OpCapability
from spinir.writer.module import to_spirv

_REPLACED_SUFFIXES = (".spv", ".spvasm", ".nir")


@dataclass
class _Report:
    file: str
    output: str
    status: int = status.FINE
    bytes_before: int = 0  # of SPIR-V, so 0 for NIR text
    bytes_after: int = 0
    messages: list[str] = field(default_factory=list)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a shader, a folder, or -")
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
    parser.add_argument("--strip", action="store_true", help="drop names and source lines")
    parser.add_argument(
        "--verify",
        action="store_true",
        help="run each shader before and after, and write it only if no result differs",
    )
    parser.add_argument("--json", action="store_true", help="print a report for each file")
    jobs.add_option(parser)
    options.add_source_options(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.optimize is None:
        arguments.optimize = not arguments.passes
    Pipeline(arguments, arguments.optimize)  # a wrong pass is reported once, not for each file
    if arguments.output == "-" and (arguments.json or sys.stdout.isatty()):
        raise Error("error: SPIR-V is binary, so -o - needs a pipe or a file, and no --json")
    outputs = _outputs(arguments.paths, arguments.output)
    reports: list[_Report] = []
    for report in jobs.each(partial(_work, arguments, outputs), list(outputs), arguments.jobs):
        reports.append(report)
        for message in report.messages:
            print(message, file=sys.stderr)
    if arguments.json:
        print(json.dumps([asdict(report) for report in reports], indent=2))
    elif len(reports) > 1:
        print(_summary(reports), file=sys.stderr)
    return max([report.status for report in reports])


def _outputs(paths: list[str], output: str) -> dict[str, str]:
    """Where each input goes. The shaders of a folder keep their places in it."""
    is_folder = output != "-" and (os.path.isdir(output) or output.endswith(("/", os.sep)))
    if len(paths) == 1 and not os.path.isdir(paths[0]) and not is_folder:
        return {paths[0]: output}
    if output == "-" or "-" in paths or os.path.isfile(output):
        raise Error("error: with several shaders, each PATH must be named and OUT be a folder")
    inputs: dict[str, str] = {}
    for path in paths:
        for file in options.shader_files([path]):
            if file != path and _is_inside(file, output) and not _is_inside(path, output):
                continue  # an earlier run put it there
            name = os.path.basename(file) if file == path else os.path.relpath(file, path)
            stem, suffix = os.path.splitext(name)
            target = os.path.join(output, f"{stem if suffix in _REPLACED_SUFFIXES else name}.spv")
            if inputs.setdefault(target, file) != file:
                both = f"{printable(inputs[target])} and {printable(file)}"
                raise Error(f"error: {both} would both be written to {printable(target)}")
    if not inputs:
        raise Error(f"error: there are no shaders outside {printable(output)}")
    return {file: target for target, file in inputs.items()}


def _is_inside(path: str, folder: str) -> bool:
    return os.path.join(os.path.realpath(path), "").startswith(
        os.path.join(os.path.realpath(folder), "")
    )


def _work(arguments: argparse.Namespace, outputs: dict[str, str], path: str) -> _Report:
    report = _Report(path, outputs[path])
    try:
        source = options.read(path, arguments)
        with Compiling():
            module = _rewrite(source, arguments, report)
        if arguments.verify:
            _verify(source, module, arguments, report)
        if report.status == status.FINE:
            if report.output != arguments.output:
                _make_folder(os.path.dirname(report.output))
            options.write_file(report.output, module)
            report.bytes_before, report.bytes_after = len(source.spirv or b""), len(module)
    except Error as error:
        report.status = status.BAD_INPUT
        report.messages.append(str(error))
    return report


def _make_folder(path: str) -> None:
    try:
        os.makedirs(path, exist_ok=True)
    except OSError as error:
        raise Error(f"{printable(path)}: cannot be made: {error.strerror}") from None


def _rewrite(source: Source, arguments: argparse.Namespace, report: _Report) -> bytes:
    shaders, pipeline = (
        options.shaders_of(source, arguments),
        Pipeline(arguments, arguments.optimize),
    )
    had = grammar.implied_capabilities(shaders[0].capabilities)
    try:
        for shader in shaders:
            pipeline.run(shader)
        module = to_spirv(*shaders, strip=arguments.strip)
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
    report.messages += [f"{printable(report.file)}: note: {note}" for note in notes]
    return module


def _capabilities(module: bytes) -> list[str]:
    names, word = [], HEADER_WORDS
    while word_at(module, word) & 0xFFFF == OpCapability:
        found = grammar.enumerant("Capability", word_at(module, word + 1))
        names += [] if found is None else [found.name]
        word += 2
    return names


def _verify(source: Source, module: bytes, arguments: argparse.Namespace, report: _Report) -> None:
    from spinir.verifying.compare import DIFFERENT, NOT_RUN, verify

    for before in options.shaders_of(source, arguments):
        verdict = verify(before, _same_entry(module, before))
        kind = {DIFFERENT: "error", NOT_RUN: "not verified, as it cannot be run"}.get(
            verdict.outcome, "verified"
        )
        name = f"{before.stage.name} {printable(before.name)}" if before.name else "library"
        report.messages.append(f"{printable(report.file)}: {name}: {kind}: {verdict.message}")
        if verdict.outcome == DIFFERENT:
            report.status = status.FINDINGS
    if report.status != status.FINE:
        report.messages.append(
            f"  note: {printable(report.output)} is not written. A race in the shader, or a read "
            "of undefined values, can also cause this"
        )


def _same_entry(module: bytes, shader: Shader) -> Shader:
    if shader.entrypoint is None:
        return load(module)
    return load(module, entry=shader.name, stage=shader.stage.name)


def _summary(reports: list[_Report]) -> str:
    written = [report for report in reports if report.status == status.FINE]
    before = sum([report.bytes_before for report in written])
    after = sum([report.bytes_after for report in written])
    failed = len(reports) - len(written)
    return f"{len(written)} written, {failed} failed; {before:,} bytes became {after:,}"
