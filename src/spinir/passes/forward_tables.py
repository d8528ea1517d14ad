"""Read constant tables where they are. glslang copies one to a local at each look-up."""

from spinir.nir import modes, op
from spinir.nir.builder import Builder
from spinir.nir.derefs import variable_of
from spinir.nir.ir import Instr, Shader, Variable
from spinir.nir.rewrite import rewrite_function
from spinir.passes.forward_copies import forward_copies


def forward_tables(shader: Shader) -> bool:
    """A table takes the name of the local that it stands in for, which reports then show."""
    renamed: dict[tuple[Variable, str], Variable] = {}

    def rename(b: Builder, copy: Instr) -> Instr | None:
        if copy.b.op is not op.deref_var or copy.b.mode is not modes.CONSTANT:
            return None
        local, table = variable_of(copy.a), copy.b.var
        if local is None or table.initializer is None:
            return None
        key = table, local.name
        if key not in renamed:
            renamed[key] = Variable(local.name, table.type, modes.CONSTANT)
            renamed[key].initializer = table.initializer
            shader.variables.append(renamed[key])
        copy.set_src(1, b.deref_var(renamed[key]))
        return copy

    progress = rewrite_function(shader, shader.main, [op.copy_deref], rename)
    return forward_copies(shader, shader.main, only_constants=True) or progress
