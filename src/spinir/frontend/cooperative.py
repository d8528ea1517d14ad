"""Cooperative matrices: KHR's, NV's first ones, and NV's with tensor addressing."""

from spinir.frontend import calls, memory, rules
from spinir.frontend.reader import Reader
from spinir.frontend.rules import Rule
from spinir.nir import constants, op, types
from spinir.nir.ir import Attrs, Instr
from spinir.nir.types import NO_VALUE, Type
from spinir.spirv import opcodes


def is_matrix(type: Type) -> bool:
    return type.kind == types.OPAQUE and type.name == types.COOPMAT


def _result(r: Reader) -> Type:
    if not is_matrix(r.type()):
        r.wrong_result("a cooperative matrix")
    return r.type()


def _opaque(r: Reader, position: int, name: str) -> Instr:
    found = r.type_of(position)
    if found.kind != types.OPAQUE or found.name != name:
        r.wrong_type(position, f"a {name}")
    return r.value(position)


def arithmetic(r: Reader, rule: Rule, positions: list[int]) -> None:
    """An ALU instruction that works on each component of a matrix."""
    result, kind = _result(r), rule.ops[0]
    scalar = result.element
    if kind is op.matrix_times_scalar:
        r.expect(3, result)
        r.expect(4, scalar)
        name = "fmul" if scalar.base & types.ANY_FLOAT else "imul"
        instr = r.b.emit(op.cmat_scalar_op, [r.value(3), r.value(4)], result.shape)
    else:
        if not kind.same_shape or len(positions) != len(kind.sources) or len(positions) > 2:
            r.fail(f"{r.title} cannot work on cooperative matrices")
        if not scalar.base & kind.sources[0].bases:
            r.fail(f"{r.title} cannot work on {scalar!r}")
        for position in positions:
            found = r.type_of(position)
            if not is_matrix(found) or found.element.shape is not scalar.shape:
                r.wrong_type(position, repr(result))
        name, whole = kind.name, op.cmat_unary_op if len(positions) == 1 else op.cmat_binary_op
        instr = r.b.emit(whole, [r.value(position) for position in positions], result.shape)
    instr.set_attrs({"alu_op": name})
    r.define(instr, result)


def check(r: Reader, instr: Instr) -> None:
    """What a table row cannot say: which of an intrinsic's values are matrices."""
    if instr.op.name.startswith("cmat_"):
        _result(r)
        for position in range(3, 3 + len(instr.op.sources)):
            _opaque(r, position, types.COOPMAT)


def declare_type_nv(r: Reader) -> None:
    """It is one of KHR's for any use, so that all else works on both."""
    element = r.type(2)
    r.end_at(6)
    if element.kind != types.SCALAR or element.base == types.BOOL:
        r.wrong_kind(2, "a numeric scalar type")
    for position in range(3, 6):
        if r.type_of(position).length or not r.type_of(position).base & types.ANY_INT:
            r.wrong_type(position, "an integer scalar")
    parameters = [r.constant(3), r.constant(4), r.constant(5), constants.uint(types.ANY_USE)]
    r.entities[r.new_id(1)] = types.opaque(types.COOPMAT, element, parameters)


def multiply_add_nv(r: Reader) -> None:
    """NV's types say which integers have a sign, where KHR's operands do."""
    r.end_at(6)
    sources = [_opaque(r, position, types.COOPMAT) for position in range(3, 6)]
    matrices = zip("A B C Result".split(), [*map(r.type_of, range(3, 6)), _result(r)], strict=True)
    signed = [f"Matrix{x}SignedComponentsKHR" for x, m in matrices if m.element.base == types.INT]
    attrs: Attrs = {"operands": "|".join(signed) or "None"}
    r.define(r.b.emit(op.cmat_muladd, sources, r.type().shape, attrs), r.type())


def length(r: Reader) -> None:
    if not is_matrix(r.type(3)):
        r.wrong_kind(3, "a cooperative matrix type")
    instr = rules.emit(r, rules.only(op.cmat_length), r.type(), [])
    instr.set_attrs({"cmat_type": r.type(3)})
    r.define(instr, r.type())


def _addressing(r: Reader, position: int) -> list[Instr]:
    """The layout, and the stride that may follow it."""
    if (
        r.opcode == opcodes.OpCooperativeMatrixLoadNV
        or r.opcode == opcodes.OpCooperativeMatrixStoreNV
    ):
        r.expect(position + 1, types.BOOL_TYPE)
        choices = [r.constant(position + 1), constants.uint(1), constants.uint(0)]
        by_columns = r.b.constant(constants.expression(types.UINT_TYPE, op.bcsel, choices))
        return [by_columns, r.numbers(position, types.ANY_INT, 1)]
    r.constant(position)
    layout = r.numbers(position, types.ANY_INT, 1)
    if layout.shape.bits != 32:
        r.wrong_type(position, "a 32-bit integer")
    has_stride = position + 1 < r.count
    return [layout, r.numbers(position + 1, types.ANY_INT, 1) if has_stride else r.integer(0)]


def load(r: Reader) -> None:
    start = memory.viewed(r, 3, types.VOID_TYPE)  # from an untyped pointer, the stride is in bytes
    instr = r.b.emit(op.cmat_load, [start, *_addressing(r, 4)], _result(r).shape)
    r.end_at(memory.read_access(r, instr, 6))
    r.define(instr, r.type())


def store(r: Reader) -> None:
    memory.writable(r, 1)
    sources = [memory.viewed(r, 1, types.VOID_TYPE), _opaque(r, 2, types.COOPMAT)]
    sources += _addressing(r, 3)
    r.end_at(memory.read_access(r, r.b.emit(op.cmat_store, sources, NO_VALUE), 5))


def access_tensor(r: Reader) -> None:
    is_load = r.opcode == opcodes.OpCooperativeMatrixLoadTensorNV
    first = 3 if is_load else 1
    if is_load:
        instr = Instr(op.cmat_load_tensor, _result(r).shape)
    else:
        instr = Instr(op.cmat_store_tensor, NO_VALUE)
    instr.add_src(r.pointer(first))
    instr.add_src(_opaque(r, first + 1, types.COOPMAT))
    instr.add_src(_opaque(r, first + 2, "tensorLayout"))
    position = memory.read_access(r, instr, first + 3)
    for operand in r.mask("TensorAddressingOperands", position):
        position += 1
        if operand.name == "TensorView":
            instr.add_src(_opaque(r, position, "tensorView"))
        elif operand.name == "DecodeFunc":
            instr.set_attrs({"callee": calls.reach(r, position)})
        else:
            r.refuse(f"the tensor addressing operand {operand.name}")
    r.end_at(position + 1)
    r.b.add(instr)
    if is_load:
        r.define(instr, r.type())
