"""GLSL's types, as far as generated programs use them."""

from dataclasses import dataclass, replace

_SCALARS = {"b": "bool", "u": "uint", "i": "int", "f": "float"}


@dataclass(frozen=True)
class Number:
    """A scalar, vector or matrix. `kind` is "b", "u", "i" or "f"."""

    kind: str
    bits: int = 32
    rows: int = 1
    columns: int = 1

    def __str__(self):
        if self.columns > 1:
            return f"mat{self.columns}x{self.rows}"
        if self.rows == 1:
            return _SCALARS[self.kind] + ("" if self.bits == 32 else f"{self.bits}_t")
        prefix = self.kind.strip("f") if self.bits == 32 else f"{self.kind}{self.bits}"
        return f"{prefix}vec{self.rows}"

    def sized(self, rows, columns=1):
        return replace(self, rows=rows, columns=columns)


@dataclass(frozen=True)
class Array:
    element: object
    length: int

    def __str__(self):
        base, bracket, inner = str(self.element).partition("[")
        return f"{base}[{self.length}]{bracket}{inner}"


@dataclass(frozen=True)
class Struct:
    name: str
    members: tuple

    def __str__(self):
        return self.name

    def declaration(self):
        members = " ".join(f"{member} m{i};" for i, member in enumerate(self.members))
        return f"struct {self.name} {{ {members} }};"


BOOL, UINT, INT, FLOAT = (Number(kind) for kind in "buif")


def parts(type):
    """The types that one step of indexing or selection gives."""
    if isinstance(type, Struct):
        return type.members
    if isinstance(type, Array):
        return (type.element,) * type.length
    if type.columns > 1:
        return (type.sized(type.rows),) * type.columns
    return (type.sized(1),) * type.rows if type.rows > 1 else ()


def contains(outer, inner):
    return outer == inner or any(contains(part, inner) for part in set(parts(outer)))


def scalars(name, type):
    """The expression and type of each scalar in a variable."""
    if not parts(type):
        yield name, type
    for i, part in enumerate(parts(type)):
        yield from scalars(f"{name}.m{i}" if isinstance(type, Struct) else f"{name}[{i}]", part)
