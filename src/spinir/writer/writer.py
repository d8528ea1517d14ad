"""The state of the function that is being written, and its values as operands of any type."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, NoReturn, final

from spinir.errors import Location, Unsupported
from spinir.nir import decorations, ir, modes, op, opcode, types
from spinir.nir.ir import Function, Instr, Variable
from spinir.nir.types import Shape, shape_of
from spinir.spirv import opcodes as spv
from spinir.writer import declare, decorate, numbers
from spinir.writer.output import V1_4, Declared, Output
from spinir.writer.section import ABSENT, Section
from spinir.writer.spellings import ADDRESS, ANYTHING
from spinir.writer.survey import Survey
from spinir.writer.values import Value
from spinir.writer.variables import Globals, Place, declare_variable

_DECORATED: Final = ir.EXACT | ir.RELAXED | ir.NON_UNIFORM | ir.NO_SIGNED_WRAP | ir.NO_UNSIGNED_WRAP
_FIXED: Final = (*declare.UNSHARED, declare.UNIFORM, declare.PRIVATE, declare.FUNCTION)
_MAY_WRAP: Final = (op.iadd, op.isub, op.imul, op.ishl)


@final
class Signature:
    """A function as SPIR-V has it: with a result, and with structs and arrays by value."""

    def __init__(self, id: int, result: Declared, parameters: list[Declared]) -> None:
        self.id = id
        self.result = result
        self.parameters = parameters


@final
class Writer:
    """`write` adds an instruction, and is called here for one that was put off until its use."""

    def __init__(
        self,
        globals: Globals,
        signatures: dict[Function, Signature],
        function: Function,
        write: Callable[[Writer, Instr], None],
    ) -> None:
        self.out: Output = globals.out
        self.globals = globals
        self.signatures = signatures
        self.function = function
        self.survey = Survey(function, self.out.version >= V1_4)
        self.values: list[Value] = self.survey.values
        self.variables = Section()  # all that must come first in the first block
        self.code = Section()
        self.location: Location | None = None
        self.parameters: list[Place] = []
        self.sparse_results: dict[Instr, int] = {}
        self._write = write
        self._locals: dict[Variable, Place] = {}
        self._late: list[Value] = []  # written at a use, and so forgotten where that scope ends
        self._cast: list[Value] = []

    def refuse(self, what: str) -> NoReturn:
        place = "" if self.location is None else f"\n  note: from {self.location}"
        raise Unsupported(f"error: {what} cannot be written as SPIR-V{place}")

    def line(self, location: Location | None) -> None:
        old = self.location
        self.location = location
        if self.out.strip:
            return
        if location is None:
            self.code.put(spv.OpNoLine)
        elif (
            old is None
            or old.line != location.line
            or old.column != location.column
            or old.file is not location.file
        ):
            self.code.put(spv.OpLine, self.out.file(location.file), location.line, location.column)

    # Scopes

    def open_scope(self) -> tuple[int, int]:
        return len(self._late), len(self._cast)

    def close_scope(self, scope: tuple[int, int]) -> None:
        while len(self._late) > scope[0]:
            self._late.pop().id = 0
        while len(self._cast) > scope[1]:
            self._cast.pop().cast_type = None

    # Variables

    def place(self, variable: Variable) -> Place:
        if variable.mode is not modes.FUNCTION_TEMP:
            return self.globals.use(variable)
        place = self._locals.get(variable)
        if place is None:
            place = self._locals[variable] = declare_variable(self.out, self.variables, variable)
        return place

    def temporary(self, type: Declared) -> Place:
        pointer = declare.pointer(self.out, declare.FUNCTION, declare.internal(self.out, type))
        place = Place(self.out.new_id(), pointer)
        self.variables.put(spv.OpVariable, pointer.id, place.id, declare.FUNCTION)
        return place

    def spilled(self, id: int, type: Declared) -> Place:
        """A new variable that holds this value."""
        place = self.temporary(type)
        self.code.put(spv.OpStore, place.id, self.convert(id, type, place.type.element))
        return place

    # Results

    def add(self, opcode: int, type: Declared, a: int, b: int = ABSENT, c: int = ABSENT) -> int:
        """Add an instruction whose result stands for no NIR value."""
        id = self.out.new_id()
        self.code.put(opcode, type.id, id, a, b, c)
        return id

    def add_all(self, opcode: int, type: Declared, operands: list[int]) -> int:
        id = self.out.new_id()
        self.code.put_result(opcode, type.id, id, operands)
        return id

    def alias(self, instr: Instr, type: Declared, id: int) -> None:
        """Let an id that others may share stand for an instruction."""
        value = self.values[instr.index]
        value.id = id
        value.type = type

    def define(self, instr: Instr, type: Declared, id: int) -> None:
        self.alias(instr, type, id)
        if instr.flags & _DECORATED or instr.has_attrs:
            self.decorate(instr, id)

    def decorate(self, instr: Instr, id: int) -> None:
        out, flags = self.out, instr.flags
        if flags & ir.RELAXED:
            decorate.mark(out, id, "RelaxedPrecision")
        if flags & ir.NON_UNIFORM:
            self.mark_non_uniform(instr, id)
        fast_math = instr.attr("fp_fast_math")
        if isinstance(fast_math, int | str):
            decorate.mark(out, id, "FPFastMathMode", decorate.literal("FPFastMathMode", fast_math))
        elif flags & ir.EXACT:
            if decorations.has(self.globals.shader.execution_modes, "FPFastMathDefault"):
                decorate.mark(out, id, "FPFastMathMode", 0)  # which then takes its place
            else:
                decorate.mark(out, id, "NoContraction")
        if flags & ir.NO_SIGNED_WRAP and (instr.op in _MAY_WRAP or instr.op is op.ineg):
            decorate.mark(out, id, "NoSignedWrap")
        if flags & ir.NO_UNSIGNED_WRAP and instr.op in _MAY_WRAP:
            decorate.mark(out, id, "NoUnsignedWrap")

    def mark_non_uniform(self, instr: Instr, id: int) -> None:
        self.values[instr.index].is_non_uniform = True
        decorate.mark(self.out, id, "NonUniform")

    def result_type(self, instr: Instr, bases: int = ANYTHING) -> Declared:
        """The type that suits the uses of a result, from among these bases."""
        shape = instr.shape
        if shape.opaque is not None:
            return declare.type(self.out, shape.opaque)
        root = self.values[instr.index].root()
        if root.pointer is not None and bases & ADDRESS:
            return declare.type(self.out, root.pointer)
        return numbers.choose(self.out, root.bases & bases & ~ADDRESS or bases, shape)

    def moving_type(self, instr: Instr) -> Declared:
        """As `result_type`, for an instruction that storage-only numbers cannot pass through."""
        type = self.result_type(instr)
        if type.kind > types.MATRIX and (type.type.is_handle or type.storage_class in _FIXED):
            self.refuse("a choice between descriptors, or between pointers to private memory,")
        return numbers.widened(self.out, type) if type.is_storage_only else type

    def like(self, type: Declared, shape: Shape) -> Declared:
        """The type with the same components as `type`, but as many as `shape` has."""
        if type.kind > types.MATRIX or type.shape is shape:
            return type
        if type.shape.bits != shape.bits:
            shape = shape_of(type.shape.bits, shape.components, shape.columns)
        return numbers.numeric(self.out, type.base, shape)

    # Operands

    def value(self, instr: Instr) -> Value:
        """What stands for an instruction that is no constant."""
        value = self.values[instr.index]
        if value.id == 0:
            self._write(self, instr)
            self._late.append(value)
        return value

    def type_of(self, instr: Instr, bases: int = ANYTHING) -> Declared:
        """The type of a source if it has one of these bases, or else one that does."""
        kind, shape = instr.op.kind, instr.shape
        if kind != opcode.LOAD_CONST and kind != opcode.UNDEF:
            type = self.value(instr).type
            if type.kind > types.MATRIX:
                if bases & ADDRESS or shape.opaque is not None:
                    return type
            elif type.base & bases:
                return type if type.shape is shape else numbers.numeric(self.out, type.base, shape)
        elif shape.opaque is not None:
            return declare.type(self.out, shape.opaque)
        return numbers.choose(self.out, bases, shape)

    def any_of(self, instr: Instr, bases: int) -> int:
        """A source, with any of these bases."""
        kind = instr.op.kind
        if kind != opcode.LOAD_CONST and kind != opcode.UNDEF:
            value = self.value(instr)
            if value.type.base & bases and value.type.shape is instr.shape:
                return value.id
        return self.operand(instr, self.type_of(instr, bases))

    def operand(self, instr: Instr, type: Declared) -> int:
        """A source, with exactly this type."""
        kind = instr.op.kind
        if kind == opcode.LOAD_CONST:
            return self.literal(instr.shape, instr.imm, type)
        if kind == opcode.UNDEF:
            return self.undefined(type)
        value = self.value(instr)
        if value.type is type:
            return value.id
        if value.cast_type is not type:
            value.cast_id = self.convert(value.id, value.type, type)
            value.cast_type = type
            self._cast.append(value)
            if value.is_non_uniform and value.cast_id != value.id:
                decorate.mark(self.out, value.cast_id, "NonUniform")
        return value.cast_id

    def undefined(self, type: Declared) -> int:
        if type.is_storage_only:
            wide = numbers.widened(self.out, type)
            return self.convert(numbers.undefined(self.out, wide), wide, type)
        return numbers.undefined(self.out, type)

    def literal(self, shape: Shape, packed: int, type: Declared) -> int:
        out = self.out
        if type.kind > types.MATRIX:
            if type.storage_class != declare.PHYSICAL:
                return numbers.once(out, spv.OpConstantNull, type, [])
            address = numbers.numeric(out, types.UINT, shape if out.has("Int64") else _TWO_WORDS)
            return self.convert(numbers.literal(out, address, packed), address, type)
        if type.shape is shape and not type.is_storage_only:
            return numbers.literal(out, type, packed)
        narrow = numbers.numeric(out, type.base, shape)
        wide = numbers.widened(out, narrow)
        id = numbers.literal(out, wide, numbers.widened_bits(narrow, packed))
        return self.convert(id, wide, type)

    # Casts

    def convert(self, id: int, old: Declared, new: Declared) -> int:
        """The same value as another type."""
        if old is new:
            return id
        if old.kind <= types.MATRIX and new.kind <= types.MATRIX:
            return self._convert_numbers(id, old, new)
        if old.kind == types.POINTER and new.type.is_handle:
            return self.convert(self.add(spv.OpLoad, old.element, id), old.element, new)
        if old.kind == types.SAMPLED_IMAGE and new.kind == types.IMAGE:
            return self.add(spv.OpImage, old.element, id)
        if old.type.is_aggregate and new.kind == old.kind:
            return self._convert_layout(id, old, new)
        if declare.PHYSICAL in (old.storage_class, new.storage_class):
            if old.kind == types.SCALAR and old.base & types.ANY_INT:
                return self.add(spv.OpConvertUToPtr, new, id)
            if new.kind == types.SCALAR and new.base == types.UINT:
                return self.add(spv.OpConvertPtrToU, new, id)
            if (old.base | new.base) & types.ANY_FLOAT:
                words = numbers.numeric(self.out, types.UINT, _TWO_WORDS)
                id = self.add(spv.OpBitcast, words, id)
            return self.add(spv.OpBitcast, new, id)
        if new.is_untyped and old.storage_class == new.storage_class:
            word = numbers.of_type(self.out, types.UINT_TYPE)  # any type will do, with no index
            return (
                id if old.id == new.id else self.add(spv.OpUntypedAccessChainKHR, new, word.id, id)
            )
        if old.kind == types.POINTER and new.kind == types.POINTER and not old.is_untyped:
            if old.element is new.element and old.storage_class == new.storage_class:
                return self.add(spv.OpAccessChain, new, id)  # they differ in their stride
        elif old.kind == types.OPAQUE and new.kind == types.OPAQUE:
            return id if old.element is new.element else self.add(spv.OpBitcast, new, id)
        self.refuse("a cast of a pointer or a descriptor that is no address")

    def _convert_numbers(self, id: int, old: Declared, new: Declared) -> int:
        if old.shape is not new.shape:
            old = numbers.numeric(self.out, old.base, new.shape)
            id = self._resize(id, old)
        if old is new:
            return id
        if (old.is_storage_only or new.is_storage_only) and not (
            old.base | new.base
        ) & ~types.ANY_INT:
            return self._resize(self._resize(id, numbers.widened(self.out, old)), new)
        return self.add(spv.OpBitcast, new, id)

    def _resize(self, id: int, type: Declared) -> int:
        if type.base & types.ANY_INT:
            return self.add(spv.OpSConvert if type.base == types.INT else spv.OpUConvert, type, id)
        return self.add(spv.OpFConvert, type, id)

    def _convert_layout(self, id: int, old: Declared, new: Declared) -> int:
        if self.out.version >= V1_4 and _match_logically(old, new, set()):
            return self.add(spv.OpCopyLogical, new, id)
        if new.type.symbolic_length is not None:
            self.refuse("before version 1.4, a copy between layouts of an array of settable length")
        parts: list[int] = []
        for index in range(new.type.length):
            part = self.add(spv.OpCompositeExtract, old.part(index), id, index)
            parts.append(self.convert(part, old.part(index), new.part(index)))
        return self.add_all(spv.OpCompositeConstruct, new, parts)


_TWO_WORDS: Final = shape_of(32, 2)


def _match_logically(a: Declared, b: Declared, seen: set[tuple[int, int]]) -> bool:
    if a is b or (a.id, b.id) in seen:
        return True
    seen.add((a.id, b.id))
    if a.kind == types.ARRAY:
        is_as_long = (a.type.symbolic_length is None) == (b.type.symbolic_length is None)
        return is_as_long and _match_logically(a.element, b.element, seen)
    if a.kind != types.STRUCT:
        return False
    return all(_match_logically(a.part(i), b.part(i), seen) for i in range(len(a.members)))
