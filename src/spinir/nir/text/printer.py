"""Prints a shader: its header and declarations here, its instructions through `Listing`."""

from __future__ import annotations

from typing import final

from librt.strings import StringWriter

from spinir.limits import Compiling
from spinir.nir import decorations as deco
from spinir.nir import modes, system_values, types
from spinir.nir.decorations import Decoration
from spinir.nir.ir import Function, If, Instr, Shader, Variable
from spinir.nir.text import spelling
from spinir.nir.text.listing import Listing
from spinir.nir.text.names import Names, Scope, name_text


def print_shader(shader: Shader) -> str:
    """The text that `parse` reads back. Printing overwrites the scratch `index` fields."""
    with Compiling():
        return _Printer(shader, None, "").text()


def print_excerpt(shader: Shader, subject: Instr | If, note: str, context: int = 5) -> str:
    """The lines around an instruction or an `if`, with a note under it."""
    mark = "\0"  # no listing holds one, since names are escaped
    with Compiling():
        before, found, after = _Printer(shader, subject, mark).text().partition(mark)
    if not found:
        return ""
    lines = before.rsplit("\n", context + 2)[-context - 2 :]
    lines[-1] += f"^^^ {note}"
    return "\n".join(lines + after.split("\n", context + 1)[1 : context + 1]).rstrip()


@final
class _Printer:
    def __init__(self, shader: Shader, subject: Instr | If | None, note: str) -> None:
        self.shader = shader
        self.names = Names()
        self.out = StringWriter()
        self.listing = Listing(self.names, self.out, subject, note)

    def text(self) -> str:
        shader, names = self.shader, self.names
        for constant in shader.spec_constants:
            names.constant(constant)
        header = self.header()
        function_scope, globals = Scope(), Scope()
        for function in shader.functions:
            names.functions[function] = function_scope.name(function.name)
        for variable in shader.variables:
            self.variable("decl_var", variable, globals)
        for function in shader.functions:
            self.function(function, globals)
        declarations = names.declarations()
        if names.spec_constants != shader.spec_constants:
            settable = ", ".join([names.constant(each) for each in shader.spec_constants])
            header += f"spec-constants: {settable}".rstrip() + "\n"
        return "".join([header, declarations, self.out.getvalue()])

    def header(self) -> str:
        shader, names = self.shader, self.names
        sizes = [names.constant(size, types.UINT_TYPE) for size in shader.workgroup_size]
        options = [f"{name_text(key)}={int(value)}" for key, value in shader.options.items()]
        fields = [
            ("shader", spelling.STAGE_PREFIX + shader.stage.name.upper()),
            ("format", str(spelling.FORMAT_VERSION)),
            ("name", name_text(shader.name)),
            ("workgroup-size", ", ".join(sizes)),
            ("execution-modes", names.decorations(shader.execution_modes)),
            ("spirv-version", f"{shader.spirv_version >> 16}.{shader.spirv_version >> 8 & 255}"),
            ("capabilities", _listed(shader.capabilities)),
            ("extensions", _listed(shader.extensions)),
            ("memory-model", _listed([shader.addressing_model, shader.memory_model])),
            ("options", ", ".join(options)),
            ("dropped-debug-info", _listed(shader.dropped_debug_info)),
        ]
        return "".join([f"{key}: {value}\n" for key, value in fields if value])

    def function(self, function: Function, globals: Scope) -> None:
        out, names = self.out, self.names
        name = names.functions[function]
        out.write(f"decl_function {name} ({len(function.params)} params)")
        if function is self.shader.entrypoint:
            out.write(" (entrypoint)")
        if function.return_type.kind != types.VOID:
            out.write(f" returns {names.type(function.return_type)}")
        out.write(names.bracketed(function.decorations) + "\n")
        scope = Scope()
        for param in function.params:
            self.variable("    decl_param", param, scope)
        if function.body:
            out.write(f"\nimpl {name} {{\n")
            scope = Scope(globals)
            for variable in function.locals:
                self.variable("    decl_var", variable, scope)
            self.listing.function(function)
            out.write("}\n\n")

    def variable(self, keyword: str, variable: Variable, scope: Scope) -> None:
        names = self.names
        name = names.variables[variable] = scope.name(variable.name)
        rest = variable.decorations.copy()  # those that Mesa's fields have not yet said
        words = [keyword, *_take_words(rest, spelling.QUALIFIERS)]
        if variable.mode is not modes.FUNCTION_TEMP:
            words.append(variable.mode.name)
        words += _take_words(rest, spelling.INTERPOLATIONS) or [spelling.NO_INTERPOLATION]
        words += _take_words(rest, spelling.MEMORY_QUALIFIERS) or ["none"]
        words += [names.type(variable.type), name]
        place = self.take_place(variable, rest) if rest else ""
        line = " ".join(words) + place + names.bracketed(rest)
        if variable.initializer is not None:
            line += " = " + names.constant(variable.initializer, variable.type)
        self.out.write(line + "\n")

    def take_place(self, variable: Variable, rest: list[Decoration]) -> str:
        """Mesa's `(location, driver location, binding)`, with the descriptor set in the middle."""
        builtin, mode = variable.builtin, variable.mode
        value = system_values.of(builtin, self.shader.options)
        if mode is modes.SYSTEM_VALUE and value is not None:
            if value.builtin == builtin:
                _take(rest, "BuiltIn")
            return f" ({value.name})"
        if builtin in spelling.BUILTIN_SLOTS:
            _take(rest, "BuiltIn")
            return f" ({spelling.BUILTIN_SLOTS[builtin]}, 0, 0)"
        if (mode is modes.SHADER_IN or mode is modes.SHADER_OUT) and variable.location >= 0:
            _take(rest, "Location")
            slot = spelling.numbered_slot(variable, self.shader.stage)
            return f" ({slot}{variable.location}{_take_components(variable, rest)}, 0, 0)"
        if variable.binding >= 0 and deco.has(rest, "DescriptorSet"):
            _take(rest, "DescriptorSet")
            _take(rest, "Binding")
            return f" (~0, {variable.descriptor_set}, {variable.binding})"
        return ""


def _listed(words: list[str]) -> str:
    return ", ".join([name_text(word) for word in words])


def _take(decorations: list[Decoration], name: str) -> bool:
    found = deco.find(decorations, name)
    if found is not None:
        decorations.remove(found)
    return found is not None


def _take_words(decorations: list[Decoration], table: dict[str, str]) -> list[str]:
    if not decorations:
        return []
    return [word for word, name in table.items() if _take(decorations, name)]


def _take_components(variable: Variable, rest: list[Decoration]) -> str:
    type = variable.type.without_arrays()
    first = deco.number(rest, "Component", 0)
    end = first + type.shape.components
    if type.kind > types.MATRIX or end > 4:
        return ""
    if first:
        _take(rest, "Component")
    return "." + "xyzw"[first:end]
