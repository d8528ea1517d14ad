"""Express copy_deref through loads and stores."""

from typing import Final, final

from spinir.errors import Unsupported
from spinir.limits import MAX_INSTRUCTIONS
from spinir.nir import ir, modes, op, types
from spinir.nir.aliasing import is_buffer
from spinir.nir.builder import Builder
from spinir.nir.ir import Instr, Shader
from spinir.nir.layout import Layout
from spinir.nir.rewrite import REMOVED, rewrite
from spinir.nir.types import Type

_MAX_STEPS: Final = MAX_INSTRUCTIONS // 8


def lower_var_copies(shader: Shader, *, max_unrolled: int = 32) -> bool:
    """Turn copies into loads and stores, with a loop for an array of over `max_unrolled` values."""
    return rewrite(shader, [op.copy_deref], lambda b, copy: expand_copy(b, copy, max_unrolled))


def expand_copy(b: Builder, copy: Instr, max_unrolled: int = 32) -> Instr:
    _Copy(b, copy, max_unrolled).emit(copy.a, copy.b)
    return REMOVED


def count_values(type: Type, limit: int) -> int:
    """How many loads it takes to read all of a type. Counting stops once it is past `limit`."""
    if type.kind == types.ARRAY:
        if type.symbolic_length is not None or type.length == 0:
            return limit + 1
        return type.length * count_values(type.element, limit)
    if type.kind != types.STRUCT:
        return 1
    count = 1 if type.length == 0 else 0
    for member in type.members:
        if count <= limit:
            count += count_values(member.type, limit - count)
    return count


def copy_value(b: Builder, target: Instr, source: Instr, copy: Instr) -> None:
    """One load and store of those that make up a copy."""
    load = b.load_deref(source)
    take_memory_operands(load, copy)
    take_memory_operands(b.store_deref(target, load), copy)


def take_memory_operands(access: Instr, copy: Instr) -> None:
    """Let a load, a store or a smaller copy do a part of what a copy did."""
    derefs = [access.a, access.b] if access.op is op.copy_deref else [access.a]
    access.flags |= copy.flags & (ir.VOLATILE | ir.NONTEMPORAL)
    for deref in derefs:
        if deref.mode is modes.GLOBAL:
            natural = Layout(scalar=True).alignment(deref.type)
            access.imm = min(copy.imm or natural, natural)
        if is_buffer(deref.mode) or deref.mode is modes.SHARED:
            access.flags |= copy.flags & ir.NON_PRIVATE
    name = "make_visible" if access.op is op.load_deref else "make_available"
    scope = copy.attr(name)
    if scope is not None:
        access.set_attrs({name: scope})


@final
class _Copy:
    def __init__(self, b: Builder, copy: Instr, max_unrolled: int) -> None:
        self.b = b
        self.copy = copy
        self.max_unrolled = max_unrolled
        self.steps = 0

    def emit(self, target: Instr, source: Instr) -> None:
        b, type = self.b, target.type
        self.steps += 1
        if self.steps > _MAX_STEPS:
            raise Unsupported(f"a struct with more than {_MAX_STEPS:,} members in all is copied")
        if not type.is_aggregate:
            copy_value(b, target, source, self.copy)
        elif type.kind == types.ARRAY and count_values(type, self.max_unrolled) > self.max_unrolled:
            self.emit_loop(target, source)
        else:
            for index in range(type.length):
                self.emit(b.deref_part(target, index), b.deref_part(source, index))

    def emit_loop(self, target: Instr, source: Instr) -> None:
        b, symbolic = self.b, target.type.symbolic_length
        length = b.constant(symbolic) if symbolic else b.imm_int(target.type.length)
        zero, one = b.int_like(0, length), b.int_like(1, length)
        loop = b.push_loop()
        index = b.phi([zero, zero])
        b.jump_if(b.uge(index, length), op.break_)
        self.emit(b.deref_array(target, index), b.deref_array(source, index))
        b.push_continue(loop)
        index.b = b.iadd(index, one)
        b.pop_loop(loop)
