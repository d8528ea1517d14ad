"""Remove the casts that inlining and promotion leave between a deref and its uses."""

from spinir.nir import cfg, modes, op, opcode, types
from spinir.nir.ir import Function, Instr, Shader
from spinir.nir.rewrite import redirect_uses, remove_dead_derefs, resolve


def opt_deref(shader: Shader) -> bool:
    """Fold casts of derefs, and let the steps below them take their parent's mode and types."""
    progress = False
    for function in shader.functions:
        progress |= fold_casts(function)
    return progress


def fold_casts(function: Function) -> bool:
    progress = False
    stepped: list[tuple[Instr, Instr]] = []
    for block in cfg.blocks(function.body):
        for instr in block.instrs:
            if instr.op is op.deref_cast:
                progress |= _fold(instr)
            elif progress and instr.op.kind == opcode.DEREF and instr.arity:
                if instr.op is op.deref_ptr_as_array:
                    stepped.append((instr, instr.a))
                _refresh(instr)
    if progress:
        redirect_uses(function.body)
        for step, cast in stepped:  # these get their stride from the cast, so it stays for them
            step.a = cast
            cast.forward = None
        remove_dead_derefs(function)
    return progress


def _fold(cast: Instr) -> bool:
    parent = resolve(cast.a)
    if parent.op.kind != opcode.DEREF or parent.shape is not cast.shape:
        return False
    was_stale = cast.mode is not parent.mode
    cast.mode = parent.mode
    if cast.attr("volatile") or cast.attr("coherent") or not _means_the_same(cast, parent):
        return was_stale
    parent.flags |= cast.flags
    cast.forward = parent
    return True


def _means_the_same(cast: Instr, parent: Instr) -> bool:
    if cast.type is parent.type:
        return True
    if cast.mode in modes.LAID_OUT:
        return False
    return (cast.type.is_handle and parent.type.is_handle) or types.matches(cast.type, parent.type)


def _refresh(step: Instr) -> None:
    parent = resolve(step.a)
    step.mode = parent.mode
    if step.op is not op.deref_ptr_as_array:
        step.type = parent.type.part(step.imm)
