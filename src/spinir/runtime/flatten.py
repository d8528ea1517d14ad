"""The first step towards running a shader, which every device and every emulation starts from."""

from spinir.nir.ir import Shader
from spinir.passes.forward_tables import forward_tables
from spinir.passes.inline_functions import inline_functions, remove_unused_functions
from spinir.passes.lower_global_vars_to_local import lower_global_vars_to_local
from spinir.passes.lower_var_copies import lower_var_copies
from spinir.passes.lower_variable_initializers import lower_variable_initializers
from spinir.passes.lower_vendor_ops import lower_vendor_ops
from spinir.passes.opt_deref import opt_deref
from spinir.passes.remove_dead_variables import remove_dead_variables
from spinir.passes.specialize import specialize


def flatten(shader: Shader) -> None:
    """Leave one specialised function, without copy_deref. Unused descriptors stay declared."""
    specialize(shader, freeze_all=True)
    inline_functions(shader)
    remove_unused_functions(shader)
    opt_deref(shader)
    lower_vendor_ops(shader)
    lower_global_vars_to_local(shader)
    lower_variable_initializers(shader)
    forward_tables(shader)
    lower_var_copies(shader)
    remove_dead_variables(shader)
