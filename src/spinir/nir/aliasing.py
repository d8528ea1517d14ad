"""Which accesses may touch the same memory, and which must stay as they are."""

from typing import Final

from spinir.nir import decorations, ir, modes, op, types
from spinir.nir.derefs import chain, is_decorated, root, variable_of
from spinir.nir.ir import Instr, Variable
from spinir.nir.modes import Mode

_CHANGING_BUILTINS: Final = ("HelperInvocation", "RayTmaxKHR", "HitTNV")


def is_buffer(mode: Mode) -> bool:
    return mode is modes.SSBO or mode is modes.GLOBAL or mode is modes.UBO


def is_read_only(deref: Instr) -> bool:
    """Whether nothing can write here. A Uniform pointer from afar may lead to a BufferBlock."""
    mode = deref.mode
    return mode.read_only and (mode is not modes.UBO or variable_of(deref) is not None)


def is_volatile(access: Instr) -> bool:
    """Whether a load, store or copy must happen even if its result is not wanted."""
    if access.flags & ir.VOLATILE or is_decorated(access.a, "Volatile"):
        return True
    return access.op is op.copy_deref and is_decorated(access.b, "Volatile")


def is_observable(access: Instr) -> bool:
    """Whether a load or store cannot be merged with another: something else may come between."""
    if access.has_attrs or is_volatile(access):
        return True
    if access.a.mode is modes.SYSTEM_VALUE or access.a.mode is modes.SHADER_IN:
        variable = variable_of(access.a)
        return variable is not None and variable.builtin in _CHANGING_BUILTINS
    return is_decorated(access.a, "Coherent")


def is_surely_in_bounds(deref: Instr) -> bool:
    """Never in a buffer, since the host may bind one that is shorter than its block."""
    if is_buffer(deref.mode):
        return False
    while deref.op is not op.deref_var:
        if deref.op is op.deref_array:
            if not deref.b.is_const or deref.b.imm >= deref.a.type.length:
                return False
        elif deref.op is not op.deref_struct:
            return False
        deref = deref.a
    return True


def shares_memory(variable: Variable) -> bool:
    """Any two bindings may be one buffer, and laid-out shared blocks all start at zero."""
    if variable.mode is modes.SHARED:
        return decorations.has(variable.type.without_arrays().decorations, "Block")
    return variable.mode is modes.SSBO


def may_alias(one: Instr, other: Instr) -> bool:
    if one.mode is not other.mode:
        is_generic = one.mode is modes.GENERIC or other.mode is modes.GENERIC
        return is_generic or (is_buffer(one.mode) and is_buffer(other.mode))
    start, other_start = root(one), root(other)
    if start.op is op.deref_var and other_start.op is op.deref_var:
        if start.var is not other_start.var:
            return shares_memory(start.var)
    elif start is not other_start:
        return True
    in_descriptors = start.op is op.deref_var and one.mode is modes.SSBO
    for step, other_step in zip(chain(one)[1:], chain(other)[1:], strict=False):
        if step.op is op.deref_ptr_as_array or other_step.op is op.deref_ptr_as_array:
            return True
        in_descriptors = in_descriptors and step.a.type.kind == types.ARRAY
        if step.op is op.deref_struct:
            if step.imm != other_step.imm:
                return False
        elif step.b is not other_step.b:
            if in_descriptors:
                return True
            if step.b.is_const and other_step.b.is_const and step.b.imm != other_step.b.imm:
                return False
    return True
