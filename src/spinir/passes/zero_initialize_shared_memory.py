"""Clear shared memory before anything else runs."""

from __future__ import annotations

from typing import final

from spinir.nir import ir, modes, op, types
from spinir.nir.builder import Builder
from spinir.nir.ir import Attrs, Instr, Shader, block_at
from spinir.nir.types import NO_VALUE, Type
from spinir.passes.synthetic import repeat


def zero_initialize_shared_memory(shader: Shader, *, only_initialized: bool = False) -> bool:
    """Have the workgroup store zeros in its shared variables, and then meet at a barrier.

    `only_initialized` takes just those that have an initialiser, which can only be zeros.
    """
    variables = [
        variable
        for variable in shader.variables
        if variable.mode is modes.SHARED and (variable.initializer or not only_initialized)
    ]
    if not variables or not shader.workgroup_size:
        return False
    b, prologue = Builder(shader, shader.main), shader.main.body[:0]
    b.begin(prologue)
    clearing = _Clearing(b)
    for variable in variables:
        variable.initializer = None
        clearing.together(b.deref_var(variable))
    attrs: Attrs = {"execution_scope": "WORKGROUP", "memory_scope": "WORKGROUP"}
    b.emit(op.barrier, [], NO_VALUE, attrs | {"mem_semantics": "ACQ|REL", "mem_modes": "shared"})
    b.instrs += block_at(shader.main.body, 0).instrs
    shader.main.body = prologue + shader.main.body[1:]
    return True


@final
class _Clearing:
    def __init__(self, b: Builder) -> None:
        self.b = b
        self.index = b.load_local_invocation_index()
        sizes = [b.resize(op.u2u, b.constant(size), 32) for size in b.shader.workgroup_size]
        self.invocations = b.fold(op.imul, sizes)

    def together(self, deref: Instr) -> None:
        self.clear(deref, self.index, self.invocations)

    def clear(self, deref: Instr, first: Instr, stride: Instr) -> None:
        """Take every so many elements of the outermost arrays, counted across all dimensions."""
        b, type = self.b, deref.type
        if type.kind == types.STRUCT:
            for member in range(type.length):
                self.clear(b.deref_struct(deref, member), first, stride)
            return
        lengths = self.lengths(type)
        count = b.fold(op.imul, lengths) if lengths else b.imm_int(1)

        def step(now: list[Instr]) -> list[Instr]:
            indices, rest = [], now[0]
            for length in reversed(lengths[1:]):
                indices.append(b.umod(rest, length))
                rest = b.udiv(rest, length)
            element = deref
            for index in reversed(indices + [rest] if lengths else []):
                element = b.deref_array(element, index)
            self.alone(element)
            return [b.iadd(now[0], stride)]

        repeat(b, [first], lambda now: b.ult(now[0], count), step)

    def alone(self, deref: Instr) -> None:
        b, type = self.b, deref.type
        if type.kind == types.STRUCT:
            for member in range(type.length):
                self.alone(b.deref_struct(deref, member))
        elif type.kind == types.ARRAY:
            self.clear(deref, b.imm_int(0), b.imm_int(1))
        else:
            store = b.store_deref(deref, b.const(type.shape, 0))
            if b.shader.memory_model != "GLSL450":
                store.flags |= ir.NON_PRIVATE
                store.set_attrs({"make_available": "WORKGROUP"})

    def lengths(self, type: Type) -> list[Instr]:
        b = self.b
        lengths: list[Instr] = []
        while type.kind == types.ARRAY:
            symbolic = type.symbolic_length
            length = b.constant(symbolic) if symbolic else b.imm_int(type.length)
            lengths.append(b.resize(op.u2u, length, 32))
            type = type.element
        return lengths
