"""Turns a flat shader into executable NIR, which is all that a device of ours must understand.

Executable NIR is one function with `break`, `continue`, `halt` and `unreachable`, whose values are
scalars and vectors. It has:

- the ALU ops to which `nir.evaluate` gives a meaning, and the intrinsics listed below;
- derefs, which only other derefs and the accesses use, and which `addressing` describes. They
  reach ssbo, ubo, push_const, shared, function_temp, constant and global memory.

Shared and private memory start as zeros, and `undefined` is zero. Nothing is optimised here.
"""

from __future__ import annotations

import copy
from collections.abc import Container
from typing import Final

from spinir import limits
from spinir.backends.pointers import lower_pointers
from spinir.backends.storage import Storage
from spinir.errors import Unsupported, printable
from spinir.nir import cfg, evaluate, modes, op, opcode, types
from spinir.nir.builder import Builder
from spinir.nir.clone import clone_shader
from spinir.nir.ir import Instr
from spinir.nir.opcode import Op
from spinir.nir.rewrite import REMOVED, instr_pass
from spinir.passes.lower_alu import lower_alu_but
from spinir.passes.lower_amd_ballot import lower_amd_ballot
from spinir.passes.lower_compute_system_values import lower_compute_system_values
from spinir.passes.lower_cooperative_matrix import lower_cooperative_matrix
from spinir.passes.lower_derivatives import lower_derivatives
from spinir.passes.lower_float_controls import lower_float_controls
from spinir.passes.lower_global_vars_to_local import lower_global_vars_to_local
from spinir.passes.lower_system_values import lower_system_values
from spinir.passes.lower_var_copies import lower_var_copies
from spinir.passes.remove_dead_variables import remove_dead_variables
from spinir.runtime.program import Program

# fmt: off
ACCESSES: Final = frozenset([
    op.load_deref, op.store_deref, op.deref_atomic, op.deref_atomic_swap, op.deref_atomic_load,
    op.deref_atomic_store, op.deref_buffer_array_length,
])
SUBGROUP_OPS: Final = frozenset([
    op.elect, op.vote_all, op.vote_any, op.vote_ieq, op.vote_feq, op.ballot, op.inverse_ballot,
    op.ballot_bitfield_extract, op.ballot_bit_count_reduce, op.ballot_bit_count_inclusive,
    op.ballot_bit_count_exclusive, op.ballot_find_lsb, op.ballot_find_msb,
    op.read_invocation, op.read_first_invocation, op.shuffle, op.shuffle_xor, op.shuffle_up,
    op.shuffle_down, op.rotate, op.reduce, op.inclusive_scan, op.exclusive_scan,
    op.quad_broadcast, op.quad_swap_horizontal, op.quad_swap_vertical, op.quad_swap_diagonal,
    op.quad_vote_all, op.quad_vote_any,
])
SYSTEM_VALUES: Final = frozenset([
    op.load_local_invocation_id, op.load_local_invocation_index, op.load_workgroup_id,
    op.load_num_workgroups, op.load_device_index, op.load_subgroup_invocation, op.load_subgroup_id,
    op.load_subgroup_eq_mask, op.load_subgroup_ge_mask, op.load_subgroup_gt_mask,
    op.load_subgroup_le_mask, op.load_subgroup_lt_mask, op.shader_clock,
])
_INTRINSICS: Final = ACCESSES | SUBGROUP_OPS | SYSTEM_VALUES | {op.barrier}
_MOVES: Final = (op.mov, op.vector_extract, op.vector_insert, op.convert_alu_types)
_MODES: Final = (
    modes.SSBO, modes.UBO, modes.PUSH_CONST, modes.SHARED, modes.FUNCTION_TEMP, modes.CONSTANT,
    modes.GLOBAL,
)
# fmt: on

DEFAULT_SUBGROUP_SIZE: Final = 32


def checked_subgroup_size(size: int | None) -> int:
    """`Device.subgroup_size`, for a device that can run at any."""
    if size is None:
        return DEFAULT_SUBGROUP_SIZE
    if size.bit_count() != 1 or not 1 <= size <= limits.MAX_SUBGROUP_SIZE:
        raise Unsupported(
            f"the subgroup size must be a power of two from 1 to {limits.MAX_SUBGROUP_SIZE}, "
            f"not {size}"
        )
    return size


def twin_of(program: Program) -> Program:
    """Compiling uses a program up, and we may need it again."""
    twin = copy.copy(program)
    twin.shader = clone_shader(program.shader)
    return twin


def prepare(program: Program, keep: Container[Op] = ()) -> None:
    """Make `program.shader` executable NIR, but for compound ops to `keep`. Raises Unsupported."""
    shader = program.shader
    check_limit(program.invocations, limits.MAX_WORKGROUP_INVOCATIONS, "invocations in a workgroup")
    with limits.Compiling():
        lower_cooperative_matrix(shader, subgroup_size=program.subgroup_size)
        lower_system_values(shader)
        shader.options = {}  # the rest are for a driver's compute built-ins, not ours
        lower_compute_system_values(shader, shuffle_local_ids_for_quad_derivatives=True)
        if lower_derivatives(shader) and program.subgroup_size < 4:
            raise Unsupported("derivatives need quads, and so a subgroup size of at least 4")
        lower_amd_ballot(shader)
        _simplify_intrinsics(program)
        lower_alu_but(shader, keep)
        lower_float_controls(shader)
        lower_pointers(program)
        # Variables that a pointer held on to can be moved now.
        if lower_global_vars_to_local(shader):
            lower_var_copies(shader)
        remove_dead_variables(shader)
        for instr in cfg.instructions(shader.main):
            if instr.op is op.return_:
                instr.op = op.halt
            if instr.op not in keep:
                _check_executable(instr)
        _check_variables(program)


def _simplify_intrinsics(program: Program) -> None:
    """Replace those whose value is known by now, and drop hints."""
    known = {
        op.load_subgroup_size: [program.subgroup_size],
        op.load_num_subgroups: [-(-program.invocations // program.subgroup_size)],
        # Our ids have the base in them already.
        op.load_base_workgroup_id: [0, 0, 0],
        op.load_base_global_invocation_id: [0, 0, 0],
    }

    @instr_pass([*known, op.time_amd, op.expect, op.assume, op.keep])
    def simplify(b: Builder, instr: Instr) -> Instr:
        if instr.op in known:
            return b.imm_ints(known[instr.op])
        if instr.op is op.time_amd:
            return b.emit(op.shader_clock, [], instr.shape, {"memory_scope": "SUBGROUP"})
        return instr.a if instr.op is op.expect else REMOVED

    simplify(program.shader)


def _check_executable(instr: Instr) -> None:
    kind, problem = instr.op, ""
    if instr.shape.opaque is not None:
        problem = f"a value of type {instr.shape.opaque.name}"
    elif kind.kind == opcode.DEREF:
        if instr.type.without_arrays().kind == types.OPAQUE:
            problem = f"a variable of type {instr.type.without_arrays().name}"
        elif instr.mode not in _MODES:
            name = f" {instr.var.name or instr.var.builtin}" if kind is op.deref_var else ""
            problem = f"the {instr.mode.storage_class} variable{printable(name)}"
    elif kind is op.deref_buffer_array_length and instr.a.mode not in (modes.SSBO, modes.UBO):
        problem = "the length of an array that is in no bound buffer"
    elif kind is op.call:
        problem = f"a call of {printable(instr.callee.name)}, which has no body,"
    elif kind.kind == opcode.ALU:
        is_move = kind in _MOVES or kind.traits & opcode.REPACK or evaluate.gathers(kind)
        assert kind.has_evaluator or is_move, f"{kind.name} was not lowered"
    elif kind.kind in (opcode.INTRINSIC, opcode.TEX) and kind not in _INTRINSICS:
        problem = f"{kind.name} ({kind.spirv[0]})" if kind.spirv else kind.name
    if problem:
        where = (
            f"{instr.location}: " if instr.location else f"word {instr.word}: " * bool(instr.word)
        )
        raise Unsupported(f"{where}{problem} cannot be run on this device")


def _check_variables(program: Program) -> None:
    storage = Storage(program.shader)
    private = storage.private_size * program.invocations
    check_limit(storage.shared_size, limits.MAX_SHARED_BYTES, "bytes of shared memory")
    check_limit(private, limits.MAX_PRIVATE_BYTES, "bytes of private memory in a workgroup")
    check_limit(storage.constant_size, limits.MAX_CONSTANT_BYTES, "bytes of constant arrays")
    for slot in program.slots:
        for variable in slot.variables:
            if variable.type.kind == types.ARRAY and variable.type.element.kind == types.ARRAY:
                raise Unsupported(f"binding {variable.binding} is an array of descriptor arrays")


def check_limit(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise Unsupported(f"the shader needs {count:,} {what}, and the limit is {limit:,}")
