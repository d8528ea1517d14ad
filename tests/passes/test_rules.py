"""Every algebraic rule, applied by the real matcher, with both sides evaluated on edge values."""

import itertools
import math
import random

import pytest

from spinir.nir import floats, modes, op, signatures
from spinir.nir.evaluate import evaluate, pack, unpack
from spinir.nir.ir import Instr, Shader
from spinir.nir.types import NO_VALUE, shape_of
from spinir.passes.simplify import patterns
from spinir.passes.simplify.alu import Simplifier
from spinir.passes.simplify.rules import RULES
from spinir.passes.simplify.settings import Settings
from spinir.passes.simplify.values import Values

SAMPLES = 200  # for each rule and width
FLOATS = [0.0, 1.0, 0.5, 2.0, 3.0, 0.1, 1.5, 2.5, 1e-7, 1024.0, 65504.0, 3e38, math.inf, math.nan]


def edge_values(width, is_float):
    ones = (1 << width) - 1
    if not is_float:
        top = 1 << width - 1
        some = {0, 1, 2, 3, 4, 7, 8, width // 2 - 1, width // 2, width - 1, width, 0x5555, top // 2}
        return sorted({each & ones for n in some | {top - 1, top} for each in (n, -n)})
    format = floats.ieee(width)
    step = 1 << format.fraction_bits
    extremes = [1, step, format.infinity - 1, format.infinity - step, format.infinity - 2 * step]
    magnitudes = extremes + [format.encode(value) for value in FLOATS]
    return magnitudes + [bits | format.sign for bits in magnitudes]


class Instance:
    """The instructions that a search pattern describes, at one width."""

    def __init__(self, search, width, components):
        self.width, self.components = width, components
        self.variables, self.choices = {}, {}
        self.fits = True
        self.root = self.build(search, width, False)

    def build(self, pattern, width, is_float):
        shape = shape_of(width, self.components)
        self.fits &= not (is_float and width < 16)
        if pattern.kind == patterns.APPLY:
            instr = Instr(pattern.op, NO_VALUE)
            for slot, operand in zip(pattern.op.sources, pattern.operands, strict=True):
                inherits = pattern.op.same_shape or pattern.op is op.bcsel
                wanted = slot.bits if slot.bits > 0 else width if inherits else self.width
                instr.add_src(self.build(operand, wanted, slot.letter == "f"))
            instr.shape = signatures.result_shape(instr)
            self.fits &= signatures.misfit(instr) == signatures.FITS
            return instr
        if pattern.kind == patterns.LITERAL:
            instr = Instr(op.load_const, shape)
            instr.imm = pattern.packed(shape)
            self.fits &= instr.imm >= 0
            return instr
        if pattern.variable not in self.variables:
            is_const = pattern.kind == patterns.CONSTANT
            instr = Instr(op.load_const if is_const else op.undefined, shape)
            values = edge_values(width, is_float) if self.fits else []
            test = pattern.test or (lambda width, bits: True)
            self.variables[pattern.variable] = instr
            self.choices[instr] = [bits for bits in values if test(width, bits)]
            self.fits &= bool(self.choices[instr])
        return self.variables[pattern.variable]

    def assignments(self, rng):
        """Give the variables each set of values in turn, in their `imm`."""
        if math.prod(map(len, self.choices.values())) <= SAMPLES * 5 and self.components == 1:
            rows = itertools.product(*self.choices.values())
        else:
            rows = (
                [
                    pack(instr.shape.bits, rng.choices(values, k=self.components))
                    for instr, values in self.choices.items()
                ]
                for _ in range(SAMPLES // self.components**3)
            )
        for row in rows:
            for instr, bits in zip(self.choices, row, strict=True):
                instr.imm = bits
            yield row


def value_of(instr):
    """None if anything on the way is undefined."""
    if instr.arity == 0:
        return instr.imm
    operands = [value_of(source) for source in instr.srcs]
    return None if None in operands else evaluate(instr, operands)


def numbers(instr, packed):
    return [floats.to_float(instr.shape.bits, bits) for bits in unpack(instr.shape, packed)]


def is_excused(rule, instance):
    inputs = [x for instr in instance.choices for x in numbers(instr, instr.imm)]
    has_nan, has_inf = any(map(math.isnan, inputs)), any(map(math.isinf, inputs))
    return (rule.ignores & patterns.NAN and has_nan) or (rule.ignores & patterns.INF and has_inf)


def comparable(rule, root, packed):
    if root.op.result.letter != "f":
        return packed
    zero = 0.0 if rule.ignores & patterns.SIGNED_ZERO else -0.0
    return [repr(x + zero) for x in numbers(root, packed)]  # any NaN is as good as another


def rewritten(rule, root):
    simplifier = Simplifier(Values([]), Settings(Shader(modes.COMPUTE, "main"), 0, any_width=True))
    simplifier.rules = [[rule] if kind is rule.search.op else [] for kind in op.OPS.values()]
    return simplifier.add(root.copy())


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.name)
def test_rule_keeps_every_defined_result(rule):
    rng, fired = random.Random(rule.name), 0
    sizes = [(1, 1), (8, 1), (16, 1), (32, 1), (64, 1), (1, 2), (32, 2)]
    orders = itertools.cycle(rule.commutations())
    for (width, components), order in zip(sizes, orders, strict=False):
        instance = Instance(order.search, width, components)
        root = instance.root
        for row in instance.assignments(rng) if instance.fits else []:
            if not order.matches(root, [patterns.UNBOUND] * patterns.MAX_VARIABLES):
                continue
            fired += 1
            result, expected = rewritten(order, root), value_of(root)
            assert result.shape is root.shape
            if expected is not None and not (rule.ignores and is_excused(rule, instance)):
                found = value_of(result)
                assert found is not None, f"undefined at width {width} on {row}"
                assert comparable(rule, root, found) == comparable(rule, root, expected), row
    assert fired


def test_rules_have_names_of_their_own():
    assert len({rule.name for rule in RULES}) == len(RULES)
