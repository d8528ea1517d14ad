"""Whether 8- and 16-bit numbers are computed with, or only stored.

Without Int8, Int16 or Float16, such a number may be loaded from memory that a storage capability
covers, be copied, be converted to another width, and be stored again. Anything else is arithmetic.
"""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from spinir.interface.descriptors import BLOCK, BUFFER_BLOCK
from spinir.interface.ledger import Ledger
from spinir.interface.module import WRAPPERS, result_position
from spinir.spirv import opcodes as spv

# What a type holds, one bit each.
_INT8: Final = 1
_INT16: Final = 2
_FLOAT16: Final = 4
_FLOAT8: Final = 8
_BFLOAT16: Final = 16
_ARITHMETIC: Final = {_INT8: "Int8", _INT16: "Int16", _FLOAT16: "Float16"}
_WIDTHS: Final = {8: _INT8 | _FLOAT8, 16: _INT16 | _FLOAT16 | _BFLOAT16}

# The capability that lets each storage class hold numbers of each width.
_BUFFER: Final = {8: "StorageBuffer8BitAccess", 16: "StorageBuffer16BitAccess"}
_STORAGE: Final = {
    "StorageBuffer": _BUFFER,
    "PhysicalStorageBuffer": _BUFFER,
    "ShaderRecordBufferKHR": _BUFFER,
    "Uniform": {8: "UniformAndStorageBuffer8BitAccess", 16: "UniformAndStorageBuffer16BitAccess"},
    "PushConstant": {8: "StoragePushConstant8", 16: "StoragePushConstant16"},
    "Input": {16: "StorageInputOutput16"},
    "Output": {16: "StorageInputOutput16"},
    "Workgroup": {
        8: "WorkgroupMemoryExplicitLayout8BitAccessKHR",
        16: "WorkgroupMemoryExplicitLayout16BitAccessKHR",
    },
}


def _storage_capabilities(width: int) -> list[str]:
    return [row[width] for row in _STORAGE.values() if width in row]


def apply(ledger: Ledger) -> None:
    module = ledger.module
    scalars = module.where_any([spv.OpTypeInt, spv.OpTypeFloat])
    for word in scalars:
        if module.operand(word, 2) == 64:
            ledger.require("Float64" if module.is_float(word) else "Int64", word)
    narrow = [word for word in scalars if module.operand(word, 2) in _WIDTHS]
    if narrow:
        _Narrow(ledger).run(narrow)


@final
class _Narrow:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._module = ledger.module
        self._holds = vec[i64]([0] * ledger.module.bound)  # by the id of a type or a value

    def run(self, scalars: list[int]) -> None:
        module = self._module
        declared = 0
        for word in scalars:
            declared |= self._declare_scalar(word)
        self._declare_composites()
        for word in module.where(spv.OpVariable):
            self._memory(word, module.type_of(word))
        for word in module.where(spv.OpTypePointer):
            if module.storage_class(word) == "PhysicalStorageBuffer":
                self._memory(word, word)
        for word in module.where(spv.OpCopyMemory):
            self._computes(self._held_by(module.pointee(module.operand_type(word, 1))), word)
        self._find_arithmetic(scalars[0], declared & (_INT8 | _INT16 | _FLOAT16))

    def _declare_scalar(self, word: int) -> int:
        ledger, module = self._ledger, self._module
        width = module.operand(word, 2)
        if not module.is_float(word):
            holds = _INT8 if width == 8 else _INT16
        elif module.count(word) > 3:
            holds = _FLOAT8 if width == 8 else _BFLOAT16
        else:
            holds = _FLOAT16
        self._holds[module.result(word)] = holds
        if holds in _ARITHMETIC:
            options = _storage_capabilities(width) + [_ARITHMETIC[holds]]
            ledger.require_any(options + (["Float16Buffer"] if holds == _FLOAT16 else []), word)
        return holds

    def _declare_composites(self) -> None:
        module = self._module
        forward = {module.follow(word, 1) for word in module.where(spv.OpTypeForwardPointer)}
        for word in module.where_any(WRAPPERS + [spv.OpTypeStruct]):
            holds = 0
            end = module.count(word) if module.opcode(word) == spv.OpTypeStruct else 3
            for position in range(2, end):
                part = module.follow(word, position)
                holds |= self._held_by(part)
                if self._held_by(module.pointee(part)) and part not in forward:
                    # spirv-val looks through such a pointer, as if the numbers were in its place.
                    names = [*_ARITHMETIC.values(), *_storage_capabilities(8)]
                    self._ledger.use_all(names + _storage_capabilities(16), word)
            self._holds[module.result(word)] = holds

    def _held_by(self, type: int) -> int:
        return self._holds[self._module.result(type)] if type else 0

    def _computes(self, holds: int, word: int) -> None:
        for bit, capability in _ARITHMETIC.items():
            if holds & bit and not (bit == _FLOAT16 and "Kernel" in self._ledger.available):
                self._ledger.require(capability, word)

    def _memory(self, word: int, pointer: int) -> None:
        ledger, module = self._ledger, self._module
        holds = self._held_by(module.pointee(pointer))
        if not holds:
            return
        storage_class = module.storage_class(pointer)
        block = module.without_arrays(module.pointee(pointer))
        row = _STORAGE.get(storage_class, {})
        if storage_class == "Uniform" and module.decoration(block, BUFFER_BLOCK):
            row = _BUFFER
            if holds & _WIDTHS[8]:
                ledger.use(_STORAGE["Uniform"][8], word)  # as SPV_KHR_8bit_storage would have it
        elif storage_class == "Workgroup" and not module.decoration(block, BLOCK):
            row = {}
        for width, mask in _WIDTHS.items():
            capability = row.get(width, "")
            if holds & mask and capability:
                ledger.expect(capability, word)
            if capability not in ledger.available or storage_class == "ShaderRecordBufferKHR":
                if word != pointer:
                    self._computes(holds & mask, word)

    def _find_arithmetic(self, word: i64, declared: i64) -> None:
        """Walk on until each kind of number has been seen to be computed with in a function."""
        module, holds = self._module, self._holds
        bound: i64 = module.bound
        size: i64 = module.size
        while declared and word < size:
            head = module.at(word)
            count, opcode = head >> 16, head & 0xFFFF
            position = result_position(opcode)
            found: i64 = 0
            if position == 2 and module.at(word + 1) < bound:
                found = holds[module.at(word + 2)] = holds[module.at(word + 1)]
            if position != 1:
                for at in range(word + position + 1, word + count):
                    if module.at(at) < bound:
                        found |= holds[module.at(at)]
            if found & declared and not self._only_moves(word, opcode):
                found = self._really_held(word)
                self._computes(found, word)
                if word >= module.code_start:
                    declared &= ~found
            word += count

    def _only_moves(self, word: int, opcode: int) -> bool:
        if opcode == spv.OpLoad or opcode == spv.OpCopyObject:
            kind = self._module.opcode(self._module.type_of(word))
            return kind in (spv.OpTypeInt, spv.OpTypeFloat, spv.OpTypeVector, spv.OpTypeMatrix)
        if opcode == spv.OpFConvert or opcode == spv.OpSConvert or opcode == spv.OpUConvert:
            return True
        return opcode == spv.OpStore

    def _really_held(self, word: int) -> int:
        """The quick walk takes every word for an id. This looks again, with the grammar."""
        module = self._module
        found = 0
        for id in module.ids(word):
            definition = module.definition(id)
            if module.type_of(definition) or definition == module.type_of(word):
                found |= self._held_by(module.type_of(definition) or definition)
        return found
