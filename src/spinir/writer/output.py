"""The module that is being written: its sections, its ids and all that it has declared."""

from __future__ import annotations

from typing import Final, final

from spinir.errors import InvalidShader, SourceFile, printable
from spinir.nir import types
from spinir.nir.constants import Constant
from spinir.nir.types import Shape, Type
from spinir.spirv import grammar
from spinir.spirv import opcodes as spv
from spinir.spirv.binary import MAX_INSTRUCTION_WORDS
from spinir.writer.section import ABSENT, Section, encoded

V1_3: Final = 0x10300
V1_4: Final = 0x10400
V1_5: Final = 0x10500

_LONGEST_TEXT: Final = 4 * (MAX_INSTRUCTION_WORDS - 5)


@final
class Declared:
    """A SPIR-V type. Equal types are one object, so `is` compares them."""

    element: Declared  # as in `Type`
    members: list[Declared]
    constants: dict[int, int]  # of a scalar, vector or matrix: ids by their bits

    def __init__(self, id: int, type: Type) -> None:
        self.id = id
        self.type = type  # of a pointer, only the kind and the shape count
        self.kind = type.kind
        self.base = type.base
        self.shape = type.shape
        self.storage_class = -1  # of a pointer
        self.stride = 0  # of a pointer
        self.is_untyped = False  # a pointer, whose `element` is only what it is being used for
        self.is_storage_only = False  # the module may load, store and resize it, and no more
        self.is_external = False  # it has decorations that a function's variable must not have

    def part(self, index: int) -> Declared:
        return self.members[index] if self.kind == types.STRUCT else self.element


@final
class Output:
    def __init__(
        self, version: int, capabilities: list[str], extensions: list[str], strip: bool
    ) -> None:
        self.version = version
        self.capabilities = capabilities
        self.extensions = extensions
        self.strip = strip
        self.shares = False  # whether there are several shaders, whose equal parts become one
        self.bound = 1
        self._implied: set[str] | None = None

        self.imports = Section()
        self.entry_points = Section()
        self.execution_modes = Section()
        self.sources = Section()
        self.names = Section()
        self.annotations = Section()
        self.declarations = Section()

        self.numeric_types: dict[Shape, list[Declared]] = {}
        self.types: dict[Type, Declared] = {}
        self.types_by_key: dict[object, Declared] = {}
        self.pointers: dict[int, Declared] = {}
        self.open_types = 0  # how many are waiting for their parts to be declared
        self.forward_pointers: list[tuple[Declared, Type]] = []  # those that lack their pointee
        self.scalars: dict[Constant, int] = {}
        self.ids: dict[object, int] = {}  # of whatever else is declared once, by a key
        self._strings: dict[str, int] = {}
        self._files: dict[SourceFile, int] = {}
        self._sets: dict[str, int] = {}

    def new_id(self) -> int:
        id = self.bound
        self.bound = id + 1
        return id

    def has(self, capability: str) -> bool:
        if self._implied is None:
            self._implied = grammar.implied_capabilities(self.capabilities)
        return capability in self._implied

    def offers(self, info: grammar.InstructionInfo) -> bool:
        """Whether an instruction needs no capability but those that the module has."""
        for capability in info.capabilities:
            if self.has(capability):
                return True
        return not info.capabilities

    def name(self, id: int, name: str) -> None:
        if name and not self.strip:
            self.names.put_name(spv.OpName, id, ABSENT, name)

    def instruction_set(self, name: str) -> int:
        id = self._sets.get(name, 0)
        if not id:
            id = self._sets[name] = self.new_id()
            self.imports.put_text(spv.OpExtInstImport, [id], encoded(name))
        return id

    def string(self, text: str) -> int:
        id = self._strings.get(text, 0)
        if not id:
            id = self._strings[text] = self.new_id()
            self.sources.put_text(spv.OpString, [id], encoded(text))
        return id

    def file(self, file: SourceFile) -> int:
        """The id that OpLine names a file by. Its text comes along, if that is known."""
        id = self._files.get(file, 0)
        if not id:
            is_new = file.name not in self._strings
            id = self._files[file] = self.string(file.name)
            if is_new:
                self._embed(id, encoded(file.text))
        return id

    def _embed(self, file: int, text: bytes) -> None:
        opcode, operands, start = spv.OpSource, [0, 0, file], 0
        while start < len(text):
            end = start + _LONGEST_TEXT
            while end < len(text) and text[end] & 0xC0 == 0x80 and end > start + _LONGEST_TEXT - 3:
                end -= 1  # each piece is a string of its own, so no character is split
            self.sources.put_text(opcode, operands, text[start:end])
            opcode, operands, start = spv.OpSourceContinued, [], end


def enumerant(kind: str, name: str) -> int:
    found = grammar.enumerant_named(kind, name)
    if found is None:
        raise InvalidShader(f"error: {printable(name)} is no {kind} of SPIR-V")
    return found.value
