"""Sampling, fetching, storage images and image queries."""

from typing import Final

from spinir.nir import derefs, ir, op, opcode, types
from spinir.nir.constants import Constant
from spinir.nir.ir import Instr
from spinir.nir.types import Shape, Type, shape_of
from spinir.spirv import opcodes as spv
from spinir.writer import declare, decorate, idioms, numbers, spellings, tabled
from spinir.writer.output import V1_4, Declared
from spinir.writer.survey import texture_bases
from spinir.writer.writer import Writer

# Bits of ImageOperands, and the sources that go with them in the order of those bits.
_CONST_OFFSET: Final = 0x8
_OFFSET: Final = 0x10
_CONST_OFFSETS: Final = 0x20
_AVAILABLE: Final = 0x100
_VISIBLE: Final = 0x200
_SIGN_EXTEND: Final = 0x1000
_ZERO_EXTEND: Final = 0x2000
_SOURCE_BITS: Final = [
    ("bias", 0x1),
    ("lod", 0x2),
    ("ddx", 0x4),
    ("ddy", 0x4),
    ("offset", _OFFSET),
    ("", _CONST_OFFSETS),
    ("ms_index", 0x40),
    ("min_lod", 0x80),
]
_FLAG_BITS: Final = [(ir.NON_PRIVATE, 0x400), (ir.VOLATILE, 0x800), (ir.NONTEMPORAL, 0x4000)]
_HAVE_LEVELS: Final = ("1D", "2D", "3D", "Cube")


def _handle_type(w: Writer, deref: Instr) -> Declared:
    type = w.value(deref).type
    return type.element if type.kind == types.POINTER else type


def _image_type(w: Writer, deref: Instr) -> Declared:
    type = _handle_type(w, deref)
    return type.element if type.kind == types.SAMPLED_IMAGE else type


def image_of(w: Writer, deref: Instr) -> int:
    type = _handle_type(w, deref)
    id = w.operand(deref, type)
    if type.kind == types.SAMPLED_IMAGE:
        id = w.add(spv.OpImage, type.element, id)
        if w.value(deref).is_non_uniform:
            decorate.mark(w.out, id, "NonUniform")
    return id


def sampled_image(w: Writer, texture: Instr, sampler: Instr) -> int:
    """OpSampledImage must be in the block of its use, so each use has its own."""
    sampler_type = _handle_type(w, sampler)
    if sampler_type.kind == types.SAMPLED_IMAGE:
        return w.operand(sampler, sampler_type)
    type = declare.sampled_image(w.out, _image_type(w, texture))
    id = w.add(spv.OpSampledImage, type, image_of(w, texture), w.operand(sampler, sampler_type))
    if w.value(texture).is_non_uniform or w.value(sampler).is_non_uniform:
        decorate.mark(w.out, id, "NonUniform")
    return id


def _stated(instr: Instr) -> int:
    stated = instr.attr("dest_type") or instr.attr("src_type")
    return stated.base if isinstance(stated, Type) else types.UINT


def texel_type(w: Writer, instr: Instr, shape: Shape) -> Declared:
    return numbers.numeric(w.out, _image_type(w, instr.a).element.base or _stated(instr), shape)


def _operands(w: Writer, instr: Instr, sources: dict[str, Instr]) -> list[int]:
    """The image operands, if there are any, starting with their mask."""
    out, mask = w.out, 0
    words: list[int] = []
    offsets = instr.attr("tg4_offsets")
    for name, bit in _SOURCE_BITS:
        source = sources.get(name)
        if source is not None:
            is_constant = source.is_const or source.op is op.load_spec_const
            mask |= _CONST_OFFSET if bit == _OFFSET and is_constant else bit
            bases = texture_bases(instr, name) if instr.op.kind == opcode.TEX else types.ANY_INT
            if bit == _OFFSET and source.is_const:
                bases = types.INT
            words.append(w.any_of(source, bases))
        elif bit == _CONST_OFFSETS and isinstance(offsets, Constant):
            mask |= bit
            words.append(declare.constant(out, offsets, declare.type(out, offsets.type)))
    for index, bit in (("make_available", _AVAILABLE), ("make_visible", _VISIBLE)):
        if instr.attr(index):
            mask |= bit
            words.append(tabled.scope(w, instr.attrs[index]))
    for flag, bit in _FLAG_BITS:
        if instr.flags & flag:
            mask |= bit
    stated = _stated(instr)
    if stated | _image_type(w, instr.a).element.base == types.ANY_INT and out.version >= V1_4:
        mask |= _SIGN_EXTEND if stated == types.INT else _ZERO_EXTEND
    return [mask] + words if mask else words


def _define_texel(w: Writer, instr: Instr, name: str, operands: list[int]) -> None:
    type = texel_type(w, instr, instr.shape)
    if instr.op is not op.image_deref_sparse_load and not instr.attr("sparse"):
        w.define(instr, type, w.add_all(_opcode(name), type, operands))
        return
    both = declare.pair(w.out, numbers.of_type(w.out, types.UINT_TYPE), type)
    id = w.sparse_results[instr] = w.add_all(_opcode(f"Sparse{name}"), both, operands)
    w.define(instr, type, w.add(spv.OpCompositeExtract, type, id, 1))


def _opcode(name: str) -> int:
    return spellings.instruction(f"OpImage{name}").opcode


def residency_code(w: Writer, instr: Instr) -> None:
    if instr.a not in w.sparse_results:
        w.refuse("the residency code of a value that is no sparse texel")
    type = numbers.of_type(w.out, types.UINT_TYPE)
    w.define(instr, type, w.add(spv.OpCompositeExtract, type, w.sparse_results[instr.a], 0))


def _coordinate(w: Writer, coord: Instr, projector: Instr | None) -> int:
    if projector is None:
        return w.any_of(coord, types.FLOAT)
    whole = idioms.projected_coordinate(coord, projector)
    if whole is not None:
        return w.any_of(whole, types.FLOAT)
    shape = shape_of(coord.shape.bits, coord.shape.components + 1)
    parts = [w.any_of(coord, types.FLOAT), w.any_of(projector, types.FLOAT)]
    return w.add_all(spv.OpCompositeConstruct, numbers.numeric(w.out, types.FLOAT, shape), parts)


def sample(w: Writer, instr: Instr) -> None:
    sources = derefs.tex_sources(instr)
    projector, comparator = sources.get("projector"), sources.get("comparator")
    operands = [
        sampled_image(w, instr.a, sources.get("sampler_deref", instr.a)),
        _coordinate(w, sources["coord"], projector),
    ]
    if instr.op is op.lod:
        type = numbers.numeric(w.out, types.FLOAT, instr.shape)
        w.define(instr, type, w.add_all(spv.OpImageQueryLod, type, operands))
        return
    name = "" if comparator is None else "Dref"
    if comparator is not None:
        operands.append(w.any_of(comparator, types.FLOAT))
    if instr.op is not op.tg4:
        level = "Explicit" if instr.op is op.txl or instr.op is op.txd else "Implicit"
        name = f"Sample{'' if projector is None else 'Proj'}{name}{level}Lod"
    else:
        name += "Gather"
        if comparator is None:
            operands.append(tabled.constant_index(w, instr, "component"))
    _define_texel(w, instr, name, operands + _operands(w, instr, sources))


def fetch(w: Writer, instr: Instr) -> None:
    sources = derefs.tex_sources(instr)
    operands = [image_of(w, instr.a), w.any_of(sources["coord"], types.ANY_INT)]
    _define_texel(w, instr, "Fetch", operands + _operands(w, instr, sources))


def _is_zero(level: Instr) -> bool:
    return level.op is op.undefined or (level.is_const and level.imm == 0)


def _storage_operands(w: Writer, instr: Instr) -> list[int]:
    sources: dict[str, Instr] = {}
    if instr.a.type.image.multisampled:
        sources["ms_index"] = instr.c
    if not _is_zero(instr.src(instr.arity - 1)):
        sources["lod"] = instr.src(instr.arity - 1)
    return _operands(w, instr, sources)


def read(w: Writer, instr: Instr) -> None:
    operands = [image_of(w, instr.a), w.any_of(instr.b, types.ANY_INT)]
    _define_texel(w, instr, "Read", operands + _storage_operands(w, instr))


def write(w: Writer, instr: Instr) -> None:
    data = instr.src(3)
    texel = w.operand(data, texel_type(w, instr, data.shape))
    operands = [image_of(w, instr.a), w.any_of(instr.b, types.ANY_INT), texel]
    w.code.put_all(spv.OpImageWrite, operands + _storage_operands(w, instr))


def texel_pointer(w: Writer, atomic: Instr) -> tuple[int, Declared]:
    """The pointer that an image atomic works through, and what it points at."""
    image = w.value(atomic.a)
    pointer = image.id if image.type.kind == types.POINTER else w.spilled(image.id, image.type).id
    shape = atomic.src(3).shape if atomic.arity > 3 else atomic.shape
    texel = texel_type(w, atomic, shape)
    coord = w.any_of(atomic.b, types.ANY_INT)
    is_multisampled = atomic.a.type.image.multisampled
    sample = w.any_of(atomic.c, types.ANY_INT) if is_multisampled else numbers.uint(w.out, 0)
    if image.type.is_untyped:
        type = declare.untyped_pointer(w.out, declare.IMAGE, texel)
        operands = [image.type.element.id, pointer, coord, sample]
        id = w.add_all(spv.OpUntypedImageTexelPointerEXT, type, operands)
    else:
        type = declare.pointer(w.out, declare.IMAGE, texel)
        id = w.add(spv.OpImageTexelPointer, type, pointer, coord, sample)
    if image.is_non_uniform:
        decorate.mark(w.out, id, "NonUniform")
    return id, texel


def query(w: Writer, instr: Instr) -> None:
    """The size, the levels or the samples."""
    kind, info = instr.op, instr.a.type.image
    type, image = w.result_type(instr, types.ANY_INT), image_of(w, instr.a)
    level = instr.src(instr.arity - 1)
    if kind is op.query_levels or kind is op.image_deref_levels:
        id = w.add(spv.OpImageQueryLevels, type, image)
    elif kind is op.texture_samples or kind is op.image_deref_samples:
        id = w.add(spv.OpImageQuerySamples, type, image)
    elif level.op.kind != opcode.DEREF and not _is_zero(level):
        id = w.add(spv.OpImageQuerySizeLod, type, image, w.any_of(level, types.ANY_INT))
    elif info.sampled == 1 and info.dim in _HAVE_LEVELS and not info.multisampled:
        id = w.add(spv.OpImageQuerySizeLod, type, image, numbers.uint(w.out, 0))
    else:
        id = w.add(spv.OpImageQuerySize, type, image)
    w.define(instr, type, id)
