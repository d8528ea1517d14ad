"""Questions about deref chains and texture sources."""

from spinir.nir import decorations, op, opcode
from spinir.nir.ir import Instr, Variable


def root(deref: Instr) -> Instr:
    """The deref_var or deref_cast at which a chain starts."""
    while deref.op is not op.deref_var and deref.op is not op.deref_cast:
        deref = deref.a
    return deref


def variable_of(deref: Instr) -> Variable | None:
    """The variable that a deref points into, if casts do not hide it."""
    while deref.op is not op.deref_var:
        deref = deref.a
        if deref.op.kind != opcode.DEREF:
            return None
    return deref.var


def chain(deref: Instr) -> list[Instr]:
    """The steps from the root to this deref, both included."""
    steps = [deref]
    while deref.op is not op.deref_var and deref.op is not op.deref_cast:
        deref = deref.a
        steps.append(deref)
    steps.reverse()
    return steps


def escaping_sources(instr: Instr) -> list[int]:
    """The positions at which an instruction takes a deref as a value, and does not follow it."""
    if instr.op.kind == opcode.DEREF:
        return []
    slots = instr.op.sources
    return [
        position
        for position in range(instr.arity)
        if instr.src(position).op.kind == opcode.DEREF
        and not (position < len(slots) and slots[position].is_pointer)
    ]


def is_decorated(deref: Instr, name: str) -> bool:
    """Whether the variable, or a member on the way, is Volatile, Coherent, NonWritable or such."""
    while deref.op.kind == opcode.DEREF:
        if deref.op is op.deref_var:
            return decorations.has(deref.var.decorations, name)
        if deref.op is op.deref_struct:
            if decorations.has(deref.a.type.members[deref.imm].decorations, name):
                return True
        elif deref.attr(name.lower()):  # a cast of a decorated parameter
            return True
        deref = deref.a
    return False


def tex_sources(instr: Instr) -> dict[str, Instr]:
    """A texture op's sources by their names in `op.TEX_SOURCES`."""
    names = [name for bit, name in enumerate(op.TEX_SOURCES) if instr.imm >> bit & 1]
    return dict(zip(names, instr.srcs, strict=True))


def set_tex_sources(instr: Instr, sources: dict[str, Instr]) -> None:
    instr.imm = instr.arity = 0
    for bit, name in enumerate(op.TEX_SOURCES):
        if name in sources:
            instr.imm |= 1 << bit
            instr.add_src(sources[name])
