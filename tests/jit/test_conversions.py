"""Conversions between every pair of scalar types, in every mode, against their evaluator."""

import itertools

import numpy as np
import pytest

import spinir
from spinir.backends.cpu.device import CpuDevice
from spinir.nir import arithmetic, floats, op, types
from spinir.nir.rewrite import rewrite
from support import sample
from support.running import glsl

SCALARS = [t for t in types.NUMERIC_TYPES.values() if t.kind == types.SCALAR and t.name != "bool"]
MODES = ["", floats.RTZ, floats.RTP, floats.RTN]
TEMPLATE = """
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 64) in;
layout(binding = 0) buffer Data { uint64_t data[]; };
void main() { data[gl_GlobalInvocationID.x] = ~data[gl_GlobalInvocationID.x]; }
"""


def inputs(source):
    chance, width = np.random.default_rng(3), source.shape.bits
    bits = chance.integers(0, 1 << 64, 512, np.uint64)
    bits[::2] >>= chance.integers(0, 64, 256, np.uint64)
    values = [int(each) & arithmetic.mask(width) for each in bits]
    if source.base & types.ANY_FLOAT:
        near = [0.0, -0.0, np.inf, -np.inf, np.nan, 448.0, 464.0, 465.0, 65519.0, 65520.0, 2.5]
        near += list(chance.integers(-4000, 4000, 245) * 2.0 ** chance.integers(-36, 8, 245))
        values[:256] = [floats.format_of(source.base, width).encode(float(x)) for x in near]
    return values


@pytest.mark.parametrize(
    ("source", "target"), sample(list(itertools.product(SCALARS, repeat=2)), 20)
)
def test_conversion(source, target):
    values, width = inputs(source), target.shape.bits
    for mode, saturate in zip(MODES * 2, [False] * 4 + [True] * 4, strict=True):
        if saturate and target.base in (types.FLOAT, types.BFLOAT):
            continue
        attrs = {"src_type": source, "dest_type": target, "saturate": saturate}
        attrs |= {"rounding_mode": mode} if mode else {}

        def convert(b, instr, attrs=attrs):
            narrow = b.resize(op.u2u, instr.a, source.shape.bits)
            return b.resize(op.u2u, b.emit(op.convert_alu_types, [narrow], target.shape, attrs), 64)

        shader, data = spinir.load(glsl(TEMPLATE)), np.array(values, np.uint64)
        rewrite(shader, [op.inot], convert)
        spinir.compile(shader, device=CpuDevice()).dispatch(8, {0: data})
        results = [
            data.tolist(),
            [arithmetic.convert(source, target, v, mode, saturate) for v in values],
        ]
        if target.base & types.ANY_FLOAT:  # any NaN will do
            decode = floats.format_of(target.base, width).decode
            results = [[repr(decode(bits)) for bits in each] for each in results]
        assert results[0] == results[1], (mode, saturate)
