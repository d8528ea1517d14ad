"""Adds an ALU instruction in its simplest form: folded, seen through, rewritten, or reused."""

from __future__ import annotations

from typing import Final, final

from spinir.nir import floats, ir, op, opcode, signatures, types
from spinir.nir.evaluate import evaluate, fold, unpack
from spinir.nir.ir import Instr
from spinir.nir.opcode import Op
from spinir.nir.types import NO_VALUE, Shape, shape_of
from spinir.passes.simplify import patterns
from spinir.passes.simplify.patterns import Pattern
from spinir.passes.simplify.rules import rules_by_op
from spinir.passes.simplify.settings import COPY_PROP, CSE, FOLD, Settings
from spinir.passes.simplify.values import Values

_IDENTITY: Final = 0xFEDCBA9876543210  # as a swizzle
_MAX_DEPTH: Final = 12  # of rules that fire on what other rules have made


@final
class Simplifier:
    def __init__(self, values: Values, settings: Settings) -> None:
        self.values = values
        self.settings = settings
        self.parts = settings.parts
        self.rules = rules_by_op(settings.parts)
        self.bound = [patterns.UNBOUND] * patterns.MAX_VARIABLES
        self.depth = 0

    def add(self, instr: Instr) -> Instr:
        """The value of an instruction whose sources are resolved. It is added if need be."""
        if instr.flags & ir.NON_UNIFORM == 0:
            simpler = self._simplified(instr)
            if simpler is not None:
                return self.values.resolve(simpler)
        if self.parts & CSE:
            return self.values.resolve(self.values.add_unless_known(instr))
        return self.values.add(instr)

    def make(self, kind: Op, sources: list[Instr], like: Instr, shape: Shape = NO_VALUE) -> Instr:
        """Add a new instruction that stands for a part of `like`."""
        return self.add(_new(kind, sources, like, shape))

    def swizzle(self, source: Instr, swizzle: int, components: int, like: Instr) -> Instr:
        instr = _new(op.mov, [source], like, shape_of(source.shape.bits, components))
        instr.imm = swizzle
        return self.add(instr)

    def _simplified(self, instr: Instr) -> Instr | None:
        kind = instr.op
        if instr.a.is_const:
            if self.parts & FOLD:
                packed = fold(instr)
                if packed is not None and may_fold(instr, packed, self.settings):
                    return self.values.constant(instr.shape, packed)
            if kind.traits & opcode.COMMUTATIVE and self.rules[kind.index] and not instr.b.is_const:
                instr.a, instr.b = instr.b, instr.a
                self.values.progress = True
        if not kind.has_evaluator:
            return self._moved(instr) if self.parts & COPY_PROP else None
        for rule in self.rules[kind.index]:
            if rule.first is not None and rule.first is not instr.a.op:
                continue
            if rule.second is not None and rule.second is not instr.b.op:
                continue
            if rule.matches(instr, self.bound):
                if self.depth == _MAX_DEPTH or not self.settings.may_compute(instr):
                    return None
                self.depth += 1
                result = self._build(rule.replace, self.bound.copy(), instr, instr.shape)
                self.depth -= 1
                return result
        return None

    def _build(self, pattern: Pattern, bound: list[Instr], root: Instr, shape: Shape) -> Instr:
        if pattern.kind == patterns.VARIABLE:
            return self.values.resolve(bound[pattern.variable])
        if pattern.kind == patterns.LITERAL:
            return self.values.constant(shape, pattern.packed(shape))
        # A literal takes the shape of the operand beside it, so those come first.
        sources = [patterns.UNBOUND] * len(pattern.operands)
        for literals in (False, True):
            for position, operand in enumerate(pattern.operands):
                if (operand.kind == patterns.LITERAL) == literals:
                    sources[position] = self._build(operand, bound, root, shape)
                    shape = sources[position].shape
        instr = _new(pattern.op, sources, root, NO_VALUE)
        packed = fold(instr)
        return self.add(instr) if packed is None else self.values.constant(instr.shape, packed)

    # Ops that only move components

    def _moved(self, instr: Instr) -> Instr | None:
        kind, source = instr.op, instr.a
        if source.flags & ir.NON_UNIFORM:
            return None
        if kind is op.mov:
            return self._swizzled(instr)
        if kind is op.vec.get(instr.arity):
            return self._gathered(instr)
        if kind is op.matrix_column:
            return source.src(instr.imm) if source.op is op.mat[source.shape.columns] else None
        if kind is op.mat.get(instr.arity):
            return _whole_matrix(instr)
        if kind.traits & opcode.REPACK:
            if source.op.traits & opcode.REPACK and source.a.shape is instr.shape:
                return source.a
            return source if source.shape is instr.shape else None
        if kind is op.vector_extract and _picks_component(instr.b, source):
            return self.swizzle(source, instr.b.imm, 1, instr)
        if kind is op.vector_insert and _picks_component(instr.c, source):
            count = source.shape.components
            parts = [self.swizzle(source, index, 1, instr) for index in range(count)]
            parts[instr.c.imm] = instr.b
            return self.make(op.vec[count], parts, instr) if count > 1 else instr.b
        return None

    def _swizzled(self, mov: Instr) -> Instr | None:
        source, count = mov.a, mov.shape.components
        if source.shape is mov.shape and mov.imm == _IDENTITY & (1 << 4 * count) - 1:
            return source
        if source.op is op.mov:
            swizzle = 0
            for index in range(count):
                swizzle |= source.swizzle(mov.swizzle(index)) << 4 * index
            return self.swizzle(source.a, swizzle, count, mov)
        if source.op is op.vec.get(source.arity):
            if count == 1:
                return source.src(mov.imm)
            parts = [source.src(mov.swizzle(index)) for index in range(count)]
            return self.make(op.vec[count], parts, mov)
        if source.op is op.undefined:
            return self.values.pooled(Instr(op.undefined, mov.shape))
        return None

    def _gathered(self, vec: Instr) -> Instr | None:
        """A vector whose components all come from one value is a swizzle of it."""
        whole = vec.a.a if vec.a.op is op.mov else vec.a
        swizzle = 0
        for index in range(vec.arity):
            part = vec.src(index)
            if part.op is op.mov and part.a is whole and part.flags & ir.NON_UNIFORM == 0:
                swizzle |= part.imm << 4 * index
            elif part is not whole:
                return None
        return self.swizzle(whole, swizzle, vec.arity, vec)


def _new(kind: Op, sources: list[Instr], like: Instr, shape: Shape) -> Instr:
    instr = Instr(kind, shape)
    instr.set_srcs(sources)
    if shape is NO_VALUE:
        instr.shape = signatures.result_shape(instr)
    instr.flags = like.flags & ir.RELAXED if instr.shape.bits == 32 else 0
    instr.word = like.word
    instr.location = like.location
    return instr


def _picks_component(index: Instr, vector: Instr) -> bool:
    return index.is_const and index.imm < vector.shape.components


def _whole_matrix(mat: Instr) -> Instr | None:
    for index in range(mat.arity):
        column = mat.src(index)
        if column.op is not op.matrix_column or column.imm != index or column.a is not mat.a.a:
            return None
    return mat.a.a if mat.a.a.shape is mat.shape else None


def may_fold(instr: Instr, packed: int, settings: Settings) -> bool:
    """Not to a NaN, which is what most float ops give where SPIR-V leaves them undefined."""
    result = instr.op.result
    if result is not None and result.bases == types.FLOAT:
        format = floats.ieee(instr.shape.bits)
        for bits in unpack(instr.shape, packed):
            if bits & (format.sign - 1) > format.infinity:
                return False
    return settings.may_compute(instr)


def compute(instr: Instr, operands: list[int], settings: Settings) -> int | None:
    """What folding would make of an instruction, if its sources had these values."""
    packed = evaluate(instr, operands)
    return packed if packed is not None and may_fold(instr, packed, settings) else None
