"""Give each narrow integer value a 32-bit twin, and move its uses over. The old values then die."""

from __future__ import annotations

from typing import final

from spinir.nir import evaluate, ir, op, opcode, types
from spinir.nir.builder import Builder
from spinir.nir.ir import Function, Instr, Shader
from spinir.nir.rewrite import rewrite_function
from spinir.nir.types import Shape, Type, shape_of
from spinir.passes.narrow import arithmetic
from spinir.passes.narrow.roles import FOREIGN, MOVED, RESULT, SIGNED, Classes, is_literal, role
from spinir.passes.subgroups import scans
from spinir.passes.subgroups.subgroup import as_words


def widen_values(shader: Shader, function: Function, widths: list[int]) -> None:
    """Memory has its new types already."""
    widening = _Widening(Classes(function, widths), widths)
    rewrite_function(shader, function, list(op.OPS.values()), widening.visit)
    for phi in widening.phis:
        widening.twins[phi].set_srcs([widening.twins[source] for source in phi.srcs])


def _wide(shape: Shape) -> Shape:
    return shape_of(32, shape.components)


@final
class _Widening:
    """A twin's upper bits are only cleared or filled at a use that would see them."""

    def __init__(self, classes: Classes, widths: list[int]) -> None:
        self.classes = classes
        self.widths = widths
        self.twins: dict[Instr, Instr] = {}
        self.clean: set[Instr] = set()  # the twins that have no upper bits
        self.loads: set[Instr] = set()  # of integers from memory that stays narrow
        self.replaced: set[Instr] = set()  # the values that only their twins hold
        self.phis: list[Instr] = []

    def is_narrow(self, value: Instr) -> bool:
        return value.shape.bits in self.widths

    def is_widened(self, value: Instr) -> bool:
        return self.is_narrow(value) and not self.classes.stays_narrow(value)

    def visit(self, b: Builder, instr: Instr) -> Instr | None:
        if not self.is_narrow(instr) and not any(self.is_narrow(each) for each in instr.srcs):
            return None
        if is_literal(instr):
            self.literal(b, instr)
        elif instr.op.kind == opcode.PHI:
            if self.is_widened(instr):
                self.twins[instr] = b.emit(op.phi, [], _wide(instr.shape))
                self.replaced.add(instr)
                self.phis.append(instr)
        elif instr.op.traits & opcode.REPACK:
            return self.repack(b, instr)
        elif instr.op is op.load_deref or instr.op is op.store_deref:
            return self.access(b, instr)
        else:
            return self.operation(b, instr)
        return None

    def literal(self, b: Builder, instr: Instr) -> None:
        if instr.shape.columns > 1:
            return
        wide = _wide(instr.shape)
        if instr.is_const:
            values = evaluate.unpack(instr.shape, instr.imm)
            self.define(instr, b.const(wide, evaluate.pack(32, values)), is_clean=True)
        else:
            self.define(instr, b.undef(wide))

    def define(self, instr: Instr, twin: Instr, is_clean: bool = False) -> None:
        self.twins[instr] = twin
        if is_clean:
            self.clean.add(twin)

    def stand_in(self, b: Builder, instr: Instr, twin: Instr, is_clean: bool = False) -> Instr:
        """Replace an instruction by a value of its shape that nothing will use, with this twin."""
        old = b.undef(instr.shape)
        self.define(old, twin, is_clean)
        self.replaced.add(old)
        return old

    def extended(self, b: Builder, value: Instr, is_signed: bool) -> Instr:
        twin = self.twins[value]
        if is_signed and value in self.loads:
            return b.resize(op.i2i, value, 32)
        if not is_signed and twin in self.clean:
            return twin
        return arithmetic.extend(b, twin, value.shape.bits, is_signed)

    def foreign(self, b: Builder, value: Instr) -> Instr:
        """A source in its old width. It may be read as a float, so it is cut out by a bitcast."""
        if value not in self.replaced and value not in self.loads:
            return value
        pieces = shape_of(value.shape.bits, 32 // value.shape.bits)
        words = b.channels(self.twins[value])
        return b.vec([b.channel(b.bitcast(word, pieces), 0) for word in words])

    def words(self, b: Builder, value: Instr) -> Instr:
        """The twin of a value that may be a float."""
        count = 32 // value.shape.bits
        parts = [b.splat(part, count) for part in b.channels(value)]
        return b.vec([b.bitcast(part, types.SHAPE_32) for part in parts])

    def access(self, b: Builder, instr: Instr) -> Instr | None:
        type = instr.a.type
        if not type.base & types.ANY_INT:
            return self.operation(b, instr)
        is_wide = type.shape.bits == 32
        if instr.op is op.store_deref:
            if is_wide:
                instr.b = self.extended(b, instr.b, False)
            else:
                instr.b = b.resize(op.u2u, self.twins[instr.b], type.shape.bits)
            return None
        load = b.add(instr.copy())
        load.shape = type.shape
        if is_wide:
            return self.stand_in(b, instr, load, is_clean=True)
        self.loads.add(load)
        self.define(load, b.resize(op.u2u, load, 32), is_clean=True)
        return load

    def repack(self, b: Builder, instr: Instr) -> Instr | None:
        source, old, new = instr.a, instr.a.shape.bits, instr.shape.bits
        if source in self.twins:
            parts = b.channels(self.extended(b, source, False))
        elif not self.is_widened(instr):
            return None
        elif old == 16:
            parts = [arithmetic.extend(b, word, old, False) for word in as_words(b, source)]
        else:
            parts = as_words(b, source)
        words = arithmetic.regroup(b, parts, min(old, 32), min(new, 32))
        if new >= 32:
            return b.bitcast(b.vec(words), instr.shape)
        result = self.stand_in(b, instr, b.vec(words), is_clean=old < new)
        return result if self.is_widened(instr) else self.foreign(b, result)

    def source(self, b: Builder, instr: Instr, position: int) -> Instr:
        value = instr.src(position)
        if not self.is_narrow(value):
            return value
        found = role(instr, position)
        if found == FOREIGN or (found == MOVED and not self.is_widened(instr)):
            return self.foreign(b, value)
        if found == MOVED or (instr.op in arithmetic.MODULAR and self.is_narrow(instr)):
            return self.twins[value]
        return self.extended(b, value, found == SIGNED)

    def operation(self, b: Builder, instr: Instr) -> Instr | None:
        sources = [self.source(b, instr, position) for position in range(instr.arity)]
        is_widened = self.is_widened(instr)
        if not is_widened and sources == instr.srcs:
            return None
        is_foreign = is_widened and (
            role(instr, RESULT) == FOREIGN or instr.op is op.load_spec_const
        )
        shape = _wide(instr.shape) if is_widened and not is_foreign else instr.shape
        if instr.op.has_evaluator and role(instr, RESULT) not in (MOVED, FOREIGN):
            result = arithmetic.compute(b, instr, sources, shape.bits)
            result.flags |= instr.flags & (ir.RELAXED | ir.NON_UNIFORM)
        elif instr.op in scans.SCANS and shape is not instr.shape:
            result = scans.at_32_bits(b, instr, sources[0])
        else:
            result = b.add(instr.copy())
            result.set_srcs(sources)
            result.shape = shape
            if instr.op is op.convert_alu_types:
                _restate_types(result)
        if is_foreign:
            self.define(result, self.words(b, result))
        elif is_widened:
            is_clean = instr.op in arithmetic.BOUNDED or (
                role(instr, RESULT) == MOVED and all(each in self.clean for each in sources)
            )
            return self.stand_in(b, instr, result, is_clean)
        return result


def _restate_types(conversion: Instr) -> None:
    for name, value in (("src_type", conversion.a), ("dest_type", conversion)):
        type = conversion.attrs[name]
        assert isinstance(type, Type)
        conversion.set_attrs({name: types.numeric(type.base, value.shape.bits)})
