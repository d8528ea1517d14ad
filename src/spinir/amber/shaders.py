"""Turn a script's shaders into SPIR-V."""

import re
import shutil
import struct
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from spinir.amber.script import Script, ShaderSource
from spinir.amber.words import InvalidScript
from spinir.compilers import compile_text
from spinir.errors import InvalidShader, Unsupported, printable
from spinir.spirv.assembler import assemble
from spinir.spirv.versions import target_version

# The names of passes, and nothing that would make spirv-opt read or write a file.
_PASS = re.compile(r"-Os?|--[a-z][a-z0-9-]*(=[\w:,.-]+)?")


def build(script: Script, shader: ShaderSource, entry: str, optimizations: list[str]) -> bytes:
    # Blank lines in front make a compiler's line numbers those of the script.
    text = "\n" * shader.lines_before + shader.content.decode("utf-8-sig", "surrogateescape")
    if shader.language == "SPIRV-BIN":
        module = shader.content
    elif shader.language == "SPIRV-HEX":
        module = _from_hex(shader, text)
    elif shader.language == "SPIRV-ASM":
        module = assemble(text, target_version(shader.target) if shader.target else None)
    elif shader.language in ("GLSL", "HLSL"):
        module = _compile(script, shader, text, entry)
    else:
        raise InvalidScript.at(shader.line, "only a vertex shader can be a passthrough")
    return _optimize(shader, module, optimizations) if optimizations else module


def _from_hex(shader: ShaderSource, text: str) -> bytes:
    """Amber's form is bytes, and VkRunner's is words."""
    try:
        numbers = [int(word, 16) for word in re.sub("#.*|,", " ", text).split()]
        return struct.pack(f"<{len(numbers)}{'I' if max(numbers) > 255 else 'B'}", *numbers)
    except (ValueError, struct.error):
        raise InvalidScript.at(
            shader.line, "the shader is not a list of hexadecimal numbers"
        ) from None


def _compile(script: Script, shader: ShaderSource, text: str, entry: str) -> bytes:
    if re.search(r"^\s*#\s*version\s+\d+\s+es", text, re.M):  # which must be on the first line
        text = text.lstrip()
    with tempfile.TemporaryDirectory() as folder:
        _write_files(Path(folder), script.virtual_files)
        beside = Path(folder, shader.virtual_path).parent
        return compile_text(
            text,
            "compute",
            language=shader.language,
            entry=entry,
            include=[str(beside), folder, str(script.folder)],
            target=shader.target,
        )


def _write_files(folder: Path, files: Mapping[str, str]) -> None:
    for name, text in files.items():
        relative = PurePosixPath(name.replace("\\", "/"))
        try:
            if not (folder / relative).resolve().is_relative_to(folder.resolve()):
                raise ValueError
            (folder / relative).parent.mkdir(parents=True, exist_ok=True)
            (folder / relative).write_text(text, "utf-8", "surrogateescape")
        except (OSError, ValueError):
            raise InvalidShader(f"'{printable(name)}' cannot be a virtual file's path") from None


def _optimize(shader: ShaderSource, module: bytes, passes: list[str]) -> bytes:
    """Some of these passes change what a shader does, so they cannot be left out."""
    flags = [name if name.startswith("-") else f"--{name}" for name in passes]
    for flag in flags:
        if not _PASS.fullmatch(flag):
            raise InvalidScript.at(shader.line, f"'{flag}' is not the name of an optimisation pass")
    program = shutil.which("spirv-opt")
    if program is None:
        raise Unsupported("SHADER_OPTIMIZATION needs spirv-opt, and PATH has none")
    command = [program, *flags, "-o", "-", "-"]
    done = subprocess.run(command, input=module, capture_output=True, check=False)
    if done.returncode:
        raise InvalidShader(f"spirv-opt failed: {printable(done.stderr.decode(errors='replace'))}")
    return done.stdout
