"""Delete the variables that no instruction names and no host can see."""

from typing import Final

from spinir.nir import cfg, constants, decorations, modes, op
from spinir.nir.ir import Shader, Variable
from spinir.nir.rewrite import remove_dead_derefs

_HIDDEN_MODES: Final = (modes.SHADER_TEMP, modes.CONSTANT, modes.SHARED)


def remove_dead_variables(shader: Shader, *, interface: bool = False) -> bool:
    """Delete unused local, private and shared variables; with `interface`, those of any mode."""
    for function in shader.functions:
        remove_dead_derefs(function)
    return remove_unnamed_variables(shader, interface)


def remove_unnamed_variables(shader: Shader, interface: bool) -> bool:
    progress = False
    named: set[Variable] = set()
    for function in shader.functions:
        for block in cfg.blocks(function.body):
            for instr in block.instrs:
                if instr.op is op.deref_var:
                    named.add(instr.var)
        count = len(function.locals)
        function.locals = [local for local in function.locals if local in named]
        progress |= len(function.locals) < count
    count = len(shader.variables)
    keeps_all = shader.entrypoint is None  # another module may link to a library's variables
    shader.variables = [
        each
        for each in shader.variables
        if keeps_all
        or each in named
        or not (interface or each.mode in _HIDDEN_MODES)
        or decorations.has(each.decorations, constants.SYMBOL)
        or _zeroes_its_aliases(each)
    ]
    return progress or len(shader.variables) < count


def _zeroes_its_aliases(variable: Variable) -> bool:
    """Shared blocks overlay each other, so the initialiser of one is seen through the others."""
    is_initialised = variable.mode is modes.SHARED and variable.initializer is not None
    return is_initialised and decorations.has(variable.decorations, "Aliased")
