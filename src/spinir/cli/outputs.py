"""Where a command's output goes, and writing it so that a failure never damages a file."""

import os
import sys
from collections.abc import Iterable

from spinir.batching.files import OWN_SUFFIXES, shaders_in
from spinir.errors import Error, printable


def is_folder(output: str) -> bool:
    return output != "-" and (os.path.isdir(output) or output.endswith(("/", os.sep)))


def places(paths: list[str], output: str, suffix: str) -> dict[str, str]:
    """Where in the folder `output` each shader goes. Those of a folder keep their places in it."""
    if output == "-" or "-" in paths or os.path.isfile(output):
        raise Error("error: with several shaders, each PATH must be named and OUT be a folder")
    inputs: dict[str, str] = {}
    for path in paths:
        earlier = _earlier_outputs(path, output)
        for file in shaders_in(path):
            name = file[len(path) :].lstrip(os.sep) or os.path.basename(os.path.normpath(file))
            if name.startswith(earlier) and file != path:
                continue
            stem, old = os.path.splitext(name)
            target = os.path.join(output, (stem if old.lower() in OWN_SUFFIXES else name) + suffix)
            if inputs.setdefault(target, file) != file:
                both = f"{printable(inputs[target])} and {printable(file)}"
                raise Error(f"error: {both} would both be written to {printable(target)}")
    if not inputs:
        raise Error(f"error: there are no shaders outside {printable(output)}")
    targets = {file: target for target, file in inputs.items()}
    _spare_other_inputs(targets)
    return targets


def _earlier_outputs(path: str, output: str) -> tuple[str, ...]:
    """How the names in the folder `path` start that an earlier run put there."""
    inner, outer = (os.path.join(os.path.realpath(each), "") for each in (output, path))
    return (inner[len(outer) :],) if inner.startswith(outer) and inner != outer else ()


def _spare_other_inputs(targets: dict[str, str]) -> None:
    """A shader may replace itself, but not another, which may or may not have been read by then."""
    existing = {os.path.realpath(t): file for file, t in targets.items() if os.path.exists(t)}
    for file in targets if existing else ():
        writer = existing.get(os.path.realpath(file), file)
        if writer != file:
            raise Error(f"error: {printable(writer)} would be written over {printable(file)}")


def write_in_folder(path: str, data: bytes) -> None:
    try:
        os.makedirs(os.path.dirname(path), exist_ok=True)
    except OSError as error:
        raise _refusal(path, error) from None
    write_file(path, data)


def write_file(path: str, data: bytes | Iterable[bytes]) -> None:
    """Replace a file all at once, so that a failure never damages it; `-` is standard output."""
    parts = [data] if isinstance(data, bytes) else data
    if path == "-":
        sys.stdout.flush()
        sys.stdout.buffer.writelines(parts)
        return
    try:
        _replace(path, parts)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise _refusal(path, error) from None


def _replace(path: str, parts: Iterable[bytes]) -> None:
    exists = os.path.exists(path)
    if exists and not os.path.isfile(path):  # such as /dev/null
        with open(path, "wb") as file:
            file.writelines(parts)
        return
    path = os.path.realpath(path) if os.path.islink(path) else path
    temporary = f"{path}.{os.getpid()}.tmp"
    try:
        with open(temporary, "wb") as file:
            file.writelines(parts)
        if exists:
            os.chmod(temporary, os.stat(path).st_mode)
        os.replace(temporary, path)
    finally:
        if os.path.exists(temporary):
            os.remove(temporary)


def _refusal(path: str, error: OSError) -> Error:
    return Error(f"{printable(path)}: cannot be written: {error.strerror}")
