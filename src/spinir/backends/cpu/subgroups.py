"""Operations across the lanes of a pack, which holds one subgroup or several."""

from __future__ import annotations

from typing import Final

from spinir.backends.cpu.forms import Form
from spinir.backends.cpu.values import Values
from spinir.backends.llvm import alu
from spinir.backends.llvm.code import Code, Value, constant, constants, like, poison
from spinir.nir import op
from spinir.nir.arithmetic import identity
from spinir.nir.ir import Instr
from spinir.nir.opcode import Op

_FLOAT_OPS: Final = (op.fadd, op.fmul, op.fmin, op.fmax)


def emit(values: Values, instr: Instr, component: int, form: Form) -> list[Value]:
    kind, code, size = instr.op, values.code, values.analysis.packing.subgroup_size
    if kind is op.ballot:
        return _ballot(values, instr, component, form)
    if kind is op.shuffle or kind is op.read_invocation:
        return _shuffle(values, instr, component, form)
    combine = op.OPS[instr.str_attr("reduction_op")]
    data = neutralized(
        values, combine, values.vector(values.get(instr.a, component)), values.active
    )
    if kind is not op.reduce:
        return [scan(code, combine, data, size, kind is op.exclusive_scan)]
    if form.exact:
        runs = [list(range(start, start + size)) for start in range(0, data.lanes, size)]
        return [total(code, combine, code.shuffle(data, None, run)) for run in runs]
    step = min(instr.int_attr("cluster_size") or size, size) // 2
    while step:
        partners = code.shuffle(data, None, [lane ^ step for lane in range(data.lanes)])
        data = alu.emit(code, combine, [data, partners])
        step //= 2
    return [data]


def _neutral(combine: Op, model: Value) -> Value:
    """What changes nothing. For a float sum that is -0, and for an extreme NaN."""
    if combine is op.fadd:
        return like(1 << model.bits - 1, model)
    return like(
        -1 if combine is op.fmin or combine is op.fmax else identity(combine.name, model.bits),
        model,
    )


def neutralized(values: Values, combine: Op, data: Value, mask: Value | None) -> Value:
    data = values.code.as_kind(data, combine in _FLOAT_OPS)
    return data if mask is None else values.code.select(mask, data, _neutral(combine, data))


def total(code: Code, combine: Op, data: Value) -> Value:
    while data.lanes > 1:
        half = data.lanes // 2
        low, high = list(range(half)), list(range(half, data.lanes))
        data = alu.emit(
            code, combine, [code.shuffle(data, None, low), code.shuffle(data, None, high)]
        )
    return data


def scan(code: Code, combine: Op, data: Value, size: int, exclusive: bool) -> Value:
    """A scan within each `size` lanes."""
    original, step = data, 1
    while step < size:
        data = alu.emit(
            code, combine, [_shifted(code, data, _neutral(combine, data), size, step), data]
        )
        step *= 2
    if not exclusive:
        return data
    if combine is op.iadd:
        return code.binary("sub", data, original)
    first = like(identity(combine.name, data.bits), data)
    if size == 1:
        return first
    # A lane that only inactive ones come before gets the identity too, not our own neutral value.
    shifted = _shifted(code, data, first, size, 1)
    return alu.emit(code, combine, [first, shifted]) if combine in _FLOAT_OPS else shifted


def _shifted(code: Code, data: Value, fill: Value, size: int, step: int) -> Value:
    lanes = data.lanes
    return code.shuffle(
        data, fill, [i - step if i % size >= step else lanes + i for i in range(lanes)]
    )


def _ballot(values: Values, instr: Instr, word: int, form: Form) -> list[Value]:
    code, size = values.code, values.analysis.packing.subgroup_size
    if form.is_known:
        return [constant(0, 32)]
    bits = code.bits_of(code.both(values.active, values.vector(values.get(instr.a))))
    parts: list[Value] = []
    for start in range(32 * word, values.lanes, size):
        moved = code.binary("lshr", bits, like(start, bits)) if start else bits
        parts.append(code.resize(code.resize(moved, min(size, 32)), 32))
    return parts


def _shuffle(values: Values, instr: Instr, component: int, form: Form) -> list[Value]:
    code, lanes, size = values.code, values.lanes, values.analysis.packing.subgroup_size
    source, choice = values.get(instr.a, component), values.get(instr.b)
    if source.form.is_uniform:
        return source.parts
    data = values.vector(source)
    starts = [lane - lane % size for lane in range(lanes)]
    if form.exact:
        picks = [code.resize(values.lane(choice, start), 32) for start in starts[::size]]
        picks = [code.binary("and", pick, like(size - 1, pick)) for pick in picks]
        return [
            code.extract(data, code.plus(pick, like(index * size, pick)))
            for index, pick in enumerate(picks)
        ]
    if choice.form.is_known:
        first, offsets = choice.form.residue, choice.form.offsets
        return [
            code.shuffle(
                data, None, [starts[i] + (first + offsets[i]) % size for i in range(lanes)]
            )
        ]
    wanted = code.resize(values.vector(choice), 32)
    wanted = code.plus(code.binary("and", wanted, like(size - 1, wanted)), constants(starts, 32))
    wide = code.resize(data, 32) if data.bits < 32 else data
    table = values.table(wide, 0)
    code.store(table, wide)
    pointers = code.offset(table, wanted, wide.bits // 8)
    arguments = [pointers, constant(1, 1, lanes), poison(wide.bits, lanes, wide.is_float)]
    picked = code.call(f"llvm.masked.gather.{wide.suffix}.{pointers.suffix}", wide, arguments)
    return [code.resize(picked, data.bits) if data.bits < 32 else picked]
