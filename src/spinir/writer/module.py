"""A whole module: its header, its capabilities and its entry points."""

from __future__ import annotations

from spinir.errors import Error, Unsupported, printable
from spinir.interface.needs import Needs
from spinir.limits import MAX_ID_BOUND, Compiling
from spinir.nir import constants, modes, types
from spinir.nir.decorations import Decoration
from spinir.nir.ir import Shader
from spinir.spirv import opcodes as spv
from spinir.spirv.binary import MAGIC, string_words
from spinir.writer import decorate, numbers
from spinir.writer.functions import Functions
from spinir.writer.output import Output, enumerant
from spinir.writer.section import Section, encoded
from spinir.writer.variables import Globals


def to_spirv(*shaders: Shader, strip: bool = False) -> bytes:
    """One SPIR-V module with an entry point for each shader. What they share is written once.

    It has the highest of their versions, and the capabilities and extensions that it needs.
    `strip` leaves out names and source lines.
    """
    _check(list(shaders))
    with Compiling():
        out = _output_for(list(shaders), strip)
        functions = Functions(out)
        entries: list[tuple[Shader, int]] = []
        for shader in shaders:
            globals = Globals(out, shader)
            functions.add_shader(globals)
            if shader.entrypoint is not None:
                entries.append((shader, functions.signatures[shader.entrypoint].id))
                _entry_point(globals, entries[-1][1])
        _workgroup_sizes(out, [entry for entry in entries if entry[0].workgroup_size])
        if out.bound > MAX_ID_BOUND:
            raise Unsupported(f"error: the module needs more than SPIR-V's {MAX_ID_BOUND:,} ids")
        sections = [out.imports, _memory_model(list(shaders)), out.entry_points]
        sections += [out.execution_modes, out.sources, out.names, out.annotations, out.declarations]
        sections += functions.imported + functions.defined
        return _finish(out, b"".join([section.data.getvalue() for section in sections]))


def _check(shaders: list[Shader]) -> None:
    if not shaders:
        raise Error("to_spirv needs at least one shader")
    seen: set[tuple[str, str]] = set()
    for shader in shaders:
        if shader.stage is modes.KERNEL or "Kernel" in shader.capabilities:
            raise Unsupported("error: OpenCL kernels cannot be written as SPIR-V")
        if shader.memory_model != shaders[0].memory_model:
            models = f"{shaders[0].memory_model} and {shader.memory_model}"
            raise Unsupported(
                f"error: one module cannot have the memory models {printable(models)}"
            )
        if shader.entrypoint is not None and (shader.stage.name, shader.name) in seen:
            name = printable(shader.name)
            raise Error(f"error: two {shader.stage.name} entry points are named {name}")
        seen.add((shader.stage.name, shader.name))


def _output_for(shaders: list[Shader], strip: bool) -> Output:
    version = 0
    capabilities: list[str] = []
    extensions: list[str] = []
    for shader in shaders:
        version = max(version, shader.spirv_version)
        capabilities += [name for name in shader.capabilities if name not in capabilities]
        extensions += [name for name in shader.extensions if name not in extensions]
    if all(shader.entrypoint is None for shader in shaders) and "Linkage" not in capabilities:
        capabilities.append("Linkage")
    out = Output(version, capabilities, extensions, strip)
    out.shares = len(shaders) > 1
    return out


def _memory_model(shaders: list[Shader]) -> Section:
    addressing = max([enumerant("AddressingModel", each.addressing_model) for each in shaders])
    section = Section()
    section.put(spv.OpMemoryModel, addressing, enumerant("MemoryModel", shaders[0].memory_model))
    return section


def _entry_point(globals: Globals, function: int) -> None:
    out, shader = globals.out, globals.shader
    is_nv = len(shader.stage.models) > 1 and "MeshShadingNV" in shader.capabilities
    model = enumerant("ExecutionModel", shader.stage.models[int(is_nv)])
    operands = [model, function] + string_words(shader.name) + globals.interface()
    out.entry_points.put_all(spv.OpEntryPoint, operands)
    for mode in shader.execution_modes:
        decorate.execution_mode(out, function, mode)


def _workgroup_sizes(out: Output, entries: list[tuple[Shader, int]]) -> None:
    """LocalSizeId needs a device feature, so it is only for what the built-in cannot say."""
    sizes = [size for shader, _ in entries for size in shader.workgroup_size]
    settable = {size.type for size in sizes if size.symbolic}
    by_builtin = len(settable) == 1 and _add_size_builtin(out, sizes, settable.pop())
    for shader, function in entries:
        own = shader.workgroup_size
        if by_builtin or not any(size.symbolic for size in own):
            mode = Decoration("LocalSize", [max(size.bits, 1) for size in own])
        else:
            mode = Decoration("LocalSizeId", [*own])
        decorate.execution_mode(out, function, mode)


def _add_size_builtin(out: Output, sizes: list[constants.Constant], scalar: types.Type) -> bool:
    """It holds for every entry point, so they must all have the same size."""
    type = numbers.numeric(out, scalar.base, types.shape_of(32, 3))
    ids = [
        numbers.scalar(out, size)
        if size.symbolic
        else numbers.literal(out, type.element, size.bits)
        for size in sizes
    ]
    if ids != ids[:3] * (len(ids) // 3):
        return False
    id = out.new_id()
    out.declarations.put_result(spv.OpSpecConstantComposite, type.id, id, ids[:3])
    decorate.mark(out, id, "BuiltIn", enumerant("BuiltIn", "WorkgroupSize"))
    return True


def _finish(out: Output, rest: bytes) -> bytes:
    """Put the header in front, with the capabilities and extensions that are really needed."""
    capabilities, extensions = out.capabilities, out.extensions
    data = _header(out, capabilities, extensions) + rest
    needs = Needs(data)
    unused = needs.unused_capabilities + needs.unused_extensions
    if not (unused or needs.missing_capabilities or needs.missing_extensions):
        return data
    capabilities = [name for name in capabilities if name not in unused]
    extensions = [name for name in extensions if name not in unused]
    header = _header(
        out, capabilities + needs.missing_capabilities, extensions + needs.missing_extensions
    )
    return header + rest


def _header(out: Output, capabilities: list[str], extensions: list[str]) -> bytes:
    section = Section()
    section.words([MAGIC, out.version, 0, out.bound, 0])
    for name in capabilities:
        section.put(spv.OpCapability, enumerant("Capability", name))
    for name in extensions:
        section.put_text(spv.OpExtension, [], encoded(name))
    return section.data.getvalue()
