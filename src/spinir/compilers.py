"""Compile GLSL, HLSL and Slang to SPIR-V with the compiler on PATH.

Unless a target is given, a shader gets the lowest version of SPIR-V that it compiles for, so that
it is not taken to need a newer device than it does.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Final

from spinir.errors import InvalidShader, Unsupported, printable
from spinir.nir.modes import stage_named
from spinir.spirv.binary import FIRST_VERSION, normalized, version_text
from spinir.spirv.versions import (
    SPIRV_1_3,
    SPIRV_1_4,
    SPIRV_1_5,
    SPIRV_1_6,
    lowest_version,
    target_version,
)

Defines = Mapping[str, object] | Iterable[str] | None

_LANGUAGES: Final = {"glsl": "GLSL", "hlsl": "HLSL", "slang": "Slang"}
_COMPILERS: Final = {  # in order of preference
    "GLSL": ["glslang", "glslangValidator", "glslc"],
    "HLSL": ["dxc", "glslang", "glslangValidator", "glslc"],
    "Slang": ["slangc"],
}

# A stage's file suffix (which is also glslang's name for it), dxc's profile, and Slang's name.
_STAGES: Final = {
    "vertex": ("vert", "vs", "vertex"),
    "tess_ctrl": ("tesc", "hs", "hull"),
    "tess_eval": ("tese", "ds", "domain"),
    "geometry": ("geom", "gs", "geometry"),
    "fragment": ("frag", "ps", "fragment"),
    "compute": ("comp", "cs", "compute"),
    "task": ("task", "as", "amplification"),
    "mesh": ("mesh", "ms", "mesh"),
    "raygen": ("rgen", "lib", "raygeneration"),
    "any_hit": ("rahit", "lib", "anyhit"),
    "closest_hit": ("rchit", "lib", "closesthit"),
    "miss": ("rmiss", "lib", "miss"),
    "intersection": ("rint", "lib", "intersection"),
    "callable": ("rcall", "lib", "callable"),
}
_STAGE_OF_SUFFIX: Final = {names[0]: stage for stage, names in _STAGES.items()}

# The versions that are tried, each with the Vulkan that brought it.
_VULKAN_VERSIONS: Final = {
    FIRST_VERSION: "vulkan1.0",
    SPIRV_1_3: "vulkan1.1",
    SPIRV_1_4: "vulkan1.1",
    SPIRV_1_5: "vulkan1.2",
    SPIRV_1_6: "vulkan1.3",
}


def is_high_level(path: str) -> bool:
    """Whether the name is that of a GLSL, HLSL or Slang file."""
    suffix = path.rpartition(".")[2].lower()
    return "." in path and (suffix in _LANGUAGES or suffix in _STAGE_OF_SUFFIX)


def compile_source(
    path: str,
    *,
    stage: str | None = None,
    entry: str | None = None,
    defines: Defines = None,
    include: Sequence[str] = (),
    target: str | None = None,
) -> bytes:
    """Compile a file, with line information. Its suffixes give its language and its stage.

    `defines` maps names to values (None for no value), or lists "NAME" and "NAME=VALUE".
    `target` is a version or an environment, such as "spv1.4" or "vulkan1.2".
    """
    return _Job(path, None, stage, entry, defines, include).compile(target)


def compile_text(
    text: str,
    stage: str | None,
    *,
    language: str = "glsl",
    entry: str | None = None,
    defines: Defines = None,
    include: Sequence[str] = (),
    target: str | None = None,
) -> bytes:
    """Compile source text as `compile_source` would a file called `shader.LANGUAGE`."""
    import tempfile

    if language.lower() not in _LANGUAGES:
        raise Unsupported(f"error: '{printable(language)}' is not one of {', '.join(_LANGUAGES)}")
    name = f"shader.{language.lower()}"
    with tempfile.TemporaryDirectory() as folder:
        with open(os.path.join(folder, name), "wb") as file:
            file.write(text.encode("utf-8", "surrogateescape"))
        absolute = [os.path.abspath(path) for path in include]
        return _Job(name, folder, stage, entry, defines, absolute).compile(target)


def _definitions(defines: Defines) -> list[str]:
    if isinstance(defines, Mapping):
        texts = [
            name if value is None else f"{name}={int(value) if isinstance(value, bool) else value}"
            for name, value in defines.items()
        ]
    else:
        texts = [defines] if isinstance(defines, str) else list(defines or ())
    for text in texts:
        # Compilers paste these into a preamble, where a line break would start new source.
        name = text.partition("=")[0].partition("(")[0]
        if not name.isidentifier() or not text.replace("\t", " ").isprintable():
            raise InvalidShader(f"error: '{printable(text)}' is not NAME or NAME=VALUE on one line")
    return texts


def _not_an_option(path: str) -> str:
    return os.path.join(os.curdir, path) if not path or path.startswith(("-", "@")) else path


class _Job:
    """One source file, and all that its compiler must be told but the version."""

    def __init__(
        self,
        path: str,
        folder: str | None,
        stage: str | None,
        entry: str | None,
        defines: Defines,
        include: Sequence[str],
    ) -> None:
        self.path = _not_an_option(path)
        self.folder = folder
        with open(os.path.join(folder or "", path), encoding="utf-8-sig", errors="replace") as file:
            self.text = file.read()
        suffixes = os.path.basename(path).lower().split(".")[1:][::-1][:2]
        self.language = next((_LANGUAGES[s] for s in suffixes if s in _LANGUAGES), "GLSL")
        self.stage = self._stage(stage, suffixes)
        self.entry = entry
        if entry is not None and self.language != "GLSL" and not entry.isidentifier():
            raise InvalidShader(f"error: '{printable(entry)}' cannot be the name of a function")
        self.options = [f"-D{text}" for text in _definitions(defines)]
        self.options += [f"-I{_not_an_option(os.fspath(path))}" for path in include]
        self.compiler, self.program = self._find_compiler()

    def _stage(self, given: str | None, suffixes: list[str]) -> str | None:
        import re

        if given is None:
            for suffix in suffixes:
                if suffix in _STAGE_OF_SUFFIX:
                    return _STAGE_OF_SUFFIX[suffix]
            pragma = re.search(r"^[ \t]*#\s*pragma\s+shader_stage\s*\(\s*(\w+)", self.text, re.M)
            if pragma is not None:
                given = pragma[1].replace("tesscontrol", "tesc").replace("tesseval", "tese")
            elif re.search("numthreads|local_size_x", self.text):
                # Task and mesh shaders have a workgroup size too.
                return None if re.search("(?i)mesh|outputtopology", self.text) else "compute"
            else:
                return None
        stage = stage_named(given)
        if stage is None or stage.name not in _STAGES:
            raise Unsupported(
                f"error: '{printable(given)}' is not a stage of {self.language}: "
                f"those are {', '.join(_STAGES)}"
            )
        return stage.name

    def _find_compiler(self) -> tuple[str, str]:
        import shutil

        for name in _COMPILERS[self.language]:
            program = shutil.which(name)
            if program is not None:
                return name, os.path.abspath(program)
        raise Unsupported(
            f"error: {self.language} needs a compiler, and PATH has none. "
            f"Install {' or '.join(_COMPILERS[self.language])}, or give SPIR-V instead"
        )

    def compile(self, target: str | None) -> bytes:
        if target is not None:
            return self._run(target_version(target))
        # Slang writes nothing older than 1.3 by itself.
        needed = SPIRV_1_3 if self.language == "Slang" else FIRST_VERSION
        newest = None
        for version in list(_VULKAN_VERSIONS)[:-1]:
            if version < needed:
                continue
            try:
                module = self._run(version)
            except InvalidShader as error:
                # Unless the version is plainly at fault, see if any would do before trying each.
                if "SPIR-V" not in str(error):
                    newest = newest or self._run(SPIRV_1_6)
                continue
            # A compiler may write what the version lacks, and say nothing.
            needed = lowest_version(module)
            if needed <= version:
                return module
        return newest or self._run(SPIRV_1_6)

    def _run(self, version: int) -> bytes:
        import subprocess
        import tempfile

        with tempfile.TemporaryDirectory() as scratch:
            output = os.path.join(scratch, "module.spv")
            command = [self.program, *self._arguments(version, output), *self.options, self.path]
            try:
                done = subprocess.run(
                    command,
                    cwd=self.folder,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    check=False,
                )
            except OSError as error:
                raise Unsupported(f"error: {self.compiler} cannot be run: {error}") from None
            if done.returncode == 0 and os.path.exists(output):
                with open(output, "rb") as file:
                    return normalized(file.read())
        log = done.stdout.decode("utf-8", "replace").expandtabs().splitlines()
        lines = [f"  {printable(line.rstrip())}" for line in log if line.strip()]
        if any("'\ufffd' : unexpected token" in line for line in log):
            lines.append(
                "  note: that is a character outside ASCII, such as a no-break space, or the "
                "byte-order mark of an included file"
            )
        if done.returncode < 0:
            lines.append(f"  (it was ended by signal {-done.returncode})")
        raise InvalidShader("\n".join([f"error: {self.compiler} could not compile it:", *lines]))

    def _arguments(self, version: int, output: str) -> list[str]:
        vulkan = _VULKAN_VERSIONS.get(version, "vulkan1.0")
        spirv = version_text(version)
        if self.compiler == "slangc":
            return [*self._slangc_arguments(spirv), "-o", output]
        if self.compiler == "dxc":
            environment = vulkan + "spirv1.4" if version == SPIRV_1_4 else vulkan
            return [*self._dxc_arguments(), f"-fspv-target-env={environment}", "-Fo", output]
        if self.compiler == "glslc":
            target = [f"--target-env={vulkan}", f"--target-spv=spv{spirv}"]
            return [*self._glslc_arguments(), *target, "-o", output]
        target = ["--target-env", vulkan, "--target-env", f"spirv{spirv}"]
        return [*self._glslang_arguments(), *target, "-o", output]

    def _stage_names(self) -> tuple[str, str, str]:
        if self.stage is None:
            raise InvalidShader(
                f"error: the stage of this {self.language} is not known. Give it, "
                f"or name the file like shader.frag.{self.language.lower()}"
            )
        return _STAGES[self.stage]

    def _marks_entry_points(self) -> bool:
        return "[shader(" in "".join(self.text.split())

    def _glslang_arguments(self) -> list[str]:
        arguments = ["-V", "-g", "--quiet", "--amb", "--aml", "-S", self._stage_names()[0]]
        if self.language == "HLSL":
            return [*arguments, "-D", "-e", self.entry or "main"]
        if "include" in self.text:
            arguments.append("-P#extension GL_GOOGLE_include_directive : enable")
        return arguments

    def _glslc_arguments(self) -> list[str]:
        arguments = ["-g", "-fauto-bind-uniforms", "-fauto-map-locations"]
        arguments += ["-x", self.language.lower(), f"-fshader-stage={self._stage_names()[0]}"]
        if self.language == "HLSL":
            arguments.append(f"-fentry-point={self.entry or 'main'}")
        return arguments

    def _dxc_arguments(self) -> list[str]:
        is_library = self.stage is None and self._marks_entry_points()
        profile = "lib" if is_library else self._stage_names()[1]
        entry = [] if profile == "lib" else ["-E", self.entry or "main"]
        return ["-spirv", "-O0", "-fspv-debug=line", "-T", f"{profile}_6_6", *entry]

    def _slangc_arguments(self, spirv: str) -> list[str]:
        arguments = ["-target", "spirv", "-profile", f"spirv_{spirv.replace('.', '_')}"]
        arguments += ["-O0", "-g1", "-fvk-use-entrypoint-name"]
        if self._marks_entry_points():
            return arguments
        return [*arguments, "-entry", self.entry or "main", "-stage", self._stage_names()[2]]
