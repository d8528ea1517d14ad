"""Appends instructions and control flow to a function. `Builder` adds a method for each op."""

from __future__ import annotations

from spinir.errors import Location
from spinir.nir import floats, ir, modes, op, opcode, signatures, types
from spinir.nir.constants import UNDEFINED, Constant
from spinir.nir.evaluate import pack
from spinir.nir.ir import Attrs, Block, Function, If, Instr, Loop, Node, Shader, Variable
from spinir.nir.modes import Mode
from spinir.nir.opcode import Op
from spinir.nir.types import NO_VALUE, Shape, Type, pointer_shape, shape_of


class Emitter:
    """A cursor at the end of a node list. What it adds takes `word`, `location` and `exact`."""

    def __init__(self, shader: Shader, function: Function) -> None:
        self.shader = shader
        self.function = function
        self.nodes: list[Node] = []
        self.instrs: list[Instr] = []
        self.word = 0
        self.location: Location | None = None
        self.exact = False
        self._enclosing: list[list[Node]] = []

    # The cursor

    def begin(self, nodes: list[Node]) -> None:
        """Go on in a new block at the end of this list."""
        block = Block()
        nodes.append(block)
        self.nodes = nodes
        self.instrs = block.instrs

    def take_source(self, instr: Instr) -> None:
        """Let what is added next stand for this instruction."""
        self.word = instr.word
        self.location = instr.location
        self.exact = bool(instr.flags & ir.EXACT)

    @property
    def depth(self) -> int:
        """How many ifs and loops have been pushed and not yet popped."""
        return len(self._enclosing)

    @property
    def has_jumped(self) -> bool:
        return bool(self.instrs) and self.instrs[-1].op.kind == opcode.JUMP

    def add(self, instr: Instr) -> Instr:
        instr.word = self.word
        instr.location = self.location
        if self.exact and instr.op.kind == opcode.ALU:
            instr.flags |= ir.EXACT
        self.instrs.append(instr)
        return instr

    # Any op

    def emit(
        self, kind: Op, sources: list[Instr], shape: Shape | None = None, attrs: Attrs | None = None
    ) -> Instr:
        """Add an instruction. Its shape need only be given where the signature leaves it open."""
        instr = Instr(kind, NO_VALUE)
        for source in sources:
            instr.add_src(source)
        instr.shape = signatures.result_shape(instr) if shape is None else shape
        if attrs is not None:
            instr.set_attrs(attrs)
        return self.add(instr)

    def alu(self, kind: Op, sources: list[Instr]) -> Instr:
        """As `emit`, but a scalar is repeated where the op wants a vector like the others."""
        components = 1
        for source in sources:
            components = max(components, source.shape.components)
        if components > 1:
            sources = [
                self.splat(source, components) if slot.components == -ord("N") else source
                for slot, source in zip(kind.sources, sources, strict=True)
            ]
        return self.emit(kind, sources)

    def fold(self, kind: Op, values: list[Instr]) -> Instr:
        """Combine values by a binary op, from the left."""
        total = values[0]
        for value in values[1:]:
            total = self.emit(kind, [total, value])
        return total

    # Constants

    def const(self, shape: Shape, packed: int) -> Instr:
        instr = Instr(op.load_const, shape)
        instr.imm = packed
        return self.add(instr)

    def imm_int(self, value: int, bits: int = 32) -> Instr:
        return self.const(shape_of(bits), value & ((1 << bits) - 1))

    def imm_bool(self, value: bool) -> Instr:
        return self.const(types.SHAPE_1, int(value))

    def imm_float(self, value: float, bits: int = 32) -> Instr:
        return self.const(shape_of(bits), floats.from_float(bits, value))

    def imm_ints(self, values: list[int], bits: int = 32) -> Instr:
        return self.const(shape_of(bits, len(values)), pack(bits, values))

    def int_like(self, value: int, like: Instr) -> Instr:
        return self.imm_ints([value] * like.shape.components, like.shape.bits)

    def float_like(self, value: float, like: Instr) -> Instr:
        return self.int_like(floats.from_float(like.shape.bits, value), like)

    def undef(self, shape: Shape) -> Instr:
        return self.add(Instr(op.undefined, shape))

    def constant(self, constant: Constant) -> Instr:
        """The value of a constant that is no struct or array."""
        shape = constant.type.shape
        if constant.kind == UNDEFINED:
            return self.undef(shape)
        if constant.symbolic or shape.opaque is not None:
            return self.emit(op.load_spec_const, [], shape, {"constant": constant})
        return self.const(shape, constant.packed())

    # Components and columns

    def swizzle(self, value: Instr, components: list[int]) -> Instr:
        instr = Instr(op.mov, shape_of(value.shape.bits, len(components)))
        instr.add_src(value)
        instr.imm = pack(4, components)
        return self.add(instr)

    def channel(self, value: Instr, component: int) -> Instr:
        return value if value.shape.components == 1 else self.swizzle(value, [component])

    def channels(self, value: Instr) -> list[Instr]:
        return [self.channel(value, index) for index in range(value.shape.components)]

    def splat(self, value: Instr, components: int) -> Instr:
        if value.shape.components == components:
            return value
        return self.swizzle(value, [0] * components)

    def vec(self, scalars: list[Instr]) -> Instr:
        return scalars[0] if len(scalars) == 1 else self.emit(op.vec[len(scalars)], scalars)

    def mat(self, columns: list[Instr]) -> Instr:
        return self.emit(op.mat[len(columns)], columns)

    def column(self, matrix: Instr, index: int) -> Instr:
        instr = self.emit(op.matrix_column, [matrix])
        instr.imm = index
        return instr

    def columns(self, matrix: Instr) -> list[Instr]:
        return [self.column(matrix, index) for index in range(matrix.shape.columns)]

    def select(self, choices: list[Instr], index: Instr, first: int = 0) -> Instr:
        """The choice at `index - first`, by a tree of bcsel. One past an end gives that end."""
        if len(choices) == 1:
            return choices[0]
        if index.is_const and index.imm - first in range(len(choices)):
            return choices[index.imm - first]
        half = len(choices) // 2
        is_low = self.emit(op.ilt, [index, self.int_like(first + half, index)])
        low = self.select(choices[:half], index, first)
        return self.alu(op.bcsel, [is_low, low, self.select(choices[half:], index, first + half)])

    def bitcast(self, value: Instr, shape: Shape) -> Instr:
        """The same bits in another shape."""
        old = value.shape
        if old is shape:
            return value
        packs = f"pack_{shape.bits}_{old.components}x{old.bits}"
        unpacks = f"unpack_{old.bits}_{shape.components}x{shape.bits}"
        name = packs if shape.components == 1 else unpacks if old.components == 1 else ""
        return self.emit(op.OPS.get(name, op.bitcast), [value], shape)

    def resize(self, family: dict[int, Op], value: Instr, bits: int) -> Instr:
        """Convert by `op.u2u`, `op.i2i` or `op.f2f`, unless the width is right already."""
        return value if value.shape.bits == bits else self.emit(family[bits], [value])

    # Memory

    def local(self, name: str, type: Type) -> Variable:
        variable = Variable(name, type, modes.FUNCTION_TEMP)
        self.function.locals.append(variable)
        return variable

    def _deref(self, kind: Op, type: Type, mode: Mode) -> Instr:
        instr = Instr(kind, pointer_shape(mode))
        instr.type = type
        instr.mode = mode
        return self.add(instr)

    def deref_var(self, variable: Variable) -> Instr:
        instr = self._deref(op.deref_var, variable.type, variable.mode)
        instr.var = variable
        return instr

    def deref_cast(self, address: Instr, type: Type, mode: Mode, stride: int = 0) -> Instr:
        instr = self._deref(op.deref_cast, type, mode)
        instr.a = address
        instr.arity = 1
        instr.imm = stride
        return instr

    def deref_struct(self, parent: Instr, member: int) -> Instr:
        instr = self._deref(op.deref_struct, parent.type.members[member].type, parent.mode)
        instr.a = parent
        instr.arity = 1
        instr.imm = member
        return instr

    def deref_array(self, parent: Instr, index: Instr) -> Instr:
        instr = self._deref(op.deref_array, parent.type.element, parent.mode)
        instr.a = parent
        instr.b = index
        instr.arity = 2
        return instr

    def deref_ptr_as_array(self, parent: Instr, index: Instr) -> Instr:
        instr = self._deref(op.deref_ptr_as_array, parent.type, parent.mode)
        instr.set_srcs([parent, index])
        return instr

    def deref_part(self, parent: Instr, index: int) -> Instr:
        if parent.type.kind == types.STRUCT:
            return self.deref_struct(parent, index)
        return self.deref_array(parent, self.imm_int(index))

    def load_deref(self, deref: Instr) -> Instr:
        instr = Instr(op.load_deref, deref.type.shape)
        instr.a = deref
        instr.arity = 1
        return self.add(instr)

    def store_deref(self, deref: Instr, value: Instr) -> Instr:
        instr = Instr(op.store_deref, NO_VALUE)
        instr.a = deref
        instr.b = value
        instr.arity = 2
        return self.add(instr)

    def load_var(self, variable: Variable) -> Instr:
        return self.load_deref(self.deref_var(variable))

    def store_var(self, variable: Variable, value: Instr) -> Instr:
        return self.store_deref(self.deref_var(variable), value)

    # Control flow

    def jump(self, kind: Op) -> Instr:
        return self.add(Instr(kind, NO_VALUE))

    def phi(self, sources: list[Instr]) -> Instr:
        """Add a phi, which must come before any other instruction of its block."""
        return self.emit(op.phi, sources, sources[0].shape)

    def push_if(self, condition: Instr) -> If:
        node = If(condition)
        self._push(node, node.then_list)
        return node

    def push_else(self, node: If) -> None:
        self.begin(node.else_list)

    def pop_if(self, node: If) -> None:
        self._pop(node.else_list)

    def push_loop(self) -> Loop:
        node = Loop()
        self._push(node, node.body)
        return node

    def push_continue(self, node: Loop) -> None:
        self.begin(node.continue_list)

    def pop_loop(self, node: Loop) -> None:
        self._pop(node.continue_list)

    def jump_if(self, condition: Instr, kind: Op) -> None:
        node = self.push_if(condition)
        self.jump(kind)
        self.pop_if(node)

    def _push(self, node: Node, first_list: list[Node]) -> None:
        self.nodes.append(node)
        self._enclosing.append(self.nodes)
        self.begin(first_list)

    def _pop(self, second_list: list[Node]) -> None:
        if not second_list:
            second_list.append(Block())
        self.begin(self._enclosing.pop())
