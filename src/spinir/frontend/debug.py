"""Source files and lines, from OpLine and from NonSemantic.Shader.DebugInfo."""

from typing import Final

from spinir.errors import Location, SourceFile
from spinir.frontend.entities import InstructionSet
from spinir.frontend.reader import Reader
from spinir.nir.constants import Constant
from spinir.spirv import grammar, opcodes

IGNORED: Final = object()  # what the result of a non-semantic instruction stands for


def _text(r: Reader, position: int) -> str:
    text = r.entity(position)
    if not isinstance(text, str):
        r.wrong_kind(position, "an OpString")
    return text


def _file(r: Reader, position: int) -> SourceFile:
    name = _text(r, position)
    if name not in r.files:
        r.files[name] = SourceFile(name)
    return r.files[name]


def source(r: Reader) -> None:
    if r.opcode == opcodes.OpSourceContinued:
        r.last_file.text += r.string(1)[0]
    elif r.count > 3:
        r.last_file = _file(r, 3)
        r.last_file.text = r.string(4)[0] if r.count > 4 else ""


def line(r: Reader) -> None:
    r.b.location = Location(_file(r, 1), r.word(2), r.word(3))


def _number(r: Reader, position: int) -> int:
    constant = r.entity(position)
    return constant.bits if isinstance(constant, Constant) else 0


def non_semantic(r: Reader, instruction_set: InstructionSet) -> None:
    made: object = IGNORED
    if instruction_set.name.startswith("NonSemantic.Shader.DebugInfo"):
        info = grammar.extended(instruction_set.name, r.word(4))
        name = "" if info is None else info.name
        if name == "DebugSource":
            made = r.last_file = _file(r, 5)
            if r.count > 6:
                r.last_file.text = _text(r, 6)
        elif name == "DebugSourceContinued":
            r.last_file.text += _text(r, 5)
        elif name == "DebugLine":
            file = r.entity(5)
            if isinstance(file, SourceFile):
                r.b.location = Location(file, _number(r, 6), _number(r, 8))
        elif name == "DebugNoLine":
            r.b.location = None
    r.entities[r.new_id(2)] = made
