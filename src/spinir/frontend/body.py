"""Sends each instruction of a block to the file that translates it."""

from collections.abc import Callable
from typing import Final

from mypy_extensions import i64

from spinir.frontend import (
    alu,
    atomics,
    calls,
    composites,
    constants,
    cooperative,
    debug,
    extended,
    images,
    memory,
    rules,
    subgroup,
    tabled,
)
from spinir.frontend.reader import Reader
from spinir.frontend.rules import Rule
from spinir.nir import op
from spinir.nir.types import FLOAT, INT, UINT, VOID
from spinir.spirv import opcodes as spv

Handler = Callable[[Reader], None]


def _no_line(r: Reader) -> None:
    r.b.location = None


def _undefined(r: Reader) -> None:
    constants.declare(r)


def _converter(source: int, target: int) -> Handler:
    return lambda r: alu.convert(r, source, target)


_HANDLERS: Final[dict[int, Handler]] = {
    spv.OpNop: lambda r: None,
    spv.OpLine: debug.line,
    spv.OpNoLine: _no_line,
    spv.OpUndef: _undefined,
    spv.OpExtInst: extended.translate,
    spv.OpExtInstWithForwardRefsKHR: extended.declare,
    spv.OpFunctionCall: calls.call,
    # Memory
    spv.OpInBoundsAccessChain: memory.access_chain,
    spv.OpPtrAccessChain: memory.access_chain,
    spv.OpInBoundsPtrAccessChain: memory.access_chain,
    spv.OpCopyMemory: memory.copy_memory,
    spv.OpArrayLength: memory.array_length,
    spv.OpPtrEqual: memory.compare_pointers,
    spv.OpPtrNotEqual: memory.compare_pointers,
    spv.OpPtrDiff: memory.compare_pointers,
    spv.OpControlBarrier: atomics.barrier,
    spv.OpMemoryBarrier: atomics.barrier,
    spv.OpAtomicLoad: atomics.load,
    spv.OpAtomicStore: atomics.store,
    spv.OpAtomicCompareExchange: atomics.compare_exchange,
    spv.OpAtomicCompareExchangeWeak: atomics.compare_exchange,
    **dict.fromkeys(atomics.OPERATIONS, atomics.modify),
    # Composites
    spv.OpCompositeInsert: composites.insert,
    spv.OpCompositeConstruct: composites.construct,
    spv.OpCompositeConstructReplicateEXT: composites.replicate,
    spv.OpVectorShuffle: composites.shuffle,
    spv.OpCopyObject: composites.copy,
    spv.OpCopyLogical: composites.copy,
    spv.OpSelect: composites.select,
    # Arithmetic
    spv.OpConvertFToU: _converter(FLOAT, UINT),
    spv.OpConvertFToS: _converter(FLOAT, INT),
    spv.OpConvertSToF: _converter(INT, FLOAT),
    spv.OpConvertUToF: _converter(UINT, FLOAT),
    spv.OpUConvert: _converter(UINT, UINT),
    spv.OpSConvert: _converter(INT, INT),
    spv.OpFConvert: _converter(FLOAT, FLOAT),
    spv.OpBitcast: alu.bitcast,
    spv.OpConvertPtrToU: alu.bitcast,
    spv.OpConvertUToPtr: alu.bitcast,
    spv.OpVectorTimesScalar: alu.vector_times_scalar,
    spv.OpDot: alu.dot,
    spv.OpFmaKHR: alu.fused_multiply_add,
    spv.OpBitCount: alu.bit_count,
    **dict.fromkeys(range(spv.OpSDot, spv.OpSUDotAccSat + 1), alu.integer_dot),
    # Images
    spv.OpSampledImage: images.combine,
    spv.OpImage: images.image_of,
    **dict.fromkeys(range(spv.OpImageSampleImplicitLod, spv.OpImageFetch), images.sample),
    **dict.fromkeys(
        range(spv.OpImageSparseSampleImplicitLod, spv.OpImageSparseFetch), images.sample
    ),
    spv.OpImageGather: images.sample,
    spv.OpImageDrefGather: images.sample,
    spv.OpImageSparseGather: images.sample,
    spv.OpImageSparseDrefGather: images.sample,
    spv.OpImageFetch: images.fetch,
    spv.OpImageSparseFetch: images.fetch,
    spv.OpImageRead: images.read,
    spv.OpImageSparseRead: images.read,
    spv.OpImageWrite: images.write,
    spv.OpImageTexelPointer: images.texel_pointer,
    spv.OpImageQueryLod: images.query_lod,
    spv.OpImageQuerySizeLod: images.query,
    spv.OpImageQuerySize: images.query,
    spv.OpImageQueryLevels: images.query,
    spv.OpImageQuerySamples: images.query,
    # Subgroups
    spv.OpGroupNonUniformBallotBitCount: subgroup.count_bits,
    spv.OpGroupNonUniformQuadSwap: subgroup.quad_swap,
    spv.OpGroupNonUniformRotateKHR: subgroup.rotate,
    spv.OpGroupAll: subgroup.vote_all,
    spv.OpGroupAny: subgroup.vote_any,
    spv.OpGroupBroadcast: subgroup.broadcast,
    # Cooperative matrices
    spv.OpCooperativeMatrixLoadKHR: cooperative.load,
    spv.OpCooperativeMatrixStoreKHR: cooperative.store,
    spv.OpCooperativeMatrixLengthKHR: cooperative.length,
    spv.OpCooperativeMatrixLoadTensorNV: cooperative.access_tensor,
    spv.OpCooperativeMatrixStoreTensorNV: cooperative.access_tensor,
}

_FIRST_EXTENSION: Final = 4096

# The rule of each opcode that has been met and has no handler.
_RULES: Final[list[Rule | None]] = [None] * 0x2000


def translate(r: Reader, at: i64, end: i64) -> None:
    """Translate the instructions from one word up to another."""
    b = r.b
    while at < end:
        r.seek(at)
        b.word = at
        at += r.count
        opcode = r.opcode
        if opcode == spv.OpLoad:
            memory.load(r)
        elif opcode == spv.OpAccessChain:
            memory.access_chain(r)
        elif opcode == spv.OpStore:
            memory.store(r)
        elif opcode == spv.OpVariable:
            memory.declare_local(r)
        elif opcode == spv.OpCompositeExtract:
            composites.extract(r)
        else:
            rule = _RULES[opcode] if opcode < 0x2000 else None
            if rule is not None:
                tabled.translate(r, rule)
            else:
                _translate_other(r, opcode)


def _translate_other(r: Reader, opcode: int) -> None:
    handler = _HANDLERS.get(opcode)
    if handler is not None:
        handler(r)
    elif subgroup.reduction_of(r.title) in subgroup.REDUCTIONS and "Group" in r.title:
        subgroup.reduce(r)
    else:
        rule = rules.for_opcode(opcode)
        if rule is None or opcode >= _FIRST_EXTENSION or opcode == spv.OpCopyMemorySized:
            from spinir.frontend import rare

            if opcode in rare.HANDLERS:
                rare.HANDLERS[opcode](r)
                return
        if rule is None:
            r.misplaced("in a block")
        _RULES[opcode] = rule
        tabled.translate(r, rule)


def leave(r: Reader) -> None:
    """Translate the terminator at hand, which is no branch."""
    b, opcode = r.b, r.opcode
    if opcode == spv.OpReturn or opcode == spv.OpReturnValue:
        if opcode == spv.OpReturnValue:
            calls.return_value(r)
        elif b.function.return_type.kind != VOID:
            r.fail(f"the function must return a value of {b.function.return_type!r}")
        b.jump(op.return_)
    elif opcode == spv.OpUnreachable:
        b.jump(op.unreachable)
    else:
        translate(r, r.at, r.at + r.count)
        b.jump(op.halt)
