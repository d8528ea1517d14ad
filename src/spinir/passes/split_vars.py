"""Give each member and element of a local a variable of its own, where indices are constant."""

from spinir.nir import cfg, op, opcode
from spinir.nir.ir import Function, Instr, Shader, Variable
from spinir.nir.rewrite import remove_dead_derefs
from spinir.passes.local_parts import Part, survey_and_split_copies
from spinir.passes.remove_dead_variables import remove_unnamed_variables


def split_vars(shader: Shader) -> bool:
    """Split local structs and arrays, down to values or to arrays with an index that varies."""
    progress = False
    for function in shader.functions:
        progress |= _split(shader, function)
    if progress:
        remove_unnamed_variables(shader, interface=False)
    return progress


def _split(shader: Shader, function: Function) -> bool:
    survey, progress = survey_and_split_copies(shader, function)
    made: dict[Part, Variable] = {}
    steps: list[tuple[Instr, Variable]] = []
    for instr in cfg.instructions(function):
        part = survey.of(instr) if instr.op.kind == opcode.DEREF else None
        if part is None or part.parent is None or part.parent.in_memory:
            continue
        if instr.type is part.type and (part.in_memory or not part.type.is_aggregate):
            if part not in made:
                made[part] = Variable(_name(instr), part.type, instr.mode)
            steps.append((instr, made[part]))
    for step, variable in steps:
        step.op, step.var = op.deref_var, variable
        step.arity = step.imm = step.flags = 0
    if steps:
        function.locals += made.values()
        remove_dead_derefs(function)
    return progress or bool(steps)


def _name(deref: Instr) -> str:
    if deref.op is op.deref_var:
        return deref.var.name
    if deref.op is op.deref_struct:
        return f"{_name(deref.a)}_{deref.a.type.members[deref.imm].name or deref.imm}"
    return f"{_name(deref.a)}_{deref.b.imm}"
