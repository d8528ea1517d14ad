"""Which global variables a shader uses, reads and writes."""

from typing import Final, final

from spinir.nir import cfg, derefs, modes, op, opcode
from spinir.nir.ir import Instr, Shader, Variable
from spinir.nir.modes import Mode
from spinir.nir.opcode import Op

READ: Final = 1
WRITTEN: Final = 2
_ESCAPES: Final = 4  # its address goes where we cannot follow

# What an op does through its first source. One that is not here may write, if it has any effect.
_ACCESS: Final[dict[Op, int]] = {
    op.store_deref: WRITTEN,
    op.copy_deref: WRITTEN,
    op.deref_atomic_load: READ,
    op.deref_atomic_store: WRITTEN,
    op.image_deref_store: WRITTEN,
    op.image_deref_atomic_load: READ,
    op.image_deref_atomic_store: WRITTEN,
    op.cmat_store: WRITTEN,
    op.cmat_store_tensor: WRITTEN,
    op.cmat_load_tensor: READ,
    op.deref_buffer_array_length: 0,
    op.image_deref_size: 0,
    op.image_deref_samples: 0,
    op.image_deref_levels: 0,
}


@final
class Usage:
    """`first` has the first instruction that names each variable which is used."""

    def __init__(self, shader: Shader) -> None:
        self.first: dict[Variable, Instr] = {}
        self._direct: dict[Variable, int] = {}
        self._indirect: dict[Mode, int] = {}
        for function in shader.functions:
            for block in cfg.blocks(function.body):
                for instr in block.instrs:
                    self._visit(instr)

    def access(self, variable: Variable) -> int:
        """READ and WRITTEN. Where a pointer cannot be followed, whatever might happen to it."""
        access = self._direct.get(variable, 0)
        if access & _ESCAPES:
            access |= self._indirect.get(variable.mode, 0)
        return access & (READ | WRITTEN)

    def _visit(self, instr: Instr) -> None:
        kind = instr.op.kind
        if kind == opcode.DEREF:
            if instr.op is op.deref_var and instr.mode is not modes.FUNCTION_TEMP:
                if instr.var not in self.first:
                    self.first[instr.var] = instr
        elif kind != opcode.ALU or instr.op is op.bcsel or instr.op is op.mov:
            for position in range(instr.arity):
                source = instr.src(position)
                if source.op.kind == opcode.DEREF and source.mode is not modes.FUNCTION_TEMP:
                    self._note(source, _access(instr, position))

    def _note(self, pointer: Instr, access: int) -> None:
        variable = derefs.variable_of(pointer)
        if variable is not None:
            self._direct[variable] = self._direct.get(variable, 0) | access
        elif pointer.mode is modes.TEXEL or pointer.mode is modes.UNIFORM:
            # A cast may not know whether its descriptor is a storage image.
            for mode in (modes.IMAGE, pointer.mode):
                self._indirect[mode] = self._indirect.get(mode, 0) | access
        else:
            self._indirect[pointer.mode] = self._indirect.get(pointer.mode, 0) | access


def _access(instr: Instr, position: int) -> int:
    kind = instr.op.kind
    if kind != opcode.INTRINSIC and kind != opcode.TEX:
        return _ESCAPES
    if position == 0:
        return _ACCESS.get(instr.op, READ if instr.op.traits & opcode.REMOVABLE else READ | WRITTEN)
    return _ESCAPES if instr.op is op.store_deref or instr.op is op.cmat_per_element_op else READ
