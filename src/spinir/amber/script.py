"""A parsed test, the same for both languages: requirements, and commands on buffers."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from spinir.amber.datatypes import MOST_BYTES, Bytes, DataType, Layout, Numeric
from spinir.amber.words import Line, Number
from spinir.errors import Unsupported


@dataclass(eq=False)
class ShaderSource:
    line: int  # of the command that declares it
    stage: str
    language: str  # as AmberScript names it
    content: bytes
    target: str | None = None
    lines_before: int = 0  # in the script, if the text is there
    virtual_path: str = "shader"


class Buffer:
    """Bytes of some type. With an `extent` (width, then height and depth) they are an image."""

    def __init__(self, name: str, type: DataType | None = None, std140: bool = False) -> None:
        self.name = name
        self.type = type or Numeric("uint8")
        self.layout = self.type.layout(std140)
        self.data = np.zeros(0, np.uint8)
        self.extent: tuple[int, ...] = ()
        self.levels = 1
        self.samples = 1
        self.smaller_levels: list[Bytes] = []  # made when it is first bound as an image

    def grow(self, line: Line, size: int) -> None:
        if size > MOST_BYTES:
            raise line.error(f"{self.name} would have {size} bytes, and the limit is {MOST_BYTES}")
        if size > self.data.size:
            self.data = np.pad(self.data, (0, size - self.data.size))


SamplerSettings = dict[str, str | float | bool]  # the settings of a SAMPLER command, by keyword


@dataclass
class Descriptor:
    """One element of a binding."""

    kind: str  # as AmberScript names it, or "sampler"
    buffer: Buffer | None = None
    sampler: SamplerSettings | None = None
    offset: int = 0
    size: int | None = None
    base_level: int = 0


@dataclass(eq=False)
class Pipeline:
    shader: ShaderSource | None = None
    entry: str = "main"
    spec: dict[int, bytes] = field(default_factory=dict)
    optimizations: list[str] = field(default_factory=list)
    subgroup_size: str = ""  # a number, MIN or MAX
    bindings: dict[tuple[int, int], list[Descriptor]] = field(default_factory=dict)
    push: Buffer | None = None


@dataclass(frozen=True)
class Tolerance:
    amount: float
    is_percent: bool


def tolerances(line: Line) -> list[Tolerance]:
    found = [Tolerance(line.value("a tolerance"), line.accept("%"))]
    while line.at_number() and len(found) < 4:
        found.append(Tolerance(line.value(), line.accept("%")))
    return found


@dataclass
class Command:
    line: int


@dataclass
class Run(Command):
    pipeline: Pipeline
    groups: tuple[int, ...]


@dataclass
class Write(Command):
    buffer: Buffer
    offset: int
    layout: Layout
    values: list[Number]


@dataclass
class Copy(Command):
    source: Buffer
    target: Buffer


@dataclass
class Repeat(Command):
    count: int
    commands: list[Command]


@dataclass
class ExpectValues(Command):
    buffer: Buffer
    offset: int
    layout: Layout
    comparison: str  # ==, !=, <, <=, > or >=
    values: list[Number]
    tolerances: list[Tolerance]


@dataclass
class ExpectColor(Command):
    buffer: Buffer
    rectangle: tuple[int, int, int, int]  # x, y, width and height
    color: list[float]  # RGB or RGBA, from 0 to 1
    tolerances: list[Tolerance]


@dataclass
class ExpectBuffer(Command):
    buffer: Buffer
    comparison: str  # as AmberScript names it
    other: Buffer
    tolerance: float


@dataclass
class Script:
    folder: Path
    requirements: list[str] = field(default_factory=list)  # features, properties and extensions
    timeout: float = 0.0  # in seconds
    virtual_files: dict[str, str] = field(default_factory=dict)
    commands: list[Command] = field(default_factory=list)


def group_counts(line: Line) -> tuple[int, ...]:
    return tuple(line.count(f"the number of workgroups in {axis}") for axis in "xyz")


def needs_graphics(line: Line, what: str) -> Unsupported:
    return Unsupported(f"line {line.number}: {what} needs a rasteriser, and only compute is run")
