"""The state of a translation: the instruction at hand, and what each id stands for.

Every read is checked, so the other files can take a word or an id at face value.
"""

from __future__ import annotations

from typing import NoReturn, final

from librt.strings import BytesWriter, read_u32_le
from mypy_extensions import i64

from spinir.errors import InvalidShader, Location, SourceFile, Unsupported, printable
from spinir.frontend.entities import Label, Routine
from spinir.nir import ir, modes, system_values, types
from spinir.nir.builder import Builder
from spinir.nir.constants import Constant
from spinir.nir.decorations import Decoration
from spinir.nir.ir import Function, Instr, Shader, Variable
from spinir.nir.modes import Mode
from spinir.nir.types import Shape, Type
from spinir.spirv import binary, grammar, opcodes


@final
class Reader:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.size: i64 = len(data) // 4
        self.bound: i64 = binary.word_at(data, binary.BOUND_WORD)
        self.at: i64 = 0
        self.opcode: i64 = 0
        self.count: i64 = 0  # of words in the instruction at hand

        # By id. An SSA value has a value and a type, and a constant or a global variable gets a
        # value when a function first uses it. All else is an entity.
        self.entities: list[object] = [None] * self.bound
        self.values: list[Instr | None] = [None] * self.bound
        self.types: list[Type | None] = [None] * self.bound

        self.names: dict[int, str] = {}
        self.decorations: dict[int, list[Decoration]] = {}
        self.member_names: dict[int, str] = {}  # these two by `member_key`
        self.member_decorations: dict[int, list[Decoration]] = {}
        self.flags: dict[int, int] = {}  # of decorated values
        self.is_decorated = BytesWriter()  # by id, to spare the others a look in the tables
        self.is_decorated.write(bytes(self.bound))
        self.workgroup_sizes: list[int] = []  # the ids that are decorated as that built-in
        self.files: dict[str, SourceFile] = {}
        self.last_file = SourceFile("")  # the one whose text may be continued

        self.is_kernel = False  # whether the memory model is OpenCL's
        self.is_structured = True  # whether branches must follow the merges
        self.address_bits = 0  # of every pointer, under physical addressing
        self.kernel_layouts: dict[Type, list[int]] = {}
        self.pointer_initializers: dict[int, int] = {}  # variables that start as another's address

        self.shader = Shader(modes.LIBRARY, "")
        self.b = Builder(self.shader, Function(""))
        self.prologue = Builder(self.shader, self.b.function)  # for the top of the function
        self.routine: Routine | None = None
        self.pending: list[Routine] = []  # every function reached so far, in order
        self.used_variables: set[Variable] = set()
        self.constant_variables: dict[Constant, Variable] = {}

        # A value's `index` is the serial of its block, and it may be used while that is open:
        # while it dominates the block at hand.
        self.serial = 0
        self.entry_serial = 0
        self.is_open: list[bool] = [True]

    def start(self, shader: Shader) -> None:
        self.shader = self.b.shader = self.prologue.shader = shader
        self.pending = []
        self.used_variables = set()
        self.constant_variables = {}

    # Words

    def seek(self, at: i64) -> None:
        """Move to an instruction whose length has been checked."""
        word: int = read_u32_le(self.data, 4 * at)
        first: i64 = word
        self.at = at
        self.opcode = first & 0xFFFF
        self.count = first >> 16

    def skip_below(self, opcode: i64) -> None:
        """Step on to the next instruction with this opcode or a higher one, or to a function's end.

        This is where most instructions are first seen, so it works on locals.
        """
        data, at, count = self.data, self.at, self.count
        while count != 0 and at + count < self.size:
            at += count
            word: int = read_u32_le(data, 4 * at)
            first: i64 = word
            count = first >> 16
            if first & 0xFFFF >= opcode or first & 0xFFFF == opcodes.OpFunctionEnd:
                self.step_to(at)
                return
        self.step_to(at)
        self.fail("the module ends inside a function")

    def step_to(self, at: i64) -> None:
        """Move to an instruction that is seen for the first time."""
        self.seek(at)
        if self.count == 0 or at + self.count > self.size:
            self._fail_length()

    def _fail_length(self) -> NoReturn:
        if self.count == 0:
            self.fail("an instruction has a word count of 0")
        self.fail(f"the module ends inside {self.title}, which needs {self.count} words")

    def word(self, position: i64) -> int:
        if position >= self.count:
            self._fail_short()
        return read_u32_le(self.data, 4 * (self.at + position))

    def _fail_short(self) -> NoReturn:
        self.fail(f"{self.title} has too few operands")

    def end_at(self, position: i64) -> None:
        if self.count > position:
            self.fail(f"{self.title} has too many operands")

    def string(self, position: i64) -> tuple[str, int]:
        """A literal string, and the position after it."""
        end = binary.string_end(self.data, self.at + position, self.at + self.count)
        if end < 0:
            self.fail(f"a string runs past the end of {self.title}")
        return binary.string_between(self.data, self.at + position, end), end - self.at

    def enumerant(self, kind: str, position: i64) -> grammar.Enumerant:
        found = grammar.enumerant(kind, self.word(position))
        if found is None:
            self.refuse(f"{kind} {self.word(position)}, which is in no grammar that we know,")
        return found

    def mask(self, kind: str, position: i64) -> list[grammar.Enumerant]:
        found = grammar.enumerants_in(kind, self.word(position))
        if found is None:
            self.refuse(f"{kind} 0x{self.word(position):x}, which has a bit that we do not know,")
        return found

    # Ids

    def id(self, position: i64) -> i64:
        if position >= self.count:
            self._fail_short()
        word: int = read_u32_le(self.data, 4 * (self.at + position))
        id: i64 = word
        if id == 0 or id >= self.bound:
            self._fail_range(position)
        return id

    def _fail_range(self, position: i64) -> NoReturn:
        self.fail(f"id {self.word(position)} is out of range: the bound is {self.bound}", position)

    def new_id(self, position: i64) -> i64:
        id = self.id(position)
        if self.entities[id] is not None or self.types[id] is not None:
            self.fail(f"{self.name_of(position)} is defined twice", position)
        return id

    def entity(self, position: i64) -> object:
        return self.entities[self.id(position)]

    def type(self, position: i64 = 1) -> Type:
        """The type that an operand names: by default, the result type."""
        entity = self.entities[self.id(position)]
        if not isinstance(entity, Type):
            self.wrong_kind(position, "a type")
        return entity

    def type_of(self, position: i64) -> Type:
        found = self.types[self.id(position)]
        if found is None:
            self.wrong_kind(position, "a value")
        return found

    def constant(self, position: i64) -> Constant:
        entity = self.entities[self.id(position)]
        return entity if isinstance(entity, Constant) else self._address(position)

    def _address(self, position: i64) -> Constant:
        variable = self.entity(position)
        if not self.address_bits or not isinstance(variable, Variable):
            self.wrong_kind(position, "a constant")
        from spinir.frontend.kernel_constants import address_of

        return address_of(variable, self.id(position), self.type_of(position))

    def literal(self, position: i64) -> int:
        """An operand that must be an integer constant, such as a scope."""
        constant = self.constant(position)
        if constant.type.kind != types.SCALAR or not constant.type.base & types.ANY_INT:
            self.wrong_type(position, "an integer scalar")
        if constant.symbolic:
            self.refuse(f"a specialisation constant as operand {self.name_of(position)}")
        return constant.bits

    def settable(self, position: i64, strongest: int) -> int | Constant:
        """A scope or memory semantics. Where a kernel computes them, the strongest serve."""
        entity = self.entity(position)
        if isinstance(entity, Constant) and entity.symbolic:
            self.numbers(position, types.ANY_INT, 1)
            return entity
        if self.is_kernel and not isinstance(entity, Constant):
            self.numbers(position, types.ANY_INT, 1)
            return strongest
        return self.literal(position)

    def scope(self, position: i64) -> str | Constant:
        value = self.settable(position, 0)
        if isinstance(value, Constant):
            return value
        if value >= len(ir.SCOPES):
            self.fail(f"{value} is not a scope")
        return ir.SCOPES[value]

    def label(self, position: i64) -> Label:
        entity = self.entities[self.id(position)]
        if not isinstance(entity, Label):
            self.wrong_kind(position, "a label")
        return entity

    def value(self, position: i64) -> Instr:
        """An operand that is no struct or array. A pointer or a descriptor is a deref."""
        return self.typed_value(position)[0]

    def typed_value(self, position: i64) -> tuple[Instr, Type]:
        id = self.id(position)
        value, type = self.values[id], self.types[id]
        if type is None:
            self.wrong_kind(position, "a value")
        if value is None or not self.is_open[value.index]:
            value = self._global_value(position, id)
        return value, type

    def _global_value(self, position: i64, id: i64) -> Instr:
        entity, top = self.entities[id], self.prologue
        top.word = self.at
        if isinstance(entity, Variable):
            self.use(entity)
            value = top.deref_var(entity)
        elif isinstance(entity, Constant) and not entity.type.is_aggregate:
            value = typed(top, top.constant(entity), entity.type)
        elif self.values[id] is not None:
            self.out_of_reach(position)
        else:
            self.wrong_type(position, "a scalar, a vector, a matrix or a pointer")
        value.index = self.entry_serial
        self.values[id] = value
        return value

    def use(self, variable: Variable) -> None:
        """Bring a global variable into the shader, whose stage says what an input is."""
        self.used_variables.add(variable)
        if variable.mode is modes.SHADER_IN or variable.mode is modes.SYSTEM_VALUE:
            is_system = system_values.for_input(variable.builtin, self.shader.stage) is not None
            variable.mode = modes.SYSTEM_VALUE if is_system else modes.SHADER_IN

    def require_open(self, values: list[Instr]) -> None:
        for value in values:
            if not self.is_open[value.index]:
                self.fail("the definition of an operand does not dominate this use")

    def pointer(self, position: i64) -> Instr:
        value, type = self.typed_value(position)
        # Descriptors are derefs too, and so are integers that were cast from pointers.
        if type.kind != types.POINTER:
            self.wrong_type(position, "a pointer")
        return value

    def numbers(self, position: i64, bases: int, components: int = 0) -> Instr:
        """A scalar or vector of one of these bases, with this many components if any are given."""
        value, found = self.typed_value(position)
        if (
            not found.base & bases
            or found.kind == types.MATRIX
            or (components != 0 and components != found.shape.components)
        ):
            kind = "float" if bases == types.FLOAT else "boolean" if bases == types.BOOL else ""
            kind = kind or ("integer" if bases == types.ANY_INT else "numeric")
            size = f"vector of {components}" if components > 1 else "scalar or vector"
            article = "an" if kind == "integer" else "a"
            self.wrong_type(position, f"{article} {kind} {'scalar' if components == 1 else size}")
        return value

    def expect(self, position: i64, wanted: Type) -> None:
        found = self.type_of(position)
        if found is not wanted and not types.matches(found, wanted):
            self.wrong_type(position, repr(wanted))

    def expect_result(self, wanted: Type) -> None:
        found = self.type()
        if found is not wanted and not types.matches(found, wanted):
            self.wrong_result(repr(wanted))

    def define(self, value: Instr, result_type: Type) -> None:
        """Make this the result of the instruction at hand."""
        id: i64 = self.new_id(2)
        is_new = value.index == 0
        if is_new:
            value.index = self.serial
        self.values[id] = value
        self.types[id] = result_type
        if self.is_decorated[id] and id in self.flags:
            self._decorate(value, id, is_new)

    def _decorate(self, value: Instr, id: int, is_new: bool) -> None:
        # A copy or a bitcast shares its source's instruction, which must not become less precise.
        value.flags |= self.flags[id] if is_new else self.flags[id] & ir.NON_UNIFORM
        for decoration in self.decorations.get(id, []):
            if decoration.name == "FPFastMathMode" and is_new:
                value.set_attrs({"fp_fast_math": decoration.operands[0]})

    def define_entity(self, entity: object, result_type: Type) -> None:
        id = self.new_id(2)
        self.entities[id] = entity
        self.types[id] = result_type

    def find_decorations(self, id: i64) -> list[Decoration] | None:
        return self.decorations.get(id) if self.is_decorated[id] else None

    def decorations_of(self, id: i64) -> list[Decoration]:
        found = self.find_decorations(id)
        return [] if found is None else found

    def undefined(self, shape: Shape) -> Instr:
        return self.at_top(self.prologue.undef(shape))

    def integer(self, value: int) -> Instr:
        return self.at_top(self.prologue.imm_int(value))

    def at_top(self, value: Instr) -> Instr:
        value.index = self.entry_serial
        value.word = self.at
        return value

    # Errors

    @property
    def title(self) -> str:
        info = grammar.instruction(self.opcode)
        return f"opcode {self.opcode}" if info is None else info.name

    def name_of(self, position: i64) -> str:
        from spinir.spirv.disassembler import Disassembler

        return Disassembler(self.data).id_text(self.word(position))

    def _report(self, cause: str, position: int = 0) -> str:
        from spinir.spirv.disassembler import Disassembler

        text, carets = Disassembler(self.data).marked_text(self.at, self.at + position)
        lines = [f"word {self.at}: error: {cause}", f"  {text}"]
        if carets:
            lines.append(f"  {carets}")
        notes: list[str] = []
        location: Location | None = self.b.location
        if location is not None:
            notes.append(f"from {location}")
        if self.routine is not None:
            notes.append(f"in function {printable(self.b.function.name) or self.routine.id}")
        if notes:
            lines.append(f"  note: {', '.join(notes)}")
        return "\n".join(lines)

    def fail(self, cause: str, position: int = 0) -> NoReturn:
        """`position` is that of the operand to point at, if one is to blame."""
        raise InvalidShader(self._report(cause, position))

    def refuse(self, feature: str) -> NoReturn:
        raise Unsupported(self._report(f"{feature} is not supported"))

    def lack(self, cause: str) -> NoReturn:
        raise Unsupported(self._report(cause))

    def misplaced(self, place: str) -> NoReturn:
        """For an instruction that no file has taken."""
        info = grammar.instruction(self.opcode)
        if info is None:
            self.fail(f"there is no instruction with opcode {self.opcode}")
        if info.capabilities and not grammar.implied_capabilities(self.shader.capabilities) & set(
            info.capabilities
        ):
            self.fail(f"{info.name} needs the capability {' or '.join(info.capabilities)}")
        if info.capabilities and info.version != binary.FIRST_VERSION:
            self.refuse(info.name)
        self.fail(f"{info.name} cannot stand {place}")

    def wrong_kind(self, position: i64, wanted: str) -> NoReturn:
        id, name = self.id(position), self.name_of(position)
        if self.entities[id] is None and self.types[id] is None:
            self.fail(f"{name} is not defined before {self.title} uses it", position)
        self.fail(f"{self.title} needs {wanted}, which {name} is not", position)

    def out_of_reach(self, position: i64) -> NoReturn:
        name = self.name_of(position)
        self.fail(f"the definition of {name} does not dominate this use", position)

    def wrong_type(self, position: i64, wanted: str) -> NoReturn:
        found, name = self.type_of(position), self.name_of(position)
        self.fail(f"{self.title} needs {wanted}, but {name} is {found!r}", position)

    def wrong_result(self, wanted: str) -> NoReturn:
        self.fail(f"{self.title} gives {wanted} here, but its result type is {self.type()!r}", 1)


def member_key(struct: int, member: int) -> int:
    return struct << 32 | member


def handle_mode(handle: Type) -> Mode:
    """Where descriptors of this type live."""
    return (
        modes.IMAGE if handle.kind == types.IMAGE and handle.image.sampled != 1 else modes.UNIFORM
    )


def typed(b: Builder, value: Instr, type: Type) -> Instr:
    """Give a pointer or a descriptor its type back. Other values pass through."""
    if type.kind == types.POINTER:
        return b.deref_cast(value, type.element, type.mode, type.stride)
    if type.is_handle:
        return b.deref_cast(value, type, handle_mode(type))
    return value
