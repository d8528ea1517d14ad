"""Statements and functions that always end, and never race.

Every variable is mixed into the private `hash` before it goes out of scope, so that a wrong value
anywhere shows in the output.
"""

from contextlib import contextmanager
from dataclasses import dataclass, replace

from support.programs.expressions import Expressions, Variable
from support.programs.features import Feature
from support.programs.glsl import BOOL, UINT, Number, scalars

ATOMICS = ("Add", "Min", "Max", "And", "Or", "Xor")  # each has four counters of its own
MOST_RUNS = 40  # of any one statement, by one invocation


@dataclass(frozen=True)
class Context:
    """What may be written at some point."""

    nesting: int = 0
    runs: int = 1
    together: bool = False  # the whole workgroup is here, so a barrier is safe
    convergent: bool = True  # false in a switch, where devices may group invocations as they like
    jumps: tuple = ()  # those of "break" and "continue" that have a target
    leave: object = None  # gives the text of a return, where one is allowed

    def inside(self, **changes):
        return replace(self, nesting=self.nesting + 1, **changes)

    def apart(self):
        """Where invocations may part ways. All must come back before the next barrier."""
        return replace(self, together=False, jumps=(), leave=None) if self.together else self


@dataclass(frozen=True)
class Function:
    name: str
    result: object
    parameters: list  # of (qualifier, type)
    runs: int
    context: Context  # what it needs of its caller's


class Statements(Expressions):
    def __init__(self, rng, features):
        super().__init__(rng, features)
        self.lines = []
        self.functions = []
        self._indent = 0
        self._names = 0
        self._budget = 0
        self._most_runs = 1

    def line(self, text):
        self.lines.append("    " * self._indent + text)

    def _name(self, prefix):
        self._names += 1
        return f"{prefix}{self._names}"

    @contextmanager
    def braces(self, opening, closing="}"):
        variables, uniforms = len(self.scope), len(self.uniforms)
        self.line(f"{opening} {{".lstrip())
        self._indent += 1
        yield
        self._indent -= 1
        self.line(closing)
        del self.scope[variables:], self.uniforms[uniforms:]

    def observe(self, name, type):
        found = list(scalars(name, type))
        words = []
        for text, scalar in self.rng.sample(found, min(len(found), 4)):
            if scalar.kind == "f":
                text = f"int({text})"
            elif scalar.bits == 64:
                words.append(f"uint({text} >> 32)")
            words.append(text if scalar == UINT else f"uint({text})")
        terms = " + ".join(f"{word} * {2 * i + 3}u" for i, word in enumerate(words))
        self.line(f"hash = (hash ^ hash >> 15) * 0x2c1b3c6du + {terms};")

    def declare(self, type=None, text=None):
        type, name = type or self.any_type(), self._name("v")
        self.line(f"{type} {name} = {text or self.value(type)};")
        self.scope.append(Variable(name, type))
        return name

    def block(self, context, count=None):
        first = len(self.scope)
        for _ in range(count or self.rng.randint(1, 3)):
            self.statement(context)
        for variable in self.scope[first:]:
            self.observe(variable.name, variable.type)

    def body(self, context, size):
        """About `size` statements, counting those inside others."""
        first, self._budget = len(self.scope), size
        self.declare()
        while self._budget > 0:
            self.statement(context)
        for variable in self.scope[first:]:
            self.observe(variable.name, variable.type)

    def function(self, size, with_barriers):
        name, rng = self._name("f"), self.rng
        result = self.any_type() if self.chance(0.8) else None
        qualifiers = rng.choices(("in", "in", "inout", "out"), k=rng.randint(0, 3))
        parameters = [(qualifier, self.any_type()) for qualifier in qualifiers]
        names = [self._name("p") for _ in parameters]
        declared = ", ".join(f"{q} {t} {n}" for (q, t), n in zip(parameters, names, strict=True))

        def leave():
            return f"return {self.value(result)};" if result else "return;"

        context = Context(1, 4, with_barriers, convergent=self.chance(0.5), leave=leave)
        self._most_runs = context.runs
        with self.braces(f"{result or 'void'} {name}({declared})"):
            for (qualifier, type), parameter in zip(parameters, names, strict=True):
                if qualifier == "out":
                    self.line(f"{parameter} = {self.value(type, 1)};")
                self.scope.append(Variable(parameter, type))
            self.body(context, size)
            self.line(leave())
        runs = self._most_runs // context.runs
        self.functions.append(Function(name, result, parameters, runs, context))

    def statement(self, context):
        self._budget -= 1
        self._most_runs = max(self._most_runs, context.runs)
        nests = self._budget > 0 and context.nesting < 5
        weights = {
            self._declare: 2,
            self._assign: 5,
            self._store: 1,
            self._if: 3 * nests,
            self._loop: 3 * (nests and self.has(Feature.LOOPS) and context.runs * 3 <= MOST_RUNS),
            self._switch: 1.5 * (nests and self.has(Feature.SWITCHES)),
            self._jump: 3 if context.jumps else len(self._jumps(context)),
            self._call: 3 * bool(self._callable(context)),
            self._atomic: 0.7 * self.has(Feature.ATOMICS),
            self._exchange: 3 * context.together,
            self._subgroup: 4 * (context.convergent and self.has(Feature.SUBGROUPS)),
        }
        self.rng.choices(list(weights), list(weights.values()))[0](context)

    def _declare(self, _):
        self.declare()

    def _target(self, type):
        return self.place(type, writable=True) or self.declare(type)

    def _assign(self, _):
        # Prefer types that are at hand, so that values flow around loops and through joins.
        at_hand = [variable.type for variable in self.scope if variable.writable]
        type = self.rng.choice(at_hand[-5:]) if self.chance(0.6) else self.any_type()
        target, operator = self._target(type), "="
        if isinstance(type, Number) and type.kind in "ui":
            operator = self.rng.choice(("=", "=", "+=", "-=", "^=", "*="))
        if isinstance(type, Number) and type.rows > 2 and type.columns == 1 and self.chance(0.4):
            target += "." + "".join(self.rng.sample("xyzw"[: type.rows], 2))
            type = type.sized(2)
        self.line(f"{target} {operator} {self.value(type, 3)};")

    def _store(self, _):
        if self.has(Feature.VECTORS) and self.chance(0.25):
            self.line(f"rows[gid] += {self.value(UINT.sized(4))};")
        else:
            self.line(f"{self.own_word(1)} {self.rng.choice(('=', '+='))} {self.value(UINT)};")

    def _split(self, context):
        """Choose whether a construct keeps the workgroup together."""
        return context if context.together and self.chance(0.5) else context.apart()

    def _condition(self, context):
        return self.uniform_condition() if context.together else self.condition()

    def _if(self, context):
        context = self._split(context).inside()
        with self.braces(f"if ({self._condition(context)})"):
            self.block(context)
        if self.chance(0.5):
            with self.braces("else"):
                self.block(context)

    def _jumps(self, context):
        may_leave = context.leave and self.has(Feature.RETURNS)
        return [*context.jumps, *(["return"] if may_leave else [])]

    def _jump_text(self, context):
        jump = self.rng.choice(self._jumps(context))
        return context.leave() if jump == "return" else f"{jump};"

    def _jump(self, context):
        rarely = "" if context.together or context.jumps else " && (hash & 48u) == 0u"
        with self.braces(f"if (({self._condition(context)}){rarely})"):
            if self.chance(0.5):
                self.block(context.inside(), 1)
            self.line(self._jump_text(context))

    def _loop(self, context):
        rng, context = self.rng, self._split(context)
        most = min(rng.randint(2, 5), MOST_RUNS // context.runs)
        is_uniform = context.together or self.chance(0.4)
        if is_uniform and self.chance(0.5):
            trips = f"{most}u"
        else:
            trips = f"{self.uniform() if is_uniform else self.value(UINT, 1)} % {most + 1}u"
        context = context.inside(runs=context.runs * most, jumps=("break", "continue"))
        i, n = self._name("i"), self._name("n")
        hint = rng.choice(("", "", "", "[[unroll]] ", "[[dont_unroll]] "))
        if trips.endswith(f"% {most + 1}u"):
            self.line(f"uint {n} = {trips};")
            trips = n
        extra = "" if context.together or self.chance(0.8) else f" && ({self.condition()})"
        start, opening, first, closing = rng.choice([
            *[("", f"for (uint {i} = 0u; {i} < {trips}{extra}; {i}++)", "", "}")] * 2,
            ("", f"for (int {i} = int({trips}); {i} > 0; {i}--, hash += 7u)", "", "}"),
            (f"uint {i} = {trips};", f"while ({i} != 0u{extra})", f"{i}--;", "}"),
            (f"uint {i} = 0u;", "do", "", f"}} while (++{i} < {trips}{extra});"),
            (f"uint {i} = 0u;", "while (true)", f"if ({i}++ >= {trips}) break;", "}"),
        ])  # fmt: skip
        if start:
            self.line(start)
        with self.braces(hint + opening, closing):
            if first:
                self.line(first)
            self.scope.append(Variable(f"uint({i})", UINT, writable=False))
            if context.together:
                self.uniforms.append(f"uint({i})")
            self.block(context, rng.randint(2, 4))
        if start:
            self.scope.append(Variable(i, UINT, writable=False))

    def _switch(self, context):
        rng, context = self.rng, self._split(context)
        selector = self.uniform() if context.together or self.chance(0.2) else self.value(UINT)
        labels = [f"case {value}u:" for value in rng.sample(range(6), rng.randint(1, 4))]
        if self.chance(0.75):
            labels.insert(rng.randint(0, len(labels)), "default:")
        jumps = ("break", "continue") if "continue" in context.jumps else ("break",)
        context = context.inside(convergent=False, jumps=jumps)
        with self.braces(f"switch ({selector} % 6u)"):
            for label in labels:
                if label != labels[-1] and self.chance(0.2):
                    self.line(label)
                    continue
                with self.braces(label):
                    self.block(context, rng.randint(1, 2))
                    if self.chance(0.65):
                        self.line("break;" if self.chance(0.7) else self._jump_text(context))

    def _callable(self, context):
        return [
            function
            for function in self.functions
            if function.runs * context.runs <= MOST_RUNS
            and context.together >= function.context.together
            and (
                context.convergent >= function.context.convergent or not self.has(Feature.SUBGROUPS)
            )
        ]

    def _call(self, context):
        function = self.rng.choice(self._callable(context))
        self._most_runs = max(self._most_runs, function.runs * context.runs)
        arguments = [
            self.value(type, 1) if qualifier == "in" else self._target(type)
            for qualifier, type in function.parameters
        ]
        call = f"{function.name}({', '.join(arguments)})"
        if function.result:
            self.declare(function.result, call)
        else:
            self.line(f"{call};")

    def _atomic(self, _):
        which = self.rng.randrange(len(ATOMICS))
        if self.has(Feature.SHARED) and self.chance(0.4):
            self.line(f"atomicAdd(tally, {self.value(UINT)});")
        else:
            counter = f"counters[{which}][{self.index(4)}]"
            self.line(f"atomic{ATOMICS[which]}({counter}, {self.value(UINT)});")

    def _exchange(self, _):
        """Any code may read `tile` and add to `tally`. The reverse is done only here."""
        word = self.declare(UINT)
        self.line("barrier();")
        self.line(f"tile[{self.rng.choice(('lid', 'LOCAL - 1u - lid'))}] = {word} + tally;")
        self.line("barrier();")
        if self.has(Feature.LOOPS) and self.chance(0.25):
            with self.braces("for (uint s = 32u; s > 0u; s >>= 1)"):
                self.line("if (lid < s && lid + s < LOCAL) tile[lid] += tile[lid + s];")
                self.line("barrier();")
        self.line(f"{word} ^= tile[(lid + {self.rng.randint(1, 9)}u) % LOCAL];")

    def _subgroup(self, _):
        rng, type = self.rng, self.number_type("ui")
        x = self.declare(type)
        on = "subgroupBallot(true)"

        def fold():
            scope = rng.choice(("", "Inclusive", "Exclusive", "Clustered"))
            operation = rng.choice(("Add", "Add", "Mul", "Min", "Max", "And", "Or", "Xor"))
            cluster = f", {rng.choice((1, 2, 4))}" if scope == "Clustered" else ""
            self.line(f"{x} = subgroup{scope}{operation}({x}{cluster});")

        def vote():
            name = rng.choice(("All", "Any", "AllEqual"))
            self.declare(BOOL, f"subgroup{name}({self.condition()})")

        def ballot():
            name = rng.choice(("BitCount", "InclusiveBitCount", "ExclusiveBitCount"))
            self.declare(UINT, f"subgroupBallot{name}(subgroupBallot({self.condition()}))")

        def read_lane():
            step, lane = rng.randint(1, 3), "gl_SubgroupInvocationID"
            any_lane = self.declare(UINT, f"{self.value(UINT, 1)} % gl_SubgroupSize")
            call, source = rng.choice([
                (f"Shuffle({x}, {any_lane})", any_lane),
                (f"ShuffleXor({x}, {step}u)", f"{lane} ^ {step}u"),
                (f"ShuffleUp({x}, {step}u)", f"{lane} - {step}u"),
                (f"ShuffleDown({x}, {step}u)", f"{lane} + {step}u"),
                (f"Broadcast({x}, {step}u)", f"{step}u"),
                (f"QuadSwapDiagonal({x})", f"{lane} ^ 3u"),
            ])  # fmt: skip
            with self.braces(""):
                self.line(f"{type} theirs = subgroup{call};")
                self.line(f"if (is_in({on}, {source})) {x} = theirs;")

        self.one_of(
            *[fold] * 3,
            *[read_lane] * 2,
            vote,
            ballot,
            lambda: self.line(f"{x} = subgroupBroadcastFirst({x});"),
            lambda: self.declare(BOOL, "subgroupElect()"),
            lambda: self.declare(UINT, f"subgroupBallotFind{rng.choice('LM')}SB({on})"),
        )
