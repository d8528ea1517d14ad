"""Reads what `listing` prints: the blocks and instructions of a function."""

from __future__ import annotations

from typing import Final, final

from spinir.errors import Location, SourceFile
from spinir.limits import MAX_NESTING
from spinir.nir import ir, op, opcode, types
from spinir.nir.cfg import Graph
from spinir.nir.derefs import set_tex_sources
from spinir.nir.evaluate import pack
from spinir.nir.instr_rules import is_indexable
from spinir.nir.ir import Attrs, Block, Function, If, Instr, Loop, Node, Variable
from spinir.nir.text import spelling
from spinir.nir.text.names import Scope, type_text
from spinir.nir.text.terms import Terms
from spinir.nir.text.tokens import END, is_name, is_number, shown
from spinir.nir.types import NO_VALUE, Shape, Type, shape_of

_SHAPES: Final = {repr(type.shape): type.shape for type in types.NUMERIC_TYPES.values()}


@final
class Bodies:
    """Reads one function after another, and remembers where each instruction stood."""

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self.tokens = terms.tokens
        self.globals: dict[str, Variable] = {}
        self.locals: dict[str, Variable] = {}
        self.subjects: list[object] = []  # all that the validator may blame,
        self.positions: list[int] = []  # and the first token of each
        self._files: dict[str, SourceFile] = {}
        self._members: dict[Type, dict[str, int]] = {}
        self._values: dict[str, Instr] = {}
        self._labels: dict[str, Block] = {}
        self._phis: list[tuple[Instr, Block, int]] = []
        self._block = Block()
        self._location: Location | None = None

    def remember(self, subject: object, position: int) -> None:
        self.subjects.append(subject)
        self.positions.append(position)

    def body(self, function: Function) -> None:
        """Read up to a closing brace, a declaration or the end of the text."""
        self._values, self._labels, self._phis, self._location = {}, {}, [], None
        function.body = self._nodes(0)
        if not self._phis:
            return
        # A phi may name values and blocks that come after it.
        end, graph = self.tokens.position, Graph(function)
        labels = self._labels or {f"b{block.index}": block for block in graph.blocks}
        for phi, block, position in self._phis:
            self.tokens.seek(position)
            self._phi_sources(phi, graph.predecessors[block.index], labels)
        self.tokens.seek(end)

    # Control flow

    def _nodes(self, depth: int) -> list[Node]:
        tokens = self.tokens
        if depth > MAX_NESTING:
            raise tokens.error_before(f"control flow nests more than {MAX_NESTING} deep")
        self._block = Block()
        nodes: list[Node] = [self._block]
        is_fresh = True
        while True:
            tokens.skip_lines()
            token = tokens.next
            if token == "}" or token == END or token in spelling.DECLARATIONS:
                return nodes
            if token == "if" or token == "loop":
                nodes.append(self._if(depth + 1) if token == "if" else self._loop(depth + 1))
                self._block = Block()
                nodes.append(self._block)
                is_fresh = True
            elif token == "block":
                self._label(is_fresh, depth == 0)
                is_fresh = False
            elif tokens.accept("loc"):
                self._move()
            else:
                self._instr()
                is_fresh = False

    def _label(self, is_fresh: bool, is_outermost: bool) -> None:
        tokens = self.tokens
        start = tokens.position
        tokens.take()
        label = tokens.name_token("the block's name")
        if label in self._labels:
            raise tokens.error_before(f"there are two blocks {shown(label)}")
        tokens.expect(":")
        tokens.skip_lines()
        if is_fresh:
            self._labels[label] = self._block
        elif not is_outermost or tokens.next not in ("}", END):  # Mesa's empty end block
            raise tokens.error("an if or a loop must stand between two blocks", start)

    def _braced(self, depth: int) -> list[Node]:
        self.tokens.expect("{")
        nodes = self._nodes(depth)
        self.tokens.expect("}")
        return nodes

    def _second_list(self, keyword: str, depth: int) -> list[Node]:
        self.tokens.skip_lines()
        if self.tokens.next == keyword and self.tokens.ahead(1) == "{":
            self.tokens.take()
            return self._braced(depth)
        return [Block()]

    def _if(self, depth: int) -> If:
        start = self.tokens.position
        self.tokens.take()
        node = If(self._source())
        self.remember(node, start)
        node.control = self.terms.bracketed() or None
        node.then_list = self._braced(depth)
        node.else_list = self._second_list("else", depth)
        return node

    def _loop(self, depth: int) -> Loop:
        self.tokens.take()
        node = Loop()
        node.control = self.terms.bracketed() or None
        node.body = self._braced(depth)
        node.continue_list = self._second_list("continue", depth)
        return node

    def _move(self) -> None:
        tokens, old = self.tokens, self._location
        self._location = None
        if not tokens.accept("none"):
            if old is None or is_name(tokens.next):
                name = tokens.name("a file's name")
                file = self._files.setdefault(name, SourceFile(name))
                tokens.expect(":")
            else:
                file = old.file
            line = tokens.natural("a line")
            column = tokens.natural("a column") if tokens.accept(":") else 0
            self._location = Location(file, line, column)
        tokens.end_line()

    # Sources

    def _value(self) -> Instr:
        tokens = self.tokens
        value = self._values.get(tokens.next)
        if value is None:
            if tokens.next.startswith("%"):
                raise tokens.error(f"{shown(tokens.next)} is not defined here", tokens.position)
            raise tokens.expected("a value, such as %0")
        tokens.take()
        if tokens.next == "(":
            first = tokens.ahead(1)
            if is_number(first) or (first in ("true", "false") and tokens.ahead(2) != "="):
                tokens.skip_to(")", ")")
                tokens.expect(")")
        return value

    def _source(self) -> Instr:
        value = self._value()
        if self.tokens.next != ".":
            return value
        mov = Instr(op.mov, NO_VALUE)
        mov.shape = self._swizzle(mov, value)
        return self._add(mov, self.tokens.position - 1)

    def _swizzle(self, mov: Instr, value: Instr) -> Shape:
        """Give a mov its source and its swizzle, and return the shape that these make."""
        tokens, source = self.tokens, value.shape
        mov.add_src(value)
        letters = spelling.component_letters(source.components)[: source.components]
        picked = tokens.name_token("a swizzle") if tokens.accept(".") else letters
        components = [letters.find(letter) for letter in picked]
        if -1 in components or (len(picked) != 1 and len(picked) not in types.VECTOR_SIZES):
            raise tokens.error_before(f"{shown(picked)} is no swizzle of {source!r}")
        mov.imm = pack(4, components)
        return shape_of(source.bits, len(components))

    def _sources(self, instr: Instr) -> None:
        if self.tokens.next.startswith("%"):
            instr.add_src(self._source())
            while self.tokens.accept(","):
                instr.add_src(self._source())

    def _phi_sources(self, phi: Instr, predecessors: list[Block], labels: dict[str, Block]) -> None:
        tokens = self.tokens
        start = tokens.position
        wanted = set(predecessors)
        sources: dict[Block, Instr] = {}
        while not tokens.at_line_end() and tokens.next != "(":
            if sources:
                tokens.expect(",")
            block = predecessors[len(sources)] if len(sources) < len(predecessors) else None
            position = tokens.position
            if is_name(tokens.next):
                block = labels.get(tokens.take())
                tokens.expect(":")
            if block is None or block not in wanted or block in sources:
                raise tokens.error("the block has no such predecessor left", position)
            sources[block] = self._value()
        if len(sources) != len(predecessors):
            raise tokens.error(f"a phi here needs {len(predecessors)} sources", start - 1)
        phi.set_srcs([sources[block] for block in predecessors])
        self._indices(phi)
        tokens.end_line()

    def _tex_sources(self, instr: Instr) -> None:
        tokens = self.tokens
        sources: dict[str, Instr] = {}
        while not sources or tokens.accept(","):
            value = self._source()
            tokens.expect("(")
            if tokens.next not in op.TEX_SOURCES or tokens.next in sources:
                raise tokens.unknown("a new kind of texture source", op.TEX_SOURCES)
            sources[tokens.take()] = value
            tokens.expect(")")
        set_tex_sources(instr, sources)

    # Instructions

    def _add(self, instr: Instr, position: int) -> Instr:
        instr.location = self._location
        self._block.instrs.append(instr)
        self.remember(instr, position)
        return instr

    def _instr(self) -> None:
        tokens = self.tokens
        shape, label = self._shape(), ""
        if shape is not NO_VALUE:
            label = tokens.next
            if not label.startswith("%") or label == "%":
                raise tokens.expected("a name for the value, such as %0")
            if tokens.take() in self._values:
                raise tokens.error_before(f"{shown(label)} is defined twice")
            tokens.expect("=")
        start = tokens.position
        instr = self._head(shape)
        if instr.op is op.phi:
            self._phis.append((instr, self._block, tokens.position))
            tokens.skip_to("}", "}")
        else:
            self._operands(instr)
            self._indices(instr)
            tokens.end_line()
        self._add(instr, start)
        if label:
            self._values[label] = instr

    def _shape(self) -> Shape:
        tokens = self.tokens
        shape = _SHAPES.get(tokens.next)
        if shape is not None:
            tokens.take()
            return shape
        if tokens.next in types.OPAQUE_TYPES:
            return self.terms.type().shape
        if is_number(tokens.next) or tokens.next.startswith("%"):
            raise tokens.expected("a shape, such as 32 or 32x4")
        return NO_VALUE

    def _head(self, shape: Shape) -> Instr:
        """Read the op with its flags."""
        tokens = self.tokens
        attrs: Attrs = {}
        if tokens.accept("("):
            attrs["dest_type"] = self.terms.attr()
            tokens.expect(")")
        tokens.accept("@")
        kind = op.OPS.get(tokens.next)
        if kind is None:
            raise tokens.unknown("an instruction", op.OPS)
        tokens.take()
        if shape is NO_VALUE and kind.result is not None:
            raise tokens.error_before(f"{kind.name} has a result: begin with, say, 32 %0 =")
        instr = Instr(kind, shape)
        instr.set_attrs(attrs)
        if tokens.accept("!"):
            instr.flags |= ir.EXACT
        while tokens.accept("."):
            if tokens.next not in spelling.FLAG_SUFFIXES:
                raise tokens.unknown("a flag", spelling.FLAG_SUFFIXES)
            instr.flags |= spelling.FLAG_SUFFIXES[tokens.take()]
        return instr

    def _operands(self, instr: Instr) -> None:
        tokens, kind = self.tokens, instr.op.kind
        if kind == opcode.DEREF:
            self._deref(instr)
        elif kind == opcode.INTRINSIC:
            if tokens.next == "(" and not is_name(tokens.ahead(1)):
                tokens.take()
                while tokens.more(")", instr.arity == 0):
                    instr.add_src(self._source())
        elif kind == opcode.LOAD_CONST:
            self._const(instr)
        elif kind == opcode.TEX:
            self._tex_sources(instr)
        elif instr.op is op.mov:
            shape = self._swizzle(instr, self._value())
            if shape is not instr.shape:
                raise tokens.error_before(f"this makes {shape!r}, not {instr.shape!r}")
        else:
            if kind == opcode.CALL:
                instr.set_attrs({"callee": self.terms.function()})
            self._sources(instr)

    def _const(self, instr: Instr) -> None:
        tokens, shape = self.tokens, instr.shape
        if shape.opaque is not None:
            raise tokens.error_before("an opaque constant needs @load_spec_const")
        base = types.ANY_INT | types.FLOAT if shape.bits >= 16 else types.ANY_INT
        parts: list[int] = []
        tokens.expect("(")
        while tokens.more(")", not parts):
            parts.append(self.terms.bits(base, shape.bits))
            if tokens.accept("="):
                tokens.skip_to(",", ")")
        count = shape.components * shape.columns
        if len(parts) != count:
            raise tokens.error_before(f"{shape!r} has {count} components, not {len(parts)}")
        if tokens.accept("="):
            tokens.skip_to(")", ")")
            tokens.expect(")")
        instr.imm = pack(shape.bits, parts)

    def _indices(self, instr: Instr) -> None:
        tokens, kind = self.tokens, instr.op
        if not tokens.accept("("):
            return
        attrs: Attrs = {}
        is_first = True
        while tokens.more(")", is_first):
            is_first = False
            token = tokens.name_token("the name of a const index")
            key = tokens.decode(token)
            tokens.expect("=")
            if token == "access":
                self._access(instr)
            elif token == "wrmask":
                written = instr.src(instr.arity - 1) if instr.arity else instr
                if tokens.take() != spelling.write_mask(written.shape):
                    raise tokens.error_before("a store writes every component of its value")
            elif spelling.is_derived_index(kind, token):
                tokens.skip_to(",", ")")
            elif token == spelling.imm_index(kind):
                instr.imm = tokens.natural(token)
            else:
                attrs[key] = self.terms.attr()
        instr.set_attrs(attrs)

    def _access(self, instr: Instr) -> None:
        tokens = self.tokens
        if tokens.accept("none"):
            return
        while True:
            if tokens.next not in spelling.ACCESS_FLAGS:
                raise tokens.unknown("an access flag", spelling.ACCESS_FLAGS)
            instr.flags |= spelling.ACCESS_FLAGS[tokens.take()]
            if not tokens.accept("|"):
                return

    # Derefs

    def _deref(self, deref: Instr) -> None:
        tokens, terms = self.tokens, self.terms
        if deref.op is op.deref_cast:
            tokens.expect("(")
            deref.type = terms.type()
            tokens.expect("*")
            tokens.expect(")")
            deref.add_src(self._source())
        else:
            tokens.expect("&")
            if deref.op is op.deref_var:
                self._variable(deref)
            else:
                self._step(deref)
            if tokens.next != "(" or tokens.ahead(2) == "=":
                return
        tokens.expect("(")
        deref.mode = terms.mode()
        deref.type = terms.type()
        tokens.expect(")")

    def _variable(self, deref: Instr) -> None:
        tokens = self.tokens
        variable = self.locals.get(tokens.next) or self.globals.get(tokens.next)
        if variable is None:
            raise tokens.unknown("a declared variable", [*self.locals, *self.globals])
        tokens.take()
        deref.var, deref.type, deref.mode = variable, variable.type, variable.mode

    def _step(self, deref: Instr) -> None:
        tokens, kind = self.tokens, deref.op
        if kind is op.deref_array:
            tokens.expect("(")
            tokens.expect("*")
        parent = self._value()
        if parent.op.kind != opcode.DEREF:
            raise tokens.error_before(f"this is a {parent.op.name}, and no deref")
        deref.add_src(parent)
        deref.mode = parent.mode
        type = parent.type
        if kind is op.deref_struct:
            tokens.expect("->")
            deref.imm = self._member(type)
            type = type.members[deref.imm].type
        else:
            if kind is op.deref_array:
                if not is_indexable(type):
                    raise tokens.error_before(f"{type_text(type)} cannot be indexed")
                tokens.expect(")")
                type = type.element
            tokens.expect("[")
            deref.add_src(self._index())
            tokens.expect("]")
        deref.type = type

    def _index(self) -> Instr:
        if not is_number(self.tokens.next):
            return self._source()
        index = Instr(op.load_const, types.SHAPE_32)
        index.imm = self.terms.bits(types.INT, 32)
        return self._add(index, self.tokens.position - 1)

    def _member(self, struct: Type) -> int:
        members = self._members.get(struct)
        if members is None:
            scope = Scope()
            fields = struct.members if struct.kind == types.STRUCT else []
            members = {scope.name(field.name): index for index, field in enumerate(fields)}
            self._members[struct] = members
        if self.tokens.next not in members:
            raise self.tokens.unknown(f"a member of {type_text(struct)}", members)
        return members[self.tokens.take()]
