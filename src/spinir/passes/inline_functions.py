"""Replace calls by the bodies of their callees, and drop the functions that nothing reaches."""

from __future__ import annotations

from typing import final

from spinir.errors import InvalidShader, Unsupported, printable
from spinir.limits import MAX_INSTRUCTIONS, MAX_NESTING, Compiling
from spinir.nir import cfg, decorations, op, opcode, types
from spinir.nir.clone import Cloner
from spinir.nir.emitter import Emitter
from spinir.nir.ir import Block, Function, If, Instr, Node, Shader, block_at
from spinir.nir.rewrite import resolve, resolve_sources
from spinir.passes.lower_returns import lower_function_returns
from spinir.passes.lower_variable_initializers import lower_local_initializers
from spinir.passes.opt_deref import opt_deref


def inline_functions(shader: Shader, *, for_spirv: bool = False) -> bool:
    """Inline every call; with `for_spirv`, not those marked DontInline or that SPIR-V forbids."""
    if len(shader.functions) < 2:
        return False
    with Compiling():
        inliner = _Inliner(shader, for_spirv)
        inliner.run()
        if inliner.progress:
            opt_deref(shader)
    return inliner.progress


def remove_unused_functions(shader: Shader) -> bool:
    """Delete the functions that the entry point does not reach."""
    if shader.entrypoint is None:
        return False
    reached = [shader.entrypoint]
    known = set(reached)
    for function in reached:
        for instr in cfg.instructions(function):
            if instr.has_attrs and "callee" in instr.attrs and instr.callee not in known:
                known.add(instr.callee)
                reached.append(instr.callee)
    before = len(shader.functions)
    shader.functions = [function for function in shader.functions if function in known]
    return len(shader.functions) < before


@final
class _Summary:
    """A function as it would be with every call inlined."""

    def __init__(self) -> None:
        self.size = 0
        self.depth = 0
        self.halts = False
        self.is_complete = False
        self.mentions = 0  # by instructions of the shader as it stands


@final
class _Inliner:
    """Works from the callers down, so that the time is linear in the size of the result."""

    def __init__(self, shader: Shader, for_spirv: bool) -> None:
        self.shader = shader
        self.for_spirv = for_spirv
        self.summaries: dict[Function, _Summary] = {}
        self.kept = [shader.entrypoint] if shader.entrypoint else shader.functions.copy()
        self.b = Emitter(shader, self.kept[0])
        self.progress = False

    def run(self) -> None:
        size = sum([self.summary(function, 0).size for function in self.kept])
        if size > MAX_INSTRUCTIONS:
            raise Unsupported(
                f"inlining would make {size:,} instructions, and the limit is {MAX_INSTRUCTIONS:,}"
            )
        for function in self.kept:  # which grows as calls are left in place
            if function.body:
                self.b.function = function
                nodes, function.body = function.body, []
                self.b.begin(function.body)
                self.splice(nodes, [], is_copy=False, in_continue=False)
        kept = set(self.kept)
        self.progress |= len(kept) < len(self.shader.functions)
        self.shader.functions = [each for each in self.shader.functions if each in kept]

    def summary(self, function: Function, depth: int) -> _Summary:
        summary = self.summaries.get(function)
        if summary is None:
            summary = self.summaries[function] = _Summary()
            self.measure(function.body, summary, depth, 0)
            summary.is_complete = True
        elif not summary.is_complete:
            raise InvalidShader(f"function {printable(function.name)} calls itself")
        return summary

    def measure(self, nodes: list[Node], summary: _Summary, outer: int, depth: int) -> None:
        summary.depth = max(summary.depth, depth)
        for node in nodes:
            if outer + summary.depth > MAX_NESTING:
                raise Unsupported(f"calls and control flow nest more than {MAX_NESTING:,} deep")
            if isinstance(node, Block):
                summary.size += len(node.instrs) + 1
                for instr in node.instrs:
                    if instr.has_attrs and "callee" in instr.attrs:
                        callee = self.summary(instr.callee, outer + depth + 1)
                        callee.mentions += 1
                        summary.size += callee.size
                        summary.depth = max(summary.depth, depth + 1 + callee.depth)
                        summary.halts |= callee.halts
                    elif instr.op is op.halt or instr.op is op.unreachable:
                        summary.halts = True
            elif isinstance(node, If):
                self.measure(node.then_list, summary, outer, depth + 1)
                self.measure(node.else_list, summary, outer, depth + 1)
            else:
                self.measure(node.body, summary, outer, depth + 1)
                self.measure(node.continue_list, summary, outer, depth + 1)

    def splice(
        self, nodes: list[Node], args: list[Instr], is_copy: bool, in_continue: bool
    ) -> None:
        """Add these nodes at the cursor, with `args` for their parameters."""
        b = self.b
        for node in nodes:
            if isinstance(node, Block):
                for instr in node.instrs:
                    self.place(instr, args, is_copy, in_continue)
                continue
            enclosing = b.nodes
            enclosing.append(node)
            if isinstance(node, If):
                node.condition = resolve(node.condition)
                node.then_list = self.rebuilt(node.then_list, args, is_copy, in_continue)
                node.else_list = self.rebuilt(node.else_list, args, is_copy, in_continue)
            else:
                node.body = self.rebuilt(node.body, args, is_copy, in_continue)
                node.continue_list = self.rebuilt(node.continue_list, args, is_copy, True)
                for phi in block_at(node.body, 0).phis:
                    resolve_sources(phi)
            b.begin(enclosing)

    def rebuilt(
        self, nodes: list[Node], args: list[Instr], is_copy: bool, in_continue: bool
    ) -> list[Node]:
        result: list[Node] = []
        self.b.begin(result)
        self.splice(nodes, args, is_copy, in_continue)
        return result

    def place(self, instr: Instr, args: list[Instr], is_copy: bool, in_continue: bool) -> None:
        resolve_sources(instr)
        if instr.op is op.load_param and args:
            instr.forward = args[instr.imm]
        elif instr.op is op.call and self.may_inline(instr.callee, in_continue):
            self.inline(instr, is_copy, in_continue)
        else:
            self.b.instrs.append(instr)
            if instr.has_attrs and "callee" in instr.attrs and instr.callee not in self.kept:
                self.kept.append(instr.callee)

    def may_inline(self, callee: Function, in_continue: bool) -> bool:
        if not callee.body or not self.for_spirv:
            return bool(callee.body)
        if in_continue and self.summaries[callee].halts:
            return False  # a continue construct must reach its back edge
        return not decorations.has(callee.decorations, "DontInline")

    def inline(self, call: Instr, is_copy: bool, in_continue: bool) -> None:
        b, callee = self.b, call.callee
        self.progress = True
        lower_local_initializers(self.shader, callee)
        lower_function_returns(self.shader, callee)
        body, variables = callee.body, callee.locals
        # The body of a function that is called but once is moved.
        is_copy = is_copy or self.summaries[callee].mentions > 1 or callee in self.kept
        if is_copy:
            cloner = Cloner()
            variables = [cloner.variable(local) for local in variables]
            body = cloner.nodes(body)
        b.function.locals += variables
        b.take_source(call)
        if callee.return_type.kind <= types.MATRIX and call.a.op.kind == opcode.DEREF:
            # Or in a loop, the last trip's result would seem to be needed on the next.
            b.store_deref(call.a, b.undef(callee.return_type.shape))
        if block_at(body, -1).jump is None:
            self.splice(body, call.srcs, is_copy, in_continue)
        else:  # what follows the call is never run, but needs a block of its own
            always = b.push_if(b.imm_bool(True))
            self.splice(body, call.srcs, is_copy, in_continue)
            b.pop_if(always)
