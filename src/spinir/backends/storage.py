"""Where the shared, private and constant variables of executable NIR lie."""

from __future__ import annotations

from typing import final

from spinir.backends.addressing import Addressing, component_size
from spinir.nir import constants, modes, types
from spinir.nir.constants import Constant
from spinir.nir.decorations import Decoration
from spinir.nir.ir import Shader, Variable


@final
class Storage:
    """Three blocks of memory: one for a workgroup, one for an invocation, and the constants."""

    def __init__(self, shader: Shader) -> None:
        self.addressing = addressing = Addressing()
        self._constants = [v for v in shader.variables if v.mode is modes.CONSTANT]
        shared = [variable for variable in shader.variables if variable.mode is modes.SHARED]
        in_shared, self.shared_size = addressing.pack(shared)
        in_private, self.private_size = addressing.pack(shader.main.locals)
        in_constants, self.constant_size = addressing.pack(self._constants)
        self.offsets: dict[Variable, int] = in_shared | in_private | in_constants

    def constant_bytes(self) -> bytes:
        out = bytearray(self.constant_size)
        for variable in self._constants:
            if variable.initializer is not None:
                self._write(out, self.offsets[variable], variable.initializer, [])
        return bytes(out)

    def _write(self, out: bytearray, at: int, value: Constant, member: list[Decoration]) -> None:
        layout, type = self.addressing.layout, value.type
        if value.kind == constants.NULL or value.kind == constants.UNDEFINED:
            return
        if type.kind == types.STRUCT:
            for index, field in enumerate(type.members):
                self._write(
                    out, at + layout.offset(type, index), value.part(index), field.decorations
                )
        elif type.kind == types.MATRIX:
            across, down = layout.stride(type, member), layout.component_stride(type, member)
            for column in range(type.length):
                for row in range(type.shape.components):
                    scalar = value.part(column).part(row)
                    self._write(out, at + column * across + row * down, scalar, member)
        elif type.kind == types.VECTOR or type.kind == types.ARRAY:
            stride = layout.stride(type, member)
            for index in range(type.length):
                self._write(out, at + index * stride, value.part(index), member)
        else:
            size = component_size(type)
            out[at : at + size] = value.bits.to_bytes(size, "little")
