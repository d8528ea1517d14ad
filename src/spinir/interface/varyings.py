"""The inputs and outputs of a stage, and the locations that they take."""

from typing import Final, final

from spinir.interface.blocks import type_name
from spinir.nir import decorations as deco
from spinir.nir import modes, types
from spinir.nir.decorations import Decoration
from spinir.nir.ir import Variable
from spinir.nir.modes import Stage
from spinir.nir.types import Type

_QUALIFIERS: Final = [
    "Flat", "NoPerspective", "Centroid", "Sample", "Patch", "Invariant", "PerPrimitiveEXT",
    "PerVertexKHR", "ExplicitInterpAMD",
]  # fmt: skip


@final
class Varying:
    """An input or output: a variable, or one member of a block such as `gl_PerVertex`.

    `location` is None for a built-in. Where the stage sees many vertices, `type` is that of one.
    """

    def __init__(
        self, name: str, type: Type, decorations: list[Decoration], location: int, var: Variable
    ) -> None:
        self.name = name
        self.type = type
        self.builtin = deco.text(decorations, "BuiltIn")
        self.location = None if self.builtin or location < 0 else location
        self.component = deco.number(decorations, "Component", 0)
        self.index = deco.number(decorations, "Index", 0)  # for dual-source blending
        self.qualifiers = [name for name in _QUALIFIERS if deco.has(decorations, name)]
        self.variable = var

    @property
    def locations(self) -> int:
        """How many locations it takes."""
        return _extent(self.type, {})[0]

    @property
    def components(self) -> int:
        """How many 32-bit components hold its numbers."""
        return _extent(self.type, {})[1]

    def to_json(self) -> dict[str, object]:
        return {
            "name": self.name,
            "type": type_name(self.type),
            "builtin": self.builtin or None,
            "location": self.location,
            "component": self.component,
            "index": self.index,
            "qualifiers": self.qualifiers,
        }

    def __repr__(self) -> str:
        return f"<Varying {type_name(self.type)} {self.name or self.builtin}>"


def _extent(type: Type, known: dict[Type, tuple[int, int]]) -> tuple[int, int]:
    """The locations and the components of a type."""
    if type.kind == types.STRUCT:
        if type not in known:
            parts = [_extent(member.type, known) for member in type.members]
            known[type] = sum([part[0] for part in parts]), sum([part[1] for part in parts])
        return known[type]
    if type.kind == types.ARRAY or type.kind == types.MATRIX:
        locations, components = _extent(type.element, known)
        return type.length * locations, type.length * components
    components = type.shape.components * (2 if type.shape.bits == 64 else 1)
    return (components + 3) // 4, components


def _is_per_vertex(variable: Variable, stage: Stage) -> bool:
    """Whether the outer array of a variable runs over vertices or primitives."""
    if variable.type.kind != types.ARRAY or variable.mode is modes.SYSTEM_VALUE:
        return False
    decorations = variable.decorations
    if deco.has(decorations, "Patch") or deco.has(decorations, "PerTaskNV"):
        return False
    if variable.builtin in ("TessLevelOuter", "TessLevelInner"):
        return False
    if variable.mode is modes.SHADER_OUT:
        return stage is modes.TESS_CTRL or stage is modes.MESH
    arrayed = (modes.TESS_CTRL, modes.TESS_EVAL, modes.GEOMETRY)
    return stage in arrayed or deco.has(decorations, "PerVertexKHR")


def _varyings_of(variable: Variable, stage: Stage) -> list[Varying]:
    type = variable.type.element if _is_per_vertex(variable, stage) else variable.type
    location = variable.location
    if type.kind != types.STRUCT or not deco.has(type.decorations, "Block"):
        return [Varying(variable.name, type, variable.decorations, location, variable)]
    found: list[Varying] = []
    for member in type.members:
        location = deco.number(member.decorations, "Location", location)
        decorations = member.decorations + variable.decorations
        found.append(Varying(member.name, member.type, decorations, location, variable))
        if location >= 0:
            location += found[-1].locations
    return found


def varyings(variables: list[Variable], stage: Stage) -> list[Varying]:
    """In order of location, and then the built-ins by name."""
    found = [varying for variable in variables for varying in _varyings_of(variable, stage)]
    return sorted(found, key=lambda v: (v.builtin, v.location or 0, v.component, v.index, v.name))
