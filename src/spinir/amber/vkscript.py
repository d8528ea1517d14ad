"""Parse VkScript, the language of VkRunner."""

import re
from dataclasses import replace
from pathlib import Path

from spinir.amber.datatypes import Layout, glsl_type
from spinir.amber.script import (
    Buffer,
    Descriptor,
    ExpectValues,
    Pipeline,
    Run,
    Script,
    ShaderSource,
    Tolerance,
    Write,
    group_counts,
    needs_graphics,
    tolerances,
)
from spinir.amber.words import InvalidScript, Line, Reader

_HEADER = r"\s*\[[a-z][a-z ]*\]\s*(#|$)"
_STAGES = "compute|vertex|fragment|geometry|tessellation control|tessellation evaluation"
_LANGUAGES = {"": "GLSL", " spirv": "SPIRV-ASM", " spirv hex": "SPIRV-HEX", " passthrough": ""}
_GRAPHICS = ("draw", "clear", "probe", "relative", "patch")
# These only set state for draws.
_GRAPHICS_STATE = re.compile(
    r"vertex|fragment|geometry|tessellation|topology|polygonMode|logicOp|frontFace|cullMode"
    r"|lineWidth|colorWriteMask|(front|back)\.\w+|depth[A-Z]\w+|m(in|ax)DepthBounds"
    r"|\w+(Enable|BlendFactor|BlendOp)"
)


def parse_vkscript(text: str, folder: Path) -> Script:
    parser = _Parser(folder)
    parser.read(text)
    return parser.script


class _Parser:
    def __init__(self, folder: Path) -> None:
        self.script = Script(folder)
        # Every run shares its shader and its buffers, which have their final size from the start.
        self.push = Buffer("the push constants")
        self.pipeline = Pipeline(push=self.push)
        self.tolerances: list[Tolerance] = []
        self.lengths: dict[Buffer, tuple[Line, int]] = {}
        self.layouts: dict[Buffer, Layout] = {}

    def read(self, text: str) -> None:
        reader = Reader(text)
        for line in Reader(reader.text_until(_HEADER)[0]):
            raise line.unexpected("a section such as [test], or #!amber on the first line")
        sections = []
        for header in reader:
            start = reader.position
            sections.append((start, " ".join(header.rest()), reader.text_until(_HEADER)[0]))
        if not sections:
            raise InvalidScript.at(1, "there is no test in it")
        # The shader may come after the commands that run it.
        for start, name, body in sorted(sections, key=lambda section: section[1] == "[test]"):
            self._section(start, name, body)
        for buffer, (line, length) in self.lengths.items():
            buffer.grow(line, length * self.layouts.get(buffer, buffer.layout).size)

    def _section(self, start: int, name: str, body: str) -> None:
        shader = re.fullmatch(rf"\[({_STAGES}) shader({'|'.join(_LANGUAGES)})\]", name)
        if name in ("[require]", "[test]"):
            for line in Reader("\n" * start + body):
                (self._command if name == "[test]" else self._requirement)(line)
                line.end()
        elif shader and shader[1] == "compute":
            language, content = _LANGUAGES[shader[2]], body.encode(errors="surrogateescape")
            self.pipeline.shader = ShaderSource(start, "compute", language, content, None, start)
        elif not shader and name not in ("[comment]", "[vertex data]", "[indices]"):
            raise InvalidScript.at(start, f"{name} is not a kind of section")

    def _requirement(self, line: Line) -> None:
        word = line.word("a requirement")
        if word == "fence_timeout":
            self.script.timeout = line.count("milliseconds") / 1000
        elif word in ("framebuffer", "depthstencil"):
            line.word("a format")
        elif word == "fbsize":
            line.values()
        elif word != "VK_KHR_get_physical_device_properties2":  # which extends the host's API
            self.script.requirements.append(word)

    def _command(self, line: Line) -> None:
        word = line.word("a command")
        if word == "compute":
            self._compute(line)
        elif word == "ssbo":
            buffer = self._buffer(line, "storage")
            if line.accept("subdata"):
                self._write(line, buffer, std140=False)
            else:
                self.lengths[buffer] = line, line.count("subdata or a size")
        elif word == "uniform":
            is_ubo = line.accept("ubo")
            buffer = self._buffer(line, "uniform") if is_ubo else self.push
            self._write(line, buffer, std140=is_ubo)
        elif word == "tolerance":
            self.tolerances = tolerances(line)
        elif word == "probe" and line.accept("ssbo"):
            self._probe(line)
        elif word in _GRAPHICS:
            raise needs_graphics(line, f"'{word}'")
        elif _GRAPHICS_STATE.fullmatch(word):
            line.rest()
        else:
            raise line.error(f"'{word}' is not a command")

    def _compute(self, line: Line) -> None:
        if line.accept("entrypoint"):
            self.pipeline = replace(self.pipeline, entry=line.word("a name"))
        elif self.pipeline.shader is None:
            raise line.error("there is no [compute shader] to run")
        else:
            self.script.commands.append(Run(line.number, self.pipeline, group_counts(line)))

    def _buffer(self, line: Line, kind: str | None) -> Buffer:
        found = re.fullmatch(r"(?:(\d{1,9}):)?(\d{1,9})", line.peek())
        if not found:
            raise line.unexpected("a binding, such as 2 or 0:2")
        name, place = f"binding {line.word('')}", (int(found[1] or 0), int(found[2]))
        if place not in self.pipeline.bindings:
            if kind is None:
                raise line.error(f"no earlier command makes a buffer for {name}")
            self.pipeline.bindings[place] = [Descriptor(kind, Buffer(name))]
        buffer = self.pipeline.bindings[place][0].buffer
        assert buffer is not None
        return buffer

    def _write(self, line: Line, buffer: Buffer, std140: bool) -> None:
        layout = glsl_type(line).layout(std140)
        offset, values = line.count("an offset"), line.values()
        layout.check(line, values)
        if len(values) % len(layout.fields):
            raise line.error(f"the number of values must be a multiple of {len(layout.fields)}")
        self.layouts.setdefault(buffer, layout)
        buffer.grow(line, offset + layout.size_of(len(values)))
        self.script.commands.append(Write(line.number, buffer, offset, layout, values))

    def _probe(self, line: Line) -> None:
        layout = glsl_type(line).layout(False)
        buffer, offset = self._buffer(line, None), line.count("an offset")
        comparison = line.keyword("==", "!=", "<", "<=", ">", ">=", "~=")
        allowed = self.tolerances if comparison == "~=" else []
        values = line.values()
        layout.check(line, values)
        self.layouts.setdefault(buffer, layout)
        comparison = comparison.replace("~", "=")
        self.script.commands.append(
            ExpectValues(line.number, buffer, offset, layout, comparison, values, allowed)
        )
