"""`lower`: rewrite a copy of the shader, and keep it only if the device can run what is written."""

from __future__ import annotations

from spinir import profiles
from spinir.errors import Unsupported, printable
from spinir.inspection import survey
from spinir.interface.check import Checker
from spinir.limits import Compiling
from spinir.lowering import features
from spinir.nir import cfg, types
from spinir.nir.clone import clone_shader
from spinir.nir.ir import Shader
from spinir.passes import lower_subgroups
from spinir.passes.lower_system_values import is_regrouped
from spinir.passes.optimize import optimize as run_optimizer
from spinir.profiles import Profile
from spinir.sources import Path, Source
from spinir.spirv.binary import VERSION_WORD, version_text, word_at
from spinir.spirv.versions import lowest_version
from spinir.writer.module import to_spirv


def lower(shader: Shader, profile: Path | Profile, *, optimize: bool = False) -> bool:
    """Rewrite, in place, what a device lacks and what the profile's `options` ask for.

    The shader then passes `check`. If it cannot be made to, it is left as it was, and `Unsupported`
    says what is left. `optimize` tidies up after any rewriting. True if there was anything to do.
    """
    resolved = profiles.resolve(profile)
    options = shader.options | resolved.options
    with Compiling():
        is_asked = any(options.get(name) for name in features.OPTIONS + lower_subgroups.OPTIONS)
        written = _Written(shader)
        if not is_asked and not written.checker.unmet(resolved):
            return written.settle(shader)
        twin = clone_shader(shader)
        twin.options = options
        written.settle(twin)
        features.rewrite_for(twin, resolved)
        _require_steady_subgroups(twin)
        if optimize:
            run_optimizer(twin)
        written = _Written(twin)
        written.settle(twin)
        _require_support(twin, written, resolved)
    shader.entrypoint, shader.functions = twin.entrypoint, twin.functions
    shader.variables, shader.options = twin.variables, twin.options
    shader.capabilities, shader.extensions = twin.capabilities, twin.extensions
    shader.spirv_version = twin.spirv_version
    return True


class _Written:
    """A shader is judged by the SPIR-V that is written from it."""

    def __init__(self, shader: Shader) -> None:
        source = Source("")
        source.spirv = self.module = to_spirv(shader)
        self.checker = Checker(survey(source, None, None, None), "")

    def settle(self, shader: Shader) -> bool:
        """Have the shader declare just what was written."""
        needs = self.checker.survey.needs
        before = (shader.capabilities, shader.extensions)
        shader.capabilities, shader.extensions = list(needs.capabilities), list(needs.extensions)
        shader.spirv_version = word_at(self.module, VERSION_WORD)
        return before != (shader.capabilities, shader.extensions)


def _require_steady_subgroups(shader: Shader) -> None:
    if is_regrouped(shader):
        instrs = [instr for function in shader.functions for instr in cfg.instructions(function)]
        if any(instr.op.name.startswith("load_subgroup") for instr in instrs):
            raise Unsupported(
                "error: subgroup operations cannot be lowered in a shader that calls other "
                "shaders, since an invocation's place in its subgroup may change at each call"
            )


def _require_support(shader: Shader, written: _Written, profile: Profile) -> None:
    left = []
    for finding in written.checker.findings(profile):
        place = "".join([f"{location}: " for location in finding.locations[:1]])
        left += [place + finding.message, *[f"  {line}" for line in finding.details]]
    shader.spirv_version = max(shader.spirv_version, lowest_version(written.module))
    if not left and not profile.accepts_version(shader.spirv_version):
        needed, taken = version_text(shader.spirv_version), version_text(profile.spirv_version)
        left.append(f"it needs SPIR-V {needed}, and the device takes up to {taken}")
    if left:
        left += _narrow_constants(shader, profile)
        what = f"the {shader.stage.name} shader {printable(shader.name)}"
        heading = f"error: {what} cannot be lowered for {profile.name}. What is left:"
        raise Unsupported("\n  ".join([heading, *left]))


def _narrow_constants(shader: Shader, profile: Profile) -> list[str]:
    return [
        f"note: the host sets constant {constant.spec_id} in {bits} bits, so it keeps that width "
        "unless `spec` gives its value"
        for constant in shader.spec_constants
        for bits in (8, 16)
        if constant.type.base & types.ANY_INT and constant.type.shape.bits == bits
        if f"Int{bits}" not in profile.capabilities
    ]
