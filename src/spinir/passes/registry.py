"""Finds passes by Mesa's names, and runs them.

A pass is `def NAME(shader, *, option: type = default) -> bool`, which says whether it changed the
shader. An option whose default is None is a number or a switch, taken from `shader.options`.
A pass with dozens of those takes `**options`, and its module lists them in `OPTIONS`.
"""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from typing import Final

from spinir.errors import Error, printable, suggestion
from spinir.limits import Compiling
from spinir.nir.ir import Shader

Pass = Callable[..., bool]

# Every pass, and its module in this package if that has another name.
PASSES: Final = {
    "algebraic": "simplify.passes",
    "constant_folding": "simplify.passes",
    "copy_prop": "simplify.passes",
    "copy_prop_vars": "simplify.passes",
    "cse": "simplify.passes",
    "dce": "",
    "dead_cf": "simplify.passes",
    "dead_write_vars": "simplify.passes",
    "divergence_analysis": "",
    "expand_like_mesa": "",
    "find_array_copies": "",
    "inline_functions": "",
    "licm": "",
    "loop_unroll": "simplify.passes",
    "lower_alu": "",
    "lower_alu_to_scalar": "",
    "lower_amd_ballot": "",
    "lower_compute_system_values": "",
    "lower_cooperative_matrix": "",
    "lower_derivatives": "",
    "lower_explicit_vertex": "",
    "lower_float_controls": "",
    "lower_float_formats": "",
    "lower_transcendentals": "",
    "lower_vector_moves": "",
    "lower_global_vars_to_local": "",
    "lower_matrices": "",
    "lower_narrow_integers": "",
    "lower_returns": "",
    "lower_subgroups": "",
    "lower_system_values": "",
    "lower_var_copies": "",
    "lower_variable_initializers": "",
    "lower_vendor_ops": "",
    "opt_deref": "",
    "opt_if": "simplify.passes",
    "optimize": "",
    "peephole_select": "simplify.passes",
    "remove_dead_variables": "",
    "remove_unused_functions": "inline_functions",
    "specialize": "",
    "split_vars": "",
    "vars_to_ssa": "",
    "zero_initialize_shared_memory": "",
}


def canonical_name(name: str) -> str:
    """The name in PASSES, whether or not the prefixes `nir_` and `opt_` are given."""
    bare = name.removeprefix("nir_").removeprefix("opt_")
    for spelling in (bare, f"opt_{bare}"):
        if spelling in PASSES:
            return spelling
    hint = suggestion(name, PASSES) or f"; the passes are {', '.join(sorted(PASSES))}"
    raise Error(f"there is no pass '{printable(name)}'{hint}")


def find_pass(name: str) -> Pass:
    name = canonical_name(name)
    function: Pass = vars(_module_of(name))[name]
    return function


def listed_options(name: str) -> list[str]:
    """Those of a pass that takes `**options`."""
    options: list[str] = vars(_module_of(name)).get("OPTIONS", [])
    return options


def _module_of(name: str) -> object:
    return import_module(f"spinir.passes.{PASSES[name] or name}")


def run_pass(shader: Shader, function: str | Pass, /, **options: object) -> bool:
    """Run a pass in place, given by name or as a function. True if it changed anything."""
    if isinstance(function, str):
        options = checked_options(function, options)
        function = find_pass(function)
    with Compiling():
        return bool(function(shader, **options))


def checked_options(name: str, options: dict[str, object]) -> dict[str, object]:
    """The options as the pass takes them. One that it lacks, or cannot take, is an Error."""
    if not options:
        return options
    from inspect import signature

    name = canonical_name(name)
    parameters = list(signature(find_pass(name)).parameters.values())[1:]
    defaults = dict.fromkeys(listed_options(name)) or {
        parameter.name: parameter.default for parameter in parameters
    }
    checked: dict[str, object] = {}
    for key, value in options.items():
        if key not in defaults:
            known = f"; it has {', '.join(defaults)}" if defaults else ", nor any other"
            hint = suggestion(key, defaults) or known
            raise Error(f"{name} has no option '{printable(key)}'{hint}")
        checked[key] = _like_default(f"the option {key} of {name}", value, defaults[key])
    return checked


def _like_default(what: str, value: object, default: object) -> object:
    if isinstance(default, bool):
        if isinstance(value, int) and value in (0, 1):
            return bool(value)
        wanted = "true or false"
    elif isinstance(default, tuple):
        if isinstance(value, (tuple, list)) and len(value) == len(default):
            return tuple([_like_default(what, each, 0) for each in value])
        wanted = f"{len(default)} numbers (on a command line, {'x'.join(['1'] * len(default))})"
    elif default is None:
        if not isinstance(value, (str, float, tuple, list)):
            return value
        wanted = "true, false or a whole number"
    elif isinstance(default, (int, str)) and not isinstance(value, type(default)):
        wanted = "a whole number" if isinstance(default, int) else "a word"
    else:
        return value
    raise Error(f"{what} must be {wanted}, not {value!r}")


def parse_passes(text: str) -> list[tuple[str, dict[str, object]]]:
    """Read `A,B:option=value:switch` into names and options for `run_pass`, all of them checked."""
    passes: list[tuple[str, dict[str, object]]] = []
    for item in text.split(","):
        settings = [part.strip() for part in item.split(":")]
        # After `B:x=1`, a comma may lead to another option as well as to another pass.
        if "=" not in settings[0] or not passes:
            passes.append((canonical_name(settings.pop(0)), {}))
        for setting in settings:
            key, equals, value = setting.partition("=")
            passes[-1][1][key.strip()] = _option_value(value.strip()) if equals else True
    return [(name, checked_options(name, options)) for name, options in passes]


def _option_value(text: str) -> object:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        if text.count("x") > 1:
            return tuple([int(part) for part in text.split("x")])
        return int(text, 0)
    except ValueError:
        return text
