"""Variables and their parts, as the user would write them."""

from __future__ import annotations

from spinir.errors import printable
from spinir.nir import modes, op, opcode, types
from spinir.nir.decorations import Decoration
from spinir.nir.ir import Instr, Variable
from spinir.nir.layout import Layout
from spinir.nir.types import Type
from spinir.passes import synthetic
from spinir.sanitizer.instrument.survey import Access


def of_variable(variable: Variable) -> str:
    """Empty for a block whose members GLSL makes global."""
    type = variable.type.without_arrays()
    if variable.name or (type.kind == types.STRUCT and type.members and type.members[0].name):
        return printable(variable.name)
    if variable.descriptor_set >= synthetic.TABLE_SET:
        return "(image)"
    if variable.binding >= 0:
        place = f"{variable.descriptor_set}." if variable.descriptor_set else ""
        return f"(binding {place}{variable.binding})"
    return f"({'private' if variable.mode is modes.FUNCTION_TEMP else variable.mode.name} variable)"


def member(name: str, struct: Type, index: int) -> str:
    own = printable(struct.members[index].name) or f"member{index}"
    return f"{name}.{own}" if name else own


def of_deref(deref: Instr) -> str:
    """An index that is not constant is left empty."""
    if deref.op is op.deref_var:
        return of_variable(deref.var)
    if deref.a.op.kind != opcode.DEREF:
        return printable(deref.type.name) if deref.type.kind == types.STRUCT else "(address)"
    parent = of_deref(deref.a)
    if deref.op is op.deref_struct:
        return member(parent, deref.a.type, deref.imm)
    if deref.op is not op.deref_array:
        return parent
    return f"{parent}[{deref.b.imm if deref.b.is_const else ''}]"


def of_access(access: Access) -> str:
    """The array or the variable that it reaches."""
    if access.variable is not None and access.place[0] >= synthetic.TABLE_SET:
        return of_variable(access.variable)
    name = of_deref(access.instr.a)
    while name.endswith("]"):
        name = name[: name.rindex("[")] if "[" in name else name[:-1]
    return name


def at_offset(variable: Variable, offset: int, leaf: Type | None, descriptor: int = 0) -> str:
    """The part that holds a byte, down to one of type `leaf`, or else to a scalar."""
    name, type, layout = of_variable(variable), variable.type, Layout()
    decorations: list[Decoration] = []
    if variable.mode in (modes.SSBO, modes.UBO) and type.kind == types.ARRAY:
        name, type = f"{name}[{descriptor}]", type.element
    while type is not leaf and types.VECTOR <= type.kind <= types.STRUCT:
        if type.kind == types.STRUCT:
            starts = [(layout.offset(type, index), index) for index in range(len(type.members))]
            start, index = max([each for each in starts if each[0] <= offset], default=starts[0])
            name, offset = member(name, type, index), offset - start
            type, decorations = type.members[index].type, type.members[index].decorations
            continue
        stride = layout.stride(type, decorations)
        if type.kind == types.MATRIX and layout.component_stride(type, decorations) > stride:
            row, within = divmod(offset, layout.component_stride(type, decorations))
            return f"{name}[{within // stride}][{row}]"
        index, offset = divmod(offset, max(stride, 1))
        name, type = f"{name}[{index}]", type.element
    return name
