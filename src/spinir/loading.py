"""`load` and `load_all`: from any source to NIR."""

from __future__ import annotations

from spinir import profiles
from spinir.errors import Error, Unsupported, printable
from spinir.frontend.module import Module
from spinir.limits import Compiling
from spinir.nir import modes
from spinir.nir.ir import Shader
from spinir.nir.modes import Stage
from spinir.profiles import Profile
from spinir.sources import AnySource, Defines, Includes, Path, Source, Spec, find_stage, read_source


def load(
    source: AnySource,
    *,
    profile: Path | Profile | None = None,
    entry: str | None = None,
    stage: str | None = None,
    spec: Spec = None,
    defines: Defines = None,
    include: Includes = (),
    spirv_version: str | None = None,
) -> Shader:
    """Translate one entry point to NIR. `entry` and `stage` choose it, if there are several.

    The source is a path or bytes that hold SPIR-V, its assembly or NIR text, a path to GLSL, HLSL
    or Slang, or a Shader, which is copied. What `profile` lacks is `Unsupported`. `spec` sets
    specialisation constants by id or name, and the others stay symbolic.
    """
    found = read_source(source, entry, stage, defines, include, spirv_version)
    return _load(found, profile, entry, find_stage(stage), spec, True)[0]


def load_all(
    source: AnySource,
    *,
    profile: Path | Profile | None = None,
    entry: str | None = None,
    stage: str | None = None,
    spec: Spec = None,
    defines: Defines = None,
    include: Includes = (),
    spirv_version: str | None = None,
) -> list[Shader]:
    """As `load`, for every entry point that matches. A module with none gives one library."""
    found = read_source(source, entry, stage, defines, include, spirv_version)
    return _load(found, profile, entry, find_stage(stage), spec, False)


def _load(
    source: Source,
    profile: Path | Profile | None,
    entry: str | None,
    stage: Stage | None,
    spec: Spec,
    only_one: bool,
) -> list[Shader]:
    resolved = None if profile is None else profiles.resolve(profile)
    try:
        with Compiling():
            if source.spirv is not None:
                module = Module(source.spirv, resolved)
                offered = [(each.name, each.stage) for each in module.entry_points]
                chosen = choose_entry_points(offered, entry, stage, only_one)
                shaders = module.translate([module.entry_points[index] for index in chosen])
            else:
                assert source.shader is not None
                shaders = [_copy(source.shader, resolved, entry, stage)]
            if spec:
                from spinir.passes.specialize import specialize

                values: dict[int | str, int | float] = dict(spec.items())
                for shader in shaders:
                    specialize(shader, values, freeze_all=False)
    except Error as error:
        raise source.explain(error) from None
    return shaders


def choose_entry_points(
    offered: list[tuple[str, Stage]], entry: str | None, stage: Stage | None, only_one: bool
) -> list[int]:
    chosen = [
        index
        for index, (its_name, its_stage) in enumerate(offered)
        if (entry is None or entry == its_name) and (stage is None or stage is its_stage)
    ]
    if len(chosen) == 1 or (chosen and not only_one):
        return chosen
    if not offered and entry is None and stage in (None, modes.LIBRARY):
        return chosen
    problem = "several entry points; choose one by its name or stage"
    if not chosen:
        kind = "" if stage is None else f"{stage.name} "
        problem = f"no {kind}entry point" + ("" if entry is None else f" named {printable(entry)}")
    listing = "".join([f"\n  {printable(name)} ({kind.name})" for name, kind in offered])
    raise Error(f"error: the module has {problem}" + (f". It has:{listing}" if offered else ""))


def _copy(
    shader: Shader, profile: Profile | None, entry: str | None, stage: Stage | None
) -> Shader:
    from spinir.nir.clone import clone_shader

    choose_entry_points(
        [] if shader.entrypoint is None else [(shader.name, shader.stage)], entry, stage, True
    )
    twin = clone_shader(shader)
    if profile is not None:
        for kind, needed, offered in (
            ("capability", shader.capabilities, profile.capabilities),
            ("extension", shader.extensions, profile.extensions),
        ):
            for name in needed:
                if name not in offered:
                    raise Unsupported(f"error: {profile.name} lacks the {kind} {printable(name)}")
        twin.options = shader.options | profile.options
    return twin
