"""What kind of descriptor a SPIR-V pointer leads to, and the capabilities for indexing them."""

from typing import Final

from spinir.interface.ledger import Ledger
from spinir.interface.module import Module, number_of
from spinir.spirv import opcodes as spv

BLOCK: Final = number_of("Decoration", "Block")
BUFFER_BLOCK: Final = number_of("Decoration", "BufferBlock")
_NON_UNIFORM: Final = number_of("Decoration", "NonUniform")
ACCESS_CHAINS: Final = [spv.OpAccessChain, spv.OpInBoundsAccessChain]

# Each is the start of a capability's name, too.
UNIFORM_BUFFER: Final = "UniformBuffer"
STORAGE_BUFFER: Final = "StorageBuffer"
SAMPLED_IMAGE: Final = "SampledImage"
STORAGE_IMAGE: Final = "StorageImage"
UNIFORM_TEXEL_BUFFER: Final = "UniformTexelBuffer"
STORAGE_TEXEL_BUFFER: Final = "StorageTexelBuffer"
INPUT_ATTACHMENT: Final = "InputAttachment"
INDEXING_CAPABILITIES: Final = [
    f"{kind}Array{how}Indexing"
    for kind in (
        UNIFORM_BUFFER,
        STORAGE_BUFFER,
        SAMPLED_IMAGE,
        STORAGE_IMAGE,
        UNIFORM_TEXEL_BUFFER,
        STORAGE_TEXEL_BUFFER,
        INPUT_ATTACHMENT,
    )
    for how in ("Dynamic", "NonUniform")
]


def kind_of(module: Module, pointer: int) -> str:
    """For a pointer to a descriptor or to an array of them, or else ""."""
    storage_class = module.storage_class(pointer)
    type = module.without_arrays(module.pointee(pointer))
    if storage_class == "UniformConstant":
        if module.opcode(type) == spv.OpTypeSampledImage:
            type = module.element(type)
        if module.opcode(type) != spv.OpTypeImage:
            return SAMPLED_IMAGE if module.opcode(type) == spv.OpTypeSampler else ""
        dim, is_storage = module.enumerant(type, 3, "Dim"), module.operand(type, 7) == 2
        if dim == "Buffer":
            return STORAGE_TEXEL_BUFFER if is_storage else UNIFORM_TEXEL_BUFFER
        if dim == "SubpassData":
            return INPUT_ATTACHMENT
        return STORAGE_IMAGE if is_storage else SAMPLED_IMAGE
    if storage_class == "StorageBuffer" or storage_class == "Uniform":
        if module.decoration(type, BLOCK):
            return UNIFORM_BUFFER if storage_class == "Uniform" else STORAGE_BUFFER
        return STORAGE_BUFFER if module.decoration(type, BUFFER_BLOCK) else ""
    return ""


def apply(ledger: Ledger) -> None:
    module = ledger.module
    arrays: dict[int, str] = {}
    for pointer in module.where(spv.OpTypePointer):
        if module.is_array(module.pointee(pointer)):
            if kind := kind_of(module, pointer):
                arrays[pointer] = kind
            is_descriptor = kind or module.storage_class(pointer) == "UniformConstant"
            if is_descriptor and module.opcode(module.pointee(pointer)) == spv.OpTypeRuntimeArray:
                ledger.expect("RuntimeDescriptorArray", pointer)
    for word in module.where_any(ACCESS_CHAINS) if arrays else []:
        kind = arrays.get(module.operand_type(word, 3), "")
        if kind:
            _indexing(ledger, kind, word)


def _indexing(ledger: Ledger, kind: str, chain: int) -> None:
    module = ledger.module
    type = module.pointee(module.operand_type(chain, 3))
    for position in range(4, module.count(chain)):
        index = module.follow(chain, position)
        if not module.is_array(type):
            return
        type = module.element(type)
        if index < module.code_start:
            continue  # a constant
        if module.decoration(index, _NON_UNIFORM) or module.decoration(chain, _NON_UNIFORM):
            ledger.expect(f"{kind}ArrayNonUniformIndexing", chain)
            ledger.use(f"{kind}ArrayDynamicIndexing", chain)
        else:
            ledger.expect(f"{kind}ArrayDynamicIndexing", chain)
            if "ShaderNonUniform" in ledger.required:  # the decoration may be on what is loaded
                ledger.use(f"{kind}ArrayNonUniformIndexing", chain)
