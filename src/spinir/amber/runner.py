"""Run one script, and say how it went."""

import codecs
import enum
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from spinir.amber import expectations, requirements, script, shaders
from spinir.amber.amberscript import parse_amberscript
from spinir.amber.dispatch import Compiled
from spinir.amber.script import Command, Script
from spinir.amber.vkscript import parse_vkscript
from spinir.amber.words import InvalidScript
from spinir.errors import Error, InvalidShader, Unsupported, printable
from spinir.findings import Finding
from spinir.runtime.device import DEFAULT_DEVICE, Device, device_named

if TYPE_CHECKING:
    from spinir.sanitizing import Sanitizer

DEFAULT_TIMEOUT = 120.0


class Outcome(enum.Enum):
    PASSED = "passed"
    FAILED = "failed"
    INVALID = "invalid"  # the script or its shader is malformed
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Result:
    outcome: Outcome
    message: str = ""


def run_script(
    path: str | os.PathLike[str] | bytes,
    *,
    device: str = DEFAULT_DEVICE,
    subgroup_size: int | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    sanitize: bool = False,
) -> Result:
    """Run a file, or a script given as bytes. `timeout` is for each dispatch, in seconds.

    With `sanitize`, a dispatch that has a finding fails. It raises an error only if there is no
    such device or subgroup size.
    """
    device_named(device).subgroup_size(subgroup_size)
    sanitizer = _sanitizer(device) if sanitize else None
    try:
        parsed = parse_script(path)
        requirements.check_requirements(parsed.requirements, device)
        runner = _Runner(parsed, device, subgroup_size, max(timeout, parsed.timeout))
        if sanitizer is not None:
            sanitizer.configure(robust=requirements.asks_for_robustness(parsed.requirements))
            runner.target = sanitizer.device
        failures = runner.run(parsed.commands)
    except Unsupported as error:
        return Result(Outcome.SKIPPED, str(error))
    except (InvalidScript, InvalidShader) as error:
        return Result(Outcome.INVALID, str(error))
    except OSError as error:
        return Result(Outcome.INVALID, f"it cannot be read: {error.strerror}")
    except Error as error:
        return Result(Outcome.FAILED, str(error))
    return Result(Outcome.FAILED if failures else Outcome.PASSED, "\n".join(failures))


def _sanitizer(device: str) -> "Sanitizer":
    from spinir.sanitizing import Sanitizer

    def fail(findings: list[Finding]) -> None:
        raise Error("\n".join(["the sanitizer found:", *map(str, findings)]))

    return Sanitizer(fail, device)


def parse_script(path: str | os.PathLike[str] | bytes) -> Script:
    if isinstance(path, bytes):
        data, folder = path, Path()
    else:
        data, folder = Path(path).read_bytes(), Path(path).parent
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = data.decode("utf-16", "replace")
    else:
        text = data.decode("utf-8-sig", "surrogateescape")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return (parse_amberscript if text.lstrip().startswith("#!amber") else parse_vkscript)(
        text, folder
    )


class _Runner:
    def __init__(
        self, parsed: Script, device: str, subgroup_size: int | None, timeout: float
    ) -> None:
        self.script = parsed
        self.device = device
        self.target: str | Device = device  # what its kernels are compiled for
        self.subgroup_size = subgroup_size
        self.timeout = timeout
        self.compiled: dict[script.Pipeline, Compiled] = {}

    def run(self, commands: list[Command]) -> list[str]:
        """Stops at the first expectation that fails, and returns the lines of its report."""
        for command in commands:
            if isinstance(command, script.Repeat):
                for _ in range(command.count):
                    if failures := self.run(command.commands):
                        return failures
            elif failures := self._execute(command):
                return [f"line {command.line}: {printable(failures[0])}", *failures[1:]]
        return []

    def _execute(self, command: Command) -> list[str]:
        if isinstance(command, script.Run):
            self._dispatch(command)
        elif isinstance(command, script.Write):
            command.layout.write(command.buffer.data[command.offset :], command.values)
        elif isinstance(command, script.Copy):
            command.target.data[:] = command.source.data
        elif isinstance(command, script.ExpectValues):
            return expectations.check_values(command)
        elif isinstance(command, script.ExpectBuffer):
            return expectations.check_buffer(command)
        elif isinstance(command, script.ExpectColor):
            return expectations.check_color(command)
        return []

    def _dispatch(self, run: script.Run) -> None:
        pipeline, shader = run.pipeline, run.pipeline.shader
        assert shader is not None
        place = f"the shader of line {shader.line}"
        try:
            if pipeline not in self.compiled:
                module = shaders.build(self.script, shader, pipeline.entry, pipeline.optimizations)
                required = pipeline.subgroup_size
                size = requirements.subgroup_size(required, self.device, self.subgroup_size)
                self.compiled[pipeline] = Compiled(pipeline, module, self.target, size)
            place = f"line {run.line}"
            self.compiled[pipeline].dispatch(run.groups, self.timeout)
        except InvalidScript:
            raise
        except Error as error:
            raise type(error)(f"{place}: {error}") from None
