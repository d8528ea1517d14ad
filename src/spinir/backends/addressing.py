"""Which bytes a deref names: the one account of memory layout that all our devices follow."""

from __future__ import annotations

from typing import Final, final

from spinir.nir import decorations as deco
from spinir.nir import modes, op, opcode, types
from spinir.nir.decorations import Decoration
from spinir.nir.ir import Instr, Variable
from spinir.nir.layout import Layout, align_up, scalar_size
from spinir.nir.types import Type

_VARIABLE_ALIGNMENT: Final = 16


@final
class Step:
    """An index that is not constant, which moves an address by `index * stride` bytes."""

    def __init__(self, deref: Instr, stride: int) -> None:
        self.deref = deref  # the deref_array or deref_ptr_as_array
        self.index = deref.b
        self.stride = stride
        self.signed = deref.op is op.deref_ptr_as_array


@final
class Address:
    """`offset` and all the `steps` past the start of `variable`, or else past `pointer`.

    The sum does not wrap. An access happens only if its `extent` bytes lie wholly inside the
    buffer, the variable, or one of `Launch.addressable`. If not, it reads zero or is dropped.
    """

    def __init__(self, variable: Variable | None, pointer: Instr | None) -> None:
        self.variable = variable
        self.pointer = pointer  # a 64-bit value that is no deref
        self.descriptor: Instr | None = None  # the index into a descriptor array
        self.offset = 0
        self.steps: list[Step] = []
        self.member: list[Decoration] = []  # those of the last member, which lay out a matrix
        # These two are set for a scalar, a vector or a physical pointer.
        self.component_stride = 0  # more than a component's size in a column of a row-major matrix
        self.extent = 0

    def copy(self) -> Address:
        twin = Address(self.variable, self.pointer)
        twin.descriptor = self.descriptor
        twin.offset = self.offset
        twin.steps = self.steps.copy()
        twin.member = self.member
        return twin


def component_size(type: Type) -> int:
    """The bytes in one component of a scalar, a vector or a physical pointer."""
    return type.shape.bits // 8 if type.kind == types.POINTER else scalar_size(type)


def is_descriptor_array(deref: Instr) -> bool:
    is_buffer = deref.mode is modes.SSBO or deref.mode is modes.UBO
    return is_buffer and deref.op is op.deref_var and deref.type.kind == types.ARRAY


@final
class Addressing:
    """Describes derefs. It remembers its answers, so make a new one after changing the shader."""

    def __init__(self) -> None:
        self.layout = Layout()
        self._known: dict[Instr, Address] = {}

    def of(self, deref: Instr) -> Address:
        address = self._known.get(deref)
        if address is None:
            address = self._known[deref] = self._describe(deref)
            type = deref.type
            if type.kind <= types.VECTOR or type.kind == types.POINTER:
                size = component_size(type)
                stride = address.component_stride = address.component_stride or size
                address.extent = (type.shape.components - 1) * stride + size
        return address

    def pack(self, variables: list[Variable]) -> tuple[dict[Variable, int], int]:
        """Give variables offsets in one block of memory, and return those and its size.

        Shared blocks that are decorated Aliased all lie at offset 0.
        """
        offsets = {variable: 0 for variable in variables if overlays(variable)}
        end = max([self.layout.size(variable.type) for variable in offsets], default=0)
        for variable in variables:
            if variable not in offsets:
                offsets[variable] = align_up(end, _VARIABLE_ALIGNMENT)
                end = offsets[variable] + self.layout.size(variable.type)
        return offsets, end

    def _describe(self, deref: Instr) -> Address:
        if deref.op is op.deref_var:
            return Address(deref.var, None)
        parent = deref.a
        if parent.op.kind != opcode.DEREF:
            return Address(None, parent)
        above = self.of(parent)
        address = above.copy()
        if deref.op is op.deref_struct:
            address.offset += self.layout.offset(parent.type, deref.imm)
            address.member = parent.type.members[deref.imm].decorations
        elif deref.op is op.deref_cast:
            address.component_stride = above.component_stride if deref.type is parent.type else 0
        elif deref.op is op.deref_ptr_as_array:
            _advance(address, deref, self.pointer_stride(parent))
        elif is_descriptor_array(parent):
            address.descriptor = deref.b
        elif parent.type.kind == types.VECTOR:
            _advance(address, deref, above.component_stride)
        else:
            _advance(address, deref, self.layout.stride(parent.type, above.member))
            if parent.type.kind == types.MATRIX:
                address.component_stride = self.layout.component_stride(parent.type, above.member)
        return address

    def pointer_stride(self, deref: Instr) -> int:
        """How far one step of a deref_ptr_as_array moves this pointer."""
        while deref.op is op.deref_ptr_as_array:
            deref = deref.a
        if deref.op is op.deref_cast and deref.imm and _is_laid_out(self.of(deref).variable):
            return deref.imm
        return self.layout.stride(types.array(deref.type, 0))


def _advance(address: Address, deref: Instr, stride: int) -> None:
    step = Step(deref, stride)
    index = step.index
    if not index.is_const:
        address.steps.append(step)
    elif step.signed and index.imm >> index.shape.bits - 1:
        address.offset += (index.imm - (1 << index.shape.bits)) * stride
    else:
        address.offset += index.imm * stride


def _is_laid_out(root: Variable | None) -> bool:
    """Whether the module chooses the layout. Elsewhere a pointer's ArrayStride means nothing."""
    return root is None or root.mode is not modes.SHARED or overlays(root)


def overlays(variable: Variable) -> bool:
    """Whether it is a shared block that lies at the same bytes as the others like it."""
    is_block = variable.mode is modes.SHARED and deco.has(variable.type.decorations, "Block")
    return is_block and deco.has(variable.decorations, "Aliased")
