"""Parse AmberScript."""

import copy
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from spinir.amber import datatypes, script
from spinir.amber.resources import BufferParser, parse_sampler, read_file
from spinir.amber.script import Buffer, Command, Descriptor, Pipeline, SamplerSettings, ShaderSource
from spinir.amber.words import Line, Reader
from spinir.errors import Unsupported

T = TypeVar("T")

_STAGES = """compute multi vertex fragment geometry tessellation_control tessellation_evaluation
    ray_generation any_hit closest_hit miss intersection callable task mesh""".split()
_LANGUAGES = ("GLSL", "HLSL", "SPIRV-ASM", "SPIRV-HEX", "SPIRV-BIN", "OPENCL-C", "PASSTHROUGH")
_REQUIREMENTS = ("DEVICE_FEATURE", "DEVICE_PROPERTY", "DEVICE_EXTENSION")
_GRAPHICS = ("CLEAR", "CLEAR_COLOR", "CLEAR_DEPTH", "CLEAR_STENCIL")
_BUFFER_KINDS = ("storage", "uniform", "storage_dynamic", "uniform_dynamic")
_TEXEL_KINDS = ("uniform_texel_buffer", "storage_texel_buffer")
_IMAGE_KINDS = ("storage_image", "sampled_image", "combined_image_sampler")
_COMPARISONS = {"EQ": "==", "NE": "!=", "LT": "<", "LE": "<=", "GT": ">", "GE": ">="}


def parse_amberscript(text: str, folder: Path) -> script.Script:
    parser = _Parser(text, folder)
    for line in parser.reader:
        parser.statement(line)
        line.end()
    return parser.script


def _find(line: Line, table: dict[str, T], what: str) -> T:
    name = line.word(f"the name of a {what}")
    if name not in table:
        raise line.error(f"no {what} called '{name}' has been declared")
    return table[name]


def _declare(line: Line, table: dict[str, T], parse: Callable[[str], T]) -> None:
    name = line.word("a name")
    if name in table:
        raise line.error(f"'{name}' has been declared already")
    table[name] = parse(name)


class _Parser:
    def __init__(self, text: str, folder: Path) -> None:
        self.reader = Reader(text)
        self.script = script.Script(folder)
        self.types = BufferParser(self.reader, folder)
        self.shaders: dict[str, ShaderSource] = {}
        self.buffers: dict[str, Buffer] = {}
        self.samplers: dict[str, SamplerSettings] = {}
        self.pipelines: dict[str, Pipeline] = {}

    def statement(self, line: Line) -> None:
        word = line.word("a command")
        if word == "SHADER":
            stage = line.one_of(_STAGES)
            _declare(line, self.shaders, lambda _: self._shader(line, stage))
        elif word in ("BUFFER", "IMAGE"):
            _declare(line, self.buffers, lambda name: self.types.buffer(line, name))
        elif word == "STRUCT":
            _declare(line, self.types.structs, lambda _: self.types.struct(line))
        elif word == "SAMPLER":
            _declare(line, self.samplers, lambda _: parse_sampler(line))
        elif word == "VIRTUAL_FILE":
            _declare(line, self.script.virtual_files, lambda _: self._text(line, word))
        elif word == "PIPELINE":
            kind = line.keyword("compute", "graphics", "raytracing")
            if kind != "compute":
                raise script.needs_graphics(line, f"a {kind} pipeline")
            _declare(line, self.pipelines, lambda _: self._pipeline(line, Pipeline()))
        elif word == "DERIVE_PIPELINE":
            _declare(line, self.pipelines, lambda _: self._derived_pipeline(line))
        elif word in _REQUIREMENTS:
            self.script.requirements.append(line.word("a name"))
        elif word == "INSTANCE_EXTENSION":  # these only extend the host's API
            line.word("a name")
        elif word == "SET":
            line.keyword("ENGINE_DATA")
            self.script.timeout = line.count_after("fence_timeout_ms") / 1000
        elif word == "ACCELERATION_STRUCTURE":
            raise Unsupported(f"line {line.number}: spinir has no acceleration structures")
        else:
            self.script.commands.append(self._command(line, word))

    def _text(self, line: Line, what: str) -> str:
        line.end()
        text, is_closed = self.reader.text_until(r"\s*END\s*(#|$)")
        if not is_closed:
            raise line.error(f"{what} has no END")
        self.reader.position += 1
        return text

    def _shader(self, line: Line, stage: str) -> ShaderSource:
        language = line.one_of(_LANGUAGES)
        if language == "OPENCL-C":
            raise Unsupported(f"line {line.number}: spinir does not compile OpenCL C")
        target = line.word("an environment") if line.accept("TARGET_ENV") else None
        shader = ShaderSource(line.number, stage, language, b"", target)
        if line.accept("FILE"):
            shader.content = read_file(line, self.script.folder)
        elif line.accept("VIRTUAL_FILE"):
            shader.virtual_path = line.peek().strip('"')
            text = _find(line, self.script.virtual_files, "virtual file")
            shader.content = text.encode(errors="surrogateescape")
        elif language != "PASSTHROUGH":
            shader.lines_before = self.reader.position
            shader.content = self._text(line, "SHADER").encode(errors="surrogateescape")
        return shader

    def _derived_pipeline(self, line: Line) -> Pipeline:
        line.keyword("FROM")
        pipeline = copy.copy(_find(line, self.pipelines, "pipeline"))
        pipeline.bindings, pipeline.spec = dict(pipeline.bindings), dict(pipeline.spec)
        return self._pipeline(line, pipeline)

    def _pipeline(self, opening: Line, pipeline: Pipeline) -> Pipeline:
        settings: dict[str, Callable[[Line, Pipeline], object]] = {
            "ATTACH": self._attach,
            "BIND": self._bind,
            "SUBGROUP": self._subgroup,
            "SHADER_OPTIMIZATION": self._optimization,
            "COMPILE_OPTIONS": self._compile_options,
            "FRAMEBUFFER_SIZE": lambda line, _: line.values(),
        }
        for line in self.reader.block(opening, "PIPELINE"):
            settings[line.one_of([*settings, "END"])](line, pipeline)
            line.end()
        if pipeline.shader is None:
            raise opening.error("the pipeline has no shader: ATTACH one")
        return pipeline

    def _attach(self, line: Line, pipeline: Pipeline) -> None:
        shader = _find(line, self.shaders, "shader")
        if (line.one_of(_STAGES) if line.accept("TYPE") else shader.stage) != "compute":
            raise line.error("a compute pipeline takes only a compute shader")
        if shader is not pipeline.shader:
            pipeline.shader, pipeline.entry, pipeline.spec = shader, "main", {}
            pipeline.optimizations = []
        while line:
            if line.keyword("ENTRY_POINT", "SPECIALIZE") == "ENTRY_POINT":
                pipeline.entry = line.word("a name")
                continue
            id, _ = line.count("a constant's id"), line.keyword("AS")
            layout = datatypes.amber_type(line, {}).layout(False)
            if len(layout.fields) > 1:
                raise line.error("a specialisation constant is a scalar")
            values = [line.value()]
            layout.check(line, values)
            pipeline.spec[id] = datatypes.stored(values, layout.fields[0].dtype).tobytes()

    def _shader_settings(self, line: Line, what: str) -> list[Line]:
        _find(line, self.shaders, "shader")
        return list(self.reader.block(line, what))

    def _subgroup(self, opening: Line, pipeline: Pipeline) -> None:
        for line in self._shader_settings(opening, "SUBGROUP"):
            while line:
                keyword = line.keyword("FULLY_POPULATED", "VARYING_SIZE", "REQUIRED_SIZE")
                if keyword != "REQUIRED_SIZE":
                    # Subgroups always have one size, and are as full as the workgroup allows.
                    line.keyword("on", "off")
                elif line.peek() in ("MIN", "MAX"):
                    pipeline.subgroup_size = line.word("")
                else:
                    pipeline.subgroup_size = str(line.count("MIN, MAX or a size", 1))

    def _optimization(self, opening: Line, pipeline: Pipeline) -> None:
        lines = self._shader_settings(opening, "SHADER_OPTIMIZATION")
        pipeline.optimizations = [word for line in lines for word in line.rest()]

    def _compile_options(self, opening: Line, _: Pipeline) -> None:
        raise opening.error("only an OPENCL-C shader takes COMPILE_OPTIONS")

    def _bind(self, line: Line, pipeline: Pipeline) -> None:
        what = line.keyword("BUFFER", "BUFFER_ARRAY", "SAMPLER", "SAMPLER_ARRAY")
        if what.startswith("SAMPLER"):
            samplers = self._several(line, what, self.samplers, "DESCRIPTOR_SET")
            descriptors = [Descriptor("sampler", None, sampler) for sampler in samplers]
        else:
            buffers = self._several(line, what, self.buffers, "AS")
            line.keyword("AS")
            kind = line.keyword(*_BUFFER_KINDS, *_TEXEL_KINDS, *_IMAGE_KINDS, "push_constant")
            if kind == "push_constant":
                pipeline.push = buffers[0]
                return
            descriptors = [Descriptor(kind, buffer) for buffer in buffers]
            if kind == "combined_image_sampler":
                line.keyword("SAMPLER")
                sampler = _find(line, self.samplers, "sampler")
                descriptors = [Descriptor(kind, buffer, sampler) for buffer in buffers]
        place = line.count_after("DESCRIPTOR_SET"), line.count_after("BINDING")
        pipeline.bindings[place] = descriptors
        while line:
            self._bind_option(line, descriptors)

    def _several(self, line: Line, what: str, table: dict[str, T], until: str) -> list[T]:
        noun = what.lower().removesuffix("_array")
        found = [_find(line, table, noun)]
        while what.endswith("_ARRAY") and line.peek() != until:
            found.append(_find(line, table, noun))
        return found

    def _bind_option(self, line: Line, descriptors: list[Descriptor]) -> None:
        keyword = line.keyword("OFFSET", "DESCRIPTOR_OFFSET", "DESCRIPTOR_RANGE", "BASE_MIP_LEVEL")
        level = line.count("a level") if keyword == "BASE_MIP_LEVEL" else None
        for descriptor in descriptors:
            if level is not None:
                descriptor.base_level = level
            elif keyword != "DESCRIPTOR_RANGE":
                descriptor.offset += line.count(f"an {keyword} for each buffer")
            elif not line.accept("-1"):
                descriptor.size = line.count(f"a {keyword} for each buffer", 1)

    def _command(self, line: Line, word: str) -> Command:
        command: Command
        if word == "RUN":
            line.accept("TIMED_EXECUTION")
            pipeline = _find(line, self.pipelines, "pipeline")
            command = script.Run(line.number, pipeline, script.group_counts(line))
        elif word == "EXPECT":
            command = self._expect(line, _find(line, self.buffers, "buffer"))
        elif word == "COPY":
            source, _ = _find(line, self.buffers, "buffer"), line.keyword("TO")
            target = _find(line, self.buffers, "buffer")
            if target.data.size not in (0, source.data.size):
                raise line.error(f"{source.name} and {target.name} differ in size")
            target.grow(line, source.data.size)
            target.extent = target.extent or source.extent
            command = script.Copy(line.number, source, target)
        elif word == "REPEAT":
            command = script.Repeat(line.number, line.count("a count", 1), [])
            for inner in self.reader.block(line, "REPEAT"):
                name = inner.keyword("RUN", "EXPECT", "COPY", *_GRAPHICS)
                command.commands.append(self._command(inner, name))
        elif word in _GRAPHICS:
            raise script.needs_graphics(line, word)
        else:
            raise line.error(f"'{word}' is not a command")
        line.end()
        return command

    def _expect(self, line: Line, buffer: Buffer) -> Command:
        keyword = line.keyword("IDX", "EQ_BUFFER", "RMSE_BUFFER", "EQ_HISTOGRAM_EMD_BUFFER")
        if keyword != "IDX":
            other, tolerance = _find(line, self.buffers, "buffer"), 0.0
            if keyword != "EQ_BUFFER":
                line.keyword("TOLERANCE")
                tolerance = line.value("a tolerance")
            return script.ExpectBuffer(line.number, buffer, keyword, other, tolerance)
        offset = line.count("an offset in bytes")
        if line.at_number():
            rectangle = (
                offset,
                line.count("y"),
                line.count_after("SIZE", 1),
                line.count("height", 1),
            )
            channels = line.keyword("EQ_RGB", "EQ_RGBA").removeprefix("EQ_")
            color = [line.count(f"a value of {channel}") / 255 for channel in channels]
            allowed = script.tolerances(line) if line.accept("TOLERANCE") else []
            return script.ExpectColor(line.number, buffer, rectangle, color, allowed)
        allowed = script.tolerances(line) if line.accept("TOLERANCE") else []
        comparison = _COMPARISONS[line.keyword("EQ") if allowed else line.one_of(_COMPARISONS)]
        values = line.values()
        buffer.layout.check(line, values)
        return script.ExpectValues(
            line.number, buffer, offset, buffer.layout, comparison, values, allowed
        )
