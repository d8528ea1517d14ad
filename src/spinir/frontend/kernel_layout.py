"""OpenCL C's layout, which no decoration spells out. Pointers carry it on as their strides."""

from spinir.frontend.reader import Reader
from spinir.nir import decorations, types
from spinir.nir.layout import align_up
from spinir.nir.types import Type


def kernel_size(r: Reader, type: Type) -> int:
    """What `sizeof` gives; 0 for void and for what is opaque."""
    return _known_layout(r, type)[0]


def kernel_stride(r: Reader, pointee: Type) -> int:
    """The size, or 0 if that is yet to be specialised."""
    layout = _layout(r, pointee)
    return layout[0] if layout else 0


def kernel_offset(r: Reader, struct: Type, member: int) -> int:
    return _known_layout(r, struct)[2 + member]


def _known_layout(r: Reader, type: Type) -> list[int]:
    return _layout(r, type) or r.refuse("the size of an array whose length the host can set")


def _layout(r: Reader, type: Type) -> list[int]:
    """The size, the alignment, and the offsets of any members. Empty if a length can be set."""
    if type not in r.kernel_layouts:
        size = r.address_bits // 8 if type.kind == types.POINTER else 0
        if type.kind <= types.VECTOR:
            size = max(type.shape.bits // 8, 1) * (4 if type.length == 3 else type.shape.components)
        layout = [size, max(size, 1)]
        if type.kind == types.ARRAY:
            element = _layout(r, type.element)
            is_known = element and type.symbolic_length is None
            layout = [type.length * element[0], element[1]] if is_known else []
        elif type.kind == types.STRUCT:
            layout = _struct_layout(r, type)
        if layout and layout[0] >> 32:
            r.refuse("a type of 4 GiB or more")
        r.kernel_layouts[type] = layout
    return r.kernel_layouts[type]


def _struct_layout(r: Reader, struct: Type) -> list[int]:
    is_packed = decorations.has(struct.decorations, "CPacked")
    end, alignment = 0, 1
    offsets: list[int] = []
    for member in struct.members:
        layout = _layout(r, member.type)
        if not layout:
            return []
        if not is_packed:
            end, alignment = align_up(end, layout[1]), max(alignment, layout[1])
        offsets.append(end)
        end += layout[0]
    return [align_up(end, alignment), alignment, *offsets]
