"""Turn the initialisers of variables into stores."""

from typing import Final

from spinir.nir import modes, op
from spinir.nir.emitter import Emitter
from spinir.nir.ir import Function, Shader, Variable, block_at

# A constant keeps its initialiser, and one of shared memory is no single invocation's to store.
_GLOBAL_MODES: Final = (modes.SHADER_TEMP, modes.SHADER_OUT)


def lower_variable_initializers(shader: Shader) -> bool:
    """Store the initial values of locals, private variables and outputs where their life starts."""
    progress = False
    for function in shader.functions:
        progress |= lower_local_initializers(shader, function)
    if shader.entrypoint is not None:
        variables = [each for each in shader.variables if each.mode in _GLOBAL_MODES]
        progress |= _store_first(shader, shader.entrypoint, variables)
    return progress


def lower_local_initializers(shader: Shader, function: Function) -> bool:
    return _store_first(shader, function, function.locals)


def _store_first(shader: Shader, function: Function, variables: list[Variable]) -> bool:
    b = Emitter(shader, function)
    for variable in variables:
        initializer = variable.initializer
        if initializer is None:
            continue
        variable.initializer = None
        if variable.type.is_aggregate:
            source = Variable(variable.name, variable.type, modes.CONSTANT)
            source.initializer = initializer
            shader.variables.append(source)
            b.emit(op.copy_deref, [b.deref_var(variable), b.deref_var(source)])
        else:
            b.store_var(variable, b.constant(initializer))
    if b.instrs:
        entry = block_at(function.body, 0)
        entry.instrs = b.instrs + entry.instrs
    return bool(b.instrs)
