"""Reads NIR text: the header and the declarations here, and the instructions through `Bodies`."""

from __future__ import annotations

from typing import Final, final

from spinir.errors import Unsupported
from spinir.limits import Compiling
from spinir.nir import constants, modes
from spinir.nir.constants import Constant
from spinir.nir.ir import Function, Shader, Variable
from spinir.nir.text import spelling
from spinir.nir.text.bodies import Bodies
from spinir.nir.text.terms import Terms
from spinir.nir.text.tokens import END, Tokens, is_name, shown
from spinir.nir.text.variables import read_variable
from spinir.nir.validate import find_fault

_HEADER_FIELDS: Final = [
    *("shader", "format", "name", "workgroup-size", "execution-modes", "spirv-version"),
    *("capabilities", "extensions", "memory-model", "options", "dropped-debug-info"),
    "spec-constants",
]
_FIRST_WORDS: Final = ("decl_", "impl ", "loop {", "loop [", "block b", "@", "coopmat<")


def looks_like_nir(text: str) -> bool:
    """Whether the first line that says anything is NIR, and not SPIR-V assembly or GLSL."""
    text, start = text.removeprefix("\ufeff").replace("\r", "\n"), 0
    while start < len(text):
        end = text.find("\n", start) + 1 or len(text)
        line = " ".join(text[start : min(end, start + 1000)].split())
        if line and not line.startswith("//"):
            shape, _, rest = line.partition(" ")
            is_value = shape.replace("x", "").isdigit() and rest.startswith("%")
            key, colon, _ = line.partition(":")
            return (
                is_value or line.startswith(_FIRST_WORDS) or bool(colon and key in _HEADER_FIELDS)
            )
        start = end
    return False


def parse(text: str) -> Shader:
    """The shader that NIR text describes, validated, and with nothing folded."""
    with Compiling():
        return _Parser(Tokens(text)).read()


@final
class _Parser:
    def __init__(self, tokens: Tokens) -> None:
        self.tokens = tokens
        self.terms = Terms(tokens)
        self.bodies = Bodies(self.terms)
        self.shader = Shader(modes.COMPUTE, "main")
        self.declared: set[Function] = set()
        self.bare_locals: dict[str, Variable] = {}  # of a `main` that no `impl` encloses

    def read(self) -> Shader:
        tokens, shader = self.tokens, self.shader
        fields = self.find_header_fields()
        self.announce()
        while tokens.next != END:
            self.statement()
            tokens.skip_lines()
        # Hand-written text gets what any compute shader has. Printed text says all itself.
        is_printed = "format" in fields
        shader.spec_constants = self.terms.spec_constants
        shader.capabilities = [] if is_printed else ["Shader"]
        for key, position in fields.items():
            tokens.seek(position)
            self.header_field(key)
        if not is_printed and not shader.workgroup_size and shader.stage is modes.COMPUTE:
            shader.workgroup_size = [constants.uint(1) for _ in range(3)]
        if shader.entrypoint is None and shader.stage is not modes.LIBRARY:
            shader.entrypoint = self.terms.functions.get("main")
        self.validate()
        return shader

    def validate(self) -> None:
        fault = find_fault(self.shader)
        if fault is not None:
            subjects, position = self.bodies.subjects, 0
            if fault.subject in subjects:
                position = self.bodies.positions[subjects.index(fault.subject)]
            raise self.tokens.error(fault.message, position)

    # The header. Its fields are read last, since they may name constants.

    def find_header_fields(self) -> dict[str, int]:
        tokens = self.tokens
        fields: dict[str, int] = {}
        tokens.skip_lines()
        while is_name(tokens.next) and tokens.ahead(1) in (":", "-"):
            start = tokens.position
            tokens.skip_to(":", ":")
            key = "".join(tokens.all[start : tokens.position])
            if key not in _HEADER_FIELDS or key in fields:
                problem = "is given twice" if key in fields else "is unknown"
                raise tokens.error(f"the header field {shown(key)} {problem}", start)
            tokens.expect(":")
            fields[key] = tokens.position
            if key == "format":
                self.check_format()
            tokens.skip_to("\n", "\n")
            tokens.skip_lines()
        return fields

    def check_format(self) -> None:
        version, known = self.tokens.natural("a format version"), spelling.FORMAT_VERSION
        if version > known:
            raise Unsupported(
                f"error: this NIR text has format {version}, and needs a newer spinir than this"
                f" one, which reads up to format {known}"
            )
        self.tokens.end_line()

    def header_field(self, key: str) -> None:
        tokens, shader = self.tokens, self.shader
        if key == "shader":
            stage = modes.stage_named(tokens.next.removeprefix(spelling.STAGE_PREFIX))
            if stage is None:
                stages = [spelling.STAGE_PREFIX + name.upper() for name in modes.STAGES]
                raise tokens.unknown("a stage", stages)
            shader.stage = stage
            tokens.take()
            tokens.expect("\n")
        elif key == "name":
            shader.name = tokens.name("the entry point's name")
            tokens.expect("\n")
        elif key == "workgroup-size":
            shader.workgroup_size = self.constants(True)
        elif key == "spec-constants":
            shader.spec_constants = self.constants(False)
        elif key == "execution-modes":
            shader.execution_modes = self.terms.decorations("\n")
        elif key == "spirv-version":
            major, _, minor = tokens.next.partition(".")
            if major != "1" or not (minor.isdigit() and len(minor) <= 2):
                raise tokens.expected("a version, such as 1.3")
            shader.spirv_version = 0x10000 | int(minor) << 8
            tokens.take()
            tokens.expect("\n")
        elif key == "capabilities":
            shader.capabilities = self.names()
        elif key == "extensions":
            shader.extensions = self.names()
        elif key == "dropped-debug-info":
            shader.dropped_debug_info = self.names()
        elif key == "memory-model":
            shader.addressing_model = tokens.name("an addressing model")
            tokens.expect(",")
            shader.memory_model = tokens.name("a memory model")
            tokens.expect("\n")
        elif key == "options":
            while tokens.more("\n", not shader.options):
                name = tokens.name("an option")
                value = self.terms.operand() if tokens.accept("=") else True
                if not isinstance(value, int):
                    raise tokens.error_before("an option is true, false or a whole number")
                shader.options[name] = value

    def names(self) -> list[str]:
        names: list[str] = []
        while self.tokens.more("\n", not names):
            names.append(self.tokens.name("a name"))
        return names

    def constants(self, are_integers: bool) -> list[Constant]:
        found: list[Constant] = []
        while self.tokens.more("\n", not found):
            found.append(self.terms.integer_constant() if are_integers else self.terms.named())
        return found

    # Declarations

    def announce(self) -> None:
        """Make every struct and function, empty, so that they can be named before they come."""
        tokens = self.tokens
        start = position = tokens.position
        while tokens.all[position] != END:
            keyword = tokens.all[position]
            if keyword == "decl_type":
                tokens.seek(position + 1)
                self.terms.announce_struct()
            elif keyword == "decl_function" or keyword == "impl":
                tokens.seek(position + 1)
                self.function_named(tokens.name_token("the function's name"))
            position = tokens.all.index("\n", position) + 1
        tokens.seek(start)

    def function_named(self, token: str) -> Function:
        functions = self.terms.functions
        if token not in functions:
            function = functions[token] = Function(self.tokens.decode(token))
            self.shader.functions.append(function)
            self.bodies.remember(function, max(self.tokens.position - 1, 0))
        return functions[token]

    def statement(self) -> None:
        tokens, bodies = self.tokens, self.bodies
        if tokens.accept("decl_type"):
            self.terms.declare_struct()
        elif tokens.accept("decl_const"):
            self.terms.declare_constant()
        elif tokens.accept("decl_var"):
            self.outer_variable()
        elif tokens.accept("decl_function"):
            self.declare_function()
            return
        elif tokens.accept("impl"):
            self.impl()
        elif tokens.next == "}":
            raise tokens.error("this brace closes nothing", tokens.position)
        else:
            main = self.function_named("main")
            if main.body:
                raise tokens.expected("a declaration, as main has its body already")
            bodies.locals = self.bare_locals
            main.locals += self.bare_locals.values()
            bodies.body(main)
            return
        tokens.expect("\n")

    def variable(self, scope: dict[str, Variable]) -> Variable:
        start = self.tokens.position - 1
        variable = read_variable(self.terms, scope)
        self.bodies.remember(variable, start)
        return variable

    def outer_variable(self) -> None:
        globals = self.bodies.globals
        variable = self.variable(globals)
        if variable.mode is modes.FUNCTION_TEMP:
            self.bare_locals.update([globals.popitem()])
        else:
            self.shader.variables.append(variable)

    def declare_function(self) -> None:
        tokens = self.tokens
        start, function = tokens.position, self.terms.function()
        if function in self.declared:
            raise tokens.error_before("this function is declared twice")
        self.declared.add(function)
        count = -1
        while tokens.accept("("):
            if tokens.accept("entrypoint"):
                if self.shader.entrypoint is not None:
                    raise tokens.error_before("a shader has one entry point")
                self.shader.entrypoint = function
            else:
                count = tokens.natural("the number of parameters")
                tokens.expect("params")
            tokens.expect(")")
        if tokens.accept("returns"):
            function.return_type = self.terms.type()
        function.decorations = self.terms.bracketed()
        function.params = self.variable_lines("decl_param", {})
        if count >= 0 and count != len(function.params):
            message = f"{len(function.params)} decl_param lines follow, not {count}"
            raise tokens.error(message, start)

    def variable_lines(self, keyword: str, scope: dict[str, Variable]) -> list[Variable]:
        variables: list[Variable] = []
        self.tokens.skip_lines()
        while self.tokens.accept(keyword):
            variables.append(self.variable(scope))
            self.tokens.end_line()
            self.tokens.skip_lines()
        return variables

    def impl(self) -> None:
        tokens, function = self.tokens, self.terms.function()
        if function.body:
            raise tokens.error_before("this function has a body already")
        tokens.expect("{")
        self.bodies.locals = {}
        function.locals = self.variable_lines("decl_var", self.bodies.locals)
        self.bodies.body(function)
        tokens.expect("}")
