"""Sends each instruction to the file that writes it. An op in no list needs only its row."""

from collections.abc import Callable
from typing import Final

from spinir.nir import op, opcode, types
from spinir.nir.ir import Block, Instr
from spinir.nir.opcode import Op
from spinir.spirv import opcodes as spv
from spinir.writer import (
    alu,
    atomics,
    builtins,
    calls,
    composites,
    cooperative,
    declare,
    idioms,
    images,
    memory,
    spellings,
    subgroup,
    tabled,
    vendor,
)
from spinir.writer.writer import Writer

Handler = Callable[[Writer, Instr], None]

_LETTERS: Final = {"f": types.FLOAT, "i": types.INT, "u": types.UINT, "b": types.BOOL}


def _printf(w: Writer, instr: Instr) -> None:
    out, letters = w.out, instr.str_attr("arg_types").ljust(instr.arity, "u")
    operands = [out.instruction_set("NonSemantic.DebugPrintf"), 1]
    operands.append(out.string(instr.str_attr("format")))
    for position, source in enumerate(instr.srcs):
        bases = _LETTERS.get(letters[position], types.UINT)
        operands.append(w.any_of(source, bases | spellings.ADDRESS))
    w.add_all(spv.OpExtInst, declare.type(out, types.VOID_TYPE), operands)


def _vertex_positions(w: Writer, instr: Instr) -> None:
    form = spellings.of_op(instr.op)
    array = declare.type(w.out, types.array(types.numeric(types.FLOAT, 32, 3), 3))
    id = tabled.add(w, form.spellings[0], array, tabled.sources(w, instr, form, None))
    composites.define_from_array(w, instr, array, id)


def _nothing(w: Writer, instr: Instr) -> None:
    pass


def _starting(*prefixes: str) -> list[Op]:
    return [kind for name, kind in op.OPS.items() if name.startswith(prefixes)]


_HANDLERS: Final[list[tuple[Handler, list[Op]]]] = [
    # Arithmetic
    (alu.fused_multiply_add, [op.ffma]),
    (alu.from_boolean, _starting("b2i", "b2f")),
    (alu.resize, _starting("i2i", "u2u", "f2f")),
    (alu.convert, [op.convert_alu_types, op.cmat_convert]),
    (alu.repack, [kind for kind in op.OPS.values() if kind.traits & opcode.REPACK]),
    (tabled.intrinsic, _starting("sdot", "udot", "sudot")),
    # Composites
    (composites.gather, list(op.vec.values())),
    (composites.matrix, list(op.mat.values())),
    (composites.column, [op.matrix_column]),
    (composites.extract, [op.vector_extract]),
    (composites.insert, [op.vector_insert]),
    (composites.select, [op.bcsel]),
    # Memory
    (memory.copy, [op.copy_deref]),
    (memory.copy_bytes, [op.memcpy_deref]),
    (memory.array_length, [op.deref_buffer_array_length]),
    (memory.pointer_difference, [op.deref_ptr_diff]),
    (memory.spec_constant, [op.load_spec_const]),
    (builtins.load, builtins.LOADS),
    (atomics.barrier, [op.barrier]),
    (atomics.modify, [op.deref_atomic, op.image_deref_atomic]),
    (atomics.compare_exchange, [op.deref_atomic_swap, op.image_deref_atomic_swap]),
    (atomics.load, [op.deref_atomic_load, op.image_deref_atomic_load]),
    (atomics.store, [op.deref_atomic_store, op.image_deref_atomic_store]),
    (calls.load_parameter, [op.load_param]),
    (calls.call, [op.call]),
    # Images
    (images.sample, [op.tex, op.txb, op.txl, op.txd, op.tg4, op.lod]),
    (images.fetch, [op.txf, op.txf_ms]),
    (images.read, [op.image_deref_load, op.image_deref_sparse_load]),
    (images.write, [op.image_deref_store]),
    (images.query, [op.txs, op.query_levels, op.texture_samples]),
    (images.query, [op.image_deref_size, op.image_deref_levels, op.image_deref_samples]),
    (images.residency_code, [op.sparse_residency_code]),
    # Subgroups
    (subgroup.reduce, [op.reduce, op.inclusive_scan, op.exclusive_scan]),
    (subgroup.count_bits, _starting("ballot_bit_count_")),
    (subgroup.quad_swap, _starting("quad_swap_")),
    (subgroup.rotate, [op.rotate]),
    (subgroup.broadcast, [op.read_invocation]),
    # Cooperative matrices
    (cooperative.load, [op.cmat_load]),
    (cooperative.store, [op.cmat_store]),
    (cooperative.access_tensor, [op.cmat_load_tensor, op.cmat_store_tensor]),
    (cooperative.multiply_add, [op.cmat_muladd]),
    (cooperative.length, [op.cmat_length]),
    (cooperative.construct, [op.cmat_construct]),
    (cooperative.extract, [op.cmat_extract]),
    (cooperative.insert, [op.cmat_insert]),
    (cooperative.arithmetic, [op.cmat_unary_op, op.cmat_binary_op]),
    (cooperative.scale, [op.cmat_scalar_op]),
    (cooperative.bitcast, [op.cmat_bitcast]),
    # Rare extensions
    (vendor.mixed_dot, [op.fdot_mixed]),
    (vendor.buffer_pointer, [op.load_heap_buffer]),
    (vendor.split_barrier, [op.barrier_arrive, op.barrier_wait]),
    (vendor.call_shader, [op.trace_ray_nv, op.execute_callable_nv]),
    (vendor.fetch, [op.load_color_attachment, op.fragment_mask_fetch_amd, op.fragment_fetch_amd]),
    (vendor.process_image, [kind for kind in op.OPS.values() if kind.name.endswith("_qcom")]),
    (vendor.allocate_payloads, [op.allocate_node_payloads]),
    (vendor.is_payload_valid, [op.is_node_payload_valid]),
    (subgroup.across_workgroup, _starting("workgroup_")),
    # The rest
    (_vertex_positions, [op.OPS["rq_load_triangle_vertex_positions"]]),
    (_printf, [op.printf]),
    (_nothing, [op.keep]),
]


def _by_index() -> list[Handler | None]:
    table: list[Handler | None] = [None] * len(op.OPS)
    for handler, kinds in _HANDLERS:
        for kind in kinds:
            table[kind.index] = handler
    return table


BY_INDEX: Final = _by_index()


def write(w: Writer, instr: Instr) -> None:
    kind = instr.op
    if kind.kind == opcode.DEREF:
        memory.deref(w, instr)
    elif kind is op.load_deref:
        memory.load(w, instr)
    elif kind is op.store_deref:
        memory.store(w, instr)
    elif kind is op.mov:
        composites.move(w, instr)
    elif kind is op.fmul:
        alu.multiply(w, instr)
    elif kind is op.ieq or kind is op.ine:
        alu.compare(w, instr)
    elif kind is op.iadd and idioms.draw_index(instr):
        builtins.draw_index(w, instr, idioms.draw_index(instr))
    else:
        handler = BY_INDEX[kind.index] if kind.index < len(BY_INDEX) else None
        if handler is not None:
            handler(w, instr)
        elif kind.kind == opcode.ALU:
            tabled.alu(w, instr, spellings.of_op(kind))
        else:
            tabled.intrinsic(w, instr)


def is_written(w: Writer, instr: Instr) -> bool:
    """Whether an instruction is written where it stands. Constants, phis and jumps never are."""
    return instr.op.kind < opcode.LOAD_CONST and w.values[instr.index].uses > 0


def write_block(w: Writer, block: Block, end: int) -> None:
    instrs = block.instrs
    for position in range(end):
        instr = instrs[position]
        if is_written(w, instr):
            if instr.location is not w.location and instr.op is not op.deref_var:
                w.line(instr.location)
            write(w, instr)
