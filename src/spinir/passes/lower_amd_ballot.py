"""Express the instructions of SPV_AMD_shader_ballot through core subgroup operations."""

from spinir.nir import op
from spinir.nir.builder import Builder
from spinir.nir.ir import Instr, Shader
from spinir.nir.rewrite import rewrite
from spinir.passes.subgroups.subgroup import as_words


def lower_amd_ballot(shader: Shader) -> bool:
    """Turn AMD's swizzles, write_invocation and mbcnt into shuffles, selects and ballots."""
    on = [op.quad_swizzle_amd, op.masked_swizzle_amd, op.write_invocation_amd, op.mbcnt_amd]
    return rewrite(shader, on, _lower)


def _lower(b: Builder, instr: Instr) -> Instr:
    if instr.op is op.mbcnt_amd:
        words = as_words(b, instr.a)
        ballot = b.vec(words + [b.imm_int(0)] * (4 - len(words)))
        return b.emit(op.ballot_bit_count_exclusive, [ballot])
    lane = b.emit(op.load_subgroup_invocation, [])
    if instr.op is op.write_invocation_amd:
        return b.bcsel(b.ieq(lane, instr.c), instr.b, instr.a)
    if instr.op is op.quad_swizzle_amd:
        within = b.emit(op.vector_extract, [instr.b, b.iand(lane, b.imm_int(3))])
        return _read_or_zero(b, instr.a, lane, within, 3)
    keep, force, flip = b.channels(instr.b)
    return _read_or_zero(b, instr.a, lane, b.ixor(b.ior(b.iand(lane, keep), force), flip), 31)


def _read_or_zero(b: Builder, value: Instr, lane: Instr, within: Instr, low_bits: int) -> Instr:
    """Read another lane of one's own group. Unlike a shuffle, an inactive one must give zero."""
    other = b.ior(b.iand(lane, b.imm_int(~low_bits)), b.iand(within, b.imm_int(low_bits)))
    active = b.emit(op.ballot, [b.imm_bool(True)])
    exists = b.ult(other, b.emit(op.load_subgroup_size, []))
    is_active = b.iand(exists, b.emit(op.ballot_bitfield_extract, [active, other]))
    read = b.emit(op.shuffle, [value, b.bcsel(is_active, other, lane)])
    return b.bcsel(is_active, read, b.int_like(0, value))
