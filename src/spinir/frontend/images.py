"""Sampling, fetching, storage images and image queries."""

from __future__ import annotations

from typing import Final, final

from spinir.frontend import aggregates
from spinir.frontend.entities import Aggregate, ImageAndSampler, Operand, TexelPointer
from spinir.frontend.reader import Reader
from spinir.nir import derefs, ir, modes, op, types
from spinir.nir.ir import Attrs, Instr
from spinir.nir.opcode import Op
from spinir.nir.types import NO_VALUE, ImageInfo, Type
from spinir.spirv import opcodes

_FLAGS: Final = {
    "NonPrivateTexel": ir.NON_PRIVATE,
    "VolatileTexel": ir.VOLATILE,
    "Nontemporal": ir.NONTEMPORAL,
}
_NUMBER: Final = types.FLOAT | types.ANY_INT


@final
class _Access:
    """The sources, flags and const indices of an image instruction, as they are gathered."""

    def __init__(self, r: Reader, position: int, kind: int) -> None:
        self.r = r
        if r.type_of(position).kind != kind:
            r.wrong_type(position, "an image" if kind == types.IMAGE else "a sampled image")
        declared = r.type_of(position)
        self.info: ImageInfo = declared.image
        self.sampled_type = (declared if kind == types.IMAGE else declared.element).element
        image, sampler = pair(r, position)
        self.sources = {"texture_deref": image}
        if kind == types.SAMPLED_IMAGE:
            self.sources["sampler_deref"] = sampler
        self.attrs: Attrs = {}
        self.flags = 0
        self.offsets: list[Instr] = []  # of a gather, if they are not constant
        self.extension = 0  # INT or UINT, if an operand says how texels widen

    def read_coordinate(
        self, position: int, bases: int, extra: int = 0, layered: bool = True
    ) -> None:
        r, info = self.r, self.info
        value = r.numbers(position, bases)
        is_face = info.dim == "Cube" and not bases & types.FLOAT  # the layer is folded into it
        size = info.axes + int(info.arrayed and layered and not is_face)
        if value.shape.components < size + extra:
            r.wrong_type(position, f"a coordinate of {size + extra} components")
        if extra:
            self.sources["projector"] = r.b.channel(value, size)
            value = r.b.swizzle(value, list(range(size)))
        self.sources["coord"] = value

    def read_operands(self, position: int, level_bases: int) -> None:
        r, sources, axes = self.r, self.sources, self.info.axes
        after = position + 1
        for operand in r.mask("ImageOperands", position) if position < r.count else []:
            name = operand.name
            if name == "Bias" or name == "MinLod":
                sources["bias" if name == "Bias" else "min_lod"] = r.numbers(after, types.FLOAT, 1)
            elif name == "Lod":
                sources["lod"] = r.numbers(after, level_bases, 1)
            elif name == "Grad":
                sources["ddx"] = r.numbers(after, types.FLOAT, axes)
                sources["ddy"] = r.numbers(after + 1, types.FLOAT, axes)
            elif name == "ConstOffset" or name == "Offset":
                sources["offset"] = r.numbers(after, types.ANY_INT, axes)
            elif name == "ConstOffsets" or name == "Offsets":
                self._read_offsets(after)
            elif name == "Sample":
                sources["ms_index"] = r.numbers(after, types.ANY_INT, 1)
            elif name == "MakeTexelAvailable" or name == "MakeTexelVisible":
                self.attrs[f"make_{name.removeprefix('MakeTexel').lower()}"] = r.scope(after)
            elif name == "SignExtend" or name == "ZeroExtend":
                self.extension = types.INT if name == "SignExtend" else types.UINT
            elif name in _FLAGS:
                self.flags |= _FLAGS[name]
            else:
                r.refuse(f"the image operand {name}")
            after += len(operand.parameters)
        r.end_at(after)
        if ("ms_index" in sources) != self.info.multisampled:
            r.fail("the Sample operand must be given for multisampled images, and only for them")

    def _read_offsets(self, position: int) -> None:
        r, type = self.r, self.r.type_of(position)
        if type.kind != types.ARRAY or type.length != 4 or type.element.shape.components != 2:
            r.wrong_type(position, "an array of four vectors of 2")
        if not type.element.base & types.ANY_INT or "Gather" not in r.title:
            r.fail("four offsets must be integers, and only a gather takes them")
        offsets = aggregates.operand(r, position)
        assert isinstance(offsets, Aggregate)
        if offsets.constant is not None:
            self.attrs["tg4_offsets"] = offsets.constant
        else:
            parts = [aggregates.part(r, offsets, index) for index in range(4)]
            self.offsets = [part for part in parts if isinstance(part, Instr)]

    def scalar_type(self, texel: Type) -> Type:
        if texel.kind > types.VECTOR or not texel.base & _NUMBER or texel.length > 4:
            self.r.fail(f"{texel!r} cannot hold a texel")
        base = texel.base if texel.base == types.FLOAT else self.extension or texel.base
        return types.numeric(base, texel.shape.bits)

    def require_texel(self, texel: Type) -> None:
        wanted = self.sampled_type
        if wanted.base and bool(wanted.base & types.ANY_INT) != bool(texel.base & types.ANY_INT):
            self.r.fail(f"{texel!r} cannot hold a texel of an image of {wanted!r}")

    def emit_tex(self, kind: Op, result: Type) -> Instr:
        instr = self.finish(Instr(kind, result.shape), "dest_type", result)
        derefs.set_tex_sources(instr, self.sources)
        return instr

    def emit_storage(self, kind: Op, data: list[Instr], texel: Type) -> Instr:
        r, sources = self.r, self.sources
        self.require_texel(texel)
        for name in sources:
            if name not in ("texture_deref", "coord", "ms_index", "lod", "offset"):
                r.fail(f"{r.title} cannot take the operand {name}")
        if "offset" in sources:
            b, coord = r.b, sources["coord"]
            steps = b.channels(b.resize(op.i2i, sources["offset"], coord.shape.bits))
            steps += [b.imm_int(0, coord.shape.bits)] * (coord.shape.components - len(steps))
            sources["coord"] = b.iadd(coord, b.vec(steps))
        sample = sources.get("ms_index") or r.undefined(types.SHAPE_32)
        level = sources.get("lod") or r.integer(0)
        instr = Instr(kind, NO_VALUE if data else texel.shape)
        instr.set_srcs([sources["texture_deref"], sources["coord"], sample, *data, level])
        return self.finish(instr, "src_type" if data else "dest_type", texel)

    def finish(self, instr: Instr, index: str, texel: Type) -> Instr:
        instr.flags = self.flags
        instr.set_attrs({index: self.scalar_type(texel), **self.attrs})
        return self.r.b.add(instr)


def pair(r: Reader, position: int) -> tuple[Instr, Instr]:
    entity = r.entity(position)
    if isinstance(entity, ImageAndSampler):
        r.require_open([entity.image, entity.sampler])
        return entity.image, entity.sampler
    combined = r.value(position)
    return combined, combined


def _texel_type(r: Reader, is_sparse: bool) -> Type:
    result = r.type()
    if not is_sparse:
        return result
    if (
        result.kind != types.STRUCT
        or result.length != 2
        or result.part(0).shape is not types.SHAPE_32
    ):
        r.wrong_result("a struct of a 32-bit code and a texel")
    return result.part(1)


def _define(r: Reader, texel: Instr, is_sparse: bool) -> None:
    if is_sparse:
        parts: list[Operand] = [r.b.sparse_residency_code(texel), texel]
        aggregates.define(r, aggregates.of_parts(r, r.type(), parts), r.type())
    else:
        r.define(texel, r.type())


def combine(r: Reader) -> None:
    result = r.type()
    if result.kind != types.SAMPLED_IMAGE:
        r.wrong_result("a sampled image")
    r.expect(3, result.element)
    r.expect(4, types.SAMPLER_TYPE)
    both = ImageAndSampler(r.value(3), r.value(4))
    for deref in (both.image, both.sampler):
        deref.flags |= r.flags.get(r.id(2), 0) & ir.NON_UNIFORM
    r.define_entity(both, result)


def image_of(r: Reader) -> None:
    image = _Access(r, 3, types.SAMPLED_IMAGE).sources["texture_deref"]
    r.expect_result(r.type_of(3).element)
    if image.type.kind == types.SAMPLED_IMAGE:
        image = r.b.deref_cast(image, r.type(), modes.UNIFORM)
    r.define(image, r.type())


def sample(r: Reader) -> None:
    """Every OpImage[Sparse]Sample* and Gather. The name says which operands it has."""
    name, access = r.title, _Access(r, 3, types.SAMPLED_IMAGE)
    sources, is_sparse, is_gather = access.sources, "Sparse" in name, "Gather" in name
    access.read_coordinate(4, _NUMBER if r.is_kernel else types.FLOAT, int("Proj" in name))
    if "Dref" in name:
        sources["comparator"] = r.numbers(5, types.FLOAT, 1)
    elif is_gather:
        component = r.constant(5)
        if not component.symbolic and r.literal(5) > 3:
            r.fail("the component to gather must be from 0 to 3")
        access.attrs["component"] = component if component.symbolic else component.bits
    access.read_operands(6 if is_gather or "Dref" in name else 5, types.FLOAT)
    kind = op.txl if "lod" in sources else op.txd if "ddx" in sources else op.tex
    if not is_gather and (kind is op.tex) == ("Explicit" in name):
        r.fail("Lod or Grad must be given to an ExplicitLod instruction, and only to one")
    if is_gather or "bias" in sources:
        kind = op.tg4 if is_gather else op.txb
    _define_texel(r, access, kind, is_sparse, 1 if "Dref" in name and not is_gather else 4)


def _define_texel(r: Reader, access: _Access, kind: Op, is_sparse: bool, components: int) -> None:
    texel = _texel_type(r, is_sparse)
    access.require_texel(texel)
    is_depth = r.is_kernel and access.info.depth == 1 and texel.kind == types.SCALAR
    if texel.shape.components != components and not is_depth:
        r.wrong_result("a scalar" if components == 1 else "a vector of 4")
    if is_sparse:
        access.attrs["sparse"] = True
    if access.offsets:
        _gather_at_offsets(r, access, texel, is_sparse)
    else:
        _define(r, access.emit_tex(kind, texel), is_sparse)


def _gather_at_offsets(r: Reader, access: _Access, type: Type, is_sparse: bool) -> None:
    """A gather at each offset, of which the last component is the texel that the offset names."""
    b = r.b
    gathers: list[Instr] = []
    for offset in access.offsets:
        access.sources["offset"] = offset
        gathers.append(access.emit_tex(op.tg4, type))
    texel = b.vec([b.channel(gather, 3) for gather in gathers])
    if not is_sparse:
        r.define(texel, type)
        return
    code = b.sparse_residency_code(gathers[0])
    for gather in gathers[1:]:
        code = b.bcsel(b.is_sparse_texels_resident(code), b.sparse_residency_code(gather), code)
    aggregates.define(r, aggregates.of_parts(r, r.type(), [code, texel]), r.type())


def fetch(r: Reader) -> None:
    access = _Access(r, 3, types.IMAGE)
    access.read_coordinate(4, types.ANY_INT)
    access.read_operands(5, types.ANY_INT)
    kind = op.txf_ms if "ms_index" in access.sources else op.txf
    _define_texel(r, access, kind, r.opcode == opcodes.OpImageSparseFetch, 4)


def _storage(r: Reader, position: int) -> _Access:
    access = _Access(r, position, types.IMAGE)
    if access.info.sampled == 1:
        r.wrong_type(position, "a storage image")
    access.read_coordinate(position + 1, types.ANY_INT)
    return access


def read(r: Reader) -> None:
    access, is_sparse = _storage(r, 3), r.opcode == opcodes.OpImageSparseRead
    access.read_operands(5, types.ANY_INT)
    kind = op.image_deref_sparse_load if is_sparse else op.image_deref_load
    _define(r, access.emit_storage(kind, [], _texel_type(r, is_sparse)), is_sparse)


def write(r: Reader) -> None:
    access = _storage(r, 1)
    access.read_operands(4, types.ANY_INT)
    access.emit_storage(op.image_deref_store, [r.value(3)], r.type_of(3))


def texel_pointer(r: Reader) -> None:
    define_texel_pointer(r, r.pointer(3), 3)


def define_texel_pointer(r: Reader, image: Instr, position: int) -> None:
    """`position` is that of the image, and the coordinate and the sample follow it."""
    result = r.type()
    if image.type.kind != types.IMAGE:
        r.wrong_type(position, "a pointer to an image")
    if result.kind != types.POINTER or result.mode is not modes.TEXEL:
        r.wrong_result("a pointer into Image")
    image = aggregates.argument(r, aggregates.load(r, image))
    image.flags |= r.flags.get(r.id(2), 0) & ir.NON_UNIFORM
    image.index = image.index or r.serial
    coord = r.numbers(position + 1, types.ANY_INT)
    sources = [image, coord, r.numbers(position + 2, types.ANY_INT, 1)]
    r.define_entity(TexelPointer(sources), result)


def query_lod(r: Reader) -> None:
    access = _Access(r, 3, types.SAMPLED_IMAGE)
    access.read_coordinate(4, types.FLOAT, layered=False)
    if r.type().base != types.FLOAT or r.type().shape.components != 2:
        r.wrong_result("a float vector of 2")
    r.define(access.emit_tex(op.lod, r.type()), r.type())


def query(r: Reader) -> None:
    """The size, the levels or the samples."""
    access, result = _Access(r, 3, types.IMAGE), r.type()
    info, components = access.info, 1
    if r.opcode == opcodes.OpImageQueryLevels:
        sampled, storage = op.query_levels, op.image_deref_levels
    elif r.opcode == opcodes.OpImageQuerySamples:
        sampled, storage = op.texture_samples, op.image_deref_samples
    else:
        sampled, storage = op.txs, op.image_deref_size
        components = (2 if info.dim == "Cube" else info.axes) + int(info.arrayed)
        if r.opcode == opcodes.OpImageQuerySizeLod:
            access.sources["lod"] = r.numbers(4, types.ANY_INT, 1)
        elif info.sampled != 1:
            access.sources["lod"] = r.integer(0)
    if not result.base & types.ANY_INT or result.shape.components != components:
        r.wrong_result(f"{components} integers")
    if info.sampled == 1:
        r.define(access.emit_tex(sampled, result), result)
    else:
        r.define(r.b.emit(storage, list(access.sources.values()), result.shape), result)
