"""Cut a module down to one entry point's interface, for when its code does not translate.

What is left is enough to work out limits from: the variables that the entry point uses, their
types and layout, the specialisation constants, and an empty function.
"""

import struct
from typing import Final

from spinir.frontend.support import CAPABILITIES
from spinir.interface.module import Entry, Module, number_of
from spinir.interface.places import mentions
from spinir.nir import op, types
from spinir.nir.ir import Instr, Shader, block_at
from spinir.spirv import opcodes as spv
from spinir.spirv.binary import BOUND_WORD, HEADER_WORDS, string_end, word_at

_STORAGE_CLASSES: Final = [
    "UniformConstant", "Uniform", "StorageBuffer", "PushConstant", "Workgroup", "Input", "Output",
    "TaskPayloadWorkgroupEXT",
]  # fmt: skip
_DECORATIONS: Final = [
    "SpecId", "Block", "BufferBlock", "RowMajor", "ColMajor", "ArrayStride", "MatrixStride",
    "Offset", "BuiltIn", "Patch", "Location", "Component", "Index", "Binding", "DescriptorSet",
    "PerVertexKHR", "PerPrimitiveEXT",
]  # fmt: skip
_MODES: Final = ["LocalSize", "LocalSizeId", "Invocations", "OutputVertices", "OutputPrimitivesEXT"]
_BUILTINS: Final = ["Position", "PointSize", "ClipDistance", "CullDistance", "SampleMask"]
_SPEC_CONSTANTS: Final = [spv.OpSpecConstant, spv.OpSpecConstantTrue, spv.OpSpecConstantFalse]
_BUILTIN: Final = number_of("Decoration", "BuiltIn")


def outline(module: Module, entry: Entry) -> bytes:
    variables = _variables(module, entry)
    modes = [
        word
        for word in module.where_any([spv.OpExecutionMode, spv.OpExecutionModeId])
        if module.follow(word, 1) == entry.function
        and module.enumerant(word, 2, "ExecutionMode") in _MODES
    ]
    composites = module.where_any([spv.OpConstantComposite, spv.OpSpecConstantComposite])
    sizes = [word for word in composites if module.decoration(word, _BUILTIN)]
    roots = [*variables, *modes, *sizes, *module.where_any(_SPEC_CONSTANTS), entry.function]
    kept = _with_operands(module, roots)
    notes = [spv.OpName, spv.OpMemberName, spv.OpTypeForwardPointer]
    described = module.where_any(notes)
    for opcode, position in ((spv.OpDecorate, 2), (spv.OpMemberDecorate, 3)):
        for word in module.where(opcode):
            if module.enumerant(word, position, "Decoration") in _DECORATIONS:
                described.append(word)
    kept.update([word for word in described if module.follow(word, 1) in kept])
    for word in module.where(spv.OpCapability):
        if module.enumerant(word, 1, "Capability") in CAPABILITIES:
            kept.add(word)
    kept.update([module.first(spv.OpMemoryModel), entry.word])

    words = [word_at(module.data, index) for index in range(HEADER_WORDS)]
    words[BOUND_WORD] += 1
    for word in sorted(kept - {0}):
        operands = module.operands(word, 1)
        if word == entry.word:
            operands = operands[: _interface_start(module, entry) - 1]
            operands += [module.result(variable) for variable in variables]
        words += [len(operands) + 1 << 16 | module.opcode(word), *operands]
    words += [
        2 << 16 | spv.OpLabel,
        module.bound,
        1 << 16 | spv.OpReturn,
        1 << 16 | spv.OpFunctionEnd,
    ]
    return struct.pack(f"<{len(words)}I", *words)


def assume_all_used(shader: Shader) -> Shader:
    """Make the empty function of a translated outline name each variable."""
    for variable in shader.variables:
        deref = Instr(op.deref_var, types.pointer_shape(variable.mode))
        deref.var, deref.type, deref.mode = variable, variable.type, variable.mode
        block_at(shader.main.body, 0).instrs.insert(0, deref)
    return shader


def _interface_start(module: Module, entry: Entry) -> int:
    return string_end(module.data, entry.word + 3, module.size) - entry.word


def _variables(module: Module, entry: Entry) -> list[int]:
    candidates: set[int] = set()
    for word in module.where(spv.OpVariable):
        builtin = module.decoration(word, _BUILTIN)
        if module.enumerant(word, 3, "StorageClass") in _STORAGE_CLASSES:
            if not builtin or module.enumerant(builtin, 3, "BuiltIn") in _BUILTINS:
                candidates.add(module.result(word))
    used = {
        id
        for id in module.operands(entry.word, _interface_start(module, entry))
        if id in candidates
        and module.enumerant(module.definition(id), 3, "StorageClass") in ("Input", "Output")
    }
    functions = module.reached_from(entry.function)
    for word, id in mentions(module, candidates, module.code_start):
        if module.function_at(word) in functions:
            used.add(id)
    return sorted([module.definition(id) for id in used])


def _with_operands(module: Module, pending: list[int]) -> set[int]:
    kept: set[int] = set()
    while pending:
        word = pending.pop()
        if word and word not in kept:
            kept.add(word)
            pending += [module.definition(id) for id in module.ids(word)]
    return kept
