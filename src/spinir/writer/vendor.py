"""The ops of rare extensions that take a little more than their rows."""

from spinir.nir import op, types
from spinir.nir.ir import Instr
from spinir.nir.types import Type
from spinir.spirv import opcodes as spv
from spinir.writer import atomics, declare, decorate, images, memory, numbers, spellings, tabled
from spinir.writer.output import Declared
from spinir.writer.writer import Writer


def _opcode(instr: Instr) -> int:
    return spellings.of_op(instr.op).spellings[0].opcode


def _type_in(w: Writer, instr: Instr, index: str) -> Declared:
    type = instr.attrs[index]
    assert isinstance(type, Type)
    return declare.type(w.out, type)


def _sources(w: Writer, instr: Instr, positions: range) -> list[int]:
    bases = spellings.of_op(instr.op).sources + [types.ANY_INT] * instr.arity
    return [w.any_of(instr.src(position), bases[position]) for position in positions]


def mixed_dot(w: Writer, instr: Instr) -> None:
    operands = [
        w.operand(source, w.like(_type_in(w, instr, index), source.shape))
        for source, index in zip(instr.srcs, instr.op.attributes, strict=True)
    ]
    type = _type_in(w, instr, "dest_type")
    opcode = spv.OpFDot2MixAcc16VALVE if instr.shape.bits == 16 else spv.OpFDot2MixAcc32VALVE
    if instr.a.shape.components == 4:
        opcode = spv.OpFDot4MixAcc32VALVE
    w.define(instr, type, w.add_all(opcode, type, operands))


def buffer_pointer(w: Writer, instr: Instr) -> None:
    type, descriptor = _type_in(w, instr, "pointer_type"), w.value(instr.a)
    id = w.add(spv.OpBufferPointerEXT, type, descriptor.id)
    w.define(instr, type, id)
    for name in instr.str_attr("qualifiers").split("|"):
        if name:
            decorate.mark(w.out, id, name)


def split_barrier(w: Writer, instr: Instr) -> None:
    execution = tabled.scope(w, instr.attrs["execution_scope"])
    w.code.put_all(_opcode(instr), [execution] + atomics.ordering(w, instr))


def abort(w: Writer, instr: Instr) -> None:
    type = _type_in(w, instr, "message_type")
    w.code.put(spv.OpAbortKHR, type.id, memory.contents(w, instr, instr.a, type))


def call_shader(w: Writer, instr: Instr) -> None:
    """The variables among the last sources are found again by their locations."""
    w.code.put_all(_opcode(instr), _sources(w, instr, range(len(instr.op.sources))))


def fetch(w: Writer, instr: Instr) -> None:
    if instr.op is op.fragment_mask_fetch_amd:
        type = numbers.of_type(w.out, types.UINT_TYPE)
    else:
        type = images.texel_type(w, instr, instr.shape)
    operands = [images.image_of(w, instr.a)] + _sources(w, instr, range(1, instr.arity))
    w.define(instr, type, w.add_all(_opcode(instr), type, operands))


def _mark_texture(w: Writer, instr: Instr, position: int) -> None:
    """A variable has the decoration for its role already, but an element of an array has not."""
    texture, is_match = instr.src(position), instr.op.name.startswith("block_match")
    name = "BlockMatchTextureQCOM" if is_match else "WeightTextureQCOM"
    key = (name, w.value(texture).id)
    if texture.op is op.deref_array and (is_match or position) and key not in w.out.ids:
        w.out.ids[key] = key[1]
        decorate.mark(w.out, key[1], name)


def process_image(w: Writer, instr: Instr) -> None:
    operands: list[int] = []
    position = 0
    while position < instr.arity:
        if instr.op.sources[position].is_pointer:
            _mark_texture(w, instr, position)
            operands.append(images.sampled_image(w, instr.src(position), instr.src(position + 1)))
            position += 2
        else:
            operands += _sources(w, instr, range(position, position + 1))
            position += 1
    type = w.result_type(instr, types.FLOAT)
    w.define(instr, type, w.add_all(_opcode(instr), type, operands))


def allocate_payloads(w: Writer, instr: Instr) -> None:
    type, scope = _type_in(w, instr, "pointer_type"), instr.attrs["execution_scope"]
    operands = [tabled.scope(w, scope)] + _sources(w, instr, range(2))
    w.define(instr, type, w.add_all(spv.OpAllocateNodePayloadsAMDX, type, operands))


def is_payload_valid(w: Writer, instr: Instr) -> None:
    operands = [_type_in(w, instr, "payload_type").id] + _sources(w, instr, range(1))
    type = w.result_type(instr, types.BOOL)
    w.define(instr, type, w.add_all(spv.OpIsNodePayloadValidAMDX, type, operands))
