"""The data model: instructions in a tree of blocks, ifs and loops, in functions, in a shader."""

from __future__ import annotations

from typing import Final, final

from spinir.errors import Location
from spinir.nir import decorations as deco
from spinir.nir import opcode
from spinir.nir.constants import Constant
from spinir.nir.decorations import Decoration
from spinir.nir.modes import Mode, Stage
from spinir.nir.opcode import Op
from spinir.nir.types import VOID_TYPE, Shape, Type

# Bits of `Instr.flags`.
EXACT: Final = 1  # NoContraction
NO_SIGNED_WRAP: Final = 2
NO_UNSIGNED_WRAP: Final = 4
RELAXED: Final = 8  # RelaxedPrecision
NON_UNIFORM: Final = 16
IN_BOUNDS: Final = 32  # a step of OpInBoundsAccessChain
VOLATILE: Final = 64
NONTEMPORAL: Final = 128
NON_PRIVATE: Final = 256
DIVERGENT: Final = 512  # as divergence_analysis last found it; no pass relies on it
ACCESS: Final = VOLATILE | NONTEMPORAL | NON_PRIVATE

# The values of const indices such as `memory_scope`, in the order of SPIR-V's Scope.
SCOPES: Final = [
    "CROSS_DEVICE",
    "DEVICE",
    "WORKGROUP",
    "SUBGROUP",
    "INVOCATION",
    "QUEUE_FAMILY",
    "SHADER_CALL",
]
# The words of `mem_semantics` and `mem_modes`, by their bits in SPIR-V's MemorySemantics.
SEMANTICS: Final = {
    0x2: "ACQ",
    0x4: "REL",
    0x8: "ACQ|REL",
    0x10: "SEQ_CST",
    0x2000: "AVAILABLE",
    0x4000: "VISIBLE",
    0x8000: "VOLATILE",
}
SEMANTICS_MODES: Final = {
    0x40: "ssbo",
    0x80: "subgroup",
    0x100: "shared",
    0x200: "global",
    0x400: "atomic_counter",
    0x800: "image",
    0x1000: "shader_out",
}


@final
class Variable:
    """Named memory. Its binding, location, built-in and qualifiers are among its decorations."""

    def __init__(self, name: str, type: Type, mode: Mode) -> None:
        self.name = name
        self.type = type
        self.mode = mode
        self.decorations: list[Decoration] = []
        self.initializer: Constant | None = None
        self.index = 0  # scratch, for whichever pass is running

    def copy(self) -> Variable:
        twin = Variable(self.name, self.type, self.mode)
        twin.decorations = self.decorations.copy()
        twin.initializer = self.initializer
        return twin

    @property
    def builtin(self) -> str:
        return deco.text(self.decorations, "BuiltIn")

    @property
    def location(self) -> int:
        return deco.number(self.decorations, "Location")

    @property
    def descriptor_set(self) -> int:
        return deco.number(self.decorations, "DescriptorSet", 0)

    @property
    def binding(self) -> int:
        return deco.number(self.decorations, "Binding")

    def __repr__(self) -> str:
        return f"<Variable {self.mode.name} {self.type!r} {self.name}>"


@final
class Instr:
    """An instruction, and also the SSA value that it defines.

    The first three sources are fields, which saves a list for each instruction. A field that
    does not apply is unset, and reading it raises AttributeError.

    `imm` is the one number that the common ops need: a load_const's components packed from the
    low end, a mov's swizzle at four bits a component, a deref_struct's member, a deref_cast's
    pointer stride, the alignment of a load or store, the set of a texture op's sources, a
    load_param's index, or a matrix_column's column. Rarer const indices are in `attrs`.
    """

    a: Instr
    b: Instr
    c: Instr
    more: list[Instr]  # the sources after the third
    type: Type  # what a deref points at
    mode: Mode  # of a deref
    var: Variable  # of a deref_var
    attrs: Attrs  # set if `has_attrs`. Shared between instructions, so replace it, never edit it.

    def __init__(self, op: Op, shape: Shape) -> None:
        self.op = op
        self.shape = shape
        self.arity = 0
        self.flags = 0
        self.imm = 0
        self.has_attrs = False
        self.word = 0  # where its SPIR-V instruction starts; 0 if it has none
        self.location: Location | None = None
        self.forward: Instr | None = None  # its replacement, until every use has been redirected
        self.index = 0  # scratch, for whichever pass is running

    def src(self, position: int) -> Instr:
        if position == 0:
            return self.a
        if position == 1:
            return self.b
        return self.c if position == 2 else self.more[position - 3]

    def set_src(self, position: int, value: Instr) -> None:
        if position == 0:
            self.a = value
        elif position == 1:
            self.b = value
        elif position == 2:
            self.c = value
        else:
            self.more[position - 3] = value

    def add_src(self, value: Instr) -> None:
        position = self.arity
        self.arity = position + 1
        if position < 3:
            self.set_src(position, value)
        elif position == 3:
            self.more = [value]
        else:
            self.more.append(value)

    @property
    def srcs(self) -> list[Instr]:
        """The sources, as a new list."""
        return [self.src(position) for position in range(self.arity)]

    def set_srcs(self, values: list[Instr]) -> None:
        self.arity = 0
        for value in values:
            self.add_src(value)

    def copy(self) -> Instr:
        """The same instruction again, with the same sources, in no block yet."""
        twin = Instr(self.op, self.shape)
        for position in range(self.arity):
            twin.add_src(self.src(position))
        twin.flags = self.flags
        twin.imm = self.imm
        twin.word = self.word
        twin.location = self.location
        if self.has_attrs:
            twin.set_attrs(self.attrs)
        if self.op.kind == opcode.DEREF:
            twin.type = self.type
            twin.mode = self.mode
            if self.arity == 0:
                twin.var = self.var
        return twin

    def attr(self, name: str) -> Attr | None:
        return self.attrs.get(name) if self.has_attrs else None

    def int_attr(self, name: str, default: int = 0) -> int:
        value = self.attr(name)
        return value if isinstance(value, int) else default

    def str_attr(self, name: str) -> str:
        value = self.attr(name)
        return value if isinstance(value, str) else ""

    def set_attrs(self, attrs: Attrs) -> None:
        """Add these const indices to those that it has."""
        if attrs:
            self.attrs = self.attrs | attrs if self.has_attrs else attrs
            self.has_attrs = True

    @property
    def callee(self) -> Function:
        function = self.attrs["callee"]
        assert isinstance(function, Function)
        return function

    @property
    def constant(self) -> Constant:
        """What a load_spec_const gives."""
        constant = self.attrs["constant"]
        assert isinstance(constant, Constant)
        return constant

    @property
    def is_const(self) -> bool:
        return self.op.kind == opcode.LOAD_CONST

    def component(self, index: int) -> int:
        """The bits of one component of a load_const, counting down each column in turn."""
        bits = self.shape.bits
        return self.imm >> bits * index & ((1 << bits) - 1)

    def swizzle(self, index: int) -> int:
        """Which component of its source a mov puts at `index`."""
        return self.imm >> 4 * index & 15

    def __repr__(self) -> str:
        return f"<{self.shape!r} {self.op.name}>"


Value = Instr


@final
class Block:
    """Phis, then other instructions, then at most one jump."""

    def __init__(self) -> None:
        self.instrs: list[Instr] = []
        self.index = 0  # scratch, for whichever pass is running

    @property
    def jump(self) -> Instr | None:
        if self.instrs:
            last = self.instrs[-1]
            if last.op.kind == opcode.JUMP:
                return last
        return None

    @property
    def phis(self) -> list[Instr]:
        count = 0
        while count < len(self.instrs) and self.instrs[count].op.kind == opcode.PHI:
            count += 1
        return self.instrs[:count]


@final
class If:
    def __init__(self, condition: Instr) -> None:
        self.condition = condition
        self.then_list: list[Node] = []
        self.else_list: list[Node] = []
        self.control: list[Decoration] | None = None  # Flatten or DontFlatten


@final
class Loop:
    """Runs `body` and then `continue_list`, for ever. A `continue` skips to the second list."""

    def __init__(self) -> None:
        self.body: list[Node] = []
        self.continue_list: list[Node] = []
        self.control: list[Decoration] | None = None  # Unroll, MaxIterations and so on


# A list of nodes starts and ends with a block, and has one between any two other nodes.
Node = Block | If | Loop


def block_at(nodes: list[Node], position: int) -> Block:
    block = nodes[position]
    assert isinstance(block, Block)
    return block


def lists_of(node: If | Loop) -> list[list[Node]]:
    if isinstance(node, If):
        return [node.then_list, node.else_list]
    return [node.body, node.continue_list]


@final
class Function:
    """Results travel through a pointer, which is parameter 0 unless `return_type` is void.

    A parameter is a `Variable` only for its name, type and decorations; load_param gives its value.
    A struct or array parameter arrives as a pointer to a copy that nobody writes.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.params: list[Variable] = []
        self.return_type = VOID_TYPE
        self.locals: list[Variable] = []
        self.body: list[Node] = []  # empty if the function is only declared
        self.decorations: list[Decoration] = []  # its function control too, such as DontInline

    def __repr__(self) -> str:
        return f"<Function {self.name}>"


Attr = int | str | Type | Constant | Function
Attrs = dict[str, Attr]


@final
class Shader:
    """One entry point with all that it reaches, or a library of functions."""

    def __init__(self, stage: Stage, name: str) -> None:
        self.stage = stage
        self.name = name  # of the entry point, as the host knows it
        self.entrypoint: Function | None = None
        self.functions: list[Function] = []
        self.variables: list[Variable] = []
        self.spec_constants: list[Constant] = []  # those that the host can still set
        self.workgroup_size: list[Constant] = []  # three, in the stages that have workgroups
        self.execution_modes: list[Decoration] = []  # all but those that give the workgroup size
        self.spirv_version = 0x10000
        self.capabilities: list[str] = []
        self.extensions: list[str] = []
        self.addressing_model = "Logical"
        self.memory_model = "GLSL450"
        self.options: dict[str, int] = {}  # the driver's lowering switches, under Mesa's names
        self.dropped_debug_info: list[str] = []  # instruction sets that said more than lines

    @property
    def main(self) -> Function:
        assert self.entrypoint is not None, "a library has no entry point"
        return self.entrypoint

    def is_set(self, option: str, given: int | None = None) -> bool:
        """Whether a lowering switch is on: as given to a pass, or else as the driver has it."""
        return bool(self.options.get(option) if given is None else given)

    def __str__(self) -> str:
        from spinir.nir.text.printer import print_shader

        return print_shader(self)

    def __reduce__(self) -> tuple[object, ...]:
        """Pickled as text, which keeps ops, modes and types the shared objects that they are."""
        from spinir.nir.text.parser import parse

        return parse, (str(self),)

    def __repr__(self) -> str:
        return f"<Shader {self.stage.name} {self.name}>"
