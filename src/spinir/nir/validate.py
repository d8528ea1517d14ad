"""Checks that a shader keeps the rules of NIR, on which every pass and back end relies."""

from __future__ import annotations

from typing import final

from spinir.errors import InvalidShader, printable
from spinir.limits import MAX_NESTING, Compiling
from spinir.nir import constants, modes, op, opcode, types
from spinir.nir.cfg import Graph
from spinir.nir.instr_rules import InstrRules
from spinir.nir.ir import Block, Function, If, Instr, Node, Shader, Variable
from spinir.nir.text.names import name_text, type_text
from spinir.nir.text.printer import print_excerpt
from spinir.nir.types import NO_VALUE, same_shape


@final
class Fault:
    """A broken rule, and what breaks it."""

    def __init__(
        self, message: str, subject: Instr | If | Variable | Function | None = None
    ) -> None:
        self.message = message
        self.subject = subject
        self.function: Function | None = None


def validate(shader: Shader) -> None:
    """Raise InvalidShader, with the listing around the fault, unless the shader is valid NIR."""
    fault = find_fault(shader)
    if fault is None:
        return
    place = "" if fault.function is None else f" in function {printable(fault.function.name)}"
    report = f"error: invalid NIR{place}: {fault.message}"
    subject = fault.subject
    if isinstance(subject, (Instr, If)):
        try:
            report += "\n" + print_excerpt(shader, subject, fault.message)
        except (AttributeError, IndexError):
            report += "\n  note: the shader is too broken to be listed"
    if isinstance(subject, Instr) and subject.location is not None:
        report += f"\n  note: from {subject.location}"
    raise InvalidShader(report)


def find_fault(shader: Shader) -> Fault | None:
    """The first fault. Looking for it overwrites the scratch `index` fields."""
    with Compiling():
        fault = _shader_fault(shader)
        if fault is not None:
            return fault
        rules = InstrRules(shader)
        for function in shader.functions:
            rules.enter(function)
            fault = _declaration_fault(function) or _Body(function, rules).fault()
            if fault is not None:
                fault.function = function
                return fault
        return _recursion_fault(shader, rules.callees)


def _shader_fault(shader: Shader) -> Fault | None:
    entrypoint = shader.entrypoint
    if entrypoint is None:
        if shader.stage is not modes.LIBRARY:
            return Fault(f"a {shader.stage.name} shader needs an entry point")
    elif entrypoint not in shader.functions or not entrypoint.body:
        return Fault("the entry point is not among the functions with a body", entrypoint)
    elif entrypoint.params and shader.stage is not modes.KERNEL:
        return Fault("only a kernel's entry point has parameters", entrypoint)
    if len(set(shader.functions)) != len(shader.functions):
        return Fault("a function is listed twice")
    if len(shader.workgroup_size) not in (0, 3):
        return Fault(f"the workgroup size has {len(shader.workgroup_size)} numbers, not 3")
    for size in shader.workgroup_size:
        if size.type.kind != types.SCALAR or not size.type.base & types.ANY_INT:
            return Fault(f"the workgroup size is made of integers, not {type_text(size.type)}")
    for constant in shader.spec_constants:
        if constant.kind != constants.SPEC:
            return Fault("one of the specialisation constants cannot be set")
    return _variables_fault(shader.variables, False)


def _declaration_fault(function: Function) -> Fault | None:
    result = function.return_type
    if result.kind != types.VOID and not function.params:
        return Fault("a function with a result takes a pointer to it as parameter 0", function)
    return _variables_fault(function.locals, True)


def _variables_fault(variables: list[Variable], are_local: bool) -> Fault | None:
    seen: set[Variable] = set()
    for variable in variables:
        problem, initializer = "", variable.initializer
        if variable in seen:
            problem = "is declared twice"
        elif (variable.mode is modes.FUNCTION_TEMP) != are_local:
            where = "in a function" if are_local else "outside a function"
            problem = f"has the mode {variable.mode.name}, but is declared {where}"
        elif variable.type.kind == types.VOID:
            problem = "is of type void"
        elif initializer is not None and not types.matches(initializer.type, variable.type):
            wanted, given = type_text(variable.type), type_text(initializer.type)
            problem = f"is of type {wanted}, but its initialiser is of type {given}"
        if problem:
            return Fault(f"the variable {name_text(variable.name)} {problem}", variable)
        seen.add(variable)
    return None


def _recursion_fault(shader: Shader, callees: dict[Function, list[Function]]) -> Fault | None:
    """Walk the call graph, which may be too deep to recurse into. Empties `callees`."""
    for root in shader.functions:
        path, on_path = [root], {root}
        while path:
            if not callees[path[-1]]:
                on_path.remove(path.pop())
                continue
            callee = callees[path[-1]].pop()
            if callee in on_path:
                return Fault(f"the function {name_text(callee.name)} is recursive", callee)
            path.append(callee)
            on_path.add(callee)
    return None


def _tree_problem(nodes: list[Node], depth: int) -> str:
    if depth > MAX_NESTING:
        return f"control flow nests more than {MAX_NESTING} deep"
    for position, node in enumerate(nodes):
        if isinstance(node, Block) == (position % 2 == 1):
            return "blocks must take turns with ifs and loops, starting with a block"
        problem = ""
        if isinstance(node, If):
            problem = _tree_problem(node.then_list, depth + 1)
            problem = problem or _tree_problem(node.else_list, depth + 1)
        elif not isinstance(node, Block):
            problem = _tree_problem(node.body, depth + 1)
            problem = problem or _tree_problem(node.continue_list, depth + 1)
        if problem:
            return problem
    return "" if len(nodes) % 2 == 1 else "a list of nodes must end with a block"


@final
class _Body:
    """The rules of control flow and of SSA form. Instructions are numbered in program order."""

    graph: Graph

    def __init__(self, function: Function, rules: InstrRules) -> None:
        self.function = function
        self.rules = rules
        self.instrs: list[Instr] = []
        self.homes: list[int] = []  # the block of each instruction
        self.ends: list[int] = []  # the number that follows each block's last instruction

    def fault(self) -> Fault | None:
        if not self.function.body:
            return None
        problem = _tree_problem(self.function.body, 0)
        if problem:
            return Fault(problem, self.function)
        self.graph = Graph(self.function)
        for number, block in enumerate(self.graph.blocks):
            if block.index != number:
                return Fault("a block is listed twice", self.function)
            for instr in block.instrs:
                if self.is_listed(instr):
                    return Fault("this instruction is listed twice", instr)
                instr.index = len(self.instrs)
                self.instrs.append(instr)
                self.homes.append(number)
            self.ends.append(len(self.instrs))
        return self.nodes_fault(self.function.body, False, False)

    def is_listed(self, instr: Instr) -> bool:
        return 0 <= instr.index < len(self.instrs) and self.instrs[instr.index] is instr

    def nodes_fault(self, nodes: list[Node], can_break: bool, can_continue: bool) -> Fault | None:
        block = 0
        for node in nodes:
            if isinstance(node, Block):
                block = node.index
                fault = self.block_fault(node) or _jump_fault(node.jump, can_break, can_continue)
            elif isinstance(node, If):
                fault = (
                    self.condition_fault(node, block)
                    or self.nodes_fault(node.then_list, can_break, can_continue)
                    or self.nodes_fault(node.else_list, can_break, can_continue)
                )
            else:
                fault = self.nodes_fault(node.body, True, True)
                fault = fault or self.nodes_fault(node.continue_list, True, False)
            if fault is not None:
                return fault
        return None

    def condition_fault(self, node: If, block: int) -> Fault | None:
        problem = self.use_problem(node.condition, block, self.ends[block])
        if not problem and node.condition.shape is not types.SHAPE_1:
            problem = f"must be a boolean scalar, but is {node.condition.shape!r}"
        return Fault(f"the condition {problem}", node) if problem else None

    def block_fault(self, block: Block) -> Fault | None:
        number, phis_may_come = block.index, True
        for instr in block.instrs:
            if instr.forward is not None:
                return Fault("this instruction has been replaced, but is still listed", instr)
            if instr.op is op.phi:
                if not phis_may_come:
                    return Fault("a phi must come before the rest of its block", instr)
                problem = self.phi_problem(instr, self.graph.predecessors[number])
            else:
                phis_may_come = False
                if instr.op.kind == opcode.JUMP and instr.index + 1 != self.ends[number]:
                    return Fault("a jump must end its block", instr)
                for position in range(instr.arity):
                    problem = self.use_problem(instr.src(position), number, instr.index)
                    if problem:
                        return Fault(f"source {position} {problem}", instr)
                problem = self.rules.problem(instr)
            if problem:
                return Fault(problem, instr)
        return None

    def phi_problem(self, phi: Instr, predecessors: list[Block]) -> str:
        if phi.shape is NO_VALUE:
            return "a phi needs a result"
        if phi.arity != len(predecessors):
            count = len(predecessors)
            return f"a phi needs a source for each of {count} predecessors, but has {phi.arity}"
        for position, predecessor in enumerate(predecessors):
            source = phi.src(position)
            problem = self.use_problem(source, predecessor.index, self.ends[predecessor.index])
            if not problem and not same_shape(source.shape, phi.shape):
                problem = f"is {source.shape!r}, but the phi is {phi.shape!r}"
            if problem:
                return f"the source from b{predecessor.index} {problem}"
        return ""

    def use_problem(self, value: Instr, block: int, before: int) -> str:
        if not self.is_listed(value):
            state = "that is not in this function" if value.forward is None else "since replaced"
            return f"is a {value.op.name} {state}"
        if value.shape is NO_VALUE:
            return f"is a {value.op.name}, which has no result"
        if value.index >= before:
            return "is used before it is defined"
        home = self.homes[value.index]
        if home != block and not self.graph.dominates(home, block):
            return f"is defined in b{home}, which does not dominate b{block}"
        return ""


def _jump_fault(jump: Instr | None, can_break: bool, can_continue: bool) -> Fault | None:
    if jump is not None and jump.op is op.break_ and not can_break:
        return Fault("a break must be in a loop", jump)
    if jump is not None and jump.op is op.continue_ and not can_continue:
        return Fault("a continue must be in the body of a loop", jump)
    return None
