"""Split every matrix value into its columns, and expand the arithmetic on them.

Memory keeps its matrix types. The few intrinsics that give a matrix stay, used by matrix_column.
"""

from __future__ import annotations

from typing import Final, final

from spinir.nir import cfg, ir, op, types
from spinir.nir.arithmetic import mask
from spinir.nir.builder import Builder
from spinir.nir.evaluate import gathers
from spinir.nir.ir import Function, Instr, Shader, Variable
from spinir.nir.rewrite import resolve, rewrite_function
from spinir.nir.types import shape_of

MATRIX_OPS: Final = [
    op.transpose,
    op.matrix_times_scalar,
    op.matrix_times_vector,
    op.vector_times_matrix,
    op.matrix_times_matrix,
    op.outer_product,
    op.determinant,
    op.matrix_inverse,
]


def lower_matrices(shader: Shader) -> bool:
    progress = False
    for function in shader.functions:
        has_params = any(param.type.kind == types.MATRIX for param in function.params)
        if has_params or _has_matrix_work(function):
            _Splitter(function).run(shader)
            progress = True
    return progress


def _has_matrix_work(function: Function) -> bool:
    instrs = cfg.instructions(function)
    matrices = [instr for instr in instrs if instr.shape.columns > 1]
    if not all(_gives_whole_matrix(matrix) for matrix in matrices):
        return True
    return bool(matrices) and any(
        instr.op is not op.matrix_column and _takes_matrix(instr) for instr in instrs
    )


def _gives_whole_matrix(instr: Instr) -> bool:
    return instr.op not in _SPLIT_AT_SOURCE and instr.op not in MATRIX_OPS and not gathers(instr.op)


_SPLIT_AT_SOURCE: Final = {
    *(op.load_deref, op.load_const, op.load_spec_const, op.load_param, op.undefined, op.phi)
}


def _takes_matrix(instr: Instr) -> bool:
    for position in range(instr.arity):
        if instr.src(position).shape.columns > 1:
            return True
    return False


@final
class _Splitter:
    """Replaces each matrix by a `mat` that is in no block, from which its users take columns."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.first_params: list[int] = []  # where each parameter has moved
        self.phis: list[Instr] = []

    def run(self, shader: Shader) -> None:
        self.split_params()
        rewrite_function(shader, self.function, list(op.OPS.values()), self.lower)
        for phi in self.phis:
            for index, column in enumerate(resolve(phi).srcs):
                column.set_srcs([resolve(source).src(index) for source in phi.srcs])

    def split_params(self) -> None:
        params: list[Variable] = []
        for param in self.function.params:
            self.first_params.append(len(params))
            if param.type.kind != types.MATRIX:
                params.append(param)
                continue
            for _ in range(param.type.length):
                params.append(Variable(param.name, param.type.element, param.mode))
                params[-1].decorations = param.decorations.copy()
        self.function.params = params

    def lower(self, b: Builder, instr: Instr) -> Instr | None:
        kind, is_matrix = instr.op, instr.shape.columns > 1
        if kind is op.load_param:
            instr.imm = self.first_params[instr.imm]
        if kind is op.matrix_column:
            return instr.a.src(instr.imm)
        if kind in MATRIX_OPS:
            value = expand_matrix_op(b, instr)
            return b.instrs.pop() if is_matrix else value
        if kind is not op.phi and _takes_matrix(instr):
            if kind is op.store_deref:
                return _access_columns(b, instr)[-1]
            _pass_columns(b, instr)
        if not is_matrix:
            return None
        b.mat(self.columns(b, instr))
        return b.instrs.pop()

    def columns(self, b: Builder, instr: Instr) -> list[Instr]:
        kind, shape = instr.op, shape_of(instr.shape.bits, instr.shape.components)
        indices = list(range(instr.shape.columns))
        if gathers(kind):
            return instr.srcs
        if _gives_whole_matrix(instr):
            return b.columns(b.add(instr.copy()))
        if kind is op.load_deref:
            return _access_columns(b, instr)
        if kind is op.load_const:
            size = shape.bits * shape.components
            return [b.const(shape, instr.imm >> size * index & mask(size)) for index in indices]
        if kind is op.load_spec_const:
            return [b.constant(instr.constant.part(index)) for index in indices]
        columns = [b.emit(kind, [], shape) for _ in indices]
        if kind is op.phi:
            self.phis.append(instr)
        elif kind is op.load_param:
            for index in indices:
                columns[index].imm = instr.imm + index
        return columns


def _access_columns(b: Builder, access: Instr) -> list[Instr]:
    """One load or store for each column."""
    matrix = access.a
    accesses: list[Instr] = []
    for index in range(matrix.type.length):
        column = access.copy()
        column.a = b.deref_part(matrix, index)
        column.a.flags = matrix.flags & ir.NON_UNIFORM
        column.imm = min(access.imm, matrix.type.shape.bits // 8)  # the alignment that is sure
        if access.op is op.store_deref:
            column.b = access.b.src(index)
        else:
            column.shape = column.a.type.shape
        accesses.append(b.add(column))
    return accesses


def _pass_columns(b: Builder, instr: Instr) -> None:
    """Put columns in the place of each matrix among a call's arguments."""
    sources: list[Instr] = []
    for source in instr.srcs:
        if source.shape.columns == 1:
            sources.append(source)
        else:
            sources += source.srcs if instr.op.variadic else [b.mat(source.srcs)]
    instr.set_srcs(sources)


# The arithmetic


def expand_matrix_op(b: Builder, instr: Instr) -> Instr:
    """One of MATRIX_OPS, in vector arithmetic and fdot. A matrix result is a `mat`, added last."""
    kind = instr.op
    if kind is op.outer_product:
        return b.mat([b.fmul(instr.a, scale) for scale in b.channels(instr.b)])
    if kind is op.vector_times_matrix:
        dot = op.fdot[instr.a.shape.components]
        return b.vec([b.emit(dot, [instr.a, column]) for column in _columns(b, instr.b)])
    columns = _columns(b, instr.a)
    if kind is op.matrix_times_scalar:
        return b.mat([b.fmul(column, instr.b) for column in columns])
    if kind is op.matrix_times_vector:
        return _combine(b, columns, instr.b)
    if kind is op.matrix_times_matrix:
        return b.mat([_combine(b, columns, weights) for weights in _columns(b, instr.b)])
    entries = [b.channels(column) for column in columns]
    rows = list(range(len(entries[0])))
    if kind is op.transpose:
        return b.mat([b.vec([column[row] for column in entries]) for row in rows])
    minors = _Minors(b, entries)
    determinant = minors.of(mask(len(rows)), mask(len(rows)))
    if kind is op.determinant:
        return determinant
    adjugate = [b.vec([minors.cofactor(column, row) for column in rows]) for row in rows]
    return b.mat([b.fdiv(column, determinant) for column in adjugate])


def _columns(b: Builder, matrix: Instr) -> list[Instr]:
    return matrix.srcs if gathers(matrix.op) else b.columns(matrix)


def _combine(b: Builder, columns: list[Instr], weights: Instr) -> Instr:
    rows = columns[0].shape.components
    total = b.fmul(columns[0], b.swizzle(weights, [0] * rows))
    for index in range(1, len(columns)):
        total = b.fadd(total, b.fmul(columns[index], b.swizzle(weights, [index] * rows)))
    return total


@final
class _Minors:
    """Determinants of parts of a square matrix, each computed once."""

    def __init__(self, b: Builder, entries: list[list[Instr]]) -> None:
        self.b = b
        self.entries = entries
        self.known: dict[tuple[int, int], Instr] = {}

    def of(self, columns: int, rows: int) -> Instr:
        """Both are bit sets. Expands along the first column, so that it rounds as drivers do."""
        b, column = self.b, (columns & -columns).bit_length() - 1
        if rows.bit_count() == 1:
            return self.entries[column][rows.bit_length() - 1]
        if (columns, rows) not in self.known:
            chosen = [row for row in range(rows.bit_length()) if rows >> row & 1]
            terms = [
                b.fmul(self.entries[column][row], self.of(columns ^ 1 << column, rows ^ 1 << row))
                for row in chosen
            ]
            total = terms[0]
            for index in range(1, len(terms)):
                total = b.emit(op.fsub if index % 2 else op.fadd, [total, terms[index]])
            self.known[columns, rows] = total
        return self.known[columns, rows]

    def cofactor(self, column: int, row: int) -> Instr:
        every = mask(len(self.entries))
        minor = self.of(every ^ 1 << column, every ^ 1 << row)
        return self.b.fneg(minor) if (column + row) % 2 else minor
