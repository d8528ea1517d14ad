"""The subgroup ops whose instruction hangs on an index. The others are rows in the op table."""

from typing import Final

from spinir.nir import op, types
from spinir.nir.ir import Instr
from spinir.spirv import grammar
from spinir.spirv import opcodes as spv
from spinir.writer import numbers, spellings, tabled
from spinir.writer.output import V1_3, V1_5, Output
from spinir.writer.writer import Writer

_BITWISE: Final = {"iand": "And", "ior": "Or", "ixor": "Xor"}
_LETTERS: Final = {"imin": "S", "imax": "S"}

# The GroupOperation, or the direction of a swap.
_NUMBERS: Final = {
    op.reduce: 0,
    op.inclusive_scan: 1,
    op.exclusive_scan: 2,
    op.workgroup_reduce: 0,
    op.workgroup_inclusive_scan: 1,
    op.workgroup_exclusive_scan: 2,
    op.ballot_bit_count_reduce: 0,
    op.ballot_bit_count_inclusive: 1,
    op.ballot_bit_count_exclusive: 2,
    op.quad_swap_horizontal: 0,
    op.quad_swap_vertical: 1,
    op.quad_swap_diagonal: 2,
}
_CLUSTERED: Final = 3
_WORKGROUP_OPCODES: Final = {
    op.workgroup_vote_all: spv.OpGroupAll,
    op.workgroup_vote_any: spv.OpGroupAny,
    op.workgroup_broadcast: spv.OpGroupBroadcast,
}


def _add(w: Writer, instr: Instr, opcode: int, bases: int, before: int, after: list[int]) -> None:
    """An instruction whose result has the type of its first source."""
    type = w.result_type(instr, bases)
    operands = [tabled.scope(w, "SUBGROUP")] + ([before] if before >= 0 else [])
    operands.append(w.operand(instr.a, type))
    w.define(instr, type, w.add_all(opcode, type, operands + after))


def _reduction(out: Output, operation: str, is_clustered: bool) -> int:
    """The core instruction, unless the module has only what an older extension offers."""
    if not is_clustered and not out.has("GroupNonUniformArithmetic"):
        names = [f"OpGroup{operation}", f"OpGroup{operation}KHR"]
        if "SPV_AMD_shader_ballot" in out.extensions:
            names.insert(0, f"OpGroup{operation}NonUniformAMD")
        for name in names:
            info = grammar.instruction_named(name)
            if info is not None and (out.offers(info) or name.endswith("AMD")):
                return info.opcode
    out.version = max(out.version, V1_3)
    return spellings.instruction(f"OpGroupNonUniform{operation}").opcode


def _operation(instr: Instr) -> tuple[str, int]:
    """How the names of instructions spell a reduction's op, and the bases that it takes."""
    name = instr.str_attr("reduction_op")
    if name in _BITWISE:
        operation = ("Logical" if instr.shape.bits == 1 else "Bitwise") + _BITWISE[name]
    else:
        operation = _LETTERS.get(name, name[0].upper()) + name[1:].capitalize()
    bases = types.FLOAT if name[0] == "f" else types.UINT if name[0] == "u" else types.ANY_INT
    return operation, bases


def across_workgroup(w: Writer, instr: Instr) -> None:
    operands, bases = [tabled.scope(w, "WORKGROUP")], types.ANY_BASE
    if instr.op in _NUMBERS:
        operation, bases = _operation(instr)
        info = grammar.instruction_named(f"OpGroup{operation}")
        opcode = (info or spellings.instruction(f"OpGroup{operation}KHR")).opcode
        operands.append(_NUMBERS[instr.op])
    else:
        opcode = _WORKGROUP_OPCODES[instr.op]
    type = w.result_type(instr, bases)
    operands.append(w.operand(instr.a, type))
    operands += [w.any_of(source, types.ANY_INT) for source in instr.srcs[1:]]
    w.define(instr, type, w.add_all(opcode, type, operands))


def reduce(w: Writer, instr: Instr) -> None:
    operation, bases = _operation(instr)
    cluster = _cluster(w, instr)
    opcode = _reduction(w.out, operation, bool(cluster))
    _add(w, instr, opcode, bases, _CLUSTERED if cluster else _NUMBERS[instr.op], cluster)


def _cluster(w: Writer, instr: Instr) -> list[int]:
    return [tabled.constant_index(w, instr, "cluster_size")] if instr.attr("cluster_size") else []


def rotate(w: Writer, instr: Instr) -> None:
    after = [w.any_of(instr.b, types.UINT)] + _cluster(w, instr)
    _add(w, instr, spv.OpGroupNonUniformRotateKHR, types.ANY_BASE, -1, after)


def quad_swap(w: Writer, instr: Instr) -> None:
    direction = numbers.uint(w.out, _NUMBERS[instr.op])
    _add(w, instr, spv.OpGroupNonUniformQuadSwap, types.ANY_BASE, -1, [direction])


def count_bits(w: Writer, instr: Instr) -> None:
    type, ballot = w.result_type(instr, types.UINT), w.any_of(instr.a, types.UINT)
    scope = tabled.scope(w, "SUBGROUP")
    id = w.add(spv.OpGroupNonUniformBallotBitCount, type, scope, _NUMBERS[instr.op], ballot)
    w.define(instr, type, id)


def broadcast(w: Writer, instr: Instr) -> None:
    """Before version 1.5, the core instruction takes only a constant lane."""
    out, form = w.out, spellings.of_op(op.read_invocation)
    spelling = form.choose(out, False)
    is_constant = instr.b.is_const or instr.b.op is op.load_spec_const
    if spelling is form.spellings[0] and not is_constant and out.version < V1_5:
        others = [each for each in form.spellings[1:] if out.offers(each.info)]
        spelling = (others + spellings.of_op(op.shuffle).spellings)[0]
    tabled.write_as(w, instr, form, spelling)
