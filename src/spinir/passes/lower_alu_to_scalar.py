"""Work on one component at a time, as a device with a lane for each invocation does.

Vectors remain only at the edges: where an intrinsic, a repacking op, or an access to memory other
than a local takes or gives one.
"""

from __future__ import annotations

from typing import Final

from spinir.nir import modes, op, opcode, types
from spinir.nir.builder import Builder
from spinir.nir.cfg import Graph
from spinir.nir.ir import Block, Function, Instr, Shader
from spinir.nir.opcode import OPS
from spinir.nir.rewrite import REMOVED, redirect_uses, rewrite_function
from spinir.nir.types import shape_of

_PER_COMPONENT: Final = [each for each in OPS.values() if each.has_evaluator]
_ALU_OPS: Final = _PER_COMPONENT + [op.convert_alu_types, op.vector_extract, op.vector_insert]


def lower_alu_to_scalar(shader: Shader) -> bool:
    """Split vector arithmetic, phis and accesses to locals. Compound ops need lower_alu first."""
    progress = False
    for function in shader.functions:
        progress |= scalarize(shader, function)
    return progress


def scalarize(shader: Shader, function: Function) -> bool:
    progress = _split_phis(shader, function)
    on = _ALU_OPS + [op.load_deref, op.store_deref]
    return rewrite_function(shader, function, on, _split) or progress


def _channel(b: Builder, value: Instr, index: int) -> Instr:
    if value.op is op.vec.get(value.arity):
        return value.src(index)
    return b.channel(value, index)


def _split(b: Builder, instr: Instr) -> Instr | None:
    if instr.op.kind != opcode.ALU:
        return _split_access(b, instr)
    if instr.op is op.vector_extract:
        result = b.imm_int(0, instr.shape.bits)
        for index in range(instr.a.shape.components):
            result = b.bcsel(_is(b, instr.b, index), _channel(b, instr.a, index), result)
        return result
    count = instr.shape.components
    if instr.op is op.vector_insert:
        parts = [_channel(b, instr.a, index) for index in range(count)]
        return b.vec([b.bcsel(_is(b, instr.c, i), instr.b, parts[i]) for i in range(count)])
    if count == 1:
        return None
    return b.vec([_one_component(b, instr, index) for index in range(count)])


def _is(b: Builder, value: Instr, number: int) -> Instr:
    return b.ieq(value, b.int_like(number, value))


def _one_component(b: Builder, instr: Instr, index: int) -> Instr:
    scalar = instr.copy()
    scalar.shape = shape_of(instr.shape.bits)
    for position in range(instr.arity):
        scalar.set_src(position, _channel(b, instr.src(position), index))
    return b.add(scalar)


def _split_access(b: Builder, access: Instr) -> Instr | None:
    deref = access.a
    if deref.mode is not modes.FUNCTION_TEMP or deref.type.kind != types.VECTOR:
        return None
    parts = [b.deref_part(deref, index) for index in range(deref.type.length)]
    if access.op is op.load_deref:
        return b.vec([b.load_deref(part) for part in parts])
    for index, part in enumerate(parts):
        b.store_deref(part, _channel(b, access.b, index))
    return REMOVED


def _split_phis(shader: Shader, function: Function) -> bool:
    graph, b = Graph(function), Builder(shader, function)
    progress = False
    for block in graph.blocks:
        phis = block.phis
        if not any(_is_vector(phi) for phi in phis):
            continue
        progress = True
        scalars: list[Instr] = []
        gathered: list[Instr] = []
        for phi in phis:
            if _is_vector(phi):
                parts = _scalar_phis(b, phi, graph.predecessors[block.index])
                scalars += parts
                b.instrs = gathered
                phi.forward = b.vec(parts)
            else:
                scalars.append(phi)
        block.instrs[: len(phis)] = scalars + gathered
    if progress:
        redirect_uses(function.body)
    return progress


def _is_vector(phi: Instr) -> bool:
    return phi.shape.components > 1 and phi.shape.columns == 1


def _scalar_phis(b: Builder, phi: Instr, predecessors: list[Block]) -> list[Instr]:
    parts = [Instr(op.phi, shape_of(phi.shape.bits)) for _ in range(phi.shape.components)]
    for position, predecessor in enumerate(predecessors):
        b.instrs = []
        for index, part in enumerate(parts):
            part.add_src(_channel(b, phi.src(position), index))
        end = len(predecessor.instrs) - (predecessor.jump is not None)
        predecessor.instrs[end:end] = b.instrs
    return parts
