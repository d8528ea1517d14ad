"""A shader for each SPIR-V spelling and width of each ALU op in the op table, with edge values."""

import itertools
import math
import random
import re
from dataclasses import dataclass

import numpy as np

from spinir.nir import op, opcode
from spinir.spirv.assembler import assemble
from support.comparing import precision
from support.comparing.rivals import Dispatch

LANES = 64
_SETS = {
    "GLSL": "GLSL.std.450",
    "AMD": "SPV_AMD_shader_trinary_minmax",
    "GCN": "SPV_AMD_gcn_shader",
}
# What SPIR-V and Vulkan allow is narrower than what NIR does.
_ONLY_32 = re.compile(r"OpBit(Field|Count|Reverse)|GLSL.Find")
_NOT_64 = re.compile(r"GLSL.(A?(Sin|Cos|Tan|sin|cos|tan)h?2?|Pow|Exp2?|Log2?|Radians|Degrees)$")
_ONLY_VECTORS = re.compile(r"Op(Any|All|Vector|[SU]+Dot)")
# Vulkan has no OpenCL instructions, and these vendors' take types that no signature spells out.
_LEFT_OUT = re.compile(r"^OpenCL|(INTEL|VALVE)$")
_NEEDS = {
    r"Op[SU]+Dot": "DotProduct DotProductInputAll SPV_KHR_integer_dot_product",
    r"OpFmaKHR": "FMAKHR SPV_KHR_fma",
    r"AMD\..*3AMD": _SETS["AMD"],
    r"AMD\.Cube": _SETS["GCN"],
}


@dataclass(frozen=True)
class Operand:
    kind: str  # "f", "u" or "b"
    bits: int
    rows: int
    columns: int

    @property
    def count(self):
        return self.rows * self.columns

    @property
    def dtype(self):
        return np.dtype("u4" if self.kind == "b" else f"{self.kind}{self.bits // 8}")


def edge_values(operand):
    if operand.kind == "b":
        return np.array([0, 1], operand.dtype)
    bits = operand.bits
    if operand.kind == "u":
        small = [0, 1, 2, 3, 7, 15, 16, 31, 32, bits - 1, 0x5A5A_C3C3_0F0F_9999 >> 64 - bits]
        signs = [(1 << bits - 1) + step for step in (-1, 0, 1)]
        return np.array(small + signs + [(1 << bits) - n for n in (1, 2, 7)], operand.dtype)
    info = np.finfo(operand.dtype)
    positive = [0, info.smallest_subnormal, info.tiny, 0.1, 0.5, 1 - info.epsneg, 1, 1.5, 2.5]
    positive += [math.pi, 127.75, 1 / info.eps + 1, 2.0**31, info.max, math.inf]
    with np.errstate(over="ignore"):
        return np.array([*positive, *(-x for x in positive), math.nan], operand.dtype)


def _random_values(rng, operand, count):
    if operand.kind == "f":
        return (rng.standard_normal(count) * 4.0 ** rng.integers(-2, 4, count)).astype(
            operand.dtype
        )
    values = rng.integers(0, 1 << operand.bits, count, operand.dtype)
    return values >> rng.integers(0, operand.bits, count, operand.dtype)


class AluCase:
    def __init__(self, kind, spelling, width):
        self.op, self.spelling, self.width = kind, spelling, width
        rng = random.Random(repr(self))
        lowest = 2 if _ONLY_VECTORS.match(spelling) else 1
        self._sizes = {name: rng.randint(2, 4) for name in "RCK"}
        self._sizes |= {"W": width, "V": 4 * width, "N": rng.randint(lowest, 4)}
        self.sources = [self._operand(slot) for slot in kind.sources]
        self.result = self._operand(kind.result)

    def __repr__(self):
        return f"{self.op.name}-{self.spelling}-{self.width}"

    def _operand(self, slot):
        free = self.width if slot.letter == "f" else 32
        bits, rows, columns = (
            self._sizes[chr(-size)] if size < 0 else size or free
            for size in map(slot.size, range(3))
        )
        is_float = slot.letter == "f" or ("Double" in self.spelling and bits == 64)
        return Operand("b" if bits == 1 else "f" if is_float else "u", bits, rows, columns)

    def inputs(self):
        """An array of [invocation, component] for each source."""
        rng = np.random.default_rng(self.op.index)
        edges = [edge_values(source) for source in self.sources]
        tuples = list(itertools.product(*map(range, map(len, edges))))
        tuples = rng.permutation(tuples)[:1000]
        widest = max(source.count for source in self.sources)
        rows = (len(tuples) // widest // LANES + 2) * LANES
        arrays = []
        for position, (source, values) in enumerate(zip(self.sources, edges, strict=True)):
            array = _random_values(rng, source, rows * source.count)
            chosen = tuples[: array.size * 7 // 8, position]
            array[: len(chosen)] = values[chosen]
            if self.op.name in precision.ON_QUARTERS:
                array = (rng.integers(-8, 9, array.size) / 4).astype(source.dtype)
            arrays.append(array.reshape(rows, source.count))
        if self.op is op.matrix_inverse:
            arrays[0] += 8 * np.eye(self.result.rows, dtype=self.result.dtype).ravel()
        return arrays

    def dispatch(self):
        arrays = self.inputs()
        arrays.append(np.zeros((len(arrays[0]), self.result.count), self.result.dtype))
        return Dispatch(
            assemble(_Module(self).text(), 0x10300),
            len(arrays[0]) // LANES,
            dict(enumerate(arrays)),
        )


class _Module:
    """Loads each operand a scalar at a time, from a binding of its own."""

    def __init__(self, case):
        self.case = case
        self.decorations, self.body, self.declared = [], [], {}
        self.ids = (f"%t{n}" for n in itertools.count())
        self.uint = self.declare("OpTypeInt 32 0")

    def declare(self, text, *decorations):
        if text not in self.declared:
            id = self.declared[text] = next(self.ids)
            self.decorations += [line.replace("$", id) for line in decorations]
        return self.declared[text]

    def emit(self, *words):
        self.body.append(f"{(id := next(self.ids))} = {' '.join(map(str, words))}")
        return id

    def constant(self, number):
        return self.declare(f"OpConstant {self.uint} {number}")

    def type(self, operand, axes=2):
        kind, bits = operand.kind, operand.bits
        scalar = {"b": "OpTypeBool", "f": f"OpTypeFloat {bits}", "u": f"OpTypeInt {bits} 0"}
        type = self.declare(scalar[kind])
        for name, size in [("Vector", operand.rows), ("Matrix", operand.columns)][:axes]:
            type = self.declare(f"OpType{name} {type} {size}") if size > 1 else type
        return type

    def pointers(self, binding, operand):
        stored = self.uint if operand.kind == "b" else self.type(operand, 0)
        stride = f"OpDecorate $ ArrayStride {operand.dtype.itemsize}"
        array = self.declare(f"OpTypeRuntimeArray {stored}", stride)
        layout = "OpDecorate $ Block", "OpMemberDecorate $ 0 Offset 0"
        block = self.declare(f"OpTypeStruct {array}", *layout)
        to_block = self.declare(f"OpTypePointer StorageBuffer {block}")
        variable = self.declare(
            f"OpVariable {to_block} StorageBuffer ; binding {binding}",
            "OpDecorate $ DescriptorSet 0",
            f"OpDecorate $ Binding {binding}",
        )
        pointer = self.declare(f"OpTypePointer StorageBuffer {stored}")
        first = self.emit("OpIMul", self.uint, "%row", self.constant(operand.count))
        for i in range(operand.count):
            index = self.emit("OpIAdd", self.uint, first, self.constant(i))
            yield stored, self.emit("OpAccessChain", pointer, variable, self.constant(0), index)

    def load(self, binding, operand):
        parts = [self.emit("OpLoad", *pointer) for pointer in self.pointers(binding, operand)]
        if operand.kind == "b":
            parts = [
                self.emit("OpINotEqual", self.type(operand, 0), x, self.constant(0)) for x in parts
            ]
        for axes, size in enumerate((operand.rows, operand.columns), 1):
            if size > 1:
                groups = [parts[i : i + size] for i in range(0, len(parts), size)]
                parts = [
                    self.emit("OpCompositeConstruct", self.type(operand, axes), *g) for g in groups
                ]
        return parts[0]

    def store(self, binding, operand, value):
        for i, (_, pointer) in enumerate(self.pointers(binding, operand)):
            path = divmod(i, operand.rows)[(operand.columns == 1) + (operand.rows == 1) :]
            part = (
                self.emit("OpCompositeExtract", self.type(operand, 0), value, *path)
                if path
                else value
            )
            if operand.kind == "b":
                part = self.emit("OpSelect", self.uint, part, self.constant(1), self.constant(0))
            self.body.append(f"OpStore {pointer} {part}")

    def compute(self):
        case = self.case
        name, _, member = case.spelling.lstrip("~").partition("/")
        operands = [self.load(i, source) for i, source in enumerate(case.sources)]
        operands = operands[::-1] if case.spelling.startswith("~") else operands
        result = type = self.type(case.result)
        if member:
            first = second = self.type(case.sources[0])
            if "Frexp" in name:
                second = self.type(Operand("u", 32, case.result.rows, 1))
            type = self.declare(f"OpTypeStruct {first} {second}")
        if "." in name:
            value = self.emit("OpExtInst", type, "%set", name.partition(".")[2], *operands)
        else:
            value = self.emit(name, type, *operands)
        return self.emit("OpCompositeExtract", result, value, member) if member else value

    def text(self):
        case = self.case
        self.store(len(case.sources), case.result, self.compute())
        needs = """Shader Int8 Int16 Int64 Float16 Float64 StorageBuffer8BitAccess
            StorageBuffer16BitAccess SignedZeroInfNanPreserve SPV_KHR_8bit_storage
            SPV_KHR_float_controls """
        needs += " ".join(names for key, names in _NEEDS.items() if re.match(key, case.spelling))
        needs = sorted(needs.split(), key=lambda name: name.startswith("SPV_"))
        family = "GCN" if "Cube" in case.spelling else "AMD" if "AMD" in case.spelling else "GLSL"
        uvec3 = self.declare(f"OpTypeVector {self.uint} 3")
        return "\n".join([
            *(f'OpExtension "{n}"' if n.startswith("SPV_") else f"OpCapability {n}" for n in needs),
            f'%set = OpExtInstImport "{_SETS[family]}"',
            "OpMemoryModel Logical GLSL450",
            'OpEntryPoint GLCompute %main "main" %id',
            f"OpExecutionMode %main LocalSize {LANES} 1 1",
            *(f"OpExecutionMode %main SignedZeroInfNanPreserve {bits}" for bits in (16, 32, 64)),
            "OpDecorate %id BuiltIn GlobalInvocationId",
            *self.decorations,
            *(f"{id} = {text}" for text, id in self.declared.items()),
            f"%input = OpTypePointer Input {uvec3}",
            "%id = OpVariable %input Input",
            "%void = OpTypeVoid",
            "%function = OpTypeFunction %void",
            "%main = OpFunction %void None %function",
            "%entry = OpLabel",
            f"%ids = OpLoad {uvec3} %id",
            f"%row = OpCompositeExtract {self.uint} %ids 0",
            *self.body,
            "OpReturn",
            "OpFunctionEnd",
        ])  # fmt: skip


def _widths(kind, spelling):
    generic = [slot for slot in kind.sources if slot.bits < 0]
    if "Logical" in spelling and "Shift" not in spelling:
        return [1]
    if not generic or _ONLY_32.match(spelling):
        return [32]
    if re.match("Op[SU]+Dot", spelling):  # whose sums must not overflow before they saturate
        return [8, 16]
    widths = [16, 32, 64] if generic[0].letter == "f" else [8, 16, 32, 64]
    if re.fullmatch("Op[FSU]Convert", spelling):
        widths.remove(kind.result.bits)
    return widths[:-1] if _NOT_64.match(spelling) else widths


def alu_cases():
    return [
        AluCase(kind, spelling, width)
        for kind in opcode.OPS.values()
        if kind.kind == opcode.ALU and all(slot.components <= 4 for slot in kind.sources)
        for spelling in kind.spirv
        if not _LEFT_OUT.search(spelling)
        for width in _widths(kind, spelling)
    ]
