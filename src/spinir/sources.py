"""Turns whatever a user names as a shader into SPIR-V words or NIR."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Final, final

from mypy_extensions import mypyc_attr

from spinir.errors import Error, InvalidShader, printable
from spinir.nir import modes
from spinir.nir.ir import Shader
from spinir.nir.modes import Stage
from spinir.spirv import binary

Path = str | os.PathLike[str]
Defines = Mapping[str, object] | Iterable[str] | None
Includes = Path | Sequence[Path]
Spec = (
    Mapping[int, int | float] | Mapping[str, int | float] | Mapping[int | str, int | float] | None
)

_UTF_16: Final = (b"\xff\xfe", b"\xfe\xff")  # how a file starts that PowerShell's `>` has written


@final
@mypyc_attr(serializable=True)
class Source:
    """An input that has been read: `spirv` if it was anything but NIR, and `shader` if it was."""

    def __init__(self, name: str) -> None:
        self.name = name  # for messages; empty if it came from memory
        self.spirv: bytes | None = None
        self.shader: Shader | None = None
        self.assembly = ""  # the text, if `spirv` was assembled from it
        self.made_with: tuple[object, object] | None = None  # defines and version, if from text

    def explain(self, error: Error) -> Error:
        """The same error, with the file's name and, in assembly, the line."""
        message = str(error)
        word = message.partition(":")[0].removeprefix("word ")
        if self.assembly and word.isdigit():
            from spinir.spirv.assembler import source_line

            line, text = source_line(self.assembly, int(word))
            if line:
                message += f"\n  note: line {line} is: {printable(text.strip())}"
        return type(error)(f"{printable(self.name)}: {message}" if self.name else message)


AnySource = Path | bytes | bytearray | memoryview | Shader | Source


def find_stage(spelling: str | None) -> Stage | None:
    if spelling is None:
        return None
    stage = modes.stage_named(spelling)
    if stage is None:
        known = ", ".join([name for name in modes.STAGES if name != modes.LIBRARY.name])
        raise Error(f"{printable(spelling)} is not a stage; the stages are {known}")
    return stage


def read_source(
    source: AnySource,
    entry: str | None = None,
    stage: str | None = None,
    defines: Defines = None,
    include: Includes = (),
    spirv_version: str | None = None,
) -> Source:
    """`spirv_version`, such as "1.3" or "vulkan1.2", is for text that does not give its own."""
    if isinstance(source, Source):
        if (defines or spirv_version) and source.made_with not in (None, (defines, spirv_version)):
            late = "error: it has been read already, so give defines and spirv_version to `batch`"
            raise source.explain(Error(late))
        return source
    if isinstance(source, Shader):
        found = Source("")
        found.shader = source
        return found
    if isinstance(source, (bytes, bytearray, memoryview)):
        return read_contents("", bytes(source), entry, stage, defines, include, spirv_version)
    path = os.fsdecode(source)
    return read_contents(path, read_file(path), entry, stage, defines, include, spirv_version)


def read_contents(
    path: str,
    data: bytes,
    entry: str | None = None,
    stage: str | None = None,
    defines: Defines = None,
    include: Includes = (),
    spirv_version: str | None = None,
) -> Source:
    """What the file at `path` holds. Only where it `needs_compiler` must the file be at hand."""
    found = Source(path)
    try:
        if binary.is_spirv(data) or _is_damaged_binary(data):
            found.spirv = binary.normalized(data)
            return found
        found.made_with = (defines, spirv_version)
        if not _read_text(found, data, spirv_version):
            if data.startswith(_UTF_16):
                raise InvalidShader("error: the file is UTF-16; save it as UTF-8")
            found.spirv = _compile(path, entry, stage, defines, include, spirv_version)
    except Error as error:
        raise found.explain(error) from None
    return found


def needs_compiler(data: bytes) -> bool:
    """Whether a file is none of the forms that we read ourselves."""
    if binary.is_spirv(data):
        return False
    from spinir.nir.text.parser import looks_like_nir
    from spinir.spirv.assembler import looks_like_assembly

    text = _decoded(data)
    return not looks_like_assembly(text) and not looks_like_nir(text)


def _decoded(data: bytes) -> str:
    if data.startswith(_UTF_16):
        return data.decode("utf-16", "replace")
    return data.decode("utf-8-sig", "surrogateescape")


def read_file(path: str) -> bytes:
    if "\0" in path or ("\n" in path and not os.path.exists(path)):
        raise Error("a str names a file; to pass a shader's text, give it as bytes")
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise Error(f"{printable(path)}: cannot be read: {error.strerror}") from None


def _is_damaged_binary(data: bytes) -> bool:
    return len(data) < 4 or (b"\0" in data[:20] and not data.startswith(_UTF_16))


def _read_text(found: Source, data: bytes, spirv_version: str | None) -> bool:
    """Read assembly or NIR, which are told by content, since suites name assembly `x.asm.frag`."""
    from spinir.spirv import assembler, versions

    text = _decoded(data)
    if assembler.looks_like_assembly(text):
        version = None if spirv_version is None else versions.target_version(spirv_version)
        found.spirv = assembler.assemble(text, version)
        found.assembly = text
        return True
    from spinir.nir.text import parser

    if parser.looks_like_nir(text):
        found.shader = parser.parse(text)
    return found.shader is not None


def _compile(
    path: str,
    entry: str | None,
    stage: str | None,
    defines: Defines,
    include: Includes,
    spirv_version: str | None,
) -> bytes:
    from spinir.compilers import compile_source, is_high_level

    wanted = find_stage(stage)
    if not path or not (is_high_level(path) or wanted is not None):
        raise InvalidShader(
            "word 0: error: this is not SPIR-V (its magic number is missing), SPIR-V assembly or "
            "NIR text; GLSL, HLSL and Slang must be files with a suffix such as .comp or .hlsl"
        )
    folders = [include] if isinstance(include, str | os.PathLike) else include
    return compile_source(
        path,
        stage=None if wanted is None else wanted.name,
        entry=entry,
        defines=defines,
        include=[os.fsdecode(folder) for folder in folders],
        target=spirv_version,
    )
