"""Read from where a struct or an array was copied, in place of the local that holds the copy."""

from __future__ import annotations

from typing import Final, final

from spinir.nir import cfg, ir, modes, op, opcode, types
from spinir.nir.aliasing import is_read_only, is_volatile, may_alias
from spinir.nir.builder import Builder
from spinir.nir.derefs import is_decorated, variable_of
from spinir.nir.ir import Block, Function, Instr, Loop, Node, Shader, Variable
from spinir.nir.rewrite import REMOVED, rewrite_function
from spinir.nir.types import Type
from spinir.passes.local_parts import Scope
from spinir.passes.lower_var_copies import take_memory_operands

_MAX_WRITES_CHECKED: Final = 256


def forward_copies(shader: Shader, function: Function, only_constants: bool = False) -> bool:
    """It takes a local that is written once, whole, from memory that then stays as it is."""
    if not any(local.type.is_aggregate for local in function.locals) or not _copies(function):
        return False
    survey = _Survey()
    survey.visit(function.body, Scope(0))
    forwarded = survey.choose(only_constants)
    if not forwarded:
        return False

    def lower(b: Builder, access: Instr) -> Instr | None:
        position = access.arity - 1  # of the deref that is read
        variable = _local_of(access.src(position))
        copy = None if variable is None else forwarded.get(variable)
        if copy is not None:
            access.set_src(position, _rebased(b, access.src(position), copy.b))
            take_memory_operands(access, copy)
        if access.op is op.copy_deref and _local_of(access.a) in forwarded:
            return REMOVED
        return None if copy is None else access

    return rewrite_function(shader, function, [op.load_deref, op.copy_deref], lower)


def _copies(function: Function) -> bool:
    for block in cfg.blocks(function.body):
        for instr in block.instrs:
            if instr.op is op.copy_deref:
                return True
    return False


def _same_constant(a: Instr, b: Instr) -> bool:
    """A table that is copied to a local again changes nothing."""
    return a.op is b.op is op.deref_var and a.var is b.var and a.mode is modes.CONSTANT


def _rebased(b: Builder, deref: Instr, base: Instr) -> Instr:
    """The same steps, from another start."""
    if deref.op is op.deref_var:
        return base
    parent = _rebased(b, deref.a, base)
    is_member = deref.op is op.deref_struct
    step = b.deref_struct(parent, deref.imm) if is_member else b.deref_array(parent, deref.b)
    step.flags = parent.flags & ir.NON_UNIFORM
    return step


@final
class _Life:
    """A local's one copy, and the stretch of the log of writes over which it is read."""

    def __init__(self, copy: Instr, scope: Scope, start: int) -> None:
        self.copy = copy
        self.scope = scope
        self.start = start
        self.end = start


@final
class _Survey:
    def __init__(self) -> None:
        self.lives: dict[Variable, _Life] = {}
        self.refused: set[Variable] = set()
        self.writes: list[Instr] = []
        self.reads: list[_Life] = []

    def visit(self, nodes: list[Node], scope: Scope) -> None:
        for node in nodes:
            if isinstance(node, Block):
                for instr in node.instrs:
                    self.note(instr, scope)
                continue
            writes_before, reads_before = len(self.writes), len(self.reads)
            for inner in ir.lists_of(node):
                self.visit(inner, Scope(scope.depth + 1))
            if isinstance(node, Loop):  # a later write in the loop precedes the next trip's read
                for life in self.reads[reads_before:]:
                    if life.start <= writes_before:
                        life.end = len(self.writes)
        scope.is_open = False

    def note(self, instr: Instr, scope: Scope) -> None:
        kind = instr.op
        if kind is op.deref_struct or kind is op.deref_array:
            return
        if kind is op.load_deref:
            self.read(instr.a)
            return
        if kind is op.copy_deref:
            self.read(instr.b)
            self.writes.append(instr)
            self.write(instr, scope)
            return
        if kind.traits & opcode.REMOVABLE == 0 and kind.kind != opcode.JUMP:
            self.writes.append(instr)
        for position in range(instr.arity):
            variable = _local_of(instr.src(position))
            if variable is not None:
                self.refused.add(variable)

    def read(self, deref: Instr) -> None:
        variable = _local_of(deref)
        if variable is None:
            return
        life = self.lives.get(variable)
        if life is None or not life.scope.is_open:
            self.refused.add(variable)
            return
        life.end = len(self.writes)
        self.reads.append(life)

    def write(self, copy: Instr, scope: Scope) -> None:
        variable = _local_of(copy.a)
        if variable is None:
            return
        is_plain = not (copy.has_attrs or is_volatile(copy) or is_decorated(copy.b, "Coherent"))
        is_other = variable in self.lives and not _same_constant(
            copy.b, self.lives[variable].copy.b
        )
        if is_other or copy.a.op is not op.deref_var or not is_plain:
            self.refused.add(variable)
        self.lives.setdefault(variable, _Life(copy, scope, len(self.writes)))

    def choose(self, only_constants: bool) -> dict[Variable, Instr]:
        """From the last copy back, since forwarding to a local lengthens that local's life."""
        chosen: dict[Variable, Instr] = {}
        for variable in reversed(list(self.lives)):
            life = self.lives[variable]
            if only_constants and life.copy.b.mode is not modes.CONSTANT:
                continue
            if variable not in self.refused and self.source_lasts(life):
                chosen[variable] = life.copy
                source = _local_of(life.copy.b)
                if source is not None and source in self.lives:
                    self.lives[source].end = max(self.lives[source].end, life.end)
        return chosen

    def source_lasts(self, life: _Life) -> bool:
        source = life.copy.b
        if is_read_only(source):
            # All invocations must use one index into push constants, but need not into a copy.
            return source.mode is not modes.PUSH_CONST or not _holds_array(source.type)
        if life.end - life.start > _MAX_WRITES_CHECKED:
            return False
        for write in self.writes[life.start : life.end]:
            is_plain = write.op is op.store_deref or write.op is op.copy_deref
            if not is_plain or may_alias(write.a, source):
                return False
        return True


def _local_of(value: Instr) -> Variable | None:
    is_local = value.op.kind == opcode.DEREF and value.mode is modes.FUNCTION_TEMP
    return variable_of(value) if is_local else None


def _holds_array(type: Type) -> bool:
    if type.kind != types.STRUCT:
        return type.kind == types.ARRAY
    return any(_holds_array(member.type) for member in type.members)
