"""The subgroup instructions whose op hangs on an operand. The others are rows in the op table."""

from typing import Final

from spinir.frontend import rules
from spinir.frontend.reader import Reader
from spinir.frontend.tabled import require_subgroup
from spinir.nir import op, types
from spinir.nir.ir import Instr
from spinir.nir.opcode import Op

# By what follows OpGroup or OpGroupNonUniform, less any vendor's suffix.
REDUCTIONS: Final = {
    "IAdd": "iadd",
    "FAdd": "fadd",
    "IMul": "imul",
    "FMul": "fmul",
    "SMin": "imin",
    "UMin": "umin",
    "FMin": "fmin",
    "SMax": "imax",
    "UMax": "umax",
    "FMax": "fmax",
    "BitwiseAnd": "iand",
    "BitwiseOr": "ior",
    "BitwiseXor": "ixor",
    "LogicalAnd": "iand",
    "LogicalOr": "ior",
    "LogicalXor": "ixor",
}
# By GroupOperation.
_SCANS: Final = [op.reduce, op.inclusive_scan, op.exclusive_scan, op.reduce]
_CLUSTERED: Final = 3
_BIT_COUNTS: Final = [
    op.ballot_bit_count_reduce,
    op.ballot_bit_count_inclusive,
    op.ballot_bit_count_exclusive,
]
_SWAPS: Final = [op.quad_swap_horizontal, op.quad_swap_vertical, op.quad_swap_diagonal]
_OF_WORKGROUP: Final = {
    op.vote_all: op.workgroup_vote_all,
    op.vote_any: op.workgroup_vote_any,
    op.read_invocation: op.workgroup_broadcast,
    op.reduce: op.workgroup_reduce,
    op.inclusive_scan: op.workgroup_inclusive_scan,
    op.exclusive_scan: op.workgroup_exclusive_scan,
}


def _emit(r: Reader, kind: Op, positions: list[int]) -> Instr:
    if kind in _OF_WORKGROUP and "NonUniform" not in r.title and r.scope(3) == "WORKGROUP":
        kind = _OF_WORKGROUP[kind]
    else:
        require_subgroup(r, 3)
    instr = rules.emit(r, rules.only(kind), r.type(), positions)
    r.define(instr, r.type())
    return instr


def _chosen(r: Reader, choices: list[Op], position: int) -> Op:
    if r.word(position) >= len(choices):
        r.refuse(f"{r.title} with the operation {r.enumerant('GroupOperation', position).name}")
    return choices[r.word(position)]


def _cluster(r: Reader, instr: Instr, position: int) -> None:
    size = r.constant(position)
    if not size.symbolic and r.literal(position).bit_count() != 1:
        r.fail(f"the cluster size must be a power of two, but is {size.bits}")
    instr.set_attrs({"cluster_size": size if size.symbolic else size.bits})


def reduction_of(instruction: str) -> str:
    """The key in REDUCTIONS for an instruction's name, if there is one."""
    name = instruction.removeprefix("OpGroup").replace("NonUniform", "")
    return name.removesuffix("AMD").removesuffix("KHR")


def reduce(r: Reader) -> None:
    name = reduction_of(r.title)
    bases = types.FLOAT if name[0] == "F" else types.BOOL if name[0] == "L" else types.ANY_INT
    r.numbers(5, bases)
    instr = _emit(r, _chosen(r, _SCANS, 4), [5])
    instr.set_attrs({"reduction_op": REDUCTIONS[name]})
    if r.word(4) == _CLUSTERED:
        _cluster(r, instr, 6)


def count_bits(r: Reader) -> None:
    _emit(r, _chosen(r, _BIT_COUNTS, 4), [5])


def quad_swap(r: Reader) -> None:
    if r.constant(5).symbolic:
        require_subgroup(r, 3)
        swapped = [rules.emit(r, rules.only(kind), r.type(), [4]) for kind in _SWAPS]
        r.define(r.b.select(swapped, r.numbers(5, types.ANY_INT, 1)), r.type())
        return
    if r.literal(5) >= len(_SWAPS):
        r.fail("the direction of a quad swap must be 0, 1 or 2")
    _emit(r, _SWAPS[r.literal(5)], [4])


def rotate(r: Reader) -> None:
    instr = _emit(r, op.rotate, [4, 5])
    if r.count > 6:
        _cluster(r, instr, 6)


def vote_all(r: Reader) -> None:
    _emit(r, op.vote_all, [4])


def vote_any(r: Reader) -> None:
    _emit(r, op.vote_any, [4])


def broadcast(r: Reader) -> None:
    _emit(r, op.read_invocation, [4, 5])
