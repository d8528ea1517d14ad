"""Whole functions. One that several shaders have alike is written once."""

from __future__ import annotations

from typing import final

from spinir.nir import cfg, op, opcode
from spinir.nir.constants import Constant
from spinir.nir.ir import Attr, Block, Function, If, Instr, Node, Variable
from spinir.nir.types import Type
from spinir.spirv import grammar
from spinir.spirv import opcodes as spv
from spinir.writer import body, builtins, calls, declare, decorate
from spinir.writer.flow import Flow
from spinir.writer.output import Output
from spinir.writer.section import Section
from spinir.writer.variables import Globals
from spinir.writer.writer import Signature, Writer


@final
class Functions:
    def __init__(self, out: Output) -> None:
        self.out = out
        self.signatures: dict[Function, Signature] = {}
        self.imported: list[Section] = []  # SPIR-V wants those without a body first
        self.defined: list[Section] = []
        self._entry_prologue = Section()
        self._shared: dict[object, Signature] = {}

    def add_shader(self, globals: Globals) -> None:
        self.signatures = {}
        fresh: list[Function] = []
        for function in globals.shader.functions:
            self._declare(globals, function, fresh)
        for function in fresh:
            self._write(globals, function)
        if globals.shader.entrypoint is not None:
            globals.claim_unused(self._entry_prologue)

    def _declare(self, globals: Globals, function: Function, fresh: list[Function]) -> None:
        if function in self.signatures:
            return
        key: object = None
        # Execution modes belong to a function, so entry points share none.
        if self.out.shares and function is not globals.shader.entrypoint:
            for instr in cfg.instructions(function):
                if instr.attr("callee") is not None:
                    self._declare(globals, instr.callee, fresh)
            key = _Fingerprint(globals, self.signatures, function).key()
            if key in self._shared:
                self.signatures[function] = self._shared[key]
                return
        self.signatures[function] = self._shared[key] = calls.signature(self.out, function)
        fresh.append(function)

    def _write(self, globals: Globals, function: Function) -> None:
        out, signature, head = self.out, self.signatures[function], Section()
        control = 0
        for decoration in function.decorations:
            hint = grammar.enumerant_named("FunctionControl", decoration.name)
            if hint is None:
                decorate.apply(out, signature.id, decoration)
            else:
                control |= hint.value
        out.name(signature.id, function.name)
        type = declare.function_type(out, signature.result, signature.parameters)
        head.put(spv.OpFunction, signature.result.id, signature.id, control, type)
        parameters = calls.declare_parameters(out, function, signature)
        for parameter in parameters:
            head.put(spv.OpFunctionParameter, parameter.type.id, parameter.id)
        if not function.body:
            head.put(spv.OpFunctionEnd)
            self.imported.append(head)
            return
        label = out.new_id()
        head.put(spv.OpLabel, label)
        w = Writer(globals, self.signatures, function, body.write)
        calls.receive(w, parameters)
        Flow(w, label).run()
        w.code.put(spv.OpFunctionEnd)
        if function is globals.shader.entrypoint:
            self._entry_prologue = w.variables
        self.defined += [head, w.variables, w.code]


@final
class _Fingerprint:
    """All that decides how a function is written, with ids for what lies outside it."""

    def __init__(
        self, globals: Globals, signatures: dict[Function, Signature], function: Function
    ) -> None:
        self.out = globals.out
        self.globals = globals
        self.signatures = signatures
        self.function = function
        self.locals = {variable: index for index, variable in enumerate(function.locals)}
        self.facts: list[object] = []

    def key(self) -> object:
        function = self.function
        for index, instr in enumerate(cfg.instructions(function)):
            instr.index = index
        self.facts += [function.name, self.attr(function.return_type), len(function.params)]
        self.facts.append(decorate.key(self.out, function.decorations))
        self.facts += [self.variable(variable) for variable in function.params + function.locals]
        self.nodes(function.body)
        return tuple(self.facts)

    def variable(self, variable: Variable) -> object:
        initializer = variable.initializer
        return (
            variable.name,
            self.attr(variable.type),
            decorate.key(self.out, variable.decorations),
            None if initializer is None else self.attr(initializer),
        )

    def attr(self, value: Attr) -> object:
        if isinstance(value, Type):
            return declare.type(self.out, value)
        if isinstance(value, Constant):
            return (declare.constant(self.out, value, declare.type(self.out, value.type)),)
        return self.signatures[value] if isinstance(value, Function) else value

    def nodes(self, nodes: list[Node]) -> None:
        self.facts.append(len(nodes))
        for node in nodes:
            if isinstance(node, Block):
                self.facts.append(tuple([self.instr(instr) for instr in node.instrs]))
                continue
            self.facts.append(decorate.key(self.out, node.control or []))
            if isinstance(node, If):
                self.facts.append(("if", node.condition.index))
                self.nodes(node.then_list)
                self.nodes(node.else_list)
            else:
                self.nodes(node.body)
                self.nodes(node.continue_list)

    def instr(self, instr: Instr) -> object:
        shape, kind = instr.shape, instr.op
        facts: list[object] = [kind, instr.imm, instr.flags, str(instr.location)]
        facts.append(shape if shape.opaque is None else self.attr(shape.opaque))
        facts += [source.index for source in instr.srcs]
        if instr.has_attrs:
            facts += [(name, self.attr(value)) for name, value in instr.attrs.items()]
        if kind is op.deref_var:
            local = self.locals.get(instr.var, -1)
            facts.append((local,) if local >= 0 else self.globals.use(instr.var).id)
        elif kind.kind == opcode.DEREF:
            facts += [instr.mode, self.attr(instr.type)]
        elif kind in builtins.LOADS:
            facts.append(self.globals)  # each shader has its own inputs
        return tuple(facts)
