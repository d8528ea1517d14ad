"""Compute with 8- and 16-bit integers in 32 bits, so that they are only loaded and stored."""

from __future__ import annotations

from typing import Final, final

from spinir.nir import cfg, constants, decorations, modes, op, opcode, types
from spinir.nir.builder import Builder
from spinir.nir.constants import Constant
from spinir.nir.ir import Instr, Shader
from spinir.nir.modes import Mode
from spinir.nir.retype import retype
from spinir.nir.rewrite import rewrite
from spinir.nir.types import Type, shape_of
from spinir.passes import lower_alu
from spinir.passes.dce import dce
from spinir.passes.inline_functions import inline_functions
from spinir.passes.lower_var_copies import expand_copy
from spinir.passes.narrow.roles import SIGNED, role
from spinir.passes.narrow.values import widen_values

_PRIVATE: Final = [modes.FUNCTION_TEMP, modes.SHADER_TEMP, modes.CONSTANT]
DOT_PRODUCTS: Final = [
    op.sdot, op.udot, op.sudot, op.sdot_iadd_sat, op.udot_uadd_sat, op.sudot_iadd_sat,
]  # fmt: skip


def lower_narrow_integers(shader: Shader, *, int8: bool = True, int16: bool = True) -> bool:
    """Widen integers of these widths in values, and in memory whose layout nobody sees.

    Floats keep their width, and so does whatever the host or another stage reads or writes.
    """
    widths = [bits for bits, is_chosen in ((8, int8), (16, int16)) if is_chosen]
    narrow = _Narrow(widths)
    if not narrow.occurs_in(shader):
        return False
    if any(function.params for function in shader.functions):
        inline_functions(shader)
    rewrite(shader, [op.copy_deref, op.load_spec_const, *lower_alu.RULES], narrow.take_apart)
    retype(shader, narrow.widened, _unseen_modes(shader))
    for function in shader.functions:
        widen_values(shader, function, widths)
    dce(shader)
    return True


def _unseen_modes(shader: Shader) -> list[Mode]:
    shared = [variable for variable in shader.variables if variable.mode is modes.SHARED]
    is_laid_out = any(decorations.has(variable.type.decorations, "Block") for variable in shared)
    return _PRIVATE if is_laid_out else [*_PRIVATE, modes.SHARED]


@final
class _Narrow:
    def __init__(self, widths: list[int]) -> None:
        self.widths = widths
        self._holders: dict[Type, bool] = {}
        self._expressions: dict[Constant, bool] = {}

    def is_in(self, type: Type) -> bool:
        if type not in self._holders:
            if type.is_aggregate:
                count = type.length if type.kind == types.STRUCT else 1
                self._holders[type] = any(self.is_in(type.part(i)) for i in range(count))
            else:
                is_integer = bool(type.base & types.ANY_INT)
                self._holders[type] = is_integer and type.shape.bits in self.widths
        return self._holders[type]

    def is_under(self, constant: Constant) -> bool:
        if constant not in self._expressions:
            has_parts = constant.kind in (constants.EXPRESSION, constants.COMPOSITE)
            self._expressions[constant] = self.is_in(constant.type) or (
                has_parts and any(self.is_under(part) for part in constant.parts)
            )
        return self._expressions[constant]

    def is_used_by(self, instr: Instr) -> bool:
        if instr.op is op.load_spec_const:
            return self.is_under(instr.constant)
        return any(
            value.shape.bits in self.widths and role(instr, position - 1) <= SIGNED
            for position, value in enumerate([instr] + instr.srcs)
        )

    def occurs_in(self, shader: Shader) -> bool:
        variables = shader.variables + [each for one in shader.functions for each in one.locals]
        return any(self.is_in(variable.type) for variable in variables) or any(
            self.is_used_by(instr) or (instr.op.traits & opcode.REPACK and self.repacks(instr))
            for function in shader.functions
            for instr in cfg.instructions(function)
        )

    def repacks(self, instr: Instr) -> bool:
        return 8 in self.widths and 8 in (instr.shape.bits, instr.a.shape.bits)

    def widened(self, type: Type) -> Type:
        return types.numeric(type.base, 32, type.shape.components) if self.is_in(type) else type

    def take_apart(self, b: Builder, instr: Instr) -> Instr | None:
        """Leave narrow integers only to loads, stores and the ops that have an evaluator."""
        if instr.op is op.copy_deref:
            return expand_copy(b, instr) if self.is_in(instr.a.type) else None
        if not self.is_used_by(instr):
            return None
        if instr.op is op.load_spec_const:
            return self.computed(b, instr.constant, {})
        if instr.op in DOT_PRODUCTS and instr.a.shape is shape_of(8, 4) and instr.shape.bits == 32:
            packed = [b.bitcast(source, types.SHAPE_32) for source in (instr.a, instr.b)]
            return b.emit(instr.op, packed + instr.srcs[2:], instr.shape)
        return lower_alu.expand(b, instr)

    def computed(self, b: Builder, constant: Constant, known: dict[Constant, Instr]) -> Instr:
        """An expression of specialisation constants, as instructions."""
        if constant not in known:
            is_opened = constant.symbolic and self.is_under(constant)
            if is_opened and constant.kind == constants.COMPOSITE:
                known[constant] = b.vec([self.computed(b, part, known) for part in constant.parts])
            elif is_opened and constant.kind == constants.EXPRESSION and constant.op.has_evaluator:
                parts = [self.computed(b, part, known) for part in constant.parts]
                known[constant] = b.emit(constant.op, parts)
            else:
                known[constant] = b.constant(constant)
        return known[constant]
