"""Make private variables local, where vars_to_ssa can reach them."""

from spinir.nir import cfg, modes, op, opcode
from spinir.nir.derefs import variable_of
from spinir.nir.ir import Function, Shader, Variable
from spinir.passes.lower_variable_initializers import lower_local_initializers


def lower_global_vars_to_local(shader: Shader) -> bool:
    """Move the private variables that only the entry point uses into it."""
    main = shader.entrypoint
    private = {each for each in shader.variables if each.mode is modes.SHADER_TEMP}
    if main is None or not private:
        return False
    for function in shader.functions:
        private -= _pinned(function, function is main)
    main.locals += [each for each in shader.variables if each in private]
    shader.variables = [each for each in shader.variables if each not in private]
    for variable in private:
        variable.mode = modes.FUNCTION_TEMP
    for instr in cfg.instructions(main):
        if instr.op is op.deref_var:
            instr.mode = instr.var.mode
        elif instr.op.kind == opcode.DEREF and instr.a.op.kind == opcode.DEREF:
            if instr.mode is modes.SHADER_TEMP:
                instr.mode = instr.a.mode
    lower_local_initializers(shader, main)
    return bool(private)


def _pinned(function: Function, is_main: bool) -> set[Variable]:
    """The variables that must keep their storage class: a pointer's type would name it."""
    pinned: set[Variable] = set()
    for instr in cfg.instructions(function):
        if instr.op is op.deref_var and not is_main:
            pinned.add(instr.var)
        elif instr.op is op.call or instr.op is op.phi or instr.op is op.bcsel:
            for source in instr.srcs:
                variable = variable_of(source) if source.op.kind == opcode.DEREF else None
                if variable is not None:
                    pinned.add(variable)
    return pinned
