"""Prints the body of a function."""

from __future__ import annotations

from typing import Final, final

from librt.strings import StringWriter

from spinir.errors import Location
from spinir.nir import floats, ir, op, opcode, types
from spinir.nir.arithmetic import signed
from spinir.nir.cfg import Graph
from spinir.nir.decorations import Decoration
from spinir.nir.evaluate import unpack
from spinir.nir.ir import Block, Function, If, Instr, Node
from spinir.nir.text import spelling
from spinir.nir.text.names import UNKNOWN, Names, is_word, name_text, quoted
from spinir.nir.types import NO_VALUE, Shape, Type

# Without these two limits, the text would grow with the square of the depth.
_DEEPEST_INDENT: Final = 32
_LONGEST_PATH: Final = 12

_SHAPE_COLUMNS: Final = 6
_SPACES: Final = [" " * count for count in range(4 * _DEEPEST_INDENT + 32)]

# `Instr.index` of a mov, while its uses are being counted. One that stays FOLDED gets no line.
_UNUSED: Final = -1
_FOLDED: Final = -2
_SHOWN: Final = -3


@final
class Listing:
    """Writes one function after another, and `note` on a line under `subject`."""

    def __init__(
        self, names: Names, out: StringWriter, subject: Instr | If | None, note: str
    ) -> None:
        self.names = names
        self.out = out
        self.subject = subject
        self.note = note
        self.labels: list[str] = []  # "%0", "%1" and so on
        self.block_labels: list[str] = []  # " b0", " b1" and so on
        self.glosses: dict[Shape, dict[int, tuple[str, str]]] = {}
        self.graph = Graph(Function(""))
        self.successors: list[list[Block]] = []
        self.values: list[Instr] = []
        self.uses: list[str] = []  # how each value reads as a source
        self.label_columns = 0
        self.location: Location | None = None
        self.indent = ""
        self.margin = ""  # the indent, and the columns of the shape and the label

    def function(self, function: Function) -> None:
        self.graph = Graph(function)
        self.successors = self.graph.successors()
        self.location = None
        for index in range(len(self.block_labels), len(self.graph.blocks) + 1):
            self.block_labels.append(" b" + str(index))
        self.find_folded_movs()
        self.number_values()
        self.nodes(function.body, 1)
        self.out.write(f"    block b{len(self.graph.blocks)}:\n")

    # Numbering

    def find_folded_movs(self) -> None:
        graph = self.graph
        phis: list[Instr] = []
        for block in graph.blocks:
            for instr in block.instrs:
                kind = instr.op
                if kind is op.phi:
                    phis.append(instr)
                    continue
                folds = kind.kind == opcode.ALU and kind is not op.mov
                for position in range(instr.arity):
                    source = instr.src(position)
                    if source.op is op.mov and source.index != _SHOWN:
                        source.index = _FOLDED if folds else _SHOWN
                if kind is op.mov:
                    is_plain = not (instr.flags & ~ir.EXACT or instr.has_attrs or instr.arity != 1)
                    can_fold = is_plain and instr is not self.subject and not _is_identity(instr)
                    instr.index = _UNUSED if can_fold else _SHOWN
        for phi in phis:
            for position in range(phi.arity):
                phi.src(position).index = _SHOWN
        for branch in graph.branches:
            if branch is not None:
                branch.condition.index = _SHOWN

    def number_values(self) -> None:
        labels = self.labels
        values: list[Instr] = []
        uses: list[str] = []
        for block in self.graph.blocks:
            for instr in block.instrs:
                if instr.shape is NO_VALUE or (instr.op is op.mov and instr.index == _FOLDED):
                    continue
                number = instr.index = len(values)
                values.append(instr)
                if number == len(labels):
                    labels.append("%" + str(number))
                if instr.op is op.load_const and instr.shape.columns == 1:
                    uses.append(labels[number] + self.gloss(instr)[1])
                else:
                    uses.append(labels[number])
        self.values, self.uses = values, uses
        self.label_columns = len(labels[len(values) - 1]) if values else 2

    def is_numbered(self, value: Instr) -> bool:
        return 0 <= value.index < len(self.values) and self.values[value.index] is value

    def label(self, value: Instr) -> None:
        self.out.write(self.labels[value.index] if self.is_numbered(value) else "%?")

    def use(self, value: Instr) -> None:
        if self.is_numbered(value):
            self.out.write(self.uses[value.index])
        elif value.op is op.mov and value.index == _FOLDED:
            self.swizzled(value)
        else:
            self.out.write("%?")

    def gloss(self, const: Instr) -> tuple[str, str]:
        known = self.glosses.get(const.shape)
        if known is None:
            known = self.glosses[const.shape] = {}
        texts = known.get(const.imm)
        if texts is None:
            texts = known[const.imm] = _const_texts(const.shape, const.imm)
        return texts

    # Control flow

    def nodes(self, nodes: list[Node], depth: int) -> None:
        indent = _SPACES[4 * min(depth, _DEEPEST_INDENT)]
        for node in nodes:
            if isinstance(node, Block):
                self.indent = indent
                self.margin = _SPACES[len(indent) + _SHAPE_COLUMNS + self.label_columns + 3]
                self.block(node)
            elif isinstance(node, If):
                self.indented(indent, "if ")
                self.use(node.condition)
                self.open(node.control)
                if node is self.subject:
                    self.indented(indent, self.note + "\n")
                self.nodes(node.then_list, depth + 1)
                self.indented(indent, "} else {\n")
                self.nodes(node.else_list, depth + 1)
                self.indented(indent, "}\n")
            else:
                self.indented(indent, "loop")
                self.open(node.control)
                self.nodes(node.body, depth + 1)
                self.indented(indent, "} continue {\n")
                self.nodes(node.continue_list, depth + 1)
                self.indented(indent, "}\n")

    def indented(self, indent: str, text: str) -> None:
        self.out.write(indent)
        self.out.write(text)

    def open(self, control: list[Decoration] | None) -> None:
        self.out.write(self.names.bracketed(control))
        self.out.write(" {\n")

    def block(self, block: Block) -> None:
        out = self.out
        start = len(out)
        self.indented(self.indent, "block")
        out.write(self.block_labels[block.index])
        out.write(":")
        out.write(_SPACES[max(len(self.margin) - (len(out) - start), 1)])
        out.write("// preds:")
        self.block_names(self.graph.predecessors[block.index])
        start = len(out)
        for instr in block.instrs:
            if instr.op is not op.mov or instr.index != _FOLDED:
                if len(out) == start:
                    out.write("\n")
                self.instr(instr, block)
        if len(out) == start:
            out.write(", succs:")
        else:
            self.indented(self.margin, "// succs:")
        successors = self.successors[block.index]
        self.block_names(successors)
        out.write("\n" if successors else f" b{len(self.graph.blocks)}\n")

    def block_names(self, blocks: list[Block]) -> None:
        for block in blocks:
            self.out.write(self.block_labels[block.index])

    def move_to(self, location: Location | None) -> None:
        old = self.location
        self.location = location
        if location is None:
            self.out.write(f"{self.margin}loc none\n")
            return
        is_new_file = old is None or old.file.name != location.file.name
        if old is None or is_new_file or (old.line, old.column) != (location.line, location.column):
            file = quoted(location.file.name) + ":" if is_new_file else ""
            column = f":{location.column}" if location.column else ""
            self.out.write(f"{self.margin}loc {file}{location.line}{column}\n")

    # Instructions

    def instr(self, instr: Instr, block: Block) -> None:
        out, kind = self.out, instr.op.kind
        if instr.location is not self.location:
            self.move_to(instr.location)
        if instr.shape is NO_VALUE:
            out.write(self.margin)
        else:
            shape, label = self.names.shape(instr.shape), self.labels[instr.index]
            self.indented(self.indent, shape)
            out.write(
                _SPACES[max(_SHAPE_COLUMNS + self.label_columns - len(shape) - len(label), 1)]
            )
            out.write(label)
            out.write(" = ")
        shown = ""  # the const index that has a place of its own
        if kind == opcode.INTRINSIC:
            out.write("@")
        elif kind == opcode.TEX:
            result = instr.attr("dest_type")
            if isinstance(result, Type):
                shown = "dest_type"
                out.write(f"({self.names.attr(result)})")
        out.write(instr.op.name)
        if instr.flags:
            self.flags(instr.flags)
        if kind == opcode.DEREF:
            self.deref(instr)
        elif kind == opcode.INTRINSIC:
            out.write(" (")
            self.sources(instr, "")
            out.write(")")
        elif kind == opcode.LOAD_CONST:
            out.write(self.gloss(instr)[0])
        elif instr.op is op.mov and instr.arity == 1 and not _is_identity(instr):
            out.write(" ")
            self.swizzled(instr)
        elif kind == opcode.PHI:
            self.phi_sources(instr, self.graph.predecessors[block.index])
        elif kind == opcode.TEX:
            self.tex_sources(instr)
        else:
            callee = instr.attr("callee") if kind == opcode.CALL else None
            if isinstance(callee, Function):
                shown = "callee"
                out.write(" " + self.names.functions.get(callee, UNKNOWN))
            self.sources(instr, " ")
        self.indices(instr, shown)
        if kind == opcode.DEREF and instr.op is not op.deref_cast and instr.arity:
            out.write("  // &")
            self.path(instr, _LONGEST_PATH)
        out.write("\n")
        if instr is self.subject:
            out.write(f"{self.margin}{self.note}\n")

    def flags(self, flags: int) -> None:
        if flags & ir.EXACT:
            self.out.write("!")
        for name, flag in spelling.FLAG_SUFFIXES.items():
            if flags & flag:
                self.out.write("." + name)

    def sources(self, instr: Instr, lead: str) -> None:
        for position in range(instr.arity):
            self.out.write(", " if position else lead)
            self.use(instr.src(position))

    def swizzled(self, mov: Instr) -> None:
        self.use(mov.a)
        self.out.write(".")
        letters = spelling.component_letters(mov.a.shape.components)
        for index in range(mov.shape.components):
            component = mov.swizzle(index)
            self.out.write(letters[component] if component < len(letters) else UNKNOWN)

    def phi_sources(self, phi: Instr, predecessors: list[Block]) -> None:
        for position in range(phi.arity):
            name = str(predecessors[position].index) if position < len(predecessors) else UNKNOWN
            self.out.write(f", b{name}: " if position else f" b{name}: ")
            self.use(phi.src(position))

    def tex_sources(self, instr: Instr) -> None:
        tags = [name for bit, name in enumerate(op.TEX_SOURCES) if instr.imm >> bit & 1]
        for position in range(instr.arity):
            self.out.write(", " if position else " ")
            self.use(instr.src(position))
            self.out.write(f" ({tags[position] if position < len(tags) else UNKNOWN})")

    # Derefs

    def deref(self, instr: Instr) -> None:
        out, kind = self.out, instr.op
        type = self.names.type(instr.type)
        if kind is op.deref_var:
            out.write(" &")
            out.write(self.names.variables.get(instr.var, UNKNOWN))
        elif kind is op.deref_cast:
            out.write(f" ({type} *)")
            self.label(instr.a)
        elif kind is op.deref_struct:
            out.write(" &")
            self.label(instr.a)
            out.write("->")
            out.write(self.member(instr))
        else:
            out.write(" &(*" if kind is op.deref_array else " &")
            self.label(instr.a)
            out.write(")[" if kind is op.deref_array else "[")
            self.label(instr.b)
            out.write("]")
        out.write(" (")
        out.write(instr.mode.name)
        out.write(" ")
        out.write(type)
        out.write(")")

    def member(self, deref: Instr) -> str:
        parent = deref.a
        members = self.names.members.get(parent.type) if parent.op.kind == opcode.DEREF else None
        return members[deref.imm] if members is not None and deref.imm < len(members) else UNKNOWN

    def path(self, deref: Instr, steps: int) -> None:
        """Write the C expression for what a deref points at."""
        out, kind = self.out, deref.op
        if kind is op.deref_var:
            out.write(self.names.variables.get(deref.var, UNKNOWN))
        elif steps == 0 or kind.kind != opcode.DEREF:
            out.write("(*")
            self.label(deref)
            out.write(")")
        elif kind is op.deref_cast:
            out.write(f"(*({self.names.type(deref.type)} *)")
            self.label(deref.a)
            out.write(")")
        elif kind is op.deref_struct:
            self.path(deref.a, steps - 1)
            out.write(".")
            out.write(self.member(deref))
        else:
            if kind is op.deref_ptr_as_array:
                out.write("(&")
            self.path(deref.a, steps - 1)
            out.write(")[" if kind is op.deref_ptr_as_array else "[")
            if deref.b.op is op.load_const:
                out.write(str(signed(deref.b.shape.bits, deref.b.imm)))
            else:
                self.label(deref.b)
            out.write("]")

    # Const indices

    def indices(self, instr: Instr, shown: str) -> None:
        out, kind = self.out, instr.op
        if not (instr.has_attrs or instr.flags & ir.ACCESS):  # the common cases, quickly
            if kind is op.load_deref and not instr.imm:
                out.write(" (access=none)")
                return
            if kind is op.store_deref and not instr.imm and instr.arity == 2:
                out.write(" (wrmask=")
                out.write(spelling.write_mask(instr.b.shape))
                out.write(", access=none)")
                return
            if kind.kind != opcode.INTRINSIC and not _shows_imm(instr):
                return
        items = _derived_indices(instr)
        if spelling.SHOWS_ACCESS[kind.index] or instr.flags & ir.ACCESS:
            access = [name for name, flag in spelling.ACCESS_FLAGS.items() if instr.flags & flag]
            items.append(f"access={'|'.join(access) or 'none'}")
        imm_index = spelling.imm_index(kind)
        if _shows_imm(instr):
            items.append(f"{imm_index}={instr.imm}")
        if instr.has_attrs:
            for key, value in instr.attrs.items():
                if key != shown or not shown:
                    is_taken = key in ("access", imm_index) or spelling.is_derived_index(kind, key)
                    text = key if is_word(key) and not is_taken else quoted(key)
                    items.append(f"{text}={self.names.attr(value)}")
        if items or kind.kind == opcode.INTRINSIC:
            out.write(f" ({', '.join(items)})")


def _is_identity(mov: Instr) -> bool:
    components = mov.shape.components
    if components != mov.a.shape.components:
        return False
    for index in range(components):
        if mov.swizzle(index) != index:
            return False
    return True


def _shows_imm(instr: Instr) -> bool:
    kind = instr.op
    if kind is op.deref_cast or kind is op.matrix_column or kind is op.load_param:
        return True
    return kind.kind == opcode.INTRINSIC and instr.imm != 0


def _derived_indices(instr: Instr) -> list[str]:
    if instr.op is op.store_deref and instr.arity == 2:
        return [f"wrmask={spelling.write_mask(instr.b.shape)}"]
    if spelling.is_image_op(instr.op) and instr.arity and instr.a.op.kind == opcode.DEREF:
        if instr.a.type.kind in (types.IMAGE, types.SAMPLED_IMAGE):
            info = instr.a.type.image
            format = "none" if info.format == "Unknown" else name_text(info.format)
            return [
                f"image_dim={info.dim}{'-MSAA' if info.multisampled else ''}",
                f"image_array={'true' if info.arrayed else 'false'}",
                f"format={format}",
            ]
    return []


def _const_texts(shape: Shape, packed: int) -> tuple[str, str]:
    """How a load_const reads where it is defined, and what is added where it is used."""
    bits, parts = shape.bits, unpack(shape, packed)
    if bits <= 1:
        words = f" ({', '.join(['true' if part else 'false' for part in parts])})"
        return words, words
    full = ", ".join(["0x" + hex(part)[2:].zfill(bits // 4) for part in parts])
    brief = f" ({', '.join([hex(part) for part in parts])})"
    if max(parts) <= 9:
        return f" ({full})", brief
    # Values have no type, so the reading is a guess, as in Mesa.
    numbers = [floats.to_float(bits, part) for part in parts] if bits >= 16 else []
    if numbers and all(number == 0.0 or 1e-4 < abs(number) < 1e9 for number in numbers):
        reading = ", ".join([f"{number:f}" for number in numbers])
    else:
        reading = ", ".join([str(signed(bits, part)) for part in parts])
    return (f" ({full} = {reading})" if len(parts) == 1 else f" ({full}) = ({reading})"), brief
