"""OpenCL.std, the layout of kernels' types, and what is refused of kernels."""

import numpy as np
import pytest

import spinir
from spinir.nir import cfg, op
from spinir.spirv import grammar
from support import spirv_val
from support.kernels import run_kernel
from support.own_modules import own_modules
from support.terse import terse

IMPORT = '%cl = OpExtInstImport "OpenCL.std"\n'
INTEGER_NAMES = "clz ctz rotate popcount"

# The result and the operands, where they are not all one type of vector.
SIGNATURES = {
    "fract modf sincos": "v4f32 v4f32 &v4f32",
    "frexp lgamma_r": "v4f32 v4f32 &v4u32",
    "remquo": "v4f32 v4f32 v4f32 &v4u32",
    "ldexp pown rootn": "v4f32 v4f32 v4u32",
    "ilogb": "v4u32 v4f32",
    "nan": "v4f32 v4u32",
    "length fast_length": "f32 v4f32",
    "distance fast_distance": "f32 v4f32 v4f32",
    "s_upsample u_upsample": "v4u32 v4u16 v4u16",
    "shuffle": "v8f32 v4f32 v8u32",
    "shuffle2": "v2f32 v4f32 v4f32 v2u32",
    "select": "v4f32 v4f32 v4f32 v4u32",
    "vloadn": "v4f32 u64 &f32 4",
    "vload_half": "f32 u64 &f16",
    "vload_halfn vloada_halfn": "v3f32 u64 &f16 3",
    "vstoren": "void v4f32 u64 &f32",
    "vstore_half": "void f32 u64 &f16",
    "vstore_half_r": "void f32 u64 &f16 RTZ",
    "vstore_halfn vstorea_halfn": "void v3f32 u64 &f16",
    "vstore_halfn_r vstorea_halfn_r": "void v3f32 u64 &f16 RTP",
    "prefetch": "void &f32 u64",
    "printf": "u32 UniformConstant_u8 v4f32",
}


def signature(name):
    for names, listed in SIGNATURES.items():
        if name in names.split():
            return listed.replace("&", "CrossWorkgroup_").split()
    is_integer = name.startswith(("s_", "u_")) or name in INTEGER_NAMES.split()
    count = len(grammar.extended_named("OpenCL.std", name).operands)
    return ["v4u32" if is_integer else "v4f32"] * (1 + count)


def kernel(body, parameters, head=""):
    text = f"{IMPORT}{head}\nmain:\n{body}"
    return terse(text, "Int16 Float16Buffer Vector16", "Kernel", "spv1.2", parameters)


def test_every_instruction_translates_and_checks_each_operand():
    calls, parameters = [], {"%wrong": "%bool"}
    for index, name in enumerate(grammar.extended_names("OpenCL.std")):
        result, *kinds = signature(name)
        operands = [kind if kind[0] in "34R" else f"%a{kind}" for kind in kinds]
        parameters |= {each: f"%{each[2:]}" for each in operands if each[0] == "%"}
        calls.append([f"%r{index} = OpExtInst %{result} %cl {name}", *operands])
    module = kernel("\n".join(map(" ".join, calls)), parameters.items())
    assert spirv_val(module) == ""
    shader = spinir.load(module)
    assert str(spinir.parse(str(shader))) == str(shader)
    for call in calls:
        for position in range(1, 2 if "printf" in call[0] else len(call)):
            if call[position][0] == "%":
                wrong = " ".join([*call[:position], "%wrong", *call[position + 1 :]])
                used = [(name, kind) for name, kind in parameters.items() if name in wrong.split()]
                with pytest.raises(spinir.InvalidShader):
                    spinir.load(kernel(wrong, used))


def type_of(array):
    scalar = ("f" if array.dtype.kind == "f" else "u") + str(8 * array.itemsize)
    return f"v{array.size}{scalar}" if array.size > 1 else scalar


def f4(*values):
    return np.array(values, "f4")


def i4(*values):
    return np.array(values, "i4")


@pytest.mark.parametrize(("name", "sources", "expected"), [
    ("fmod", [f4(-7, 7), f4(4, -4)], f4(-3, 3)),
    ("fmax", [f4(np.nan, 1), f4(2, np.nan)], f4(2, 1)),
    ("rint", [f4(2.5, -3.5)], f4(2, -4)),
    ("step", [f4(1, 1), f4(0.5, 1)], f4(0, 1)),
    ("native_recip", [f4(4, -0.5)], f4(0.25, -2)),
    ("cross", [f4(1, 0, 0, 9), f4(0, 1, 0, 9)], f4(0, 0, 1, 0)),
    ("select", [f4(1, 2), f4(3, 4), i4(1, -1)], f4(1, 4)),
    ("select", [f4(1), f4(3), i4(1)], f4(3)),
    ("bitselect", [i4(0x00FF), i4(0x0F0F), i4(0x3333)], i4(0x03CF)),
    ("s_upsample", [np.int16([-2, 1]), np.uint16([0x8000, 2])], i4(-0x18000, 0x10002)),
    ("popcount", [np.int64([-1, 5])], np.int64([64, 2])),
    ("s_mad_hi", [i4(-(2**30)), i4(16), i4(1)], i4(-3)),
    ("u_mad24", [i4(1000), i4(1000), i4(1)], i4(1000001)),
    ("s_abs_diff", [i4(-(2**31)), i4(2**31 - 1)], i4(-1)),
])  # fmt: skip
def test_results(name, sources, expected):
    arrays = [np.zeros_like(expected), *sources]
    parameters = [(f"%p{i}", f"%CrossWorkgroup_{type_of(each)}") for i, each in enumerate(arrays)]
    lines = [f"%s{i} = OpLoad %{type_of(arrays[i])} %p{i}" for i in range(1, len(arrays))]
    operands = " ".join(f"%s{i}" for i in range(1, len(arrays)))
    lines += [f"%r = OpExtInst %{type_of(expected)} %cl {name} {operands}", "OpStore %p0 %r"]
    run_kernel(spinir.load(kernel("\n".join(lines), parameters)), arrays)
    np.testing.assert_array_equal(arrays[0], expected)


def test_vectors_in_memory_and_second_results():
    body = """%three = OpExtInst %v3f32 %cl vloadn %u64_1 %floats 3
        %a = OpExtInst %void %cl vstorea_halfn_r %three %u64_1 %halves RTP
        %back = OpExtInst %v3f32 %cl vload_halfn %u64_1 %halves 3
        %b = OpExtInst %void %cl vstoren %back %u64_0 %floats
        %last = OpPtrAccessChain %CrossWorkgroup_f32 %floats %u64_6
        %x = OpLoad %f32 %last
        %part = OpExtInst %f32 %cl modf %x %last"""
    parameters = [("%floats", "%CrossWorkgroup_f32"), ("%halves", "%CrossWorkgroup_f16")]
    floats, halves = f4(0, 0, 0, 2049, 5, 6, -7.25), np.full(8, 9, "f2")
    run_kernel(spinir.load(kernel(body, parameters)), [floats, halves])
    assert halves.tolist() == [9, 9, 9, 9, 2050, 5, 6, 9]
    assert floats.tolist() == [9, 2050, 5, 2049, 5, 6, -7]


@pytest.mark.parametrize(("members", "fields", "is_packed"), [
    ("%u8 %u64 %u16", "u1,u8,u2", False),
    ("%u8 %u64 %u16", "u1,u8,u2", True),
    ("%u8 %CrossWorkgroup_u8 %u8", "u1,u8,u1", False),
])  # fmt: skip
def test_structs_have_the_sizes_that_c_gives_them(members, fields, is_packed):
    head = "OpDecorate %S CPacked\n" * is_packed + f"%S = OpTypeStruct {members}"
    body = "%size = OpSizeOf %u32 %s\nOpStore %word %size"
    parameters = [("%word", "%CrossWorkgroup_u32"), ("%s", "%CrossWorkgroup_S")]
    shader, word = spinir.load(kernel(body, parameters, head)), i4(0)
    run_kernel(shader, [word, word])
    assert word[0] == shader.main.params[1].type.stride == np.dtype(fields, not is_packed).itemsize


def test_a_store_through_a_generic_pointer_is_seen_by_the_optimiser():
    body = """OpStore %word %u32_1
        OpStore %anywhere %u32_2
        %x = OpLoad %u32 %word
        OpStore %anywhere %x"""
    parameters = [("%word", "%Workgroup_u32"), ("%anywhere", "%Generic_u32")]
    shader = spinir.load(terse(f"main:\n{body}", "GenericPointer", "Kernel", "spv1.2", parameters))
    spinir.optimize(shader)
    assert op.load_deref in [instr.op for instr in cfg.instructions(shader.main)]


def test_the_address_of_a_variable_is_a_constant_that_keeps_it_alive():
    shader = spinir.load(own_modules()["kernel-pointers"].binary())
    spinir.optimize(shader)
    table, *_, kept = shader.variables
    address = kept.initializer.parts[0]
    assert address.bits == 8
    while address.op is op.iadd and address.parts[0].depth:
        address = address.parts[0]
    assert f"Symbol({address.parts[0].symbol})" in map(repr, table.decorations)


def test_kernels_are_neither_written_nor_run():
    shader = spinir.load(kernel("", []))
    with pytest.raises(spinir.Unsupported, match="kernels cannot be written"):
        spinir.to_spirv(shader)
    with pytest.raises(spinir.Unsupported, match="this is a kernel"):
        spinir.compile(shader)
