"""Subgroup operations, among the lanes of a warp that an explicit mask names."""

from __future__ import annotations

from typing import Final, final

from spinir.backends.cuda import ptx
from spinir.backends.cuda.values import Slot, Values
from spinir.backends.llvm import alu
from spinir.backends.llvm.code import Value, constant, like, poison
from spinir.nir import op
from spinir.nir.arithmetic import identity
from spinir.nir.ir import Instr
from spinir.nir.opcode import Op

SIZE: Final = 32
OPERATIONS: Final = frozenset([
    op.ballot, op.shuffle, op.read_invocation, op.reduce, op.inclusive_scan, op.exclusive_scan,
])  # fmt: skip

_ALL: Final = constant(-1, 32)
_FIRST_WITH_REDUX: Final = 80
_REDUX: Final = {
    op.iadd: "add.s32", op.imin: "min.s32", op.imax: "max.s32", op.umin: "min.u32",
    op.umax: "max.u32", op.iand: "and.b32", op.ior: "or.b32", op.ixor: "xor.b32",
}  # fmt: skip


@final
class Members:
    """The lanes that run together. The mask may still name some that have halted.

    The hardware waits for none of those, and leaves them out of a ballot.
    """

    def __init__(self, mask: Value, is_whole: bool = False) -> None:
        self.mask = mask
        self.is_whole = is_whole  # all 32 lanes are known to be here


@final
class Warp:
    def __init__(self, values: Values, index: Value, invocations: int, architecture: int) -> None:
        """`index` is that of the invocation in its workgroup."""
        self.values = values
        self.code = code = values.code
        self.lane = code.binary("and", index, constant(SIZE - 1, 32))
        self._has_redux = architecture >= _FIRST_WITH_REDUX
        rest = invocations % SIZE
        self.members = Members(_ALL, is_whole=True)
        if rest:
            is_last = code.compare("uge", index, constant(invocations - rest, 32))
            self.members = Members(code.select(is_last, constant((1 << rest) - 1, 32), _ALL))

    def ballot(self, test: Value) -> Value:
        if test.known == 1 and self.members.is_whole:
            return _ALL
        return self._together("vote.sync.ballot.b32 $0, $1, $2;", [test])

    def synchronize(self) -> None:
        ptx.instruction(self.code, "bar.warp.sync $0;", [], [self.members.mask], ptx.CONVERGENT)

    def emit(self, instr: Instr) -> list[Value]:
        code, kind, sources = self.code, instr.op, self.values.all_of(instr.a)
        if kind is op.ballot:
            return [self.ballot(sources[0])] + [constant(0, 32)] * 3
        if kind is op.shuffle or kind is op.read_invocation:
            lane = code.resize(self.values.get(instr.b), 32)
            return [self._shuffle("idx", source, lane) for source in sources]
        return [self._combine(instr, source) for source in sources]

    def _together(self, text: str, sources: list[Value]) -> Value:
        operands = [*sources, self.members.mask]
        return ptx.instruction(self.code, text, [poison(32)], operands, ptx.CONVERGENT)[0]

    def _shuffle(self, how: str, value: Value, lane: Value) -> Value:
        code, last = self.code, 0 if how == "up" else SIZE - 1
        text = f"shfl.sync.{how}.b32 $0, $1, $2, {last}, $3;"
        if value.bits < 64:
            moved = self._together(text, [code.resize(value, 32), lane])
            return code.as_kind(code.resize(moved, value.bits), value.is_float)
        pair = code.bitcast(value, poison(32, 2))
        halves = [code.extract(pair, constant(index, 32)) for index in range(2)]
        return code.bitcast(code.join([self._together(text, [x, lane]) for x in halves]), value)

    # Reductions and scans

    def _combine(self, instr: Instr, value: Value) -> Value:
        code, members = self.code, self.members
        combine = op.OPS[instr.str_attr("reduction_op")]
        cluster = min(instr.int_attr("cluster_size") or SIZE, SIZE)
        value = code.as_kind(value, combine.name.startswith("f"))
        if instr.op is op.reduce and cluster == SIZE and value.bits == 32:
            if combine in _REDUX and self._has_redux:
                return self._together(f"redux.sync.{_REDUX[combine]} $0, $1, $2;", [value])
        if members.is_whole:
            return self._in_steps(instr.op, combine, value, cluster)
        result, some, end = Slot(self.values, value), code.label(), code.label()
        present = self.ballot(constant(1, 1))
        code.proceed_if(code.compare("eq", present, _ALL), some, likely=True)
        self.members = Members(_ALL, is_whole=True)
        result.store(self._in_steps(instr.op, combine, value, cluster))
        self.members = members
        code.jump(end)
        code.place(some)
        result.store(self._lane_by_lane(instr.op, combine, value, cluster, present))
        code.fall_to(end)
        return result.load()

    def _in_steps(self, kind: Op, combine: Op, value: Value, cluster: int) -> Value:
        """For a whole warp."""
        code, total = self.code, value
        for step in [constant(1 << power, 32) for power in range(cluster.bit_length() - 1)]:
            if kind is op.reduce:
                total = alu.emit(code, combine, [total, self._shuffle("bfly", total, step)])
            else:
                grown = alu.emit(code, combine, [self._shuffle("up", total, step), total])
                total = code.select(code.compare("uge", self.lane, step), grown, total)
        if kind is not op.exclusive_scan:
            return total
        if combine is op.iadd:
            return code.binary("sub", total, value)
        is_first = code.compare("eq", self.lane, constant(0, 32))
        before = self._shuffle("up", total, constant(1, 32))
        return code.select(is_first, like(identity(combine.name, value.bits), value), before)

    def _lane_by_lane(
        self, kind: Op, combine: Op, value: Value, cluster: int, present: Value
    ) -> Value:
        code, values = self.code, self.values
        left, total, has_total = (Slot(values, each) for each in (present, value, poison(1)))
        left.store(present)
        total.store(like(identity(combine.name, value.bits), value))
        has_total.store(constant(0, 1))
        top, end = code.label(), code.label()
        code.fall_to(top)
        lanes, before, has_begun = left.load(), total.load(), has_total.load()
        other = code.intrinsic("cttz", [lanes, constant(1, 1)])
        theirs = self._shuffle("idx", value, other)
        if kind is op.reduce:
            distance = code.binary("xor", other, self.lane)
            counts = code.compare("ult", distance, constant(cluster, 32))
        else:
            counts = code.compare("ule" if kind is op.inclusive_scan else "ult", other, self.lane)
        grown = code.select(has_begun, alu.emit(code, combine, [before, theirs]), theirs)
        total.store(code.select(counts, grown, before))
        has_total.store(code.binary("or", has_begun, counts))
        lanes = code.binary("and", lanes, code.plus(lanes, _ALL))
        left.store(lanes)
        code.branch(code.compare("ne", lanes, constant(0, 32)), top, end)
        code.place(end)
        return total.load()
