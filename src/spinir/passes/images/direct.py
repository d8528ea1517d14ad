"""The ops that need no sampler: loads, fetches, stores, atomics and queries."""

from typing import Final

from spinir.errors import BindingError
from spinir.nir import derefs, ir, modes, op, opcode
from spinir.nir.builder import Builder
from spinir.nir.ir import Instr, Shader, Variable
from spinir.passes import synthetic
from spinir.passes.images import surface as table
from spinir.passes.images import texels
from spinir.passes.images.surface import Descriptor, Level, Surface

LOADS: Final = [op.image_deref_load, op.image_deref_sparse_load, op.txf, op.txf_ms]
ATOMICS: Final = {
    op.image_deref_atomic: op.deref_atomic,
    op.image_deref_atomic_swap: op.deref_atomic_swap,
    op.image_deref_atomic_load: op.deref_atomic_load,
    op.image_deref_atomic_store: op.deref_atomic_store,
}
ACCESSES: Final = [*LOADS, op.image_deref_store, *ATOMICS]
WRITES: Final = [
    op.image_deref_store, op.image_deref_atomic, op.image_deref_atomic_swap,
    op.image_deref_atomic_store,
]  # fmt: skip
_COUNTS: Final = {
    op.image_deref_levels: table.LEVELS,
    op.query_levels: table.LEVELS,
    op.image_deref_samples: table.SAMPLES,
    op.texture_samples: table.SAMPLES,
}
QUERIES: Final = [op.image_deref_size, op.txs, *_COUNTS]


def level_of(instr: Instr) -> Instr | None:
    """The level that an access or a size query names, unless it is plainly 0."""
    level: Instr | None = None
    if instr.op.kind == opcode.TEX:
        level = derefs.tex_sources(instr).get("lod")
    elif instr.op not in ATOMICS:
        level = instr.src(instr.arity - 1)
    return None if level is None or (level.is_const and level.imm == 0) else level


def images_among(shader: Shader, instrs: list[Instr]) -> set[Variable]:
    """The variables that these ops may reach."""
    found: set[Variable] = set()
    for instr in instrs:
        variable = derefs.variable_of(instr.a)
        if variable is None:
            found.update([each for each in shader.variables if each.mode is modes.IMAGE])
        else:
            found.add(variable)
    return found


def _integers(b: Builder, value: Instr) -> list[Instr]:
    if value.shape.bits == 64:  # one that is out of range must stay so
        value = b.umin(value, b.int_like(0xFFFF_FFFF, value))
    return b.channels(b.resize(op.i2i, value, 32))


def _locate(surface: Surface, instr: Instr) -> Instr:
    """The deref of the texel that an access names. It lies outside the buffer if there is none."""
    b, info, descriptor = surface.b, surface.info, surface.descriptor
    is_fetch = instr.op.kind == opcode.TEX
    sources = derefs.tex_sources(instr) if is_fetch else {"coord": instr.b, "ms_index": instr.c}
    coords = _integers(b, sources["coord"])
    offsets = _integers(b, sources["offset"]) if "offset" in sources else []
    if info.dim == "SubpassData":
        offsets = b.channels(b.f2i32(b.ffloor(b.swizzle(b.load_frag_coord(), [0, 1]))))
        coords = coords[:2] + [b.load_view_index()] * info.arrayed
    for axis, offset in enumerate(offsets):
        coords[axis] = b.iadd(coords[axis], offset)

    inside: list[Instr] = []
    number = level_of(instr)
    if number is not None:
        number = _integers(b, number)[0]
        inside.append(b.ult(number, descriptor.word(table.LEVELS)))
        number = b.bcsel(inside[0], number, b.imm_int(0)) if surface.mipmapped else None
    level = Level(surface, number)
    axes = len(level.extents)
    inside += [b.ult(coords[axis], level.extents[axis]) for axis in range(axes)]
    layer = None
    if info.arrayed or info.dim == "Cube":
        layer = coords[axes]
        inside.append(b.ult(layer, descriptor.word(table.LAYERS)))
    index = level.indices([[coord] for coord in coords[:axes]], layer)[0]
    if info.multisampled:
        sample, samples = _integers(b, sources["ms_index"])[0], descriptor.word(table.SAMPLES)
        inside.append(b.ult(sample, samples))
        index = b.iadd(b.imul(index, samples), sample)
    return surface.texel(synthetic.nowhere_unless(b, inside, index))


def result_of(surface: Surface, instr: Instr, rgba: list[Instr]) -> Instr:
    """Four channels, as the shape that an instruction gives."""
    b, shape = surface.b, instr.shape
    return texels.resized(b, surface.format, b.vec(rgba[: shape.components]), shape.bits)


def access(surface: Surface, instr: Instr) -> Instr:
    b, format = surface.b, surface.format
    texel = _locate(surface, instr)
    if instr.op in LOADS:
        channels = texels.decode(b, format, _like(instr, b.load_deref(texel)))
        return result_of(surface, instr, texels.to_rgba(b, format, channels))
    name = surface.descriptor.resource.name
    if instr.op is op.image_deref_store:
        if format.fields[-1].letter == "E":
            raise BindingError(f"{name} is written, but {format.name} can only be read")
        return _like(instr, b.store_deref(texel, texels.encode(b, format, instr.src(3))))
    if len(format.fields) > 1 or format.size < 4:
        raise BindingError(f"the atomics on {name} need one 32 or 64-bit channel, not {format}")
    return _like(instr, b.emit(ATOMICS[instr.op], [texel] + instr.srcs[3:], instr.shape))


def _like(original: Instr, access: Instr) -> Instr:
    """Carry over what orders the access and, for an atomic, what it does."""
    access.flags = original.flags & ir.ACCESS
    if original.has_attrs and original.op.kind != opcode.TEX:
        access.set_attrs({k: v for k, v in original.attrs.items() if not k.endswith("_type")})
    return access


def query(descriptor: Descriptor, instr: Instr) -> Instr:
    b = descriptor.b
    if instr.op in _COUNTS:
        return b.resize(op.u2u, descriptor.word(_COUNTS[instr.op]), instr.shape.bits)
    level = level_of(instr)
    level = None if level is None else _integers(b, level)[0]
    sizes = descriptor.extents(None if level is None else b.umin(level, b.imm_int(31)))
    info = descriptor.resource.info
    if info.arrayed:
        layers = descriptor.word(table.LAYERS)
        sizes.append(b.udiv(layers, b.imm_int(6)) if info.dim == "Cube" else layers)
    size = b.vec(sizes[: instr.shape.components])
    if level is not None:
        size = b.bcsel(b.ult(level, descriptor.word(table.LEVELS)), size, b.int_like(0, size))
    return b.resize(op.u2u, size, instr.shape.bits)
