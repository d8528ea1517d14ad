"""Mesa's passes, each as the one walk with some of its parts switched on."""

from spinir.nir.ir import Shader
from spinir.passes.dce import eliminate
from spinir.passes.forward_copies import forward_copies
from spinir.passes.simplify import settings as parts
from spinir.passes.simplify.settings import Settings
from spinir.passes.simplify.walk import Walk


def _walk(shader: Shader, settings: Settings) -> bool:
    progress = False
    for function in shader.functions:
        if function.body:
            progress |= Walk(function, settings).run()
    return progress


def _sweep(shader: Shader, stores: bool = False, control_flow: bool = False) -> bool:
    progress = False
    for function in shader.functions:
        progress |= eliminate(shader, function, stores=stores, control_flow=control_flow)
    return progress


def copy_prop(shader: Shader) -> bool:
    """Use the sources of movs, of vecs and of phis that have only one."""
    return _walk(shader, Settings(shader, parts.COPY_PROP))


def constant_folding(shader: Shader, *, any_width: bool = False) -> bool:
    """Compute what hangs on constants alone, unless the result is undefined."""
    return _walk(shader, Settings(shader, parts.FOLD, any_width))


def algebraic(
    shader: Shader,
    *,
    reassociate: bool = False,
    reduce_strength: bool = False,
    fast_math: bool = False,
    any_width: bool = False,
) -> bool:
    """Apply the algebraic rules."""
    rules = parts.ALGEBRAIC | parts.extra_rules(reassociate, reduce_strength, fast_math)
    return _walk(shader, Settings(shader, rules, any_width))


def cse(shader: Shader) -> bool:
    """Reuse the result of an equal instruction that dominates."""
    return _walk(shader, Settings(shader, parts.CSE))


def copy_prop_vars(shader: Shader) -> bool:
    """Reuse what was loaded or stored before, and read through copies. Includes cse."""
    progress = False
    for function in shader.functions:
        progress |= forward_copies(shader, function)
    return _walk(shader, Settings(shader, parts.CSE | parts.LOADS)) or progress


def dead_write_vars(shader: Shader) -> bool:
    """Delete the stores that are overwritten or never read. Includes cse and dce."""
    progress = _walk(shader, Settings(shader, parts.CSE | parts.WRITES))
    return _sweep(shader, stores=True) or progress


def dead_cf(shader: Shader) -> bool:
    """Delete branches that are never taken, and ifs and loops without effect. Includes dce."""
    progress = _walk(shader, Settings(shader, parts.PRUNE))
    return _sweep(shader, control_flow=True) or progress


def opt_if(shader: Shader) -> bool:
    """Flatten ifs that jump and loops that run once, and let each arm know its condition."""
    return _walk(shader, Settings(shader, parts.PRUNE | parts.RESHAPE))


def peephole_select(shader: Shader, *, limit: int = 8) -> bool:
    """Turn an if into selects when its arms are arithmetic that costs at most `limit`."""
    settings = Settings(shader, parts.PRUNE | parts.SELECT)
    settings.select_limit = limit
    return _walk(shader, settings)


def loop_unroll(shader: Shader, *, max_trips: int = 0, max_size: int = 1024) -> bool:
    """Unroll hinted loops, and others within these limits. Includes folding and dce."""
    settings = Settings(shader, parts.PRUNE | parts.UNROLL | parts.FOLD | parts.COPY_PROP)
    settings.unroll_trips, settings.unroll_size = max_trips, max_size
    progress = _walk(shader, settings)
    return _sweep(shader) or progress
