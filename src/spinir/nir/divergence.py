"""Which values may differ between the invocations of a subgroup that compute them together."""

from __future__ import annotations

from typing import Final, final

from spinir.nir import ir, modes, op, opcode
from spinir.nir.aliasing import is_observable
from spinir.nir.derefs import variable_of
from spinir.nir.ir import Block, Function, If, Instr, Loop, Node
from spinir.nir.system_values import BY_BUILTIN

_ALWAYS_UNIFORM_NAMES: Final = (
    "vote_all vote_any vote_ieq vote_feq ballot read_first_invocation load_spec_const cmat_length "
    "load_workgroup_id load_num_workgroups load_workgroup_size load_base_workgroup_id "
    "load_workgroup_index load_base_global_invocation_id load_subgroup_size load_subgroup_id "
    "load_num_subgroups load_device_index"
)
_AS_UNIFORM_AS_SOURCES_NAMES: Final = (
    "deref_buffer_array_length deref_ptr_diff image_deref_size image_deref_samples "
    "image_deref_levels ballot_bitfield_extract ballot_bit_count_reduce ballot_find_lsb "
    "ballot_find_msb expect txl txf txf_ms txs query_levels texture_samples"
)
_ALWAYS_UNIFORM: Final = {op.OPS[name] for name in _ALWAYS_UNIFORM_NAMES.split()}
_AS_UNIFORM_AS_SOURCES: Final = {op.OPS[name] for name in _AS_UNIFORM_AS_SOURCES_NAMES.split()}
_COMMON_MEMORY: Final = (
    modes.UBO, modes.SSBO, modes.PUSH_CONST, modes.SHARED, modes.GLOBAL, modes.CONSTANT,
    modes.UNIFORM, modes.IMAGE, modes.TASK_PAYLOAD,
)  # fmt: skip


@final
class Divergence:
    """The analysis of one function. Its parameters are taken to diverge."""

    def __init__(self, function: Function) -> None:
        self.values: set[Instr] = set()
        self.branches: set[If] = set()
        self.left_apart: set[Loop] = set()  # loops that some invocations leave before others
        self.continued_apart: set[Loop] = set()
        self._loops: list[Loop] = []  # around the cursor
        self._home: dict[Instr, list[Loop]] = {}  # the loops around each value
        known = -1
        while known < self._count():  # what a trip finds reaches the header's phis on the next
            known = self._count()
            self._visit(function.body, phis_diverge=False, is_apart=False)

    def _count(self) -> int:
        return len(self.values) + len(self.left_apart) + len(self.continued_apart)

    def _visit(self, nodes: list[Node], phis_diverge: bool, is_apart: bool) -> None:
        """`is_apart`: under an if that diverges, within the innermost loop."""
        for node in nodes:
            if isinstance(node, Block):
                for instr in node.instrs:
                    self._visit_instr(instr, phis_diverge, is_apart)
            elif isinstance(node, If):
                phis_diverge = self._diverges_here(node.condition)
                if phis_diverge:
                    self.branches.add(node)
                for arm in ir.lists_of(node):
                    self._visit(arm, False, is_apart or phis_diverge)
            else:
                outer, self._loops = self._loops, self._loops + [node]
                self._visit(node.body, False, False)
                self._visit(node.continue_list, node in self.continued_apart, False)
                self._loops = outer
                phis_diverge = node in self.left_apart

    def _visit_instr(self, instr: Instr, phis_diverge: bool, is_apart: bool) -> None:
        self._home[instr] = self._loops
        if instr.op is op.continue_ and is_apart:
            self.continued_apart.add(self._loops[-1])
        elif instr.op is op.break_ and (is_apart or self._loops[-1] in self.continued_apart):
            self.left_apart.add(self._loops[-1])
        elif instr.shape.components and instr not in self.values:
            if (instr.op is op.phi and phis_diverge and instr.arity > 1) or self._diverges(instr):
                self.values.add(instr)

    def _diverges_here(self, value: Instr) -> bool:
        """A value from a loop also does if invocations took it out on different trips."""
        if value in self.values:
            return True
        loops = self._home.get(value, []) if value.arity else []
        return any(loop in self.left_apart and loop not in self._loops for loop in loops)

    def _diverges(self, instr: Instr) -> bool:
        kind = instr.op
        if kind in _ALWAYS_UNIFORM or (kind is op.reduce and not instr.int_attr("cluster_size")):
            return False
        if kind is op.read_invocation or kind is op.shuffle:
            return self._diverges_here(instr.a) and self._diverges_here(instr.b)
        if kind is op.load_deref:
            if instr.a.mode not in _COMMON_MEMORY and not _is_uniform_builtin(instr.a):
                return True
            if is_observable(instr):  # invocations need not read it at the same moment
                return True
        elif kind.kind in (opcode.INTRINSIC, opcode.TEX) and kind not in _AS_UNIFORM_AS_SOURCES:
            return True
        return any(self._diverges_here(source) for source in instr.srcs)


def _is_uniform_builtin(deref: Instr) -> bool:
    variable = variable_of(deref) if deref.mode is modes.SYSTEM_VALUE else None
    value = None if variable is None else BY_BUILTIN.get(variable.builtin)
    return value is not None and value.op in _ALWAYS_UNIFORM
