"""The capabilities and extensions that the grammar ties to each instruction and enumerant."""

from typing import Final, final

from spinir.interface.ledger import Ledger
from spinir.interface.module import Module
from spinir.spirv import grammar
from spinir.spirv import opcodes as spv
from spinir.spirv.binary import word_at
from spinir.spirv.grammar import Enumerant, InstructionInfo
from spinir.spirv.operands import operands_of

# Operands that are ids of constants, and the enumerants that those hold.
_INDIRECT: Final = {"IdScope": "Scope", "IdMemorySemantics": "MemorySemantics"}

# Compilers declare these in gl_PerVertex whether or not they are used, with no capability.
_FREE_BUILTINS: Final = {
    "PointSize": ["TessellationPointSize", "GeometryPointSize"],
    "ClipDistance": ["ClipDistance"],
    "CullDistance": ["CullDistance"],
}
_LAST_SCAN: Final = 2  # Reduce, InclusiveScan, ExclusiveScan
_STORAGE_16: Final = [
    "StorageBuffer16BitAccess",
    "UniformAndStorageBuffer16BitAccess",
    "StoragePushConstant16",
    "StorageInputOutput16",
]


@final
class _Plan:
    """Where in an instruction its enumerants can be."""

    def __init__(self, info: InstructionInfo) -> None:
        self.info = info
        kinds = [operand.kind for operand in info.operands]
        places = [i for i, kind in enumerate(kinds) if kind in _INDIRECT or grammar.is_enum(kind)]
        start = 1 + int(info.has_type) + int(info.has_result)
        self.position = start + places[0] if places else 0  # of the first
        self.is_alone = len(places) == 1 and "LiteralString" not in kinds[: places[0]]


_PLANS: Final[dict[int, _Plan]] = {}


def apply(ledger: Ledger) -> None:
    module = ledger.module
    for opcode in module.opcodes:
        plan = _PLANS.get(opcode)
        if plan is None:
            info = grammar.instruction(opcode)
            if info is None:
                continue
            plan = _PLANS[opcode] = _Plan(info)
        _enable(ledger, plan.info, module.first(opcode))
        if plan.position and opcode != spv.OpCapability:
            _each_instance(ledger, module, opcode, plan)
    _extended_instructions(ledger, module)


def _enable(ledger: Ledger, info: InstructionInfo, word: int) -> None:
    ledger.require_any(info.capabilities, word)
    _extension(ledger, info.capabilities, info.extensions, info.version, word)


def _extension(
    ledger: Ledger, capabilities: list[str], extensions: list[str], version: int, word: int
) -> None:
    if len(capabilities) > 1:
        ledger.use_all(extensions, word)  # the capability that is chosen says which it must be
    else:
        ledger.require_extension(extensions, version, word)


def _each_instance(ledger: Ledger, module: Module, opcode: int, plan: _Plan) -> None:
    settled: set[int] = set()  # values of a lone enumerant that have no more to say
    word = module.first(opcode)
    while word:
        if module.count(word) > plan.position:
            value = module.operand(word, plan.position)
            if value not in settled and _operands(ledger, module, word) == 1 and plan.is_alone:
                settled.add(value)
        word = module.next(word)


def _operands(ledger: Ledger, module: Module, word: int) -> int:
    """Enter the enumerants of one instruction, and count the operands that hold any."""
    count = 0
    for operand in operands_of(module.data, word):
        kind = _INDIRECT.get(operand.kind, operand.kind)
        if not operand.count or not grammar.is_enum(kind):
            continue
        count += 1
        value = word_at(module.data, operand.word)
        if kind != operand.kind:
            definition = module.definition(value)
            value = max(module.constant(definition), 0)
            if module.opcode(definition) != spv.OpConstant:
                ledger.use("VulkanMemoryModelDeviceScope", word)
        for enumerant in grammar.enumerants_in(kind, value) or []:
            _enumerant(ledger, kind, enumerant, word)
    return count


def _enumerant(ledger: Ledger, kind: str, enumerant: Enumerant, word: int) -> None:
    name = enumerant.name
    if kind == "BuiltIn" and name in _FREE_BUILTINS:
        ledger.use_all(_FREE_BUILTINS[name], word)
        return
    if kind == "BuiltIn" and name in ("Layer", "ViewportIndex"):
        ledger.use_all(enumerant.capabilities, word)  # each serves other stages
    elif kind == "Decoration" and name == "FPRoundingMode":
        ledger.use_all(_STORAGE_16, word)
    elif kind == "MemorySemantics" and name == "AtomicCounterMemory":
        ledger.use_all(enumerant.capabilities, word)  # Vulkan ignores it, and glslang sets it
        return
    elif kind == "GroupOperation" and "SPV_AMD_shader_ballot" in ledger.extensions:
        if enumerant.value <= _LAST_SCAN:
            return  # the extension allows these with no capability
    elif kind == "Scope" and name == "Device" and "VulkanMemoryModel" in ledger.available:
        if ledger.module.opcode(word) != spv.OpReadClockKHR:
            ledger.require("VulkanMemoryModelDeviceScope", word)
    ledger.require_any(enumerant.capabilities, word)
    _extension(ledger, enumerant.capabilities, enumerant.extensions, enumerant.version, word)


def _extended_instructions(ledger: Ledger, module: Module) -> None:
    sets: dict[int, str] = {}
    for word in module.where(spv.OpExtInstImport):
        name = sets[module.result(word)] = module.string(word, 2)
        if name.startswith("NonSemantic."):
            ledger.require_extension(["SPV_KHR_non_semantic_info"], 0x10600, word)
        elif name.startswith("SPV_"):
            ledger.use(name, word)
    seen: set[int] = set()
    word = module.first(spv.OpExtInst)
    while word:
        key = module.operand(word, 3) << 32 | module.operand(word, 4)
        if key not in seen:
            seen.add(key)
            name = sets.get(key >> 32, "")
            info = grammar.extended(name, key & 0xFFFFFFFF)
            if info is not None:
                _enable(ledger, info, word)
            if name == "SPV_AMD_shader_explicit_vertex_parameter":
                ledger.use("InterpolationFunction", word)  # asked for, but glslang leaves it out
        word = module.next(word)
