"""The capabilities that hang on the types of an instruction's operands."""

from typing import Final

from spinir.interface.ledger import Ledger
from spinir.interface.module import Module
from spinir.spirv import opcodes as spv

ATOMICS: Final = [
    *range(spv.OpAtomicLoad, spv.OpAtomicXor + 1),
    spv.OpAtomicFAddEXT,
    spv.OpAtomicFMinEXT,
    spv.OpAtomicFMaxEXT,
]
_FLOAT_ATOMICS: Final = {
    spv.OpAtomicFAddEXT: "Add",
    spv.OpAtomicFMinEXT: "MinMax",
    spv.OpAtomicFMaxEXT: "MinMax",
}
_REDUCTIONS: Final = list(range(spv.OpGroupNonUniformIAdd, spv.OpGroupNonUniformLogicalXor + 1))
_DOT_PRODUCTS: Final = list(range(spv.OpSDot, spv.OpSUDotAccSat + 1))
_VARIABLE_POINTERS: Final = ["VariablePointersStorageBuffer", "VariablePointers"]

# Instructions that make a variable pointer if their result is a pointer at all.
_CHOOSERS: Final = [
    spv.OpSelect,
    spv.OpPhi,
    spv.OpFunction,
    spv.OpPtrAccessChain,
    spv.OpUntypedPtrAccessChainKHR,
    spv.OpConstantNull,
    spv.OpUndef,
    spv.OpLoad,
    spv.OpCompositeExtract,
]


def apply(ledger: Ledger) -> None:
    module = ledger.module
    for word in module.where_any(ATOMICS):
        if capability := atomic_capability(module, word):
            ledger.require(capability, word)
    for word in module.where_any(_REDUCTIONS):
        if module.enumerant(word, 4, "GroupOperation") in (
            "Reduce",
            "InclusiveScan",
            "ExclusiveScan",
        ):
            ledger.expect("GroupNonUniformArithmetic", word)
    for word in module.where_any(_DOT_PRODUCTS):
        _dot_product(ledger, word)
    for word in module.where(spv.OpTypeCooperativeMatrixKHR):
        encoding = module.scalar(word)
        if module.is_float(word) and module.count(encoding) > 3:
            kind = "BFloat16CooperativeMatrixKHR"
            ledger.expect(kind if module.width(word) == 16 else "Float8CooperativeMatrixEXT", word)
    _images(ledger)
    if "VariablePointersStorageBuffer" in ledger.available:
        _variable_pointers(ledger)


def atomic_types(module: Module, word: int) -> tuple[int, int]:
    """The types of an atomic's pointer and of its value."""
    if module.opcode(word) == spv.OpAtomicStore:
        return module.operand_type(word, 1), module.operand_type(word, 4)
    return module.operand_type(word, 3), module.type_of(word)


def float_atomic_kind(module: Module, word: int) -> str:
    """As the names of capabilities and features end. It is "" for loads, stores and exchanges."""
    return _FLOAT_ATOMICS.get(module.opcode(word), "")


def atomic_capability(module: Module, word: int) -> str:
    type = atomic_types(module, word)[1]
    if not module.is_float(type):
        return "Int64Atomics" if module.width(type) == 64 else ""
    if module.opcode(type) == spv.OpTypeVector:
        return "AtomicFloat16VectorNV"
    kind = float_atomic_kind(module, word)
    return f"AtomicFloat{module.width(type)}{kind}EXT" if kind else ""


def _dot_product(ledger: Ledger, word: int) -> None:
    module = ledger.module
    type = module.operand_type(word, 3)
    if module.opcode(type) != spv.OpTypeVector:
        ledger.require("DotProductInput4x8BitPacked", word)
    elif module.width(type) == 8 and module.operand(type, 3) == 4:
        ledger.require_any(["DotProductInput4x8Bit", "DotProductInputAll"], word)
    else:
        ledger.require("DotProductInputAll", word)


def _images(ledger: Ledger) -> None:
    module = ledger.module
    if "Kernel" in ledger.available or not module.first(spv.OpTypeImage):
        return
    for word in module.where(spv.OpTypeImage):
        dim = module.enumerant(word, 3, "Dim")
        arrayed, multisampled = module.operand(word, 5), module.operand(word, 6)
        is_storage = module.operand(word, 7) == 2 and dim not in ("SubpassData", "TileImageDataEXT")
        if dim == "Cube" and arrayed:
            ledger.expect("ImageCubeArray" if is_storage else "SampledCubeArray", word)
        if is_storage and dim in ("1D", "Buffer", "Rect"):
            ledger.expect(f"Image{dim}", word)
        if is_storage and multisampled:
            ledger.expect("StorageImageMultisample", word)
            if arrayed:
                ledger.expect("ImageMSArray", word)
        if module.width(module.follow(word, 2)) == 64:
            ledger.expect("Int64ImageEXT", word)
    for word in module.where_any([spv.OpImageRead, spv.OpImageSparseRead, spv.OpImageWrite]):
        writes = module.opcode(word) == spv.OpImageWrite
        image = module.operand_type(word, 1 if writes else 3)
        if module.enumerant(image, 8, "ImageFormat") == "Unknown":
            if module.enumerant(image, 3, "Dim") != "SubpassData":
                ledger.expect(f"StorageImage{'Write' if writes else 'Read'}WithoutFormat", word)


def _variable_pointers(ledger: Ledger) -> None:
    module = ledger.module
    for word in module.where_any(_CHOOSERS):
        _variable_pointer(ledger, module.type_of(word), word)
    for word in module.where_any([spv.OpPtrEqual, spv.OpPtrNotEqual, spv.OpPtrDiff]):
        _variable_pointer(ledger, module.operand_type(word, 3), word)
    for word in module.where(spv.OpFunctionCall):
        for position in range(4, module.count(word)):
            type = module.operand_type(word, position)
            if module.storage_class(type) not in ("Function", "Private", "UniformConstant"):
                _variable_pointer(ledger, type, word)
    holders = [spv.OpTypePointer, spv.OpTypeStruct, spv.OpTypeArray, spv.OpTypeRuntimeArray]
    for word in module.where_any(holders):
        for position in range(3 if module.pointee(word) else 2, module.count(word)):
            _variable_pointer(ledger, module.follow(word, position), word)


def _variable_pointer(ledger: Ledger, type: int, word: int) -> None:
    storage_class = ledger.module.storage_class(type)
    if storage_class == "StorageBuffer":
        ledger.use(_VARIABLE_POINTERS[0], word)
    elif storage_class not in ("", "PhysicalStorageBuffer"):
        ledger.use_all(_VARIABLE_POINTERS, word)
