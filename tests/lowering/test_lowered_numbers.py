"""Narrow integers, dot products and AMD's arithmetic, computed with what every device has."""

import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import spinir
from support import ROOT, ggml_shaders, sample
from support.comparing import precision
from support.comparing.alu import alu_cases
from support.comparing.rivals import Dispatch, Lavapipe
from support.lowering import AMD, NO_NARROW, device, lowered, without
from support.running import glsl, zeros

PLAIN = without("Int8", "Int16", "DotProduct", "IntegerFunctions2INTEL", *AMD)
CASES = ROOT / "tests/cases"


@pytest.fixture(scope="module")
def driver():
    rival = Lavapipe()
    yield rival
    rival.close()


def is_rewritten(case):
    is_narrow = any(x.kind == "u" and x.bits in (8, 16) for x in [*case.sources, case.result])
    return is_narrow or "AMD" in case.spelling or case.op.name.endswith(("sdot", "udot", "_sat"))


REWRITTEN = [case for case in alu_cases() if is_rewritten(case)]
PINNED = [case for case in REWRITTEN if "DotAccSat" in case.spelling]


@pytest.mark.parametrize("case", dict.fromkeys(PINNED + sample(REWRITTEN, 18)), ids=repr)
def test_alu_op(driver, case):
    original = case.dispatch()
    *sources, _ = original.bindings.values()
    expected = original.run("reference", 8)[len(sources)]
    changed = dataclasses.replace(original, module=lowered(original.module, PLAIN))
    for found in (changed.run("reference", 8), changed.run("cpu", 8), driver.run(changed, 8)):
        held, wrong = precision.judge(case, sources, expected, found[len(sources)], False)
        assert held.sum() >= 8
        assert not wrong.any()


def test_a_device_with_only_16_bit_storage(own_device):
    original = glsl((CASES / "int16_storage_only_device.comp").read_text())
    module = lowered(original, device(1, "storageBuffer16BitAccess"), env="vulkan1.1")
    assert set(spinir.load(module).capabilities) == {"Shader", "StorageBuffer16BitAccess"}
    data, out = np.uint16([1, 2, 65534, 65535]), zeros(4)
    spinir.compile(module, device=own_device).dispatch(1, {0: data, 1: out})
    assert list(out) == [3, 4, 0, 1]


def test_narrow_expressions_of_specialisation_constants_stay_settable():
    module, data = (
        lowered(CASES / "narrow_and_spec_fold.spvasm", NO_NARROW, optimize=False),
        zeros(4),
    )
    spinir.compile(module, spec={0: 2}).dispatch(1, {0: data})
    assert list(data) == [0x0003FFFE, 0x04FD02FF, 0xFFFFFFF0, 1]


MEMORY = """
layout(local_size_x = 8) in;
layout(constant_id = 0) const uint N = 8u;
struct Item { int8_t tag; u16vec2 pair; float16_t scale; uint8_t bytes[3]; };
layout(binding = 0, scalar) buffer Items { Item items[]; };
layout(binding = 1) buffer Out { int results[]; };
const int8_t TABLE[4] = int8_t[](int8_t(-127), int8_t(-1), int8_t(3), int8_t(113));
shared i8vec4 tile[N];
int16_t counter = int16_t(-300);
int16_t grow(int16_t x, inout uint8_t y) { y += uint8_t(200); return x * int16_t(-77); }
void main() {
    uint i = gl_LocalInvocationIndex;
    Item item = items[i];
    tile[i] = unpack8(int(pack32(item.pair))) + TABLE[item.bytes[i % 3u] & uint8_t(3)];
    barrier();
    for (uint8_t k = uint8_t(250); k != uint8_t(i); k++)
        counter = grow(counter, item.bytes[k % uint8_t(3)]) + tile[7u - i][k & uint8_t(3)];
    uint16_t bits = float16BitsToUint16(item.scale);
    float16_t whole = uint16BitsToFloat16(i < 4u ? bits & uint16_t(0x3FFF) : uint16_t(0x3C00));
    item.scale = i % 2u == 0u ? whole * float16_t(2) : float16_t(item.tag);
    item.pair = u16vec2(pack16(u8vec2(item.bytes[0], item.tag)), unpack8(bits).y) >> i;
    item.tag = item.tag < int8_t(0) ? abs(item.tag) : clamp(item.tag, int8_t(5), int8_t(50));
    items[i] = item;
    results[i] = counter + int(pack64(i16vec4(item.pair, counter, item.tag)) >> 29);
}"""


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize("lacking", [["Int8"], ["Int16"], ["Int8", "Int16"]], ids="-".join)
def test_locals_shared_arrays_constants_and_bitcasts(driver, lacking, optimize):
    items = np.random.default_rng(1).integers(0, 256, 96, np.uint8)
    original = Dispatch(glsl(MEMORY), 1, {0: items, 1: zeros(8)})
    module = lowered(original.module, without(*lacking), optimize=optimize)
    assert spinir.reflect(module) == spinir.reflect(original.module)
    changed, expected = dataclasses.replace(original, module=module), original.run("reference", 8)
    for found in (changed.run("reference", 8), changed.run("cpu", 8), driver.run(changed, 8)):
        for binding, array in expected.items():
            assert_array_equal(found[binding], array)


def test_a_settable_narrow_constant_cannot_be_widened():
    module = glsl("""layout(constant_id = 0) const int16_t K = int16_t(3);
        layout(binding = 0) buffer B { int x; }; void main() { x = int16_t(x) * K; }""")
    with pytest.raises(spinir.Unsupported, match=r"(?s)capability Int16.*constant 0 in 16 bits"):
        lowered(module, NO_NARROW)
    assert "Int16" not in spinir.load(lowered(module, NO_NARROW, spec={0: 5})).capabilities


def test_production_shaders():
    for path in sample(ggml_shaders(), 8):
        shader = spinir.load(path)
        if not any(name.startswith("CooperativeMatrix") for name in shader.capabilities):
            module = lowered(path, PLAIN)
            assert spinir.reflect(module) == spinir.reflect(path)
