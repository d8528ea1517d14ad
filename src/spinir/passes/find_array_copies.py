"""Recognise an array that is copied element by element, as compilers of HLSL change its layout."""

from typing import Final

from spinir.nir import cfg, modes, op, opcode, types
from spinir.nir.aliasing import is_observable, is_read_only
from spinir.nir.ir import Block, Function, Instr, Shader

_SHORTEST: Final = 16  # a shorter array is better off in values


def find_array_copies(shader: Shader) -> bool:
    """Turn a row of stores that fills a local array from a read-only one into a copy_deref."""
    progress = False
    for function in shader.functions:
        progress |= merge_element_copies(function)
    return progress


def merge_element_copies(function: Function) -> bool:
    progress = False
    if any(local.type.length >= _SHORTEST for local in function.locals):
        for block in cfg.blocks(function.body):
            progress |= _merge_in(block)
    return progress


def _merge_in(block: Block) -> bool:
    row: list[Instr] = []
    merged: set[Instr] = set()
    for instr in block.instrs:
        if instr.op is op.store_deref:
            if not _extends(row, instr):
                row = [instr] if _extends([], instr) else []
                continue
            row.append(instr)
            if len(row) == instr.a.a.type.length:
                instr.op, instr.a, instr.b = op.copy_deref, instr.a.a, instr.b.a.a
                merged.update(row[:-1])
                row = []
        elif row and not _is_harmless(instr):
            row = []
    if merged:
        block.instrs = [instr for instr in block.instrs if instr not in merged]
    return bool(merged)


def _extends(row: list[Instr], store: Instr) -> bool:
    target, load = store.a, store.b
    if load.op is not op.load_deref or target.mode is not modes.FUNCTION_TEMP:
        return False
    source = load.a
    if not (_is_element(target, len(row)) and _is_element(source, len(row))):
        return False
    if is_observable(load) or is_observable(store):
        return False
    if row:
        return target.a is row[0].a.a and source.a is row[0].b.a.a
    whole = target.a.type
    is_long = whole.length >= _SHORTEST
    return is_long and is_read_only(source) and types.matches(whole, source.a.type)


def _is_element(deref: Instr, index: int) -> bool:
    is_fixed = deref.op is op.deref_array and deref.b.is_const and deref.b.imm == index
    return is_fixed and deref.a.type.kind == types.ARRAY and deref.a.type.symbolic_length is None


def _is_harmless(instr: Instr) -> bool:
    """Whether the stores before it can be put off until after it."""
    if instr.op is op.load_deref:
        return is_read_only(instr.a)
    return instr.op.traits & opcode.REORDERABLE != 0
