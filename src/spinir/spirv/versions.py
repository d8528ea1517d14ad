"""Versions of SPIR-V: their names, and the lowest that a module can declare."""

from typing import Final, final

from spinir.errors import Unsupported, printable
from spinir.spirv import grammar, opcodes
from spinir.spirv.binary import FIRST_VERSION, HEADER_WORDS, read_string, string_end, word_at
from spinir.spirv.operands import operands_of

SPIRV_1_3: Final = 0x10300
SPIRV_1_4: Final = 0x10400
SPIRV_1_5: Final = 0x10500
SPIRV_1_6: Final = 0x10600

# The highest version that each environment must accept, under the Khronos tools' names.
_TARGETS: Final = {f"spv1.{minor}": FIRST_VERSION | minor << 8 for minor in range(7)} | {
    "vulkan1.0": FIRST_VERSION,
    "vulkan1.1": SPIRV_1_3,
    "vulkan1.1spv1.4": SPIRV_1_4,
    "vulkan1.2": SPIRV_1_5,
    "vulkan1.3": SPIRV_1_6,
    "vulkan1.4": SPIRV_1_6,
}

# The grammar does not say which version an extension builds on.
_EXTENSION_VERSIONS: Final = {
    "SPV_KHR_vulkan_memory_model": SPIRV_1_3,
    "SPV_QCOM_cooperative_matrix_conversion": SPIRV_1_3,
    "SPV_KHR_workgroup_memory_explicit_layout": SPIRV_1_4,
    "SPV_EXT_mesh_shader": SPIRV_1_4,
    "SPV_EXT_shader_invocation_reorder": SPIRV_1_4,
    "SPV_NV_shader_invocation_reorder": SPIRV_1_4,
    "SPV_NV_cluster_acceleration_structure": SPIRV_1_4,
    "SPV_NV_linear_swept_spheres": SPIRV_1_4,
    "SPV_QCOM_image_processing": SPIRV_1_4,
    "SPV_QCOM_image_processing2": SPIRV_1_4,
}

# Those that had OpControlBarrier before 1.3.
_BARRIER_MODELS: Final = ["TessellationControl", "GLCompute", "Kernel", "TaskNV", "MeshNV"]

_INPUT: Final = 1
_OUTPUT: Final = 3
_PRIVATE: Final = 6
_FUNCTION: Final = 7
_NON_WRITABLE: Final = 24


def target_version(target: str) -> int:
    """The header word for a version ("1.3", "spv1.3") or an environment ("vulkan1.1")."""
    version = _TARGETS.get(target) or _TARGETS.get("spv" + target)
    if version is None:
        raise Unsupported(
            f"error: the target '{printable(target)}' is not one of {', '.join(_TARGETS)}"
        )
    return version


def lowest_version(data: bytes) -> int:
    """The first version that has all that a module uses, given the extensions that it declares."""
    return _Survey(data).run()


@final
class _Survey:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.version = FIRST_VERSION
        self.starts: list[int] = []
        self.definitions: dict[int, int] = {}
        self.extensions: set[str] = set()
        self.models: set[str] = set()
        self.capabilities: set[str] = set()

    def run(self) -> int:
        self._index()
        for extension in self.extensions:
            self._need(_EXTENSION_VERSIONS.get(extension, 0))
        has_enumerants = {
            opcode: self._survey_opcode(opcode)
            for opcode in {self._word(start, 0) & 0xFFFF for start in self.starts}
        }
        for start in self.starts:
            opcode = self._word(start, 0) & 0xFFFF
            if has_enumerants[opcode]:
                self._survey_enumerants(start)
            self._need(self._version_of_form(opcode, start))
        return self.version

    def _index(self) -> None:
        size = len(self.data) // 4
        start = HEADER_WORDS
        while start < size:
            first = word_at(self.data, start)
            if not 0 < first >> 16 <= size - start:
                return
            self.starts.append(start)
            info = grammar.instruction(first & 0xFFFF)
            if info is not None and info.has_result:
                self.definitions[self._word(start, 2 if info.has_type else 1)] = start
            elif first & 0xFFFF == opcodes.OpExtension:
                self.extensions.add(self._string(start, 1))
            start += first >> 16

    def _word(self, start: int, index: int) -> int:
        """A word of an instruction, or -1 if there is no such instruction or word."""
        if start < 0 or index >= word_at(self.data, start) >> 16:
            return -1
        return word_at(self.data, start + index)

    def _string(self, start: int, index: int) -> str:
        end = start + (self._word(start, 0) >> 16)
        if string_end(self.data, start + index, end) < 0:
            return ""
        return read_string(self.data, start + index, end)[0]

    def _definition(self, start: int, index: int) -> int:
        """The instruction that defines the id in a word of another."""
        return self.definitions.get(self._word(start, index), -1)

    def _opcode(self, start: int) -> int:
        return self._word(start, 0) & 0xFFFF

    def _need(self, version: int) -> None:
        self.version = max(self.version, version)

    def _need_unless_extended(self, version: int, extensions: list[str]) -> None:
        if version > self.version and self.extensions.isdisjoint(extensions):
            self.version = version

    def _survey_opcode(self, opcode: int) -> bool:
        """Note what an opcode needs, and tell whether it takes enumerants."""
        info = grammar.instruction(opcode)
        if info is None:
            return False
        extensions = list(info.extensions)
        for name in info.capabilities:
            capability = grammar.enumerant_named("Capability", name)
            if capability is not None and capability.version == info.version:
                extensions += capability.extensions
        self._need_unless_extended(info.version, extensions)
        return any(grammar.is_enum(operand.kind) for operand in info.operands)

    def _survey_enumerants(self, start: int) -> None:
        for operand in operands_of(self.data, start):
            if operand.count and grammar.is_enum(operand.kind):
                value = word_at(self.data, operand.word)
                for enumerant in grammar.enumerants_in(operand.kind, value) or []:
                    self._need_unless_extended(enumerant.version, enumerant.extensions)
                    if operand.kind == "ExecutionModel":
                        self.models.add(enumerant.name)
                    elif operand.kind == "Capability":
                        self.capabilities.add(enumerant.name)

    def _version_of_form(self, opcode: int, start: int) -> int:
        """Later versions also loosened the rules of old instructions."""
        if opcode == opcodes.OpEntryPoint:
            return SPIRV_1_4 if self._lists_other_globals(start) else 0
        if opcode == opcodes.OpSelect:
            return SPIRV_1_4 if self._selects_whole_composite(start) else 0
        if opcode == opcodes.OpCopyMemory or opcode == opcodes.OpCopyMemorySized:
            kinds = [operand.kind for operand in operands_of(self.data, start)]
            return SPIRV_1_4 if kinds.count("MemoryAccess") > 1 else 0
        if opcode == opcodes.OpDecorate and self._word(start, 2) == _NON_WRITABLE:
            storage = self._storage_class(self._definition(start, 1))
            return SPIRV_1_4 if storage == _PRIVATE or storage == _FUNCTION else 0
        if opcode == opcodes.OpSpecConstantOp and self._word(start, 3) == opcodes.OpUConvert:
            allowed = "Kernel" in self.capabilities or "SPV_AMD_gpu_shader_int16" in self.extensions
            return 0 if allowed else SPIRV_1_4
        if opcode == opcodes.OpControlBarrier:
            return SPIRV_1_3 if self.models and self.models.isdisjoint(_BARRIER_MODELS) else 0
        if (
            opcode == opcodes.OpGroupNonUniformBroadcast
            or opcode == opcodes.OpGroupNonUniformQuadBroadcast
        ):
            lane = self._opcode(self._definition(start, 5))
            return 0 if opcodes.OpConstantTrue <= lane <= opcodes.OpSpecConstantOp else SPIRV_1_5
        if opcode == opcodes.OpBitcast and "SPV_KHR_physical_storage_buffer" not in self.extensions:
            return SPIRV_1_5 if self._casts_between_pointer_and_vector(start) else 0
        if opcode == opcodes.OpExtInstImport and "SPV_KHR_non_semantic_info" not in self.extensions:
            return SPIRV_1_6 if self._string(start, 2).startswith("NonSemantic.") else 0
        return 0

    def _storage_class(self, start: int) -> int:
        opcode = self._opcode(start)
        is_variable = opcode == opcodes.OpVariable or opcode == opcodes.OpUntypedVariableKHR
        return self._word(start, 3) if is_variable else -1

    def _type_opcode(self, start: int) -> int:
        return self._opcode(self._definition(start, 1))

    def _lists_other_globals(self, start: int) -> bool:
        for operand in operands_of(self.data, start)[3:]:
            storage = self._storage_class(self._definition(start, operand.word - start))
            if storage >= 0 and storage != _INPUT and storage != _OUTPUT:
                return True
        return False

    def _selects_whole_composite(self, start: int) -> bool:
        result = self._type_opcode(start)
        if result == opcodes.OpTypeVector:
            return self._type_opcode(self._definition(start, 3)) == opcodes.OpTypeBool
        return result in (opcodes.OpTypeMatrix, opcodes.OpTypeArray, opcodes.OpTypeStruct)

    def _casts_between_pointer_and_vector(self, start: int) -> bool:
        types = (self._type_opcode(start), self._type_opcode(self._definition(start, 3)))
        return opcodes.OpTypePointer in types and opcodes.OpTypeVector in types
