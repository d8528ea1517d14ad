"""Which parts of the walk are switched on, and what the shader itself forbids."""

from typing import Final, final

from spinir.nir import decorations, types
from spinir.nir.ir import Instr, Shader
from spinir.nir.opcode import Op
from spinir.nir.types import Type

COPY_PROP: Final = 1  # see through movs, vecs and phis of one value
FOLD: Final = 2
ALGEBRAIC: Final = 4
CSE: Final = 8
LOADS: Final = 16  # reuse what was loaded or stored
WRITES: Final = 32  # drop stores that are overwritten
PRUNE: Final = 64  # drop branches that are never taken; the next three need it
RESHAPE: Final = 128  # flatten ifs that jump, and loops that run once
SELECT: Final = 256
UNROLL: Final = 512
STANDARD: Final = 1023
# More algebraic rules
REASSOCIATE: Final = 1024
REDUCE_STRENGTH: Final = 2048
FAST_MATH: Final = 4096

_OWN_ARITHMETIC: Final = ("DenormFlushToZero", "RoundingModeRTZ")
_STRICT_MATH: Final = ("SignedZeroInfNanPreserve", "FPFastMathDefault", "ContractionOff")


def extra_rules(reassociate: bool, reduce_strength: bool, fast_math: bool) -> int:
    return REASSOCIATE * reassociate | REDUCE_STRENGTH * reduce_strength | FAST_MATH * fast_math


@final
class Settings:
    def __init__(self, shader: Shader, parts: int, any_width: bool = False) -> None:
        self.select_limit = 0  # the cost of the two arms of an if that becomes selects
        self.unroll_trips = 0  # of a loop without a hint
        self.unroll_size = 0  # instructions that a nest of such loops may become
        # Whether to leave a loop that branches out of a trip, or holds a loop that must stay.
        # Unrolling one simplifies little, and a driver is still given its hint.
        self.unrolls_plain_loops_only = False
        self.nested_breaks = 8  # of a loop that runs once and becomes ifs
        modes = [mode.name for mode in shader.execution_modes]
        # Our evaluators round to nearest and keep denormals, which a shader may ask not to.
        self.knows_floats = not any(name in modes for name in _OWN_ARITHMETIC)
        if parts & FAST_MATH and (
            any(name in modes for name in _STRICT_MATH) or _invariant(shader)
        ):
            parts &= ~FAST_MATH
        self.parts = parts
        # Widths are powers of two, so a set of them is their sum.
        self._int_widths = self._float_widths = 1 + 32
        for width in (8, 16, 64):
            if any_width or f"Int{width}" in shader.capabilities:
                self._int_widths += width
            if any_width or f"Float{width}" in shader.capabilities:
                self._float_widths += width
        self._untyped_widths = self._int_widths | self._float_widths
        if shader.addressing_model != "Logical":  # 64 bits may be an address
            self._untyped_widths &= self._int_widths | ~64

    def may_compute(self, instr: Instr) -> bool:
        """Whether other instructions or a constant may stand for this one.

        A shader may store and convert a width without the capability to do any more with it.
        """
        if not self.knows_floats and _involves_floats(instr.op):
            return False
        bits, result = instr.shape.bits, instr.op.result
        if bits == 32 or result is None:
            return True
        if result.bases == types.FLOAT:
            return bool(bits & self._float_widths)
        if result.bases & types.FLOAT == 0 and result.is_numeric:
            return bool(bits & self._int_widths)
        widths = self._int_widths & self._float_widths if instr.has_attrs else self._untyped_widths
        return bool(bits & widths)


def _involves_floats(kind: Op) -> bool:
    return "f" in kind.signature or "dest_type" in kind.attributes


def _invariant(shader: Shader) -> bool:
    return any(
        decorations.has(variable.decorations, "Invariant") or _has_invariant_member(variable.type)
        for variable in shader.variables
    )


def _has_invariant_member(type: Type) -> bool:
    block = type.without_arrays()
    members = block.members if block.kind == types.STRUCT else []
    return any(decorations.has(member.decorations, "Invariant") for member in members)
