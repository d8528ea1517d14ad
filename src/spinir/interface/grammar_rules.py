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
class _Place:
    """An operand that holds enumerants, at a position that never changes."""

    def __init__(self, position: int, kind: str, is_last: bool) -> None:
        self.position = position
        self.kind = kind
        self.is_last = is_last


@final
class _Plan:
    def __init__(self, info: InstructionInfo) -> None:
        self.info = info
        start = 1 + int(info.has_type) + int(info.has_result)
        found = [(start + i, one.kind) for i, one in enumerate(info.operands) if _holds(one.kind)]
        self.places = [_Place(at, kind, at == found[-1][0]) for at, kind in found]


def _holds(kind: str) -> bool:
    return kind in _INDIRECT or grammar.is_enum(kind)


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
        if plan.places and opcode != spv.OpCapability:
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
    settled: set[int] = set()  # operands that have no more to say, by value and position
    first_place = plan.places[0].position
    word = module.first(opcode)
    while word:
        count = module.count(word)
        if count > first_place:
            for place in plan.places:
                key = module.operand(word, place.position) << 8 | place.position
                if place.position >= count or key in settled:
                    continue
                parameters = _operand(ledger, place.kind, key >> 8, word)
                if parameters and (not place.is_last or any(_holds(kind) for kind in parameters)):
                    _every_operand(ledger, word)  # since positions now hang on values
                    break
                settled.add(key)
        word = module.next(word)


def _every_operand(ledger: Ledger, word: int) -> None:
    data = ledger.module.data
    for operand in operands_of(data, word):
        if operand.count and _holds(operand.kind):
            _operand(ledger, operand.kind, word_at(data, operand.word), word)


def _operand(ledger: Ledger, kind: str, value: int, word: int) -> list[str]:
    """Enter the enumerants in one operand, and return the kinds of their parameters."""
    if kind in _INDIRECT:
        module = ledger.module
        definition = module.definition(value)
        kind, value = _INDIRECT[kind], max(module.constant(definition), 0)
        if module.opcode(definition) != spv.OpConstant:
            ledger.use("VulkanMemoryModelDeviceScope", word)
    parameters: list[str] = []
    for enumerant in grammar.enumerants_in(kind, value) or []:
        _enumerant(ledger, kind, enumerant, word)
        for parameter in enumerant.parameters:
            parameters.append(parameter.kind)
    return parameters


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
            ledger.expect(name, word)  # compilers often leave out the OpExtension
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
