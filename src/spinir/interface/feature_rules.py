"""Vulkan's rules that hang on how a capability is used, or that no capability stands for.

They are the "Runtime SPIR-V Validation" rules of the specification that a profile can decide.
"""

from collections.abc import Iterator
from typing import Final

from spinir.interface import operand_rules
from spinir.interface.demand import SUBGROUP_SIZE, Demand, amount_of
from spinir.interface.descriptors import BLOCK
from spinir.interface.module import Module, number_of
from spinir.spirv import opcodes as spv
from spinir.spirv.binary import word_at
from spinir.spirv.operands import operands_of

_EARLY_AND_LATE: Final = "shaderEarlyAndLateFragmentTests"
_MODE_FEATURES: Final = {
    "LocalSizeId": "maintenance4",
    "SubgroupUniformControlFlowKHR": "shaderSubgroupUniformControlFlow",
    "MaximallyReconvergesKHR": "shaderMaximalReconvergence",
    "Isolines": "tessellationIsolines",
    "PointMode": "tessellationPointMode",
    "EarlyAndLateFragmentTestsAMD": _EARLY_AND_LATE,
} | {
    f"StencilRef{test}{face}AMD": _EARLY_AND_LATE
    for test in ("Unchanged", "Greater", "Less")
    for face in ("Front", "Back")
}
_FLOAT_CONTROLS: Final = [
    "DenormPreserve",
    "DenormFlushToZero",
    "SignedZeroInfNanPreserve",
    "RoundingModeRTE",
    "RoundingModeRTZ",
]
_INDEPENDENCE: Final = "VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_"
_IGNORES_SPECIAL_VALUES: Final = 7  # NotNaN, NotInf and NSZ
_FAST_MATH: Final = number_of("Decoration", "FPFastMathMode")
_ATTACHMENT_INDEX: Final = number_of("Decoration", "InputAttachmentIndex")
_MEMORIES: Final = {"Workgroup": "Shared", "TaskPayloadWorkgroupEXT": "Shared", "Image": "Image"}
_BIT_OPERATIONS: Final = list(range(spv.OpBitFieldInsert, spv.OpBitCount + 1))
_GATHERS: Final = [
    spv.OpImageGather,
    spv.OpImageDrefGather,
    spv.OpImageSparseGather,
    spv.OpImageSparseDrefGather,
]
_SAMPLES: Final = [
    *range(spv.OpImageSampleImplicitLod, spv.OpImageFetch + 1),
    *range(spv.OpImageSparseSampleImplicitLod, spv.OpImageSparseFetch + 1),
]
_OFFSET: Final = number_of("ImageOperands", "Offset")
_ANY_OFFSET: Final = (
    _OFFSET | number_of("ImageOperands", "ConstOffset") | number_of("ImageOperands", "ConstOffsets")
)
_GRAD: Final = number_of("ImageOperands", "Grad")

GROUP_OPERATIONS: Final = [
    *range(spv.OpGroupNonUniformElect, spv.OpGroupNonUniformQuadSwap + 1),
    spv.OpGroupNonUniformRotateKHR,
    spv.OpGroupNonUniformPartitionEXT,
    spv.OpGroupNonUniformQuadAllKHR,
    spv.OpGroupNonUniformQuadAnyKHR,
]


def demands(module: Module) -> Iterator[Demand]:
    yield from _atomics(module)
    yield from _subgroups(module)
    yield from _execution_modes(module)
    yield from _variables(module)
    yield from _arithmetic(module)
    yield from _texel_offsets(module)
    for word in module.where(spv.OpReadClockKHR):
        scope = "Device" if _scope(module, word, 3) == "Device" else "Subgroup"
        yield Demand(f"a clock of {scope} scope", [f"shader{scope}Clock"], word, "ShaderClockKHR")
    for word in module.where(spv.OpTypeCooperativeMatrixKHR):
        if _scope(module, word, 3) == "Workgroup":
            subject = "a cooperative matrix of Workgroup scope"
            yield Demand(subject, ["cooperativeMatrixWorkgroupScope"], word)
    if word := module.first(spv.OpExtInstWithForwardRefsKHR):
        yield Demand("a forward reference", ["shaderRelaxedExtendedInstruction"], word)


def full_subgroups(module: Module, width: int) -> Iterator[Demand]:
    """For a workgroup whose size in x is `width`."""
    for word in module.where(spv.OpTypeCooperativeMatrixKHR):
        if _scope(module, word, 3) == "Subgroup":
            subject = f"cooperative matrices need full subgroups in a workgroup {width} wide"
            yield amount_of(SUBGROUP_SIZE, width, subject, word)
            return


def _scope(module: Module, word: int, position: int) -> str:
    constant = module.follow(word, position)
    return module.enumerant(constant, 3, "Scope") if module.constant(constant) >= 0 else ""


def _atomics(module: Module) -> Iterator[Demand]:
    for word in module.where_any(operand_rules.ATOMICS):
        pointer, type = operand_rules.atomic_types(module, word)
        memory = _MEMORIES.get(module.storage_class(pointer), "Buffer")
        place = f"in {memory.lower()} memory"
        width = module.width(type)
        capability = operand_rules.atomic_capability(module, word)
        if capability == "Int64Atomics":
            feature = f"shader{memory}Int64Atomics"
            yield Demand(f"a 64-bit integer atomic {place}", [feature], word, capability)
        elif module.opcode(type) == spv.OpTypeFloat:
            kind = operand_rules.float_atomic_kind(module, word)
            feature = f"shader{memory}Float{width}Atomic{kind or 's'}"
            yield Demand(f"a {width}-bit float atomic {place}", [feature], word, capability)


def _subgroups(module: Module) -> Iterator[Demand]:
    for word in module.where_any(GROUP_OPERATIONS):
        opcode = module.opcode(word)
        type = module.type_of(word)
        if opcode == spv.OpGroupNonUniformAllEqual:
            type = module.operand_type(word, 4)
        width = module.width(type)
        if width in (8, 16) or (width == 64 and not module.is_float(type)):
            subject = f"a subgroup operation on {width}-bit numbers"
            yield Demand(subject, ["shaderSubgroupExtendedTypes"], word)
        if opcode == spv.OpGroupNonUniformRotateKHR and module.count(word) > 6:
            yield Demand("a rotation within clusters", ["shaderSubgroupRotateClustered"], word)


def _execution_modes(module: Module) -> Iterator[Demand]:
    chosen: dict[tuple[int, bool], dict[int, str]] = {}  # by entry point and family, then width
    for word in module.where_any([spv.OpExecutionMode, spv.OpExecutionModeId]):
        mode = module.enumerant(word, 2, "ExecutionMode")
        if mode in _MODE_FEATURES:
            yield Demand(f"execution mode {mode}", [_MODE_FEATURES[mode]], word)
        elif mode == "FPFastMathDefault":
            flags = module.constant(module.follow(word, 4))
            yield from _fast_math(module.width(module.follow(word, 3)), flags, word)
        elif mode in _FLOAT_CONTROLS:
            width = module.operand(word, 3)
            subject = f"execution mode {mode} for {width}-bit floats"
            yield Demand(subject, [f"shader{mode}Float{width}"], word, mode)
            if mode != "SignedZeroInfNanPreserve":
                is_denorm = mode.startswith("Denorm")
                modes = chosen.setdefault((module.operand(word, 1), is_denorm), {})
                modes[width] = mode
                yield from _independence(modes, is_denorm, word)


def _independence(modes: dict[int, str], is_denorm: bool, word: int) -> Iterator[Demand]:
    if len(set(modes.values())) > 1:
        member = "denormBehaviorIndependence" if is_denorm else "roundingModeIndependence"
        only_32 = len({mode for width, mode in modes.items() if width != 32}) == 1
        levels = ["32_BIT_ONLY", "ALL"] if only_32 else ["ALL"]
        subject = "setting " + " and ".join([f"{m} for {w} bits" for w, m in sorted(modes.items())])
        yield Demand(subject, [f"{member}={_INDEPENDENCE}{level}" for level in levels], word)


def _fast_math(width: int, flags: int, word: int) -> Iterator[Demand]:
    if width and flags & _IGNORES_SPECIAL_VALUES != _IGNORES_SPECIAL_VALUES:
        subject = f"keeping the signed zeros, infinities or NaNs of {width}-bit floats"
        yield Demand(subject, [f"shaderSignedZeroInfNanPreserveFloat{width}"], word)


def _variables(module: Module) -> Iterator[Demand]:
    word = module.first(spv.OpVariable)
    while 0 < word < module.code_start:
        storage_class = module.enumerant(word, 3, "StorageClass")
        type = module.without_arrays(module.pointee(module.type_of(word)))
        if storage_class == "Workgroup" and module.count(word) > 4:
            subject = "an initialiser of shared memory"
            yield Demand(subject, ["shaderZeroInitializeWorkgroupMemory"], word)
        elif storage_class == "Uniform" and module.decoration(type, BLOCK):
            if module.opcode(module.follow(type, module.count(type) - 1)) == spv.OpTypeRuntimeArray:
                subject = "a runtime array in a uniform buffer"
                yield Demand(subject, ["shaderUniformBufferUnsizedArray"], word)
        elif module.opcode(type) == spv.OpTypeImage:
            is_attachment = module.enumerant(type, 3, "Dim") == "SubpassData"
            if is_attachment and not module.decoration(word, _ATTACHMENT_INDEX):
                subject = "an input attachment with no index"
                yield Demand(subject, ["dynamicRenderingLocalRead"], word)
        word = module.next(word)


def _arithmetic(module: Module) -> Iterator[Demand]:
    for word in module.where_any(_BIT_OPERATIONS):
        width = module.width(module.operand_type(word, 3))
        if width != 32:
            yield Demand(f"a bit-field operation on {width}-bit integers", ["maintenance9"], word)
    for word in module.where(spv.OpFmaKHR):
        width = module.width(module.type_of(word))
        subject = f"a fused multiply-add of {width}-bit floats"
        yield Demand(subject, [f"shaderFmaFloat{width}"], word, "FMAKHR")
    for decoration in module.where(spv.OpDecorate):
        if module.operand(decoration, 2) == _FAST_MATH:
            word = module.follow(decoration, 1)
            for type in (module.type_of(word), module.operand_type(word, 3)):
                if module.is_float(type):
                    yield from _fast_math(module.width(type), module.operand(decoration, 3), word)


def _texel_offsets(module: Module) -> Iterator[Demand]:
    for word in module.where_any(_SAMPLES + _GATHERS):
        masks = [o.word for o in operands_of(module.data, word) if o.kind == "ImageOperands"]
        mask = word_at(module.data, masks[0]) if masks else 0
        if not mask & _ANY_OFFSET:
            continue
        gathers = module.opcode(word) in _GATHERS
        if mask & _OFFSET and not gathers:
            yield Demand("a variable texel offset outside a gather", ["maintenance8"], word)
        # Bias and Lod come before the offset with one operand each, and Grad with two.
        position = masks[0] - word + 1 + (mask & (2 * _GRAD - 1)).bit_count() + bool(mask & _GRAD)
        for offset in _integers(module, module.follow(word, position), 2):
            limit = f"{'min' if offset < 0 else 'max'}Texel{'Gather' if gathers else ''}Offset"
            yield amount_of(limit, offset, f"a texel offset is {offset}", word)


def _integers(module: Module, constant: int, depth: int) -> Iterator[int]:
    """The signed numbers in a constant: a scalar, a vector, or an array of vectors."""
    if module.opcode(constant) == spv.OpConstantComposite and depth:
        for position in range(3, module.count(constant)):
            yield from _integers(module, module.follow(constant, position), depth - 1)
    elif module.opcode(constant) == spv.OpConstant:
        yield (module.constant(constant) ^ 1 << 31) - (1 << 31)
