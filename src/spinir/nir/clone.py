"""Deep copies of shaders and of lists of nodes. Types and constants are immutable, and shared."""

from __future__ import annotations

from typing import final

from spinir.limits import Compiling
from spinir.nir import op
from spinir.nir.ir import Block, Function, If, Instr, Loop, Node, Shader, Variable, block_at


@final
class Cloner:
    """Copies nodes. Whatever the three maps do not mention stands for itself in the copy."""

    def __init__(self) -> None:
        self.values: dict[Instr, Instr] = {}
        self.variables: dict[Variable, Variable] = {}
        self.functions: dict[Function, Function] = {}

    def value(self, original: Instr) -> Instr:
        return self.values.get(original, original)

    def variable(self, original: Variable) -> Variable:
        twin = Variable(original.name, original.type, original.mode)
        twin.decorations = original.decorations.copy()
        twin.initializer = original.initializer
        self.variables[original] = twin
        return twin

    def nodes(self, originals: list[Node]) -> list[Node]:
        copies: list[Node] = []
        for node in originals:
            if isinstance(node, Block):
                block = Block()
                block.instrs = [self._instr(instr) for instr in node.instrs]
                copies.append(block)
            elif isinstance(node, If):
                copies.append(self._if(node))
            else:
                copies.append(self._loop(node))
        return copies

    def _instr(self, original: Instr) -> Instr:
        twin = original.copy()
        for position in range(twin.arity):
            twin.set_src(position, self.value(twin.src(position)))
        if twin.op is op.deref_var:
            twin.var = self.variables.get(twin.var, twin.var)
        elif twin.has_attrs and "callee" in twin.attrs:
            twin.set_attrs({"callee": self.functions.get(twin.callee, twin.callee)})
        self.values[original] = twin
        return twin

    def _if(self, original: If) -> If:
        twin = If(self.value(original.condition))
        twin.control = original.control
        twin.then_list = self.nodes(original.then_list)
        twin.else_list = self.nodes(original.else_list)
        return twin

    def _loop(self, original: Loop) -> Loop:
        twin = Loop()
        twin.control = original.control
        twin.body = self.nodes(original.body)
        twin.continue_list = self.nodes(original.continue_list)
        for phi in block_at(original.body, 0).phis:
            if phi.arity > 1:
                self.values[phi].b = self.value(phi.b)
        return twin


def clone_shader(shader: Shader) -> Shader:
    """A shader that passes can change without touching this one."""
    cloner = Cloner()
    twin = Shader(shader.stage, shader.name)
    twin.variables = [cloner.variable(variable) for variable in shader.variables]
    twin.functions = [Function(function.name) for function in shader.functions]
    cloner.functions = dict(zip(shader.functions, twin.functions, strict=True))
    with Compiling():
        for original, function in cloner.functions.items():
            function.params = [cloner.variable(param) for param in original.params]
            function.locals = [cloner.variable(local) for local in original.locals]
            function.return_type = original.return_type
            function.decorations = original.decorations.copy()
            function.body = cloner.nodes(original.body)
    if shader.entrypoint is not None:
        twin.entrypoint = cloner.functions[shader.entrypoint]
    twin.spec_constants = shader.spec_constants.copy()
    twin.workgroup_size = shader.workgroup_size.copy()
    twin.execution_modes = shader.execution_modes.copy()
    twin.spirv_version = shader.spirv_version
    twin.capabilities = shader.capabilities.copy()
    twin.extensions = shader.extensions.copy()
    twin.addressing_model = shader.addressing_model
    twin.memory_model = shader.memory_model
    twin.options = shader.options.copy()
    twin.dropped_debug_info = shader.dropped_debug_info.copy()
    return twin
