"""Vulkan's rules on what each stage may do."""

from collections.abc import Iterator
from typing import Final

from spinir.errors import printable
from spinir.interface import descriptors
from spinir.interface.demand import Demand
from spinir.interface.feature_rules import GROUP_OPERATIONS
from spinir.interface.module import Entry, Module, number_of
from spinir.interface.operand_rules import ATOMICS
from spinir.interface.places import mentions
from spinir.spirv import opcodes as spv

# By execution model: its VkShaderStageFlagBits, less the prefix.
_STAGE_BITS: Final = {
    "Vertex": "VERTEX_BIT",
    "TessellationControl": "TESSELLATION_CONTROL_BIT",
    "TessellationEvaluation": "TESSELLATION_EVALUATION_BIT",
    "Geometry": "GEOMETRY_BIT",
    "Fragment": "FRAGMENT_BIT",
    "GLCompute": "COMPUTE_BIT",
    "TaskNV": "TASK_BIT_EXT",
    "TaskEXT": "TASK_BIT_EXT",
    "MeshNV": "MESH_BIT_EXT",
    "MeshEXT": "MESH_BIT_EXT",
    "RayGenerationKHR": "RAYGEN_BIT_KHR",
    "IntersectionKHR": "INTERSECTION_BIT_KHR",
    "AnyHitKHR": "ANY_HIT_BIT_KHR",
    "ClosestHitKHR": "CLOSEST_HIT_BIT_KHR",
    "MissKHR": "MISS_BIT_KHR",
    "CallableKHR": "CALLABLE_BIT_KHR",
}
# The feature that a stage needs, and the capability that stands for it in part.
_STAGE_FEATURES: Final = {
    "TaskEXT": ("taskShader", "MeshShadingEXT"),
    "MeshEXT": ("meshShader", "MeshShadingEXT"),
    "TaskNV": ("taskShaderNV", "MeshShadingNV"),
    "MeshNV": ("meshShaderNV", "MeshShadingNV"),
}
_STORE_FEATURES: Final = {
    "Vertex": "vertexPipelineStoresAndAtomics",
    "TessellationControl": "vertexPipelineStoresAndAtomics",
    "TessellationEvaluation": "vertexPipelineStoresAndAtomics",
    "Geometry": "vertexPipelineStoresAndAtomics",
    "Fragment": "fragmentStoresAndAtomics",
}
_QUAD_OPERATIONS: Final = [spv.OpGroupNonUniformQuadBroadcast, spv.OpGroupNonUniformQuadSwap]
_MATRIX_OPERATIONS: Final = list(
    range(spv.OpCooperativeMatrixLoadKHR, spv.OpCooperativeMatrixLengthKHR + 1)
)
_STORES: Final = [spv.OpStore, spv.OpCopyMemory, spv.OpAtomicStore, spv.OpCooperativeMatrixStoreKHR]
_DEVICE_MEMORY: Final = ["StorageBuffer", "Uniform", "PhysicalStorageBuffer", "Image"]
_WRITABLE: Final = [
    descriptors.STORAGE_BUFFER,
    descriptors.STORAGE_IMAGE,
    descriptors.STORAGE_TEXEL_BUFFER,
]
_NON_WRITABLE: Final = number_of("Decoration", "NonWritable")


def stage_bit(model: str) -> str:
    return "VK_SHADER_STAGE_" + _STAGE_BITS.get(model, "")


def demands(module: Module, entry: Entry) -> Iterator[Demand]:
    model = entry.model
    if model not in _STAGE_BITS:
        return
    bit = stage_bit(model)
    stage = f"the {_STAGE_BITS[model].partition('_BIT')[0].lower().replace('_', ' ')} stage"
    functions = module.reached_from(entry.function)

    def reached(opcodes: list[int]) -> list[int]:
        return [word for word in module.where_any(opcodes) if module.function_at(word) in functions]

    if model in _STAGE_FEATURES:
        feature, capability = _STAGE_FEATURES[model]
        yield Demand(stage, [feature], entry.word, capability)
    for word in reached(GROUP_OPERATIONS)[:1]:
        yield Demand(f"a subgroup operation in {stage}", [f"subgroupSupportedStages={bit}"], word)
    if model != "Fragment" and model != "GLCompute":
        for word in reached(_QUAD_OPERATIONS)[:1]:
            yield Demand(
                f"a quad operation in {stage}", ["subgroupQuadOperationsInAllStages"], word
            )
    if model != "GLCompute":  # which every device with cooperative matrices has them in
        for word in reached(_MATRIX_OPERATIONS)[:1]:
            offer = f"cooperativeMatrixSupportedStages={bit}"
            yield Demand(f"a cooperative matrix in {stage}", [offer], word)
    for word in module.where(spv.OpExecutionMode):
        if module.follow(word, 1) == entry.function:
            mode = module.enumerant(word, 2, "ExecutionMode")
            subject = f"execution mode {mode} in {stage}"
            if mode == "SubgroupUniformControlFlowKHR":
                yield Demand(subject, [f"subgroupSupportedStages={bit}"], word)
            elif mode.startswith("DerivativeGroup") and model in _STAGE_FEATURES:
                yield Demand(subject, ["meshAndTaskShaderDerivatives"], word)
    if model in _STORE_FEATURES:
        offers = [_STORE_FEATURES[model]]
        for word in reached(_STORES + ATOMICS + [spv.OpImageWrite]):
            if _writes_device_memory(module, word):
                yield Demand(f"a store or an atomic in {stage}", offers, word)
                return
        yield from _writable_variables(module, functions, stage, offers)


def _writes_device_memory(module: Module, word: int) -> bool:
    opcode = module.opcode(word)
    if opcode == spv.OpImageWrite or opcode == spv.OpAtomicLoad:
        return opcode == spv.OpImageWrite
    pointer = module.operand_type(word, 1 if opcode in _STORES else 3)
    return module.storage_class(pointer) in _DEVICE_MEMORY


def _writable_variables(
    module: Module, functions: set[int], stage: str, offers: list[str]
) -> Iterator[Demand]:
    """Vulkan goes by the decoration, even if nothing is written."""
    variables = {
        module.result(word)
        for word in module.where(spv.OpVariable)
        if word < module.code_start and _is_writable(module, word)
    }
    for word, id in mentions(module, variables, module.code_start):
        if module.function_at(word) in functions:
            name = printable(module.name(module.definition(id))) or f"%{id}"
            demand = Demand(f"the writable resource {name} in {stage}", offers, word)
            demand.notes.append("nothing is written, so `readonly` (NonWritable) would do instead")
            yield demand
            return


def _is_writable(module: Module, variable: int) -> bool:
    pointer = module.type_of(variable)
    if descriptors.kind_of(module, pointer) not in _WRITABLE:
        return False
    if module.decoration(variable, _NON_WRITABLE):
        return False
    type = module.without_arrays(module.pointee(pointer))
    if module.opcode(type) != spv.OpTypeStruct:
        return True
    members = range(module.count(type) - 2)
    return not all(module.decoration(type, _NON_WRITABLE, member) for member in members)
