"""Expressions without side effects or undefined cases.

A float always holds a small integer, so no order of evaluation or contraction can round it. The
sign of a zero is never observed.
"""

import math
from dataclasses import dataclass

from support.programs.features import Feature
from support.programs.glsl import BOOL, FLOAT, INT, UINT, Array, Number, Struct, contains, parts

SMALL = 8  # no float in a variable is larger
EXACT = 1024  # nor any intermediate result than this, which float16 holds exactly
DATA_WORDS = 1024


@dataclass(frozen=True)
class Variable:
    name: str
    type: object
    writable: bool = True


class Expressions:
    def __init__(self, rng, features):
        self.rng = rng
        self.features = features
        self.scope = []
        self.structs = []
        self.uniforms = ["push.a", "push.b", "gl_WorkGroupID.x", "gl_NumWorkGroups.y"]
        self.scalar_types = [UINT] * 4 + [INT] * 3 + [BOOL]
        if self.has(Feature.FLOATS):
            self.scalar_types += [FLOAT] * 2
        for feature, widths in ((Feature.NARROW, (8, 16)), (Feature.WIDE, (64,))):
            for bits in widths if self.has(feature) else ():
                kinds = "uif" if bits > 8 and self.has(Feature.FLOATS) else "ui"
                self.scalar_types += [Number(kind, bits) for kind in kinds]

    def has(self, feature):
        return feature in self.features

    def chance(self, probability):
        return self.rng.random() < probability

    def one_of(self, *choices):
        """Call one of the functions. A false choice does not apply."""
        return self.rng.choice([choice for choice in choices if choice])()

    def number_type(self, kinds="buif"):
        scalar = self.rng.choice([type for type in self.scalar_types if type.kind in kinds])
        is_vector = self.has(Feature.VECTORS) and self.chance(0.3)
        return scalar.sized(self.rng.randint(2, 4)) if is_vector else scalar

    def any_type(self, nesting=2):
        rng = self.rng
        if nesting and self.has(Feature.ARRAYS) and self.chance(0.07 * nesting):
            return Array(self.any_type(nesting - 1), rng.randint(2, 2 + nesting))
        if nesting and self.structs and self.chance(0.07 * nesting):
            return rng.choice(self.structs)
        if self.has(Feature.MATRICES) and self.chance(0.08):
            return FLOAT.sized(rng.randint(2, 4), rng.randint(2, 4))
        return self.number_type()

    def index(self, length, depth=1):
        if depth <= 0 or self.chance(0.5):
            return str(self.rng.randrange(length))
        return f"{self.value(UINT, depth - 1)} % {length}u"

    def place(self, type, depth=1, writable=False):
        """A variable of this type, or such a part of one. None if there is none."""
        found = [v for v in self.scope if v.writable >= writable and contains(v.type, type)]
        if not found:
            return None
        variable = self.rng.choice(found[-4:] if self.chance(0.6) else found)
        text, at = variable.name, variable.type
        while at != type:
            inner = parts(at)
            i = self.rng.choice([i for i, part in enumerate(inner) if contains(part, type)])
            text += f".m{i}" if isinstance(at, Struct) else f"[{self.index(len(inner), depth)}]"
            at = inner[i]
        return text

    def uniform(self, depth=1):
        """A uint that is the same throughout the workgroup."""
        if depth == 0:
            return self.rng.choice([*self.uniforms, f"{self.rng.randrange(9)}u"])
        if self.chance(0.2):
            return f"data[{self.uniform(0)} % {DATA_WORDS}u]"
        return f"({self.uniform(depth - 1)} {self.rng.choice('+-*^')} {self.uniform(0)})"

    def uniform_condition(self):
        return f"({self.uniform()} & {self.rng.choice((1, 2, 3, 6))}u) != 0u"

    def condition(self):
        """A test that usually splits the invocations."""
        return self.one_of(
            lambda: self.value(BOOL, 2),
            lambda: f"((hash >> {self.rng.randrange(20)}) + gid) % {self.rng.randint(2, 5)}u != 0u",
            lambda: f"({self.load(1)} & {self.rng.choice((1, 2, 3, 8))}u) == 0u",
            lambda: f"lid < {self.uniform(0)} % 32u",
            self.uniform_condition,
        )

    def load(self, depth):
        """A word of input, by one of the ways in which kernels address memory."""
        rng, mask = self.rng, DATA_WORDS - 1
        return self.one_of(
            lambda: f"data[gid + {rng.randrange(16)}u]",
            lambda: f"data[gid + ({self.uniform(0)} & 255u)]",
            lambda: f"data[gid * {rng.randint(2, 4)}u + {rng.randrange(4)}u]",
            lambda: f"data[{mask}u - gid]",
            lambda: f"data[lid / {rng.choice((2, 3, 4, 8))}u]",
            lambda: f"data[{self.value(UINT, depth - 1)} & {mask}u]",
            lambda: self.own_word(depth),
            lambda: f"{rng.choice(('gl_GlobalInvocationID', 'gl_LocalInvocationID'))}.x",
            self.has(Feature.SHARED) and (lambda: f"tile[{self.value(UINT, depth - 1)} % LOCAL]"),
        )

    def own_word(self, depth):
        """A word of output that no other invocation touches."""
        return self.one_of(
            lambda: f"planes[({self.index(3, depth)}) * TOTAL + gid]",
            lambda: f"rows[gid][{self.index(4, depth)}]",
            lambda: "scattered[gid * 251u % TOTAL]",
        )

    def value(self, type, depth=2, limit=SMALL):
        """An expression of this type. If it holds floats, none is larger than `limit`."""
        if not isinstance(type, Number):
            whole = self.chance(0.6) and self.place(type, depth)
            return whole or self._construct(type, depth, SMALL)
        if depth <= 0 or self.chance(0.15):
            return self._leaf(type, depth, limit)
        if type.rows > 1 and self.chance(0.25):
            return self._assemble(type, depth, limit)
        if self.chance(0.08):
            arms = [self.value(type, depth - 1, limit) for _ in range(2)]
            return f"({self.value(BOOL, depth - 1)} ? {arms[0]} : {arms[1]})"
        if type.columns > 1:
            return self._matrix(type, depth - 1, limit)
        if type.kind == "f":
            return self._float(type, depth - 1, limit)
        return (self._boolean if type.kind == "b" else self._integer)(type, depth - 1)

    def _leaf(self, type, depth, limit):
        fits = type.kind != "f" or limit >= SMALL
        if place := fits and self.chance(0.75) and self.place(type, depth):
            return place
        if type.rows > 1:
            return self._construct(type, 0, limit)
        if self.chance(0.5):
            return self._literal(type, limit)
        return self._from_word(type, self.load(0) if self.chance(0.7) else "hash", limit)

    def _literal(self, type, limit):
        rng = self.rng
        if type.kind == "b":
            return rng.choice(("true", "false"))
        if type.kind == "f":
            return f"{type}({rng.randint(-min(limit, SMALL), min(limit, SMALL))})"
        top = 1 << type.bits
        edges = (0, 1, 2, top - 1, top // 2, top // 2 - 1, 1 << rng.randrange(type.bits))
        number = rng.choice((*edges, rng.randrange(top), *rng.sample(range(32), 5)))
        text = f"{number:#x}{'ul' if type.bits == 64 else 'u'}"
        return text if type == UINT else f"{type}({text})"

    def _from_word(self, type, word, limit):
        if type.kind == "b":
            return f"(({word} & 4u) != 0u)"
        if type.kind == "f":
            half = min(limit, SMALL)
            return f"{type}(int({word} % {2 * half + 1}u) - {half})"
        if type.bits == 64:
            return f"{type}(uint64_t({word}) * 0x9e3779b97f4a7c15ul)"
        return word if type == UINT else f"{type}({word})"

    def _construct(self, type, depth, limit):
        return f"{type}({', '.join(self.value(part, depth - 1, limit) for part in parts(type))})"

    def _assemble(self, type, depth, limit):
        if type.columns > 1 or self.chance(0.4):
            return self._construct(type, depth, limit)
        rows = self.rng.randint(1, 4)
        source = self.value(type.sized(rows), depth - 1, limit)
        if rows == 1:
            return f"{type}({source})"
        return f"{source}.{''.join(self.rng.choices('xyzw'[:rows], k=type.rows))}"

    def _boolean(self, type, depth):
        rng, other = self.rng, self.number_type("uif").sized(type.rows)
        if self.chance(0.7):
            a, b = (self.value(other, depth, EXACT) for _ in range(2))
            if type.rows == 1:
                return f"({a} {rng.choice(('<', '<=', '>', '>=', '==', '!='))} {b})"
            return f"{rng.choice(('lessThan', 'greaterThanEqual', 'equal', 'notEqual'))}({a}, {b})"
        a = self.value(type, depth)
        if type.rows > 1:
            return f"not({a})"
        return self.one_of(
            lambda: f"(!{a})",
            lambda: f"({a} {rng.choice(('&&', '||', '^^'))} {self.value(type, depth)})",
            self.has(Feature.VECTORS)
            and (lambda: f"{rng.choice(('any', 'all'))}({self.value(BOOL.sized(3), depth)})"),
        )

    def _integer(self, type, depth):
        rng, signed, is_word = self.rng, type.kind == "i", type.bits == 32

        def x():
            return self.value(type, depth)

        def masked(mask):
            return f"({x()} & {type}({mask}))"

        def divisor():
            if self.chance(0.5):
                return f"{type}({rng.choice((1, 2, 3, 4, 7, 8, 10, 64))})"
            return f"({masked(63)} + {type}(1))" if signed else f"({x()} | {type}(1))"

        def count():
            return masked(type.bits - 1) if self.chance(0.5) else rng.randrange(type.bits)

        def field():
            return f"int({self.value(UINT, 0)} & 15u), {rng.randint(0, 16)}"

        def convert():
            source = self.number_type().sized(type.rows)
            text = self.value(source, depth, EXACT)
            # A float converts only to a type that holds its value.
            return (
                f"{type}({INT.sized(type.rows)}({text}))"
                if source.kind == "f"
                else f"{type}({text})"
            )

        bit_ops = ("bitCount", "findLSB", "findMSB", "bitfieldReverse")
        return self.one_of(
            *[lambda: f"({x()} {rng.choice('++--**^^&|')} {x()})"] * 6,
            convert,
            convert,
            lambda: f"({rng.choice('-~')}{x()})",
            lambda: f"({x()} {rng.choice(('<<', '>>'))} {count()})",
            lambda: f"({x()} / {divisor()})",
            lambda: f"({masked(127) if signed else x()} % {divisor()})",
            lambda: f"{rng.choice(('min', 'max'))}({x()}, {x()})",
            lambda: f"clamp({x()}, {type}({rng.randrange(9)}), {type}({rng.randint(9, 127)}))",
            lambda: f"mix({x()}, {x()}, {self.value(BOOL.sized(type.rows), depth)})",
            signed and (lambda: f"{rng.choice(('abs', 'sign'))}({x()})"),
            is_word and (lambda: f"{type}({rng.choice(bit_ops)}({x()}))"),
            is_word and (lambda: f"bitfieldExtract({x()}, {field()})"),
            is_word and (lambda: f"bitfieldInsert({x()}, {x()}, {field()})"),
            *[type == UINT and (lambda: self.load(depth))] * 3,
        )

    def _float(self, type, depth, limit):
        rng = self.rng

        def x(limit, type=type):
            return self.value(type, depth, limit)

        if limit <= SMALL * 2:
            large, whole = self._float(type, depth, EXACT), INT.sized(type.rows)
            if limit < SMALL or self.chance(0.3):
                return f"clamp({large}, {type}({-limit}), {type}({limit}))"
            return f"{type}(({whole}({large}) & 15) - 8)"
        root, rows = math.isqrt(limit // 4), rng.randint(2, 4)
        vector, rounding = type.sized(rows), rng.choice(("floor", "ceil", "trunc", "roundEven"))
        has_matrix = self.has(Feature.MATRICES) and type.rows > 1 and type.bits == 32
        has_dot = self.has(Feature.VECTORS) and type.rows == 1
        return self.one_of(
            *[lambda: f"({x(limit // 2)} {rng.choice('+-')} {x(limit // 2)})"] * 2,
            *[lambda: f"({x(root)} * {x(root, type.sized(rng.choice((1, type.rows))))})"] * 2,
            lambda: f"fma({x(root)}, {x(root)}, {x(limit // 2)})",
            lambda: f"({rng.choice(('abs', 'sign', '-'))}({x(limit)}))",
            lambda: f"{rng.choice(('min', 'max', 'step'))}({x(limit)}, {x(limit)})",
            lambda: f"{rounding}({x(limit)} * {type}(0.25))",
            lambda: f"{type}({x(limit, rng.choice(self._floats()).sized(type.rows))})",
            has_dot and (lambda: f"dot({x(root, vector)}, {x(root, vector)})"),
            type.rows == 3 and (lambda: f"cross({x(root)}, {x(root)})"),
            has_matrix
            and (lambda: f"({x(root, type.sized(type.rows, rows))} * {x(root, vector)})"),
            has_matrix
            and (lambda: f"({x(root, vector)} * {x(root, type.sized(rows, type.rows))})"),
        )

    def _floats(self):
        return [FLOAT, *(type for type in self.scalar_types if type.kind == "f")]

    def _matrix(self, type, depth, limit):
        rows, columns, inner = type.rows, type.columns, self.rng.randint(2, 4)

        def x(limit, rows=rows, columns=columns):
            return self.value(FLOAT.sized(rows, columns), depth, limit)

        if limit <= SMALL * 2:
            large = self._matrix(type, depth, EXACT)
            return f"bounded({large}, {limit}.0)"
        root = math.isqrt(limit // 4)
        return self.one_of(
            lambda: f"({x(limit // 2)} {self.rng.choice('+-')} {x(limit // 2)})",
            lambda: f"({x(root, rows, inner)} * {x(root, inner, columns)})",
            lambda: f"({x(root)} * {x(root, 1, 1)})",
            lambda: f"matrixCompMult({x(root)}, {x(root)})",
            lambda: f"transpose({x(limit, columns, rows)})",
            lambda: f"outerProduct({x(root, rows, 1)}, {x(root, columns, 1)})",
        )


def bounded_functions():
    """`bounded`, a clamp for each type of matrix. glslang drops those that nothing calls."""
    for type in (FLOAT.sized(rows, columns) for rows in (2, 3, 4) for columns in (2, 3, 4)):
        columns = ", ".join(f"clamp(m[{i}], -n, n)" for i in range(type.columns))
        yield f"{type} bounded({type} m, float n) {{ return {type}({columns}); }}"
