"""Cooperative matrices: KHR's, NV's first ones, and NV's with tensor addressing."""

from typing import Final

from spinir.nir import constants, op, types
from spinir.nir.ir import Instr
from spinir.nir.types import Type
from spinir.spirv import opcodes as spv
from spinir.writer import declare, memory, numbers, spellings, tabled
from spinir.writer.output import Declared
from spinir.writer.spellings import ANYTHING
from spinir.writer.variables import Place
from spinir.writer.writer import Writer

# Bits of TensorAddressingOperands
_TENSOR_VIEW: Final = 1
_DECODE_FUNCTION: Final = 2


def _define(w: Writer, instr: Instr, opcode: int, operands: list[int]) -> None:
    type = w.result_type(instr)
    w.define(instr, type, w.add_all(opcode, type, operands))


def _access(w: Writer, instr: Instr, writes: bool) -> list[int]:
    return memory.access(w, instr, w.value(instr.a).type, writes)


def _is_nv(matrix: Instr) -> bool:
    return matrix.shape.opaque is not None and declare.is_nv_matrix(matrix.shape.opaque)


def _is_by_columns(w: Writer, layout: Instr) -> int:
    if not layout.is_const and layout.op is not op.load_spec_const:
        w.refuse("a matrix of SPV_NV_cooperative_matrix whose layout is no constant")
    number = constants.uint(layout.imm) if layout.is_const else layout.constant
    test = constants.expression(types.BOOL_TYPE, op.ine, [number, constants.uint(0)])
    return numbers.scalar(w.out, test)


def _addressing(w: Writer, instr: Instr, writes: bool) -> list[int]:
    """The layout, the stride and the memory operands."""
    layout, stride = instr.src(instr.arity - 2), instr.src(instr.arity - 1)
    if _is_nv(instr.b if writes else instr):
        operands = [w.any_of(stride, types.ANY_INT), _is_by_columns(w, layout)]
    else:
        operands = [w.any_of(layout, types.ANY_INT), w.any_of(stride, types.ANY_INT)]
    access = _access(w, instr, writes)
    return operands + access if access[0] else operands


def load(w: Writer, instr: Instr) -> None:
    operands = [w.value(instr.a).id] + _addressing(w, instr, False)
    opcode = spv.OpCooperativeMatrixLoadNV if _is_nv(instr) else spv.OpCooperativeMatrixLoadKHR
    _define(w, instr, opcode, operands)


def store(w: Writer, instr: Instr) -> None:
    operands = [w.value(instr.a).id, w.any_of(instr.b, ANYTHING)] + _addressing(w, instr, True)
    opcode = spv.OpCooperativeMatrixStoreNV if _is_nv(instr.b) else spv.OpCooperativeMatrixStoreKHR
    w.code.put_all(opcode, operands)


def multiply_add(w: Writer, instr: Instr) -> None:
    if _is_nv(instr):
        operands = [w.any_of(source, ANYTHING) for source in instr.srcs]
        _define(w, instr, spv.OpCooperativeMatrixMulAddNV, operands)
    else:
        tabled.intrinsic(w, instr)


def access_tensor(w: Writer, instr: Instr) -> None:
    writes = instr.op is op.cmat_store_tensor
    sources = [w.any_of(source, ANYTHING) for source in instr.srcs]
    extras, mask = sources[3:], _TENSOR_VIEW if instr.arity > 3 else 0
    if instr.attr("callee") is not None:
        mask |= _DECODE_FUNCTION
        extras.append(w.signatures[instr.callee].id)
    operands = sources[:3] + _access(w, instr, writes) + [mask] + extras
    if writes:
        w.code.put_all(spv.OpCooperativeMatrixStoreTensorNV, operands)
    else:
        _define(w, instr, spv.OpCooperativeMatrixLoadTensorNV, operands)


def length(w: Writer, instr: Instr) -> None:
    matrix, type = instr.attrs["cmat_type"], numbers.of_type(w.out, types.UINT_TYPE)
    assert isinstance(matrix, Type)
    id = w.add(declare.matrix_length_opcode(matrix), type, declare.type(w.out, matrix).id)
    w.define(instr, type, id)


def construct(w: Writer, instr: Instr) -> None:
    _define(w, instr, spv.OpCompositeConstruct, [w.operand(instr.a, w.result_type(instr).element)])


def _component_in_memory(w: Writer, matrix: Instr, index: Instr) -> tuple[Place, int]:
    """Only memory can be indexed by a variable."""
    type = w.type_of(matrix)
    place = w.spilled(w.operand(matrix, type), type)
    pointer = declare.pointer(w.out, declare.FUNCTION, type.element)
    return place, w.add(spv.OpAccessChain, pointer, place.id, w.any_of(index, types.ANY_INT))


def extract(w: Writer, instr: Instr) -> None:
    matrix = w.type_of(instr.a)
    type: Declared = matrix.element
    if instr.b.is_const:
        id = w.add(spv.OpCompositeExtract, type, w.operand(instr.a, matrix), instr.b.imm)
    else:
        id = w.add(spv.OpLoad, type, _component_in_memory(w, instr.a, instr.b)[1])
    w.define(instr, type, id)


def insert(w: Writer, instr: Instr) -> None:
    type = w.type_of(instr.a)
    part = w.operand(instr.b, type.element)
    if instr.c.is_const:
        id = w.add(spv.OpCompositeInsert, type, part, w.operand(instr.a, type), instr.c.imm)
    else:
        place, component = _component_in_memory(w, instr.a, instr.c)
        w.code.put(spv.OpStore, component, part)
        id = w.add(spv.OpLoad, type, place.id)
    w.define(instr, type, id)


def arithmetic(w: Writer, instr: Instr) -> None:
    opcode = spellings.of_op(op.OPS[instr.str_attr("alu_op")]).choose(w.out, False).opcode
    _define(w, instr, opcode, [w.any_of(source, ANYTHING) for source in instr.srcs])


def scale(w: Writer, instr: Instr) -> None:
    type = w.result_type(instr)
    operands = [w.operand(instr.a, type), w.operand(instr.b, type.element)]
    _define(w, instr, spv.OpMatrixTimesScalar, operands)


def bitcast(w: Writer, instr: Instr) -> None:
    _define(w, instr, spv.OpBitcast, [w.any_of(instr.a, ANYTHING)])
