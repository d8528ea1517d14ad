"""AmberScript's BUFFER, IMAGE, STRUCT and SAMPLER commands."""

import io
import math
from itertools import accumulate, repeat
from pathlib import Path

import numpy as np

from spinir.amber import datatypes
from spinir.amber.datatypes import Array, DataType, Member, Struct, amber_type
from spinir.amber.script import Buffer, SamplerSettings
from spinir.amber.words import InvalidScript, Line, Number, Reader
from spinir.errors import Unsupported

_LONGEST_SERIES = 1 << 24
_EXTENTS = ("WIDTH", "HEIGHT", "DEPTH")
_FILTERS = "nearest linear"
_ADDRESS_MODES = "repeat mirrored_repeat clamp_to_edge clamp_to_border mirrored_clamp_to_edge"
_SAMPLER_CHOICES = {
    "MAG_FILTER": _FILTERS,
    "MIN_FILTER": _FILTERS,
    "ADDRESS_MODE_U": _ADDRESS_MODES,
    "ADDRESS_MODE_V": _ADDRESS_MODES,
    "ADDRESS_MODE_W": _ADDRESS_MODES,
    "BORDER_COLOR": """float_transparent_black int_transparent_black float_opaque_black
        int_opaque_black float_opaque_white int_opaque_white""",
    "COMPARE": "off on",
    "COMPARE_OP": "never less equal less_or_equal greater not_equal greater_or_equal always",
}


def read_file(line: Line, folder: Path) -> bytes:
    """The file that the next word names."""
    path = folder / line.word("a file name")
    try:
        if not path.is_file():
            raise line.error(f"there is no file {path}")
        return path.read_bytes()
    except OSError as error:
        raise line.error(f"{path} cannot be read: {error.strerror}") from None


def parse_sampler(line: Line) -> SamplerSettings:
    sampler: SamplerSettings = {
        keyword: names.split()[0] for keyword, names in _SAMPLER_CHOICES.items()
    }
    sampler |= {"MIN_LOD": 0.0, "MAX_LOD": 1.0, "NORMALIZED_COORDS": True}
    while line:
        keyword = line.one_of([*sampler, "UNNORMALIZED_COORDS"])
        if keyword in _SAMPLER_CHOICES:
            sampler[keyword] = line.one_of(_SAMPLER_CHOICES[keyword].split())
        elif keyword.endswith("LOD"):
            sampler[keyword] = float(line.value())
        else:
            sampler["NORMALIZED_COORDS"] = keyword == "NORMALIZED_COORDS"
    if not sampler["NORMALIZED_COORDS"]:
        sampler |= {"MIN_LOD": 0.0, "MAX_LOD": 0.0}
    return sampler


class BufferParser:
    def __init__(self, reader: Reader, folder: Path) -> None:
        self.reader = reader
        self.folder = folder
        self.structs: dict[str, Struct] = {}

    def struct(self, line: Line) -> Struct:
        stride = line.count("a stride", 1) if line.accept("STRIDE") else 0
        members = [self._member(member) for member in self.reader.block(line, "STRUCT")]
        struct = Struct(tuple(members), stride)
        datatypes.check_type(line, struct)
        return struct

    def _member(self, line: Line) -> Member:
        type = amber_type(line, self.structs)
        length = datatypes.split_length(line.word("the member's name"))[1]
        type = type if length is None else Array(type, length)
        given: dict[str, int] = {}
        while line:
            keyword = line.keyword("OFFSET", "ARRAY_STRIDE", "MATRIX_STRIDE")
            given[keyword] = line.count(f"the {keyword}")
        if "ARRAY_STRIDE" in given:
            if not isinstance(type, Array):
                raise line.error("only an array has an ARRAY_STRIDE")
            type = Array(type.element, type.length, given["ARRAY_STRIDE"])
        return Member(type, given.get("OFFSET"), given.get("MATRIX_STRIDE", 0))

    def buffer(self, line: Line, name: str) -> Buffer:
        """Reads IMAGE too: the two commands differ only in which of the same options they need."""
        is_format = line.keyword("DATA_TYPE", "FORMAT") == "FORMAT"
        type = self._format(line) if is_format else amber_type(line, self.structs)
        std140 = line.peek() in ("STD140", "STD430") and line.word("") == "STD140"
        buffer = Buffer(name, type, std140)
        given: dict[str, int] = {}
        dimensions = 0
        while True:
            if line.peek() in ("DIM_1D", "DIM_2D", "DIM_3D"):
                dimensions = int(line.word("")[4])
            elif line.peek() in ("SIZE", "MIP_LEVELS", "SAMPLES", *_EXTENTS):
                keyword = line.word("")
                given[keyword] = line.count(f"the {keyword}", 1)
            else:
                break
        axes = _EXTENTS[: dimensions or 2 * ("WIDTH" in given)]
        for axis in axes:
            if axis not in given:
                raise line.unexpected(axis)
        buffer.extent = tuple(given[axis] for axis in axes)
        buffer.levels, buffer.samples = given.get("MIP_LEVELS", 1), given.get("SAMPLES", 1)
        count = math.prod(buffer.extent) if axes else given.get("SIZE", 0)
        buffer.grow(line, count * buffer.layout.size)
        if line or not (is_format or axes):
            self._initialize(line, buffer, count)
        return buffer

    def _format(self, line: Line) -> DataType:
        name = line.word("a format")
        texel = datatypes.texel_named(name)
        if texel is not None:
            return texel
        if name.endswith(("_S8_UINT", "_BLOCK")):
            raise Unsupported(f"line {line.number}: spinir has no images of the format {name}")
        raise line.error(f"'{name}' is not a format")

    def _initialize(self, line: Line, buffer: Buffer, count: int) -> None:
        layout = buffer.layout
        keyword = line.keyword("DATA", "FILL", "SERIES_FROM", "FILE")
        if keyword == "DATA":
            self._store(line, buffer, self._data(line))
        elif keyword == "FILE":
            self._load(line, buffer)
        elif not count:
            raise line.error(f"{keyword} needs a SIZE before it")
        elif keyword == "FILL":
            self._store(line, buffer, [line.value()] * len(layout.fields))
            buffer.data.reshape(count, layout.size)[1:] = buffer.data[: layout.size]
        elif count * len(layout.fields) > _LONGEST_SERIES:
            raise line.error(f"a series has at most {_LONGEST_SERIES} values")
        else:
            start, _, step = line.value(), line.keyword("INC_BY"), line.value()
            steps = repeat(step, count * len(layout.fields) - 1)
            self._store(line, buffer, list(accumulate(steps, initial=start)))

    def _data(self, opening: Line) -> list[Number]:
        values, line, lines = [], opening, iter(self.reader)
        while not line.accept("END"):
            if line:
                values.append(line.value("a number or END"))
            elif (following := next(lines, None)) is None:
                raise opening.error("DATA has no END")
            else:
                line = following
        line.end()
        return values

    def _store(self, line: Line, buffer: Buffer, values: list[Number]) -> None:
        buffer.layout.check(line, values)
        size = buffer.layout.size_of(len(values))
        if buffer.extent and size > buffer.data.size:
            raise line.error(f"{buffer.name} is too small for {len(values)} values")
        buffer.grow(line, size)
        buffer.layout.write(buffer.data, values)

    def _load(self, line: Line, buffer: Buffer) -> None:
        kind = line.word("") if line.peek() in ("TEXT", "BINARY", "PNG") else "PNG"
        name, content = line.peek(), read_file(line, self.folder)
        if kind == "TEXT":
            try:
                rows = [row.values() for row in Reader(content.decode("utf-8-sig", "replace"))]
            except InvalidScript as error:
                raise line.error(f"{name}, {error}") from None
            self._store(line, buffer, [value for row in rows for value in row])
            return
        if kind == "PNG":
            pixels = _decode_png(line, name, content)
            buffer.extent, content = (pixels.shape[1], pixels.shape[0]), pixels.tobytes()
        buffer.grow(line, len(content))
        buffer.data[: len(content)] = np.frombuffer(content, np.uint8)


def _decode_png(line: Line, name: str, content: bytes) -> datatypes.Bytes:
    from PIL import Image

    try:
        return np.asarray(Image.open(io.BytesIO(content), formats=["PNG"]).convert("RGBA"))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise line.error(f"{name} is not a PNG file that can be read") from None
