"""Builds every check into a program, in one walk, and says what the result must be given to run."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from spinir.backends.prepare import prepare
from spinir.nir import op, opcode
from spinir.nir.builder import Builder
from spinir.nir.ir import Block, If, Instr, Loop, Node
from spinir.passes import synthetic
from spinir.passes.lower_matrices import lower_matrices
from spinir.passes.lower_subgroups import lower_to_primitives
from spinir.passes.vars_to_ssa import vars_to_ssa
from spinir.runtime.program import Place, Program, place_of
from spinir.sanitizer.arrangement import Arrangement, Placement, fixes_quads
from spinir.sanitizer.checks import BarrierCheck, Check, Origin
from spinir.sanitizer.instrument.bounds import Bounds
from spinir.sanitizer.instrument.clocks import DEVICE, WORKGROUP, reach_of
from spinir.sanitizer.instrument.floats import check_finite, narrowest_sum
from spinir.sanitizer.instrument.frame import Frame
from spinir.sanitizer.instrument.races import Races
from spinir.sanitizer.instrument.survey import Access, Authored, Memory, Overlap, Survey
from spinir.sanitizer.instrument.taints import Taints, mark_private_reads


class Options(NamedTuple):
    robust: bool = False
    non_finite: bool = False
    arrangement: Arrangement = Arrangement()


@dataclass
class Instrumented:
    """The program needs zeroed buffers at the places below, its log, and its settings."""

    program: Program
    placement: Placement
    checks: list[Check]
    origins: list[Origin]
    memories: list[Memory]
    narrowest_sum: int  # the bits of the narrowest floats that it adds
    tables: dict[Place, Place]  # with a row for each buffer of the second place
    shadows: dict[Place, tuple[Memory, int]]  # with so many bytes for each cell of a memory
    published: dict[
        Place, tuple[int, bool]
    ]  # with so many words, and if that is for each workgroup


def instrument(program: Program, overlaps: tuple[Overlap, ...], options: Options) -> Instrumented:
    """It uses the program up."""
    shader, authored = program.shader, Authored(program)
    prepare(program)
    placement = Placement(program, options.arrangement)
    placement.rewrite_ids()
    # The device will prepare it again, and must not shuffle the ids a second time.
    shader.execution_modes = [mode for mode in shader.execution_modes if not fixes_quads(mode)]
    lower_to_primitives(shader, program.subgroup_size)
    marks = mark_private_reads(shader.main, authored)
    vars_to_ssa(shader)
    lower_matrices(shader)

    survey = Survey(program, authored, overlaps)
    b = Builder(shader, shader.main)
    shader.main.body = []
    b.begin(shader.main.body)
    walk = _Walk(Frame(b, program), survey, marks, options)
    walk.visit(survey.body)
    walk.taints.close_phis()

    clocks = walk.races.clocks
    return Instrumented(
        Program(shader, program.subgroup_size),
        placement,
        walk.frame.checks,
        walk.taints.origins,
        survey.memories,
        narrowest_sum(survey.instrs),
        {place_of(table): place for place, table in walk.bounds.tables.items()},
        {
            place_of(shadow): (memory, shadow.type.members[0].type.stride)
            for shadow, memory in walk.races.shadows.items()
        },
        {place_of(v): (clocks.row_words, c.reach == DEVICE) for c, v in clocks.published.items()},
    )


class _Walk:
    def __init__(
        self, frame: Frame, survey: Survey, marks: dict[Instr, str], options: Options
    ) -> None:
        self.frame = frame
        self.b = frame.b
        self.survey = survey
        self.options = options
        self.bounds = Bounds(frame, survey, options.robust)
        self.races = Races(frame, survey)
        self.taints = Taints(frame, survey, marks)
        self.passes = {
            instr: frame.local("passes", frame.zero)
            for instr in survey.instrs
            if instr.op is op.barrier and reach_of(instr, "execution_scope") >= WORKGROUP
        }

    def visit(self, nodes: list[Node]) -> None:
        """Build these nodes again at the cursor, with their checks."""
        b = self.b
        for node in nodes:
            if isinstance(node, Block):
                phis = node.phis
                b.instrs += phis
                self.taints.phis(phis)
                for instr in node.instrs[len(phis) :]:
                    b.take_source(instr)
                    self._instr(instr)
            elif isinstance(node, If):
                self.taints.branch(node)
                branch = b.push_if(node.condition)
                self.visit(node.then_list)
                b.push_else(branch)
                self.visit(node.else_list)
                b.pop_if(branch)
            else:
                self._loop(node)

    def _loop(self, node: Loop) -> None:
        """A request to unroll is left behind: with the checks, the body is many times as large."""
        loop = self.b.push_loop()
        self.visit(node.body)
        self.b.push_continue(loop)
        self.visit(node.continue_list)
        self.b.pop_loop(loop)

    def _instr(self, instr: Instr) -> None:
        kind, authored = instr.op, self.survey.authored
        if instr in self.survey.accesses:
            self._access(self.survey.accesses[instr])
        elif kind is op.barrier and authored.wrote(instr):
            self._barrier(instr)
        else:
            self.b.instrs.append(instr)
            self.taints.follow(instr)
            if kind is op.vector_extract or kind is op.vector_insert:
                self.bounds.check_component(instr)
            elif self.options.non_finite and kind.kind in (opcode.ALU, opcode.INTRINSIC):
                if instr.word not in authored.image_words:
                    check_finite(self.frame, instr)

    def _access(self, access: Access) -> None:
        self.taints.access(access)
        if access.is_users:
            self.races.access(access, self.bounds.check(access))
            return
        if access.place[0] == synthetic.TABLE_SET:
            self.bounds.check_image_element(access)
        self.b.instrs.append(access.instr)

    def _barrier(self, instr: Instr) -> None:
        """Count who comes to a workgroup barrier. Our devices open it for whoever has."""
        b, frame = self.b, self.frame
        if instr not in self.passes:
            self.races.clocks.barrier(instr)
            return
        arrivals = frame.item(frame.shared_words("arrivals", 1), frame.zero)
        frame.atomic("iadd", arrivals, b.imm_int(1))
        self.races.clocks.barrier(instr)
        frame.fence()
        everyone, before = b.imm_int(frame.program.invocations), b.load_var(self.passes[instr])
        b.store_var(self.passes[instr], b.iadd(before, everyone))
        arrived = b.isub(b.load_deref(arrivals), before)  # more, if some have come round again
        with frame.only_if(b.ilt(arrived, everyone)):
            frame.report(BarrierCheck(instr), arrived)
