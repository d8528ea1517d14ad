"""The whole optimiser: inline, promote, simplify in one walk, and sweep."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, final

from spinir.limits import Compiling
from spinir.nir.ir import Function, Shader
from spinir.passes.dce import eliminate
from spinir.passes.find_array_copies import merge_element_copies
from spinir.passes.forward_copies import forward_copies
from spinir.passes.inline_functions import inline_functions, remove_unused_functions
from spinir.passes.licm import hoist_invariants
from spinir.passes.lower_alu_to_scalar import scalarize
from spinir.passes.lower_global_vars_to_local import lower_global_vars_to_local
from spinir.passes.lower_var_copies import lower_var_copies
from spinir.passes.opt_deref import fold_casts
from spinir.passes.remove_dead_variables import remove_unnamed_variables
from spinir.passes.simplify import settings as parts
from spinir.passes.simplify.settings import Settings
from spinir.passes.simplify.walk import Walk
from spinir.passes.vars_to_ssa import promote_locals

_MAX_WALKS: Final = 4  # one is usual: another needs indices that became constant, or the like


def optimize(
    shader: Shader,
    *,
    max_trips: int = 0,
    max_size: int = 1024,
    select_limit: int = 8,
    licm: bool = False,
    scalarize: bool = False,
    reassociate: bool = False,
    reduce_strength: bool = False,
    fast_math: bool = False,
    executable: bool = False,
    after_each: Callable[[str], object] | None = None,
) -> bool:
    """Make a shader smaller and faster in place, with the same results and the same interface.

    Loops marked Unroll are unrolled, and so are others of up to `max_trips` trips that come to
    at most `max_size` instructions. `executable` says that the shader is for one of our own
    devices, which have every width and survive any division and index, and not for SPIR-V.
    `after_each` is called with the name of each step that has changed something.
    """
    rules = parts.extra_rules(reassociate, reduce_strength, fast_math)
    settings = Settings(shader, parts.STANDARD | rules, any_width=executable)
    settings.unroll_trips, settings.unroll_size = max_trips, max_size
    settings.select_limit = select_limit
    settings.unrolls_plain_loops_only = max_trips == 0
    if not executable:
        settings.nested_breaks = 2  # with more, the switch that SPIR-V has for it is shorter
    pipeline = _Pipeline(shader, settings, after_each)
    pipeline.hoists, pipeline.scalarizes, pipeline.is_executable = licm, scalarize, executable
    with Compiling():
        pipeline.run()
    return pipeline.progress


@final
class _Pipeline:
    def __init__(
        self, shader: Shader, settings: Settings, after_each: Callable[[str], object] | None
    ) -> None:
        self.shader = shader
        self.settings = settings
        self.after_each = after_each
        self.hoists = False
        self.scalarizes = False
        self.is_executable = False
        self.progress = False

    def did(self, step: str, progress: bool) -> bool:
        self.progress |= progress
        if progress and self.after_each is not None:
            self.after_each(step)
        return progress

    def run(self) -> None:
        shader = self.shader
        self.did("inline_functions", inline_functions(shader, for_spirv=not self.is_executable))
        self.did("lower_global_vars_to_local", lower_global_vars_to_local(shader))
        for function in shader.functions:
            if function.body:
                self.optimize_function(function)
        if len(shader.functions) > 1:
            self.did("remove_unused_functions", remove_unused_functions(shader))
        self.did("remove_dead_variables", remove_unnamed_variables(shader, interface=False))

    def optimize_function(self, function: Function) -> None:
        self.did("find_array_copies", merge_element_copies(function))
        self.did("copy_prop_vars", forward_copies(self.shader, function))
        if self.is_executable:  # our devices have no copy_deref
            self.did("lower_var_copies", lower_var_copies(self.shader))
        self.promote(function)
        for walks_left in reversed(range(_MAX_WALKS)):
            if self.scalarizes:
                self.did("lower_alu_to_scalar", scalarize(self.shader, function))
            walk = self.simplify(function)
            goes_on = walk.learnt_late
            if walk.may_fix_derefs and walks_left > 0:
                goes_on |= self.did("opt_deref", fold_casts(function))
                goes_on |= self.promote(function)
            if not goes_on:
                break
        if self.hoists and self.did("licm", hoist_invariants(function, self.is_executable)):
            self.simplify(function)

    def promote(self, function: Function) -> bool:
        promoted = self.did("vars_to_ssa", promote_locals(self.shader, function))
        if promoted and self.did("opt_deref", fold_casts(function)):  # a local held a pointer
            self.did("vars_to_ssa", promote_locals(self.shader, function))
        return promoted

    def simplify(self, function: Function) -> Walk:
        walk = Walk(function, self.settings)
        progress = walk.run()
        swept = eliminate(self.shader, function, stores=True, control_flow=True)
        self.did("simplify", progress or swept)
        return walk
