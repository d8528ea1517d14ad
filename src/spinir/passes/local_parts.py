"""Finds the parts of local variables that are only ever loaded and stored at fixed places."""

from __future__ import annotations

from typing import Final, final

from spinir.nir import decorations, ir, modes, op, opcode, types
from spinir.nir.builder import Builder
from spinir.nir.derefs import variable_of
from spinir.nir.ir import Block, Function, Instr, Node, Shader, Variable
from spinir.nir.rewrite import REMOVED, rewrite_function
from spinir.nir.types import Type
from spinir.passes.lower_var_copies import copy_value, count_values, take_memory_operands
from spinir.passes.lower_variable_initializers import lower_local_initializers

_MAX_SPLIT_COPY: Final = 64  # values; a longer copy keeps both sides in memory


@final
class Scope:
    """A list of nodes, while the survey is in it."""

    def __init__(self, depth: int) -> None:
        self.depth = depth
        self.is_open = True


@final
class Part:
    """A local variable, or a member or an element of one at a constant index."""

    def __init__(self, number: int, type: Type, parent: Part | None) -> None:
        self.number = number
        self.type = type
        self.parent = parent
        self.children: dict[int, Part] = {}
        self.in_memory = False  # with all below it: it is indexed by a variable, or escapes
        # The list that holds all its accesses, the first of which is a store in the list itself.
        self.home: Scope | None = None
        self.last_read = -1  # how many stores there had been by then
        self.value: Instr | None = None  # what it holds, for whichever pass is running
        self.stamp = 0


@final
class LocalParts:
    """The survey of a function. A deref of a local has its part's number in `Instr.index`.

    A deref of a component, or below an index that varies, has that of the part around it.
    """

    def __init__(self, function: Function) -> None:
        self.parts: list[Part] = []
        self.stores: list[Part] = []  # in program order; `Block.index` is where a block's start
        self.copies: list[Instr] = []
        self._whole = Scope(0)
        self._roots = {local: self._root(local) for local in function.locals}
        self._survey(function.body, self._whole)
        for part in self.parts:
            if part.parent is not None and part.parent.in_memory:
                part.in_memory = True

    def of(self, deref: Instr) -> Part | None:
        if deref.mode is not modes.FUNCTION_TEMP or deref.index < 0:
            return None
        return self.parts[deref.index]

    def child(self, parent: Part, index: int) -> Part:
        part = parent.children.get(index)
        if part is None:
            part = parent.children[index] = self._new(parent.type.part(index), parent)
            part.in_memory = parent.in_memory
        return part

    def _new(self, type: Type, parent: Part | None) -> Part:
        self.parts.append(Part(len(self.parts), type, parent))
        return self.parts[-1]

    def _root(self, local: Variable) -> Part:
        part = self._new(local.type, None)
        part.in_memory = decorations.has(local.decorations, "Volatile")
        return part

    def _survey(self, nodes: list[Node], scope: Scope) -> None:
        for node in nodes:
            if isinstance(node, Block):
                node.index = len(self.stores)
                for instr in node.instrs:
                    self._note(instr, scope)
                continue
            for inner in ir.lists_of(node):
                inner_scope = Scope(scope.depth + 1)
                self._survey(inner, inner_scope)
                inner_scope.is_open = False

    def _note(self, instr: Instr, scope: Scope) -> None:
        kind, addresses = instr.op, 0
        if kind.kind == opcode.DEREF:
            instr.index = self._place(instr) if instr.mode is modes.FUNCTION_TEMP else -1
            addresses = int(kind is op.deref_struct or kind is op.deref_array)
        elif kind is op.load_deref or kind is op.store_deref:
            self._access(instr, scope)
            addresses = 1
        elif kind is op.copy_deref:
            self._copy(instr)
            addresses = 2
        for position in range(addresses, instr.arity):
            source = instr.src(position)
            if source.op.kind == opcode.DEREF and source.mode is modes.FUNCTION_TEMP:
                variable = variable_of(source)
                if variable is not None:
                    self._roots[variable].in_memory = True

    def _place(self, deref: Instr) -> int:
        if deref.op is op.deref_var:
            return self._roots[deref.var].number
        is_step = deref.op is op.deref_struct or deref.op is op.deref_array
        parent = self.of(deref.a) if is_step else None
        if parent is None:
            return -1
        outer = deref.a.type
        if deref.op is op.deref_struct:
            return parent.number if parent.in_memory else self.child(parent, deref.imm).number
        is_fixed = deref.b.is_const and (deref.b.imm < outer.length or outer.kind == types.OPAQUE)
        if not is_fixed and (outer.kind != types.VECTOR or deref.b.is_const):
            parent.in_memory = True
        if parent.in_memory or outer.kind != types.ARRAY:
            return parent.number
        return self.child(parent, deref.b.imm).number

    def _access(self, access: Instr, scope: Scope) -> None:
        part = self.of(access.a)
        if part is None:
            return
        if access.flags & ir.VOLATILE:
            part.in_memory = True
        is_store = access.op is op.store_deref
        overwrites = is_store and access.a.type is part.type
        if not overwrites:
            part.last_read = len(self.stores)
        if is_store:
            self.stores.append(part)
        if part.home is None:
            part.home = scope if overwrites else self._whole
        elif not part.home.is_open:
            part.home = self._whole

    def _copy(self, copy: Instr) -> None:
        is_long = count_values(copy.a.type, _MAX_SPLIT_COPY) > _MAX_SPLIT_COPY
        for part in (self.of(copy.a), self.of(copy.b)):
            if part is not None and (is_long or copy.flags & ir.VOLATILE or copy.has_attrs):
                part.in_memory = True
        self.copies.append(copy)


def survey_and_split_copies(shader: Shader, function: Function) -> tuple[LocalParts, bool]:
    """Survey a function, once no copy spans parts that can leave memory. True if it changed."""
    progress = lower_local_initializers(shader, function)
    survey = LocalParts(function)
    if all(_stays(survey.of(copy.a)) and _stays(survey.of(copy.b)) for copy in survey.copies):
        return survey, progress

    def split(b: Builder, copy: Instr) -> Instr | None:
        into, out_of = survey.of(copy.a), survey.of(copy.b)
        if _stays(into) and _stays(out_of):
            return None
        _Splitting(b, survey, copy).emit(copy.a, into, copy.b, out_of)
        return REMOVED

    rewrite_function(shader, function, [op.copy_deref], split)
    return LocalParts(function), True


def _stays(part: Part | None) -> bool:
    return part is None or part.in_memory


@final
class _Splitting:
    def __init__(self, b: Builder, survey: LocalParts, copy: Instr) -> None:
        self.b = b
        self.survey = survey
        self.copy = copy

    def emit(self, target: Instr, into: Part | None, source: Instr, out_of: Part | None) -> None:
        b = self.b
        if not target.type.is_aggregate:
            copy_value(b, target, source, self.copy)
        elif _stays(into) and _stays(out_of):
            take_memory_operands(b.emit(op.copy_deref, [target, source]), self.copy)
        else:
            for index in range(target.type.length):
                self.emit(
                    b.deref_part(target, index),
                    None if into is None else self.survey.child(into, index),
                    b.deref_part(source, index),
                    None if out_of is None else self.survey.child(out_of, index),
                )
