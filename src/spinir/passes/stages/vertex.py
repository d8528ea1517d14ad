"""Run a vertex shader once for each row of its inputs."""

from typing import final

from spinir.nir import modes, op
from spinir.nir.builder import Builder
from spinir.nir.ir import Instr, Shader
from spinir.nir.opcode import Op
from spinir.nir.rewrite import rewrite
from spinir.passes.stages.attributes import array_steps
from spinir.passes.stages.stage import ROWS, SYSTEM_INPUTS, VIEW_INDEX, Stage


def lower_vertex_stage(shader: Shader, given: frozenset[str]) -> None:
    stage = Stage(shader, given)
    b = stage.prologue
    b.jump_if(b.uge(stage.row, stage.parameter(b, ROWS)), op.halt)
    ops = [op.load_deref, op.store_deref, op.load_view_index, op.load_instance_id, *SYSTEM_INPUTS]
    rewrite(shader, ops, _Vertex(stage).lower)
    stage.finish()


@final
class _Vertex:
    def __init__(self, stage: Stage) -> None:
        self.stage = stage

    def lower(self, b: Builder, instr: Instr) -> Instr | None:
        stage = self.stage
        if instr.op is op.load_view_index:
            return stage.parameter(b, VIEW_INDEX)
        if instr.op is op.load_instance_id:
            index = self.system_value(b, op.load_instance_index)
            return b.isub(index, self.system_value(b, op.load_base_instance))
        if instr.op in SYSTEM_INPUTS:
            return self.system_value(b, instr.op)
        if instr.a.mode is modes.SHADER_IN:
            return stage.read(
                b, stage.attributes.reached_by(instr.a), stage.row, array_steps(instr.a)
            )
        return stage.access_output(b, instr) if instr.a.mode is modes.SHADER_OUT else None

    def system_value(self, b: Builder, load: Op) -> Instr:
        stage, input = self.stage, SYSTEM_INPUTS[load]
        if input.name in stage.given:
            return stage.read(b, input, stage.row, [])
        if load is op.load_vertex_id:
            return b.iadd(stage.row, self.system_value(b, op.load_first_vertex))
        if load is op.load_instance_index:
            return self.system_value(b, op.load_base_instance)
        return stage.default(b, input)
