"""Writes one LLVM function as text, which is far quicker than building it from objects.

No name or string from a shader ever gets into the text.
"""

from __future__ import annotations

from typing import Final, final

from spinir.nir.arithmetic import mask, signed

_FLOAT_NAMES: Final = {16: "half", 32: "float", 64: "double"}
POINTER: Final = 0  # in place of a width


@final
class Value:
    """An LLVM operand: a scalar if `lanes` is 1, and otherwise a vector."""

    def __init__(self, name: str, bits: int, lanes: int = 1, is_float: bool = False) -> None:
        self.name = name
        self.bits = bits
        self.lanes = lanes
        self.is_float = is_float
        self.known: int | None = None  # the bits of every lane, if it is a constant

    @property
    def element(self) -> str:
        if self.bits == POINTER:
            return "ptr"
        return _FLOAT_NAMES[self.bits] if self.is_float else f"i{self.bits}"

    @property
    def type(self) -> str:
        return self.element if self.lanes == 1 else f"<{self.lanes} x {self.element}>"

    @property
    def typed(self) -> str:
        return f"{self.type} {self.name}"

    @property
    def suffix(self) -> str:
        """How an intrinsic's name spells the type."""
        element = "p0" if self.bits == POINTER else f"{'f' if self.is_float else 'i'}{self.bits}"
        return element if self.lanes == 1 else f"v{self.lanes}{element}"


def poison(bits: int, lanes: int = 1, is_float: bool = False) -> Value:
    """Also serves to name a type."""
    return Value("poison", bits, lanes, is_float)


def constant(value: int, bits: int, lanes: int = 1, is_float: bool = False) -> Value:
    made = Value("zeroinitializer", bits, lanes, is_float)
    made.known = value = value & mask(bits)
    if value:
        text = str(signed(bits, value)) if bits > 1 else "true"
        if is_float:
            text = f"bitcast (i{bits} {text} to {made.element})"
        made.name = text if lanes == 1 else f"splat ({made.element} {text})"
    return made


def like(value: int, model: Value) -> Value:
    return constant(value, model.bits, model.lanes, model.is_float)


def i64(value: int) -> Value:
    return constant(value, 64)


def constants(values: list[int], bits: int) -> Value:
    """An integer vector."""
    if min(values) == max(values):
        return constant(values[0], bits, len(values))
    parts = [f"i{bits} {signed(bits, value & mask(bits))}" for value in values]
    return Value(f"<{', '.join(parts)}>", bits, len(values))


def byte_array(data: bytes) -> str:
    """A constant with its type. It cannot be empty."""
    escaped = "\\" + data.hex("\\")
    return f'[{len(data)} x i8] c"{escaped}"'


@final
class Code:
    """The body of a function, as sections of lines. Earlier sections can still be added to."""

    def __init__(self) -> None:
        self.out: list[str] = []  # where instructions go now
        self.sections = [self.out]
        self.declarations: dict[str, str] = {}
        self._count = 0

    def text(self, header: str) -> str:
        lines = [f"{header} {{"]
        for section in self.sections:
            lines += section
        return "\n".join([*lines, "}", *self.declarations.values(), ""])

    def reserve(self) -> list[str]:
        """A place here for instructions that are not known yet."""
        reserved: list[str] = []
        self.out = [""]
        self.sections += [reserved, self.out]
        return reserved

    def add(self, line: str) -> None:
        self.out.append(line)

    def value(self, instruction: str, model: Value) -> Value:
        """Add an instruction whose result has the type of `model`."""
        self._count += 1
        name = f"%v{self._count}"
        self.out.append(f"{name} = {instruction}")
        return Value(name, model.bits, model.lanes, model.is_float)

    # Blocks

    def label(self) -> str:
        self._count += 1
        return f"b{self._count}"

    def place(self, label: str) -> None:
        self.out.append(f"{label}:")

    def jump(self, label: str) -> None:
        self.out.append(f"br label %{label}")

    def branch(self, test: Value, yes: str, no: str, likely: bool = False) -> None:
        hint = ', !prof !{!"branch_weights", i32 2000, i32 1}' if likely else ""
        self.out.append(f"br i1 {test.name}, label %{yes}, label %{no}{hint}")

    def proceed_if(self, test: Value, otherwise: str, likely: bool = False) -> None:
        onward = self.label()
        self.branch(test, onward, otherwise, likely)
        self.place(onward)

    def fall_to(self, label: str) -> None:
        self.jump(label)
        self.place(label)

    # Types

    def cast(self, how: str, value: Value, bits: int, is_float: bool = False) -> Value:
        target = poison(bits, value.lanes, is_float)
        return self.value(f"{how} {value.typed} to {target.type}", target)

    def bitcast(self, value: Value, target: Value) -> Value:
        if value.lanes == target.lanes and value.is_float == target.is_float:
            return value
        if value.known is not None and value.lanes == target.lanes:
            return like(value.known, target)
        return self.value(f"bitcast {value.typed} to {target.type}", target)

    def as_kind(self, value: Value, is_float: bool) -> Value:
        if value.is_float == is_float:
            return value
        return self.bitcast(value, poison(value.bits, value.lanes, is_float))

    def as_int(self, value: Value) -> Value:
        return self.as_kind(value, False)

    def as_float(self, value: Value) -> Value:
        return self.as_kind(value, True)

    def resize(self, value: Value, bits: int, is_signed: bool = False) -> Value:
        value = self.as_int(value)
        if value.bits == bits:
            return value
        if value.known is not None:
            known = signed(value.bits, value.known) if is_signed else value.known
            return constant(known, bits, value.lanes)
        return self.cast(
            "trunc" if bits < value.bits else "sext" if is_signed else "zext", value, bits
        )

    # Arithmetic

    def binary(self, how: str, a: Value, b: Value) -> Value:
        return self.value(f"{how} {a.typed}, {b.name}", a)

    def plus(self, a: Value, b: Value) -> Value:
        if a.known is not None and b.known is not None:
            return like(a.known + b.known, a)
        return b if a.known == 0 else a if b.known == 0 else self.binary("add", a, b)

    def times(self, a: Value, factor: int) -> Value:
        if a.known is not None:
            return like(a.known * factor, a)
        return a if factor == 1 else self.binary("mul", a, like(factor, a))

    def both(self, a: Value | None, b: Value) -> Value:
        """`a and b`, where None is true."""
        return b if a is None or a.known == 1 else a if b.known == 1 else self.binary("and", a, b)

    def negation(self, a: Value) -> Value:
        return self.binary("xor", a, like(-1, a))

    def compare(self, how: str, a: Value, b: Value) -> Value:
        instruction = "fcmp" if a.is_float else "icmp"
        return self.value(f"{instruction} {how} {a.typed}, {b.name}", poison(1, a.lanes))

    def select(self, test: Value, a: Value, b: Value) -> Value:
        if test.known is not None:
            return a if test.known else b
        is_float = b.is_float if a.known is not None else a.is_float
        a, b = self.as_kind(a, is_float), self.as_kind(b, is_float)
        return self.value(f"select {test.typed}, {a.typed}, {b.typed}", a)

    def call(self, name: str, result: Value | None, arguments: list[Value]) -> Value:
        returns = "void" if result is None else result.type
        if name not in self.declarations:
            parameters = ", ".join([argument.type for argument in arguments])
            self.declarations[name] = f"declare {returns} @{name}({parameters})"
        text = f"call {returns} @{name}({', '.join([argument.typed for argument in arguments])})"
        if result is not None:
            return self.value(text, result)
        self.out.append(text)
        return poison(1)

    def intrinsic(self, name: str, arguments: list[Value]) -> Value:
        """One whose result has the type of its first argument."""
        return self.call(f"llvm.{name}.{arguments[0].suffix}", arguments[0], arguments)

    # Vectors

    def splat(self, value: Value, lanes: int) -> Value:
        if value.lanes == lanes:
            return value
        if value.known is not None:
            return constant(value.known, value.bits, lanes, value.is_float)
        vector = poison(value.bits, lanes, value.is_float)
        first = self.value(f"insertelement {vector.typed}, {value.typed}, i32 0", vector)
        return self.shuffle(first, None, [0] * lanes)

    def extract(self, vector: Value, lane: Value) -> Value:
        scalar = poison(vector.bits, 1, vector.is_float)
        if vector.known is not None:
            return like(vector.known, scalar)
        if vector.lanes == 1:
            return vector
        return self.value(f"extractelement {vector.typed}, {lane.typed}", scalar)

    def shuffle(self, a: Value, b: Value | None, picks: list[int]) -> Value:
        """Lanes of `a` and then `b`. A pick of -1 may be anything."""
        if len(picks) == 1:
            return self.extract(a, i64(picks[0]))
        if a.lanes == 1:
            return self.splat(a, len(picks))
        if picks == list(range(a.lanes)):
            return a
        order = ", ".join(["i32 poison" if pick < 0 else f"i32 {pick}" for pick in picks])
        lanes = len(picks)
        indices = f"<{order}>" if any(picks) else "zeroinitializer"
        other = "poison" if b is None else b.name
        text = f"shufflevector {a.typed}, {a.type} {other}, <{lanes} x i32> {indices}"
        return self.value(text, poison(a.bits, lanes, a.is_float))

    def freeze(self, value: Value) -> Value:
        """The same value, which LLVM cannot see through to undo the way that it was made."""
        return self.value(f"freeze {value.typed}", value)

    def join(self, parts: list[Value]) -> Value:
        """Scalars, or vectors of one length, end to end."""
        if len(parts) == 1:
            return parts[0]
        if parts[0].lanes == 1:
            vector = poison(parts[0].bits, len(parts), parts[0].is_float)
            for lane, part in enumerate(parts):
                typed = self.as_kind(part, vector.is_float).typed
                vector = self.value(f"insertelement {vector.typed}, {typed}, i32 {lane}", vector)
            return vector
        if len(parts) % 2:
            parts = [*parts, poison(parts[0].bits, parts[0].lanes, parts[0].is_float)]
        picks = list(range(2 * parts[0].lanes))
        return self.join(
            [self.shuffle(parts[i], parts[i + 1], picks) for i in range(0, len(parts), 2)]
        )

    def bits_of(self, flags: Value) -> Value:
        """A vector of booleans as one integer."""
        whole = poison(flags.lanes)
        return like(-flags.known, whole) if flags.known is not None else self.bitcast(flags, whole)

    def any(self, flags: Value) -> Value:
        bits = self.bits_of(flags)
        return bits if flags.lanes == 1 else self.compare("ne", bits, like(0, bits))

    def all(self, flags: Value) -> Value:
        bits = self.bits_of(flags)
        return bits if flags.lanes == 1 else self.compare("eq", bits, like(-1, bits))

    # Memory

    def offset(self, pointer: Value, count: Value, size: int = 1) -> Value:
        """`count` steps of `size` bytes on. A narrow count is signed."""
        if count.known == 0 and count.lanes == 1:
            return pointer
        step = "i8" if size == 1 else f"[{size} x i8]"
        result = poison(POINTER, max(count.lanes, pointer.lanes))
        return self.value(f"getelementptr {step}, {pointer.typed}, {count.typed}", result)

    def load(self, pointer: Value, model: Value, align: int = 1, volatile: bool = False) -> Value:
        how = "load volatile" if volatile else "load"
        return self.value(f"{how} {model.type}, {pointer.typed}, align {align}", model)

    def store(self, pointer: Value, value: Value, align: int = 1, volatile: bool = False) -> None:
        how = "store volatile" if volatile else "store"
        self.out.append(f"{how} {value.typed}, {pointer.typed}, align {align}")
