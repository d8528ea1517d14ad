"""The constants of kernels that are made of addresses, or by a bitcast.

The address of a variable is a 64-bit constant that only a linker knows, `address(N)`, where the
variable has the decoration `Symbol(N)`. A constant pointer is a conversion of such an integer.
"""

from typing import Final

from spinir.frontend.kernel_layout import kernel_offset, kernel_size
from spinir.frontend.reader import Reader
from spinir.nir import constants, decorations, op, types
from spinir.nir.constants import Constant, expression
from spinir.nir.decorations import Decoration
from spinir.nir.ir import Variable
from spinir.nir.types import Type
from spinir.spirv import opcodes as spv

_ADDRESS: Final = types.numeric(types.UINT, 64)
_CASTS: Final = (
    spv.OpBitcast,
    spv.OpConvertPtrToU,
    spv.OpConvertUToPtr,
    spv.OpGenericCastToPtr,
    spv.OpPtrCastToGeneric,
)
_STEPPING_CHAINS: Final = (spv.OpPtrAccessChain, spv.OpInBoundsPtrAccessChain)
_CHAINS: Final = (spv.OpAccessChain, spv.OpInBoundsAccessChain, *_STEPPING_CHAINS)


def address_of(variable: Variable, id: int, pointer: Type) -> Constant:
    if not decorations.has(variable.decorations, constants.SYMBOL):
        variable.decorations.append(Decoration(constants.SYMBOL, [id]))
    return _resized(constants.address(id), pointer)


def operation(r: Reader, opcode: int) -> Constant:
    """The value of an OpSpecConstantOp that is no arithmetic."""
    if not r.is_kernel or opcode not in _CHAINS + _CASTS:
        r.refuse(f"opcode {opcode} on specialisation constants")
    if opcode in _CHAINS:
        return _chain(r, opcode in _STEPPING_CHAINS)
    source, type = r.constant(4), r.type()
    r.end_at(5)
    for side in (source.type, type):
        if side.kind != types.POINTER and (side.kind > types.VECTOR or side.base == types.BOOL):
            r.fail(f"a constant {source.type!r} cannot be cast to {type!r}")
    if opcode == spv.OpBitcast and _bits(r, source.type) != _bits(r, type):
        r.fail(f"a bitcast cannot change the size: {source.type!r} and {type!r} differ")
    return _repacked(_integer(source) if source.type.kind == types.POINTER else source, type)


def _bits(r: Reader, type: Type) -> int:
    shape = type.shape
    return r.address_bits if type.kind == types.POINTER else shape.bits * shape.components


def _resized(value: Constant, type: Type) -> Constant:
    return value if value.type is type else expression(type, op.u2u[type.shape.bits], [value])


def _integer(pointer: Constant) -> Constant:
    if pointer.kind == constants.EXPRESSION:
        return _resized(pointer.parts[0], _ADDRESS)
    return constants.literal(_ADDRESS, pointer.bits)


def _repacked(source: Constant, type: Type) -> Constant:
    """The same bits, cut into the components of `type`."""
    old = [source.part(index) for index in range(source.type.length)] or [source]
    count, old_bits = max(type.length, 1), source.type.shape.bits
    scalar = type.element if type.kind == types.VECTOR else type
    parts: list[Constant] = []
    for index in range(count):
        first = index * len(old) // count
        value = _resized(old[first], _ADDRESS)
        if count > len(old):
            start = index % (count // len(old)) * scalar.shape.bits
            value = expression(_ADDRESS, op.ushr, [value, constants.uint(start)])
        for place in range(1, len(old) // count):
            higher = [_resized(old[first + place], _ADDRESS), constants.uint(place * old_bits)]
            value = expression(_ADDRESS, op.ior, [value, expression(_ADDRESS, op.ishl, higher)])
        parts.append(_resized(value, scalar))
    return constants.composite(type, parts) if type.kind == types.VECTOR else parts[0]


def _chain(r: Reader, steps_first: bool) -> Constant:
    base = r.constant(4)
    if base.type.kind != types.POINTER:
        r.wrong_type(4, "a pointer")
    address, type = _integer(base), base.type.element
    for position in range(5, r.count):
        index = r.constant(position)
        if index.type.kind != types.SCALAR or not index.type.base & types.ANY_INT:
            r.wrong_type(position, "an integer scalar")
        is_step = steps_first and position == 5
        if type.kind == types.STRUCT and not is_step:
            member = r.literal(position)
            if member >= type.length:
                r.fail(f"member {member} is out of range for {type!r}")
            offset = constants.literal(_ADDRESS, kernel_offset(r, type, member))
            type = type.part(member)
        else:
            if not is_step and not types.VECTOR <= type.kind <= types.ARRAY:
                r.fail(f"the access chain has too many indices: {type!r} has no parts")
            type = type if is_step else type.element
            stride = constants.literal(_ADDRESS, kernel_size(r, type))
            wide = expression(_ADDRESS, op.i2i[64], [index])
            offset = expression(_ADDRESS, op.imul, [wide, stride])
        address = expression(_ADDRESS, op.iadd, [address, offset])
    if r.type().kind != types.POINTER or not types.matches(r.type().element, type):
        r.wrong_result(f"a pointer to {type!r}")
    return _resized(address, r.type())
