"""Tile images, AMD's fragment masks and Qualcomm's image processing."""

from spinir.frontend import images, rules
from spinir.frontend.reader import Reader
from spinir.nir import types
from spinir.nir.ir import Instr
from spinir.spirv import opcodes as spv


def _define(r: Reader, sources: list[Instr], positions: list[int]) -> None:
    rule, result = rules.for_opcode(r.opcode), r.type()
    assert rule is not None
    instr = r.b.add(rules.choose(r, rule, result, sources, positions))
    if "dest_type" in instr.op.attributes:
        if not result.base & (types.FLOAT | types.ANY_INT) or result.length > 4:
            r.wrong_result("a texel")
        instr.set_attrs({"dest_type": types.numeric(result.base, result.shape.bits)})
    r.define(instr, result)


def read_attachment(r: Reader) -> None:
    sources: list[Instr] = []
    if r.opcode == spv.OpColorAttachmentReadEXT:
        attachment = r.type_of(3)
        if attachment.kind != types.IMAGE or attachment.image.dim != "TileImageDataEXT":
            r.wrong_type(3, "a tile image")
        sources.append(r.value(3))
    if r.count > 3 + len(sources):
        sources.append(r.numbers(3 + len(sources), types.ANY_INT, 1))
    r.end_at(3 + len(sources))
    _define(r, sources, [0] * len(sources))


def fetch_fragment(r: Reader) -> None:
    type = r.type_of(3)
    if type.kind not in (types.IMAGE, types.SAMPLED_IMAGE) or not type.image.multisampled:
        r.wrong_type(3, "a multisampled image")
    positions = list(range(4, r.count))
    sources = [images.pair(r, 3)[0], *[r.value(position) for position in positions]]
    _define(r, sources, [0, *positions])


def process(r: Reader) -> None:
    """Each operand that the op's signature gives as `ptr, ptr` is a sampled image."""
    rule = rules.for_opcode(r.opcode)
    assert rule is not None
    slots = rule.ops[0].sources
    sources: list[Instr] = []
    positions: list[int] = []
    position = 3
    while len(sources) < len(slots):
        if slots[len(sources)].is_pointer:
            if r.type_of(position).kind != types.SAMPLED_IMAGE:
                r.wrong_type(position, "a sampled image")
            sources += images.pair(r, position)
            positions += [0, 0]
        else:
            sources.append(r.value(position))
            positions.append(position)
        position += 1
    r.end_at(position)
    _define(r, sources, positions)
